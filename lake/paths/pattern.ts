import fs from 'node:fs';
import { QUIRKS } from '../../duckdb/quirks.ts';
import { isRemote } from './identity.ts';
import { statsOf } from './stat.ts';
import { absolutePath, expandHome, isWindows, type PathRules, rootOf, SYSTEM_RULES } from './system-paths.ts';

export { absolutePath };

/** A glob, split where its first wildcard's path segment begins. */
export interface Pattern {
  readonly text: string;
  /** The fixed folder as written, with its closing slash. Empty for the working directory. */
  readonly prefix: string;
  /** The same folder, absolute and with links resolved. */
  readonly folder: string;
  readonly rest: readonly string[];
}

export const WILDCARD = /[*?[]/;

/** Object stores that list with sizes and times. Other URLs are left to DuckDB. */
const LISTABLE = /^(s3[an]?|gs|gcs|r2):\/\/[^/*?[]+\//;

export function isListable(text: string): boolean {
  if (isRemote(text)) return LISTABLE.test(text) && !text.includes('?');
  // DuckDB takes `file:/lake` for a URL, and not for a folder named `file:`.
  return text !== '' && !/[\\\0]|^file:\//.test(text);
}

/**
 * Whether DuckDB reads this very file when its path is handed back in a list. In a glob a backslash is a separator or an
 * escape, so it is safe only on Windows, and in a path that needs no escaping.
 */
export function canStandInList(path: string, rules: PathRules = SYSTEM_RULES): boolean {
  return !path.includes('\\') || (isWindows(rules) && !isRemote(path) && !WILDCARD.test(path));
}

export function parsePatterns(texts: readonly string[]): Pattern[] {
  const folders = new Map<string, string>();
  return texts.map((text) => {
    const wildcard = text.search(WILDCARD);
    const prefix = text.slice(0, text.lastIndexOf('/', wildcard < 0 ? text.length : wildcard) + 1);
    const folder = wildcard < 0 ? (folders.get(prefix) ?? realFolder(prefix)) : globbedFolder(prefix);
    if (wildcard < 0) folders.set(prefix, folder);
    return { text, prefix, folder, rest: text.slice(prefix.length).split('/').filter(Boolean) };
  });
}

/** A longer list is taken for one of files. A folder in it then matches nothing, which leaves the scan as it is. */
const MAX_FOLDERS = 64;

/**
 * DuckDB's readers take a local folder for all the files below it with their own ending. Its versions differ in whether
 * they tidy the folder's path, so where paths are shown, only a tidy one is expanded. On Windows
 * none is then, since DuckDB may join the folder and its files with a backslash.
 */
export function expandFolders(
  texts: readonly string[],
  ending: string,
  showsPaths: boolean,
  rules: PathRules = SYSTEM_RULES,
): readonly string[] {
  const isFolder = (text: string): boolean =>
    !isRemote(text) && !WILDCARD.test(text) && statsOf(text)?.isDirectory() === true;
  const isTidy = (text: string): boolean =>
    !/(^|\/)\.\.?(\/|$)|\/\//.test(showsPaths ? text : text.replace(/^(\.\.?\/)+/, ''));
  if (texts.length > MAX_FOLDERS || (showsPaths && isWindows(rules))) return texts;
  return texts.map((text) => (isTidy(text) && isFolder(text) ? joinPath(text, `**/*.${ending}`) : text));
}

/** The folder in which the system opens a file of this prefix. */
export function realFolder(prefix: string): string {
  if (isRemote(prefix)) return absolutePath(prefix);
  try {
    return absolutePath(fs.realpathSync.native(expandHome(prefix) || '.'));
  } catch {
    return absolutePath(prefix);
  }
}

/** The folder in which DuckDB looks for a wildcard's matches. */
export function globbedFolder(prefix: string): string {
  return realFolder(prefix.includes('..') && QUIRKS.resolvesParentByText ? absolutePath(prefix) : prefix);
}

export function joinPath(folder: string, name: string): string {
  return folder.endsWith('/') ? folder + name : `${folder}/${name}`;
}

/** A folder and those above it, nearest first, up to the root or the bucket. */
export function ancestors(folder: string): string[] {
  const root = rootOf(folder);
  const found = [folder];
  for (let end = folder.lastIndexOf('/'); end > root.length; end = folder.lastIndexOf('/', end - 1))
    found.push(folder.slice(0, end));
  return folder === root ? found : [...found, root];
}

/** The path below a folder, if it is below it. */
export function relativeTo(folder: string, path: string): string | undefined {
  const prefix = joinPath(folder, '');
  return path.startsWith(prefix) ? path.slice(prefix.length) : undefined;
}

/** Matches at least the names that a glob segment does, and exactly those if `*` is its only wildcard. */
export function segmentMatcher(segment: string): (name: string) => boolean {
  if (/[?[]/.test(segment)) return () => true;
  const pieces = segment.split('*');
  const [first = '', last = ''] = [pieces[0], pieces.at(-1)];
  if (pieces.length === 1) return (name) => name === segment;
  const middle = pieces.slice(1, -1);
  return (name) => {
    if (!name.startsWith(first) || !name.endsWith(last)) return false;
    let position = first.length;
    for (const piece of middle) {
      position = name.indexOf(piece, position);
      if (position < 0) return false;
      position += piece.length;
    }
    return position <= name.length - last.length;
  };
}
