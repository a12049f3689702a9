import type { Expr } from './ast.ts';
import { isOp } from './expr.ts';

/** Functions that give NULL for any NULL argument. */
const STRICT =
  /^([-+*/%]|\/\/|!?~~\*?|~~~|\^@|->>|(not_)?i?like_escape|lower|upper|abs|starts_with|prefix|suffix|ends_with|regexp_matches|regexp_full_match|year|month|day|date_part|date_trunc|length|json_extract_string)$/;
/** Functions that give NULL if their first argument is. */
const FOLLOWS_FIRST =
  /^(contains|list_contains|list_has_any|json_extract|regexp_extract|split_part|substr(ing)?|left|right|trim|len)$/;

/** Whether an atom is surely not true when all its fields and elements are NULL. */
export function rejectsNull(atom: Expr): boolean {
  const [first] = atom.args;
  if (isOp(atom, 'some')) return true;
  // With an empty list these are false rather than NULL, so the same does not hold below a NOT.
  if (isOp(atom, 'any')) return atom.args.some(isNullWithFields);
  return isNullWithFields(isOp(atom, 'is not null') ? (first ?? atom) : atom);
}

/** Whether the expression is surely NULL when all its fields and elements are. */
export function isNullWithFields(expr: Expr): boolean {
  const [first] = expr.args;
  if (expr.kind === 'field' || isOp(expr, 'unnested')) return true;
  if (expr.kind === 'call' && FOLLOWS_FIRST.test(expr.name)) return first !== undefined && isNullWithFields(first);
  if (expr.kind === 'call') return STRICT.test(expr.name) && expr.args.some(isNullWithFields);
  if (isOp(expr, '=', '<>', '<', '<=', '>', '>=')) return expr.args.some(isNullWithFields);
  const followsFirst =
    expr.kind === 'cast' || expr.kind === 'collate' || isOp(expr, 'not', 'in', 'between', 'dot', 'subscript');
  return followsFirst && first !== undefined && isNullWithFields(first);
}
