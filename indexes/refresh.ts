import { LakeskipError } from '../base/errors.ts';
import type { Progress } from '../base/status.ts';
import { causeOf } from '../duckdb/failures.ts';
import type { FileEntry } from '../lake/paths/identity.ts';
import type { SegmentWriter, Services } from './build/job.ts';
import { whyUnnamable } from './build/named-columns.ts';
import { successorOf } from './build/successor.ts';
import { updateSegments } from './build/update.ts';
import { writeWithDuckDB } from './build/writer.ts';
import {
  locate,
  locateIndexed,
  openSource,
  resolveColumns,
  type SourceData,
  type SourceRecord,
} from './definitions.ts';
import { findDamage, findGarbage, ownerOf, statusOf } from './health.ts';
import { protectedHome } from './privacy.ts';
import { removeFiles } from './remove.ts';
import type { IndexStatus } from './status.ts';
import { documentPath } from './storage/catalog.ts';
import { type Definition, type Descriptor, FORMAT_VERSION } from './storage/format.ts';
import { blobPath } from './storage/home.ts';
import { removeGarbage } from './vacuum.ts';

export interface Work {
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly writer?: SegmentWriter | undefined;
}

export async function refreshIndexes(text: string, work: Work, services: Services): Promise<IndexStatus> {
  const located = await locateIndexed(text, services);
  const opened = await openSource(located, services, work.signal);
  const obstacle = opened ? await whyUnnamable(opened.lake, services, work.signal) : `no files match ${text}`;
  if (!opened) await dropCopies({ ...located, home: await protectedHome(located, opened, services) }, services);
  else if (obstacle) await protectedHome(located, opened, services);
  else await updateSource(located, opened, work, services, () => undefined);
  return statusOf(await locate(text, services), opened, services, obstacle ? [obstacle] : []);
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
