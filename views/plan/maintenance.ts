// The three-stage heuristic of "Incremental View Maintenance over Array Data" (Zhao, Rusu, Dong, Wu and Nugent). Only
// its assignment of joins is carried out. Stages 2 and 3 place chunks in a model, as docs/array-views.md explains.
import { groupBy, sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { costOf, Ledger } from './ledger.ts';
import { type Assignment, type Plan, type Problem, weightOf } from './model.ts';

const IMPROVEMENT_ROUNDS = 6;
/** How far above an even share of the window's work a worker's chunks may be. */
const HOME_HEADROOM = 1.1;

/** Assigns a batch's joins, then its view chunks, then the array chunks, so that the busiest worker has least to do. */
export function planMaintenance(problem: Problem): Plan {
  if (!Number.isInteger(problem.workers) || problem.workers < 1)
    throw new RangeError('a plan needs at least one worker');
  const search = new Search(problem);
  search.assignJoins();
  search.assignViews();
  for (let round = 0; round < IMPROVEMENT_ROUNDS && search.improve(); round++);
  const assignment = { joins: search.joins, views: search.views };
  return { ...assignment, homes: assignHomes(problem, assignment, search.ledger), cost: costOf(problem, assignment) };
}

class Search {
  readonly ledger: Ledger;
  readonly joins: number[];
  readonly views: Map<string, number>;
  readonly #workers: number;
  /** The joins of each view chunk, the chunks with the most work first. */
  readonly #byView: [string, number[]][];

  constructor(problem: Problem) {
    this.ledger = new Ledger(problem);
    this.joins = problem.joins.map(() => 0);
    this.views = new Map(problem.views);
    this.#workers = problem.workers;
    const work = (joins: number[]): number => sum(joins, (join) => at(problem.joins, join).work);
    this.#byView = [...groupBy(problem.joins.keys(), (join) => at(problem.joins, join).view)].sort(
      ([, a], [, b]) => work(b) - work(a),
    );
  }

  /** Stage 1: each join goes where it strains the workers least, given the chunks that earlier joins have sent. */
  assignJoins(): void {
    for (const join of this.#byView.flatMap(([, joins]) => joins)) {
      this.joins[join] = this.#place(0, (worker, sign) => this.ledger.join(join, worker, sign));
    }
  }

  /** Stage 2: each view chunk goes where sending and merging its partial results strains the workers least. */
  assignViews(): void {
    for (const [view, joins] of this.#byView) {
      this.views.set(
        view,
        this.#place(this.views.get(view) ?? 0, (worker, sign) => this.#merge(joins, worker, sign)),
      );
    }
  }

  /**
   * Not in the paper: the first stage cannot see what the second will cost, so this revisits both. It moves single
   * joins, single view chunks, and view chunks with all their joins, and says whether that helped.
   */
  improve(): boolean {
    const before = this.ledger.strain;
    for (const [view, joins] of this.#byView) {
      let home = this.views.get(view) ?? 0;
      const apart = (sign: 1 | -1): void => {
        for (const join of joins) this.#run(join, at(this.joins, join), home, sign);
      };
      const together = (worker: number, sign: 1 | -1): void => {
        for (const join of joins) this.#run(join, worker, worker, sign);
      };
      const strain = this.ledger.strain;
      apart(-1);
      const worker = this.#place(home, together);
      if (this.ledger.strain < strain) {
        home = worker;
        for (const join of joins) this.joins[join] = worker;
      } else {
        together(worker, -1);
        apart(1);
      }

      for (const join of joins) {
        this.#run(join, at(this.joins, join), home, -1);
        this.joins[join] = this.#place(at(this.joins, join), (other, sign) => this.#run(join, other, home, sign));
      }
      this.#merge(joins, home, -1);
      this.views.set(
        view,
        this.#place(home, (other, sign) => this.#merge(joins, other, sign)),
      );
    }
    return this.ledger.strain < before * 0.999;
  }

  #run(join: number, worker: number, viewWorker: number, sign: 1 | -1): void {
    this.ledger.join(join, worker, sign);
    this.ledger.merge(join, worker, viewWorker, sign);
  }

  #merge(joins: readonly number[], worker: number, sign: 1 | -1): void {
    for (const join of joins) this.ledger.merge(join, at(this.joins, join), worker, sign);
  }

  /** Tries a step at each worker, and takes it where the strain is least. In a tie, `preferred` wins. */
  #place(preferred: number, step: (worker: number, sign: 1 | -1) => void): number {
    let [best, least] = [preferred, Infinity];
    for (let turn = 0; turn < this.#workers; turn++) {
      const worker = (preferred + turn) % this.#workers;
      step(worker, 1);
      const { strain } = this.ledger;
      if (strain < least) [best, least] = [worker, strain];
      step(worker, -1);
    }
    step(best, 1);
    return best;
  }
}

/**
 * Stage 3: each array chunk stays with the view chunks that it has fed most over the window, unless that worker has
 * its share of the work already. It can only stay where the joins have put a copy, so moving it is free.
 */
function assignHomes(
  { workers, chunks, joins, window }: Problem,
  { views }: Assignment,
  ledger: Ledger,
): Map<string, number> {
  const demands = new Map<string, { work: number; scores: number[] }>();
  for (const [age, batch] of [joins, ...window].entries()) {
    for (const { left, right, view, work } of batch) {
      const worker = views.get(view);
      for (const id of [left, right]) {
        const demand = demands.get(id) ?? { work: 0, scores: Array(workers).fill(0) };
        demand.work += (weightOf(age) * work) / 2;
        if (worker !== undefined) demand.scores[worker] += weightOf(age) * (chunks.get(id)?.size ?? 0);
        demands.set(id, demand);
      }
    }
  }

  const homes = new Map<string, number>();
  const loads: number[] = Array(workers).fill(0);
  const settle = (id: string, worker: number): void => {
    homes.set(id, worker);
    loads[worker] = at(loads, worker) + (demands.get(id)?.work ?? 0);
  };
  for (const [id, { home }] of chunks) if (home !== undefined && ledger.replicas(id).length <= 1) settle(id, home);

  const limit = (HOME_HEADROOM * sum(demands.values(), ({ work }) => work)) / workers;
  const candidates = [...demands].flatMap(([id, { work, scores }]) =>
    ledger.replicas(id).map((worker) => ({ id, worker, work, score: at(scores, worker) })),
  );
  for (const { id, worker, work } of candidates.sort((a, b) => b.score - a.score)) {
    if (!homes.has(id) && at(loads, worker) + work <= limit) settle(id, worker);
  }
  for (const id of demands.keys()) {
    const [idlest] = ledger.replicas(id).sort((a, b) => at(loads, a) - at(loads, b));
    if (!homes.has(id) && idlest !== undefined) settle(id, idlest);
  }
  return homes;
}
