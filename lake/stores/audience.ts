import fs from 'node:fs';
import { dirname, resolve } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { isRemote } from '../paths/identity.ts';
import type { Audience } from './store.ts';

export type { Audience };

const READ = 0o4;
const ENTER = 0o1;
const OWNER_BITS = 0o700;
const GROUP_BITS = 0o070;
const OTHER_BITS = 0o007;

/** Those who are in both. Two groups need not share a member, so that leaves the owner. */
export function narrowest(a: Audience, b: Audience): Audience {
  if (a === 'everyone') return b;
  if (b === 'everyone') return a;
  return a !== 'owner' && b !== 'owner' && a.gid === b.gid ? a : 'owner';
}

/** Mode 0604 shuts one group out, which no audience can express, so it counts as private. */
function grantedTo({ mode, gid }: fs.Stats, rights: number): Audience {
  if (((mode >> 3) & rights) !== rights) return 'owner';
  return (mode & rights) === rights ? 'everyone' : { gid };
}

/** A real folder and all above it, or for one that is not made yet, those above it that exist. */
function realFolders(path: string): string[] {
  if (!fs.existsSync(path)) return dirname(path) === path ? [] : realFolders(dirname(path));
  const folders: string[] = [];
  for (let folder = fs.realpathSync.native(path); folder !== folders.at(-1); folder = dirname(folder))
    folders.push(folder);
  return folders;
}

/**
 * Who may read what is derived from `paths` and kept in the folder `destination`: those who can read every one of the
 * files. A closed folder above a file counts, unless it is above the destination too and so guards both.
 * Who can read a remote file is unknown, so what comes from one is private.
 */
export function audienceOf(paths: Iterable<string>, destination: string): Audience {
  // Windows has access lists instead of modes, and a new file inherits those of its folder.
  if (process.platform === 'win32') return 'everyone';
  const shared = new Set(isRemote(destination) ? [] : realFolders(resolve(destination)));
  const seen = new Set<string>();
  let audience: Audience = 'everyone';
  for (const path of paths) {
    if (audience === 'owner' || isRemote(path)) return 'owner';
    try {
      const own = fs.lstatSync(path);
      const real = own.isSymbolicLink() ? fs.realpathSync.native(path) : path;
      audience = narrowest(audience, grantedTo(own.isSymbolicLink() ? fs.statSync(real) : own, READ));
      // A link's own folder guards its name, and its target's folder guards its bytes.
      for (const folder of [dirname(path), dirname(real)]) {
        if (!seen.has(folder)) audience = narrowest(audience, whoReaches(folder, shared));
        seen.add(folder);
      }
    } catch (error) {
      // A file that has gone since it was listed will not be read either.
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') return 'owner';
    }
  }
  return audience;
}

function whoReaches(folder: string, shared: ReadonlySet<string>): Audience {
  const folders = realFolders(folder);
  const lowestShared = folders.findIndex((path) => shared.has(path));
  const audiences = folders.map((path, height): Audience => {
    const stats = fs.statSync(path);
    // A folder that may be entered but not listed (0711) keeps the names in it secret, and an index holds those.
    const hidesNames = height <= Math.max(0, lowestShared) && (stats.mode & 0o011 & ~(stats.mode >> 2)) !== 0;
    if (hidesNames) return grantedTo(stats, READ | ENTER);
    return shared.has(path) ? 'everyone' : grantedTo(stats, ENTER);
  });
  return audiences.reduce(narrowest, 'everyone');
}

/** Creates an empty file that nobody outside the audience can ever have opened. The umask applies as usual. */
export async function createFor(audience: Audience, path: string): Promise<fs.promises.FileHandle> {
  if (typeof audience === 'string') return fs.promises.open(path, 'wx', audience === 'everyone' ? 0o666 : 0o600);
  const trial = await fs.promises.open(path, 'wx', 0o660);
  const { gid, mode } = await trial.stat();
  if (gid === audience.gid) return trial;
  // The wrong group may have opened the trial already, so it only serves to tell what the umask allows.
  await trial.close();
  await fs.promises.rm(path);
  const file = await fs.promises.open(path, 'wx', 0o600);
  admitGroup(file.fd, audience.gid, mode);
  return file;
}

/** Only a member may give a file to a group. For anyone else, the file stays private. */
function admitGroup(descriptor: number, gid: number, mode: number): void {
  try {
    fs.fchownSync(descriptor, -1, gid);
    fs.fchmodSync(descriptor, mode & ~OTHER_BITS & 0o7777);
  } catch {
    return;
  }
}

/**
 * Takes away the rights of those outside the audience from some of lakeskip's own files or folders. Links are not
 * followed. Only its owner can change a file, so a failure is a warning, and does not stop another user's refresh.
 */
export function restrictTo(audience: Audience, paths: Iterable<string>): void {
  if (audience === 'everyone' || process.platform === 'win32') return;
  const failures: string[] = [];
  for (const path of paths) {
    try {
      if (!isRemote(path)) restrict(audience, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') failures.push(`${path}: ${messageOf(error)}`);
    }
  }
  if (failures.length === 0) return;
  process.emitWarning(
    `${failures.length} of lakeskip's files are more open than their data, and could not be restricted. The first is ${failures[0]}`,
    'LakeskipWarning',
  );
}

function restrict(audience: Exclude<Audience, 'everyone'>, path: string): void {
  const stats = fs.lstatSync(path);
  const { mode, gid } = stats;
  const keepsGroup = audience !== 'owner' && audience.gid === gid;
  const allowed = keepsGroup ? OWNER_BITS | GROUP_BITS : OWNER_BITS;
  if ((mode & 0o777 & ~allowed) === 0 || !(stats.isFile() || stats.isDirectory())) return;
  const descriptor = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW);
  try {
    fs.fchmodSync(descriptor, mode & (0o7000 | allowed));
    if (audience !== 'owner' && !keepsGroup) admitGroup(descriptor, audience.gid, mode);
  } finally {
    fs.closeSync(descriptor);
  }
}
