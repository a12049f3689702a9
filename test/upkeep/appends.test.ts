import fs from 'node:fs';
import { CSV, jsonLine, linesOf, splitLake } from '../support/splits.ts';

/** Refreshes, and says for each scan that staged entries whether it read the data file or a copy of some of its bytes. */
async function refresh({ db, instance, lake, file }) {
  const log = await instance.connect();
  await log.run("CALL enable_logging(['FileSystem', 'QueryLog'], storage = 'memory'); CALL truncate_duckdb_logs()");
  const { rows, staleFiles } = await db.indexes.refresh(lake);
  const staging = await log.runAndReadAll(
    "SELECT message FROM duckdb_logs WHERE type = 'QueryLog' AND starts_with(message, 'CREATE TEMP TABLE staged')",
  );
  log.closeSync();
  expect(staleFiles).toBe(0);
  return { rows, staged: staging.getRows().map(([sql]) => (sql.includes(file) ? 'file' : 'stretch')) };
}

// DuckDB looks at the start of a changed file for its columns, so until the refresh `opened` does not tell what was read.

test.each([
  ['a.csv', CSV, linesOf(400, 500)],
  ['unclosed.csv', CSV.trimEnd(), `\n${linesOf(400, 500).trimEnd()}`],
  ['a.jsonl', linesOf(0, 400, jsonLine), linesOf(400, 500, jsonLine)],
])('%s keeps its splits when it is appended to, and a refresh indexes only the new rows', async (name, start, more) => {
  const lake = await splitLake({ [name]: start }, { columns: ['id', { column: 'day', kind: 'files' }] });
  fs.appendFileSync(lake.file, more);
  expect(await lake.ask('id IN (7, 450)')).toMatchObject({ rows: 2, splits: 2 });
  expect(await lake.ask('id = 9999')).toMatchObject({ rows: 0, splits: 1 });
  expect(await lake.ask('id >= 0')).toMatchObject({ rows: 500, splits: undefined });

  expect(await refresh(lake)).toEqual({ rows: 500, staged: ['stretch'] });
  expect(await lake.ask('id IN (7, 300, 450)')).toEqual({ rows: 3, opened: [], splits: 3 });
  expect(await lake.ask('id BETWEEN 380 AND 420')).toMatchObject({ rows: 41, opened: [] });
});

test('a file that was also edited is read whole, and indexed again', async () => {
  const lake = await splitLake({ 'a.csv': CSV });
  fs.writeFileSync(lake.file, CSV.replace('\n200,', '\n777,') + linesOf(400, 410));
  expect(await lake.ask('id = 777')).toEqual({ rows: 1, opened: ['a.csv'], splits: undefined });
  expect(await refresh(lake)).toEqual({ rows: 410, staged: ['file'] });
  expect(await lake.ask('id = 777')).toEqual({ rows: 1, opened: [], splits: 1 });
});

test('new bytes that go on with the last line change its value', async () => {
  const lake = await splitLake({ 'a.csv': `word,id\n${linesOf(0, 400, (id) => `w${id},${id}\n`).trimEnd()}` });
  fs.appendFileSync(lake.file, '9\nlate,400\n');
  for (const refreshes of [false, true]) {
    if (refreshes) expect(await refresh(lake)).toEqual({ rows: 401, staged: ['file'] });
    expect([await lake.ask('id = 3999'), await lake.ask('id = 399')]).toMatchObject([
      { rows: 1, splits: 1 },
      { rows: 0 },
    ]);
  }
});

test('new lines that change what DuckDB detects end the use of the old splits', async () => {
  const lake = await splitLake({ 'a.csv': CSV });
  fs.appendFileSync(lake.file, '400,"two\nlines",2024-03-10\n');
  expect(await lake.ask('id IN (7, 400)')).toEqual({ rows: 2, opened: ['a.csv'], splits: undefined });
  await refresh(lake);
  expect(await lake.ask('id IN (7, 400)')).toEqual({ rows: 2, opened: [], splits: 2 });
});

test('the dates of a long JSON Lines file are checked in its new lines, without a reading of the old ones', async () => {
  const from = "read_json('{dir}/a.jsonl', sample_size = 100)";
  const lake = await splitLake({ 'a.jsonl': linesOf(0, 6000, jsonLine) }, { from, limits: { splitBytes: 8192 } });
  const log = await lake.instance.connect();
  await log.run("CALL enable_logging(['FileSystem', 'QueryLog'], storage = 'memory')");
  fs.appendFileSync(lake.file, linesOf(6000, 6010, jsonLine));
  expect(await lake.ask('id IN (4000, 6005)')).toMatchObject({ rows: 2, splits: 2 });
  const profiled = await log.runAndReadAll(
    "SELECT contains(message, 'a.jsonl') FROM duckdb_logs WHERE type = 'QueryLog' AND starts_with(message, 'SELECT json_group_structure')",
  );
  log.closeSync();
  expect(profiled.getRows()).toEqual([[false]]);
});

test.each([
  ['dates that only the ordinary cast reads', { 'a.csv': CSV }, '900,w,infinity\n901,w,epoch\n'],
  [
    'values in columns that a later file has in another order',
    {
      'b.csv': `id,y,x\n${linesOf(400, 800, (id) => `${id},,\n`)}`,
      'a.csv': `id,x,y\n${linesOf(0, 400, (id) => `${id},x,y\n`)}`,
    },
    '900,why,ex\n',
  ],
  ['an object over two lines', { 'a.json': `\n${linesOf(0, 400, jsonLine)}` }, '{"id":900,\n"word":"x"}\n'],
])('%s may be appended, also for a statement that cannot run again', async (_, files, appended) => {
  const t = await splitLake(files, { from: `'{dir}/*.${Object.keys(files)[0].split('.')[1]}'` });
  fs.appendFileSync(t.file, appended);
  await t.both('BEGIN');
  expect((await t.ask('id >= 900')).rows).toBeGreaterThan(0);
  await t.both('COMMIT');
  await t.db.indexes.refresh(t.lake);
  expect((await t.ask('id >= 900')).rows).toBeGreaterThan(0);
});

test('a refresh that a writer overtakes leaves the old splits in use', async () => {
  const t = await splitLake({ 'a.csv': CSV });
  let next = 400;
  const append = () => fs.appendFileSync(t.file, linesOf(next, ++next));
  append();
  expect(await t.db.indexes.refresh(t.lake, { onProgress: append })).toMatchObject({ staleFiles: 1 });
  expect(await t.ask('id = 5')).toMatchObject({ rows: 1, splits: 2 });
});
