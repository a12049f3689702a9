import { sum } from '../base/collections.ts';
import { type Reason, Refusal, reason } from '../base/reasons.ts';
import type { ScanReport, Timings } from '../base/report.ts';
import type { Bound } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import { UNTESTED_DUCKDB } from '../duckdb/version.ts';
import { mentions, type Site } from '../sql/document.ts';
import { LIMITS } from '../sql/limits.ts';
import { type PlannedQuery, plannedQuery } from '../sql/planned-query.ts';
import { editsOf, type Replacement } from '../sql/splice.ts';
import { splice } from '../sql/statements.ts';
import { hasQuoteInComment, hasWideSpace } from '../sql/tokens.ts';
import {
  type BoundQuery,
  type FilteredScans,
  findFilters,
  findScans,
  isIndexed,
  isSmall,
  openScans,
} from './analyse.ts';
import { Budget, isOverBudget } from './budget.ts';
import { Checks } from './checks.ts';
import type { StatementContext } from './context.ts';
import { type Effects, effectsOf } from './effects.ts';
import { requireAllowedSide } from './file-count.ts';
import { glance } from './glance.ts';
import { Isolation } from './isolation.ts';
import { MacroCheck } from './macro-check.ts';
import { whyNoScan } from './may-read.ts';
import type { OpenScan } from './open-scan.ts';
import { planScan, type ScanPlan } from './plan-scan.ts';
import { type Request, sideRequest } from './request.ts';
import { respell } from './respell.ts';
import { idleScan, unplannedScan } from './scan-report.ts';
import { fullScanCost, itemsIn } from './work.ts';

export interface StatementPlan {
  /** Absent if the statement runs as written. */
  readonly rewritten?: string | undefined;
  /** For each scan that was narrowed, the paths of the data files that it opens. */
  readonly keptPaths?: ReadonlyMap<Site, readonly string[]>;
  /** Known only for a statement that was rewritten. */
  readonly effects?: Effects;
  /** To be ended once the statement has run. */
  readonly isolation?: Isolation;
  /** The rest is for the report. */
  readonly reason?: Reason | undefined;
  readonly scans: readonly ScanReport[];
  readonly timings: Pick<Timings, 'parse' | 'list' | 'lookup'>;
}

/**
 * Why a plan is void. Files or definitions have `changed` under it; an index file is gone, which means that the
 * `index-moved` if another process has merged it away; or the other side of a join has failed.
 */
type Retry = 'changed' | 'index-moved' | 'side-failed';
type Attempt = { readonly plan: StatementPlan } | { readonly retry: Retry };

const MAX_ATTEMPTS = 3;
const LONG_SCAN_MS = 100;

export function unplanned(why: Reason): StatementPlan {
  return { reason: why, scans: [], timings: { parse: 0, list: 0, lookup: 0 } };
}

/** Decides what DuckDB is given for one statement. Whatever goes wrong, short of an interrupt, that is the original. */
export async function planStatement(sql: string, request: Request): Promise<StatementPlan> {
  const isolation = new Isolation(request);
  try {
    const obstacle = await obstacleTo(sql, request);
    if (obstacle) return unplanned(obstacle);
    const asWritten = plannedQuery(sql);
    // A glance can only spare work. Whatever made it fail will come up again, and be reported, in planning.
    const scans = await glance(asWritten.text, request).catch(() => undefined);
    if (scans) return { scans, timings: { parse: 0, list: performance.now() - request.startedAt, lookup: 0 } };
    for (const past: Retry[] = []; past.length < MAX_ATTEMPTS; ) {
      const attempt = await planOnce(sql, asWritten, request, isolation, past);
      if ('plan' in attempt && attempt.plan.rewritten && request.mode === 'run') return { ...attempt.plan, isolation };
      await isolation.abandon();
      if ('plan' in attempt) return attempt.plan;
      past.push(attempt.retry);
    }
    return unplanned(reason('stale-index', 'files or definitions kept changing while the statement was planned'));
  } catch (error) {
    await isolation.abandon();
    request.signal.throwIfAborted();
    return unplanned(error instanceof Refusal ? error.reason : reason('internal-error', causeOf(error)));
  }
}

/** Why the text is not even parsed, if so. */
async function obstacleTo(
  sql: string,
  { runtime: { options }, session, parameters }: Request,
): Promise<Reason | undefined> {
  if (options.strategy === 'off') return reason('off');
  if (UNTESTED_DUCKDB && !options.allowUntestedDuckDB) return reason('untested-duckdb', UNTESTED_DUCKDB);
  if (sql.length > LIMITS.characters) return reason('too-large', `more than ${LIMITS.characters} characters`);
  const noScan = await whyNoScan(sql, session);
  if (noScan || sum(parameters.values(), itemsIn) <= LIMITS.boundItems) return noScan;
  return reason('too-large', `more than ${LIMITS.boundItems} items in bound lists`);
}

async function planOnce(
  written: string,
  asWritten: PlannedQuery,
  given: Request,
  isolation: Isolation,
  past: readonly Retry[],
): Promise<Attempt> {
  const { session } = given;
  const started = performance.now();
  const { sql, planned, functions, inlinedFrom } = await respell(written, given, asWritten);
  const request = planned.knowsParameters ? given : { ...given, parameters: new Map() };
  const query = await findScans(
    planned.text,
    await session.snapshot(),
    request,
    past.includes('index-moved'),
    functions,
  );
  const { sites } = query.statement;
  const parsed = performance.now();
  const timings = { parse: parsed - started, list: 0, lookup: 0 };
  if (sites.length === 0) return { plan: { ...unplanned(query.statement.unseen ?? reason('no-lake')), timings } };
  if (!query.scans.some(isIndexed))
    return { plan: { scans: sites.map((site) => unplannedScan(site, query)), timings } };

  const budget = new Budget(request.runtime.options.strategy);
  const opened = await openScans(query, (scan) => isIndexed(scan) || isSmall(scan), request);
  const listed = performance.now();
  const checks = new Checks(query, request);
  if (opened.some((scan) => isLikelyToSkip(scan, query))) checks.askDuckDB();
  let filtered: FilteredScans;
  try {
    filtered = findFilters(query, opened, request, budget);
  } catch (error) {
    await checks.sessionIsIdle();
    if (!isOverBudget(error)) throw error;
    const reports = new Map(
      opened.filter(isIndexed).map((scan) => [scan.site, { ...idleScan(scan, [], undefined), reason: error.reason }]),
    );
    const scans = sites.map((site) => reports.get(site) ?? unplannedScan(site, query));
    return { plan: { scans, timings: { ...timings, list: listed - parsed } } };
  }
  // An inlined scalar macro is no longer in the statement, so the list that it came from is the one to confirm.
  const macros = new MacroCheck(
    inlinedFrom ?? (query.statement.expandsMacros ? query.catalog.functions : undefined),
    session,
  );
  const sides = past.includes('side-failed') ? undefined : isolation;
  const context = contextOf({ ...query, ...filtered, request, budget, target: planned.target }, checks, sides);
  const plans = await planScans(context).finally(() => Promise.all([checks.sessionIsIdle(), macros.isIdle()]));
  const lookupMs = performance.now() - listed;
  const narrowed = [...plans].flatMap(([site, { narrowing }]) => (narrowing ? [{ site, ...narrowing }] : []));
  const skips = narrowed.length > 0;
  if ((skips || request.mode === 'explain') && !(await checks.pass(context))) return { retry: 'changed' };
  if (skips && !(await macros.pass())) return { retry: 'changed' };
  const missesIndexFile = context.opened.some(({ trouble }) => trouble.missesIndexFile);
  if (missesIndexFile && !past.includes('index-moved')) return { retry: 'index-moved' };
  if (skips && (await isolation.isSpoiled())) return { retry: 'side-failed' };

  const replacements = new Map(narrowed.map(({ site, replacement }) => [site, replacement]));
  return {
    plan: {
      rewritten: skips ? rewrite(sql, planned, query, replacements) : undefined,
      keptPaths: new Map(narrowed.map(({ site, paths }) => [site, paths])),
      effects: effectsOf(context),
      scans: sites.map((site) => plans.get(site)?.report ?? unplannedScan(site, query)),
      timings: { ...timings, list: performance.now() - parsed - lookupMs, lookup: lookupMs },
    },
  };
}

/** Where the scan surely takes long as written, the checks can begin before it is clear that any file will be skipped. */
function isLikelyToSkip({ lake }: OpenScan, { statement, catalog }: BoundQuery): boolean {
  return fullScanCost(lake.groups) > LONG_SCAN_MS && !lake.partitioning && !mentions(statement, catalog, ['limit']);
}

/** Without `isolation`, no table is read for a join. */
function contextOf(
  known: BoundQuery & FilteredScans & Pick<StatementContext, 'request' | 'budget' | 'target'>,
  checks: Checks,
  isolation: Isolation | undefined,
): StatementContext {
  return {
    ...known,
    startChecks: () => checks.start(known),
    sessionIsIdle: () => checks.sessionIsIdle(),
    async isolate() {
      if (!isolation) throw new Refusal('join-side-unsupported', 'it failed or took too long');
      await isolation.begin();
    },
    async planSide(side: string, parameters: readonly Bound[]) {
      const { rewritten, keptPaths } = await planStatement(side, sideRequest(known.request, parameters));
      await requireAllowedSide(side, keptPaths, sideRequest(known.request, parameters));
      return rewritten ?? side;
    },
  };
}

async function planScans(context: StatementContext): Promise<Map<Site, ScanPlan>> {
  const plans = new Map<Site, ScanPlan>();
  for (const scan of context.opened.filter(isIndexed)) plans.set(scan.site, await planScan(scan, context));
  return plans;
}

function rewrite(sql: string, planned: PlannedQuery, query: BoundQuery, replacements: Map<Site, Replacement>): string {
  const rewritten = splice(sql, editsOf(query.statement.root, replacements).map(planned.inStatement));
  if (hasWideSpace(sql + rewritten) && hasQuoteInComment(sql))
    throw new Refusal('unparsed', 'it has a no-break space or its like, and a quote in a comment');
  return rewritten;
}
