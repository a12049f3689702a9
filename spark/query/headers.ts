import { isDeepStrictEqual } from 'node:util';
import { at } from '../../base/errors.ts';
import { quotePath, quoteText } from '../../base/quote.ts';
import type { Engine } from '../../duckdb/engine.ts';
import type { IndexedLake } from '../../indexes/lookup/indexed-lake.ts';
import { tokenize } from '../../sql/tokens.ts';

/*
 * DuckDB matches the columns of CSV files by their headers: over `a,b` and `b,a`, `SELECT a FROM '*.csv'` gives the
 * first field of one file and the second of the other. Spark goes by position, so it may read only files whose headers
 * are all the same.
 */

export interface CsvDialect {
  readonly sep: string;
  readonly quote: string;
  readonly escape: string;
  readonly header: string;
}

export type HeaderCheck =
  /** Every file is read by position in DuckDB too, or is known to have the first one's header. */
  | { readonly verdict: 'agree' }
  /** The header spells the columns' names, so Spark can compare each file's with its schema as it reads. */
  | { readonly verdict: 'left-to-spark' }
  | { readonly verdict: 'differ'; readonly path: string };

/** Files are opened one by one only where DuckDB's names are not the header's, as when it has a name twice. */
export async function checkHeaders(
  lake: IndexedLake,
  files: readonly string[],
  dialect: CsvDialect,
  engine: Engine,
): Promise<HeaderCheck> {
  if (dialect.header !== 'true' || namesEveryColumn(lake)) return { verdict: 'agree' };
  const names = lake.physical.map(([name]) => name);
  const headerOf = (path: string): Promise<string[] | undefined> => firstRecord(path, names.length, dialect, engine);
  const first = await headerOf(at(lake.listing.paths, 0));
  if (isDeepStrictEqual(first, names)) return { verdict: 'left-to-spark' };
  for (const path of files) {
    const header = await headerOf(path);
    if (header && !isDeepStrictEqual(header, first)) return { verdict: 'differ', path };
  }
  return { verdict: 'agree' };
}

function namesEveryColumn({ reader: { decoding }, physical }: IndexedLake): boolean {
  const given = tokenize(decoding.names ?? '').filter(({ kind }) => kind === 'string');
  return 'columns' in decoding || given.length >= physical.length;
}

/** The first `width` fields of a file, as they are written. An empty file has none. */
async function firstRecord(
  path: string,
  width: number,
  dialect: CsvDialect,
  engine: Engine,
): Promise<string[] | undefined> {
  const columns = Array.from({ length: width }, (_, place) => `c${place}: 'VARCHAR'`);
  const [record] = await engine.rows(
    `FROM read_csv(${quotePath(path)}, auto_detect = false, header = false, hive_partitioning = false,
       delim = ${quoteText(dialect.sep)}, quote = ${quoteText(dialect.quote)}, "escape" = ${quoteText(dialect.escape)},
       columns = {${columns.join(', ')}}, strict_mode = false, null_padding = true, parallel = false) LIMIT 1`,
  );
  return record?.map((field) => String(field ?? ''));
}
