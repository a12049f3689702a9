import type { DuckDBType, DuckDBValue } from '@duckdb/node-api';
import { foldName } from '../base/quote.ts';
import type { Runtime } from '../connector/runtime.ts';
import type { Session } from '../connector/session.ts';
import type { Bound, Settings } from '../duckdb/engine.ts';

export type Values = DuckDBValue[] | Record<string, DuckDBValue>;
export type Types = DuckDBType[] | Record<string, DuckDBType | undefined>;

/** One statement on its way to DuckDB. */
export interface Request {
  readonly runtime: Runtime;
  readonly session: Session;
  /** By folded name, or by position from 1. */
  readonly parameters: ReadonlyMap<string, Bound>;
  /**
   * `run` has its whole result when the call returns, and `open` leaves a stream or pending result behind. `explain`
   * runs nothing. `side` is a query of lakeskip's own, for the other side of a join.
   */
  readonly mode: 'run' | 'open' | 'explain' | 'side';
  readonly signal: AbortSignal;
  /** For a prepared statement, the settings under which DuckDB parsed it. */
  readonly preparedUnder?: Settings | undefined;
  /** By `performance.now()`. Files that were listed after this are as current as the statement needs. */
  readonly startedAt: number;
}

/** Pairs values with types the way the driver does. */
export function parametersOf(values: Values | undefined, types: Types | undefined): Map<string, Bound> {
  if (Array.isArray(values)) {
    return new Map(
      values.map((value, index) => [
        String(index + 1),
        { value, type: Array.isArray(types) ? types[index] : undefined },
      ]),
    );
  }
  return new Map(
    Object.entries(values ?? {}).map(([name, value]) => [
      foldName(name),
      { value, type: Array.isArray(types) ? undefined : types?.[name] },
    ]),
  );
}
