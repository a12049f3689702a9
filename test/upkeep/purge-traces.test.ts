import fs from 'node:fs';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

const WHO = 'leaver@example.org';

async function lakeOf(files) {
  const dir = scratchDir();
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(`${dir}/${name}`, text);
  const holders = () =>
    fs
      .readdirSync(`${dir}/_lakeskip`, { recursive: true })
      .map((name) => `${dir}/_lakeskip/${name}`)
      .filter((path) => fs.statSync(path).isFile() && fs.readFileSync(path).includes(WHO));
  return { ...(await pair()), dir, holders };
}

test('a purge erases a line that an error message quoted, also for another source', async () => {
  const { db, dir, holders } = await lakeOf({ 'a.csv': '1,a\n', 'b.csv': `2,b\nx,${WHO}\n` });
  const [one, other] = ['*', '?'].map(
    (name) => `read_csv('${dir}/${name}.csv', columns = {id: 'INT', email: 'VARCHAR'}, auto_detect = false)`,
  );
  for (const source of [one, other]) await db.indexes.create(source, { columns: ['id'], skipUnreadable: true });
  expect(holders()).toHaveLength(2);
  expect((await db.indexes.status(other)).unpurgedEntries).toBeUndefined();
  fs.rmSync(`${dir}/b.csv`);
  expect((await db.indexes.status(other)).unpurgedEntries).toBe(1);
  await db.indexes.refresh(one, { purge: true });
  expect(holders()).toEqual([]);
});

test('a purge erases what a lake held before none of its files could be read', async () => {
  const { db, dir, holders } = await lakeOf({ 'a.json': `{"email": "${WHO}"}\n` });
  await db.indexes.create(`${dir}/*.json`, { columns: ['email'] });
  fs.writeFileSync(`${dir}/a.json`, '{"ema');
  expect(holders()).not.toEqual([]);
  await expect(db.indexes.refresh(`${dir}/*.json`, { purge: true })).rejects.toMatchObject({ code: 'unreadable-data' });
  expect(holders()).toEqual([]);
});

test.each([0, 0.5])('a purge erases the keys of a deleted JSON file, with materialize %d', async (materialize) => {
  const line = (id, key = 'stayer') => `{"id": ${id}, "votes": {"${key}": 1}}\n`;
  const files = { 'a.json': line(1, WHO), 'b.json': line(2), 'c.json': line(3), 'd.json': line(4) };
  const { db, dir, holders, check } = await lakeOf(files);
  const [one, other] = [`read_json('${dir}/*.json', union_by_name = true)`, `read_json('${dir}/*.json')`];
  for (const source of [one, other]) await db.indexes.create(source, { columns: ['id'], materialize });
  fs.rmSync(`${dir}/a.json`);
  fs.writeFileSync(`${dir}/e.json`, line(5));
  await db.indexes.refresh(other);
  await db.indexes.vacuum(other);
  expect(holders()).not.toEqual([]);
  expect(await db.indexes.refresh(one, { purge: true })).toMatchObject({ staleFiles: 0, warnings: [] });
  expect(holders()).toEqual([]);
  const { rows, opened } = await check(`FROM ${one} WHERE id = 3`);
  expect([rows.length, opened.filter((name) => name.endsWith('.json') && name !== 'c.json')]).toEqual([1, []]);
});
