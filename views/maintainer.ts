import { sum } from '../base/collections.ts';
import { LakeskipError } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import { type Engine, rowsOf, type Settings } from '../duckdb/engine.ts';
import { causeOf, failedToWrite } from '../duckdb/failures.ts';
import { restoredSettings } from '../duckdb/settings.ts';
import { mayMatch } from '../lake/paths/globs.ts';
import { onSideEngine, requireValidated } from '../lake/side-engine.ts';
import { type Audience, audienceOf, narrowest, restrictTo } from '../lake/stores/audience.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import { isSymbol } from '../sql/tokens.ts';
import { applyBatch } from './refresh/apply.ts';
import type { Executor } from './refresh/executor.ts';
import { below, type Context, parentsOf, type Snapshot, type Snapshots } from './snapshot.ts';
import { type Source, sourcesOf } from './source.ts';
import { ownFiles, type StoredView, type ViewCatalog } from './store/catalog.ts';
import type { Descriptor } from './store/descriptor.ts';
import { exampleFileNames } from './store/file-names.ts';
import { Cursor } from './syntax/cursor.ts';
import { nameOf } from './syntax/phrase.ts';
import type { QuerySyntax } from './syntax/query.ts';
import type { Statement } from './syntax/statement.ts';

/** What one CREATE or REFRESH did. */
export interface ViewUpdate {
  readonly view: Descriptor;
  readonly snapshot: Snapshot;
  readonly filesRead: number;
  readonly partsWritten: number;
}

type Create = Extract<Statement, { verb: 'create' }>;

const ATTEMPTS = 3;
const MAX_FOLDER_NAME = 255;
/**
 * Words and functions whose values depend on the session. `duckdb_functions()` does not mark all of them as unstable.
 */
const SESSION_WORDS = /^(current_(date|time|timestamp)|local(time|timestamp))$/;
const SESSION_CALLS = ['getvariable', 'current_setting', 'current_localtime', 'current_localtimestamp'];

/** Creates, refreshes and drops views. */
export class Maintainer {
  readonly #engine: Engine;
  readonly #catalog: ViewCatalog;
  readonly #snapshots: Snapshots;
  readonly #executor: Executor | undefined;

  constructor(engine: Engine, catalog: ViewCatalog, snapshots: Snapshots, executor: Executor | undefined) {
    this.#engine = engine;
    this.#catalog = catalog;
    this.#snapshots = snapshots;
    this.#executor = executor;
  }

  /** Checks a definition, and gives the version that has no files yet. */
  async draft(
    { name, definition, chunkPoints, query }: Create,
    settings: Settings,
    context: Context,
  ): Promise<Descriptor> {
    if (name === '' || this.#catalog.folderOf(name).length - this.#catalog.dir.length > MAX_FOLDER_NAME) {
      throw new LakeskipError('bad-input', `the name of an array view cannot be ${name ? 'this long' : 'empty'}`);
    }
    await this.#requireStable(query, context);
    requireOutside(query, this.#catalog.folderOf(name));
    const empty = {
      schemas: [],
      dialects: [],
      grid: [],
      gridPoints: 0,
      gridChunks: 0,
      chunks: [],
      rows: [],
      pairs: [],
      arrays: [],
      parts: [],
      retired: [],
    };
    const view = { ...empty, name, definition, baseDir: process.cwd(), settings, chunkPoints };
    const snapshot = await this.#snapshots.take(view, undefined, context, query);
    const names = snapshot.query.outputs.map((output) => foldName(output.name));
    const twice = names.find((column, place) => names.indexOf(column) !== place);
    if (twice)
      throw new LakeskipError('bad-input', `two columns of ${name} would be called ${twice}; rename one with AS`);
    return view;
  }

  create(draft: Descriptor, context: Context): Promise<ViewUpdate> {
    return this.#update(draft.name, context, async () => {
      // A damaged view can be replaced too. If the old one can be opened, its parts are kept for a while, for queries
      // that are still reading them.
      const base = await this.#catalog.open(draft.name).catch(() => undefined);
      return { view: draft, base, stored: undefined };
    });
  }

  refresh(name: string, context: Context): Promise<ViewUpdate> {
    return this.#update(name, context, async () => {
      const stored = await this.#snapshots.open(name);
      return { view: stored.descriptor, base: stored, stored };
    });
  }

  async drop(name: string): Promise<void> {
    for (const other of await this.#catalog.names.all()) {
      // A view that cannot be opened, however it is damaged, must not keep another from being dropped.
      const view = (await this.#catalog.open(other).catch(() => undefined))?.descriptor;
      if (view && parentsOf(view).some((parent) => foldName(parent) === foldName(name))) {
        throw new LakeskipError('bad-input', `array view ${view.name} reads ${name}; drop it first`);
      }
    }
    await this.#catalog.drop(name);
  }

  /**
   * Computes and commits a new version. It starts again if a file changes while it is being read, or if another writer
   * commits first.
   */
  async #update(
    name: string,
    context: Context,
    start: () => Promise<{ view: Descriptor; base: StoredView | undefined; stored: StoredView | undefined }>,
  ): Promise<ViewUpdate> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const { view, base, stored } = await start();
      for (const parent of parentsOf(view)) await this.refresh(parent, below(context, name));
      const snapshot = await this.#snapshots.take(view, stored, context);
      const audience = await this.#protect(snapshot, stored);
      if (!snapshot.stale) return { view, snapshot, filesRead: 0, partsWritten: 0 };

      const prefix = uniqueName();
      // Parts that cannot be removed now are collected as leftovers later, and must not hide why the update failed.
      const discard = (): Promise<void> => this.#catalog.discard(name, prefix).catch(() => undefined);
      const built = await this.#build(snapshot, prefix, audience, context).catch(async (error: unknown) => {
        await discard();
        context.signal?.throwIfAborted();
        if (hasMoved(snapshot.sources, await this.#snapshots.sources(view, context))) return undefined;
        if (error instanceof LakeskipError) throw error;
        const code = failedToWrite(error, '.lsk-') ? 'storage' : 'unreadable-data';
        throw new LakeskipError(code, `cannot compute array view ${name}: ${causeOf(error)}`, { cause: error });
      });
      if (!built) continue;
      const now = await this.#snapshots.sources(view, context);
      if (!hasMoved(snapshot.sources, now, built.read) && (await this.#catalog.commit(built.view, base, audience))) {
        const partsWritten = built.view.parts.filter(({ files }) => files[0]?.path.startsWith(prefix)).length;
        return { view: built.view, snapshot, filesRead: sum(built.read, ({ size }) => size), partsWritten };
      }
      await discard();
    }
    throw new LakeskipError(
      'unreadable-data',
      `the files of array view ${name} kept changing while it was computed; try again`,
    );
  }

  /**
   * Makes a stored view no more open than its sources are now, and tells who may read its new files. A view is not
   * opened up again until it is replaced, because its parts may still hold rows from private files that have gone.
   */
  async #protect({ view, sources }: Snapshot, stored: StoredView | undefined): Promise<Audience> {
    const folder = this.#catalog.folderOf(view.name);
    const descriptorOf = ({ folder, version }: StoredView): string => `${folder}/${version}`;
    const parents = await Promise.all(parentsOf(view).map((parent) => this.#snapshots.open(parent)));
    // A parent view that counts as one file has no path, so the permissions of its descriptor are used.
    const paths = sources.flatMap(({ files }) => files.map(({ path }) => path)).filter((path) => path !== '');
    const audience = audienceOf([...paths, ...parents.map(descriptorOf)], folder);
    if (!stored) return audience;
    restrictTo(audience, ownFiles(stored));
    return narrowest(audience, audienceOf([descriptorOf(stored)], folder));
  }

  #build(
    snapshot: Snapshot,
    prefix: string,
    audience: Audience,
    { signal }: Context,
  ): Promise<{ view: Descriptor; read: Set<string>[] }> {
    const { query, sources, view } = snapshot;
    const paths = [this.#catalog.dir, ...sources.flatMap(({ files }) => files.map(({ path }) => path))];
    return onSideEngine(this.#engine, { paths, mayOutlive: false }, (engine) =>
      engine.scratch(
        async (connection) => {
          requireValidated(engine, paths.slice(1));
          const batch = await this.#snapshots.batch(snapshot, (sql) => rowsOf(connection, sql), true);
          const read = sources.map(() => new Set<string>());
          for (const [array, { source }] of query.arrays.entries()) {
            const known = new Set(view.arrays[array]);
            const added = batch.view.arrays[array]?.filter((file) => !known.has(file)).map(({ path }) => path) ?? [];
            for (const path of [...added, ...(batch.inputs[array]?.old?.paths ?? [])]) read[source]?.add(path);
          }
          const workshop = { connection, catalog: this.#catalog, executor: this.#executor, signal, prefix, audience };
          return { view: await applyBatch(workshop, query, sources, batch), read };
        },
        { settings: restoredSettings(view.settings), signal },
      ),
    );
  }

  /**
   * Refuses functions such as `random()` and `now()`. Stored rows are merged with rows computed later, so the same
   * points must always give the same values.
   */
  async #requireStable({ sql }: QuerySyntax, { signal }: Context): Promise<void> {
    const rows = await this.#engine.rows(
      "SELECT function_name FROM duckdb_functions() WHERE stability <> 'CONSISTENT'",
      [],
      { signal },
    );
    const unstable = new Set([...rows.map(([name]) => String(name)), ...SESSION_CALLS]);
    const cursor = new Cursor(sql);
    const { tokens } = cursor;
    const found = tokens.find((token, index) =>
      isSymbol(tokens[index + 1], '(')
        ? unstable.has(nameOf(token) ?? '') && token.value !== 'error'
        : token.kind === 'word' && SESSION_WORDS.test(token.value) && !isSymbol(tokens[index - 1], '.'),
    );
    if (found) throw cursor.error(`an array view cannot use ${found.text}, whose value changes`, found);
  }
}

/** Whether a file has changed or gone between two listings. Given `read`, only those files count. */
function hasMoved(before: readonly Source[], after: readonly Source[], read?: readonly ReadonlySet<string>[]): boolean {
  return before.some(({ files }, source) => {
    const stamps = new Map(after[source]?.files.map(({ path, stamp }) => [path, stamp]));
    return files.some(({ path, stamp }) => (read?.[source]?.has(path) ?? true) && stamps.get(path) !== stamp);
  });
}

/** A view that read its own files would be stale after every refresh. */
function requireOutside(query: QuerySyntax, folder: string): void {
  const stored = exampleFileNames().map((name) => `${folder}/${name}`);
  for (const spec of sourcesOf(query, process.cwd()).specs) {
    const pattern = spec.kind === 'files' && spec.patterns.find((own) => stored.some((path) => mayMatch(own, path)));
    if (pattern) {
      throw new LakeskipError(
        'bad-input',
        `${pattern} would match the view's own files in ${folder}; give the pattern a file ending, or choose another viewDir`,
      );
    }
  }
}
