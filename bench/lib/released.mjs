// The first release, built from the repository's history, as a yardstick for builds.
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { cached } from './lakes.mjs';

export const RELEASED_COMMIT = '7b7ed15';

/** The URL to import it from. It lies inside the project, so it uses the project's DuckDB and other packages. */
export async function releasedLibrary() {
  const cwd = fileURLToPath(new URL('../..', import.meta.url));
  const dir = await cached(`lakeskip-${RELEASED_COMMIT}`, (draft) => {
    const run = (command, ...flags) => execFileSync(command, flags, { cwd, stdio: ['ignore', 2, 2] });
    const archive = path.join(draft, 'source.tar');
    run('git', 'archive', '--output', archive, RELEASED_COMMIT);
    run('tar', '-xf', archive, '-C', draft);
    // The types of an optional package that the release named may be missing now.
    run('npx', 'tsc', '--project', draft, '--noCheck');
  });
  return pathToFileURL(path.join(dir, 'dist/index.js')).href;
}
