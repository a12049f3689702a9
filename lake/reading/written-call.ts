import type { DuckDBConnection } from '@duckdb/node-api';
import { foldName, pathList, quoteText } from '../../base/quote.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { LakeFile } from '../listing/listing.ts';
import { stampOf } from '../paths/identity.ts';
import { sniffCsv } from './dialect.ts';
import { describe } from './scans.ts';

/**
 * A reader call whose options stay the SQL that the user wrote, as in the definition of an array view. Since they are
 * not understood, the list of files is seldom shortened: DuckDB is given every file, and a filter picks some.
 */
export interface WrittenCall {
  /** The function's name, such as `read_csv`. */
  readonly reader: string;
  readonly patterns: readonly string[];
  /** The reader's further arguments, each after a comma. */
  readonly options: string;
}

/** The column in which a `PartialScan` gives each row's path. */
export const FILE_COLUMN = '__file';

/** Gives the SQL for the rows of some files, with the names, types and values that the whole call gives them. */
export type PartialScan = (paths: readonly string[]) => string;

/**
 * The options that a partial scan cannot keep. With the first two, which rows exist depends on the columns that are
 * read. The last is needed to name `FILE_COLUMN`.
 */
export const UNSUPPORTED_OPTIONS: readonly string[] = ['ignore_errors', 'store_rejects', 'filename'];

/** Whether putting a folder such as `/data/year=2024` before the call's paths could give it a hive column. */
export function mayAddPartition(folder: string, callSql: string): boolean {
  return folder.includes('=') && !/hive_partitioning\W+false/i.test(callSql);
}

/** The columns of the call over all its files. */
export function columnsOfCall(connection: DuckDBConnection, call: WrittenCall): Promise<ColumnText[]> {
  return describe(connection, `SELECT * FROM ${wholeScan(call)}`);
}

/**
 * A text that changes when the first file makes DuckDB read the others differently, although their columns stay. CSV
 * files inherit its quoting and date formats, and JSON files its date formats. Where DuckDB does not tell what it
 * detected, the text is the first file's identity.
 */
export async function dialectOfCall(
  connection: DuckDBConnection,
  { reader, options }: WrittenCall,
  [first]: readonly LakeFile[],
  columns: readonly ColumnText[],
): Promise<string> {
  if (!first || reader === 'read_parquet') return '';
  if (reader !== 'read_csv') return columns.some(([, type]) => /DATE|TIME/.test(type)) ? stampOf(first) : '';
  return (await sniffCsv(connection, first.path, options))?.syntax ?? stampOf(first);
}

/** `all` are the paths that the call matches. `columns` is asked only where the SQL depends on them. */
export async function partialScanOf(
  call: WrittenCall,
  all: readonly string[],
  columns: () => Promise<readonly ColumnText[]>,
): Promise<PartialScan> {
  const listed = (paths: readonly string[]): string => paths.map(quoteText).join(', ');
  const option = `, filename = '${FILE_COLUMN}'`;
  const pick = (scan: string, paths: readonly string[]): string =>
    `(SELECT * FROM ${scan} WHERE ${FILE_COLUMN} IN (${listed(paths)}))`;

  // The option `filename` can change how dates are read. The virtual column of that name does not, so it is used
  // instead, unless a real column hides it. Files that cannot be described are left to fail when they are read.
  if (call.reader === 'read_csv' && QUIRKS.pathColumnsChangeDates) {
    const own = await columns().catch(() => undefined);
    if (own?.every(([name]) => foldName(name) !== 'filename')) {
      return (paths) =>
        `(SELECT *, filename AS ${FILE_COLUMN} FROM ${wholeScan(call)} WHERE filename IN (${listed(paths)}))`;
    }
  }
  if (!isTypedByFirstFile(call, all)) return (paths) => pick(wholeScan(call, option), paths);
  return (paths) => {
    const list = [...new Set([all[0] ?? '', ...paths])];
    const scan = `system.main.read_parquet(${pathList(list)}${option})`;
    return list.length === paths.length ? scan : pick(scan, paths);
  };
}

/**
 * Parquet without options takes its columns from the first file. A `=` in any path may add partition columns, and a
 * path with a backslash cannot be handed back in a list.
 */
function isTypedByFirstFile({ reader, options, patterns }: WrittenCall, all: readonly string[]): boolean {
  return (
    reader === 'read_parquet' && options === '' && patterns.length === 1 && !all.some((path) => /[=\\]/.test(path))
  );
}

function wholeScan({ reader, patterns, options }: WrittenCall, more = ''): string {
  return `system.main.${reader}(system.main.list_value(${patterns.map(quoteText).join(', ')})${options}${more})`;
}
