import { at, LakeskipError } from '../base/errors.ts';
import { quoteText } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Settings } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import { readSettings } from '../duckdb/settings.ts';
import type { Findings } from '../lake/examiner.ts';
import type { Listing } from '../lake/listing/listing.ts';
import { joinPath, relativeTo } from '../lake/paths/pattern.ts';
import { describe } from '../lake/reading/scans.ts';
import { byKeys } from '../lake/side-read.ts';
import { folderOf, parseSource, type Source } from '../lake/source.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import { loadFunctions } from '../sql/functions.ts';
import { optionsSql, readerName } from '../sql/reader.ts';
import type { LeftOut } from './build/faults.ts';
import type { Job, Services } from './build/job.ts';
import { openReadableLake } from './build/readable-lake.ts';
import { resolveTarget, type Target, whyNotIncluded } from './build/targets.ts';
import type { IndexedLake } from './lookup/indexed-lake.ts';
import type { IndexCatalog, Segment } from './storage/catalog.ts';
import { type Definition, FORMAT_VERSION, sameColumn, sameSource } from './storage/format.ts';
import { type Home, homeAt, homeFor } from './storage/home.ts';

/** A source with the place of its index, and what is there now. */
export interface SourceRecord {
  readonly source: Source;
  readonly home: Home;
  readonly catalog: IndexCatalog;
  readonly identity: Definition['source'];
  /** The newest definition, from its own file or from a segment. */
  readonly definition: Definition | undefined;
  readonly segments: readonly Segment[];
}

function definitionsIn({ definitions, segments }: IndexCatalog): Definition[] {
  const stored = definitions.map(({ id, source, columns, materialize, portable }) => ({
    id,
    source,
    columns,
    materialize,
    portable,
  }));
  return [...stored, ...segments.map(({ definition }) => definition)].sort((a, b) => (a.id < b.id ? 1 : -1));
}

/** The newest one. If an older release wrote it, that release could not read the one before, so the columns of both count. */
function currentDefinition(catalog: IndexCatalog, isOwn: (definition: Definition) => boolean): Definition | undefined {
  const newest = definitionsIn(catalog).find(isOwn);
  const isCurrent = ({ version }: { version: number }): boolean => version === FORMAT_VERSION;
  const [definitions, segments] = [catalog.definitions.filter(isCurrent), catalog.segments.filter(isCurrent)];
  const unseen = definitionsIn({ ...catalog, definitions, segments }).find(isOwn);
  if (!newest || !unseen || unseen.id === newest.id) return newest;
  const added = newest.columns.filter((column) => !unseen.columns.some((other) => sameColumn(column, other)));
  const materialize = newest.materialize || unseen.materialize;
  return { ...newest, id: uniqueName(newest.id), columns: [...unseen.columns, ...added], materialize };
}

/** The sources that have an index in a catalog. */
export function storedSources(catalog: IndexCatalog): Definition['source'][] {
  const byCall = new Map(definitionsIn(catalog).map(({ source }) => [readerCall(source, catalog.home), source]));
  return [...byCall].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, source]) => source);
}

function recordOf(source: Source, catalog: IndexCatalog, identity: Definition['source']): SourceRecord {
  const isOwn = (definition: Definition): boolean => sameSource(definition, { source: identity });
  return {
    source,
    home: catalog.home,
    catalog,
    identity,
    definition: currentDefinition(catalog, isOwn),
    segments: catalog.segments.filter(({ definition }) => isOwn(definition)),
  };
}

/** A folder, or a glob without its reader's options, also stands for the one indexed source that fits it. */
export async function locate(text: string, services: Services, exactly = false): Promise<SourceRecord> {
  const { engine, parser, catalogs, indexDir } = services;
  const theOnly = async (
    catalog: IndexCatalog,
    fits: (source: Definition['source']) => boolean,
  ): Promise<SourceRecord | undefined> => {
    const [stored, other] = storedSources(catalog).filter(fits);
    if (!stored || other) return undefined;
    const source = await parseSource(readerCall(stored, catalog.home), engine, parser);
    return recordOf({ ...source, text }, catalog, stored);
  };

  const folder = typeof text === 'string' && text !== '' ? folderOf(text) : undefined;
  const known =
    folder === undefined ? undefined : await theOnly(await catalogs.read(homeAt(folder, indexDir), true), () => true);
  if (known) return known;

  const source = await parseSource(text, engine, parser);
  const home = homeFor(source.patterns, indexDir);
  const { format, objects, decoding, layout } = source.reader;
  const patterns = source.patterns.map(
    ({ folder, rest }) => relativeTo(home.base, joinPath(folder, rest.join('/'))) ?? '',
  );
  const identity = {
    format,
    ...(objects ? { objects } : {}),
    patterns,
    options: optionsSql({ ...decoding, ...layout }),
  };
  const located = recordOf(source, await catalogs.read(home, true), identity);
  if (located.definition) return located;
  const spelled = await spelledAs(source, services);
  if (spelled || exactly || identity.options !== '') return spelled ?? located;
  return (await theOnly(located.catalog, (stored) => String(stored.patterns) === String(patterns))) ?? located;
}

/**
 * The stored source that `readerCall` spells as this very text. Parsing the text does not always lead back to it: a
 * wildcard in a folder's name has been escaped, a folder may have become a link, and another version of DuckDB may
 * print an option differently.
 */
async function spelledAs(source: Source, { catalogs }: Services): Promise<SourceRecord | undefined> {
  if (!/^read_\w+\(\['/.test(source.text)) return undefined;
  const written = at(source.patterns, 0).text.replace(/\[([[*?])\]/g, '$1');
  for (const catalog of await catalogs.find([{ folder: written.slice(0, written.lastIndexOf('/')) }], true)) {
    const stored = storedSources(catalog).find((candidate) => readerCall(candidate, catalog.home) === source.text);
    if (stored) return recordOf(source, catalog, stored);
  }
  return undefined;
}

/** Like `locate`, but a source without an index is an error. */
export async function locateIndexed(
  text: string,
  services: Services,
): Promise<SourceRecord & { definition: Definition }> {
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

/** For a source without an index, a hint at the other sources in its folder that have one. */
export function otherSources({ catalog, definition }: SourceRecord): string[] {
  const calls = definition ? [] : storedSources(catalog).map((source) => readerCall(source, catalog.home));
  return calls.map((call) => `${call} has an index, which serves any query on its files`);
}

/** Stored text is parsed again like any source that a user types, and is never run. */
export function readerCall({ patterns, options, ...reader }: Definition['source'], { base }: Home): string {
  return `${readerName(reader)}([${patterns.map((pattern) => quoteText(joinPath(base.replace(/[[*?]/g, '[$&]'), pattern))).join(', ')}]${options})`;
}

/** A source's files and columns, as they were when a command listed them. */
export interface SourceData {
  /** All of the files. `lake` is without those that are left out. */
  readonly listing: Listing;
  readonly lake: IndexedLake;
  readonly leftOut: LeftOut;
  /** Upkeep stores what it finds, so it takes over nothing that a query may have read from DuckDB's file cache. */
  readonly findings: Findings;
  readonly settings: Settings;
  readonly startedAs: string;
  resolve(column: string): Promise<Target>;
}

/** Lists a source's files now, and learns their columns. Nothing if there are no files. */
export async function openSource(
  { source, segments }: SourceRecord,
  { engine, parser, lister }: Services,
  signal: AbortSignal | undefined,
): Promise<SourceData | undefined> {
  const startedAs = uniqueName();
  const fail =
    (verb: string) =>
    (cause: unknown): never => {
      signal?.throwIfAborted();
      if (cause instanceof LakeskipError) throw cause;
      throw new LakeskipError(
        cause instanceof Refusal ? 'bad-input' : 'unreadable-data',
        `cannot ${verb} ${source.text}: ${causeOf(cause)}`,
        { cause },
      );
    };
  const relist = lister.relister(source.patterns);
  const listing = await relist().catch(fail('list'));
  if (listing.files.length === 0) return undefined;
  const settings = await engine.borrow(readSettings);
  const [leftOut, findings]: [LeftOut, Findings] = [new Map(), new Map()];
  const opening = { engine, settings, relist, findings, leftOut, lease: { signal } };
  const lake = await openReadableLake(listing, source.reader, segments, opening).catch(fail('read'));
  const context = {
    parser,
    functions: () => engine.borrow(loadFunctions),
    describe: (query: string) => engine.borrow((connection) => describe(connection, query)),
  };
  return {
    ...{ listing, leftOut, findings },
    lake: { ...lake, listing: byKeys(lake.listing) },
    settings,
    startedAs,
    resolve: (column) => resolveTarget(column, lake, context),
  };
}

/** A definition's columns, less those that the lake no longer has. */
export async function resolveColumns(
  { columns }: Definition,
  opened: SourceData,
  warnings: string[],
): Promise<Job['columns']> {
  const resolve = (name: string, role: string): Promise<Target | undefined> =>
    opened.resolve(name).catch((error: unknown) => {
      if (!(error instanceof LakeskipError)) throw error;
      warnings.push(`${name} is not ${role} in new files: ${error.message}`);
      return undefined;
    });
  const resolved: Job['columns'][number][] = [];
  for (const column of columns) {
    const target = await resolve(column.column, 'indexed');
    const includes: Target[] = [];
    for (const name of target ? (column.include ?? []) : []) {
      const found = await resolve(name, 'included');
      if (found && !whyNotIncluded(found, opened.lake)) includes.push(found);
    }
    if (target) resolved.push({ ...column, target, includes });
  }
  return resolved;
}
