import { quoteText } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Expr } from '../../sql/ast.ts';
import { call, contains, forEachPart, hasField, literal, op, raw, rewrite } from '../../sql/expr.ts';
import { isRising } from '../../sql/monotone.ts';
import type { Key } from '../keys/codec.ts';
import { onSubject, VALUE } from '../keys/conditions.ts';
import type { OpenIndex } from './open-indexes.ts';
import type { Order } from './pruner.ts';

/** An index, with how an order of rows follows from its keys. */
export interface RankedIndex {
  readonly index: OpenIndex;
  /** The part of the order's expression whose values the index holds. */
  readonly column: Expr;
  /** The order's expression, with `VALUE` for that part. */
  readonly ordering: Expr;
  /**
   * Rows are in the `same` order as their keys, or in a `monotone` one in which different keys may tie. An `arbitrary`
   * order is found by evaluating the expression on every entry.
   */
  readonly relation: 'same' | 'monotone' | 'arbitrary';
  /** Whether the first rows have the highest `sortKey`. */
  readonly descending: boolean;
}

const PREFERENCE = ['same', 'monotone', 'arbitrary'];

/** The index that finds the first rows in this order most directly. */
export function rankedIndexFor(
  order: Order,
  indexes: readonly OpenIndex[],
  binaryStrings: boolean,
): RankedIndex | undefined {
  if (contains(order.expr, ({ kind }) => kind === 'collate')) return undefined;
  const place = ({ relation, index }: RankedIndex): number =>
    2 * PREFERENCE.indexOf(relation) + Number(index.kind.entry !== 'row');
  return indexes.flatMap((index) => ranked(order, index, binaryStrings) ?? []).sort((a, b) => place(a) - place(b))[0];
}

function ranked(order: Order, index: OpenIndex, binaryStrings: boolean): RankedIndex | undefined {
  const { kind, subject, keyCodec } = index;
  if (!kind.keepsValues || keyCodec !== subject.codec || subject.element) return undefined;
  const ordering = onSubject(order.expr, subject);
  let column: Expr | undefined;
  forEachPart(order.expr, (part) => {
    if (ordering && !column && hasField(part) && onSubject(part, subject) === VALUE) column = part;
  });
  if (!ordering || !column) return undefined;
  const found = { index, column, ordering, descending: order.descending };
  if (ordering === VALUE) {
    const isOrdered = keyCodec.family !== 'opaque' && (binaryStrings || keyCodec.type !== 'VARCHAR');
    return isOrdered ? { ...found, relation: 'same' } : undefined;
  }
  // A monotone function may give NULL at either end, as `year(DATE 'infinity')` does, so NULLs must come last.
  const rises = order.nullsFirst ? undefined : isRising(ordering, VALUE, keyCodec.type);
  if (rises !== undefined) return { ...found, relation: 'monotone', descending: rises === order.descending };
  return kind.entry === 'range' ? undefined : { ...found, relation: 'arbitrary' };
}

/** The stored key of an entry. The functions below take this, or a `storedKey`. */
export const ENTRY_KEY = 'v';

export function storedKey({ index: { keyCodec } }: RankedIndex, key: Key): string {
  const stored = keyCodec.storedOf(key);
  if (stored.includes('\0')) throw new Refusal('top-k-unbounded', 'a value holds a NUL character');
  return `CAST(${quoteText(stored)} AS ${keyCodec.stored})`;
}

export function valueAt({ index }: RankedIndex, stored: string): Expr {
  return raw(`(${index.keyCodec.decode(stored)})`);
}

/** An expression in terms of `VALUE`, for one stored key. */
export function applyAt(ranked: RankedIndex, expr: Expr, stored: string): Expr {
  return rewrite(expr, (part) => (part === VALUE ? valueAt(ranked, stored) : undefined));
}

/** What entries are sorted by. */
export function sortKey(ranked: RankedIndex, stored: string): Expr {
  if (ranked.relation === 'arbitrary') return applyAt(ranked, ranked.ordering, stored);
  return raw(ranked.index.keyCodec.stored === 'VARCHAR' ? `(${stored} COLLATE "binary")` : stored);
}

/** Types for which ORDER BY and `<` agree. Lists and structs are not among them, because of the NULLs inside. */
const SORTABLE =
  'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL[(0-9,)]+|FLOAT|DOUBLE|BOOLEAN|DATE|TIME|TIMESTAMP[A-Z_ ]*';

/** Holds for the entries that may be counted as first rows: those with a value to be sorted by. */
export function hasRank(ranked: RankedIndex, binaryStrings: boolean): Expr {
  const value = applyAt(ranked, ranked.ordering, ENTRY_KEY);
  const types = literal('string', binaryStrings ? `${SORTABLE}|VARCHAR` : SORTABLE);
  return op(
    'and',
    op('is not null', raw(ENTRY_KEY)),
    ...(ranked.relation === 'same' ? [] : [op('is not null', value)]),
    ...(ranked.relation === 'arbitrary' ? [call('regexp_full_match', call('typeof', value), types)] : []),
  );
}
