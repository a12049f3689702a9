import { LakeskipError } from '../../base/errors.ts';
import type { Engine } from '../../duckdb/engine.ts';
import { type Sandbox, SandboxError } from '../../duckdb/sandbox.ts';
import { isRemote } from './identity.ts';
import { type Pattern, WILDCARD } from './pattern.ts';

/** Throws unless DuckDB may look where these patterns do. Remote ones need no check, as DuckDB itself lists them. */
export async function requireReach(patterns: readonly Pattern[], sandbox: Sandbox): Promise<void> {
  if (!(await sandbox.isActive())) return;
  const local = patterns.filter(({ text }) => !isRemote(text));
  for (const folder of new Set(local.filter(({ text }) => WILDCARD.test(text)).map(({ folder }) => folder))) {
    if (!(await sandbox.allowsFolder(folder))) throw new SandboxError(folder);
  }
  await requireFiles(
    local.map(({ text }) => text).filter((text) => !WILDCARD.test(text)),
    sandbox,
  );
}

/** Throws unless DuckDB may open each of these files. */
export async function requireFiles(paths: readonly string[], sandbox: Sandbox): Promise<void> {
  if (!(await sandbox.isActive())) return;
  const local = paths.filter((path) => !isRemote(path));
  if (!(await sandbox.allowsFiles(local)))
    throw new SandboxError(local.length === 1 ? String(local[0]) : 'some of the files');
}

/** Whether lakeskip may use a folder of its own. A remote one is read through DuckDB, which decides for itself. */
export async function allowsFolder(folder: string, sandbox: Sandbox): Promise<boolean> {
  return isRemote(folder) || sandbox.allowsFolder(folder);
}

/** Spark is another process, which DuckDB's sandbox does not bind. */
export async function refuseSparkInSandbox({ sandbox }: Engine): Promise<void> {
  if (await sandbox.check())
    throw new LakeskipError('bad-input', "Spark cannot be used while DuckDB's access to files is restricted");
}
