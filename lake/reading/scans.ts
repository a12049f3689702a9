import type { DuckDBConnection } from '@duckdb/node-api';
import { pathList } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { type Reader, readerSql } from '../../sql/reader.ts';
import type { ReaderOptions } from './reading.ts';

/** A scan of the files' own columns, without those that come from paths. */
export function physicalScan(reader: Reader, paths: readonly string[], options: ReaderOptions = {}): string {
  const united = reader.layout.union_by_name === 'true' ? { union_by_name: 'true' } : undefined;
  return readerSql(reader, pathList(paths), { hive_partitioning: 'false', ...united, ...options });
}

export async function describe(connection: DuckDBConnection, query: string): Promise<ColumnText[]> {
  return (await rowsOf(connection, `DESCRIBE ${query}`)).map(([name, type]) => [String(name), String(type)]);
}
