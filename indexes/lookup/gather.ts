import type { Bitmap, Bitmaps } from '../../base/bitmap.ts';
import { sum } from '../../base/collections.ts';

// A bitmap takes ids quickly only in ascending order, but parts give them in the order of their keys. The work here
// follows the number of ids, and not their range, which reaches 2^31 in a large run.

/** Fewer ids than this go into a bitmap quickly in any order. */
const MANY_IDS = 2_048;
/** With up to this many words of bits for each id, marking the ids and reading the marks is quicker than sorting. */
const WORDS_PER_ID = 2;
/** Fresh memory costs more than the work, so arrays of up to this many words are kept between calls. */
const KEPT_WORDS = 2 ** 20;
const DIGIT_BITS = 11;
const DIGITS = 2 ** DIGIT_BITS;

const kept = { marks: new Uint32Array(), ids: new Uint32Array(), spare: new Uint32Array() };

/** An array with any contents, which holds until the next call for the same use. */
function scratch(use: keyof typeof kept, length: number): Uint32Array {
  if (length > KEPT_WORDS) return new Uint32Array(length);
  if (kept[use].length < length) kept[use] = new Uint32Array(Math.min(KEPT_WORDS, 2 * length));
  return kept[use].subarray(0, length);
}

/** A bitmap of ids that come in any order. It may leave out those that are not `within`. */
export function gather(slices: readonly Uint32Array[], within: Bitmap | undefined, bitmaps: Bitmaps): Bitmap {
  const count = sum(slices, ({ length }) => length);
  const room = scratch('ids', count);
  const isWorthSifting = within && within.size < count && count >= MANY_IDS;
  const ids = isWorthSifting ? sift(slices, within.toUint32Array(), room) : concatenate(slices, room);
  return bitmaps.of(ids.length < MANY_IDS ? ids : ascending(ids));
}

function concatenate(slices: readonly Uint32Array[], into: Uint32Array): Uint32Array {
  let count = 0;
  for (const slice of slices) {
    into.set(slice, count);
    count += slice.length;
  }
  return into;
}

/** Keeps the ids that are `wanted`, and a few others: one mark stands for all ids that have the same low bits. */
function sift(slices: readonly Uint32Array[], wanted: Uint32Array, into: Uint32Array): Uint32Array {
  const words = 2 ** Math.ceil(Math.log2(Math.min(KEPT_WORDS, 4 * wanted.length + 1)));
  const marks = scratch('marks', words).fill(0);
  for (let index = 0; index < wanted.length; index++) {
    const id = wanted[index] as number;
    (marks[(id >>> 5) & (words - 1)] as number) |= 1 << id;
  }
  let count = 0;
  for (const slice of slices) count = copyMarked(slice, marks, into, count);
  return into.subarray(0, count);
}

function copyMarked(ids: Uint32Array, marks: Uint32Array, into: Uint32Array, from: number): number {
  const mask = marks.length - 1;
  let count = from;
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index] as number;
    if ((marks[(id >>> 5) & mask] as number) & (1 << id)) into[count++] = id;
  }
  return count;
}

/** The ids in ascending order, perhaps with repeats. The given array is overwritten. */
function ascending(ids: Uint32Array): Uint32Array {
  let [lowest, highest, isSorted] = [ids[0] as number, 0, true];
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index] as number;
    if (id >= highest) highest = id;
    else isSorted = false;
    if (id < lowest) lowest = id;
  }
  // The ids of a single key are stored in order.
  if (isSorted) return ids;
  const words = (highest >>> 5) - (lowest >>> 5) + 1;
  if (words <= WORDS_PER_ID * ids.length) return sortByMarks(ids, lowest >>> 5, words);
  let [sorted, spare] = [ids, scratch('spare', ids.length)];
  for (let shift = 0; 2 ** shift <= highest; shift += DIGIT_BITS) {
    sortByDigit(sorted, shift, spare);
    [sorted, spare] = [spare, sorted];
  }
  return sorted;
}

function sortByMarks(ids: Uint32Array, firstWord: number, words: number): Uint32Array {
  const marks = scratch('marks', words).fill(0);
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index] as number;
    (marks[(id >>> 5) - firstWord] as number) |= 1 << id;
  }
  let count = 0;
  for (let word = 0; word < words; word++) {
    for (let left = (marks[word] as number) | 0; left !== 0; left &= left - 1)
      ids[count++] = 32 * (firstWord + word) + 31 - Math.clz32(left & -left);
  }
  return ids.subarray(0, count);
}

/** One pass of a radix sort. Ids with the same digit keep their order. */
function sortByDigit(ids: Uint32Array, shift: number, into: Uint32Array): void {
  const next = scratch('marks', DIGITS + 1).fill(0);
  for (let index = 0; index < ids.length; index++)
    (next[(((ids[index] as number) >>> shift) & (DIGITS - 1)) + 1] as number)++;
  for (let digit = 1; digit < DIGITS; digit++) (next[digit] as number) += next[digit - 1] as number;
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index] as number;
    into[(next[(id >>> shift) & (DIGITS - 1)] as number)++] = id;
  }
}
