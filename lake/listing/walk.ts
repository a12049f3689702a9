import { giveWay, isTurnOver } from '../../base/turns.ts';
import { type FileEntry, sameIdentity } from '../paths/identity.ts';
import type { Mounts } from '../paths/mounts.ts';
import { joinPath, type Pattern, WILDCARD } from '../paths/pattern.ts';
import { entryOf, statsOf } from '../paths/stat.ts';
import { isWindows, type PathRules, SYSTEM_RULES } from '../paths/system-paths.ts';
import { type Bookmark, changesIn } from './journal.ts';
import { applyEdits, type Edit, editsOf, sortByBytes } from './names.ts';
import { isUnchanged } from './recheck.ts';
import { type Child, childAt, type Finds, Step } from './step.ts';

export const INDEX_FOLDER = '_lakeskip';

/** From this many files on, looking at each of a folder's takes longer than a lookup, so its changes are followed. */
const LARGE_FOLDER = 2_000;

/**
 * The folders in which a new file could match a pattern, and the names in them that might. While two walks find the
 * same names, DuckDB's glob gives the same files.
 */
export interface Walk {
  /** Taken before each folder was read, so a later change shows in its times. */
  readonly folders: FileEntry[];
  /** By step and folder. */
  readonly visits: Map<string, Visit>;
  /** Whether a file can come, go or be replaced with no change to any of the folders. */
  hidesChanges: boolean;
  /** False if DuckDB may look where the walk did not. */
  isWhole: boolean;
}

/** Its names are sorted by their bytes. They are the very array of the walk before, if they are the same. */
export interface Visit extends Finds {
  /** The path from the pattern's folder, which is empty or ends in a slash. */
  readonly below: string;
  /** Absent for a pattern without a wildcard, which reads no folder. */
  readonly stamp?: FileEntry;
  /** Present if the folder was not read again. Every file that they do not name is the one that the walk before found. */
  readonly edits?: readonly Edit[];
  /** Every change to the folder since this visit is in its journal, after this. */
  readonly bookmark?: Promise<Bookmark | undefined> | undefined;
}

/** What a walk needs to take a folder's files on trust, if nothing has been added, removed or renamed there. */
export interface Trust {
  /** Whether any change after the walk before is sure to have moved this folder's times. */
  wasSettled(stamp: FileEntry): boolean;
  /** The same for this walk. */
  isSettled(stamp: FileEntry): boolean;
}

/** Goes through a pattern's folders. With `trust`, it reads only those that have changed since the walk before. */
class Walker {
  readonly walk: Walk = { folders: [], visits: new Map(), hidesChanges: false, isWhole: true };
  readonly #pattern: Pattern;
  readonly #mounts: Mounts;
  readonly #before: Walk | undefined;
  readonly #trust: Trust | undefined;
  readonly #stamps = new Map<string, { stamp: FileEntry; isLocal: boolean }>();

  constructor(pattern: Pattern, mounts: Mounts, before: Walk | undefined, trust: Trust | undefined) {
    this.#pattern = pattern;
    this.#mounts = mounts;
    this.#before = before;
    this.#trust = trust;
  }

  /** Tells whether the folder is there. */
  async visit(below: string, step: number): Promise<boolean> {
    if (isTurnOver()) await giveWay();
    const stamped = this.#stamp(below);
    if (!stamped) return false;
    const { stamp, isLocal } = stamped;
    const key = `${step}/${below}`;
    const before = this.#before?.visits.get(key);
    const trust = isLocal && !before?.hasLinks ? this.#trust : undefined;
    const isAsBefore = before?.stamp && sameIdentity(before.stamp, stamp) && trust?.wasSettled(stamp);
    const visit = isAsBefore ? { ...before, edits: [] } : await this.#look(below, step, stamp, before, trust);
    this.walk.visits.set(key, visit);
    if (visit.hasLinks || !isLocal) this.walk.hidesChanges = true;
    for (const [name, next] of visit.entered) {
      // It has just gone, or its name is not UTF-8 and cannot be spelled here.
      if (!(await this.visit(`${below}${name}/`, next))) this.walk.isWhole = false;
    }
    return true;
  }

  async #look(below: string, step: number, stamp: FileEntry, before?: Visit, trust?: Trust): Promise<Visit> {
    const take = (children?: readonly Child[]): Promise<Step> =>
      new Step(this.#pattern.rest, stamp.path).take(step, children);
    const isFollowed = trust && before && isFollowable(before.names, stamp);
    const changes = isFollowed ? await changesIn(stamp.path, await before.bookmark) : undefined;
    // An earlier bookmark stays good. It only brings up changes that are known already.
    const bookmark = changes ? Promise.resolve(changes.bookmark) : before?.bookmark;
    if (before && changes?.names && explains(changes.names, before, stamp)) {
      const touched = new Set(changes.names);
      const found = await take(changes.names.flatMap((name) => childAt(stamp.path, name) ?? []));
      const edits = editsOf(before.names, changes.names, new Set(found.names));
      const names = sortedLike(applyEdits(before.names, edits, sortByBytes(found.names)), before, true);
      const entered = [...before.entered.filter(([name]) => !touched.has(name)), ...found.entered];
      return { below, stamp, names, entered, hasLinks: found.hasLinks, edits, bookmark };
    }
    const { names, entered, hasLinks, isWhole } = await take();
    if (!isWhole) this.walk.isWhole = false;
    const visit = { below, stamp, names: sortedLike(names, before), entered, hasLinks, bookmark };
    if (isFollowed || !trust?.isSettled(stamp) || !isFollowable(names, stamp)) return visit;
    // Nothing waits for a first journal to start. It serves if the folder has been still until then.
    const started = changesIn(stamp.path).then((first) => (first && isUnchanged(stamp) ? first.bookmark : undefined));
    return { ...visit, bookmark: started.catch(() => undefined) };
  }

  /** Notes a folder's identity, once. */
  #stamp(below: string): { stamp: FileEntry; isLocal: boolean } | undefined {
    const known = this.#stamps.get(below);
    if (known) return known;
    const path = below === '' ? this.#pattern.folder : joinPath(this.#pattern.folder, below.slice(0, -1));
    const stats = statsOf(path);
    if (!stats) return undefined;
    // On a network or FUSE mount, a folder's times say nothing.
    const stamped = { stamp: entryOf(path, stats), isLocal: this.#mounts.kindOf(path, stats) === 'local' };
    this.#stamps.set(below, stamped);
    this.walk.folders.push(stamped.stamp);
    return stamped;
  }
}

/** Where case is ignored, a journal may spell a name in another way than the folder does. */
function isFollowable(names: readonly string[], { path }: FileEntry): boolean {
  const [first = ''] = names;
  const otherCase = first === first.toUpperCase() ? first.toLowerCase() : first.toUpperCase();
  return names.length >= LARGE_FOLDER && !childAt(path, otherCase);
}

/** Whether a journal's names can be looked up, and account for what has happened to the folder's own identity. */
function explains(touched: readonly string[], { stamp: then }: Visit, now: FileEntry): boolean {
  if (then?.inode !== now.inode || touched.some((name) => name.includes('\ufffd'))) return false;
  return touched.length > 0 || sameIdentity(then, now);
}

/** Folders are usually read in the order of their names, so the same names need no sorting to be recognised. */
function sortedLike(names: readonly string[], before: Visit | undefined, isSorted = false): readonly string[] {
  const isSame = (some: readonly string[]): boolean =>
    some.length === before?.names.length && some.every((name, index) => name === before.names[index]);
  if (before && isSame(names)) return before.names;
  const sorted = isSorted ? names : sortByBytes(names);
  return before && isSame(sorted) ? before.names : sorted;
}

export async function walkPattern(pattern: Pattern, mounts: Mounts, before?: Walk, trust?: Trust): Promise<Walk> {
  const { text, folder, rest } = pattern;
  const walker = new Walker(pattern, mounts, before, trust);
  const { walk } = walker;
  if (!WILDCARD.test(text)) {
    const names = statsOf(joinPath(folder, rest.join('/')))?.isFile() ? [rest.join('/')] : [];
    walk.visits.set('', { below: '', names: sortedLike(names, before?.visits.get('')), entered: [], hasLinks: false });
  } else if (text.endsWith('/') || rest.includes('..') || rest.includes('.')) {
    // A closing slash matches folders, and DuckDB's versions differ in what they make of dots after a wildcard.
    walk.isWhole = false;
  } else if (!(await walker.visit('', 0))) walk.isWhole = false;
  return walk;
}

/** Whether a walk has found the same names as the one that it was given as `before`. */
export function sameNames(before: Walk, walk: Walk): boolean {
  const isIn = (one: Walk, other: Walk): boolean =>
    [...one.visits].every(([key, { names }]) => names.length === 0 || names === other.visits.get(key)?.names);
  return walk.isWhole && isIn(walk, before) && isIn(before, walk);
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
