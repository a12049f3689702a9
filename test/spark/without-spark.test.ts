import { version } from '@duckdb/node-api';
import { sparkCoverage } from '../../connector/spark.ts';
import { cli, smallLake } from '../cli/spawn.ts';
import { scratchDir, writeLake } from '../support/lake.ts';
import { filesBelow, open } from './support.ts';

const ABSENT = { spark: { submit: '/nonexistent/spark-submit' } };
const SELECT = `i AS id, 'n' || i AS name, (i / 10)::FLOAT AS f, i / 10 AS d, DATE '2020-01-01' + i::INTEGER AS day,
  TIMESTAMP '2020-01-01' + to_hours(i) AS seen, uuid() AS u, TIME '01:00' AS t, {k: i} AS s`;

let db, connection, plain, dir, glob;

beforeAll(async () => {
  ({ db, connection, plain } = await open());
  dir = scratchDir();
  glob = await writeLake(plain, dir, { select: SELECT });
  await db.indexes.create(glob, { columns: ['id', 'name', 'f', 'd', 'day', 'seen', 's.k'], materialize: 1 });
});

test.each([
  'id = 11',
  '11 = "ID"',
  'id IN (-1, 11.0)',
  'NOT (id < 11 OR id > 11)',
  'd = 1.1',
  "name LIKE '_11'",
  "day = DATE '2020-01-12'",
  "seen = '2020-01-01 11:00:00'",
  's.k = 11',
  "id = 11 AND upper(name) = 'X'",
])('%s narrows the files', async (filter) => {
  const { paths } = await sparkCoverage(connection, `SELECT id FROM '${glob}' WHERE ${filter}`);
  // The list is DuckDB's, which on 2.0 has a second file where a struct is read.
  const names = filter.startsWith('s.k') && !version().startsWith('v1.') ? ['f000', 'f003'] : ['f003'];
  expect(paths).toEqual(names.map((name) => `file:${dir}/${name}.parquet`));
});

test.each([
  'f = 1.1',
  'id = 1.1e1',
  "id = '11'",
  'id + 1 = 12',
  'CAST(d AS INTEGER) = 0',
  "name LIKE 'n\\11'",
  "name ILIKE 'N11'",
  "seen = TIMESTAMP '2020-01-01 11:00:00'",
  "day < '1500-01-01'",
  "id = 11 OR upper(name) = 'X'",
  'true GROUP BY id HAVING id = 11',
  'true ORDER BY id LIMIT 1',
])('%s does not', async (filter) => {
  expect((await sparkCoverage(connection, `SELECT id FROM '${glob}' WHERE ${filter}`)).paths).toHaveLength(8);
});

test('quotes are spelled for Spark', async () => {
  const { sql } = await sparkCoverage(
    connection,
    `/* a */ SELECT "id" FROM '${glob}'x WHERE name <> 'it''s \\ $\{x}';`,
  );
  expect(sql).toBe("SELECT `id` FROM lake x WHERE name <> 'it\\'s \\\\ \\u0024{x}'");
});

test.each([
  ['SELECT 1', /one SELECT that reads one lake/],
  ['SELECT a.id FROM LAKE a, LAKE b', /one SELECT that reads one lake/],
  ['COPY (SELECT id FROM LAKE) TO stdout', /one SELECT that reads one lake/],
  ['SELECT * FROM LAKE', /no type like UUID, that of the column u/],
  ['SELECT id FROM read_parquet(LAKE, filename = true)', /option filename/],
  ['SELEC', /syntax error/],
])('%s is refused', async (sql, message) => {
  await expect(sparkCoverage(connection, sql.replaceAll('LAKE', `'${glob}'`))).rejects.toThrow(message);
});

test.each([
  ['u', /cannot index u: .* type UUID/],
  ['t', /cannot index t: .* type TIME/],
  ['id + 1', /cannot index id \+ 1: it is an expression/],
  [{ column: 'name', kind: 'substring' }, /cannot index name: a substring index/],
  ['id', /cannot run .*spark-submit.*pip install pyspark/],
])('indexing %j fails, and leaves nothing', async (column, message) => {
  const own = scratchDir();
  const source = await writeLake(plain, own, { count: 2, select: SELECT });
  await expect(db.indexes.create(source, { columns: [column], engine: ABSENT })).rejects.toThrow(message);
  expect(filesBelow(own)).toHaveLength(2);
});

test('other formats and bad options are refused', async () => {
  const csv = await writeLake(plain, scratchDir(), { select: 'i', format: 'csv' });
  await expect(db.indexes.create(csv, { columns: ['i'], engine: ABSENT })).rejects.toThrow(/only Parquet/);
  await expect(db.indexes.refresh(glob, { engine: 'flink' })).rejects.toThrow(/bad option engine: expected 'duckdb'/);
  await expect(db.indexes.refresh(glob, { engine: { spark: { workers: 0 } } })).rejects.toThrow(/spark\.workers/);
});

test('the CLI says what to install', async () => {
  const args = ['index', (await smallLake()).glob, '--columns', 'id', '--engine', 'spark'];
  expect(await cli(args, { env: { PATH: '/nonexistent', SPARK_HOME: '' } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Install Apache Spark'),
  });
});
