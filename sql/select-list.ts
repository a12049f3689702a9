import { foldName } from '../base/quote.ts';
import type { Expr, Select } from './ast.ts';
import type { Functions } from './catalog.ts';
import { contains, hasField, isOp } from './expr.ts';
import { GAP, type Output, UNKNOWN } from './scope.ts';
import { expandColumns, expandStar, type StarSource } from './stars.ts';
import { isUnnest, unnestedColumns } from './unnest.ts';

/** The outputs of a select list. */
export function project(
  select: Select,
  from: StarSource,
  resolve: (expr: Expr) => Expr,
  functions: Functions,
): Output[] {
  // A constant is not NULL when an outer join pads it, and may stand beside an aggregate, so it is not followed.
  const follow = (expr: Expr): Expr => {
    const resolved = resolve(expr);
    return hasField(resolved) ? resolved : UNKNOWN;
  };
  const widens = (part: Expr): boolean =>
    (part.kind === 'opaque' && part.what === 'star') ||
    part.kind === 'star' ||
    (part.kind === 'call' && functions.classOf(part.name) === 'macro');
  return select.items.flatMap(({ expr, alias }): readonly Output[] => {
    if (expr.kind === 'star' && !alias) return expandStar(expr, from, follow);
    const followed = follow(expr);
    const hasOtherWidening = (part: Expr): boolean =>
      !(part.kind === 'opaque' && part.what === 'columns') &&
      ((part.kind !== 'star' && widens(part)) || isUnnest(part) || part.args.some(hasOtherWidening));
    const expanded = alias || hasOtherWidening(expr) ? undefined : expandColumns(expr, from, resolve);
    if (expanded) return expanded;
    const borrowsName = isOp(expr, 'dot') || (expr.kind === 'opaque' && expr.what === 'positional_reference');
    // The unnest of a list has become one element. Any that is left may be of a struct, and so be several columns.
    if (contains(followed === UNKNOWN ? expr : followed, isUnnest))
      return (!contains(expr, widens) && unnestedColumns(followed, alias, functions)) || [GAP];
    if (contains(expr, widens) || (!alias && borrowsName)) return [GAP];
    const name = alias || (expr.kind === 'column' ? expr.names.at(-1) : '') || '';
    // A bare column keeps the case that it has in its table, however it is written here.
    const isSpelled =
      alias ||
      (followed.kind === 'field' && from.star.some(({ spelled, expr: own }) => own === followed && spelled === name));
    return [{ name: foldName(name), expr: followed, spelled: isSpelled ? name : undefined }];
  });
}
