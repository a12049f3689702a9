import fs from 'node:fs';
import { scratchDir } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

// Row `i` of 320 is in file `i % 16`.
const ROWS =
  "i AS id, i % 7 AS item, 'K' || i AS code, i::VARCHAR AS digits, TIMESTAMP '2030-01-01' + to_hours(i) AS seen";
const files = (ids) => [...new Set(ids.map((id) => `f${String(id % 16).padStart(3, '0')}.parquet`))].sort();

let t;
beforeAll(async () => {
  t = await indexedLake({ count: 16, rows: 320, select: ROWS, columns: ['id', 'item', 'code', 'digits', 'seen'] });
  await t.both(`CREATE TABLE spans AS SELECT lo::BIGINT AS lo, lo + 2 AS hi, TIMESTAMP '2030-01-01' + to_hours(lo) AS began
    FROM (VALUES (18), (105)) v(lo)`);
  await t.both(
    `CREATE TABLE picks AS FROM (VALUES (21, '021', 'k21', 0), (38, '38', 'k38', 3)) v(n, written, low, item)`,
  );
  await t.both(`CREATE TABLE parts AS SELECT range AS id, range // 2 AS pair, range % 40 AS shelf, 400 - range AS score,
    range % 3 AS a, range % 5 AS b, range / 3 AS weight FROM range(320)`);
  await t.both("CREATE TABLE shelves AS SELECT range AS shelf, 's' || range AS label FROM range(40)");
  await t.both("CREATE TABLE words(word VARCHAR COLLATE nocase); INSERT INTO words VALUES ('k21'), ('K21')");
});

const check = (sql) => t.check(sql.replaceAll('{lake}', `${t.lake} e`));
const arm = (a, b, pair) => `(p.id = e.id AND a = ${a} AND b = ${b} AND pair = ${pair} AND e.item < 9)`;

test.each([
  ['FROM {lake} JOIN spans ON id BETWEEN lo AND hi', [18, 19, 20, 105, 106, 107]],
  ['FROM {lake} JOIN spans ON seen >= began AND seen < began + INTERVAL 2 HOUR', [18, 19, 105, 106]],
  ['FROM {lake} WHERE EXISTS (FROM spans WHERE id > lo AND id < hi)', [19, 106]],
  ['FROM {lake} JOIN picks ON id = written::BIGINT', [21, 38]],
  ['FROM {lake} JOIN picks ON id = written', [21, 38]],
  ['FROM {lake} JOIN picks ON digits = n', [21, 38]],
  ['FROM {lake} JOIN picks ON lower(code) = low', [21, 38]],
  ["FROM {lake} JOIN picks ON code = 'K' || n", [21, 38]],
  ['FROM picks LEFT JOIN {lake} ON id + 1 = n * 2', [41, 75]],
  [`FROM {lake}, parts p WHERE ${arm(0, 1, 3)} OR ${arm(1, 2, 11)} OR ${arm(0, 2, 13)}`, [6, 22, 27]],
  ['FROM {lake} JOIN parts p USING (id) WHERE pair = (SELECT DISTINCT pair FROM parts WHERE score = 390)', [10, 11]],
  ["FROM {lake} JOIN parts USING (id) JOIN shelves USING (shelf) WHERE label = 's3'", [3, 43]],
  ['FROM {lake} JOIN (FROM parts ORDER BY score LIMIT 2) USING (id)', [319, 318]],
  ['FROM {lake} WHERE id IN (SELECT id FROM parts ORDER BY pair DESC, id LIMIT 1)', [318]],
  ['FROM {lake} WHERE id = (SELECT id FROM parts ORDER BY score DESC LIMIT 1)', [0]],
  ['FROM {lake} WHERE id IN (SELECT pair + 3 FROM parts ORDER BY score DESC LIMIT 3)', [3, 4]],
  [
    'FROM {lake} JOIN (SELECT pair FROM parts GROUP BY pair ORDER BY sum(score), pair LIMIT 2) ON id = pair',
    [159, 158],
  ],
  ['FROM {lake} WHERE id IN (SELECT pair FROM parts GROUP BY ALL HAVING sum(score) > 793)', [0, 1]],
  ['FROM {lake} WHERE id BETWEEN (SELECT min(lo) FROM spans) AND (SELECT min(hi) FROM spans)', [18, 19, 20]],
  ['FROM {lake} WHERE id > (SELECT max(id) FROM parts) - 2', [318, 319]],
  ["FROM {lake} WHERE code LIKE (SELECT 'K31' || max(item) || '%' FROM picks)", [313]],
  ['FROM {lake}, (SELECT 40 AS lo, 42 AS hi) w WHERE id >= w.lo AND id < w.hi', [40, 41]],
  ['FROM {lake}, (SELECT max(n) AS last FROM picks) w WHERE id = w.last', [38]],
  ['WITH p AS (FROM picks), w AS (SELECT min(n) AS first FROM p) FROM {lake} JOIN w ON id = first', [21]],
  ['WITH w AS (SELECT max(seen) AS last FROM {lake}) FROM {lake}, w WHERE seen = last', [319]],
  ['FROM {lake} WHERE (id, item) IN (SELECT n, item FROM picks)', [21, 38]],
  ['FROM {lake} WHERE (id, item) IN (SELECT n, 3 FROM picks)', [38]],
  ['FROM {lake} WHERE (id, item) IN (SELECT (n, item) FROM picks)', [21, 38]],
])('%s', async (sql, ids) => {
  const { opened, rows } = await check(sql);
  expect(rows.length).toBeGreaterThan(0);
  expect(opened).toEqual(files(ids));
});

test('all rows that tie at the LIMIT of a side are looked up', async () => {
  const { opened } = await check('SELECT count(*) FROM {lake} JOIN (FROM parts ORDER BY pair LIMIT 1) USING (id)');
  expect(opened).toEqual(files([0, 1]));
});

test.each([
  // The lake's own rows may be the ones that an outer join pads the side for.
  'FROM {lake} LEFT JOIN picks p ON e.item = p.item WHERE id = coalesce(n, 50)',
  'FROM {lake} JOIN picks p ON (id = n AND p.item = 0) OR p.item = 3',
  'FROM {lake} JOIN words ON code = word',
  'SELECT count(*) FROM {lake} WHERE id IN (SELECT pair FROM parts GROUP BY pair ORDER BY count(*) LIMIT 2)',
  'FROM {lake} WHERE id IN (SELECT pair FROM parts GROUP BY pair HAVING sum(weight) < 2)',
  'FROM {lake} WHERE (id, item) NOT IN (SELECT n, item FROM picks)',
])('%s reads every file', async (sql) => {
  expect((await check(sql)).opened).toHaveLength(16);
});

test('a scalar subquery without a row is NULL', async () => {
  const { rows, opened } = await check('FROM {lake} WHERE id = coalesce((SELECT n FROM picks WHERE n < 0), 5)');
  expect([rows.length, opened]).toEqual([1, files([5])]);
});

test('a CTE of constants may read the clock', async () => {
  const { check, lake } = await indexedLake({ select: 'now() - to_hours(i) AS seen', columns: ['seen'] });
  const sql = `WITH w AS (SELECT now() - INTERVAL 90 MINUTE AS since) SELECT seen FROM ${lake}, w WHERE seen > since`;
  expect((await check(sql)).scan.keptFiles).toBe(2);
});

test('several partition keys are looked up together', async () => {
  const [{ plain, db, check }, dir] = [await pair(), scratchDir()];
  for (const [y, m] of [2030, 2031].flatMap((year) => [1, 2, 3].map((month) => [year, month]))) {
    fs.mkdirSync(`${dir}/y=${y}/m=${m}`, { recursive: true });
    await plain.run(`COPY (SELECT ${m} AS id) TO '${dir}/y=${y}/m=${m}/${y}-${m}.parquet'`);
  }
  await db.indexes.create(`${dir}/*/*/*.parquet`, { columns: ['id'] });
  const kept = async (where) => (await check(`FROM '${dir}/*/*/*.parquet' WHERE ${where}`)).opened;
  expect(await kept("make_date(y, m, 1) < DATE '2030-03-01'")).toEqual(['2030-1.parquet', '2030-2.parquet']);
  expect(await kept('(y, m) IN (SELECT 2030 + range % 2, range % 2 + 1 FROM range(9))')).toEqual([
    '2030-1.parquet',
    '2031-2.parquet',
  ]);
});
