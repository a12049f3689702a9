import type { DuckDBConnection } from '@duckdb/node-api';
import { quotePath } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { optionsSql, type Reader } from '../../sql/reader.ts';
import type { LakeFile } from '../listing/listing.ts';
import { checksum } from '../stores/sealed.ts';
import { digestOf } from './facts.ts';

/** What later files inherit from the sample, beside the types: CSV's dialect and date formats. */
export interface Dialect {
  readonly text: string;
  /** The first file alone decides how dates and times are read. */
  readonly fixesDates: boolean;
}

export async function dialectOf(
  connection: DuckDBConnection,
  reader: Reader,
  first: LakeFile,
  columns: readonly ColumnText[],
): Promise<Dialect> {
  const names = JSON.stringify(columns.map(([name]) => name));
  if (reader.format !== 'csv') return { text: checksum(names), fixesDates: false };
  const sniffed = await sniffCsv(connection, first.path, optionsSql(reader.decoding));
  const fixesDates = columns.every(([, type], index) => !/DATE|TIME/.test(type) || sniffed?.types[index] === type);
  return { text: checksum(names + (sniffed?.findings ?? `unknown ${digestOf([first])}`)), fixesDates };
}

/** What DuckDB detects in one CSV file. Both texts are compared with stored ones, so their forms must not change. */
export interface SniffedCsv {
  /** All that the sniffer reports, apart from the columns. Indexes store its checksum. */
  readonly findings: string;
  /** The delimiter, quoting, comments, header and date formats. Array views store it. */
  readonly syntax: string;
  readonly types: readonly string[];
}

/** `options` are the reader's further arguments, each after a comma. It gives nothing if `sniff_csv` fails. */
export async function sniffCsv(
  connection: DuckDBConnection,
  path: string,
  options: string,
): Promise<SniffedCsv | undefined> {
  // The sniffer rejects a file with many kinds of error. Each leaves the dialect unknown, which callers allow for.
  const [row] = await rowsOf(
    connection,
    `SELECT CAST(row(*COLUMNS(* EXCLUDE (Prompt, UserArguments, "Columns"))) AS VARCHAR), CAST(list_transform("Columns", lambda c: c.type) AS JSON),
       Delimiter, Quote, Escape, Comment, SkipRows, HasHeader, DateFormat, TimestampFormat
     FROM sniff_csv(${quotePath(path)}${options})`,
  ).catch(() => []);
  if (!row) return undefined;
  const [findings, types, ...syntax] = row;
  return {
    findings: String(findings),
    syntax: JSON.stringify(syntax.map(String)),
    types: JSON.parse(String(types ?? '[]')),
  };
}
