import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { type DuckDBConnection, DuckDBListValue } from '@duckdb/node-api';
import { rowsOf } from '../../duckdb/engine.ts';
import { Sandbox, SandboxError } from '../../duckdb/sandbox.ts';
import { isRemote } from '../paths/identity.ts';

/** This process's own temporary folders, by the folder that each lies in. Only their owner may enter them. */
const folders = new Map<string, string>();
const parents = new WeakMap<DuckDBConnection, string>();

/** A new path in a temporary folder below `parent`, which goes when the process exits. */
export function scratchPath(parent = os.tmpdir()): string {
  let folder = folders.get(parent);
  if (!folder || !fs.existsSync(folder)) {
    if (folders.size === 0) process.once('exit', removeFolders);
    folder = fs.mkdtempSync(path.join(parent, 'lakeskip-'));
    folders.set(parent, folder);
  }
  return path.join(folder, `${randomUUID()}.lsk-tmp`);
}

function removeFolders(): void {
  for (const folder of folders.values()) fs.rmSync(folder, { recursive: true, force: true });
}

/** Where DuckDB may keep a temporary file: in the system's folder, or else the first writable one that its sandbox allows. */
export async function scratchParent(connection: DuckDBConnection): Promise<string> {
  const sandbox = new Sandbox((sql) => rowsOf(connection, sql));
  if (await sandbox.allowsFolder(os.tmpdir())) return os.tmpdir();
  const [[allowed] = []] = await rowsOf(connection, "SELECT current_setting('allowed_directories')");
  for (const folder of allowed instanceof DuckDBListValue ? allowed.items.map(String) : []) {
    if (!isRemote(folder) && (await isWritable(folder)) && (await sandbox.allowsFolder(folder))) return folder;
  }
  throw new SandboxError(`a temporary file in ${os.tmpdir()}`);
}

function isWritable(folder: string): Promise<boolean> {
  return fs.promises.access(folder, fs.constants.W_OK).then(
    () => true,
    () => false,
  );
}

/** Gives a private connection a path to write to, and returns what it wrote. */
export async function captureFile(
  connection: DuckDBConnection,
  write: (path: string) => Promise<unknown>,
): Promise<Uint8Array> {
  const parent = parents.get(connection) ?? (await scratchParent(connection));
  parents.set(connection, parent);
  const file = scratchPath(parent);
  try {
    await write(file);
    return await fs.promises.readFile(file);
  } finally {
    await fs.promises.rm(file, { force: true });
  }
}
