import type { DuckDBConnection } from '@duckdb/node-api';
import { at, LakeskipError } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { blamedPath, causeOf } from '../../duckdb/failures.ts';
import { SOUND_STATISTICS } from '../../lake/reading/facts.ts';
import { describe, physicalScan } from '../../lake/reading/scans.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import type { InspectedFile } from './job.ts';

/** Learns each file's columns, and for Parquet its rows, without reading its data. */
export async function inspectFiles(
  connection: DuckDBConnection,
  lake: IndexedLake,
  positions: readonly number[],
): Promise<InspectedFile[]> {
  const { reader, listing } = lake;
  const located = positions.map((position) => ({ position, file: at(listing.files, position), rowGroups: 1 }));
  if (lake.reading.sampleSize > 0) {
    const schema = { columns: lake.physical, variant: '' };
    return located.map((entry) => ({ ...entry, schema }));
  }
  const inspected: InspectedFile[] = [];
  if (reader.format !== 'parquet') {
    for (const entry of located)
      inspected.push({ ...entry, schema: await ownTextSchema(connection, lake, entry.file.path) });
    return inspected;
  }
  const footers = await readFooters(
    connection,
    located.map(({ file }) => file.path),
  );
  const schemas = new Map<string, InspectedFile['schema']>();
  for (const entry of located) {
    const footer = footers.get(entry.file.path);
    if (!footer) throw new Error(`no footer was read for ${entry.file.path}`);
    const schema =
      schemas.get(footer.schema) ?? (await parquetSchema(connection, lake, entry.file.path, footer.writer));
    schemas.set(footer.schema, schema);
    inspected.push({ ...entry, schema, rows: footer.rows, rowGroups: footer.rowGroups });
  }
  return inspected;
}

/** Older writers order decimals and strings wrongly, and most leave NaN out of a float's bounds. */
const MINDS_NAN = /^DuckDB version v(1\.([3-9]|\d\d)|[2-9])/;
const ORDERS_RIGHTLY = /^(parquet-cpp-arrow|parquet-mr version 1\.[1-9]\d|parquet-rs)/;

async function parquetSchema(
  connection: DuckDBConnection,
  { reader }: IndexedLake,
  path: string,
  writer: string,
): Promise<InspectedFile['schema']> {
  const columns = await describe(connection, `FROM ${physicalScan(reader, [path])}`);
  const isSound =
    MINDS_NAN.test(writer) || (ORDERS_RIGHTLY.test(writer) && !columns.some(([, type]) => /FLOAT|DOUBLE/.test(type)));
  return { columns, variant: isSound ? SOUND_STATISTICS : '' };
}

async function readFooters(
  connection: DuckDBConnection,
  paths: readonly string[],
): Promise<Map<string, { schema: string; writer: string; rows: number; rowGroups: number }>> {
  const list = pathList(paths);
  const found = await rowsOf(
    connection,
    `SELECT file_name, digest, created_by, num_rows, num_row_groups FROM parquet_file_metadata(${list}) JOIN (
       SELECT file_name, sum(hash(column_id, name, type, type_length, repetition_type, num_children, converted_type, scale, precision, logical_type, duckdb_type)) AS digest
       FROM parquet_schema(${list}) GROUP BY file_name COLLATE "binary", file_name) s USING (file_name)`,
  );
  return new Map(
    found.map(([path, digest, writer, rows, groups]) => [
      String(path),
      { schema: `${digest} ${writer}`, writer: String(writer), rows: Number(rows), rowGroups: Number(groups) },
    ]),
  );
}

/** A column with no value is described as VARCHAR, but unites with other types as if it had none. */
async function ownTextSchema(
  connection: DuckDBConnection,
  { reader }: IndexedLake,
  path: string,
): Promise<{ columns: ColumnText[]; variant: string }> {
  const scan = physicalScan(reader, [path]);
  const [filled = []] = await rowsOf(connection, `SELECT count(COLUMNS(*)) > 0 FROM ${scan}`);
  return { columns: await describe(connection, `FROM ${scan}`), variant: filled.map(Number).join('') };
}

/** DuckDB's message does not always name the file, so the files are halved until one is left. */
export async function blameFile(
  paths: readonly string[],
  cause: unknown,
  read: (paths: readonly string[]) => Promise<unknown>,
): Promise<LakeskipError> {
  const message = causeOf(cause).trim();
  const blamed = blamedPath(cause, paths);
  let suspects = blamed === undefined ? [...paths] : [blamed];
  while (suspects.length > 1) {
    const half = suspects.slice(0, suspects.length >> 1);
    suspects = await read(half).then(
      () => suspects.slice(half.length),
      () => half,
    );
  }
  return new LakeskipError('unreadable-data', `cannot read ${suspects[0]}: ${message}`, { cause });
}
