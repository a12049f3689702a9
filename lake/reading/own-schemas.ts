import { ascending } from '../../base/collections.ts';
import { foldName } from '../../base/quote.ts';
import { rowsOf, type Settings } from '../../duckdb/engine.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { optionItems } from '../../sql/reader.ts';
import { type FileFacts, type FileSchema, isSameEngine, schemasCompare } from './facts.ts';
import type { ReaderOptions, Reading, ReadingContext } from './reading.ts';
import { describe, physicalScan } from './scans.ts';

// Parquet files, and CSV files under `union_by_name`, each have a schema of their own. No file changes how another is
// decoded, so what is stored about a file holds whatever becomes of the others.

const OWN_SCHEMAS = {
  hasOwnTypes: true,
  sampleSize: 0,
  sketch: {},
  agrees: () => true,
  leadOf: () => ({ positions: [], options: {} }),
} as const;

/** DuckDB takes the names and types from the first Parquet file of a list, and casts the later files to them. */
export async function byFirstFile(context: ReadingContext): Promise<Reading> {
  const { accept, settings } = context;
  // Parquet states its types, so what was stored about its files outlives a version of DuckDB.
  const known = await accept(() => true);
  const schemaOf = schemaFinder(known, settings);
  const first = known(0);
  return {
    ...OWN_SCHEMAS,
    columns: first && isSameEngine(first.stored, settings) ? first.schema.columns : await context.describe([0]),
    schemaFiles: [0],
    isSeparable: true,
    restrict(wanted, { witnesses }) {
      const schema = wanted[0] === undefined ? undefined : schemaOf(wanted[0]);
      const standsForFirst = schema !== undefined && schema === schemaOf(0) && witnesses.every((file) => file === 0);
      const why = 'DuckDB takes the columns from the first file';
      return { positions: standsForFirst ? wanted : ascending([0, ...witnesses, ...wanted]), options: {}, why };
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
      why: 'under union_by_name, one file with each set of columns shows DuckDB all of them',
    }),
    ...(reader.format === 'csv' ? unitedCsv(context) : {}),
  };
}

/** `types` may name a column that only other files have, and a list without those files is refused. */
function unitedCsv({ reader, learn }: ReadingContext): Pick<Reading, 'sketch' | 'leadOf' | 'inspect'> {
  const typesFor = (columns: readonly ColumnText[]): ReaderOptions => {
    const names = new Set(columns.map(([name]) => foldName(name)));
    const types = optionItems(reader, 'types', 'struct_pack')?.filter(({ name }) => names.has(foldName(name)));
    return types ? { types: types.length > 0 ? `struct_pack(${types.map(({ sql }) => sql).join(', ')})` : '' } : {};
  };
  const untyped = typesFor([]);
  return {
    sketch: untyped,
    leadOf: (_, columns) => ({ positions: [], options: typesFor(columns) }),
    inspect: (position) =>
      learn('schema', [position], async (connection, paths) => {
        const columnsUnder = (options: ReaderOptions): Promise<ColumnText[]> =>
          describe(connection, `FROM ${physicalScan(reader, paths, options)}`);
        const options = 'types' in untyped ? typesFor(await columnsUnder(untyped)) : {};
        // A column with no value is described as VARCHAR, but unites with other types as if it had none.
        const sql = `SELECT count(COLUMNS(*)) > 0 FROM ${physicalScan(reader, paths, options)}`;
        const [filled = []] = await rowsOf(connection, sql);
        return { columns: await columnsUnder(options), variant: filled.map(Number).join('') };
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
