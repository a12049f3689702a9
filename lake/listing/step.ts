import fs from 'node:fs';
import { giveWay, isTurnOver } from '../../base/turns.ts';
import { joinPath, segmentMatcher, WILDCARD } from '../paths/pattern.ts';
import { statsOf, unlessUnreachable } from '../paths/stat.ts';
import { isWindows } from '../paths/system-paths.ts';

/** What one step of a pattern found in one folder. */
export interface Finds {
  readonly names: readonly string[];
  /** The folders in it that the pattern enters, each with the step that it takes there. */
  readonly entered: readonly (readonly [name: string, step: number])[];
  /** Whether it has a link whose target can come, go or be replaced with no change to any folder of the walk. */
  readonly hasLinks: boolean;
}

export type Child = Pick<fs.Dirent, 'name' | 'isFile' | 'isDirectory' | 'isSymbolicLink'>;

/**
 * Takes one step of DuckDB's glob in one folder. There are three kinds:
 *
 * - `**` goes down through every real folder, and ignores links. As the last step it matches regular files.
 * - Another wildcard follows links. It matches folders, or regular files as the last step.
 * - A plain name is looked up without reading the folder. As the last step it matches a folder too.
 */
export class Step implements Finds {
  readonly names: string[] = [];
  readonly entered: [name: string, step: number][] = [];
  hasLinks = false;
  isWhole = true;
  readonly #segments: readonly string[];
  readonly #folder: string;

  constructor(segments: readonly string[], folder: string) {
    this.#segments = segments;
    this.#folder = folder;
  }

  /** `children` are the entries to consider. Without them, the folder is read. */
  async take(step: number, children?: readonly Child[]): Promise<this> {
    const segment = this.#segments[step] ?? '';
    if (segment === '**') await this.#crawl(step, children ?? (await this.#read()));
    else if (WILDCARD.test(segment)) await this.#match(segment, step, children ?? (await this.#read()));
    else this.#lookUp(segment, step);
    return this;
  }

  async #crawl(step: number, children: readonly Child[]): Promise<void> {
    const isLast = this.#isLast(step);
    if (!isLast) await this.take(step + 1, children);
    for (const child of children) {
      if (child.isDirectory()) this.entered.push([child.name, step]);
      else if (isLast && child.isFile()) this.names.push(child.name);
      // What `**` does at a link or junction on Windows has not been tested.
      else if (child.isSymbolicLink() && isWindows()) this.isWhole = false;
    }
  }

  async #match(segment: string, step: number, children: readonly Child[]): Promise<void> {
    const isLast = this.#isLast(step);
    const matches = segmentMatcher(segment);
    for (const child of children) {
      if (isTurnOver()) await giveWay();
      const { name } = child;
      if (!matches(name)) continue;
      const target = child.isSymbolicLink() ? this.#follow(name, isLast) : child;
      if (isLast && target?.isFile()) this.names.push(name);
      else if (!isLast && target?.isDirectory()) this.entered.push([name, step + 1]);
    }
  }

  #lookUp(name: string, step: number): void {
    const isLast = this.#isLast(step);
    const own = ownStats(joinPath(this.#folder, name));
    const target = own?.isSymbolicLink() ? this.#follow(name, isLast) : own;
    // The slash keeps a file that takes the place of a folder or a pipe from passing for the same name.
    if (isLast && target) this.names.push(target.isFile() ? name : `${name}/`);
    else if (target?.isDirectory()) this.entered.push([name, step + 1]);
  }

  #follow(name: string, isLast: boolean): fs.Stats | undefined {
    const target = statsOf(joinPath(this.#folder, name));
    // A linked folder that is entered is stamped through the link, so its stamp tells where the link leads.
    if (isLast || !target?.isDirectory()) this.hasLinks = true;
    return target;
  }

  async #read(): Promise<readonly Child[]> {
    return (await fs.promises.readdir(this.#folder, { withFileTypes: true }).catch(unlessUnreachable)) ?? [];
  }

  #isLast(step: number): boolean {
    return step === this.#segments.length - 1;
  }
}

/** A folder's entry of that name, if it has one. */
export function childAt(folder: string, name: string): Child | undefined {
  const stats = ownStats(joinPath(folder, name));
  return stats && Object.assign(stats, { name });
}

function ownStats(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return unlessUnreachable(error);
  }
}
