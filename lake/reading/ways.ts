import type { Settings } from '../../duckdb/engine.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import { optionItems, type Reader } from '../../sql/reader.ts';
import { byDeclaration } from './declared.ts';
import { readingDigest } from './facts.ts';
import { byJsonSample, samplesAllFiles } from './json-sample.ts';
import { byAllSchemas, byFirstFile } from './own-schemas.ts';
import type { Reading, ReadingContext } from './reading.ts';
import { bySample } from './sampled.ts';

type Way = (context: ReadingContext) => Promise<Reading>;

/** The way in which DuckDB finds the columns for a reader with these options. */
export function wayOf(reader: Reader): Way {
  const { format, decoding, layout } = reader;
  if (format === 'json') return wayOfJson(reader);
  if (layout.union_by_name === 'true') return byAllSchemas;
  if (format === 'parquet') return byFirstFile;
  return 'columns' in decoding && decoding.auto_detect === 'false' ? byDeclaration : bySample;
}

function wayOfJson(reader: Reader): Way {
  if (reader.objects) return byDeclaration;
  if (!('columns' in reader.decoding)) return byJsonSample;
  const isSole = (optionItems(reader, 'columns', 'struct_pack')?.length ?? 1) === 1;
  return QUIRKS.samplesJsonRecords && isSole && !('records' in reader.decoding) ? bySample : byDeclaration;
}

/** Whether every shorter list is told the names of the columns, in an option that DuckDB's parser must leave as it is. */
export function spellsOutColumns(reader: Reader): boolean {
  return wayOf(reader) === byJsonSample && samplesAllFiles(reader);
}

/**
 * Two scans have one of these in common only if a field of a file, typed alike, has the same values in both. A build
 * stores the first. The other is what the first release stored, which took every option to matter.
 */
export function readingsOf(reader: Reader, settings: Settings): [current: string, ...former: string[]] {
  const { format, decoding, layout, objects } = reader;
  const way = wayOf(reader);
  if (format === 'parquet') return [readingDigest(format, decoding, settings.binary_as_string)];
  if (objects) return [readingDigest(format, decoding, 'objects')];
  const former = readingDigest(
    format,
    decoding,
    format === 'json' ? samplesAllFiles(reader) : layout.union_by_name === 'true',
  );
  // Which files are sampled, and which other columns are declared, can change a field's type but not its values.
  const { columns: _columns, maximum_sample_files: _files, ...rest } = decoding;
  if (way === byDeclaration) return [readingDigest(format, rest, 'declared'), former];
  return way === byJsonSample ? [readingDigest(format, rest, false), former] : [former];
}
