import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import {
  atLeast,
  ensureIndexes,
  generatedLake,
  heading,
  ms,
  number,
  race,
  scaled,
  table,
  targets,
  times,
} from '../harness.mjs';

const require = createRequire(import.meta.url);
const CLI = fileURLToPath(new URL(`../../${require('../../package.json').bin.lakeskip}`, import.meta.url));
/** The least that a program can do to print DuckDB's answer. */
const BARE = `require(process.argv[1]).DuckDBInstance.create().then((db) => db.connect())
  .then((connection) => connection.runAndReadAll(process.argv[2])).then((reader) => console.log('n\\n' + reader.getRows()))`;
const ROWS_PER_FILE = 2_000;
/** The files of each lake, and how many times faster than plain DuckDB the command is to be on it. */
const SIZES = [
  [scaled(1_000), 1],
  [scaled(10_000), 8],
];

const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' });
const bare = (sql) => () => node('-e', BARE, require.resolve('@duckdb/node-api'), sql);
const command = (sql) => () => node(CLI, 'query', sql, '--format', 'csv');

heading(
  'Start',
  'One lookup from the command line, against a bare Node process with plain DuckDB. Whole processes are timed.',
);
const nothing = 'SELECT 1 AS n';
const idle = await race({ plain: bare(nothing), lakeskip: command(nothing) }, { rounds: 7 });
const results = [];
for (const [files, goal] of SIZES) {
  const select = (numbers) =>
    `SELECT hash(i) % ${files * ROWS_PER_FILE} AS k, md5(k::VARCHAR) AS token FROM ${numbers}`;
  const lake = await generatedLake('keys', { files, rowsPerFile: ROWS_PER_FILE, select });
  await ensureIndexes(lake, [{ column: 'k', kind: 'rows' }]);
  const sql = `SELECT count(*) AS n FROM ${lake.from} WHERE k = 4242`;
  const time = await race({ plain: bare(sql), lakeskip: command(sql) }, { rounds: 7 });
  results.push({ name: `${number(files)} files`, goal, ...time });
}
table(
  ['lake', 'plain DuckDB', 'lakeskip', 'speed-up'],
  [{ name: 'none', ...idle }, ...results].map(({ name, plain, lakeskip }) => [
    name,
    ms(plain),
    ms(lakeskip),
    times(plain / lakeskip),
  ]),
);
targets(results.map(({ name, goal, plain, lakeskip }) => atLeast(`one lookup in ${name}`, plain / lakeskip, goal)));
