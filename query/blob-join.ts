import { Refusal } from '../base/reasons.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import type { Expr } from '../sql/ast.ts';
import { conjunctsOf, contains, fieldsOf } from '../sql/expr.ts';
import type { Analysis } from '../sql/pushdown.ts';

/**
 * Throws a `Refusal` if a statement that reads Parquet joins on a BLOB, and DuckDB could lose rows there (`missesBlobs`).
 * Whether it does depends on which side it takes for the smaller, and a shorter list of files can change that.
 */
export function requireSoundBlobs({ uses, subqueries }: Analysis): void {
  if (!QUIRKS.missesBlobs || !uses.some(({ site }) => site?.reader.format === 'parquet')) return;
  const readsBlob = (expr: Expr): boolean => fieldsOf(expr).some(({ type }) => type.sql === 'BLOB');
  const joins = (condition: Expr): boolean =>
    new Set(fieldsOf(condition).map(({ use }) => use)).size > 1 ||
    contains(condition, ({ kind }) => kind === 'subquery' || kind === 'opaque');
  const conditions = uses.flatMap(({ filters, blocked = [] }) => [...filters.map(({ expr }) => expr), ...blocked]);
  const isJoined =
    conditions.flatMap(conjunctsOf).some((condition) => readsBlob(condition) && joins(condition)) ||
    [...subqueries.values()].some(({ form, selected }) => form === 'in' && selected?.some(readsBlob));
  if (isJoined) throw new Refusal('unsupported-statement', 'DuckDB 1.5 can lose rows in a join on a BLOB');
}
