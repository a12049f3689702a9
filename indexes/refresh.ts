import { isDeepStrictEqual } from 'node:util';
import { LakeskipError } from '../base/errors.ts';
import type { Progress } from '../base/status.ts';
import { causeOf } from '../duckdb/failures.ts';
import type { FileEntry } from '../lake/paths/identity.ts';
import { hasProfile } from '../lake/reading/facts.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import { faultsIn, UnreadableFiles } from './build/faults.ts';
import type { SegmentWriter, Services } from './build/job.ts';
import { successorOf } from './build/successor.ts';
import { updateSegments } from './build/update.ts';
import { writeWithDuckDB } from './build/writer.ts';
import {
  locate,
  locateIndexed,
  openSource,
  readerCall,
  resolveColumns,
  type SourceData,
  type SourceRecord,
  storedSources,
} from './definitions.ts';
import { findDamage, findGarbage, ownerOf, statusOf } from './health.ts';
import { protectedHome } from './privacy.ts';
import { dropSegments, purgeGarbage } from './purge.ts';
import { removeFiles } from './remove.ts';
import type { IndexStatus } from './status.ts';
import { documentPath } from './storage/catalog.ts';
import { type Definition, type Descriptor, FORMAT_VERSION } from './storage/format.ts';
import { blobPath } from './storage/home.ts';
import { countUnpurged } from './unpurged.ts';
import { noteFaults } from './unreadable.ts';
import { removeGarbage } from './vacuum.ts';

export interface Work {
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly writer?: SegmentWriter | undefined;
  readonly skipUnreadable?: boolean | undefined;
  readonly purge?: boolean | undefined;
  /** Whether a file that cannot be read ends the work at once, and not only after the others have been indexed. */
  readonly stopsAtFault?: boolean | undefined;
}

export async function refreshIndexes(text: string, work: Work, services: Services): Promise<IndexStatus> {
  const located = await locateIndexed(text, services);
  const { opened, obstacle, failure } = await refreshSource(located, work, services);
  if (work.purge) await purgeNeighbours(located, work, services);
  if (failure) throw failure;
  const faults = opened && !work.skipUnreadable ? faultsIn(opened.leftOut) : [];
  if (faults.length > 0) throw new UnreadableFiles(faults);
  return statusOf(await locate(text, services), opened, services, obstacle ? [obstacle] : []);
}

/**
 * `obstacle` is a warning that says why nothing was indexed. If none of the files can be read, a purge still erases what
 * they held before, and leaves the `failure` to its caller.
 */
async function refreshSource(
  located: SourceRecord & { definition: Definition },
  work: Work,
  services: Services,
): Promise<{ opened: SourceData | undefined; obstacle: string | undefined; failure: UnreadableFiles | undefined }> {
  const startedAs = uniqueName();
  let failure: UnreadableFiles | undefined;
  const opened = await openSource(located, services, work.signal).catch((error: unknown) => {
    if (!(work.purge && error instanceof UnreadableFiles)) throw error;
    failure = error;
    return undefined;
  });
  const obstacle = opened ? obstacleIn(opened) : `no files match ${located.source.text}`;
  if (opened && !obstacle) {
    await updateSource(located, opened, work, services, () => undefined);
  } else {
    const home = await protectedHome(located, opened, services);
    if (work.purge) await dropSegments(located, startedAs, services);
    else if (!opened) await dropCopies({ ...located, home }, services);
  }
  if (work.purge) await purgeGarbage(located, startedAs, services);
  return { opened, obstacle, failure };
}

export function obstacleIn({ lake }: SourceData): string | undefined {
  return lake.reading.obstacle && `nothing was indexed. ${lake.reading.obstacle}`;
}

/** Other sources whose indexes lie in the same folder may cover the same files. */
async function purgeNeighbours({ home, identity }: SourceRecord, work: Work, services: Services): Promise<void> {
  const others = storedSources(await services.catalogs.read(home, true)).filter(
    (source) => !isDeepStrictEqual(source, identity),
  );
  for (const source of others) {
    const other = await locateIndexed(readerCall(source, home), services);
    const listing = await services.lister.relister(other.source.patterns)();
    // The keys of a JSON file outlast its entries, as the names of the other files' columns.
    const mayHoldKeys = other.segments.some(({ schemas }) => schemas.some(hasProfile));
    if (mayHoldKeys || (await countUnpurged(other, listing, services)) > 0) await refreshSource(other, work, services);
  }
}

/** Publishes the definition if it is new, brings the segments in line with it, and removes what is unreadable or stray. */
export async function updateSource(
  located: SourceRecord & { definition: Definition },
  opened: SourceData,
  work: Work,
  services: Services,
  onBuilt: (segment: Descriptor) => void,
): Promise<void> {
  const { catalog, definition, source } = located;
  const home = await protectedHome(located, opened, services);
  if (
    !catalog.definitions.some(
      ({ id, version, isExtended }) => id === definition.id && (version === FORMAT_VERSION || isExtended),
    )
  )
    await services.catalogs.publish(home, 'definition', definition).catch((cause: unknown) => {
      const hint = services.indexDir === undefined ? '. For a read-only lake, set indexDir (--index-dir)' : '';
      throw new LakeskipError('storage', causeOf(cause).trim() + hint, { cause });
    });
  const columns = await resolveColumns(definition, opened, []);
  const progress = (update: Progress): void => work.onProgress?.(update);
  const job = {
    ...services,
    ...opened,
    home,
    definition,
    columns,
    progress,
    formerIds: formerIdsOf(located),
    signal: work.signal,
    stopsAtFault: work.stopsAtFault === true,
    purges: work.purge === true,
    writer: work.writer ?? writeWithDuckDB,
  };
  try {
    await updateSegments(job, source.patterns, new Set((await findDamage(located, services)).keys()), onBuilt);
  } catch (cause) {
    work.signal?.throwIfAborted();
    throw cause instanceof LakeskipError
      ? cause
      : new LakeskipError('storage', `cannot index ${source.text}: ${causeOf(cause)}`, { cause });
  }
  await noteFaults(faultsIn(opened.leftOut), { ...located, home }, services.stores);
  const unreadable = catalog.problems.filter(
    ({ entry, reason }) =>
      reason.code === 'damaged-index' && entry.path !== documentPath(home, definition.id, 'definition'),
  );
  await removeFiles(
    [...unreadable.map(({ entry }) => entry), ...(await strayCopies(located, opened, services))],
    located,
    services,
  );
  await removeInterim(located, opened, services);
}

function formerIdsOf({ segments, catalog }: SourceRecord): Set<string> {
  const former = segments.filter(({ version }) => version < FORMAT_VERSION);
  return new Set(former.flatMap(({ id, replaces }) => [id, ...replaces.filter((old) => catalog.superseded.has(old))]));
}

/**
 * Removes the segments that this run built and then merged, which would otherwise double a new index until `vacuum`.
 * After an upgrade, all that was replaced goes, so that no descriptor of the old format is left.
 */
async function removeInterim(located: SourceRecord, { startedAs }: SourceData, services: Services): Promise<void> {
  const catalog = await services.catalogs.read(located.home, true);
  const isUpgrade = formerIdsOf(located).size > 0;
  const since = isUpgrade ? '' : startedAs;
  if (!isUpgrade && ![...catalog.superseded.keys()].some((id) => id >= since)) return;
  const isInterim = ({ path }: FileEntry): boolean => (ownerOf(path.slice(located.home.folder.length)) ?? '') >= since;
  await removeGarbage({ ...located, catalog }, ({ superseded }) => superseded.filter(isInterim), services);
}

/**
 * Copies that a crash or a lost descriptor left behind. They may hold rows of deleted files, so they do not wait for
 * `vacuum`. If one was an earlier writer's that is still at work, its segment counts as damaged and is built again.
 */
async function strayCopies(
  { home, catalog, definition }: SourceRecord,
  { startedAs }: SourceData,
  services: Services,
): Promise<FileEntry[]> {
  if (![definition, ...catalog.definitions].some((asked) => asked?.materialize)) return [];
  const { superseded, abandoned } = await findGarbage(await services.catalogs.read(home, true), services);
  const isEarlier = ({ path }: FileEntry): boolean => (ownerOf(path.slice(home.folder.length)) ?? '') < startedAs;
  return [...superseded, ...abandoned.filter(isEarlier)].filter(({ path }) => /\.lsk-(rows|values)\b/.test(path));
}

/** The indexes stay, since a lake with no files may only be unmounted. The copies of its rows do not. */
async function dropCopies({ segments, home }: SourceRecord, { catalogs, stores }: Services): Promise<void> {
  for (const segment of segments) {
    const blobs = Object.values(segment.copies?.blobs ?? {});
    if (blobs.length === 0 || segment.isExtended) continue;
    await catalogs.publish(home, 'segment', { ...successorOf([segment], segment), copies: undefined });
    await stores.of(home.folder).remove(
      blobs.map(({ name }) => blobPath(home, name)),
      home.folder,
    );
  }
}
