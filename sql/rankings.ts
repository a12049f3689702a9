import { groupBy } from '../base/collections.ts';
import { foldName } from '../base/quote.ts';
import type { Expr, Ordering, Select, SetOperation } from './ast.ts';
import type { Functions } from './catalog.ts';
import { forUse } from './cnf.ts';
import { contains, fieldsOf, integerOf, literal, op } from './expr.ts';
import type { Relation } from './relation.ts';
import { isSame } from './same.ts';
import { findOutput, type Output } from './scope.ts';
import type { Ranking } from './use.ts';

/**
 * Gives rankings to each use whose rows a relation holds as they are. The first rows of a UNION ALL are among the first
 * of its branches, so there each branch gets them.
 */
export function rank({ plain = [] }: Relation, rankings: readonly Ranking[] | undefined): void {
  for (const use of rankings ? plain : []) {
    const own = <T extends Ordering>(ordering: T): T => ({ ...ordering, expr: forUse(ordering.expr, use.id) });
    const restated = (rankings ?? []).map((ranking) => ({
      ...own(ranking),
      tieBreakers: ranking.tieBreakers.map(own),
      requires: ranking.requires && forUse(ranking.requires, use.id),
    }));
    // A correlated query may be ordered by a column of the query around it.
    if (restated.every(({ expr }) => fieldsOf(expr).every((field) => field.use === use.id))) use.rankings = restated;
  }
}

/** `ORDER BY x, y LIMIT k`, given the orderings as they resolve against the FROM clause. */
export function topK(
  select: Select,
  outputs: readonly Output[],
  resolved: readonly Expr[],
  limit: readonly Expr[] | undefined,
): Ranking[] | undefined {
  if (!limit || outputs.some(({ gap }) => gap)) return undefined;
  const names = {
    aliases: new Set(select.items.map(({ alias }) => foldName(alias))),
    outputs: groupBy(outputs, ({ name }) => name),
  };
  const keys = resolved.map((expr, index) => orderKey(select.orderBy[index]?.expr ?? expr, expr, names, outputs));
  return rankingOf(select.orderBy, keys, limit);
}

/** The ORDER BY of a set operation can only name a result column, or give its position. */
export function topKOfSet(
  { orderBy }: SetOperation,
  outputs: readonly Output[],
  limit: readonly Expr[] | undefined,
): Ranking[] | undefined {
  const keys = orderBy.map(({ expr }) => {
    const position = positionOf(expr);
    if (position) return outputs.slice(0, position).some(({ gap }) => gap) ? undefined : outputs[position - 1]?.expr;
    const name = bareName(expr);
    const isUnique = outputs.filter((output) => output.name === name).length === 1;
    return name !== undefined && isUnique ? findOutput(outputs, name) : undefined;
  });
  return limit && rankingOf(orderBy, keys, limit);
}

/** Leaving out later keys only makes more rows tie, so the keys are used as far as they are known. */
function rankingOf(
  written: readonly Ordering[],
  keys: readonly (Expr | undefined)[],
  limit: readonly Expr[],
): Ranking[] | undefined {
  const known = keys.includes(undefined) ? keys.slice(0, keys.indexOf(undefined)) : keys;
  const [first, ...tieBreakers] = known.map((expr, index) => ({ ...written[index], expr: expr as Expr }));
  return first && [{ ...first, tieBreakers, limit }];
}

export function positionOf(expr: Expr): number | undefined {
  const position = expr.kind === 'literal' ? integerOf(expr) : undefined;
  return position === undefined ? undefined : Number(position);
}

export function bareName(expr: Expr): string | undefined {
  return expr.kind === 'column' && expr.names.length === 1 ? foldName(expr.names.join()) : undefined;
}

interface ResultNames {
  readonly aliases: ReadonlySet<string>;
  readonly outputs: ReadonlyMap<string, readonly Output[]>;
}

/** In ORDER BY, a number is a position, and a result column's alias wins over the table's. */
function orderKey(written: Expr, resolved: Expr, names: ResultNames, outputs: readonly Output[]): Expr | undefined {
  const [position, name] = [positionOf(written), bareName(written)];
  if (position !== undefined) return outputs[position - 1]?.expr;
  const isAlias = (some: string): boolean => names.aliases.has(some);
  if (name === undefined) {
    const isShadowed = contains(written, (part) => part.kind === 'column' && isAlias(foldName(part.names[0] ?? '')));
    return isShadowed ? undefined : resolved;
  }
  const [named, namesake] = names.outputs.get(name) ?? [];
  // Only an alias surely wins. A name that a result column merely inherits, as `s.k` does, may lose to the table's.
  const isContested = named && !isAlias(name) && !isSame(named.expr, resolved);
  return namesake || isContested ? undefined : (named?.expr ?? resolved);
}

const EXTREME = /^(min|max)$/;
const ARG_EXTREME = /^(arg_?(min|max)|(min|max)_by|arg_(min|max)_(null|nulls_last))$/;
/** `arg_max` may compare other types in a cast that makes different values tie, such as a wide DECIMAL as a DOUBLE. */
const COMPARED_AS_IS =
  /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DECIMAL\((\d|1[0-5]),\d+\)|FLOAT|DOUBLE|VARCHAR|DATE|TIMESTAMP(_M?S| WITH TIME ZONE)?)$/;

/** `SELECT max(a) - min(a), arg_max(b, c)` needs only the first row in each of three orders. */
export function extremes(select: Select, outputs: readonly Output[], functions: Functions): Ranking[] | undefined {
  const rankings: Ranking[] = [];
  const readsOnlyExtremes = (expr: Expr): boolean => {
    const ranking = extremeOf(expr);
    if (ranking) return rankings.push(ranking) > 0;
    if (expr.kind === 'call') return functions.classOf(expr.name) === 'pure' && expr.args.every(readsOnlyExtremes);
    return /^(literal|bound|cast|op)$/.test(expr.kind) && expr.args.every(readsOnlyExtremes);
  };
  const isServed = select.orderBy.length === 0 && outputs.every(({ expr }) => readsOnlyExtremes(expr));
  return isServed && rankings.length > 0 ? rankings : undefined;
}

/** With a last argument `n`, these aggregates give a list of the first `n`. */
function extremeOf(aggregate: Expr): Ranking | undefined {
  if (aggregate.kind !== 'call' || aggregate.labels) return undefined;
  const { name, args } = aggregate;
  const [argument, expr, count = literal('integer', '1'), more] = EXTREME.test(name) ? [undefined, ...args] : args;
  const isKnown = (by: Expr): boolean =>
    EXTREME.test(name) || (ARG_EXTREME.test(name) && fieldsOf(by).every(({ type }) => COMPARED_AS_IS.test(type.sql)));
  if (!expr || more || !isKnown(expr)) return undefined;
  return {
    ...{ expr, descending: name.includes('max'), nullsFirst: false, tieBreakers: [], limit: [count] },
    requires: argument && op('is not null', argument),
  };
}
