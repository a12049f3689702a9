import fs from 'node:fs';
import { statusHtml } from '../../display/index.ts';
import { scratchDir, writeLake } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

const SHAPE = { count: 3, select: 'i AS k, i * 2 AS j' };
const grow = (folder, ending) => fs.copyFileSync(`${folder}/f001.${ending}`, `${folder}/f900.${ending}`);

/** Two indexes in the top folder, one far below it, and one that lies above its own lake. */
async function manyLakes(options = {}) {
  const both = await pair(options);
  const dir = `${scratchDir()}/top`;
  const sources = [
    await writeLake(both.plain, dir, SHAPE),
    `read_csv('${await writeLake(both.plain, dir, { ...SHAPE, format: 'csv' })}', delim = ',', header = true)`,
    await writeLake(both.plain, `${dir}/a/b`, SHAPE),
    `read_parquet('${dir}/c/**')`,
  ];
  await writeLake(both.plain, `${dir}/c`, SHAPE);
  for (const source of sources) await both.db.indexes.create(source, { columns: ['k'] });
  for (const folder of ['', '/a/b', '/c']) grow(dir + folder, 'parquet');
  grow(dir, 'csv');
  const stale = () => Promise.all(sources.map(async (source) => (await both.db.indexes.status(source)).staleFiles));
  return { ...both, indexes: both.db.indexes, dir, stale };
}

test.each(['beside the data', 'in indexDir'])('a folder stands for all its indexes %s', async (place) => {
  const { indexes, dir, stale, check } = await manyLakes(place === 'in indexDir' ? { indexDir: scratchDir() } : {});
  fs.symlinkSync(dir, `${dir}/a/loop`);
  const status = await indexes.status(dir);
  expect(status).toMatchObject({ source: dir, totalFiles: 16, staleFiles: 4, advice: [`lakeskip refresh '${dir}'`] });
  expect(status.sources.map(({ staleFiles }) => staleFiles)).toEqual([1, 1, 1, 1]);
  expect(status.columns).toEqual([{ column: 'k', kind: 'rows', bytes: expect.any(Number) }]);
  for (const shown of [String(status), statusHtml(status)]) expect(shown).toMatch(/a\/b.*4 sources in all/s);

  await indexes.refresh(`${dir}/c`);
  expect(await stale()).toEqual([1, 1, 1, 0]);
  const { garbageBytes, staleFiles } = await indexes.refresh(dir);
  expect([staleFiles, ...(await stale())]).toEqual([0, 0, 0, 0, 0]);
  expect(garbageBytes).toBeGreaterThan(0);
  expect((await indexes.vacuum(dir)).removedBytes).toBe(garbageBytes);
  expect((await check(`FROM '${dir}/a/b/*.parquet' WHERE k = 6`)).opened).toEqual(['f000.parquet']);
});

test('a source that fails stops no other, and a watcher finds an index that is built later', async () => {
  const { indexes, dir, stale, plain } = await manyLakes();
  fs.writeFileSync(`${dir}/f901.parquet`, 'junk');
  fs.mkdirSync(`${dir}/broken/_lakeskip/catalog`, { recursive: true });
  fs.writeFileSync(`${dir}/broken/_lakeskip/catalog/000000000-000000000000.lsk-definition`, 'junk');
  await expect(indexes.refresh(dir)).rejects.toThrow(/broken has no readable index.*\n.*f901\.parquet/s);
  expect((await stale()).slice(1)).toEqual([0, 0, 0]);
  expect((await indexes.status(dir)).warnings).toContainEqual(expect.stringContaining('broken has no readable'));

  let onStatus = () => undefined;
  const errors = [];
  const watcher = indexes.watch(dir, {
    intervalMs: 5,
    onStatus: (status) => onStatus(status),
    onError: (error) => errors.push(error),
  });
  await indexes.create(await writeLake(plain, `${dir}/late`, SHAPE), { columns: ['k'] });
  grow(`${dir}/late`, 'parquet');
  const isCaughtUp = ({ source, totalFiles, staleFiles }) => /late/.test(source) && totalFiles === 4 && !staleFiles;
  await new Promise((resolve) => {
    onStatus = ({ sources }) => sources.some(isCaughtUp) && resolve();
  });
  await watcher.stop();
  expect(errors.at(-1).message).toContain('f901.parquet');
});

test('a stored source is found again whatever its options and the name of its folder', async () => {
  const { db, plain, check } = await pair();
  const top = scratchDir();
  await writeLake(plain, `${top}/plain`, { ...SHAPE, format: 'csv' });
  const dir = `${top}/it's [a] $&*?`;
  fs.renameSync(`${top}/plain`, dir);
  fs.symlinkSync(dir, `${top}/link`);
  const sources = [
    String.raw`columns = {k: 'INTEGER', 'a "b''': 'DOUBLE'}, header = true, escape = '\', sep = chr(44)`,
    "sample_size = -1, nullstr = ['', 'N/A'], all_varchar = false, compression = uncompressed, types = [BIGINT]",
  ].map((options) => `read_csv('${top}/link/*.csv', ${options})`);
  for (const source of sources) await db.indexes.create(source, { columns: ['k'] });
  grow(dir, 'csv');
  const status = await db.indexes.refresh(top);
  expect(status).toMatchObject({ totalFiles: 8, staleFiles: 0, warnings: [] });
  for (const { source, indexBytes } of status.sources)
    expect(await db.indexes.status(source)).toMatchObject({ indexBytes });
  // A file may be opened both through the link and by its real path.
  for (const source of sources)
    expect(new Set((await check(`FROM ${source} WHERE k = 6`)).opened)).toEqual(new Set(['f000.csv']));
});

test('the status of one source says how far its index lags', async () => {
  const { db, plain } = await pair();
  const dir = scratchDir();
  await writeLake(plain, dir, SHAPE);
  expect(await db.indexes.status(dir)).not.toHaveProperty('lag');
  await db.indexes.create(dir, { columns: ['k'] });
  grow(dir, 'parquet');
  fs.utimesSync(`${dir}/f900.parquet`, 1, 1);
  const { ctimeMs, size } = fs.statSync(`${dir}/f900.parquet`);
  const status = await db.indexes.status(dir);
  expect(status.lag).toEqual({ since: new Date(ctimeMs).toISOString(), bytes: size });
  expect(status).not.toHaveProperty('sources');
  expect(String(status)).toMatch(/lag +\d+ seconds?, \d+ B/);
  const lag = { since: new Date(Date.now() - 3.5 * 3_600_000).toISOString(), bytes: 2000 };
  expect(statusHtml({ ...status, lag })).toContain('<th>lag</th><td>3 hours, 2.0 kB</td>');
  expect(await db.indexes.refresh(dir)).not.toHaveProperty('lag');
});
