import { groupBy } from '../base/collections.ts';
import { foldName } from '../base/quote.ts';
import type { Expr, Select } from './ast.ts';
import { isBarred, withoutBars } from './barred.ts';
import { listBehind } from './element-fields.ts';
import { contains, isOp, rewrite } from './expr.ts';
import { GAP, type Output, UNKNOWN } from './scope.ts';
import type { Use } from './use.ts';
import { canonicalType, mayWiden } from './widening.ts';

/** What is known of a query's or table's rows. */
export interface Relation {
  readonly outputs: readonly Output[];
  /** Columns that can be named, but that `*` does not give. */
  readonly hidden?: ReadonlyMap<string, Expr> | undefined;
  /** The uses that a filter on these rows may narrow, and whether an outer join can pad each with NULL. */
  readonly reach: ReadonlyMap<Use, boolean>;
  /** The uses that such a filter would have reached, but for an operator in the way. */
  readonly blocked: readonly Use[];
  /** Each row of these uses that passes its filters is one of the relation's rows. Only a UNION ALL has several. */
  readonly plain?: readonly Use[] | undefined;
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
  return isBare(expr) || listBehind(expr) ? markMerged(expr) : UNKNOWN;
}

/** Whether a column is a field, or in each branch of a set operation a field that is at most cast to a number or a time. */
export function isBare(expr: Expr): boolean {
  const isBranch = (part: Expr): boolean =>
    part.kind === 'field' || (part.kind === 'cast' && mayWiden(canonicalType(part.type)) && part.args.every(isBranch));
  if (isBarred(expr)) return expr.args.every(isBare);
  return expr.kind === 'field' || (isOp(expr, 'either') && expr.args.every(isBranch));
}

/**
 * A lateral subquery may select a column of an earlier use. A union, a grouping set or an outer join can then give
 * other values in its place, so a filter on that output says nothing of the use's rows. An element of its list is
 * followed, because only NULL can take its place, and no filter that holds for NULL is used on an element.
 */
export function withoutOuterFields(relation: Relation, firstUse: number): Relation {
  const isOuter = (part: Expr): boolean => part.kind === 'field' && part.use < firstUse;
  const outputs = relation.outputs.map((output) =>
    contains(output.expr, isOuter) && !listBehind(output.expr) ? { ...output, expr: UNKNOWN } : output,
  );
  return { ...relation, outputs };
}

export function markMerged(expr: Expr): Expr {
  return rewrite(expr, (part) => (part.kind === 'field' ? { ...part, merged: true } : undefined));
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

/** Gives a filter to the uses that it reaches. */
export function attach({ reach, blocked }: Relation, expr: Expr): void {
  for (const [use, nullable] of reach)
    use.filters.push({ expr: withoutBars(expr, (other) => other !== use.id), nullable });
  for (const use of blocked) {
    use.blocked ??= [];
    use.blocked.push(expr);
  }
}
