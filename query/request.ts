import type { Lru } from '../base/lru.ts';
import type { Bound, Engine, Settings } from '../duckdb/engine.ts';
import type { Feedback } from '../estimators/feedback.ts';
import type { CoverageCache } from '../indexes/cache/coverage-cache.ts';
import type { LookupCaches } from '../indexes/lookup/context.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import type { Catalogs } from '../indexes/storage/catalog.ts';
import type { Findings } from '../lake/examiner.ts';
import type { Lister } from '../lake/listing/lister.ts';
import type { Listing } from '../lake/listing/listing.ts';
import type { Parser } from '../sql/parser.ts';
import type { UserSession } from './user-session.ts';

export interface PlanningOptions {
  readonly strategy: 'balanced' | 'tightest' | 'off';
  readonly allowUntestedDuckDB: boolean;
  /** False where the files that hold the rows must be known, and so no index may stand for them. */
  readonly fromIndex?: boolean | undefined;
  /** If present, only the indexes on these columns are used. */
  readonly only?: readonly string[] | undefined;
}

/** What planning shares between all the statements of one instance. */
export interface PlanningRuntime extends LookupCaches {
  readonly options: PlanningOptions;
  readonly engine: Engine;
  readonly parser: Parser;
  readonly lister: Lister;
  readonly catalogs: Catalogs;
  readonly cache: CoverageCache | undefined;
  readonly findings: Findings;
  /** These go when their listing does. */
  readonly lakes: WeakMap<Listing, Lru<string, IndexedLake>>;
  /** By the folder of a lake's index. */
  readonly feedback: Lru<string, Feedback>;
}

/** One statement on its way to DuckDB. */
export interface Request {
  readonly runtime: PlanningRuntime;
  readonly session: UserSession;
  /** By folded name, or by position from 1. */
  readonly parameters: ReadonlyMap<string, Bound>;
  /**
   * `run` has its whole result when the call returns, and `open` leaves a stream or pending result behind. `explain`
   * runs nothing. `side` is a query of lakeskip's own, for the other side of a join.
   */
  readonly mode: 'run' | 'open' | 'explain' | 'side';
  readonly signal: AbortSignal;
  /** Under a limit on files, how many the statement may read. */
  readonly allowedFiles?: number | undefined;
  /** For a prepared statement, the settings under which DuckDB parsed it. */
  readonly preparedUnder?: Settings | undefined;
  /** By `performance.now()`. Files that were listed after this are as current as the statement needs. */
  readonly startedAt: number;
}

/** The request for a query of lakeskip's own, whose parameters go by position. */
export function sideRequest(request: Request, bound: readonly Bound[]): Request {
  const parameters = new Map(bound.map((parameter, index) => [String(index + 1), parameter]));
  return { ...request, mode: 'side', parameters };
}
