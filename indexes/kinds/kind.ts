import type { Expr } from '../../sql/ast.ts';
import type { Codec } from '../keys/codec.ts';
import type { Condition } from '../keys/conditions.ts';
import type { KeySet } from '../keys/key-set.ts';

/** A kind's choices for one column, made once and stored. Each is a whole number from 0 to 64. */
export type Tuning = Readonly<Record<string, number>>;

/** Which entries to read: those with these keys that pass the test, or a combination of such reads. */
export type Probe =
  | {
      readonly keys: KeySet;
      readonly test?: Expr | undefined;
      /** A guess at the share of the entries with those keys that pass the test. */
      readonly passing?: number;
    }
  | { readonly all: readonly Probe[] }
  | { readonly any: readonly Probe[] };

/** Gives the first row of a query over `sample(f, r, v)`: file, row and stored value, from a few of the lake's files. */
export type Profile = (sql: string) => Promise<number[]>;

/** What a clause asks of an index: `x = 1` needs equality, `x < 1` order, and `x LIKE '%abc%'` a search for an infix. */
export type Need = 'equality' | 'order' | 'infix';

/** What a sample of the lake shows about one column. */
export interface ColumnFacts {
  readonly lakeFiles: number;
  readonly distinct: number;
  /** The share of the lake's files that hold a typical value. */
  readonly spread: number;
}

/** A kind's case for being a column's index. */
export interface Bid {
  /** From 0 to 1: how much the index speeds up a lookup. See `gainOf`. */
  readonly gain: number;
  /** The reason that the user reads, built around a phrase such as "a value is in about 3 of 90 files". */
  why(keeps: string): string;
}

/** How a kind takes part when `create` is given no columns. Its size is measured by building it on a sample. */
export interface DiscoveryRule {
  /** A column gets the kind of the lowest tier that bids for it. */
  readonly tier: number;
  /** Whether its entries grow noticeably when the ids of a whole segment replace the smaller ones of a sample. */
  growsWithIds(tuning: Tuning): boolean;
  /**
   * For a kind that also keeps files without the value: how many sampled files, besides a typical value's own, its
   * lookup keeps. The profile can read the sample's entries from the table `trial`.
   */
  otherFilesKept?(profile: Profile): Promise<number>;
  /** For a kind that knows only files: the name of the kind that does its work where splits are to be skipped. */
  forSplits?(tuning: Tuning): string;
  /** `kept` is the share of files that a lookup of a typical value keeps. No bid means that the kind does not suit. */
  bid(kept: number, column: ColumnFacts): Bid | undefined;
}

/** What the advisor knows when it asks for the size of an index. */
export interface SizeFacts {
  readonly lakeRows: number;
  /** Builds the entries on a sample, and scales their number up to the lake. */
  countEntries(): Promise<number>;
}

/** How Spark builds the very entries that `stage` and `entries` give in DuckDB. */
export interface SparkRecipe {
  /** Spark can stage two things: the stored value itself, or its hash under the tuning. */
  stagesHashes(tuning: Tuning): boolean;
  /** `Kind.entries` in Spark SQL. */
  entries(staged: string, tuning: Tuning): string;
}

/**
 * A kind of index. Every kind stores entries `(v, r)` or `(v, r, w)` in parts sorted by the key `v`, so building,
 * merging, checking and reading them is shared. A kind says what its entries are and which of them to read, and it
 * answers whatever else other code asks about it, so that no file outside this folder has to name one.
 *
 * Every kind needs `entry`, `isOrdered`, `serves`, `refuses`, `keyCodec`, `stage`, `entries`, `probe` and `spark`.
 */
export interface Kind {
  /**
   * What an entry says: that row `r` has key `v`; that the `w` files from `r` on have it; or that file `r` has keys
   * from `v` to `w`. Whatever the type of `v`, `w` is always an integer that fits in 64 bits, so a kind of ranges needs
   * keys that are stored as BIGINT.
   */
  readonly entry: 'row' | 'run' | 'range';
  /** Whether the entries are rows in the order of their values, which suits top-k best. */
  readonly isOrdered: boolean;
  /**
   * Whether a key in the column's own codec, and the end of a range, is always a value that the row or file really has.
   * Top-k counts such entries as rows, so a kind that rounds or widens its keys must leave this out.
   */
  readonly keepsValues?: boolean;
  /** Whether other columns can be stored beside its entries. It takes one entry for each row, with the key kept whole. */
  readonly mayInclude?: boolean;
  /** The clauses that the advisor expects it to serve. For a real query, `probe` decides. */
  readonly serves: readonly Need[];
  /** The memory that one value takes during a build, where an integer takes 1. Without it, the type of `v` decides. */
  readonly weight?: number;
  /** Without it, lakeskip never chooses this kind by itself. */
  readonly discovery?: DiscoveryRule;
  /** The size in bytes of a kind that has no `discovery`. The advisor never proposes a kind that has neither. */
  estimateBytes?(facts: SizeFacts): Promise<number> | number;
  /** How Spark builds it, or the reason why Spark cannot. */
  readonly spark: SparkRecipe | { readonly refusal: string };
  /** Every key that `tune`, `fit` or `scale` may return. A stored index with a key that no kind lists is not opened. */
  readonly tuningKeys?: readonly string[];
  /** Why this kind cannot index a type, if it cannot. */
  refuses(codec: Codec): string | undefined;
  tune?(codec: Codec, profile: Profile): Promise<Tuning>;
  /** The tuning of a new segment whose values have this codec, if that matters. Older segments keep theirs. */
  fit?(tuning: Tuning, codec: Codec): Tuning;
  /** The tuning of a segment in a lake of this many rows, if that matters. No number may fall as the lake grows. */
  scale?(tuning: Tuning, lakeRows: number): Tuning;
  /** The codec of `v`. */
  keyCodec(codec: Codec, tuning: Tuning): Codec;
  /** What is kept of each stored value while a segment's files are read. */
  stage(stored: string, tuning: Tuning): string;
  /**
   * The entries for a relation `(f, r, v)` of staged values. A NULL needs an entry with a NULL key, or `x IS NULL` would
   * lose its rows. A kind may leave NULLs out only if it is not ordered and `probe` gives nothing when `keys.nulls` is set.
   */
  entries(staged: string, tuning: Tuning): string;
  /** Nothing if the condition is beyond this kind. */
  probe(condition: Condition, codec: Codec, tuning: Tuning): Promise<Probe | undefined> | Probe | undefined;
}

/** An index of files is not worth choosing if a typical lookup keeps more than this share of them. */
export const MAX_KEPT = 0.5;

/** Each halving of the files that a lookup keeps counts the same, and an index that keeps a single file gains 1. */
export function gainOf(kept: number, { lakeFiles }: ColumnFacts): number {
  return Math.log(kept) / Math.log(1 / lakeFiles);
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
