import { isDeepStrictEqual } from 'node:util';
import { LakeskipError } from '../base/errors.ts';
import { Refusal } from '../base/reasons.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import type { Services } from './build/job.ts';
import { requireNoFault } from './build/segments.ts';
import { type ColumnRequest, chooseByProfile, chooseRequested } from './choose.ts';
import { locate, openSource, type SourceRecord } from './definitions.ts';
import { statusOf } from './health.ts';
import { purgeGarbage } from './purge.ts';
import { obstacleIn, updateSource, type Work } from './refresh.ts';
import { emptyStatus, type IndexStatus } from './status.ts';
import { documentPath } from './storage/catalog.ts';
import { blobsOf, type Definition, type Descriptor, type IndexedColumn, sameColumn } from './storage/format.ts';
import { blobPath } from './storage/home.ts';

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
  const stopsAtFault = !creation.skipUnreadable;
  requireNoFault({ stopsAtFault, leftOut: opened.leftOut });
  const unsafe = obstacleIn(opened);
  if (unsafe) return emptyStatus(text, unsafe);
  const before = located.definition;
  const { columns, warnings, choices } = creation.columns
    ? await chooseRequested(creation.columns, opened, services, signal)
    : await chooseByProfile(creation.budget, before?.columns ?? [], opened, services, signal, (progress) =>
        creation.onProgress?.(progress),
      );
  const wanted = {
    source: located.identity,
    columns: united([...(before?.columns ?? []), ...columns]),
    materialize: creation.materialize ?? before?.materialize ?? 0,
    portable: creation.portable ?? before?.portable ?? !opened.lake.listing.paths.some(isRemote),
  };
  const isSame = before && isDeepStrictEqual({ id: before.id, ...wanted }, before);
  const definition = isSame ? before : { id: uniqueName(before?.id), ...wanted };

  const built: Descriptor[] = [];
  try {
    await updateSource({ ...located, definition }, opened, { ...creation, stopsAtFault }, services, (segment) =>
      built.push(segment),
    );
  } catch (error) {
    // After an interruption, finished segments let the build resume. After bad data, they would be half an index.
    const isBadData = error instanceof LakeskipError && error.code !== 'storage';
    if (!isSame && (isBadData || built.length === 0)) await undoCreation(definition, built, located, services);
    throw error;
  }
  // Included values are a copy of the user's data, so those that are no longer wanted go at once.
  const isKept = (earlier: IndexedColumn, name: string): boolean =>
    definition.columns.some((column) => sameColumn(column, earlier) && column.include?.includes(name));
  if (before?.columns.some((column) => column.include?.some((name) => !isKept(column, name))))
    await purgeGarbage(located, opened.startedAs, services);
  return {
    ...(await statusOf(await locate(text, services, true), opened, services, warnings)),
    ...(choices ? { choices } : {}),
  };
}

/** Each index once, as it was first asked for, but with the columns that it was last asked to include. */
function united(all: readonly IndexedColumn[]): IndexedColumn[] {
  return all
    .filter((column, index) => all.findIndex((other) => sameColumn(other, column)) === index)
    .map(({ include: _include, ...column }) => {
      const include = all.findLast((other) => other.include && sameColumn(other, column))?.include;
      return include?.length ? { ...column, include } : column;
    });
}

/** Removes a new definition and the segments that this call built for it. */
async function undoCreation(
  definition: Definition,
  built: readonly Descriptor[],
  { home }: SourceRecord,
  { stores }: Services,
): Promise<void> {
  const paths = built.flatMap((segment) => [
    documentPath(home, segment.id, 'segment'),
    ...blobsOf(segment).map(({ name }) => blobPath(home, name)),
  ]);
  try {
    await stores.of(home.folder).remove([...paths, documentPath(home, definition.id, 'definition')], home.folder);
  } catch (error) {
    // The store may be the very thing that failed, and the caller has the first error to report.
    if (!(error instanceof LakeskipError)) throw error;
  }
}
