import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { ByteRange } from '../../lake/stores/byte-ranges.ts';
import { uniqueName } from '../../lake/stores/sealed.ts';
import type { SegmentIndex } from '../lookup/root.ts';
import { startsOf } from '../lookup/splits.ts';
import { FORMAT_VERSION, type Splits, type StoredIndex } from '../storage/format.ts';
import { rowLimit, shapeOfSpec } from './batches.ts';
import { discard } from './discard.ts';
import type { Batch, Job, WrittenSegment } from './job.ts';
import { type Moves, mergeIndex } from './merge.ts';
import { scanOf, withCopies } from './splitting.ts';

// A batch is staged and sorted in memory, so a file with more rows than a batch may have is indexed one stretch of splits
// at a time. The stretches' entries are then merged, as those of segments are.

/** Each stretch lies in a temporary file while it is read. */
const MAX_STRETCH_BYTES = 256 * 2 ** 20;
/** The share of the progress that goes to the stretches, and not to their merge. */
const WRITING_SHARE = 0.7;

/** The entries that a file's first bytes have already, by index. */
export interface IndexedStart {
  readonly bytes: number;
  readonly rows: number;
  readonly inputs: readonly (SegmentIndex & Moves)[];
}

/** Writes a batch with the job's writer, in stretches if it is one file that is too large and has splits. */
export function writeBatch(batch: Batch, job: Job, onStep: (share: number) => void): Promise<WrittenSegment> {
  const [{ splits } = {}, other] = batch.files;
  const isTooLarge = splits && !other && sum(splits.rows, (rows) => rows) > rowLimit(batch.specs, job.limits);
  return isTooLarge && job.writer.readsStretches
    ? writeInStretches(batch, splits, undefined, job, onStep)
    : job.writer(batch, job, onStep);
}

/** Indexes the one file of a batch, or only what follows its `start`. */
export async function writeInStretches(
  batch: Batch,
  splits: Splits,
  start: IndexedStart | undefined,
  job: Job,
  onStep: (share: number) => void,
): Promise<WrittenSegment> {
  const pinned = { file: at(batch.files, 0).file, syntax: splits.syntax };
  const ranges = stretchesOf(splits, start?.bytes ?? 0, rowLimit(batch.specs, job.limits));
  const ids = ranges.map(() => uniqueName(batch.id));
  try {
    const written: WrittenSegment[] = [];
    for (const [place, range] of ranges.entries()) {
      const report = (share: number): void => onStep((WRITING_SHARE * (place + share)) / ranges.length);
      const write = (paths: string[]): Promise<WrittenSegment> => {
        const stretch = scanOf(paths, pinned, range[0] === 0, job);
        return job.writer({ ...batch, id: at(ids, place), isInterim: true, stretch }, job, report);
      };
      written.push(await withCopies(pinned, [range], job, write));
    }
    const firstRows = startsOf(
      written.map(({ rows }) => at(rows, 0)),
      start?.rows,
    );
    const rows = at(firstRows, written.length);
    const indexes: StoredIndex[] = [];
    for (const [number, spec] of batch.specs.entries()) {
      const inputs = written.map((stretch, place) => ({
        segment: { home: job.home, version: FORMAT_VERSION },
        index: at(stretch.indexes, number),
        fileMoves: [{ start: 0, stop: 1, shift: 0 }],
        rowMoves: [{ start: 0, stop: at(stretch.rows, 0), shift: at(firstRows, place) }],
        isWhole: true,
      }));
      const packing = { stem: `${batch.id}/${number}`, index: shapeOfSpec(spec), files: 1, rows };
      const report = (share: number): void =>
        onStep(WRITING_SHARE + ((1 - WRITING_SHARE) * (number + share)) / batch.specs.length);
      indexes.push(await mergeIndex([...(start ? [at(start.inputs, number)] : []), ...inputs], packing, job, report));
    }
    return { indexes, rows: [rows], physicalRows: false, orderedRows: written.every((some) => some.orderedRows) };
  } finally {
    for (const id of ids) await discard(id, job);
  }
}

/** Joins the splits behind an offset into stretches that fit in a batch. */
function stretchesOf({ bytes, rows }: Splits, from: number, mostRows: number): ByteRange[] {
  const starts = startsOf(bytes);
  const stretches: { start: number; end: number; rows: number }[] = [];
  for (const [split, count] of rows.entries()) {
    const [start, end] = [Math.max(from, at(starts, split)), at(starts, split + 1)];
    if (end <= from) continue;
    const last = stretches.at(-1);
    if (last && last.rows + count <= mostRows && end - last.start <= MAX_STRETCH_BYTES)
      Object.assign(last, { end, rows: last.rows + count });
    else stretches.push({ start, end, rows: count });
  }
  return stretches.map(({ start, end }) => [start, end]);
}
