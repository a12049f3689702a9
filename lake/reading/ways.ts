import type { Settings } from '../../duckdb/engine.ts';
import type { Reader } from '../../sql/reader.ts';
import { checksum } from '../stores/sealed.ts';
import { byAllFiles } from './all-sampled.ts';
import { byAllSchemas, byFirstFile } from './own-schemas.ts';
import type { Reading, ReadingContext } from './reading.ts';
import { bySample } from './sampled.ts';

type Way = (context: ReadingContext) => Promise<Reading>;

/** The way in which DuckDB finds the columns for a reader with these options. */
export function wayOf({ format, decoding, layout }: Reader): Way {
  const isUnited = layout.union_by_name === 'true';
  if (format === 'json')
    return isUnited || /^\(?-1\)?$/.test(decoding.maximum_sample_files ?? '') ? byAllFiles : bySample;
  if (isUnited) return byAllSchemas;
  return format === 'parquet' ? byFirstFile : bySample;
}

/** Whether a shorter list is told the names of the columns, in an option that DuckDB's parser must leave as it is. */
export function spellsOutColumns(reader: Reader): boolean {
  return wayOf(reader) === byAllFiles;
}

/** Equal for two scans only if a file, typed alike, gives both the same rows. */
export function readingOf(reader: Reader, settings: Settings): string {
  const { format, decoding } = reader;
  const more = format === 'parquet' ? settings.binary_as_string : wayOf(reader) !== bySample;
  return checksum(JSON.stringify([format, decoding, more]));
}
