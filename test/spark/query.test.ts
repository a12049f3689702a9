import fs from 'node:fs';
import { sparkCoverage } from '../../connector/spark.ts';
import { SparkApplication } from '../../spark/application.ts';
import { runStatement } from '../../spark/query/run.ts';
import { cli, json, smallLake } from '../cli/spawn.ts';
import { scratchDir, writeLake } from '../support/lake.ts';
import { open } from './support.ts';

jest.setTimeout(600_000);

const SELECT = String.raw`i AS id, (i / 4)::DECIMAL(9, 2) AS price, (i / 10)::FLOAT AS f, i / 10 AS d,
  DATE '2020-01-01' + i::INTEGER AS day, TIMESTAMP '2020-01-01' + to_hours(i) AS seen,
  coalesce(['it''s, "so"', 'a\n', 'a%', 'ab'][i + 1], 'n' || i) AS name`;
const COLUMNS = ['id', 'price', 'f', 'd', 'day', 'seen', 'name'];

const spark = new SparkApplication({});
afterAll(() => spark.close());

async function indexedLake(format) {
  const opened = await open();
  const dir = scratchDir();
  const glob = await writeLake(opened.plain, dir, { count: 16, select: SELECT, format });
  fs.renameSync(`${dir}/f005.${format}`, `${dir}/f005 {a,b}[c].${format}`);
  await opened.db.indexes.create(glob, { columns: COLUMNS });
  return { ...opened, glob };
}

async function onSpark(connection, sql) {
  const coverage = await sparkCoverage(connection, sql);
  const rows = (await (await runStatement(spark, coverage, connection)).getRows()).map((row) => row.map(String));
  return { rows, coverage };
}

async function expectLikeDuckDB({ connection, plain }, sql, most) {
  const { rows, coverage } = await onSpark(connection, sql);
  const expected = (await plain.runAndReadAll(sql)).getRows().map((row) => row.map(String));
  expect(expected).not.toEqual([]);
  expect([sql, rows]).toEqual([sql, expected]);
  const [[opened]] = await spark.sql('SELECT count(DISTINCT file) FROM (SELECT input_file_name() AS file FROM lake)');
  expect(Number(opened)).toBe(coverage.paths.length);
  expect(Number(opened)).toBeLessThanOrEqual(most);
}

test('Spark answers from the coverage alone, on Parquet and CSV', async () => {
  const parquet = await indexedLake('parquet');
  const filters = [
    `"price" = 1.25 OR t.name IN ('it''s, "so"', 'a\\n')`,
    "day BETWEEN DATE '2020-01-20' AND '2020-03-01' AND seen < '2020-01-01 21:00:00' AND NOT d = -0.5",
  ];
  for (const filter of filters)
    await expectLikeDuckDB(parquet, `SELECT * FROM '${parquet.glob}' t WHERE ${filter} ORDER BY id DESC; -- end`, 4);
  const csv = await indexedLake('csv');
  await expectLikeDuckDB(
    csv,
    `SELECT id, name, day, seen FROM read_csv('${csv.glob}') WHERE id IN (0, 1, 21) ORDER BY id`,
    13,
  );
});

test('a clause that Spark reads in its own way still finds its rows', async () => {
  const { connection, glob } = await indexedLake('parquet');
  // In DuckDB, the first two match no row, and the cast rounds.
  const filter = String.raw`name LIKE 'a\%' OR concat('a', NULL, id) IS NULL AND id = 7 OR CAST(d AS INTEGER) = 19`;
  const { rows } = await onSpark(connection, `SELECT id FROM '${glob}' WHERE ${filter} ORDER BY id`);
  expect(rows.flat()).toEqual(['2', '7', '190', '191']);
});

describe('CSV headers', () => {
  let opened;
  beforeAll(async () => {
    opened = await open();
  });
  const lakeOf = (texts, options = '') => {
    const dir = scratchDir();
    for (const [file, text] of texts.entries()) fs.writeFileSync(`${dir}/f${file}.csv`, text);
    return `read_csv('${dir}/*.csv'${options})`;
  };

  test.each(['b,a\n3,4\n', 'a;b\n3;4\n'])('Spark fails on %j after a,b, and names the file', async (text) => {
    const sql = `SELECT sum(a) FROM ${lakeOf(['a,b\n1,2\n', text])}`;
    await expect(onSpark(opened.connection, sql)).rejects.toThrow(/f1\.csv/);
  });

  test("a header that is not the columns' names is compared before Spark starts", async () => {
    const sql = `SELECT sum(a) FROM ${lakeOf(['a, b\n1,2\n', 'b, a\n3,4\n'])}`;
    await expect(sparkCoverage(opened.connection, sql)).rejects.toThrow(/the header of .*f1\.csv differs/);
  });

  test.each([
    [['a,b\r\n1,2\r\n', '"a","b"\n3,4\n'], ''],
    [['\uFEFFa,b\n1,2\n', '\uFEFFa,b\n3,4\n'], ''],
    [['a,a, c\n1,2,3\n', 'a,a, c\n4,5,6\n'], ''],
    [['x,y\n1,2\n', 'y,x\n3,4\n'], ", names = ['a', 'b']"],
    [['a,b\n1,2\n', 'b,a\n3,4\n'], ", header = true, columns = {a: 'BIGINT', b: 'BIGINT'}"],
  ])('%j%s reads as in DuckDB', async (texts, options) => {
    await expectLikeDuckDB(opened, `SELECT a FROM ${lakeOf(texts, options)} ORDER BY a`, 2);
  });
});

test('partitions keep their columns and types', async () => {
  const opened = await open();
  const dir = scratchDir();
  await opened.plain.run(
    `COPY (SELECT range AS id, range % 5 AS p FROM range(50)) TO '${dir}/t' (FORMAT parquet, PARTITION_BY p)`,
  );
  await opened.db.indexes.create(`${dir}/t/*/*.parquet`, { columns: ['id'] });
  await expectLikeDuckDB(opened, `SELECT * FROM '${dir}/t/*/*.parquet' WHERE id = 13 AND p > 1`, 2);
});

test('times that Spark wrote as INT96 are indexed and queried, and those in its former calendar are refused', async () => {
  const opened = await open();
  const dir = scratchDir();
  const write = async (name, mode) => {
    const settings = {
      'spark.sql.parquet.outputTimestampType': 'INT96',
      'spark.sql.parquet.int96RebaseModeInWrite': mode,
    };
    await spark.call('configure', { settings });
    const text = 'SELECT id, timestamp_micros(id * 86400000001 - 5) AS seen FROM range(0, 40, 1, 4)';
    await spark.call('write', { text, folder: `file:${dir}/${name}`, options: {} });
    return `${dir}/${name}/*.parquet`;
  };
  const [old, glob] = [await write('old', 'LEGACY'), await write('new', 'CORRECTED')];
  await expect(opened.db.indexes.create(old, { columns: ['seen'], engine: 'spark' })).rejects.toThrow(/seen: .*Julian/);
  expect(await cli(['index', glob, '--columns', 'seen', '--spark-master', 'local[1]'])).toMatchObject({ code: 0 });
  await expectLikeDuckDB(opened, `SELECT * FROM '${glob}' WHERE seen > '1970-02-05' ORDER BY id`, 2);
});

test("Spark's own error is passed on", async () => {
  const { connection, glob } = await indexedLake('parquet');
  await expect(onSpark(connection, `SELECT strlen(name) FROM '${glob}'`)).rejects.toMatchObject({
    code: 'bad-input',
    message: expect.stringMatching(/UNRESOLVED_ROUTINE.*strlen/),
  });
});

test('the CLI lists files for Spark, and queries there', async () => {
  const { glob, file } = await smallLake();
  await json(['index', glob, '--columns', 'id']);
  const args = [`SELECT name, half FROM '${glob}' WHERE id = 43`, '--strategy', 'tightest', '--engine', 'spark'];
  expect(await json(['files', ...args])).toMatchObject({ paths: [`file:${file(3)}`], totalFiles: 8 });
  expect(await json(['query', ...args, '--spark-master', 'local[1]'])).toEqual([{ name: 'n43', half: 1 }]);
});

test('the CLI says why Spark did not start', async () => {
  const args = ['index', (await smallLake()).glob, '--columns', 'id', '--spark-master', 'nonsense'];
  expect(await cli(args)).toMatchObject({ code: 1, stderr: expect.stringMatching(/ended early.*Master must/s) });
});
