import type { DuckDBConnection, DuckDBMaterializedResult } from '@duckdb/node-api';
import { LakeskipError } from '../../base/errors.ts';
import { pathList, quoteName } from '../../base/quote.ts';
import { uniqueName } from '../../lake/stores/sealed.ts';
import type { SparkApplication, SparkRead } from '../application.ts';
import { sparkPath } from '../dialect.ts';
import { VIEW } from './statement.ts';

/** Runs a statement on some files. Its rows come back as Parquet, which keeps their types. */
export async function runStatement(
  spark: SparkApplication,
  { format, schema, options, paths, sql }: SparkRead & { readonly sql: string },
  connection: DuckDBConnection,
): Promise<DuckDBMaterializedResult> {
  const folder = `${spark.workFolder}/${uniqueName()}`;
  const settings = {
    'spark.sql.parquet.outputTimestampType': 'TIMESTAMP_MICROS',
    'spark.sql.parquet.datetimeRebaseModeInWrite': 'CORRECTED',
    'spark.sql.parser.escapedStringLiterals': 'false',
  };
  await spark.call('configure', { settings });
  await spark.call('read', { view: VIEW, format, schema, options, paths });
  const { names, files } = await spark.call('write', {
    text: sql,
    folder: sparkPath(folder),
    options: {},
    by_position: true,
  });
  if (files.length === 0) {
    throw new LakeskipError(
      'storage',
      `Spark's result is not in ${folder}; set workDir to a folder that every worker shares`,
    );
  }
  // Partitions are numbered in the order of their rows.
  const ordered = files
    .toSorted((a, b) => a.localeCompare(b, 'en', { numeric: true }))
    .map((file) => `${folder}/${file}`);
  return connection.run(
    `SELECT ${names.map((name, place) => `c${place} AS ${quoteName(name)}`)}
     FROM read_parquet(${pathList(ordered)}, hive_partitioning = false) ORDER BY file_index ASC, file_row_number ASC`,
  );
}
