import { widensTo } from '../../sql/widening.ts';
import { numbersOf } from '../support/shapes.ts';
import { indexedLake } from '../support/skipping.ts';

// Each account has its three rows in one file. `zero`, `span` and `word` hold values that are equal as keys.
const SELECT = `i AS id, (i % 32)::INT AS account, i // 32 AS version, 'c' || i % 32 AS "Code", {'part': i % 32} AS s,
  (CASE WHEN i = 1 THEN '-0.0' WHEN i = 2 THEN '0.0' ELSE i::VARCHAR END)::DOUBLE AS zero,
  CASE WHEN i = 1 THEN INTERVAL 1 MONTH WHEN i = 2 THEN INTERVAL 30 DAY ELSE to_seconds(i) END AS span,
  CASE WHEN i = 1 THEN 'a' WHEN i = 2 THEN 'A' ELSE 'w' || i END AS word, DATE '2030-01-01' + i::INT AS day, [i, i + 100] AS tags`;

let t;
beforeAll(async () => {
  const columns = ['id', 'account', 'version', 'Code', 's.part', 'zero', 'span', 'word', 'day', 'tags'];
  t = await indexedLake({ select: SELECT, columns });
  await t.both(`CREATE VIEW lake AS FROM ${t.lake};
    CREATE TABLE recent AS SELECT 500::SMALLINT AS small, 500::BIGINT AS big, 0.5::DOUBLE AS real, TIMESTAMP '2030-01-22' AS at_, '21' AS text;
    CREATE TABLE picks AS SELECT 21::BIGINT AS id, 1 AS team`);
});

const LATEST = 'QUALIFY row_number() OVER (PARTITION BY account ORDER BY version DESC) = 1';

test.each([
  `FROM (FROM lake ${LATEST}) WHERE account = 21`,
  `FROM (FROM lake ${LATEST}) WHERE account + 1 = 22 AND version = 2`,
  `FROM lake ${LATEST} AND account = 21`,
  `FROM (SELECT account::BIGINT AS account, id FROM lake ${LATEST}) WHERE account = 21`,
  `FROM (SELECT version AS account, account AS a FROM lake ${LATEST}) WHERE a = 21`,
  `FROM (SELECT * REPLACE (version AS account), account AS a FROM lake ${LATEST}) WHERE a = 21`,
  'FROM (SELECT version AS account, account AS a, count(*) OVER (PARTITION BY account) AS n FROM lake) WHERE a = 21',
  `FROM (FROM (FROM lake ${LATEST}) ${LATEST}) WHERE account IN (21, 29)`,
  `FROM (FROM lake ${LATEST}) l JOIN picks p ON l.account = p.id`,
  'FROM (SELECT account AS a, row_number() OVER w AS n FROM lake WINDOW w AS (PARTITION BY account ORDER BY id)) WHERE n = 1 AND a = 21',
  'FROM (SELECT account AS a, count(*) OVER (PARTITION BY a) AS n FROM lake) WHERE a = 21',
  'FROM (SELECT *, sum(id) OVER (PARTITION BY version, account), max(id) OVER (PARTITION BY lake.account) FROM lake) WHERE account = 21',
  "FROM (SELECT upper(code) AS c, count(*) OVER (PARTITION BY upper(code)) AS n FROM lake) WHERE c = 'C21'",
  'FROM (SELECT zero, count(*) OVER (PARTITION BY zero) AS n FROM lake) WHERE zero = 21',
  'FROM (SELECT account, rank() OVER (PARTITION BY account ORDER BY sum(id)) AS n FROM lake GROUP BY account, version) WHERE account = 21',
  `FROM (FROM (FROM lake UNION ALL FROM lake) ${LATEST}) WHERE account = 21`,
  'FROM (SELECT DISTINCT ON (account) * FROM lake ORDER BY account, version DESC) WHERE account = 21',
  'FROM (SELECT DISTINCT ON (2, 1) version, account AS a FROM lake) WHERE a = 21',
  'FROM (SELECT account, version, count(*) FROM lake GROUP BY account, ROLLUP (version)) WHERE account = 21',
  'FROM (SELECT account, count(*) FROM lake GROUP BY GROUPING SETS ((1, id % 2), (1))) WHERE account = 21',
  'SELECT account, version, count(*) FROM lake GROUP BY account, CUBE (version) HAVING account = 21 AND version IS NULL',
  'FROM lake JOIN (FROM picks QUALIFY row_number() OVER (PARTITION BY team) = 1) USING (id)',
  "FROM (SELECT COLUMNS('^(id|C.*)$') FROM lake) WHERE code = 'c21'",
  "FROM (SELECT COLUMNS(['version', 'ID']) FROM lake) t(a, b) WHERE a = 21",
  'FROM (SELECT COLUMNS(* EXCLUDE (word)) FROM lake) WHERE id = 21',
  "FROM (SELECT COLUMNS('^id|version') + 1 FROM lake) WHERE id = 22",
  "FROM (SELECT COLUMNS(lambda c: c LIKE 'acc%') FROM lake) WHERE account = 21",
  "FROM (SELECT * ILIKE 'ACC%' FROM lake) WHERE account = 21",
  "FROM lake WHERE COLUMNS('^(id|account)$') = 21 AND version = 0",
  'FROM (SELECT small FROM recent UNION ALL SELECT id FROM lake) WHERE small = 21',
  'FROM (SELECT big FROM recent UNION SELECT account FROM lake) WHERE big = 21',
  'FROM (SELECT real FROM recent UNION ALL SELECT account FROM lake UNION ALL SELECT small FROM recent) WHERE real = 21',
  'FROM (SELECT big FROM recent UNION ALL SELECT account::INT8 FROM lake) WHERE big = 21',
  "FROM (SELECT at_ FROM recent UNION ALL SELECT day FROM lake) WHERE at_::VARCHAR = '2030-01-22 00:00:00'",
])('%s', async (sql) => {
  const found = await t.check(sql);
  expect(found.rows.length).toBeGreaterThan(0);
  expect(numbersOf(found)).toEqual([5]);
});

const counted = (key, column) => `FROM (SELECT ${column} AS x, count(*) OVER (PARTITION BY ${key}) AS n FROM lake)`;

test.each([
  `${counted('version', 'id')} WHERE x = 21`,
  `${counted('id % 3', 'id')} WHERE x = 21`,
  `${counted('zero', 'zero')} WHERE x::VARCHAR = '-0.0'`,
  `${counted('zero + 0', 'zero')} WHERE signbit(x)`,
  `${counted('span', 'span')} WHERE month(x) = 1`,
  `${counted('word COLLATE nocase', 'word')} WHERE x = 'A'`,
  `${counted('word COLLATE nocase', 'word COLLATE nocase')} WHERE ascii(x) = 65`,
  'FROM (SELECT id, count(*) OVER (PARTITION BY id) AS a, count(*) OVER (PARTITION BY version) AS b FROM lake) WHERE id = 21',
  'FROM (SELECT id, count(*) OVER (PARTITION BY id) AS a FROM lake QUALIFY count(*) OVER () = 96) WHERE id = 21',
  'FROM (SELECT id AS version, count(*) OVER (PARTITION BY version) AS n FROM lake) WHERE version = 21',
  'FROM (SELECT id, count(*) OVER (PARTITION BY 1) AS n FROM lake) WHERE id = 21',
  'FROM (SELECT id, version, count(*) OVER (PARTITION BY version) AS n FROM lake) w WHERE EXISTS (FROM picks p WHERE p.id = w.id)',
  'FROM (SELECT id, version, count(*) OVER (PARTITION BY version) AS n FROM lake) JOIN picks USING (id)',
  'FROM (SELECT b, count(*) OVER (PARTITION BY a) AS n FROM lake, unnest(tags) x(a), unnest(tags) y(b)) WHERE b = 21',
  'FROM (SELECT tag, count(*) OVER (PARTITION BY version) AS n FROM lake, unnest(tags) x(tag)) WHERE tag = 21',
  'FROM (SELECT unnest(tags) AS tag, n FROM (SELECT tags, count(*) OVER (PARTITION BY version) AS n FROM lake)) WHERE tag = 21',
  'SELECT id FROM lake QUALIFY count(*) OVER (PARTITION BY version) = 32 AND id = 21',
  'FROM (SELECT b, count(*) OVER (PARTITION BY a) AS n FROM (SELECT id AS a, id AS b FROM lake UNION ALL SELECT id, big FROM picks, recent)) WHERE b = 500',
  'FROM (SELECT DISTINCT ON (id) version AS id, id AS x FROM lake ORDER BY 1, 2) WHERE x = 21',
  'FROM (SELECT DISTINCT ON (id) * REPLACE (version AS id), id AS x FROM lake ORDER BY 1, x) WHERE x = 21',
  'FROM (SELECT DISTINCT ON (account) account FROM lake ORDER BY account LIMIT 3) WHERE account = 21',
  'FROM (SELECT id, count(*) FROM lake GROUP BY GROUPING SETS ((id), ())) WHERE id IS NULL',
  'FROM (SELECT id + 1 AS x, count(*) FROM lake GROUP BY GROUPING SETS ((id, id + 1), (id))) WHERE x IS NULL',
  'SELECT id FROM lake GROUP BY GROUPING SETS ((id, id + 1), (id)) HAVING id + 1 IS NULL',
  'FROM (SELECT lake.id AS x, count(*) FROM lake GROUP BY GROUPING SETS ((id, lake.id), (id))) WHERE x IS NULL',
  "FROM (SELECT COLUMNS('^code|version') FROM lake), (SELECT 'c21' AS code) WHERE code = 'c21'",
  "FROM lake WHERE NOT (COLUMNS('^(id|version)$') = 21)",
  "FROM (SELECT COLUMNS('^id|version') AS account FROM lake) WHERE account_1 = 1",
  "FROM (SELECT text FROM recent UNION ALL SELECT id FROM lake) WHERE text < '3'",
])('the filter stays above: %s', async (sql) => {
  expect(numbersOf(await t.check(sql))).toHaveLength(8);
});

test('a filter on a field of a key moves too', async () => {
  const found = await t.check('FROM (SELECT s, count(*) OVER (PARTITION BY s) AS n FROM lake) WHERE s.part = 21');
  // DuckDB 2.0 is given a second file wherever a struct is named.
  expect(numbersOf(found).filter((file) => file !== 0)).toEqual([5]);
});

test('a filter on a column that is no key says what stopped it', async () => {
  const { scan } = await t.check(`FROM (FROM lake ${LATEST}) WHERE id = 85`);
  expect(scan.clauses).toMatchObject([{ sql: 'id = 85', reason: { code: 'filter-blocked' } }]);
  expect(scan.reason.code).toBe('filter-blocked');
});

test('a join to a function of a column that grouping sets leave NULL keeps its rows', async () => {
  const sets = 'SELECT team, id FROM picks GROUP BY team, ROLLUP (id)';
  expect((await t.check(`FROM lake l JOIN (${sets}) g ON l.id = coalesce(g.id, 22)`)).rows).toHaveLength(2);
});

test('under a default collation, only plain comparisons of a text key move', async () => {
  await t.both("SET default_collation = 'nocase'");
  const { rows } = await t.check(`${counted('word', 'word')} WHERE ascii(x) = 65`);
  await t.both('RESET default_collation');
  expect(rows).toHaveLength(1);
});

test('a type that is said to hold another is the one that DuckDB gives to their union', async () => {
  const integers = ['TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT'].flatMap((type) => [type, `U${type}`]);
  const decimals = ['3,0', '4,1', '5,0', '9,2', '10,0', '18,3', '19,0', '20,0', '38,10'].map(
    (size) => `DECIMAL(${size})`,
  );
  const types = [
    ...integers,
    ...decimals,
    ...'HUGEINT FLOAT DOUBLE DATE TIMESTAMP TIMESTAMP_S TIMESTAMP_MS'.split(' '),
  ];
  const pairs = types.flatMap((a) => types.filter((b) => a !== b && widensTo(a, b)).map((b) => [a, b]));
  const unionOf = (a, b) => `(SELECT typeof(x) FROM (SELECT NULL::${a} AS x UNION ALL SELECT NULL::${b}) LIMIT 1)`;
  const found = [];
  for (const [a, b] of pairs)
    found.push([a, ...(await t.plain.runAndReadAll(`SELECT ${unionOf(a, b)}, ${unionOf(b, a)}`)).getRows()[0]]);
  expect(found).toEqual(pairs.map(([a, b]) => [a, b, b]));
});
