import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const inProject = (name) => fileURLToPath(new URL(`../../${name}`, import.meta.url));

/**
 * Runs a script of this folder with MinIO and httpfs at hand. httpfs needs another DuckDB than the project's, and a process
 * can load only one, so the script gets a new process.
 */
export async function runWithS3(title, script) {
  let listed;
  try {
    listed = execFileSync('bash', [inProject('test/s3/with-s3.sh'), 'env', '-0'], { encoding: 'utf8' });
  } catch {
    console.log(`## ${title}\n\nNot measured: MinIO or httpfs could not be installed.\n`);
    return;
  }
  const env = Object.fromEntries(listed.split('\0').map((entry) => entry.split(/=(.*)/s)));
  const execArgv = ['--import', inProject('test/cli/other-duckdb.mjs')];
  const child = fork(inProject(`bench/lib/${script}`), process.argv.slice(2), { env, execArgv });
  child.on('message', (message) => process.send?.(message));
  process.exitCode = (await once(child, 'close'))[0] ?? 1;
}
