import { at } from '../../base/errors.ts';
import { type Assignment, type ChunkJoin, DEFAULT_COSTS, type Problem, type UnitCosts } from './model.ts';

interface Holding {
  readonly size: number;
  readonly home: number | undefined;
  /** For each worker, how many of its joins read the chunk. */
  readonly readers: number[];
}

/**
 * Each worker's transfer and compute time under a partial assignment. A chunk is sent to a worker once, however many
 * joins read it there, and its sender pays. Transfer and compute overlap, so a worker's time is the larger.
 */
export class Ledger {
  /** Transfer times by worker, then compute times. */
  readonly #loads: Float64Array;
  readonly #workers: number;
  readonly #costs: UnitCosts;
  readonly #holdings = new Map<string, Holding>();
  readonly #inputs: readonly (readonly Holding[])[];
  readonly #joins: readonly ChunkJoin[];

  constructor({ workers, chunks, joins, costs = DEFAULT_COSTS }: Problem) {
    this.#loads = new Float64Array(2 * workers);
    this.#workers = workers;
    this.#costs = costs;
    this.#joins = joins;
    const holding = (id: string): Holding => {
      const chunk = chunks.get(id);
      if (!chunk) throw new RangeError(`a join reads the unknown chunk ${id}`);
      const held = this.#holdings.get(id) ?? { size: chunk.size, home: chunk.home, readers: Array(workers).fill(0) };
      this.#holdings.set(id, held);
      return held;
    };
    this.#inputs = joins.map(({ left, right }) => [holding(left), holding(right)]);
  }

  /** Adds a join at a worker, or with `sign` -1 takes it back. */
  join(join: number, worker: number, sign: 1 | -1): void {
    this.#add(this.#workers + worker, sign * at(this.#joins, join).work * this.#costs.cpu);
    for (const { size, home, readers } of at(this.#inputs, join)) {
      const before = at(readers, worker);
      readers[worker] = before + sign;
      if (home !== worker && before === (sign > 0 ? 0 : 1))
        this.#add(home ?? worker, sign * size * this.#costs.network);
    }
  }

  /** Adds the merge at worker `to` of the result of a join at worker `from`, or takes it back. */
  merge(join: number, from: number, to: number, sign: 1 | -1): void {
    const result = sign * at(this.#joins, join).result;
    this.#add(this.#workers + to, result * this.#costs.cpu);
    if (from !== to) this.#add(from, result * this.#costs.network);
  }

  /** The workers that have the chunk once the joins have run. */
  replicas(chunk: string): number[] {
    const held = this.#holdings.get(chunk);
    return held?.readers.flatMap((readers, worker) => (readers > 0 || worker === held.home ? [worker] : [])) ?? [];
  }

  get busiest(): number {
    return Math.max(...this.#loads);
  }

  /**
   * The sum of the loads' sixth powers, which the search minimises. `busiest` would not do, because it scores all moves
   * alike that leave the busiest worker alone.
   */
  get strain(): number {
    let total = 0;
    for (const load of this.#loads) {
      const cube = load * load * load;
      total += cube * cube;
    }
    return total;
  }

  #add(load: number, time: number): void {
    this.#loads[load] = at(this.#loads, load) + time;
  }
}

/** The busiest worker's time under any assignment. */
export function costOf(problem: Problem, { joins, views }: Assignment): number {
  const ledger = new Ledger(problem);
  for (const [join, { view }] of problem.joins.entries()) {
    const worker = at(joins, join);
    ledger.join(join, worker, 1);
    ledger.merge(join, worker, views.get(view) ?? worker, 1);
  }
  return ledger.busiest;
}
