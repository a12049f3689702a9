import fs from 'node:fs';
import { giveWay, isTurnOver } from '../../base/turns.ts';
import type { FileEntry } from '../paths/identity.ts';
import type { Mounts } from '../paths/mounts.ts';
import { joinPath, type Pattern, segmentMatcher, WILDCARD } from '../paths/pattern.ts';
import { entryOf, statsOf, unlessUnreachable } from '../paths/stat.ts';
import { isWindows, type PathRules, SYSTEM_RULES } from '../paths/system-paths.ts';

export const INDEX_FOLDER = '_lakeskip';

/**
 * The folders in which a new file could match a pattern, and the names in them that might. While two walks find the
 * same names, DuckDB's glob gives the same files.
 */
export interface Walk {
  /** Taken before each folder was read, so a later change shows in its times. */
  readonly folders: FileEntry[];
  readonly names: string[];
  /** Links whose target can come, go or be replaced with no change to any of the folders. */
  readonly links: Set<string>;
  /** Whether a folder is on a network or FUSE mount, where its times say nothing. */
  crossesMount: boolean;
  /** False if DuckDB may look where the walk did not. */
  isWhole: boolean;
}

/**
 * Takes the steps of DuckDB's glob, of which there are three kinds:
 *
 * - `**` goes down through every real folder, and ignores links. As the last step it matches regular files.
 * - Another wildcard follows links. It matches folders, or regular files as the last step.
 * - A plain name is looked up without reading the folder. As the last step it matches a folder too.
 */
class Walker {
  readonly walk: Walk = { folders: [], names: [], links: new Set(), crossesMount: false, isWhole: true };
  readonly #pattern: Pattern;
  readonly #mounts: Mounts;
  readonly #stamped = new Set<string>();

  constructor(pattern: Pattern, mounts: Mounts) {
    this.#pattern = pattern;
    this.#mounts = mounts;
  }

  /** `below` is the path from the pattern's folder, which is empty or ends in a slash. */
  async visit(below: string, step: number): Promise<void> {
    if (isTurnOver()) await giveWay();
    if (!this.#stamp(below)) return;
    await this.#take(below, this.#pattern.rest[step] ?? '', step);
  }

  /** `children` are the folder's, if the step before has read them. */
  async #take(below: string, segment: string, step: number, children?: readonly fs.Dirent[]): Promise<void> {
    if (segment === '**') await this.#crawl(below, step);
    else if (WILDCARD.test(segment)) await this.#match(below, segment, step, children ?? (await this.#read(below)));
    else await this.#lookUp(below + segment, step);
  }

  async #crawl(below: string, step: number): Promise<void> {
    const isLast = this.#isLast(step);
    const children = await this.#read(below);
    const next = this.#pattern.rest[step + 1];
    if (next !== undefined) await this.#take(below, next, step + 1, children);
    for (const child of children) {
      if (child.isDirectory()) await this.visit(`${below}${child.name}/`, step);
      else if (isLast && child.isFile()) this.walk.names.push(below + child.name);
      // What `**` does at a link or junction on Windows has not been tested.
      else if (child.isSymbolicLink() && isWindows()) this.walk.isWhole = false;
    }
  }

  async #match(below: string, segment: string, step: number, children: readonly fs.Dirent[]): Promise<void> {
    const isLast = this.#isLast(step);
    const matches = segmentMatcher(segment);
    for (const child of children) {
      if (isTurnOver()) await giveWay();
      if (!matches(child.name)) continue;
      const name = below + child.name;
      const target = child.isSymbolicLink() ? this.#follow(name, isLast) : child;
      if (isLast && target?.isFile()) this.walk.names.push(name);
      else if (!isLast && target?.isDirectory()) await this.visit(`${name}/`, step + 1);
    }
  }

  async #lookUp(name: string, step: number): Promise<void> {
    const isLast = this.#isLast(step);
    const own = ownStats(this.#path(name));
    const target = own?.isSymbolicLink() ? this.#follow(name, isLast) : own;
    // The slash keeps a file that takes the place of a folder or a pipe from passing for the same name.
    if (isLast && target) this.walk.names.push(target.isFile() ? name : `${name}/`);
    else if (target?.isDirectory()) await this.visit(`${name}/`, step + 1);
  }

  #follow(name: string, isLast: boolean): fs.Stats | undefined {
    const target = statsOf(this.#path(name));
    // A linked folder that is entered is stamped through the link, so its stamp tells where the link leads.
    if (isLast || !target?.isDirectory()) this.walk.links.add(name);
    return target;
  }

  /** Notes a folder's identity, and tells whether it is there. */
  #stamp(below: string): boolean {
    if (this.#stamped.has(below)) return true;
    const path = below === '' ? this.#pattern.folder : this.#path(below.slice(0, -1));
    const stats = statsOf(path);
    if (!stats) {
      // It has just gone, or its name is not UTF-8 and cannot be spelled here.
      this.walk.isWhole = false;
      return false;
    }
    this.#stamped.add(below);
    this.walk.folders.push(entryOf(path, stats));
    if (this.#mounts.kindOf(path, stats) !== 'local') this.walk.crossesMount = true;
    return true;
  }

  async #read(below: string): Promise<readonly fs.Dirent[]> {
    return (await fs.promises.readdir(this.#path(below), { withFileTypes: true }).catch(unlessUnreachable)) ?? [];
  }

  #path(name: string): string {
    return joinPath(this.#pattern.folder, name);
  }

  #isLast(step: number): boolean {
    return step === this.#pattern.rest.length - 1;
  }
}

function ownStats(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return unlessUnreachable(error);
  }
}

export async function walkPattern(pattern: Pattern, mounts: Mounts): Promise<Walk> {
  const { text, folder, rest } = pattern;
  const walker = new Walker(pattern, mounts);
  const { walk } = walker;
  if (!WILDCARD.test(text)) {
    if (statsOf(joinPath(folder, rest.join('/')))?.isFile()) walk.names.push(rest.join('/'));
  } else if (text.endsWith('/') || rest.includes('..') || rest.includes('.')) {
    // A closing slash matches folders, and DuckDB's versions differ in what they make of dots after a wildcard.
    walk.isWhole = false;
  } else await walker.visit('', 0);
  return walk;
}

/**
 * Whether the walk's names are exactly what DuckDB's glob gives, once sorted by their bytes. Beyond one folder and
 * `*`, its order and its spelling of the prefix differ by version, so DuckDB is asked. On Windows it is asked about
 * every wildcard, because DuckDB 1.5 joins a folder and a name with a backslash there, which `filename` shows.
 */
export function isPlainPattern({ prefix, rest, text }: Pattern, rules: PathRules = SYSTEM_RULES): boolean {
  const [name = ''] = rest;
  if (!WILDCARD.test(text)) return !text.startsWith('~');
  if (isWindows(rules)) return false;
  return (
    rest.length === 1 && !/[?[]|\*\*/.test(name) && !/^~|\/\/|(^|\/)\.\.?\//.test(prefix) && text === prefix + name
  );
}

export function sortByBytes(names: readonly string[]): string[] {
  const hasSurrogates = names.some((name) => /[\ud800-\udfff]/.test(name));
  return hasSurrogates ? names.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))) : names.toSorted();
}
