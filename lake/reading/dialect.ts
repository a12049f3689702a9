import type { DuckDBConnection } from '@duckdb/node-api';
import { at } from '../../base/errors.ts';
import { quotePath, quoteText } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { isStatementFailure } from '../../duckdb/failures.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { optionsSql, plainReader, type Reader } from '../../sql/reader.ts';
import { checksum } from '../stores/sealed.ts';
import { type CsvSyntax, digestOf, type Head, type SampleFacts, TEMPORAL } from './facts.ts';
import type { ReadingContext } from './reading.ts';
import { physicalScan } from './scans.ts';

export type Dialect = Omit<Head, 'suffices'>;

export function dialectOfJson(columns: readonly ColumnText[]): Dialect {
  return { dialect: checksum(namesOf(columns)), fixesDates: false };
}

export async function dialectOf(
  { reader, listing, learn }: ReadingContext,
  columns: readonly ColumnText[],
): Promise<Dialect> {
  if (reader.format !== 'csv') return dialectOfJson(columns);
  const sniffed = await learn(
    'dialect',
    [0],
    async (connection, paths) => (await sniffCsv(connection, at(paths, 0), snifferOptions(reader))) ?? null,
  );
  const fixesDates = columns.every(([, type], index) => !TEMPORAL.test(type) || sniffed?.types[index] === type);
  const findings = sniffed?.findings ?? `unknown ${digestOf(listing.files.slice(0, 1))}`;
  return { dialect: checksum(namesOf(columns) + findings), fixesDates, quote: sniffed?.quote };
}

/** Without `force_match`, the sniffer rejects declared types that are not the ones which it would have detected. */
export function snifferOptions({ decoding, withoutPaths }: Reader): string {
  return optionsSql({ ...decoding, ...withoutPaths, ...('columns' in decoding ? { force_match: 'false' } : {}) });
}

function namesOf(columns: readonly ColumnText[]): string {
  return JSON.stringify(columns.map(([name]) => name));
}

/** Only what is true is stored. */
export type Plainness = Pick<SampleFacts, 'quotesAlike' | 'uncommented'>;

/**
 * Whether these CSV files are free of what a second look would read differently. DuckDB reads a later file with the first
 * file's dialect, and sniffs it anew only if its first values then do not fit the types. So where the first file has no
 * quotes, the line `"1","a"` gives `a` if the first column is BIGINT, and `"a"` if that is VARCHAR. In the same way, the
 * line `#a,b` is a comment if the second column is BIGINT, and a row if that is VARCHAR.
 */
export async function plainnessOf(
  connection: DuckDBConnection,
  { decoding }: Reader,
  paths: readonly string[],
  quote: string,
): Promise<Plainness> {
  const { compression = '', encoding = '', delim = "','" } = decoding;
  const asLines = {
    auto_detect: 'false',
    header: 'false',
    delim: 'chr(1)',
    quote: "''",
    escape: "''",
    columns: "{line: 'VARCHAR'}",
  };
  const scan = physicalScan(plainReader('csv'), paths, { ...asLines, compression, encoding });
  const stray = `'(^|[,;|\\t]|' || regexp_escape(${delim}) || ${quoteText(`)\\s*[${`"'`.replace(quote, '')}]`)}`;
  try {
    const [[hasStray, hasComment] = []] = await rowsOf(
      connection,
      `SELECT bool_or(regexp_matches(line, ${stray})), bool_or(regexp_matches(line, '^\\s*#')) FROM ${scan}`,
    );
    return { ...(hasStray ? {} : { quotesAlike: true }), ...(hasComment ? {} : { uncommented: true }) };
  } catch (error) {
    if (isStatementFailure(error)) return {};
    throw error;
  }
}

/** What DuckDB detects in one CSV file. Both texts are compared with stored ones, so their forms must not change. */
export interface SniffedCsv {
  /** All that the sniffer reports, apart from the columns. Indexes store its checksum. */
  readonly findings: string;
  /** The delimiter, quoting, comments, header and date formats. Array views store it. */
  readonly syntax: string;
  readonly quote: string;
  readonly types: readonly string[];
  /** Of the columns, in their order. */
  readonly names: string;
  readonly parsed: CsvSyntax;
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
       NewLineDelimiter, Delimiter, Quote, Escape, Comment, SkipRows, HasHeader, DateFormat, TimestampFormat,
       CAST(list_transform("Columns", lambda c: c.name) AS JSON)
     FROM sniff_csv(${quotePath(path)}${options})`,
  ).catch(() => []);
  if (!row) return undefined;
  const [findings, types, newline, ...syntax] = row.slice(0, -1);
  const text = (place: number): string => String(syntax[place] ?? '').replace(/^(\(empty\)|\0)$/, '');
  return {
    findings: String(findings),
    syntax: JSON.stringify(syntax.map(String)),
    quote: String(syntax[1]),
    types: JSON.parse(String(types ?? '[]')),
    names: String(row.at(-1)),
    parsed: {
      ...{ delim: text(0), quote: text(1), escape: text(2), comment: text(3), newline: String(newline ?? '') },
      ...{ skip: Number(syntax[4]), header: syntax[5] === true, dateformat: text(6), timestampformat: text(7) },
    },
  };
}
