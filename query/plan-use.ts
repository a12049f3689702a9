import { at } from '../base/errors.ts';
import { type Reason, Refusal, reason } from '../base/reasons.ts';
import type { ClauseReport } from '../base/report.ts';
import { causeOf } from '../duckdb/failures.ts';
import { STATEMENT_COST } from '../estimators/cost.ts';
import { Feedback } from '../estimators/feedback.ts';
import { onSubject } from '../indexes/keys/conditions.ts';
import { copyPruner } from '../indexes/lookup/copies.ts';
import { indexPruner, whyUnserved } from '../indexes/lookup/index-pruner.ts';
import { coveredPositions } from '../indexes/lookup/indexed-lake.ts';
import { knownFiles, partitionKeyOf, partitionPruner } from '../indexes/lookup/partitions.ts';
import type { Demand, IndexedScan, Pruner } from '../indexes/lookup/pruner.ts';
import { topKPruner } from '../indexes/lookup/top-k.ts';
import type { Coverage } from '../planner/coverage.ts';
import type { CoveragePlan } from '../planner/plan.ts';
import { type CoverageSearch, findCoverage, type Step } from '../planner/planner.ts';
import type { Expr } from '../sql/ast.ts';
import type { Clause } from '../sql/cnf.ts';
import { fieldsOf, op } from '../sql/expr.ts';
import type { Predicate } from '../sql/predicate.ts';
import { displayField, toDisplay } from '../sql/print.ts';
import type { Use } from '../sql/use.ts';
import type { UseContext } from './context.ts';
import { joinClause } from './join-keys.ts';
import { displayRanking, firstRowsOf } from './rankings.ts';
import { settleClause } from './settle-clause.ts';

export interface UsePlan {
  readonly use: Use;
  readonly coverage: Coverage;
  /** Whether any lookup succeeded. */
  readonly isNarrowed: boolean;
  readonly guards: readonly string[];
  /** These two are for the report. */
  readonly clauses: readonly ClauseReport[];
  readonly estimatedFiles: number;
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

type Subject = Pick<ClauseReport, 'sql' | 'columns'>;

function describe(expr: Expr): Subject {
  return { sql: toDisplay(expr), columns: [...new Set(fieldsOf(expr).map(displayField))] };
}

function joined(name: 'and' | 'or', parts: readonly Expr[]): Expr {
  return parts.length === 1 ? at(parts, 0) : { kind: 'op', op: name, args: parts };
}

class UsePlanner {
  readonly #use: Use;
  readonly #predicate: Predicate;
  readonly #context: UseContext;
  readonly #scan: IndexedScan;
  readonly #pruners: readonly Pruner[];
  readonly #guards: string[] = [];
  readonly #consulted: ClauseReport[] = [];
  readonly #declined: ClauseReport[];
  #search: CoverageSearch | undefined;
  #isNarrowed = false;

  constructor(use: Use, context: UseContext) {
    this.#use = use;
    this.#predicate = at(context.predicates, use.id);
    this.#context = context;
    this.#scan = { lake: context.scan.lake, indexes: context.scan.indexes, context: context.lookups };
    this.#pruners = [indexPruner, ...(context.mayCopy ? [copyPruner] : []), partitionPruner, topKPruner];
    this.#declined = this.#predicate.dropped.map(({ expr, reason: why }) => ({ ...describe(expr), reason: why }));
  }

  result(): UsePlan {
    const { coverage, estimatedFiles } = this.#search as CoverageSearch;
    const clauses = [...this.#consulted, ...this.#declined];
    return { use: this.#use, coverage, isNarrowed: this.#isNarrowed, guards: this.#guards, clauses, estimatedFiles };
  }

  async byClauses(): Promise<void> {
    const { lookups, request, catalog } = this.#context;
    const clauses: Clause[] = [];
    const written: Expr[] = [];
    for (const clause of this.#predicate.clauses) {
      const settled = await settleClause(clause, catalog.functions, lookups);
      if (!settled) this.#decline(describe(joined('or', clause)), reason('not-deterministic', 'the clock'));
      this.#guards.push(...(settled?.guards ?? []));
      if (!settled?.clause) continue;
      clauses.push(settled.clause);
      written.push(joined('or', clause));
    }
    // The keys of a join differ from run to run, so the cache is asked about the use's own clauses only.
    const isLearnable = clauses.length > 0 && clauses.every(({ length }) => length > 0);
    const cache = isLearnable ? request.runtime.cache : undefined;
    const { coverage, steps, scanCost, files } = await this.#narrowBy(clauses, written, cache);

    // Where row-level indexes served every clause, the coverage is tight already.
    const byRows = new Set(
      steps.flatMap(({ plan }) => (plan.selections.some((some) => some?.rows) ? plan.clauses : [])),
    );
    if (!cache || request.mode === 'explain' || byRows.size === clauses.length || files <= 1) return;
    const { lake } = this.#scan;
    await cache.observe(clauses, lake, () => coveredPositions(lake, coverage), scanCost, lookups);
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
          : Math.max(MIN_SIDE_MS, SIDE_BUDGET * (this.#search?.scanCost ?? 0));
        await this.#narrowBy([await joinClause(link, budget, this.#context)], [link.written]);
      } catch (error) {
        request.signal.throwIfAborted();
        const why = error instanceof Refusal ? error.reason : reason('join-side-unsupported', causeOf(error));
        this.#decline(describe(link.written), why);
      }
    }
  }

  async byRankings(): Promise<void> {
    const { rankings } = this.#use;
    if (!rankings) return;
    const subject = {
      sql: rankings.map(displayRanking).join(', '),
      columns: rankings.flatMap(({ expr }) => describe(expr).columns),
    };
    if (!this.#isWorthMore()) return this.#decline(subject, reason('not-worth-it'));
    const first = firstRowsOf(this.#use, this.#context);
    const plans = first ? await this.#offers({ clauses: [], first }, this.#pruners) : [];
    const { steps } = await this.#run(plans, () => subject);
    if (steps.length === 0) this.#decline(subject, reason(plans.length > 0 ? 'not-worth-it' : 'top-k-unbounded'));
  }

  #isWorthMore(): boolean {
    const { files = 0, scanCost = 0 } = this.#search ?? {};
    return files > 1 && (this.#context.lookups.exhaustive || scanCost > WORTH_MORE_WORK);
  }

  async #offers(demand: Demand, pruners: readonly Pruner[]): Promise<CoveragePlan[]> {
    return (await Promise.all(pruners.map((pruner) => pruner.offer(demand, this.#scan)))).flat();
  }

  /** `written` has each clause as the report shows it. */
  async #narrowBy(clauses: readonly Clause[], written: readonly Expr[], cache?: Pruner): Promise<CoverageSearch> {
    const never = clauses.findIndex(({ length }) => length === 0);
    const plans =
      never < 0
        ? await this.#offers({ clauses }, cache ? [...this.#pruners, cache] : this.#pruners)
        : [{ ...knownFiles(this.#scan.lake.groups.map(() => [])), label: 'constants', clauses: [never] }];
    const subjectOf = (plan: CoveragePlan): Subject =>
      describe(
        joined(
          'and',
          plan.clauses.map((clause) => at(written, clause)),
        ),
      );
    const search = await this.#run(plans, subjectOf);

    const offered = new Set(plans.flatMap((plan) => plan.clauses));
    const tried = new Set(search.steps.flatMap(({ plan }) => plan.clauses));
    for (const [position, clause] of clauses.entries()) {
      if (tried.has(position)) continue;
      const why = offered.has(position) || never >= 0 ? reason('not-worth-it') : whyUnserved(clause, this.#scan);
      this.#decline(describe(at(written, position)), why);
    }
    return search;
  }

  /** Runs those plans that pay, within what earlier ones have left. */
  async #run(plans: readonly CoveragePlan[], subjectOf: (plan: CoveragePlan) => Subject): Promise<CoverageSearch> {
    const { scan, lookups, bitmaps, request, startChecks } = this.#context;
    const { groups, listing } = scan.lake;
    const { feedback } = request.runtime;
    const home = groups[0]?.segment?.home.folder ?? '';
    const search = await findCoverage(groups, plans, {
      strategy: lookups.exhaustive ? 'tightest' : 'balanced',
      feedback: feedback.get(home) ?? feedback.set(home, new Feedback()),
      overhead: scan.confirm && !this.#isNarrowed ? CHECK_COST * listing.files.length : 0,
      start: this.#search?.coverage,
      onFirstLookup: startChecks,
      signal: request.signal,
      bitmaps,
    });
    const hasNarrowed = search.steps.some(({ error }) => error === undefined);
    this.#isNarrowed ||= hasNarrowed;
    if (hasNarrowed || !this.#search) this.#search = search;
    for (const step of search.steps) this.#report(step, subjectOf(step.plan));
    return search;
  }

  #report({ plan, error, ms, estimatedFiles, actualFiles }: Step, subject: Subject): void {
    if (error === undefined) {
      const counts = { estimatedFiles: Math.round(estimatedFiles), actualFiles, lookupMs: ms };
      this.#consulted.push({ ...subject, index: plan.label, ...counts });
    } else {
      this.#decline(subject, error instanceof Refusal ? error.reason : this.#context.scan.trouble.fail(error));
    }
  }

  #decline(subject: Subject, why: Reason): void {
    this.#declined.push({ ...subject, reason: why });
  }
}
