import { type Reason, Refusal, reason } from '../base/reasons.ts';
import type { ScanReport, Timings } from '../base/report.ts';
import type { Effects } from '../connector/second-run.ts';
import type { Snapshot } from '../connector/snapshot.ts';
import type { Bound } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import { UNTESTED_DUCKDB } from '../duckdb/version.ts';
import { WILDCARD } from '../lake/paths/pattern.ts';
import type { Site } from '../sql/document.ts';
import { LIMITS } from '../sql/limits.ts';
import { formatOfFunction, MAY_SCAN } from '../sql/reader.ts';
import { type Replacement, spliceDocument } from '../sql/splice.ts';
import { type EmbeddedQuery, embeddedQuery, splice } from '../sql/statements.ts';
import { hasQuoteInComment, hasWideSpace } from '../sql/tokens.ts';
import { type Analysed, analyse, type Found, findScans, isIndexed, isSmall } from './analyse.ts';
import { Checks } from './checks.ts';
import { Isolation } from './isolation.ts';
import { planScan, type ScanPlan, unlistedScan } from './plan-scan.ts';
import type { Request } from './request.ts';
import { warmUp } from './warm-up.ts';

export interface StatementPlan {
  /** Absent if the statement runs as written. */
  readonly rewritten?: string | undefined;
  readonly reason?: Reason | undefined;
  readonly scans: readonly ScanReport[];
  readonly timings: Pick<Timings, 'parse' | 'list' | 'lookup'>;
  /** Known only for a statement that was rewritten. */
  readonly effects?: Effects;
  /** To be ended once the statement has run. */
  readonly isolation?: Isolation;
}

/** A view that was made through a handle that is not wrapped is noticed after this long. Until then it is only slower. */
const NEW_VIEWS_MS = 1_000;
const MAX_ATTEMPTS = 3;
const ONLY_READS = /^(getvariable|current_\w+|error)$/;

export function unplanned(why: Reason): StatementPlan {
  return { reason: why, scans: [], timings: { parse: 0, list: 0, lookup: 0 } };
}

export function mayScan(sql: string, snapshot: Snapshot | undefined): boolean {
  return MAY_SCAN.test(sql) || (snapshot ? snapshot.viewNames?.test(sql) === true : /\bfrom\b/i.test(sql));
}

/** Decides what DuckDB is given for one statement. Whatever goes wrong, short of an interrupt, that is the original. */
export async function planStatement(sql: string, request: Request): Promise<StatementPlan> {
  const { runtime, session, signal } = request;
  if (runtime.options.strategy === 'off') return unplanned(reason('off'));
  if (UNTESTED_DUCKDB && !runtime.options.allowUntestedDuckDB)
    return unplanned(reason('untested-duckdb', UNTESTED_DUCKDB));
  if (sql.length > LIMITS.characters)
    return unplanned(reason('too-large', `more than ${LIMITS.characters} characters`));
  const isolation = new Isolation(request);
  try {
    const isDirect = MAY_SCAN.test(sql);
    if (!isDirect && !(/\bfrom\b/i.test(sql) && mayScan(sql, await session.snapshot(NEW_VIEWS_MS))))
      return unplanned(reason('no-lake'));
    const state = { isolation, afresh: false, joins: true };
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const plan = await planOnce(sql, request, state);
      if (plan?.rewritten && request.mode === 'run') return { ...plan, isolation };
      await isolation.abandon();
      if (plan) return plan;
    }
    return unplanned(reason('stale-index', 'files or definitions kept changing while the statement was planned'));
  } catch (error) {
    await isolation.abandon();
    signal.throwIfAborted();
    return unplanned(error instanceof Refusal ? error.reason : reason('internal-error', causeOf(error)));
  }
}

interface Attempts {
  readonly isolation: Isolation;
  /** Whether index catalogs are read anew, and whether the other sides of joins are read at all. */
  afresh: boolean;
  joins: boolean;
}

/** Nothing if what the plan was based on turned out to have changed. */
async function planOnce(sql: string, request: Request, state: Attempts): Promise<StatementPlan | undefined> {
  const { session } = request;
  const started = performance.now();
  const span = embeddedQuery(sql);
  if (!session.knowsFunctions) await warmUp(sql.slice(span.start, span.end), request);
  const found = await findScans(sql.slice(span.start, span.end), await session.snapshot(), request, state.afresh);
  const { statement, refusals } = found;
  const parsed = performance.now();
  const timings = { parse: parsed - started, list: 0, lookup: 0 };
  const unlisted = (site: Site): ScanReport => {
    const problems = found.scans
      .find((scan) => scan.site === site)
      ?.catalogs.flatMap((catalog) => catalog.problems.map((problem) => problem.reason));
    return unlistedScan(site, refusals.get(site) ?? problems?.[0] ?? reason('no-index'), problems);
  };
  if (statement.sites.length === 0) return { ...unplanned(reason('no-lake')), timings };
  if (!found.scans.some(isIndexed)) return { scans: statement.sites.map(unlisted), timings };

  const checks = new Checks(found, request);
  const plans = new Map<Site, ScanPlan>();
  let analysed: Analysed;
  let listed: number;
  try {
    analysed = await analyse(found, (scan) => isIndexed(scan) || isSmall(scan), request);
    listed = performance.now();
    const context = {
      ...found,
      ...analysed,
      request,
      startChecks: () => checks.start(analysed),
      sessionIsIdle: () => checks.sessionIsIdle(),
      async isolate(): Promise<void> {
        if (!state.joins) throw new Refusal('join-side-unsupported', 'it failed or took too long');
        await checks.sessionIsIdle();
        await state.isolation.begin();
      },
      async plan(side: string, parameters: readonly Bound[]): Promise<string> {
        await checks.sessionIsIdle();
        const bound = new Map(parameters.map((parameter, index) => [String(index + 1), parameter]));
        return (await planStatement(side, { ...request, mode: 'side', parameters: bound })).rewritten ?? side;
      },
    };
    for (const scan of analysed.opened.filter(isIndexed)) plans.set(scan.site, await planScan(scan, context));
  } finally {
    await checks.sessionIsIdle();
  }
  const looked = performance.now();
  const replacements = new Map(
    [...plans].flatMap(([site, { replacement }]): [Site, Replacement][] => (replacement ? [[site, replacement]] : [])),
  );
  if ((replacements.size > 0 || request.mode === 'explain') && !(await checks.pass(analysed))) return undefined;
  const scans = statement.sites.map((site) => plans.get(site)?.report ?? unlisted(site));
  // A file that another process has just merged away looks like damage, until the catalog is read again.
  const isDamaged = [...plans.values()].some(({ report }) =>
    report.warnings.some(
      ({ code, detail }) => code === 'damaged-index' || /No files found|Cannot open file/.test(detail ?? ''),
    ),
  );
  if (isDamaged && !state.afresh) {
    state.afresh = true;
    return undefined;
  }
  if (replacements.size > 0 && (await state.isolation.isSpoiled())) {
    state.joins = false;
    return undefined;
  }

  const rewritten =
    replacements.size > 0 ? splice(sql, [{ ...span, text: spliceDocument(statement.root, replacements) }]) : undefined;
  if (rewritten && hasWideSpace(sql + rewritten) && hasQuoteInComment(sql))
    throw new Refusal('unparsed', 'it has a no-break space or its like, and a quote in a comment');
  return {
    rewritten,
    scans,
    effects: effectsOf(span, found, analysed),
    timings: { ...timings, list: listed - parsed + performance.now() - looked, lookup: looked - listed },
  };
}

function effectsOf({ target }: EmbeddedQuery, { statement, scans, catalog }: Found, { opened }: Analysed): Effects {
  // A listing holds only regular files, and a wildcard matches no pipe.
  const readsFiles = (site: Site): boolean =>
    opened.some((scan) => scan.site === site) ||
    scans.some((scan) => scan.site === site && scan.patterns.every(({ text }) => WILDCARD.test(text)));
  const calls = [...statement.calls];
  const readsOtherwise = calls.some((name) => /^(read|sniff)_/.test(name) && !formatOfFunction(name));
  if (readsOtherwise || !statement.sites.every(readsFiles)) return 'consuming';
  const mayAct = (name: string): boolean =>
    /macro|volatile/.test(catalog.functions.classOf(name)) && !ONLY_READS.test(name);
  if (target === 'files' || calls.some(mayAct)) return 'lasting';
  return target === 'table' ? 'transactional' : 'none';
}
