import fs from 'node:fs';
import { tableFromIPC } from 'apache-arrow';
import { cli, json, output, smallLake, start } from './spawn.ts';

const TIGHTEST = ['--strategy', 'tightest'];
let lake;
let needle;

beforeAll(async () => {
  lake = await smallLake();
  needle = `SELECT id, name FROM '${lake.glob}' WHERE id = 43`;
  await output(['index', lake.glob, '--columns', 'id']);
});

describe('query', () => {
  test('gives the answer, and opens only the files that it needs', async () => {
    const sql = `CALL enable_logging('FileSystem', storage = 'memory');
      CREATE TABLE found AS ${needle};
      SELECT (SELECT list(name) FROM found) AS names, list(DISTINCT path ORDER BY path) AS opened
      FROM duckdb_logs_parsed('FileSystem') WHERE op = 'OPEN' AND path LIKE '%/f___.parquet'`;
    expect(await json(['query', sql, ...TIGHTEST])).toEqual([{ names: ['n43'], opened: [lake.file(3)] }]);
  });

  test('prints a table by default, from SQL on standard input', async () => {
    expect(await output(['query', '-'], { input: needle })).toMatch(/^id +name\n43 +n43\n1 row\n$/);
    expect(await output(['query', 'CREATE TABLE t (i INTEGER)'])).toBe('');
  });

  test('CSV quotes what needs it, and tells NULL from the empty string', async () => {
    const values = `FROM (VALUES ('a,"b"', 0.1::FLOAT, 1.50), (E'x\\ny', 'nan'::FLOAT, -0.05), ('', NULL, 0), (NULL, 1e30::FLOAT, 2))`;
    const csv = await output(['query', `${values} t("s,1", f, d)`, '--format', 'csv']);
    expect(csv).toBe('"s,1",f,d\n"a,""b""",0.1,1.50\n"x\ny",NaN,-0.05\n"",,0.00\n,1e+30,2.00\n');
  });

  test('JSON keeps every digit, nested values and repeated names', async () => {
    const sql = `SELECT 9007199254740993 AS n, -0.25::DECIMAL(2, 2) AS n, {'a': [0.1::FLOAT, NULL]} AS s, MAP {1: true} AS m,
      'inf'::DOUBLE AS i, DATE '2001-02-03' AS d`;
    expect(await output(['query', sql, '--json'])).toBe(
      '[{"n":9007199254740993,"n:1":-0.25,"s":{"a":[0.1,null]},"m":{"1":true},"i":"Infinity","d":"2001-02-03"}]\n',
    );
  });

  test('JSON is valid for every type, for no rows and for many', async () => {
    expect(await json(['query', 'FROM test_all_types()'])).toHaveLength(3);
    expect(await json(['query', 'SELECT 1 WHERE false'])).toEqual([]);
    expect((await json(['query', 'FROM range(5000) t(i)'])).map(({ i }) => i)).toEqual([...Array(5000).keys()]);
  });

  test('writes Arrow IPC', async () => {
    const { bytes } = await cli(['query', needle, '--format', 'arrow']);
    expect(tableFromIPC(new Uint8Array(bytes)).get(0).toJSON()).toEqual({ id: 43n, name: 'n43' });
  });

  test('runs the init file first, and records only its own statements', async () => {
    const [init, record] = [`${lake.dir}/init.sql`, `${lake.dir}/reports.jsonl`];
    fs.writeFileSync(
      init,
      `-- a; comment\nLOAD json; SET VARIABLE s = 'a;b'; CREATE TEMP VIEW v AS FROM '${lake.glob}';`,
    );
    const args = ['query', "SELECT getvariable('s') AS s FROM v WHERE id = 43", '--init', init, '--record', record];
    expect(await json([...args, ...TIGHTEST])).toEqual([{ s: 'a;b' }]);
    expect((await cli([...args, ...TIGHTEST, '--report'])).stderr).toMatch(/1 of 8 files/);
    const reports = fs.readFileSync(record, 'utf8').trimEnd().split('\n');
    expect(reports.map((line) => JSON.parse(line).scans[0].keptFiles)).toEqual([1, 1]);
  });

  test('does not run if its reports cannot be recorded', async () => {
    const sql = `COPY (SELECT 1) TO '${lake.dir}/effect.csv'`;
    const { code, stderr } = await cli(['query', sql, '--record', `${lake.dir}/absent/reports.jsonl`]);
    expect([code, fs.existsSync(`${lake.dir}/effect.csv`)]).toEqual([1, false]);
    expect(stderr).toMatch(/^lakeskip: cannot record reports: .*absent/);
  });

  test('passes settings to DuckDB, and needs no httpfs for local work under AWS variables', async () => {
    const env = { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'key', AWS_ENDPOINT_URL: 'http://127.0.0.1:9' };
    const args = ['query', "SELECT current_setting('threads') AS n", '--config', 'threads=3'];
    expect(await json(args, { env })).toEqual([{ n: 3 }]);
  });

  test("an error is DuckDB's own, about the text as written", async () => {
    const sql = `SELECT nmae FROM '${lake.glob}' WHERE id = 43`;
    const { message } = await lake.connection.run(sql).catch((error) => error);
    const failure = await cli(['query', sql, ...TIGHTEST]);
    expect(failure).toMatchObject({ code: 1, stdout: '', stderr: `lakeskip: ${message.trimEnd()}\n` });
  });

  test.each(['csv', 'json', 'arrow'])('%s output ends quietly when the pipe closes', async (format) => {
    const { child, until, finished } = start(['query', 'FROM range(2000000)', '--format', format]);
    await until('stdout', /range/);
    child.stdout.destroy();
    expect(await finished).toMatchObject({ code: 0, stderr: '' });
  });

  test('stops on SIGTERM', async () => {
    const started = `${lake.dir}/started.csv`;
    const { child, finished } = start([
      'query',
      `COPY (SELECT 1) TO '${started}'; SELECT max(hash(range)) FROM range(1e13::BIGINT)`,
    ]);
    while (!fs.existsSync(started)) await new Promise((resolve) => setTimeout(resolve, 10));
    child.kill('SIGTERM');
    expect(await finished).toMatchObject({ code: 143, stdout: '', stderr: 'lakeskip: interrupted\n' });
  });
});

test('explain prints text, JSON or a page, and executes nothing', async () => {
  const copy = `COPY (${needle}) TO '${lake.dir}/explained.csv'`;
  expect(await output(['explain', copy, ...TIGHTEST])).toMatch(/1 of 8 files/);
  expect((await json(['explain', needle, ...TIGHTEST, '--freshness', '5s'])).scans).toMatchObject([{ keptFiles: 1 }]);
  expect((await json(['explain', needle, '--strategy', 'off'])).reason.code).toBe('off');
  expect(await output(['explain', needle, '--html'])).toMatch(/^<!doctype html>/i);
  expect(fs.existsSync(`${lake.dir}/explained.csv`)).toBe(false);
});

test('files lists the coverage, and fails rather than list nothing for a lake with no index', async () => {
  for (const sql of [needle, needle.replace('id, name', 'count(*)')])
    expect(await json(['files', sql, ...TIGHTEST])).toMatchObject([{ files: [lake.file(3)] }]);
  const failure = await cli(['files', `FROM '${(await smallLake()).glob}' WHERE id = 43`]);
  expect(failure).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('no-index') });
});

describe('verify', () => {
  test('compares the answers, and gives the tight coverage and the tightness degree', async () => {
    const sql = `FROM '${lake.glob}' WHERE id IN (42, 43) AND half = 1`;
    expect(await json(['verify', sql, ...TIGHTEST])).toMatchObject({
      outcome: 'same',
      plain: { rows: 1 },
      scans: [{ totalFiles: 8, keptFiles: 2, tightFiles: [lake.file(3)], tightness: 6 / 7 }],
    });
    expect(await output(['verify', sql, ...TIGHTEST])).toMatch(
      /read 2 of 8 files; tight coverage 1 file, tightness 0.8571/,
    );
  });

  test('fails when skipping changed the answer', async () => {
    // The init file overwrites an indexed file, which breaks the assumption behind a maximum age.
    const { dir, glob, file } = await smallLake();
    await output(['index', glob, '--columns', 'id']);
    const sql = `FROM '${glob}' WHERE id = 43`;
    fs.writeFileSync(`${dir}/init.sql`, `${sql}; COPY (FROM '${file(3)}') TO '${file(5)}' (USE_TMP_FILE false)`);
    const { code, stdout } = await cli([
      'verify',
      sql,
      ...TIGHTEST,
      '--freshness',
      '1h',
      '--init',
      `${dir}/init.sql`,
      '--json',
    ]);
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'different', plain: { rows: 2 }, lakeskip: { rows: 1 } });
  });

  test('tells a query that is not deterministic from a fault', async () => {
    const { code, stdout } = await cli(['verify', `SELECT uuid() FROM '${lake.glob}' WHERE id = 43`, '--json']);
    expect([code, JSON.parse(stdout).outcome]).toEqual([1, 'unstable']);
  });

  test('refuses a statement with effects', async () => {
    const { code, stderr } = await cli(['verify', `COPY (${needle}) TO '${lake.dir}/verified.csv'`]);
    expect([code, fs.existsSync(`${lake.dir}/verified.csv`)]).toEqual([1, false]);
    expect(stderr).toMatch(/one SELECT/);
  });
});
