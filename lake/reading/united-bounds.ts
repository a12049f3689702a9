import { foldName } from '../../base/quote.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import type { FileFacts } from './facts.ts';
import type { Reading, ReadingContext } from './reading.ts';

/** Each file that no index knows is described by itself. Beyond this many, any column is taken to be narrower in some. */
const MAX_DESCRIBED = 64;

/**
 * The folded names of the columns that have a narrower type in some file than in the lake. DuckDB could fail on a shorter
 * list where it reads one of them, if a filter on paths leaves it only such files (`mistypesUnitedBounds`).
 */
export async function mistypableColumns(
  { isSeparable, schemaFiles, columns }: Reading,
  derived: ReadonlySet<string>,
  known: FileFacts,
  { reader, describe, mayReadAll }: ReadingContext,
): Promise<ReadonlySet<string>> {
  if (!QUIRKS.mistypesUnitedBounds || reader.format !== 'parquet' || isSeparable || derived.size === 0)
    return new Set();
  const united = new Map(columns.map(([name, type]) => [foldName(name), type]));
  for (const name of derived) united.delete(name);
  // Upkeep puts no filter on a list, so it need not find out.
  if (mayReadAll || schemaFiles.filter((file) => !known(file)).length > MAX_DESCRIBED) return new Set(united.keys());
  const schemas = await Promise.all(schemaFiles.map((file) => known(file)?.schema.columns ?? describe([file])));
  const own = schemas.flat().map(([name, type]) => [foldName(name), type] as const);
  return new Set(own.flatMap(([name, type]) => (united.has(name) && united.get(name) !== type ? name : [])));
}
