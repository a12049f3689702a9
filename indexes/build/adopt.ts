import type { LakeFile } from '../../lake/listing/listing.ts';
import { type Identity, sameIdentity } from '../../lake/paths/identity.ts';
import type { Pattern } from '../../lake/paths/pattern.ts';
import { digestOf } from '../../lake/reading/facts.ts';
import { settle } from '../../lake/side-read.ts';
import { identityOf, positionsOf } from '../lookup/assignment.ts';
import type { Segment } from '../storage/catalog.ts';
import { contentChecksums } from './facts.ts';
import type { Job } from './job.ts';
import { publishSegment, unchanged } from './segments.ts';
import { successorOf } from './successor.ts';

/** A file with a new identity but the size that a segment recorded, so that its bytes may be the same. */
interface TouchedFile {
  readonly segment: Segment;
  readonly number: number;
  readonly file: LakeFile;
}

/** Gives new identities to files that were copied, moved or touched but hold the same bytes. Tells whether any did. */
export async function adoptFiles(
  segments: readonly Segment[],
  patterns: readonly Pattern[],
  job: Job,
): Promise<boolean> {
  const { listing, reading } = job.lake;
  const stale = new Set(job.lake.stale);
  const candidates = segments.flatMap((segment) =>
    segment.files.checksum.flatMap((checksum, number): TouchedFile[] => {
      const [position = -1] = checksum ? positionsOf(listing, segment, number) : [];
      const file = listing.files[position];
      const before = identityOf(segment.files, number);
      return file && stale.has(position) && file.size === before.size && !sameIdentity(file, before)
        ? [{ segment, number, file }]
        : [];
    }),
  );
  if (candidates.length === 0) return false;
  await settle(
    candidates.map(({ file }) => file),
    job.signal,
  );
  const checksums = await contentChecksums(
    candidates.map(({ file }) => file),
    job,
  );
  const same = await unchanged(
    candidates.filter(({ segment, number }, index) => segment.files.checksum[number] === checksums[index]),
    patterns,
    job,
  );

  const former = new Map<LakeFile, Identity>(
    same.map(({ segment, number, file }) => [file, identityOf(segment.files, number)]),
  );
  const sample = listing.files.slice(0, reading.sampleSize);
  const formerSample = digestOf(sample.map((file) => ({ ...file, ...former.get(file) })));
  for (const segment of new Set(same.map((candidate) => candidate.segment))) {
    const files = structuredClone(segment.files);
    for (const { number, file } of same.filter((candidate) => candidate.segment === segment)) {
      for (const name of ['modified', 'changed', 'inode'] as const) files[name][number] = file[name];
    }
    const resampled =
      segment.sample?.digest === formerSample ? { ...segment.sample, digest: digestOf(sample) } : segment.sample;
    await publishSegment(
      { ...successorOf([segment], { definition: segment.definition }), files, sample: resampled },
      job,
    );
  }
  return same.length > 0;
}
