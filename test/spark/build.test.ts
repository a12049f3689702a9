import fs from 'node:fs';
import { scratchDir, watchOpens, writeLake } from '../support/lake.ts';
import { answer, applications, filesBelow, open, storedIn, withWorkerKilled } from './support.ts';

jest.setTimeout(600_000);

const edges = (type, values, rest) =>
  `coalesce([${values.map((value) => `'${value}'`)}][i + 1]::${type}, CASE WHEN i % 97 > 0 THEN (${rest})::${type} END)`;
const WIDE = '9'.repeat(34);
const COLUMNS = {
  id: edges('BIGINT', ['-9223372036854775808', '9223372036854775807'], 'i * 7919 % 150001'),
  big: edges('UBIGINT', ['0', '18446744073709551615'], 'i * 1000003 % 5000'),
  price: edges('DECIMAL(18, 4)', ['-99999999999999.9999', '0.0001'], 'i % 911 / 8'),
  wide: edges(
    'DECIMAL(38, 4)',
    [`-${WIDE}.9999`, `${WIDE}.9999`, '-0.0001', '0', '-168730371588410.5729'],
    'i % 301 - 150',
  ),
  real: edges('FLOAT', ['nan', '-nan', 'inf', '-inf', '-0.0', '0.0', '1e-45'], 'i % 1009 / 7 - 50'),
  // Many gaps tie, and both engines must cut at the same ones.
  day: edges(
    'DATE',
    ['infinity', '-infinity', '1000-01-01'],
    "DATE '2000-01-01' + (i % 211 * 3 + i % 211 // 40 * 9)::INTEGER",
  ),
  seen: edges(
    'TIMESTAMP',
    ['infinity', '-infinity', '1500-01-01 00:00:00.000001'],
    "TIMESTAMP '2024-03-31' + to_minutes(i % 307)",
  ),
  nanos: edges('TIMESTAMP_NS', ['1969-12-31 23:59:59.999999999'], "TIMESTAMP '2024-03-31' + to_minutes(i % 13)"),
  'it`s a "name"': edges('VARCHAR', ['', '😀', '\uffff', 'Z', 'é'.repeat(70), '😀'.repeat(70)], "'n' || i % 5003"),
  token: 'md5(i::VARCHAR)',
  s: "{tags: [i % 1013, NULL, i % 3]::USMALLINT[], bytes: encode('b' || i % 29), other: uuid()}",
  span: 'to_days(i::INTEGER)',
};
const NAME = '"it`s a ""name"""';
const INDEXES = [
  'id',
  'wide',
  'real',
  'seen',
  NAME,
  { column: 'price', kind: 'hash' },
  { column: 'day', kind: 'ranges' },
  ...['big', 'nanos', 'token', 's.tags', 's.bytes'].map((column) => ({ column, kind: 'files' })),
];
const FILTERS = [
  'id = 7919',
  'id BETWEEN 149990 AND 149992',
  'id > 150001',
  'big = 18446744073709551615',
  'price = 0.0001',
  'wide < -1000',
  "real = 'nan'",
  'real < -100',
  "day = DATE '1000-01-01'",
  "seen < '1600-01-01'",
  "nanos < '1970-01-01'",
  `${NAME} > '\uffff'`,
  `${NAME} = repeat('é', 70)`,
  `${NAME} = 'n17' AND id < 5000`,
  "token = md5('77')",
];
const select = Object.entries(COLUMNS)
  .map(([name, sql]) => `${sql} AS "${name.replaceAll('"', '""')}"`)
  .join(', ');

test('with a worker killed, Spark stores the entries that DuckDB does, and queries open the same files', async () => {
  const [dir, bySpark, byDuckDB, workDir] = [scratchDir(), scratchDir(), scratchDir(), scratchDir()];
  const [spark, duck] = [await open({ indexDir: bySpark }), await open({ indexDir: byDuckDB })];
  const glob = await writeLake(duck.plain, dir, { count: 12, rows: 6000, select });
  fs.renameSync(`${dir}/f003.parquet`, `${dir}/f003 {é}+%20,[x] \${y}.parquet`);
  await duck.plain.run(`COPY (FROM '${dir}/f000.parquet' LIMIT 0) TO '${dir}/f100.parquet'`);

  await duck.db.indexes.create(glob, { columns: INDEXES });
  const engine = { spark: { workDir } };
  const status = await withWorkerKilled(4, () => spark.db.indexes.create(glob, { columns: INDEXES, engine }));
  expect(status).toMatchObject({ staleFiles: 0, rows: 6000, garbageBytes: 0, warnings: [] });
  expect(fs.readdirSync(workDir)).toEqual([]);
  expect(filesBelow(bySpark).filter((path) => !/\.lsk-[a-z]+$/.test(path))).toEqual([]);
  const stored = await storedIn(bySpark, duck.plain);
  expect(Object.keys(stored)).toHaveLength(INDEXES.length);
  expect(stored).toEqual(await storedIn(byDuckDB, duck.plain));

  const [sparkOpens, duckOpens] = [await watchOpens(spark.instance), await watchOpens(duck.instance)];
  for (const filter of FILTERS) {
    const sql = `SELECT id, token FROM '${glob}' WHERE ${filter}`;
    const { value, opened } = await sparkOpens(() => answer(spark.connection, sql));
    expect([filter, value]).toEqual([filter, await answer(duck.plain, sql)]);
    expect([filter, opened]).toEqual([filter, (await duckOpens(() => answer(duck.connection, sql))).opened]);
    expect([filter, opened.length < 13]).toEqual([filter, true]);
  }
});

test('one application builds several segments of several parts, and DuckDB goes on with them', async () => {
  const [dir, bySpark, byDuckDB] = [scratchDir(), scratchDir(), scratchDir()];
  const [spark, duck] = [await open({ indexDir: bySpark }), await open({ indexDir: byDuckDB })];
  const add = (name, query) => duck.plain.run(`COPY (${query}) TO '${dir}/${name}.parquet'`);
  const source = `read_parquet('${dir}/*.parquet', union_by_name = true)`;
  await add('a', 'SELECT 1::BIGINT AS k');
  for (const { db } of [spark, duck]) await db.indexes.create(source, { columns: ['k'] });
  await writeLake(duck.plain, dir, { count: 5, rows: 280_000, select: 'i * 7919 % 280001 AS k' });
  await add('narrow', 'SELECT (-range)::SMALLINT AS "K" FROM range(50)');
  await add('without', 'SELECT 1 AS other');

  const before = applications();
  expect(await spark.db.indexes.refresh(source, { engine: 'spark' })).toMatchObject({ staleFiles: 0, warnings: [] });
  expect(applications()).toBe(before + 1);
  await spark.db.indexes.refresh(source, { engine: 'spark' });
  expect(applications()).toBe(before + 1);
  await duck.db.indexes.refresh(source);
  expect(await storedIn(bySpark, duck.plain)).toEqual(await storedIn(byDuckDB, duck.plain));

  for (const file of ['f000', 'f001', 'f002']) fs.rmSync(`${dir}/${file}.parquet`);
  for (const { db } of [spark, duck]) await db.indexes.refresh(source);
  for (const filter of ['k = 23757', 'k BETWEEN 131070 AND 131075', 'k < -3', 'k IS NULL']) {
    const sql = `SELECT k FROM ${source} WHERE ${filter}`;
    expect(await answer(spark.connection, sql)).toEqual(await answer(duck.plain, sql));
    const [ours, theirs] = [await spark.connection.explain(sql), await duck.connection.explain(sql)];
    expect(ours.scans[0]).toMatchObject({ files: theirs.scans[0].files, warnings: [] });
  }
});

test('a column that Spark reads differently is refused by name, and nothing is published', async () => {
  const dir = scratchDir();
  const { db, plain } = await open();
  await plain.run(`COPY (SELECT range AS k, range + 1 AS x FROM range(9)) TO '${dir}/a.parquet'`);
  // With two columns called `k`, DuckDB calls the second `k_1`, and Spark finds no such column.
  const bytes = fs.readFileSync(`${dir}/a.parquet`, 'latin1');
  fs.writeFileSync(`${dir}/a.parquet`, bytes.replaceAll('\x01x', '\x01k'), 'latin1');
  const engine = { spark: { master: 'local[1]' } };
  await expect(db.indexes.create(`${dir}/*.parquet`, { columns: ['k_1'], engine })).rejects.toThrow(
    /Spark cannot index k_1: Spark and DuckDB read its BIGINT differently in .*a\.parquet/,
  );
  expect(filesBelow(dir)).toEqual([`${dir}/a.parquet`]);
});

test('an interrupted job leaves nothing', async () => {
  const [dir, workDir] = [scratchDir(), scratchDir()];
  const { db, plain } = await open();
  const glob = await writeLake(plain, dir, { select: 'i AS a, i + 1 AS b, i + 2 AS c' });
  const controller = new AbortController();
  const stopped = db.indexes.create(glob, {
    columns: ['a', 'b', 'c'],
    engine: { spark: { master: 'local[1]', workDir } },
    signal: controller.signal,
    onProgress: () =>
      filesBelow(dir).some((path) => path.endsWith('.lsk-part')) && controller.abort(new Error('enough')),
  });
  await expect(stopped).rejects.toThrow('enough');
  expect(filesBelow(dir)).toHaveLength(8);
  expect(fs.readdirSync(workDir)).toEqual([]);
});
