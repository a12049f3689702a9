import fs from 'node:fs';
import path from 'node:path';
import { REASONS } from '../../base/reasons.ts';
import { LIMITS } from '../../sql/limits.ts';
import { scratchDir, writeLake } from '../support/lake.ts';
import { indexedLake, ORDERS, pair } from '../support/skipping.ts';

let t;
beforeAll(async () => {
  t = await indexedLake({
    select: `${ORDERS}, current_date - i::INT AS day, now() - to_hours(i) AS seen, [i, 7] AS tags`,
    columns: ['id', 'k', 'code', 'v', 'day', 'seen'],
  });
  await t.both("CREATE TABLE dim AS FROM (VALUES (215::BIGINT, 'red'), (250, 'green')) t(k, label)");
  await t.both(`CREATE TEMP VIEW renamed (a, b) AS SELECT id, k FROM ${t.lake}`);
});

const expand = (sql) => sql.replaceAll('{lake}', t.lake).replaceAll('{dir}', t.dir);
const files = (numbers) => numbers.map((number) => `f00${number}.parquet`);

test.each([
  ['FROM renamed WHERE b = 215', [3]],
  ['FROM (SELECT k + 1 AS next FROM {lake}) WHERE next = 216', [3]],
  ['FROM (SELECT k, count(*) FROM {lake} GROUP BY k) WHERE k = 215', [3]],
  ['SELECT k FROM {lake} GROUP BY k HAVING k = 215', [3]],
  ['FROM (SELECT k FROM {lake} UNION ALL SELECT k FROM dim) WHERE k = 215', [3]],
  ['FROM (SELECT k FROM {lake} EXCEPT SELECT v FROM {lake}) WHERE k = 215', [0, 3]],
  ['WITH c AS (FROM {lake}) FROM c a, c b WHERE a.k = 215 AND b.k = 250', [2, 3]],
  ['FROM {lake} a JOIN {lake} b USING (k) WHERE a.k = 215', [3]],
  ['FROM {lake} a JOIN {lake} b ON a.v = b.id WHERE a.k = 215', [3, 5]],
  ['FROM dim d LEFT JOIN {lake} o ON o.k = d.k WHERE d.k = 250', [2]],
  ["FROM {lake} JOIN dim USING (k) WHERE label = 'red'", [3]],
  ['FROM {lake} JOIN (VALUES (215), (250)) w(k) USING (k)', [2, 3]],
  ['FROM {lake} JOIN range(42, 44) r(id) USING (id)', [2, 3]],
  ['FROM {lake} JOIN (SELECT 215 AS k) USING (k)', [3]],
  ['WITH wanted AS (SELECT unnest([215, 250]) AS k) FROM {lake} JOIN wanted USING (k)', [2, 3]],
  ['SELECT k + 1 AS next FROM {lake} WHERE next = 216', [3]],
  ['SELECT k AS v FROM {lake} WHERE v = 13', [3]],
  ['FROM (SELECT unnest(tags) AS tag, k FROM {lake}) WHERE k = 215', [3]],
  ["FROM read_parquet('{dir}') WHERE k = 215", [3]],
  ["SELECT filename FROM read_parquet(['{dir}/']) WHERE k = 215", [3]],
  ['FROM {lake} WHERE k > (SELECT max(k) * 2 - 30 FROM dim)', [7]],
  ['FROM {lake} WHERE (k = 215 AND v = 13) OR (k = 250 AND v = 0)', [3]],
  ['FROM {lake} WHERE k = 215 OR 1 = 2', [3]],
  ['FROM {lake} WHERE day = current_date - 43', [3]],
  ["FROM {lake} WHERE seen > now() - INTERVAL '90 minutes'", [0, 1]],
  ['SELECT min(k), max(v) FROM {lake}', [0, 1]],
  ['SELECT id FROM {lake} WHERE grp = 0 ORDER BY k DESC LIMIT 1', [4, 5, 6, 7]],
  ["FROM read_parquet('{dir}/../{name}/f00[23].parquet') WHERE k = 215", [3]],
  ['FROM\u00a0{lake}\u00a0WHERE k = 215', [3]],
])('%s', async (sql, atMost) => {
  const { opened, rows } = await t.check(expand(sql).replace('{name}', path.basename(t.dir)));
  expect(rows.length).toBeGreaterThan(0);
  expect(files(atMost)).toEqual(expect.arrayContaining(opened));
});

test.each([
  ['FROM {lake}', 'no-filter'],
  ['FROM {lake} WHERE grp = 1', 'no-index'],
  ['FROM {lake} WHERE k = v', 'unsupported-clause'],
  ['FROM {lake} WHERE k = 215 + (random() * 0)::INT', 'not-deterministic'],
  ['FROM {lake} WHERE k >= 0', 'all-files-match'],
  ['FROM (FROM {lake} ORDER BY grp, id LIMIT 50) WHERE k = 215', 'filter-blocked'],
  ['SELECT file_index FROM {lake} WHERE k = 215', 'position-dependent'],
  ['SELECT (SELECT max(id) FROM {lake} WHERE k = 215)', 'named-after-text'],
  ['FROM dim d LEFT JOIN {lake} o ON o.k + o.id = d.k WHERE o.v IS NULL', 'outer-join'],
  ['FROM {lake} WHERE k IN (SELECT 215 + (random() * 0)::INT)', 'join-side-unsupported'],
  ['FROM {lake} WHERE k IN (SELECT range FROM range(20000))', 'join-side-large'],
  ['SELECT grp FROM {lake} ORDER BY grp LIMIT 1', 'top-k-unbounded'],
])('%s is left alone: %s', async (sql, code) => {
  const { scan } = await t.check(expand(sql));
  expect(scan.reason).toMatchObject({ code, message: REASONS[code] });
  expect(t.reports.at(-1).rewrittenSql).toBeUndefined();
});

test('the docs list every reason', () => {
  const page = fs.readFileSync(path.join(__dirname, '../../docs/reasons.md'), 'utf8');
  for (const [code, message] of Object.entries(REASONS))
    expect(page).toMatch(new RegExp(`\`${code}\` *\\| ${message.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}`));
});

test('past a limit, the statement runs unchanged', async () => {
  const nested = `${'('.repeat(LIMITS.nesting + 1)}215${')'.repeat(LIMITS.nesting + 1)}`;
  const unions = Array(LIMITS.tableUses).fill('FROM c').join(' UNION ALL ');
  for (const sql of [
    `FROM ${t.lake} WHERE k = 215 /* ${'x'.repeat(LIMITS.characters)} */`,
    `FROM ${t.lake} WHERE k = ${nested}`,
    `FROM ${t.lake} WHERE ${Array.from({ length: LIMITS.clauses + 1 }, (_, index) => `k <> ${index}`).join(' AND ')}`,
    `WITH c AS (FROM ${t.lake} WHERE k = 215) ${unions}`,
  ]) {
    const report = await t.connection.explain(sql);
    expect([report.reason?.code, report.rewrittenSql]).toEqual(['too-large', undefined]);
  }
});

test('a join stands aside in a transaction and in a stream', async () => {
  const sql = `SELECT id FROM ${t.lake} JOIN dim USING (k) WHERE label = 'red'`;
  await t.both('BEGIN');
  await t.both("INSERT INTO dim VALUES (5, 'red')");
  const { rows, scan } = await t.check(sql);
  expect([rows.length, scan.reason.code]).toEqual([2, 'join-not-isolated']);
  await t.both('ROLLBACK');
  expect((await t.connection.streamAndReadAll(sql)).getRows()).toEqual([[43n]]);
  expect(t.reports.at(-1).scans[0].reason.code).toBe('join-not-isolated');
});

test('a join stands aside while an appender is open, so that no flushed row is rolled back', async () => {
  const sql = `SELECT id FROM ${t.lake} JOIN dim USING (k) WHERE label = 'red'`;
  await t.connection.run('CREATE TABLE appended(n INTEGER)');
  const appender = await t.connection.createAppender('appended');
  appender.appendInteger(1);
  appender.endRow();
  expect((await t.check(sql)).scan.reason).toMatchObject({ code: 'join-not-isolated', detail: 'an appender is open' });
  appender.closeSync();
  expect((await t.check(sql)).opened).toEqual(['f003.parquet']);
  expect((await t.connection.runAndReadAll('FROM appended')).getRows()).toEqual([[1]]);
});

test('a view is looked into although another schema has a namesake of what it reads', async () => {
  await t.both(`CREATE SCHEMA staging; CREATE TABLE staging.raw AS SELECT 215 AS k;
    CREATE VIEW raw AS FROM ${t.lake}; CREATE VIEW clean AS FROM raw; CREATE VIEW staging.clean AS FROM raw`);
  expect((await t.check('FROM clean WHERE k = 215')).opened).toEqual(['f003.parquet']);
  expect(await t.check('FROM staging.clean WHERE k = 215')).toMatchObject({ rows: ['["215"]'], opened: [] });
});

test('a join sees one snapshot beside a writer', async () => {
  const writer = await t.instance.connect();
  await t.connection.run('CREATE TABLE moving AS SELECT 0::BIGINT AS id');
  let isDone = false;
  const writing = (async () => {
    while (!isDone) await writer.run('UPDATE moving SET id = (id + 1) % 96');
  })();
  for (let round = 0; round < 25; round++) {
    const reader = await t.connection.runAndReadAll(`SELECT count(*) FROM ${t.lake} JOIN moving USING (id)`);
    expect([reader.getRows(), t.reports.at(-1).scans[0].keptFiles]).toEqual([[[1n]], 1]);
  }
  isDone = true;
  await writing;
});

test.each([
  ['csv', ['f000.csv']],
  ['json', []],
])('%s files that read alike need %j for the schema', async (format, schemaFiles) => {
  const { plain, db, check } = await pair();
  const glob = await writeLake(plain, scratchDir(), { count: 40, select: ORDERS, format });
  await db.indexes.create(glob, { columns: ['k'] });
  expect((await check(`FROM '${glob}' WHERE k = 195`)).opened).toEqual([...schemaFiles, `f039.${format}`]);
});

test.each([
  ['strict', true],
  ['immutable', false],
  [{ maxAgeMs: 0 }, true],
])('under %j, files that come, go or change are handled', async (freshness, seesOverwrites) => {
  const { plain, check, dir, lake } = await indexedLake({ select: 'i AS k', columns: ['k'], options: { freshness } });
  const sql = `FROM ${lake} WHERE k = 43`;
  expect((await check(sql)).opened).toEqual(['f003.parquet']);
  await plain.run(`COPY (SELECT 43::BIGINT AS k) TO '${dir}/g.parquet'`);
  expect((await check(sql)).opened).toEqual(['f003.parquet', 'g.parquet']);
  if (seesOverwrites) fs.writeFileSync(`${dir}/f005.parquet`, fs.readFileSync(`${dir}/g.parquet`));
  fs.rmSync(`${dir}/f003.parquet`);
  expect((await check(sql)).rows).toHaveLength(seesOverwrites ? 2 : 1);
  fs.writeFileSync(`${dir}/f006.parquet`, fs.readFileSync(`${dir}/g.parquet`));
  if (seesOverwrites) expect((await check(sql)).scan.staleFiles).toBe(3);
});
