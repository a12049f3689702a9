import { foldName } from '../base/quote.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import type { Call, DataType, Expr, FunctionRef } from './ast.ts';
import type { Functions } from './catalog.ts';
import { elementOf, typeOfValue } from './element-fields.ts';
import { contains, integerOf, literal, op } from './expr.ts';
import { elementsOf } from './lambdas.ts';
import { type Relation, UNKNOWN_RELATION } from './relation.ts';
import { member, type Output, UNKNOWN } from './scope.ts';

export function isUnnest(expr: Expr): expr is Call {
  return expr.kind === 'call' && /^(unnest|unlist)$/.test(expr.name);
}

/** An element of a list, if its type is known. The type decides how many columns an `unnest` gives. */
function typedElement(list: Expr, functions: Functions): Expr | undefined {
  const value = elementsOf(list, functions)?.value;
  return value && typeOfValue(value) && value;
}

/** The element that a plain `unnest(list)` gives. Any other expression stays as it is. */
export function asElement(expr: Expr, functions: Functions): Expr {
  const [list, option] = isUnnest(expr) && functions.classOf(expr.name) !== 'macro' ? expr.args : [];
  return (list && !option && typedElement(list, functions)) || expr;
}

/** The rows of `FROM ..., unnest(list)`, where the list comes from an earlier table. */
export function unnestedTable(
  { call, alias, columnAliases, ordinality }: FunctionRef,
  resolve: (expr: Expr) => Expr,
): Relation | undefined {
  // Resolving a subquery a second time would count its scans twice.
  if (!isUnnest(call) || call.name !== 'unnest' || contains(call, ({ kind }) => kind === 'subquery')) return undefined;
  const expr = resolve(call);
  if (!typeOfValue(expr)) return undefined;
  if (QUIRKS.namesUnnestByAlias && alias && !ordinality && columnAliases.length === 0)
    return { ...UNKNOWN_RELATION, outputs: [{ name: foldName(alias), expr }], hidden: new Map([['unnest', expr]]) };
  const outputs = [{ name: 'unnest', expr }, ...(ordinality ? [{ name: 'ordinality', expr: UNKNOWN }] : [])];
  return { ...UNKNOWN_RELATION, outputs };
}

/** The columns of `unnest(struct)`, or of an `unnest` with options, as an item of a select list. */
export function unnestedColumns(expr: Expr, alias: string, functions: Functions): Output[] | undefined {
  const [argument] = expr.args;
  const options = isUnnest(expr) && functions.classOf(expr.name) !== 'macro' ? optionsOf(expr) : undefined;
  if (!argument || !options) return undefined;
  const element = typedElement(argument, functions);
  if (!element && !typeOfValue(argument)?.members) return undefined;
  let [value, depth] = element ? [element, options.depth - 1] : [argument, options.depth];
  // Lists are opened first, and then structs. A list within a struct stays whole.
  for (let inner = elementOf(value); inner && depth > 0; inner = elementOf(value)) [value, depth] = [inner, depth - 1];

  const open = (part: Expr, path: readonly string[], left: number): (Output | undefined)[] => {
    const type = typeOfValue(part);
    if (left > 0 && type?.members)
      return type.members.flatMap(({ name }) => open(memberOf(part, name), [...path, name], left - 1));
    const name = (options.keepsParents ? path.join('.') : path.at(-1)) || alias;
    const isWhole = left === 0 || (type !== undefined && staysWhole(type, path.length > 0));
    return [isWhole ? { name: foldName(name), expr: part } : undefined];
  };
  const outputs = open(value, [], depth);
  return outputs.every((output) => output !== undefined) ? outputs : undefined;
}

/** The columns of `s.*`, where `s` is a struct. */
export function memberColumns(struct: Expr): Output[] | undefined {
  return typeOfValue(struct)?.members?.map(({ name }) => ({ name: foldName(name), expr: memberOf(struct, name) }));
}

function memberOf(struct: Expr, name: string): Expr {
  return member(op('dot', struct, literal('string', name)));
}

const SCALAR =
  /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|VARCHAR|BLOB|UUID|JSON|DATE|TIME(STAMP)?(_.?S| WITH TIME ZONE)?|INTERVAL|"NULL"|(DECIMAL|ENUM|MAP|UNION)\(.*\))$/s;

/** A type of any other name may be a tuple, an array of fixed size or the user's own, which DuckDB may open too. */
function staysWhole({ sql }: DataType, isInStruct: boolean): boolean {
  return SCALAR.test(sql) || (isInStruct && sql.endsWith(']'));
}

function optionsOf({ args, labels = [] }: Call): { depth: number; keepsParents: boolean } | undefined {
  const given = new Map(args.slice(1).map((value, index) => [foldName(labels[index + 1] ?? ''), value]));
  const flag = (name: string): boolean | undefined => {
    const value = given.get(name) ?? literal('boolean', 'false');
    return value.kind === 'literal' && value.type === 'boolean' ? value.text.toLowerCase() === 'true' : undefined;
  };
  const [recursive, keepsParents] = [flag('recursive'), flag('keep_parent_names')];
  const depth = Number(integerOf(given.get('max_depth') ?? literal('integer', '1')) ?? 0);
  const isKnown = [...given.keys()].every((name) => /^(recursive|max_depth|keep_parent_names)$/.test(name));
  // Of two options that set the depth, their order decides.
  const isRepeated = given.size < args.length - 1 || (given.has('recursive') && given.has('max_depth'));
  if (!isKnown || isRepeated || recursive === undefined || keepsParents === undefined || depth < 1) return undefined;
  return { depth: recursive ? Number.POSITIVE_INFINITY : depth, keepsParents };
}
