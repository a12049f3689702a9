import { at } from '../base/errors.ts';
import { type Reason, Refusal, reason } from '../base/reasons.ts';
import type { ClauseReport } from '../base/report.ts';
import { STATEMENT_COST } from '../estimators/cost.ts';
import type { EarlyStop } from '../estimators/early-stop.ts';
import { Feedback } from '../estimators/feedback.ts';
import { grownPruner } from '../indexes/lookup/grown.ts';
import { includedPruner } from '../indexes/lookup/included-filters.ts';
import { indexPruner } from '../indexes/lookup/index-pruner.ts';
import { knownFiles, partitionPruner } from '../indexes/lookup/partitions.ts';
import type { IndexedScan, Pruner } from '../indexes/lookup/pruner.ts';
import { whyDropped, whyUnserved } from '../indexes/lookup/unserved.ts';
import type { Coverage } from '../planner/coverage.ts';
import type { CoveragePlan } from '../planner/plan.ts';
import { type CoverageSearch, findCoverage, type Step } from '../planner/planner.ts';
import type { Expr } from '../sql/ast.ts';
import type { Clause } from '../sql/cnf.ts';
import { fieldsOf } from '../sql/expr.ts';
import { joinedBy } from '../sql/links.ts';
import type { Predicate } from '../sql/predicate.ts';
import { displayField, toDisplay } from '../sql/print.ts';
import type { Use } from '../sql/use.ts';
import type { UseContext } from './context.ts';
import { settleClause } from './settle-clause.ts';
import { checkCost, globCost, payForClauses, WORK } from './work.ts';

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

/** Joins and rankings take a few statements to look into, so they are left alone where the scan is quick anyway. */
const WORTH_MORE_WORK = 12 * STATEMENT_COST;

export type Subject = Pick<ClauseReport, 'sql' | 'columns'>;

export const ALL_ROWS: Subject = { sql: 'all rows', columns: [] };

export function describe(expr: Expr): Subject {
  return { sql: toDisplay(expr), columns: [...new Set(fieldsOf(expr).map(displayField))] };
}

/** Some clauses with the plans that were offered for them, and those that have run. */
export interface Narrowing {
  readonly clauses: readonly Clause[];
  /** Each clause as the report shows it. */
  readonly written: readonly Expr[];
  readonly plans: readonly CoveragePlan[];
  readonly ran: Set<CoveragePlan>;
}

export function knowsRows({ selections }: CoveragePlan): boolean {
  return selections.some((some) => some?.rows);
}

/** The positions of the clauses that a row-level index has served. */
export function servedByRows({ ran }: Narrowing): Set<number> {
  return new Set([...ran].filter(knowsRows).flatMap((plan) => plan.clauses));
}

/** The coverage of one use of a scan while it is narrowed step by step, with what the report says of each step. */
export class UseSearch {
  readonly use: Use;
  readonly predicate: Predicate;
  readonly context: UseContext;
  readonly scan: IndexedScan;
  readonly #pruners: readonly Pruner[];
  readonly #guards: string[] = [];
  readonly #consulted: ClauseReport[] = [];
  readonly #declined: ClauseReport[];
  #search: CoverageSearch | undefined;
  /** The plans for clauses by which plain DuckDB drops files too. */
  readonly native = new Set<CoveragePlan>();
  earlyStop: EarlyStop | undefined;
  isNarrowed = false;

  constructor(use: Use, context: UseContext) {
    this.use = use;
    this.predicate = at(context.predicates, use.id);
    this.context = context;
    this.scan = { lake: context.scan.lake, indexes: context.scan.indexes, context: context.lookups };
    const substitutes = context.substitutes.filter(() => context.budget.left > WORK.substitute);
    this.#pruners = [indexPruner, includedPruner, ...substitutes, partitionPruner, grownPruner];
    this.#declined = this.predicate.dropped.map(({ expr, reason: why }) => ({
      ...describe(expr),
      reason: whyDropped(expr, why, this.scan),
    }));
  }

  result(): UsePlan {
    const { coverage, estimatedFiles } = this.#search as CoverageSearch;
    const clauses = [...this.#consulted, ...this.#declined];
    return { use: this.use, coverage, isNarrowed: this.isNarrowed, guards: this.#guards, clauses, estimatedFiles };
  }

  /** The expected time of reading what is left. */
  get scanCost(): number {
    return this.#search?.scanCost ?? 0;
  }

  isWorthMore(): boolean {
    const { files = 0, scanCost = 0 } = this.#search ?? {};
    const isDivisible = files > 1 || (files > 0 && this.scan.lake.groups.some(({ hasSplits }) => hasSplits));
    return isDivisible && (this.context.lookups.exhaustive || scanCost > WORTH_MORE_WORK);
  }

  /** Those clauses that the budget pays for, without the clock and constant atoms, and each as the report shows it. */
  async settle(
    all: readonly Clause[],
    shown: (clause: Clause) => Expr,
  ): Promise<Pick<Narrowing, 'clauses' | 'written'>> {
    const { lookups, catalog } = this.context;
    const clauses: Clause[] = [];
    const written: Expr[] = [];
    const { paid, unpaid } = payForClauses(all, this.context.budget);
    for (const expr of new Set(unpaid.map(shown))) this.decline(describe(expr), reason('over-budget'));
    for (const clause of paid) {
      const settled = await settleClause(clause, catalog.functions, lookups);
      if (!settled) this.decline(describe(shown(clause)), reason('not-deterministic', 'the clock'));
      this.#guards.push(...(settled?.guards ?? []));
      if (!settled?.clause) continue;
      clauses.push(settled.clause);
      written.push(shown(clause));
    }
    return { clauses, written };
  }

  async narrowing(clauses: readonly Clause[], written: readonly Expr[], cache?: Pruner): Promise<Narrowing> {
    const never = clauses.findIndex(({ length }) => length === 0);
    const pruners = cache ? [...this.#pruners, cache] : this.#pruners;
    const plans =
      never < 0
        ? (await Promise.all(pruners.map((pruner) => pruner.offer({ clauses }, this.scan)))).flat()
        : [{ ...knownFiles(this.scan.lake.groups.map(() => [])), label: 'constants', clauses: [never] }];
    return { clauses, written, plans, ran: new Set() };
  }

  async narrow(
    { written, ran }: Narrowing,
    plans: readonly CoveragePlan[],
    strategy?: 'tightest',
  ): Promise<CoverageSearch> {
    if (plans.length === 0 && this.#search) return this.#search;
    const subjectOf = (plan: CoveragePlan): Subject =>
      plan.clauses.length === 0
        ? ALL_ROWS
        : describe(joinedBy('and', [...new Set(plan.clauses.map((clause) => at(written, clause)))]));
    const search = await this.run(plans, subjectOf, strategy);
    for (const { plan } of search.steps) ran.add(plan);
    return search;
  }

  declineUntried({ clauses, written, plans, ran }: Narrowing): void {
    const isNever = clauses.some(({ length }) => length === 0);
    const offered = new Set(plans.flatMap((plan) => plan.clauses));
    const native = new Set(plans.filter((plan) => this.native.has(plan)).flatMap((plan) => plan.clauses));
    const tried = new Set([...ran].flatMap((plan) => plan.clauses));
    for (const [position, clause] of clauses.entries()) {
      // All the clauses of a link are shown as the same text.
      if (tried.has(position) || written[position] === written[position - 1]) continue;
      const code = native.has(position) ? 'pruned-by-duckdb' : 'not-worth-it';
      const why = offered.has(position) || isNever ? reason(code) : whyUnserved(clause, this.scan);
      this.decline(describe(at(written, position)), why);
    }
  }

  /** Runs those plans that pay, within what earlier ones have left. */
  async run(
    plans: readonly CoveragePlan[],
    subjectOf: (plan: CoveragePlan) => Subject,
    strategy?: 'tightest',
  ): Promise<CoverageSearch> {
    const { scan, lookups, bitmaps, request, startChecks } = this.context;
    const { groups, listing } = scan.lake;
    const { feedback } = request.runtime;
    const home = groups[0]?.segment?.home.folder ?? '';
    const native = plans.filter((plan) => this.native.has(plan));
    const search = await findCoverage(groups, plans, {
      strategy: strategy ?? (lookups.exhaustive ? 'tightest' : 'balanced'),
      feedback: feedback.get(home) ?? feedback.set(home, new Feedback()),
      overhead: this.isNarrowed ? 0 : checkCost({ listing, confirm: scan.confirm }),
      native: native.length > 0 && !this.isNarrowed ? { plans: native, cost: globCost(listing) } : undefined,
      earlyStop: this.earlyStop,
      start: this.#search?.coverage,
      onFirstLookup: startChecks,
      signal: request.signal,
      bitmaps,
    });
    const hasNarrowed = search.steps.some(({ error }) => error === undefined);
    this.isNarrowed ||= hasNarrowed;
    if (hasNarrowed || !this.#search) this.#search = search;
    for (const step of search.steps) this.#report(step, subjectOf(step.plan));
    return search;
  }

  #report({ plan, error, ms, estimatedFiles, actualFiles }: Step, subject: Subject): void {
    if (error === undefined) {
      const counts = { estimatedFiles: Math.round(estimatedFiles), actualFiles, lookupMs: ms };
      this.#consulted.push({ ...subject, index: plan.label, ...counts });
    } else {
      this.decline(subject, error instanceof Refusal ? error.reason : this.context.scan.trouble.fail(error));
    }
  }

  decline(subject: Subject, why: Reason): void {
    this.#declined.push({ ...subject, reason: why });
  }
}
