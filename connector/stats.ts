import type { Reason, ReasonCode } from '../base/reasons.ts';
import type { QueryReport } from '../base/report.ts';

/** What one instance has done since it was wrapped. Plain data: it survives `JSON.stringify`. */
export interface Stats {
  /** Those that ran and gave a report. */
  readonly statements: number;
  /** Those among them in which a scan read less than it would have as written. */
  readonly narrowedStatements: number;
  /** Those that `readLimit` did not let run. */
  readonly refusedStatements: number;
  /** The files of the scans that were listed. A lake that has no index, or was not planned, adds nothing. */
  readonly totalFiles: number;
  readonly skippedFiles: number;
  readonly skippedBytes: number;
  /** How many statements had each reason, for themselves or for a scan, or as a warning. */
  readonly reasons: Readonly<Partial<Record<ReasonCode, number>>>;
  /** What the caches hold now. `lookups` has the listings, parsed statements and pieces of indexes. */
  readonly caches: { readonly lookups: CacheSize; readonly coverage: CacheSize };
}

export interface CacheSize {
  readonly entries: number;
  /** An estimate. */
  readonly bytes: number;
  readonly maxBytes: number;
}

/** The reasons of a statement and of its scans, with their warnings. */
export function reasonsIn({ reason, scans }: QueryReport): Reason[] {
  return [reason, ...scans.flatMap((scan) => [scan.reason, ...scan.warnings])].filter((one) => one !== undefined);
}

/** Adds up reports. It reads none of their lists of files, so its cost does not grow with the lake. */
export class Counts {
  readonly #sums = {
    ...{ statements: 0, narrowedStatements: 0, refusedStatements: 0 },
    ...{ totalFiles: 0, skippedFiles: 0, skippedBytes: 0 },
  };
  readonly #reasons: Partial<Record<ReasonCode, number>> = {};

  add(report: QueryReport): void {
    const sums = this.#sums;
    sums.statements++;
    if (report.scans.some(({ skippedBytes }) => skippedBytes !== undefined)) sums.narrowedStatements++;
    for (const { totalFiles, keptFiles, skippedBytes = 0 } of report.scans) {
      sums.totalFiles += totalFiles;
      sums.skippedFiles += totalFiles - keptFiles;
      sums.skippedBytes += skippedBytes;
    }
    for (const code of new Set(reasonsIn(report).map((reason) => reason.code)))
      this.#reasons[code] = (this.#reasons[code] ?? 0) + 1;
  }

  noteRefusal(): void {
    this.#sums.refusedStatements++;
  }

  read(): Omit<Stats, 'caches'> {
    return { ...this.#sums, reasons: { ...this.#reasons } };
  }
}
