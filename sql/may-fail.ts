import type { Expr } from './ast.ts';
import { hasField, isOp, stringOf } from './expr.ts';
import { areCompatible } from './predicate.ts';

const LOGIC = ['and', 'or', 'not', 'is null', 'is not null'] as const;
const COMPARISONS = [
  '=',
  '<>',
  '<',
  '<=',
  '>',
  '>=',
  'IS DISTINCT FROM',
  'IS NOT DISTINCT FROM',
  'in',
  'between',
] as const;
const TEXT_SEARCH = /^(!?~~\*?|contains|starts_with|ends_with|prefix|suffix)$/;

/** False only for a filter that gives a verdict on any row. `s = 5` does not, as it casts a text to a number. */
export function mayFailOnSomeRow(filter: Expr): boolean {
  if (filter.kind === 'field' || isConstant(filter)) return false;
  if (isOp(filter, ...LOGIC)) return filter.args.some(mayFailOnSomeRow);
  const isSearch = filter.kind === 'call' && TEXT_SEARCH.test(filter.name);
  const field = filter.args.find((arg) => arg.kind === 'field');
  if (!field || !(isSearch || isOp(filter, ...COMPARISONS))) return true;
  const isText = /^(VARCHAR|JSON|ENUM)/.test(field.type.sql);
  return !filter.args.every((arg) =>
    arg.kind === 'field'
      ? areCompatible(arg.type.sql, field.type.sql)
      : isText
        ? stringOf(arg) !== undefined
        : isConstant(arg),
  );
}

function isConstant(expr: Expr): boolean {
  return (
    !hasField(expr) &&
    expr.kind !== 'column' &&
    expr.kind !== 'subquery' &&
    expr.kind !== 'opaque' &&
    expr.args.every(isConstant)
  );
}
