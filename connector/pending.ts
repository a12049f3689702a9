import { DuckDBPendingResult, DuckDBPendingResultState, type DuckDBResult } from '@duckdb/node-api';
import { withoutExcerpt } from '../duckdb/failures.ts';

export interface Started {
  readonly pending: DuckDBPendingResult;
  readonly isRewritten: boolean;
}

/** The two ways to start a prepared statement, whose `start` must return before any plan could be made. */
interface Deferred {
  plan(): Promise<Started>;
  asWritten(): DuckDBPendingResult;
}

/**
 * A pending result whose errors quote no rewritten SQL. A deferred one is planned if its result is awaited at once.
 * If the caller first runs a task, perhaps in a loop that never yields, or does anything else, it starts as written.
 */
export class LakePendingResult extends DuckDBPendingResult {
  #state: Started | Deferred;
  #planning: Promise<Started> | undefined;

  constructor(state: Started | Deferred) {
    super(undefined as never, undefined as never);
    this.#state = state;
  }

  /** Starts it as written, unless it has started or is being planned. A failure waits for whoever asks for the result. */
  settle(): void {
    if (this.#planning || 'pending' in this.#state) return;
    try {
      this.#state = { pending: this.#state.asWritten(), isRewritten: false };
    } catch (error) {
      const fail = (): never => {
        throw error;
      };
      this.#state = { plan: fail, asWritten: fail };
    }
  }

  /** Has it planned and started in its turn, whether or not anyone awaits it. */
  queue(): this {
    this.#started().catch(() => undefined);
    return this;
  }

  override runTask(): DuckDBPendingResultState {
    if (this.#planning && 'plan' in this.#state) return DuckDBPendingResultState.NO_TASKS_AVAILABLE;
    if ('plan' in this.#state) this.#state = { pending: this.#state.asWritten(), isRewritten: false };
    try {
      return this.#state.pending.runTask();
    } catch (error) {
      throw this.#state.isRewritten ? withoutExcerpt(error) : error;
    }
  }

  override async runAllTasks(): Promise<void> {
    await this.#started();
    return super.runAllTasks();
  }

  override async getResult(): Promise<DuckDBResult> {
    const { pending, isRewritten } = await this.#started();
    return pending.getResult().catch((error: unknown) => {
      throw isRewritten ? withoutExcerpt(error) : error;
    });
  }

  override closeSync(): void {
    this.settle();
    if ('pending' in this.#state) this.#state.pending.closeSync();
  }

  async #started(): Promise<Started> {
    if ('pending' in this.#state) return this.#state;
    // Planning is a call like any other, and so settles every deferred result. This one must be marked before that.
    const { plan } = this.#state;
    this.#planning ??= Promise.resolve().then(plan);
    this.#state = await this.#planning;
    return this.#state;
  }
}

/**
 * The pending results of one instance that have not started yet. The driver's would have, and so would have fixed their
 * snapshot and their files. So they start before any other call can change those, and at the latest in the next turn.
 */
export class DeferredResults {
  readonly #waiting = new Set<LakePendingResult>();

  add(result: LakePendingResult): LakePendingResult {
    this.#waiting.add(result);
    setImmediate(() => this.startAll());
    return result;
  }

  startAll(): void {
    for (const result of this.#waiting) {
      this.#waiting.delete(result);
      result.settle();
    }
  }
}
