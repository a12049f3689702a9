import type { Settings } from '../../duckdb/engine.ts';
import { changedReading } from '../../duckdb/settings.ts';
import { DUCKDB_MINOR, DUCKDB_VERSION, isThisMinor } from '../../duckdb/version.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Identity } from '../paths/identity.ts';
import { checksum } from '../stores/sealed.ts';

/** The `variant` of a Parquet schema whose files come from a writer with no known fault in its footer statistics. */
export const SOUND_STATISTICS = 'sound-statistics';

export interface FileSchema {
  readonly columns: readonly ColumnText[];
  /** What else tells two files with these columns apart. */
  readonly variant: string;
}

/** How some files were read when something was stored about them. A segment's descriptor has these fields. */
export interface ReadingFacts {
  /** From `readingOf`. */
  readonly reading: string;
  /** From `engineOf`. */
  readonly engine: string;
  /** For CSV and JSON: the files whose sample typed all others, and what else that sample decided. */
  readonly sample?: { readonly digest: string; readonly dialect: string; readonly fixesDates: boolean } | undefined;
  readonly schemas: readonly FileSchema[];
}

export interface KnownFile {
  readonly stored: ReadingFacts;
  readonly schema: FileSchema;
  /** For CSV and JSON: whether its rows came out the same when only the lake's first file was sampled. */
  readonly readsAlike: boolean;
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
