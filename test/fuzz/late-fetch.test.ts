import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

let both, scan, bare;

// Each partition has two rows, so that one file seems smaller than the nine rows of a LIMIT, and the lake seems larger.
beforeAll(async () => {
  both = await pair();
  const dir = scratchDir();
  bare = scratchDir();
  const rows = "SELECT i AS id, i // 2 AS p, i * 2 AS a, 'x' || i AS s FROM range(120) t(i)";
  for (const target of [dir, bare])
    await both.plain.run(`COPY (${rows}) TO '${target}' (FORMAT parquet, PARTITION_BY p)`);
  await both.plain.run(`COPY (${rows}) TO '${bare}/flat.parquet'`);
  await both.db.indexes.create(`${dir}/*/*.parquet`, { columns: ['id', 'a'] });
  await both.both('SET threads = 1');
  scan = `read_parquet('${dir}/*/*.parquet', filename = true)`;
});

const check = (sql) =>
  both.check(
    sql.replaceAll('LAST', '(FROM LAKE ORDER BY id DESC LIMIT 9)').replaceAll('LAKE', scan).replaceAll('BARE', bare),
  );

test.each([
  'SELECT y.s FROM LAKE x JOIN LAST y USING (p) WHERE x.a IN (234, 1)',
  'SELECT y.s FROM LAKE x JOIN LAST y USING (filename) WHERE x.a IN (234, 1)',
  'SELECT y.s FROM LAKE x, LAST y WHERE x.p = y.p AND x.a IN (234, 1)',
  'WITH y(n, b, t, f, part) AS LAST SELECT t FROM LAKE x JOIN y ON x.p = part OR x.filename = f WHERE a = 234',
  'SELECT s FROM LAKE WHERE a IN (234, 1) AND p IN (SELECT p FROM LAKE ORDER BY id DESC LIMIT 9)',
  'SELECT s FROM LAST WHERE p IN (SELECT p FROM LAKE WHERE a IN (234, 1))',
  'SELECT s FROM LAKE x WHERE a IN (234, 1) AND EXISTS (FROM LAST y WHERE y.p = x.p AND y.s = x.s)',
  'SELECT s FROM LAKE NATURAL JOIN LAST WHERE a IN (234, 1)',
  "SELECT y.s FROM LAKE x JOIN (FROM 'BARE/*/*.parquet' ORDER BY id DESC LIMIT 9) y USING (p) WHERE x.a IN (234, 1)",
  "SELECT (SELECT max(s) FROM LAST y WHERE y.p = x.p AND s = 'x0') FROM LAKE x WHERE a IN (234, 1)",
])('a join of limited rows on a column from the path runs as written: %s', async (sql) => {
  const { report } = await check(sql);
  expect(report.reason.code).toBe('limit-joined-on-path');
  expect(report.rewrittenSql).toBeUndefined();
});

test.each([
  ['SELECT y.s FROM LAKE x JOIN LAST y USING (id) WHERE x.a = 234 AND y.p > 3', ['x117']],
  ['SELECT s FROM LAKE WHERE a = 236 AND p = (SELECT p FROM LAKE ORDER BY id DESC LIMIT 1)', ['x118']],
  ['SELECT y.s FROM LAKE x JOIN LAKE y USING (p) WHERE x.a = 234 AND y.a = 232 ORDER BY y.id LIMIT 9', ['x116']],
  [
    "SELECT y.s FROM LAKE x JOIN (FROM 'BARE/*.parquet' ORDER BY id DESC LIMIT 9) y USING (id) WHERE x.a = 234",
    ['x117'],
  ],
])('its neighbours still skip files: %s', async (sql, expected) => {
  const { rows, opened } = await check(sql);
  expect(rows.flatMap((row) => JSON.parse(row))).toEqual(expected);
  expect(opened.length).toBeLessThan(10);
});
