import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';
import { liveLake, SMALL_RUNS } from './support.ts';

const CLI = 'dist/cli/main.js';
const ROWS = 200;
const FILES = 12;
const name = (file) => `f${String(file).padStart(2, '0')}.parquet`;

/** `spread` is unique and scattered. `heavy` has one value in most rows and `sparse` is mostly NULL, so both fill many slices. */
const SELECT = `i AS id, i * 7919 % 10007 AS spread, if(i % 10 = 0, i, -1) AS heavy, if(i % 7 = 0, i % 500, NULL) AS sparse,
  repeat('x', 70) || (i * 31 % 1009) AS long, md5(i::VARCHAR) AS token, [i % 901, 1000 + i] AS codes, (i - 999) / 8 AS score,
  'city ' || i // 300 AS city, 'note <' || i || '>' AS note`;

async function lakeOfRuns(columns, limits = SMALL_RUNS) {
  const both = await pair({ limits });
  const dir = scratchDir();
  const glob = `${dir}/*.parquet`;
  const put = (file, first = file * ROWS) =>
    both.plain.run(`COPY (SELECT ${SELECT} FROM range(${first}, ${first + ROWS}) t(i)) TO '${dir}/${name(file)}'`);
  for (let file = 0; file < FILES; file++) await put(file);
  const status = await both.db.indexes.create(glob, { columns });
  const stored = (ending) =>
    fs
      .readdirSync(`${dir}/_lakeskip`, { recursive: true })
      .filter((path) => path.endsWith(ending))
      .map((path) => `${dir}/_lakeskip/${path}`);
  /** Asserts the answer, and that exactly the files with matches were opened. */
  const expectTight = async (filter) => {
    const matching = await both.plain.runAndReadAll(
      `SELECT DISTINCT parse_filename(filename) FROM '${glob}' WHERE ${filter} ORDER BY 1`,
    );
    const { opened } = await both.check(`FROM '${glob}' WHERE ${filter}`);
    const wanted = matching.getRows().flat();
    // With no match, one file may be opened for its columns.
    if (wanted.length === 0) expect(opened.length).toBeLessThanOrEqual(1);
    else expect([filter, opened.toSorted()]).toEqual([filter, wanted]);
  };
  return { ...both, dir, glob, put, status, stored, expectTight };
}

const CASES = [
  ['rows', 'spread', ['spread = 7919', 'spread IN (0, 5831, 10006)', 'spread BETWEEN 5000 AND 5012', 'spread = -5']],
  ['rows', 'heavy', ['heavy = 1230', 'heavy = -1', 'heavy > 2300']],
  ['rows', 'sparse', ['sparse = 7', 'sparse IS NULL', 'sparse = 499 OR sparse = 0']],
  ['rows', 'long', ["long = repeat('x', 70) || 31", "long > repeat('x', 70) || 998"]],
  ['rows', 'score', ['score = -0.125', 'score BETWEEN -1 AND 1']],
  ['rows', 'codes', ['list_contains(codes, 900)', 'list_contains(codes, 2500)']],
  ['hash', 'token', ["token = md5('1234')", "token IN (md5('0'), md5('2399'), 'none')"]],
  ['files', 'city', ["city = 'city 3'", "city >= 'city 7'"]],
  ['files', 'token', ["token = md5('1234')"]],
  ['ranges', 'id', ['id = 1234', 'id BETWEEN 190 AND 410']],
  ['substring', 'note', ["note LIKE '%<1234>%'"]],
];

describe.each(CASES)('a run of a %s index on %s', (kind, column, filters) => {
  test('finds exactly the matching files, also after files have come, changed and gone', async () => {
    const lake = await lakeOfRuns([{ column, kind }]);
    expect(lake.status).toMatchObject({ segments: 1, rows: FILES * ROWS, staleFiles: 0, garbageBytes: 0 });
    for (const filter of filters) await lake.expectTight(filter);

    for (const file of [1, 2, 9]) fs.rmSync(`${lake.dir}/${name(file)}`);
    await lake.put(5, 20 * ROWS);
    await lake.put(30, ROWS);
    expect(await lake.db.indexes.refresh(lake.glob)).toMatchObject({ segments: 1, rows: 10 * ROWS, staleFiles: 0 });
    for (const filter of filters) await lake.expectTight(filter);
  });
});

describe.each(['hash', 'files'])('a %s index of a huge lake', (kind) => {
  const widths = ({ stored }) =>
    stored('.lsk-segment').map(
      (path) => JSON.parse(fs.readFileSync(path, 'utf8').split('\n')[1]).indexes[0].tuning.bits,
    );

  test.each([
    [2 ** 30, 36],
    [10 ** 10, 40],
  ])('with %i rows has hashes of %i bits', async (lakeRows, bits) => {
    const lake = await lakeOfRuns([{ column: 'token', kind }], { segmentRows: 1200, lakeRows });
    expect(widths(lake)).toEqual([bits]);
    const [[highest]] = (
      await lake.plain.runAndReadAll(`SELECT max(v) FROM read_parquet('${lake.dir}/**/*.lsk-part')`)
    ).getRows();
    expect(Math.ceil(Math.log2(Number(highest)))).toBe(bits);
    for (const id of [0, 77, 1234, 2399]) await lake.expectTight(`token = md5('${id}')`);
    const all = Array.from({ length: 600 }, (_, id) => `'${createHash('md5').update(String(id)).digest('hex')}'`);
    expect((await lake.check(`FROM '${lake.glob}' WHERE token IN (${all})`)).opened).toHaveLength(3);
  });

  test('keeps narrow hashes until the lake is far too large for them, and is then built again', async () => {
    const lake = await lakeOfRuns([{ column: 'token', kind }], {});
    const refreshAs = async (lakeRows) => {
      const { indexes } = (await pair({ limits: { lakeRows } })).db;
      await indexes.refresh(lake.glob);
      await indexes.vacuum(lake.glob);
      return widths(lake).toSorted();
    };
    await lake.put(12);
    expect(await refreshAs(2 ** 29 + 1)).toEqual([36, undefined]);
    await lake.expectTight("token IN (md5('5'), md5('2500'))");
    expect(await refreshAs(2 ** 31)).toEqual([36]);
    await lake.expectTight("token IN (md5('5'), md5('2500'))");
  });
});

describe('a run with pages', () => {
  let lake;
  beforeAll(async () => {
    lake = await lakeOfRuns(['spread', 'heavy', 'id']);
  });

  test('has a root of two levels', () => {
    expect(lake.stored('.lsk-root')).toHaveLength(3);
    expect(lake.stored('.lsk-page').length).toBeGreaterThan(9);
  });

  test('serves the first rows in an order', async () => {
    const { opened } = await lake.check(`FROM '${lake.glob}' ORDER BY id DESC LIMIT 3`, undefined, true);
    expect(opened).toEqual([name(FILES - 1)]);
  });

  test('a later clause reads only the parts that have ids in what is left', async () => {
    const partsRead = async (filter) => {
      const fresh = await pair();
      const sql = `FROM '${lake.glob}' WHERE ${filter}`;
      const opened = new Set();
      const { openSync } = fs;
      const spy = jest.spyOn(fs, 'openSync').mockImplementation((path, ...rest) => {
        if (/\/1-[\d-]+\.lsk-part$/.test(path)) opened.add(path);
        return openSync(path, ...rest);
      });
      await fresh.connection.run(sql).finally(() => spy.mockRestore());
      return opened.size;
    };
    await lake.expectTight('id BETWEEN 1205 AND 1215 AND heavy = -1');
    expect(await partsRead('heavy = -1')).toBeGreaterThan(20);
    expect(await partsRead('id BETWEEN 1205 AND 1215 AND heavy = -1')).toBeLessThanOrEqual(2);
  });

  test('a damaged page costs only speed, and refresh repairs it', async () => {
    for (const page of lake.stored('.lsk-page')) fs.writeFileSync(page, 'damaged');
    const fresh = await pair({ limits: SMALL_RUNS });
    const { rows, opened, report } = await fresh.check(`FROM '${lake.glob}' WHERE spread = 7919`);
    expect([rows.length, opened.length]).toEqual([1, FILES]);
    expect(JSON.stringify(report)).toContain('damaged-index');
    expect(await fresh.db.indexes.refresh(lake.glob)).toMatchObject({ segments: 1, staleFiles: 0, warnings: [] });
    await lake.expectTight('spread = 7919');
  });
});

test('merges are tiered, so many refreshes leave few segments and seldom rewrite the large one', async () => {
  const both = await pair();
  const dir = scratchDir();
  const glob = `${dir}/*.parquet`;
  const put = (file, first, rows) =>
    both.plain.run(`COPY (SELECT i AS id FROM range(${first}, ${first + rows}) t(i)) TO '${dir}/${name(file)}'`);
  await put(0, 0, 2_000_000);
  await both.db.indexes.create(glob, { columns: ['id'] });
  const [large] = fs.readdirSync(`${dir}/_lakeskip/data`);
  for (let file = 1; file <= 16; file++) {
    await put(file, 2_000_000 + file * 20_000, 20_000);
    expect((await both.db.indexes.refresh(glob)).segments).toBeLessThanOrEqual(3);
  }
  await both.db.indexes.vacuum(glob);
  expect(fs.readdirSync(`${dir}/_lakeskip/data/${large}`)).not.toEqual([]);
  expect((await both.check(`FROM '${glob}' WHERE id = 2140005`)).opened).toEqual([name(7)]);
});

test('dropping a column while a merge is due removes its entries', async () => {
  const lake = await lakeOfRuns(['spread', 'token'], {});
  for (let file = 0; file < FILES / 2; file++) fs.rmSync(`${lake.dir}/${name(file)}`);
  await lake.db.indexes.drop(lake.glob, { columns: ['spread'] });
  expect(await lake.db.indexes.status(lake.glob)).toMatchObject({ staleFiles: 0, columns: [{ column: 'token' }] });
  expect(lake.stored('.lsk-root')).toHaveLength(1);
  await lake.expectTight("token = md5('2000')");
});

test('a refresh whose merge another process has done builds on nothing that is gone', async () => {
  const lake = await liveLake(0);
  const put = (file, rows) =>
    lake.plain.run(`COPY (SELECT ${file * 100_000} + i AS id FROM range(${rows}) t(i)) TO '${lake.file(file)}'`);
  await put(0, 40_000);
  await lake.indexes.create(lake.glob, { columns: ['id'] });
  await put(1, 100);
  await lake.indexes.refresh(lake.glob);
  fs.rmSync(lake.file(1));
  await put(2, 20_000);
  const other = (command) =>
    execFileSync(process.execPath, ['--import', path.resolve('test/cli/other-duckdb.mjs'), CLI, command, lake.glob], {
      stdio: 'pipe',
    });
  let overtaken;
  const onProgress = ({ phase }) => {
    if (phase === 'merge') overtaken ??= ['refresh', 'vacuum'].map(other);
  };
  expect(await lake.indexes.refresh(lake.glob, { onProgress })).toMatchObject({ segments: 1, warnings: [] });
  expect(overtaken).toHaveLength(2);
  expect((await lake.query('id = 200005')).files).toEqual([2]);
});

test('parts are sorted even where DuckDB need not keep the order of rows', async () => {
  const lake = await liveLake(0);
  await lake.plain.run(`COPY (SELECT i AS id FROM range(600000) t(i)) TO '${lake.file(0)}'`);
  const db = wrap(await createInstance({ preserve_insertion_order: 'false', threads: '4' }));
  await db.indexes.create(lake.glob, { columns: ['id', { column: 'id', kind: 'hash' }] });
  const unsorted = await lake.plain.runAndReadAll(
    `FROM (SELECT v, lag(v) OVER (PARTITION BY filename ORDER BY file_row_number) AS before
     FROM read_parquet('${lake.home}/data/*/*.lsk-part')) WHERE v < before`,
  );
  expect(unsorted.getRows()).toEqual([]);
});
