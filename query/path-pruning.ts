import { sum } from '../base/collections.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import { partitionKeyOf } from '../indexes/lookup/partitions.ts';
import { isRemote } from '../lake/paths/identity.ts';
import type { Expr } from '../sql/ast.ts';
import type { Clause } from '../sql/cnf.ts';
import { hasField, isOp, op } from '../sql/expr.ts';

// Plain DuckDB lists the whole glob, but then drops the files whose paths fail a filter. So skipping by such a filter
// saves only the listing. These are estimates, and can change only the time.

/** A guess at the share of files that pass a test on their paths, where that is no equality. */
const OTHER_TEST_SHARE = 1 / 3;

/** Under `union_by_name` DuckDB opens every file first. A remote listing is slow enough to be worth sparing anyway. */
export function isPrunedByDuckDB(clause: Clause, lake: IndexedLake): boolean {
  const opensAll = lake.reader.layout.union_by_name === 'true';
  return !opensAll && !isRemote(lake.listing.paths[0] ?? '') && partitionKeyOf(op('or', ...clause), lake) !== undefined;
}

/** The share of the files that DuckDB is expected to keep by these clauses, judged without running them. */
export function shareKeptByPath(clauses: readonly Clause[], lake: IndexedLake): number {
  const shareOf = (atom: Expr): number => {
    const values = lake.partitioning?.keys.get(partitionKeyOf(atom, lake) ?? '')?.size;
    const isEquality = isOp(atom, '=', 'in') && atom.args.filter(hasField).every(({ kind }) => kind === 'field');
    return values && isEquality ? (atom.args.length - 1) / values : OTHER_TEST_SHARE;
  };
  return clauses.reduce((share, clause) => share * Math.min(1, sum(clause, shareOf)), 1);
}
