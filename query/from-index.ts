import { groupBy, sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { foldName, pathList, quoteName } from '../base/quote.ts';
import { scanCost } from '../estimators/forecast.ts';
import { overlapping } from '../indexes/keys/key-set.ts';
import { arrange, type Span, type Stretch } from '../indexes/lookup/arrangement.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import { type Cover, canUnite, isCover, type Need, partitionsIn, stretchesFor } from '../indexes/lookup/covering.ts';
import { bySpan, rowCountOf, spanFilter } from '../indexes/lookup/id-spans.ts';
import { coveredPositions, type IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import { keyFilter } from '../indexes/lookup/key-filter.ts';
import { unlessDamaged } from '../indexes/lookup/open-indexes.ts';
import { openParts } from '../indexes/lookup/read.ts';
import { findPartsWithKeys } from '../indexes/lookup/root.ts';
import { type Tally, tallyParts } from '../indexes/lookup/tallies.ts';
import type { Blob } from '../indexes/storage/format.ts';
import type { Coverage } from '../planner/coverage.ts';
import { remaindersOf } from '../planner/planner.ts';
import type { Column } from '../sql/ast.ts';
import { amongRuns } from './number-filter.ts';
import type { Leeway, Pieces } from './pieces.ts';
import { repeated } from './repeats.ts';
import { totalBytesOf } from './skipped-bytes.ts';

/** No real column has this name, so it is free for a row's place in the scan, or for a scan that needs no column. */
const SPARE = 'file_index';

/** A cover whose parts have been checked. */
interface OpenCover extends Cover {
  readonly blobs: readonly Blob[];
  readonly paths: readonly string[];
  /** The entries of the other parts, which the statement does not read. */
  readonly tally: Tally;
}

interface Writing {
  readonly lake: IndexedLake;
  readonly need: Need;
  readonly covers: ReadonlyMap<number, OpenCover>;
  readonly context: LookupContext;
}

/** A query that takes a scan's rows from indexes where those cost less than the files that are left. Nothing if none does. */
export async function piecesFromIndex(
  lake: IndexedLake,
  coverage: Coverage,
  guards: readonly string[],
  need: Need,
  context: LookupContext,
  leeway: Leeway,
): Promise<Pieces | undefined> {
  const offered = [...coverage.entries()].flatMap(([group, { substitute }]) =>
    isCover(substitute) ? [{ group, substitute }] : [],
  );
  if (offered.length === 0 || (guards.length > 0 && !need.mayGuard)) return undefined;
  const left = remaindersOf(coverage, lake.groups);
  const costOfFiles = sum(offered, ({ group }) =>
    scanCost(at(lake.groups, group), { ...at(left, group), substituteCost: undefined }),
  );
  if (!context.exhaustive && costOfFiles < sum(offered, ({ substitute }) => substitute.cost)) return undefined;

  const planned = stretchesFor(
    offered.map(({ group }) => group),
    need,
    lake,
  );
  const covers = new Map<number, OpenCover>();
  for (const { group, substitute } of offered) {
    const opened = await open(substitute, context);
    if (opened) covers.set(group, opened);
  }
  if (covers.size === 0) return undefined;
  const isAsPlanned = covers.size === offered.length && planned.every((stretch) => 'spans' in stretch);
  const wanted = isAsPlanned ? undefined : new Set(coveredPositions(lake, coverage));
  const stretches = wanted
    ? arrange(lake, {
        groups: new Set(covers.keys()),
        partitions: partitionsIn(need, lake),
        isOrdered: need.isOrdered,
        isWanted: (position) => wanted.has(position),
      })
    : planned;
  return canUnite(stretches, need, lake)
    ? write(stretches, guards, { lake, need, covers, context }, leeway)
    : undefined;
}

/** Nothing if the index is damaged. */
async function open(cover: Cover, context: LookupContext): Promise<OpenCover | undefined> {
  if (!cover.parts) return { ...cover, blobs: [], paths: [], tally: new Map() };
  const { holder, member, keys, tallies } = cover.parts;
  const codec = holder.index.keyCodec;
  const found = await unlessDamaged(context, () => findPartsWithKeys(member, keys, undefined, context));
  const counted =
    found && tallies
      ? await tallyParts(member, found, { ...tallies, codec }, context)
      : found && { tally: new Map(), rest: found.map(({ part }) => part) };
  if (!counted) return undefined;
  const [paths] = await openParts([member], () => counted.rest, context);
  const isWanted = (stored: string | null): boolean =>
    stored === null
      ? keys.nulls
      : overlapping(keys, { low: codec.keyOf(stored), high: codec.keyOf(stored) }).length > 0;
  const tally = new Map([...counted.tally].filter(([stored]) => isWanted(stored)));
  return paths && { ...cover, blobs: counted.rest, paths, tally };
}

function write(stretches: readonly Stretch[], guards: readonly string[], writing: Writing, leeway: Leeway): Pieces {
  const { lake, covers } = writing;
  const [opened, read] = [new Set<number>(), new Set<number>()];
  let why: string | undefined;
  const selects = stretches.map((stretch) => {
    if ('spans' in stretch) return fromIndexes(stretch.spans, writing);
    const list = lake.restrict(stretch.positions);
    for (const position of list.positions) opened.add(position);
    for (const position of stretch.positions) read.add(position);
    if (list.positions.length > stretch.positions.length) why = list.why;
    const indices = list.positions.flatMap((position, index) =>
      read.has(position) && position >= at(stretch.positions, 0) ? [index] : [],
    );
    const from = `${selectList(writing, ({ name }) => quoteName(name))} FROM ${lake.scanSql(list)}`;
    // No filter moves below an OFFSET. One on a partition would make DuckDB drop files, and number the rest anew.
    if (indices.length === list.positions.length) return lake.mistypable.size > 0 ? `(${from} OFFSET 0)` : from;
    const barrier = lake.derived.size > 0 || !leeway.mayIndexFiles ? ' OFFSET 0' : '';
    return `(${from} WHERE ${amongRuns('file_index', indices)}${barrier})`;
  });
  if (guards.length > 0) {
    // DuckDB evaluates a table function's arguments as it binds the statement. After this error, the original text runs.
    const none = `CASE WHEN ${guards.join(' AND ')} THEN 0 ELSE system.main.error('the clock has moved on') END`;
    selects.push(`${nulls(writing)} FROM system.main.repeat(true, ${none})`);
  }
  const blobs = [...covers.values()].flatMap((cover) => cover.blobs);
  const { files } = lake.listing;
  const bytes = sum(blobs, ({ size }) => size) + sum(read, (position) => at(files, position).size);
  return {
    sql: selects.join(' UNION ALL '),
    narrowed: 'index',
    read: { parts: blobs.length, rowGroups: 0, splits: 0, bytes, totalBytes: totalBytesOf(lake.listing) },
    positions: [...opened].sort((a, b) => a - b),
    why,
  };
}

function selectList({ need }: Writing, sqlOf: (column: Column) => string, place?: string): string {
  const items = need.columns.map((column) => `${sqlOf(column)} AS ${quoteName(column.name)}`);
  if (place || items.length === 0) items.push(`${place ?? 'true'} AS ${SPARE}`);
  return `SELECT ${items.join(', ')}`;
}

function nulls(writing: Writing): string {
  return selectList(writing, ({ type }) => `CAST(NULL AS ${type.sql})`);
}

function fromIndexes(spans: ReadonlyMap<number, readonly Span[]>, writing: Writing): string {
  const { need, covers } = writing;
  if (![...covers.values()].some(({ parts }) => parts))
    return unionOf(fromCounts([...spans.values()].flat(), writing), writing);
  const read = [...spans].filter(([group, own]) => own.length > 0 && covers.get(group)?.paths.length);
  // The rows of one span are in order by their ids, which spares DuckDB two subqueries.
  const [[, [span, second] = []] = [], other] = read;
  const sorting = !need.isOrdered ? 'none' : span && !second && !other ? 'by-id' : 'by-place';
  const selects = [...spans].flatMap(([group, own]) => fromParts(group, own, sorting, writing));
  if (sorting !== 'by-place' || selects.length === 0) return unionOf(selects, writing);
  return `(SELECT * EXCLUDE (${SPARE}) FROM (${unionOf(selects, writing)}) ORDER BY ${SPARE} ASC)`;
}

function unionOf(selects: readonly string[], writing: Writing): string {
  return selects.join(' UNION ALL ') || `(${nulls(writing)} WHERE false)`;
}

/** The only columns here are partitions, so equal rows are simply repeated. */
function fromCounts(spans: readonly Span[], writing: Writing): string[] {
  const { need } = writing;
  const alike = need.isOrdered
    ? spans.toSorted((a, b) => a.start + a.shift - (b.start + b.shift)).map((span) => [span])
    : [...groupBy(spans, ({ values }) => JSON.stringify(values)).values()];
  return alike.map((some) => {
    const items = selectList(writing, (column) => at(at(some, 0).values, need.columns.indexOf(column)));
    return `${items} FROM system.main.repeat(true, ${sum(some, ({ start, stop }) => stop - start)})`;
  });
}

function fromParts(
  group: number,
  spans: readonly Span[],
  sorting: 'none' | 'by-id' | 'by-place',
  writing: Writing,
): string[] {
  const { lake, need, covers, context } = writing;
  const { parts, paths = [], tally } = covers.get(group) ?? {};
  if (!parts || spans.length === 0) return [];
  const { index, columns } = parts.holder;
  const partitions = partitionsIn(need, lake);
  const items = selectList(
    writing,
    (column) =>
      columns.get(foldName(column.name)) ?? bySpan(spans, ({ values }) => at(values, partitions.indexOf(column))),
    sorting === 'by-place' ? `CAST(r AS BIGINT) + ${bySpan(spans, ({ shift }) => String(shift))}` : undefined,
  );
  const selects = tally?.size ? repeated(tally, index.keyCodec, items) : [];
  if (paths.length === 0) return selects;
  const keys = keyFilter(parts.keys, index.keyCodec, 'row', context.binaryStrings);
  const isLive = spanFilter(spans, rowCountOf(at(lake.groups, group)));
  const scan = `system.main.read_parquet(${pathList(paths)}, hive_partitioning = false) parts WHERE ${keys}`;
  // The user's filter could fail on a row of a file that is gone, so an OFFSET keeps it above the test for those.
  const from = isLive ? `(FROM ${scan} AND ${isLive} OFFSET 0) parts` : scan;
  return [...selects, `(${items} FROM ${from}${sorting === 'by-id' ? ' ORDER BY parts.r ASC' : ''})`];
}
