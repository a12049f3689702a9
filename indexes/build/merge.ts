import pLimit from 'p-limit';
import { sum, toRuns } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Lru } from '../../base/lru.ts';
import { KINDS } from '../kinds/index.ts';
import { findParts, keyCodecOf, type Root, type RootedIndex, readRoot } from '../lookup/root.ts';
import type { Segment } from '../storage/catalog.ts';
import { type Descriptor, type FileTable, type StoredIndex, sameColumn, shapeOfIndex } from '../storage/format.ts';
import { lakeTypesOf, TEXT_WEIGHT } from './batches.ts';
import type { Job, Move, PackedSlice, Packing, SliceInput } from './job.ts';
import type { SegmentGroup } from './merge-plan.ts';
import { storeRoot } from './roots.ts';
import { rowStartsOf } from './scan.ts';
import { cutSlices, keysOfSlice, type Slice } from './slices.ts';
import { successorOf } from './successor.ts';

/** Slices go through the keys in order, so each input needs only the page that it has reached. */
const PAGE_BYTES = 16 * 2 ** 20;

/** A segment that is being merged, with where its live files and their rows go. */
interface Member {
  readonly group: SegmentGroup;
  readonly live: readonly number[];
  readonly fileMoves: readonly Move[];
  readonly rowMoves: readonly Move[];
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
  const { files, schemas } = mergedFiles(members);
  const size = { files: files.path.length, rows: sum(files.rows, (rows) => rows) };
  const wanted = [...at(groups, 0).segment.indexes.entries()].filter(([, index]) =>
    job.definition.columns.some((column) => sameColumn(column, index)),
  );
  const indexes: StoredIndex[] = [];
  for (const [place, [number, model]] of wanted.entries()) {
    const packing = { stem: `${id}/${place}`, index: shapeOfIndex(model), ...size };
    indexes.push(await mergeIndex(members, number, packing, job, (share) => onStep((place + share) / wanted.length)));
  }
  const segments = groups.map(({ segment }) => segment);
  return { ...successorOf(segments, job, id), lakeTypes: lakeTypesOf(job), schemas, files, indexes, copies: undefined };
}

/** Each run of live files keeps its ids in one stretch, which moves as a whole. */
function membersOf(groups: readonly SegmentGroup[]): Member[] {
  let [nextFile, nextRow] = [0, 0];
  return groups.map((group) => {
    const live = [...group.positions.keys()].filter((file) => at(group.positions, file).length > 0);
    const rowStarts = rowStartsOf(group.segment.files.rows);
    const [fileMoves, rowMoves]: [Move[], Move[]] = [[], []];
    for (const [first, count] of toRuns(live)) {
      const [start, stop] = [at(rowStarts, first), at(rowStarts, first + count)];
      fileMoves.push({ start: first, stop: first + count, shift: nextFile - first });
      rowMoves.push({ start, stop, shift: nextRow - start });
      nextFile += count;
      nextRow += stop - start;
    }
    return { group, live, fileMoves, rowMoves };
  });
}

function mergedFiles(members: readonly Member[]): Pick<Descriptor, 'files' | 'schemas'> {
  const textsOf = new Map(
    members.map(({ group: { segment } }) => [segment, segment.schemas.map((schema) => JSON.stringify(schema))]),
  );
  const numbers = new Map([...new Set([...textsOf.values()].flat())].map((text, number) => [text, number]));
  const gather = <T>(of: (segment: Segment, file: number) => T): T[] =>
    members.flatMap(({ group, live }) => live.map((file) => of(group.segment, file)));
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
    schema: gather((segment, file) => numbers.get(at(textsOf.get(segment) ?? [], at(segment.files.schema, file))) ?? 0),
    alike: column('alike'),
  };
  return { files, schemas: [...numbers.keys()].map((text) => JSON.parse(text)) };
}

async function mergeIndex(
  members: readonly Member[],
  number: number,
  packing: Packing,
  job: Job,
  onStep: (share: number) => void,
): Promise<StoredIndex> {
  const codec = keyCodecOf(packing.index);
  const byRows = KINDS[packing.index.kind].entry === 'row';
  const source = { blobs: job.blobs, roots: new Lru<string, Root>(PAGE_BYTES) };
  const sources: (RootedIndex & Pick<SliceInput, 'moves' | 'isWhole'>)[] = [];
  for (const { group, live, fileMoves, rowMoves } of members) {
    const { segment } = group;
    const index = at(segment.indexes, number);
    const root = await readRoot({ segment, index }, codec, source);
    const isWhole = live.length === segment.files.path.length;
    sources.push({ segment, index, root, moves: byRows ? rowMoves : fileMoves, isWhole });
  }
  const expectedEntries = sum(sources, ({ root }) => root.histogram.entries);
  const size = job.limits.sliceEntries / (codec.stored === 'VARCHAR' ? TEXT_WEIGHT : 1);
  const fences = sources.map(({ root }) => root.fences);
  const slices = cutSlices(fences, codec, size, byRows ? packing.rows : packing.files);

  const inputsOf = async (slice: Slice): Promise<SliceInput[]> => {
    const inputs: SliceInput[] = [];
    for (const { moves, isWhole, ...rooted } of sources) {
      const ids = formerIds(moves, slice);
      const parts = ids ? await findParts(rooted, keysOfSlice(slice, codec), ids, source) : [];
      if (parts.length > 0) inputs.push({ home: rooted.segment.home, parts, moves, isWhole });
    }
    return inputs;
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
