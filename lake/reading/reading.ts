import type { DuckDBConnection } from '@duckdb/node-api';
import { ascending } from '../../base/collections.ts';
import type { Settings } from '../../duckdb/engine.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Reader } from '../../sql/reader.ts';
import type { Listing } from '../listing/listing.ts';
import type { CsvSyntax, FileFacts, FileSchema, ReadingFacts, ShorterFile, Typing } from './facts.ts';

/** Options of a reader, as SQL constants by name. They replace the reader's own, and an empty one removes it. */
export type ReaderOptions = Readonly<Record<string, string>>;

/** Some files of a listing, by position, and the options under which to read them. */
export interface FileList {
  readonly positions: readonly number[];
  readonly options: ReaderOptions;
  /** For the report: why the list has files that were not asked for. */
  readonly why?: string;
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

/** A column or a member of a struct, with the type that it was read as. */
export interface ReadField {
  readonly path: readonly string[];
  readonly type: string;
}

/**
 * How DuckDB finds the columns of a list of files, and so what a shorter list must keep. Dropping a file can change
 * more than the rows: it can change the names, the types and the decoding of all the others.
 */
export interface Reading {
  /** The files' own columns, as the whole list gives them. */
  readonly columns: readonly ColumnText[];
  /** Whether each file has types of its own, which DuckDB converts. Otherwise every file is read with `columns`. */
  readonly hasOwnTypes: boolean;
  /** How many files, from the first on, DuckDB samples to find `columns`. It is 0 where it samples none. */
  readonly sampleSize: number;
  /** Where files have their own types, some that between them show every column. */
  readonly schemaFiles: readonly number[];
  /** Options under which any of the files are quick to describe, though perhaps with other columns. */
  readonly sketch: ReaderOptions;
  /** Whether the list may be read by several scans, whose rows are then put together. */
  readonly isSeparable: boolean;
  /** To be stored, so that a later process need not open any file to learn the columns. */
  readonly typing?: Typing | undefined;
  /** Present if stretches of the files can be read by themselves. */
  readonly pinning?: Pinning | undefined;
  /** A warning, if no list that is shorter than the whole could ever be used. */
  readonly obstacle?: string | undefined;
  /** Whether a field, in files that were read as `stored` says, would be decoded alike if it still had that type. */
  agrees(stored: ReadingFacts, field: ReadField): boolean;
  /** The shortest list that reads the wanted files as the whole list does. Both are in ascending order. */
  restrict(wanted: readonly number[], needs: ListNeeds): FileList;
  /** For a build that reads these columns of the wanted files: the files that must stand before them, and the options. */
  leadOf(wanted: readonly number[], columns: readonly ColumnText[]): FileList;
  /** For CSV and JSON, what is to be stored about a file. A build asks for it before it asks for a lead. */
  inspect?(position: number): Promise<FileSchema>;
  /** What is to be stored about the sample, if the values of these files depend on it. Given none, it opens none. */
  sampleFor?(wanted: readonly number[]): Promise<ReadingFacts['sample']>;
  /** The options for reading with the first file alone, if a build has to try them on one of these files. */
  trialFor?(wanted: readonly number[]): ReaderOptions | undefined;
}

/**
 * How to read a stretch of a text file by itself. DuckDB cannot detect anything there, since it sees neither the start
 * of the file nor the lake's sample, so every option is spelled out. These are proposals, which a build has to prove.
 */
export interface Pinning {
  /** All that decides how the lake's scan decodes this file, besides the file, the engine, the reader and the columns. */
  basisOf(position: number): string;
  /** Nothing if the file's syntax cannot be told. */
  propose(connection: DuckDBConnection, position: number): Promise<Proposal | undefined>;
  /** `hasHead` says whether the stretch starts where the file does, and so has its title rows and its header. */
  optionsFor(syntax: CsvSyntax | undefined, hasHead: boolean): ReaderOptions;
}

export interface Proposal {
  /** JSON Lines has none. */
  readonly syntax?: CsvSyntax | undefined;
  /**
   * Whether DuckDB has no other way to read the file. Otherwise two ways may agree on the rows so far and differ on later
   * ones, as two choices of quote do until a field is quoted. A proof then says nothing about rows that are appended.
   */
  readonly isCertain: boolean;
}

/** What a way of reading has at hand to learn the columns of a listing. */
export interface ReadingContext {
  readonly listing: Listing;
  readonly reader: Reader;
  readonly settings: Settings;
  /** What was stored under this reader's options, in order of preference. */
  readonly stored: readonly ReadingFacts[];
  /** Whether learning the columns may take as long as reading the lake. It may for a build, and not for a query. */
  readonly mayReadAll: boolean;
  /** Says which of `stored` hold for this listing, and gives what those know of each file. To be called once. */
  accept(holds: (stored: ReadingFacts) => boolean): Promise<FileFacts>;
  shorter(position: number): ShorterFile | undefined;
  /** Asks DuckDB for the own columns of the files at these positions. */
  describe(positions: readonly number[], options?: ReaderOptions): Promise<ColumnText[]>;
  /** Works something out from the files at these positions, and remembers it for as long as they stay the same. */
  learn<T>(topic: string, positions: readonly number[], work: Examination<T>, settings?: Settings): Promise<T>;
  /** As `describe`, for any files that have this digest in common. It gives nothing if one changed while it was read. */
  describeAs(digest: string, positions: readonly number[], options: ReaderOptions): Promise<ColumnText[] | undefined>;
}

/** Its result must survive `JSON.stringify`. */
export type Examination<T> = (connection: DuckDBConnection, paths: string[]) => Promise<T>;

/** A list of the wanted files and the witnesses, where no other file is needed. DuckDB refuses an empty list. */
export function onlyWanted(wanted: readonly number[], { witnesses }: ListNeeds, options: ReaderOptions): FileList {
  const positions = witnesses.length > 0 ? ascending([...witnesses, ...wanted]) : wanted;
  return positions.length > 0
    ? { positions, options }
    : { positions: [0], options, why: 'no file can match, but DuckDB needs one to scan' };
}
