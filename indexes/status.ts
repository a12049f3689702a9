import type { Choice } from './build/choice.ts';
import type { IndexKind } from './kinds/index.ts';

/** The state of one source's indexes. Plain data: it survives `JSON.stringify`. */
export interface IndexStatus {
  readonly source: string;
  /** The folder that holds the indexes. Absent if there are none. */
  readonly location?: string;
  readonly totalFiles: number;
  readonly staleFiles: number;
  /** How far the index is behind the lake. Absent if no file is stale, or if there is no index. */
  readonly lag?: {
    /** When the oldest stale file arrived or last changed, in ISO 8601. */
    readonly since: string;
    /** The size of the stale files, which every query reads. */
    readonly bytes: number;
  };
  readonly dataBytes: number;
  readonly indexBytes: number;
  /** Superseded or abandoned files, which `vacuum` removes. */
  readonly garbageBytes: number;
  /** The entries of deleted or rewritten files that are still on disk, until a `refresh` with `purge`. Absent if none. */
  readonly unpurgedEntries?: number;
  readonly rows: number;
  readonly segments: number;
  readonly columns: readonly ColumnStatus[];
  /** Present when rare values are materialized. */
  readonly materialized?: { readonly values: number; readonly rows: number; readonly bytes: number };
  /** Damaged index files, data files that cannot be read, and columns that were left out. */
  readonly warnings: readonly string[];
  /** The commands worth running now, if any. */
  readonly advice: readonly string[];
  /** What `create` chose and why, when it was given no columns. */
  readonly choices?: readonly Choice[];
  /** For a folder with several indexes, or with some below it, the status of each. The other fields are then their sums. */
  readonly sources?: readonly IndexStatus[];
}

export interface ColumnStatus {
  readonly column: string;
  readonly kind: IndexKind;
  /** The columns of which this index holds a copy. Absent if there are none. */
  readonly include?: readonly string[];
  readonly bytes: number;
}

export function emptyStatus(source: string, warning: string): IndexStatus {
  const nothing = { totalFiles: 0, staleFiles: 0, dataBytes: 0, indexBytes: 0, garbageBytes: 0, rows: 0, segments: 0 };
  return { source, ...nothing, columns: [], warnings: [warning], advice: [] };
}
