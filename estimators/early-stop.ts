import { sum } from '../base/collections.ts';
import type { Remainder } from './forecast.ts';

/** What DuckDB takes, in milliseconds, to find one file of a glob or to parse one of a list, even if it never opens it. */
export const LISTING_COST = 0.01;
/** Other threads have opened about this many more matching files by the time that a LIMIT is filled. */
const READ_AHEAD = 2;
/** A guess at the share of rows that pass a condition of which no index knows. */
const UNKNOWN_SELECTIVITY = 0.1;

/** A LIMIT without an ORDER BY, which ends a scan as soon as it is filled. */
export interface EarlyStop {
  readonly rows: number;
  /** How many of the scan's conditions the forecasts leave out. */
  readonly unknownConditions: number;
}

/** The share of its files that a scan reads before it stops, if the matches are spread evenly over the list. */
export function shareRead({ rows, unknownConditions }: EarlyStop, matches: readonly Remainder[]): number {
  const found = sum(matches, (some) => some.rows ?? some.files) * UNKNOWN_SELECTIVITY ** unknownConditions;
  const files = sum(matches, (some) => some.files);
  return found > 0 && files > 0 ? Math.min(1, rows / found + READ_AHEAD / files) : 1;
}

/** The time for a scan that reads only a share of its files, given the time for all of them. */
export function stoppedCost(cost: number, files: number, share: number): number {
  return share * cost + (1 - share) * Math.min(cost, files * LISTING_COST);
}
