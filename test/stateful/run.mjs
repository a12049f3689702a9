// The stateful generator's command. It watches search.mjs from outside, since a call into DuckDB can block or crash.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { FAMILIES } from './families.mjs';

const PATIENCE_MS = 30_000;

function wholeNumber(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}

function familyNames(text) {
  const names = text.split(',');
  if (names.every((name) => Object.hasOwn(FAMILIES, name))) return names;
  throw new InvalidArgumentError(`The families are ${Object.keys(FAMILIES).join(', ')}.`);
}

async function search(job) {
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'lakeskip-stateful-')));
  const child = fork(new URL('search.mjs', import.meta.url), [JSON.stringify({ ...job, dir })]);
  const latest = { transcript: [] };
  let result;
  let counts = {};
  const timer = setTimeout(() => {
    latest.message = `the last call did not end within ${PATIENCE_MS / 1000} s`;
    child.kill('SIGKILL');
  }, PATIENCE_MS);
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.on(name, () => {
      latest.message = `the run was stopped by ${name}`;
      child.kill('SIGKILL');
    });
  }
  child.on('message', (message) => {
    timer.refresh();
    if (message.line) latest.transcript.push(message.line);
    if (message.round !== undefined) Object.assign(latest, { round: message.round, transcript: [] });
    counts = message.counts ?? counts;
    result ??= message.result;
    if (result) child.kill('SIGKILL');
  });
  const [code, signal] = await once(child, 'close');
  clearTimeout(timer);
  fs.rmSync(dir, { recursive: true, force: true });
  return result ?? { counts, failure: { message: `the process ended with ${signal ?? code}`, ...latest } };
}

function print({ counts, failure, cpuSeconds }, { seed, families }) {
  console.log(`seed ${seed}, ${Math.round(performance.now() / 1000)} s${cpuSeconds ? `, ${cpuSeconds} s of CPU` : ''}`);
  for (const [name, count] of Object.entries(counts)) console.log(`${String(count).padStart(8)}  ${name}`);
  if (!failure) return console.log('No difference.');
  const only = families.length < Object.keys(FAMILIES).length ? ` --only ${families}` : '';
  if (failure.commands) console.log(`\nThe shrunk sequence:\n  ${failure.commands.replaceAll('},', '}\n  ')}`);
  console.log(`\nIts calls:\n  ${failure.transcript.join('\n  ')}\n\n${failure.message}`);
  console.log(`\nTo replay: npm run fuzz:stateful -- --seed ${seed} --round ${failure.round ?? 0}${only}`);
}

const program = new Command('npm run fuzz:stateful --')
  .option('--calls <n>', 'how many calls to make', wholeNumber, 20_000)
  .option('--seed <text>', 'decides every sequence', randomUUID().slice(0, 8))
  .option('--round <n>', 'plays one sequence again', wholeNumber)
  .option('--only <families>', 'draws only these commands', familyNames, Object.keys(FAMILIES))
  .option('--without <families>', 'leaves these commands out', familyNames, [])
  .option('--shrink-seconds <n>', 'how long to shrink a failing sequence', wholeNumber, 60)
  .option('--json', 'prints the result as JSON');
const { only, without, json, ...options } = program.parse().opts();
const families = Object.keys(FAMILIES).filter((name) => only.includes(name) && !without.includes(name));
if (families.length === 0) program.error('No family of commands is left.');
const job = { ...options, families };
const result = await search(job);
if (json && !result.failure) console.log(JSON.stringify(result));
else print(result, job);
process.exitCode = result.failure ? 1 : 0;
