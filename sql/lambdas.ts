import { foldName } from '../base/quote.ts';
import type { Expr } from './ast.ts';
import type { Functions } from './catalog.ts';
import { elementOf } from './element-fields.ts';
import { contains, forEachPart, literal, op, opaque, stringOf } from './expr.ts';
import { mayMean, member, type Scope, UNKNOWN_SCOPE } from './scope.ts';

/** Each element of a list is `value`, for some element of a field that passes all that is `given`. */
export interface Elements {
  readonly value: Expr;
  readonly given: readonly Expr[];
}

const TRANSFORMS = /^((list|array)_(transform|apply)|apply)$/;
const FILTERS = /^((list|array)_filter|filter)$/;
/** These give some of their first argument's elements, and no others. */
const PICKS = /^(list|array)_(distinct|sort|reverse_sort|reverse|slice)$/;
/** A parameter may be used many times in each of many nested lambdas. */
const MAX_PARTS = 1_000;

function isLambda(expr: Expr): boolean {
  return expr.kind === 'opaque' && expr.what === 'lambda';
}

/**
 * Hides a lambda in which a name with a dot may not mean a parameter. DuckDB tries tables and columns first:
 * `SELECT list_transform([{k: 1}], lambda s: s.k) FROM (SELECT {k: 2} AS s)` gives [2].
 */
export function unlessCaptured(expr: Expr, scope: Scope): Expr {
  // Within another lambda no name is resolved, and the outer one is checked as a whole.
  if (!isLambda(expr) || scope === UNKNOWN_SCOPE) return expr;
  const isCaptured = (part: Expr): boolean =>
    part.kind === 'column' && part.names.length > 1 && mayMean(part.names, scope);
  return contains(expr, isCaptured) ? opaque('captured lambda', expr.args) : expr;
}

/** What is known of the elements of a list that is a field, or is made from one. */
export function elementsOf(list: Expr, functions: Functions): Elements | undefined {
  const value = elementOf(list);
  if (value) return { value, given: [] };
  const [source, lambda] = list.args;
  if (list.kind !== 'call' || list.labels || !source || functions.classOf(list.name) === 'macro') return undefined;
  const inner = elementsOf(source, functions);
  if (!inner || PICKS.test(list.name)) return inner;
  if (list.name === 'flatten') {
    const nested = elementsOf(inner.value, functions);
    return nested && { value: nested.value, given: [...inner.given, ...nested.given] };
  }
  const result = lambda && applied(lambda, inner.value, functions);
  if (FILTERS.test(list.name)) return result ? { ...inner, given: [...inner.given, result] } : inner;
  return result && TRANSFORMS.test(list.name) ? { ...inner, value: result } : undefined;
}

function parametersOf({ args: [head] }: Expr): string[] | undefined {
  const written = head?.kind === 'call' && head.name === 'row' ? head.args : [head];
  const names = written.flatMap((name) => (name?.kind === 'column' ? name.names : []));
  return names.length === written.length && new Set(names.map(foldName)).size === names.length
    ? names.map(foldName)
    : undefined;
}

/** A lambda's body with `value` for its first parameter. Any other name stays unresolved. */
function applied(lambda: Expr, value: Expr, functions: Functions): Expr | undefined {
  const [parameter] = (isLambda(lambda) && parametersOf(lambda)) || [];
  const [, body] = lambda.args;
  if (parameter === undefined || !body || sizeOf(body) * sizeOf(value) > MAX_PARTS) return undefined;
  const fold = (expr: Expr): Expr => packedMember(expr, functions) ?? member(expr);
  const substitute = (expr: Expr): Expr => {
    if (expr.kind === 'column') {
      const [name = '', ...members] = expr.names;
      if (foldName(name) !== parameter) return expr;
      return members.reduce((parent, key) => fold(op('dot', parent, literal('string', key))), value);
    }
    const rebinds = isLambda(expr) && parametersOf(expr)?.includes(parameter) !== false;
    return rebinds ? expr : fold({ ...expr, args: expr.args.map(substitute) });
  };
  return substitute(body);
}

/** The parser spells `[a FOR x IN list IF b]` with a struct of `a` and `b`, which it then takes apart. */
function packedMember(expr: Expr, functions: Functions): Expr | undefined {
  const [struct, key] = expr.kind === 'call' && expr.name === 'struct_extract' ? expr.args : [];
  if (struct?.kind !== 'call' || struct.name !== 'struct_pack' || !stringOf(key)) return undefined;
  if (['struct_pack', 'struct_extract'].some((name) => functions.classOf(name) === 'macro')) return undefined;
  return struct.args[struct.labels?.indexOf(stringOf(key) ?? '') ?? -1];
}

function sizeOf(expr: Expr): number {
  let size = 0;
  forEachPart(expr, () => size++);
  return size;
}
