import fs from 'node:fs';
import { DuckDBConnection } from '@duckdb/node-api';
import { localStore } from '../../lake/stores/local-store.ts';
import { CASES } from './cases.ts';
import { points, setUp } from './support.ts';

afterEach(() => jest.restoreAllMocks());

async function staleView() {
  const lake = await setUp();
  const [definition, oracle] = CASES['every aggregate in L2 on reals'](`'${lake.dir}/a/*.parquet'`);
  const create = `CREATE OR REPLACE ARRAY VIEW v WITH (chunk_points = 10) AS ${definition}`;
  for (const file of [0, 1]) await lake.write(`a/${file}.parquet`, points(file, 80));
  await lake.run(create);
  await lake.write('a/2.parquet', points(2, 20, { size: 5 }));
  await lake.run('REFRESH ARRAY VIEW v');
  await lake.write('a/3.parquet', points(3, 40, { x: 10 }));
  fs.rmSync(`${lake.dir}/a/2.parquet`);
  const files = (ending) =>
    fs
      .readdirSync(`${lake.viewDir}/v`)
      .filter((file) => file.endsWith(ending))
      .sort()
      .map((file) => `${lake.viewDir}/v/${file}`);
  const expectRecovers = async () => {
    const run = lake.open();
    await lake.expectSame(await run('FROM v'), oracle);
    await run('REFRESH ARRAY VIEW v');
    const read = await lake.open()('FROM v');
    expect(read.reports).toMatchObject([{ stale: false }]);
    await lake.expectSame(read, oracle);
  };
  return { ...lake, create, oracle, files, expectRecovers };
}

/** Runs a statement in a process that dies at its `step`th SQL statement, write or removal: nothing after it happens. */
async function dieAt(step, open, sql) {
  let steps = 0;
  let died;
  const death = new Promise((resolve) => {
    died = () => resolve('died');
  });
  const mortal = (work) => {
    if (++steps <= step) return work();
    died();
    return new Promise(() => {});
  };
  const store = {
    ...localStore,
    write: (path, bytes) => mortal(() => localStore.write(path, bytes)),
    async remove(paths, root) {
      for (const path of paths) await mortal(() => localStore.remove([path], root));
    },
  };
  const { run } = DuckDBConnection.prototype;
  const spy = jest.spyOn(DuckDBConnection.prototype, 'run').mockImplementation(function (text, ...rest) {
    const work = () => run.call(this, text, ...rest);
    return /^(CREATE TEMP|COPY)/.test(text) ? mortal(work) : work();
  });
  const outcome = await Promise.race([open({ stores: { of: () => store } })(sql), death]);
  spy.mockRestore();
  return outcome === 'died';
}

test.each(['REFRESH ARRAY VIEW v', 'create', 'DROP ARRAY VIEW v'])(
  'a kill at any step of %s leaves a right view or none',
  async (statement) => {
    const lake = await staleView();
    fs.cpSync(lake.viewDir, `${lake.dir}/saved`, { recursive: true });
    let step = 0;
    for (let died = true; died; step++) {
      fs.rmSync(lake.viewDir, { recursive: true, force: true });
      fs.cpSync(`${lake.dir}/saved`, lake.viewDir, { recursive: true });
      died = await dieAt(step, lake.open, statement === 'create' ? lake.create : statement);
      if (statement.startsWith('DROP') && (await lake.open()('SHOW ARRAY VIEWS')).rows.length === 0) {
        await expect(lake.open()('FROM v')).rejects.toThrow('v does not exist');
        await lake.open()(lake.create);
      }
      await lake.expectRecovers();
    }
    expect(step).toBeGreaterThan(4);
  },
);

test.each([
  ['is missing', (path) => fs.rmSync(path)],
  ['is cut short', (path) => fs.truncateSync(path, 50)],
  [
    'has a flipped bit',
    (path) =>
      fs.writeFileSync(
        path,
        fs.readFileSync(path).map((byte, at) => (at === 40 ? byte ^ 1 : byte)),
      ),
  ],
])('a part that %s is computed again', async (_, damage) => {
  const lake = await staleView();
  await lake.run('REFRESH ARRAY VIEW v');
  damage(lake.files('chunks').at(-1));
  expect((await lake.run('FROM v')).reports[0].summary).toContain('1 part damaged');
  await lake.expectRecovers();
});

test('the version before stands in for a torn descriptor, and a newer format is refused', async () => {
  const lake = await staleView();
  fs.truncateSync(lake.files('view').at(-1), 100);
  await lake.expectRecovers();
  const newest = lake.files('view').at(-1);
  fs.writeFileSync(newest, fs.readFileSync(newest, 'utf8').replace('lakeskip view 1', 'lakeskip view 2'));
  await expect(lake.run('FROM v')).rejects.toThrow('newer lakeskip');
  for (const path of lake.files('view')) fs.truncateSync(path, 0);
  await expect(lake.run('FROM v')).rejects.toThrow('is damaged');
  await lake.run(lake.create);
  await lake.expectRecovers();
});

test('an unreadable file fails the refresh and loses nothing', async () => {
  const lake = await staleView();
  const before = lake.files('');
  fs.writeFileSync(`${lake.dir}/a/9.parquet`, 'half a file');
  await expect(lake.run('REFRESH ARRAY VIEW v')).rejects.toMatchObject({
    code: 'unreadable-data',
    message: expect.stringContaining('9.parquet'),
  });
  await expect(lake.run('REFRESH ARRAY VIEW v', { signal: AbortSignal.abort() })).rejects.toMatchObject({
    name: 'AbortError',
  });
  expect(lake.files('')).toEqual(before);
  fs.rmSync(`${lake.dir}/a/9.parquet`);
  await lake.expectRecovers();
});

test('a file that changes in the middle of a refresh is read again', async () => {
  const lake = await staleView();
  await lake.write('other.parquet', points(8, 80, { x: 5 }));
  const { run } = DuckDBConnection.prototype;
  jest.spyOn(DuckDBConnection.prototype, 'run').mockImplementation(function (sql, ...rest) {
    if (sql.startsWith('CREATE TEMP') && fs.existsSync(`${lake.dir}/other.parquet`)) {
      fs.renameSync(`${lake.dir}/other.parquet`, `${lake.dir}/a/1.parquet`);
    }
    return run.call(this, sql, ...rest);
  });
  expect((await lake.run('REFRESH ARRAY VIEW v')).rows).toMatchObject([{ files_changed: 1n }]);
  await lake.expectRecovers();
});

test('two writers at once only waste work, and replaced parts go after a while', async () => {
  const lake = await staleView();
  await Promise.all([lake.open(), lake.open()].map((run) => run('REFRESH ARRAY VIEW v')));
  await lake.expectRecovers();
  const old = lake.files('chunks');
  await lake.write('a/4.parquet', points(4, 5, { x: 900 }));
  const now = Date.now;
  jest.spyOn(Date, 'now').mockImplementation(() => now() + 2 * 86_400_000);
  const { rows } = await lake.run('REFRESH ARRAY VIEW v');
  expect(lake.files('chunks')).toHaveLength(Number(rows[0].parts));
  expect(old.length).toBeGreaterThan(Number(rows[0].parts));
  await lake.expectRecovers();
});
