import fs from 'node:fs';
import { version } from '@duckdb/node-api';
import { tightCoverage } from '../../connector/tight.ts';
import { wrap } from '../../index.ts';
import { contentOf, createInstance, scratchDir, watchOpens, writeLake } from '../support/lake.ts';

/** Where a statement may read a struct, DuckDB 2.0 is given a second file. */
const FILES_FOR_ONE = version().startsWith('v1.') ? 1 : 2;

let plain, db, connection, opens, lake;

// Row i is in file i % 8. Each value of `s` is spelled in lower case by an even row and in upper case by the next.
beforeAll(async () => {
  const instance = await createInstance({ threads: '1' });
  plain = await instance.connect();
  const word = 'chr(97 + (i // 2 % 26)::INTEGER)';
  const select = `i AS a, 47 - i AS b, if(i % 2 = 0, ${word}, upper(${word})) AS s, i = 3 AS flag, {a: 47 - i} AS pair`;
  const glob = await writeLake(plain, scratchDir(), { rows: 48, select });
  lake = `'${glob}'`;
  db = wrap(instance, { strategy: 'tightest' });
  await db.indexes.create(glob, { columns: ['a', 'b', 's', 'pair.a'] });
  connection = await db.connect();
  opens = await watchOpens(instance);
});

afterAll(() => connection.closeSync());

/** Checks the rows against both the given ones and plain DuckDB's, and gives the number of files opened. */
async function expectRows(template, rows) {
  const sql = template.replaceAll('LAKE', lake);
  const { value, opened } = await opens(() => connection.runAndReadAll(sql));
  expect(contentOf(value)).toEqual(contentOf(await plain.runAndReadAll(sql)));
  expect(value.getRows().map(String).sort()).toEqual(rows);
  return opened.length;
}

describe("a lateral subquery's column is not the outer column that it selects", () => {
  test.each([
    ['SELECT a FROM LAKE x, LATERAL (SELECT x.a AS v UNION ALL SELECT x.b) WHERE v = 5', ['42', '5']],
    ['SELECT a FROM LAKE x LEFT JOIN LATERAL (SELECT x.a AS v WHERE x.b > 0) ON true WHERE v IS NULL', ['47']],
    [
      'SELECT a FROM LAKE x, LATERAL (SELECT x.a AS v FROM range(1) GROUP BY ROLLUP (v)) WHERE v IS NULL AND b = 1',
      ['46'],
    ],
  ])('%s', (sql, rows) => expectRows(sql, rows));

  test('a filter on the outer column itself still skips', async () => {
    const sql = 'SELECT v FROM LAKE x, LATERAL (SELECT x.a AS v UNION ALL SELECT x.b) WHERE a = 5';
    expect(await expectRows(sql, ['42', '5'])).toBe(FILES_FOR_ONE);
  });
});

test("an order by the outer query's column does not rank the inner scan by its column of that name", async () => {
  await expectRows('SELECT (SELECT y.b FROM LAKE y ORDER BY x.a, y.b LIMIT 1) AS least FROM LAKE x WHERE x.a = 9', [
    '0',
  ]);
});

test.each([
  'SELECT count(*) FROM (SELECT s COLLATE nocase AS s FROM LAKE) GROUP BY s HAVING ascii(s) = 97',
  'SELECT count(*) FROM LAKE GROUP BY s COLLATE nocase HAVING ascii(s COLLATE nocase) = 97',
])('HAVING does not tell apart the spellings that a collation put in one group: %s', (sql) => expectRows(sql, ['2']));

test('HAVING on a plain key still skips', async () => {
  expect(await expectRows('SELECT count(filename) FROM LAKE GROUP BY s HAVING ascii(s) = 97', ['1'])).toBe(1);
});

test.each([
  ['SELECT * FROM (SELECT #1, b AS a FROM LAKE) WHERE a = 5', '5,42'],
  ['SELECT * FROM (SELECT a + 1, b AS "(a + 1)" FROM LAKE) WHERE "(a + 1)" = 5', '5,43'],
  ['SELECT * FROM (SELECT a, a, b AS a_1, a AS a_1_1 FROM LAKE) WHERE a_1_1 = 5', '42,42,5,42'],
])('a name that DuckDB makes up displaces a later alias: %s', (sql, row) => expectRows(sql, [row]));

test("ORDER BY means the table's column rather than a selected field of that name, but an alias wins", async () => {
  await expectRows('SELECT pair.a FROM LAKE ORDER BY a LIMIT 1', ['47']);
  expect(await expectRows('SELECT pair.a AS a FROM LAKE ORDER BY a LIMIT 1', ['0'])).toBe(FILES_FOR_ONE);
  expect(await expectRows('SELECT x.a FROM LAKE x ORDER BY a LIMIT 1', ['0'])).toBe(FILES_FOR_ONE);
});

test("a search for the empty string in a list finds what DuckDB's optimizer makes of it", async () => {
  const glob = await writeLake(plain, scratchDir(), { select: "i AS id, ['w' || i] AS words" });
  await db.indexes.create(glob, { columns: ['words'] });
  const sql = `SELECT id FROM '${glob}' WHERE '' IN words OR 'w43' IN words`;
  expect(contentOf(await connection.runAndReadAll(sql))).toEqual(contentOf(await plain.runAndReadAll(sql)));
  expect(await expectRows(`SELECT id FROM '${glob}' WHERE 'w43' IN words`, ['43'])).toBe(1);
});

test('a join of JSON with UUID casts as a join does', async () => {
  const uuid = (i) => `('00000000-0000-4000-8000-' || lpad((${i})::VARCHAR, 12, '0'))::UUID`;
  const glob = await writeLake(plain, scratchDir(), { select: `i AS id, to_json(${uuid('i')}) AS key` });
  await db.indexes.create(glob, { columns: ['key'] });
  await connection.run(`CREATE TABLE uuids AS SELECT ${uuid(43)} AS wanted`);
  await expectRows(`SELECT id FROM '${glob}' JOIN uuids ON key = wanted`, ['43']);
});

test('a filter on a partition does not renumber the files in which row groups are picked', async () => {
  const dir = scratchDir();
  for (const [file, part] of ['a', 'b', 'c'].entries()) {
    fs.mkdirSync(`${dir}/part=${part}`);
    // Another schema than the first file's brings that file into the list.
    const rows = `SELECT i * 3 + ${file} AS id${file > 0 ? ', 1 AS extra' : ''} FROM range(8192) t(i)`;
    await plain.run(`COPY (${rows}) TO '${dir}/part=${part}/f.parquet' (ROW_GROUP_SIZE 2048)`);
  }
  await db.indexes.create(`${dir}/*/*.parquet`, { columns: ['id'] });
  const sql = `SELECT id FROM '${dir}/*/*.parquet' WHERE id = 301 AND part = 'b'`;
  expect(await expectRows(sql, ['301'])).toBeLessThanOrEqual(2);
  expect(await tightCoverage(connection, sql)).toEqual([[`${dir}/part=b/f.parquet`]]);
});

test('a quote in the comment of one statement still bears on the wide spaces of the next', async () => {
  await expectRows("SELECT a FROM LAKE WHERE a = 5 /* ' */; SELECT /* ' */\u00a0a FROM LAKE WHERE a = 5", ['5']);
});

test.each([
  "moment = ANY([TIMESTAMP '2024-03-02 19:00'])",
  "TIMESTAMP '2024-03-02 19:00' = ANY(moments)",
  "moment IN (FROM (VALUES (TIMESTAMP '2024-03-02 19:00')))",
  "EXISTS (FROM (VALUES (TIMESTAMP '2024-03-02 19:00')) t(wanted) WHERE wanted = moment)",
])('a time without a zone gets the one that DuckDB gives it in %s', async (filter) => {
  const select = "i AS id, TIMESTAMPTZ '2024-03-01 00:00:00+00' + to_hours(i) AS moment, [moment] AS moments";
  const glob = await writeLake(plain, scratchDir(), { select });
  await db.indexes.create(glob, { columns: ['moment', 'moments'] });
  const answers = [];
  for (const own of [await db.connect(), plain]) {
    await own.run("SET TimeZone = 'Asia/Tokyo'");
    answers.push(contentOf(await own.runAndReadAll(`SELECT id FROM '${glob}' WHERE ${filter}`)));
    await own.run('RESET TimeZone');
  }
  expect(answers[0]).toEqual(answers[1]);
  expect(answers[0].rows).toHaveLength(1);
});

test('the first branch of a recursive CTE reads the outer CTE of its name in full', () =>
  expectRows(
    `WITH c AS (FROM LAKE) SELECT (WITH RECURSIVE c AS (SELECT a FROM c UNION SELECT a FROM c) SELECT count(*) FROM c) AS n
     FROM c WHERE a = 5`,
    ['48'],
  ));

test.each([
  'SELECT 1 FROM (VALUES (5)) t(k) WHERE k = x.a QUALIFY row_number() OVER (ORDER BY count(*)) = 1',
  'SELECT DISTINCT ON (count(*)) 1 FROM (VALUES (5)) t(k) WHERE k = x.a',
  'SELECT (SELECT max(k)) FROM (VALUES (5)) t(k) WHERE k = x.a',
])('an aggregate gives EXISTS a row, wherever it stands: %s', (inner) =>
  expectRows(`SELECT count(*) FROM LAKE x WHERE EXISTS (${inner})`, ['48']),
);

test('a partition key with a dot is not the field that is spelled alike', async () => {
  const dir = scratchDir();
  for (const part of [0, 1])
    await writeLake(plain, `${dir}/s.a=${part}`, { count: 1, select: `i AS id, {a: ${1 - part}} AS s` });
  await db.indexes.create(`${dir}/*/*.parquet`, { columns: ['id'] });
  await expectRows(`SELECT "s.a" FROM '${dir}/*/*.parquet' WHERE s.a = 1 AND id = 3`, ['0']);
});

test.each([
  ['csv', "types = {s: 'VARCHAR COLLATE nocase'}"],
  ['json', "columns = {id: 'BIGINT', s: 'VARCHAR COLLATE nocase'}"],
])('a collation among the types of %s files is heeded', async (format, option) => {
  const glob = await writeLake(plain, scratchDir(), { format, select: "i AS id, 'w' || i AS s" });
  const source = `read_${format}('${glob}', ${option})`;
  expect((await db.indexes.create(source, { columns: ['s'] })).warnings).toEqual([
    expect.stringContaining('a collation'),
  ]);
  await expectRows(`SELECT id FROM ${source} WHERE s = 'W43'`, ['43']);
});

test("a view's whole row, named with its schema, does not abort a transaction", async () => {
  await connection.run(`CREATE VIEW whole AS SELECT a FROM ${lake}`);
  await connection.run('BEGIN');
  try {
    const sql = 'SELECT main.whole FROM whole WHERE a = 5';
    const [ours, theirs] = await Promise.allSettled(
      [connection, plain].map(async (own) => contentOf(await own.runAndReadAll(sql))),
    );
    expect(ours).toEqual(theirs);
  } finally {
    await connection.run('ROLLBACK');
  }
});

test('stats() shows the statistics of the whole lake', async () => {
  const sql = `SELECT stats(a) FROM ${lake} WHERE a = 5`;
  expect(contentOf(await connection.runAndReadAll(sql))).toEqual(contentOf(await plain.runAndReadAll(sql)));
});

test.each([
  ['\'"c"\'::JSON', "s = (getvariable('wanted') ->> '$')"],
  ["{s: 'c'}", "s = getvariable('wanted').s"],
])('a variable that cannot be bound as a parameter is not taken for NULL: %s', async (value, filter) => {
  for (const own of [plain, connection]) await own.run(`SET VARIABLE wanted = ${value}`);
  await expectRows(`SELECT a FROM LAKE WHERE ${filter}`, ['4']);
});

test('a rewrite does not change how a quote in a comment bears on a wide space', async () => {
  const sql = `SELECT a FROM read_parquet(${lake}) /* ' */ WHERE a = 5 /* ' */ AND\u00a0b = 42`;
  await expectRows(sql, ['5']);
  expect((await connection.explain(sql)).reason.code).toBe('unparsed');
});

test.each([
  'SELECT a AS "NULL" FROM LAKE, (SELECT NULL) WHERE "NULL" IS NULL AND b = 5',
  `SELECT a AS unnamed_subquery2 FROM LAKE, (SELECT 1 x), (SELECT 2 y) WHERE unnamed_subquery2::VARCHAR <> '42' AND b = 5`,
])('an alias loses to a name that DuckDB makes up: %s', (sql) => expectRows(sql, ['42']));

test.each([
  [false, 'i = 43', ["43,{'k': 47}"]],
  [true, 'i IN (43, 44)', ["43,{'k': 47}", "44,{'k': 47}"]],
])('a NULL field fails a filter that all the values beside it pass (copied: %s)', async (materialize, isHeld, rows) => {
  const select = `i AS id, {k: CASE WHEN ${isHeld} THEN 47 END} AS held, if(${isHeld} OR i = 51, 'rare', 'common') AS tag`;
  const glob = await writeLake(plain, scratchDir(), { rows: 4_000, select });
  await db.indexes.create(glob, { columns: [materialize ? 'tag' : 'held.k'], materialize });
  const sql = `SELECT id, held FROM '${glob}' WHERE held.k IN (47, 89) AND tag = 'rare'`;
  expect(await expectRows(sql, rows)).toBeLessThanOrEqual(materialize ? 0 : 2);
});
