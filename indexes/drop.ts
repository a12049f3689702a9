import { LakeskipError } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import type { Removed } from '../base/status.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import type { Services } from './build/job.ts';
import type { ColumnRequest } from './choose.ts';
import { locate, locateIndexed, openSource, type SourceData } from './definitions.ts';
import { ownerOf } from './health.ts';
import { protectedHome } from './privacy.ts';
import { purgeGarbage } from './purge.ts';
import { updateSource } from './refresh.ts';
import { removeFiles } from './remove.ts';
import { isUnderstood } from './storage/catalog.ts';
import { blobsOf, type Definition, sameSource } from './storage/format.ts';
import { blobPath } from './storage/home.ts';
import { notePath } from './unreadable.ts';
import { vacuumIndexes } from './vacuum.ts';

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
    if (path === notePath(located)) return true;
    return id !== undefined && (isAlone || ids.has(id) || named.has(path));
  });
  return removeFiles(entries, located, services);
}

async function dropColumns(text: string, requests: readonly ColumnRequest[], services: Services): Promise<Removed> {
  const located = await locateIndexed(text, services);
  const { definition: before } = located;
  const opened = await openSource(located, services, undefined);
  let { columns } = before;
  for (const request of requests) {
    const { column: written, kind } = typeof request === 'string' ? { column: request, kind: undefined } : request;
    const names = [written, await storedSpelling(written, opened)].map(foldName);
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
  if (opened) await updateSource({ ...located, definition }, opened, {}, services, () => undefined);
  const removed = await vacuumIndexes(text, Number.POSITIVE_INFINITY, services);
  // Included values are a copy of the user's data, so even those that no descriptor names any more go at once.
  if (before.columns.some((column) => column.include && !columns.includes(column)))
    await purgeGarbage(located, definition.id, services);
  return removed;
}

/** A column as a definition spells it. One that the lake no longer has can still be dropped, by its exact name. */
async function storedSpelling(written: string, opened: SourceData | undefined): Promise<string> {
  try {
    return (await opened?.resolve(written))?.column ?? written;
  } catch (error) {
    if (error instanceof LakeskipError) return written;
    throw error;
  }
}
