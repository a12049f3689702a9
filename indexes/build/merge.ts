import pLimit from 'p-limit';
import { sum, toRuns } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Lru } from '../../base/lru.ts';
import { mergedSample } from '../../lake/reading/facts.ts';
import { KINDS } from '../kinds/index.ts';
import { findParts, keyCodecOf, type Root, type RootedIndex, readRoot, type SegmentIndex } from '../lookup/root.ts';
import { recordedSplits } from '../lookup/splits.ts';
import type { Segment } from '../storage/catalog.ts';
import { type Descriptor, type FileTable, type StoredIndex, sameColumn, shapeOfIndex } from '../storage/format.ts';
import { entryWeight } from './batches.ts';
import type { Job, Move, PackedSlice, Packing, SliceInput } from './job.ts';
import type { SegmentGroup } from './merge-plan.ts';
import { storeRoot } from './roots.ts';
import { rowStartsOf } from './scan.ts';
import { cutSlices, keysOfSlice, type Slice } from './slices.ts';
import { successorOf } from './successor.ts';

/** Slices go through the keys in order, so each input needs only the page that it has reached. */
const PAGE_BYTES = 16 * 2 ** 20;

/** Where the ids of some files, and those of their rows, go. */
export interface Moves {
  readonly fileMoves: readonly Move[];
  readonly rowMoves: readonly Move[];
  /** Whether the input has no other files, and they all move alike. */
  readonly isWhole: boolean;
}

/** A segment that is being merged, with its live files. */
interface Member extends Moves {
  readonly group: SegmentGroup;
  readonly live: readonly number[];
}

/**
 * One segment, a run, with the live files of several. It is made from their parts alone, one slice of keys at a time,
 * so no data file is read and memory does not grow with their size. `onStep` takes the share that is done.
 */
export async function mergeSegments(
  groups: readonly SegmentGroup[],
  id: string,
  job: Job,
  onStep: (share: number) => void,
): Promise<Descriptor> {
  const members = membersOf(groups);
  const { files, schemas, splits } = mergedFiles(members);
  const size = { files: files.path.length, rows: sum(files.rows, (rows) => rows) };
  const wanted = [...at(groups, 0).segment.indexes.entries()].filter(([, index]) =>
    job.definition.columns.some((column) => sameColumn(column, index)),
  );
  const indexes: StoredIndex[] = [];
  for (const [place, [number, model]] of wanted.entries()) {
    const packing = { stem: `${id}/${place}`, index: shapeOfIndex(model), ...size };
    const inputs = members.map(({ group: { segment }, ...moves }) => ({
      segment,
      index: at(segment.indexes, number),
      ...moves,
    }));
    indexes.push(await mergeIndex(inputs, packing, job, (share) => onStep((place + share) / wanted.length)));
  }
  const segments = groups.map(({ segment }) => segment);
  const [sample, orderedRows] = [mergedSample(segments), segments.every((segment) => segment.orderedRows) || undefined];
  return { ...successorOf(segments, job, id), sample, orderedRows, schemas, files, splits, indexes, copies: undefined };
}

function membersOf(groups: readonly SegmentGroup[]): Member[] {
  const next = { file: 0, row: 0 };
  return groups.map((group) => {
    const { rows } = group.segment.files;
    const live = [...group.positions.keys()].filter((file) => at(group.positions, file).length > 0);
    const member = { group, live, ...movesOutOf(live, rows, next) };
    next.file += live.length;
    next.row += sum(live, (file) => at(rows, file));
    return member;
  });
}

/** Takes some of a segment's files, whose rows are given, and numbers them from `first` on. Neighbours move together. */
export function movesOutOf(
  files: readonly number[],
  rows: readonly number[],
  first: { file: number; row: number },
): Moves {
  const rowStarts = rowStartsOf(rows);
  const [fileMoves, rowMoves]: [Move[], Move[]] = [[], []];
  let { file: nextFile, row: nextRow } = first;
  for (const [from, count] of toRuns(files)) {
    const [start, stop] = [at(rowStarts, from), at(rowStarts, from + count)];
    fileMoves.push({ start: from, stop: from + count, shift: nextFile - from });
    rowMoves.push({ start, stop, shift: nextRow - start });
    nextFile += count;
    nextRow += stop - start;
  }
  return { fileMoves, rowMoves, isWhole: files.length === rows.length };
}

/** The other way: files that are numbered from 0 become these files of a segment. */
export function movesInto(files: readonly number[], rows: readonly number[]): Moves {
  const { fileMoves, rowMoves } = movesOutOf(files, rows, { file: 0, row: 0 });
  const back = ({ start, stop, shift }: Move): Move => ({ start: start + shift, stop: stop + shift, shift: -shift });
  return { fileMoves: fileMoves.map(back), rowMoves: rowMoves.map(back), isWhole: fileMoves.length === 1 };
}

function mergedFiles(members: readonly Member[]): Pick<Descriptor, 'files' | 'schemas' | 'splits'> {
  const textsOf = new Map(
    members.map(({ group: { segment } }) => [segment, segment.schemas.map((schema) => JSON.stringify(schema))]),
  );
  const gather = <T>(of: (segment: Segment, file: number) => T): T[] =>
    members.flatMap(({ group, live }) => live.map((file) => of(group.segment, file)));
  const texts = gather((segment, file) => at(textsOf.get(segment) ?? [], at(segment.files.schema, file)));
  const numbers = new Map([...new Set(texts)].map((text, number) => [text, number]));
  const column = <Name extends keyof FileTable>(name: Name): FileTable[Name] =>
    gather(({ files }, file) => files[name][file]) as FileTable[Name];
  const files: FileTable = {
    path: column('path'),
    size: column('size'),
    modified: column('modified'),
    changed: column('changed'),
    inode: column('inode'),
    checksum: column('checksum'),
    rows: column('rows'),
    rowGroups: column('rowGroups'),
    schema: texts.map((text) => numbers.get(text) ?? 0),
    alike: column('alike'),
  };
  const splits = gather(recordedSplits).flatMap((some, file) => (some ? { ...some, file } : []));
  return {
    files,
    schemas: [...numbers.keys()].map((text) => JSON.parse(text)),
    splits: splits.length > 0 ? splits : undefined,
  };
}

/** Sorts the entries of some indexes into one, under their new ids. */
export async function mergeIndex(
  inputs: readonly (SegmentIndex & Moves)[],
  packing: Packing,
  job: Job,
  onStep: (share: number) => void,
): Promise<StoredIndex> {
  const codec = keyCodecOf(packing.index);
  const byRows = KINDS[packing.index.kind].entry === 'row';
  const source = { blobs: job.blobs, roots: new Lru<string, Root>(PAGE_BYTES) };
  const sources: (RootedIndex & Pick<SliceInput, 'moves' | 'isWhole'>)[] = [];
  for (const { segment, index, fileMoves, rowMoves, isWhole } of inputs) {
    const root = await readRoot({ segment, index }, codec, source);
    sources.push({ segment, index, root, moves: byRows ? rowMoves : fileMoves, isWhole });
  }
  const expectedEntries = sum(sources, ({ root }) => root.histogram.entries);
  const size = job.limits.sliceEntries / entryWeight(packing.index);
  const fences = sources.map(({ root }) => root.fences);
  const slices = cutSlices(fences, codec, size, byRows ? packing.rows : packing.files);

  const inputsOf = async (slice: Slice): Promise<SliceInput[]> => {
    const reached: SliceInput[] = [];
    for (const { moves, isWhole, ...rooted } of sources) {
      const ids = formerIds(moves, slice);
      const parts = ids ? await findParts(rooted, keysOfSlice(slice, codec), ids, source) : [];
      if (parts.length > 0) reached.push({ home: rooted.segment.home, parts, moves, isWhole });
    }
    return reached;
  };
  let done = 0;
  const packed = await eachUntilFailure(slices, job.writer.concurrency ?? 1, async (slice, place) => {
    const own = { ...packing, stem: `${packing.stem}-${place}`, expectedEntries };
    const result = await job.writer.merge({ slice, inputs: await inputsOf(slice), packing: own }, job);
    onStep(++done / slices.length);
    return result;
  });
  return storeRoot(packed, packing, job);
}

/** The first and the last id in an input that may land in the slice. Nothing if none can. */
function formerIds(moves: readonly Move[], { ids = [0, Infinity] }: Slice): [number, number] | undefined {
  const met = moves.filter(({ start, stop, shift }) => start + shift < ids[1] && stop + shift > ids[0]);
  const [first, last] = [met[0], met.at(-1)];
  return first && last && [Math.max(first.start, ids[0] - first.shift), Math.min(last.stop, ids[1] - last.shift) - 1];
}

/** All that were started end before a failure is reported, so that nothing is written after the caller has tidied up. */
async function eachUntilFailure(
  slices: readonly Slice[],
  concurrency: number,
  work: (slice: Slice, place: number) => Promise<PackedSlice>,
): Promise<PackedSlice[]> {
  const errors: unknown[] = [];
  const packed = await pLimit(concurrency).map(slices, async (slice, place) =>
    errors.length > 0 ? undefined : work(slice, place).catch((error: unknown) => void errors.push(error)),
  );
  if (errors.length > 0) throw errors[0];
  return packed.filter((slice) => slice !== undefined);
}
