import type { Lru } from '../../base/lru.ts';
import type { Reason } from '../../base/reasons.ts';
import type { Engine, Lease, Settings } from '../../duckdb/engine.ts';
import type { ConstantPlacer } from '../keys/constants.ts';
import type { Blobs } from '../storage/blobs.ts';
import type { HotParts } from './hot-parts.ts';
import type { Root } from './root.ts';

/** What lookups share for the life of an instance. */
export interface LookupCaches {
  readonly blobs: Blobs;
  readonly hotParts: HotParts;
  /** By checksum. */
  readonly roots: Lru<string, Root>;
  readonly copiedValues: Lru<string, ReadonlyMap<string, ReadonlySet<string>>>;
}

/** What the lookups for one scan work with. */
export interface LookupContext extends LookupCaches {
  readonly engine: Engine;
  readonly lease: Lease;
  readonly settings: Settings;
  readonly binaryStrings: boolean;
  readonly placer: ConstantPlacer;
  /** Every lookup will run, so estimates are not worth any reading. */
  readonly exhaustive: boolean;
  warn(reason: Reason): void;
}
