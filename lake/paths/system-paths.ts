import os from 'node:os';
import nodePath from 'node:path';
import { isRemote } from './identity.ts';

/**
 * A system's rules for paths: `path.posix` or `path.win32`. Within lakeskip a path has forward slashes on every
 * system, as in `C:/lake` and `//server/share/lake`. Only DuckDB's own spelling of a file is kept as it comes.
 */
export type PathRules = typeof nodePath;

export const SYSTEM_RULES: PathRules = nodePath;

export function isWindows(rules: PathRules = SYSTEM_RULES): boolean {
  return rules.sep === '\\';
}

export function withSlashes(path: string, rules: PathRules = SYSTEM_RULES): string {
  return isWindows(rules) && !isRemote(path) ? path.replaceAll('\\', '/') : path;
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, () => os.homedir());
}

/** The top folder of an absolute path: `/`, `C:/`, `//server/share` or `s3://bucket`. */
export function rootOf(path: string): string {
  return /^([a-z][a-z0-9+]+:\/\/[^/]*|[a-z]:\/|\/\/[^/]+\/[^/]+)/i.exec(path)?.[0] ?? '/';
}

/** Only `/` and a drive's root end in a slash. `..` is resolved by the text, whatever links it follows. */
export function absolutePath(path: string, rules: PathRules = SYSTEM_RULES): string {
  if (isRemote(path)) return path.replace(/\/+$/, '');
  const absolute = withSlashes(rules.resolve(expandHome(withSlashes(path, rules))), rules);
  return absolute.startsWith('//') ? absolute.replace(/\/$/, '') : absolute;
}
