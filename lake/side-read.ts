import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { giveWay, isTurnOver } from '../base/turns.ts';
import { clockResolution, type LakeFile, type Listing, unsettledFor } from './listing/listing.ts';
import { isUnchanged } from './listing/recheck.ts';
import { isRemote, sameIdentity } from './paths/identity.ts';

/*
 * The one door for reading data files on the side, that is, in any statement but the user's own. The rule is that what
 * was read counts only if it came from the very files that were listed:
 *
 * - They come from a listing. That holds only regular files, which a second reader finds as the first did, and only
 *   files that the user's sandbox allows.
 * - They are read by `key`, which does not move with a link in the glob's prefix or with the process's folder.
 * - They have the same identities afterwards.
 *
 * What is stored needs two more things: the files are settled first, and the engine comes from `side-engine.ts`.
 */

/** Lists the same patterns anew. A remote file's identity is known only from a listing. */
export type Relist = () => Promise<Listing>;

/** Runs work on the paths of these files. It gives nothing if one of them has changed, even if that made the work fail. */
export async function readOnTheSide<T>(
  files: readonly LakeFile[],
  relist: Relist,
  work: (paths: string[]) => Promise<T>,
): Promise<T | undefined> {
  // A pipe in a file's place would block the reader for ever, so local files are looked at beforehand too.
  const local = files.filter(({ key }) => !isRemote(key));
  if ((await changedFiles(local, relist)).size > 0) return undefined;
  const [outcome] = await Promise.allSettled([work(files.map(({ key }) => key))]);
  if ((await changedFiles(files, relist)).size > 0) return undefined;
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}

/** The listing with each file under its key, for a long job that asks `changedFiles` before it stores anything. */
export function byKeys(listing: Listing): Listing {
  if (listing.files.every(({ path, key }) => path === key)) return listing;
  const files = listing.files.map((file) => ({ ...file, path: file.key }));
  return { ...listing, files, paths: files.map(({ path }) => path) };
}

/** Those that are no longer as they were listed. */
export async function changedFiles(files: readonly LakeFile[], relist: Relist): Promise<Set<LakeFile>> {
  const remote = files.some(({ key }) => isRemote(key)) ? (await relist()).files : [];
  const listed = new Map(remote.map((file) => [file.key, file]));
  const changed = new Set<LakeFile>();
  for (const file of files) {
    if (isTurnOver()) await giveWay();
    const now = listed.get(file.key);
    const isSame = isRemote(file.key) ? now && sameIdentity(now, file) : isUnchanged({ ...file, path: file.key });
    if (!isSame) changed.add(file);
  }
  return changed;
}

/** S3 stamps objects in whole seconds. */
const REMOTE_TICK = 1_050;

/**
 * A write within the same tick of a file's clock would not change its identity, so that tick must be over before the
 * file is read. The clock of a store or a file server may differ from ours, so there a whole tick is waited, however old the file looks.
 */
export async function settle(files: readonly LakeFile[], signal?: AbortSignal): Promise<void> {
  const now = Date.now();
  const waitFor = (file: LakeFile): number =>
    isRemote(file.path)
      ? Math.min(REMOTE_TICK, clockResolution(file))
      : file.statIsCached
        ? clockResolution(file)
        : unsettledFor(file, now);
  const wait = files.reduce((longest, file) => Math.max(longest, waitFor(file)), 0);
  // Only an abort ends the sleep early. The signal's own reason is thrown in place of Node's error.
  if (wait > 0) await sleep(wait, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Whether a text is the path of a pipe, a socket or a device, whose bytes are gone once they have been read. */
export function isStream(path: string): Promise<boolean> {
  return fs.promises.stat(path).then(
    (stats) => !stats.isFile() && !stats.isDirectory(),
    () => false,
  );
}
