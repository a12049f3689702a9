import path from 'node:path';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, watchOpens, writeLake } from '../support/lake.ts';

/** Event `i` is in file `i % 16`, belongs to user `i // 2`, and has this id and time. */
export const idOf = (i) => 2n ** 60n + BigInt(i);
export const timeOf = (i) => new Date(Date.UTC(2024, 0, 1, i));

/** An indexed lake of 160 events and a table of users, in a database whose time zone is not UTC. */
export async function createShop() {
  const instance = await createInstance();
  const plain = await instance.connect();
  await plain.run(`
    SET GLOBAL TimeZone = 'Asia/Kathmandu';
    CREATE TABLE users AS SELECT i::INT AS id, 'user ' || i AS name FROM range(80) t(i)`);
  const glob = await writeLake(plain, scratchDir(), {
    count: 16,
    rows: 160,
    select: `(1::BIGINT << 60) + i AS id, (i // 2)::INT AS user_id, (i * 1.25)::DECIMAL(9, 2) AS amount,
      TIMESTAMP '2024-01-01' + to_hours(i) AS seen, TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_hours(i) AS sent`,
  });
  const db = wrap(instance, { strategy: 'tightest', fromIndex: false });
  await db.indexes.create(glob, { columns: ['id', 'user_id', 'amount', 'seen', 'sent'] });
  const watch = await watchOpens(instance);

  /**
   * Checks that `query` gives the rows that plain DuckDB gives for `sql`, in which `lake` is the lake, and that it
   * opens only these files.
   */
  async function expectSkips(query, sql, files) {
    const { value, opened } = await watch(query);
    const expected = await plain.runAndReadAll(sql.replaceAll(/\blake\b/g, `'${glob}'`));
    expect(expected.currentRowCount).toBeGreaterThan(0);
    expect(value).toEqual(expected.getRowObjectsJS());
    expect(opened.map((file) => Number(path.basename(file).slice(1, 4)))).toEqual(files);
  }

  return { db, plain, glob, expectSkips };
}

export async function collect(rows) {
  const all = [];
  for await (const row of rows) all.push(row);
  return all;
}

/** DuckDB's errors are not `instanceof Error` under jest, so `toThrow` misses them. */
export const failure = (pattern) => ({ message: expect.stringMatching(pattern) });
