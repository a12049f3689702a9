import { DuckDBTimestampValue } from '@duckdb/node-api';
import { sparkCoverage } from '../../connector/spark.ts';
import { numbersOf } from '../support/shapes.ts';
import { indexedLake } from '../support/skipping.ts';

// Row 10, in file 2, has no `a`. Row 20, in file 4, has no `b`.
const SELECT = `nullif(i, 10) AS a, (CASE WHEN i <> 20 THEN i % 5 END)::INT AS b, 'c' || lpad(i::VARCHAR, 2, '0') AS code, i // 4 AS page, i AS id,
  TIMESTAMP '2030-01-01' + to_hours(i) AS seen, (i / 10)::FLOAT AS share, (i / 4)::DECIMAL(9, 2) AS price`;

let t;
beforeAll(async () => {
  t = await indexedLake({ select: SELECT, columns: ['a', 'b', 'code', 'page', 'id', 'seen', 'share', 'price'] });
});

const hour = (count) => new DuckDBTimestampValue(BigInt(Date.UTC(2030, 0, 1, count)) * 1000n);

test.each([
  ['(a, b) = (21, 1)', [5]],
  ["(21, code) = (a, 'c21')", [5]],
  ['row(a, b) IS NOT DISTINCT FROM row(21, 1)', [5]],
  ['NOT ((a, b) <> (21, 1))', [5]],
  ['(a, b) = (20, NULL)', [4]],
  ['(a, b) = (NULL, 0)', [2]],
  ['(a, b) = ($1, $2)', [2], [null, 0]],
  ['(a, b) = (21, 1) OR (a, b) = (22, 2)', [5, 6]],
  ['(a, b) IN ((21, 1), (22, 3), (23, 2))', [5]],
  ['(a, b) IN ((21, 1), (20, NULL), (NULL, 0))', [2, 4, 5]],
  ['(a, b) IN ((21, 1), (29, 4), (37, 2), (45, 0), (53, 3))', [5]],
  ['(a, code) IN ((?, ?), (?, ?))', [5, 6], [21, 'c21', 22n, 'c22']],
  ['(a, b) > (94, 4)', [2, 7]],
  ['(a, b) >= (94, 4)', [2, 6, 7]],
  ['(a, b) < (1, 1)', [0]],
  ['(a, b) <= (1, 1)', [0, 1]],
  ['(1, 1) > (a, b)', [0]],
  ['NOT ((a, b) <= (94, 4))', [2, 7]],
  ['(a, b) >= (NULL, 0)', [2]],
  ['(id, b) > (20, 9) AND id < 22', [4, 5]],
  ['(page, id) > (23, 93)', [6, 7]],
  ['(page, b, id) < (0, 1, 5)', [0, 1]],
  ['(seen, id) < ($1, $2)', [0, 1], [hour(2), 2]],
  ['(seen, id) > ($1::TIMESTAMP, $2)', [7], ['2030-01-04 22:00:00', 94]],
  ["(seen, id) < (TIMESTAMP '2030-01-01' + INTERVAL 1 HOUR, 1)", [0]],
  ["(code, id) > ('c94', 94)", [7]],
  // DuckDB fails on a BETWEEN of row values that is a clause of its own.
  ['(page, id) BETWEEN (5, 21) AND (5, 22) OR id = 21', [5, 6]],
  ['(a, b) BETWEEN (94, 0) AND (99, 0) OR id = 95', [6, 7]],
  ["(a, b) = ('21', '1')", [5]],
  ["(upper(code), b) = ('C21', 1)", [5]],
  ['(share, price) = (2.1, 5.25)', [5]],
])('%s', async (filter, files, values = undefined) => {
  const found = await t.check(`FROM ${t.lake} WHERE ${filter}`, values);
  expect(found.rows.length).toBeGreaterThan(0);
  expect(numbersOf(found)).toEqual(files);
});

test.each([
  "(code COLLATE nocase, b) = ('C21', 1)",
  "(code, b) < ('C21' COLLATE nocase, 1)",
  "(a, b) = ('021', 1)",
  '(code[2:], b) = (5, 0)',
  '(share, b) IN ((2.1, 1), (3e0, 0))',
  '(a, b) NOT IN ((21, 1), (NULL, 0))',
  '(a, b) NOT BETWEEN (1, 1) AND (94, 1)',
  '(a, b) < (NULL, NULL)',
  '(a, b) BETWEEN (95, 0) AND (NULL, 0) OR id = 95',
  "(a, b) = ('null'::JSON::BIGINT, 0)",
  "(a, b) = (TRY_CAST('x' AS BIGINT), 0)",
  '(a, b) > (b, a)',
  '(1, a) < (2, 0)',
])('the answer is kept: %s', async (filter) => {
  expect((await t.check(`FROM ${t.lake} WHERE ${filter}`)).report.reason).toBeUndefined();
});

// DuckDB 1.5 rounds the constants of the first six, and those of no others.
test.each([
  '(id, b) = (21.4, 1)',
  '(id, b) IN ((20.6, 1))',
  '(id, b) >= (94.4, 0)',
  '(id, b) <= (0.6::DOUBLE, 1)',
  '(share, id) = (0.3::DOUBLE, 3)',
  '(price, id) = (5.251, 21)',
  '(id, b) > (94.6, 5000000000)',
  '(id, b) > (94.3 + 0.3, 5000000000)',
  '(id, 1) > (94.3 + 0.3, id)',
  'EXISTS (FROM (VALUES (94.6), (99.6)) v(x) WHERE (id, 1) > (x, 1))',
])('a constant that its column cannot hold: %s', async (filter) => {
  expect((await t.check(`FROM ${t.lake} WHERE ${filter}`)).opened.length).toBeLessThanOrEqual(2);
});

test('a row value skips nothing for Spark, which puts NULL first within one', async () => {
  expect((await sparkCoverage(t.connection, `SELECT id FROM ${t.lake} WHERE (a, b) < (1, 1)`)).paths).toHaveLength(8);
});

test('a row value can match the rows that an outer join pads', async () => {
  const join = `FROM range(20, 23) r LEFT JOIN ${t.lake} l ON l.id + 0 = r.range`;
  expect((await t.check(`${join} WHERE (l.id, l.page) > (21, 9)`)).rows).toHaveLength(1);
  expect((await t.check(`${join} WHERE (l.id, l.page) = (NULL, NULL)`)).rows).toHaveLength(0);
});
