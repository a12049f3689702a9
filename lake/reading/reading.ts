import type { Engine, Lease, Settings } from '../../duckdb/engine.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Reader } from '../../sql/reader.ts';
import type { Listing } from '../listing/listing.ts';
import type { FileFacts, ReadingFacts } from './facts.ts';

/** Options of a reader, as SQL constants by name. */
export type ReaderOptions = Readonly<Record<string, string>>;

/** Some files of a listing, by position, and the options to add to the reader's own. */
export interface FileList {
  readonly positions: readonly number[];
  readonly options: ReaderOptions;
}

/** What a shorter list must allow for, besides the types of the files' own columns. */
export interface ListNeeds {
  /** Files whose paths DuckDB must see, to find the types of the partitions. */
  readonly witnesses: readonly number[];
  /** Whether the scan has columns that come from paths. */
  readonly hasPathColumns: boolean;
  /** Whether the list's options must suit the whole lake too. */
  readonly optionsServeAll: boolean;
}

/**
 * How DuckDB finds the columns of a list of files, and so what a shorter list must keep. Dropping a file can change
 * more than the rows: it can change the names, the types and the decoding of all the others.
 */
export interface Reading {
  /** The files' own columns, as the whole list gives them. */
  readonly columns: readonly ColumnText[];
  /** How many files, from the first on, decide how all are read. It is 0 where each file has types of its own. */
  readonly sampleSize: number;
  /** How many of those must stand in front of any other files, for these to be read as in the whole list. */
  readonly leadingFiles: number;
  /** The files that between them show every column. */
  readonly schemaFiles: readonly number[];
  /** Options that every shorter list needs. */
  readonly options: ReaderOptions;
  /** The option that makes the first file the whole sample, where there is one to give. */
  readonly firstFileOnly?: ReaderOptions | undefined;
  /** Whether the list may be read by several scans, whose rows are then put together. */
  readonly isSeparable: boolean;
  /** Whether values of this type, in files that were read as `stored` says, are still decoded alike. */
  agrees(stored: ReadingFacts, type: string): boolean;
  /** The shortest list that reads the wanted files as the whole list does. Both are in ascending order. */
  restrict(wanted: readonly number[], needs: ListNeeds): FileList;
  /** A warning, if nothing may be stored about these files because `options` would change what they read. */
  whyUnsound?(paths: readonly string[], engine: Engine, signal: AbortSignal | undefined): Promise<string | undefined>;
}

/** What a way of reading has at hand to learn the columns of a listing. */
export interface ReadingContext {
  readonly listing: Listing;
  readonly reader: Reader;
  readonly engine: Engine;
  readonly lease: Lease;
  readonly settings: Settings;
  /** What was stored under this reader's options, in order of preference. */
  readonly stored: readonly ReadingFacts[];
  /** Whether learning the columns may take as long as reading the lake. It may for a build, and not for a query. */
  readonly mayReadAll: boolean;
  /** Says which of `stored` hold for this listing, and gives what those know of each file. To be called once. */
  accept(holds: (stored: ReadingFacts) => boolean): Promise<FileFacts>;
  /** Asks DuckDB for the own columns of the files at these positions. */
  describe(positions: readonly number[]): Promise<ColumnText[]>;
}
