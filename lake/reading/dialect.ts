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
  const sniffed = await rowsOf(
    connection,
    `SELECT CAST(row(*COLUMNS(* EXCLUDE (Prompt, UserArguments, "Columns"))) AS VARCHAR), CAST(list_transform("Columns", lambda c: c.type) AS JSON)
     FROM sniff_csv(${quotePath(first.path)}${optionsSql(reader.decoding)})`,
  ).catch(() => []);
  const [dialect, types] = sniffed[0] ?? [`unknown ${digestOf([first])}`];
  const own: string[] = JSON.parse(String(types ?? '[]'));
  const fixesDates = columns.every(([, type], index) => !/DATE|TIME/.test(type) || own[index] === type);
  return { text: checksum(names + String(dialect)), fixesDates };
}
