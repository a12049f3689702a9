import { foldName } from '../base/quote.ts';
import type { Expr, Select } from './ast.ts';
import { barred, isBarred } from './barred.ts';
import type { Functions } from './catalog.ts';
import { conjunctsOf, contains, forEachPart, hasField, integerOf, isOp, rewrite } from './expr.ts';
import { attach, blockFilters, isBare, markMerged, mergedExpr, mergedOutputs, type Relation } from './relation.ts';
import { isSame } from './same.ts';
import { type Output, resolveColumn, type Scope, UNKNOWN } from './scope.ts';

// A window, DISTINCT ON and grouping sets all split rows into partitions, and treat each apart from the others. A
// filter on keys that they all share keeps or drops whole partitions, so it may move below them. Using fewer keys than
// were written is always sound.

/** What is known of a select list, by which the names in its keys are read. */
interface Selected {
  /** With the select list's aliases followed. */
  readonly scope: Scope;
  readonly outputs: readonly Output[];
  readonly functions: Functions;
  resolve(expr: Expr): Expr;
}

/** The rows above a window, DISTINCT ON or grouping sets, if the query has any of those. */
export function partitioned(select: Select, rows: Relation, selected: Selected): Relation | undefined {
  const keys = partitionKeys(select, selected);
  if (!keys) return undefined;
  if (keys.length === 0) return blockFilters({ ...rows, outputs: mergedOutputs(selected.outputs) });
  const { grouping, groups, having, qualify } = select;
  // Where a group is computed, a part of HAVING may stand for that group rather than for the keys in it.
  const hasBareGroups = groups?.every(({ expr }) => resolveSurely(expr, selected).kind === 'field');
  const condition = grouping === 'none' ? qualify : hasBareGroups && having;
  for (const conjunct of condition ? conjunctsOf(resolveSurely(condition, selected)) : []) {
    const own = conditionAcross(conjunct, keys);
    if (!isBarred(own)) attach(rows, own);
  }
  const across = grouping === 'none' ? acrossPartitions : acrossGroupingSets;
  const outputs = selected.outputs.map((output) => ({ ...output, expr: across(output.expr, keys) }));
  return { ...rows, outputs, plain: undefined };
}

/** Nothing if the query treats no partitions, and an empty list if they have no key in common. */
function partitionKeys(select: Select, selected: Selected): Expr[] | undefined {
  const lists: Expr[][] = [];
  // In a window over rows that are not grouped, a column wins over an alias: `SELECT k::INT AS k ... PARTITION BY k`.
  const resolvePartition = (key: Expr): Expr =>
    resolveSurely(
      key,
      select.grouping === 'none' && select.orderBy.every(hasNoWindow) && !select.distinctOn
        ? { ...selected, outputs: [] }
        : selected,
    );
  const written = [...select.items, ...select.orderBy].map(({ expr }) => expr);
  for (const expr of [...written, ...select.rest]) {
    forEachPart(expr, (part) => {
      // A macro that was not looked into may hide a window.
      if (part.kind === 'call' && selected.functions.classOf(part.name) === 'macro') lists.push([]);
      if (part.kind === 'opaque' && part.what === 'window')
        lists.push(part.args.slice(0, part.partitions ?? 0).map(resolvePartition));
    });
  }
  if (select.distinctOn) lists.push(select.distinctOn.map((key) => resolveKey(key, selected)));
  if (select.groups) lists.push(sharedGroups(select.groups, selected));
  const [first, ...others] = lists;
  return first?.filter((key) => isExact(key) && others.every((list) => list.some((other) => isSame(key, other))));
}

function hasNoWindow({ expr }: { readonly expr: Expr }): boolean {
  return !contains(expr, (part) => part.kind === 'opaque' && part.what === 'window');
}

function sharedGroups(groups: NonNullable<Select['groups']>, selected: Selected): Expr[] {
  const keys = groups.map(({ expr }) => resolveKey(expr, selected));
  // In `GROUPING SETS ((k, t.k), (k))` the result's `k` may be the spelling that the second set leaves NULL.
  const optional = keys.filter((_, index) => !groups[index]?.isInEverySet);
  if (optional.some((key) => key === UNKNOWN || key.kind === 'column')) return [];
  return keys.filter((key) => !optional.some((other) => isSame(key, other)));
}

/** In DISTINCT ON and GROUP BY, a number is a position in the select list. */
function resolveKey(key: Expr, selected: Selected): Expr {
  if (key.kind !== 'literal') return resolveSurely(key, selected);
  const { outputs } = selected;
  return (!outputs.some(({ gap }) => gap) && outputs[Number(integerOf(key) ?? 0) - 1]?.expr) || UNKNOWN;
}

/** Clauses differ in whether a column or a result column of the same name wins, so a name is read only if both agree. */
function resolveSurely(expr: Expr, { scope, outputs, resolve }: Selected): Expr {
  const isDoubtful = (part: Expr): boolean => {
    if (part.kind !== 'column') return part.kind === 'subquery';
    const name = foldName(part.names[0] ?? '');
    const namesakes = outputs.filter((output) => output.gap || output.name === name);
    const column = resolveColumn({ ...part, names: [name] }, scope);
    return namesakes.some((output) => (output.gap ? part.names.length === 1 : !isSame(output.expr, column)));
  };
  const hide = (part: Expr): Expr | undefined => (isDoubtful(part) ? UNKNOWN : undefined);
  return resolve(rewrite(expr, hide));
}

/** These give no float, interval or collated text unless a field holds one, so their equal results are identical. */
const EXACT_CALL =
  /^([+*%]|\/\/|\|\||->>|lower|upper|trim|left|substr(ing)?|date_?trunc|date_?part|year|month|day|hour|json_extract_string)$/;
const EXACT_CAST = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|U?INT\d*|DATE|TIMESTAMP)$/;

/**
 * Whether a filter can tell two equal values of this key apart only if it can those of its fields. That is refused
 * once the fields are marked as merged. `PARTITION BY code COLLATE nocase` is no such key.
 */
function isExact(key: Expr): boolean {
  const isPlain = (part: Expr): boolean =>
    part.kind === 'field' ||
    (part.kind === 'literal' && part.type !== 'other') ||
    (part.kind === 'call' && EXACT_CALL.test(part.name)) ||
    (part.kind === 'cast' && EXACT_CAST.test(part.type)) ||
    isOp(part, 'either', 'coalesce');
  return isBare(key) || (hasField(key) && !contains(key, (part) => !isPlain(part)));
}

/** A column above a window or DISTINCT ON. It is open to filters if it is computed from keys alone. */
function acrossPartitions(expr: Expr, keys: readonly Expr[]): Expr {
  const isKey = (part: Expr): boolean => keys.some((key) => isSame(key, part));
  // The branches of a set operation are one column, so they are a key together or not at all.
  const isKeyed = (part: Expr): boolean =>
    isKey(part) ||
    (part.kind !== 'field' && part.kind !== 'opaque' && !isOp(part, 'either') && part.args.every(isKeyed));
  return expr === UNKNOWN ? expr : isKeyed(expr) ? markMerged(expr) : barred(expr);
}

/** A column above grouping sets. In `GROUPING SETS ((k, k + 1), (k))`, `k + 1` is no function of the key `k`. */
function acrossGroupingSets(expr: Expr, keys: readonly Expr[]): Expr {
  if (keys.some((key) => isSame(key, expr))) return markMerged(expr);
  return isBare(expr) ? barred(mergedExpr(expr)) : UNKNOWN;
}

/** A condition of QUALIFY, or of HAVING above grouping sets, with each of its comparisons barred unless it is on keys. */
function conditionAcross(condition: Expr, keys: readonly Expr[]): Expr {
  return isOp(condition, 'and', 'or', 'not')
    ? { ...condition, args: condition.args.map((arg) => conditionAcross(arg, keys)) }
    : acrossPartitions(condition, keys);
}
