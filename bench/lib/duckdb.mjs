import { DuckDBInstance } from '@duckdb/node-api';

/** An in-memory DuckDB that downloads nothing. Contenders get one each, so that they share no cache. */
export function createInstance(settings = {}) {
  return DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', ...settings });
}

export async function connectPlain(settings) {
  return (await createInstance(settings)).connect();
}

/**
 * A wrapped instance. The coverage cache is off unless asked for, so that it is not mistaken for an index. `library` is
 * the URL of another build of lakeskip.
 */
export async function createWrapped({ library = '../../dist/index.js', ...wrapOptions } = {}) {
  const { wrap } = await import(library);
  return wrap(await createInstance(), { cache: false, ...wrapOptions });
}

export async function connectWrapped(wrapOptions) {
  return (await createWrapped(wrapOptions)).connect();
}

/** A query's rows as one text, in which their order does not count. */
export async function answer(connection, sql, values) {
  const reader = await connection.runAndReadAll(sql, values);
  const rows = reader.getRows().map((row) => row.map(String).join('|'));
  return rows.sort().join('\n');
}

/** The files that lakeskip would hand to DuckDB, over all of a query's scans. */
export async function keptFiles(connection, sql) {
  const { scans } = await connection.explain(sql);
  // A lake that was not even listed is read whole, which must not pass for no files.
  if (scans.length === 0 || scans.some(({ totalFiles }) => totalFiles === 0)) return undefined;
  return scans.reduce((sum, scan) => sum + scan.keptFiles, 0);
}
