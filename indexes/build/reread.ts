import { isDeepStrictEqual } from 'node:util';
import { ascending } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { type Descriptor, FORGOTTEN_SIZE } from '../storage/format.ts';
import type { Job } from './job.ts';
import type { SegmentGroup } from './merge-plan.ts';

// For the steps that read a segment's files a second time: adding an index, and copying rows.

export interface LiveFile {
  readonly file: LakeFile;
  readonly position: number;
  /** Within the segment. */
  readonly number: number;
}

/** The files that a segment still answers for, in its own order. */
export function liveFiles({ positions }: SegmentGroup, { listing }: IndexedLake): LiveFile[] {
  return positions.flatMap(([position], number) =>
    position === undefined ? [] : [{ file: at(listing.files, position), position, number }],
  );
}

/** Whether the segment's files were read with other columns than the lake has now. */
export function hasOtherColumns({ segment }: SegmentGroup, { reading, physical }: IndexedLake): boolean {
  return !reading.hasOwnTypes && !segment.schemas.every(({ columns }) => isDeepStrictEqual(columns, physical));
}

/** What a successor records about its files once they have been read as the lake is read now. */
export async function readAgain(
  group: SegmentGroup,
  { lake }: Job,
): Promise<Pick<Descriptor, 'files' | 'schemas' | 'sample'>> {
  const { segment, positions } = group;
  const { files } = segment;
  const read = ascending(positions.flatMap((found) => found.slice(0, 1)));
  const sample = (await lake.reading.sampleFor?.(read)) ?? segment.sample;
  const isRetyped = hasOtherColumns(group, lake);
  const wasTriedSo = !isRetyped && sample?.digest === segment.sample?.digest;
  return {
    sample,
    schemas: segment.schemas.map((schema) => (isRetyped ? { ...schema, columns: lake.physical } : schema)),
    files: {
      ...files,
      // A file that was away has no new entries or copied rows, so the segment must not answer for it if it returns.
      size: files.size.map((size, file) => (at(positions, file).length > 0 ? size : FORGOTTEN_SIZE)),
      alike: wasTriedSo ? files.alike : files.alike.map(() => 0),
    },
  };
}
