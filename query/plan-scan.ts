import { Bitmaps } from '../base/bitmap.ts';
import { sum, toRuns } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { pathList } from '../base/quote.ts';
import { type Reason, reason } from '../base/reasons.ts';
import type { FileRun, ScanReport } from '../base/report.ts';
import { hasBinaryStrings } from '../duckdb/settings.ts';
import { ConstantPlacer } from '../indexes/keys/constants.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import { coveredPositions } from '../indexes/lookup/indexed-lake.ts';
import { unite } from '../planner/coverage.ts';
import { mentions, mindsOrder, namesStruct, type Site } from '../sql/document.ts';
import { hasParameter, type Replacement } from '../sql/splice.ts';
import type { JoinContext } from './join-keys.ts';
import type { OpenScan } from './open-scan.ts';
import { allowsPieces, type Leeway, piecesFor } from './pieces.ts';
import { planUse, type UsePlan } from './plan-use.ts';

export interface ScanPlan {
  readonly report: ScanReport;
  readonly replacement?: Replacement | undefined;
}

/** A list that spares less than this share of the files takes longer to parse than it saves. */
const MIN_SKIPPED_SHARE = 0.1;
const MANY_FILES = 1_000;
/** Below these, DuckDB 2.0 fetches columns late, and then fails on a filter on `file_index`. */
const PICKS_ROWS = ['limit', 'fetch', 'sample', 'tablesample', 'over'];

export function unlistedScan({ source }: Site, why: Reason, warnings: readonly Reason[] = []): ScanReport {
  return {
    source,
    totalFiles: 0,
    keptFiles: 0,
    staleFiles: 0,
    estimatedFiles: 0,
    files: [],
    keptRuns: [],
    staleRuns: [],
    clauses: [],
    reason: why,
    warnings,
  };
}

const staleRunsOf = new WeakMap<IndexedLake, readonly FileRun[]>();

/** The report of a scan that keeps every file. It takes no time for each file. */
export function wholeScan({ site, lake, warnings }: OpenScan, why: Reason): ScanReport {
  const total = lake.listing.files.length;
  const staleRuns = staleRunsOf.get(lake) ?? toRuns(lake.stale);
  staleRunsOf.set(lake, staleRuns);
  const counts = { totalFiles: total, keptFiles: total, staleFiles: lake.stale.length, estimatedFiles: total };
  const distinct = [...new Map(warnings.map((warning) => [warning.detail, warning])).values()];
  return {
    ...unlistedScan(site, why, distinct),
    ...counts,
    files: lake.listing.paths,
    keptRuns: [[0, total]],
    staleRuns,
  };
}

/** Decides what one scan reads: the union of what its uses need. */
export function planScan(scan: OpenScan, context: JoinContext & { startChecks(): void }): Promise<ScanPlan> {
  const { site, lake } = scan;
  const { request, snapshot, statement, catalog } = context;
  const { engine, blobs, hotParts, roots, copiedValues, options } = request.runtime;
  const lease = { settings: snapshot.mirror, signal: request.signal };
  const lookups: LookupContext = {
    ...{ engine, blobs, hotParts, roots, copiedValues, lease, settings: snapshot.settings },
    binaryStrings: hasBinaryStrings(snapshot.settings),
    placer: new ConstantPlacer((sql, parameters) => engine.rows(sql, parameters, { settings: snapshot.mirror })),
    exhaustive: options.strategy === 'tightest',
    warn: (warning) => scan.warnings.push(warning),
  };
  // A query in the scan's place has no virtual columns, and cannot stand for a parameter.
  const mayWrap =
    allowsPieces(lake) && !hasParameter(site) && !mentions(statement, catalog, ['filename', 'file_row_number']);
  const mayCopy = mayWrap && lake.derived.size === 0 && lake.groups.some(({ segment }) => segment?.copies?.blobs);

  const uses = context.uses.filter((use) => use.site === site);

  return Bitmaps.during(async (bitmaps) => {
    const plans: UsePlan[] = [];
    for (const use of uses)
      plans.push(await planUse(use, { ...context, scan, lookups, bitmaps, mayCopy: mayCopy && uses.length === 1 }));
    const clauses = plans.flatMap((plan) => plan.clauses);
    const estimatedFiles = Math.round(
      Math.min(
        lake.listing.files.length,
        sum(plans, (plan) => plan.estimatedFiles),
      ),
    );
    const unchanged = (why: Reason): ScanPlan => ({
      report: { ...wholeScan(scan, why), clauses, ...(plans.length > 0 ? { estimatedFiles } : {}) },
    });
    const idle = plans.findIndex((plan) => !plan.clauses.some(({ index }) => index));
    if (idle >= 0 || plans.length === 0) return unchanged(whyIdle(scan, plans[idle], uses[idle]?.blocked === true));

    const coverage = plans.map((plan) => plan.coverage).reduce((a, b) => unite(a, b, lake.groups, bitmaps));
    const guards = [...new Set(plans.flatMap((plan) => plan.guards))];
    const wanted = coveredPositions(lake, coverage);
    const pieces =
      mayWrap && guards.length === 0
        ? await piecesFor(lake, coverage, wanted, lookups, leewayOf(lake, context))
        : undefined;
    // If a guard fails, the original paths are read with these options, and must then be sampled as usual.
    const { positions, options: added } = pieces
      ? { ...pieces, options: {} }
      : lake.restrict(wanted, {
          readsStructs: namesStruct(statement, catalog, lake.columns),
          mayReadAll: guards.length > 0,
        });
    const total = lake.listing.files.length;
    const isSlight = !lookups.exhaustive && total > MANY_FILES && total - positions.length < MIN_SKIPPED_SHARE * total;
    if (!pieces && (new Set(positions).size === total || isSlight))
      return unchanged(reason(lake.stale.length > total / 2 ? 'stale-index' : 'all-files-match'));

    const distinct = [...new Set(positions)];
    const files = distinct.map((position) => at(lake.listing.paths, position));
    const { reason: _, ...whole } = wholeScan(scan, reason('all-files-match'));
    const report = {
      ...whole,
      clauses,
      estimatedFiles,
      files,
      keptFiles: files.length,
      keptRuns: toRuns(distinct),
      ...(pieces ? { narrowed: pieces.narrowed } : {}),
    };
    if (pieces) {
      const opened = new Set(positions);
      const copiedFiles = wanted
        .filter((position) => !opened.has(position))
        .map((position) => at(lake.listing.paths, position));
      return {
        report: copiedFiles.length > 0 ? { ...report, copiedFiles } : report,
        replacement: { kind: 'query', sql: pieces.sql },
      };
    }
    const list = pathList(positions.map((position) => at(lake.listing.paths, position)));
    return { report, replacement: { kind: 'files', list, options: added, guards, replacesList: scan.isList } };
  });
}

function leewayOf({ reader }: IndexedLake, { snapshot, statement, catalog }: JoinContext): Leeway {
  return {
    // One thread feeds a scan's rows to an aggregate or a sort in order, but not the branches of a UNION ALL.
    mayUnite: snapshot.settings.threads !== '1' || !mindsOrder(statement, catalog),
    mayIndexFiles: reader.format !== 'parquet' || !mentions(statement, catalog, PICKS_ROWS),
  };
}

function whyIdle({ lake, warnings, catalogs }: OpenScan, plan: UsePlan | undefined, isBlocked: boolean): Reason {
  const reasons = plan?.clauses.flatMap((clause) => clause.reason ?? []) ?? [];
  if (isBlocked && reasons.every(({ code }) => code === 'top-k-unbounded')) return reason('filter-blocked');
  if (reasons.length === 0) return reason('no-filter');
  if (lake.stale.length === lake.listing.files.length && catalogs.some(({ segments }) => segments.length > 0))
    return warnings[0] ?? reason('stale-index');
  return warnings[0] ?? reasons.find(({ code }) => code === 'not-worth-it') ?? at(reasons, 0);
}
