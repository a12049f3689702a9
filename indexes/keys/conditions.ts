import type { Comparison, Expr } from '../../sql/ast.ts';
import { type Clause, comparisonOf } from '../../sql/cnf.ts';
import { someElement } from '../../sql/element-tests.ts';
import { call, contains, hasField, isOp, literal, op, rewrite, stringOf } from '../../sql/expr.ts';
import { keySpelling } from '../../sql/paths.ts';
import { MIRRORED } from '../../sql/predicate.ts';
import { fingerprint } from '../../sql/print.ts';
import type { Bracket, Brackets } from './brackets.ts';
import { bytesKey, type Codec } from './codec.ts';
import type { ConstantPlacer } from './constants.ts';
import { AFTER_BYTES, ANY_KEY, above, below, intersection, type KeySet, keySet, outside, union } from './key-set.ts';
import { likePieces, needlesOf } from './needles.ts';
import { ANY_TEXT, inLowerCase, type Needles } from './text.ts';

/** What an index holds the values of: a field or an expression, or the elements of a list. */
export interface Subject {
  /** The expression's fingerprint. */
  readonly target: string;
  /** What `keySpelling` gives for the expression, if it reads a key of JSON or of a map. */
  readonly keySpelling?: string;
  /** Whether its strings are known to compare by their bytes. */
  readonly binaryStrings?: boolean;
  readonly isField: boolean;
  readonly element: boolean;
  readonly codec: Codec;
}

/** What some clauses ask of a subject's value. */
export interface Condition {
  readonly keys: KeySet;
  /** The clauses themselves, with `VALUE` for the subject. Absent for a search of a list, which only keys can serve. */
  readonly test: Expr | undefined;
  /** What the value must contain, with both in lower case. */
  needles(): Promise<Needles>;
}

export const VALUE: Expr = { kind: 'field', use: -1, path: ['value'], type: { sql: '' }, args: [] };

export interface ConditionContext {
  readonly placer: ConstantPlacer;
  readonly binaryStrings: boolean;
}

/** Whether an expression has the subject's value. */
export function isSubject(expr: Expr, subject: Subject): boolean {
  if (subject.isField ? expr.kind !== 'field' : !hasField(expr)) return false;
  if (fingerprint(expr) === subject.target) return true;
  return subject.keySpelling !== undefined && keySpelling(expr) === subject.keySpelling;
}

/** The atom with `VALUE` for the subject, if it reads nothing else. */
export function onSubject(written: Expr, subject: Subject): Expr | undefined {
  const readsPosition = subject.element && contains(written, (part) => isOp(part, 'subscript'));
  const atom = (readsPosition && someElement(written)) || written;
  const replaced = rewrite(atom, (part) => (isSubject(part, subject) ? VALUE : undefined));
  if (contains(replaced, (part) => part.kind === 'field' && part !== VALUE)) return likeInLowerCase(atom, subject);
  return subject.element ? elementTest(replaced, subject.codec) : replaced;
}

/** DuckDB answers `x ILIKE p` as `lower(x) LIKE lower(p)`, which an index on `lower(x)` can serve. */
function likeInLowerCase(atom: Expr, subject: Subject): Expr | undefined {
  const [text, pattern, ...marker] = atom.args;
  const name = atom.kind === 'call' ? CASED_LIKE.get(atom.name) : undefined;
  // `likePieces` takes only constant patterns, and no escape character that has a case.
  if (!name || !text || !pattern || !subject.binaryStrings || !likePieces(atom)) return undefined;
  const isLowered = ['lower', 'lcase'].some((lower) => isSubject(call(lower, text), subject));
  return isLowered ? call(name, VALUE, call('lower', pattern), ...marker) : undefined;
}

const CASED_LIKE = new Map([
  ['~~*', '~~'],
  ['ilike_escape', 'like_escape'],
]);

/** What some element must pass for a list to pass the atom. */
function elementTest(atom: Expr, { type }: Codec): Expr | undefined {
  if (isOp(atom, 'some')) return rewrite(atom, (part) => (isOp(part, 'element') ? VALUE : undefined));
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

/** `written` are clauses in terms of `VALUE`. */
export async function conditionOf(
  written: readonly Clause[],
  subject: Subject,
  { placer, binaryStrings }: ConditionContext,
): Promise<Condition> {
  const { codec } = subject;
  const lower = (text: string): Promise<string | undefined> => placer.lower(codec, text);
  const isText = codec.type === 'VARCHAR';
  // The test within a `some` is exact, whereas `elementTest` only finds keys for any other search of a list.
  const isTestable = !subject.element || written.flat().every((atom) => isOp(atom, 'some'));
  const bare = written.map((clause) => clause.flatMap((atom) => (isOp(atom, 'some') ? atom.args : [atom])));
  const clauses = isText ? await withPatternsLowered(bare, lower) : bare;
  const comparesBytes = (atom: Expr): boolean =>
    (!isText || binaryStrings) && !contains(atom, ({ kind }) => kind === 'collate');
  const keysOfAtom = async (atom: Expr): Promise<KeySet> => {
    if (!isOp(atom, 'and', 'or'))
      return nullTest(atom) ?? (comparesBytes(atom) ? keysOf(atom, codec, placer) : ANY_KEY);
    // A join on a range gives such atoms, one for each row of its other side.
    const parts = await Promise.all(atom.args.map(keysOfAtom));
    return isOp(atom, 'and') ? parts.reduce(intersection) : union(parts);
  };
  const sets = await Promise.all(clauses.map(async (clause) => union(await Promise.all(clause.map(keysOfAtom)))));
  const needlesOfClause = (clause: Clause): Needles => ({
    any: clause.map((atom) => (comparesBytes(atom) ? needlesOf(atom, VALUE) : ANY_TEXT)),
  });
  return {
    keys: sets.reduce(intersection),
    test: !isTestable
      ? undefined
      : op('and', ...clauses.map((clause): Expr => ({ kind: 'op', op: 'or', args: clause }))),
    needles: () => inLowerCase({ all: clauses.map(needlesOfClause) }, lower),
  };
}

/** Writes out the pattern of each `LIKE lower('...')`, so that its prefix and its pieces can be seen. */
function withPatternsLowered(
  clauses: readonly Clause[],
  lower: (text: string) => Promise<string | undefined>,
): Promise<readonly Clause[]> {
  const writeOut = async (atom: Expr): Promise<Expr> => {
    const pattern = atom.kind === 'call' && /^(~~|like_escape)$/.test(atom.name) ? atom.args[1] : undefined;
    const text = pattern?.kind === 'call' && pattern.name === 'lower' ? stringOf(pattern.args[0]) : undefined;
    // SQL cannot spell a NUL, and the driver drops a leading byte order mark.
    const lowered = text === undefined || /[\0\ufeff]/.test(text) ? undefined : await lower(text);
    return lowered === undefined ? atom : { ...atom, args: atom.args.with(1, literal('string', lowered)) };
  };
  return Promise.all(clauses.map((clause) => Promise.all(clause.map(writeOut))));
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
  return position === 0 && !isNegated && codec.type === 'VARCHAR' ? prefixKeys(inner) : ANY_KEY;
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

/** The keys that start as a prefix or a LIKE pattern does. A pattern without a wildcard is one key. */
function prefixKeys(atom: Expr): KeySet {
  const name = atom.kind === 'call' ? atom.name : '';
  const pieces = /^(~~|like_escape)$/.test(name) ? likePieces(atom) : undefined;
  const prefix = /^(starts_with|prefix|\^@)$/.test(name) ? stringOf(atom.args[1]) : pieces?.[0];
  if (!prefix) return ANY_KEY;
  const low = bytesKey(prefix);
  return pieces?.length === 1 ? keySet([{ low, high: low }], true) : keySet([{ low, high: low + AFTER_BYTES }], false);
}
