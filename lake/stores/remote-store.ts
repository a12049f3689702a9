import { setTimeout as sleep } from 'node:timers/promises';
import { BLOB, blobValue, type DuckDBBlobValue } from '@duckdb/node-api';
import { at, LakeskipError } from '../../base/errors.ts';
import { quotePath, quoteText } from '../../base/quote.ts';
import type { Engine } from '../../duckdb/engine.ts';
import { causeOf, httpStatusOf, isAboutSetting } from '../../duckdb/failures.ts';
import type { FileEntry } from '../paths/identity.ts';
import { WILDCARD } from '../paths/pattern.ts';
import { deleteObjects } from './s3-delete.ts';
import type { Store } from './store.ts';

const THROTTLED = [429, 500, 502, 503, 504];
/** On a private connection, this makes a read one GET, with no HEAD before it. */
const WHOLE_OBJECTS = { force_download: 'true' };
/** With that cache, even a glob gives the size and time that an object had when DuckDB first opened it. */
const FRESH_METADATA = { enable_http_metadata_cache: 'false' };
const RETRY_WAITS_MS = [100, 400, 1_600];
/** What an emptied object holds, since DuckDB does not upload an empty file. No file of lakeskip's is this short. */
const EMPTIED = Uint8Array.of(0x0a);

class NoSuchObject extends Error {}

/** Whether the store refused a request, or has no such bucket. */
export function isRefusedRequest(error: unknown): boolean {
  return [401, 403, 404].includes(httpStatusOf(error) ?? 0);
}

/** Whether a read failed because the object is gone, rather than because the store is busy or out of reach. */
export function isMissingObject(error: unknown): boolean {
  const { cause } = error as Error;
  return cause instanceof NoSuchObject || httpStatusOf(error) === 404;
}

/** DuckDB tries reads and writes again when a store throttles them, but not listings. */
async function patiently<T>(work: () => Promise<T>): Promise<T> {
  for (const wait of RETRY_WAITS_MS) {
    try {
      return await work();
    } catch (error) {
      if (!THROTTLED.includes(httpStatusOf(error) ?? 0)) throw error;
      await sleep(wait);
    }
  }
  return work();
}

/**
 * The objects that a pattern matches, in DuckDB's order. For a plain key DuckDB sends a HEAD, whose time is in whole
 * seconds, while MinIO's listings have milliseconds. So that an object has one identity however it is named, a key is
 * listed too. The HEAD serves where that is forbidden, or where `s3_url_compatibility_mode` turns globs off.
 */
export async function listRemote(engine: Engine, pattern: string): Promise<FileEntry[]> {
  if (WILDCARD.test(pattern)) return matches(engine, pattern);
  const alike = await matches(engine, `${pattern}*`).catch((error: unknown) => {
    if (isRefusedRequest(error)) return [];
    throw error;
  });
  const listed = alike.filter(({ path }) => path === pattern);
  return listed.length > 0 ? listed : matches(engine, pattern);
}

/** One listing request gives sizes and times as well as names. */
async function matches(engine: Engine, pattern: string): Promise<FileEntry[]> {
  const sql = `SELECT filename, size, epoch_ms(last_modified) FROM read_blob(${quoteText(pattern)})`;
  const rows = await patiently(() => engine.rows(sql, [], { settings: FRESH_METADATA }));
  return rows.map(([path, size, modified]) => ({
    path: String(path),
    size: Number(size),
    modified: Number(modified),
    changed: 0,
    inode: 0,
  }));
}

/** Object storage through DuckDB's own file system, so that the user's secrets, retries and timeouts apply. */
export class RemoteStore implements Store {
  readonly remote = true;
  readonly #engine: Engine;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** An emptied object has size 0. */
  async list(folder: string): Promise<FileEntry[]> {
    const pattern = `${folder.replace(/[[*]/g, '[$&]')}/**`;
    const entries = await attempt('list', folder, () => listRemote(this.#engine, pattern));
    return entries.map((entry) => (entry.size === EMPTIED.length ? { ...entry, size: 0 } : entry));
  }

  read(path: string): Promise<Uint8Array> {
    return attempt('read', path, async () => {
      const sql = `SELECT content FROM read_blob(${quotePath(path)})`;
      const [row] = await this.#engine.rows(sql, [], { settings: WHOLE_OBJECTS }).catch((error: unknown) => {
        // The setting may be locked, or unknown to this httpfs.
        if (isAboutSetting(error, 'force_download')) return this.#engine.rows(sql);
        throw error;
      });
      if (!row) throw new NoSuchObject('there is no such object');
      return (row[0] as DuckDBBlobValue).bytes;
    });
  }

  async write(path: string, bytes: Uint8Array): Promise<void> {
    const copy = `COPY (SELECT $1) TO ${quoteText(path)} (FORMAT blob)`;
    await attempt('write', path, () => this.#engine.rows(copy, [{ value: blobValue(bytes), type: BLOB }]));
  }

  /**
   * An object that cannot be deleted is emptied, which readers take for the same. A store reports success for a key that
   * it never had, so a delete counts only once DuckDB no longer lists the object.
   */
  async remove(paths: readonly string[]): Promise<void> {
    const left = new Set(await this.purge(paths));
    const deleted = paths.filter((path) => !left.has(path));
    const listed = new Set(deleted.length > 0 ? (await this.list(commonFolder(deleted))).map(({ path }) => path) : []);
    for (const path of paths) if (left.has(path) || listed.has(path)) await this.write(path, EMPTIED);
  }

  /** Deletes what it can, and returns the rest. */
  purge(paths: readonly string[]): Promise<readonly string[]> {
    return deleteObjects(paths, this.#engine);
  }
}

/** The deepest folder that holds all of these objects, which are in one bucket. */
function commonFolder(paths: readonly string[]): string {
  const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('/'));
  let folder = parentOf(at(paths, 0));
  for (const path of paths) while (folder !== '' && !path.startsWith(`${folder}/`)) folder = parentOf(folder);
  return folder;
}

async function attempt<T>(verb: string, path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw new LakeskipError('storage', `cannot ${verb} ${path}: ${causeOf(cause)}`, { cause });
  }
}
