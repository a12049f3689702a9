import type { Expr, Ordering, Subquery } from './ast.ts';
import type { Site } from './document.ts';
import type { Span } from './statements.ts';

export interface Filter {
  readonly expr: Expr;
  /** An outer join between the use and the filter can pad the use's fields with NULL. */
  readonly nullable: boolean;
}

/** Only the first `limit` rows in this order matter; `limit` is a sum of constants. */
export interface Ranking extends Ordering {
  /** Some of the keys that follow, without a gap. */
  readonly tieBreakers: readonly Ordering[];
  readonly limit: readonly Expr[];
  /** A row that fails this may not count towards the limit, as `arg_max` passes over one whose argument is NULL. */
  readonly requires?: Expr | undefined;
}

/** Where the statement's own text has a query that reads no column from around it, or the name of a CTE or view. */
export interface QueryText {
  readonly span: Span;
  readonly isName?: boolean;
}

/**
 * One use of a scan or table: a CTE that is named twice has two. Whatever the data, the statement's result stays the
 * same if rows of a use that fail one of its filters are dropped.
 */
export interface Use {
  readonly id: number;
  readonly site?: Site | undefined;
  /** The qualified name of a table. */
  readonly table?: string | undefined;
  /** The rows of a VALUES list, or the one call that a series or an unnested list is. */
  readonly constants?: readonly (readonly Expr[])[] | undefined;
  /** A query whose result is taken as a table, with the number of its known columns and the uses within it. */
  readonly text?: (QueryText & { readonly width: number; readonly uses: readonly Use[] }) | undefined;
  readonly filters: Filter[];
  /** A row matters only if it is among the first of one of these. */
  rankings?: readonly Ranking[];
  /** A guess that DuckDB stops reading once it has as many rows as these constants add up to. It can change only the time. */
  stopsAfter?: readonly Expr[];
  /** A LIMIT picks among the use's own rows, with no join or grouping in between. */
  isLimited?: boolean;
  /** The filters that were written above an operator that they cannot move below, if there are any. */
  blocked?: Expr[];
}

/** What a subquery in a filter was found to be. Keyed by the subquery's node in the resolved filter. */
export interface SubqueryFacts {
  readonly form: Subquery['form'];
  readonly text: QueryText | undefined;
  /** Its columns, if their number is known. */
  readonly selected?: readonly Expr[] | undefined;
  /** For EXISTS, conditions that hold between a row that it finds and the outer row. */
  readonly conditions: readonly Expr[];
}
