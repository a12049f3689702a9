import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import { giveWay } from '../../base/turns.ts';
import type { Bound } from '../../duckdb/engine.ts';
import type { LookupWork } from '../../estimators/cost.ts';
import type { Expr } from '../../sql/ast.ts';
import { raw, rewrite } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import { VALUE } from '../keys/conditions.ts';
import { HASH_CODEC, hashBits } from '../keys/hashing.ts';
import type { KeySet } from '../keys/key-set.ts';
import { idsOfHashes } from '../parquet/hash-part.ts';
import type { Blob } from '../storage/format.ts';
import type { Home } from '../storage/home.ts';
import type { LookupContext } from './context.ts';
import { type DecodedPart, decodePart, spanOf } from './decoded-part.ts';
import { readColumns } from './entries.ts';
import type { IdRange } from './fences.ts';
import type { Estimate } from './histogram.ts';
import { keyFilter } from './key-filter.ts';
import { type OpenIndex, type Rooted, unlessDamaged } from './open-indexes.ts';
import { findParts, guessParts } from './root.ts';

/** One read of an index: the entries with these keys that pass the test. */
export interface Read {
  readonly index: OpenIndex;
  readonly keys: KeySet;
  readonly test: Expr | undefined;
  readonly members: readonly ReadMember[];
}

export interface ReadMember extends Rooted {
  readonly estimate: Estimate;
  readonly parts: readonly Blob[];
  /** If present, entries with other ids are of no interest. */
  readonly ids?: IdRange | undefined;
}

type Ids = (Uint32Array[] | undefined)[];

/** A read of this many entries costs about half as much as decoding its parts, and a narrower one a quarter. */
const WIDE_READ = 4_096;
const MAX_HOT_PARTS = 48;
/** Narrow reads fall all over an index, so they lead to decoding only where all its parts are likely to stay in memory. */
const SMALL_INDEX_PARTS = 32;
/** More parts than this are worth DuckDB's threads. */
const MAX_DIRECT_PARTS = 256;

/** How many of each member's entries have these keys. The parts are only a guess, to weigh the cost by: see `locate`. */
export function estimate(members: readonly Rooted[], keys: KeySet, context: LookupContext): ReadMember[] {
  return members.map((member) => {
    const { fences, histogram } = member.root;
    const { children, buckets } = fences.reach(keys);
    const guessed = histogram.estimate(keys, buckets);
    const parts = guessParts(member, keys, children, guessed.entries / Math.max(1, histogram.entries), context);
    return { ...member, estimate: guessed, parts };
  });
}

/** The members with all the parts that may hold these keys among their `ids`. One with a damaged page is left out. */
export async function locate(
  members: readonly ReadMember[],
  keys: KeySet,
  context: LookupContext,
): Promise<ReadMember[]> {
  const located = await Promise.all(
    members.map(async (member) => {
      const parts = await unlessDamaged(context, () => findParts(member, keys, member.ids, context));
      return parts ? [{ ...member, parts }] : [];
    }),
  );
  return located.flat();
}

export function partsOf({ parts }: ReadMember): readonly Blob[] {
  return parts;
}

function suitsMemory({ index, keys, test, members }: Read): boolean {
  const parts = sum(members, (member) => member.parts.length);
  return !test && !keys.nulls && index.kind.entry === 'row' && keys.intervals.length <= 64 && parts <= MAX_HOT_PARTS;
}

/** What a read is expected to take, apart from handing over what it finds. */
export function workOf(read: Read, context: LookupContext): LookupWork {
  const { members, test } = read;
  const fetched = members.flatMap(({ segment, parts }) =>
    parts.filter((part) => context.blobs.needsFetch(segment.home, part)),
  );
  return {
    parts: sum(members, ({ parts }) => parts.length),
    fetches: fetched.length,
    fetchedBytes: sum(fetched, ({ size }) => size),
    entriesRead: sum(members, (member) => member.estimate.entriesRead),
    evaluates: test !== undefined,
    entriesReturned: 0,
    way: wayOf(read, context),
  };
}

function wayOf(read: Read, { hotParts }: LookupContext): LookupWork['way'] {
  if (isByHashes(read)) return 'direct';
  return suitsMemory(read) && read.members.flatMap(partsOf).every((part) => hotParts.get(part))
    ? 'memory'
    : 'statement';
}

/** Notes that a plan weighs this read, and tells how many have done so while its parts were waiting to be decoded. */
export function timesWeighed(read: Read, { hotParts }: LookupContext): number {
  if (isByHashes(read) || !suitsMemory(read) || !leadsToDecoding(read)) return 1;
  const cold = read.members.flatMap(partsOf).filter((part) => !hotParts.get(part));
  return cold.length > 0 ? Math.min(...cold.map((part) => hotParts.weigh(part))) : 1;
}

function isWide({ members }: Read): boolean {
  return sum(members, (member) => member.estimate.entries) >= WIDE_READ;
}

function leadsToDecoding(read: Read): boolean {
  return isWide(read) || sum(read.index.members, (member) => member.index.parts.length) <= SMALL_INDEX_PARTS;
}

/** For each member, the ids of the rows or files found, in any order and with repeats; nothing if it is damaged. */
export async function readIds(read: Read, context: LookupContext): Promise<Ids> {
  const direct = isByHashes(read) ? await readHashes(read, context) : undefined;
  if (direct) return direct;
  const decoded = await decodedParts(read, context);
  if (!decoded) return readWithDuckDB(read, context);
  const { keys, index } = read;
  return decoded.map((parts) =>
    parts.flatMap((part) =>
      keys.intervals.map((interval) => part.rows.subarray(...spanOf(part, interval, index.keyCodec))),
    ),
  );
}

/** For each member, the parts of a read as they are in memory. They are decoded if that is due. Nothing unless all are there. */
export async function decodedParts(read: Read, context: LookupContext): Promise<DecodedPart[][] | undefined> {
  if (!suitsMemory(read)) return undefined;
  await warmUp(read, context);
  const found = read.members.map(({ parts }) => parts.map((part) => context.hotParts.get(part)));
  return found.flat().includes(undefined) ? undefined : (found as DecodedPart[][]);
}

function isByHashes({ index, keys, test, members }: Read): boolean {
  const parts = sum(members, (member) => member.parts.length);
  const arePoints = keys.intervals.every(({ low, high }) => low !== undefined && low === high);
  return index.keyCodec === HASH_CODEC && !test && !keys.nulls && arePoints && parts <= MAX_DIRECT_PARTS;
}

/** Nothing if a part can only be read by DuckDB. */
async function readHashes({ index, keys, members }: Read, context: LookupContext): Promise<Ids | undefined> {
  const hashes = keys.intervals.map(({ low }) => Number(low));
  const found = await mapParts(
    members,
    partsOf,
    (home, part) => context.blobs.peek(home, part, (bytes) => idsOfHashes(bytes, hashes, hashBits(index.tuning))),
    context,
  );
  return found.some((parts) => parts?.includes(undefined)) ? undefined : (found as Ids);
}

async function readWithDuckDB(read: Read, context: LookupContext): Promise<Ids> {
  const opened = await openParts(read.members, partsOf, context);
  const paths = opened.flatMap((found) => found ?? []);
  if (paths.length === 0) return opened.map((found) => found && []);

  const isRun = read.index.kind.entry === 'run';
  const parameters: Bound[] = [];
  const select = `SELECT CAST(file_index AS UINTEGER), CAST(${isRun ? 'unnest(range(r, r + w))' : 'r'} AS UINTEGER)`;
  const sql = `${select} ${fromWhere(read, paths, parameters, context)}${idFilter(read)}`;
  const [parts, ids] = await context.engine.borrow(
    (connection) =>
      readColumns(connection, sql, parameters, (count) => [new Uint32Array(count), new Uint32Array(count)]),
    context.lease,
  );
  const memberOfPart = opened.flatMap((found, member) => found?.map(() => member) ?? []);
  const found = opened.map((some): Uint32Array[] | undefined => some && []);
  for (let from = 0, to = 0; from < ids.length; from = to) {
    while (to < ids.length && parts[to] === parts[from]) to++;
    found[at(memberOfPart, at(parts, from))]?.push(ids.subarray(from, to));
  }
  return found;
}

/** A filter that keeps at least the entries among the members' `ids`, so that DuckDB need not hand over the others. */
function idFilter({ index, members }: Read): string {
  const ranges = members.filter(({ parts }) => parts.length > 0).map(({ ids }) => ids);
  if (index.kind.entry !== 'row' || !ranges.every((range) => range !== undefined)) return '';
  const [first, last] = ranges.reduce((a, b) => [Math.min(a[0], b[0]), Math.max(a[1], b[1])]);
  return ` AND r BETWEEN ${first} AND ${last}`;
}

async function warmUp(read: Read, context: LookupContext): Promise<void> {
  const { index, members } = read;
  const { hotParts, blobs, engine, lease } = context;
  if (!leadsToDecoding(read)) return;
  const cold = members.flatMap(({ segment, parts }) =>
    parts.filter((part) => !hotParts.get(part)).map((part) => ({ home: segment.home, part })),
  );
  const share = isWide(read) ? 1 / 2 : 1 / 4;
  if (cold.map(({ part }) => hotParts.spend(part, share)).includes(false)) return;
  const loadNext = async (): Promise<void> => {
    for (let next = cold.pop(); next; next = cold.pop()) {
      const { home, part } = next;
      const path = await unlessDamaged(context, () => blobs.open(home, part));
      if (path)
        hotParts.keep(part, await engine.borrow((connection) => decodePart(connection, path, index.keyCodec), lease));
    }
  };
  await Promise.all([loadNext(), loadNext()]);
}

/** For each member, the checked local paths of some of its parts; nothing if one is damaged. */
export function openParts<M extends Rooted>(
  members: readonly M[],
  pick: (member: M) => readonly Blob[],
  context: LookupContext,
): Promise<(string[] | undefined)[]> {
  return mapParts(members, pick, (home, part) => context.blobs.open(home, part), context);
}

const PARTS_AT_ONCE = 8;

/** Checksums are computed on this thread, so parts are taken a few at a time, and other work gets a turn in between. */
async function mapParts<M extends Rooted, T>(
  members: readonly M[],
  pick: (member: M) => readonly Blob[],
  work: (home: Home, part: Blob) => Promise<T>,
  context: LookupContext,
): Promise<(T[] | undefined)[]> {
  const results = members.map((): T[] | undefined => []);
  const tasks = members.flatMap((member, place) =>
    pick(member).map((part) => ({ home: member.segment.home, part, place })),
  );
  for (let from = 0; from < tasks.length; from += PARTS_AT_ONCE) {
    await giveWay();
    const batch = tasks.slice(from, from + PARTS_AT_ONCE).filter(({ place }) => results[place]);
    const outcomes = await Promise.all(
      batch.map(({ home, part }) => unlessDamaged(context, async () => ({ value: await work(home, part) }))),
    );
    for (const [index, { place }] of batch.entries()) {
      const outcome = outcomes[index];
      if (outcome) results[place]?.push(outcome.value);
      else results[place] = undefined;
    }
  }
  return results;
}

/** The user's own clause decides, in DuckDB, on values decoded to the column's own type. */
export function fromWhere(
  { index, keys, test }: Pick<Read, 'index' | 'keys' | 'test'>,
  paths: readonly string[],
  parameters: Bound[],
  { binaryStrings }: LookupContext,
): string {
  const filter = keyFilter(keys, index.keyCodec, index.kind.entry, binaryStrings);
  const value = raw(`(${index.subject.codec.decode('v')})`);
  const clause = test
    ? ` AND ${toSql(
        rewrite(test, (part) => (part === VALUE ? value : undefined)),
        parameters,
      )}`
    : '';
  return `FROM read_parquet(${pathList(paths)}, hive_partitioning = false) WHERE ${filter}${clause}`;
}
