import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { wrap } from '../../index.ts';
import { connectWithDefaults } from '../support/defaults.ts';
import { contentOf, createInstance, scratchDir, watchOpens } from '../support/lake.ts';

/** One index, and a copy of the rows tagged 'rare'. */
export const WITH_COPY = { columns: ['id', 'tag'], materialize: 0.1 };

/** Gives a lake of a few thousand rows the shape of a huge one: many segments, merged in many slices, under pages. */
export const SMALL_RUNS = { segmentRows: 400, sliceEntries: 500, partEntries: 64, rootBuckets: 16, pageParts: 4 };

/** The same for a `liveLake`: two segments, merged in three slices or so. */
export const TINY_RUNS = { segmentRows: 60, sliceEntries: 64, partEntries: 32, rootBuckets: 4, pageParts: 2 };

/** A run with a copy may be no larger than a built segment, so here only a refresh makes one. */
export const TINY_COPIED_RUNS = { ...TINY_RUNS, segmentRows: 1000, sliceEntries: 128 };

let shared;

/** The instance that a test file's lakes share, since starting one takes longer than most tests. */
async function duckdb() {
  if (!shared) {
    const instance = await createInstance({ enable_external_file_cache: 'false' });
    // What the cache reads in the background must not show among the files that a test counts.
    const unwatched = await createInstance({ enable_external_file_cache: 'false' });
    shared = { instance, unwatched, plain: await instance.connect(), opens: await watchOpens(instance) };
  }
  return shared;
}

/** File `f` holds the ids that end in `f`, from `f` to 1900 + `f`. The first row of each file is tagged 'rare'. */
export async function liveLake(count = 6, limits = undefined) {
  const { instance, unwatched, plain, opens } = await duckdb();
  const dir = `${scratchDir()}/lake`;
  fs.mkdirSync(dir);
  const file = (number) => `${dir}/f${String(number).padStart(2, '0')}.parquet`;
  const put = async (number, first = number, target = file(number)) => {
    const select = `${first} + 100 * i AS id, if(i = 0, 'rare', 'common') AS tag, 'from ${number}' AS note`;
    await plain.run(
      `COPY (SELECT ${select} FROM range(20) t(i)) TO '${target}' (FORMAT parquet, COMPRESSION uncompressed)`,
    );
  };
  for (let number = 0; number < count; number++) await put(number);
  const glob = `${dir}/*.parquet`;
  const home = `${dir}/_lakeskip`;
  const numbers = (paths) => paths.map((name) => Number(/(\d+)\.parquet$/.exec(name)?.[1]));

  /** A wrapper that has cached nothing. */
  const open = async (options = {}) => {
    const reports = [];
    const onQuery = (report) => reports.push(report);
    const db = wrap(instance, { cache: false, strategy: 'tightest', limits, onQuery, ...options });
    const connection = await db.connect();
    const byDefault = await connectWithDefaults(unwatched, options);
    /** Checks the answer against plain DuckDB's, also under the default options, and tells which files were opened. */
    const query = async (filter, from = glob) => {
      const sql = `FROM '${from}' WHERE ${filter}`;
      const { value, opened } = await opens(() => connection.runAndReadAll(sql));
      const expected = contentOf(await plain.runAndReadAll(sql));
      expect(contentOf(value)).toEqual(expected);
      const usual = contentOf(await byDefault.runAndReadAll(sql));
      expect({ withDefaultOptions: usual }).toEqual({ withDefaultOptions: expected });
      return { rows: value.currentRowCount, files: numbers(opened), scan: reports.at(-1).scans[0] };
    };
    return { indexes: db.indexes, connection, query };
  };
  const indexFiles = (ending = '') =>
    (fs.existsSync(home) ? fs.readdirSync(home, { recursive: true }) : [])
      .filter((name) => name.includes('.lsk-') && name.endsWith(ending))
      .map((name) => `${home}/${name}`)
      .sort();

  return {
    ...{ dir, glob, home, file, put, open, plain, indexFiles, limits },
    ...(await open()),
    /** The data files that some work opens. */
    opensOf: async (work) => numbers((await opens(work)).opened),
    /** Changes if any data file is written, touched, moved or deleted. */
    dataState: () =>
      fs
        .readdirSync(dir)
        .filter((name) => name !== '_lakeskip')
        .map((name) => [name, fs.statSync(`${dir}/${name}`).ctimeMs]),
    /** Returns a function that puts the index back as it is now. */
    snapshot() {
      const saved = indexFiles().map((name) => [name, fs.readFileSync(name)]);
      return () => {
        fs.rmSync(home, { recursive: true, force: true });
        for (const [name, bytes] of saved) {
          fs.mkdirSync(path.dirname(name), { recursive: true });
          fs.writeFileSync(name, bytes);
        }
      };
    },
    /** The data files of which a copy on disk has rows. */
    async copiedFiles() {
      const copies = indexFiles().filter((name) => name.includes('.lsk-rows'));
      if (copies.length === 0) return [];
      const read = await plain.runAndReadAll(
        `SELECT DISTINCT note[6:]::INT FROM read_parquet(['${copies.join("', '")}']) ORDER BY 1`,
      );
      return read.getRows().flat();
    },
  };
}

/** Uses every index and the copy, in a new wrapper, and returns what each query did. */
export async function probe(lake) {
  const { query, connection } = await lake.open();
  const results = [await query('id = 303'), await query("tag = 'rare'"), await query("tag = 'common' AND id = 504")];
  connection.closeSync();
  return results;
}

/** The index is whole and current, and after a vacuum the folder holds nothing else. */
export async function expectSound(lake) {
  await lake.indexes.vacuum(lake.glob, { graceMs: 0 });
  const status = await lake.indexes.status(lake.glob);
  expect(status).toMatchObject({ staleFiles: 0, garbageBytes: 0, warnings: [], advice: [] });
  const stored = lake.indexFiles().filter((name) => !name.endsWith('definition'));
  expect(stored.reduce((total, name) => total + fs.statSync(name).size, 0)).toBe(status.indexBytes);
  expect((await lake.query('id = 303')).files).toEqual([3]);
}

/** The index has a run that was merged in several slices, and that has pages. */
export function expectRun(lake) {
  // The parts of a run are named after their index, their slice and their place in it.
  expect(lake.indexFiles('/0-1-0.lsk-part')).not.toEqual([]);
  expect(lake.indexFiles('page').length).toBeGreaterThan(1);
}

function workerCall(job) {
  const args = ['--import', path.resolve('test/cli/other-duckdb.mjs'), 'test/upkeep/worker.mjs', JSON.stringify(job)];
  return [process.execPath, args, { env: { ...process.env, TMPDIR: scratchDir() } }];
}

/** Runs worker.mjs, on the built package. */
export async function inProcess(job) {
  const child = spawn(...workerCall(job));
  const [stderr, [code, signal]] = await Promise.all([child.stderr.toArray(), once(child, 'close')]);
  return signal ?? (code === 0 ? 'done' : stderr.join(''));
}

/** As `inProcess`, but this process stands still meanwhile, so a test can choose the very moment. */
export function inProcessNow(job) {
  const { status, signal, stderr } = spawnSync(...workerCall(job));
  return signal ?? (status === 0 ? 'done' : String(stderr));
}
