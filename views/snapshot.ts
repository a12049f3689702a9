import { isDeepStrictEqual } from 'node:util';
import { sum } from '../base/collections.ts';
import { at, LakeskipError } from '../base/errors.ts';
import { Lru } from '../base/lru.ts';
import { foldName } from '../base/quote.ts';
import { Engine, type Settings } from '../duckdb/engine.ts';
import { restoredSettings } from '../duckdb/settings.ts';
import { DUCKDB_VERSION } from '../duckdb/version.ts';
import { FILE_COLUMN } from '../lake/reading/written-call.ts';
import { STORE_SETTINGS, withoutCredentials } from '../lake/stores/s3-access.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import { bindQuery, type ViewQuery } from './bind.ts';
import { openFiles } from './files.ts';
import { finalSql, mergedSql } from './pairs.ts';
import { type Batch, changesOf, emptyView, hasOutgrownGrid, planBatch } from './refresh/batch.ts';
import { differenceTerms, stagePoints, survivorsSql, withSql } from './refresh/difference.ts';
import { type OnConnection, type RunSql, runOn } from './run.ts';
import { type Source, type Sources, sourcesOf } from './source.ts';
import { pathsOf, type StoredView, type ViewCatalog } from './store/catalog.ts';
import { type Descriptor, isOutdated, type Part } from './store/descriptor.ts';
import { partsSql } from './store/parts.ts';
import { Cursor } from './syntax/cursor.ts';
import { parseQuery, type QuerySyntax } from './syntax/query.ts';

/** How a stored view differs from what its query gives now. */
export interface Lag {
  readonly added: number;
  readonly changed: number;
  readonly removed: number;
  /** Whether another version of DuckDB computed the rows. */
  readonly isOutdated: boolean;
  readonly damaged: readonly Part[];
}

/** A version of a view, compared with its sources as they are now. */
export interface Snapshot {
  readonly view: Descriptor;
  readonly version: string | undefined;
  /** The view's query, typed by the columns that the sources have now. */
  readonly query: ViewQuery;
  readonly schemas: Descriptor['schemas'];
  readonly dialects: Descriptor['dialects'];
  readonly sources: readonly Source[];
  readonly lag: Lag;
  readonly stale: boolean;
  /** Whether nothing stored can be kept: the view is new or outdated, or the types or dialect of what it reads have changed. */
  readonly anew: boolean;
}

export interface Context {
  readonly signal?: AbortSignal | undefined;
  /** The folded names of the views that are being computed from this one. They reveal a cycle. */
  readonly above?: readonly string[];
}

/** Compares settings without their credentials, which a view does not store. */
export function sameSettings(a: Settings, b: Settings): boolean {
  return Object.keys(withoutCredentials({ ...a, ...b })).every((name) => a[name] === b[name]);
}

/** A stale view's difference is computed by its reader, so the reader's settings must be the view's. */
export function requireSettings({ view, stale }: Snapshot, settings: Settings): void {
  if (!stale || sameSettings(view.settings, settings)) return;
  const message = `array view ${view.name} is stale, and was made under other settings; run REFRESH ARRAY VIEW`;
  throw new LakeskipError('bad-input', message);
}

export function syntaxOf({ definition }: Descriptor): QuerySyntax {
  const cursor = new Cursor(definition);
  const syntax = parseQuery(cursor);
  cursor.expectEnd();
  return syntax;
}

/** The views that a view reads. */
export function parentsOf(view: Descriptor): string[] {
  return sourcesOf(syntaxOf(view), view.baseDir).specs.flatMap((spec) => (spec.kind === 'view' ? [spec.name] : []));
}

export function below({ signal, above = [] }: Context, name: string): Context {
  if (above.includes(foldName(name))) {
    throw new LakeskipError('bad-input', `an array view cannot read itself: ${[...above, name].join(' reads ')}`);
  }
  return { signal, above: [...above, foldName(name)] };
}

/** Compares views with their sources, and reads them. It changes nothing. */
export class Snapshots {
  readonly #engine: Engine;
  readonly #catalog: ViewCatalog;
  readonly #queries = new Lru<string, ViewQuery>(32);
  readonly #settled = new Lru<string, true>(256);

  constructor(engine: Engine, catalog: ViewCatalog) {
    this.#engine = engine;
    this.#catalog = catalog;
  }

  /** Lends private connections that have these settings. */
  connectionWith(settings: Settings, signal: AbortSignal | undefined): OnConnection {
    return (work) => this.#engine.borrow(work, { settings: restoredSettings(settings), signal });
  }

  async open(name: string): Promise<StoredView> {
    const stored = await this.#catalog.open(name);
    if (!stored) throw new LakeskipError('bad-input', `there is no array view ${name} in ${this.#catalog.dir}`);
    return stored;
  }

  /** `stored` is absent for a view that is being created. */
  async take(
    view: Descriptor,
    stored: StoredView | undefined,
    context: Context,
    syntax = syntaxOf(view),
  ): Promise<Snapshot> {
    const specs = sourcesOf(syntax, view.baseDir);
    const sources = await this.sources(view, context, specs);
    const bind = async (schemas: Descriptor['schemas']): Promise<ViewQuery> => {
      const key = JSON.stringify([view.definition, view.baseDir, view.settings, schemas]);
      const on = this.connectionWith(view.settings, context.signal);
      return this.#queries.get(key) ?? this.#queries.set(key, await bindQuery(syntax, specs, schemas, on));
    };
    const before = stored && (await bind(view.schemas));
    const lag = {
      added: 0,
      changed: 0,
      removed: 0,
      isOutdated: stored !== undefined && isOutdated(view),
      damaged: stored ? await this.#catalog.damagedParts(stored) : [],
    };
    const schemas: Descriptor['schemas'] = [];
    const dialects: string[] = [];
    for (const [place, source] of sources.entries()) {
      const known = view.arrays[before?.arrays.findIndex((array) => array.source === place) ?? -1] ?? [];
      const { added, removed } = changesOf(known, source);
      const gone = new Set(removed.map(({ path }) => path));
      const changed = added.filter(({ path }) => gone.has(path)).length;
      lag.added += added.length - changed;
      lag.changed += changed;
      lag.removed += removed.length - changed;
      const isAsBefore =
        stored && ((added.length + removed.length === 0 && !lag.isOutdated) || source.files.length === 0);
      const { columns, dialect } = isAsBefore
        ? { columns: at(view.schemas, place), dialect: at(view.dialects, place) }
        : await source.describe();
      schemas.push(columns);
      dialects.push(dialect);
    }
    const query = await bind(schemas);
    const anew =
      lag.isOutdated || !isDeepStrictEqual(query.arrays, before?.arrays) || !isDeepStrictEqual(dialects, view.dialects);
    const stale = anew || lag.added + lag.changed + lag.removed + lag.damaged.length > 0;
    return { view, version: stored?.version, query, schemas, dialects, sources, lag, stale, anew };
  }

  async sources(
    view: Descriptor,
    context: Context,
    { specs }: Sources = sourcesOf(syntaxOf(view), view.baseDir),
  ): Promise<Source[]> {
    // Objects must be listed in the store from which they are read, and the view's settings can name another.
    const ofStore = Object.entries(view.settings).filter(([name]) => STORE_SETTINGS.includes(name));
    const engine = new Engine(this.#engine, withoutCredentials(Object.fromEntries(ofStore)));
    const sources: Source[] = [];
    for (const spec of specs) {
      if (spec.kind === 'files') {
        const { signal } = context;
        const on = this.connectionWith(view.settings, signal);
        sources.push(await openFiles(spec, { engine, on, settled: this.#settled, signal }));
      } else {
        const inner = below(context, view.name);
        below(inner, spec.name);
        const parent = await this.open(spec.name);
        const snapshot = await this.take(parent.descriptor, parent, inner);
        requireSettings(snapshot, view.settings);
        sources.push(await this.#asSource(snapshot, inner));
      }
    }
    return sources;
  }

  /**
   * Presents a view as the source of another. Each of its parts counts as a file. If it is stale, or a group can span
   * several parts, the whole view counts as one file with an empty path.
   */
  async #asSource(parent: Snapshot, context: Context): Promise<Source> {
    const { view, query } = parent;
    const describe = async () => ({ columns: query.outputs.map(({ name, type }) => ({ name, type })), dialect: '' });
    if (parent.stale || query.regroups) {
      const rows = await this.rowsSql(parent, context);
      const stamp = parent.stale ? uniqueName() : `${parent.version}`;
      return { files: [{ path: '', stamp }], describe, scan: () => `(SELECT *, '' AS ${FILE_COLUMN} FROM (${rows}))` };
    }
    const folder = this.#catalog.folderOf(view.name);
    return {
      files: view.parts.flatMap(({ files }) =>
        files.map(({ path, checksum }) => ({ path: `${folder}/${path}`, stamp: checksum })),
      ),
      describe,
      scan: (paths) => `(${finalSql(query, query.outputs, partsSql(query, paths, true), `, ${FILE_COLUMN}`)})`,
    };
  }

  async batch(
    { view, query, schemas, dialects, sources, lag, anew }: Snapshot,
    run: RunSql,
    mayRegrid: boolean,
  ): Promise<Batch> {
    const base = { ...view, engine: DUCKDB_VERSION, schemas, dialects };
    const batch = anew ? undefined : await planBatch(run, base, query, sources, lag.damaged);
    if (batch && !(mayRegrid && hasOutgrownGrid(batch.view))) return batch;
    return planBatch(run, await emptyView(run, base, query, sources), query, sources, []);
  }

  /** The partial rows that a version stores. */
  storedSql(view: Descriptor, query: ViewQuery): string {
    return partsSql(
      query,
      pathsOf(view).map((path) => `${this.#catalog.folderOf(view.name)}/${path}`),
    );
  }

  /** The view's rows as its query gives them now: what is stored, and the difference that a refresh would merge. */
  async rowsSql(snapshot: Snapshot, { signal }: Context): Promise<string> {
    const { view, query, sources } = snapshot;
    if (!snapshot.stale) {
      const stored = this.storedSql(view, query);
      return finalSql(query, query.outputs, query.regroups ? mergedSql(query, [stored], false) : stored);
    }
    const batch = await this.batch(snapshot, runOn(this.connectionWith(view.settings, signal)), false);
    const { points, definitions } = stagePoints(query, sources, batch, true);
    const partials = [
      survivorsSql(this.storedSql(batch.view, query), batch.rebuilt),
      ...differenceTerms(query, points),
    ];
    return withSql(definitions) + finalSql(query, query.outputs, mergedSql(query, partials, false));
  }
}

export function pointsOf(view: Descriptor, array: number): number {
  return sum(at(view.arrays, array), ({ points }) => points);
}
