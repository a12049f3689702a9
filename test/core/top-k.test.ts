import fs from 'node:fs';
import { timestampValue } from '@duckdb/node-api';
import { scratchDir } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

// Row `i` of 640 is in file `i % 32`, so the first few rows of an order are in as many files.
const EVENTS = `i AS id, TIMESTAMP '2030-01-01' + to_hours(i) AS seen, DATE '2030-01-01' + (i // 160)::INT AS day,
  i % 5 AS who, 1900000000 + i AS secs, (i / 8)::DOUBLE AS score, CASE WHEN i < 638 THEN 'n' || i END AS note`;
const CURSOR = "TIMESTAMP '2030-01-05 04:00:00'";

const files = (ids) => [...new Set(ids.map((id) => `f${String(id % 32).padStart(3, '0')}.parquet`))].sort();

let t;
beforeAll(async () => {
  t = await indexedLake({
    count: 32,
    rows: 640,
    select: EVENTS,
    columns: ['id', 'seen', 'day', 'who', 'secs', 'score'],
  });
  await t.both('CREATE TABLE recent AS SELECT 700::INTEGER AS id');
});

test.each([
  [`WHERE seen < ${CURSOR} ORDER BY seen DESC LIMIT 3`, [99, 98, 97]],
  [`WHERE seen >= ${CURSOR} AND id % 1 = 0 ORDER BY seen LIMIT 2 OFFSET 1`, [100, 101, 102]],
  [`WHERE (seen, id) < (${CURSOR}, 100) ORDER BY seen DESC, id DESC LIMIT 3`, [99, 98, 97]],
  [`WHERE seen > ${CURSOR} OR (seen = ${CURSOR} AND id > 100) ORDER BY seen, id LIMIT 2`, [101, 102]],
  ["WHERE seen < '2030-01-05T04:00:00.5Z' ORDER BY seen DESC LIMIT 2", [100, 99]],
  ['WHERE who = 2 ORDER BY seen DESC LIMIT 3', [637, 632, 627]],
  [`WHERE who = 2 AND seen < ${CURSOR} ORDER BY seen DESC LIMIT 2`, [97, 92]],
  ['ORDER BY day DESC, id LIMIT 3', [480, 481, 482]],
  ['ORDER BY epoch_ms(secs * 1000) DESC LIMIT 2', [639, 638]],
  ['ORDER BY -secs LIMIT 2', [639, 638]],
  // The whole of the last bucket ties.
  ['ORDER BY secs // 4 DESC, note LIMIT 1', [636, 637, 638, 639]],
  ['ORDER BY abs(score - 10), note LIMIT 2', [79, 80, 81]],
  ['ORDER BY nullif(id, 7) DESC NULLS FIRST LIMIT 2', [7, 639, 638]],
])('%s', async (tail, ids) => {
  const { opened, rows } = await t.check(`SELECT id FROM ${t.lake} ${tail}`, undefined, true);
  expect(rows.length).toBeGreaterThan(0);
  expect(opened).toEqual(files(ids));
});

test.each([
  ['FROM (FROM recent UNION ALL SELECT id FROM {lake}) ORDER BY id DESC LIMIT 2', [639, 638]],
  ['SELECT id FROM {lake} WHERE id < 50 UNION ALL SELECT id FROM {lake} ORDER BY 1 DESC LIMIT 1', [49, 639]],
  ['SELECT max(id) FROM (FROM recent UNION ALL BY NAME FROM {lake})', [639]],
  ['SELECT arg_max(who, seen), min_by(note, id) FROM {lake}', [639, 0]],
  ['SELECT argmax(who, id, 2) FROM {lake}', [639, 638]],
  ['SELECT max(seen) - min(seen) AS span FROM {lake}', [639, 0]],
])('%s', async (sql, ids) => {
  expect((await t.check(sql.replaceAll('{lake}', t.lake))).opened).toEqual(files(ids));
});

test('arg_max passes over rows whose argument is NULL', async () => {
  const { rows, scan } = await t.check(`SELECT arg_max(note, id) FROM ${t.lake}`);
  expect([rows, scan.keptFiles]).toEqual([['["n637"]'], 3]);
});

test('a bound cursor needs no data file to be read beforehand', async () => {
  const cursor = timestampValue(BigInt(Date.UTC(2030, 0, 5, 4)) * 1000n);
  const sql = `SELECT id FROM ${t.lake} WHERE seen < $1 ORDER BY seen DESC LIMIT $2`;
  expect((await t.check(sql, [cursor, 2], true)).opened).toEqual(files([99, 98]));
  expect((await t.watch(() => t.connection.explain(sql, [cursor, 2]))).opened).toEqual([]);
});

test('a cursor as the ORM adapters write it is found by its key', async () => {
  const sql = `SELECT id FROM ${t.lake} WHERE (seen, id) < (cast_to_type($1, seen), $2) ORDER BY seen DESC, id DESC LIMIT 2`;
  const { opened, scan } = await t.check(sql, ['2030-01-05T04:00:00.000Z', 100], true);
  expect(opened).toEqual(files([99, 98]));
  expect(scan.clauses.map((clause) => clause.sql)).toContain("seen <= CAST('2030-01-05T04:00:00.000Z' AS TIMESTAMP)");
});

test.each([
  'SELECT id FROM {lake} UNION SELECT id FROM {lake} ORDER BY 1 LIMIT 2',
  'SELECT max(id), count(*) FROM {lake}',
  'SELECT id FROM {lake} ORDER BY id + who, id LIMIT 2',
  'SELECT id FROM {lake} ORDER BY id + (random() * 0)::INT LIMIT 2',
])('%s reads every file', async (sql) => {
  expect((await t.check(sql.replaceAll('{lake}', t.lake))).opened).toHaveLength(32);
});

test('rows of files that have changed or gone are not counted', async () => {
  const { check, plain, dir, lake } = await indexedLake({ select: 'i AS id', columns: ['id'] });
  fs.rmSync(`${dir}/f007.parquet`);
  await plain.run(`COPY (SELECT 3::BIGINT AS id) TO '${dir}/f006.parquet'`);
  const { rows, opened } = await check(`FROM ${lake} ORDER BY id DESC LIMIT 2`, undefined, true);
  expect([rows, opened]).toEqual([['["93"]', '["92"]'], files([4, 5, 6])]);
});

describe.each(['ranges', 'files'])('with a %s index on a lake in order of time', (kind) => {
  let clustered;
  beforeAll(async () => {
    const [both, dir] = [await pair(), scratchDir()];
    for (let file = 0; file < 12; file++) {
      const rows = `SELECT i AS id, i % 7 AS who FROM range(${100 * file}, ${100 * file + 100}) t(i)`;
      await both.plain.run(`COPY (${rows}) TO '${dir}/${files([file])[0]}'`);
    }
    await both.db.indexes.create(`${dir}/*.parquet`, { columns: [{ column: 'id', kind }] });
    clustered = (tail) => both.check(`FROM '${dir}/*.parquet' ${tail}`, undefined, true);
  });

  test.each([
    ['ORDER BY id DESC LIMIT 60', [11]],
    ['ORDER BY id LIMIT 150', [0, 1]],
    ['WHERE id < 550 ORDER BY id DESC LIMIT 20', [5]],
    ['WHERE id < 505 ORDER BY id DESC LIMIT 20', [4, 5]],
    ['WHERE who = 3 ORDER BY id DESC LIMIT 5', [11]],
    ['ORDER BY id // 150 DESC, who, id LIMIT 1', [10, 11]],
  ])('%s', async (tail, numbers) => {
    expect((await clustered(tail)).opened).toEqual(files(numbers));
  });
});

test('under the default options, a busy user in every file is ranked by rows', async () => {
  const { check, lake } = await indexedLake({
    ...{ count: 160, rows: 16_000, select: 'i AS id, i % 7 AS who', columns: ['id', 'who'] },
    options: { strategy: 'balanced' },
  });
  const { opened } = await check(`FROM ${lake} WHERE who = 3 AND id < 9000 ORDER BY id DESC LIMIT 10`, undefined, true);
  expect(opened.length).toBeLessThanOrEqual(12);
});
