import fs from 'node:fs';
import path from 'node:path';
import {
  atMost,
  heading,
  inFreshProcess,
  megabytes,
  number,
  removeIndexes,
  scratchDir,
  seconds,
  table,
  targets,
  wantsContender,
  warm,
} from '../harness.mjs';
import { casesOn, INDEXED, largeLakes, queryMemory } from '../lib/events.mjs';
import { RELEASED_COMMIT, releasedLibrary } from '../lib/released.mjs';

const { whole, tenth } = await largeLakes();
heading(
  'Building the indexes of large files',
  `Two columns of ${number(whole.rows)} rows. Each build runs once, in a process of its own.`,
);
const cases = await casesOn(whole, 2);

/** This also counts the files that a merge has replaced, which stay until a vacuum. */
function bytesBelow(dir) {
  const files = fs.readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.reduce((sum, { parentPath, name }) => sum + fs.statSync(path.join(parentPath, name)).size, 0);
}

async function build(label, wrapOptions) {
  console.error(`building with ${label}`);
  warm(whole.dir);
  const result = await inFreshProcess('build', { glob: whole.glob, columns: INDEXED, wrapOptions });
  if (result.status.staleFiles > 0) throw new Error(`${label} left ${result.status.staleFiles} files without an index`);
  // This checks the index's answers.
  const queryBytes = await queryMemory(cases, wrapOptions);
  return {
    ...result,
    label,
    queryBytes,
    diskBytes: bytesBelow(wrapOptions.indexDir ?? path.join(whole.dir, '_lakeskip')),
  };
}

let released;
let current;
if (wantsContender('released')) {
  const indexDir = scratchDir();
  released = await build(RELEASED_COMMIT, { library: await releasedLibrary(), indexDir });
  fs.rmSync(indexDir, { recursive: true });
}
if (wantsContender('lakeskip')) {
  // `large` compares the two lakes' lookups, so it must build the smaller one's index anew with this code too.
  for (const lake of [whole, tenth]) removeIndexes(lake);
  current = await build('this version', {});
}

table(
  ['', 'time', 'processor time', 'peak memory', 'indexes', 'on disk', 'segments', 'peak memory of a few queries'],
  [released, current]
    .filter(Boolean)
    .map(({ label, ms, processorMs, peakBytes, status, diskBytes, queryBytes }) => [
      label,
      seconds(ms),
      seconds(processorMs),
      ...[peakBytes, status.indexBytes, diskBytes].map(megabytes),
      status.segments,
      megabytes(queryBytes),
    ]),
);
targets([
  atMost(`processor time, in that of ${RELEASED_COMMIT}`, current?.processorMs / released?.processorMs, 1.3),
  atMost('peak memory', current?.peakBytes, 2e9, megabytes),
  atMost(
    `the indexes' size, in that of ${RELEASED_COMMIT}`,
    current?.status.indexBytes / released?.status.indexBytes,
    1,
    (ratio) => `${ratio.toFixed(4)}×`,
  ),
]);
