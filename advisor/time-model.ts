import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { occupiedBins } from '../estimators/bins.ts';
import { fileCost, lookupCost } from '../estimators/cost.ts';
import { rowCost } from '../estimators/parts.ts';
import { KINDS } from '../indexes/kinds/index.ts';
import { isRemote } from '../lake/paths/identity.ts';
import type { Measurements, PossibleIndex, Selectivity } from './measure.ts';
import { type LakeWorkload, type Scan, serves } from './workload.ts';

/** An index that a lake has, or is supposed to have for the sake of an estimate. */
export type HeldIndex = Pick<PossibleIndex, 'column' | 'kind' | 'floor'> & {
  readonly include?: readonly string[] | undefined;
};

const BUILD_MS_PER_ROW = 0.000_25;

/** Estimates how long one lake's part of a log takes, in milliseconds, with the planner's costs. */
export class TimeModel {
  readonly files: number;
  readonly bytes: number;
  readonly queries: number;
  readonly #rows: number;
  /** What a lookup can skip, which is files or splits, and the time of each. */
  readonly #units: { readonly count: number; readonly ms: number };
  readonly #openMs: number;
  readonly #readMs: number;
  readonly #scans: readonly (Omit<Scan, 'demands'> & { readonly demands: readonly Selectivity[] })[];

  constructor({ lake, scans, splits }: LakeWorkload, { rows, selectivities }: Measurements) {
    this.files = lake.listing.files.length;
    this.bytes = sum(lake.listing.files, ({ size }) => size);
    this.queries = sum(scans, ({ times }) => times);
    const remote = isRemote(at(lake.listing.paths, 0));
    const { open, read } = fileCost({ format: lake.reader.format, remote }, this.bytes / this.files);
    this.#rows = rows;
    const count = splits ?? this.files;
    this.#units = { count, ms: (this.files * (open + read)) / count };
    this.#openMs = open;
    this.#readMs = read;
    this.#scans = scans.map(({ times, reads }, number) => ({
      times,
      reads,
      demands: at(selectivities, number).toSorted((a, b) => a.rows - b.rows),
    }));
  }

  /** The time of all the queries, if the lake had these indexes. */
  logMs(held: readonly HeldIndex[]): number {
    return sum(
      this.#scans,
      ({ times, demands, reads }) =>
        times * Math.min(this.#scanMs(demands, held), ...held.map((index) => this.#coveredMs(index, demands, reads))),
    );
  }

  /** The time of all the queries without any index, if the same data were in this many files. */
  compactedMs(toFiles: number): number {
    return this.queries * (toFiles * this.#openMs + this.files * this.#readMs);
  }

  /** The time to build one index, where this many are built together and share the reading of the lake. */
  buildMs(together: number): number {
    return (2 * this.files * (this.#openMs + this.#readMs)) / together + this.#rows * BUILD_MS_PER_ROW;
  }

  /** The time of one scan that reads only this index. It is infinite unless that includes all the columns. */
  #coveredMs({ column, include }: HeldIndex, demands: readonly Selectivity[], reads: Scan['reads']): number {
    if (!include || !reads?.every((read) => read.column === column || include.includes(read.column))) return Infinity;
    const shares = demands.filter((demand) => demand.column === column && demand.needs !== 'first-rows');
    const entries = this.#rows * Math.min(1, ...shares.map(({ rows }) => rows));
    return lookupMs(1) + entries * rowCost(reads.map(({ codec }) => codec.stored));
  }

  /**
   * The time of one scan with its lookups, taking columns to be independent. Like the planner, it looks up the most
   * selective demands first, and stops where the total is least.
   */
  #scanMs(demands: readonly Selectivity[], held: readonly HeldIndex[]): number {
    const { count: files, ms: fileMs } = this.#units;
    let bestMs = files * fileMs;
    let lookupsMs = 0;
    // Indexes of rows intersect row by row, but never leave more files than the best of them does alone.
    let rowShare = 1;
    let bestAlone = 1;
    // Indexes of files can only intersect whole files.
    let fileShare = 1;
    for (const demand of demands) {
      const serving = held.filter(({ column, kind }) => column === demand.column && serves(kind, demand));
      if (serving.length === 0) continue;
      const kept = Math.max(demand.files, Math.min(...serving.map(({ floor }) => floor)));
      if (serving.some(({ kind }) => KINDS[kind].entry === 'row')) {
        lookupsMs += lookupMs(demand.rows * this.#rows);
        rowShare *= demand.rows;
        bestAlone = Math.min(bestAlone, kept);
      } else {
        lookupsMs += lookupMs(kept * files);
        fileShare *= kept;
      }
      const filesByRows = Math.min(bestAlone * files, occupiedBins(rowShare * this.#rows, files));
      bestMs = Math.min(bestMs, lookupsMs + Math.max(1, fileShare * filesByRows) * fileMs);
    }
    return bestMs;
  }
}

function lookupMs(entries: number): number {
  return lookupCost({
    parts: 1,
    fetches: 0,
    fetchedBytes: 0,
    entriesRead: entries,
    entriesReturned: entries,
    evaluates: false,
    way: 'statement',
  });
}
