import type { Bitmap, Bitmaps } from '../../base/bitmap.ts';
import { sum } from '../../base/collections.ts';
import { giveWay } from '../../base/turns.ts';

// A bitmap takes ids quickly only in ascending order, but parts give them in the order of their keys. The work here
// follows the number of ids, and not their range, which reaches 2^31 in a large run.

/** Fewer ids than this go into a bitmap quickly in any order. */
const MANY_IDS = 2_048;
/** With up to this many words of bits for each id, marking the ids and reading the marks is quicker than sorting. */
const WORDS_PER_ID = 2;
const KEPT_WORDS = 2 ** 19;
const WORDS_PER_TURN = 2 ** 16;
const DIGIT_BITS = 11;
const DIGITS = 2 ** DIGIT_BITS;

/** Fresh memory costs more than the work, so small arrays are kept from one gathering to the next. */
class Scratch {
  readonly #kept = { marks: new Uint32Array(), ids: new Uint32Array(), spare: new Uint32Array() };

  /** An array with any contents, which holds until the next call for the same use. */
  array(use: 'marks' | 'ids' | 'spare', length: number): Uint32Array {
    if (length > KEPT_WORDS) return new Uint32Array(length);
    if (this.#kept[use].length < length) this.#kept[use] = new Uint32Array(Math.min(KEPT_WORDS, 2 * length));
    return this.#kept[use].subarray(0, length);
  }
}

/** A gathering takes this away while it runs, since another may start whenever it gives way. */
let idle: Scratch | undefined;

/** A bitmap of ids that come in any order. It may leave out those that are not `within`. */
export async function gather(
  slices: readonly Uint32Array[],
  within: Bitmap | undefined,
  bitmaps: Bitmaps,
): Promise<Bitmap> {
  const count = sum(slices, ({ length }) => length);
  const scratch = idle ?? new Scratch();
  idle = undefined;
  const room = scratch.array('ids', count);
  const isWorthSifting = within && within.size < count && count >= MANY_IDS;
  const ids = isWorthSifting ? await sift(slices, within.toUint32Array(), room, scratch) : concatenate(slices, room);
  const bitmap = bitmaps.of();
  await inTurns(ids.length < MANY_IDS ? ids : await ascending(ids, scratch), (some) => bitmap.addMany(some));
  idle = scratch;
  return bitmap;
}

/** Works through an array a stretch at a time, and lets the event loop run in between. */
async function inTurns(words: Uint32Array, work: (some: Uint32Array, from: number) => unknown): Promise<void> {
  for (let from = 0; from < words.length; from += WORDS_PER_TURN) {
    if (from > 0) await giveWay();
    work(words.subarray(from, from + WORDS_PER_TURN), from);
  }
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
async function sift(
  slices: readonly Uint32Array[],
  wanted: Uint32Array,
  into: Uint32Array,
  scratch: Scratch,
): Promise<Uint32Array> {
  const words = 2 ** Math.ceil(Math.log2(Math.max(wanted.length, Math.min(KEPT_WORDS, 4 * wanted.length + 1))));
  const marks = scratch.array('marks', words).fill(0);
  await inTurns(wanted, (some) => mark(some, marks, 0, words - 1));
  let count = 0;
  for (const slice of slices) {
    await giveWay();
    await inTurns(slice, (some) => {
      count = copyMarked(some, marks, into, count);
    });
  }
  return into.subarray(0, count);
}

function mark(ids: Uint32Array, marks: Uint32Array, firstWord: number, mask: number): void {
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index] as number;
    (marks[((id >>> 5) - firstWord) & mask] as number) |= 1 << id;
  }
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
async function ascending(ids: Uint32Array, scratch: Scratch): Promise<Uint32Array> {
  const bounds: Bounds = { lowest: ids[0] as number, highest: 0, isSorted: true };
  await inTurns(ids, (some) => widen(bounds, some));
  // The ids of a single key are stored in order.
  if (bounds.isSorted) return ids;
  const firstWord = bounds.lowest >>> 5;
  const words = (bounds.highest >>> 5) - firstWord + 1;
  if (words <= WORDS_PER_ID * ids.length) return sortByMarks(ids, firstWord, scratch.array('marks', words).fill(0));
  let [sorted, spare] = [ids, scratch.array('spare', ids.length)];
  for (let shift = 0; 2 ** shift <= bounds.highest; shift += DIGIT_BITS) {
    await sortByDigit(sorted, shift, spare, scratch.array('marks', DIGITS + 1).fill(0));
    [sorted, spare] = [spare, sorted];
  }
  return sorted;
}

interface Bounds {
  lowest: number;
  highest: number;
  isSorted: boolean;
}

function widen(bounds: Bounds, ids: Uint32Array): void {
  let { lowest, highest, isSorted } = bounds;
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index] as number;
    if (id >= highest) highest = id;
    else isSorted = false;
    if (id < lowest) lowest = id;
  }
  Object.assign(bounds, { lowest, highest, isSorted });
}

async function sortByMarks(ids: Uint32Array, firstWord: number, marks: Uint32Array): Promise<Uint32Array> {
  await inTurns(ids, (some) => mark(some, marks, firstWord, -1));
  let count = 0;
  await inTurns(marks, (some, from) => {
    count = readMarks(some, firstWord + from, ids, count);
  });
  return ids.subarray(0, count);
}

function readMarks(marks: Uint32Array, firstWord: number, into: Uint32Array, from: number): number {
  let count = from;
  for (let word = 0; word < marks.length; word++) {
    for (let left = (marks[word] as number) | 0; left !== 0; left &= left - 1)
      into[count++] = 32 * (firstWord + word) + 31 - Math.clz32(left & -left);
  }
  return count;
}

/** One pass of a radix sort. Ids with the same digit keep their order. `next` becomes the place of each digit's next id. */
async function sortByDigit(ids: Uint32Array, shift: number, into: Uint32Array, next: Uint32Array): Promise<void> {
  await inTurns(ids, (some) => countDigits(some, shift, next.subarray(1)));
  for (let digit = 1; digit < DIGITS; digit++) (next[digit] as number) += next[digit - 1] as number;
  await inTurns(ids, (some) => placeByDigit(some, shift, next, into));
}

function countDigits(ids: Uint32Array, shift: number, counts: Uint32Array): void {
  for (let index = 0; index < ids.length; index++)
    (counts[((ids[index] as number) >>> shift) & (DIGITS - 1)] as number)++;
}

function placeByDigit(ids: Uint32Array, shift: number, next: Uint32Array, into: Uint32Array): void {
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index] as number;
    into[(next[(id >>> shift) & (DIGITS - 1)] as number)++] = id;
  }
}
