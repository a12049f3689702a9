import { sum, toRuns } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { type Reason, reason } from '../base/reasons.ts';
import type { FileRun, ScanReport } from '../base/report.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import type { Site } from '../sql/document.ts';
import type { BoundQuery } from './analyse.ts';
import type { OpenScan } from './open-scan.ts';
import type { Pieces } from './pieces.ts';
import { skippedBytesOf } from './skipped-bytes.ts';
import type { UsePlan } from './use-search.ts';

// Reports only tell what planning has decided. Nothing that decides may read one.

/** The report of a scan whose files were not listed. */
export function unplannedScan(site: Site, { scans, refusals }: BoundQuery): ScanReport {
  const catalogs = scans.find((scan) => scan.site === site)?.catalogs ?? [];
  const warnings = catalogs.flatMap(({ problems }) => problems.map((problem) => problem.reason));
  return {
    source: site.source,
    ...{ totalFiles: 0, keptFiles: 0, staleFiles: 0, estimatedFiles: 0 },
    ...{ files: [], keptRuns: [], staleRuns: [], clauses: [] },
    reason: refusals.get(site) ?? warnings[0] ?? reason('no-index'),
    warnings,
  };
}

const staleRunsOf = new WeakMap<IndexedLake, readonly FileRun[]>();

/** It takes no time for each file. */
function listedScan({ site, lake, trouble }: OpenScan, plans: readonly UsePlan[]): ScanReport {
  const total = lake.listing.files.length;
  const staleRuns = staleRunsOf.get(lake) ?? toRuns(lake.stale);
  staleRunsOf.set(lake, staleRuns);
  const estimated = plans.length > 0 ? sum(plans, (plan) => plan.estimatedFiles) : total;
  return {
    source: site.source,
    totalFiles: total,
    keptFiles: total,
    staleFiles: lake.stale.length,
    estimatedFiles: Math.round(Math.min(total, estimated)),
    files: lake.listing.paths,
    keptRuns: [[0, total]],
    staleRuns,
    clauses: plans.flatMap((plan) => plan.clauses),
    warnings: [...new Map(trouble.warnings.map((warning) => [warning.detail, warning])).values()],
  };
}

/** The report of a scan that keeps every file, although its lookups ran. */
export function wholeScan(scan: OpenScan, plans: readonly UsePlan[], kept: Kept): ScanReport {
  const { stale, listing } = scan.lake;
  const why = reason(stale.length > listing.files.length / 2 ? 'stale-index' : 'all-files-match');
  const extra = keptForSchema(kept);
  return { ...listedScan(scan, plans), ...extra, reason: extra.keptForSchema?.reason ?? why };
}

/** The positions of the files that a scan opens and of those that may match, and why the two differ. */
interface Kept {
  readonly opened: readonly number[];
  readonly wanted: readonly number[];
  readonly why: string | undefined;
}

function keptForSchema({ opened, wanted, why }: Kept): Pick<ScanReport, 'keptForSchema'> {
  const isWanted = new Set(opened.length > 0 ? wanted : []);
  const files = sum(opened, (position) => Number(!isWanted.has(position)));
  return files > 0 ? { keptForSchema: { files, reason: reason('kept-for-schema', why || undefined) } } : {};
}

/** The report of a scan that has a use for which nothing was looked up, or no use at all. */
export function idleScan(scan: OpenScan, plans: readonly UsePlan[], idle: UsePlan | undefined): ScanReport {
  return { ...listedScan(scan, plans), reason: whyIdle(scan, idle) };
}

function whyIdle({ lake, trouble }: OpenScan, plan: UsePlan | undefined): Reason {
  const [warning] = trouble.warnings;
  const reasons = plan?.clauses.flatMap((clause) => clause.reason ?? []) ?? [];
  if (plan?.use.blocked && reasons.every(({ code }) => code === 'top-k-unbounded')) return reason('filter-blocked');
  if (reasons.length === 0) return reason('no-filter');
  if (lake.stale.length === lake.listing.files.length) return warning ?? reason('stale-index');
  return warning ?? reasons.find(({ code }) => code === 'not-worth-it') ?? at(reasons, 0);
}

/** The report of a scan that opens the files at these positions, for the rows of the `wanted` ones. */
export function narrowedScan(
  scan: OpenScan,
  plans: readonly UsePlan[],
  { opened, wanted, why, pieces }: Kept & { readonly pieces: Pieces | undefined },
): ScanReport {
  const pathOf = (position: number): string => at(scan.lake.listing.paths, position);
  const isOpened = new Set(pieces ? opened : []);
  const { paths } = scan.lake.listing;
  const isAllCopied = opened.length === 0 && wanted.length === paths.length;
  const copiedFiles = !pieces
    ? []
    : isAllCopied
      ? paths
      : wanted.filter((position) => !isOpened.has(position)).map(pathOf);
  return {
    ...listedScan(scan, plans),
    files: opened.map(pathOf),
    keptFiles: opened.length,
    keptRuns: toRuns(opened),
    skippedBytes: skippedBytesOf(scan.lake.listing, opened, pieces?.read),
    ...keptForSchema({ opened, wanted, why }),
    ...(pieces ? { narrowed: pieces.narrowed } : {}),
    ...(pieces?.read ? { read: pieces.read } : {}),
    ...(copiedFiles.length > 0 ? { copiedFiles } : {}),
  };
}
