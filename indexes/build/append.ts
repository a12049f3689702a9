import { isDeepStrictEqual } from 'node:util';
import { sum } from '../../base/collections.ts';
import { at, LakeskipError } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import { prefixChecksum } from '../../lake/listing/prefix.ts';
import type { Pattern } from '../../lake/paths/pattern.ts';
import { settle } from '../../lake/side-read.ts';
import { FileOutOfReach } from '../../lake/stores/byte-ranges.ts';
import { uniqueName } from '../../lake/stores/sealed.ts';
import { type GrownFile, grownIn } from '../lookup/assignment.ts';
import { keepsSyntax } from '../lookup/grown.ts';
import { holdingOf } from '../lookup/holding.ts';
import { provenSplits } from '../lookup/splits.ts';
import { type Descriptor, MAX_SEGMENT_ROWS, type Splits, shapeOfIndex } from '../storage/format.ts';
import { shapeOfSpec, specsFor } from './batches.ts';
import { discard } from './discard.ts';
import { UnreadableFiles } from './faults.ts';
import { inspectFiles } from './inspect.ts';
import type { Batch, Job } from './job.ts';
import { movesOutOf } from './merge.ts';
import { descriptorOf, publishSegment, unchangedSinceRead } from './segments.ts';
import { cutFrom, digestsOf, keepsOrder, sizesOf, totalOf, unlessRejected, wantsSplits } from './splitting.ts';
import { writeInStretches } from './stretches.ts';

/** A file's entries are picked out of all its segment's. With a smaller share of those, reading the file again is quicker. */
const MIN_SHARE = 1 / 16;

/**
 * Gives each file that has only been appended to a segment of its own, made of its old entries and those of its new rows.
 * Says whether any got one. A file that gets none stays stale, and is then indexed from its start.
 */
export async function indexAppendedRows(
  patterns: readonly Pattern[],
  job: Job,
  onPublished: (segment: Descriptor) => void,
): Promise<boolean> {
  const { lake } = job;
  // A file that is listed twice is indexed once.
  const byKey = new Map([...grownIn(lake).values()].map((one) => [at(lake.listing.files, one.position).key, one]));
  if (byKey.size === 0 || !job.writer.readsStretches || !(await keepsOrder(job))) return false;
  let hasPublished = false;
  for (const [done, grown] of [...byKey.values()].entries()) {
    const { position } = grown;
    const file = at(lake.listing.files, position);
    const onStep = (share: number): void => job.progress({ phase: 'index', done: done + share, total: byKey.size });
    const id = uniqueName(job.definition.id);
    await settle([file], job.signal);
    let segment: Descriptor | undefined;
    try {
      const built = await extendFile(grown, id, job, onStep);
      if (built && (await unchangedSinceRead([{ file, position }], patterns, job)).length > 0) segment = built;
    } catch (error) {
      job.signal?.throwIfAborted();
      // The ordinary build reports a file that cannot be read. Parts that are gone were replaced by another writer.
      if (![UnreadableFiles, FileOutOfReach, Refusal].some((kind) => error instanceof kind)) throw error;
    } finally {
      if (!segment) await discard(id, job);
    }
    if (!segment) continue;
    await publishSegment(segment, job);
    onPublished(segment);
    hasPublished = true;
  }
  return hasPublished;
}

async function extendFile(
  grown: GrownFile,
  id: string,
  job: Job,
  onStep: (share: number) => void,
): Promise<Descriptor | undefined> {
  const { lake, engine, settings, signal } = job;
  const { segment, file: number, position } = grown;
  const [bytes, rows] = [at(segment.files.size, number), at(segment.files.rows, number)];
  if (segment.isExtended || !wantsSplits(position, job)) return undefined;
  if (rows < MIN_SHARE * sum(segment.files.rows, (count) => count)) return undefined;
  const inspected = at(await inspectFiles([position], job), 0);
  // Only now is it known how a JSON file's dates are read.
  if (!provenSplits(segment, number, { lake, position, settings })) return undefined;
  const specs = specsFor(inspected.schema, job, job.limits.lakeRows);
  const hasSameIndexes =
    isDeepStrictEqual(specs.map(shapeOfSpec), segment.indexes.map(shapeOfIndex)) &&
    segment.indexes.every((index) => holdingOf(index, segment, lake, settings) === 'same');
  if (!hasSameIndexes || !(await keepsSyntax(grown, lake, engine, { signal }))) return undefined;

  const { file } = inspected;
  const before = await prefixChecksum(file, bytes, signal);
  const sizes = before === grown.splits.checksum ? await unlessRejected(() => splitTail(grown, job)) : undefined;
  if (!sizes) return undefined;
  if (sum(sizes.rows, (count) => count) > MAX_SEGMENT_ROWS)
    throw new LakeskipError('bad-input', `${file.path} has too many rows to index; split it`);

  const checksum = await prefixChecksum(file, file.size, signal);
  const { file: _number, ...proven } = grown.splits;
  const splits: Splits = { ...proven, checksum, ...sizes };
  const batch: Batch = { id, specs, files: [{ ...inspected, splits }], isInterim: false };
  const moves = movesOutOf([number], segment.files.rows, { file: 0, row: 0 });
  const inputs = segment.indexes.map((index) => ({ segment, index, ...moves }));
  const written = await writeInStretches(batch, splits, { bytes, rows, inputs }, job, onStep);
  // What a sample says of particular files would take a reading of the whole file, and nothing needs it to be said.
  const sample = await lake.reading.sampleFor?.([]);
  return descriptorOf(
    batch,
    written,
    { sample, alike: [0], checksums: [job.definition.portable ? checksum : ''] },
    job,
  );
}

/**
 * The file's splits, with the last old one cut anew together with the new bytes. Nothing if the new splits fail their
 * proof, or if the new bytes go on with the last old row, whose entries would then be wrong.
 */
async function splitTail(
  { segment, file: number, position, splits }: GrownFile,
  job: Job,
): Promise<Pick<Splits, 'bytes' | 'rows'> | undefined> {
  const pinned = { file: at(job.lake.listing.files, position), syntax: splits.syntax };
  const [oldEnd, end] = [at(segment.files.size, number), pinned.file.size];
  const start = oldEnd - at(splits.bytes, splits.bytes.length - 1);
  const together = totalOf(await digestsOf(pinned, [[start, end]], job));
  const apart = await digestsOf(
    pinned,
    [
      [start, oldEnd],
      [oldEnd, end],
    ],
    job,
  );
  if (!isDeepStrictEqual(totalOf(apart), together)) return undefined;
  const ranges = await cutFrom(pinned, start, job);
  const digests = await digestsOf(pinned, ranges, job);
  if (!isDeepStrictEqual(totalOf(digests), together)) return undefined;
  const { bytes, rows } = sizesOf(ranges, digests);
  return { bytes: [...splits.bytes.slice(0, -1), ...bytes], rows: [...splits.rows.slice(0, -1), ...rows] };
}
