import type { Bitmaps } from '../../base/bitmap.ts';
import { ascending, sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Bound } from '../../duckdb/engine.ts';
import { STATEMENT_COST } from '../../estimators/cost.ts';
import { scanCost } from '../../estimators/forecast.ts';
import { findsAllRows, hasOddBounds } from '../../lake/reading/statistics.ts';
import { type Coverage, intersect, unite } from '../../planner/coverage.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import { remaindersOf } from '../../planner/planner.ts';
import type { Expr } from '../../sql/ast.ts';
import { conjunctsOf, fieldsOf, op } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import { type Key, NAN_KEYS } from '../keys/codec.ts';
import { conditionOf, onSubject, VALUE } from '../keys/conditions.ts';
import { above, below, intersection, type KeySet, keySet } from '../keys/key-set.ts';
import { firstEntries, firstRowsSql, forEachRow, keyColumn, keyIn, upTo, type Walk } from './first-entries.ts';
import { coveredPositions } from './indexed-lake.ts';
import { lookupFor } from './lookup.ts';
import { clausesOn, labelOf, rootsOf } from './open-indexes.ts';
import type { FirstRows, IndexedScan, Pruner, TopK } from './pruner.ts';
import {
  applyAt,
  ENTRY_KEY,
  hasRank,
  type RankedIndex,
  rankedIndexFor,
  sortKey,
  storedKey,
  valueAt,
} from './ranked-index.ts';

/*
 * If k rows certainly pass a statement's filters, then no row that sorts after all of them is among its first k,
 * whatever the files without an index hold. So the last of those rows is a bound, and only rows that reach it or tie
 * with it are kept. A coverage cannot say that a row passes, since it is only a superset. That is certain in two ways:
 *
 * - The filters read only the indexed column, and DuckDB has applied them to the index's own values.
 * - A probe has applied them to the data files, which were unchanged meanwhile.
 */

const STATEMENTS_PER_ORDER = 3;
/** The index cannot tell beforehand whether many first rows share a few files, as the latest events do. */
const CLUSTERED_SHARE = 0.5;
const GROWTH = 4;
const MAX_ROUNDS = 8;
/** Probes stop before they have read this share of the files that are left. They get more if they are likely to succeed. */
const PROBE_BUDGET = { blind: 0.04, likely: 0.4 };
const MIN_PROBE_FILES = 8;
/** Passing an entry of an index, in milliseconds, and the share of the scan's time that a walk may take. */
const ENTRY_COST = 0.000_03;
const WALK_BUDGET = 0.25;

/** Offers one plan that covers the first rows in all of a demand's orders. It throws a `Refusal` if it finds no bound. */
export const topKPruner: Pruner = {
  async offer({ first }, scan) {
    const { lake, indexes, context } = scan;
    const served = (first?.orders ?? []).flatMap((topK) => {
      const ranked = rankedIndexFor(topK, indexes.usable, context.binaryStrings);
      return ranked ? [{ topK, ranked }] : [];
    });
    if (!first || served.length === 0 || served.length < first.orders.length) return [];
    const rows = sum(served, ({ topK }) => topK.count);
    const indexedFiles = lake.listing.files.length - lake.stale.length;
    // An arbitrary order is evaluated on the whole index twice: to find the bound, and to find what reaches it.
    const evaluation = 2 * ENTRY_COST * sum(lake.groups, (group) => group.rows);
    const plan: CoveragePlan = {
      label: served.map(({ ranked }) => labelOf(ranked.index)).join(' or '),
      clauses: [],
      cost: sum(
        served,
        ({ ranked }) => STATEMENTS_PER_ORDER * STATEMENT_COST + (ranked.relation === 'arbitrary' ? evaluation : 0),
      ),
      selections: lake.groups.map(
        ({ segment, files }) => segment && { files: files * Math.min(CLUSTERED_SHARE, rows / indexedFiles) },
      ),
      async run(bitmaps, within) {
        const coverages: Coverage[] = [];
        for (const { topK, ranked } of served) {
          const coverage = await coverFirst(topK, ranked, { scan, first, within, bitmaps });
          if (!coverage) throw new Refusal('top-k-unbounded');
          coverages.push(coverage);
        }
        return coverages.reduce((a, b) => unite(a, b, lake.groups, bitmaps));
      },
    };
    return [plan];
  },
};

interface Task {
  readonly scan: IndexedScan;
  readonly first: FirstRows;
  /** What the other lookups left. */
  readonly within: Coverage;
  readonly bitmaps: Bitmaps;
}

/** The search for the first rows in one order. */
interface Search extends Task, Walk {
  readonly topK: TopK;
  /** All that a row must pass to be counted. */
  readonly filters: readonly Expr[];
  /** What the clauses ask of the indexed column. The test is absent if the keys decide. */
  readonly keys: KeySet;
  readonly test: Expr | undefined;
  readonly left: { readonly files: number; readonly rows: number };
}

async function coverFirst(topK: TopK, ranked: RankedIndex, task: Task): Promise<Coverage | undefined> {
  const search = await searchFor(topK, ranked, task);
  const keys = search.left.rows < topK.count ? undefined : await certainKeys(search);
  if (!keys) return undefined;
  const coverage = await coverUpTo(at(keys, keys.length - 1), search);
  return (coverage && (await breakTies(keys, coverage, search))) ?? coverage;
}

async function searchFor(topK: TopK, ranked: RankedIndex, task: Task): Promise<Search> {
  const { scan, first, within } = task;
  const { lake, context } = scan;
  const { index } = ranked;
  const [served] = clausesOn(index, first.clauses);
  const [members, condition] = await Promise.all([
    rootsOf(index, context),
    served && conditionOf(served.restated, index.subject, context),
  ]);
  const remainders = remaindersOf(within, lake.groups);
  const own = members.map(({ group }) => ({ all: at(lake.groups, group), left: at(remainders, group) }));
  const files = sum(own, ({ left }) => left.files);
  const rows = sum(own, ({ all, left }) => left.rows ?? (all.rows * left.files) / all.files);
  const share =
    index.kind.entry === 'row' ? rows / sum(own, ({ all }) => all.rows) : files / sum(own, ({ all }) => all.files);
  const scanMs = sum(own, ({ all, left }) => scanCost(all, left));
  return {
    ...{ ...task, topK, ranked, members, lake, context, share, left: { files, rows } },
    filters: [...first.filters, ...(topK.requires ? [topK.requires] : [])].flatMap(conjunctsOf),
    keys: condition?.keys ?? keySet([{}], true, true),
    test: condition?.keys.exact ? undefined : condition?.test,
    maxEntries: context.exhaustive ? Infinity : (WALK_BUDGET * scanMs) / ENTRY_COST,
  };
}

/** The keys of `count` rows that certainly pass the filters, in order. The nearer they are to the first rows, the better. */
async function certainKeys(search: Search): Promise<Key[] | undefined> {
  const { topK, ranked, members, filters, first, left, context } = search;
  const { count } = topK;
  const restated = filters.flatMap((filter) => onSubject(filter, ranked.index.subject) ?? []);
  // Where a footer's bounds are wrong, DuckDB misses rows that pass, and only a probe misses the same ones.
  const mayMissRows =
    filters.flatMap(fieldsOf).some(({ type }) => hasOddBounds(type)) &&
    !members.every(({ segment }) => findsAllRows(segment, search.lake.reader.format));
  const isExact = restated.length === filters.length && !mayMissRows;
  const test = isExact && filters.length > 0 ? op('and', ...restated) : search.test;
  const isByRow = ranked.index.kind.entry === 'row';
  const budgetShare = first.isCoveredTightly ? PROBE_BUDGET.likely : PROBE_BUDGET.blind;
  let budget = context.exhaustive ? Infinity : Math.max(MIN_PROBE_FILES, budgetShare * left.files);
  if (!isExact && (count * left.files) / left.rows > budget) return undefined;

  // An entry for a file may stand for many rows, so fewer than `count` of them may lead to enough rows.
  const entriesLeft = search.share * sum(members, ({ root }) => root.histogram.entries);
  const perRow = isByRow ? 1 : Math.min(1, entriesLeft / left.rows);
  // A few spare rows cost less than a second probe, which a cursor's own row would otherwise cause.
  const spare = isExact || context.exhaustive ? 0 : 1 + (count >> 4);
  let best: Key[] | undefined;
  for (let round = 0, rank = Math.max(1, Math.ceil(count * perRow)) + spare; round < MAX_ROUNDS; round++) {
    const entries = await firstEntries(rank, search.keys, test, search);
    if (isExact && entries.length >= count) return entries.slice(0, count).map(({ key }) => key);
    const last = entries.at(-1);
    const positions = ascending(entries.map(({ position }) => position));
    budget -= positions.length;
    if (!last || (isByRow && entries.length < count) || budget < 0) break;
    const probed = await probe(positions, last.key, search);
    if (!probed) break;
    if (probed.keys.length === count) best = probed.keys;
    if (probed.near === count || entries.length < rank) break;
    if (best && !isByRow && (await keepsAtMost(positions.length, at(best, count - 1), search))) break;
    // The share that passed tells how many more are needed. Where none did, the first steps are small.
    const expected = probed.near > 0 ? Math.floor((rank * count) / probed.near) : (round < 2 ? 2 : GROWTH) * rank;
    rank = Math.min(GROWTH * rank, Math.max(rank + 1, expected));
  }
  return best;
}

async function keepsAtMost(files: number, bound: Key, search: Search): Promise<boolean> {
  const coverage = await coverUpTo(bound, search);
  const allowed = files + search.lake.stale.length + (search.context.exhaustive ? 0 : MIN_PROBE_FILES);
  return coverage !== undefined && coveredPositions(search.lake, coverage).length <= allowed;
}

/** The keys of the first rows of these files that pass the filters, and how many of them reach `guess`. */
function probe(
  positions: readonly number[],
  guess: Key,
  { ranked, topK, filters, lake, context }: Search,
): Promise<{ keys: Key[]; near: number } | undefined> {
  const { keyCodec } = ranked.index;
  return lake.read(positions, 'all', async (scan) => {
    const parameters: Bound[] = [];
    const where = filters.length > 0 ? toSql(op('and', ...filters), parameters) : 'true';
    const values = `SELECT ${toSql(ranked.column, parameters)} AS x FROM ${scan} WHERE ${where}`;
    const reaches = op(
      ranked.descending ? '>=' : '<=',
      sortKey(ranked, ENTRY_KEY),
      sortKey(ranked, storedKey(ranked, guess)),
    );
    const sql = `SELECT ${keyColumn(keyCodec)}, ${toSql(reaches, parameters)}
      FROM (SELECT ${keyCodec.encode('x')} AS ${ENTRY_KEY} FROM (${values}))
      WHERE ${toSql(hasRank(ranked, context.binaryStrings), parameters)} ${firstRowsSql(ranked, topK.count, parameters)}`;
    const keys: Key[] = [];
    let near = 0;
    await forEachRow(sql, parameters, context, (cell) => {
      keys.push(keyIn(cell(0), keyCodec));
      near += Number(cell(1));
      return true;
    });
    return { keys, near };
  });
}

/** Covers the rows that sort before a row with this key, or tie with it. */
async function coverUpTo(bound: Key, search: Search): Promise<Coverage | undefined> {
  const { ranked, topK } = search;
  const { ordering, descending, relation } = ranked;
  if (relation === 'same') return cover(upTo(lastTwin(bound, ranked), descending, topK.nullsFirst), undefined, search);
  const value = applyAt(ranked, ordering, storedKey(ranked, bound));
  if (relation === 'arbitrary') {
    const reaches = op(descending ? '>=' : '<=', ordering, value);
    return cover(search.keys, topK.nullsFirst ? op('or', reaches, op('is null', ordering)) : reaches, search);
  }
  // Once a later key gives another value, every key from there on sorts after the bound.
  const later = intersection(search.keys, upTo(bound, !descending));
  const [next] = await firstEntries(1, later, op('<>', ordering, value), search);
  return next && cover(before(next.key, descending), undefined, search);
}

/** The two zeros of a float compare equal, and so do its two NaNs. */
function lastTwin(key: Key, { index, descending }: RankedIndex): Key {
  const pairs: readonly (readonly Key[])[] = index.keyCodec.family === 'float' ? [[-1n, 0n], NAN_KEYS] : [];
  return pairs.find((pair) => pair.includes(key))?.[descending ? 0 : 1] ?? key;
}

/** At least the keys that come before this one. */
function before(key: Key, descending: boolean, nulls = false): KeySet {
  return keySet([descending ? above(key) : below(key)], false, nulls);
}

async function cover(keys: KeySet, test: Expr | undefined, search: Search): Promise<Coverage> {
  const { ranked, members, lake, within, bitmaps, context } = search;
  const tests = [test, search.test].filter((some) => some !== undefined);
  const isTested = tests.length > 0 && ranked.index.kind.entry !== 'range';
  const wanted = { keys: intersection(search.keys, keys), test: isTested ? op('and', ...tests) : undefined };
  const lookup = await lookupFor(wanted, ranked.index, members, lake, context);
  return intersect(within, await lookup.run(bitmaps, within), bitmaps);
}

/** Where many files tie with the bound, only the first of the tied rows by the next order key matter. */
async function breakTies(keys: readonly Key[], coverage: Coverage, search: Search): Promise<Coverage | undefined> {
  const { topK, ranked, scan, first, lake, bitmaps, context } = search;
  const [next, ...tieBreakers] = topK.tieBreakers;
  if (!next || ranked.relation !== 'same' || ranked.index.keyCodec.family === 'float') return undefined;
  const bound = at(keys, keys.length - 1);
  const count = keys.length - keys.indexOf(bound);
  const enough = lake.stale.length + (context.exhaustive ? 0 : 2 * keys.length + MIN_PROBE_FILES);
  const byNext = rankedIndexFor(next, scan.indexes.usable, context.binaryStrings);
  if (!byNext || coveredPositions(lake, coverage).length <= enough) return undefined;
  if (byNext.relation === 'arbitrary' && !context.exhaustive) return undefined;

  const tied = await cover(keySet([{ low: bound, high: bound }], true), undefined, search);
  if (coveredPositions(lake, tied).length <= lake.stale.length + count) return undefined;
  const value = valueAt(ranked, storedKey(ranked, bound));
  const firstTied = await coverFirst({ ...next, count, tieBreakers }, byNext, {
    ...{ scan, within: tied, bitmaps },
    first: {
      ...first,
      filters: [...search.filters, op('=', ranked.column, value)],
      isCoveredTightly: first.isCoveredTightly && ranked.index.kind.entry === 'row',
    },
  });
  if (!firstTied) return undefined;
  const ahead = before(bound, ranked.descending, topK.nullsFirst);
  return unite(await cover(ahead, op('IS DISTINCT FROM', VALUE, value), search), firstTied, lake.groups, bitmaps);
}
