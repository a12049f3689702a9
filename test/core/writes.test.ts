import fs from 'node:fs';
import { contentOf } from '../support/lake.ts';
import { numbersOf } from '../support/shapes.ts';
import { indexedLake, ORDERS } from '../support/skipping.ts';

let t;
beforeAll(async () => {
  t = await indexedLake({ select: ORDERS, columns: ['id', 'k', 'code'] });
  await t.both(`CREATE VIEW orders AS FROM ${t.lake}; CREATE MACRO one(n) AS TABLE FROM orders WHERE id = n`);
});

const ALL = [0, 1, 2, 3, 4, 5, 6, 7];
const RESET = `CREATE OR REPLACE SEQUENCE serial; SET VARIABLE found = NULL;
  CREATE OR REPLACE TABLE stock AS FROM (VALUES (21::BIGINT, 'old'), (30, 'old'), (500, 'old')) t(id, note)`;
const STATE = "SELECT *, getvariable('found') AS found, (SELECT nextval('serial')) AS drawn FROM stock";

test.each([
  ['UPDATE stock SET note = o.code FROM {lake} o WHERE stock.id = o.id AND o.k = 105', [5]],
  ['UPDATE stock AS s SET note = code FROM orders o WHERE s.id = o.id RETURNING *', [5, 6]],
  ['UPDATE stock SET note = ? FROM orders o WHERE stock.id = o.id AND k = ?;', [5], ['new', 105]],
  ['UPDATE stock SET note = ? FROM one(?) o WHERE stock.id = o.id', ALL, ['22', 21]],
  ['UPDATE stock SET note = $1 FROM one($2) o WHERE stock.id = o.id', [5], ['22', 21]],
  [
    'UPDATE stock SET id = ? FROM (FROM orders WHERE id = ?) o WHERE stock.id + 0 * k < 100 AND o.k = ?',
    ALL,
    [21, 22, 105],
  ],
  ['UPDATE stock SET note = (SELECT code FROM orders WHERE k = 105), id = DEFAULT WHERE id = 30', [5]],
  [
    "UPDATE stock SET note = CASE WHEN k IS DISTINCT FROM 1 THEN code END || nextval('serial') FROM one(21) o WHERE o.id = stock.id",
    [5],
  ],
  ['UPDATE stock SET note = o.filename FROM {lake} o WHERE k = 105', [5]],
  ['UPDATE stock SET note = o.file_index FROM {lake} o WHERE k = 105', ALL],
  ['WITH c AS (FROM orders WHERE k = 105) UPDATE stock SET note = code FROM c WHERE c.id = stock.id', [5]],
  ['WITH c AS (FROM orders) UPDATE stock SET note = (SELECT count(*) FROM c) FROM c WHERE k = 105', ALL],
  ["DELETE FROM stock USING {lake} o WHERE stock.id = o.id AND code = 'c021'", [5]],
  ['DELETE FROM stock WHERE id IN (SELECT id FROM orders WHERE k = ?) RETURNING id', [5], [105]],
  ['DELETE FROM stock s WHERE NOT EXISTS (FROM orders o WHERE o.id = s.id)', [5, 6]],
  ['MERGE INTO stock USING orders o ON stock.id = o.id WHEN MATCHED THEN UPDATE SET note = code', [5, 6]],
  ['MERGE INTO stock USING {lake} USING (id) WHEN MATCHED THEN DELETE', [5, 6]],
  [
    'MERGE INTO stock s USING orders o ON s.id = o.id AND k = 105 WHEN MATCHED THEN UPDATE SET note = code WHEN NOT MATCHED BY SOURCE THEN DELETE',
    [5],
  ],
  [
    'MERGE INTO stock s USING orders o ON s.id = o.id AND k = 105 WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (o.id, code)',
    ALL,
  ],
  [
    'MERGE INTO stock s USING (SELECT id, code FROM orders WHERE k IN (?, ?)) o ON s.id = o.id WHEN MATCHED THEN UPDATE SET note = ? WHEN NOT MATCHED THEN INSERT *',
    [5, 7],
    [105, 35, 'new'],
  ],
  [
    'MERGE INTO stock s USING orders o ON s.id = o.id WHEN MATCHED AND k = 105 THEN DELETE WHEN NOT MATCHED AND k = 35 THEN INSERT (id) VALUES (o.id)',
    [5, 7],
  ],
  [
    "MERGE INTO stock s USING orders o ON s.id + 0 * k = o.id WHEN MATCHED AND k = 105 THEN DELETE WHEN MATCHED THEN UPDATE SET note = 'seen'",
    ALL,
  ],
  [
    'MERGE INTO stock s USING (SELECT 6 + 1 AS id FROM range(1) GROUP BY ALL) n ON s.id = n.id WHEN NOT MATCHED THEN INSERT VALUES (id, (SELECT code FROM orders o WHERE o.id = n.id AND k = 35))',
    [7],
  ],
  ['SET VARIABLE found = (SELECT code FROM {lake} WHERE k = 105)', [5]],
  ['SET VARIABLE found TO (SELECT max(code) FROM orders JOIN stock USING (id))', [5, 6]],
])('%s', async (written, files, values = undefined) => {
  const sql = written.replace('{lake}', t.lake);
  await t.both(RESET);
  const expected = contentOf(await t.plain.runAndReadAll(sql, values));
  const { value, opened } = await t.watch(() => t.connection.runAndReadAll(sql, values));
  expect(contentOf(value)).toEqual(expected);
  expect(contentOf(await t.connection.runAndReadAll(STATE))).toEqual(contentOf(await t.plain.runAndReadAll(STATE)));
  expect(numbersOf({ opened: opened.map((path) => path.split('/').at(-1)) })).toEqual(files);
});

test('a change that fails midway does not run again', async () => {
  await t.connection.run(
    `CREATE SEQUENCE drawn; CREATE TABLE log (id BIGINT CHECK (id < 0), n BIGINT DEFAULT nextval('drawn'))`,
  );
  const sql = 'MERGE INTO log USING one(21) o ON false WHEN NOT MATCHED THEN INSERT (id) VALUES (o.id)';
  expect((await t.connection.explain(sql)).scans[0].keptFiles).toBe(1);
  await expect(t.connection.run(sql)).rejects.toMatchObject({ message: expect.stringMatching(/CHECK constraint/) });
  expect((await t.connection.runAndReadAll("SELECT nextval('drawn'), count(*) FROM log")).getRows()).toEqual([
    [2n, 0n],
  ]);
});

test('a view that is written to is not inlined', async () => {
  const sql = 'DELETE FROM orders WHERE k = 105';
  const message = await t.plain.run(sql).catch((error) => error.message);
  await expect(t.connection.run(sql)).rejects.toMatchObject({ message });
});

describe('reasons', () => {
  beforeAll(async () => {
    fs.writeFileSync(`${t.dir}/notes.txt`, 'a\n');
    await t.connection.run(`CREATE TABLE words (word VARCHAR); PREPARE stored AS FROM orders;
      CREATE MACRO notes() AS TABLE FROM read_text('${t.dir}/notes.txt');
      CREATE MACRO highest() AS (SELECT max(id) FROM orders); CREATE MACRO indirect() AS highest() + 1;
      CREATE MACRO of_words() AS TABLE FROM words`);
  });

  test.each([
    ["FROM read_text('{dir}/notes.txt')", 'unknown-reader'],
    ["FROM words, LATERAL (FROM read_blob('{dir}/notes.txt'))", 'unknown-reader'],
    ['FROM parquet_metadata({lake})', 'unknown-reader'],
    ['FROM notes()', 'unknown-reader'],
    ['FROM histogram(orders, id)', 'unknown-reader'],
    ['SELECT indirect()', 'macro-not-inlined'],
    ["FROM query('FROM ord' || lower('ERS'))", 'macro-not-inlined'],
    ['EXECUTE stored', 'unsupported-statement'],
    ['CALL one(21)', 'unsupported-statement'],
    ["COPY words FROM '{dir}/notes.txt'", 'unsupported-statement'],
    ["COPY orders TO '{dir}/all.txt'", 'unsupported-statement'],
    ['SUMMARIZE orders', expect.not.stringMatching('no-lake')],
    ['TABLE orders', expect.not.stringMatching('no-lake')],
    ['FROM of_words()', 'no-lake'],
    [
      "SELECT extract(year FROM make_date(2030, 1, 1)) FROM range(1), words WHERE word IN ('a.b', lower('c'))",
      'no-lake',
    ],
    ["UPDATE words SET word = 'b'", 'no-lake'],
  ])('%s: %s', async (sql, code) => {
    await t.connection.run(sql.replace('{lake}', t.lake).replace('{dir}', t.dir));
    const { reason, scans } = t.reports.at(-1);
    expect((reason ?? scans[0].reason).code).toEqual(code);
  });
});
