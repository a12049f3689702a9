import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { type Reason, Refusal, reason } from '../base/reasons.ts';
import type { ClauseReport } from '../base/report.ts';
import { causeOf } from '../duckdb/failures.ts';
import { STATEMENT_COST } from '../estimators/cost.ts';
import type { EarlyStop } from '../estimators/early-stop.ts';
import { Feedback } from '../estimators/feedback.ts';
import { onSubject } from '../indexes/keys/conditions.ts';
import { grownPruner } from '../indexes/lookup/grown.ts';
import { includedPruner } from '../indexes/lookup/included-filters.ts';
import { includedTopKPruner } from '../indexes/lookup/included-top-k.ts';
import { indexPruner } from '../indexes/lookup/index-pruner.ts';
import { coveredPositions } from '../indexes/lookup/indexed-lake.ts';
import type { OpenIndex } from '../indexes/lookup/open-indexes.ts';
import { knownFiles, partitionKeyOf, partitionPruner } from '../indexes/lookup/partitions.ts';
import type { FirstRows, IndexedScan, Pruner } from '../indexes/lookup/pruner.ts';
import { topKPruner } from '../indexes/lookup/top-k.ts';
import { whyDropped, whyUnserved } from '../indexes/lookup/unserved.ts';
import type { Coverage } from '../planner/coverage.ts';
import type { CoveragePlan } from '../planner/plan.ts';
import { type CoverageSearch, findCoverage, type Step } from '../planner/planner.ts';
import type { Expr } from '../sql/ast.ts';
import { type Clause, toCnf } from '../sql/cnf.ts';
import { fieldsOf, hasField, integerOf, isOp, op } from '../sql/expr.ts';
import { equalityIn, joinedBy, type Link } from '../sql/links.ts';
import type { Predicate } from '../sql/predicate.ts';
import { displayField, fingerprint, toDisplay } from '../sql/print.ts';
import type { Use } from '../sql/use.ts';
import type { UseContext } from './context.ts';
import { joinClauses } from './join-keys.ts';
import { isPrunedByDuckDB, shareKeptByPath } from './path-pruning.ts';
import { displayRanking, firstRowsOf } from './rankings.ts';
import { settleClause } from './settle-clause.ts';
import { checkCost, fullScanCost, globCost, payForClauses, WORK } from './work.ts';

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
/** A lookup on a ranking's own column waits for the ranking if it takes longer than this. */
const QUICK_LOOKUP = 4 * STATEMENT_COST;
/** The share of the scan's expected time that a lookup may take only to tell a ranking which rows to look at. */
const ROWS_BUDGET = 0.05;

/** Narrows one use of a scan by its own clauses, then by the keys that it is joined to, then by its ranking. */
export async function planUse(use: Use, context: UseContext): Promise<UsePlan> {
  const planner = new UsePlanner(use, context);
  if (await planner.leavesToDuckDB()) return planner.result();
  const own = await planner.byClauses();
  await planner.byLinks();
  await planner.byRankings(own);
  return planner.result();
}

type Subject = Pick<ClauseReport, 'sql' | 'columns'>;

const ALL_ROWS: Subject = { sql: 'all rows', columns: [] };

function describe(expr: Expr): Subject {
  return { sql: toDisplay(expr), columns: [...new Set(fieldsOf(expr).map(displayField))] };
}

/** Some clauses with the plans that were offered for them, and those that have run. */
interface Narrowing {
  readonly clauses: readonly Clause[];
  /** Each clause as the report shows it. */
  readonly written: readonly Expr[];
  readonly plans: readonly CoveragePlan[];
  readonly ran: Set<CoveragePlan>;
}

function knowsRows({ selections }: CoveragePlan): boolean {
  return selections.some((some) => some?.rows);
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
  /** The plans for clauses by which plain DuckDB drops files too. */
  readonly #native = new Set<CoveragePlan>();
  #earlyStop: EarlyStop | undefined;
  #isNarrowed = false;
  /** Whether the budget has paid for looking into the use's rankings. */
  #mayRank = false;

  constructor(use: Use, context: UseContext) {
    this.#use = use;
    this.#predicate = at(context.predicates, use.id);
    this.#context = context;
    this.#scan = { lake: context.scan.lake, indexes: context.scan.indexes, context: context.lookups };
    const substitutes = context.substitutes.filter(() => context.budget.left > WORK.substitute);
    this.#pruners = [indexPruner, includedPruner, ...substitutes, partitionPruner, grownPruner];
    this.#declined = this.#predicate.dropped.map(({ expr, reason: why }) => ({
      ...describe(expr),
      reason: whyDropped(expr, why, this.#scan),
    }));
  }

  result(): UsePlan {
    const { coverage, estimatedFiles } = this.#search as CoverageSearch;
    const clauses = [...this.#consulted, ...this.#declined];
    return { use: this.#use, coverage, isNarrowed: this.#isNarrowed, guards: this.#guards, clauses, estimatedFiles };
  }

  /** Gives up at once where DuckDB would have pruned by path and read the rest before the lake had even been checked. */
  async leavesToDuckDB(): Promise<boolean> {
    const { scan, budget, lookups } = this.#context;
    const { lake, confirm } = scan;
    const { clauses } = this.#predicate;
    const byPath = new Set(clauses.filter((clause) => isPrunedByDuckDB(clause, lake)));
    if (byPath.size === 0 || lookups.exhaustive) return false;
    const plain = globCost(lake.listing) + shareKeptByPath([...byPath], lake) * fullScanCost(lake.groups);
    budget.expect(scan, plain);
    if (plain > WORK.conversion + checkCost({ listing: lake.listing, confirm })) return false;
    for (const clause of byPath) this.#decline(describe(joinedBy('or', clause)), reason('pruned-by-duckdb'));
    for (const clause of clauses.filter((some) => !byPath.has(some)))
      this.#decline(describe(joinedBy('or', clause)), reason('not-worth-it'));
    await this.#run([], () => ALL_ROWS);
    return true;
  }

  async byClauses(): Promise<Narrowing> {
    const { lookups, request, budget } = this.#context;
    const { clauses, written } = await this.#settle(this.#predicate.clauses, (clause) => joinedBy('or', clause));
    // The keys of a join differ from run to run, so the cache is asked about the use's own clauses only.
    const isLearnable = clauses.length > 0 && clauses.every(({ length }) => length > 0);
    const cache = isLearnable ? request.runtime.cache : undefined;
    const own = await this.#narrowing(clauses, written, cache);
    this.#earlyStop = this.#earlyStopOf(own);
    const isByPath = (clause: number): boolean => isPrunedByDuckDB(at(clauses, clause), this.#scan.lake);
    for (const plan of own.plans)
      if (plan.cost === 0 && plan.clauses.length > 0 && plan.clauses.every(isByPath)) this.#native.add(plan);
    // A cursor such as `at < $1` holds for much of the lake. The ranking applies it too, and looks only near the cursor.
    this.#mayRank = this.#use.rankings !== undefined && budget.pays(WORK.ranking);
    const mayWait = !lookups.exhaustive && (await this.#rankingPlans(own)).length > 0;
    const waits = (plan: CoveragePlan): boolean =>
      mayWait &&
      plan.cost > QUICK_LOOKUP &&
      plan.clauses.every((clause) => this.#readsRankedColumn(at(clauses, clause)));
    const { coverage, scanCost, files } = await this.#narrow(
      own,
      own.plans.filter((plan) => !waits(plan)),
    );
    if (!this.#use.rankings) this.#declineUntried(own);
    if (this.#earlyStop && !this.#isNarrowed) budget.expect(this.#context.scan, scanCost);

    // Where row-level indexes served every clause, the coverage is tight already.
    const byRows = new Set([...own.ran].filter(knowsRows).flatMap((plan) => plan.clauses));
    // A study is set up once for a filter and runs in the background, so a statement pays only for noting its clauses.
    // But one that a LIMIT ends early has nothing to gain by it, unless it is slow all the same.
    const mayStudy = request.mode !== 'explain' && budget.left > (this.#earlyStop ? WORK.study : WORK.clause);
    if (cache && mayStudy && byRows.size < clauses.length && files > 1 && !own.plans.some(waits)) {
      const { lake } = this.#scan;
      await cache.observe(clauses, lake, () => coveredPositions(lake, coverage), scanCost, lookups);
    }
    return own;
  }

  /** A subquery in the filter may pass any share of the rows, so nothing is assumed beside one. */
  #earlyStopOf({ clauses, plans }: Narrowing): EarlyStop | undefined {
    const { links, dropped } = this.#predicate;
    const counts = this.#use.stopsAfter?.map(integerOf);
    if (!counts || counts.includes(undefined) || links.length > 0) return undefined;
    const served = new Set(plans.flatMap((plan) => plan.clauses));
    const unserved = this.#predicate.clauses.length - Math.min(served.size, clauses.length);
    return { rows: sum(counts, Number), unknownConditions: unserved + dropped.length };
  }

  async byLinks(): Promise<void> {
    const { scan, request, budget } = this.#context;
    const target = { use: this.#use.id, isOnPartitions: (expr: Expr) => partitionKeyOf(expr, scan.lake) !== undefined };
    for (const link of request.mode === 'side' ? [] : this.#predicate.links) {
      try {
        budget.spend(WORK.clause);
        const conditions = this.#servedConditions(link);
        if (!this.#isWorthMore()) throw new Refusal('not-worth-it');
        const found = await joinClauses({ ...link, conditions }, target, {
          statement: this.#context,
          visited: [],
        });
        const { clauses, written } = await this.#settle(found, () => link.written);
        const narrowing = await this.#narrowing(clauses, written);
        await this.#narrow(narrowing, narrowing.plans);
        if (narrowing.ran.size === 0) this.#declineUntried(narrowing);
      } catch (error) {
        request.signal.throwIfAborted();
        const why = error instanceof Refusal ? error.reason : reason('join-side-unsupported', causeOf(error));
        this.#decline(describe(link.written), why);
      }
    }
  }

  /** The conditions that an index could serve once their values are known. Throws a `Refusal` if there is none. */
  #servedConditions(link: Link): Expr[] {
    const { lake, indexes, context } = this.#scan;
    const { functions } = this.#context.catalog;
    const cnfContext = { use: this.#use.id, nullable: link.nullable, functions, binaryStrings: context.binaryStrings };
    const isServed = (atom: Expr): boolean => {
      const isEquality = equalityIn(atom, link) !== undefined || isOp(atom, 'in');
      const serves = ({ subject, kind }: OpenIndex): boolean =>
        onSubject(atom, subject) !== undefined &&
        (isEquality || subject.element || kind.serves.some((need) => need !== 'equality'));
      return (
        !hasField(atom) ||
        partitionKeyOf(atom, lake) !== undefined ||
        [...indexes.usable, ...indexes.drifted].some(serves)
      );
    };
    const clausesOf = (condition: Expr): Clause[] =>
      toCnf(condition, cnfContext, () => undefined).filter((clause) => clause.some(hasField));
    const conditions = link.conditions.filter((some) => clausesOf(some).some((clause) => clause.every(isServed)));
    if (conditions.length > 0) return conditions;
    const { code, detail } = whyUnserved(at(link.conditions.flatMap(clausesOf), 0).filter(hasField), this.#scan);
    throw new Refusal(code, detail);
  }

  async byRankings(own: Narrowing): Promise<void> {
    const { rankings } = this.#use;
    if (!rankings) return;
    const subject = {
      sql: rankings.map(displayRanking).join(', '),
      columns: rankings.flatMap(({ expr }) => describe(expr).columns),
    };
    const waiting = (): CoveragePlan[] => own.plans.filter((plan) => !own.ran.has(plan));
    const isServed = (await this.#rankingPlans(own)).length > 0;
    if (isServed && this.#isWorthMore()) {
      // A busy user has rows in every file, so looking them up skips nothing. But it tells which rows may be the first.
      const tellsRows = (plan: CoveragePlan): boolean =>
        knowsRows(plan) &&
        plan.cost < ROWS_BUDGET * (this.#search?.scanCost ?? 0) &&
        !plan.clauses.some((clause) => this.#readsRankedColumn(at(own.clauses, clause)));
      await this.#narrow(own, waiting().filter(tellsRows), 'tightest');
    }
    const isWorthIt = this.#isWorthMore();
    const steps = isServed && isWorthIt ? (await this.#run(await this.#rankingPlans(own), () => subject)).steps : [];
    if (isServed) await this.#narrow(own, waiting());
    this.#declineUntried(own);
    if (steps.length === 0)
      this.#decline(subject, isServed || !isWorthIt ? reason('not-worth-it') : this.#whyUnranked());
  }

  #whyUnranked(): Reason {
    if (!this.#mayRank) return reason('over-budget');
    const [order] = firstRowsOf(this.#use, this.#context)?.orders ?? [];
    const why = order && whyUnserved([op('is null', order.expr)], this.#scan);
    // These two name no index that nearly fits.
    return why && why.code !== 'no-index' && why.code !== 'unsupported-clause' ? why : reason('top-k-unbounded');
  }

  async #rankingPlans({ clauses, ran }: Narrowing): Promise<CoveragePlan[]> {
    const known = firstRowsOf(this.#use, this.#context);
    if (!known || !this.#mayRank || clauses.some(({ length }) => length === 0)) return [];
    const byRows = new Set([...ran].filter(knowsRows).flatMap((plan) => plan.clauses));
    const isCoveredTightly =
      this.#predicate.dropped.length === 0 &&
      clauses.every(
        (clause, position) =>
          byRows.has(position) ||
          this.#readsRankedColumn(clause) ||
          partitionKeyOf(op('or', ...clause), this.#scan.lake) !== undefined,
      );
    const first: FirstRows = { ...known, clauses, isCoveredTightly };
    const offers = [includedTopKPruner, topKPruner].map((pruner) => pruner.offer({ clauses: [], first }, this.#scan));
    return (await Promise.all(offers)).flat();
  }

  #readsRankedColumn(clause: Clause): boolean {
    const ranked = this.#use.rankings?.flatMap(({ expr }) => fieldsOf(expr).map(fingerprint));
    return clause.flatMap(fieldsOf).some((field) => ranked?.includes(fingerprint(field)));
  }

  #isWorthMore(): boolean {
    const { files = 0, scanCost = 0 } = this.#search ?? {};
    const isDivisible = files > 1 || (files > 0 && this.#scan.lake.groups.some(({ hasSplits }) => hasSplits));
    return isDivisible && (this.#context.lookups.exhaustive || scanCost > WORTH_MORE_WORK);
  }

  /** Those clauses that the budget pays for, without the clock and constant atoms, and each as the report shows it. */
  async #settle(
    all: readonly Clause[],
    shown: (clause: Clause) => Expr,
  ): Promise<Pick<Narrowing, 'clauses' | 'written'>> {
    const { lookups, catalog } = this.#context;
    const clauses: Clause[] = [];
    const written: Expr[] = [];
    const { paid, unpaid } = payForClauses(all, this.#context.budget);
    for (const expr of new Set(unpaid.map(shown))) this.#decline(describe(expr), reason('over-budget'));
    for (const clause of paid) {
      const settled = await settleClause(clause, catalog.functions, lookups);
      if (!settled) this.#decline(describe(shown(clause)), reason('not-deterministic', 'the clock'));
      this.#guards.push(...(settled?.guards ?? []));
      if (!settled?.clause) continue;
      clauses.push(settled.clause);
      written.push(shown(clause));
    }
    return { clauses, written };
  }

  async #narrowing(clauses: readonly Clause[], written: readonly Expr[], cache?: Pruner): Promise<Narrowing> {
    const never = clauses.findIndex(({ length }) => length === 0);
    const pruners = cache ? [...this.#pruners, cache] : this.#pruners;
    const plans =
      never < 0
        ? (await Promise.all(pruners.map((pruner) => pruner.offer({ clauses }, this.#scan)))).flat()
        : [{ ...knownFiles(this.#scan.lake.groups.map(() => [])), label: 'constants', clauses: [never] }];
    return { clauses, written, plans, ran: new Set() };
  }

  async #narrow(
    { written, ran }: Narrowing,
    plans: readonly CoveragePlan[],
    strategy?: 'tightest',
  ): Promise<CoverageSearch> {
    if (plans.length === 0 && this.#search) return this.#search;
    const subjectOf = (plan: CoveragePlan): Subject =>
      plan.clauses.length === 0
        ? ALL_ROWS
        : describe(joinedBy('and', [...new Set(plan.clauses.map((clause) => at(written, clause)))]));
    const search = await this.#run(plans, subjectOf, strategy);
    for (const { plan } of search.steps) ran.add(plan);
    return search;
  }

  #declineUntried({ clauses, written, plans, ran }: Narrowing): void {
    const isNever = clauses.some(({ length }) => length === 0);
    const offered = new Set(plans.flatMap((plan) => plan.clauses));
    const native = new Set(plans.filter((plan) => this.#native.has(plan)).flatMap((plan) => plan.clauses));
    const tried = new Set([...ran].flatMap((plan) => plan.clauses));
    for (const [position, clause] of clauses.entries()) {
      // All the clauses of a link are shown as the same text.
      if (tried.has(position) || written[position] === written[position - 1]) continue;
      const code = native.has(position) ? 'pruned-by-duckdb' : 'not-worth-it';
      const why = offered.has(position) || isNever ? reason(code) : whyUnserved(clause, this.#scan);
      this.#decline(describe(at(written, position)), why);
    }
  }

  /** Runs those plans that pay, within what earlier ones have left. */
  async #run(
    plans: readonly CoveragePlan[],
    subjectOf: (plan: CoveragePlan) => Subject,
    strategy?: 'tightest',
  ): Promise<CoverageSearch> {
    const { scan, lookups, bitmaps, request, startChecks } = this.#context;
    const { groups, listing } = scan.lake;
    const { feedback } = request.runtime;
    const home = groups[0]?.segment?.home.folder ?? '';
    const native = plans.filter((plan) => this.#native.has(plan));
    const search = await findCoverage(groups, plans, {
      strategy: strategy ?? (lookups.exhaustive ? 'tightest' : 'balanced'),
      feedback: feedback.get(home) ?? feedback.set(home, new Feedback()),
      overhead: this.#isNarrowed ? 0 : checkCost({ listing, confirm: scan.confirm }),
      native: native.length > 0 && !this.#isNarrowed ? { plans: native, cost: globCost(listing) } : undefined,
      earlyStop: this.#earlyStop,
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
