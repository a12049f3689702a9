import { Bitmaps } from '../base/bitmap.ts';
import { at } from '../base/errors.ts';
import { foldName, pathList } from '../base/quote.ts';
import { reason } from '../base/reasons.ts';
import type { ScanReport } from '../base/report.ts';
import { LATE_FETCH_WORDS } from '../duckdb/quirks.ts';
import { hasBinaryStrings } from '../duckdb/settings.ts';
import { ConstantPlacer } from '../indexes/keys/constants.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import { copyPruner } from '../indexes/lookup/copies.ts';
import { coveringPruner, type Need } from '../indexes/lookup/covering.ts';
import { coveredPositions } from '../indexes/lookup/indexed-lake.ts';
import { unite } from '../planner/coverage.ts';
import { mentions, mindsOrder, namesStruct } from '../sql/document.ts';
import { fieldsOf } from '../sql/expr.ts';
import { readsOf } from '../sql/read-columns.ts';
import { hasParameter, type Replacement } from '../sql/splice.ts';
import type { Use } from '../sql/use.ts';
import type { StatementContext, UseContext } from './context.ts';
import { piecesFromIndex } from './from-index.ts';
import { needOf } from './need.ts';
import type { OpenScan } from './open-scan.ts';
import { allowsPieces, type Leeway, piecesFor } from './pieces.ts';
import { planUse } from './plan-use.ts';
import { readerCasts } from './reader-casts.ts';
import { idleScan, narrowedScan, wholeScan } from './scan-report.ts';
import type { UsePlan } from './use-search.ts';

export interface ScanPlan {
  /** What stands in the scan's place, and the data files that this opens. Absent if the scan stays as it is. */
  readonly narrowing?: { readonly replacement: Replacement; readonly paths: readonly string[] };
  readonly report: ScanReport;
}

/** A list that spares less than this share of the files takes longer to parse than it saves. */
const MIN_SKIPPED_SHARE = 0.1;
const MANY_FILES = 1_000;

/** Decides what one scan reads: the union of what its uses need. */
export function planScan(scan: OpenScan, context: StatementContext): Promise<ScanPlan> {
  const { site, lake } = scan;
  const uses = context.uses.filter((use) => use.site === site);
  const casts = readerCasts(scan, uses, context);
  if (casts === 'compares') {
    const why = reason('unsupported-clause', 'DuckDB may cast the text of a CSV field, and not its value');
    return Promise.resolve({ report: { ...idleScan(scan, [], undefined), reason: why } });
  }
  const mayWrap = casts === 'none' && mayBecomeQuery(scan, context);
  const hasCopies = lake.groups.some(({ segment }) => segment?.copies?.blobs);
  const mayCopy = mayWrap && hasCopies && lake.derived.size === 0 && uses.length === 1;
  const need = uses.length === 1 && casts === 'none' ? needOf(scan, at(uses, 0), context) : undefined;
  const substitutes = [...(mayCopy ? [copyPruner] : []), ...(need ? [coveringPruner(need)] : [])];
  return Bitmaps.during(async (bitmaps) => {
    const useContext = { ...context, scan, lookups: lookupsFor(scan, context), bitmaps, substitutes };
    const plans: UsePlan[] = [];
    for (const use of uses) plans.push(await planUse(use, useContext));
    const idle = plans.find(({ isNarrowed }) => !isNarrowed);
    if (idle || plans.length === 0) return { report: idleScan(scan, plans, idle) };
    return narrow(plans, mayWrap, need, useContext);
  });
}

/** A query in the scan's place has no virtual columns, and cannot stand for a parameter. */
function mayBecomeQuery({ site, lake }: OpenScan, { statement, catalog }: StatementContext): boolean {
  // Splits give the real column that the option `filename = true` adds.
  const virtual =
    lake.pinnedScan && lake.derived.has('filename') ? ['file_row_number'] : ['filename', 'file_row_number'];
  return allowsPieces(lake) && !hasParameter(site) && !mentions(statement, catalog, virtual);
}

function lookupsFor({ trouble }: OpenScan, { request, snapshot }: StatementContext): LookupContext {
  const { engine, blobs, hotParts, roots, copiedValues, options } = request.runtime;
  const { settings, mirror } = snapshot;
  return {
    ...{ engine, blobs, hotParts, roots, copiedValues, settings },
    lease: { settings: mirror, signal: request.signal },
    binaryStrings: hasBinaryStrings(settings),
    placer: new ConstantPlacer((sql, parameters) => engine.rows(sql, parameters, { settings: mirror })),
    exhaustive: options.strategy === 'tightest',
    warn: (warning) => trouble.warn(warning),
  };
}

/** Turns the uses' coverages into pieces of files where that pays, and else into a list of whole files. */
async function narrow(
  plans: readonly UsePlan[],
  mayWrap: boolean,
  need: Need | undefined,
  context: UseContext,
): Promise<ScanPlan> {
  const { scan, lookups, bitmaps, statement, catalog } = context;
  const { lake } = scan;
  const pathsAt = (positions: readonly number[]): string[] => positions.map((file) => at(lake.listing.paths, file));
  const coverage = plans.map((plan) => plan.coverage).reduce((a, b) => unite(a, b, lake.groups, bitmaps));
  const wanted = coveredPositions(lake, coverage);
  // A guard is a test on the clock. If it fails at run time, the scan reads the whole glob with the list's options.
  const guards = [...new Set(plans.flatMap((plan) => plan.guards))];

  const leeway = leewayOf(context);
  const fromIndex = need && (await piecesFromIndex(lake, coverage, guards, need, lookups, leeway));
  const pieces =
    fromIndex ??
    (mayWrap && guards.length === 0 ? await piecesFor(lake, coverage, wanted, lookups, leeway) : undefined);
  if (pieces) {
    return {
      narrowing: { replacement: { kind: 'query', sql: pieces.sql }, paths: pathsAt(pieces.positions) },
      report: narrowedScan(scan, plans, { opened: pieces.positions, wanted, why: pieces.why, pieces }),
    };
  }

  const mayMistype = mayMistypeBounds(plans, context);
  const readsStructs = namesStruct(statement, catalog, lake.columns);
  const { positions, options, why } = lake.restrict(wanted, {
    readsStructs,
    mayMistype,
    mayReadAll: guards.length > 0,
  });
  const opened = [...new Set(positions)];
  const total = lake.listing.files.length;
  const isSlight = !lookups.exhaustive && total > MANY_FILES && total - positions.length < MIN_SKIPPED_SHARE * total;
  if (opened.length === total || isSlight) return { report: wholeScan(scan, plans, { opened, wanted, why }) };
  const list = pathList(pathsAt(positions));
  return {
    narrowing: {
      replacement: { kind: 'files', list, options, guards, replacesList: scan.isList },
      paths: pathsAt(opened),
    },
    report: narrowedScan(scan, plans, { opened, wanted, why, pieces }),
  };
}

/** DuckDB uses a column's bounds for filters, groups, sorts and joins alike, so any reading of it counts. */
function mayMistypeBounds(
  plans: readonly UsePlan[],
  { scan: { site, lake }, statement, catalog }: UseContext,
): boolean {
  const filtersPaths = ({ id, filters, blocked = [] }: Use): boolean =>
    [...filters.map(({ expr }) => expr), ...blocked]
      .flatMap(fieldsOf)
      .some(({ use, path }) => use === id && lake.derived.has(foldName(at(path, 0))));
  if (lake.mistypable.size === 0 || !plans.some(({ use }) => filtersPaths(use))) return false;
  const { columns } = readsOf(site, lake.columns, statement, catalog.functions) ?? lake;
  return columns.some(({ name }) => lake.mistypable.has(foldName(name)));
}

function leewayOf({ scan, snapshot, statement, catalog }: UseContext): Leeway {
  return {
    // One thread feeds a scan's rows to an aggregate or a sort in order, but not the branches of a UNION ALL.
    mayUnite: snapshot.settings.threads !== '1' || !mindsOrder(statement, catalog),
    mayIndexFiles: scan.lake.reader.format !== 'parquet' || !mentions(statement, catalog, LATE_FETCH_WORDS),
    // A statement that may stop early is better served one piece after the other.
    readsAtOnce: snapshot.settings.threads !== '1' && !mentions(statement, catalog, ['limit', 'fetch']),
  };
}
