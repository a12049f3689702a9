import { foldName } from '../base/quote.ts';
import type { DataType, Expr, Field } from './ast.ts';
import { isOp, op } from './expr.ts';

// `Records[*].actor.name` is a field like any other, whose value in a row is the list of all the names in that row. So
// an index on it is an index on a list's elements. What `unnest` or a lambda gives is one element of such a field.

/** The step of a path that stands for each element of a list. No name in SQL can have this character. */
export const EACH = '\0';

export function listOf(element: DataType): DataType {
  return { sql: `${element.sql}[]`, element };
}

/** The list of which an expression is one element, if it is nothing more than that. */
export function listBehind(expr: Expr | undefined): Field | undefined {
  const [list] = expr && isOp(expr, 'unnested') ? expr.args : [];
  return list?.kind === 'field' ? list : undefined;
}

/** The type of a field or of an element. The branches of a set operation must agree on it. */
export function typeOfValue(expr: Expr): DataType | undefined {
  if (expr.kind === 'field') return expr.type;
  if (!isOp(expr, 'either')) return listBehind(expr)?.type.element;
  const [first, ...others] = expr.args.map(typeOfValue);
  return others.every((other) => other?.sql === first?.sql) ? first : undefined;
}

function below({ path, ...list }: Field, step: string, type: DataType): Field {
  return { ...list, path: [...path, ...(path.includes(EACH) ? [] : [EACH]), step], type: listOf(type) };
}

/** For a list of structs, the list of one of their members. */
export function membersOf(list: Field, name: string): Field | undefined {
  const found = list.type.element?.members?.find((column) => foldName(column.name) === foldName(name));
  return found && below(list, found.name, found.type);
}

/** For a list of lists, the list of their elements. */
export function flattened(list: Field): Field | undefined {
  const inner = list.type.element?.element;
  return inner && below(list, EACH, inner);
}

/** One element of a field that is a list, or of an element that is. */
export function elementOf(expr: Expr): Expr | undefined {
  if (!typeOfValue(expr)?.element) return undefined;
  if (isOp(expr, 'either')) return op('either', ...expr.args.map((branch) => elementOf(branch) as Expr));
  const outer = listBehind(expr);
  return op('unnested', outer ? (flattened(outer) as Field) : expr);
}
