import fs from 'node:fs';
import { IS_DUCKDB_1 } from '../../duckdb/version.ts';
import { contentOf, scratchDir, writeLake } from '../support/lake.ts';
import * as skipping from '../support/skipping.ts';

const pair = () => skipping.pair({ fromIndex: true });
const indexedLake = ({ options, ...shape }) =>
  skipping.indexedLake({ ...shape, options: { fromIndex: true, ...options } });

// Row `i` is in file `i % 8`, so every user has rows in every file. The columns `v` and `r` share their names with a part's.
const EVENTS = `i AS id, i // 8 % 5 AS usr, (i * 37 % 480 / 4)::DECIMAL(9, 2) AS amount, 'note ' || i AS note,
  TIMESTAMP '2026-01-01' + to_seconds(i * 7 % 480) AS ts, nullif(i % 7, 0) AS v, 480 - i AS r, [i] AS tags`;
const COVERING = [{ column: 'usr', include: ['amount', 'ts', 'r'] }, 'v'];
const events = (more = {}) => indexedLake({ rows: 480, select: EVENTS, columns: COVERING, ...more });
const partsOf = (dir) =>
  fs
    .readdirSync(dir, { recursive: true })
    .filter((name) => name.endsWith('.lsk-part'))
    .map((name) => `${dir}/${name}`);

describe('on a fresh index', () => {
  let t;
  beforeAll(async () => {
    t = await events();
    await t.both(`CREATE VIEW events AS FROM ${t.lake}; CREATE TABLE wanted AS SELECT 2 AS usr`);
  });

  test.each([
    'SELECT amount, ts, r FROM events WHERE usr = 3',
    'SELECT r FROM events WHERE usr IN (1, 3) AND amount > 60 LIMIT 7 OFFSET 2',
    'WITH c AS (SELECT * FROM events) SELECT sum(amount) FROM c WHERE ts < $1::TIMESTAMP',
    'SELECT sum(amount) FROM events JOIN wanted USING (usr)',
    'SELECT max(amount) FROM events WHERE usr = 3 AND ts < now()::TIMESTAMP + INTERVAL 50 YEAR',
    'SELECT count(*) FROM events',
    'SELECT count(*) FROM events WHERE v IS NULL',
    'SELECT count(v), count(DISTINCT v), sum(v), median(v) FROM events',
    'SELECT v, count(*) FROM events GROUP BY ALL ORDER BY ALL',
    'SELECT DISTINCT v FROM events WHERE v > 2 ORDER BY v',
    'SELECT v FROM events WHERE v = 3',
  ])('%s opens no data file', async (sql) => {
    const { opened, scan } = await t.check(sql, sql.includes('$1') ? ['2026-01-01 00:01:00'] : undefined, true);
    expect({ opened, narrowed: scan.narrowed }).toEqual({
      opened: [],
      narrowed: 'index',
    });
  });

  test.each([
    'SELECT * FROM events',
    'SELECT note FROM events',
    'SELECT e FROM events e',
    // DuckDB 1.5 cannot call a function on a row in this way.
    `SELECT ${IS_DUCKDB_1 ? 'to_json(e)' : 'e.to_json()'} FROM (FROM events) e`,
    'SELECT #4 FROM events',
    "SELECT COLUMNS('no.*') FROM events",
    'SELECT d FROM events e(a, usr, c, d)',
    'SELECT count(*) FROM (SELECT DISTINCT * FROM events)',
    'SELECT count(*) FROM (SELECT * EXCLUDE (usr) FROM events)',
    'SELECT note_1 FROM (FROM (SELECT 1 AS note), events)',
    'SELECT count(*) FROM events NATURAL JOIN (FROM range(30) t(id))',
    'SELECT row(*COLUMNS(*)) FROM events',
  ])('%s reads the files, as it may see any column', async (sql) => {
    expect(
      (await t.check(`${sql} WHERE usr = 3`.replace(/(\(usr\) FROM events\)) WHERE.*/, '$1'))).opened,
    ).toHaveLength(8);
  });

  test('a star in a subquery may name the scan', async () => {
    const sql = 'SELECT count(DISTINCT x) FROM events e, LATERAL (SELECT e.* FROM range(1)) x';
    // DuckDB 1.5 refuses it.
    const isAnswered = await t.plain.run(sql).catch(() => false);
    expect(isAnswered ? (await t.check(sql)).opened.length : 8).toBe(8);
  });

  test('included columns serve further filters, and give a page from a few files', async () => {
    const filtered = await t.check('FROM events WHERE usr = 3 AND amount BETWEEN 30 AND 32');
    expect([filtered.rows.length, filtered.opened.length]).toEqual([3, 3]);
    for (const order of ['ts DESC', 'amount + r NULLS FIRST, ts']) {
      const page = await t.check(
        `FROM events WHERE usr = 3 AND amount > 9 ORDER BY ${order}, id LIMIT 2`,
        undefined,
        true,
      );
      expect(page.rows).toHaveLength(2);
      expect(page.opened.length).toBeLessThanOrEqual(2);
    }
  });

  test('the report and the status say what was read and what is copied', async () => {
    const { report, scan } = await t.check('SELECT amount FROM events WHERE usr = 3');
    expect([scan.files, scan.copiedFiles.length]).toEqual([[], 8]);
    const [bytes] = partsOf(t.dir).map((path) => fs.statSync(path).size);
    expect(scan.read).toEqual({ parts: 1, rowGroups: 0, splits: 0, bytes, totalBytes: t.status.dataBytes });
    expect(String(report)).toMatch(/covering rows\(usr\) including amount, ts, r.*read from the index.*Read: 1 part/s);
    expect(t.status.columns.map(({ include }) => include)).toEqual([['amount', 'ts', 'r'], undefined]);
    expect(String(t.status)).toMatch(/copied +every value of amount, ts, r/);
  });

  test('a macro in the place of a function that decodes values is not called', async () => {
    await t.both("CREATE MACRO make_timestamp(x) AS TIMESTAMP '1999-01-01'");
    expect((await t.check('SELECT ts FROM events WHERE usr = 3')).opened).toHaveLength(8);
    await t.both('DROP MACRO make_timestamp');
  });

  test('a statement that could not run twice reads no part, which upkeep might remove', async () => {
    await t.both('BEGIN');
    expect((await t.check('SELECT amount FROM events WHERE usr = 3')).opened).toHaveLength(8);
    expect((await t.check('SELECT count(*) FROM events')).opened).toEqual([]);
    await t.both('COMMIT');
  });
});

test.each(['parquet', 'csv', 'json'])(
  'in %s, new and changed files are read in their place, and gone ones give no rows',
  async (format) => {
    const t = await events({
      format,
      count: format === 'parquet' ? 8 : 40,
      select: EVENTS.replace(', [i] AS tags', ''),
    });
    const [changed, gone] = format === 'parquet' ? ['f003', 'f005'] : ['f035', 'f037'];
    for (const name of [changed, 'f900'])
      await t.plain.run(`COPY (FROM '${t.dir}/f001.${format}' ORDER BY id DESC) TO '${t.dir}/${name}.${format}'`);
    fs.rmSync(`${t.dir}/${gone}.${format}`);
    const queries = [
      `SELECT r, amount FROM ${t.lake} WHERE usr < 2`,
      `SELECT count(*) FROM ${t.lake}`,
      `SELECT v, count(*) FROM ${t.lake} GROUP BY v ORDER BY v`,
    ];
    for (const sql of queries) {
      const { opened, scan } = await t.check(sql, undefined, true);
      expect(opened).toEqual(expect.arrayContaining([`${changed}.${format}`, `f900.${format}`]));
      expect(opened.length).toBeLessThanOrEqual({ parquet: 3, csv: 12, json: 34 }[format]);
      expect(scan.narrowed).toBe('index');
    }
    await t.db.indexes.refresh(t.glob);
    for (const sql of queries) expect((await t.check(sql, undefined, true)).opened).toEqual([]);
  },
);

test('a damaged part costs speed, and a refresh mends it', async () => {
  const t = await events();
  for (const path of partsOf(t.dir)) fs.writeFileSync(path, fs.readFileSync(path).fill(7, 30, 40));
  const sql = `SELECT amount FROM ${t.lake} WHERE usr = 3`;
  const { opened, scan } = await t.check(sql, undefined, true);
  expect([opened.length, scan.warnings[0].code]).toEqual([8, 'damaged-index']);
  await t.db.indexes.refresh(t.glob);
  expect((await t.check(sql, undefined, true)).opened).toEqual([]);
});

test('every type that can be included comes back as it was, through a merge', async () => {
  const values = {
    HUGEINT: ['-170141183460469231731687303715884105727', '5'],
    'DECIMAL(38, 9)': ['-12345678901234567890123456789.000000001', '0'],
    UBIGINT: ['18446744073709551615', '0'],
    DOUBLE: ['nan', '-inf'],
    FLOAT: ['0.1', '1e-45'],
    DATE: ['infinity', '0044-03-15 (BC)'],
    TIMESTAMP_NS: ['2024-01-01 00:00:00.000000001', '-infinity'],
    TIMESTAMPTZ: ['2024-03-31 01:30:00+02', 'infinity'],
    TIME: ['24:00:00', '00:00:00.000001'],
    INTERVAL: ['1 month', '30 days'],
    UUID: ['ffffffff-0000-0000-0000-000000000001', '00000000-0000-0000-0000-000000000000'],
    BLOB: ['\\x00\\xFF', ''],
    JSON: ['{"a":  1}', 'null'],
    VARCHAR: ['\ufeffa', ''],
    BOOLEAN: ['true', 'false'],
  };
  const names = Object.keys(values).map((_, place) => `c${place}`);
  const items = Object.entries(values).map(
    ([type, [a, b]], place) => `['${a}', '${b}', NULL][i % 3 + 1]::${type} AS c${place}`,
  );
  const t = await indexedLake({
    select: `i % 5 AS k, ${items}`,
    columns: [{ column: 'k', include: names }],
    options: { limits: { segmentRows: 40, sliceEntries: 1024, partEntries: 64, rootBuckets: 2, pageParts: 2 } },
  });
  expect(t.status.warnings).toEqual([]);
  expect((await t.check(`SELECT ${names} FROM ${t.lake} WHERE k < 4`, undefined, true)).opened).toEqual([]);
});

test('partition columns come from the paths, and a doubtful one from its file', async () => {
  const t = await pair();
  const dir = scratchDir();
  for (const day of ['a%20b', 'c', 'NULL']) await writeLake(t.plain, `${dir}/day=${day}`, { count: 2, select: EVENTS });
  const lake = `'${dir}/*/*.parquet'`;
  await t.db.indexes.create(`${dir}/*/*.parquet`, { columns: COVERING });
  for (const sql of [
    `SELECT day, count(*) FROM ${lake} GROUP BY day ORDER BY day`,
    `SELECT day, r FROM ${lake} WHERE usr = 1`,
  ]) {
    const { scan } = await t.check(sql, undefined, true);
    expect(scan.files.map((path) => path.split('/').at(-2))).toEqual(['day=NULL', 'day=NULL']);
  }
  expect((await t.check(`SELECT sum(amount) FROM ${lake} WHERE day = 'c' AND usr = 1`)).scan.narrowed).toBe('index');
});

test('a filter that fails on the rows of another partition fails no write and no stream', async () => {
  const t = await pair();
  const dir = scratchDir();
  await writeLake(t.plain, `${dir}/day=1`, { count: 2, select: 'i % 2 AS k, i::VARCHAR AS s' });
  await writeLake(t.plain, `${dir}/day=2`, { count: 2, select: "i % 2 AS k, 'text' AS s" });
  await t.db.indexes.create(`${dir}/*/*.parquet`, { columns: [{ column: 'k', include: ['s'] }] });
  const sql = `SELECT s FROM '${dir}/*/*.parquet' WHERE s::INTEGER > 5 AND day % 2 = 1`;
  const expected = contentOf(await t.plain.runAndReadAll(sql));
  await t.connection.run(`CREATE TABLE made AS ${sql}`);
  for (const read of ['runAndReadAll', 'streamAndReadAll', 'startThenReadAll'])
    for (const text of [sql, 'FROM made']) expect(contentOf(await t.connection[read](text))).toEqual(expected);
});

test('counts of few values are tallied once, and again when a file has gone', async () => {
  const select = "i % 97 // 2 AS day, CASE i % 3 WHEN 0 THEN 'a' || chr(0) WHEN 1 THEN 'A' END AS mode";
  const t = await indexedLake({
    rows: 400_000,
    select,
    columns: ['day', 'mode'],
    options: { limits: { partEntries: 16_384 } },
  });
  for (const gone of [undefined, 'f003.parquet']) {
    if (gone) fs.rmSync(`${t.dir}/${gone}`);
    for (const sql of [
      'day, count(*) FROM @ GROUP BY day',
      'mode, count(*) FROM @ GROUP BY mode',
      'avg(day) FROM @ WHERE day > 40',
    ]) {
      const { opened, scan } = await t.check(`SELECT ${sql.replace('@', t.lake)}`);
      expect([opened, scan.read.parts]).toEqual([[], 0]);
    }
  }
});

test('on one thread, even rounding and the order of groups stay', async () => {
  const t = await events();
  await t.both('SET threads = 1');
  expect((await t.check(`SELECT list(amount), first(ts) FROM ${t.lake} WHERE usr >= 3`)).opened).toEqual([]);
  const sql = `SELECT r % 11, sum(1e16 / r + amount) FROM ${t.lake} WHERE usr > 0 GROUP BY 1`;
  expect((await t.check(sql, undefined, true)).opened).toEqual([]);
  expect(
    (await t.check(`SELECT max(if(r % 2 = 0, 'b', 'B') COLLATE nocase) FROM ${t.lake} WHERE r < 470`)).opened,
  ).toEqual([]);
});

test('bounds that may leave NaN out stay for DuckDB to judge', async () => {
  const t = await pair();
  const dir = scratchDir();
  await writeLake(t.plain, dir, { select: 'i % 5 AS k, i / 2 AS x' });
  // The same bytes, as if from a writer that lakeskip does not know.
  for (const name of fs.readdirSync(dir))
    fs.writeFileSync(
      `${dir}/${name}`,
      fs.readFileSync(`${dir}/${name}`, 'latin1').replace('DuckDB version', 'Others version'),
      'latin1',
    );
  await t.db.indexes.create(`${dir}/*.parquet`, { columns: [{ column: 'k', include: ['x'] }] });
  expect((await t.check(`SELECT x FROM '${dir}/*.parquet' WHERE k = 1`)).opened).toEqual([]);
  expect((await t.check(`SELECT x FROM '${dir}/*.parquet' WHERE k = 1 AND x > 3`)).opened).toHaveLength(8);
  const united = `SELECT count(*) FROM (SELECT x FROM '${dir}/*.parquet' UNION ALL SELECT 1) WHERE x > 3`;
  expect((await t.check(united)).opened).toHaveLength(8);
  expect((await t.check(`FROM '${dir}/*.parquet' WHERE k = 1 AND x > 3 ORDER BY x LIMIT 1`)).opened).toHaveLength(8);
});

test('included columns are added, replaced and purged, and what cannot be included says why', async () => {
  const t = await events({ columns: ['usr'] });
  const create = (...columns) => t.db.indexes.create(t.glob, { columns });
  const sql = `SELECT note FROM ${t.lake} WHERE usr = 3`;
  const copied = async () => {
    const scan = `read_parquet([${partsOf(t.dir).map((path) => `'${path}'`)}], union_by_name = true)`;
    return contentOf(await t.plain.runAndReadAll(`FROM ${scan}`)).rows.join();
  };
  const { warnings, columns } = await create({ column: 'usr', include: ['NOTE', 'tags', 'usr', 'upper(note)'] });
  expect(warnings).toEqual([
    expect.stringMatching(/^tags is not included.*BIGINT\[\]/),
    expect.stringMatching(/whole column/),
  ]);
  expect(columns).toMatchObject([{ column: 'usr', include: ['note'] }]);
  await create('usr');
  expect((await t.check(sql)).opened).toEqual([]);

  fs.rmSync(`${t.dir}/f001.parquet`);
  expect(await copied()).toContain('"note 1"');
  await t.db.indexes.refresh(t.glob, { purge: true });
  expect(await copied()).not.toContain('"note 1"');
  expect(await copied()).toContain('"note 2"');
  // Without their descriptor, nothing says whose the old parts are.
  for (const name of fs.readdirSync(`${t.dir}/_lakeskip/catalog`).filter((name) => name.endsWith('-segment')))
    fs.truncateSync(`${t.dir}/_lakeskip/catalog/${name}`, 50);
  await create({ column: 'usr', include: [] });
  expect(await copied()).not.toContain('note');
  expect((await t.check(sql)).opened).toHaveLength(7);

  await expect(create({ column: 'usr', kind: 'hash', include: ['note'] })).rejects.toThrow('of the kind hash');
  await expect(create({ column: 'tags', include: ['note'] })).rejects.toThrow('it is a list');
  await expect(create({ column: 'usr', include: ['nota'] })).rejects.toThrow('Did you mean note?');
});
