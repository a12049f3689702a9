import { DuckDBListValue } from '@duckdb/node-api';
import { foldName } from '../base/quote.ts';
import type { Expr, Star } from './ast.ts';
import { contains, hasField, isOp, rewrite, stringOf } from './expr.ts';
import { likeTest, regexOf } from './name-patterns.ts';
import { findColumn, GAP, type Output, type Scope, UNKNOWN } from './scope.ts';
import { memberColumns } from './unnest.ts';

/** The FROM clause that a star draws its columns from. */
export interface StarSource {
  readonly scope: Scope;
  readonly star: readonly Output[];
}

export function expandStar(star: Star, from: StarSource, follow: (expr: Expr) => Expr): Output[] {
  const tables = from.scope.tables.filter(({ alias }) => alias === foldName(star.table));
  const isColumn = tables.length === 0 && !from.scope.tables.some(({ alias }) => alias === '?');
  const named = isColumn
    ? memberColumns(findColumn(from.scope, foldName(star.table)) ?? UNKNOWN)
    : tables.length === 1 && tables[0]?.outputs;
  const outputs = star.table ? named || [GAP] : from.star;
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
      spelled: listed.includes(output.name) ? undefined : output.spelled,
    }));
}

function isColumns(expr: Expr): boolean {
  return expr.kind === 'opaque' && expr.what === 'columns';
}

/**
 * An expression with `COLUMNS(...)` in it, once for each column and under that column's name, or the columns of
 * `* LIKE 'a%'`. Nothing for any other expression, or if the columns are in doubt.
 */
export function expandColumns(expr: Expr, from: StarSource, resolve: (expr: Expr) => Expr): Output[] | undefined {
  const [subject] = expr.args;
  if (expr.kind === 'call' && subject?.kind === 'star') return matching(starOf(subject, from), likeTest(expr));
  // Below anything opaque, such as the `*` of `*COLUMNS(...)`, the columns may be used in another way.
  const found = (part: Expr): Expr[] =>
    isColumns(part) ? [part] : part.kind === 'opaque' ? [] : part.args.flatMap(found);
  const [columns, second] = found(expr);
  // Resolving a subquery a second time would count its scans twice.
  if (!columns || second || contains(expr, ({ kind }) => kind === 'subquery')) return undefined;
  const resolved = resolve(expr);
  return picked(columns, from, resolve)?.map((output) => {
    const own = rewrite(resolved, (part) => (isColumns(part) ? output.expr : undefined));
    return { ...output, expr: hasField(own) ? own : UNKNOWN };
  });
}

/** `WHERE COLUMNS('a|b') > 0` must hold for each of the columns. DuckDB expands each side of an AND by itself. */
export function expandCondition(condition: Expr, from: StarSource, resolve: (expr: Expr) => Expr): Expr {
  if (!contains(condition, isColumns)) return resolve(condition);
  const args = isOp(condition, 'and')
    ? condition.args.map((arg) => expandCondition(arg, from, resolve))
    : expandColumns(condition, from, resolve)?.map(({ expr }) => expr);
  return args?.length ? { kind: 'op', op: 'and', args } : resolve(condition);
}

/** The columns of a star, if they are all known and none would be renamed for having a namesake. */
function starOf(star: Star, from: StarSource): Output[] | undefined {
  if (star.replace.length + star.rename.length > 0) return undefined;
  const outputs = expandStar(star, from, () => UNKNOWN);
  const names = new Set(from.star.map(({ name }) => name));
  if (names.has('') || names.size < from.star.length || outputs.some(({ gap }) => gap)) return undefined;
  // Either side of a join may spell a column of USING.
  return outputs.map((output) => (from.scope.using?.has(output.name) ? { ...output, spelled: undefined } : output));
}

function picked(columns: Expr, from: StarSource, resolve: (expr: Expr) => Expr): Output[] | undefined {
  const [star, picker] = columns.args;
  const outputs = star?.kind === 'star' ? starOf(star, from) : undefined;
  if (!picker || !outputs) return outputs;
  // The parser gives `COLUMNS(c -> ...)` as `COLUMNS(list_filter(*, c -> ...))`.
  const [names, lambda] = picker.kind === 'call' && picker.name === 'list_filter' ? picker.args : [];
  const [parameter, body] = lambda?.args ?? [];
  if (names?.kind === 'star' && parameter?.kind === 'column' && body) {
    const [subject] = body.args;
    const isOnName = subject?.kind === 'column' && subject.names.join('.') === parameter.names.join('.');
    return isOnName ? matching(starOf(names, from), likeTest(body)) : undefined;
  }
  const constant = resolve(picker);
  const pattern = stringOf(constant);
  if (pattern !== undefined) {
    const regex = regexOf(pattern);
    return matching(outputs, regex && ((name) => regex.test(name)));
  }
  // The columns of a list come in the table's order, and not in the list's.
  const listed = namesIn(constant)?.map(foldName);
  return listed && outputs.filter(({ name }) => listed.includes(name));
}

function namesIn(list: Expr): string[] | undefined {
  const bound = list.kind === 'bound' && list.value instanceof DuckDBListValue ? list.value.items : undefined;
  const items = list.kind === 'call' && list.name === 'list_value' ? list.args.map(stringOf) : bound;
  return items?.every((item) => typeof item === 'string') ? (items as string[]) : undefined;
}

/** Patterns mind the case of a name, so each must be known as it is spelled. */
function matching(outputs: Output[] | undefined, test: ((name: string) => boolean) | undefined): Output[] | undefined {
  if (!test || !outputs?.every(({ spelled }) => /^[ -~]{1,100}$/.test(spelled ?? ''))) return undefined;
  return outputs.filter(({ spelled }) => test(spelled ?? ''));
}
