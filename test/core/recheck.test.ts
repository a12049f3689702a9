import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { areUnchanged } from '../../lake/listing/recheck.ts';
import { statEntry } from '../../lake/stores/local-store.ts';
import { scratchDir } from '../support/lake.ts';

test('a change is seen wherever it lies among many files, whichever thread gets there first', async () => {
  const dir = scratchDir();
  const paths = Array.from({ length: 3000 }, (_, file) => `${dir}/é ${file}`);
  for (const path of paths) fs.writeFileSync(path, 'a');
  const files = paths.map(statEntry);
  expect(await areUnchanged(files)).toBe(true);
  // The second thread has started by then, and stamps have moved on.
  await sleep(300);
  expect(await areUnchanged(files)).toBe(true);
  for (const place of [0, 1, 1400, 1500, 1600, 2500, 2998, 2999]) {
    for (const fact of ['size', 'modified', 'changed', 'inode']) {
      const altered = files.with(place, { ...files[place], [fact]: files[place][fact] + 1 });
      expect([place, fact, await areUnchanged(altered)]).toEqual([place, fact, false]);
    }
  }
  fs.rmSync(paths[2990]);
  expect(await areUnchanged(files)).toBe(false);
});
