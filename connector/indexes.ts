import { z } from 'zod';
import type { Progress, Removed } from '../base/status.ts';
import { presentStatus } from '../display/index.ts';
import type { Services } from '../indexes/build/job.ts';
import { createIndexes } from '../indexes/create.ts';
import { dropIndexes } from '../indexes/drop.ts';
import { GRACE_MS, indexStatus } from '../indexes/health.ts';
import { type IndexKind, KIND_NAMES } from '../indexes/kinds/index.ts';
import { refreshIndexes, type Work } from '../indexes/refresh.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { vacuumIndexes } from '../indexes/vacuum.ts';
import { refuseSparkInSandbox } from '../lake/paths/reach.ts';
import { type EngineOption, engineSchema, type SparkOptions } from '../spark/options.ts';
import { callback, parseOptions } from './options.ts';
import type { Runtime } from './runtime.ts';
import { runUpkeep } from './upkeep.ts';

/** A column, struct path or expression as SQL spells it. A plain name gets a `rows` index. */
export type IndexColumn = string | { readonly column: string; readonly kind?: IndexKind | undefined };

export interface RefreshOptions {
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** Finished segments stay, so that the next call resumes. */
  readonly signal?: AbortSignal | undefined;
  /** What reads the data and writes the indexes. The default is `duckdb`. */
  readonly engine?: EngineOption | undefined;
}

export interface CreateOptions extends RefreshOptions {
  /** Without it, the lake is profiled and columns are chosen. */
  readonly columns?: readonly IndexColumn[] | undefined;
  /** For chosen columns, the most that their indexes may take, as a share of the data's size. The default is 0.1. */
  readonly budget?: number | undefined;
  /** Copies the rows of rare, scattered values: 2% of all rows, or the given share. */
  readonly materialize?: boolean | number | undefined;
  /** Checksums the files, so that a copy of the lake can adopt the index. The default is true for local files only. */
  readonly portable?: boolean | undefined;
}

/** A source is a glob, a folder, or a reader call as written in SQL. None of these ever changes a data file. */
export interface Indexes {
  /** Builds indexes, or adds columns to those that the source has. */
  create(source: string, options?: CreateOptions): Promise<IndexStatus>;
  /** Indexes new and changed files, repairs damage, and merges small segments. */
  refresh(source: string, options?: RefreshOptions): Promise<IndexStatus>;
  status(source: string): Promise<IndexStatus>;
  /** Removes the source's indexes, or those on some columns. */
  drop(source: string, options?: { readonly columns?: readonly IndexColumn[] | undefined }): Promise<Removed>;
  /** Removes superseded files, and those of builds that have been silent for `graceMs`, an hour by default. */
  vacuum(source: string, options?: { readonly graceMs?: number | undefined }): Promise<Removed>;
}

const DEFAULT_COPIED_SHARE = 0.02;

const name = z.string().min(1);
const column = z.preprocess(
  (value) => (typeof value === 'string' ? { column: value } : value),
  z.strictObject({ column: name, kind: z.enum(KIND_NAMES).optional() }),
);
const columns = z.array(column).min(1, 'expected at least one column').optional();
const refreshSchema = z.strictObject({
  engine: engineSchema,
  onProgress: callback<(progress: Progress) => void>().optional(),
  signal: z
    .custom<AbortSignal>(
      (value) => typeof (value as AbortSignal | undefined)?.throwIfAborted === 'function',
      'expected an AbortSignal',
    )
    .optional(),
});
const createSchema = refreshSchema.extend({
  columns,
  budget: z.number().positive().max(10).default(0.1),
  materialize: z.preprocess(
    (value) => (typeof value === 'boolean' ? Number(value) * DEFAULT_COPIED_SHARE : value),
    z.number().min(0).max(1).optional(),
  ),
  portable: z.boolean().optional(),
});
const dropSchema = z.strictObject({ columns });
const vacuumSchema = z.strictObject({ graceMs: z.number().nonnegative().default(GRACE_MS) });

export function indexesOf(runtime: Runtime): Indexes {
  const build = async <Asked extends Work & { engine?: SparkOptions | undefined }>(
    source: string,
    asked: Asked,
    run: (source: string, work: Asked, services: Services) => Promise<IndexStatus>,
  ): Promise<IndexStatus> =>
    presentStatus(
      await runUpkeep(source, asked.signal, runtime, async (services, signal) => {
        if (!asked.engine) return run(source, { ...asked, signal }, services);
        await refuseSparkInSandbox(services.engine);
        const { onEngine } = await import('../spark/build/writer.ts');
        return onEngine({ ...asked, signal }, (work) => run(source, work, services));
      }),
    );
  return {
    create: async (source, options) => build(source, parseOptions(createSchema, options), createIndexes),
    refresh: async (source, options) => build(source, parseOptions(refreshSchema, options), refreshIndexes),
    status: (source) =>
      runUpkeep(source, undefined, runtime, (services) => indexStatus(source, services)).then(presentStatus),
    async drop(source, options) {
      const { columns: dropped } = parseOptions(dropSchema, options);
      return runUpkeep(source, undefined, runtime, (services) => dropIndexes(source, dropped, services));
    },
    async vacuum(source, options) {
      const { graceMs } = parseOptions(vacuumSchema, options);
      return runUpkeep(source, undefined, runtime, (services) => vacuumIndexes(source, graceMs, services));
    },
  };
}
