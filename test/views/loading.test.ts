import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';

const DIST = `${pathToFileURL('dist').href}/`;
const HOOKS = ['test/cli/other-duckdb.mjs', 'test/views/log-modules.mjs'].flatMap((file) => [
  '--import',
  pathToFileURL(file).href,
]);
const LIBRARY = ['spark/options.js', 'views/store/names.js'];
const CLI = ['advisor/dialects.js', ...LIBRARY];

let lake = '';
let viewDir = '';

beforeAll(async () => {
  const dir = scratchDir();
  viewDir = `${dir}/views`;
  lake = await writeLake(await (await createInstance()).connect(), `${dir}/lake`, { select: 'i' });
});

/** Runs Node, and gives its output and the modules of views/, spark/ and advisor/ that it loaded. */
async function runNode(...args) {
  const log = `${scratchDir()}/modules.txt`;
  const env = { ...process.env, MODULE_LOG: log, LAKESKIP_VIEW_DIR: viewDir };
  const { stdout } = await promisify(execFile)(process.execPath, [...HOOKS, ...args], { env });
  const own = fs
    .readFileSync(log, 'utf8')
    .split('\n')
    .filter((url) => url.startsWith(DIST));
  const loaded = own.map((url) => url.slice(DIST.length)).filter((file) => /^(views|spark|advisor)\//.test(file));
  return { stdout, loaded: loaded.sort() };
}

const runCli = (...args) => runNode('dist/cli/main.js', ...args, '--config', 'autoinstall_known_extensions=false');

test('the CLI loads views for a statement about them, and the advisor to advise', async () => {
  const views = await runCli(
    'query',
    `CREATE ARRAY VIEW near AS SELECT count(*) AS n FROM '${lake}' a SIMILARITY JOIN '${lake}' b ON a.i = b.i WITH SHAPE L1(1)`,
  );
  expect(views.stdout).toContain('created');
  expect(views.loaded).toContain('views/translator.js');
  expect(views.loaded.filter((file) => !file.startsWith('views/'))).toEqual([
    'advisor/dialects.js',
    'spark/options.js',
  ]);

  const log = `${scratchDir()}/log.jsonl`;
  expect((await runCli('query', `FROM '${lake}' WHERE i = 5`, '--record', log)).loaded).toEqual(CLI);
  const advice = await runCli('advise', log);
  expect(advice.loaded).toContain('advisor/advise.js');
  expect(advice.loaded.filter((file) => !file.startsWith('advisor/'))).toEqual(LIBRARY);
});

test('wrapping, indexing and querying load neither views, Spark nor the advisor', async () => {
  const program = `
    import { DuckDBInstance } from '@duckdb/node-api';
    import { wrap } from '${DIST}index.js';
    const lake = process.argv[1];
    const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
    const onQuery = ({ scans }) => console.log('files', scans[0].files.length);
    const db = wrap(instance, { strategy: 'tightest', viewEngine: 'spark', onQuery });
    await db.indexes.create(lake, { columns: ['i'] });
    const connection = await db.connect();
    const reader = await connection.runAndReadAll("FROM '" + lake + "' WHERE i = 8");
    console.log('rows', reader.getRows().join());
    connection.closeSync();
    db.closeSync();`;
  const { stdout, loaded } = await runNode('--input-type=module', '--eval', program, lake);
  expect(stdout.trim().split('\n').sort()).toEqual(['files 1', 'rows 8']);
  expect(loaded).toEqual(LIBRARY);
});

test('the CLI indexes a lake without loading them', async () => {
  expect((await runCli('index', lake)).loaded).toEqual(CLI);
});
