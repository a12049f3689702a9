import fs from 'node:fs';
import { listValue } from '@duckdb/node-api';
import { wrap } from '../../index.ts';
import { COMMON_CLASSES } from '../../sql/common-functions.ts';
import { loadFunctions } from '../../sql/functions.ts';
import { closeAfterAll, createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

const dir = scratchDir();
const lake = (name) => `'${dir}/${name}/*.parquet'`;
const hive = `'${dir}/hive/*/*.parquet'`;
let balanced: Awaited<ReturnType<typeof pair>>;
let tightest: typeof balanced;

beforeAll(async () => {
  [balanced, tightest] = [await pair({ strategy: 'balanced', fromIndex: false }), await pair({ fromIndex: false })];
  const { plain, db } = balanced;
  const select = 'i AS k, i % 2 AS parity, i AS v';
  await plain.run(`COPY (SELECT i % 120 AS p, ${select} FROM range(12000) t(i))
    TO '${dir}/hive' (FORMAT parquet, PARTITION_BY p)`);
  fs.mkdirSync(`${dir}/many`);
  for (const folder of fs.readdirSync(`${dir}/hive`))
    fs.copyFileSync(`${dir}/hive/${folder}/data_0.parquet`, `${dir}/many/${folder.slice(2).padStart(3, '0')}.parquet`);
  await writeLake(plain, `${dir}/few`, { select, count: 3 });
  await writeLake(plain, `${dir}/unindexed`, { select, count: 2 });
  for (const glob of [lake('many'), lake('few'), hive])
    await db.indexes.create(glob.slice(1, -1), { columns: ['k', 'parity'] });
});

/** A wrapped connection with the default options, and the statements that reach any connection of its instance. */
async function spied(setup = '') {
  const instance = await createInstance();
  if (setup) await (await instance.connect()).run(setup);
  const sent: string[] = [];
  const connect = instance.connect.bind(instance);
  instance.connect = async () => {
    const connection = await connect();
    const run = connection.run.bind(connection);
    connection.run = (sql, ...rest) => {
      sent.push(sql);
      return run(sql, ...rest);
    };
    return connection;
  };
  const reports = [];
  const db = wrap(instance, { onQuery: (report) => reports.push(report) });
  const connection = await db.connect();
  closeAfterAll(db);
  closeAfterAll(connection);
  return { connection, sent, reports };
}

describe('the budget', () => {
  const keys = listValue(Array.from({ length: 5000 }, (_, n) => 120 * n));
  test.each([
    ['a lake of three files', `FROM ${lake('few')} WHERE k = 4`, 'over-budget', 3],
    ['a long bound list', `FROM ${lake('many')} WHERE k = ANY($1)`, 'over-budget', 120, [keys]],
    ['a join on a small lake', `FROM ${lake('many')} WHERE k IN (SELECT range FROM range(2))`, 'over-budget', 120],
  ])('leaves %s alone, as explain says, and tightest does not', async (_, sql, code, files, values = undefined) => {
    const { opened, scan } = await balanced.check(sql, values);
    expect([scan.reason.code, scan.totalFiles, opened.length]).toEqual([code, files, files]);
    expect((await balanced.connection.explain(sql, values)).scans).toEqual([scan]);
    expect((await tightest.check(sql, values)).opened.length).toBeLessThan(3);
  });

  test('pays for a cheap clause although it cannot pay for a dear one beside it', async () => {
    const { opened, scan } = await balanced.check(`FROM ${lake('many')} WHERE k = ANY($1) AND k = 240`, [keys]);
    expect(opened).toEqual(['000.parquet']);
    expect(scan.clauses.map(({ index, reason }) => index ?? reason.code)).toEqual(['rows(k)', 'over-budget']);
  });

  test('judges one large file by its bytes', async () => {
    fs.mkdirSync(`${dir}/large`);
    const file = `'${dir}/large/one.csv'`;
    await balanced.plain.run(`COPY (SELECT i AS k, repeat('x', 500) AS pad FROM range(8000) t(i)) TO ${file}`);
    await balanced.db.indexes.create(file.slice(1, -1), { columns: ['k'] });
    const { scan } = await balanced.check(`FROM ${file} WHERE k = 4`);
    expect(scan.clauses.map(({ sql }) => sql)).toEqual(['k = 4']);
    expect(scan.clauses[0].reason?.code).not.toBe('over-budget');
  });

  test('a LIMIT that an early file fills needs no lookup, unless the rows are sorted or rare', async () => {
    const kept = async (sql) => (await balanced.connection.explain(sql)).scans[0].keptFiles;
    const common = `FROM ${lake('many')} WHERE parity = 1`;
    expect((await balanced.check(`${common} LIMIT 5`)).scan.reason.code).toBe('not-worth-it');
    expect(await kept(`${common} LIMIT 100000`)).toBe(60);
    expect(await kept(`${common} ORDER BY v LIMIT 5`)).toBe(60);
    expect(await kept(`FROM (${common} ORDER BY v) LIMIT 5`)).toBe(60);
    expect((await balanced.check(`FROM ${lake('many')} WHERE k = 77 LIMIT 5`)).opened).toEqual(['077.parquet']);
  });

  test('a filter on a partition is left to DuckDB, which opens no more files', async () => {
    await balanced.check(`FROM ${hive} WHERE p = 1`);
    const { opened, report, scan } = await balanced.check(`FROM ${hive} WHERE p = 7`);
    expect([report.rewrittenSql, scan.reason.code]).toEqual([undefined, 'pruned-by-duckdb']);
    expect(opened.length).toBeLessThanOrEqual(2);
  });

  test('a lake of many folders is checked before any file of its last listing is skipped', async () => {
    const sql = `FROM ${hive} WHERE k = 7`;
    for (const _ of [1, 2, 3]) expect((await tightest.check(sql)).rows).toHaveLength(1);
    fs.copyFileSync(`${dir}/hive/p=7/data_0.parquet`, `${dir}/hive/p=8/more.parquet`);
    const { rows, opened } = await tightest.check(sql);
    expect([rows.length, opened.includes('more.parquet')]).toEqual([2, true]);
  });

  test('bound lists have a limit, also under tightest', async () => {
    const list = listValue(Array(200_001).fill(1));
    const { reason } = await tightest.connection.explain(`FROM ${lake('many')} WHERE k = ANY($1)`, [list]);
    expect(reason.code).toBe('too-large');
  });
});

describe('CTEs that use each other twice', () => {
  const chain = (length, first, step) =>
    `WITH c0 AS MATERIALIZED (${first}), ${Array.from({ length }, (_, n) => `c${n + 1} AS MATERIALIZED (${step(`c${n}`)})`)}`;

  test('are analysed a number of times that is in proportion to the text', async () => {
    const join = (cte) => `SELECT a.k FROM ${cte} a, ${cte} b`;
    const sql = `${chain(11, `FROM ${lake('many')} WHERE k = 5`, join)} FROM c11`;
    const [scan] = (await tightest.connection.explain(sql)).scans;
    expect(scan.keptFiles).toBe(1);
    expect(scan.clauses.length).toBeLessThan(8 * 24);
  });

  test('keep the rows that only a late mention needs', async () => {
    const union = (cte) => `FROM ${cte} UNION FROM ${cte}`;
    const sql = `${chain(7, `FROM ${lake('few')}`, union)} FROM c7 WHERE k = 1 UNION ALL FROM c1 WHERE k = 2`;
    expect((await tightest.check(sql)).rows).toHaveLength(2);
  });
});

describe('a statement that reads no indexed lake asks DuckDB nothing else', () => {
  const file = lake('unindexed');
  test.each([
    ['/* load */ SELECT count(*) FROM t'],
    ['BEGIN', 'FROM t', 'COMMIT'],
    ['CREATE OR REPLACE TABLE u (a INT)', 'FROM plain_view'],
    ['CREATE OR REPLACE VIEW w AS FROM t', 'FROM w'],
    ["SET TimeZone = 'UTC'", 'FROM t'],
    ["ATTACH ':memory:' AS other", 'SELECT sum(a) FROM t', 'DETACH other'],
    ['INSERT INTO t FROM t; FROM t'],
    [`COPY t TO '${dir}/t.csv'`, `FROM ${file} WHERE k = 1`],
    [`FROM read_parquet([${file}], filename = true) JOIN file_view USING (k)`],
    [`FROM ${lake('few')} WHERE k = 1`],
  ])('%s', async (...statements) => {
    const { connection, sent } = await spied(
      `CREATE TABLE t (a INT); CREATE VIEW plain_view AS FROM t; CREATE VIEW file_view AS FROM ${file}`,
    );
    await connection.run(`FROM ${file}`);
    sent.length = 0;
    for (const sql of statements) await connection.run(sql);
    expect(sent).toEqual(statements);
  });
});

describe('the list of functions', () => {
  const lookup = `SELECT sum(v * 2) FROM ${lake('many')} WHERE k = 77`;
  const lists = (sent) => sent.filter((sql) => sql.includes('duckdb_functions')).length;

  test('has the common ones in the classes that are assumed, and none of them is a built-in macro', async () => {
    const { classOf, isKnown } = await loadFunctions(balanced.plain);
    const names = [...COMMON_CLASSES.keys()];
    expect(new Map(names.filter(isKnown).map((name) => [name, classOf(name)]))).toEqual(COMMON_CLASSES);
    const macros = await balanced.plain.runAndReadAll(
      "FROM duckdb_functions() SELECT function_name WHERE function_type = 'macro'",
    );
    expect(
      macros
        .getRows()
        .flat()
        .filter((name) => COMMON_CLASSES.has(name)),
    ).toEqual([]);
  });

  test('is not needed for a first lookup', async () => {
    const { connection, sent, reports } = await spied('CREATE MACRO unrelated(x) AS x');
    expect((await connection.runAndReadAll(lookup)).getRows()).toEqual([[154n]]);
    expect([lists(sent), reports[0].scans[0].keptFiles]).toEqual([0, 1]);
  });

  test.each([
    ['CREATE MACRO abs(x) AS x + 1', `SELECT v FROM ${lake('many')} WHERE abs(k) = 77`],
    ['CREATE MACRO "+"(a, b) AS a - b', `SELECT v FROM ${lake('many')} WHERE k = 70 + 7`],
    ['CREATE SCHEMA s; CREATE MACRO s.abs(x) AS 5', `SELECT v FROM ${lake('many')} WHERE k = s.abs(77)`],
    ['CREATE MACRO abs(x) AS count(*) OVER ()', `FROM (SELECT k, abs(v) FROM ${lake('many')}) WHERE k = 77`],
    [
      'CREATE MACRO read_parquet(path) AS TABLE SELECT 77 AS k, 1 AS v',
      `FROM read_parquet(${lake('many')}) WHERE k = 77`,
    ],
  ])('is made after %s', async (setup, sql) => {
    const plain = await (await createInstance()).connect();
    await plain.run(setup);
    const { connection, sent } = await spied(setup);
    expect((await connection.runAndReadAll(sql)).getRows()).toEqual((await plain.runAndReadAll(sql)).getRows());
    expect(lists(sent)).toBeGreaterThan(0);
  });
});

test('a substring index finds a text at any place in a long value', async () => {
  const { plain, db, check } = tightest;
  const select = `repeat('é\n', 30) || repeat('x', i) || 'ab' || chr(945 + i::INT) || 'yz' || repeat('-', 200) AS s`;
  const glob = await writeLake(plain, `${dir}/long`, { select, count: 8, rows: 8 });
  await db.indexes.create(glob, { columns: [{ column: 's', kind: 'substring' }] });
  for (let file = 0; file < 8; file++) {
    const { rows, opened } = await check(
      `FROM '${glob}' WHERE contains(s, 'xab${String.fromCharCode(945 + file)}yz-')`,
    );
    expect([rows.length, opened.length]).toEqual([file === 0 ? 0 : 1, 1]);
  }
});
