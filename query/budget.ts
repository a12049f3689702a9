import { Refusal } from '../base/reasons.ts';
import type { PlanningOptions } from './request.ts';

/** The share of the plain statement's expected time that planning may spend. */
const SHARE = 0.08;
/**
 * A quick statement may spend this many milliseconds, which is enough to look into a short one. But that must be at most
 * this share of its time, or skipping could not win it back.
 */
const SMALL_MS = 2;
const SMALL_SHARE = 0.5;

/**
 * The one rule against being slower than plain DuckDB: planning spends at most a small share of what the plain statement
 * is expected to take, and stops when that is used up.
 *
 * Each step pays before it runs, and pays its estimate from `work.ts` rather than the time that it takes. So a busy
 * machine does not change the plan, and `explain` decides as a run does. Lookups are not paid from here: the planner
 * runs one only if it is expected to save more than it costs.
 */
export class Budget {
  readonly #isUnlimited: boolean;
  readonly #expected = new Map<object, number>();
  #total = 0;
  #spent = 0;

  constructor(strategy: PlanningOptions['strategy']) {
    this.#isUnlimited = strategy === 'tightest';
  }

  /** Sets the milliseconds that plain DuckDB is expected to take for one scan, in place of any earlier guess. */
  expect(scan: object, ms: number): void {
    this.#total += ms - (this.#expected.get(scan) ?? 0);
    this.#expected.set(scan, ms);
  }

  /** In milliseconds. */
  get left(): number {
    if (this.#isUnlimited) return Number.POSITIVE_INFINITY;
    return Math.max(SHARE * this.#total, Math.min(SMALL_MS, SMALL_SHARE * this.#total)) - this.#spent;
  }

  /** Pays for a step if it can, and tells whether the step may run. */
  pays(ms: number): boolean {
    if (ms > this.left) return false;
    this.#spent += ms;
    return true;
  }

  /** Counts work that is done already. */
  charge(ms: number): void {
    this.#spent += ms;
  }

  /** As `pays`, but throws a `Refusal` if the step may not run. */
  spend(ms: number): void {
    if (!this.pays(ms)) throw new Refusal('over-budget');
  }
}

export function isOverBudget(error: unknown): error is Refusal {
  return error instanceof Refusal && error.reason.code === 'over-budget';
}
