import { groupBy } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import type { Expr, Field, Subquery } from './ast.ts';
import { type CnfContext, forUse, refuseExpression, toCnf } from './cnf.ts';
import { conjunctsOf, contains, fieldsOf, hasField, isOp, op, raw, rewrite } from './expr.ts';
import type { Analysis } from './pushdown.ts';
import { isSame } from './same.ts';
import type { QueryText, Use } from './use.ts';

/** Rows of values that come from elsewhere in the statement. Any superset of the real rows will do. */
export interface Source {
  /** The nodes that stand for its columns in a link's conditions. */
  readonly slots: readonly Expr[];
  /** A subquery whose columns these are. */
  readonly text?: QueryText | undefined;
  /** A use that each row comes from, and the columns as expressions over its fields. */
  readonly lineage?: { readonly use: number; readonly columns: readonly Expr[] } | undefined;
  /** A scalar subquery gives NULL where it has no row. */
  readonly isScalar?: boolean;
}

/** A row of a use matters only if it passes all of the conditions with one row of each source. */
export interface Link {
  readonly conditions: readonly Expr[];
  readonly sources: readonly Source[];
  /** An outer join between the use and the conditions can pad the use's fields with NULL. */
  readonly nullable: boolean;
  /** It comes from `IN (SELECT ...)`, which casts its sides by other rules than `=` does. */
  readonly isMembership?: boolean;
  readonly written: Expr;
}

interface Context extends CnfContext {
  readonly analysis: Analysis;
}

/** The links that some conjuncts of one filter give, each with the conjuncts that it comes from. */
export function linksOf(conjuncts: readonly Expr[], context: Context): { link: Link; from: Expr[] }[] {
  const parts = conjuncts.flatMap((from) => withCommonFactors(from).map((expr) => ({ from, expr })));
  const ofSubqueries = parts.flatMap(({ from, expr }) =>
    subqueryLinks(expr, context).map((link) => ({ link, from: [from] })),
  );
  // All conditions of one filter hold for the same row of another use, so that is read once for all of them.
  const ofUses = [(expr: Expr): Expr => expr, toOrigins].flatMap((restate, attempt) => {
    const restated = parts
      .filter(({ expr }) => attempt === 0 || contains(expr, (part) => originOf(part, context) !== undefined))
      .map((part) => ({ ...part, restated: restate(part.expr, context) }));
    return [...groupBy(restated, (part) => partnerIn(part, context))].flatMap(([other, some]) => {
      const written = joinedBy(
        'and',
        some.map(({ expr }) => expr),
      );
      const link =
        other &&
        useLink(
          some.map((part) => part.restated),
          other,
          written,
          context,
        );
      return link ? [{ link, from: some.map(({ from }) => from) }] : [];
    });
  });
  return [...ofUses, ...ofSubqueries];
}

export function joinedBy(name: 'and' | 'or', parts: readonly Expr[]): Expr {
  return parts.length === 1 ? at(parts, 0) : { kind: 'op', op: name, args: parts };
}

const MAX_FACTORS = 32;

/** `(a = b AND c) OR (b = a AND d)` implies `a = b`. An OR with no such factor stays as it is. */
function withCommonFactors(conjunct: Expr): Expr[] {
  const armsOf = (expr: Expr): Expr[] => (isOp(expr, 'or') ? expr.args.flatMap(armsOf) : [expr]);
  const [first = [], ...arms] = armsOf(conjunct).map(conjunctsOf);
  const isAlike = (a: Expr, b: Expr): boolean =>
    isSame(a, b) || (isOp(a, '=') && isSame({ ...a, args: a.args.toReversed() }, b));
  const common = first
    .filter((expr) => new Set(fieldsOf(expr).map(({ use }) => use)).size > 1)
    .slice(0, MAX_FACTORS)
    .filter((expr) => arms.every((arm) => arm.some((other) => isAlike(expr, other))));
  return arms.length > 0 && common.length > 0 ? common : [conjunct];
}

function originOf(part: Expr, { use }: Context): Field | undefined {
  return part.kind === 'field' && part.use !== use ? part.origin : undefined;
}

function toOrigins(expr: Expr, context: Context): Expr {
  return rewrite(expr, (part) => originOf(part, context));
}

/** Next to no row fails these against every row of another table. */
function isWeak(condition: Expr): boolean {
  return (
    isOp(condition, '<>', 'IS DISTINCT FROM') ||
    (isOp(condition, 'not') && !isOp(at(condition.args, 0), '<', '<=', '>', '>='))
  );
}

/** The one other use that a condition reads, if the condition can hold only for real rows of that use. */
function partnerIn(part: { from: Expr; expr: Expr; restated: Expr }, context: Context): Use | undefined {
  const { from, restated } = part;
  const uses = new Set(fieldsOf(restated).map(({ use }) => use));
  if (!uses.delete(context.use) || uses.size !== 1 || isWeak(restated)) return undefined;
  const other = at(context.analysis.uses, at([...uses], 0));
  const theirs = rewrite(restated, (some) => (some.kind === 'field' && some.use === context.use ? slot() : undefined));
  const [value, low, high] = theirs.args;
  const split =
    isOp(theirs, 'between') && value && low && high && op('and', op('>=', value, low), op('<=', value, high));
  // An outer join or a grouping set may put NULL in the place of the other's columns, which no row of it shows.
  const rejectsPadding = toCnf(split || theirs, { ...context, use: other.id, nullable: true }, () => undefined).some(
    (clause) => clause.every(hasField),
  );
  const isNeverPadded = (): boolean =>
    other.filters.some(({ expr, nullable }) => !nullable && conjunctsOf(expr).some((some) => isSame(some, from)));
  return rejectsPadding || isNeverPadded() ? other : undefined;
}

/** A new node, which is known by its identity. */
function slot(): Expr {
  return raw('NULL');
}

function isRow(expr: Expr | undefined, { functions }: Context): boolean {
  return expr?.kind === 'call' && expr.name === 'row' && !expr.labels && functions.classOf('row') === 'pure';
}

function useLink(conjuncts: readonly Expr[], other: Use, written: Expr, context: Context): Link | undefined {
  const [slots, columns]: [Expr[], Expr[]] = [[], []];
  const toSlot = (part: Expr): Expr | undefined => {
    if (!hasField(part) || isRow(part, context) || refuseExpression(part, other.id, context.functions))
      return undefined;
    columns.push(part);
    slots.push(slot());
    return slots.at(-1);
  };
  const conditions = conjuncts.map((conjunct) => rewrite(conjunct, toSlot));
  return usable({ conditions, sources: [{ slots, lineage: { use: other.id, columns } }], written }, context);
}

/** The link with those of its conditions that can give a clause. */
function usable(link: Omit<Link, 'nullable'>, context: Context): Link | undefined {
  const slots = new Set(link.sources.flatMap((source) => source.slots));
  const isLinked = (atom: Expr): boolean => hasField(atom) && contains(atom, (part) => slots.has(part));
  const conditions = link.conditions.filter((condition) =>
    toCnf(condition, context, () => undefined).some((clause) => clause.some(isLinked)),
  );
  return conditions.length > 0 ? { ...link, conditions, nullable: context.nullable } : undefined;
}

function subqueryLinks(conjunct: Expr, context: Context): Link[] {
  if (conjunct.kind === 'subquery' && conjunct.form === 'exists') {
    const conditions = context.analysis.subqueries.get(conjunct.query)?.conditions ?? [];
    const own = conditions.map((condition) => forUse(condition, context.use));
    return linksOf(own, context).map(({ link }) => link);
  }
  if (!fieldsOf(conjunct).some(({ use }) => use === context.use)) return [];
  const isMembership = conjunct.kind === 'subquery' && conjunct.form === 'in';
  const link = isMembership ? membershipLink(conjunct, context) : scalarLink(conjunct, context);
  return link ? [link] : [];
}

/** The subquery as a source of this many columns. */
function sourceOf(subquery: Subquery, width: number, context: Context): Source | undefined {
  const { text: written, selected = [] } = context.analysis.subqueries.get(subquery.query) ?? {};
  // A row value may be compared with one column that is itself a row value.
  const isPacked = width > 1 && selected.length === 1 && isRow(selected[0], context);
  const columns = isPacked ? at(selected, 0).args : selected;
  const text = width === 1 || selected.length === width ? written : undefined;
  const [field] = columns.flatMap(fieldsOf);
  // An outer join within the subquery may pad the field, so a column must then be NULL too, which matches nothing.
  const isTraced = (column: Expr, use: number): boolean =>
    hasField(column) &&
    (column.kind === 'field'
      ? column.use === use
      : toCnf(op('is not null', column), { ...context, use, nullable: true }, () => undefined).length > 0 &&
        !refuseExpression(column, use, context.functions));
  const hasLineage =
    field &&
    field.use !== context.use &&
    columns.length === width &&
    columns.every((some) => isTraced(some, field.use));
  const lineage = hasLineage ? { use: field.use, columns } : undefined;
  return text || lineage ? { slots: Array.from({ length: width }, slot), text, lineage } : undefined;
}

function membershipLink(subquery: Subquery, context: Context): Link | undefined {
  const left = at(subquery.args, 0);
  const members = isRow(left, context) ? left.args : [left];
  const source = sourceOf(subquery, members.length, context);
  if (!source) return undefined;
  // `(1, NULL) IN (SELECT (1, NULL))` is true. An outer join may have made such a NULL, which the lineage does not show.
  const conditions = members.map((member, index) => {
    const equal = op('=', member, at(source.slots, index));
    return members.length > 1 && isRow(context.analysis.subqueries.get(subquery.query)?.selected?.[0], context)
      ? op('or', equal, op('is null', member))
      : equal;
  });
  return usable({ conditions, sources: [source], isMembership: true, written: subquery }, context);
}

const MAX_SCALARS = 8;

function scalarLink(conjunct: Expr, context: Context): Link | undefined {
  const sources: Source[] = [];
  const condition = rewrite(conjunct, (part) => {
    const isScalar = part.kind === 'subquery' && part.form === 'scalar' && sources.length < MAX_SCALARS;
    const source = isScalar ? sourceOf(part, 1, context) : undefined;
    if (source) sources.push({ ...source, isScalar });
    return source?.slots[0];
  });
  return sources.length > 0 ? usable({ conditions: [condition], sources, written: conjunct }, context) : undefined;
}

/** A condition of the form `mine = slot`. */
export interface Equality {
  readonly mine: Expr;
  readonly slot: Expr;
}

export function equalityIn(condition: Expr, { sources }: Link): Equality | undefined {
  const isSlot = (part: Expr): boolean => sources.some(({ slots }) => slots.includes(part));
  const [found, mine] = [condition.args.find(isSlot), condition.args.find((arg) => !contains(arg, isSlot))];
  return isOp(condition, '=') && found && mine ? { mine, slot: found } : undefined;
}

/** The pairs of a field and another use's field that the link says are equal. */
export function equalFields(link: Link): { mine: Field; other: Field }[] {
  const [{ slots, lineage } = { slots: [] }] = link.sources;
  return link.conditions.flatMap((condition) => {
    const equality = equalityIn(condition, link);
    const other = equality && lineage?.columns[slots.indexOf(equality.slot)];
    return equality?.mine.kind === 'field' && other?.kind === 'field' ? [{ mine: equality.mine, other }] : [];
  });
}
