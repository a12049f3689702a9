import type { Settings } from '../duckdb/engine.ts';
import type { FirstRows, Order, TopK } from '../indexes/lookup/pruner.ts';
import type { Expr, Ordering } from '../sql/ast.ts';
import type { Functions } from '../sql/catalog.ts';
import { readsClock } from '../sql/clock.ts';
import { forUse, refuseExpression } from '../sql/cnf.ts';
import { hasField, integerOf } from '../sql/expr.ts';
import { toDisplay } from '../sql/print.ts';
import type { Ranking, Use } from '../sql/use.ts';
import type { StatementContext } from './context.ts';

const MAX_RANK = 1_000_000n;

export function displayRanking({ expr, descending, limit }: Ranking): string {
  return `first ${limit.map(toDisplay).join(' + ')} by ${toDisplay(expr)}${descending ? ' DESC' : ''}`;
}

/** Whether an expression reads only one use, and gives the same on the side as in the statement. */
export function isSteady(expr: Expr, use: Use, functions: Functions): boolean {
  return !refuseExpression(expr, use.id, functions) && !readsClock(expr, functions);
}

/** The first rows that a use needs. They are known only if every filter on the way to its LIMIT can be applied on the side. */
export function firstRowsOf(
  use: Use,
  { catalog, snapshot }: StatementContext,
): Pick<FirstRows, 'orders' | 'filters'> | undefined {
  const isKnown = (expr: Expr): boolean => isSteady(expr, use, catalog.functions);
  const filters = use.rankings ? use.filters.map(({ expr }) => forUse(expr, use.id)) : [];
  const orders = (use.rankings ?? []).flatMap((ranking) => topKOf(ranking, isKnown, snapshot.settings) ?? []);
  return orders.length === use.rankings?.length && filters.every(isKnown) ? { orders, filters } : undefined;
}

function topKOf(ranking: Ranking, isKnown: (expr: Expr) => boolean, settings: Settings): TopK | undefined {
  const { limit, requires, tieBreakers } = ranking;
  let count = 0n;
  for (const part of limit.map(integerOf)) {
    if (part === undefined || part < 0n) return undefined;
    count += part;
  }
  const isKey = ({ expr }: Ordering): boolean => hasField(expr) && isKnown(expr);
  if (count < 1n || count > MAX_RANK || !isKey(ranking) || (requires && !isKnown(requires))) return undefined;
  const unknown = tieBreakers.findIndex((ordering) => !isKey(ordering));
  const known = unknown < 0 ? tieBreakers : tieBreakers.slice(0, unknown);
  return {
    ...orderOf(ranking, settings),
    ...{ count: Number(count), requires, tieBreakers: known.map((ordering) => orderOf(ordering, settings)) },
  };
}

function orderOf({ expr, descending: written, nullsFirst }: Ordering, settings: Settings): Order {
  const { default_order: order = '', default_null_order: nullOrder = '' } = settings;
  // Keeping the NULLs is always safe, so they are dropped only under the one setting that always puts them last.
  return {
    expr,
    descending: written ?? /^desc/i.test(order),
    nullsFirst: nullsFirst ?? !/^nulls[_ ]last$/i.test(nullOrder),
  };
}
