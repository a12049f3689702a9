import { posix } from 'node:path';
import { at } from '../../base/errors.ts';
import { quoteText } from '../../base/quote.ts';
import type { Engine } from '../../duckdb/engine.ts';
import { type FileEntry, isRemote } from '../paths/identity.ts';
import { Mounts } from '../paths/mounts.ts';
import {
  absolutePath,
  globbedFolder,
  joinPath,
  type Pattern,
  realFolder,
  relativeTo,
  WILDCARD,
} from '../paths/pattern.ts';
import { requireFiles, requireReach } from '../paths/reach.ts';
import { withSlashes } from '../paths/system-paths.ts';
import { listRemote } from '../stores/remote-store.ts';
import { divideByFolder, type FilesByFolder, listByFolder } from './by-folder.ts';
import { identify, type LakeFile, type Named, sameFile } from './identify.ts';
import { joined } from './names.ts';
import { areUnchanged, isUnchanged } from './recheck.ts';
import { sameNames, type Trust, type Walk, walkPattern } from './walk.ts';

export type { LakeFile };

/** The files that some globs match, in DuckDB's order and spelling, duplicates included. */
export interface Listing {
  readonly files: readonly LakeFile[];
  readonly paths: readonly string[];
  /** Whether every pattern matched something. DuckDB refuses a list in which one does not. */
  readonly complete: boolean;
}

/** A listing, with what tells whether it still holds. */
export interface Survey {
  readonly listing: Listing;
  readonly startedAt: number;
  readonly finishedAt: number;
  /** A folder or file on a mount where no check can tell whether a file has changed. */
  readonly opaquePath: string | undefined;
  readonly matches: readonly Match[];
}

/** The files of one pattern. Without a walk, only listing them anew tells whether they still hold. */
interface Match {
  readonly walk?: Walk;
  readonly files: readonly LakeFile[];
  /** Present if the next walk can stand in for DuckDB's glob even if it finds other names. */
  readonly byFolder?: FilesByFolder | undefined;
  /** Whether a file can come, go or be replaced with no change to a folder's times: behind a link, or on a mount. */
  readonly hidesChanges?: boolean;
}

/** Longer than a tick of the clock that stamps files, which may count whole seconds, or two on FAT. */
export function clockResolution({ modified, changed }: FileEntry): number {
  return Math.max(modified, changed) % 1000 === 0 ? 2_050 : 25;
}

/** How long until a further write is sure to change the identity. */
export function unsettledFor(entry: FileEntry, now: number): number {
  const resolution = clockResolution(entry);
  const age = now - (entry.changed || entry.modified);
  // A time far ahead comes from another clock, and waiting for it would not help.
  return age < -resolution ? 0 : Math.max(0, resolution - age);
}

/** Whether the folders show no sign that a file came or went since the survey. */
export function foldersAreUnchanged(survey: Survey): boolean {
  return survey.matches.every(({ walk, files }) => {
    if (!walk || files.length === 0) return false;
    return walk.folders.length === 0
      ? files.every((file) => file.statIsCached || isUnchanged(file))
      : walk.folders.every((folder) => wasSettled(folder, survey) && isUnchanged(folder));
  });
}

/** Whether unchanged folders prove that no file came, went or was renamed over. */
export function foldersTellAll({ matches }: Survey): boolean {
  return matches.every(({ hidesChanges }) => !hidesChanges);
}

/** Whether a folder was still throughout the survey, and for long enough that a later change moves its times. */
function wasSettled(folder: FileEntry, { startedAt, finishedAt }: Survey): boolean {
  const changedMeanwhile = folder.changed >= startedAt && folder.changed <= finishedAt + 1;
  return !changedMeanwhile && unsettledFor(folder, startedAt) === 0;
}

/**
 * Lists files and takes their identities. If nothing differs from `previous`, its listing object is kept, so that what
 * was derived from it stays valid. With `trustFolders`, files in unchanged folders are not looked at again.
 * Throws a `Refusal` if a glob matches something that is not a regular file, or that cannot be named.
 */
export async function surveyFiles(
  engine: Engine,
  patterns: readonly Pattern[],
  previous?: Survey,
  trustFolders = false,
): Promise<Survey> {
  await requireReach(patterns, engine.sandbox);
  const startedAt = Date.now();
  const mounts = new Mounts();
  // Only a file that is looked at anew is placed on its mount, so nothing is reused while one may be opaque.
  const reusable = previous?.opaquePath === undefined;
  const trust: Trust = {
    wasSettled: (folder) => previous !== undefined && wasSettled(folder, previous),
    isSettled: (folder) => unsettledFor(folder, startedAt) === 0,
  };
  const matches: Match[] = [];
  for (const [index, pattern] of patterns.entries()) {
    const before = previous?.matches[index];
    const match = isRemote(pattern.text)
      ? await matchRemote(engine, pattern)
      : await matchLocal(engine, pattern, mounts, reusable ? before : undefined, trustFolders ? trust : undefined);
    matches.push(before && sameFiles(before.files, match.files) ? { ...match, files: before.files } : match);
  }
  const survey = { startedAt, finishedAt: Date.now(), opaquePath: mounts.opaquePath, matches };
  if (previous && matches.every(({ files }, index) => files === previous.matches[index]?.files)) {
    return { ...survey, listing: previous.listing };
  }
  const files = joined(matches.map((match) => match.files));
  const complete = matches.every((match) => match.files.length > 0);
  const paths = Object.freeze(files.map(({ path }) => path));
  await requireFiles(paths, engine.sandbox);
  return { ...survey, listing: { files, paths, complete } };
}

function sameFiles(a: readonly LakeFile[], b: readonly LakeFile[]): boolean {
  return a === b || (a.length === b.length && a.every((file, index) => sameFile(file, at(b, index))));
}

async function matchRemote(engine: Engine, { text }: Pattern): Promise<Match> {
  return { files: (await listRemote(engine, text)).map((entry) => ({ ...entry, key: entry.path })) };
}

async function matchLocal(
  engine: Engine,
  pattern: Pattern,
  mounts: Mounts,
  before: Match | undefined,
  trust: Trust | undefined,
): Promise<Match> {
  // Folders are read on the thread pool while this thread checks the known files.
  const [walk, areIntact] = await Promise.all([
    walkPattern(pattern, mounts, before?.walk, trust),
    before?.walk !== undefined && !trust && areUnchanged(before.files),
  ]);
  const hasSameNames = before?.walk !== undefined && sameNames(before.walk, walk);
  if (hasSameNames && areIntact) return walked(walk, before.files, before.byFolder);

  const byFolder = await listByFolder(pattern, walk, mounts, before?.byFolder, areIntact);
  if (byFolder) {
    const files = joined([...byFolder.values()].map((folder) => folder.files));
    return walk.isWhole && isWalkedFolder(pattern) ? walked(walk, files, byFolder) : { files };
  }
  const named = hasSameNames ? before.files : await glob(engine, pattern);
  const files = await identify(named, mounts, trustedFiles(pattern, walk, before));
  if (!hasSameNames && !accountsFor(walk, pattern, files)) return { files };
  return walked(walk, files, divideByFolder(files, pattern, walk));
}

function walked(walk: Walk, files: readonly LakeFile[], byFolder: FilesByFolder | undefined): Match {
  const mayHoldMounts = !byFolder || [...byFolder.values()].some(({ hasDoubtful }) => hasDoubtful);
  const hidesChanges = walk.hidesChanges || (mayHoldMounts && files.some(({ statIsCached }) => statIsCached));
  return { walk, files, byFolder, hidesChanges };
}

/** Whether DuckDB looks in the folder that a walk does. A link may have moved since the pattern was parsed. */
function isWalkedFolder({ text, prefix, folder }: Pattern): boolean {
  return !WILDCARD.test(text) || globbedFolder(prefix) === folder;
}

/** Whether the walk saw what the glob did, so that a later walk can stand in for the glob. */
function accountsFor(walk: Walk, pattern: Pattern, files: readonly LakeFile[]): boolean {
  if (!walk.isWhole || !isWalkedFolder(pattern)) return false;
  const seen = new Set<string>();
  for (const { below, names } of walk.visits.values())
    for (const name of names) seen.add(joinPath(pattern.folder, below + name));
  return files.every(({ key }) => seen.has(key)) && walk.folders.every(isUnchanged);
}

/** The files that nothing can have been renamed over, since their own folder is as it was. */
function trustedFiles({ folder }: Pattern, { visits }: Walk, before: Match | undefined): LakeFile[] {
  const unchanged = [...visits.values()].filter(({ names, edits }) => names.length > 0 && edits?.length === 0);
  const prefixes = new Set(unchanged.map(({ below }) => joinPath(folder, below)));
  if (!before || prefixes.size === 0) return [];
  return before.files.filter(({ key }) => prefixes.has(key.slice(0, key.lastIndexOf('/') + 1)));
}

async function glob(engine: Engine, { text, prefix, folder, rest }: Pattern): Promise<Named[]> {
  const written = absolutePath(prefix);
  return (await engine.rows(`SELECT file FROM glob(${quoteText(text)})`)).map(([file]) => {
    const path = String(file);
    // Only the file system knows where `..` leads from a folder that a wildcard matched, which may be a link.
    const below = rest.includes('..') ? undefined : relativeTo(written, absolutePath(path));
    if (below !== undefined) return { path, key: joinPath(folder, below) };
    const { dir, base } = posix.parse(withSlashes(path));
    return { path, key: joinPath(realFolder(dir), base) };
  });
}
