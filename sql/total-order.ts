import { foldName } from '../base/quote.ts';
import type { Expr, Select } from './ast.ts';
import { contains } from './expr.ts';
import { bareName, positionOf } from './rankings.ts';
import { isSame } from './same.ts';

const AGGREGATE = /^(min|max|count|count_star|sum|avg|bool_and|bool_or)$/;

/**
 * Whether rows that tie in a query's ORDER BY are sure to be equal, so that its LIMIT leaves nothing to chance. That is
 * so if it is ordered by all of its columns, or by all of its groups.
 */
export function hasTotalOrder(select: Select): boolean {
  const items = select.items.map(({ expr }) => expr);
  const widens = (part: Expr): boolean => part.kind === 'star' || (part.kind === 'call' && part.name === 'unnest');
  if (items.some((expr) => contains(expr, widens))) return false;
  const keys = select.orderBy.map(({ expr }) => keyOf(expr, select, true));
  const isOrdered = (expr: Expr | undefined): boolean => keys.some((key) => key && expr && isSame(key, expr));
  // Under DISTINCT, a key that is not selected is taken from any one of the merged rows.
  if (select.distinct && !keys.every((key) => key && items.some((item) => isSame(key, item)))) return false;
  if (items.every((item) => item.kind === 'literal' || isOrdered(item))) return true;
  if (select.rest.length > 0) return select.rest.every((group) => isOrdered(keyOf(group, select, false)));
  // With GROUP BY ALL, or with no groups at all, the other items tell the rows apart.
  return items.every((item) => (item.kind === 'call' && AGGREGATE.test(item.name)) || isOrdered(item));
}

/** What a key of ORDER BY or GROUP BY surely means. An alias wins over a column only in ORDER BY. */
function keyOf(key: Expr, { items }: Select, aliasWins: boolean): Expr | undefined {
  const position = positionOf(key);
  if (position !== undefined) return items[position - 1]?.expr;
  const namedAs = (name: string | undefined): Select['items'] =>
    items.filter(
      ({ expr, alias }) => foldName(alias || (expr.kind === 'column' ? (expr.names.at(-1) ?? '') : '')) === name,
    );
  const [only, namesake] = namedAs(bareName(key));
  if (aliasWins && only?.alias && !namesake) return only.expr;
  const isShadowed = (part: Expr): boolean => namedAs(bareName(part)).some(({ expr }) => !isSame(expr, part));
  return contains(key, isShadowed) ? undefined : key;
}
