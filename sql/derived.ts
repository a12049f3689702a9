import { type Expr, type Field, type Query, type TableRef, UNKNOWN_TYPE } from './ast.ts';
import type { Functions } from './catalog.ts';
import type { Document } from './document.ts';
import { contains } from './expr.ts';
import { spanOfName } from './locate.ts';
import type { Relation } from './relation.ts';
import { type Output, UNKNOWN } from './scope.ts';
import { spanOfDerived } from './standalone.ts';
import type { QueryText, Use } from './use.ts';

// A side of a join such as `(SELECT max(day) AS last FROM loads)` has rows that no table has. It becomes a use of its
// own, whose rows are found by running its text.

function isUntraced({ expr, gap }: Output, functions: Functions): boolean {
  const summarises = (part: Expr): boolean =>
    part.kind === 'subquery' ||
    (part.kind === 'call' && part.name !== 'unnest' && functions.classOf(part.name) === 'other');
  return !gap && (expr === UNKNOWN || (expr.kind !== 'opaque' && contains(expr, summarises)));
}

/** The text of a subquery, CTE or view, if running that tells more than the tables behind its columns do. */
export function textOfSummary(
  ref: TableRef,
  { outputs }: Relation,
  { parsed, bindings }: Document,
  functions: Functions,
): QueryText | undefined {
  const binding = bindings.get(ref);
  let query: Query | undefined = ref.kind === 'subquery' ? ref.query : undefined;
  if (binding?.kind === 'cte') query = binding.cte.query;
  if (binding?.kind === 'view') query = binding.view.document.parsed.query;
  if (query?.kind !== 'select') return undefined;
  if (!query.limit && !query.having && !outputs.some((output) => isUntraced(output, functions))) return undefined;
  const span = ref.kind === 'named' ? spanOfName(parsed, ref) : spanOfDerived(parsed, query);
  return span && { span, isName: ref.kind === 'named' };
}

export function derivedColumn(position: number): string {
  return `column ${position + 1}`;
}

/** The relation, with its columns also known as those of this use, as far as their positions are known. */
export function asDerived(relation: Relation, use: Use, functions: Functions): Relation {
  const outputs = relation.outputs.map((output, position): Output => {
    if (position >= (use.text?.width ?? 0)) return output;
    const path = [derivedColumn(position)];
    const origin: Field = { kind: 'field', use: use.id, path, type: { sql: UNKNOWN_TYPE }, args: [] };
    if (isUntraced(output, functions)) return { ...output, expr: origin };
    // A member of a struct would inherit the origin of the whole.
    const isScalar = output.expr.kind === 'field' && !output.expr.type.members && !output.expr.type.element;
    return isScalar ? { ...output, expr: { ...(output.expr as Field), origin } } : output;
  });
  return { ...relation, outputs, reach: new Map([...relation.reach, [use, false]]) };
}
