import { DuckDBPendingResult, DuckDBPendingResultState, type DuckDBResult } from '@duckdb/node-api';
import { withoutExcerpt } from './runner.ts';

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
 * A pending result whose errors quote no rewritten SQL. A deferred one is planned when its result is first awaited.
 * If the caller first runs a task, perhaps in a loop that never yields, or does what would change it, it starts as written.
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
    this.#planning ??= this.#state.plan();
    this.#state = await this.#planning;
    return this.#state;
  }
}
