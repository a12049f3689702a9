import { cli, json, output, smallLake } from './spawn.ts';

let lake;
let needle;

beforeAll(async () => {
  lake = await smallLake();
  needle = `SELECT name FROM '${lake.glob}' WHERE id = 43`;
  await output(['index', lake.glob, '--columns', 'id']);
});

test('--read-limit takes a number of files, a share, or both', async () => {
  const [within, over, bad] = await Promise.all([
    json(['query', needle, '--read-limit', '1']),
    cli(['query', `${needle} OR id = 44`, '--read-limit', '12.5%', '--read-limit', '5']),
    cli(['query', needle, '--read-limit', '0.5']),
  ]);
  expect(within).toEqual([{ name: 'n43' }]);
  expect(over).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/2 of 8 files.* allows 1\./) });
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringContaining('Give a number of files') });
});

test('bitmaps that cannot load give one warning for many queries, which are still answered', async () => {
  const env = { NODE_OPTIONS: '--require ./test/cli/broken-bitmaps.cjs' };
  const run = await cli(['query', `${needle}; ${needle}; ${needle}`, '--json', '--strategy', 'tightest'], { env });
  expect(JSON.parse(run.stdout)).toEqual([{ name: 'n43' }]);
  expect(run.stderr.match(/LAKESKIP_\w+|cannot load the bitmaps/g)).toEqual([
    'LAKESKIP_INTERNAL_ERROR',
    'cannot load the bitmaps',
  ]);
});
