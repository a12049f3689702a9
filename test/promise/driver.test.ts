import fs from 'node:fs';
import * as duckdb from '@duckdb/node-api';
import { runnerOf } from '../../connector/connection.ts';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir } from '../support/lake.ts';
import { indexedLake } from '../support/skipping.ts';
import { rowsOf } from './support.ts';

const { BLOB, INTEGER, LIST, MAP, STRUCT, VARCHAR } = duckdb;

/** Each binds a value that selects `k = 5`, and returns a function that then changes the caller's own object. */
const BINDINGS = {
  'a list': [
    'k = ANY($1)',
    (statement, items = [5]) => {
      statement.bindList(1, items, LIST(INTEGER));
      return () => items.fill(10);
    },
  ],
  'a struct with a list': [
    'list_contains(($1).keys, k) AND k < 20',
    (statement, items = [5]) => {
      statement.bindStruct(1, { keys: duckdb.listValue(items) }, STRUCT({ keys: LIST(INTEGER) }));
      return () => items.fill(10);
    },
  ],
  'a map': [
    'k = list_extract(map_values($1), 1)',
    (statement, entry = { key: 'k', value: 5 }) => {
      statement.bindMap(1, duckdb.mapValue([entry]), MAP(VARCHAR, INTEGER));
      return () => Object.assign(entry, { value: 10 });
    },
  ],
  'a Buffer': [
    'code = decode($1)',
    (statement, bytes = Buffer.from('c001')) => {
      statement.bindBlob(1, bytes);
      return () => bytes.write('c002');
    },
  ],
  'a blob value': [
    'code = decode($1)',
    (statement, bytes = Buffer.from('c001')) => {
      statement.bind([duckdb.blobValue(bytes)], [BLOB]);
      return () => bytes.write('c002');
    },
  ],
};

test.each(Object.keys(BINDINGS))('%s is copied when it is bound', async (name) => {
  const [where, bind] = BINDINGS[name];
  const { plain, connection, lake, watch } = await indexedLake();
  for (const each of [plain, connection]) {
    const statement = await each.prepare(`SELECT k::INT FROM ${lake} WHERE ${where}`);
    bind(statement)();
    const { value, opened } = await watch(() => statement.runAndReadAll());
    expect(value.getRows()).toEqual([[5]]);
    expect(opened.length).toBeLessThan(8);
  }
});

test('the values of a call that change while it is planned are read once', async () => {
  const { connection, lake } = await indexedLake();
  const values = [5];
  const timer = setInterval(() => values.fill(values[0] + 5), 0);
  const rows = await rowsOf(connection, `SELECT k = $1 FROM ${lake} WHERE k = $1 % 400`, values);
  clearInterval(timer);
  expect(rows).toEqual([[true]]);
});

test('an interrupt during planning aborts the transaction', async () => {
  const { connection, lake } = await indexedLake();
  await connection.run('CREATE TABLE t (k BIGINT); BEGIN; INSERT INTO t VALUES (1)');
  const insert = connection.run(`INSERT INTO t SELECT k FROM ${lake} WHERE k = 5`);
  // The statement has begun after one turn, and cannot have been planned by then.
  await new Promise(setImmediate);
  connection.interrupt();
  await expect(insert).rejects.toThrow(/Interrupted/);
  await connection.run('COMMIT');
  expect(await rowsOf(connection, 'SELECT count(*)::INT FROM t')).toEqual([[0]]);
});

test.each([
  "SELECT nextval('q'), (code || ' IO Error: No files found that match')::INT FROM {lake} WHERE k = 5",
  "SELECT error('Binder Error: ' || nextval('q')) FROM {lake} WHERE k = 5",
  "INSERT INTO t (n) SELECT if(k = 5, 'Catalog Error: x', '1')::INT FROM {lake} WHERE k IN (0, 5)",
  "INSERT INTO t (n) SELECT v FROM {lake} WHERE k = 5 RETURNING error('Parser Error: ' || id)",
])('a statement that fails runs once: %s', async (sql) => {
  const { plain, connection, lake, both } = await indexedLake();
  await both("SET threads = 1; CREATE SEQUENCE q; CREATE TABLE t (id INTEGER DEFAULT nextval('q'), n INTEGER)");
  const next = [];
  for (const each of [plain, connection]) {
    await expect(each.run(sql.replace('{lake}', lake))).rejects.toThrow();
    next.push(await rowsOf(each, "SELECT nextval('q')"));
  }
  expect(next[1]).toEqual(next[0]);
});

test('an INSERT runs as written if a file of its list has gone', async () => {
  const { connection, lake, dir, check, both } = await indexedLake({ options: { freshness: { maxAgeMs: 60_000 } } });
  await both('CREATE TABLE t (k BIGINT)');
  await check(`FROM ${lake} WHERE k = 5`);
  fs.renameSync(`${dir}/f001.parquet`, `${scratchDir()}/away.parquet`);
  await connection.run(`INSERT INTO t SELECT k FROM ${lake} WHERE k IN (5, 10)`);
  expect(await rowsOf(connection, 'SELECT k::INT FROM t')).toEqual([[10]]);
});

test('a bad call rejects with a LakeskipError', async () => {
  const { db, connection, glob } = await indexedLake();
  const closed = wrap(await createInstance());
  const disconnected = await closed.connect();
  disconnected.closeSync();
  closed.closeSync();
  const calls = [
    ...[undefined, 5, '', ' ; ', '-- nothing'].map((sql) => () => connection.explain(sql)),
    () => disconnected.explain(`FROM '${glob}'`),
    ...['create', 'refresh', 'status', 'drop', 'vacuum'].flatMap((verb) => [
      () => db.indexes[verb](),
      () => db.indexes[verb](`${glob}\0`),
      () => db.indexes[verb](`${glob.replace('*', 'f000')}/below/*.parquet${'x'.repeat(5000)}/*`),
      () => closed.indexes[verb](glob),
    ]),
    async () => wrap({ connect() {} }),
  ];
  for (const call of calls) await expect(call()).rejects.toMatchObject({ name: 'LakeskipError' });
});

test.each([
  "SELECT (code || n)::INT FROM {lake}, query('SELECT nextval(''q'') AS n') WHERE k = 5",
  "SELECT (code || n)::INT FROM {lake}, query_table('numbers') WHERE k = 5",
])('a statement that hides a sequence in a table function runs once: %s', async (sql) => {
  const { connection, lake } = await indexedLake();
  await connection.run("CREATE SEQUENCE q; CREATE VIEW numbers AS SELECT nextval('q') AS n");
  await expect(connection.run(sql.replace('{lake}', lake))).rejects.toThrow(/Could not convert/);
  expect(await rowsOf(connection, "SELECT nextval('q')::INT")).toEqual([[2]]);
});

test.each(['FROM range(3)', 'SELECT k FROM {lake} WHERE k < 15', 'SELECT k FROM orders WHERE k < 15'])(
  'a transaction does not draw in an attached database: %s',
  async (query) => {
    const { connection, lake } = await indexedLake();
    await connection.run(`ATTACH '${scratchDir()}/other.db' AS other`);
    await connection.run(`CREATE TABLE t (k BIGINT); CREATE VIEW orders AS FROM ${lake}`);
    for (const sql of ['BEGIN', `INSERT INTO t ${query.replace('{lake}', lake)}`, 'DETACH other', 'COMMIT'])
      await connection.run(sql);
    expect(await rowsOf(connection, 'SELECT count(*)::INT FROM t')).toEqual([[3]]);
  },
);

test('a lake is still skipped in a transaction beside an attached database, while the catalog is known', async () => {
  const { both, check, lake } = await indexedLake();
  await both("ATTACH ':memory:' AS other");
  await check(`FROM ${lake} WHERE k = 10`);
  await both('BEGIN');
  expect((await check(`FROM ${lake} WHERE k = 5`)).opened).toEqual(['f001.parquet']);
});

test('a prepared statement that was started sees no later commit', async () => {
  const { db, connection, lake } = await indexedLake();
  await connection.run('CREATE TABLE t AS SELECT 5::BIGINT AS k');
  const other = await db.connect();
  const pending = (await connection.prepare(`SELECT k::INT FROM ${lake} JOIN t USING (k)`)).start();
  await other.run('UPDATE t SET k = 10');
  expect((await pending.readAll()).getRows()).toEqual([[5]]);
});

test('a write that is started during a join is not rolled back with it', async () => {
  const { db, lake } = await indexedLake();
  const connection = await db.connect();
  await connection.run('CREATE TABLE keys AS SELECT 5::BIGINT AS k; CREATE TABLE t (k INTEGER)');
  const insert = await connection.prepare('INSERT INTO t VALUES (1)');
  const join = connection.run(`SELECT code::INT FROM ${lake} JOIN keys USING (k)`).catch((error) => error);
  while (!runnerOf(connection).session.isIsolated) await new Promise(setImmediate);
  await insert.start().getResult();
  expect((await join).message).toMatch(/Could not convert/);
  expect(await rowsOf(connection, 'SELECT count(*)::INT FROM t')).toEqual([[1]]);
});
