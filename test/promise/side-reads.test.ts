import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { version } from '@duckdb/node-api';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';
import { rowsOf } from './support.ts';

/** A named pipe that gives `text` to its first reader, and only the header line to any later one. */
function pipeOf(text) {
  const path = `${scratchDir()}/keys.csv`;
  execFileSync('mkfifo', [path]);
  const script = 'printf "$1" > "$0"; while sleep 0.2; do printf "k\\n" > "$0"; done';
  const writer = spawn('sh', ['-c', script, path, text], { stdio: 'ignore' });
  return { path, stop: () => writer.kill() };
}

test.each([
  ['IN', (lake, pipe) => `SELECT count(*)::INT FROM ${lake} WHERE k IN (SELECT k FROM read_csv('${pipe}'))`],
  ['a join', (lake, pipe) => `SELECT count(*)::INT FROM ${lake} JOIN '${pipe}' USING (k)`],
  [
    'a CTE',
    (lake, pipe) => `WITH p AS (FROM read_csv(['${pipe}'])) SELECT count(*)::INT FROM ${lake} SEMI JOIN p USING (k)`,
  ],
])('planning does not drain a pipe that is read in %s', async (_, query) => {
  const { connection, lake } = await indexedLake();
  const { path, stop } = pipeOf('k\\n5\\n10\\n15\\n');
  try {
    await connection.explain(query(lake, path));
    expect(await rowsOf(connection, query(lake, path))).toEqual([[3]]);
  } finally {
    stop();
  }
});

test('a statement that has drained a pipe and failed does not run again', async () => {
  const { connection, lake } = await indexedLake();
  const { path, stop } = pipeOf('k\\nword\\nother\\n');
  try {
    const sql = `SELECT p.k::INT FROM ${lake} l, read_csv('${path}', header = true) p WHERE l.k = 5`;
    await expect(connection.run(sql)).rejects.toThrow(/Could not convert string/);
  } finally {
    stop();
  }
});

test('a similarity join refuses a pipe', async () => {
  const { connection } = await pair();
  const path = `${scratchDir()}/points.csv`;
  execFileSync('mkfifo', [path]);
  const sql = `SELECT 1 FROM '${path}' a SIMILARITY JOIN '${path}' b ON (a.x = b.x) WITH SHAPE L1(1)`;
  await expect(connection.run(sql)).rejects.toThrow(/cannot read a pipe/);
});

test('a join still skips by the keys in a regular file', async () => {
  const { check, lake } = await indexedLake();
  const keys = `${scratchDir()}/keys.csv`;
  fs.writeFileSync(keys, 'k\n5\n45\n');
  const { opened } = await check(`FROM ${lake} WHERE k IN (SELECT k FROM read_csv('${keys}'))`);
  expect(opened.filter((name) => name.endsWith('.parquet'))).toEqual(['f001.parquet']);
});

/** Two lakes with the same file names. The tag `x` is in file 3 of the first, and in file 5 of the second. */
async function twoVersions(t) {
  const dir = scratchDir();
  for (const [name, tagged] of Object.entries({ v1: 3, v2: 5 }))
    await writeLake(t.plain, `${dir}/${name}`, { select: `i AS k, if(i = ${tagged}, 'x', 'y') AS tag` });
  fs.symlinkSync('v1', `${dir}/current`);
  const moveLink = () => {
    fs.unlinkSync(`${dir}/current`);
    fs.symlinkSync('v2', `${dir}/current`);
  };
  return { dir, moveLink };
}

test('the cache learns from the files that it names, after a link has moved', async () => {
  const t = await pair({ cache: true });
  const { dir, moveLink } = await twoVersions(t);
  await t.db.indexes.create(`${dir}/v1`, { columns: ['k'] });
  for (const _ of [1, 2]) await t.connection.run(`FROM '${dir}/current/*.parquet' WHERE tag = 'x'`);
  moveLink();
  await t.db.cache.settle();
  expect((await t.check(`FROM '${dir}/v1/*.parquet' WHERE tag = 'x'`)).opened).toEqual(['f003.parquet']);
});

test('the cache learns nothing from a file that changes and comes back', async () => {
  const t = await pair({ cache: true });
  const { dir } = await twoVersions(t);
  const sql = `FROM '${dir}/v1/*.parquet' WHERE tag = 'x'`;
  await t.db.indexes.create(`${dir}/v1`, { columns: ['k'] });
  for (const _ of [1, 2]) await t.connection.run(sql);
  fs.renameSync(`${dir}/v1`, `${dir}/away`);
  fs.renameSync(`${dir}/v2`, `${dir}/v1`);
  await t.db.cache.settle();
  fs.renameSync(`${dir}/v1`, `${dir}/v2`);
  fs.renameSync(`${dir}/away`, `${dir}/v1`);
  const { rows, opened } = await t.check(sql);
  expect([rows.length, opened.length]).toEqual([1, 8]);
});

test('a build reads the files that it listed, though a link moves meanwhile', async () => {
  const t = await pair();
  const { dir, moveLink } = await twoVersions(t);
  await t.db.indexes.create(`${dir}/current/*.parquet`, { columns: ['tag'], onProgress: moveLink });
  expect((await t.check(`FROM '${dir}/v1/*.parquet' WHERE tag = 'x'`)).opened).toEqual(['f003.parquet']);
});

// DuckDB 1.5 caches no local file.
describe.each(version().startsWith('v1.') ? [{}] : [{ cache_local_files: 'true' }])('under %j', (settings) => {
  /** Overwrites a file with one of the same size and time, after DuckDB has read it. */
  async function overwrittenAfterRead(prepare) {
    const t = await pair();
    const dir = scratchDir();
    const glob = await writeLake(t.plain, `${dir}/lake`, { select: 'i AS k' });
    const put = async (from) => {
      const format = 'COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0';
      await t.plain.run(
        `COPY (SELECT range AS k FROM range(${from}, ${from + 50})) TO '${dir}/new.parquet' (${format})`,
      );
      fs.writeFileSync(`${dir}/lake/last.parquet`, fs.readFileSync(`${dir}/new.parquet`));
      fs.utimesSync(`${dir}/lake/last.parquet`, 1.6e9, 1.6e9);
    };
    const db = wrap(await createInstance(settings), { viewDir: `${dir}/views` });
    const connection = await db.connect();
    await prepare({ db, connection, glob });
    await put(40_000);
    await connection.run(`SELECT sum(k) FROM '${glob}'`);
    await put(50_000);
    return { t, db, connection, glob };
  }

  test('a refresh stores what a file holds now', async () => {
    const { t, db, glob } = await overwrittenAfterRead(({ db, glob }) => db.indexes.create(glob, { columns: ['k'] }));
    await db.indexes.refresh(glob);
    expect((await t.check(`FROM '${glob}' WHERE k = 50001`)).opened).toEqual(['last.parquet']);
  });

  test('an array view stores what a file holds now', async () => {
    const { connection } = await overwrittenAfterRead(({ connection, glob }) =>
      connection.run(
        `CREATE ARRAY VIEW near AS SELECT a.k, count(*) AS n FROM '${glob}' a SIMILARITY JOIN '${glob}' b ON (a.k = b.k) WITH SHAPE L1(1) GROUP BY a.k`,
      ),
    );
    await connection.run('REFRESH ARRAY VIEW near');
    expect(await rowsOf(connection, 'SELECT max(k)::INT FROM near')).toEqual([[50_049]]);
  });
});

test("the cache does not wait on a pipe that has taken a file's place", async () => {
  const t = await pair({ cache: true });
  const { dir } = await twoVersions(t);
  await t.db.indexes.create(`${dir}/v1`, { columns: ['k'] });
  for (const _ of [1, 2]) await t.connection.run(`FROM '${dir}/v1/*.parquet' WHERE tag = 'x'`);
  fs.renameSync(`${dir}/v1/f000.parquet`, `${dir}/away.parquet`);
  execFileSync('mkfifo', [`${dir}/v1/f000.parquet`]);
  await expect(t.db.cache.settle()).resolves.toBeUndefined();
});
