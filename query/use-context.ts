import type { Bitmaps } from '../base/bitmap.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import type { JoinContext } from './join-keys.ts';
import type { OpenScan } from './open-scan.ts';

/** What planning one use of a scan has at hand. */
export interface UseContext extends JoinContext {
  readonly scan: OpenScan;
  readonly lookups: LookupContext;
  readonly bitmaps: Bitmaps;
  /** Whether the scan may be replaced by a query, as reading a materialized copy needs. */
  readonly mayCopy: boolean;
  /** To be called before the first lookup. */
  startChecks(): void;
}
