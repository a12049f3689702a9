import { at } from '../base/errors.ts';
import { type Reason, Refusal, reason } from '../base/reasons.ts';
import type { ClauseReport } from '../base/report.ts';
import { feedbackFor } from '../connector/runtime.ts';
import type { Bound } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import { STATEMENT_COST } from '../estimators/cost.ts';
import { onSubject } from '../indexes/keys/conditions.ts';
import { coveredPositions } from '../indexes/lookup/indexed-lake.ts';
import { partitionKeyOf } from '../indexes/lookup/partitions.ts';
import { offerPlans } from '../indexes/lookup/plans.ts';
import type { Coverage } from '../planner/coverage.ts';
import type { CoveragePlan } from '../planner/plan.ts';
import { findCoverage, type Outcome } from '../planner/planner.ts';
import type { Expr } from '../sql/ast.ts';
import { pinClock, readsClock } from '../sql/clock.ts';
import type { Clause } from '../sql/cnf.ts';
import { fieldsOf, hasField, op } from '../sql/expr.ts';
import type { Predicate } from '../sql/predicate.ts';
import { displayField, toDisplay, toSql } from '../sql/print.ts';
import type { Use } from '../sql/use.ts';
import { joinClause } from './join-keys.ts';
import { coverRankings, displayRanking } from './rankings.ts';
import type { UseContext } from './use-context.ts';

export interface UsePlan {
  readonly coverage: Coverage;
  readonly clauses: readonly ClauseReport[];
  readonly estimatedFiles: number;
  readonly guards: readonly string[];
}

/** Checking one file's identity, in milliseconds. */
const CHECK_COST = 0.005;
/** Joins and rankings take a few statements to look into, so they are left alone where the scan is quick anyway. */
const WORTH_MORE_WORK = 12 * STATEMENT_COST;
/** The share of the scan's expected time that the other side of a join may take. */
const SIDE_BUDGET = 0.04;
const MIN_SIDE_MS = 40;
const MAX_SIDE_MS = 30_000;

/** Narrows one use of a scan by its own clauses, then by the keys that it is joined to, then by its ranking. */
export async function planUse(use: Use, context: UseContext): Promise<UsePlan> {
  const planner = new UsePlanner(use, context);
  await planner.byClauses();
  await planner.byLinks();
  await planner.byRankings();
  return planner.result();
}

function describe(expr: Expr, why?: Reason): ClauseReport {
  return {
    sql: toDisplay(expr),
    columns: [...new Set(fieldsOf(expr).map(displayField))],
    ...(why ? { reason: why } : {}),
  };
}

function joined(clause: Clause): Expr {
  return clause.length === 1 ? at(clause, 0) : { kind: 'op', op: 'or', args: clause };
}

class UsePlanner {
  readonly #use: Use;
  readonly #predicate: Predicate;
  readonly #context: UseContext;
  readonly #consulted: ClauseReport[] = [];
  readonly #declined: ClauseReport[];
  readonly #guards: string[] = [];
  #outcome: Outcome | undefined;

  constructor(use: Use, context: UseContext) {
    this.#use = use;
    this.#predicate = at(context.predicates, use.id);
    this.#context = context;
    this.#declined = this.#predicate.dropped.map(({ expr, reason: why }) => describe(expr, why));
  }

  result(): UsePlan {
    const { coverage, estimatedFiles } = this.#outcome as Outcome;
    return { coverage, estimatedFiles, clauses: [...this.#consulted, ...this.#declined], guards: this.#guards };
  }

  async byClauses(): Promise<void> {
    const { scan, lookups, request } = this.#context;
    const clauses: Clause[] = [];
    const written: Expr[] = [];
    for (const clause of this.#predicate.clauses) {
      const settled = await this.#settle(clause);
      if (settled) {
        clauses.push(settled);
        written.push(joined(clause));
      }
    }
    const { cache } = request.runtime;
    const isLearnable = cache && clauses.length > 0 && clauses.every(({ length }) => length > 0);
    const cached = isLearnable ? await cache.offer(clauses, scan.lake, lookups) : undefined;
    const { coverage, steps, scanCost, files } = await this.#narrow(clauses, written, cached);
    const served = new Set(
      steps.flatMap(({ plan }) => (plan.selections.some((selection) => selection?.rows) ? plan.clauses : [])),
    );
    // Where row-level indexes served every clause, the coverage is tight already.
    if (isLearnable && request.mode !== 'explain' && served.size < clauses.length && files > 1) {
      const kept = files < scan.lake.listing.files.length ? coveredPositions(scan.lake, coverage) : undefined;
      await cache.observe(clauses, scan.lake, () => kept ?? [...scan.lake.listing.files.keys()], scanCost, lookups);
    }
  }

  /** The clause without the clock and without constant atoms, or nothing if it is always true or cannot be used. */
  async #settle(written: Clause): Promise<Clause | undefined> {
    const { catalog, lookups } = this.#context;
    const ask = (sql: string, parameters: Bound[] = []): ReturnType<typeof lookups.engine.rows> =>
      lookups.engine.rows(sql, parameters, lookups.lease);
    let clause: Clause | undefined = written;
    if (written.some((atom) => readsClock(atom, catalog.functions))) {
      const pinned = await pinClock(written, catalog.functions, ask);
      if (!pinned.clause || pinned.clause.some((atom) => readsClock(atom, catalog.functions))) {
        this.#declined.push(describe(joined(written), reason('not-deterministic', 'the clock')));
        return undefined;
      }
      this.#guards.push(...pinned.guards);
      clause = pinned.clause;
    }
    const constants = clause.filter((atom) => !hasField(atom));
    if (constants.length === 0) return clause;
    const parameters: Bound[] = [];
    const [[holds] = []] = await ask(
      `SELECT count(*) > 0 WHERE ${toSql(joined(constants), parameters)}`,
      parameters,
    ).catch(() => [[true]]);
    return holds ? undefined : clause.filter(hasField);
  }

  async #narrow(clauses: readonly Clause[], written: readonly Expr[], cached?: CoveragePlan): Promise<Outcome> {
    const { scan, lookups, bitmaps, mayCopy, request, startChecks } = this.#context;
    const { lake, indexes } = scan;
    const never = clauses.findIndex(({ length }) => length === 0);
    const { plans, reasons } =
      never < 0
        ? await offerPlans(clauses, lake, indexes, mayCopy, lookups)
        : { plans: [nothingMatches(never, lake.groups.length)], reasons: [] };
    if (cached) plans.push(cached);
    const outcome = await findCoverage(lake.groups, plans, {
      strategy: lookups.exhaustive ? 'tightest' : 'balanced',
      feedback: feedbackFor(request.runtime, lake),
      overhead: scan.confirm && this.#consulted.length === 0 ? CHECK_COST * lake.listing.files.length : 0,
      start: this.#outcome?.coverage,
      onFirstLookup: startChecks,
      signal: request.signal,
      bitmaps,
    });
    const reported = new Set<number>();
    for (const { plan, error, ms, estimatedFiles, actualFiles } of outcome.steps) {
      if (error !== undefined) scan.warnings.push(reason('lookup-failed', causeOf(error)));
      const entry = describe(
        plan.clauses.length === 1
          ? at(written, at(plan.clauses, 0))
          : { kind: 'op', op: 'and', args: plan.clauses.map((clause) => at(written, clause)) },
      );
      if (error === undefined)
        this.#consulted.push({
          ...entry,
          index: plan.label,
          estimatedFiles: Math.round(estimatedFiles),
          actualFiles,
          lookupMs: ms,
        });
      else this.#declined.push({ ...entry, reason: reason('lookup-failed', causeOf(error)) });
      for (const clause of plan.clauses) reported.add(clause);
    }
    for (const [clause, expr] of written.entries())
      if (!reported.has(clause)) this.#declined.push(describe(expr, reasons[clause] ?? reason('not-worth-it')));
    this.#outcome = outcome.steps.length > 0 || !this.#outcome ? outcome : this.#outcome;
    return outcome;
  }

  #isWorthMore(): boolean {
    const { files = 0, scanCost = 0 } = this.#outcome ?? {};
    return files > 1 && (this.#context.lookups.exhaustive || scanCost > WORTH_MORE_WORK);
  }

  async byLinks(): Promise<void> {
    const { scan, lookups, request } = this.#context;
    for (const link of request.mode === 'side' ? [] : this.#predicate.links) {
      const test = op('is null', link.mine);
      const isServed =
        partitionKeyOf(test, scan.lake) !== undefined ||
        scan.indexes.usable.some(({ subject }) => onSubject(test, subject));
      try {
        if (!isServed) throw new Refusal('no-index', toDisplay(link.mine));
        if (!this.#isWorthMore()) throw new Refusal('not-worth-it');
        const budget = lookups.exhaustive
          ? MAX_SIDE_MS
          : Math.max(MIN_SIDE_MS, SIDE_BUDGET * (this.#outcome?.scanCost ?? 0));
        await this.#narrow([await joinClause(link, budget, this.#context)], [link.written]);
      } catch (error) {
        request.signal.throwIfAborted();
        this.#declined.push(
          describe(
            link.written,
            error instanceof Refusal ? error.reason : reason('join-side-unsupported', causeOf(error)),
          ),
        );
      }
    }
  }

  async byRankings(): Promise<void> {
    const { rankings } = this.#use;
    const { scan, request } = this.#context;
    const outcome = this.#outcome;
    if (!rankings || !outcome) return;
    const started = performance.now();
    const entry = {
      sql: rankings.map(displayRanking).join(', '),
      columns: rankings.flatMap(({ expr }) => describe(expr).columns),
    };
    try {
      if (!this.#isWorthMore()) throw new Refusal('not-worth-it');
      const { coverage, index, rows } = await coverRankings(this.#use, outcome.coverage, this.#context);
      const files = coveredPositions(scan.lake, coverage).length;
      const estimatedFiles = Math.min(outcome.estimatedFiles, scan.lake.stale.length + rows);
      this.#outcome = { ...outcome, coverage, files, estimatedFiles };
      this.#consulted.push({
        ...entry,
        index,
        estimatedFiles: Math.round(estimatedFiles),
        actualFiles: files,
        lookupMs: performance.now() - started,
      });
    } catch (error) {
      request.signal.throwIfAborted();
      this.#declined.push({
        ...entry,
        reason: error instanceof Refusal ? error.reason : reason('lookup-failed', causeOf(error)),
      });
    }
  }
}

function nothingMatches(clause: number, groups: number): CoveragePlan {
  const each = <T>(value: () => T): T[] => Array.from({ length: groups }, value);
  return {
    label: 'constants',
    clauses: [clause],
    cost: 0,
    selections: each(() => ({ files: 0 })),
    run: async (bitmaps) => each(() => ({ files: bitmaps.of() })),
  };
}
