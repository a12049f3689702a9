import { QUIRKS } from '../../duckdb/quirks.ts';
import { contentOf } from '../support/lake.ts';
import { numbersOf } from '../support/shapes.ts';
import { indexedLake, ORDERS } from '../support/skipping.ts';

let t;
beforeAll(async () => {
  t = await indexedLake({ select: ORDERS, columns: ['id', 'k', 'code'] });
  await t.both(`CREATE VIEW orders AS FROM ${t.lake};
    CREATE TABLE picks AS SELECT 21::BIGINT AS wanted;
    CREATE MACRO everything() AS TABLE FROM ${t.lake};
    CREATE MACRO one(n) AS TABLE FROM ${t.lake} WHERE id = n;
    CREATE MACRO span(low, width := 0, label := 'c%') AS TABLE FROM orders WHERE id BETWEEN low AND low + width AND code LIKE label;
    CREATE MACRO either(a) AS TABLE (FROM one(a)), (a, b) AS TABLE (FROM one(a) UNION ALL FROM one(b + 0));
    CREATE MACRO typed(x BIGINT) AS TABLE (SELECT id, x AS given FROM orders WHERE id = x), (x VARCHAR) AS TABLE (SELECT id FROM orders WHERE code = x);
    CREATE MACRO echo(n) AS TABLE SELECT n, id FROM orders WHERE id = n;
    CREATE MACRO named(n) AS TABLE SELECT n + 1, id FROM orders WHERE id = n;
    CREATE MACRO negated(n) AS TABLE SELECT grp::TINYINT + -n AS x FROM orders WHERE id = n;
    CREATE MACRO wide(n := 21::BIGINT) AS TABLE SELECT n AS x FROM orders WHERE id = n;
    CREATE MACRO unused(n, other) AS TABLE FROM orders WHERE id = n;
    CREATE MACRO clash(id) AS TABLE SELECT o.k FROM orders o WHERE o.id = id;
    CREATE MACRO inside(source, n) AS TABLE FROM query_table(source) WHERE id = n;
    CREATE MACRO at_path(path, n) AS TABLE FROM read_parquet(path) WHERE id = n;
    CREATE MACRO of_picks() AS TABLE FROM picks;
    CREATE MACRO lambdas(n) AS TABLE SELECT list_transform([1], lambda n: n + 1) AS l FROM orders WHERE id = n;
    CREATE SCHEMA api; CREATE MACRO api.fetch_one(n) AS TABLE FROM orders WHERE id = n;
    CREATE MACRO api.twice(x) AS x * 2;
    CREATE MACRO passing(n) AS TABLE FROM orders WHERE id = n;
    CREATE MACRO chosen() AS 21;
    CREATE MACRO first_one() AS 1;
    CREATE MACRO same(x) AS x;
    CREATE MACRO plus(x, step := 1) AS x + step;
    CREATE MACRO near(x, y) AS x BETWEEN y AND plus(y, step := 0), (x) AS x = chosen();
    CREATE MACRO shout(code) AS code.upper();
    CREATE MACRO member_of(s) AS s.id;
    CREATE MACRO lake_path() AS ${t.lake};
    CREATE MACRO chancy(x) AS x + (random() * 0)::INT;
    CREATE MACRO total(x) AS sum(x) OVER ();
    CREATE MACRO code_of(n) AS (SELECT code FROM orders WHERE id = n);
    CREATE MACRO next_code(n) AS upper(code_of(n + 1));
    CREATE MACRO picked() AS (SELECT wanted FROM picks);
    CREATE MACRO highest() AS (SELECT max(id) FROM ${t.lake})`);
});

test.each([
  ['FROM one(21)'],
  ['FROM everything() WHERE id = 21'],
  ['SELECT o.a FROM ONE(20 + 1) o(a, b)'],
  ['SELECT o.id FROM o: one(n := 21)'],
  ['FROM one($1)', [21]],
  ['FROM one($key)', { key: 21 }],
  ['SELECT ? AS tag, * FROM span(?, width => ?) WHERE k = ?', ['a', 21, 0, 105]],
  ['FROM span(21)'],
  ["FROM span(21, label := 'c02_')"],
  ['FROM either(21)'],
  ['FROM either(21, 29)'],
  ['FROM typed(21)'],
  ['FROM typed($1::VARCHAR)', ['c021']],
  ["FROM typed('c021')"],
  ['FROM echo(21)'],
  ['FROM echo(?)', [21]],
  ['FROM clash(21)'],
  ['FROM api.fetch_one(21)'],
  ['FROM passing(chosen())'],
  ['FROM picks, one(wanted)'],
  ['FROM one(21), one(29)'],
  ['FROM orders JOIN of_picks() ON id = wanted'],
  ['WITH picks AS (FROM orders) FROM of_picks() WHERE id = 21'],
  ["FROM query_table('orders') WHERE id = 21"],
  ['FROM query_table(main.orders) WHERE id = 21'],
  ["FROM query_table(['orders', 'orders'], true) WHERE id = 21"],
  ['FROM query_table(?) WHERE id = ?', ['orders', 21]],
  ['FROM query_table({lake}) WHERE id = 21'],
  ["WITH c AS (FROM orders) FROM query_table('c') WHERE id = 21"],
  ["FROM query('FROM orders -- all') WHERE id = 21"],
  ['FROM inside(orders, 21)'],
  ['FROM at_path({lake}, 21)'],
  ['FROM read_parquet(lake_path()) WHERE id = 21'],
  ['FROM orders WHERE id = chosen()'],
  ['FROM orders WHERE id = picked()'],
  ['SELECT code_of(21) AS code'],
  ['SELECT ? AS tag, next_code(n := ?) AS code', ['a', 20]],
  ['FROM orders WHERE code = code_of(21) AND id = 21'],
  ['FROM orders WHERE plus(id) = 22'],
  ['FROM orders WHERE id = plus(plus($1, 2), step := 3)', [16]],
  ['FROM orders WHERE near(id)'],
  ['FROM orders WHERE near(y := 21, x := id)'],
  ['FROM orders WHERE api.twice(id) = 42'],
  ["FROM orders WHERE shout('c021') = code.upper()"],
  ["FROM orders o WHERE o.code.upper().replace('C', '') = '021'"],
  ['FROM orders WHERE id.plus(2) = 23'],
  ["FROM orders s WHERE id = member_of({'id': 21})"],
  ['FROM (SELECT plus(id, 1) AS next FROM orders) WHERE next = 22'],
])('%s', async (sql, values = undefined) => {
  const found = await t.check(sql.replace('{lake}', t.lake), values);
  expect(found.rows.length).toBeGreaterThan(0);
  expect(numbersOf(found)).toEqual([5]);
});

test.each([
  ['FROM named(21)', 'macro-not-inlined'],
  ['FROM negated(21)', 'macro-not-inlined'],
  ['FROM lambdas(21)', 'macro-not-inlined'],
  ['FROM unused(21, $1)', 'macro-not-inlined', [1]],
  ['FROM one((SELECT 21))', 'macro-not-inlined'],
  ['FROM one(id)', 'all-files-match'],
  ['FROM one(chancy(21))', 'not-deterministic'],
  ['FROM orders WHERE id = chancy(21)', 'not-deterministic'],
  ['FROM (SELECT id, total(id) AS t FROM orders) WHERE id = 21', 'filter-blocked'],
  ['SELECT (SELECT max(k) FROM one(21))', 'named-after-text'],
  ['SELECT highest()', 'macro-not-inlined'],
  ['SELECT code_of(21), code_of(21) AS code', 'macro-not-inlined'],
  ['SELECT code_of(wanted) AS code FROM picks', 'macro-not-inlined'],
  ["FROM (SELECT *, code AS system FROM orders) WHERE system.concat('c') = 'c'", 'unsupported-clause'],
])('%s reads every file: %s', async (sql, code, values = undefined) => {
  const found = await t.check(sql, values);
  expect([(found.report.reason ?? found.scan.reason).code, found.opened.length]).toEqual([code, 8]);
});

test('a macro is not taken for the name or the position that it comes to', async () => {
  expect((await t.check('FROM (SELECT same(grp), id AS grp FROM orders) WHERE grp = 21')).rows).toHaveLength(1);
  expect((await t.check('SELECT id FROM orders ORDER BY first_one(), k DESC LIMIT 1')).rows).toEqual(['["95"]']);
});

test('a default keeps its type', async () => {
  expect((await t.check('FROM wide()')).opened).toHaveLength(QUIRKS.hasLossyDefaults ? 8 : 1);
});

test.each([
  'FROM fetch_one(21)',
  'FROM span(21, nope := 1)',
  'FROM one()',
  'FROM typed(1.5)',
  'SELECT one.id FROM one(21)',
])('%s fails as it does without lakeskip', async (sql) => {
  const expected = await t.plain.run(sql).catch(({ message }) => message);
  await expect(t.connection.run(sql)).rejects.toMatchObject({ message: expected });
});

describe('through a handle that is not wrapped', () => {
  const ids = async (sql) => (await t.connection.runAndReadAll(`SELECT id::INT FROM ${sql}`)).getRows().flat();

  test.each([
    ['moved(n) AS TABLE FROM orders WHERE id = n + #', 'moved(20)'],
    ['shifted(n := 2#) AS TABLE FROM orders WHERE id = n', 'shifted()'],
    ['target() AS 20 + #', 'orders WHERE id = target()'],
    ['fetched() AS (SELECT id FROM orders WHERE id = 20 + #)', "(SELECT fetched() AS id FROM query_table('picks'))"],
  ])('a macro that is made or replaced is noticed: %s', async (definition, from) => {
    const other = await t.instance.connect();
    for (const step of [1, 2, 3]) {
      await other.run(`CREATE OR REPLACE MACRO ${definition.replace('#', step)}`);
      expect(await ids(from)).toEqual([20 + step]);
      if (!definition.includes('() AS')) expect(t.reports.at(-1).scans[0].keptFiles).toBe(1);
    }
  });

  test.each([
    ['share_of', '(x) AS x / sum(x) OVER ()', 'FROM (SELECT id, share_of(k) FROM orders) WHERE id = 21'],
    ['"row"', '(x, y) AS x % 2', 'SELECT id FROM orders WHERE row(id, k) = row(21, 105)'],
    ['max', '(x) AS median(x)', 'SELECT max(id) FROM orders'],
  ])('a new macro %s is noticed where no clause calls it', async (name, definition, sql) => {
    const other = await t.instance.connect();
    await ids('orders WHERE id = 21');
    await other.run(`CREATE MACRO ${name}${definition}`);
    const [expected, found] = [await other.runAndReadAll(sql), await t.connection.runAndReadAll(sql)];
    await t.connection.run(`DROP MACRO ${name}`);
    expect(contentOf(found)).toEqual(contentOf(expected));
  });

  test('a transaction keeps the macro that it began with', async () => {
    const other = await t.instance.connect();
    const connection = await t.db.connect();
    await other.run('CREATE MACRO kept() AS TABLE FROM orders WHERE id = 21');
    await connection.run('BEGIN; FROM picks');
    await other.run('CREATE OR REPLACE MACRO kept() AS TABLE FROM orders WHERE id = 22');
    expect((await connection.runAndReadAll('SELECT id FROM kept()')).getRows()).toEqual([[21n]]);
    await connection.run('COMMIT');
    expect((await connection.runAndReadAll('SELECT id FROM kept()')).getRows()).toEqual([[22n]]);
  });
});

test('a temporary macro is looked into on its own connection', async () => {
  const connection = await t.db.connect();
  await connection.run('CREATE TEMP MACRO mine(n := 21) AS TABLE FROM orders WHERE id = n');
  const { value, opened } = await t.watch(() => connection.runAndReadAll('SELECT id FROM mine()'));
  expect([value.getRows(), opened]).toEqual([[[21n]], [`${t.dir}/f005.parquet`]]);
});

test('a prepared statement passes each value to the macro', async () => {
  const prepared = await t.connection.prepare('SELECT id FROM one(?)');
  for (const id of [21, 22]) {
    prepared.bindInteger(1, id);
    const { value, opened } = await t.watch(() => prepared.runAndReadAll());
    expect([contentOf(value).rows, numbersOf({ opened: opened.map((path) => path.split('/').at(-1)) })]).toEqual([
      [`["${id}"]`],
      [id % 8],
    ]);
  }
});

test('macros that double their argument at each level are given up at once', async () => {
  await t.connection.run('CREATE MACRO doubled(x) AS x + x');
  const report = await t.connection.explain(`FROM orders WHERE id = ${'doubled('.repeat(40)}1${')'.repeat(40)}`);
  expect(report.rewrittenSql).toBeUndefined();
});

test('a macro on the search path is found while another connection changes the catalog', async () => {
  const own = await indexedLake();
  const stored = 'CREATE SCHEMA app; CREATE MACRO app.abs(x) AS x + 20';
  await own.plain.run(stored);
  // Through the unwrapped instance, the macro is there as one in a database file would be.
  await (await own.instance.connect()).run(stored);
  await own.both("SET search_path = 'app'");
  const other = await own.db.connect();
  let isOver = false;
  const changing = (async () => {
    while (!isOver) await other.run('CREATE OR REPLACE TEMP TABLE noise AS SELECT 1');
  })();
  const { rows } = await own.check(`FROM ${own.lake} WHERE k = abs(5)`).finally(() => {
    isOver = true;
  });
  await changing;
  expect(rows).toEqual([expect.stringMatching(/^\["5","25"/)]);
});

test('a macro that replaces a keyword keeps every file', async () => {
  const own = await indexedLake();
  await own.both('CREATE MACRO current_user() AS sum(1) OVER ()');
  expect((await own.check(`FROM (SELECT k, current_user FROM ${own.lake}) WHERE k = 25`)).opened).toHaveLength(8);
});
