import type { Expr } from '../../sql/ast.ts';
import type { Codec } from '../keys/codec.ts';
import type { Condition } from '../keys/conditions.ts';
import type { KeySet } from '../keys/key-set.ts';

/** A kind's choices for one column, made once and stored. */
export type Tuning = Readonly<Record<string, number>>;

/** Which entries to read: those with these keys that pass the test, or a combination of such reads. */
export type Probe =
  | { readonly keys: KeySet; readonly test?: Expr | undefined }
  | { readonly all: readonly Probe[] }
  | { readonly any: readonly Probe[] };

/** Gives the first row of a query over `sample(f, r, v)`: file, row and stored value, from a few of the lake's files. */
export type Profile = (sql: string) => Promise<number[]>;

/**
 * A kind of index. Every kind stores entries `(v, r)` or `(v, r, w)` in parts sorted by the key `v`, so building,
 * merging, checking and reading them is shared. A kind says only what its entries are, and which of them to read.
 */
export interface Kind {
  /**
   * What an entry says: that row `r` has key `v`; that the `w` files from `r` on have it; or that file `r` has keys
   * from `v` to `w`.
   */
  readonly entry: 'row' | 'run' | 'range';
  /** Whether the entries are rows in the order of their values, so that the index can serve top-k. */
  readonly isOrdered: boolean;
  /** Why this kind cannot index a type, if it cannot. */
  refuses(codec: Codec): string | undefined;
  tune?(codec: Codec, profile: Profile): Promise<Tuning>;
  /** The codec of `v`. */
  keyCodec(codec: Codec, tuning: Tuning): Codec;
  /** What is kept of each stored value while a segment's files are read. */
  stage(stored: string, tuning: Tuning): string;
  /** The entries for a relation `(f, r, v)` of staged values. */
  entries(staged: string, tuning: Tuning): string;
  /** Nothing if the condition is beyond this kind. */
  probe(condition: Condition, codec: Codec, tuning: Tuning): Promise<Probe | undefined> | Probe | undefined;
}

/** Reads a condition's keys, and evaluates its clauses on them unless the keys already decide. */
export function probeValues({ keys, test }: Condition): Probe {
  return { keys, test: keys.exact ? undefined : test };
}

/** For each key of `pairs(v, f)`, its files as runs: a run-length encoded bitmap. */
export function runsOf(pairs: string): string {
  return `SELECT v, min(f) AS r, count(*) AS w FROM (
    SELECT v, f, f - row_number() OVER (ORDER BY v ASC, f ASC) AS run FROM (SELECT DISTINCT v, f FROM (${pairs}))
  ) GROUP BY v, run`;
}
