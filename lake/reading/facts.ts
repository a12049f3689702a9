import type { Settings } from '../../duckdb/engine.ts';
import { changedReading } from '../../duckdb/settings.ts';
import { DUCKDB_MINOR, DUCKDB_VERSION, isThisMinor } from '../../duckdb/version.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Reader } from '../../sql/reader.ts';
import type { Identity } from '../paths/identity.ts';
import { checksum } from '../stores/sealed.ts';

/** The `variant` of a Parquet schema whose files come from a writer with no known fault in its footer statistics. */
export const SOUND_STATISTICS = 'sound-statistics';

/** A type whose text DuckDB may read by a format that it has detected. */
export const TEMPORAL = /DATE|TIME/;

/** The columns that DuckDB gives a lake, with a digest of all that decides them. */
export interface Typing {
  readonly digest: string;
  readonly columns: readonly ColumnText[];
  /** For CSV. */
  readonly head?: Head | undefined;
}

/** What later files inherit from the first, beside the types: CSV's quoting and date formats. */
export interface Head {
  /** A checksum of the columns' names and of all that the sniffer reports. */
  readonly dialect: string;
  /** The first file alone decides how dates and times are read. */
  readonly fixesDates: boolean;
  readonly quote?: string | undefined;
  /** Whether it gives the lake's columns without the rest of the sample: by itself, or once it is told their types. */
  readonly suffices: 'alone' | 'typed' | 'no';
}

/** How one CSV file is written. A text is empty where the file has no such thing. */
export interface CsvSyntax {
  readonly delim: string;
  readonly quote: string;
  readonly escape: string;
  readonly comment: string;
  /** As the option `new_line` spells it, with backslashes. */
  readonly newline: string;
  /** The lines above the header. */
  readonly skip: number;
  readonly header: boolean;
  readonly dateformat: string;
  readonly timestampformat: string;
}

/** For CSV and JSON whose values depend on a sample: the files that were sampled, and what else they decided. */
export interface SampleFacts {
  /** Empty if the files were read under several samples. */
  readonly digest: string;
  readonly dialect: string;
  /** The first file alone decides how dates and times are read. */
  readonly fixesDates: boolean;
  /** No field of these CSV files starts with another quote than the first file's. */
  readonly quotesAlike?: boolean | undefined;
  /** No line of these CSV files starts with `#`. */
  readonly uncommented?: boolean | undefined;
}

export interface FileSchema {
  readonly columns: readonly ColumnText[];
  /** What else tells two files with these columns apart. */
  readonly variant: string;
}

/** How some files were read when something was stored about them. A segment's descriptor has these fields. */
export interface ReadingFacts {
  /** From `readingsOf`. */
  readonly reading: string;
  /** From `engineOf`. */
  readonly engine: string;
  readonly sample?: SampleFacts | undefined;
  /** The first release stored none. The columns of its schemas are those that its sample gave. */
  readonly typing?: Typing | undefined;
  readonly schemas: readonly FileSchema[];
}

export interface KnownFile {
  readonly stored: ReadingFacts;
  readonly schema: FileSchema;
  /** For CSV and JSON: whether its rows came out the same when only the lake's first file was sampled. */
  readonly readsAlike: boolean;
}

/** What was stored about a file with splits when it was shorter than it is now. It may have changed in any way since. */
export interface ShorterFile extends Pick<KnownFile, 'stored' | 'schema'> {
  readonly splits: { readonly bytes: readonly number[]; readonly rows: readonly number[]; readonly checksum: string };
}

/** What is known of the file at a position of a listing, without opening it. */
export type FileFacts = (position: number) => KnownFile | undefined;

/** One of these may stand for several types that another version or setting tells apart, as BLOB does for GEOMETRY. */
export const AMBIGUOUS_TYPE = /BLOB|GEOMETRY|VARIANT|NULL|TIME ZONE|TZ/;

/** What gives files their types: DuckDB's full version, and the settings for reading that are not at their default. */
export function engineOf(settings: Settings): string {
  return [DUCKDB_VERSION, ...changedReading(settings)].join(' ');
}

/** Whether files were typed and decoded as they would be now. */
export function isSameEngine({ engine }: Pick<ReadingFacts, 'engine'>, settings: Settings): boolean {
  const now = engineOf(settings);
  return engine === now || (isThisMinor(engine) && now === DUCKDB_VERSION);
}

export function hasType({ schemas }: Pick<ReadingFacts, 'schemas'>, pattern: RegExp): boolean {
  return schemas.some(({ columns }) => columns.some(([, type]) => pattern.test(type)));
}

/** Whether files that had equal schemas when they were stored still have. */
export function schemasCompare(stored: ReadingFacts, settings: Settings): boolean {
  return isSameEngine(stored, settings) || !hasType(stored, AMBIGUOUS_TYPE);
}

/** Names a sample by its files' identities. Type detection may differ between two minor versions. */
export function digestOf(files: readonly Identity[]): string {
  const identities = files.map(({ size, modified, changed, inode }) => [size, modified, changed, inode]);
  return checksum(JSON.stringify([DUCKDB_MINOR, identities]));
}

/** Whether `stored` was read under exactly the sample that has this digest. */
export function hasSample(stored: ReadingFacts, digest: string, settings: Settings): boolean {
  return stored.sample?.digest === digest && isSameEngine(stored, settings);
}

/** `cause` is what decides the columns, apart from DuckDB's version and settings. */
export function typingDigest(settings: Settings, cause: string): string {
  return checksum(`${engineOf(settings)}\n${cause}`);
}

export function storedTyping(stored: readonly ReadingFacts[], digest: string): Typing | undefined {
  return stored.find(({ typing }) => typing?.digest === digest)?.typing;
}

/** Whether the schema is that of a JSON file, with its profile. */
export function hasProfile({ variant }: FileSchema): boolean {
  return variant.startsWith('{');
}

/** Equal for what was stored about some files if one record can stand for them all, with `mergedSample`. */
export function mergeKeyOf({ reading, engine, sample, schemas }: ReadingFacts): string {
  // Profiles say more than the names of the columns, which are all the dialect that JSON has.
  const dialect = schemas.every(hasProfile) ? 'profiled' : sample?.dialect;
  return JSON.stringify([reading, engine, sample && [dialect, sample.fixesDates]]);
}

export function mergedSample(all: readonly ReadingFacts[]): SampleFacts | undefined {
  const first = all[0]?.sample;
  if (!first) return undefined;
  const digest = all.every(({ sample }) => sample?.digest === first.digest) ? first.digest : '';
  const inAll = (fact: 'quotesAlike' | 'uncommented'): true | undefined =>
    all.every(({ sample }) => sample?.[fact]) || undefined;
  return { ...first, digest, quotesAlike: inAll('quotesAlike'), uncommented: inAll('uncommented') };
}

/** A value for `reading`. `more` tells apart the readers whose format and options are the same. */
export function readingDigest(format: Reader['format'], decoding: Reader['decoding'], more: unknown): string {
  return checksum(JSON.stringify([format, decoding, more]));
}
