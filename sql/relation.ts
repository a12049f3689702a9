import { groupBy } from '../base/collections.ts';
import { foldName } from '../base/quote.ts';
import { type Expr, type Select, type SetOperation, type Star, UNKNOWN_TYPE } from './ast.ts';
import type { Functions } from './catalog.ts';
import { contains, hasField, isOp, op, rewrite } from './expr.ts';
import { findOutput, GAP, type Output, type Scope, UNKNOWN } from './scope.ts';
import type { Use } from './use.ts';

/** What is known of a query's or table's rows. */
export interface Relation {
  readonly outputs: readonly Output[];
  /** The uses that a filter on these rows may narrow, and whether an outer join can pad each with NULL. */
  readonly reach: ReadonlyMap<Use, boolean>;
  /** The uses that such a filter would have reached, but for an operator in the way. */
  readonly blocked: readonly Use[];
  /** Set if the rows are exactly those of this use that pass its filters. */
  readonly plain?: Use | undefined;
}

export const UNKNOWN_RELATION: Relation = { outputs: [GAP], reach: new Map(), blocked: [] };

export function blockFilters({ outputs, reach, blocked }: Relation): Relation {
  return { outputs, reach: new Map(), blocked: [...blocked, ...reach.keys()] };
}

/** Outputs after rows were compared and merged. A computed one is dropped: its type, and so its equality, is unknown. */
export function mergedOutputs(outputs: readonly Output[]): Output[] {
  return outputs.map((output) => ({ ...output, expr: mergedExpr(output.expr) }));
}

export function mergedExpr(expr: Expr): Expr {
  const isBare = (part: Expr): boolean => part.kind === 'field' || (isOp(part, 'either') && part.args.every(isBare));
  return isBare(expr) ? markMerged(expr) : UNKNOWN;
}

/**
 * A lateral subquery may select a column of an earlier use. A union, a grouping set or an outer join can then give
 * other values in its place, so a filter on that output says nothing of the use's rows.
 */
export function withoutOuterFields(relation: Relation, firstUse: number): Relation {
  const isOuter = (part: Expr): boolean => part.kind === 'field' && part.use < firstUse;
  const outputs = relation.outputs.map((output) =>
    contains(output.expr, isOuter) ? { ...output, expr: UNKNOWN } : output,
  );
  return { ...relation, outputs };
}

export function markMerged(expr: Expr): Expr {
  return rewrite(expr, (part) => (part.kind === 'field' ? { ...part, merged: true } : undefined));
}

/** The outputs of a select list. */
export function project(
  select: Select,
  from: { readonly scope: Scope; readonly star: readonly Output[] },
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
    (part.kind === 'call' && (/^(unnest|unlist)$/.test(part.name) || functions.classOf(part.name) === 'macro'));
  return select.items.flatMap(({ expr, alias }): readonly Output[] => {
    if (expr.kind === 'star' && !alias) return expandStar(expr, from, follow);
    const followed = follow(expr);
    const borrowsName = isOp(expr, 'dot') || (expr.kind === 'opaque' && expr.what === 'positional_reference');
    if (alias && unnestsList(followed, functions)) return [{ name: foldName(alias), expr: UNKNOWN }];
    if (contains(expr, widens) || (!alias && borrowsName)) return [GAP];
    const name = alias || (expr.kind === 'column' ? expr.names.at(-1) : '') || '';
    return [{ name: foldName(name), expr: followed }];
  });
}

/** The unnest of a list is one column, whereas that of a struct is several. */
function unnestsList(expr: Expr, functions: Functions): boolean {
  const [list, option] = expr.kind === 'call' && expr.name === 'unnest' ? expr.args : [];
  return (
    list?.kind === 'field' && list.type.element !== undefined && !option && functions.classOf('unnest') !== 'macro'
  );
}

/** DuckDB may take these for functions, or for subqueries that it has named itself. */
const KEYWORD = /^(current_\w+|localtime\w*|session_user|user|unnamed_subquery\d*)$/;

/** What each alias of a select list stands for. */
export function aliasesOf({ items }: Select, outputs: readonly Output[]): Map<string, Expr> {
  const named = groupBy(outputs, ({ name }) => name);
  const hasGap = outputs.some(({ gap }) => gap);
  const aliased = groupBy(
    items.filter(({ alias }) => alias),
    ({ alias }) => foldName(alias),
  );
  return new Map(
    [...aliased].map(([name, [, twin]]) => {
      const [output, namesake] = named.get(name) ?? [];
      // An item that may be several columns has no output of its name, but a star beside it may.
      const isSure = !twin && !namesake && !hasGap && !KEYWORD.test(name);
      return [name, (isSure && output?.expr) || UNKNOWN];
    }),
  );
}

function expandStar(
  star: Star,
  from: { scope: Scope; star: readonly Output[] },
  follow: (expr: Expr) => Expr,
): Output[] {
  const tables = from.scope.tables.filter(({ alias }) => alias === foldName(star.table));
  const outputs = star.table ? (tables.length === 1 && tables[0]?.outputs) || [GAP] : from.star;
  const replacements = new Map(
    star.replace.map((name, index) => [foldName(name), follow(star.args[index] ?? UNKNOWN)]),
  );
  const renames = new Map(star.rename.map(([before, after]) => [foldName(before), foldName(after)]));
  const excluded = star.exclude.map(foldName);
  // Which of several columns of one name such a list means, or what it calls the others, is not followed.
  const listed = [...excluded, ...replacements.keys(), ...renames.keys()];
  if (listed.some((name) => outputs.filter((output) => output.name === name).length !== 1)) return [GAP];
  return outputs
    .filter(({ name }) => !excluded.includes(name))
    .map((output) => ({
      ...output,
      name: renames.get(output.name) ?? output.name,
      expr: replacements.get(output.name) ?? output.expr,
    }));
}

/** A set operation casts each column to a common type, so a column is followed only if all branches agree on one. */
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
    const types = new Set(exprs.map((expr) => (expr.kind === 'field' ? expr.type.sql : undefined)));
    const agrees =
      types.size === 1 && !types.has(undefined) && !types.has(UNKNOWN_TYPE) && (!byName || output.name !== '');
    return { ...output, expr: agrees ? op('either', ...exprs) : UNKNOWN };
  });
  const all = byName ? [...outputs, GAP] : outputs;
  return {
    outputs: merges ? mergedOutputs(all) : all,
    reach: new Map(branches.flatMap(({ reach }) => [...reach])),
    blocked: branches.flatMap(({ blocked }) => blocked),
  };
}

/** Gives a filter to the uses that it reaches. */
export function attach({ reach, blocked }: Relation, expr: Expr): void {
  for (const [use, nullable] of reach) use.filters.push({ expr, nullable });
  for (const use of blocked) use.blocked = true;
}
