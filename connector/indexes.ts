import { z } from 'zod';
import type { LakeskipError } from '../base/errors.ts';
import type { Progress, Removed } from '../base/status.ts';
import { type IndexKind, KIND_NAMES } from '../indexes/kinds/index.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { type EngineOption, engineSchema } from '../spark/options.ts';
import { notify } from './listeners.ts';
import { callback, parseOptions } from './options.ts';
import type { Runtime } from './runtime.ts';
import { runUpkeep } from './upkeep.ts';
import { startWatcher, type Watcher } from './watch.ts';

/** A column, struct path or expression as SQL spells it. A plain name gets a `rows` index. */
export type IndexColumn =
  | string
  | {
      readonly column: string;
      readonly kind?: IndexKind | undefined;
      /** Columns to copy into a `rows` index, so that it can answer for the files. It replaces an earlier list. */
      readonly include?: readonly string[] | undefined;
    };

export interface RefreshOptions {
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** Finished segments stay, so that the next call resumes. */
  readonly signal?: AbortSignal | undefined;
  /** What reads the data and writes the indexes. The default is `duckdb`. */
  readonly engine?: EngineOption | undefined;
  /** A data file that cannot be read is then only a warning. It stays stale, so every query reads it. */
  readonly skipUnreadable?: boolean | undefined;
  /** Erases every value of a deleted or rewritten file from the index, its copies and this instance's coverage cache. */
  readonly purge?: boolean | undefined;
}

export interface CreateOptions extends Omit<RefreshOptions, 'purge'> {
  /** Without it, the lake is profiled and columns are chosen. */
  readonly columns?: readonly IndexColumn[] | undefined;
  /** For chosen columns, the most that their indexes may take, as a share of the data's size. The default is 0.1. */
  readonly budget?: number | undefined;
  /** Copies the rows of rare, scattered values: 2% of all rows, or the given share. */
  readonly materialize?: boolean | number | undefined;
  /** Checksums the files, so that a copy of the lake can adopt the index. The default is true for local files only. */
  readonly portable?: boolean | undefined;
}

/** Aborting its `signal` stops the watcher. */
export interface WatchOptions extends RefreshOptions {
  /** The pause between the end of one round and the start of the next. The default is 10 seconds. */
  readonly intervalMs?: number | undefined;
  /** Receives the status after each round that has one, also if nothing has changed. */
  readonly onStatus?: ((status: IndexStatus) => void) | undefined;
  /** Receives the error of each round that failed. Without it, each new error is a process warning. */
  readonly onError?: ((error: LakeskipError) => void) | undefined;
}

/**
 * A source is a glob, a folder, or a reader call as written in SQL. Given a folder, `refresh`, `watch`, `status` and
 * `vacuum` act on every index in it. None of these ever changes a data file.
 */
export interface Indexes {
  /** Builds indexes, or adds columns to those that the source has. */
  create(source: string, options?: CreateOptions): Promise<IndexStatus>;
  /** Indexes new and changed files, repairs damage, and merges small segments. */
  refresh(source: string, options?: RefreshOptions): Promise<IndexStatus>;
  /** Refreshes and vacuums in the background, until it is stopped or the instance is closed. */
  watch(source: string, options?: WatchOptions): Watcher;
  status(source: string): Promise<IndexStatus>;
  /** Removes the source's indexes, or those on some columns. */
  drop(source: string, options?: { readonly columns?: readonly IndexColumn[] | undefined }): Promise<Removed>;
  /** Removes superseded files, and those of builds that have been silent for `graceMs`, an hour by default. */
  vacuum(source: string, options?: { readonly graceMs?: number | undefined }): Promise<Removed>;
}

const DEFAULT_COPIED_SHARE = 0.02;

/** Making these takes some milliseconds, which a process that only queries is spared. */
function makeSchemas() {
  const name = z.string().min(1);
  const column = z.preprocess(
    (value) => (typeof value === 'string' ? { column: value } : value),
    z.strictObject({ column: name, kind: z.enum(KIND_NAMES).optional(), include: z.array(name).optional() }),
  );
  const columns = z.array(column).min(1, 'expected at least one column').optional();
  const build = z.strictObject({
    engine: engineSchema,
    skipUnreadable: z.boolean().optional(),
    onProgress: callback<(progress: Progress) => void>().optional(),
    signal: z
      .custom<AbortSignal>(
        (value) => typeof (value as AbortSignal | undefined)?.throwIfAborted === 'function',
        'expected an AbortSignal',
      )
      .optional(),
  });
  const refresh = build.extend({ purge: z.boolean().optional() });
  return {
    refresh,
    create: build.extend({
      columns,
      budget: z.number().positive().max(10).default(0.1),
      materialize: z.preprocess(
        (value) => (typeof value === 'boolean' ? Number(value) * DEFAULT_COPIED_SHARE : value),
        z.number().min(0).max(1).optional(),
      ),
      portable: z.boolean().optional(),
    }),
    watch: refresh.extend({
      intervalMs: z.number().nonnegative().default(10_000),
      onStatus: callback<(status: IndexStatus) => void>().optional(),
      onError: callback<(error: LakeskipError) => void>().optional(),
    }),
    drop: z.strictObject({ columns }),
    vacuum: z.strictObject({ graceMs: z.number().nonnegative().optional() }),
  };
}

let made: ReturnType<typeof makeSchemas> | undefined;

function schemas(): ReturnType<typeof makeSchemas> {
  made ??= makeSchemas();
  return made;
}

export function indexesOf(runtime: Runtime): Indexes {
  return {
    async create(source, options) {
      const asked = parseOptions(schemas().create, options);
      return runUpkeep('create', source, asked.signal, runtime, (verbs, services, signal) =>
        verbs.create(source, { ...asked, signal }, services),
      );
    },
    async refresh(source, options) {
      const asked = parseOptions(schemas().refresh, options);
      return runUpkeep('refresh', source, asked.signal, runtime, (verbs, services, signal) =>
        verbs.refresh(source, { ...asked, signal }, services, runtime),
      );
    },
    watch(source, options) {
      const { intervalMs, onStatus, onError, ...asked } = parseOptions(schemas().watch, options);
      const onProgress = (progress: Progress): void => notify('onProgress', asked.onProgress, progress);
      return startWatcher(
        source,
        { intervalMs, onStatus, onError, signal: asked.signal },
        (verbs) => verbs.rounds(source, { ...asked, onProgress }, runtime),
        runtime,
      );
    },
    async status(source) {
      return runUpkeep('status', source, undefined, runtime, (verbs, services, signal) =>
        verbs.status(source, services, signal),
      );
    },
    async drop(source, options) {
      const { columns } = parseOptions(schemas().drop, options);
      return runUpkeep('drop', source, undefined, runtime, (verbs, services) => verbs.drop(source, columns, services));
    },
    async vacuum(source, options) {
      const { graceMs } = parseOptions(schemas().vacuum, options);
      return runUpkeep('vacuum', source, undefined, runtime, (verbs, services) =>
        verbs.vacuum(source, graceMs, services),
      );
    },
  };
}
