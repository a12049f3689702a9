import type { DuckDBConnection } from '@duckdb/node-api';
import { pathList } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { type Reader, readerSql } from '../../sql/reader.ts';
import type { ReaderOptions } from './reading.ts';

/** A scan of the files' own columns, without those that come from paths. */
export function physicalScan(reader: Reader, paths: readonly string[], options: ReaderOptions = {}): string {
  const united = reader.layout.union_by_name === 'true' ? { union_by_name: 'true' } : undefined;
  return readerSql(reader, pathList(paths), {
    hive_partitioning: 'false',
    ...united,
    ...reader.withoutPaths,
    ...options,
  });
}

export async function describe(connection: DuckDBConnection, query: string): Promise<ColumnText[]> {
  return (await rowsOf(connection, `DESCRIBE ${query}`)).map(([name, type]) => [String(name), String(type)]);
}

/** DuckDB could not read some of the files at these positions, or not together. Its message is kept. */
export class ExaminationError extends Error {
  readonly positions: readonly number[];

  constructor(message: string, positions: readonly number[], cause: unknown) {
    super(message, { cause });
    this.positions = positions;
  }
}

/** For `catch`, where a file that cannot be examined is only one of which nothing is known. */
export function unlessUnexamined(error: unknown): undefined {
  if (!(error instanceof ExaminationError)) throw error;
}
