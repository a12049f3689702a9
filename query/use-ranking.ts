import { at } from '../base/errors.ts';
import { type Reason, reason } from '../base/reasons.ts';
import { STATEMENT_COST } from '../estimators/cost.ts';
import { includedTopKPruner } from '../indexes/lookup/included-top-k.ts';
import { partitionKeyOf } from '../indexes/lookup/partitions.ts';
import type { FirstRows } from '../indexes/lookup/pruner.ts';
import { topKPruner } from '../indexes/lookup/top-k.ts';
import { whyUnserved } from '../indexes/lookup/unserved.ts';
import type { CoveragePlan } from '../planner/plan.ts';
import type { Clause } from '../sql/cnf.ts';
import { fieldsOf, op } from '../sql/expr.ts';
import { fingerprint } from '../sql/print.ts';
import { displayRanking, firstRowsOf } from './rankings.ts';
import { describe, knowsRows, type Narrowing, servedByRows, type UseSearch } from './use-search.ts';
import { WORK } from './work.ts';

/** A lookup on a ranking's own column waits for the ranking if it takes longer than this. */
const QUICK_LOOKUP = 4 * STATEMENT_COST;
/** The share of the scan's expected time that a lookup may take only to tell a ranking which rows to look at. */
const ROWS_BUDGET = 0.05;

/** Narrows a use by its `ORDER BY ... LIMIT`, which decides when some lookups for the use's own clauses run. */
export class UseRanking {
  readonly #search: UseSearch;
  readonly #own: Narrowing;
  /** Whether the budget has paid for looking into the use's rankings. */
  readonly #isPaid: boolean;

  constructor(search: UseSearch, own: Narrowing) {
    this.#search = search;
    this.#own = own;
    this.#isPaid = search.use.rankings !== undefined && search.context.budget.pays(WORK.ranking);
  }

  /**
   * The lookups that should wait for the ranking. A cursor such as `at < $1` holds for much of the lake. The ranking
   * applies it too, and looks only near the cursor.
   */
  async deferred(): Promise<CoveragePlan[]> {
    if (this.#search.context.lookups.exhaustive || (await this.#plans()).length === 0) return [];
    const { clauses, plans } = this.#own;
    return plans.filter(
      (plan) =>
        plan.cost > QUICK_LOOKUP && plan.clauses.every((clause) => this.#readsRankedColumn(at(clauses, clause))),
    );
  }

  async narrow(): Promise<void> {
    const own = this.#own;
    const { rankings } = this.#search.use;
    if (!rankings) return;
    const subject = {
      sql: rankings.map(displayRanking).join(', '),
      columns: rankings.flatMap(({ expr }) => describe(expr).columns),
    };
    const waiting = (): CoveragePlan[] => own.plans.filter((plan) => !own.ran.has(plan));
    const isServed = (await this.#plans()).length > 0;
    if (isServed && this.#search.isWorthMore()) {
      // A busy user has rows in every file, so looking them up skips nothing. But it tells which rows may be the first.
      const tellsRows = (plan: CoveragePlan): boolean =>
        knowsRows(plan) &&
        plan.cost < ROWS_BUDGET * this.#search.scanCost &&
        !plan.clauses.some((clause) => this.#readsRankedColumn(at(own.clauses, clause)));
      await this.#search.narrow(own, waiting().filter(tellsRows), 'tightest');
    }
    const isWorthIt = this.#search.isWorthMore();
    const steps = isServed && isWorthIt ? (await this.#search.run(await this.#plans(), () => subject)).steps : [];
    if (isServed) await this.#search.narrow(own, waiting());
    this.#search.declineUntried(own);
    if (steps.length === 0)
      this.#search.decline(subject, isServed || !isWorthIt ? reason('not-worth-it') : this.#whyUnranked());
  }

  #whyUnranked(): Reason {
    if (!this.#isPaid) return reason('over-budget');
    const [order] = firstRowsOf(this.#search.use, this.#search.context)?.orders ?? [];
    const why = order && whyUnserved([op('is null', order.expr)], this.#search.scan);
    // These two name no index that nearly fits.
    return why && why.code !== 'no-index' && why.code !== 'unsupported-clause' ? why : reason('top-k-unbounded');
  }

  async #plans(): Promise<CoveragePlan[]> {
    const { clauses } = this.#own;
    const known = firstRowsOf(this.#search.use, this.#search.context);
    if (!known || !this.#isPaid || clauses.some(({ length }) => length === 0)) return [];
    const byRows = servedByRows(this.#own);
    const isCoveredTightly =
      this.#search.predicate.dropped.length === 0 &&
      clauses.every(
        (clause, position) =>
          byRows.has(position) ||
          this.#readsRankedColumn(clause) ||
          partitionKeyOf(op('or', ...clause), this.#search.scan.lake) !== undefined,
      );
    const first: FirstRows = { ...known, clauses, isCoveredTightly };
    const offers = [includedTopKPruner, topKPruner].map((pruner) =>
      pruner.offer({ clauses: [], first }, this.#search.scan),
    );
    return (await Promise.all(offers)).flat();
  }

  #readsRankedColumn(clause: Clause): boolean {
    const ranked = this.#search.use.rankings?.flatMap(({ expr }) => fieldsOf(expr).map(fingerprint));
    return clause.flatMap(fieldsOf).some((field) => ranked?.includes(fingerprint(field)));
  }
}
