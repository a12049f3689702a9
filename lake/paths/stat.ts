import fs from 'node:fs';
import type { FileEntry } from './identity.ts';

/** DuckDB's glob passes over a path that fails in one of these ways. Any other failure may pass, and says nothing. */
const UNREACHABLE: ReadonlySet<unknown> = new Set(['ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES', 'EPERM', 'ENAMETOOLONG']);

/** For `catch`: a path that is missing, forbidden or in a loop of links becomes nothing. */
export function unlessUnreachable(error: unknown): undefined {
  if (!UNREACHABLE.has((error as NodeJS.ErrnoException).code)) throw error;
}

/** What a path leads to, through any links. */
export function statsOf(path: string): fs.Stats | undefined {
  try {
    return fs.statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return unlessUnreachable(error);
  }
}

export function entryOf(path: string, stats: fs.Stats): FileEntry {
  return { path, size: stats.size, modified: stats.mtimeMs, changed: stats.ctimeMs, inode: stats.ino };
}

/** Without `O_NONBLOCK`, opening a pipe that has taken a file's place would wait for a writer. */
const READING = fs.constants.O_RDONLY | fs.constants.O_NONBLOCK;

/**
 * What a reader would find now, on a mount where `stat` answers from a cache. Opening a file makes NFS and sshfs ask
 * their server. The kernel keeps a FUSE file's attributes even then, until a read outdates its access time.
 */
export async function openedStats(path: string): Promise<fs.Stats | undefined> {
  const file = await fs.promises.open(path, READING).catch(unlessUnreachable);
  if (!file) return undefined;
  try {
    const stats = await file.stat();
    if (!stats.isFile()) return stats;
    await file.read(Buffer.alloc(1), 0, 1, 0);
    return await file.stat();
  } finally {
    await file.close();
  }
}

/** As `openedStats`, for a caller that cannot wait. */
export function openedStatsSync(path: string): fs.Stats | undefined {
  let file: number | undefined;
  try {
    file = fs.openSync(path, READING);
    if (fs.fstatSync(file).isFile()) fs.readSync(file, Buffer.alloc(1), 0, 1, 0);
    return fs.fstatSync(file);
  } catch (error) {
    return unlessUnreachable(error);
  } finally {
    if (file !== undefined) fs.closeSync(file);
  }
}
