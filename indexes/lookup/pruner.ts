import type { CoveragePlan } from '../../planner/plan.ts';
import type { Expr } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import type { LookupContext } from './context.ts';
import type { IndexedLake } from './indexed-lake.ts';
import type { OpenIndexes } from './open-indexes.ts';

/** One key of an ORDER BY. */
export interface Order {
  readonly expr: Expr;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

/** The first `count` rows in an order. */
export interface TopK extends Order {
  readonly count: number;
  /** Some of the keys that follow, without a gap. */
  readonly tieBreakers: readonly Order[];
  /** A row that fails this may not count towards `count`. */
  readonly requires?: Expr | undefined;
}

/** A row matters only if it is among the first by one of the orders, of the rows that pass all of the filters. */
export interface FirstRows {
  readonly orders: readonly TopK[];
  readonly filters: readonly Expr[];
  /** What the filters imply. */
  readonly clauses: readonly Clause[];
  /** A guess that most rows which other lookups have left pass the filters on other columns. */
  readonly isCoveredTightly: boolean;
}

/** Which rows of a scan a statement can make use of. */
export interface Demand {
  /** Every such row passes all of these. */
  readonly clauses: readonly Clause[];
  readonly first?: FirstRows | undefined;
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
