import { spawnSync } from 'node:child_process';
import path from 'node:path';

test('a wrapped database with default options behaves as a plain one through random calls', () => {
  const run = ['test/stateful/run.mjs', '--json', '--seed', 'quick', '--calls', '300', '--shrink-seconds', '10'];
  const argv = ['--import', path.resolve('test/cli/other-duckdb.mjs'), ...run];
  const { status, stdout, stderr } = spawnSync(process.execPath, argv, { encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr + stdout);
  const { counts } = JSON.parse(stdout);
  expect(counts.calls).toBeGreaterThanOrEqual(300);
  expect(counts['statements that skipped']).toBeGreaterThan(30);
  expect(counts['skipped by the cache']).toBeGreaterThan(0);
  expect(counts['closes that released the file']).toBeGreaterThan(0);
});
