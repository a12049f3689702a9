import fs from 'node:fs';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

/** 40 files of one row, which is past DuckDB's usual sample. The last brings a key, a field and a type of its own. */
async function driftingLake({ options = 'union_by_name = true', day = '2024-03-01', folder = () => '' } = {}) {
  const both = await pair();
  const dir = scratchDir();
  const write = (id, more = {}) => {
    fs.mkdirSync(`${dir}/${folder(id)}`, { recursive: true });
    const row = { id, day, at: '2024-03-01T10:00:00Z', size: id, who: { name: `n${id}` }, ...more };
    fs.writeFileSync(`${dir}/${folder(id)}f${String(id).padStart(2, '0')}.json`, `${JSON.stringify(row)}\n`);
  };
  for (let id = 0; id < 39; id++) write(id);
  write(39, { size: 0.5, who: { name: 'n39', "it's": true }, 'late key': [1] });
  const source = `read_json('${dir}/**/*.json', ${options})`;
  const status = await both.db.indexes.create(source, { columns: ['id', 'who.name'] });
  return { ...both, dir, source, status, write };
}

test.each(['union_by_name = true', 'maximum_sample_files = -1'])(
  'with %s, one file is read with the columns of all',
  async (options) => {
    const { check, source } = await driftingLake({ options });
    const { opened, rows } = await check(`FROM ${source} WHERE who.name = 'n7'`);
    expect([opened, rows.length]).toEqual([['f07.json'], 1]);
    expect(await check(`FROM ${source} WHERE id = 99`)).toMatchObject({ opened: ['f00.json'], rows: [] });
    expect((await check(`FROM ${source} ORDER BY id DESC LIMIT 1`)).opened).toEqual(['f39.json']);
  },
);

test('partitions and file names keep their places', async () => {
  const options = 'union_by_name = true, filename = true';
  const { check, source } = await driftingLake({ options, folder: (id) => `part=${id < 39 ? id % 2 : 'x'}/` });
  expect((await check(`FROM ${source} WHERE id = 7`)).opened).toEqual(['f07.json']);
});

test('a new file brings its keys and types, and is read beside the match', async () => {
  const { check, db, source, write } = await driftingLake();
  const sql = `FROM ${source} WHERE id = 7`;
  write(40, { later: 'x', at: 'noon' });
  expect((await check(sql)).scan.keptFiles).toBe(2);
  expect((await db.indexes.refresh(source)).warnings).toEqual([]);
  expect((await check(sql)).opened).toEqual(['f07.json']);
});

test('dates that only a sample explains keep one file of each shape, until their format is given', async () => {
  const guessed = await driftingLake({ day: '13-02-2024' });
  const { opened, scan } = await guessed.check(`FROM ${guessed.source} WHERE id = 7`);
  expect([opened, scan.keptForSchema.files]).toEqual([['f00.json', 'f07.json', 'f39.json'], 2]);

  const given = await driftingLake({ day: '13-02-2024', options: "union_by_name = true, dateformat = '%d-%m-%Y'" });
  expect((await given.check(`FROM ${given.source} WHERE id = 7`)).opened).toEqual(['f07.json']);
});

test('a session that folds names skips nothing, as it would fold the keys too', async () => {
  const { both, check, db, source, write } = await driftingLake();
  write(40, { who: { userId: 3 } });
  await db.indexes.refresh(source);
  await both('SET preserve_identifier_case = false');
  const { rows, scan } = await check(`SELECT who FROM ${source} WHERE id = 40`);
  expect([rows, scan.reason.code]).toEqual([[expect.stringContaining("'userId': 3")], 'parser-setting']);
});

test.each([[3], [[]], [{ x: null }]])(
  'a key that differs only in case, with the value %j, keeps every file for the schema',
  async (value) => {
    const { check, db, source, write } = await driftingLake();
    write(40, { SIZE: value });
    expect(await db.indexes.refresh(source)).toMatchObject({ staleFiles: 0, warnings: [] });
    const { rows, scan } = await check(`FROM ${source} WHERE id = 40`);
    expect([rows.length, scan.reason.code, scan.keptForSchema.files]).toEqual([1, 'kept-for-schema', 40]);
  },
);

test('columns that the query names itself are left as they are', async () => {
  const options = "union_by_name = true, columns = {id: 'INTEGER', who: 'STRUCT(name VARCHAR)'}";
  const { check, source } = await driftingLake({ options });
  expect((await check(`FROM ${source} WHERE id = 7`)).opened).toEqual(['f07.json']);
});

test('lines that are not all objects give one column, and leave the lake unindexed', async () => {
  const { check, db } = await pair();
  const dir = scratchDir();
  for (const [file, line] of ['{"json": 1}', '2', '{"json": 3}'].entries())
    fs.writeFileSync(`${dir}/${file}.json`, line);
  const source = `read_json('${dir}/*.json', union_by_name = true)`;
  expect((await db.indexes.create(source, { columns: ['json'] })).warnings).toEqual([
    expect.stringContaining('one column'),
  ]);
  expect((await check(`FROM ${source} WHERE json ->> 'json' = '3'`)).rows).toHaveLength(1);
});
