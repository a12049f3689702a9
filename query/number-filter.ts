import { toRuns } from '../base/collections.ts';

/**
 * DuckDB makes a join of an IN with this many items or more, and the rows then come in any order, even on one thread:
 * `FROM 'large.parquet' WHERE k IN (1, 30, 90, 150, 400, 600)`. So a query that stands in for a scan must either
 * sort its rows after such a list, or do without one.
 */
export const JOINED_LIST = 5;

/** A test for these numbers that keeps the order of the rows. Its cost for a row grows with the gaps between them. */
export function amongRuns(column: string, ascending: readonly number[]): string {
  const runs = toRuns(ascending).map(([first, count]) => `${column} BETWEEN ${first} AND ${first + count - 1}`);
  return `(${runs.join(' OR ') || 'false'})`;
}
