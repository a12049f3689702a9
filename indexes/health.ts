import { sum } from '../base/collections.ts';
import { at, LakeskipError } from '../base/errors.ts';
import { Refusal } from '../base/reasons.ts';
import { giveWay } from '../base/turns.ts';
import type { LakeFile } from '../lake/listing/listing.ts';
import type { FileEntry } from '../lake/paths/identity.ts';
import { createdAt } from '../lake/stores/sealed.ts';
import { commandOn } from './advice.ts';
import { faultsIn } from './build/faults.ts';
import { isComplete } from './build/gaps.ts';
import type { Services } from './build/job.ts';
import { lakeOf } from './build/update.ts';
import { locate, openSource, otherSources, resolveColumns, type SourceData, type SourceRecord } from './definitions.ts';
import { requireSoundFences } from './lookup/old-fences.ts';
import type { IndexStatus } from './status.ts';
import { type IndexCatalog, isUnderstood } from './storage/catalog.ts';
import { blobsOf, blobsOfIndex, sameColumn, sameSource } from './storage/format.ts';
import { blobPath } from './storage/home.ts';
import { outdatedParts } from './storage/validity.ts';
import { countUnpurged } from './unpurged.ts';
import { faultWarnings } from './unreadable.ts';

/**
 * For each segment with a missing or altered file, what is wrong. Local files are checked against their checksums.
 * A remote one is downloaded for that only if its size is right but it was written after its descriptor.
 */
export async function findDamage(
  { home, segments }: SourceRecord,
  { stores, blobs, engine }: Services,
): Promise<Map<string, string>> {
  const store = stores.of(home.folder);
  const listed =
    store.remote && segments.length > 0
      ? new Map((await store.list(blobPath(home, '').slice(0, -1))).map((entry) => [entry.path, entry]))
      : undefined;
  const damage = new Map<string, string>();
  for (const segment of segments) {
    try {
      for (const blob of blobsOf(segment)) {
        const entry = listed?.get(blobPath(home, blob.name));
        if (!listed) await blobs.open(home, blob);
        else if (entry?.size !== blob.size || entry.modified > segment.entry.modified) await blobs.read(home, blob);
        await giveWay();
      }
      for (const index of segment.indexes) await requireSoundFences({ segment, index }, { blobs, engine });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.reason.code !== 'damaged-index')
        throw new LakeskipError('storage', error.reason.detail ?? error.message, { cause: error });
      damage.set(segment.id, error.reason.detail ?? segment.id);
    }
  }
  return damage;
}

/** How long a writer may be silent before its unfinished files count as garbage, unless `vacuum` is told otherwise. */
export const GRACE_MS = 3_600_000;

export interface Garbage {
  /** What live descriptors have replaced. */
  readonly superseded: FileEntry[];
  /** What no descriptor names: the remains of a crash, or the work of a writer that has not finished. */
  readonly abandoned: FileEntry[];
}

/** Files with other endings than lakeskip's own are never garbage, wherever they lie. */
export async function findGarbage(catalog: IndexCatalog, { stores }: Services): Promise<Garbage> {
  const { home, segments, definitions, superseded } = catalog;
  const isOld = (definition: IndexCatalog['definitions'][number]): boolean =>
    definitions.some((other) => other.id > definition.id && sameSource(other, definition));
  const needed = new Set([
    ...segments.flatMap((segment) => [segment.entry.path, ...blobsOf(segment).map(({ name }) => blobPath(home, name))]),
    ...definitions.filter((definition) => !isOld(definition)).map(({ entry }) => entry.path),
  ]);
  const replaced = new Set([
    ...superseded.keys(),
    ...segments.flatMap(({ replaces }) => replaces),
    ...definitions.filter(isOld).map(({ id }) => id),
  ]);
  // A descriptor that is too new, or closed to this user, may name any file, so beside it nothing is known to be abandoned.
  const seesAll = isUnderstood(catalog);
  const garbage: Garbage = { superseded: [], abandoned: [] };
  for (const entry of await stores.of(home.folder).list(home.folder)) {
    const id = ownerOf(entry.path.slice(home.folder.length));
    if (id && seesAll && !needed.has(entry.path)) garbage[replaced.has(id) ? 'superseded' : 'abandoned'].push(entry);
  }
  return garbage;
}

/** The id of the segment or definition that a file within a home was written for, if it is one of lakeskip's. */
export function ownerOf(path: string): string | undefined {
  return /^\/(?:catalog|data)\/([0-9a-z]{9}-[0-9a-f]{12})(?:\/[^/]+)?(?:\.[^/]+)?\.lsk-(?:definition|segment|root|page|part|rows|values|tmp)$/.exec(
    path,
  )?.[1];
}

/** The abandoned files whose writer has shown no sign of life for this long. */
export function quietFor(abandoned: readonly FileEntry[], folder: string, milliseconds: number): FileEntry[] {
  const owner = ({ path }: FileEntry): string => ownerOf(path.slice(folder.length)) ?? '';
  const lastWrites = new Map<string, number>();
  for (const entry of abandoned)
    lastWrites.set(owner(entry), Math.max(lastWrites.get(owner(entry)) ?? createdAt(owner(entry)), entry.modified));
  return milliseconds === 0
    ? [...abandoned]
    : abandoned.filter((entry) => Date.now() - (lastWrites.get(owner(entry)) ?? 0) >= milliseconds);
}

export async function indexStatus(text: string, services: Services): Promise<IndexStatus> {
  const located = await locate(text, services);
  const opened = await openSource(located, services, undefined);
  if (!opened && !located.definition) throw new LakeskipError('bad-input', `no files match ${text}`);
  return statusOf(located, opened, services);
}

/** A file that is moved into a lake keeps its modification time, so its change time says better when it arrived. */
function lagOf(files: readonly LakeFile[]): NonNullable<IndexStatus['lag']> {
  const oldest = files.reduce((time, { changed, modified }) => Math.min(time, changed || modified || time), Date.now());
  return { since: new Date(oldest).toISOString(), bytes: sum(files, ({ size }) => Math.max(0, size)) };
}

export async function statusOf(
  located: SourceRecord,
  opened: SourceData | undefined,
  services: Services,
  notes: readonly string[] = [],
): Promise<IndexStatus> {
  const { source, home, catalog, definition, segments } = located;
  const damage = await findDamage(located, services);
  // What a later release extended is never replaced, so a refresh would not end its being outdated.
  const outdated = segments.flatMap((segment) =>
    opened && !segment.isExtended ? outdatedParts(segment, opened.settings) : [],
  );
  const warnings = [
    ...notes,
    ...otherSources(located),
    ...catalog.problems.map(({ reason }) => reason.detail ?? reason.message),
    ...damage.values(),
    ...outdated,
    ...segments.flatMap(({ entry, isExtended }) =>
      isExtended ? `${entry.path}: a newer lakeskip added to it, so it is left as it is` : [],
    ),
  ];
  const job = opened &&
    definition && {
      ...opened,
      definition,
      limits: services.limits,
      columns: await resolveColumns(definition, opened, warnings),
    };
  const sound = segments.filter((segment) => !damage.has(segment.id) && job && isComplete(segment, job));
  const lake = opened && (await lakeOf(sound, { ...opened, engine: services.engine, signal: undefined }));
  const garbage = await findGarbage(catalog, services);
  const garbageBytes = sum([...garbage.superseded, ...garbage.abandoned], ({ size }) => size);
  const copies = segments.flatMap((segment) => segment.copies ?? []);
  const files = opened?.listing.files ?? [];
  const stale = [
    ...(lake?.stale.map((position) => at(lake.listing.files, position)) ?? []),
    ...files.filter(({ key }) => opened?.leftOut.has(key)),
  ];
  const staleFiles = stale.length;
  const unpurgedEntries = await countUnpurged(located, opened?.listing, services);
  warnings.push(...(await faultWarnings(stale, opened ? faultsIn(opened.leftOut) : [], located, services.stores)));
  if (stale.some(({ key }) => services.engine.unvalidated.has(key)))
    warnings.push(
      'files that DuckDB has cached are not indexed; reset validate_external_file_cache, or use another instance',
    );

  const isDamaged = damage.size > 0 || catalog.problems.some(({ reason }) => reason.code === 'damaged-index');
  const commands = [
    !definition && 'index',
    definition && (staleFiles > 0 || isDamaged || outdated.length > 0) && 'refresh',
    sum([...garbage.superseded, ...quietFor(garbage.abandoned, home.folder, GRACE_MS)], ({ size }) => size) > 0 &&
      'vacuum',
  ];
  return {
    source: source.text,
    ...(definition ? { location: home.folder } : {}),
    totalFiles: files.length,
    staleFiles,
    ...(definition && staleFiles > 0 ? { lag: lagOf(stale) } : {}),
    dataBytes: sum(files, ({ size }) => size),
    indexBytes: sum(segments, (segment) => segment.entry.size + sum(blobsOf(segment), ({ size }) => size)),
    garbageBytes,
    ...(unpurgedEntries > 0 ? { unpurgedEntries } : {}),
    rows: sum(lake?.groups ?? [], ({ rows }) => rows),
    segments: segments.length,
    columns: (definition?.columns ?? []).map(({ column, kind, include }) => {
      const stored = segments.flatMap(({ indexes }) => indexes.filter((index) => sameColumn(index, { column, kind })));
      const bytes = sum(stored.flatMap(blobsOfIndex), ({ size }) => size);
      return { column, kind, ...(include && { include }), bytes };
    }),
    ...(definition?.materialize
      ? {
          materialized: {
            values: sum(copies, ({ values }) => values),
            rows: sum(copies, ({ rows }) => rows),
            bytes: sum(copies, ({ blobs }) => blobs?.rows.size ?? 0),
          },
        }
      : {}),
    warnings: [...new Set(warnings)],
    advice: commands.flatMap((command) => (command ? commandOn(command, source.text) : [])),
  };
}
