// What a statement means also depends on settings, macros, schemas and the file system.
import fs from 'node:fs';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { version } from '@duckdb/node-api';
import { wrap } from '../../index.ts';
import { contentOf, scratchDir, writeLake } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

const onTwo = version().startsWith('v1.') ? test.skip : test;

onTwo('a CTE that writes sees the whole lake', async () => {
  const { both, check, lake } = await indexedLake();
  await both('CREATE TABLE kept AS SELECT range * 5 AS k FROM range(96)');
  await check(`WITH a AS (FROM ${lake}), d AS (DELETE FROM kept WHERE k NOT IN (SELECT k FROM a) RETURNING k)
    FROM a WHERE k = 215`);
  expect((await check('FROM kept')).rows).toHaveLength(96);
});

test('a table function may read a CTE by its name', async () => {
  const { check, lake } = await indexedLake();
  const { rows } = await check(
    `WITH a AS (FROM ${lake}) SELECT (SELECT sum("count") FROM histogram(a, k)) AS total, (SELECT count(*) FROM a WHERE k = 215) AS found`,
  );
  expect(rows).toEqual(['["96","1"]']);
});

test("a statement's own text is the user's", async () => {
  const { check, lake } = await indexedLake();
  expect((await check(`SELECT current_query() FROM ${lake} WHERE k = 215`)).report.reason.code).toBe(
    'unsupported-statement',
  );
});

test('a macro may replace the reader behind a quoted glob', async () => {
  const { both, check, lake } = await indexedLake();
  await both('CREATE MACRO parquet_scan(path) AS TABLE SELECT k + 5 AS k FROM read_parquet(path)');
  expect((await check(`FROM ${lake} WHERE k = 215`)).scan.reason.code).toBe('shadowed');
});

test('a transaction keeps a macro that another connection has dropped, until it ends', async () => {
  const { db, connection, lake, watch } = await indexedLake();
  const other = await db.connect();
  const ids = async () => {
    const { value, opened } = await watch(() => connection.runAndReadAll(`SELECT id FROM ${lake} WHERE abs(k) = 215`));
    return [String(value.getRows()), opened.length];
  };
  await other.run('CREATE MACRO abs(x) AS x + 5; CREATE TABLE touched(n INTEGER)');
  await connection.run('BEGIN');
  await connection.run('FROM touched');
  await other.run('DROP MACRO abs');
  expect(await ids()).toEqual(['42', 8]);
  await connection.run('COMMIT');
  expect(await ids()).toEqual(['43', 1]);
});

describe('settings', () => {
  test.each([
    ["hour(strptime((id % 24) || ' +0000', '%H %z'))", 5, "TimeZone = 'Asia/Tokyo'"],
    ['list_sort([id, -1])[1]', 43, "default_order = 'desc'"],
  ])('on which the inside of the indexed %s depends', async (expression, value, setting) => {
    const { both, check, lake } = await indexedLake({ rows: 48, columns: [expression] });
    const sql = `SELECT id FROM ${lake} WHERE ${expression} = ${value}`;
    expect((await check(sql)).opened).toHaveLength(1);
    await both(`SET ${setting}`);
    const { rows, scan } = await check(sql);
    expect([rows.length > 0, scan.reason.code]).toEqual([true, 'stale-index']);
  });

  test.each(['rows', 'hash', 'files', 'ranges'])('of order do not reach into the build of a %s index', async (kind) => {
    const { both, check, db, plain } = await pair();
    await both("SET GLOBAL default_order = 'desc'; SET GLOBAL default_null_order = 'nulls_first'");
    // Each file has a stretch of its own, with more values than a ranges index keeps apart.
    const select = 'i % 8 * 100000 - (i // 8) * (i // 8) AS k';
    const glob = await writeLake(plain, scratchDir(), { rows: 400, select });
    await db.indexes.create(glob, { columns: [{ column: 'k', kind }] });
    for (const k of [300000, 299996, 297599]) {
      expect(await check(`FROM '${glob}' WHERE k = ${k}`)).toMatchObject({
        rows: [`["${k}"]`],
        opened: ['f003.parquet'],
      });
    }
  });

  onTwo('of the regular expression operators', async () => {
    const { both, check, lake } = await indexedLake();
    const sql = `FROM ${lake} WHERE code !~ 'c0'`;
    await both("SET GLOBAL regex_match_operator_semantics = 'full'");
    expect((await check(sql)).rows).toHaveLength(96);
    expect((await check(`FROM ${lake} WHERE k = 215`)).opened).toEqual(['f003.parquet']);
    await both('RESET GLOBAL regex_match_operator_semantics');
    expect((await check(`FROM ${lake} WHERE code ~ '043'`)).opened).toEqual(['f003.parquet']);
  });

  test('that change after a statement was parsed', async () => {
    const { plain, connection, check, lake } = await indexedLake();
    const sql = `SELECT k / 2 AS half FROM ${lake} WHERE k = 215`;
    for (const own of [plain, connection]) {
      const prepared = await own.prepare(sql);
      await own.run('SET integer_division = true');
      expect((await prepared.runAndReadAll()).getRows()).toEqual([[107.5]]);
      await own.run('RESET integer_division');
    }
    expect((await check(`SET integer_division = true; ${sql}`)).rows).toEqual(['["107.5"]']);
  });

  test('of the case of names do not rename the columns of a view', async () => {
    const { both, check, lake } = await indexedLake();
    await both(`CREATE VIEW keys AS SELECT k AS MyKey FROM ${lake}`);
    await both('SET preserve_identifier_case = false');
    expect((await check('FROM keys WHERE mykey = 215')).rows).toHaveLength(1);
  });

  test("of the instance, hidden by the session's own", async () => {
    const { both, check, instance, lake } = await indexedLake({
      select: "TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_hours(i % 8) AS at",
      columns: ['"at"'],
    });
    const [[zone]] = (await (await instance.connect()).runAndReadAll("SELECT current_setting('TimeZone')")).getRows();
    await both(`SET SESSION TimeZone = '${zone}'`);
    const sql = `FROM ${lake} WHERE hour("at") = hour(TIMESTAMP '2024-01-01 03:00')`;
    const before = await check(sql);
    await (await instance.connect()).run("SET GLOBAL TimeZone = 'Pacific/Kiritimati'");
    expect((await check(sql)).opened).toEqual(before.opened);
  });

  test('that are locked still let files be skipped', async () => {
    const { both, check, lake, instance } = await indexedLake();
    await both('SET lock_configuration = true');
    const connection = await wrap(instance, { strategy: 'tightest' }).connect();
    expect((await connection.explain(`FROM ${lake} WHERE k = 215`)).scans[0].keptFiles).toBe(1);
    expect((await check(`FROM ${lake} WHERE k = 215`)).opened).toEqual(['f003.parquet']);
  });
});

describe('a view means what it did when it was made', () => {
  test.each(["DATE '2020-01-01' + INTERVAL 1 DAY", 'k IS TRUE', '(~k) + 1 AS x', '(@(-k)) + 1 AS x'])(
    '%s',
    async (item) => {
      const { both, check, lake } = await indexedLake();
      await both(`CREATE VIEW made AS SELECT k, ${item} FROM ${lake}`);
      expect((await check('FROM made WHERE k = 215')).rows).toHaveLength(1);
    },
  );

  test('and a plain one still skips', async () => {
    const { both, check, lake } = await indexedLake();
    await both(`CREATE VIEW made AS SELECT k, count(*), max(v) FROM ${lake} WHERE code NOT ILIKE 'x%' GROUP BY k`);
    expect((await check('FROM made WHERE k = 215')).opened).toEqual(['f003.parquet']);
  });

  test('with the types of its own schema', async () => {
    const { both, check, lake } = await indexedLake();
    await both('CREATE SCHEMA o; CREATE TYPE o.money AS DECIMAL(10, 2); CREATE TYPE money AS INTEGER; USE o');
    await both(`CREATE VIEW made AS SELECT k, (k / 7)::money AS share FROM ${lake}`);
    await both('USE main');
    expect((await check('FROM o.made WHERE k = 215')).rows).toEqual(['["215","30.71"]']);
  });
});

describe('folders', () => {
  async function nested(folder, select) {
    const [own, dir] = [await pair(), scratchDir()];
    const write = async (file, name = 'f') => {
      fs.mkdirSync(`${dir}/${folder(file)}`, { recursive: true });
      await own.plain.run(`COPY (${select(file)}) TO '${dir}/${folder(file)}/${name}.parquet'`);
    };
    for (let file = 0; file < 4; file++) await write(file);
    await own.db.indexes.create(`${dir}/*/*.parquet`, { columns: ['v'] });
    return { ...own, dir, write };
  }

  test('a new file is seen behind a dot in the glob', async () => {
    const { check, dir, write } = await nested(
      (file) => `p${file}`,
      (file) => `SELECT ${file} AS v`,
    );
    const sql = `FROM '${dir}/*/./*.parquet' WHERE v = 2`;
    await sleep(50);
    await check(sql);
    await write(2, 'new');
    expect((await check(sql)).rows).toHaveLength(2);
  });

  test('a partition key may hide a column', async () => {
    const { check, dir } = await nested(
      (file) => `K=${file}`,
      (file) => `SELECT ${file} AS v, ${file + 100} AS k`,
    );
    const { rows, opened } = await check(`SELECT v FROM '${dir}/*/*.parquet' WHERE k = 3`);
    expect(rows).toEqual(['["3"]']);
    expect(opened.length).toBeLessThanOrEqual(2);
  });
});

test('interrupts never leave the transaction of a join open', async () => {
  const { connection, instance, lake } = await indexedLake();
  const other = await instance.connect();
  await connection.run('CREATE TABLE wanted AS SELECT 215::BIGINT AS key; CREATE TABLE log (trial INTEGER)');
  const join = () => connection.run(`SELECT k FROM ${lake} JOIN wanted ON key = k`);
  // Each trial starts to interrupt one of the connection's statements later than the last.
  const inner = Object.getPrototypeOf(Object.getPrototypeOf(connection));
  for (let trial = 0; trial < 10; trial++) {
    let [statements, isDone] = [0, false];
    const { run } = inner;
    const spy = jest.spyOn(inner, 'run').mockImplementation(function (...args) {
      statements++;
      return run.apply(this, args);
    });
    const result = join()
      .catch((error) => expect(error.message).toMatch(/interrupt/i))
      .finally(() => {
        isDone = true;
      });
    for (; !isDone; await nextTurn()) if (statements > trial) connection.interrupt();
    await result;
    spy.mockRestore();
    await connection.run(`INSERT INTO log VALUES (${trial})`);
    expect(contentOf(await other.runAndReadAll('FROM log')).rows).toHaveLength(trial + 1);
  }
});

test('an index with other reader options is named as the cause', async () => {
  const { check, glob } = await indexedLake({ format: 'csv' });
  const { scan } = await check(`FROM read_csv('${glob}', header = true) WHERE k = 215`);
  expect(scan.reason).toMatchObject({ code: 'other-options', detail: 'none' });
});

test.each([11, 22])('a column of file names may change how the dates of CSV file %d are read', async (odd) => {
  const [{ db, check }, dir] = [await pair(), scratchDir()];
  for (let file = 10; file < 24; file++)
    fs.writeFileSync(`${dir}/${file}.csv`, `day,n\n${file === odd ? '01/02/2024' : '12/25/2024'},${file}\n`);
  await db.indexes.create(`${dir}/*.csv`, { columns: ['day'] });
  for (const options of ['', ', filename = true']) {
    const scan = `read_csv('${dir}/*.csv'${options})`;
    const found = [];
    for (const day of ['2024-01-02', '2024-02-01'])
      found.push(...(await check(`SELECT n FROM ${scan} WHERE day = '${day}'`)).rows);
    expect(found).toEqual([`["${odd}"]`]);
  }
});
