import fs from 'node:fs';
import { LakeskipError } from '../base/errors.ts';
import { SandboxError } from '../duckdb/sandbox.ts';
import { INDEX_FOLDER } from '../lake/listing/walk.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { absolutePath, ancestors, joinPath, relativeTo } from '../lake/paths/pattern.ts';
import { allowsFolder } from '../lake/paths/reach.ts';
import { statsOf, unlessUnreachable } from '../lake/paths/stat.ts';
import { folderOf } from '../lake/source.ts';
import type { Services } from './build/job.ts';
import { readerCall, storedSources } from './definitions.ts';
import type { IndexCatalog } from './storage/catalog.ts';
import { catalogFolder, type Home, homeAt } from './storage/home.ts';

/** Why nothing could be done for a source, or for a folder whose sources are not known. */
export interface Failure {
  readonly source: string;
  readonly error: LakeskipError;
}

/** The indexes of the lakes in a folder. */
export interface FolderIndexes {
  readonly catalogs: readonly IndexCatalog[];
  /** Their sources, as reader calls. */
  readonly sources: readonly string[];
  /** One for each index that is there, but cannot be read. */
  readonly failures: readonly Failure[];
}

/**
 * Finds the indexes of a folder and of all folders below it. It gives nothing if the text names one source at most:
 * if it is no folder, or a folder with no index but a single one of its own. `locate` understands those.
 */
export async function indexesIn(text: string, services: Services): Promise<FolderIndexes | undefined> {
  const folder = folderOf(text);
  if (folder === undefined) return undefined;
  const found = { catalogs: [] as IndexCatalog[], sources: [] as string[], failures: [] as Failure[] };
  for (const home of await homesBelow(folder, services)) {
    try {
      const catalog = await services.catalogs.read(home, true);
      const sources = storedSources(catalog);
      const [problem] = catalog.problems;
      found.catalogs.push(catalog);
      found.sources.push(...sources.map((source) => readerCall(source, home)));
      if (problem && sources.length === 0)
        throw new LakeskipError('bad-input', `${home.base} has no readable index (${problem.reason.detail})`);
    } catch (error) {
      if (!(error instanceof LakeskipError)) throw error;
      found.failures.push({ source: home.base, error });
    }
  }
  // An index lies above its lake if the glob would otherwise match the index's own files.
  const above = ancestors(folder)
    .slice(1, 2)
    .map((parent) => ({ folder: parent }));
  for (const catalog of await services.catalogs.find(above, true)) {
    const isInside = (pattern: string): boolean =>
      relativeTo(folder, joinPath(catalog.home.base, pattern)) !== undefined;
    const sources = storedSources(catalog).filter(({ patterns }) => patterns.every(isInside));
    if (sources.length > 0) found.catalogs.push(catalog);
    found.sources.push(...sources.map((source) => readerCall(source, catalog.home)));
  }
  const bases = [...found.catalogs.map(({ home }) => home.base), ...found.failures.map(({ source }) => source)];
  return found.sources.length <= 1 && bases.every((base) => base === folder) ? undefined : found;
}

/** A home in `indexDir` does not record its lake's path, so the search goes through the lake's folders in every case. */
async function homesBelow(folder: string, services: Services): Promise<Home[]> {
  const { indexDir } = services;
  const bases = await foldersBelow(folder, services);
  const homes = [...bases].sort().map((base) => homeAt(base, indexDir));
  if (!isRemote(indexDir ?? folder)) return homes.filter((home) => statsOf(home.folder)?.isDirectory());
  const stored = indexDir === undefined ? bases : await foldersBelow(absolutePath(indexDir), services);
  return homes.filter((home) => stored.has(catalogFolder(home)));
}

/** The folder itself is one of them. */
async function foldersBelow(top: string, { engine, stores }: Services): Promise<Set<string>> {
  const folders = new Set([top]);
  if (isRemote(top)) {
    for (const { path } of await stores.of(top).list(top.replace(/\/$/, ''))) {
      for (let end = path.lastIndexOf('/'); end > top.length; end = path.lastIndexOf('/', end - 1))
        folders.add(path.slice(0, end));
    }
    return folders;
  }
  if (!(await allowsFolder(top, engine.sandbox))) throw new SandboxError(top);
  // Like `**` in a glob, this follows no link, and passes over the folders that it cannot read.
  for (const folder of folders) {
    const children = (await fs.promises.readdir(folder, { withFileTypes: true }).catch(unlessUnreachable)) ?? [];
    for (const child of children) {
      if (child.isDirectory() && child.name !== INDEX_FOLDER) folders.add(joinPath(folder, child.name));
    }
  }
  return folders;
}
