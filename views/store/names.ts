// Every statement is checked against the views' names, so this is the one file of views/ that is always loaded.
// It must import no other.
import fs from 'node:fs';
import { foldName } from '../../base/quote.ts';
import type { Store } from '../../lake/stores/store.ts';

/**
 * In object storage, a list of names is trusted for this long. A local list is kept only if the folder has been still
 * for this long, because a second change within one tick of a coarse clock would not move the folder's time.
 */
const NAMES_MS = 2000;

/** The name of a view's folder. It holds no character that a glob or a path treats specially. */
export function encodeName(name: string): string {
  return encodeURIComponent(foldName(name)).replace(
    /[.*!'()~]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** The view that a folder belongs to, or none if `encodeName` cannot have named the folder. */
function decodeName(folder: string): string[] {
  try {
    return [decodeURIComponent(folder)].filter((name) => encodeName(name) === folder);
  } catch {
    return [];
  }
}

/** The folded names of the views in one folder. A name may be listed although its view is gone or unfinished. */
export class ViewNames {
  readonly dir: string;
  readonly store: Store;
  #listed: { stamp: number; names: readonly string[] } | undefined;

  constructor(dir: string, store: Store) {
    this.dir = dir;
    this.store = store;
  }

  /** The names, usually at the cost of one `stat`. It gives nothing if object storage has to be asked, by `all`. */
  known(): readonly string[] | undefined {
    if (this.store.remote)
      return this.#listed && Date.now() - this.#listed.stamp < NAMES_MS ? this.#listed.names : undefined;
    try {
      const stamp = fs.statSync(this.dir, { throwIfNoEntry: false })?.mtimeMs;
      if (stamp === undefined) return [];
      if (this.#listed?.stamp === stamp) return this.#listed.names;
      const names = fs.readdirSync(this.dir).flatMap(decodeName);
      this.#listed = Date.now() - stamp > NAMES_MS ? { stamp, names } : undefined;
      return names;
    } catch {
      // A folder that cannot be read must not stop statements that have nothing to do with it.
      return [];
    }
  }

  async all(): Promise<readonly string[]> {
    const known = this.known();
    if (known) return known;
    const files = await this.store.list(this.dir);
    const folders = files
      .filter(({ size }) => size > 0)
      .map(({ path }) => path.slice(this.dir.length + 1).split('/')[0] ?? '');
    this.#listed = { stamp: Date.now(), names: [...new Set(folders)].flatMap(decodeName) };
    return this.#listed.names;
  }

  /** Called when this process has stored or dropped a view. */
  forget(): void {
    this.#listed = undefined;
  }
}
