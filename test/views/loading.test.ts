import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';

const DIST = `${pathToFileURL('dist').href}/`;
const LIBRARY = ['spark/options.ts', 'views/store/names.ts'];
const CLI = ['advisor/dialects.ts', ...LIBRARY];

let lake = '';
let viewDir = '';

beforeAll(async () => {
  const dir = scratchDir();
  viewDir = `${dir}/views`;
  lake = await writeLake(await (await createInstance()).connect(), `${dir}/lake`, { select: 'i' });
});

/**
 * The source files of which a bundle has run code. esbuild starts each with a comment that names it. In the command's
 * bundle, one that is loaded on demand is a function of that name.
 */
function sourcesRun({ url, functions }) {
  const named = [...fs.readFileSync(new URL(url), 'utf8').matchAll(/^\/\/ (\S+\.ts)$/gm)].map(([, file]) => file);
  const isIdle = (file) => functions.some(({ functionName, ranges }) => functionName === file && !ranges[0].count);
  return named.filter((file) => !isIdle(file));
}

/** Runs Node, and gives its output and the source files that it loaded: all, and those of views/, spark/ and advisor/. */
async function runNode(...args) {
  const coverage = scratchDir();
  const env = { ...process.env, NODE_V8_COVERAGE: coverage, LAKESKIP_VIEW_DIR: viewDir };
  const hook = ['--import', pathToFileURL('test/cli/other-duckdb.mjs').href];
  const { stdout } = await promisify(execFile)(process.execPath, [...hook, ...args], { env });
  const scripts = fs
    .readdirSync(coverage)
    .flatMap((file) => JSON.parse(fs.readFileSync(`${coverage}/${file}`, 'utf8')).result);
  const all = [...new Set(scripts.filter(({ url }) => url.startsWith(DIST)).flatMap(sourcesRun))].sort();
  return { stdout, all, loaded: all.filter((file) => /^(views|spark|advisor)\//.test(file)) };
}

const runCli = (...args) => runNode('dist/cli/main.js', ...args, '--config', 'autoinstall_known_extensions=false');

test('the CLI loads views for a statement about them, and the advisor to advise', async () => {
  const views = await runCli(
    'query',
    `CREATE ARRAY VIEW near AS SELECT count(*) AS n FROM '${lake}' a SIMILARITY JOIN '${lake}' b ON a.i = b.i WITH SHAPE L1(1)`,
  );
  expect(views.stdout).toContain('created');
  expect(views.loaded).toContain('views/translator.ts');
  expect(views.loaded.filter((file) => !file.startsWith('views/'))).toEqual([
    'advisor/dialects.ts',
    'spark/options.ts',
  ]);

  const log = `${scratchDir()}/log.jsonl`;
  const query = await runCli('query', `FROM '${lake}' WHERE i = 5`, '--record', log);
  expect(query.loaded).toEqual(CLI);
  expect(query.all.filter((file) => file.startsWith('indexes/build/'))).toEqual(['indexes/build/limits.ts']);
  const advice = await runCli('advise', log);
  expect(advice.loaded).toContain('advisor/advise.ts');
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
