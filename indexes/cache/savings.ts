/** The number of uses after which a hit counts half. */
const HALF_LIFE = 2_000;

interface Slot<V> {
  value: V;
  bytes: number;
  savings: number;
}

/** A count of uses that decays. It outlives an eviction, so that a popular entry is let back in. */
interface Heat {
  readonly hits: number;
  readonly at: number;
}

const REMEMBERED_KEYS = 10_000;

/**
 * E3's savings-frequency-recency policy. An entry's weight is `savings × Σ 2^(-age / half-life) / bytes`, summed over
 * its uses: the time that it is expected to save, for each byte that it takes. The lightest entry goes first.
 */
export class SavingsCache<V> {
  readonly #capacity: number;
  readonly #slots = new Map<string, Slot<V>>();
  readonly #heat = new Map<string, Heat>();
  #bytes = 0;
  #clock = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get size(): { entries: number; bytes: number; maxBytes: number } {
    return { entries: this.#slots.size, bytes: Math.round(this.#bytes), maxBytes: Math.round(this.#capacity) };
  }

  /** Notes a use of a key, cached or not, and returns its decayed count. */
  touch(key: string): number {
    this.#clock++;
    const hits = this.#hits(key) + 1;
    this.#heat.delete(key);
    this.#heat.set(key, { hits, at: this.#clock });
    for (const oldest of this.#heat.keys()) {
      if (this.#heat.size <= REMEMBERED_KEYS) break;
      this.#heat.delete(oldest);
    }
    return hits;
  }

  get(key: string): V | undefined {
    return this.#slots.get(key)?.value;
  }

  entries(): [key: string, value: V][] {
    return [...this.#slots].map(([key, { value }]) => [key, value]);
  }

  clear(): void {
    this.#slots.clear();
    this.#bytes = 0;
  }

  /** The new entry itself is turned away if it is the lightest. */
  set(key: string, value: V, bytes: number, savings: number): void {
    this.#bytes += bytes - (this.#slots.get(key)?.bytes ?? 0);
    this.#slots.set(key, { value, bytes, savings });
    if (this.#bytes <= this.#capacity) return;
    const weighed = [...this.#slots].map(([name, slot]) => ({
      name,
      slot,
      weight: (slot.savings * this.#hits(name)) / slot.bytes,
    }));
    for (const { name, slot } of weighed.sort((a, b) => a.weight - b.weight)) {
      if (this.#bytes <= this.#capacity) break;
      this.#slots.delete(name);
      this.#bytes -= slot.bytes;
    }
  }

  #hits(key: string): number {
    const heat = this.#heat.get(key);
    return heat ? heat.hits * 2 ** ((heat.at - this.#clock) / HALF_LIFE) : 0;
  }
}
