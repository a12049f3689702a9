import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import type { Bound } from '../../duckdb/engine.ts';
import { rankingCost } from '../../estimators/parts.ts';
import { findsAllRows, hasOddBounds } from '../../lake/reading/statistics.ts';
import type { Covered } from '../../planner/coverage.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Expr } from '../../sql/ast.ts';
import { fieldsOf, op } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import type { Segment } from '../storage/catalog.ts';
import { readColumns } from './entries.ts';
import { liveSpans, MAX_SPANS, rowCountOf, spanFilter } from './id-spans.ts';
import { type Holder, holdersOf, keysUnder, onParts } from './included.ts';
import { keyFilter } from './key-filter.ts';
import { rootsOf } from './open-indexes.ts';
import type { FirstRows, IndexedScan, Order, Pruner } from './pruner.ts';
import { estimate, locate, openParts, partsOf, workOf } from './read.ts';

/**
 * Where an index holds all that the filters and the order read, DuckDB ranks its entries as the statement would rank
 * the rows. A row with `count` others before it in its own segment is not among the first, whatever other files hold.
 */
export const includedTopKPruner: Pruner = {
  async offer({ first }, scan) {
    const holders = first ? holdersOf(scan).filter(({ includes }) => includes) : [];
    return (await Promise.all(holders.map((holder) => planOn(holder, first as FirstRows, scan)))).flat();
  },
};

/** Equal intervals can be spelled differently, and sorting and comparing do not treat them alike. */
const UNRANKED_TYPE = /\bto_months\(/;

async function planOn(holder: Holder, first: FirstRows, { lake, context }: IndexedScan): Promise<CoveragePlan[]> {
  const [topK, other] = first.orders;
  const filter = onParts(op('and', ...first.filters), holder);
  if (!topK || other || topK.requires || !filter || first.filters.length === 0) return [];
  const orders: Order[] = [];
  for (const order of [topK, ...topK.tieBreakers]) {
    const expr = onParts(order.expr, holder);
    if (!expr || UNRANKED_TYPE.test(toSql(expr, []))) break;
    orders.push({ ...order, expr });
  }
  if (orders.length === 0) return [];

  const { index } = holder;
  const { keys } = await keysUnder(first.clauses, holder, context);
  // An entry counts only if DuckDB would find its row too.
  const compared = [...first.filters, ...[topK, ...topK.tieBreakers].map(({ expr }) => expr)].flatMap(fieldsOf);
  const isFound = (segment: Segment): boolean =>
    !compared.some(({ type }) => hasOddBounds(type)) || findsAllRows(segment, lake.reader.format);
  const rooted = (await rootsOf(index, context)).filter(
    ({ group, segment }) => isFound(segment) && liveSpans(at(lake.groups, group)).length <= MAX_SPANS,
  );
  const members = estimate(rooted, keys, context);
  const entries = sum(members, (member) => member.estimate.entries);
  const selections = lake.groups.map(({ files }, group) => {
    const own = members.find((member) => member.group === group)?.estimate.entries;
    return own === undefined ? undefined : { files: Math.min(files, own, (topK.count * own) / Math.max(1, entries)) };
  });
  const run: CoveragePlan['run'] = async (bitmaps) => {
    const located = await locate(members, keys, context);
    const opened = await openParts(located, partsOf, context);
    const coverage = lake.groups.map((): Covered => ({}));
    const selects = located.flatMap(({ group }, place) => {
      const [paths, own] = [opened[place], at(lake.groups, group)];
      if (paths) coverage[group] = { rows: bitmaps.of() };
      const tests = [
        keyFilter(keys, index.keyCodec, 'row', context.binaryStrings),
        spanFilter(liveSpans(own), rowCountOf(own)),
      ];
      const scan = `read_parquet(${pathList(paths ?? [])}, hive_partitioning = false)`;
      return paths?.length ? [`SELECT ${group} AS g, * FROM ${scan} WHERE ${tests.filter(Boolean).join(' AND ')}`] : [];
    });
    if (selects.length === 0) return coverage;
    const parameters: Bound[] = [];
    const sql = rankedSql(selects.join(' UNION ALL BY NAME '), filter, orders, topK.count, parameters);
    const [groups, ids] = await context.engine.borrow(
      (connection) =>
        readColumns(connection, sql, parameters, (count) => [new Uint32Array(count), new Uint32Array(count)]),
      context.lease,
    );
    for (const group of new Set(groups))
      coverage[group] = { rows: bitmaps.of(ids.filter((_, row) => groups[row] === group)) };
    return coverage;
  };
  const cost = rankingCost(workOf({ index, keys, test: filter, members }, context), entries);
  return [{ label: holder.label, clauses: [], cost, selections, run }];
}

/**
 * Where a setting leaves it open whether NULLs come first, an order only says that they may. So a row with a NULL key
 * never counts against another one there, and always stays.
 */
function rankedSql(from: string, filter: Expr, orders: readonly Order[], count: number, parameters: Bound[]): string {
  const keys = orders.map(({ expr }, place) => `${toSql(expr, parameters)} AS k${place}`);
  const rows = `SELECT g, r, ${keys.join(', ')} FROM (${from}) WHERE ${toSql(filter, parameters)}`;
  const order = orders.map(({ descending }, place) => `k${place} ${descending ? 'DESC' : 'ASC'} NULLS LAST`);
  const isDoubtful =
    orders.flatMap(({ nullsFirst }, place) => (nullsFirst ? [`k${place} IS NULL`] : [])).join(' OR ') || 'false';
  return `SELECT CAST(g AS UINTEGER), CAST(r AS UINTEGER) FROM (${rows})
    QUALIFY ${isDoubtful} OR rank() OVER (${isDoubtful === 'false' ? '' : `PARTITION BY ${isDoubtful} `}ORDER BY ${order.join(', ')}) <= ${count}`;
}
