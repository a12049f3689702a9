import { advise } from '../../advisor/advise.ts';
import { readLog } from '../../advisor/log.ts';
import { indexedLake, pair } from '../support/skipping.ts';

let t;
beforeAll(async () => {
  t = await indexedLake({
    count: 120,
    rows: 60_000,
    select: 'i AS id, md5(i::VARCHAR) AS key, (i // 120) % 3 AS grp, i * 3 AS idle',
    columns: ['idle'],
  });
  await t.connection.run(`CREATE VIEW events AS FROM ${t.lake}`);
});

const adviceOn = async (text, dialect = undefined) => advise(t.connection, await readLog(text, dialect));

test('it names the index to add and the one to drop, and the added one helps', async () => {
  const sql = `FROM ${t.lake} WHERE key = md5('77')`;
  const [{ add, drop, noIndexHelps }] = (await adviceOn(`${sql}; ${sql}`)).lakes;
  expect({ add, drop, noIndexHelps }).toMatchObject({
    add: [{ column: 'key' }],
    drop: [{ column: 'idle', kind: 'rows' }],
    noIndexHelps: false,
  });
  expect(add[0].breakEvenQueries).toBeGreaterThan(0);
  const { column, kind, bytes } = add[0];
  const { columns } = await t.db.indexes.create(t.glob, { columns: [{ column, kind }] });
  expect(Math.abs(Math.log2(bytes / columns.at(-1).bytes))).toBeLessThan(1);
  expect((await t.check(sql)).opened).toEqual(['f077.parquet']);
});

test('it says when no index helps, and when to compact', async () => {
  const [lake] = (await adviceOn('FROM events WHERE grp = 1')).lakes;
  expect(lake).toMatchObject({ add: [], noIndexHelps: true, compact: { toFiles: 1 } });
});

test('it reads recorded reports, whose parameters have no values', async () => {
  await t.check(`FROM ${t.lake} WHERE id = $1`, [5]);
  expect((await adviceOn(JSON.stringify(t.reports.at(-1)))).lakes[0].add).toMatchObject([{ column: 'id' }]);
  const line = '{"sql": "SELECT 1"}';
  await expect(readLog(`${line}\n{oops\n${line}`, undefined)).rejects.toThrow('line 2');
  expect(await readLog(`${line}\n{"sql": "SEL`, undefined)).toMatchObject({
    queries: [{ sql: 'SELECT 1' }],
    skipped: [expect.stringContaining('line 2')],
  });
});

test('it lists the statements that do not parse', async () => {
  const { skipped } = await adviceOn('FROM events WHERE id = 7; SELECT * FRM events WHERE idle = 3; SELEC 1');
  expect(skipped).toEqual([expect.stringMatching(/FRM.*syntax error/), expect.stringMatching(/^SELEC 1/)]);
});

test.each([
  ['hive', 'SELECT * FROM `db`.`events` WHERE `id` = 7 AND `key` <> "it\'s"'],
  ['spark', 'SELECT e.grp FROM db.events e WHERE e.id IN (7, 8)'],
  ['bigquery', 'SELECT grp FROM `project.dataset.events` WHERE id = 7'],
  ['trino', 'SELECT "grp" FROM hive.events WHERE "id" = 7'],
])('it reads %s', async (dialect, sql) => {
  const { lakes, skipped } = await adviceOn(`${sql}; SELECT FROM FROM`, dialect);
  expect([lakes[0].add.map(({ column }) => column), skipped.length]).toEqual([['id'], 1]);
});

test('it proposes to include the columns that a query reads, where many files match', async () => {
  const sql = 'SELECT sum(idle) FROM events WHERE id BETWEEN 500 AND 900';
  const [{ add }] = (await adviceOn(sql)).lakes;
  expect(add).toMatchObject([{ column: 'id', kind: 'rows', include: ['idle'] }]);
  await t.db.indexes.create(t.glob, { columns: add.map(({ column, include }) => ({ column, include })) });
  const covering = await pair({ fromIndex: true });
  expect((await covering.check(sql.replace('events', t.lake))).opened).toEqual([]);
  expect((await adviceOn(sql)).lakes[0].add).toEqual([]);
});
