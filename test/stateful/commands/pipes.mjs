import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import fc from 'fast-check';
import { contentOf } from '../outcome.mjs';
import { command, keys, source } from './command.mjs';

const { O_RDONLY, O_WRONLY, O_NONBLOCK } = fs.constants;

/** Offers `text` once in a named pipe while `work` runs. A second reader finds it empty, and does not wait for ever. */
async function withPipe(path, text, work) {
  if (!fs.existsSync(path)) execFileSync('mkfifo', [path]);
  // A pipe keeps its bytes only while someone has it open.
  const keeper = fs.openSync(path, O_RDONLY | O_NONBLOCK);
  fs.writeFileSync(path, text);
  // Opening a pipe to read blocks until a writer comes.
  const timer = setInterval(() => fs.closeSync(fs.openSync(path, O_WRONLY | O_NONBLOCK)), 1);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    fs.closeSync(keeper);
  }
}

export const pipes = [
  command('joinPipe', { source, keys, isJoin: fc.boolean() }, (world, drawn) => {
    const path = `${world.lakes.dir}/keys.csv`;
    const side = `read_csv('${path}')`;
    const filter = drawn.isJoin ? `JOIN ${side} USING (k)` : `WHERE k IN (SELECT k FROM ${side})`;
    const sql = `SELECT k FROM '${world.lakes.glob(drawn.source)}' ${filter}`;
    return world.both(`${sql}, with ${drawn.keys} in the pipe`, ({ connection }) =>
      withPipe(path, `k\n${drawn.keys.join('\n')}\n`, async () => contentOf(await connection.run(sql))),
    );
  }),
];
