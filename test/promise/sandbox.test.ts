import fs from 'node:fs';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, watchOpens, writeLake } from '../support/lake.ts';
import { folderWithLake, openFile, rowsOf } from './support.ts';

const lock = (...folders) =>
  `SET allowed_directories = [${folders.map((folder) => `'${folder}'`)}]; SET enable_external_access = false; SET lock_configuration = true`;

/** The value 42 is in every file, so its rows are materialized. */
const COPIED = { count: 20, rows: 4_000, select: 'if(i < 20, 42, 1000 + i) AS k' };

/** A wrapped connection that has used `warm`, after which the sandbox was set up through a handle that is not wrapped. */
async function lockedAfter(warm, sql, options = {}) {
  const instance = await createInstance();
  const db = wrap(instance, { strategy: 'tightest', ...options });
  const connection = await db.connect();
  const warmed = warm && (await connection.explain(warm));
  await (await instance.connect()).run(sql);
  return { db, connection, warmed };
}

describe.each(['cold', 'warm'])('with %s caches', (state) => {
  test('a forbidden lake gives no rows from its copy, and no names', async () => {
    const indexDir = scratchDir();
    const create = { columns: [{ column: 'k', kind: 'hash' }], materialize: 0.05 };
    const { glob } = await folderWithLake({ ...COPIED, create, options: { indexDir } });
    const sql = `FROM '${glob}' WHERE k = 42`;
    const { connection, db, warmed } = await lockedAfter(state === 'warm' && sql, lock(indexDir), { indexDir });
    if (warmed) expect(warmed.scans[0].narrowed).toBe('materialized');
    await expect(connection.run(sql)).rejects.toThrow(/Permission Error/);
    const { scans } = await connection.explain(`FROM '${glob}' WHERE k = 1027`);
    expect(scans).toMatchObject([{ totalFiles: 0, files: [], reason: { code: 'sandboxed' } }]);
    for (const verb of ['create', 'refresh', 'status'])
      await expect(db.indexes[verb](glob)).rejects.toThrow(/sandbox does not allow/);
  });

  test('a forbidden index is neither used nor dropped', async () => {
    const indexDir = scratchDir();
    const create = { columns: [{ column: 'k', kind: 'hash' }] };
    const { dir, glob } = await folderWithLake({ create, options: { indexDir } });
    const sql = `FROM '${glob}' WHERE k = 3`;
    const { connection, db } = await lockedAfter(state === 'warm' && sql, lock(dir), { indexDir });
    expect((await connection.explain(sql)).scans).toMatchObject([{ reason: { code: 'no-index' } }]);
    expect(await rowsOf(connection, sql)).toEqual([['3']]);
    for (const verb of ['drop', 'vacuum']) await expect(db.indexes[verb](glob)).rejects.toThrow(/sandbox does not/);
    expect(fs.readdirSync(indexDir)).toHaveLength(1);
  });

  test('a disabled file system hides the lake too', async () => {
    const { glob } = await folderWithLake({ create: { columns: [{ column: 'k', kind: 'hash' }] } });
    const sql = `FROM '${glob}' WHERE k = 3`;
    const { connection } = await lockedAfter(state === 'warm' && sql, "SET disabled_filesystems = 'LocalFileSystem'");
    expect(JSON.stringify(await connection.explain(sql))).not.toContain('f003');
  });

  test('a link does not lead out of an allowed folder', async () => {
    const dir = scratchDir();
    const instance = await createInstance();
    await writeLake(await instance.connect(), `${dir}/secret`, COPIED);
    fs.mkdirSync(`${dir}/open`);
    for (const name of fs.readdirSync(`${dir}/secret`)) fs.symlinkSync(`${dir}/secret/${name}`, `${dir}/open/${name}`);
    await wrap(instance).indexes.create(`${dir}/open/*.parquet`, { columns: ['k'], materialize: 0.05 });
    const sql = `FROM '${dir}/open/*.parquet' WHERE k = 42`;
    const { connection } = await lockedAfter(state === 'warm' && sql, lock(`${dir}/open`));
    await expect(connection.run(sql)).rejects.toThrow(/Permission Error/);
  });
});

test.each([':memory:', 'a file'])('a database in %s builds and skips inside an allowed folder', async (place) => {
  const dir = scratchDir();
  const instance = await openFile(place === 'a file' ? `${scratchDir()}/user.db` : place);
  const plain = await instance.connect();
  const glob = await writeLake(plain, dir, COPIED);
  const watch = await watchOpens(instance);
  await plain.run(lock(dir));
  const db = wrap(instance, { strategy: 'tightest' });
  await db.indexes.create(glob, { budget: 5 });
  await db.indexes.create(glob, { columns: ['k'], materialize: 0.05 });
  const connection = await db.connect();
  const sql = `FROM '${glob}' WHERE k = 1027`;
  const expected = await rowsOf(plain, sql);
  // The first query asks DuckDB whether it may reach each listed file, which DuckDB 1.5 finds out by opening them.
  expect(await rowsOf(connection, sql)).toEqual(expected);
  const { value, opened } = await watch(() => rowsOf(connection, sql));
  expect([value, opened]).toEqual([expected, [`${dir}/f007.parquet`]]);
  await expect(db.indexes.refresh(glob, { engine: 'spark' })).rejects.toThrow(/Spark cannot be used/);
  instance.closeSync();
});

describe('array views', () => {
  const create = (glob) =>
    `CREATE ARRAY VIEW near AS SELECT a.k, count(*) AS n FROM '${glob}' a SIMILARITY JOIN '${glob}' b ON (a.k = b.k) WITH SHAPE L1(1) GROUP BY a.k`;

  async function storedView() {
    const { dir, glob } = await folderWithLake();
    const viewDir = scratchDir();
    await (await wrap(await createInstance(), { viewDir }).connect()).run(create(glob));
    return { dir, viewDir };
  }

  test('in a forbidden folder are not read, listed or dropped', async () => {
    const { dir, viewDir } = await storedView();
    const { connection } = await lockedAfter('FROM near', lock(dir), { viewDir });
    for (const sql of ['DROP ARRAY VIEW near', 'SHOW ARRAY VIEWS', 'REFRESH ARRAY VIEW near'])
      await expect(connection.run(sql)).rejects.toThrow(/sandbox does not allow/);
    await expect(connection.run('FROM near')).rejects.toThrow(/near does not exist|"near" does not exist/);
    expect(fs.readdirSync(viewDir)).toEqual(['near']);
  });

  test('over a forbidden lake give no rows', async () => {
    const { viewDir } = await storedView();
    const { connection } = await lockedAfter('FROM near', lock(viewDir), { viewDir });
    await expect(connection.run('FROM near')).rejects.toThrow(/sandbox does not allow/);
  });

  test('work where both folders are allowed', async () => {
    const { dir, glob } = await folderWithLake();
    const { connection } = await lockedAfter(undefined, lock(dir), { viewDir: `${dir}/views` });
    await connection.run(create(glob));
    expect(await rowsOf(connection, 'SELECT n::INT FROM near WHERE k = 5')).toEqual([[3]]);
  });
});
