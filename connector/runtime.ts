import type { DuckDBInstance } from '@duckdb/node-api';
import { Lru } from '../base/lru.ts';
import { Memory } from '../base/memory.ts';
import { Engine } from '../duckdb/engine.ts';
import { PLAIN_PARSING } from '../duckdb/settings.ts';
import type { Services } from '../indexes/build/job.ts';
import { LIMITS } from '../indexes/build/limits.ts';
import { CoverageCache } from '../indexes/cache/coverage-cache.ts';
import { HotParts } from '../indexes/lookup/hot-parts.ts';
import { forgetRoots, type Root } from '../indexes/lookup/root.ts';
import { Blobs } from '../indexes/storage/blobs.ts';
import { Catalogs } from '../indexes/storage/catalog.ts';
import { Lister } from '../lake/listing/lister.ts';
import { Stores } from '../lake/stores/stores.ts';
import type { PlanningRuntime } from '../query/request.ts';
import { Parser } from '../sql/parser.ts';
import { ArrayViews } from './array-views.ts';
import type { Options } from './options.ts';
import { DeferredResults } from './pending.ts';
import { SharedState } from './shared-state.ts';
import { Counts } from './stats.ts';

/** The memory that a parsed root, and a parsed list of copied values, take for each byte of their files. */
const ROOT_EXPANSION = 2;
const COPIED_VALUE_EXPANSION = 5;
/** The coverage cache evicts by the time that an entry saves, and not by its age, so it has a share of the memory to itself. */
const COVERAGE_SHARE = 1 / 6;
/** What was learned of new files is of no use once they are indexed, so it must not crowd out what is. */
const FINDINGS_SHARE = 1 / 32;

/** All that the connections of one wrapped instance share. ORMs open a connection per query, so caches live here. */
export interface Runtime extends Services, PlanningRuntime {
  readonly options: Options;
  readonly memory: Memory;
  readonly counts: Counts;
  readonly shared: SharedState;
  readonly deferred: DeferredResults;
  readonly views: ArrayViews;
  /** One for each call of `db.indexes` that is pending. Closing the instance aborts them. */
  readonly upkeep: Set<AbortController>;
}

export function servicesOn(engine: Engine, options: Options, memory = new Memory(options.memory)): Services {
  const { indexDir, freshness } = options;
  const stores = new Stores(engine);
  return {
    engine,
    stores,
    indexDir,
    limits: { ...LIMITS, ...options.limits },
    parser: new Parser(engine, PLAIN_PARSING, memory),
    lister: new Lister(engine, freshness, memory),
    catalogs: new Catalogs(stores, indexDir, memory),
    blobs: new Blobs(stores, memory),
  };
}

export function createRuntime(instance: DuckDBInstance, options: Options): Runtime {
  const engine = new Engine(instance);
  const coverageBytes = options.cache ? COVERAGE_SHARE * options.memory : 0;
  const memory = new Memory(options.memory - coverageBytes);
  const services = servicesOn(engine, options, memory);
  const { stores } = services;
  const { viewEngine } = options;
  const cache = options.cache
    ? new CoverageCache({ ...options.cache, maxBytes: options.cache.maxBytes ?? coverageBytes }, engine)
    : undefined;
  const roots = memory.cache<string, Root>({ unitBytes: ROOT_EXPANSION });
  services.catalogs.onGone = (indexes) => {
    for (const index of indexes) forgetRoots(index, roots);
  };
  engine.sandbox.onStart = () => cache?.learner.stop();
  return {
    ...services,
    options,
    memory,
    counts: new Counts(),
    upkeep: new Set(),
    hotParts: new HotParts(memory),
    roots,
    copiedValues: memory.cache({ unitBytes: COPIED_VALUE_EXPANSION }),
    shared: new SharedState(),
    deferred: new DeferredResults(),
    views: new ArrayViews({
      engine,
      stores,
      viewDir: options.viewDir,
      loadExecutor: viewEngine && (async () => (await import('../spark/view-executor.ts')).sparkExecutor(viewEngine)),
    }),
    cache,
    findings: memory.cache<string, string>({ unitBytes: 1, share: FINDINGS_SHARE }),
    lakes: new WeakMap(),
    feedback: new Lru(64),
  };
}
