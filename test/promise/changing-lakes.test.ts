import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { Engine } from '../../duckdb/engine.ts';
import { placeFiles } from '../../indexes/lookup/placement.ts';
import { Lister } from '../../lake/listing/lister.ts';
import { parsePatterns } from '../../lake/paths/pattern.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

/** Longer than a tick of the file clock, so that folder times are trusted. */
const settle = () => sleep(30);

afterEach(() => jest.restoreAllMocks());

/** By a rename, as `immutable` requires. */
function put(file, draft = `${path.dirname(file)}/draft`) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(draft, '');
  fs.renameSync(draft, file);
}

/** Checks a listing against DuckDB's glob and the files' identities, and tells what it took to make it. */
async function checkedListing(engine, lister, glob) {
  const [stats, queries] = [jest.spyOn(fs, 'statSync'), jest.spyOn(engine, 'rows')];
  const { listing, confirm } = await lister.list(parsePatterns([glob]));
  const { files } = !confirm || (await confirm()) ? listing : (await lister.list(parsePatterns([glob]), true)).listing;
  const cost = { stats: stats.mock.calls.length, globs: queries.mock.calls.length };
  jest.restoreAllMocks();
  const expected = (await engine.rows(`FROM glob('${glob}')`)).flat().map((file) => {
    const { ino, ctimeMs } = fs.statSync(file);
    return `${file} ${ino} ${ctimeMs}`;
  });
  expect(files.map((file) => `${file.path} ${file.inode} ${file.changed}`).join('\n')).toBe(expected.join('\n'));
  return cost;
}

test("a listing that is put together from its folders has the order of DuckDB's glob", async () => {
  const engine = new Engine(await createInstance());
  const folder = fc.constantFrom('a', 'a', 'b', 'a-b', 'a0', '.h', 'B', '[a]', '\u{1F600}', '\uFF21');
  const file = fc.constantFrom('a.csv', 'm.csv', 'z.csv', '.x.csv', '\u{1F600}.csv', '\uFF21.csv');
  const change = fc.tuple(fc.array(folder, { maxLength: 2 }), file, fc.constantFrom('put', 'put', 'put', 'remove'));
  let foretold = 0;
  const holds = async (changes) => {
    const dir = scratchDir();
    const listers = [new Lister(engine, 'strict'), new Lister(engine, 'immutable')];
    for (const [folders, name, kind] of changes) {
      if (kind === 'put') put([dir, 'lake', ...folders, name].join('/'));
      else fs.rmSync([dir, 'lake', ...folders.slice(0, 1)].join('/'), { recursive: true, force: true });
      await settle();
      for (const glob of ['**/*.csv', '*/*.csv', '*/*/*.csv', '**/a/*', '*/m.csv'])
        for (const lister of listers)
          foretold += Number((await checkedListing(engine, lister, `${dir}/lake/${glob}`)).globs === 0);
    }
  };
  await fc.assert(fc.asyncProperty(fc.array(change, { minLength: 12, maxLength: 12 }), holds), {
    seed: Number(process.env.LISTING_SEED ?? 1),
    numRuns: Number(process.env.LISTING_RUNS ?? 3),
    endOnFailure: true,
  });
  expect(foretold).toBeGreaterThan(50);
});

test('under immutable, a new file or partition costs a look at its own folder', async () => {
  const [engine, dir] = [new Engine(await createInstance()), scratchDir()];
  for (let file = 0; file < 200; file++) put(`${dir}/day=${file % 10}/${file}.csv`);
  const lister = new Lister(engine, 'immutable');
  await settle();
  await checkedListing(engine, lister, `${dir}/*/*.csv`);
  for (const file of ['day=3/new.csv', 'day=3/13.csv', 'day=10/new.csv']) {
    put(`${dir}/${file}`);
    await settle();
    const { stats, globs } = await checkedListing(engine, lister, `${dir}/*/*.csv`);
    expect([globs, stats < 50]).toEqual([0, true]);
  }
});

(process.platform === 'linux' ? test : test.skip)('a large folder is followed through every change', async () => {
  const [engine, top] = [new Engine(await createInstance()), scratchDir()];
  const dir = `${top}/lake`;
  const fill = () => {
    fs.mkdirSync(dir);
    for (let file = 0; file < 2010; file++) fs.writeFileSync(`${dir}/f${file}.csv`, '');
  };
  fill();
  const lister = new Lister(engine, 'immutable');
  const isQuickAfter = async (change) => {
    change();
    return (await checkedListing(engine, lister, `${dir}/**/*.csv`)).stats < 50;
  };
  expect(await isQuickAfter(() => undefined)).toBe(false);
  await isQuickAfter(() => put(`${dir}/first.csv`));
  for (const change of [
    () => put(`${dir}/f1000a.csv`),
    () => put(`${dir}/f7.csv`, `${top}/draft`),
    () => fs.renameSync(`${dir}/f8.csv`, `${dir}/f9.csv`),
    () => fs.rmSync(`${dir}/f0.csv`),
    () => ['a.csv', 'z.csv', 'z.txt', 'zz/below.csv'].map((name) => put(`${dir}/${name}`)),
    () => fs.rmSync(`${dir}/zz`, { recursive: true }),
  ])
    expect([String(change), await isQuickAfter(change)]).toEqual([String(change), true]);

  const floodAndReplace = () => {
    fs.writeFileSync(`${dir}/t0`, '');
    for (let step = 0; step < 21_000; step++) fs.renameSync(`${dir}/t${step}`, `${dir}/t${step + 1}`);
    put(`${dir}/f11.csv`);
  };
  const replaceFolder = () => {
    fs.rmSync(dir, { recursive: true });
    fill();
  };
  for (const change of [floodAndReplace, replaceFolder]) {
    expect(await isQuickAfter(change)).toBe(false);
    expect(await isQuickAfter(() => put(`${dir}/f12.csv`))).toBe(true);
  }
  await isQuickAfter(() => fs.symlinkSync(`${dir}/f1.csv`, `${dir}/link.csv`));
});

test('a segment that remembers a listing places its files as a new one does', () => {
  const fileOf = (number, changed = 1) => {
    const key = `/lake/${number}`;
    return { path: key, key, size: 1, modified: 1, changed, inode: number };
  };
  const segmentOf = (files) => {
    const column = (name) => files.map((file) => file[name]);
    const table = Object.fromEntries(['size', 'modified', 'changed', 'inode'].map((name) => [name, column(name)]));
    return { home: { base: '/lake' }, files: { ...table, path: column('inode').map(String) } };
  };
  const edit = fc.tuple(fc.nat(1500), fc.constantFrom(0, 1, 300), fc.constantFrom('none', 'new', 'same', 'changed'));
  const holds = (edits) => {
    let files = Array.from({ length: 1500 }, (_, number) => fileOf(number));
    const segments = [segmentOf(files.toReversed()), segmentOf(files.slice(200, 1400)), segmentOf([fileOf(9000)])];
    for (const [step, [place, count, added]] of edits.entries()) {
      const old = files.slice(place, place + count);
      const replacements = {
        none: [],
        new: [fileOf(9000 + step)],
        same: old.map((file) => ({ ...file })),
        changed: old.map(({ inode }) => fileOf(inode, 2)),
      };
      files = files.toSpliced(place, count, ...replacements[added]);
      const fresh = segments.map((segment) => ({ ...segment }));
      expect(JSON.stringify(placeFiles({ files }, segments))).toBe(JSON.stringify(placeFiles({ files }, fresh)));
    }
  };
  fc.assert(fc.property(fc.array(edit, { minLength: 6 }), holds), { seed: 1, numRuns: 10 });
});

test.each([
  [['7', '8', '20240101', '20240132', '999999999999999999']],
  [['7', '8', '9999999999999999999']],
  [['2024-02-28', '2024-02-29', '1000-01-01']],
  [['2024-02-28', '2024-02-30']],
  [['2024-02-28', '2024-13-01']],
  [['2024-02-28', '2025']],
  [['10', '11', '1x']],
])('the partitions %j have the type that DuckDB gives them', async (values) => {
  const { plain, db, check } = await pair();
  const dir = scratchDir();
  for (const [number, value] of values.entries())
    await writeLake(plain, `${dir}/p=${value}`, { count: 1, select: `i + 100 * ${number} AS k` });
  await db.indexes.create(`${dir}/*/*.parquet`, { columns: ['k'] });
  expect((await check(`FROM '${dir}/*/*.parquet' WHERE k = 5`)).scan.keptFiles).toBe(1);
});

test('folders that DuckDB passes over stop neither upkeep nor skipping', async () => {
  const [{ plain }, dir] = [await pair(), scratchDir()];
  for (const folder of ['open', 'shut', 'unentered/below'])
    await writeLake(plain, `${dir}/${folder}`, { count: 3, select: 'i AS k' });
  fs.copyFileSync(`${dir}/open/f000.parquet`, `${dir}/unentered/f000.parquet`);
  fs.symlinkSync('loop', `${dir}/loop`);
  // Root reads every folder, so a process of its own gives up that right once its modules are loaded.
  const script = `
    import fs from 'node:fs';
    import { DuckDBInstance } from '@duckdb/node-api';
    import { wrap } from './dist/index.js';
    const dir = process.argv[1];
    const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
    if (process.getuid() === 0) {
      for (const folder of ['', '/open', '/shut', '/unentered']) fs.chownSync(dir + folder, 65534, 65534);
      process.setuid(65534);
    }
    fs.chmodSync(dir + '/shut', 0o000);
    fs.chmodSync(dir + '/unentered', 0o400);
    let kept;
    const db = wrap(instance, { strategy: 'tightest', onQuery: ({ scans }) => (kept = scans[0].keptFiles) });
    await db.indexes.create(dir, { columns: ['k'] });
    fs.copyFileSync(dir + '/open/f001.parquet', dir + '/open/f003.parquet');
    const { totalFiles, staleFiles, warnings } = await db.indexes.refresh(dir);
    await db.indexes.vacuum(dir);
    const answers = [];
    for (const handle of [instance, db]) {
      const sql = "SELECT k::INT FROM '" + dir + "/**/*.parquet' WHERE k = 5";
      answers.push((await (await handle.connect()).runAndReadAll(sql)).getRows());
    }
    for (const folder of ['/shut', '/unentered']) fs.chmodSync(dir + folder, 0o700);
    console.log(JSON.stringify({ totalFiles, staleFiles, warnings, answers, kept }));`;
  const seen = JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', script, dir]));
  expect(seen).toEqual({ totalFiles: 4, staleFiles: 0, warnings: [], answers: [[[5]], [[5]]], kept: 1 });
});
