import { sum } from '../base/collections.ts';
import { LakeskipError } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Progress, Removed } from '../base/status.ts';
import { causeOf } from '../duckdb/failures.ts';
import { type FileEntry, isRemote } from '../lake/paths/identity.ts';
import { RemoteStore } from '../lake/stores/remote-store.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import type { SegmentWriter, Services } from './build/job.ts';
import { successorOf } from './build/merge.ts';
import { whyUnnamable } from './build/named-columns.ts';
import { sameColumn, sameSource, updateSegments } from './build/update.ts';
import { writeWithDuckDB } from './build/writer.ts';
import { type ColumnRequest, chooseByProfile, chooseRequested } from './choose.ts';
import { type Located, locate, type Opened, openSource, otherSources, resolveColumns } from './definitions.ts';
import { findDamage, findGarbage, ownerOf, quietFor, statusOf } from './health.ts';
import { protectedHome } from './privacy.ts';
import { emptyStatus, type IndexStatus } from './status.ts';
import { documentPath, isUnderstood } from './storage/catalog.ts';
import { blobsOf, type Definition, type Descriptor } from './storage/format.ts';
import { blobPath } from './storage/home.ts';

export interface Work {
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly writer?: SegmentWriter | undefined;
}

export interface Creation extends Work {
  readonly columns?: readonly ColumnRequest[] | undefined;
  /** Shares of the data's rows and of its size. */
  readonly materialize?: number | undefined;
  readonly budget: number;
  readonly portable?: boolean | undefined;
}

export async function createIndexes(text: string, creation: Creation, services: Services): Promise<IndexStatus> {
  const { signal } = creation;
  const located = await locate(text, services, true).catch((error: unknown) => {
    const { cause } = error as Error;
    if (cause instanceof Refusal && cause.reason.code === 'unsafe-reading') return cause;
    throw error;
  });
  // A source that can be queried, but never safely skipped, is no error: like an unindexable column, it gets a warning.
  if (located instanceof Refusal) return emptyStatus(text, `nothing was indexed. ${located.message}`);
  const opened = await openSource(located, services, signal);
  if (!opened) throw new LakeskipError('bad-input', `no files match ${text}`);
  const unsafe = await whyUnnamable(opened.lake, services, signal);
  if (unsafe) return emptyStatus(text, unsafe);
  const before = located.definition;
  const { columns, warnings, choices } = creation.columns
    ? await chooseRequested(creation.columns, opened, services, signal)
    : await chooseByProfile(creation.budget, before?.columns ?? [], opened, services, signal, (progress) =>
        creation.onProgress?.(progress),
      );
  const all = [...(before?.columns ?? []), ...columns];
  const wanted = {
    source: located.identity,
    columns: all.filter((column, index) => all.findIndex((other) => sameColumn(other, column)) === index),
    materialize: creation.materialize ?? before?.materialize ?? 0,
    portable: creation.portable ?? before?.portable ?? !opened.lake.listing.paths.some(isRemote),
  };
  const isSame = before && JSON.stringify({ id: before.id, ...wanted }) === JSON.stringify(before);
  const definition = isSame ? before : { id: uniqueName(before?.id), ...wanted };

  const built: Descriptor[] = [];
  try {
    await update({ ...located, definition }, opened, creation, services, (segment) => built.push(segment));
  } catch (error) {
    // After an interruption, finished segments let the build resume. After bad data, they would be half an index.
    const isBadData = error instanceof LakeskipError && error.code !== 'storage';
    if (!isSame && (isBadData || built.length === 0)) {
      const paths = built.flatMap((segment) => [
        documentPath(located.home, segment.id, 'segment'),
        ...blobsOf(segment).map(({ name }) => blobPath(located.home, name)),
      ]);
      await services.stores
        .of(located.home.folder)
        .remove([...paths, documentPath(located.home, definition.id, 'definition')], located.home.folder)
        .catch(() => undefined);
    }
    throw error;
  }
  return {
    ...(await statusOf(await locate(text, services, true), opened, services, warnings)),
    ...(choices ? { choices } : {}),
  };
}

export async function refreshIndexes(text: string, work: Work, services: Services): Promise<IndexStatus> {
  const located = await locateIndexed(text, services);
  const opened = await openSource(located, services, work.signal);
  const obstacle = opened ? await whyUnnamable(opened.lake, services, work.signal) : `no files match ${text}`;
  if (!opened) await dropCopies({ ...located, home: await protectedHome(located, opened, services) }, services);
  else if (obstacle) await protectedHome(located, opened, services);
  else await update(located, opened, work, services, () => undefined);
  return statusOf(await locate(text, services), opened, services, obstacle ? [obstacle] : []);
}

async function locateIndexed(text: string, services: Services): Promise<Located & { definition: Definition }> {
  const located = await locate(text, services);
  const { definition, catalog } = located;
  if (definition) return { ...located, definition };
  const [problem] = catalog.problems;
  throw new LakeskipError(
    'bad-input',
    [
      `${text} has no ${problem ? `readable index (${problem.reason.detail})` : 'index'}; build one with \`lakeskip index\``,
      ...otherSources(located),
    ].join('. '),
  );
}

async function update(
  located: Located & { definition: Definition },
  opened: Opened,
  work: Work,
  services: Services,
  onBuilt: (segment: Descriptor) => void,
): Promise<void> {
  const { catalog, definition, source } = located;
  const home = await protectedHome(located, opened, services);
  if (!catalog.definitions.some(({ id }) => id === definition.id))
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
  await remove(
    [...unreadable.map(({ entry }) => entry), ...(await strayCopies(located, opened, services))],
    located,
    services,
  );
}

/**
 * Copies that a crash or a lost descriptor left behind. They may hold rows of deleted files, so they do not wait for
 * `vacuum`. If one was an earlier writer's that is still at work, its segment counts as damaged and is built again.
 */
async function strayCopies(
  { home, catalog, definition }: Located,
  { startedAs }: Opened,
  services: Services,
): Promise<FileEntry[]> {
  if (![definition, ...catalog.definitions].some((asked) => asked?.materialize)) return [];
  const { superseded, abandoned } = await findGarbage(await services.catalogs.read(home, true), services);
  const isEarlier = ({ path }: FileEntry): boolean => (ownerOf(path.slice(home.folder.length)) ?? '') < startedAs;
  return [...superseded, ...abandoned.filter(isEarlier)].filter(({ path }) => /\.lsk-(rows|values)\b/.test(path));
}

/** The indexes stay, since a lake with no files may only be unmounted. The copies of its rows do not. */
async function dropCopies({ segments, home }: Located, { catalogs, stores }: Services): Promise<void> {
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

export async function indexStatus(text: string, services: Services): Promise<IndexStatus> {
  const located = await locate(text, services);
  const opened = await openSource(located, services, undefined);
  if (!opened && !located.definition) throw new LakeskipError('bad-input', `no files match ${text}`);
  return statusOf(located, opened, services);
}

export async function dropIndexes(
  text: string,
  requests: readonly ColumnRequest[] | undefined,
  services: Services,
): Promise<Removed> {
  if (requests) return dropColumns(text, requests, services);
  const located = await locate(text, services);
  const { home, catalog, identity } = located;
  const isOwn = (definition: Definition): boolean => sameSource(definition, { source: identity });
  const others = catalog.segments.filter(({ definition }) => !isOwn(definition));
  // A descriptor that is too new, or closed to this user, may belong to any source.
  const seesAll = isUnderstood(catalog);
  const isAlone = seesAll && others.length === 0 && catalog.definitions.every(isOwn);
  const ids = new Set([
    ...located.segments.flatMap(({ id, replaces }) => [id, ...replaces]),
    ...catalog.definitions.filter(isOwn).map(({ id }) => id),
  ]);
  const named = new Set(located.segments.flatMap(blobsOf).map(({ name }) => blobPath(home, name)));
  const entries = (await services.stores.of(home.folder).list(home.folder)).filter(({ path }) => {
    const id = ownerOf(path.slice(home.folder.length));
    return id !== undefined && (isAlone || ids.has(id) || named.has(path));
  });
  return remove(entries, located, services);
}

async function dropColumns(text: string, requests: readonly ColumnRequest[], services: Services): Promise<Removed> {
  const located = await locateIndexed(text, services);
  const { definition: before } = located;
  const opened = await openSource(located, services, undefined);
  let { columns } = before;
  for (const request of requests) {
    const { column: written, kind } = typeof request === 'string' ? { column: request, kind: undefined } : request;
    const names = [written, (await opened?.resolve(written).catch(() => undefined))?.column ?? written].map(foldName);
    const isNamed = (column: Definition['columns'][number]): boolean =>
      names.includes(foldName(column.column)) && (kind ?? column.kind) === column.kind;
    if (!before.columns.some(isNamed)) {
      throw new LakeskipError(
        'bad-input',
        `${text} has no ${kind ? `${kind} ` : ''}index on ${written}. It has ${before.columns.map((column) => `${column.column}:${column.kind}`).join(', ')}`,
      );
    }
    columns = columns.filter((column) => !isNamed(column));
  }
  if (columns.length === 0) return dropIndexes(text, undefined, services);
  const definition = { ...before, id: uniqueName(before.id), columns };
  await services.catalogs.publish(await protectedHome(located, opened, services), 'definition', definition);
  if (opened) await update({ ...located, definition }, opened, {}, services, () => undefined);
  return vacuumIndexes(text, Number.POSITIVE_INFINITY, services);
}

/** A reader that loses a superseded file plans again with the new segments, so only abandoned files need a wait. */
export async function vacuumIndexes(text: string, graceMs: number, services: Services): Promise<Removed> {
  const located = await locate(text, services);
  const { superseded, abandoned } = await findGarbage(located.catalog, services);
  // A segment may have been published since the catalog was read, and may share the parts of one that it replaced.
  const { segments, definitions } = await services.catalogs.read(located.home, true);
  const needed = new Set([
    ...[...segments, ...definitions].map(({ entry }) => entry.path),
    ...segments.flatMap(blobsOf).map(({ name }) => blobPath(located.home, name)),
  ]);
  const isNewest = (path: string): boolean =>
    needed.has(path) && !superseded.some((entry) => entry.path === path && path.endsWith('definition'));
  return remove(
    [...superseded, ...quietFor(abandoned, located.home.folder, graceMs)].filter(({ path }) => !isNewest(path)),
    located,
    services,
  );
}

/** Descriptors go first, oldest first, so that an interruption leaves none that names a missing file. */
async function remove(
  entries: readonly FileEntry[],
  { home }: Located,
  { stores, catalogs }: Services,
): Promise<Removed> {
  const store = stores.of(home.folder);
  const isEmptied = ({ size }: FileEntry): boolean => store.remote && size === 0;
  const paths = entries.filter((entry) => !isEmptied(entry)).map(({ path }) => path);
  if (paths.length > 0) {
    await store.remove(paths.sort(), home.folder);
    await catalogs.read(home, true);
  }
  // What a run without the right to delete has emptied is gone already, and is not emptied or counted again.
  if (store instanceof RemoteStore) await store.purge(entries.filter(isEmptied).map(({ path }) => path));
  return { removedFiles: paths.length, removedBytes: sum(entries, ({ size }) => size) };
}
