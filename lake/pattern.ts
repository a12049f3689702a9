import fs from 'node:fs';
import os from 'node:os';
import { posix } from 'node:path';
import { isRemote } from './store.ts';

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
  return isRemote(text) ? LISTABLE.test(text) && !text.includes('?') : text !== '' && !/[\\\0]/.test(text);
}

export function parsePatterns(texts: readonly string[]): Pattern[] {
  const folders = new Map<string, string>();
  return texts.map((text) => {
    const wildcard = text.search(WILDCARD);
    const prefix = text.slice(0, text.lastIndexOf('/', wildcard < 0 ? text.length : wildcard) + 1);
    const folder = folders.get(prefix) ?? realFolder(prefix);
    folders.set(prefix, folder);
    return { text, prefix, folder, rest: text.slice(prefix.length).split('/').filter(Boolean) };
  });
}

/** A longer list is taken for one of files. A folder in it then matches nothing, which leaves the scan as it is. */
const MAX_FOLDERS = 64;

/**
 * DuckDB's readers take a local folder for all the files below it with their own ending. Its versions differ in whether
 * they tidy the folder's path, so where paths are shown, only a tidy one is expanded.
 */
export function expandFolders(texts: readonly string[], ending: string, showsPaths: boolean): readonly string[] {
  const isFolder = (text: string): boolean =>
    !isRemote(text) && !WILDCARD.test(text) && fs.statSync(text, { throwIfNoEntry: false })?.isDirectory() === true;
  const isTidy = (text: string): boolean =>
    !/(^|\/)\.\.?(\/|$)|\/\//.test(showsPaths ? text : text.replace(/^(\.\.?\/)+/, ''));
  if (texts.length > MAX_FOLDERS) return texts;
  return texts.map((text) => (isTidy(text) && isFolder(text) ? joinPath(text, `**/*.${ending}`) : text));
}

export function absolutePath(path: string): string {
  return isRemote(path) ? path.replace(/\/+$/, '') : posix.resolve(path.replace(/^~(?=\/|$)/, os.homedir()));
}

function realFolder(prefix: string): string {
  if (isRemote(prefix)) return absolutePath(prefix);
  try {
    return fs.realpathSync.native(prefix.startsWith('~') ? absolutePath(prefix) : prefix || '.');
  } catch {
    return absolutePath(prefix);
  }
}

export function joinPath(folder: string, name: string): string {
  return folder.endsWith('/') ? folder + name : `${folder}/${name}`;
}

/** A folder and those above it, nearest first, up to the root or the bucket. */
export function ancestors(folder: string): string[] {
  const top = isRemote(folder) ? folder.indexOf('://') + 3 : 0;
  const found = [folder];
  for (let end = folder.lastIndexOf('/'); end > top; end = folder.lastIndexOf('/', end - 1))
    found.push(folder.slice(0, end));
  return top === 0 && folder !== '/' ? [...found, '/'] : found;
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
