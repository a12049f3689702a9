import type { Removed } from '../base/status.ts';
import type { FileEntry } from '../lake/paths/identity.ts';
import type { Services } from './build/job.ts';
import { locate, type SourceRecord } from './definitions.ts';
import { findGarbage, type Garbage, quietFor } from './health.ts';
import { removeFiles } from './remove.ts';
import type { IndexCatalog } from './storage/catalog.ts';
import { blobsOf } from './storage/format.ts';
import { blobPath } from './storage/home.ts';

export async function vacuumIndexes(text: string, graceMs: number, services: Services): Promise<Removed> {
  return vacuumCatalog((await locate(text, services)).catalog, graceMs, services);
}

/** A reader that loses a superseded file plans again with the new segments, so only abandoned files need a wait. */
export function vacuumCatalog(catalog: IndexCatalog, graceMs: number, services: Services): Promise<Removed> {
  const { home } = catalog;
  const choose = ({ superseded, abandoned }: Garbage): FileEntry[] => [
    ...superseded,
    ...quietFor(abandoned, home.folder, graceMs),
  ];
  return removeGarbage({ home, catalog }, choose, services);
}

/** Removes the part of a catalog's garbage that `choose` gives. */
export async function removeGarbage(
  located: Pick<SourceRecord, 'home' | 'catalog'>,
  choose: (garbage: Garbage) => FileEntry[],
  services: Services,
): Promise<Removed> {
  const garbage = await findGarbage(located.catalog, services);
  // A segment may have been published since the catalog was read, and may share the parts of one that it replaced.
  const inUse = pathsInUse(await services.catalogs.read(located.home, true), garbage.superseded);
  return removeFiles(
    choose(garbage).filter(({ path }) => !inUse.has(path)),
    located,
    services,
  );
}

/**
 * The files that must stay: every live segment with all that it names, and every definition that is not superseded.
 * A catalog leaves out superseded segments but still lists superseded definitions, so those are taken out here.
 */
function pathsInUse({ home, segments, definitions }: IndexCatalog, superseded: readonly FileEntry[]): Set<string> {
  const supersededPaths = new Set(superseded.map(({ path }) => path));
  return new Set([
    ...segments.map(({ entry }) => entry.path),
    ...segments.flatMap(blobsOf).map(({ name }) => blobPath(home, name)),
    ...definitions.map(({ entry }) => entry.path).filter((path) => !supersededPaths.has(path)),
  ]);
}
