import type { Stats } from 'node:fs';
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { at } from '../../base/errors.ts';
import { quoteText } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import { giveWay, isTurnOver } from '../../base/turns.ts';
import type { Engine } from '../../duckdb/engine.ts';
import { type FileEntry, isRemote, sameIdentity } from '../paths/identity.ts';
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
import { openedStats, statsOf } from '../paths/stat.ts';
import { withSlashes } from '../paths/system-paths.ts';
import { listRemote } from '../stores/remote-store.ts';
import { areUnchanged, isUnchanged, OPEN_AT_ONCE } from './recheck.ts';
import { isPlainPattern, sortByBytes, type Walk, walkPattern } from './walk.ts';

export interface LakeFile extends FileEntry {
  /** The very file that DuckDB opens, under one spelling: absolute, with links in the glob's prefix resolved. */
  readonly key: string;
}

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
  const matches: Match[] = [];
  for (const [index, pattern] of patterns.entries()) {
    const before = previous?.matches[index];
    const settled =
      trustFolders && previous ? before?.walk?.folders.filter((folder) => wasSettled(folder, previous)) : undefined;
    const match = isRemote(pattern.text)
      ? await matchRemote(engine, pattern)
      : await matchLocal(engine, pattern, mounts, reusable ? before : undefined, settled);
    matches.push(before && sameFiles(before.files, match.files) ? { ...match, files: before.files } : match);
  }
  const survey = { startedAt, finishedAt: Date.now(), opaquePath: mounts.opaquePath, matches };
  if (previous && matches.every(({ files }, index) => files === previous.matches[index]?.files)) {
    return { ...survey, listing: previous.listing };
  }
  const files = matches.length === 1 ? at(matches, 0).files : matches.flatMap((match) => match.files);
  const complete = matches.every((match) => match.files.length > 0);
  const paths = Object.freeze(files.map(({ path }) => path));
  await requireFiles(paths, engine.sandbox);
  return { ...survey, listing: { files, paths, complete } };
}

function sameFiles(a: readonly LakeFile[], b: readonly LakeFile[]): boolean {
  return a === b || (a.length === b.length && a.every((file, index) => sameFile(file, at(b, index))));
}

function sameFile(a: LakeFile, b: LakeFile): boolean {
  return a.path === b.path && a.key === b.key && a.statIsCached === b.statIsCached && sameIdentity(a, b);
}

async function matchRemote(engine: Engine, { text }: Pattern): Promise<Match> {
  return { files: (await listRemote(engine, text)).map((entry) => ({ ...entry, key: entry.path })) };
}

/** `settled` are the folders of the walk before whose files may be taken on trust, if the folder is unchanged. */
async function matchLocal(
  engine: Engine,
  pattern: Pattern,
  mounts: Mounts,
  before: Match | undefined,
  settled: readonly FileEntry[] | undefined,
): Promise<Match> {
  // Folders are read on the thread pool while this thread checks the known files.
  const [walk, intact] = await Promise.all([
    walkPattern(pattern, mounts),
    before?.walk && !settled && areUnchanged(before.files),
  ]);
  const names = before?.walk?.names;
  const sameNames =
    walk.isWhole && names?.length === walk.names.length && names.every((name, index) => name === walk.names[index]);
  if (before && sameNames && intact) return walked(walk, before.files);

  const named = before && sameNames ? before.files : await pathsOf(engine, pattern, walk);
  const files = await identify(named, mounts, trustedFiles(pattern, walk, before, settled));
  return sameNames || accountsFor(walk, pattern, files) ? walked(walk, files) : { files };
}

function walked(walk: Walk, files: readonly LakeFile[]): Match {
  const hidesChanges = walk.crossesMount || walk.links.size > 0 || files.some(({ statIsCached }) => statIsCached);
  return { walk, files, hidesChanges };
}

/** Whether the walk saw what the glob did, so that a later walk can stand in for the glob. */
function accountsFor(walk: Walk, pattern: Pattern, files: readonly LakeFile[]): boolean {
  if (!walk.isWhole) return false;
  if (WILDCARD.test(pattern.text) && globbedFolder(pattern.prefix) !== pattern.folder) return false;
  if (isPlainPattern(pattern)) return true;
  const seen = new Set(walk.names.map((name) => joinPath(pattern.folder, name)));
  return files.every(({ key }) => seen.has(key)) && walk.folders.every(isUnchanged);
}

/** By key, the files that nothing can have been renamed over, since their own folder is as it was. */
function trustedFiles(
  { folder }: Pattern,
  walk: Walk,
  before: Match | undefined,
  settled: readonly FileEntry[] | undefined,
): Map<string, LakeFile> {
  if (!before || !settled) return new Map();
  const then = new Map(settled.map((entry) => [entry.path, entry]));
  const unchanged = walk.folders.filter((now) => {
    const entry = then.get(now.path);
    return entry !== undefined && sameIdentity(entry, now);
  });
  const prefixes = new Set(unchanged.map(({ path }) => joinPath(path, '')));
  const links = new Set([...walk.links].map((name) => joinPath(folder, name)));
  const isTrusted = ({ key, statIsCached }: LakeFile): boolean =>
    !statIsCached && !links.has(key) && prefixes.has(key.slice(0, key.lastIndexOf('/') + 1));
  return new Map(before.files.filter(isTrusted).map((file) => [file.key, file]));
}

type Named = Pick<LakeFile, 'path' | 'key'>;

async function identify(
  named: readonly Named[],
  mounts: Mounts,
  trusted: ReadonlyMap<string, LakeFile>,
): Promise<LakeFile[]> {
  const files: LakeFile[] = [];
  const onMounts: number[] = [];
  for (const name of named) {
    if (isTurnOver()) await giveWay();
    const known = trusted.get(name.key);
    if (known?.path === name.path) {
      files.push(known);
      continue;
    }
    const stats = statsOf(name.path);
    const kind = stats ? mounts.kindOf(name.path, stats) : 'local';
    if (kind === 'revalidating') onMounts.push(files.length);
    files.push(lakeFile(name, stats));
  }
  if (onMounts.length === 0) return files;
  const reopen = async (position: number): Promise<void> => {
    const file = at(files, position);
    files[position] = { ...lakeFile(file, await openedStats(file.path)), statIsCached: true };
  };
  await Readable.from(onMounts).forEach(reopen, { concurrency: OPEN_AT_ONCE });
  return files;
}

function lakeFile({ path, key }: Named, stats: Stats | undefined): LakeFile {
  // `FROM glob('lake/*/data')` gives folders too. Only a regular file has an identity, and can be read twice.
  if (stats && !stats.isFile()) throw new Refusal('unsupported-source', `${path} is not a regular file`);
  if (stats) return { path, key, size: stats.size, modified: stats.mtimeMs, changed: stats.ctimeMs, inode: stats.ino };
  // No list in SQL can name a file whose name is not UTF-8.
  if (path.includes('\ufffd')) throw new Refusal('unsupported-source', `the name of ${path} is not UTF-8`);
  // Any other name that does not stat is kept under an identity that matches none: DuckDB decides what becomes of it.
  return { path, key, size: -1, modified: 0, changed: 0, inode: 0 };
}

async function pathsOf(engine: Engine, pattern: Pattern, walk: Walk): Promise<Named[]> {
  const { text, prefix, folder, rest } = pattern;
  if (isPlainPattern(pattern)) {
    const real = joinPath(folder, '');
    return sortByBytes(walk.names).map((name) => {
      const path = prefix + name;
      return { path, key: prefix === real ? path : real + name };
    });
  }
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
