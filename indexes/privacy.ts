import { isRemote } from '../lake/paths/identity.ts';
import { audienceOf, narrowest, restrictTo } from '../lake/stores/audience.ts';
import { createdAt } from '../lake/stores/sealed.ts';
import type { Services } from './build/job.ts';
import type { SourceData, SourceRecord } from './definitions.ts';
import { GRACE_MS, ownerOf } from './health.ts';
import type { IndexCatalog } from './storage/catalog.ts';
import { blobsOf, sameSource } from './storage/format.ts';
import { blobPath, type Home } from './storage/home.ts';
import { notePath } from './unreadable.ts';

/**
 * Makes a source's stored files no more open than its data is now, and gives the home to write new ones to.
 * An index is never opened up again, because it may still hold the values of private files that have gone.
 */
export async function protectedHome(
  { home, catalog, identity }: SourceRecord,
  opened: SourceData | undefined,
  { stores }: Pick<Services, 'stores'>,
): Promise<Home> {
  if (isRemote(home.folder)) return home;
  const ofSource = (isOwn: boolean): Documents => ({
    segments: catalog.segments.filter(({ definition }) => sameSource(definition, { source: identity }) === isOwn),
    definitions: catalog.definitions.filter((definition) => sameSource(definition, { source: identity }) === isOwn),
  });
  const [own, others] = [ofSource(true), ofSource(false)];
  const data = audienceOf(opened?.listing.files.map(({ key }) => key) ?? [], home.folder);
  if (data !== 'everyone') {
    const [isOwn, isOthers] = [claimedBy(own, home), claimedBy(others, home)];
    const isAlone = others.definitions.length + others.segments.length + catalog.problems.length === 0;
    const stored = (await stores.of(home.folder).list(home.folder)).map(({ path }) => path);
    const ours = stored.filter((path) => {
      if (path === notePath({ home, identity })) return true;
      const id = ownerOf(path.slice(home.folder.length));
      if (id === undefined || isOthers(id, path)) return false;
      // What nothing names may be left from a crash, or, while it is young, be another source's build.
      return isOwn(id, path) || isAlone || Date.now() - createdAt(id) > GRACE_MS;
    });
    restrictTo(data, ours);
  }
  const descriptors = [...own.segments, ...own.definitions].map(({ entry }) => entry.path);
  return { ...home, audience: narrowest(data, audienceOf(descriptors, home.folder)) };
}

type Documents = Pick<IndexCatalog, 'segments' | 'definitions'>;

/** Tells whether a file, written under some id, belongs to these descriptors or to those that they replace. */
function claimedBy({ segments, definitions }: Documents, home: Home): (id: string, path: string) => boolean {
  const ids = new Set([
    ...segments.flatMap(({ id, replaces }) => [id, ...replaces]),
    ...definitions.map(({ id }) => id),
  ]);
  const paths = new Set(segments.flatMap(blobsOf).map(({ name }) => blobPath(home, name)));
  return (id, path) => ids.has(id) || paths.has(path);
}
