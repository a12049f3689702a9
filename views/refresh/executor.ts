import type { DuckDBConnection } from '@duckdb/node-api';
import type { ViewQuery } from '../bind.ts';
import type { Points } from './difference.ts';

/**
 * Joins the anchor's points in chunk `left` with the second table's in chunk `right`, and on with any further tables.
 * Its result, for the pairs that have an added point, belongs to the view's chunk `left`.
 */
export interface JoinTask {
  readonly left: number;
  readonly right: number;
}

/** One worker's share of a batch. No task needs another's result. */
export interface TaskGroup {
  readonly worker: number;
  readonly joins: readonly JoinTask[];
  /**
   * The view chunks that stage 2 of the plan gives this worker to merge. No executor acts on this: `applyBatch` merges
   * all partial rows itself.
   */
  readonly viewChunks: readonly number[];
}

export interface Job {
  readonly query: ViewQuery;
  readonly groups: readonly TaskGroup[];
  /** The batch's points, which are in temporary tables on `connection`. */
  readonly points: Points;
  /**
   * The temporary table to add the partial rows to. Its columns are a chunk, the keys, then the states. Rows with the
   * same keys need not be merged.
   */
  readonly target: string;
  readonly connection: DuckDBConnection;
  readonly signal: AbortSignal | undefined;
}

/** Runs the joins of a refresh. Reading the files and storing the view stay with the caller. */
export interface Executor {
  readonly workers: number;
  run(job: Job): Promise<void>;
}
