import type { Reason } from './reasons.ts';
import type { ViewReport } from './view-report.ts';

/** What lakeskip did with one statement. Plain data: it survives `JSON.stringify`. */
export interface QueryReport {
  /** The statement as the user wrote it. */
  readonly sql: string;
  /** What DuckDB was given, if that differs. */
  readonly rewrittenSql?: string;
  /** Why the whole statement ran unchanged, if no scan was looked at. */
  readonly reason?: Reason;
  readonly scans: readonly ScanReport[];
  /** The array views that the statement made, read or was answered from. */
  readonly views?: readonly ViewReport[];
  readonly timings: Timings;
}

/** Milliseconds by phase. `execute` is 0 for `explain`, and ends for a stream when the stream opens. */
export interface Timings {
  readonly parse: number;
  readonly list: number;
  readonly lookup: number;
  readonly execute: number;
  readonly total: number;
}

/** Consecutive files in the order of the glob: the position of the first, and how many. */
export type FileRun = readonly [first: number, count: number];

export interface ScanReport {
  /** The reader call or quoted glob, as written. */
  readonly source: string;
  /** The counts are 0 where the lake was not listed, as when it has no index. */
  readonly totalFiles: number;
  /** Files handed to DuckDB, with those that are kept only for the schema. */
  readonly keptFiles: number;
  /** Present if some of the kept files cannot match, and are there only for the schema: how many, and why. */
  readonly keptForSchema?: { readonly files: number; readonly reason: Reason };
  /** Present if the scan was rewritten: the size of the lake, less that of what DuckDB is handed. */
  readonly skippedBytes?: number;
  /** Files that no index covers as they are now. They are always kept. */
  readonly staleFiles: number;
  /** The planner's forecast of `keptFiles`, before any lookup. */
  readonly estimatedFiles: number;
  /** The kept files' paths, in order. */
  readonly files: readonly string[];
  readonly keptRuns: readonly FileRun[];
  readonly staleRuns: readonly FileRun[];
  /** Those that were looked up come first, in the order of their lookups. */
  readonly clauses: readonly ClauseReport[];
  /**
   * Set when less than whole files are read: some of their row groups or splits, the materialized copy of their rows,
   * or an `index` that holds all that the scan needs.
   */
  readonly narrowed?: 'row-groups' | 'splits' | 'materialized' | 'index';
  /** How much is read, where the scan is `narrowed`. */
  readonly read?: AmountsRead;
  /** The files whose matching rows are read from a materialized copy or an index instead. They are not among `files`. */
  readonly copiedFiles?: readonly string[];
  /** Why nothing was skipped, if so. */
  readonly reason?: Reason;
  /** Damage and other trouble that cost speed. */
  readonly warnings: readonly Reason[];
}

/** What a narrowed scan hands to DuckDB, which may then read only some of the columns. */
export interface AmountsRead {
  /** Files of an index or of a materialized copy. */
  readonly parts: number;
  /** Of the Parquet files that are not read whole. Where a file's row groups differ in size, this is an estimate. */
  readonly rowGroups: number;
  /** Of the CSV and JSON files that are not read whole. */
  readonly splits: number;
  /** The size of all of those, and of the files that are read whole. */
  readonly bytes: number;
  /** The size of all the lake's files. */
  readonly totalBytes: number;
}

export interface ClauseReport {
  readonly sql: string;
  /** The columns that the clause reads. */
  readonly columns: readonly string[];
  /** What was consulted, such as `rows(user_id)`, `partitions` or `cache`. Absent if there is a `reason`. */
  readonly index?: string;
  readonly reason?: Reason;
  /** Files expected to be left, and really left, after this lookup and those before it. */
  readonly estimatedFiles?: number;
  readonly actualFiles?: number;
  readonly lookupMs?: number;
}
