import type { IndexKind } from '../kinds/index.ts';

/** What discovery decided for one column, and why. */
export interface Choice {
  readonly column: string;
  /** Absent for a column that was left without an index. */
  readonly kind?: IndexKind;
  /** The index that a column without one would have had, if the budget were larger. */
  readonly leftOut?: IndexKind;
  readonly why: string;
}
