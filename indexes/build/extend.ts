import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { uniqueName } from '../../lake/stores/sealed.ts';
import { provenSplits } from '../lookup/splits.ts';
import { type Descriptor, type StoredIndex, sameColumn, shapeOfIndex } from '../storage/format.ts';
import { planBatches } from './batches.ts';
import { discard } from './discard.ts';
import type { Batch, InspectedFile, Job, WrittenSegment } from './job.ts';
import { mergeIndex, movesInto } from './merge.ts';
import type { SegmentGroup } from './merge-plan.ts';
import { liveFiles, readAgain } from './reread.ts';
import { writeBatch } from './stretches.ts';
import { successorOf } from './successor.ts';

/** A file does not have the rows that its segment recorded, so the segment's ids cannot be given to new entries. */
export class RowsDiffer extends Error {}

/**
 * A successor to a segment that also has indexes on these columns. Only they are read, and the other indexes' files are
 * shared. The new entries get the ids that the segment has given its files and rows. `onStep` takes the share that is done.
 */
export async function extendSegment(
  group: SegmentGroup,
  columns: Job['columns'],
  id: string,
  job: Job,
  onStep: (share: number) => void,
): Promise<Descriptor> {
  const { segment } = group;
  const { lake } = job;
  const live = liveFiles(group, lake);
  const numbers = new Map(live.map(({ position, number }) => [position, number]));
  const files = live.map(({ file, position, number }): InspectedFile => {
    const own = at(segment.schemas, at(segment.files.schema, number));
    const schema = lake.reading.hasOwnTypes ? own : { ...own, columns: lake.physical };
    const [rows, rowGroups] = [at(segment.files.rows, number), at(segment.files.rowGroups, number)];
    const splits = provenSplits(segment, number, { lake, position, settings: job.settings });
    return { file, position, schema, rows, rowGroups, splits };
  });
  const batches = planBatches(files, { ...job, columns }, 0).filter(({ specs }) => specs.length > 0);
  const numbersOf = (batch: Pick<Batch, 'files'>): number[] =>
    batch.files.map(({ position }) => numbers.get(position) ?? 0);
  const write = async (batch: Batch, place: number): Promise<WrittenSegment> => {
    const written = await writeBatch(batch, job, (share) => onStep((place + share) / (batches.length + 1)));
    const hasSameRows = batch.files.every(({ rows }, file) => rows === written.rows[file]);
    if (!hasSameRows || written.physicalRows !== segment.physicalRows || (segment.orderedRows && !written.orderedRows))
      throw new RowsDiffer();
    return written;
  };

  const [only, other] = batches;
  const hasOwnIds = only !== undefined && !other && only.files.length === segment.files.path.length;
  const added = hasOwnIds
    ? (await write({ ...only, id, isInterim: false }, 0)).indexes
    : await writeAndMerge(batches, write, numbersOf, group, id, job);
  const kept = segment.indexes.filter((index) => !columns.some((column) => sameColumn(index, column)));
  // Segments are merged only if their indexes are in the same order.
  const indexes = job.definition.columns.flatMap((column) =>
    [...kept, ...added].filter((index) => sameColumn(index, column)),
  );
  return { ...successorOf([segment], job, id), ...(await readAgain(group, job)), indexes, copies: undefined };
}

/** Each batch numbers its files and rows from 0, so its entries are moved to the segment's ids as they are merged. */
async function writeAndMerge(
  batches: readonly Omit<Batch, 'id'>[],
  write: (batch: Batch, place: number) => Promise<WrittenSegment>,
  numbersOf: (batch: Pick<Batch, 'files'>) => number[],
  { segment }: SegmentGroup,
  id: string,
  job: Job,
): Promise<StoredIndex[]> {
  const interim = batches.map((batch) => ({ ...batch, id: uniqueName(id), isInterim: true }));
  try {
    const written: WrittenSegment[] = [];
    for (const [place, batch] of interim.entries()) written.push(await write(batch, place));
    const size = { files: segment.files.path.length, rows: sum(segment.files.rows, (rows) => rows) };
    const moves = interim.map((batch) => movesInto(numbersOf(batch), segment.files.rows));
    const merged: StoredIndex[] = [];
    for (const [number, model] of (written[0]?.indexes ?? []).entries()) {
      const inputs = written.map(({ indexes }, place) => ({
        segment,
        index: at(indexes, number),
        ...at(moves, place),
      }));
      const packing = { stem: `${id}/${number}`, index: shapeOfIndex(model), ...size };
      merged.push(await mergeIndex(inputs, packing, job, () => undefined));
    }
    return merged;
  } finally {
    for (const batch of interim) await discard(batch.id, job);
  }
}
