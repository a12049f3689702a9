import { at, LakeskipError } from '../../base/errors.ts';
import { quotePath } from '../../base/quote.ts';
import type { Engine } from '../../duckdb/engine.ts';
import type { IndexedLake } from '../../indexes/lookup/indexed-lake.ts';
import { optionsSql } from '../../sql/reader.ts';
import type { SparkRead } from '../application.ts';
import { dataPattern, sparkName, sparkPath, sparkType } from '../dialect.ts';
import { checkHeaders } from './headers.ts';

/** The reader's options whose whole effect shows in the columns, or in the dialect that DuckDB reports. */
const FOLLOWED =
  /^(hive_\w+|union_by_name|binary_as_string|delim|quote|escape|header|columns|types|names|all_varchar|sample_size)$/;

function refuse(why: string): never {
  throw new LakeskipError('bad-input', `Spark cannot read this lake as DuckDB does: ${why}`);
}

/** Has Spark read some of a lake's files with the names and types that DuckDB finds in the whole. */
export async function sparkRead(
  lake: IndexedLake,
  files: readonly string[],
  isRead: (column: string) => boolean,
  engine: Engine,
): Promise<SparkRead> {
  const { format, decoding, layout } = lake.reader;
  if (format === 'json') refuse('it is JSON, and only Parquet and CSV are supported');
  const unknown = Object.keys({ ...decoding, ...layout }).find((option) => !FOLLOWED.test(option));
  if (unknown) refuse(`it has nothing like the option ${unknown}`);
  if (format === 'csv' && layout.union_by_name === 'true') refuse('it cannot unite CSV files by name');
  const columns = lake.columns.flatMap(({ name, type }) => {
    const own = sparkType(type);
    if (own) return [`${sparkName(name)} ${own}`];
    if (isRead(name)) refuse(`it has no type like ${type.sql}, that of the column ${name}`);
    // CSV columns go by position.
    return format === 'csv' ? [`${sparkName(name)} STRING`] : [];
  });
  const options = { ...(format === 'csv' ? await csvOptions(lake, files, engine) : {}), ...partitionOptions(lake) };
  return { format, schema: columns.join(', '), options, paths: files.map(dataPattern) };
}

function partitionOptions({ partitioning, listing }: IndexedLake): Record<string, string> {
  if (!partitioning?.enabled) return { recursiveFileLookup: 'true' };
  const bases = new Set(listing.paths.map((path) => path.replace(/(^|\/)[^/=]+=[^/]*\/.*$/s, '')));
  if (bases.size > 1) refuse('its partitions start in several folders');
  return { basePath: sparkPath(at([...bases], 0)) };
}

async function csvOptions(
  lake: IndexedLake,
  files: readonly string[],
  engine: Engine,
): Promise<Record<string, string>> {
  const { reader, listing } = lake;
  const [row = []] = await engine.rows(
    `SELECT Delimiter, Quote, Escape, HasHeader, SkipRows, Comment, DateFormat, TimestampFormat
     FROM sniff_csv(${quotePath(at(listing.paths, 0))}${optionsSql(reader.decoding)})`,
  );
  const [sep = ',', quote, escaping, header = 'true', skipped, comment, ...formats] = row.map((cell) =>
    cell === null || ['(empty)', '', '\0'].includes(String(cell)) ? undefined : String(cell),
  );
  if (skipped !== '0' || comment) refuse('its files have comments or a preamble');
  const odd = formats.find((format) => format && !/^%Y-%m-%d([ T]%H:%M:%S(\.%f)?)?$/.test(format));
  if (odd) refuse(`its times are written as ${odd}`);
  const dialect = { sep, quote: quote ?? '"', escape: escaping ?? quote ?? '"', header };
  const headers = await checkHeaders(lake, files, dialect, engine);
  if (headers.verdict === 'differ') refuse(`the header of ${headers.path} differs from that of the first file`);
  // Despite its name, `enforceSchema` must be false for Spark to fail on a header that differs from the schema.
  const enforceSchema = String(headers.verdict === 'agree');
  // A value that does not parse must fail, as in DuckDB, rather than become NULL.
  return { ...dialect, enforceSchema, multiLine: 'true', mode: 'FAILFAST' };
}
