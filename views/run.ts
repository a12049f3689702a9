import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { rowsOf } from '../duckdb/engine.ts';
import { describe } from '../lake/reading/scans.ts';
import type { ColumnText } from '../sql/data-type.ts';

/** Runs work on the connection that the caller chose: the user's own, or a private one with a view's settings. */
export type OnConnection = <T>(work: (connection: DuckDBConnection) => Promise<T>) => Promise<T>;

/** Runs one statement and reads every row. */
export type RunSql = (sql: string) => Promise<DuckDBValue[][]>;

export function runOn(on: OnConnection): RunSql {
  return (sql) => on((connection) => rowsOf(connection, sql));
}

/** A column in the form that a view's descriptor stores. */
export interface Column {
  readonly name: string;
  readonly type: string;
}

export function asColumns(columns: readonly ColumnText[]): Column[] {
  return columns.map(([name, type]) => ({ name, type }));
}

export async function columnsOfSelect(on: OnConnection, select: string): Promise<Column[]> {
  return asColumns(await on((connection) => describe(connection, select)));
}
