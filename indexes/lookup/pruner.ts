import type { CoveragePlan } from '../../planner/plan.ts';
import type { Expr } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import type { LookupContext } from './context.ts';
import type { IndexedLake } from './indexed-lake.ts';
import type { OpenIndexes } from './open-indexes.ts';

/** The first `count` rows in an order. */
export interface TopK {
  readonly expr: Expr;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
  readonly count: number;
}

/** Which rows of a scan a statement can make use of. */
export interface Demand {
  /** Every such row passes all of these. */
  readonly clauses: readonly Clause[];
  /** If present, every such row is among the first by one of the orders, of the rows that pass all of the filters. */
  readonly first?: { readonly orders: readonly TopK[]; readonly filters: readonly Expr[] };
}

export interface IndexedScan {
  readonly lake: IndexedLake;
  readonly indexes: OpenIndexes;
  readonly context: LookupContext;
}

/** A source of coverage plans: indexes, partitions, copies, top-k or the cache. Offering nothing is always right. */
export interface Pruner {
  offer(demand: Demand, scan: IndexedScan): Promise<CoveragePlan[]>;
}
