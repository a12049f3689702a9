import { ascending } from '../../base/collections.ts';
import type { Settings } from '../../duckdb/engine.ts';
import { type FileFacts, type FileSchema, isSameEngine, schemasCompare } from './facts.ts';
import type { Reading, ReadingContext } from './reading.ts';

// Parquet files, and CSV files under `union_by_name`, each have a schema of their own. No file changes how another is
// decoded, so what is stored about a file holds whatever becomes of the others.

const OWN_SCHEMAS = { sampleSize: 0, leadingFiles: 0, options: {}, agrees: () => true } as const;

/** DuckDB takes the names and types from the first Parquet file of a list, and casts the later files to them. */
export async function byFirstFile({ accept, describe, settings }: ReadingContext): Promise<Reading> {
  // Parquet states its types, so what was stored about its files outlives a version of DuckDB.
  const known = await accept(() => true);
  const schemaOf = schemaFinder(known, settings);
  const first = known(0);
  return {
    ...OWN_SCHEMAS,
    columns: first && isSameEngine(first.stored, settings) ? first.schema.columns : await describe([0]),
    schemaFiles: [0],
    isSeparable: true,
    restrict(wanted, { witnesses }) {
      const schema = wanted[0] === undefined ? undefined : schemaOf(wanted[0]);
      const standsForFirst = schema !== undefined && schema === schemaOf(0) && witnesses.every((file) => file === 0);
      return { positions: standsForFirst ? wanted : ascending([0, ...witnesses, ...wanted]), options: {} };
    },
  };
}

/** Under `union_by_name`, DuckDB merges all schemas. One file of each schema gives the same result as all of them. */
export async function byAllSchemas(context: ReadingContext): Promise<Reading> {
  const { listing, reader, settings } = context;
  const known = await context.accept((stored) =>
    reader.format === 'parquet' ? schemasCompare(stored, settings) : isSameEngine(stored, settings),
  );
  const schemaOf = schemaFinder(known, settings);
  const seen = new Set<string>();
  const schemaFiles = [...listing.files.keys()].filter((position) => {
    const schema = schemaOf(position);
    return schema === undefined || (!seen.has(schema) && seen.add(schema));
  });
  return {
    ...OWN_SCHEMAS,
    columns: await context.describe(schemaFiles),
    schemaFiles,
    isSeparable: false,
    restrict: (wanted, { witnesses }) => ({
      positions: ascending([...schemaFiles, ...witnesses, ...wanted]),
      options: {},
    }),
  };
}

/** Gives a text that is equal for files with the same columns, or nothing for a file whose columns are not known. */
function schemaFinder(known: FileFacts, settings: Settings): (position: number) => string | undefined {
  const texts = new Map<FileSchema, string | undefined>();
  return (position) => {
    const file = known(position);
    if (!file) return undefined;
    if (!texts.has(file.schema))
      texts.set(file.schema, schemasCompare(file.stored, settings) ? JSON.stringify(file.schema) : undefined);
    return texts.get(file.schema);
  };
}
