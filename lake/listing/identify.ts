import type { Stats } from 'node:fs';
import { Readable } from 'node:stream';
import { at } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import { giveWay, isTurnOver } from '../../base/turns.ts';
import { type FileEntry, sameIdentity } from '../paths/identity.ts';
import type { Mounts } from '../paths/mounts.ts';
import { openedStats, statsOf } from '../paths/stat.ts';
import { OPEN_AT_ONCE } from './recheck.ts';

export interface LakeFile extends FileEntry {
  /** The very file that DuckDB opens, under one spelling: absolute, with links in the glob's prefix resolved. */
  readonly key: string;
}

export type Named = Pick<LakeFile, 'path' | 'key'>;

/** The size of a file that was named, but could not be looked at. */
export const UNKNOWN_SIZE = -1;

export function sameFile(a: LakeFile, b: LakeFile): boolean {
  return a === b || (a.path === b.path && a.key === b.key && a.statIsCached === b.statIsCached && sameIdentity(a, b));
}

/** Takes the identities of local files. Those among `trusted` are not looked at again. */
export async function identify(
  named: readonly Named[],
  mounts: Mounts,
  trusted: readonly LakeFile[] = [],
): Promise<LakeFile[]> {
  const byKey = new Map<string, LakeFile>();
  for (const file of trusted) byKey.set(file.key, file);
  const files: LakeFile[] = [];
  const onMounts: number[] = [];
  for (const name of named) {
    if (isTurnOver()) await giveWay();
    const known = byKey.get(name.key);
    if (known?.path === name.path && !known.statIsCached) {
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
  return { path, key, size: UNKNOWN_SIZE, modified: 0, changed: 0, inode: 0 };
}
