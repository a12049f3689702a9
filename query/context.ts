import type { Bitmaps } from '../base/bitmap.ts';
import type { Bound } from '../duckdb/engine.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import type { Pruner } from '../indexes/lookup/pruner.ts';
import type { PlannedQuery } from '../sql/planned-query.ts';
import type { BoundQuery, FilteredScans } from './analyse.ts';
import type { Budget } from './budget.ts';
import type { OpenScan } from './open-scan.ts';
import type { Request } from './request.ts';

/** What planning any scan of one statement has at hand. */
export interface StatementContext extends BoundQuery, FilteredScans {
  readonly request: Request;
  readonly target: PlannedQuery['target'];
  readonly budget: Budget;
  /** To be called before the first lookup. */
  startChecks(): void;
  /** To be awaited before anything runs on the user's connection, as the next two do. */
  sessionIsIdle(): Promise<void>;
  /** Makes the user's connection read one snapshot from now until the statement has run. */
  isolate(): Promise<void>;
  /** Skips files in the query for the other side of a join. */
  planSide(sql: string, parameters: readonly Bound[]): Promise<string>;
}

/** What planning one use of a scan has at hand. */
export interface UseContext extends StatementContext {
  readonly scan: OpenScan;
  readonly lookups: LookupContext;
  readonly bitmaps: Bitmaps;
  /** Those that offer something to read in place of the files. The statement decides which of them may. */
  readonly substitutes: readonly Pruner[];
}
