import { z } from 'zod';
import { LakeskipError } from '../base/errors.ts';
import { DEFAULT_MEMORY } from '../base/memory.ts';
import type { QueryReport } from '../base/report.ts';
import { LIMITS, type Limits } from '../indexes/build/limits.ts';
import { type EngineOption, engineSchema } from '../spark/options.ts';

/** The most that one statement may read. If both are given, both hold. */
export interface ReadLimit {
  readonly files?: number | undefined;
  /** Of all the files of the lakes that it scans, from 0 to 1. */
  readonly share?: number | undefined;
}

export interface WrapOptions {
  /** `balanced` (default) minimises the expected total time, `tightest` the files read; `off` skips nothing. */
  readonly strategy?: 'balanced' | 'tightest' | 'off' | undefined;
  /**
   * `strict` (default) checks every file's identity before it skips any. `immutable` assumes that files come and go
   * but are never overwritten in place. `{ maxAgeMs }` trusts a listing for that long.
   */
  readonly freshness?: 'strict' | 'immutable' | { readonly maxAgeMs: number } | undefined;
  /** Keeps indexes in this folder rather than beside the data. */
  readonly indexDir?: string | undefined;
  /** Keeps array views in this folder. */
  readonly viewDir?: string | undefined;
  /** What runs the joins when an array view is created or refreshed. The default is `duckdb`. */
  readonly viewEngine?: EngineOption | undefined;
  /** The bytes that lakeskip's caches may take together. The default is 48 MiB. DuckDB's own memory is not part of it. */
  readonly memory?: number | undefined;
  /** The cache that learns which files recurring filters really match. `persist` names a file ending in `.lsk-cache`. */
  readonly cache?:
    | boolean
    | { readonly maxBytes?: number | undefined; readonly persist?: string | undefined }
    | undefined;
  /** Skips files even on a minor version of DuckDB that lakeskip was not tested on. */
  readonly allowUntestedDuckDB?: boolean | undefined;
  /** Makes a statement fail before it runs if it would read more files than this, or if they cannot be counted. */
  readonly readLimit?: ReadLimit | undefined;
  /** Receives the report of each statement that ran. */
  readonly onQuery?: ((report: QueryReport) => void) | undefined;
}

const path = z.string().min(1);

export function callback<F>(): z.ZodType<F> {
  return z.custom<F>((value) => typeof value === 'function', 'expected a function');
}

const cacheSchema = z.strictObject({
  maxBytes: z.number().positive().optional(),
  // The file is overwritten, so its name must not be that of anything else.
  persist: z.string().endsWith('.lsk-cache', 'expected a path that ends in .lsk-cache').optional(),
});

const wrapSchema = z.strictObject({
  strategy: z.enum(['balanced', 'tightest', 'off']).default('balanced'),
  freshness: z
    .union(
      [z.enum(['strict', 'immutable']), z.strictObject({ maxAgeMs: z.number().nonnegative() })],
      "expected 'strict', 'immutable' or { maxAgeMs: 0 or more }",
    )
    .default('strict'),
  indexDir: path.optional(),
  viewDir: path.optional(),
  viewEngine: engineSchema,
  memory: z.number().positive().default(DEFAULT_MEMORY),
  cache: z.preprocess(
    (value) => (value === false ? null : value === true || value === undefined ? {} : value),
    cacheSchema.nullable(),
  ),
  allowUntestedDuckDB: z.boolean().default(false),
  readLimit: z
    .strictObject({ files: z.int().nonnegative().optional(), share: z.number().min(0).max(1).optional() })
    .refine(({ files, share }) => files !== undefined || share !== undefined, 'expected files or share')
    .optional(),
  onQuery: callback<(report: QueryReport) => void>().optional(),
  /** Not public: the benchmark times each subset of indexes by naming their columns. */
  only: z.array(z.string()).optional(),
  /** Not public: see `PlanningOptions`. */
  fromIndex: z.boolean().optional(),
  /** Not public: see `Limits`. */
  limits: z.partialRecord(z.enum(Object.keys(LIMITS) as (keyof Limits)[]), z.int().nonnegative()).optional(),
});

export type Options = z.output<typeof wrapSchema>;

export function parseWrapOptions(options: unknown): Options {
  return parseOptions(wrapSchema, options);
}

/** Names the first bad option in one line. */
export function parseOptions<T>(schema: z.ZodType<T>, options: unknown): T {
  const result = schema.safeParse(options ?? {});
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const name = issue?.path.join('.') ?? '';
  const value = issue?.path.reduce(
    (parent: unknown, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key],
    options,
  );
  const given =
    name && typeof value !== 'object' && value !== undefined ? ` (got ${JSON.stringify(String(value))})` : '';
  throw new LakeskipError(
    'bad-input',
    `bad option${name && ` ${name}`}: ${issue?.message.replace(/^Invalid \w+: /, '')}${given}`,
  );
}
