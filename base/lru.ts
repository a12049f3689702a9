/** Is told of a cache's entries, so that it can bound several caches together. See `Memory`. */
export interface Ledger {
  add(entry: object, weight: number, evict: () => void): void;
  use(entry: object): void;
  remove(entry: object): void;
}

/** A map that forgets its least recently used entries once their total weight passes a bound. */
export class Lru<K, V> {
  readonly #entries = new Map<K, { value: V; weight: number }>();
  readonly #capacity: number;
  readonly #onEvict: ((value: V) => void) | undefined;
  readonly #ledger: Ledger | undefined;
  #weight = 0;

  constructor(capacity: number, onEvict?: (value: V) => void, ledger?: Ledger) {
    this.#capacity = capacity;
    this.#onEvict = onEvict;
    this.#ledger = ledger;
  }

  get(key: K): V | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    this.#ledger?.use(entry);
    return entry.value;
  }

  has(key: K): boolean {
    return this.#entries.has(key);
  }

  /** The newest entry stays even if it alone is over the bound, because its caller is about to use it. */
  set(key: K, value: V, weight = 1): V {
    this.delete(key);
    const entry = { value, weight };
    this.#entries.set(key, entry);
    this.#weight += weight;
    for (const oldest of this.#entries.keys()) {
      if (this.#weight <= this.#capacity || oldest === key) break;
      this.delete(oldest);
    }
    this.#ledger?.add(entry, weight, () => this.delete(key));
    return value;
  }

  delete(key: K): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.delete(key);
    this.#weight -= entry.weight;
    this.#ledger?.remove(entry);
    this.#onEvict?.(entry.value);
  }

  clear(): void {
    for (const key of this.#entries.keys()) this.delete(key);
  }
}
