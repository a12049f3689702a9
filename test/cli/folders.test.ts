import fs from 'node:fs';
import { cli, output, smallLake, start } from './spawn.ts';

test('refresh --watch takes a folder, starts beside a bad file, and names it once', async () => {
  const { dir, glob, file, addFile } = await smallLake();
  await output(['index', glob, '-c', 'id']);
  fs.writeFileSync(file(8), 'not yet Parquet');
  const watcher = start(['refresh', dir, '--interval', '10ms']);
  await watcher.until('stderr', /f008\.parquet.*will try again/s);
  await addFile(9, 5000);
  fs.rmSync(file(8));
  await watcher.until('stdout', /9 files.*stale +none.*1 source in all/s);
  watcher.child.kill('SIGINT');
  const { code, stderr } = await watcher.finished;
  expect(code).toBe(0);
  expect(stderr.match(/f008\.parquet.*will try again/g)).toHaveLength(1);
});

test('a command that indexes nothing fails', async () => {
  const { dir, glob, connection } = await smallLake();
  await connection.run(`COPY (SELECT MAP {1: 2} AS m) TO '${dir}/map.parquet'`);
  for (const [args, stdout, stderr] of [
    [['refresh', glob, '--watch'], /^$/, /has no index/],
    [['index', `${dir}/map.parquet`, '-c', 'm'], /warning: m is not indexed/, /nothing was indexed/],
    [['index', glob, '--budget', '0.1%'], /no column is worth/, /nothing was indexed/],
  ])
    expect(await cli(args)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(stdout),
      stderr: expect.stringMatching(stderr),
    });
});
