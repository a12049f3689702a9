import { foldName } from '../../base/quote.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import type { DataType } from '../../sql/ast.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Format } from '../../sql/reader.ts';
import { type KnownFile, type ReadingFacts, SOUND_STATISTICS } from './facts.ts';

// Given one Parquet file, DuckDB optimises the whole query by the statistics in its footer. Given several, it does not.
// So a list that shrinks to one file can change an answer that the whole lake gets right.

/** Whether DuckDB would misjudge a filter on a field of one of these columns, if it saw one file's statistics. */
export function mistakesNullFields(columns: readonly ColumnText[]): boolean {
  return QUIRKS.mistakesNullFields && columns.some(([, type]) => /^STRUCT\(.*\)$/s.test(type));
}

/** Whether a footer's bounds for this type may be wrong, in a file whose statistics are not known to be sound. */
export function hasOddBounds({ sql }: DataType): boolean {
  return /^(FLOAT|DOUBLE|DECIMAL)/.test(sql);
}

/** Whether DuckDB finds every row of these files that passes a filter, whatever their footers say. */
export function findsAllRows({ schemas }: Pick<ReadingFacts, 'schemas'>, format: Format): boolean {
  return format !== 'parquet' || schemas.every(({ variant }) => variant === SOUND_STATISTICS);
}

/** Whether a Parquet file may be the only one in a list. `derived` has the folded names of the columns from paths. */
export function mayStandAlone(
  file: KnownFile | undefined,
  columns: readonly ColumnText[],
  derived: ReadonlySet<string>,
  readsStructs: boolean,
): boolean {
  // Some writers get their statistics wrong, such as by leaving NaN out of a float's bounds.
  if (file?.schema.variant !== SOUND_STATISTICS) return false;
  // DuckDB 1.5 may take the statistics of a column for those of the partition key that hides it.
  if (columns.some(([name]) => derived.has(foldName(name)))) return false;
  return !(readsStructs && mistakesNullFields(columns));
}

/** A list of one file, made into two. A file that matches nothing can simply be named twice. */
export function atLeastTwoFiles(only: number, isWanted: boolean): number[] {
  return isWanted ? [0, Math.max(1, only)] : [only, only];
}
