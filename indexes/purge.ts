import { LakeskipError } from '../base/errors.ts';
import type { FileEntry } from '../lake/paths/identity.ts';
import type { Services } from './build/job.ts';
import type { SourceRecord } from './definitions.ts';
import { ownerOf } from './health.ts';
import { removeFiles } from './remove.ts';
import { isUnderstood } from './storage/catalog.ts';
import { noteFaults } from './unreadable.ts';
import { removeGarbage } from './vacuum.ts';

// A purge rewrites every segment that has a dead file, by a merge. These steps remove what is left beside the segments.

/**
 * Removes all superseded files, and those of every build that began before the purge and has not finished. If such a
 * build is still at work, its segment counts as damaged, and the next refresh builds it again.
 */
export async function purgeGarbage({ home }: SourceRecord, startedAs: string, services: Services): Promise<void> {
  const catalog = await services.catalogs.read(home, true);
  if (!isUnderstood(catalog)) {
    const why = 'some of its files were written by a newer lakeskip, or are closed to this user';
    throw new LakeskipError('storage', `cannot purge ${home.folder}: ${why}`);
  }
  const isEarlier = ({ path }: FileEntry): boolean => (ownerOf(path.slice(home.folder.length)) ?? '') < startedAs;
  await removeGarbage(
    { home, catalog },
    ({ superseded, abandoned }) => [...superseded, ...abandoned.filter(isEarlier)],
    services,
  );
}

/** For a source of which nothing can be indexed now. Its definition stays, and its segments' files become garbage. */
export async function dropSegments(located: SourceRecord, startedAs: string, services: Services): Promise<void> {
  const { catalog, segments } = located;
  const own = segments.filter(({ id, isExtended }) => id < startedAs && !isExtended);
  // Those that they replace would count again without them.
  const former = own.flatMap(({ replaces }) => replaces.flatMap((id) => catalog.superseded.get(id) ?? []));
  await removeFiles([...former, ...own.map(({ entry }) => entry)], located, services);
  await noteFaults([], located, services.stores);
}
