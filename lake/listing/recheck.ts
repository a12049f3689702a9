import type { Stats } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Readable } from 'node:stream';
import { Worker } from 'node:worker_threads';
import { giveWay, isTurnOver } from '../../base/turns.ts';
import { type FileEntry, sameIdentity } from '../paths/identity.ts';
import { entryOf, openedStats, openedStatsSync, statsOf } from '../paths/stat.ts';

const WORTH_A_THREAD = 1_000;
/** How many files of a mount are open at a time. Each takes round trips, which overlap on the thread pool. */
export const OPEN_AT_ONCE = 16;

/** `ends` holds how far this thread has got from the front, and the helper from the back. */
interface Task {
  readonly paths: string;
  readonly identities: Float64Array;
  readonly ends: Int32Array;
}

/** It is text, so that it needs no file of its own under a bundler. It stops at the first file that it cannot vouch for. */
const HELPER = `
const { statSync } = require('node:fs');
require('node:worker_threads').parentPort.on('message', ({ paths, identities, ends }) => {
  const list = paths.split('\\0');
  try {
    for (let file = list.length - 1; file >= Atomics.load(ends, 0); file--) {
      const { size, mtimeMs, ctimeMs, ino } = statSync(list[file]);
      const at = 4 * file;
      if (size !== identities[at] || mtimeMs !== identities[at + 1]) return;
      if (ctimeMs !== identities[at + 2] || ino !== identities[at + 3]) return;
      Atomics.store(ends, 1, file);
    }
  } catch {}
});`;

let helper: Worker | 'unavailable' | undefined;
const packed = new WeakMap<readonly FileEntry[], Omit<Task, 'ends'>>();

/** Whether a local file or folder still has its identity. */
export function isUnchanged(entry: FileEntry): boolean {
  return fits(entry, entry.statIsCached ? openedStatsSync(entry.path) : statsOf(entry.path));
}

function fits(entry: FileEntry, now: Stats | undefined): boolean {
  return now !== undefined && sameIdentity(entryOf(entry.path, now), entry);
}

/** Whether every local file still has its identity. */
export async function areUnchanged(files: readonly FileEntry[]): Promise<boolean> {
  if (!files.some(({ statIsCached }) => statIsCached)) return statsAreUnchanged(files);
  if (!(await statsAreUnchanged(files.filter(({ statIsCached }) => !statIsCached)))) return false;
  return Readable.from(files.filter(({ statIsCached }) => statIsCached)).every(
    async (file: FileEntry) => fits(file, await openedStats(file.path)),
    { concurrency: OPEN_AT_ONCE },
  );
}

/**
 * A second thread works from the other end. Nothing ever waits for it, so if it is slow or dead, this one just checks
 * more of the files.
 */
async function statsAreUnchanged(files: readonly FileEntry[]): Promise<boolean> {
  const ends = new Int32Array(new SharedArrayBuffer(8));
  ends[1] = files.length;
  if (files.length >= WORTH_A_THREAD) startHelper()?.postMessage({ ...pack(files), ends } satisfies Task);
  try {
    for (let file = 0; file < Atomics.load(ends, 1); file++) {
      if (isTurnOver()) await giveWay();
      if (!isUnchanged(files[file] as FileEntry)) return false;
      Atomics.store(ends, 0, file + 1);
    }
    return true;
  } finally {
    Atomics.store(ends, 0, files.length);
  }
}

function startHelper(): Worker | undefined {
  const giveUp = (): void => {
    helper = 'unavailable';
  };
  try {
    if (helper === undefined && availableParallelism() > 1) {
      helper = new Worker(HELPER, { eval: true, execArgv: [], env: {} }).on('error', giveUp);
      helper.unref();
    }
  } catch {
    giveUp();
  }
  return typeof helper === 'object' ? helper : undefined;
}

function pack(files: readonly FileEntry[]): Omit<Task, 'ends'> {
  const known = packed.get(files);
  if (known) return known;
  const identities = new Float64Array(new SharedArrayBuffer(32 * files.length));
  let at = 0;
  for (const { size, modified, changed, inode } of files) {
    identities[at++] = size;
    identities[at++] = modified;
    identities[at++] = changed;
    identities[at++] = inode;
  }
  const task = { paths: files.map(({ path }) => path).join('\0'), identities };
  packed.set(files, task);
  return task;
}
