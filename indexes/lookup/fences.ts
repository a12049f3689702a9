import { at } from '../../base/errors.ts';
import type { Codec, Key } from '../keys/codec.ts';
import { AFTER_BYTES, type Interval, isBefore, type KeySet, overlapping } from '../keys/key-set.ts';
import type { Kind } from '../kinds/kind.ts';
import type { StoredRoot } from '../storage/format.ts';

interface PartFences extends Interval {
  /** The part's buckets. */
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
  readonly parts: readonly number[];
  readonly buckets: readonly number[];
}

/** The bounds of an index's buckets. What they rule out is certain, so a fault here would lose rows. */
export class Fences {
  readonly #stored: StoredRoot;
  readonly #codec: Codec;
  readonly #cut: ReadonlySet<number>;
  readonly #parts: PartFences[] = [];

  constructor(stored: StoredRoot, entry: Kind['entry'], codec: Codec) {
    this.#stored = stored;
    this.#codec = codec;
    this.#cut = new Set(stored.cut);
    for (const count of stored.buckets) {
      const from = this.#parts.at(-1)?.to ?? 0;
      const buckets = Array.from({ length: count }, (_, offset) => from + offset);
      const filled = buckets.filter((bucket) => this.valuesIn(bucket) > 0);
      // Ranges are sorted by their lower ends, so any bucket may hold the highest upper end.
      const outer = entry === 'range' ? filled : [...filled.slice(0, 1), ...filled.slice(-1)];
      const bounds = outer.map((bucket) => this.of(bucket));
      const high = bounds.reduce<Key | undefined>((a, b) => (a === undefined || b.high > a ? b.high : a), undefined);
      const hasNulls = buckets.some((bucket) => at(stored.nulls, bucket) > 0);
      this.#parts.push({ from, to: from + count, low: bounds[0]?.low, high, hasValues: filled.length > 0, hasNulls });
    }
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

  /** The buckets that have values, with their exact counts, in order. */
  filled(): (Bucket & { readonly entries: number })[] {
    return [...this.#stored.entries.keys()]
      .filter((bucket) => this.valuesIn(bucket) > 0)
      .map((bucket) => ({ ...this.of(bucket), entries: this.valuesIn(bucket) }));
  }

  reach(keys: KeySet): Reach {
    const parts: number[] = [];
    const buckets: number[] = [];
    const [lowest, highest] = [keys.intervals[0]?.low, keys.intervals.at(-1)?.high];
    for (let index = 0; index < this.#parts.length; index++) {
      const part = this.#parts[index] as PartFences;
      const isNear = part.hasValues && !isBefore(part.high, lowest) && !isBefore(highest, part.low);
      if (!(keys.nulls && part.hasNulls) && !(isNear && overlapping(keys, part).length > 0)) continue;
      const before = buckets.length;
      for (let bucket = part.from; bucket < part.to; bucket++) if (this.#mayHold(bucket, keys)) buckets.push(bucket);
      if (buckets.length > before) parts.push(index);
    }
    return { parts, buckets };
  }

  #mayHold(bucket: number, keys: KeySet): boolean {
    if (keys.nulls && at(this.#stored.nulls, bucket) > 0) return true;
    return this.valuesIn(bucket) > 0 && overlapping(keys, this.of(bucket)).length > 0;
  }
}
