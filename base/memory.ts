import { type Ledger, Lru } from './lru.ts';

/** A process that looks up keys takes about 230 MB for Node, DuckDB and garbage, so this keeps it below 300 MB. */
export const DEFAULT_MEMORY = 48 * 2 ** 20;

/** The bytes of an entry's key, and of its places in two maps. */
const ENTRY_BYTES = 300;

interface CacheShape<V> {
  /** The bytes of memory for each unit of the weights that `set` is given, such as for each character of a text. */
  readonly unitBytes?: number;
  /** The most of the budget that this cache may take. It is for entries that no lookup needs, since holds do not lift it. */
  readonly share?: number;
  readonly onEvict?: (value: V) => void;
}

interface Charge {
  readonly bytes: number;
  readonly evict: () => void;
  usedAt: number;
}

/**
 * One budget of bytes for many caches. When they pass it together, the entry that was used longest ago goes, whichever
 * cache it is in. Entries that are held stay, even if that passes the budget.
 */
export class Memory {
  readonly #budget: number;
  /** In the order of their last use. */
  readonly #charges = new Map<object, Charge>();
  /** In the order in which they began. */
  readonly #holds = new Set<{ readonly since: number; readonly onEnd: (() => void)[] }>();
  /** When the hold that ended last began. */
  #recentSince = Number.POSITIVE_INFINITY;
  /** Counts the uses of entries. */
  #clock = 0;
  #bytes = 0;

  constructor(budget = DEFAULT_MEMORY) {
    this.#budget = budget;
  }

  get size(): { entries: number; bytes: number; maxBytes: number } {
    return { entries: this.#charges.size, bytes: Math.round(this.#bytes), maxBytes: Math.round(this.#budget) };
  }

  /** A new cache whose entries count against the budget. */
  cache<K, V>({ unitBytes = 1, share, onEvict }: CacheShape<V> = {}): Lru<K, V> {
    const ledger: Ledger = {
      add: (entry, weight, evict) => this.#add(entry, ENTRY_BYTES + weight * unitBytes, evict),
      use: (entry) => this.#use(entry),
      remove: (entry) => this.#remove(entry),
    };
    return new Lru(share ? (share * this.#budget) / unitBytes : Number.POSITIVE_INFINITY, onEvict, ledger);
  }

  /**
   * Runs work, and until it has ended evicts no entry that was used since it began. That includes the entries that other
   * work uses meanwhile, so a hold should be short: the planning of one statement, or one slice of a merge.
   *
   * The entries then stay until other work has ended. Without that, a lake whose listing and roots are larger than the
   * budget would have them read anew for every query.
   */
  async hold<T>(work: () => Promise<T>): Promise<T> {
    const hold = { since: this.#clock, onEnd: [] as (() => void)[] };
    this.#holds.add(hold);
    try {
      return await work();
    } finally {
      this.#holds.delete(hold);
      for (const end of hold.onEnd) end();
      if (this.#clock > hold.since) {
        this.#recentSince = hold.since;
        this.#trim();
      }
    }
  }

  /** Calls back once all the holds that are open now have ended. */
  afterHolds(callback: () => void): void {
    let open = this.#holds.size;
    if (open === 0) callback();
    for (const { onEnd } of this.#holds) onEnd.push(() => --open === 0 && callback());
  }

  #add(entry: object, bytes: number, evict: () => void): void {
    // Outside any hold, only the new entry is sure to stay.
    if (this.#holds.size === 0) this.#recentSince = this.#clock;
    this.#charges.set(entry, { bytes, evict, usedAt: this.#clock++ });
    this.#bytes += bytes;
    this.#trim();
  }

  #use(entry: object): void {
    const charge = this.#charges.get(entry);
    if (!charge) return;
    charge.usedAt = this.#clock++;
    this.#charges.delete(entry);
    this.#charges.set(entry, charge);
  }

  #remove(entry: object): void {
    this.#bytes -= this.#charges.get(entry)?.bytes ?? 0;
    this.#charges.delete(entry);
  }

  #trim(): void {
    if (this.#bytes <= this.#budget) return;
    const [oldestHold] = this.#holds;
    const heldSince = Math.min(this.#recentSince, oldestHold?.since ?? Number.POSITIVE_INFINITY);
    for (const { usedAt, evict } of this.#charges.values()) {
      if (this.#bytes <= this.#budget || usedAt >= heldSince) break;
      evict();
    }
  }
}
