import { at } from '../../base/errors.ts';
import { type Lake, type LakeContext, openLake } from '../../lake/lake.ts';
import type { Listing } from '../../lake/listing/listing.ts';
import type { FileFacts, ShorterFile } from '../../lake/reading/facts.ts';
import { type Coverage, filesOf } from '../../planner/coverage.ts';
import type { Reader } from '../../sql/reader.ts';
import type { Segment } from '../storage/catalog.ts';
import { type Assignment, assignFiles, type GrownFile, grownIn } from './assignment.ts';

/** A lake, with the segment that answers for each of its files. */
export interface IndexedLake extends Lake, Assignment {}

/** `segments` are in order of preference. */
export async function openIndexedLake(
  listing: Listing,
  reader: Reader,
  segments: readonly Segment[],
  context: LakeContext,
): Promise<IndexedLake> {
  let assignment: Assignment | undefined;
  const recall = async (holding: readonly Segment[]): Promise<FileFacts> => {
    assignment = await assignFiles(listing, holding, reader.format);
    return factsIn(assignment);
  };
  let grown: Map<number, GrownFile> | undefined;
  const shorter = (position: number): ShorterFile | undefined => {
    grown ??= assignment && grownIn(assignment);
    const found = grown?.get(position);
    if (!found) return undefined;
    const { segment, file, splits } = found;
    return { stored: segment, schema: at(segment.schemas, at(segment.files.schema, file)), splits };
  };
  const lake = await openLake(listing, reader, { stored: segments, recall, shorter }, context);
  return { ...(assignment ?? (await assignFiles(listing, [], reader.format))), ...lake };
}

function factsIn({ groups, groupOf, fileOf }: Assignment): FileFacts {
  return (position) => {
    const { segment } = at(groups, at(groupOf, position));
    const file = at(fileOf, position);
    return (
      segment && {
        stored: segment,
        schema: at(segment.schemas, at(segment.files.schema, file)),
        readsAlike: segment.files.alike[file] === 1,
      }
    );
  };
}

/** The positions of the files that may hold a match, in the listing's order. */
export function coveredPositions({ groups, listing }: Assignment, coverage: Coverage): number[] {
  if (coverage.every(({ files, rows }) => !files && !rows)) return listing.paths.map((_, position) => position);
  const positions: number[] = [];
  for (const [index, group] of groups.entries()) {
    for (const file of filesOf(at(coverage, index), group) ?? group.positions.keys())
      positions.push(...(group.positions[file] ?? []));
  }
  return [...Uint32Array.from(positions).sort()];
}
