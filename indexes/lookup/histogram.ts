import { at } from '../../base/errors.ts';
import { occupiedBins } from '../../estimators/bins.ts';
import type { GroupStats, Selection } from '../../estimators/forecast.ts';
import { CELLS } from '../../estimators/joint.ts';
import type { Codec } from '../keys/codec.ts';
import { clip, type Interval, type KeySet, overlapping } from '../keys/key-set.ts';
import type { Kind } from '../kinds/kind.ts';
import type { StoredRoot } from '../storage/format.ts';
import type { Bucket, Fences } from './fences.ts';

/** How many entries have some keys, and how they lie. All of it is guessed, and can change only the time. */
export interface Estimate {
  readonly entriesRead: number;
  readonly entries: number;
  /** Entries that land in files independently of each other. */
  readonly balls: number;
  /** One of the keys is in most files. */
  readonly isCommon: boolean;
  /** Entries for each distinct key, on average. */
  readonly entriesPerKey: number;
  /** The number of buckets in which, or before which, the key changes. */
  readonly changes: number;
  /** Stretches of the sorted entries, as position and length. */
  readonly stretches: readonly (readonly [number, number])[];
}

/** The share of a bucket of strings that a range is taken to select, where it does not cover the bucket. */
const TEXT_RANGE_SHARE = 0.3;
/** Under a root with pages, about this many entries are read beside those that are wanted. */
const PAGED_OVERREAD = 8_192;

/** Estimates from the counts in an index's buckets. */
export class Histogram {
  readonly #stored: StoredRoot;
  readonly #entry: Kind['entry'];
  readonly #codec: Codec;
  readonly #fences: Fences;
  readonly #common: ReadonlySet<string>;
  readonly #starts: number[] = [0];
  readonly #sample: Uint8Array | undefined;

  constructor(stored: StoredRoot, entry: Kind['entry'], codec: Codec, fences: Fences) {
    this.#stored = stored;
    this.#entry = entry;
    this.#codec = codec;
    this.#fences = fences;
    this.#common = new Set(stored.common);
    this.#sample = stored.sample === undefined ? undefined : Buffer.from(stored.sample, 'base64');
    for (const entries of stored.entries) this.#starts.push(at(this.#starts, this.#starts.length - 1) + entries);
  }

  get entries(): number {
    return at(this.#starts, this.#starts.length - 1);
  }

  /** `buckets` are those that may hold the keys. */
  estimate(keys: KeySet, buckets: readonly number[]): Estimate {
    const stored = this.#stored;
    const found = { entriesRead: 0, entries: 0, balls: 0, changes: 0, stretches: [] as [number, number][] };
    let [distinct, inBuckets] = [0, 0];
    for (const bucket of buckets) {
      const values = this.#fences.valuesIn(bucket);
      const nulls = keys.nulls ? at(stored.nulls, bucket) : 0;
      const start = at(this.#starts, bucket);
      const bounds = values > 0 ? this.#fences.of(bucket) : undefined;
      let share = 0;
      for (const interval of bounds ? overlapping(keys, bounds) : []) {
        const [offset, width] = this.#place(bucket, bounds as Bucket, interval);
        found.stretches.push([start + offset * values, width * values]);
        share += width;
      }
      if (nulls > 0) found.stretches.push([start + values, nulls]);
      const entries = Math.min(1, share) * values + nulls;
      const perEntry = this.#entry === 'run' ? at(stored.weight, bucket) / at(stored.entries, bucket) : 1;
      // The pages of a root narrow a lookup down to far less than one of its buckets.
      found.entriesRead += Math.min(at(stored.entries, bucket), stored.parts ? entries + PAGED_OVERREAD : Infinity);
      inBuckets += at(stored.entries, bucket);
      found.entries += entries;
      found.balls += Math.max(Math.min(1, entries), (entries * perEntry * at(stored.scatter, bucket)) / 1000);
      if (stored.high[bucket] !== (stored.high[bucket - 1] ?? stored.low[bucket])) found.changes++;
      distinct += at(stored.distinct, bucket);
    }
    const isCommon = ({ low, high }: Interval): boolean =>
      low !== undefined && low === high && this.#common.has(this.#codec.storedOf(low));
    return {
      ...found,
      isCommon: this.#common.size > 0 && keys.intervals.some(isCommon),
      entriesPerKey: inBuckets / Math.max(1, distinct),
    };
  }

  /** What reading these entries and keeping a share of them is expected to leave of a group. */
  select(estimate: Estimate, kept: number, group: GroupStats, segmentRows: number, column: string): Selection {
    const listed = segmentRows > 0 ? Math.min(1, group.rows / segmentRows) : 0;
    const files = estimate.isCommon ? group.files : occupiedBins(estimate.balls * kept * listed, group.files);
    if (this.#entry !== 'row') return { files };
    let cells: Float64Array | undefined;
    const cellsOnce = (): Float64Array => {
      cells ??= this.#cells(estimate, kept);
      return cells;
    };
    return {
      files,
      column,
      rows: {
        share: Math.min(1, (estimate.entries * kept) / Math.max(1, segmentRows)),
        sample: this.#sample,
        cells: cellsOnce,
      },
    };
  }

  #cells({ stretches }: Estimate, kept: number): Float64Array {
    const cells = new Float64Array(CELLS);
    const width = this.entries / CELLS;
    for (const [start, length] of stretches) {
      for (let cell = Math.floor(start / width); cell < CELLS && cell * width < start + length; cell++) {
        const overlap = Math.min(start + length, (cell + 1) * width) - Math.max(start, cell * width);
        cells[cell] = Math.min(1, at(cells, cell) + (kept * overlap) / width);
      }
    }
    return cells;
  }

  /** Where an interval starts in a bucket and how much of it it takes, both as shares, if keys are spread evenly. */
  #place(bucket: number, fences: Bucket, interval: Interval): [offset: number, width: number] {
    const { low, high } = clip(interval, fences);
    if (low === fences.low && high === fences.high) return [0, 1];
    const oneKey = 1 / Math.max(1, at(this.#stored.distinct, bucket));
    if (typeof low !== 'bigint' || typeof high !== 'bigint')
      return [0, low === high ? oneKey : Math.max(oneKey, TEXT_RANGE_SHARE)];
    const span = Number(BigInt(fences.high ?? 0) - BigInt(fences.low ?? 0)) + 1;
    const wanted = Number(high - low) + 1;
    if (this.#entry === 'range')
      return [0, Math.min(1, (wanted - 1 + at(this.#stored.weight, bucket) / this.#fences.valuesIn(bucket)) / span)];
    const width = Math.max(oneKey, wanted / span);
    return [Math.min(1 - width, Number(low - BigInt(fences.low ?? 0)) / span), width];
  }
}
