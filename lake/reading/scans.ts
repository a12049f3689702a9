import type { DuckDBConnection } from '@duckdb/node-api';
import { pathList, quoteText } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import { rowsOf, type Settings } from '../../duckdb/engine.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import { changedReading } from '../../duckdb/settings.ts';
import { DUCKDB_MINOR, DUCKDB_VERSION } from '../../duckdb/version.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { type Reader, readerSql, samplesAll, unitesSchemas } from '../../sql/reader.ts';
import type { LakeFile } from '../listing/listing.ts';
import { checksum } from '../stores/sealed.ts';

/** What gives files their types: DuckDB's full version, and the settings for reading that are not at their default. */
export function engineOf(settings: Settings): string {
  return [DUCKDB_VERSION, ...changedReading(settings)].join(' ');
}

/**
 * Where one Parquet file's statistics show that all values of a struct's field pass a filter, DuckDB 2.0 tests the struct
 * for NULL instead of the field. Given several files, it does not look.
 */
export function mistakesNullFields(columns: readonly ColumnText[]): boolean {
  return QUIRKS.mistakesNullFields && columns.some(([, type]) => /^STRUCT\(.*\)$/s.test(type));
}

/** Equal for two scans only if a file, typed alike, gives both the same rows. */
export function readingOf(reader: Reader, settings: Settings): string {
  const { format, decoding } = reader;
  const more = format === 'parquet' ? settings.binary_as_string : unitesSchemas(reader) || samplesAll(reader);
  return checksum(JSON.stringify([format, decoding, more]));
}

/** Whether each file has types of its own. Otherwise all are read with the types found in the first few. */
export function typesEachFile(reader: Reader): boolean {
  return reader.format === 'parquet' || unitesSchemas(reader);
}

const SAMPLE_OPTION = { csv: 'files_to_sniff', json: 'maximum_sample_files', parquet: '' } as const;
const DEFAULT_SAMPLE = { csv: 10, json: 32, parquet: 1 } as const;

/** How many files, from the first on, decide the names, types and dialect for all. */
export function sampleSize(reader: Reader): number {
  if (typesEachFile(reader)) return 1;
  if (samplesAll(reader)) return Number.POSITIVE_INFINITY;
  const option = SAMPLE_OPTION[reader.format];
  const size = Number(reader.decoding[option] ?? DEFAULT_SAMPLE[reader.format]);
  if (!(size >= 1)) throw new Refusal('unsafe-reading', `${option} samples every file`);
  return size;
}

/** The option that makes the first file alone decide, unless the reader has its own word on that. */
export function firstFileOnly(reader: Reader): Record<string, string> | undefined {
  const option = SAMPLE_OPTION[reader.format];
  if (typesEachFile(reader)) return {};
  return option in reader.decoding || samplesAll(reader) ? undefined : { [option]: '1' };
}

/** Where DuckDB would sample every file, the option that spares it that by naming the columns. */
export function namedColumns(reader: Reader, columns: readonly ColumnText[]): Record<string, string> {
  if (!samplesAll(reader) || 'columns' in reader.decoding) return {};
  return { columns: `{${columns.map(([name, type]) => `${quoteText(name)}: ${quoteText(type)}`).join(', ')}}` };
}

export function digestOf(files: readonly LakeFile[]): string {
  return checksum(
    JSON.stringify([DUCKDB_MINOR, files.map(({ size, modified, changed, inode }) => [size, modified, changed, inode])]),
  );
}

/** A scan of the files' own columns, without those that come from paths. */
export function physicalScan(reader: Reader, paths: readonly string[], options: Record<string, string> = {}): string {
  const united = reader.layout.union_by_name === 'true' ? { union_by_name: 'true' } : undefined;
  return readerSql(reader, pathList(paths), { hive_partitioning: 'false', ...united, ...options });
}

export async function describe(connection: DuckDBConnection, query: string): Promise<ColumnText[]> {
  return (await rowsOf(connection, `DESCRIBE ${query}`)).map(([name, type]) => [String(name), String(type)]);
}
