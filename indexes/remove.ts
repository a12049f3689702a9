import { sum } from '../base/collections.ts';
import type { Removed } from '../base/status.ts';
import type { FileEntry } from '../lake/paths/identity.ts';
import { RemoteStore } from '../lake/stores/remote-store.ts';
import type { Services } from './build/job.ts';
import type { SourceRecord } from './definitions.ts';

/** Descriptors go first, oldest first, so that an interruption leaves none that names a missing file. */
export async function removeFiles(
  entries: readonly FileEntry[],
  { home }: Pick<SourceRecord, 'home'>,
  { stores, catalogs, blobs }: Services,
): Promise<Removed> {
  const store = stores.of(home.folder);
  const isEmptied = ({ size }: FileEntry): boolean => store.remote && size === 0;
  const paths = entries.filter((entry) => !isEmptied(entry)).map(({ path }) => path);
  if (paths.length > 0) {
    await store.remove(paths.sort(), home.folder);
    blobs.forget(paths);
    await catalogs.read(home, true);
  }
  // What a run without the right to delete has emptied is gone already, and is not emptied or counted again.
  if (store instanceof RemoteStore) await store.purge(entries.filter(isEmptied).map(({ path }) => path));
  return { removedFiles: paths.length, removedBytes: sum(entries, ({ size }) => size) };
}
