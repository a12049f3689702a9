import type { Comparison, Expr } from '../../sql/ast.ts';
import { type Clause, comparisonOf } from '../../sql/cnf.ts';
import { call, contains, hasField, isOp, op, rewrite, stringOf } from '../../sql/expr.ts';
import { MIRRORED } from '../../sql/predicate.ts';
import { fingerprint } from '../../sql/print.ts';
import type { Bracket, Brackets } from './brackets.ts';
import { bytesKey, type Codec } from './codec.ts';
import type { ConstantPlacer } from './constants.ts';
import { AFTER_BYTES, ANY_KEY, above, below, intersection, type KeySet, keySet, outside, union } from './key-set.ts';

/** What an index holds the values of: a field or an expression, or the elements of a list. */
export interface Subject {
  /** The expression's fingerprint. */
  readonly target: string;
  readonly isField: boolean;
  readonly element: boolean;
  readonly codec: Codec;
}

/** What some clauses ask of a subject's value. */
export interface Condition {
  readonly keys: KeySet;
  /** The clauses themselves, with `VALUE` for the subject. Absent for elements, which only keys can find. */
  readonly test: Expr | undefined;
  /** For each clause and each of its atoms, texts that the value in lower case must contain. */
  fragments(): Promise<string[][][]>;
}

export const VALUE: Expr = { kind: 'field', use: -1, path: ['value'], type: { sql: '' }, args: [] };

export interface ConditionContext {
  readonly placer: ConstantPlacer;
  readonly binaryStrings: boolean;
}

/** The atom with `VALUE` for the subject, if it reads nothing else. */
export function onSubject(atom: Expr, { target, isField, element, codec }: Subject): Expr | undefined {
  const isTarget = (part: Expr): boolean =>
    (isField ? part.kind === 'field' : hasField(part)) && fingerprint(part) === target;
  const replaced = rewrite(atom, (part) => (isTarget(part) ? VALUE : undefined));
  if (contains(replaced, (part) => part.kind === 'field' && part !== VALUE)) return undefined;
  return element ? elementTest(replaced, codec) : replaced;
}

/** What some element must pass for a list to pass the atom. */
function elementTest(atom: Expr, { type }: Codec): Expr | undefined {
  const [first, second] = atom.args;
  if (!first || !second || atom.args.length > 2 || (hasField(first) && hasField(second))) return undefined;
  if (isOp(atom, 'any') && second !== VALUE) return undefined;
  if (isOp(atom, 'any'))
    return /TIME ZONE/.test(type) ? op('any', VALUE, call('list_value', first)) : op('=', VALUE, first);
  const name = atom.kind === 'call' ? atom.name : '';
  // DuckDB's optimizer takes `contains(list, '')` for a search in text, which always succeeds.
  if (name === 'contains' && /^(VARCHAR|JSON|ENUM)/.test(type) && !stringOf(second)) return undefined;
  if (LIST_CONTAINS.test(name)) return first === VALUE ? op('=', VALUE, second) : undefined;
  const overlaps = /^((list|array)_has_any|&&)$/.test(name) && atom.args.includes(VALUE);
  return overlaps ? op('any', VALUE, first === VALUE ? second : first) : undefined;
}

const LIST_CONTAINS = /^(contains|(list|array)_(contains|has))$/;

/** `clauses` are in terms of `VALUE`. */
export async function conditionOf(
  clauses: readonly Clause[],
  subject: Subject,
  context: ConditionContext,
): Promise<Condition> {
  const { codec } = subject;
  const comparesBytes = (atom: Expr): boolean =>
    (codec.type !== 'VARCHAR' || context.binaryStrings) && !contains(atom, ({ kind }) => kind === 'collate');
  const keysOfAtom = (atom: Expr): Promise<KeySet> | KeySet =>
    nullTest(atom) ?? (comparesBytes(atom) ? keysOf(atom, codec, context.placer) : ANY_KEY);
  const sets = await Promise.all(clauses.map(async (clause) => union(await Promise.all(clause.map(keysOfAtom)))));
  const lowered = async (atom: Expr): Promise<string[]> => {
    const texts = comparesBytes(atom) ? fragmentsOf(atom) : [];
    return (await Promise.all(texts.map((text) => context.placer.lower(codec, text)))).filter(
      (text) => text !== undefined,
    );
  };
  return {
    keys: sets.reduce(intersection),
    test: subject.element
      ? undefined
      : op('and', ...clauses.map((clause): Expr => ({ kind: 'op', op: 'or', args: clause }))),
    fragments: () => Promise.all(clauses.map((clause) => Promise.all(clause.map(lowered)))),
  };
}

function nullTest(atom: Expr): KeySet | undefined {
  if (!isOp(atom, 'is null', 'is not null') || atom.args[0] !== VALUE) return undefined;
  return isOp(atom, 'is null') ? keySet([], true, true) : keySet([{}], true);
}

async function keysOf(atom: Expr, codec: Codec, placer: ConstantPlacer): Promise<KeySet> {
  const isNegated = isOp(atom, 'not');
  const inner = (isNegated && atom.args[0]) || atom;
  if (inner === VALUE && codec.type === 'BOOLEAN')
    return keySet([isNegated ? { low: 0n, high: 0n } : { low: 1n, high: 1n }], true);
  const position = inner.args.indexOf(VALUE);
  const constants = inner.args.filter((_, index) => index !== position);
  const [constant] = constants;
  if (position < 0 || !constant || constants.some(hasField)) return ANY_KEY;

  const comparison = comparisonOf(inner);
  const listed = isOp(inner, 'any')
    ? position === 0
    : inner.kind === 'call' && LIST_CONTAINS.test(inner.name) && position === 1 && stringOf(constant) === undefined;
  const isEquality = !isNegated && (comparison === '=' || listed || isOp(inner, 'in'));
  if (codec.family === 'opaque' && !(codec.hashable && isEquality)) return ANY_KEY;
  if (comparison && !isNegated)
    return compare(position === 0 ? comparison : MIRRORED[comparison], await placer.place(codec, constants));
  if (listed && !isNegated) return among(await placer.placeList(codec, constant));
  if (position === 0 && isOp(inner, 'in', 'between')) {
    const brackets = await placer.place(codec, constants);
    const set = isOp(inner, 'in')
      ? among(brackets)
      : intersection(compare('>=', brackets?.slice(0, 1)), compare('<=', brackets?.slice(1)));
    return isNegated ? (brackets?.includes(null) ? ANY_KEY : outside(set)) : set;
  }
  const prefix = position === 0 && !isNegated && codec.type === 'VARCHAR' ? prefixOf(inner) : undefined;
  return prefix ? keySet([{ low: bytesKey(prefix), high: bytesKey(prefix) + AFTER_BYTES }], false) : ANY_KEY;
}

function among(brackets: Brackets): KeySet {
  const present = brackets?.filter((bracket) => bracket !== null);
  return present
    ? keySet(
        present,
        present.every(({ exact }) => exact),
      )
    : ANY_KEY;
}

function compare(comparison: Comparison, brackets: Brackets): KeySet {
  const bracket: Bracket | null | undefined = brackets?.[0];
  if (bracket === undefined) return ANY_KEY;
  if (bracket === null)
    return keySet(comparison === 'IS DISTINCT FROM' ? [{}] : [], true, comparison === 'IS NOT DISTINCT FROM');
  const { low, high, exact } = bracket;
  switch (comparison) {
    case '=':
    case 'IS NOT DISTINCT FROM':
      return keySet([bracket], exact);
    case '<>':
      return outside(keySet([bracket], exact));
    case 'IS DISTINCT FROM':
      return { ...outside(keySet([bracket], exact)), nulls: true };
    case '<':
      return keySet([exact ? below(low) : { high }], exact && typeof low === 'bigint');
    case '<=':
      return keySet([{ high }], exact);
    case '>':
      return keySet([exact ? above(high) : { low }], exact);
    case '>=':
      return keySet([{ low }], exact);
  }
}

/** The literal stretches of a LIKE pattern. An escape character ends one too, which can only widen the match. */
function likePieces(atom: Expr): string[] | undefined {
  const [pattern, marker = ''] = atom.args.slice(1).map((arg) => stringOf(arg));
  const isLike = atom.kind === 'call' && /^(~~\*?|i?like_escape)$/.test(atom.name);
  if (!isLike || pattern === undefined || (atom.args.length === 3 && !/^[ -@[-`{-~]$/.test(marker))) return undefined;
  return (marker ? pattern.replaceAll(marker, '%') : pattern).split(/[%_\\]/);
}

function prefixOf(atom: Expr): string | undefined {
  const name = atom.kind === 'call' ? atom.name : '';
  if (/^(starts_with|prefix|\^@)$/.test(name)) return stringOf(atom.args[1]);
  return /^(~~|like_escape)$/.test(name) ? likePieces(atom)?.[0] : undefined;
}

function fragmentsOf(atom: Expr): string[] {
  const [first, second] = atom.args;
  const isValue = first === VALUE || (first?.kind === 'call' && first.name === 'lower' && first.args[0] === VALUE);
  if (!isValue) return [];
  const takesText =
    isOp(atom, '=') || (atom.kind === 'call' && /^(contains|starts_with|prefix|\^@|ends_with|suffix)$/.test(atom.name));
  const text = takesText ? stringOf(second) : undefined;
  return text === undefined ? (likePieces(atom) ?? []) : [text];
}
