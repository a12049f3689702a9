import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { seal, uniqueName } from '../../lake/stores/sealed.ts';
import { checkTree } from '../../sql/check-tree.ts';
import { literal } from '../../sql/expr.ts';
import { readerOf } from '../../sql/reader.ts';
import { parseTree } from '../../sql/tree.ts';
import { createInstance, scratchDir } from '../support/lake.ts';
import { indexedLake } from '../support/skipping.ts';
import { filesIn, rewrite } from './documents.ts';

describe('the parse tree', () => {
  const sql = `WITH c AS (FROM t UNION ALL FROM u) SELECT DISTINCT a::INT, f(b) FROM c LEFT JOIN d USING (a)
    WHERE a IN (1, 2) AND b > (SELECT 1) GROUP BY a HAVING a QUALIFY rank() OVER () = 1 ORDER BY a DESC LIMIT 3`;
  let json;
  beforeAll(async () => {
    const connection = await (await createInstance()).connect();
    json = (await connection.runAndReadAll(`SELECT json_serialize_sql('${sql}', skip_null := true)`)).getRows()[0][0];
  });
  const refusalOf = (text) => {
    try {
      return checkTree(parseTree(text));
    } catch (error) {
      return error.reason;
    }
  };

  test('is accepted as DuckDB gives it', () => expect(refusalOf(json)).toBeUndefined());

  test('is refused if any field is renamed', () => {
    const names = new Set(json.match(/"\w+":/g));
    expect(names.size).toBeGreaterThan(50);
    for (const name of names)
      expect([name, refusalOf(json.replaceAll(name, `"new_${name.slice(1)}`))?.code]).toEqual([name, 'unknown-syntax']);
  });

  test.each([
    ['"setop_all":true', '"setop_all":"ALL"', 'setop_all'],
    [',"setop_all":true', '', 'lacks the field setop_all'],
    ['"having":', '"skyline":1,"having":', 'unknown field skyline'],
    ['"COMPARE_IN"', '"COMPARE_AMONG"', 'COMPARE_AMONG'],
    ['"LIMIT_MODIFIER"', '"TOP_MODIFIER"', 'TOP_MODIFIER'],
    ['"DESCENDING"', '"DOWNWARD"', 'DOWNWARD'],
    ['"LEFT"', '"LEFT_OUTER"', 'LEFT_OUTER'],
  ])('is refused if %j becomes %j', (before, after, detail) => {
    expect(refusalOf(json.replace(before, after))).toMatchObject({
      code: 'unknown-syntax',
      detail: expect.stringContaining(detail),
    });
  });
});

test.each(['parquet', 'csv', 'json'])('an unknown option of the %s reader is refused', (format) => {
  const call = { kind: 'call', name: `read_${format}`, args: [literal('string', 'x'), literal('integer', '5')] };
  expect(() => readerOf(format, { ...call, labels: ['', 'max_files'] })).toThrow('the option max_files is not known');
});

describe('on a DuckDB that was not tested', () => {
  const cli = (...args) => {
    const imports = ['test/cli/other-duckdb.mjs', 'test/promise/later-duckdb.mjs'].flatMap((file) => [
      '--import',
      path.resolve(file),
    ]);
    return spawnSync(process.execPath, [...imports, 'dist/cli/main.js', ...args], { encoding: 'utf8' });
  };

  test('nothing is skipped, with one warning, unless the user goes ahead', async () => {
    const { lake } = await indexedLake({ count: 4 });
    const run = (...flags) => {
      const log = `${scratchDir()}/reports.jsonl`;
      const sql = `SELECT id FROM ${lake} WHERE k = 70`;
      const { stdout, stderr } = cli(
        'query',
        `${sql}; ${sql}`,
        '-f',
        'csv',
        '--strategy',
        'tightest',
        '--record',
        log,
        ...flags,
      );
      expect(stdout).toBe('id\n14\n');
      return {
        warnings: stderr.match(/No files are skipped/g),
        report: JSON.parse(fs.readFileSync(log, 'utf8').split('\n')[0]),
      };
    };
    expect(run()).toMatchObject({
      warnings: { length: 1 },
      report: { reason: { code: 'untested-duckdb' }, scans: [] },
    });
    expect(run('--allow-untested-duckdb')).toMatchObject({ warnings: null, report: { scans: [{ totalFiles: 4 }] } });
  });

  test('the Arrow export refuses, unless the user goes ahead', () => {
    expect(cli('query', 'SELECT 1', '-f', 'arrow')).toMatchObject({
      stdout: '',
      stderr: expect.stringContaining("reads DuckDB's memory"),
    });
    expect(cli('query', 'SELECT 1 AS one', '-f', 'arrow', '--allow-untested-duckdb')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('one'),
    });
  });
});

const ADDITIONS = {
  'a kind of index': (dir) => rewrite(dir, 'segment', ({ indexes }) => Object.assign(indexes[0], { kind: 'later' })),
  'a tuning': (dir) => rewrite(dir, 'segment', ({ indexes }) => Object.assign(indexes[0].tuning, { fold: 1 })),
  'a setting': (dir) => rewrite(dir, 'segment', ({ indexes }) => Object.assign(indexes[0].settings, { later: 'on' })),
  'a field': (dir) => rewrite(dir, 'segment', (segment) => Object.assign(segment, { runs: [] })),
  'a format': (dir) => {
    const id = uniqueName();
    const source = { format: 'orc', patterns: ['*.orc'], options: '' };
    const definition = { id, source, columns: [], materialize: 0, portable: true };
    fs.writeFileSync(`${dir}/_lakeskip/catalog/${id}.lsk-definition`, seal('definition', 1, definition));
  },
  'a kind of document': (dir) =>
    fs.writeFileSync(`${dir}/_lakeskip/catalog/${uniqueName()}.lsk-run`, seal('run', 1, {})),
};

test.each(Object.keys(ADDITIONS))('refresh and vacuum remove nothing where a later release added %s', async (what) => {
  const { dir, glob, lake, db, plain, check } = await indexedLake({ count: 4, columns: ['k'] });
  ADDITIONS[what](dir);
  const stray = `${dir}/_lakeskip/data/${uniqueName()}`;
  fs.mkdirSync(stray);
  fs.writeFileSync(`${stray}/0-0.lsk-part`, 'named only by the addition');
  const before = filesIn(`${dir}/_lakeskip`);
  await plain.run(`COPY (FROM '${dir}/f000.parquet') TO '${dir}/f004.parquet'`);
  expect(await db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, warnings: [expect.stringContaining('.lsk-')] });
  expect((await db.indexes.vacuum(glob, { graceMs: 0 })).removedFiles).toBe(0);
  expect(filesIn(`${dir}/_lakeskip`)).toMatchObject(before);
  expect((await check(`FROM ${lake} WHERE k = 70`)).opened).toEqual(['f002.parquet']);
});

test.each([{ weights: [] }, { grid: 'adaptive' }])("a later release's view with %j is left alone", async (addition) => {
  const viewDir = scratchDir();
  const { lake, connection } = await indexedLake({ count: 2, options: { viewDir } });
  await connection.run(
    `CREATE ARRAY VIEW near AS SELECT a.id, count(*) AS n FROM ${lake} a SIMILARITY JOIN ${lake} b ON a.id = b.id WITH SHAPE L1(1) GROUP BY a.id`,
  );
  rewrite(viewDir, 'view', (view) => Object.assign(view, addition));
  const before = filesIn(viewDir);
  await expect(connection.run('REFRESH ARRAY VIEW near')).rejects.toThrow('written by a newer lakeskip');
  expect(filesIn(viewDir)).toEqual(before);
});

test.each([
  ['an empty cache is', [], true],
  ["a later release's cache is not", { lessons: [] }, false],
])('%s overwritten', async (_, document, isOverwritten) => {
  const persist = `${scratchDir()}/lessons.lsk-cache`;
  const bytes = seal('cache', 1, document);
  fs.writeFileSync(persist, bytes);
  const { lake, db, check } = await indexedLake({ columns: ['grp'], options: { cache: { persist } } });
  const sql = `FROM ${lake} WHERE k = 70`;
  for (let use = 0; use < 3; use++) await check(sql);
  await db.cache.settle();
  expect((await check(sql)).opened).toEqual(['f006.parquet']);
  expect(!fs.readFileSync(persist).equals(bytes)).toBe(isOverwritten);
});
