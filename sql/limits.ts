/** Past any of these, a statement goes to DuckDB unchanged. docs/sql.md states them. */
export const LIMITS = {
  /** Characters in one statement. */
  characters: 2_000_000,
  /** Depth of brackets, and of views within views. */
  nesting: 100,
  /** Table references visited, counting each use of a view or CTE. */
  tableUses: 2_000,
  /** Clauses on one scan. */
  clauses: 1_000,
  /** Items in all the lists that are bound to one statement. */
  boundItems: 200_000,
  /** Nodes in a filter once the columns of subqueries are substituted. */
  filterNodes: 200_000,
} as const;

/** An OR whose conjunctive form has more clauses than this keeps only this many, which weakens it. */
export const MAX_CLAUSES_PER_OR = 16;
