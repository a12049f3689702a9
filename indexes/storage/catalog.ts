import { posix } from 'node:path';
import { sum } from '../../base/collections.ts';
import { LakeskipError } from '../../base/errors.ts';
import type { Lru } from '../../base/lru.ts';
import type { Memory } from '../../base/memory.ts';
import { type Reason, reason } from '../../base/reasons.ts';
import { causeOf } from '../../duckdb/failures.ts';
import { isKnownSetting } from '../../duckdb/settings.ts';
import { unsettledFor } from '../../lake/listing/listing.ts';
import { type FileEntry, isRemote, sameIdentity } from '../../lake/paths/identity.ts';
import type { Pattern } from '../../lake/paths/pattern.ts';
import { isDenied, statEntry } from '../../lake/stores/local-store.ts';
import { isMissingObject, isRefusedRequest } from '../../lake/stores/remote-store.ts';
import { seal, type Unsealed, unseal } from '../../lake/stores/sealed.ts';
import type { Stores } from '../../lake/stores/stores.ts';
import {
  type Definition,
  type Descriptor,
  definitionSchema,
  FORMAT_VERSION,
  type StoredIndex,
  segmentSchema,
} from './format.ts';
import { basesOf, catalogFolder, type Home, homeAt } from './home.ts';
import { VERSION_SETTING } from './validity.ts';

export interface Segment extends Descriptor {
  readonly home: Home;
  /** The descriptor's own file. */
  readonly entry: FileEntry;
  /** A later release added to it. It serves queries, but is never rewritten or replaced. */
  readonly isExtended: boolean;
  /** The format version of the descriptor. */
  readonly version: number;
}

export interface Problem {
  readonly entry: FileEntry;
  readonly reason: Reason;
}

/** What one home holds now. */
export interface IndexCatalog {
  readonly home: Home;
  /** Those that no other replaces, newest first. */
  readonly segments: readonly Segment[];
  readonly definitions: readonly (Definition & Pick<Segment, 'entry' | 'isExtended' | 'version'>)[];
  /** Descriptors that others replace, by id. They are not read. */
  readonly superseded: ReadonlyMap<string, FileEntry>;
  readonly problems: readonly Problem[];
}

interface Cached {
  readonly catalog: IndexCatalog;
  readonly readAt: number;
  readonly stamp: FileEntry | undefined;
}

/** A catalog that is out of date costs only speed, so a remote one is not listed for every query. */
const REMOTE_MAX_AGE = 2_000;
const REMOTE_EMPTY_MAX_AGE = 30_000;
/** The memory that a parsed descriptor takes for each byte of its file. */
const DESCRIPTOR_EXPANSION = 1.5;

export function documentPath(home: Home, id: string, kind: 'segment' | 'definition'): string {
  return `${catalogFolder(home)}/${id}.lsk-${kind}`;
}

/** Reads and publishes descriptors, and notices those of other processes. */
export class Catalogs {
  /** Is told of the indexes that no live segment has any more, so that what was cached of them can go. */
  onGone: ((indexes: readonly StoredIndex[]) => void) | undefined;
  readonly #stores: Stores;
  readonly #indexDir: string | undefined;
  readonly #cached: Lru<string, Cached>;

  constructor(stores: Stores, indexDir: string | undefined, memory: Memory) {
    this.#cached = memory.cache({ unitBytes: DESCRIPTOR_EXPANSION });
    this.#stores = stores;
    this.#indexDir = indexDir;
  }

  /** The catalogs that may cover these patterns' files. Of remote ones, only the nearest for each pattern. */
  async find(patterns: readonly Pick<Pattern, 'folder'>[], afresh = false): Promise<IndexCatalog[]> {
    const found: IndexCatalog[] = [];
    const bases = basesOf(patterns);
    for (const base of bases) {
      const home = homeAt(base, this.#indexDir);
      const isRemoteHome = isRemote(home.folder);
      if (isRemoteHome && found.some((catalog) => `${catalog.home.base}/`.startsWith(`${base}/`))) continue;
      if (!isRemoteHome && !stampOf(home)) continue;
      const catalog = await this.read(home, afresh).catch((error: unknown) =>
        this.#remember(this.#unreachable(home, error), Date.now(), undefined),
      );
      if (!isEmpty(catalog)) found.push(catalog);
    }
    return found;
  }

  async read(home: Home, afresh: boolean): Promise<IndexCatalog> {
    const cached = this.#cached.get(home.folder);
    const now = Date.now();
    const stamp = isRemote(home.folder) ? undefined : stampOf(home);
    if (cached && !afresh && isCurrent(cached, stamp, now)) return cached.catalog;
    const catalog = await this.#load(home, cached?.catalog, afresh);
    const live = new Set(indexesIn(catalog).map(({ root }) => root.checksum));
    if (cached) this.onGone?.(indexesIn(cached.catalog).filter(({ root }) => !live.has(root.checksum)));
    return this.#remember(catalog, now, stamp);
  }

  /** Those of a catalog's superseded descriptors that are still there, and can be read. */
  async readSuperseded({ home, superseded }: IndexCatalog): Promise<Segment[]> {
    const segments: Segment[] = [];
    for (const [id, entry] of superseded) {
      const result = await this.#open(home, entry, id, 'segment');
      if (result?.state === 'ok' && 'replaces' in result.document) segments.push(result.document);
    }
    return segments;
  }

  /** The one commit point: a segment or definition exists once this has returned. */
  async publish(home: Home, kind: 'segment' | 'definition', document: Descriptor | Definition): Promise<void> {
    const checked = kind === 'segment' ? segmentSchema.parse(document) : definitionSchema.parse(document);
    await this.#stores
      .of(home.folder)
      .write(documentPath(home, document.id, kind), seal(kind, FORMAT_VERSION, checked), home.audience);
  }

  /** A folder that may not be listed, such as one above what a key may read, has no index to offer, and that is no fault. */
  #unreachable(home: Home, error: unknown): IndexCatalog {
    const detail = causeOf(error);
    if (error instanceof UnlistedFolder) return emptyCatalog(home);
    const entry = { path: catalogFolder(home), size: 0, modified: 0, changed: 0, inode: 0 };
    // Descriptors never change, so those that were read before still hold.
    const before = this.#cached.get(home.folder)?.catalog ?? emptyCatalog(home);
    return { ...before, problems: [{ entry, reason: reason('lookup-failed', detail) }] };
  }

  #remember(catalog: IndexCatalog, readAt: number, stamp: FileEntry | undefined): IndexCatalog {
    this.#cached.set(
      catalog.home.folder,
      { catalog, readAt, stamp },
      1_000 + sum(catalog.segments, ({ entry }) => entry.size),
    );
    return catalog;
  }

  async #load(home: Home, before: IndexCatalog | undefined, afresh: boolean): Promise<IndexCatalog> {
    const store = this.#stores.of(home.folder);
    const known = new Map(
      [...(before?.segments ?? []), ...(before?.definitions ?? [])].map((document) => [document.entry.path, document]),
    );
    const catalog = {
      home,
      segments: [] as Segment[],
      definitions: [] as IndexCatalog['definitions'][number][],
      superseded: new Map<string, FileEntry>(),
      problems: [] as Problem[],
    };
    const replaced = new Set<string>();
    const entries = (await store.list(catalogFolder(home)).catch(markIfDenied)).sort((a, b) =>
      a.path < b.path ? 1 : -1,
    );
    for (const entry of entries) {
      const [, id = '', kind] = /^([^.]+)\.lsk-(?!tmp$)([a-z]+)$/.exec(posix.basename(entry.path)) ?? [];
      // Where a store cannot delete, an emptied object stands for a deleted one.
      if (!kind || (store.remote && entry.size === 0)) continue;
      if (kind !== 'segment' && kind !== 'definition') {
        catalog.problems.push({ entry, reason: reason('index-too-new', `${entry.path}: its kind is not known`) });
        continue;
      }
      if (replaced.has(id)) {
        catalog.superseded.set(id, entry);
        continue;
      }
      // Segments repeat their definitions, so only upkeep spends requests on the originals.
      if (kind === 'definition' && store.remote && !afresh && catalog.segments.length > 0) continue;
      const old = known.get(entry.path);
      const result =
        old && sameIdentity(old.entry, entry)
          ? { state: 'ok' as const, document: old }
          : await this.#open(home, entry, id, kind);
      if (!result) continue;
      if (result.state === 'denied') {
        catalog.problems.push({ entry, reason: reason('lookup-failed', result.detail) });
      } else if (result.state !== 'ok') {
        catalog.problems.push({
          entry,
          reason: reason(
            result.state === 'damaged' ? 'damaged-index' : 'index-too-new',
            `${entry.path}: ${result.detail}`,
          ),
        });
      } else if ('replaces' in result.document) {
        catalog.segments.push(result.document);
        for (const other of result.document.replaces) replaced.add(other);
      } else {
        catalog.definitions.push(result.document);
      }
    }
    return catalog;
  }

  /** Nothing if the file was removed since it was listed. */
  async #open(
    home: Home,
    entry: FileEntry,
    id: string,
    kind: string,
  ): Promise<
    Unsealed<Segment | IndexCatalog['definitions'][number]> | { state: 'denied'; detail: string } | undefined
  > {
    const store = this.#stores.of(home.folder);
    try {
      const bytes = await store.read(entry.path);
      const result =
        kind === 'segment'
          ? unseal(kind, FORMAT_VERSION, segmentSchema, bytes)
          : unseal(kind, FORMAT_VERSION, definitionSchema, bytes);
      if (result.state !== 'ok') return result;
      if (result.document.id !== id) return { state: 'damaged', detail: 'it has the name of another' };
      const isExtended = result.isExtended || namesUnknownSetting(result.document);
      return { ...result, document: { ...result.document, home, entry, isExtended, version: result.version } };
    } catch (error) {
      if (store.remote && isMissingObject(error)) return undefined;
      if (store.remote) throw error;
      return statEntry(entry.path) && { state: isDenied(error) ? 'denied' : 'damaged', detail: causeOf(error) };
    }
  }
}

function indexesIn({ segments }: IndexCatalog): StoredIndex[] {
  return segments.flatMap(({ indexes }) => indexes);
}

function namesUnknownSetting(document: Descriptor | Definition): boolean {
  const names = 'indexes' in document ? document.indexes.flatMap(({ settings }) => Object.keys(settings)) : [];
  return names.some((name) => name !== VERSION_SETTING && !isKnownSetting(name));
}

/** Whether all of a catalog that is not damaged was read and understood. The rest may name any file. */
export function isUnderstood({ segments, definitions, problems }: IndexCatalog): boolean {
  return (
    problems.every(({ reason }) => reason.code === 'damaged-index') &&
    ![...segments, ...definitions].some(({ isExtended }) => isExtended)
  );
}

/** A catalog's folder that this user may not list. */
class UnlistedFolder extends LakeskipError {}

function markIfDenied(error: unknown): never {
  const isOutOfReach = isDenied(error) || isRefusedRequest(error);
  throw isOutOfReach ? new UnlistedFolder('storage', causeOf(error), { cause: error }) : error;
}

function emptyCatalog(home: Home): IndexCatalog {
  return { home, segments: [], definitions: [], superseded: new Map(), problems: [] };
}

function isEmpty({ segments, definitions, problems }: IndexCatalog): boolean {
  return segments.length + definitions.length + problems.length === 0;
}

function stampOf(home: Home): FileEntry | undefined {
  try {
    return statEntry(catalogFolder(home));
  } catch {
    return undefined;
  }
}

function isCurrent({ catalog, readAt, stamp }: Cached, now: FileEntry | undefined, time: number): boolean {
  if (isRemote(catalog.home.folder)) return time - readAt < (isEmpty(catalog) ? REMOTE_EMPTY_MAX_AGE : REMOTE_MAX_AGE);
  return stamp !== undefined && now !== undefined && sameIdentity(stamp, now) && unsettledFor(stamp, readAt) === 0;
}
