import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { posix } from 'node:path';
import { LakeskipError, messageOf } from '../../base/errors.ts';
import type { FileEntry } from '../paths/identity.ts';
import { type Audience, createFor } from './audience.ts';
import type { Store } from './store.ts';

/** A file's or folder's entry, or nothing if it is gone. Synchronous `stat` is five times faster than the promise. */
export function statEntry(path: string): FileEntry | undefined {
  try {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    return stats && { path, size: stats.size, modified: stats.mtimeMs, changed: stats.ctimeMs, inode: stats.ino };
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

export function isMissing(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ENOENT' || code === 'ENOTDIR';
}

/** Whether a file is closed to this user, which says nothing about its health. It looks through a store's error. */
export function isDenied(error: unknown): boolean {
  const { code, cause } = error as NodeJS.ErrnoException;
  return code === 'EACCES' || code === 'EPERM' || (cause !== undefined && isDenied(cause));
}

async function attempt<T>(verb: string, path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw new LakeskipError('storage', `cannot ${verb} ${path}: ${messageOf(cause)}`, { cause });
  }
}

async function walk(folder: string): Promise<FileEntry[]> {
  const children = await fs.promises.readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
    if (isMissing(error)) return [];
    throw error;
  });
  const entries: FileEntry[] = [];
  for (const child of children) {
    const path = `${folder}/${child.name}`;
    const found = child.isDirectory() ? await walk(path) : [statEntry(path)];
    for (const entry of found) if (entry) entries.push(entry);
  }
  return entries;
}

async function publish(path: string, bytes: Uint8Array, audience: Audience): Promise<void> {
  const temporary = `${path}.${randomUUID()}.lsk-tmp`;
  await fs.promises.mkdir(posix.dirname(path), { recursive: true });
  try {
    // No fsync: everything stored carries a checksum, so a file torn by power loss is noticed and rebuilt.
    const file = await createFor(audience, temporary);
    await fs.promises.writeFile(file, bytes).finally(() => file.close());
    await fs.promises.rename(temporary, path);
  } catch (error) {
    // The failure to write is the one to report, also if the leftover cannot be removed.
    await fs.promises.rm(temporary, { force: true }).catch(() => undefined);
    throw error;
  }
}

async function removeIfEmpty(folder: string, root: string): Promise<void> {
  for (let current = folder; `${current}/`.startsWith(`${root}/`); current = posix.dirname(current)) {
    try {
      await fs.promises.rmdir(current);
    } catch {
      return;
    }
  }
}

export const localStore: Store = {
  remote: false,
  list: (folder) => attempt('list', folder, () => walk(folder)),
  read: (path) => attempt('read', path, () => fs.promises.readFile(path)),
  write: (path, bytes, audience = 'owner') => attempt('write', path, () => publish(path, bytes, audience)),
  async remove(paths, root) {
    for (const path of paths) await attempt('remove', path, () => fs.promises.rm(path, { force: true }));
    for (const folder of new Set(paths.map((path) => posix.dirname(path)))) await removeIfEmpty(folder, root);
  },
};
