import { isDeepStrictEqual } from 'node:util';
import { ascending } from '../../base/collections.ts';
import { quoteText } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { numberOption, type Reader } from '../../sql/reader.ts';
import { dialectOf, plainnessOf } from './dialect.ts';
import { digestOf, type Head, hasSample, type ReadingFacts, storedTyping, TEMPORAL, typingDigest } from './facts.ts';
import { sniffedPinning } from './pinning.ts';
import type { FileList, ReaderOptions, Reading, ReadingContext } from './reading.ts';
import { physicalScan, unlessUnexamined } from './scans.ts';

const SAMPLES = {
  csv: { option: 'files_to_sniff', files: 10 },
  json: { option: 'maximum_sample_files', files: 32 },
} as const;

function sampleOf(reader: Reader): { size: number; firstFileOnly: ReaderOptions } {
  const { option, files } = SAMPLES[reader.format === 'csv' ? 'csv' : 'json'];
  const size = reader.layout.union_by_name === 'true' ? -1 : (numberOption(reader, option) ?? files);
  if (!(size >= 1 || size === -1)) throw new Refusal('unsupported-source', `${option} is no count`);
  const united: ReaderOptions = reader.layout.union_by_name === 'true' ? { union_by_name: 'false' } : {};
  return { size: size === -1 ? Number.POSITIVE_INFINITY : size, firstFileOnly: { [option]: '1', ...united } };
}

/**
 * DuckDB merges the types of the first 10 CSV files, and reads all files with those types and with the quoting and the
 * date formats of the first. What was stored under another sample still holds if this one gives the same names and
 * dialect. JSON with one declared column is read this way too, where a sample decides what that column stands for.
 */
export async function bySample(context: ReadingContext): Promise<Reading> {
  const { listing, reader, settings, stored, mayReadAll } = context;
  const { size, firstFileOnly } = sampleOf(reader);
  const sample = [...listing.files.slice(0, size).keys()];
  const sampled = digestOf(listing.files.slice(0, size));
  const isSame = (facts: ReadingFacts): boolean => hasSample(facts, sampled, settings);
  // Declared columns leave nothing for the later files to decide.
  const isDeclared = reader.format === 'csv' && 'columns' in reader.decoding;
  const deciding = isDeclared ? [0] : sample;
  const digest = typingDigest(settings, isDeclared ? digestOf(listing.files.slice(0, 1)) : sampled);
  const typing = storedTyping(stored, digest);
  const columns =
    typing?.columns ??
    stored.find((facts) => !facts.typing && isSame(facts))?.schemas[0]?.columns ??
    (await context.describe(deciding));
  // Only an index has any use for what the first file decides.
  const head =
    typing?.head ?? (mayReadAll || stored.length > 0 ? await headOf(context, columns, firstFileOnly) : undefined);
  const known = await context.accept(
    (facts) => isSame(facts) || (head !== undefined && splitsAlike(facts, head, columns)),
  );

  // DuckDB does not show which date format it found, unless the first file alone decides that.
  const fixesDates = head?.fixesDates === true;
  const datesAgree = (facts: ReadingFacts): boolean =>
    isSame(facts) || (fixesDates && facts.sample?.fixesDates === true);
  const hasDates = columns.some(([, type]) => TEMPORAL.test(type));
  /** Whether DuckDB reads the file by nothing but the types and the first file. Else a build has to try it. */
  const followsFirst = (position: number): boolean =>
    isDeclared ||
    (reader.format === 'csv' &&
      (!hasDates || fixesDates) &&
      !(QUIRKS.pathColumnsChangeDates && position < size && position > 0));
  const needsOnlyFirst = (position: number): boolean => {
    if (followsFirst(position)) return true;
    const file = known(position);
    const wasTried = file?.readsAlike === true && (!hasDates || datesAgree(file.stored));
    return wasTried && isDeepStrictEqual(file.schema.columns, columns);
  };
  const alone = { alone: firstFileOnly, typed: withTypes(firstFileOnly, columns), no: undefined }[
    head?.suffices ?? 'no'
  ];
  const leadOf = (wanted: readonly number[]): FileList =>
    alone && wanted.every(followsFirst) ? { positions: [0], options: alone } : { positions: sample, options: {} };
  const fixesFormats = !hasDates || fixesDates;
  const basis = `${head?.dialect} ${fixesFormats ? '' : sampled}`;

  return {
    columns,
    hasOwnTypes: false,
    sampleSize: sample.length,
    schemaFiles: [],
    sketch: firstFileOnly,
    isSeparable: true,
    typing: { digest, columns, head },
    pinning: head && reader.format === 'csv' ? sniffedPinning(context, columns, { basis, fixesFormats }) : undefined,
    agrees: (facts, { type }) => !TEMPORAL.test(type) || datesAgree(facts),
    restrict(wanted, { witnesses, hasPathColumns, optionsServeAll }) {
      // Beside columns from paths, a sampled file may not be read as it was indexed (`pathColumnsChangeDates`).
      const concerned = [0, ...(hasPathColumns ? sample : []), ...witnesses, ...wanted];
      if (alone && !optionsServeAll && concerned.every(needsOnlyFirst)) {
        const why = 'DuckDB takes the names, the quoting and the date formats from the first file';
        return { positions: ascending([0, ...witnesses, ...wanted]), options: alone, why };
      }
      const why = `DuckDB detects the types and the date formats in the first ${sample.length} files; declare the columns`;
      return { positions: ascending([...sample, ...witnesses, ...wanted]), options: {}, why };
    },
    leadOf,
    inspect: async () => ({ columns, variant: '' }),
    async sampleFor(wanted) {
      const { dialect = '', quote } = head ?? {};
      const plainness =
        quote === undefined || isDeclared || wanted.length === 0
          ? {}
          : await context.learn(`plainness ${quote}`, wanted, (connection, paths) =>
              plainnessOf(connection, reader, paths, quote),
            );
      return { digest: sampled, dialect, fixesDates, ...plainness };
    },
    trialFor: (wanted) => (wanted.every(followsFirst) ? undefined : alone),
  };
}

function withTypes(options: ReaderOptions, columns: readonly ColumnText[]): ReaderOptions {
  return { ...options, types: `system.main.list_value(${columns.map(([, type]) => quoteText(type)).join(', ')})` };
}

async function headOf(
  context: ReadingContext,
  columns: readonly ColumnText[],
  firstFileOnly: ReaderOptions,
): Promise<Head> {
  const { reader, describe, learn } = context;
  const gives = async (options: ReaderOptions): Promise<boolean> =>
    isDeepStrictEqual(await describe([0], options).catch(unlessUnexamined), columns);
  // DuckDB passes over a first file without rows, and takes the names from a later one.
  const hasRows = (): Promise<boolean | undefined> =>
    learn(
      'rows',
      [0],
      async (connection, paths) =>
        (await rowsOf(connection, `SELECT 1 FROM ${physicalScan(reader, paths)} LIMIT 1`)).length > 0,
    ).catch(unlessUnexamined);
  const suffices = async (): Promise<Head['suffices']> => {
    if (!(await hasRows())) return 'no';
    if (await gives(firstFileOnly)) return 'alone';
    return reader.format === 'csv' && (await gives(withTypes(firstFileOnly, columns))) ? 'typed' : 'no';
  };
  return { ...(await dialectOf(context, columns)), suffices: await suffices() };
}

/** Whether files that were read under another sample are still cut into the same rows and fields. See `plainnessOf`. */
function splitsAlike(facts: ReadingFacts, { dialect }: Head, columns: readonly ColumnText[]): boolean {
  const { sample } = facts;
  return (
    sample?.dialect === dialect &&
    (sample.quotesAlike === true || keepsTypes(facts, columns, /^VARCHAR$/)) &&
    (sample.uncommented === true || keepsTypes(facts, columns, /./))
  );
}

/** Whether no column has changed from or to a type that matches. */
function keepsTypes({ schemas }: ReadingFacts, columns: readonly ColumnText[], pattern: RegExp): boolean {
  return schemas.every((schema) =>
    schema.columns.every(([, then], index) => {
      const now = columns[index]?.[1] ?? '';
      return then === now || !(pattern.test(then) || pattern.test(now));
    }),
  );
}
