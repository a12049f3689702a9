import { LakeskipError } from '../../base/errors.ts';
import { Lru } from '../../base/lru.ts';
import { type FileEntry, stampOf } from '../../lake/paths/identity.ts';
import type { Audience } from '../../lake/stores/audience.ts';
import { statEntry } from '../../lake/stores/local-store.ts';
import { checksum, createdAt, seal, uniqueName, unseal } from '../../lake/stores/sealed.ts';
import type { Store } from '../../lake/stores/store.ts';
import { type Descriptor, descriptorSchema, FORMAT_VERSION, type Part } from './descriptor.ts';
import { DESCRIPTOR, isPartOrLeftover, PART_PATH } from './file-names.ts';
import { encodeName, type ViewNames } from './names.ts';

/** The newest readable version of a view. */
export interface StoredView {
  readonly folder: string;
  readonly version: string;
  readonly descriptor: Descriptor;
  /** What the folder held when it was opened, by path inside it. */
  readonly files: ReadonlyMap<string, FileEntry>;
}

/** How long a replaced part stays for the queries that are reading it. */
const RETIRED_MS = 10 * 60_000;
/** A part that no version names may be another writer's work in progress, so it is removed only after this long. */
const ABANDONED_MS = 24 * 3_600_000;

/**
 * The views in one folder. A version becomes visible when its descriptor is written, last and atomically, and the
 * newest descriptor wins. So writers need no lock, and a crash leaves only files that no version names.
 */
export class ViewCatalog {
  readonly names: ViewNames;
  readonly dir: string;
  readonly store: Store;
  readonly #descriptors = new Lru<string, Descriptor>(16);
  /** Checksums of part files, by path and identity. */
  readonly #checksums = new Lru<string, string>(200_000);

  constructor(names: ViewNames) {
    this.names = names;
    this.dir = names.dir;
    this.store = names.store;
  }

  folderOf(name: string): string {
    return `${this.dir}/${encodeName(name)}`;
  }

  /**
   * Lists a view's folder. Where an object cannot be deleted, the remote store empties it, so an empty object counts as
   * removed.
   */
  async #list(folder: string): Promise<Map<string, FileEntry>> {
    const files = (await this.store.list(folder)).filter(({ size }) => size > 0 || !this.store.remote);
    return new Map(files.map((file) => [file.path.slice(folder.length + 1), file]));
  }

  async exists(name: string): Promise<boolean> {
    return versionsIn(await this.#list(this.folderOf(name))).length > 0;
  }

  /**
   * Opens the newest version that is not damaged. An older one still gives the right answer, because a read adds
   * whatever has changed since.
   */
  async open(name: string): Promise<StoredView | undefined> {
    const folder = this.folderOf(name);
    const files = await this.#list(folder);
    let trouble: string | undefined;
    for (const version of versionsIn(files).reverse()) {
      const file = files.get(version) as FileEntry;
      const cached = this.#descriptors.get(file.path + stampOf(file));
      if (cached) return { folder, version, descriptor: cached, files };
      const opened = unseal('view', FORMAT_VERSION, descriptorSchema, await this.store.read(file.path));
      if (opened.state === 'ok' && opened.isExtended) {
        throw new LakeskipError('storage', `array view ${name} was written by a newer lakeskip: it has unknown fields`);
      }
      if (opened.state === 'ok') {
        return {
          folder,
          version,
          descriptor: this.#descriptors.set(file.path + stampOf(file), opened.document),
          files,
        };
      }
      if (opened.state === 'too-new') {
        throw new LakeskipError('storage', `array view ${name} was written by a newer lakeskip: ${opened.detail}`);
      }
      trouble ??= `${file.path} is damaged: ${opened.detail}`;
    }
    if (trouble) throw new LakeskipError('storage', `${trouble}; use CREATE OR REPLACE ARRAY VIEW, or drop it`);
    return undefined;
  }

  async damagedParts({ folder, descriptor, files }: StoredView): Promise<Part[]> {
    const damaged: Part[] = [];
    for (const part of descriptor.parts) {
      for (const { path, checksum: expected } of part.files) {
        const file = files.get(path);
        if (file && (await this.checksumOf(`${folder}/${path}`, file)) === expected) continue;
        damaged.push(part);
        break;
      }
    }
    return damaged;
  }

  async checksumOf(path: string, file = this.store.remote ? undefined : statEntry(path)): Promise<string> {
    const key = path + (file ? stampOf(file) : uniqueName());
    return this.#checksums.get(key) ?? this.#checksums.set(key, checksum(await this.store.read(path)));
  }

  /**
   * Makes a version the current one, unless another writer has replaced or dropped the version `base` that it builds
   * on. Then it tidies up, which may fail without harm.
   */
  async commit(draft: Descriptor, base: StoredView | undefined, audience: Audience): Promise<boolean> {
    const folder = this.folderOf(draft.name);
    const files = await this.#list(folder);
    const versions = versionsIn(files);
    if (base && versions.at(-1) !== versionsIn(base.files).at(-1)) return false;
    const now = Date.now();
    const live = new Set(pathsOf(draft));
    const replaced = base ? pathsOf(base.descriptor).filter((path) => !live.has(path)) : [];
    const earlier = base?.descriptor.retired ?? [];
    const retired = [
      ...earlier.filter(({ since }) => now - since < RETIRED_MS),
      ...replaced.map((path) => ({ path, since: now })),
    ];
    const version = `${uniqueName(versions.at(-1))}.lsk-view`;
    await this.store.write(`${folder}/${version}`, seal('view', FORMAT_VERSION, { ...draft, retired }), audience);
    this.names.forget();

    for (const { path } of retired) live.add(path);
    const expired = new Set(earlier.map(({ path }) => path));
    // The previous version is kept in case a power loss damages this one, unless it has another definition.
    const spare = base?.descriptor.definition === draft.definition ? base.version : undefined;
    const isGarbage = (path: string): boolean =>
      DESCRIPTOR.test(path)
        ? path !== spare
        : isPartOrLeftover(path) && !live.has(path) && (expired.has(path) || now - createdAt(path) > ABANDONED_MS);
    // The commit has succeeded. Garbage that cannot be removed is left for the next one.
    await this.#remove(folder, [...files.keys()].filter(isGarbage)).catch(() => undefined);
    return true;
  }

  /** The oldest descriptor goes first, so that a crash cannot bring an earlier version back. */
  async drop(name: string): Promise<void> {
    const folder = this.folderOf(name);
    const files = await this.#list(folder);
    await this.#remove(folder, [...versionsIn(files), ...[...files.keys()].filter(isPartOrLeftover)]);
    this.names.forget();
  }

  /** Removes what a refresh wrote before it failed. */
  async discard(name: string, batch: string): Promise<void> {
    const folder = this.folderOf(name);
    await this.#remove(
      folder,
      [...(await this.#list(folder)).keys()].filter((path) => PART_PATH.test(path) && path.startsWith(batch)),
    );
  }

  #remove(folder: string, paths: readonly string[]): Promise<void> {
    return this.store.remove(
      paths.map((path) => `${folder}/${path}`),
      this.dir,
    );
  }
}

function versionsIn(files: ReadonlyMap<string, unknown>): string[] {
  return [...files.keys()].filter((path) => DESCRIPTOR.test(path)).sort();
}

/** Every file that lakeskip wrote in a view's folder, in use or not. */
export function ownFiles({ folder, files }: StoredView): string[] {
  return [...files.keys()]
    .filter((path) => DESCRIPTOR.test(path) || isPartOrLeftover(path))
    .map((path) => `${folder}/${path}`);
}

export function pathsOf({ parts }: { readonly parts: readonly Part[] }): string[] {
  return parts.flatMap(({ files }) => files.map(({ path }) => path));
}
