import fs from 'node:fs';
import type { ZodType } from 'zod';
import type { Lru } from '../../base/lru.ts';
import type { Memory } from '../../base/memory.ts';
import { Refusal } from '../../base/reasons.ts';
import { giveWay } from '../../base/turns.ts';
import { causeOf } from '../../duckdb/failures.ts';
import { unsettledFor } from '../../lake/listing/listing.ts';
import { type Identity, isRemote, sameIdentity } from '../../lake/paths/identity.ts';
import { isDenied, statEntry } from '../../lake/stores/local-store.ts';
import { isMissingObject } from '../../lake/stores/remote-store.ts';
import { checksum, unseal } from '../../lake/stores/sealed.ts';
import type { Stores } from '../../lake/stores/stores.ts';
import { type Blob, FORMAT_VERSION } from './format.ts';
import { blobPath, type Home } from './home.ts';
import { LocalCopies } from './local-copies.ts';

/** The memory that a checked file's path and identity take. */
const VERIFIED_BYTES = 300;
/** Up to this size, a blocking read is quicker than the thread pool's round trips, and too short to be felt. */
const SMALL_FILE = 2 * 2 ** 20;

let reused: Buffer | undefined;

/** Reads into one buffer, since fresh memory costs more than the read. A longer file is cut, and so fails its checksum. */
function readSmall(path: string): Uint8Array {
  reused ??= Buffer.allocUnsafeSlow(SMALL_FILE);
  const descriptor = fs.openSync(path, 'r');
  try {
    let length = 0;
    for (let read = 1; read > 0; length += read)
      read = fs.readSync(descriptor, reused, length, SMALL_FILE - length, length);
    return reused.subarray(0, length);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** The files that descriptors name. Nothing is handed out before its checksum has matched. */
export class Blobs {
  readonly #stores: Stores;
  readonly #memory: Memory;
  readonly #verified: Lru<string, Identity>;
  readonly #fetched: LocalCopies;

  constructor(stores: Stores, memory: Memory) {
    this.#stores = stores;
    this.#memory = memory;
    this.#verified = memory.cache({ unitBytes: VERIFIED_BYTES });
    this.#fetched = new LocalCopies(memory);
  }

  /**
   * Runs work during which every path from `open` stays readable. The planning of a statement is held already. A merge
   * holds each slice of keys, from opening its parts until it has read them.
   */
  hold<T>(work: () => Promise<T>): Promise<T> {
    return this.#memory.hold(work);
  }

  /** Keeps the paths from `open` and `temporaryPath` that a statement names readable, until the returned function is called. */
  keepFor(sql: string): () => void {
    return this.#fetched.keepFor(sql);
  }

  /**
   * A new path for a file or a folder that DuckDB may read. It must be asked for during a `hold`. Whatever lies there is
   * removed when that has ended, unless `keepFor` has kept it for a statement.
   */
  async temporaryPath(): Promise<string> {
    const path = await this.#stores.scratchPath();
    this.#memory.afterHolds(this.#fetched.addTemporary(path));
    return path;
  }

  async write(home: Home, name: string, bytes: Uint8Array): Promise<Blob> {
    await this.#stores.of(home.folder).write(blobPath(home, name), bytes, home.audience);
    return { name, size: bytes.length, checksum: checksum(bytes) };
  }

  /** Throws a `damaged-index` refusal if the file is missing or not as written, and `lookup-failed` if out of reach. */
  read(home: Home, blob: Blob): Promise<Uint8Array> {
    return this.#peek(blobPath(home, blob.name), blob, (bytes) => Buffer.from(bytes));
  }

  /** As `read`, but the bytes hold only until `use` returns, and a remote file is fetched only once. */
  async peek<T>(home: Home, blob: Blob, use: (bytes: Uint8Array) => T): Promise<T> {
    return this.#peek(isRemote(home.folder) ? await this.open(home, blob) : blobPath(home, blob.name), blob, use);
  }

  async #peek<T>(path: string, blob: Blob, use: (bytes: Uint8Array) => T): Promise<T> {
    let bytes: Uint8Array;
    try {
      bytes = !isRemote(path) && blob.size < SMALL_FILE ? readSmall(path) : await this.#stores.of(path).read(path);
    } catch (error) {
      if (isRemote(path) ? !isMissingObject(error) : isDenied(error))
        throw new Refusal('lookup-failed', causeOf(error));
      throw new Refusal('damaged-index', `${path}: ${causeOf(error)}`);
    }
    if (checksum(bytes) !== blob.checksum) throw new Refusal('damaged-index', `${path}: its checksum does not match`);
    return use(bytes);
  }

  async readDocument<T>(home: Home, blob: Blob, kind: string, schema: ZodType<T>): Promise<T> {
    const bytes = await this.read(home, blob);
    await giveWay();
    const result = unseal(kind, FORMAT_VERSION, schema, bytes);
    if (result.state !== 'ok')
      throw new Refusal(
        result.state === 'damaged' ? 'damaged-index' : 'index-too-new',
        `${blobPath(home, blob.name)}: ${result.detail}`,
      );
    return result.document;
  }

  /**
   * A local path at which DuckDB can read the file. A remote one is fetched whole, which takes one request. Outside a
   * `hold`, its copy may be deleted as soon as anything else is cached.
   */
  async open(home: Home, blob: Blob): Promise<string> {
    const path = blobPath(home, blob.name);
    if (isRemote(path)) {
      const known = this.#fetched.pathOf(path);
      if (known) return known;
      const copy = await this.#stores.scratchPath();
      await fs.promises.writeFile(copy, await this.read(home, blob));
      return this.#fetched.add(path, copy, blob.size);
    }
    const now = Date.now();
    const entry = statEntry(path);
    const verified = this.#verified.get(path);
    if (entry && verified && sameIdentity(entry, verified)) return path;
    await this.#peek(path, blob, () => undefined);
    if (entry && unsettledFor(entry, now) === 0) this.#verified.set(path, entry);
    return path;
  }

  /** To be told of files that were removed, so that a long-lived writer does not fill the budget with their records. */
  forget(paths: readonly string[]): void {
    for (const path of paths) this.#verified.delete(path);
  }

  needsFetch(home: Home, blob: Blob): boolean {
    return isRemote(home.folder) && !this.#fetched.has(blobPath(home, blob.name));
  }

  close(): void {
    this.#fetched.clear();
  }
}
