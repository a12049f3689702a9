// Runs each script in sections/ in a process of its own, so that none inherits another's heap or caches.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import { version } from '@duckdb/node-api';
import { heading, number, options, seconds, table, timed } from './harness.mjs';

/** `build` and `large-build` make the indexes that later sections reuse. Those not named follow in alphabetical order. */
const FIRST = ['build', 'workload', 'large-build', 'large'];

const folder = new URL('sections/', import.meta.url);
const found = fs.readdirSync(folder).flatMap((file) => /^(.+)\.mjs$/.exec(file)?.[1] ?? []);
const sections = [...new Set([...FIRST.filter((name) => found.includes(name)), ...found.sort()])];

const unknown = options.only?.find((name) => !sections.includes(name));
if (unknown !== undefined) {
  console.error(`there is no section '${unknown}'; there are ${sections.join(', ')}`);
  process.exit(2);
}

const machine = `${os.availableParallelism()} cores (${os.cpus()[0]?.model}), ${number(os.totalmem() / 2 ** 30)} GiB`;
console.log(`# Benchmark\n\n${machine}, Node ${process.version}, DuckDB ${version()}.`);
console.log(options.quick ? 'This is a quick run on small lakes. The targets are set for the full size.\n' : '');

const summary = [];
const misses = [];
for (const name of sections.filter((section) => options.only?.includes(section) ?? true)) {
  const child = fork(new URL(`${name}.mjs`, folder), process.argv.slice(2), { execArgv: ['--expose-gc'] });
  const tally = { met: 0, missed: 0 };
  child.on('message', ({ met, missed }) => {
    tally.met += met;
    tally.missed += missed.length;
    misses.push(...missed.map((row) => [name, ...row.slice(0, 3)]));
  });
  const { ms, value } = await timed(() => once(child, 'close'));
  const failed = value[0] !== 0;
  if (failed) process.exitCode = 1;
  summary.push([name, seconds(ms), tally.met, tally.missed, failed ? '**failed**' : 'ran']);
}

heading('Summary');
table(['section', 'time', 'targets met', 'missed', 'outcome'], summary);
table(['section', 'missed figure', 'target', 'measured'], misses);
