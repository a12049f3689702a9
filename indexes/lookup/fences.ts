import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Codec, Key } from '../keys/codec.ts';
import { AFTER_BYTES, type Interval, includes, isBefore, type KeySet, keySet, overlapping } from '../keys/key-set.ts';
import type { Kind } from '../kinds/kind.ts';
import type { StoredRoot } from '../storage/format.ts';

/** The first and the last of some ids, of rows or of files. */
export type IdRange = readonly [first: number, last: number];

/** A child is a part, or a page of parts. */
interface ChildFences extends Interval {
  /** The child's buckets. */
  readonly from: number;
  readonly to: number;
  readonly hasValues: boolean;
  readonly hasNulls: boolean;
}

export interface Bucket {
  readonly low: Key;
  readonly high: Key;
}

/** Where the entries with some keys must lie, if there are any. Both lists are in ascending order. */
export interface Reach {
  readonly children: readonly number[];
  readonly buckets: readonly number[];
}

/** The one key that some entries have, as it is stored, and their number. */
export interface OnlyKey {
  readonly stored: string | null;
  readonly entries: number;
}

/** The bounds of an index's buckets. What they rule out is certain, so a fault here would lose rows. */
export class Fences {
  readonly #stored: StoredRoot;
  readonly #codec: Codec;
  readonly #cut: ReadonlySet<number>;
  readonly #children: ChildFences[] = [];

  constructor(stored: StoredRoot, entry: Kind['entry'], codec: Codec) {
    this.#stored = stored;
    this.#codec = codec;
    this.#cut = new Set(stored.cut);
    for (const count of stored.buckets) {
      const from = this.#children.at(-1)?.to ?? 0;
      const buckets = Array.from({ length: count }, (_, offset) => from + offset);
      const filled = buckets.filter((bucket) => this.valuesIn(bucket) > 0);
      // Ranges are sorted by their lower ends only, and the parts of a page may overlap, so any bucket may be an outer one.
      const outer = entry === 'range' || stored.parts ? filled : [...filled.slice(0, 1), ...filled.slice(-1)];
      const bounds = outer.map((bucket) => this.of(bucket));
      const low = bounds.reduce<Key | undefined>((a, b) => (a === undefined || b.low < a ? b.low : a), undefined);
      const high = bounds.reduce<Key | undefined>((a, b) => (a === undefined || b.high > a ? b.high : a), undefined);
      const hasNulls = buckets.some((bucket) => at(stored.nulls, bucket) > 0);
      this.#children.push({ from, to: from + count, low, high, hasValues: filled.length > 0, hasNulls });
    }
  }

  get nulls(): number {
    return sum(this.#stored.nulls, (count) => count);
  }

  /** The number of a bucket's entries that are not NULL. */
  valuesIn(bucket: number): number {
    return at(this.#stored.entries, bucket) - at(this.#stored.nulls, bucket);
  }

  /** The bounds of a bucket that has values. */
  of(bucket: number): Bucket {
    const high = this.#codec.keyOf(at(this.#stored.high, bucket));
    return {
      low: this.#codec.keyOf(at(this.#stored.low, bucket)),
      high: this.#cut.has(bucket) ? high + AFTER_BYTES : high,
    };
  }

  /** Nothing unless it is certain that all entries of a child have the same key. */
  onlyKeyOf(child: number): OnlyKey | undefined {
    const { from, to, hasValues, hasNulls } = at(this.#children, child);
    const { low, high, entries } = this.#stored;
    if (hasValues && hasNulls) return undefined;
    for (let bucket = from; hasValues && bucket < to; bucket++)
      if (this.#cut.has(bucket) || low[bucket] !== low[from] || high[bucket] !== low[from]) return undefined;
    return { stored: hasValues ? at(low, from) : null, entries: sum(entries.slice(from, to), (count) => count) };
  }

  /** The buckets that have values, with their exact counts, in order. */
  filled(): (Bucket & { readonly entries: number })[] {
    return [...this.#stored.entries.keys()]
      .filter((bucket) => this.valuesIn(bucket) > 0)
      .map((bucket) => ({ ...this.of(bucket), entries: this.valuesIn(bucket) }));
  }

  /**
   * As `filled`, but only the first or the last buckets that lie wholly among these keys, as many as hold this number
   * of entries between them.
   */
  outermost(keys: KeySet, entries: number, areLast: boolean): (Bucket & { readonly entries: number })[] {
    const found: (Bucket & { readonly entries: number })[] = [];
    let seen = 0;
    for (const child of areLast ? this.#children.toReversed() : this.#children) {
      if (seen >= entries) break;
      if (!child.hasValues || overlapping(keys, child).length === 0) continue;
      for (let step = 0; step < child.to - child.from && seen < entries; step++) {
        const bucket = areLast ? child.to - 1 - step : child.from + step;
        const values = this.valuesIn(bucket);
        if (values === 0 || !includes(keys, keySet([this.of(bucket)], true))) continue;
        found.push({ ...this.of(bucket), entries: values });
        seen += values;
      }
    }
    return found;
  }

  /** With `ids`, it leaves out the children that are known to have no id in that range. */
  reach(keys: KeySet, ids?: IdRange): Reach {
    const children: number[] = [];
    const buckets: number[] = [];
    const { firstId, lastId } = this.#stored;
    const [lowest, highest] = [keys.intervals[0]?.low, keys.intervals.at(-1)?.high];
    for (let index = 0; index < this.#children.length; index++) {
      const child = this.#children[index] as ChildFences;
      const isNear = child.hasValues && !isBefore(child.high, lowest) && !isBefore(highest, child.low);
      if (!(keys.nulls && child.hasNulls) && !(isNear && overlapping(keys, child).length > 0)) continue;
      if (ids && firstId && lastId && (at(lastId, index) < ids[0] || at(firstId, index) > ids[1])) continue;
      const before = buckets.length;
      for (let bucket = child.from; bucket < child.to; bucket++) if (this.#mayHold(bucket, keys)) buckets.push(bucket);
      if (buckets.length > before) children.push(index);
    }
    return { children, buckets };
  }

  #mayHold(bucket: number, keys: KeySet): boolean {
    if (keys.nulls && at(this.#stored.nulls, bucket) > 0) return true;
    return this.valuesIn(bucket) > 0 && overlapping(keys, this.of(bucket)).length > 0;
  }
}
