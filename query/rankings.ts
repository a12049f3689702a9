import { at } from '../base/errors.ts';
import type { Settings } from '../duckdb/engine.ts';
import type { Demand, TopK } from '../indexes/lookup/pruner.ts';
import { readsClock } from '../sql/clock.ts';
import { refuseExpression } from '../sql/cnf.ts';
import { integerOf } from '../sql/expr.ts';
import { toDisplay } from '../sql/print.ts';
import type { Ranking, Use } from '../sql/use.ts';
import type { StatementContext } from './context.ts';

const MAX_RANK = 1_000_000n;

export function displayRanking({ expr, descending, limit }: Ranking): string {
  return `first ${limit.map(toDisplay).join(' + ')} by ${toDisplay(expr)}${descending ? ' DESC' : ''}`;
}

/** The first rows that a use needs. They are known only if every filter on the way to its LIMIT is known exactly. */
export function firstRowsOf(use: Use, { catalog, predicates, snapshot }: StatementContext): Demand['first'] {
  const filters = use.filters.map(({ expr }) => expr);
  const isExact =
    at(predicates, use.id).exact &&
    filters.every((expr) => !refuseExpression(expr, use.id, catalog.functions) && !readsClock(expr, catalog.functions));
  const orders = (use.rankings ?? []).flatMap((ranking) => topKOf(ranking, snapshot.settings) ?? []);
  return isExact && orders.length === use.rankings?.length ? { orders, filters } : undefined;
}

function topKOf({ expr, descending: written, nullsFirst, limit }: Ranking, settings: Settings): TopK | undefined {
  let count = 0n;
  for (const part of limit.map(integerOf)) {
    if (part === undefined || part < 0n) return undefined;
    count += part;
  }
  if (count < 1n || count > MAX_RANK) return undefined;
  const { default_order: order = '', default_null_order: nullOrder = '' } = settings;
  const descending = written ?? /^desc/i.test(order);
  // Keeping the NULLs is always safe, so they are dropped only under the one setting that always puts them last.
  return { expr, descending, nullsFirst: nullsFirst ?? !/^nulls[_ ]last$/i.test(nullOrder), count: Number(count) };
}
