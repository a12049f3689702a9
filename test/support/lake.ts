import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';

const cleanups = [];

afterAll(() => {
  for (const cleanup of cleanups.splice(0).reverse()) cleanup();
});

/** A new folder that is removed when the test file ends. */
export function scratchDir() {
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'lakeskip-test-')));
  cleanups.push(() => fs.rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Closes a connection or an instance when the test file ends. */
export function closeAfterAll(handle) {
  cleanups.push(() => handle.closeSync());
}

/** An in-memory DuckDB that downloads nothing, closed when the test file ends. */
export async function createInstance(settings = {}) {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', ...settings });
  cleanups.push(() => instance.closeSync());
  return instance;
}

/** Writes `count` files. Row `i` of `rows` goes to file `i % count`, so that footer statistics cannot skip any. */
export async function writeLake(connection, dir, { count = 8, rows = count * 12, select, format = 'parquet' }) {
  fs.mkdirSync(dir, { recursive: true });
  for (let file = 0; file < count; file++) {
    const target = `${dir}/f${String(file).padStart(3, '0')}.${format}`;
    await connection.run(`COPY (SELECT ${select} FROM range(${file}, ${rows}, ${count}) t(i)) TO '${target}'`);
  }
  return `${dir}/*.${format}`;
}

/** Returns a function that runs some work and lists the data files that DuckDB's own log shows as opened. */
export async function watchOpens(instance) {
  const log = await instance.connect();
  cleanups.push(() => log.closeSync());
  await log.run("CALL enable_logging('FileSystem', storage = 'memory')");
  return async (work) => {
    await log.run('CALL truncate_duckdb_logs()');
    const value = await work();
    const logged = await log.runAndReadAll(
      "SELECT DISTINCT encode(path) FROM duckdb_logs_parsed('FileSystem') WHERE op = 'OPEN'",
    );
    const paths = logged.getRows().map(([file]) => Buffer.from(file.bytes).toString());
    return { value, opened: paths.filter((file) => !/_lakeskip|\.lsk-/.test(file)).sort() };
  };
}

/** A result's names, types and rows in a form that `toEqual` compares exactly. */
export function contentOf(reader, ordered = false) {
  const cell = (value) => (value === null ? null : Object.is(value, -0) ? '-0' : String(value));
  const rows = reader.getRows().map((row) => JSON.stringify(row.map(cell)));
  return { names: reader.columnNames(), types: reader.columnTypes().map(String), rows: ordered ? rows : rows.sort() };
}
