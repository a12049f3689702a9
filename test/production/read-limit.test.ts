import fs from 'node:fs';
import { DuckDBPendingResultState } from '@duckdb/node-api';
import { LakeskipError, wrap } from '../../index.ts';
import { createInstance, scratchDir, watchOpens, writeLake } from '../support/lake.ts';
import { ORDERS, pair } from '../support/skipping.ts';

// Row `i` is in file `i % 8`, and has `k = 5 i`.
let dir;
let lake;
let bare;

beforeAll(async () => {
  dir = scratchDir();
  const { plain, db } = await pair();
  const glob = await writeLake(plain, `${dir}/lake`, { select: ORDERS });
  await db.indexes.create(glob, { columns: ['k'] });
  lake = `'${glob}'`;
  bare = `'${await writeLake(plain, `${dir}/bare`, { select: ORDERS, count: 5, format: 'csv' })}'`;
  await plain.run(`COPY (SELECT 15 AS k) TO '${dir}/one.parquet'`);
});

/** A connection under a limit, and otherwise under the default options. */
async function limited(readLimit, options = {}) {
  const instance = await createInstance();
  const watch = await watchOpens(instance);
  const db = wrap(instance, { readLimit, ...options });
  const connection = await db.connect();
  return {
    db,
    connection,
    watch,
    rows: async (sql, values = undefined) => (await connection.runAndReadAll(sql, values)).getRowsJson(),
    /** Asserts that the work is refused, with no data file opened, and gives the message. */
    async refused(work) {
      const { value: error, opened } = await watch(async () => {
        try {
          await (typeof work === 'string' ? connection.run(work) : work());
        } catch (thrown) {
          return thrown;
        }
      });
      expect(error).toBeInstanceOf(LakeskipError);
      expect({ code: error.code, opened }).toEqual({ code: 'read-limit', opened: [] });
      return error.message;
    },
  };
}

test.each([
  [{ files: 2 }, 2],
  [{ share: 0.25 }, 2],
  [{ share: 0.49, files: 5 }, 3],
  [{ share: 1, files: 3 }, 3],
])('%j lets a statement read %i files of a small lake, and not one more', async (readLimit, most) => {
  const query = (files) => `SELECT id FROM ${lake} WHERE k IN (${Array.from({ length: files }, (_, id) => 5 * id)})`;
  const { check } = await pair({ readLimit, strategy: 'balanced' });
  expect((await check(query(most))).opened).toHaveLength(most);
  expect(await (await limited(readLimit)).refused(query(most + 1))).toContain(
    `would read ${most + 1} of 8 files, and readLimit allows ${most}. Its largest scan is ${lake}.`,
  );
});

test('a lake counts whole without an index, a filter or a strategy, and in a reader that lakeskip leaves alone', async () => {
  const { refused, db } = await limited({ files: 4 });
  expect(await refused(`FROM ${bare} WHERE k = 5`)).toMatch(/5 of 5 files.*no usable index/);
  expect(await refused(`FROM read_csv(${bare}, ignore_errors = true)`)).toContain('5 of 5 files');
  expect(await refused(`FROM ${lake} LIMIT 1`)).toContain('8 of 8 files');
  expect(await refused(`FROM read_parquet('${dir}/lake')`)).toContain('8 of 8 files');
  expect(db.stats()).toMatchObject({ refusedStatements: 4, statements: 0 });
  const off = await limited({ files: 4 }, { strategy: 'off' });
  expect(await off.refused(`FROM ${lake} WHERE k = 5`)).toContain("The strategy is 'off'");
  expect(await (await limited({ files: 5 })).rows(`SELECT id FROM ${bare} WHERE k = 5`)).toEqual([['1']]);
});

test('the scans of a statement add up, and a single file counts only towards `files`', async () => {
  const join = `SELECT id FROM ${lake} JOIN '${dir}/one.parquet' USING (k)`;
  expect(await (await limited({ share: 0.125 })).rows(join)).toEqual([['3']]);
  const { refused } = await limited({ files: 1 });
  expect(await refused(`FROM ${lake} WHERE k = 5 UNION ALL FROM ${lake} WHERE k = 10`)).toContain('2 of 16 files');
});

test("a join's other side is not read if it is over the limit itself", async () => {
  const { refused } = await limited({ files: 4 }, { strategy: 'tightest' });
  await refused(`FROM ${lake} WHERE k IN (SELECT k FROM ${lake} WHERE v = 7)`);
});

test('views, macros, parameters and variables are followed', async () => {
  const { connection, refused, rows } = await limited({ files: 2 });
  await connection.run(`CREATE VIEW v AS FROM ${lake}; CREATE MACRO m(x) AS TABLE FROM ${lake} WHERE k >= x;
    CREATE MACRO total() AS (SELECT count(*) FROM ${bare}); SET VARIABLE files = ${bare}`);
  expect(await rows('SELECT id FROM v WHERE k = 5')).toEqual([['1']]);
  expect(await rows('SELECT id FROM m(475)')).toEqual([['95']]);
  for (const sql of ['FROM v', 'FROM m(0)', 'SELECT total()', "FROM read_csv(getvariable('files'))", 'SUMMARIZE v'])
    await refused(sql);
  await refused(`COPY v TO '${dir}/v.csv'`);
  await refused(() => connection.run('FROM read_csv($1)', [bare.slice(1, -1)]));
});

test('a statement whose files cannot be counted is refused', async () => {
  const { connection, refused } = await limited({ files: 100 });
  await connection.run(`PREPARE q AS FROM read_csv($1)`);
  for (const sql of [
    `FROM read_text(${bare})`,
    `FROM ${lake}, read_blob(${bare})`,
    `EXECUTE q(${bare})`,
    `PIVOT ${lake} ON grp USING count(*)`,
  ])
    expect(await refused(sql)).toContain('cannot be counted');
});

test('a statement that reads no file runs under any limit, and DuckDB words its own errors', async () => {
  const { connection, rows, refused } = await limited({ files: 0 });
  await connection.run(`BEGIN; CREATE TABLE t AS SELECT 'a.csv' AS s FROM range(2); INSERT INTO t VALUES ('b.json');
    COPY t TO '${dir}/t.csv'; COMMIT; DESCRIBE FROM ${lake}; EXPLAIN FROM ${lake}`);
  expect(await rows("SELECT count(*) FROM t WHERE s <> 'c.parquet'")).toEqual([['3']]);
  expect((await connection.explain(`FROM ${lake}`)).scans).toHaveLength(1);
  await expect(connection.run(`SELECT FROM ${lake} WHERE`)).rejects.toThrow(/^(Failed.*)?Parser Error/);
  expect(await refused(`COPY t FROM '${dir}/t.csv'`)).toContain('1 of 1 file,');
  await refused(`EXPLAIN ANALYZE FROM ${lake}`);
});

test('a refused write leaves no trace, and the transaction goes on', async () => {
  const { connection, refused, rows } = await limited({ files: 2 });
  await connection.run('CREATE SEQUENCE s; BEGIN; CREATE TABLE t AS SELECT 1 AS id');
  await refused(`INSERT INTO t SELECT nextval('s') FROM ${lake}`);
  await refused(`DELETE FROM t WHERE id IN (SELECT id FROM ${bare})`);
  await refused(`COPY (FROM ${lake}) TO '${dir}/copy.csv'`);
  await connection.run('COMMIT');
  expect(await rows("SELECT id, nextval('s') FROM t")).toEqual([[1, '1']]);
  expect(fs.existsSync(`${dir}/copy.csv`)).toBe(false);
});

test('a refusal after a table was read for a join leaves no transaction open', async () => {
  const { connection, refused } = await limited({ files: 2 });
  await connection.run('CREATE TABLE wanted AS SELECT 5 * range AS k FROM range(4)');
  expect(await refused(`FROM ${lake} JOIN wanted USING (k)`)).toContain('4 of 8 files');
  await connection.run('BEGIN; COMMIT');
});

test('streams, pending results and prepared statements keep to the limit at each execution', async () => {
  const { connection, refused, watch } = await limited({ files: 1 });
  for (const method of ['stream', 'start', 'startStream']) await refused(() => connection[method](`FROM ${lake}`));
  const prepared = await connection.prepare(`SELECT id FROM ${lake} WHERE k >= $1`);
  const polled = (pending) => {
    while (pending.runTask() !== DuckDBPendingResultState.RESULT_READY);
    return pending.getResult();
  };
  const ways = [
    () => prepared.run(),
    () => prepared.stream(),
    () => prepared.start().getResult(),
    () => polled(prepared.startStream()),
  ];
  for (const way of ways) {
    prepared.bind([0]);
    await refused(way);
    prepared.bind([475]);
    const { value, opened } = await watch(async () => (await way()).getRowsJson());
    expect({ value, opened }).toEqual({ value: [['95']], opened: [`${dir}/lake/f007.parquet`] });
  }
  await connection.run('CREATE TABLE t (id BIGINT)');
  const insert = await connection.prepare(`INSERT INTO t SELECT id FROM ${lake}`);
  await refused(() => insert.start().getResult());
  const appender = await connection.createAppender('t');
  expect(await refused(() => prepared.start())).toContain('appender');
  appender.closeSync();
});

test('the original text does not run in place of a rewritten one that failed', async () => {
  const { connection, watch } = await limited({ files: 1 });
  const { value, opened } = await watch(() =>
    connection.run(`SELECT code::INT FROM ${lake} WHERE k = 35`).catch((error) => error),
  );
  expect(value).toMatchObject({
    code: 'read-limit',
    message: expect.stringMatching(/Conversion Error.*8 of 8 files/s),
  });
  expect(opened).toEqual([`${dir}/lake/f007.parquet`]);
  await expect(connection.run(`SELECT nope FROM ${lake} WHERE k = 35`)).rejects.toThrow(/^Binder Error/);
});

test.each([{}, { files: -1 }, { files: 1.5 }, { share: 10 }, 5])('the limit %j is refused', async (readLimit) => {
  const instance = await createInstance();
  expect(() => wrap(instance, { readLimit })).toThrow(/^bad option readLimit/);
});

test('a lake is counted however it is reached', async () => {
  const { connection, refused } = await limited({ files: 2 });
  const stored = `${scratchDir()}/views.db`;
  await connection.run(`CREATE TABLE t (k BIGINT); CREATE VIEW v AS SELECT k FROM ${lake};
    CREATE MACRO total() AS (SELECT sum(k) FROM ${lake}); CREATE MACRO median(x) AS x + total();
    ATTACH '${stored}' AS s; CREATE VIEW s.kept AS FROM ${lake}; DETACH s`);
  for (const sql of [
    'INSERT INTO t VALUES (total())',
    'UPDATE t SET k = total()',
    'SELECT median(1)',
    'INSERT INTO t TABLE v',
    `COPY t FROM E${lake}`,
    `EXPLAIN PIVOT ${lake} ON grp`,
  ])
    await refused(sql);
  const script = `ATTACH '${stored}' AS s; SELECT sum(id) FROM s.kept`;
  await expect(connection.run(script)).rejects.toMatchObject({ code: 'read-limit' });
});

test('no other spelling of a name, a keyword or a path gets past the limit', async () => {
  const { connection, refused, rows } = await limited({ files: 2 });
  await connection.run(`CREATE VIEW Ärzte AS FROM ${lake}; CREATE VIEW v AS FROM ${lake}; CREATE TABLE t (k INT)`);
  const glob = bare.slice(1, -1);
  for (const sql of [
    'FROM Ärzte',
    'PIVOT_LONGER v ON id, k',
    `CREATE TABLE u AS PIVOT_LONGER ${lake} ON id, k`,
    'PIVOT_WIDER v ON grp IN (1) USING count(*)',
    `COPY t FROM $$${glob}$$`,
    `COPY t FROM '${glob.slice(0, -5)}'\n'${glob.slice(-5)}'`,
    `COPY t FROM "${glob}"`,
  ])
    await refused(sql);
  expect(await rows('SELECT id FROM Ärzte WHERE k = 15')).toEqual([['3']]);
});
