import { Lru } from '../base/lru.ts';
import type { IndexCatalog } from '../indexes/storage/catalog.ts';
import type { Listed, Lister } from '../lake/listing/lister.ts';
import type { Listing } from '../lake/listing/listing.ts';
import type { Pattern } from '../lake/paths/pattern.ts';
import type { Request } from './request.ts';
import { foldersIn } from './work.ts';

/** Checking this many folders for changes takes as long as a statement. */
const MANY_FOLDERS = 100;
/** The counts in the report of a statement that skips nothing may be this old. */
const MAX_AGE_MS = 10_000;
const REMEMBERED_LAKES = 64;

/** The listing is the lister's to keep or to forget. */
interface Recent {
  readonly listing: WeakRef<Listing>;
  readonly listedAt: number;
}

const recentOf = new WeakMap<Lister, Lru<string, Recent>>();

/**
 * Lists a scan's files. Even a look at each folder's times is a good part of a statement that DuckDB prunes by path, or
 * that a LIMIT ends early. So a lake of many folders is planned by its last listing, and that look becomes part of
 * `confirm`, which only a statement that skips files pays for.
 */
export async function listScan(
  patterns: readonly Pattern[],
  catalogs: readonly IndexCatalog[],
  { runtime, startedAt, mode }: Request,
): Promise<Listed> {
  const { lister } = runtime;
  const recent = recentOf.get(lister) ?? new Lru<string, Recent>(REMEMBERED_LAKES);
  recentOf.set(lister, recent);
  // A new segment is a sure sign of other files.
  const key = JSON.stringify([patterns, catalogs.flatMap(({ segments }) => segments.map(({ id }) => id))]);
  const list = async (): Promise<Listed> => {
    recent.delete(key);
    const listed = await lister.list(patterns, false, startedAt);
    if (listed.confirm && foldersIn(listed.listing) >= MANY_FOLDERS)
      recent.set(key, { listing: new WeakRef(listed.listing), listedAt: Date.now() });
    return listed;
  };
  const last = mode === 'explain' ? undefined : recent.get(key);
  const listing = last && Date.now() - last.listedAt < MAX_AGE_MS ? last.listing.deref() : undefined;
  if (!listing) return list();
  const check = async (): Promise<boolean> => {
    const now = await list();
    const holds = now.listing === listing && (await (now.confirm?.() ?? true));
    if (!holds) recent.delete(key);
    return holds;
  };
  let confirmed: Promise<boolean> | undefined;
  const confirm = (): Promise<boolean> => {
    // A check that fails has confirmed nothing. The next attempt lists the files, and reports the failure.
    confirmed ??= check().catch(() => false);
    return confirmed;
  };
  return { listing, confirm };
}
