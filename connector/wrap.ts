import { DuckDBInstance } from '@duckdb/node-api';
import { LakeskipError } from '../base/errors.ts';
import { closedError } from '../duckdb/pool.ts';
import { requireSupportedDuckDB, warnIfUntested } from '../duckdb/version.ts';
import { type LakeConnection, WrappedConnection } from './connection.ts';
import { type Indexes, indexesOf } from './indexes.ts';
import { parseWrapOptions, type WrapOptions } from './options.ts';
import { createRuntime, type Runtime } from './runtime.ts';
import type { Stats } from './stats.ts';

/** A DuckDB instance whose connections skip files. */
export interface LakeInstance extends DuckDBInstance {
  readonly indexes: Indexes;
  readonly cache: {
    /** Waits until the coverage cache has learned, and stored, all that it set out to. */
    settle(): Promise<void>;
  };
  connect(): Promise<LakeConnection>;
  /** Running counts over all connections, and the sizes of the caches. It does not touch DuckDB or the disk. */
  stats(): Stats;
}

class WrappedInstance extends DuckDBInstance implements LakeInstance {
  readonly indexes: Indexes;
  readonly cache: LakeInstance['cache'];
  readonly #inner: DuckDBInstance;
  readonly #runtime: Runtime;

  constructor(given: DuckDBInstance, options: WrapOptions | undefined) {
    const inner = given instanceof WrappedInstance ? given.#inner : given;
    super(Reflect.get(inner, 'db'));
    this.#inner = inner;
    this.#runtime = createRuntime(inner, parseWrapOptions(options));
    this.indexes = indexesOf(this.#runtime);
    const { cache, engine } = this.#runtime;
    this.cache = { settle: () => engine.pool.during(async () => cache?.settle()) };
  }

  override async connect(): Promise<LakeConnection> {
    return new WrappedConnection(await this.#inner.connect(), this.#runtime);
  }

  stats(): Stats {
    const { counts, memory, cache } = this.#runtime;
    const coverage = cache?.size ?? { entries: 0, bytes: 0, maxBytes: 0 };
    return { ...counts.read(), caches: { lookups: memory.size, coverage } };
  }

  override closeSync(): void {
    const { cache, upkeep, engine, blobs } = this.#runtime;
    cache?.learner.stop();
    for (const call of upkeep) call.abort(closedError());
    engine.pool.close();
    blobs.close();
    this.#inner.closeSync();
    engine.pool.requireReleased();
  }
}

/** Wraps an instance. The argument stays usable as it was, and none of DuckDB's settings change. */
export function wrap(instance: DuckDBInstance, options?: WrapOptions): LakeInstance {
  if (typeof instance?.connect !== 'function' || !Reflect.get(instance, 'db')) {
    throw new LakeskipError('bad-input', 'wrap takes a DuckDBInstance, as in wrap(await DuckDBInstance.create())');
  }
  requireSupportedDuckDB();
  const wrapped = new WrappedInstance(instance, options);
  if (!options?.allowUntestedDuckDB) warnIfUntested();
  return wrapped;
}
