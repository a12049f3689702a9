import fs from 'node:fs';
import { writeLake } from '../support/lake.ts';
import { cli, json, output, smallLake, start } from './spawn.ts';

const kinds = ({ columns }) => Object.fromEntries(columns.map(({ column, kind }) => [column, kind]));

test('an index is built, extended, refreshed, dropped and vacuumed, and the data stays', async () => {
  const { dir, glob, addFile } = await smallLake();
  expect(await output(['index', glob, '--columns', 'id:rows'])).toMatch(/id +rows/);
  expect(kinds(await json(['index', glob, '-c', 'name:hash']))).toEqual({ id: 'rows', name: 'hash' });

  await addFile(8, 5000);
  expect(await json(['status', glob])).toMatchObject({ totalFiles: 9, staleFiles: 1 });
  expect(await json(['refresh', glob])).toMatchObject({ totalFiles: 9, staleFiles: 0 });

  expect(kinds(await json(['drop', glob, '--columns', 'name']))).toEqual({ id: 'rows' });
  const { garbageBytes } = await json(['status', glob]);
  expect(await json(['vacuum', glob, '--grace', '0'])).toMatchObject({ removedBytes: garbageBytes });
  expect(await json(['drop', glob])).toMatchObject({ columns: [], indexBytes: 0 });
  expect(fs.readdirSync(`${dir}/lake`).filter((name) => name.endsWith('.parquet'))).toHaveLength(9);
});

test('with no columns, the choices are printed with their reasons', async () => {
  const { glob } = await smallLake();
  const lines = (await output(['index', glob, '--budget', '500%'])).split('\n');
  expect(lines[0]).toMatch(/^column +index +why$/);
  const chosen = lines.slice(1, 4).map((line) => /^(\w+) +(?:none|rows|hash|files|ranges) +\S/.exec(line)?.[1]);
  expect(chosen.sort()).toEqual(['half', 'id', 'name']);
});

test('--index-dir leaves the lake as it was, and queries find the index there', async () => {
  const { dir, glob, file } = await smallLake();
  const elsewhere = ['--index-dir', `${dir}/elsewhere`];
  await output(['index', glob, '-c', 'id', ...elsewhere]);
  expect(fs.readdirSync(`${dir}/lake`)).toHaveLength(8);
  const files = await output(['files', `FROM '${glob}' WHERE id = 43`, '--strategy', 'tightest', ...elsewhere]);
  expect(files).toBe(`${file(3)}\n`);
});

test('refresh --watch indexes new files, outlives a broken one, and ends cleanly on Ctrl-C', async () => {
  const { dir, glob, file, addFile } = await smallLake();
  await output(['index', glob, '-c', 'id']);
  const watcher = start(['refresh', glob, '--watch', '--interval', '50ms', '--json']);
  try {
    await watcher.until('stdout', /"totalFiles":8/);
    fs.writeFileSync(file(8), 'not yet Parquet');
    await watcher.until('stderr', /f008\.parquet.*will try again/s);
    await addFile(8, 5000);
    await watcher.until('stdout', /"totalFiles":9,"staleFiles":0/);
  } finally {
    watcher.child.kill('SIGINT');
  }
  expect((await watcher.finished).code).toBe(0);
  expect(await json(['status', `${dir}/lake`])).toMatchObject({ totalFiles: 9, staleFiles: 0 });
});

test('Ctrl-C stops a build, and a later one succeeds', async () => {
  const { dir, connection } = await smallLake();
  const glob = await writeLake(connection, `${dir}/large`, { rows: 1_000_000, select: 'md5(i::VARCHAR) AS id' });
  fs.writeFileSync(`${dir}/init.sql`, `COPY (SELECT 1) TO '${dir}/started.csv'`);
  const build = start(['index', glob, '-c', 'id:substring', '--init', `${dir}/init.sql`]);
  while (!fs.existsSync(`${dir}/started.csv`)) await new Promise((resolve) => setTimeout(resolve, 10));
  build.child.kill('SIGINT');
  expect(await build.finished).toMatchObject({ code: 130, stdout: '', stderr: 'lakeskip: interrupted\n' });
  expect(await json(['index', glob, '-c', 'id:hash'])).toMatchObject({ staleFiles: 0, rows: 1_000_000 });
});

test.each([
  ['a mistyped column', (glob) => ['index', glob, '-c', 'nmae'], /nmae/],
  ['an unknown kind', (glob) => ['index', glob, '-c', 'id:btree'], /id:btree.*kinds of index are rows, hash/],
  ['an empty glob', (glob) => ['index', `${glob}.none`, '-c', 'id'], /\.none/],
  ['a refresh with no index', (glob) => ['refresh', glob], /index/],
  ['a bad budget', (glob) => ['index', glob, '--budget', 'lots'], /lots.*10%/],
  ['a glob that the shell expanded', (glob) => ['index', glob, glob], /too many arguments/],
  ['a missing init file', (glob) => ['status', glob, '--init', 'absent.sql'], /absent\.sql/],
  ['an unknown setting', (glob) => ['status', glob, '--config', 'no_such_setting=1'], /no_such_setting/],
])('%s gets one line, and leaves no index', async (_, args, message) => {
  const { dir, glob } = await smallLake();
  const { code, stdout, stderr } = await cli(args(glob));
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(message);
  expect(stderr.trimEnd().split('\n')).toHaveLength(1);
  expect(fs.readdirSync(`${dir}/lake`)).toHaveLength(8);
});

test('a part of an indexed lake is told of that index, and the index can be dropped after the data', async () => {
  const { dir, glob, file } = await smallLake();
  await output(['index', glob, '-c', 'id']);
  expect((await json(['status', `${dir}/lake/f00[01].parquet`])).warnings).toEqual([expect.stringContaining(glob)]);
  for (let number = 0; number < 8; number++) fs.rmSync(file(number));
  expect(await json(['drop', glob])).toMatchObject({ columns: [], indexBytes: 0 });
  expect(fs.readdirSync(`${dir}/lake`)).toEqual([]);
});

test('a mistyped column, an empty glob and an unquoted one are named as such', async () => {
  const { dir, glob, file } = await smallLake();
  await output(['index', glob, '-c', 'id']);
  for (const [args, message] of [
    [['explain', `FROM '${glob}' WHERE idd = 1`], /"idd" not found/],
    [['files', `FROM '${dir}/none/*.parquet' WHERE id = 1`], /No files found/],
    [['status', file(0), file(1)], /in quotes/],
  ])
    expect(await cli(args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});
