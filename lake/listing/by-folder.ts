import { at } from '../../base/errors.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import type { Mounts } from '../paths/mounts.ts';
import { joinPath, type Pattern, WILDCARD } from '../paths/pattern.ts';
import { isWindows } from '../paths/system-paths.ts';
import { identify, type LakeFile, type Named, UNKNOWN_SIZE } from './identify.ts';
import { applyEdits, compareBytes } from './names.ts';
import { isPlainPattern, type Visit, type Walk } from './walk.ts';

// DuckDB's glob takes as long as reading every folder. So where a walk is sure to foretell the glob, a listing is put
// together from those of its folders, and only the folders that have changed are looked at.

/** The files of one folder, in the order of their names. */
interface FolderFiles {
  readonly files: readonly LakeFile[];
  /** Whether one of them is on a mount, or could not be looked at. Such a file is never taken on trust. */
  readonly hasDoubtful: boolean;
}

/** By the path from the pattern's folder, in the order of the glob. */
export type FilesByFolder = ReadonlyMap<string, FolderFiles>;

/**
 * The visits that found files, in the glob's order, or nothing if that is in doubt. DuckDB goes through the folders in
 * the order of their paths, but sorts its first few files again: `FROM glob('**')` gives `.h/1`, `m`, `a/1` and `a-b/1`.
 * So the order is certain only where it is also that of the files' whole paths.
 */
function inOrder({ visits }: Walk): Visit[] | undefined {
  const sorted = [...visits.values()]
    .filter(({ names }) => names.length > 0)
    .sort((a, b) => compareBytes(a.below.slice(0, -1), b.below.slice(0, -1)));
  const follows = ({ below, names }: Visit, index: number): boolean => {
    const before = sorted[index - 1];
    return (
      !before || (before.below !== below && compareBytes(before.below + before.names.at(-1), below + names[0]) < 0)
    );
  };
  return sorted.every(follows) ? sorted : undefined;
}

function namedIn({ text, prefix, folder }: Pattern, below: string, names: readonly string[]): Named[] {
  const start = prefix === '' && QUIRKS.dotsBareGlobs && WILDCARD.test(text) ? './' : prefix;
  const [written, real] = [start + below, joinPath(folder, below)];
  return names.map((name) => {
    const path = written + name;
    return { path, key: written === real ? path : real + name };
  });
}

function isDoubtful({ statIsCached, size }: LakeFile): boolean {
  return statIsCached === true || size === UNKNOWN_SIZE;
}

/** Divides the files that DuckDB's glob gave, if the walk foretold their very paths, and so will after a change too. */
export function divideByFolder(files: readonly LakeFile[], pattern: Pattern, walk: Walk): FilesByFolder | undefined {
  // For `?` and `[`, the walk finds more names than match.
  const isExact = !isWindows() && !pattern.rest.some((segment) => /[?[]/.test(segment));
  const visits = isExact && files.length > 0 ? inOrder(walk) : undefined;
  if (!visits) return undefined;
  const byFolder = new Map<string, FolderFiles>();
  let next = 0;
  for (const { below, names } of visits) {
    const own = files.slice(next, next + names.length);
    const isForetold = ({ path, key }: Named, index: number): boolean =>
      own[index]?.path === path && at(own, index).key === key;
    if (!namedIn(pattern, below, names).every(isForetold)) return undefined;
    byFolder.set(below, { files: own, hasDoubtful: own.some(isDoubtful) });
    next += names.length;
  }
  return next === files.length ? byFolder : undefined;
}

/**
 * The files of a walk, or nothing if DuckDB must be asked. `before` are those of the walk that this one was compared
 * with, and `areIntact` says that each of them has just been found unchanged.
 */
export async function listByFolder(
  pattern: Pattern,
  walk: Walk,
  mounts: Mounts,
  before: FilesByFolder | undefined,
  areIntact: boolean,
): Promise<FilesByFolder | undefined> {
  const isPlain = isPlainPattern(pattern);
  const visits = isPlain || (before && walk.isWhole) ? inOrder(walk) : undefined;
  if (!visits) return undefined;
  const byFolder = new Map<string, FolderFiles>();
  for (const { below, names, edits } of visits) {
    const known = before?.get(below);
    const base = edits && known && !known.hasDoubtful ? known : undefined;
    if (base && edits?.length === 0) {
      byFolder.set(below, base);
      continue;
    }
    const unknown = edits && base ? edits.flatMap(({ adds }) => adds ?? []) : names;
    const found = await identify(namedIn(pattern, below, unknown), mounts, areIntact ? known?.files : undefined);
    // In a folder that may be listed but not entered, the walk sees names that DuckDB passes over.
    if (!isPlain && found.some(({ size }) => size === UNKNOWN_SIZE)) return undefined;
    const files = edits && base ? applyEdits(base.files, edits, found) : found;
    byFolder.set(below, { files, hasDoubtful: found.some(isDoubtful) });
  }
  return byFolder;
}
