import type { DuckDBInstance } from '@duckdb/node-api';
import { Lru } from '../base/lru.ts';
import { Engine } from '../duckdb/engine.ts';
import { PLAIN_PARSING } from '../duckdb/settings.ts';
import type { Services } from '../indexes/build/job.ts';
import { CoverageCache } from '../indexes/cache/coverage-cache.ts';
import { HotParts } from '../indexes/lookup/hot-parts.ts';
import { Blobs } from '../indexes/storage/blobs.ts';
import { Catalogs } from '../indexes/storage/catalog.ts';
import { Lister } from '../lake/listing/lister.ts';
import { Stores } from '../lake/stores/stores.ts';
import type { PlanningRuntime } from '../query/request.ts';
import { Parser } from '../sql/parser.ts';
import { ArrayViews } from './array-views.ts';
import type { Options } from './options.ts';
import { DeferredResults } from './pending.ts';
import { SharedState } from './session.ts';

const ROOT_BYTES = 64 * 2 ** 20;
const COPIED_VALUE_BYTES = 16 * 2 ** 20;

/** All that the connections of one wrapped instance share. ORMs open a connection per query, so caches live here. */
export interface Runtime extends Services, PlanningRuntime {
  readonly options: Options;
  readonly shared: SharedState;
  readonly deferred: DeferredResults;
  readonly views: ArrayViews;
  /** One for each call of `db.indexes` that is pending. Closing the instance aborts them. */
  readonly upkeep: Set<AbortController>;
}

export function servicesOn(engine: Engine, { indexDir, freshness }: Options): Services {
  const stores = new Stores(engine);
  return {
    engine,
    stores,
    indexDir,
    parser: new Parser(engine, PLAIN_PARSING),
    lister: new Lister(engine, freshness),
    catalogs: new Catalogs(stores, indexDir),
    blobs: new Blobs(stores),
  };
}

export function createRuntime(instance: DuckDBInstance, options: Options): Runtime {
  const engine = new Engine(instance);
  const services = servicesOn(engine, options);
  const { stores } = services;
  const { viewEngine } = options;
  const cache = options.cache ? new CoverageCache(options.cache, engine) : undefined;
  engine.sandbox.onStart = () => cache?.learner.stop();
  return {
    ...services,
    options,
    upkeep: new Set(),
    hotParts: new HotParts(),
    roots: new Lru(ROOT_BYTES),
    copiedValues: new Lru(COPIED_VALUE_BYTES),
    shared: new SharedState(),
    deferred: new DeferredResults(),
    views: new ArrayViews({
      engine,
      stores,
      viewDir: options.viewDir,
      loadExecutor: viewEngine && (async () => (await import('../spark/view-executor.ts')).sparkExecutor(viewEngine)),
    }),
    cache,
    lakes: new WeakMap(),
    feedback: new Lru(64),
  };
}
