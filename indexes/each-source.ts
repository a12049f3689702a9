import { groupBy, sum } from '../base/collections.ts';
import { LakeskipError } from '../base/errors.ts';
import type { Removed } from '../base/status.ts';
import { causeOf } from '../duckdb/failures.ts';
import { adviceFor } from './advice.ts';
import type { Services } from './build/job.ts';
import { type Failure, indexesIn } from './folders.ts';
import { emptyStatus, type IndexStatus } from './status.ts';
import { vacuumCatalog, vacuumIndexes } from './vacuum.ts';

/** What came of upkeep on all the sources that a text names. */
export interface Outcome {
  /** Absent if the work failed for every source. Otherwise it warns of those for which it did. */
  readonly status: IndexStatus | undefined;
  /** It stands for all failures. */
  readonly error: LakeskipError | undefined;
}

/** Runs work on the source that a text names, or on each indexed source of a folder. A failure does not stop the rest. */
export async function onEachSource(
  text: string,
  services: Services,
  signal: AbortSignal,
  work: (source: string) => Promise<IndexStatus>,
): Promise<Outcome> {
  const folder = await indexesIn(text, services);
  const statuses: IndexStatus[] = [];
  const failures = [...(folder?.failures ?? [])];
  for (const source of folder?.sources ?? [text]) {
    signal.throwIfAborted();
    try {
      statuses.push(await work(source));
    } catch (cause) {
      signal.throwIfAborted();
      failures.push({ source, error: upkeepError(source, cause) });
    }
  }
  const failed = failures.map(({ source, error }) => emptyStatus(source, error.message));
  const isLost = statuses.length === 0 && failures.length > 0;
  return {
    status: folder && !isLost ? combine(text, [...statuses, ...failed], services) : statuses[0],
    error: errorOf(failures),
  };
}

/** Vacuums the index of a source, or all those in a folder. It rejects only once it has tried each of them. */
export async function vacuumEach(text: string, graceMs: number, services: Services): Promise<Removed> {
  const folder = await indexesIn(text, services);
  if (!folder) return vacuumIndexes(text, graceMs, services);
  const removed: Removed[] = [];
  const failures = folder.failures.filter(({ source }) => !folder.catalogs.some(({ home }) => home.base === source));
  for (const catalog of folder.catalogs) {
    try {
      removed.push(await vacuumCatalog(catalog, graceMs, services));
    } catch (cause) {
      failures.push({ source: catalog.home.base, error: upkeepError(catalog.home.base, cause) });
    }
  }
  const error = errorOf(failures);
  if (error) throw error;
  return {
    removedFiles: sum(removed, ({ removedFiles }) => removedFiles),
    removedBytes: sum(removed, ({ removedBytes }) => removedBytes),
  };
}

/** Any failure of upkeep as a `LakeskipError`. */
export function upkeepError(source: string, cause: unknown): LakeskipError {
  if (cause instanceof LakeskipError) return cause;
  return new LakeskipError('storage', `cannot work on ${source}: ${causeOf(cause)}`, { cause });
}

function errorOf(failures: readonly Failure[]): LakeskipError | undefined {
  const errors = failures.map(({ error }) => error);
  const [first, second] = errors;
  if (!first || !second) return first;
  const message = [...new Set(errors.map((error) => error.message))].join('\n');
  return new LakeskipError(first.code, message, { cause: new AggregateError(errors) });
}

/** A data file that two sources share counts for both. Garbage belongs to a home, so it counts once. */
function combine(folder: string, sources: readonly IndexStatus[], { indexDir }: Services): IndexStatus {
  const total = (amount: (status: IndexStatus) => number): number => sum(sources, amount);
  const lastInEachHome = new Map(sources.map((status) => [status.location, status]));
  const columns = groupBy(
    sources.flatMap((status) => status.columns),
    ({ column, kind }) => `${kind} ${column}`,
  );
  const [since] = sources.flatMap(({ lag }) => lag?.since ?? []).sort();
  const copies = sources.flatMap(({ materialized }) => materialized ?? []);
  const copied = (name: 'values' | 'rows' | 'bytes'): number => sum(copies, (copy) => copy[name]);
  const unpurgedEntries = total((status) => status.unpurgedEntries ?? 0);
  const [location, ...others] = [...lastInEachHome.keys()].filter((home) => home !== undefined);
  return {
    source: folder,
    ...(location === undefined ? {} : { location: others.length > 0 ? (indexDir ?? folder) : location }),
    totalFiles: total(({ totalFiles }) => totalFiles),
    staleFiles: total(({ staleFiles }) => staleFiles),
    ...(since === undefined ? {} : { lag: { since, bytes: total(({ lag }) => lag?.bytes ?? 0) } }),
    dataBytes: total(({ dataBytes }) => dataBytes),
    indexBytes: total(({ indexBytes }) => indexBytes),
    garbageBytes: sum(lastInEachHome.values(), ({ garbageBytes }) => garbageBytes),
    ...(unpurgedEntries > 0 ? { unpurgedEntries } : {}),
    rows: total(({ rows }) => rows),
    segments: total(({ segments }) => segments),
    columns: [...columns.values()].flatMap((alike) =>
      alike.slice(0, 1).map((first) => ({ ...first, bytes: sum(alike, ({ bytes }) => bytes) })),
    ),
    ...(copies.length > 0
      ? { materialized: { values: copied('values'), rows: copied('rows'), bytes: copied('bytes') } }
      : {}),
    warnings: [...new Set(sources.flatMap(({ warnings }) => warnings))],
    advice: [
      ...new Set(sources.flatMap(({ source, advice }) => advice.map((command) => adviceFor(command, source, folder)))),
    ],
    sources,
  };
}
