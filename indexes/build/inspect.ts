import type { DuckDBConnection } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { at } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { isOutOfRoom } from '../../duckdb/failures.ts';
import { SOUND_STATISTICS } from '../../lake/reading/facts.ts';
import type { Reading } from '../../lake/reading/reading.ts';
import { describe, ExaminationError, physicalScan } from '../../lake/reading/scans.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { faultOf, findUnreadable, UnreadableFiles } from './faults.ts';
import type { InspectedFile, Job } from './job.ts';

/** A text file takes a few short statements, so a second one fills the gaps of the first. */
const TEXTS_AT_ONCE = 2;

/** Learns each file's columns, and for Parquet its rows. It throws `UnreadableFiles` for all that it cannot read. */
export async function inspectFiles(
  positions: readonly number[],
  job: Pick<Job, 'lake' | 'engine' | 'signal'>,
): Promise<InspectedFile[]> {
  const { lake, engine, signal } = job;
  const located = positions.map((position) => ({ position, file: at(lake.listing.files, position), rowGroups: 1 }));
  if (lake.reading.inspect) return inspectTexts(located, lake.reading.inspect.bind(lake.reading));
  const inspect = (some: readonly Located[]): Promise<InspectedFile[]> =>
    engine.borrow((connection) => inspectParquet(connection, lake, some), { signal });
  try {
    return await inspect(located);
  } catch (error) {
    const byFile = new Map(located.map((entry) => [entry.file, entry]));
    const faults = await findUnreadable(
      [...byFile.keys()],
      (files) => inspect(files.flatMap((file) => byFile.get(file) ?? [])),
      signal,
    );
    throw faults.length > 0 ? new UnreadableFiles(faults) : error;
  }
}

type Located = Omit<InspectedFile, 'schema'>;

async function inspectTexts(
  located: readonly Located[],
  inspect: NonNullable<Reading['inspect']>,
): Promise<InspectedFile[]> {
  const limit = pLimit(TEXTS_AT_ONCE);
  const outcomes = await Promise.allSettled(
    located.map((entry) => limit(async () => ({ ...entry, schema: await inspect(entry.position) }))),
  );
  const faults = outcomes.flatMap((outcome, number) => {
    if (outcome.status === 'fulfilled') return [];
    if (!(outcome.reason instanceof ExaminationError) || isOutOfRoom(outcome.reason)) throw outcome.reason;
    return [faultOf(at(located, number).file, outcome.reason.cause)];
  });
  if (faults.length > 0) throw new UnreadableFiles(faults);
  return outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
}

async function inspectParquet(
  connection: DuckDBConnection,
  lake: IndexedLake,
  located: readonly Located[],
): Promise<InspectedFile[]> {
  const inspected: InspectedFile[] = [];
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
