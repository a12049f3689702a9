import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from '../../duckdb/pool.ts';
import { wrap } from '../../index.ts';
import { createInstance, writeLake } from '../support/lake.ts';
import { folderWithLake, openFile, rowsOf } from './support.ts';

let dir;
let glob;
let databases = 0;

beforeAll(async () => {
  ({ dir, glob } = await folderWithLake({
    count: 120,
    rows: 60_000,
    select: "i AS k, 'note ' || i AS note",
    create: { columns: [{ column: 'k', kind: 'ranges' }] },
  }));
});

/** A wrapped database file with one committed row, which is still in the write-ahead log. */
async function databaseWithRow(options = {}) {
  const file = `${dir}/${databases++}.db`;
  const db = wrap(await openFile(file), options);
  const connection = await db.connect();
  await connection.run('CREATE TABLE t (k INTEGER); INSERT INTO t VALUES (1)');
  expect(fs.existsSync(`${file}.wal`)).toBe(true);
  return { file, db, connection };
}

/** Writes through a second instance, waits for `pending`, and expects to find those rows afterwards. */
async function expectReleased(file, pending) {
  expect(fs.existsSync(`${file}.wal`)).toBe(false);
  for (const sql of ['INSERT INTO t VALUES (2), (3)', 'SELECT count(*)::INT FROM t']) {
    const instance = await openFile(file);
    const connection = await instance.connect();
    const rows = await rowsOf(connection, sql);
    connection.closeSync();
    instance.closeSync();
    await pending;
    expect(rows).toEqual(sql.startsWith('INSERT') ? [['2']] : [[3]]);
  }
}

const recurring = () => `SELECT k FROM '${glob}' WHERE sha256(note) LIKE 'abcd%'`;

test.each([0, 20, 60, 150])('the file is released %i ms after the cache has begun to learn', async (pause) => {
  const { file, db, connection } = await databaseWithRow();
  await connection.run(recurring());
  await connection.run(recurring());
  await sleep(pause);
  connection.closeSync();
  db.closeSync();
  await expectReleased(file, sleep(100));
});

test('the cache still learns in the background beside a database file', async () => {
  const { db, connection } = await databaseWithRow();
  await connection.run(recurring());
  await connection.run(recurring());
  const consulted = async () => (await connection.explain(recurring())).scans[0].clauses[0].index;
  for (let tries = 0; tries < 400 && (await consulted()) !== 'cache'; tries++) await sleep(50);
  expect(await consulted()).toBe('cache');
  connection.closeSync();
  db.closeSync();
});

test('closing during a build releases the file and aborts the build', async () => {
  const { file, db, connection } = await databaseWithRow({ indexDir: `${dir}/other` });
  connection.closeSync();
  let building;
  await new Promise((resolve) => {
    building = db.indexes.create(glob, { columns: ['note'], onProgress: resolve }).catch((error) => error);
  });
  db.closeSync();
  await expectReleased(file, building);
  expect(await building).toMatchObject({ name: 'LakeskipError', message: 'the DuckDB instance is closed' });
});

test('closing right after a call of db.indexes releases the file', async () => {
  const { file, db, connection } = await databaseWithRow();
  connection.closeSync();
  const status = db.indexes.status(glob).catch((error) => error);
  db.closeSync();
  await expectReleased(file, status);
  expect(await status).toMatchObject({ name: 'LakeskipError' });
});

test('the file is released after statements that skip, that keep every file, and that fail', async () => {
  const { file, db, connection } = await databaseWithRow({ strategy: 'tightest' });
  const crawl = `'${dir}/lake/**/*.parquet'`;
  await connection.run(`FROM ${crawl} WHERE k = -1`);
  await connection.run(`FROM ${crawl} WHERE k >= 0 LIMIT 1`);
  await expect(connection.run(`SELECT nope FROM ${crawl} WHERE k >= 0`)).rejects.toThrow(/nope/);
  connection.closeSync();
  db.closeSync();
  await expectReleased(file);
});

test('a call ends only when the work that it left running has, and no more can start', async () => {
  const pool = new Pool(await createInstance());
  const lend = (work) => pool.lend(undefined, async () => undefined, work);
  let isOver = false;
  await pool.during(async () => {
    void lend(async () => {
      await sleep(30);
      isOver = true;
    });
  });
  expect(isOver).toBe(true);
  await expect(lend(async () => 1)).rejects.toThrow(/after the last call/);
});

test('closing says so if a private connection must keep the file open', async () => {
  const pool = new Pool(await createInstance());
  const lent = pool.lend(
    undefined,
    async () => undefined,
    () => sleep(10),
  );
  pool.close();
  expect(() => pool.requireReleased()).toThrow(/stays open until that call has ended/);
  await lent;
  expect(() => pool.requireReleased()).not.toThrow();
});

test('a URL among the options of a local source does not keep a build on the database', async () => {
  const { file, db, connection } = await databaseWithRow();
  const csv = await writeLake(connection, `${dir}/csv`, { select: 'i AS k', format: 'csv' });
  connection.closeSync();
  let building;
  await new Promise((onProgress) => {
    const source = `read_csv('${csv}', nullstr = 'http://')`;
    building = db.indexes.create(source, { columns: ['k'], onProgress }).catch((error) => error);
  });
  db.closeSync();
  await expectReleased(file, building);
});

test('closing never leaves a file open in silence, if it was attached during a build', async () => {
  const db = wrap(await openFile(':memory:'), { indexDir: `${dir}/attached` });
  const connection = await db.connect();
  let building;
  await new Promise((onProgress) => {
    building = db.indexes.create(glob, { columns: ['note'], onProgress }).catch((error) => error);
  });
  const file = `${dir}/attached.db`;
  await connection.run(`ATTACH '${file}' AS other; CREATE TABLE other.t AS SELECT 1 AS k`);
  connection.closeSync();
  try {
    db.closeSync();
  } catch (error) {
    expect(error.message).toMatch(/stays open until that call has ended/);
    await building;
  }
  await expectReleased(file, building);
});

describe('closing during a call frees nothing that DuckDB still uses', () => {
  // The plain driver cannot be the reference for these races, because it ends the process.
  const ROUNDS = 50;
  const spin = (round) => {
    for (const end = performance.now() + (round % 20) / 100; performance.now() < end; );
  };

  test.each(['wrapped', 'given'])('the %s instance, while it connects', async (which) => {
    for (let round = 0; round < ROUNDS; round++) {
      const given = await openFile(':memory:', { threads: '1' });
      const db = wrap(given);
      const connecting = [db.connect(), db.connect(), db.connect(), db.connect()];
      spin(round);
      (which === 'given' ? given : db).closeSync();
      await expect(db.connect()).rejects.toThrow(/closed/);
      for (const connection of await Promise.all(connecting)) connection.closeSync();
    }
  });

  test('a connection, while it runs a statement', async () => {
    const instance = await createInstance();
    const expected = await rowsOf(await instance.connect(), 'SELECT 42');
    const db = wrap(instance);
    for (let round = 0; round < ROUNDS * 10; round++) {
      const connection = await db.connect();
      const rows = rowsOf(connection, 'SELECT 42');
      await new Promise((resolve) => process.nextTick(resolve));
      spin(round);
      connection.closeSync();
      expect(await rows).toEqual(expected);
      await expect(connection.run('SELECT 42')).rejects.toThrow(/disconnected/);
    }
  });
});
