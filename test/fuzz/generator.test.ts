import { spawnSync } from 'node:child_process';
import path from 'node:path';

/** Runs the generator on the built package. A finding's query and lake are in the text of a failure. */
function fuzz(...args) {
  const argv = ['--import', path.resolve('test/cli/other-duckdb.mjs'), 'test/fuzz/run.mjs', '--json', ...args];
  const { status, stdout, stderr } = spawnSync(process.execPath, argv, { encoding: 'utf8', timeout: 300_000 });
  if (status !== 0) throw new Error(stderr + stdout);
  return JSON.parse(stdout);
}

test('random queries on random lakes give the answers of plain DuckDB, and many skip files', () => {
  const { counts, skipping } = fuzz('--seed', 'quick', '--mode', 'answers', '--queries', '400', '--per-lake', '70');
  expect(counts.queries).toBeGreaterThanOrEqual(400);
  expect(counts['lakes whose index has pages']).toBeGreaterThan(0);
  expect(skipping).toBeGreaterThan(0.25);
});

test('patterns, keys, file names and elements of lists give the answers of plain DuckDB', () => {
  const { counts, skipping } = fuzz('--seed', 'quick', '--mode', 'expressions', '--queries', '40');
  expect(counts['shape unnest']).toBeGreaterThan(0);
  expect(skipping).toBeGreaterThan(0.1);
});

test('comments, spaces and quoting change no answer', () => {
  const { counts, skipping } = fuzz('--seed', 'quick', '--mode', 'splicing', '--queries', '80');
  expect(counts['texts split into statements']).toBeGreaterThan(100);
  expect(skipping).toBeGreaterThan(0.1);
});

test('damaged index files change no answer', () => {
  const { counts } = fuzz('--seed', 'quick', '--mode', 'descriptors', '--queries', '80');
  expect(counts['index files damaged']).toBeGreaterThan(10);
});

test('lakes that change, drift and tear give the answers of plain DuckDB', () => {
  const { counts, skipping } = fuzz('--seed', 'quick', '--mode', 'live', '--queries', '80');
  expect(counts['files appended']).toBeGreaterThan(0);
  expect(skipping).toBeGreaterThan(0.25);
});

test('splits of text files that are appended to, edited and damaged give the answers of plain DuckDB', () => {
  const { counts } = fuzz('--seed', 'quick', '--mode', 'splits', '--queries', '60');
  expect(counts['queries that read splits']).toBeGreaterThan(10);
  expect(counts['queries that read splits of a changed lake']).toBeGreaterThan(0);
});
