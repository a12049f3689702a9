import fs from 'node:fs';
import { FORMAT_VERSION } from '../../indexes/storage/format.ts';
import { seal, uniqueName } from '../../lake/stores/sealed.ts';
import { scratchDir } from '../support/lake.ts';
import { expectRun, expectSound, liveLake, probe, TINY_RUNS, WITH_COPY } from './support.ts';

const HARM = {
  deleted: (path) => fs.rmSync(path),
  truncated: (path) => fs.truncateSync(path, fs.statSync(path).size >> 1),
  'given a flipped byte'(path) {
    const bytes = fs.readFileSync(path);
    bytes[bytes.length >> 1] ^= 1;
    fs.writeFileSync(path, bytes);
  },
};

test.each(Object.keys(HARM))('any index file may be %s', async (harm) => {
  const lake = await liveLake();
  await lake.indexes.create(lake.glob, WITH_COPY);
  await lake.indexes.vacuum(lake.glob);
  const [restore, data, paths] = [lake.snapshot(), lake.dataState(), lake.indexFiles()];
  const endings = new Set(paths.map((path) => path.split('.lsk-')[1]));
  expect(endings).toEqual(new Set(['definition', 'segment', 'root', 'part', 'rows', 'values']));
  for (const path of paths) {
    HARM[harm](path);
    const warnings = (await probe(lake)).flatMap(({ scan }) => scan.warnings);
    const { indexes } = await lake.open();
    const status = await indexes.status(lake.glob);
    // A deleted descriptor leaves no trace but its files being stale, and a segment repeats its definition.
    if (harm !== 'deleted' || path.includes('/data/')) {
      expect(status.warnings).toEqual([expect.stringContaining(path)]);
      expect(warnings).toContainEqual(expect.objectContaining({ code: 'damaged-index' }));
    }
    if (harm !== 'deleted' || !path.endsWith('definition')) expect(status.advice[0]).toMatch(/^lakeskip refresh/);
    await indexes.refresh(lake.glob);
    await expectSound(lake);
    expect(await lake.copiedFiles()).toEqual([0, 1, 2, 3, 4, 5]);
    restore();
  }
  expect(lake.dataState()).toEqual(data);
});

test('any file of a run may be harmed', async () => {
  const lake = await liveLake(6, TINY_RUNS);
  await lake.indexes.create(lake.glob, { columns: ['id'] });
  expectRun(lake);
  const [restore, harms] = [lake.snapshot(), Object.values(HARM)];
  const idsOf = (files) => files.flatMap((file) => Array.from({ length: 20 }, (_, row) => file + 100 * row));
  const paths = lake.indexFiles().filter((name) => name.includes('/data/'));
  for (const [number, path] of paths.entries()) {
    harms[number % harms.length](path);
    const { indexes, query } = await lake.open();
    // Between them, the two ask for every key.
    const results = [await query(`id IN (${idsOf([0, 2, 4])})`), await query(`id IN (${idsOf([1, 3, 5])})`)];
    expect(results.flatMap(({ scan }) => scan.warnings)).toContainEqual(
      expect.objectContaining({ code: 'damaged-index' }),
    );
    expect((await indexes.status(lake.glob)).warnings).toEqual([expect.stringContaining(path)]);
    await indexes.refresh(lake.glob);
    await expectSound(lake);
    restore();
  }
});

test.each(Object.keys(HARM))('a part that is %s during a merge goes into no run', async (harm) => {
  const lake = await liveLake(6, TINY_RUNS);
  await lake.indexes.create(lake.glob, { columns: ['id'] });
  // It holds the highest keys, so the slices before it are stored first.
  const part = lake.indexFiles('part').at(-1);
  await lake.put(6);
  const onProgress = ({ phase, done }) => phase === 'merge' && done === 0 && HARM[harm](part);
  expect(await lake.indexes.refresh(lake.glob, { onProgress })).toMatchObject({
    garbageBytes: 0,
    warnings: [expect.stringContaining(part)],
  });
  expect(lake.indexFiles('segment')).toHaveLength(2);
  expect((await (await lake.open()).query('id = 1905')).rows).toBe(1);
  expect(await lake.indexes.refresh(lake.glob)).toMatchObject({ segments: 1 });
  await expectSound(lake);
  expect((await lake.query('id = 1905')).files).toEqual([5]);
});

test('a part that is damaged after it was checked is checked again', async () => {
  const lake = await liveLake();
  await lake.indexes.create(lake.glob, { columns: ['id'] });
  await new Promise((resolve) => setTimeout(resolve, 50));
  expect((await lake.query('id = 303')).files).toEqual([3]);
  HARM['given a flipped byte'](lake.indexFiles('part')[0]);
  expect((await lake.query('id = 304')).scan.warnings).toMatchObject([{ code: 'damaged-index' }]);
});

test("a newer version's files are reported, not used and never removed", async () => {
  const lake = await liveLake();
  await lake.indexes.create(lake.glob, { columns: ['id'] });
  const id = uniqueName();
  const newer = [`${lake.home}/catalog/${id}.lsk-segment`, `${lake.home}/data/${id}/0-0.lsk-part`];
  fs.mkdirSync(`${lake.home}/data/${id}`);
  for (const path of newer) fs.writeFileSync(path, seal('segment', FORMAT_VERSION + 1, { id }));
  expect(await lake.query('id = 303')).toMatchObject({ files: [3], scan: { warnings: [{ code: 'index-too-new' }] } });
  await lake.put(6);
  expect(await lake.indexes.refresh(lake.glob)).toMatchObject({
    staleFiles: 0,
    warnings: [expect.stringContaining(`format version ${FORMAT_VERSION + 1}`)],
  });
  await lake.indexes.vacuum(lake.glob, { graceMs: 0 });
  await lake.indexes.drop(lake.glob);
  expect(lake.indexFiles()).toEqual(expect.arrayContaining(newer));
  expect((await lake.query('id = 303')).scan.reason.code).toBe('index-too-new');
});

test.each([
  ...['replaced', 'deleted', 'half written'].map((change) => ({ change, shape: 'a segment', creation: WITH_COPY })),
  { change: 'replaced', shape: 'a run', creation: { columns: ['id'] }, limits: TINY_RUNS },
])('a data file may be $change at any point of the build of $shape', async ({ change, creation, limits }) => {
  const lake = await liveLake(6, limits);
  const spare = scratchDir();
  await lake.put(4, 7004, `${spare}/new`);
  fs.copyFileSync(lake.file(4), `${spare}/old`);
  let steps = 1;
  for (let at = 0; at < steps; at++) {
    fs.rmSync(lake.home, { recursive: true, force: true });
    fs.copyFileSync(`${spare}/old`, lake.file(4));
    let step = 0;
    const onProgress = () => {
      if (step++ !== at) return;
      if (change === 'replaced') fs.copyFileSync(`${spare}/new`, lake.file(4));
      else HARM[change === 'deleted' ? 'deleted' : 'truncated'](lake.file(4));
    };
    await lake.indexes.create(lake.glob, { ...creation, onProgress });
    steps = step;
    if (change === 'half written') fs.copyFileSync(`${spare}/new`, lake.file(4));
    expect((await lake.query('id = 7104')).rows).toBe(change === 'deleted' ? 0 : 1);
    await probe(lake);
    await lake.indexes.refresh(lake.glob);
    await expectSound(lake);
  }
  expect(steps).toBeGreaterThan(3);
});

describe('bad input leaves no index', () => {
  const fails = async (lake, source, columns, code, message, indexes = lake.indexes) => {
    await expect(indexes.create(source, { columns })).rejects.toMatchObject({
      name: 'LakeskipError',
      code,
      message: expect.stringContaining(message),
    });
    expect(fs.existsSync(lake.home) && fs.statSync(lake.home).isDirectory()).toBe(false);
  };

  test('a mistyped column, or an empty glob', async () => {
    const lake = await liveLake(2);
    await fails(lake, lake.glob, ['id', 'tga'], 'bad-input', 'tga');
    await fails(lake, `${lake.dir}/x*.parquet`, ['id'], 'bad-input', 'no files match');
    await expect(lake.indexes.refresh(lake.glob)).rejects.toThrow('has no index');
  });

  test.each([0, 3])('unreadable file %d', async (number) => {
    const lake = await liveLake();
    HARM.truncated(lake.file(number));
    await fails(lake, lake.glob, ['id'], 'unreadable-data', lake.file(number));
  });

  test('a CSV file that does not fit the types of the first ones', async () => {
    const lake = await liveLake(2);
    const path = (file) => `${lake.dir}/t${10 + file}.csv`;
    for (let file = 0; file < 12; file++) fs.writeFileSync(path(file), `id,v\n${file},${file < 11 ? 5 : 'N/A'}\n`);
    await fails(lake, `${lake.dir}/*.csv`, ['id', 'v'], 'unreadable-data', `cannot read ${path(11)}`);
  });

  test('a folder that cannot be written', async () => {
    const lake = await liveLake(2);
    // Unlike a permission, a file in the folder's place stops root too.
    fs.writeFileSync(lake.home, 'mine');
    await fails(lake, lake.glob, ['id'], 'storage', 'indexDir');
    await fails(lake, lake.glob, ['id'], 'storage', lake.home, (await lake.open({ indexDir: lake.home })).indexes);
    expect(fs.readFileSync(lake.home, 'utf8')).toBe('mine');
  });

  test('a failed addition keeps the index that was there', async () => {
    const lake = await liveLake();
    await lake.indexes.create(lake.glob, { columns: ['id'] });
    const before = lake.indexFiles();
    fs.writeFileSync(lake.file(6), 'not Parquet');
    await expect(lake.indexes.create(lake.glob, { columns: ['tag'] })).rejects.toThrow(lake.file(6));
    expect(lake.indexFiles()).toEqual(before);
    await expect(lake.indexes.refresh(lake.glob)).rejects.toThrow(lake.file(6));
    expect(lake.indexFiles()).toEqual([...before, expect.stringMatching(/\.lsk-unreadable$/)]);
  });
});
