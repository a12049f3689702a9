import type { Bitmaps } from '../../base/bitmap.ts';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Bound } from '../../duckdb/engine.ts';
import { STATEMENT_COST } from '../../estimators/cost.ts';
import { type Coverage, type Covered, forEachFile, intersect, unite } from '../../planner/coverage.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Expr } from '../../sql/ast.ts';
import { op } from '../../sql/expr.ts';
import { fingerprint, toSql } from '../../sql/print.ts';
import type { Codec, Key } from '../keys/codec.ts';
import { type KeySet, keySet } from '../keys/key-set.ts';
import type { LookupContext } from './context.ts';
import type { DecodedPart } from './decoded-part.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { coveredPositions } from './indexed-lake.ts';
import { lookupFor } from './lookup.ts';
import { labelOf, type OpenIndex, type Rooted, rootsOf } from './open-indexes.ts';
import type { Pruner, TopK } from './pruner.ts';
import { decodedParts, estimate, fromWhere, locate, openParts, partsOf } from './read.ts';

interface TopKSearch {
  readonly lake: IndexedLake;
  /** All that the statement asks of a row, and what the other lookups left. */
  readonly filters: readonly Expr[];
  readonly within: Coverage;
  readonly bitmaps: Bitmaps;
  readonly context: LookupContext;
}

const STATEMENTS_PER_ORDER = 3;
/** The index cannot tell beforehand whether many first rows share a few files, as the latest events do. */
const CLUSTERED_SHARE = 0.5;
const GROWTH = 4;
const MAX_ROUNDS = 8;
/** Probes read data files, and stop before they have read this share of those that are left. */
const PROBE_BUDGET = 0.04;
const MIN_PROBE_FILES = 8;
/** DuckDB ranks more keys than this sooner than they are taken out of decoded parts. */
const MAX_KEYS_IN_MEMORY = 2_048;

/** Offers one plan that covers the first rows in all of a demand's orders. It throws a `Refusal` if it finds no bound. */
export const topKPruner: Pruner = {
  async offer({ first }, { lake, indexes, context }) {
    const served = (first?.orders ?? []).flatMap((topK) => {
      const index = indexForRanking(topK, indexes.usable, context.binaryStrings);
      return index ? [{ topK, index }] : [];
    });
    if (!first || served.length === 0 || served.length < first.orders.length) return [];
    const rows = sum(served, ({ topK }) => topK.count);
    const indexedFiles = lake.listing.files.length - lake.stale.length;
    const plan: CoveragePlan = {
      label: served.map(({ index }) => labelOf(index)).join(' or '),
      clauses: [],
      cost: STATEMENTS_PER_ORDER * STATEMENT_COST * served.length,
      selections: lake.groups.map(
        ({ segment, files }) => segment && { files: files * Math.min(CLUSTERED_SHARE, rows / indexedFiles) },
      ),
      async run(bitmaps, within) {
        const coverages: Coverage[] = [];
        for (const { topK, index } of served) {
          const coverage = await topKCoverage(topK, index, { lake, filters: first.filters, within, bitmaps, context });
          if (!coverage) throw new Refusal('top-k-unbounded');
          coverages.push(coverage);
        }
        return coverages.reduce((a, b) => unite(a, b, lake.groups, bitmaps));
      },
    };
    return [plan];
  },
};

/** The index whose keys are in the order of the ranking. */
function indexForRanking(
  { expr }: Pick<TopK, 'expr'>,
  indexes: readonly OpenIndex[],
  binaryStrings: boolean,
): OpenIndex | undefined {
  const target = fingerprint(expr);
  return indexes.find(({ kind, subject }) => {
    const isOrdered = subject.codec.family !== 'opaque' && (binaryStrings || subject.codec.type !== 'VARCHAR');
    return kind.isOrdered && subject.target === target && !subject.element && isOrdered;
  });
}

/**
 * Covers the first rows in an order. It finds a key that at least `count` qualifying rows reach; then no row beyond
 * that key can be among the first, whatever unindexed files hold. Rows that tie with it are all kept.
 */
async function topKCoverage(topK: TopK, index: OpenIndex, search: TopKSearch): Promise<Coverage | undefined> {
  const { lake, within, bitmaps, context, filters } = search;
  const members = await rootsOf(index, context);
  const upTo = (key: Key, nulls: boolean): KeySet => {
    // Each float key has a neighbour that may compare equal to it.
    const twin =
      index.subject.codec.family === 'float' && typeof key === 'bigint' ? key + (topK.descending ? -1n : 1n) : key;
    return keySet([topK.descending ? { low: twin } : { high: twin }], true, nulls);
  };
  const cover = async (keys: KeySet): Promise<Coverage> =>
    intersect(within, await (await lookupFor({ keys }, index, members, lake, context)).run(bitmaps, within), bitmaps);
  const left = coveredPositions(lake, within).length;
  let budget = context.exhaustive ? left : Math.max(MIN_PROBE_FILES, PROBE_BUDGET * left);
  const total = sum(members, ({ root }) => root.histogram.entries);

  for (let round = 0, rank = topK.count; round < MAX_ROUNDS && rank <= total; round++, rank *= GROWTH) {
    const key = await keyAtRank(rank, topK.descending, index, members, context);
    // Rows are counted by a filter on the key, which is exact only if SQL can spell it.
    if (key === undefined || String(key).includes('\0')) return undefined;
    const candidates = await cover(upTo(key, false));
    const indexed = candidates.map(
      (covered, group): Covered =>
        covered.rows && members.some((member) => member.group === group) ? covered : { files: bitmaps.of() },
    );
    if (countRows(indexed, lake) < topK.count) continue;
    if (filters.length === 0) return topK.nullsFirst ? cover(upTo(key, true)) : candidates;
    const positions = coveredPositions(lake, indexed);
    budget -= positions.length;
    if (budget < 0) return undefined;
    const reached = await probe(topK, index, positions, search);
    // Any key that enough rows reach will do, but only one within the candidates is known to be near the top.
    const isNear = reached !== undefined && (topK.descending ? reached >= key : reached <= key);
    if (isNear) return cover(upTo(reached, topK.nullsFirst));
  }
  return undefined;
}

function countRows(coverage: Coverage, { groups }: IndexedLake): number {
  let rows = 0;
  for (const [index, group] of groups.entries()) {
    forEachFile(at(coverage, index), group, (file, _, from, to) => {
      rows += group.timesListed(file) * (to - from);
    });
  }
  return rows;
}

/** The key of the entry at this rank, counting the entries of changed and removed files too. */
async function keyAtRank(
  rank: number,
  descending: boolean,
  index: OpenIndex,
  members: readonly Rooted[],
  context: LookupContext,
): Promise<Key | undefined> {
  const far = ({ low, high }: { low: Key; high: Key }): Key => (descending ? low : high);
  const buckets = members
    .flatMap(({ root }) => root.fences.outermost(rank, descending))
    .sort((a, b) => compare(far(a), far(b), descending));
  let seen = 0;
  const last = buckets.find(({ entries }) => {
    seen += entries;
    return seen >= rank;
  });
  if (!last) return undefined;
  const keys = keySet([descending ? { low: last.low } : { high: last.high }], true);
  const reached = await locate(estimate(members, keys, context), keys, context);
  const isFew = rank * sum(reached, ({ parts }) => parts.length) <= MAX_KEYS_IN_MEMORY;
  const decoded = isFew && (await decodedParts({ index, keys, test: undefined, members: reached }, context));
  if (decoded) return nthKeyIn(decoded.flat(), rank, descending, index.keyCodec);
  const paths = (await openParts(reached, partsOf, context)).flatMap((some) => some ?? []);
  if (paths.length === 0) return undefined;
  const sql = `SELECT v ${fromWhere({ index, keys, test: undefined }, paths, [], context)}`;
  return nthKey(sql, [], rank, descending, index, context);
}

function compare(a: Key, b: Key, descending: boolean): number {
  return a === b ? 0 : a < b === descending ? 1 : -1;
}

function nthKeyIn(parts: readonly DecodedPart[], rank: number, descending: boolean, codec: Codec): Key | undefined {
  const keys = parts.flatMap(({ rows: { length }, keyAt }) =>
    Array.from({ length: Math.min(rank, length) }, (_, step) => keyAt(descending ? length - 1 - step : step, codec)),
  );
  return keys.sort((a, b) => compare(a, b, descending))[rank - 1];
}

/** The key of the `count`-th qualifying row in these files, by the statement's own filters on the real data. */
function probe(
  { expr, count, descending }: TopK,
  index: OpenIndex,
  wanted: readonly number[],
  { lake, filters, context }: TopKSearch,
): Promise<Key | undefined> {
  return lake.read(wanted, 'all', (scan) => {
    const parameters: Bound[] = [];
    const values = `SELECT ${toSql(expr, parameters)} AS x FROM ${scan} WHERE ${toSql(op('and', ...filters), parameters)}`;
    const keys = `SELECT ${index.subject.codec.encode('x')} AS v FROM (${values})`;
    return nthKey(keys, parameters, count, descending, index, context);
  });
}

async function nthKey(
  sql: string,
  parameters: Bound[],
  rank: number,
  descending: boolean,
  { keyCodec }: OpenIndex,
  context: LookupContext,
): Promise<Key | undefined> {
  const order = `${keyCodec.stored === 'VARCHAR' ? 'v COLLATE "binary"' : 'v'} ${descending ? 'DESC' : 'ASC'} NULLS LAST`;
  const [row] = await context.engine.rows(
    `SELECT v FROM (${sql}) ORDER BY ${order} LIMIT 1 OFFSET ${rank - 1}`,
    parameters,
    context.lease,
  );
  return row && row[0] !== null ? keyCodec.keyOf(String(row[0])) : undefined;
}
