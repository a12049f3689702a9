import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';

export const openFile = (file, settings = {}) =>
  DuckDBInstance.create(file, { autoinstall_known_extensions: 'false', ...settings });

export const rowsOf = async (connection, sql, values = undefined) =>
  (await connection.runAndReadAll(sql, values)).getRowsJson();

/** A folder with a lake in `lake/`, indexed on `k`, in which row `k` is in file `k % count`. */
export async function folderWithLake({ count = 8, select = 'i AS k', create = {}, options = {}, ...shape } = {}) {
  const dir = scratchDir();
  const instance = await createInstance();
  const plain = await instance.connect();
  const glob = await writeLake(plain, `${dir}/lake`, { count, select, ...shape });
  await wrap(instance, options).indexes.create(glob, { columns: ['k'], ...create });
  return { dir, glob, plain };
}
