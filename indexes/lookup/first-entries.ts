import { type DuckDBBlobValue, type DuckDBValue, LIST, listValue, UINTEGER } from '@duckdb/node-api';
import { firstAtLeast, sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { giveWay } from '../../base/turns.ts';
import { type Bound, resultOf } from '../../duckdb/engine.ts';
import { type Coverage, filesOf } from '../../planner/coverage.ts';
import type { Expr } from '../../sql/ast.ts';
import { op } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import type { Codec, Key } from '../keys/codec.ts';
import { intersection, type KeySet, keySet } from '../keys/key-set.ts';
import type { LookupContext } from './context.ts';
import { spanOf } from './decoded-part.ts';
import { idRangeOf } from './id-range.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { keyFilter } from './key-filter.ts';
import type { Rooted } from './open-indexes.ts';
import { applyAt, ENTRY_KEY, hasRank, type RankedIndex, sortKey } from './ranked-index.ts';
import { decodedParts, estimate, fromWhere, locate, openParts, partsOf, type Read } from './read.ts';

/** A row that the scan certainly reads: its key, and the position of its file in the listing. */
export interface Entry {
  readonly key: Key;
  readonly position: number;
}

/** A walk along an index, from the first rows of an order on. */
export interface Walk {
  readonly ranked: RankedIndex;
  readonly members: readonly Rooted[];
  readonly lake: IndexedLake;
  readonly context: LookupContext;
  /** Only entries within this coverage count. It holds about this share of them. */
  readonly within: Coverage;
  readonly share: number;
  /** The walk gives up rather than pass more entries than this. */
  readonly maxEntries: number;
}

const GROWTH = 4;
/** DuckDB ranks more keys than this sooner than they are taken out of decoded parts. */
const MAX_KEYS_IN_MEMORY = 2_048;
/** Past this many entries, it pays to have DuckDB pick out the covered rows, if those are few. */
const LONG_WALK = 16_384;

/**
 * The first `count` entries that have these keys and pass the test, in order. Each stands for another row of the scan.
 * There are fewer if the index has no more, or if they lie too deep.
 */
export async function firstEntries(count: number, keys: KeySet, test: Expr | undefined, walk: Walk): Promise<Entry[]> {
  const { ranked, lake, within, context } = walk;
  const { index } = ranked;
  let found: Entry[] = [];
  for (let depth = Math.ceil((2 * count) / walk.share); depth <= walk.maxEntries; ) {
    const window = windowOf({ ...keys, nulls: false }, depth, walk);
    const wanted = estimate(walk.members, window.keys, context).flatMap((member) => {
      const ids = idRangeOf(at(within, member.group), at(lake.groups, member.group), index.kind.entry);
      return ids === 'none' ? [] : [{ ...member, ids }];
    });
    const read = { index, keys: window.keys, test, members: await locate(wanted, window.keys, context) };
    const stretch = (await inMemory(read, count, depth, walk)) ?? (await withDuckDB(read, count, depth, walk));
    found = stretch.found;
    if (found.length >= count || (stretch.isWhole && window.entries === undefined)) break;
    depth = GROWTH * Math.max(depth, stretch.isWhole ? (window.entries ?? 0) : 0);
  }
  return found.slice(0, count);
}

/** The part of the keys that holds at least their first `depth` entries, by the buckets. Without `entries`, it is all of them. */
function windowOf(keys: KeySet, depth: number, { ranked, members }: Walk): { keys: KeySet; entries?: number } {
  const { descending, relation } = ranked;
  if (relation === 'arbitrary') return { keys };
  const far = ({ low, high }: { low: Key; high: Key }): Key => (descending ? low : high);
  const buckets = members
    .flatMap(({ root }) => root.fences.outermost(keys, depth, descending))
    .sort((a, b) => compare(far(a), far(b), descending));
  let entries = 0;
  for (const bucket of buckets) {
    entries += bucket.entries;
    if (entries >= depth) return { keys: intersection(keys, upTo(far(bucket), descending)), entries };
  }
  return { keys };
}

/** The keys from the first in an order up to this one. */
export function upTo(key: Key, descending: boolean, nulls = false): KeySet {
  return keySet([descending ? { low: key } : { high: key }], true, nulls);
}

function compare(a: Key, b: Key, descending: boolean): number {
  return a === b ? 0 : a < b === descending ? 1 : -1;
}

interface Stretch {
  readonly found: Entry[];
  /** Whether every entry of the read was looked at. */
  readonly isWhole: boolean;
}

/** Gives the positions at which the scan reads an entry's row: none if it is ruled out, or its file has changed or gone. */
function placer({ ranked, lake, within }: Walk): (group: number, id: number) => readonly number[] {
  const isByRow = ranked.index.kind.entry === 'row';
  const coveredFiles = lake.groups.map((group, index) => {
    const files = isByRow ? undefined : filesOf(at(within, index), group);
    return files ? new Set(files) : at(within, index).files;
  });
  return (group, id) => {
    if (isByRow && within[group]?.rows?.has(id) === false) return [];
    const { rowStarts, positions } = at(lake.groups, group);
    const file = isByRow ? firstAtLeast(rowStarts, id + 1) - 1 : id;
    return coveredFiles[group]?.has(file) === false ? [] : (positions[file] ?? []);
  };
}

async function inMemory(read: Read, count: number, depth: number, walk: Walk): Promise<Stretch | undefined> {
  const { descending, relation, index } = walk.ranked;
  const spans = read.keys.intervals.length * sum(read.members, ({ parts }) => parts.length);
  const isFew = count * spans <= MAX_KEYS_IN_MEMORY && depth <= LONG_WALK;
  const decoded = relation === 'same' && isFew && (await decodedParts(read, walk.context));
  if (!decoded) return undefined;
  const place = placer(walk);
  const found: Entry[] = [];
  let isWhole = true;
  for (const [member, { group }] of read.members.entries()) {
    for (const part of at(decoded, member)) {
      await giveWay();
      for (const [from, to] of read.keys.intervals.map((interval) => spanOf(part, interval, index.keyCodec))) {
        const enough = found.length + count;
        isWhole &&= to - from <= depth;
        for (let step = 0; step < Math.min(depth, to - from) && found.length < enough; step++) {
          const entry = descending ? to - 1 - step : from + step;
          for (const position of place(group, at(part.rows, entry)))
            found.push({ key: part.keyAt(entry, index.keyCodec), position });
        }
      }
    }
  }
  found.sort((a, b) => compare(a.key, b.key, descending));
  // Past `depth` in one part, entries were left out that may come before those of another part.
  return isWhole || spans === 1 || found.length < count || walk.share === 1 ? { found, isWhole } : undefined;
}

/** For each kind of entry, the rows that it proves to exist. Both ends of a range are values of its file. */
const ROWS_OF_ENTRY = {
  row: 'r, v',
  run: 'unnest(range(r, r + w)) AS r, v',
  range: 'r, unnest(CASE WHEN v = w THEN [v] ELSE [v, w] END) AS v',
} as const;

async function withDuckDB(read: Read, count: number, depth: number, walk: Walk): Promise<Stretch> {
  const { ranked, context } = walk;
  const { index, keys, test, members } = read;
  const opened = await openParts(members, partsOf, context);
  const paths = opened.flatMap((some) => some ?? []);
  if (paths.length === 0) return { found: [], isWhole: true };
  const groupOfPart = opened.flatMap((some, member) => some?.map(() => at(members, member).group) ?? []);
  const parameters: Bound[] = [];
  const tests = [hasRank(ranked, context.binaryStrings), ...(test ? [applyAt(ranked, test, ENTRY_KEY)] : [])];
  const filters = [
    ...(index.kind.entry === 'range' ? [keyFilter(keys, index.keyCodec, 'row', context.binaryStrings)] : []),
    toSql(op('and', ...tests), parameters),
  ];
  const covered = depth > LONG_WALK ? fewCoveredRows(depth / GROWTH ** 2, walk) : undefined;
  if (covered)
    filters.push(`r IN (SELECT unnest($${parameters.push({ value: listValue(covered), type: LIST(UINTEGER) })}))`);
  const entries = `SELECT file_index AS part, ${ROWS_OF_ENTRY[index.kind.entry]} ${fromWhere({ index, keys, test: undefined }, paths, [], context)}`;
  const sql = `SELECT CAST(part AS UINTEGER), CAST(r AS UINTEGER), ${keyColumn(index.keyCodec)} FROM (${entries})
    WHERE ${filters.join(' AND ')} ${firstRowsSql(ranked, depth, parameters)}`;

  const place = placer(walk);
  const found: Entry[] = [];
  const rows = await forEachRow(sql, parameters, context, (cell) => {
    for (const position of place(at(groupOfPart, Number(cell(0))), Number(cell(1))))
      found.push({ key: keyIn(cell(2), index.keyCodec), position });
    return found.length < count;
  });
  return { found, isWhole: rows < depth };
}

/** The ids of the covered rows in all of the index's segments, if they are known and no more than `most`. */
function fewCoveredRows(most: number, { ranked, members, within }: Walk): number[] | undefined {
  const bitmaps = members.map(({ group }) => at(within, group)).filter(({ files }) => files?.size !== 0);
  const isFew = ranked.index.kind.entry === 'row' && sum(bitmaps, ({ rows }) => rows?.size ?? Infinity) <= most;
  return isFew ? bitmaps.flatMap(({ rows }) => [...(rows?.toUint32Array() ?? [])]) : undefined;
}

export function firstRowsSql(ranked: RankedIndex, limit: number, parameters: Bound[]): string {
  return `ORDER BY ${toSql(sortKey(ranked, ENTRY_KEY), parameters)} ${ranked.descending ? 'DESC' : 'ASC'} LIMIT ${limit}`;
}

/** A text is selected as its bytes, because the driver would drop a leading byte order mark. `keyIn` reads it. */
export function keyColumn({ stored }: Codec): string {
  return `${stored === 'VARCHAR' ? `encode(${ENTRY_KEY})` : ENTRY_KEY} AS stored_key`;
}

export function keyIn(value: DuckDBValue, codec: Codec): Key {
  return codec.keyOf(
    codec.stored === 'VARCHAR' ? Buffer.from((value as DuckDBBlobValue).bytes).toString() : String(value),
  );
}

/** Visits a query's rows for as long as `visit` returns true, decoding only the cells that it asks for. It gives their number. */
export function forEachRow(
  sql: string,
  parameters: readonly Bound[],
  { engine, lease }: LookupContext,
  visit: (cell: (column: number) => DuckDBValue) => boolean,
): Promise<number> {
  return engine.borrow(async (connection) => {
    const result = await resultOf(connection, sql, parameters);
    for (let index = 0; index < result.chunkCount; index++) {
      await giveWay();
      const chunk = result.getChunk(index);
      for (let row = 0, { rowCount } = chunk; row < rowCount; row++)
        if (!visit((column) => chunk.getColumnVector(column).getItem(row))) return result.rowCount;
    }
    return result.rowCount;
  }, lease);
}
