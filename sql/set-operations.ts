import type { Expr, SetOperation } from './ast.ts';
import { listBehind } from './element-fields.ts';
import { isOp, op } from './expr.ts';
import { isBare, mergedOutputs, type Relation } from './relation.ts';
import { findOutput, GAP, type Output, UNKNOWN } from './scope.ts';
import { canonicalType, widensTo } from './widening.ts';

/** The rows of a UNION, EXCEPT or INTERSECT. */
export function combine({ byName, merges }: SetOperation, branches: readonly Relation[]): Relation {
  const [first = []] = branches.map(({ outputs }) => outputs);
  const isPlaced = (outputs: readonly Output[], index: number): boolean =>
    !outputs.slice(0, index + 1).some(({ gap }) => gap);
  const outputs = first.map((output, index): Output => {
    const exprs = branches.flatMap((branch) => {
      const expr = byName
        ? findOutput(branch.outputs, output.name)
        : isPlaced(branch.outputs, index) && branch.outputs[index]?.expr;
      return expr && isOp(expr, 'either') ? expr.args : [expr || UNKNOWN];
    });
    return { ...output, expr: byName && output.name === '' ? UNKNOWN : commonColumn(exprs) };
  });
  const all = byName ? [...outputs, GAP] : outputs;
  return {
    outputs: merges ? mergedOutputs(all) : all,
    reach: new Map(branches.flatMap(({ reach }) => [...reach])),
    blocked: branches.flatMap(({ blocked }) => blocked),
    plain: merges ? undefined : branches.flatMap(({ plain }) => plain ?? []),
  };
}

/**
 * DuckDB casts the branches to a common type. That type is known if, of any two branches, one has a type that holds
 * the other's, and then it does not matter in which order DuckDB pairs them.
 */
function commonColumn(exprs: readonly Expr[]): Expr {
  const types = [...new Set(exprs.map(typeOf))];
  const isChain = types.every((a) => types.every((b) => a && b && (widensTo(a, b) || widensTo(b, a))));
  const type = isChain && types.find((wide) => types.every((narrow) => widensTo(narrow ?? '', wide ?? '')));
  if (!type) return UNKNOWN;
  const widen = (expr: Expr): Expr => (typeOf(expr) === type ? expr : { kind: 'cast', type, try: false, args: [expr] });
  return op('either', ...exprs.map(widen));
}

/** The type of a branch that is one field, casts of one, or an element of one. */
function typeOf(expr: Expr): string | undefined {
  if (expr.kind === 'field') return expr.type.sql;
  if (isOp(expr, 'unnested')) return listBehind(expr)?.type.element?.sql;
  return expr.kind === 'cast' && isBare(op('either', expr)) ? canonicalType(expr.type) : undefined;
}
