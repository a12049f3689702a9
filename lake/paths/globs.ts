import { homedir } from 'node:os';
import { posix } from 'node:path';
import { isRemote } from './identity.ts';

/** Whether what a glob matches depends on the working directory. */
export function isRelative(glob: string): boolean {
  return !glob.startsWith('~/') && !isRemote(glob) && !/^([a-z]:)?[\\/]/i.test(glob);
}

/** A glob that matches the same files in every process: a relative one starts at `baseDir`, and `~` is spelled out. */
export function absoluteGlob(glob: string, baseDir: string): string {
  if (glob.startsWith('~/')) return escapeFolder(homedir()) + glob.slice(1);
  if (!isRelative(glob)) return glob;
  // `link/..` is not the folder that holds the link, so such a path must not be tidied by its text.
  return /[^./]\/\.\.\//.test(glob) ? `${escapeFolder(baseDir)}/${glob}` : posix.join(escapeFolder(baseDir), glob);
}

function escapeFolder(path: string): string {
  return path.replaceAll('\\', '/').replace(/[[*?]/g, '[$&]');
}

/**
 * Whether a glob could match a file that does not exist yet, and so cannot be found by listing. A class such as `[0-9]`
 * is taken to match any one character.
 */
export function mayMatch(glob: string, path: string): boolean {
  const parts = glob.match(/\*\*\/?|\[[^\]]+\]|./gs) ?? [];
  const translate = (part: string): string => {
    if (part.startsWith('**')) return '.*';
    if (part === '*') return '[^/]*';
    return part === '?' || part.length > 1 ? '[^/]' : part.replace(/\W/, '\\$&');
  };
  return new RegExp(`^${parts.map(translate).join('')}$`, 's').test(path);
}
