import { DuckDBPendingResult, DuckDBPendingResultState, type DuckDBResult } from '@duckdb/node-api';
import { withoutExcerpt } from '../duckdb/failures.ts';

/** A pending result that DuckDB has started. Its errors quote no rewritten SQL, and it tells when it has ended. */
export class StartedResult extends DuckDBPendingResult {
  /** It is called for each way of ending, so perhaps twice, and it never rejects. */
  onEnd: ((hasSucceeded: boolean) => Promise<void>) | undefined;
  readonly #pending: DuckDBPendingResult;
  readonly #isRewritten: boolean;
  readonly #deferred: DeferredResults;

  constructor(pending: DuckDBPendingResult, isRewritten: boolean, deferred: DeferredResults) {
    super(undefined as never, undefined as never);
    this.#pending = pending;
    this.#isRewritten = isRewritten;
    this.#deferred = deferred;
  }

  override runTask(): DuckDBPendingResultState {
    this.#deferred.startAll();
    try {
      return this.#pending.runTask();
    } catch (error) {
      void this.onEnd?.(false);
      throw this.#isRewritten ? withoutExcerpt(error) : error;
    }
  }

  override async getResult(): Promise<DuckDBResult> {
    // A write commits here, and must not show to a statement that was started before this call.
    const earlier = this.#deferred.startAll();
    if (earlier) await earlier;
    let result: DuckDBResult | undefined;
    try {
      result = await this.#pending.getResult();
      return result;
    } catch (error) {
      throw this.#isRewritten ? withoutExcerpt(error) : error;
    } finally {
      await this.onEnd?.(result !== undefined);
    }
  }

  override closeSync(): void {
    this.#pending.closeSync();
    void this.onEnd?.(false);
  }
}

/** The two ways to start a prepared statement, whose `start` must return before any plan could be made. */
interface WaysToStart {
  plan(): Promise<StartedResult>;
  asWritten(): StartedResult;
}

/**
 * A pending result that has not started yet. It is planned if its result is awaited at once. If the caller first runs
 * a task, perhaps in a loop that never yields, or does anything else, it starts as written.
 */
export class DeferredResult extends DuckDBPendingResult {
  #ways: WaysToStart | undefined;
  #outcome: { readonly started: StartedResult } | { readonly failure: unknown } | undefined;
  #planning: Promise<void> | undefined;
  #wasPolledThisTurn = false;

  constructor(ways: WaysToStart) {
    super(undefined as never, undefined as never);
    this.#ways = ways;
  }

  /** Starts it as written, unless it has started or is being planned. A failure waits for whoever asks for the result. */
  settle(): void {
    const ways = this.#takeWays();
    try {
      if (ways) this.#outcome = { started: ways.asWritten() };
    } catch (failure) {
      this.#outcome = { failure };
    }
  }

  /** Has it planned and started in its turn, whether or not anyone awaits it. */
  queue(): this {
    this.#planning ??= this.#takeWays()
      ?.plan()
      .then(
        (started) => {
          this.#outcome = { started };
        },
        (failure: unknown) => {
          this.#outcome = { failure };
        },
      );
    return this;
  }

  override runTask(): DuckDBPendingResultState {
    this.settle();
    if (this.#outcome) return this.#started().runTask();
    // Its turn cannot come while the caller loops without yielding. `getResult` runs any tasks that are left, so such
    // a caller is sent on to that.
    if (this.#wasPolledThisTurn) return DuckDBPendingResultState.RESULT_READY;
    this.#wasPolledThisTurn = true;
    setImmediate(() => {
      this.#wasPolledThisTurn = false;
    });
    return DuckDBPendingResultState.NO_TASKS_AVAILABLE;
  }

  override async runAllTasks(): Promise<void> {
    await this.queue().#planning;
    return this.#started().runAllTasks();
  }

  override async getResult(): Promise<DuckDBResult> {
    if (!this.#outcome) await this.queue().#planning;
    return this.#started().getResult();
  }

  override closeSync(): void {
    this.settle();
    if (!this.#outcome) void this.#planning?.then(() => this.closeSync());
    else if ('started' in this.#outcome) this.#outcome.started.closeSync();
  }

  /** Only one way is ever taken. Planning is a call like any other, and so would otherwise settle this very result. */
  #takeWays(): WaysToStart | undefined {
    const ways = this.#ways;
    this.#ways = undefined;
    return ways;
  }

  #started(): StartedResult {
    if (this.#outcome && 'started' in this.#outcome) return this.#outcome.started;
    throw this.#outcome?.failure;
  }
}

/**
 * The pending results of one instance that have not started yet. The driver's would have, and so would have fixed their
 * snapshot. So they start before any later call can change it, and at the latest they begin to in the next turn.
 */
export class DeferredResults {
  /** One for each appender of the instance. It writes at once, and cannot be made to wait for a plan. */
  readonly appenders = new Set<symbol>();
  readonly #waiting = new Set<DeferredResult>();
  readonly #planning = new Set<Promise<unknown>>();

  add(result: DeferredResult): DeferredResult {
    this.#waiting.add(result);
    setImmediate(() => this.startAll());
    return result;
  }

  /** Makes later calls wait until this statement has been planned and started, or has failed. */
  holdBackCalls<T>(starting: Promise<T>): Promise<T> {
    const held = starting.finally(() => this.#planning.delete(held));
    this.#planning.add(held);
    return held;
  }

  /** Starts those that wait. If some are being planned, it returns what a call must await before it reaches DuckDB. */
  startAll(): Promise<unknown> | undefined {
    for (const result of this.#waiting) {
      this.#waiting.delete(result);
      result.settle();
    }
    return this.#planning.size > 0 ? Promise.allSettled(this.#planning) : undefined;
  }
}
