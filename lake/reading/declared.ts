import { foldName } from '../../base/quote.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Reader } from '../../sql/reader.ts';
import { type FileSchema, type ReadingFacts, storedTyping, typingDigest } from './facts.ts';
import { areRecords, hasKeys } from './json-keys.ts';
import { declaredPinning, jsonPinning } from './pinning.ts';
import { onlyWanted, type Reading, type ReadingContext } from './reading.ts';
import { unlessUnexamined } from './scans.ts';

/** The `variant` of a JSON file that was read with one column, and whose lines DuckDB took for objects with keys. */
const RECORDS = 'records';

/**
 * The reader is told its columns, and detects nothing that one file could pass on to another. So any list of files
 * reads as the whole list does, and what is stored about a field holds whichever other columns are declared.
 */
export async function byDeclaration(context: ReadingContext): Promise<Reading> {
  const { reader, settings, stored, describe } = context;
  const digest = typingDigest(settings, reader.decoding.columns ?? '');
  const columns = storedTyping(stored, digest)?.columns ?? (await describe([0]));
  const isSole = guessesRecords(reader, columns);
  const fits = (schema: FileSchema): boolean =>
    guessesRecords(reader, schema.columns) ? isSole || schema.variant === RECORDS : !isSole;
  await context.accept(({ schemas }) => schemas.every(fits));
  // A stretch might lead DuckDB to another guess than its file does.
  const ofJson = isSole ? undefined : jsonPinning(context, {}, () => '');

  return {
    columns,
    hasOwnTypes: false,
    sampleSize: 0,
    schemaFiles: [],
    sketch: {},
    isSeparable: true,
    typing: { digest, columns },
    pinning: reader.format === 'csv' ? declaredPinning(context) : ofJson,
    agrees: (facts, { path }) =>
      reader.format === 'json' ? hasKeys(columns, path) : hasSamePlace(facts, columns, path[0] ?? ''),
    restrict: (wanted, needs) => onlyWanted(wanted, needs, {}),
    leadOf: () => ({ positions: [], options: {} }),
    async inspect(position) {
      const detected = isSole
        ? await describe([position], { columns: '', auto_detect: '' }).catch(unlessUnexamined)
        : undefined;
      return { columns, variant: detected && areRecords(detected) ? RECORDS : '' };
    },
  };
}

/**
 * Given one column, DuckDB looks at the data to tell whether that is a key of each line or the line itself:
 * `FROM read_json('a.json', columns = {a: 'JSON'})` gives whole lines if one of them is no object.
 */
function guessesRecords({ format, decoding, objects }: Reader, columns: readonly ColumnText[]): boolean {
  return format === 'json' && !objects && columns.length === 1 && !('records' in decoding);
}

/** The declared columns of a CSV file go by position. */
function hasSamePlace({ schemas }: ReadingFacts, columns: readonly ColumnText[], name: string): boolean {
  const placeIn = (some: readonly ColumnText[]): number => some.findIndex(([own]) => foldName(own) === foldName(name));
  return schemas.every((schema) => placeIn(schema.columns) === placeIn(columns));
}
