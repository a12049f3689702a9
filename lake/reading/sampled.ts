import { isDeepStrictEqual } from 'node:util';
import { ascending } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Reader } from '../../sql/reader.ts';
import { dialectOf } from './dialect.ts';
import { digestOf, hasSample, type ReadingFacts } from './facts.ts';
import type { Reading, ReadingContext } from './reading.ts';

const SAMPLES = {
  csv: { option: 'files_to_sniff', files: 10 },
  json: { option: 'maximum_sample_files', files: 32 },
} as const;
const DATE_OR_TIME = /DATE|TIME/;

function sampleOf({ format, decoding }: Reader): Pick<Reading, 'firstFileOnly'> & { size: number } {
  const { option, files } = SAMPLES[format === 'csv' ? 'csv' : 'json'];
  const size = Number(decoding[option] ?? files);
  if (!(size >= 1)) throw new Refusal('unsafe-reading', `${option} samples every file`);
  return { size, firstFileOnly: option in decoding ? undefined : { [option]: '1' } };
}

/**
 * DuckDB samples the first 10 CSV or 32 JSON files, and reads all files with the types, the quoting and the date
 * formats that it found there. What was stored under another sample still holds if this one gives the same columns and
 * dialect.
 */
export async function bySample(context: ReadingContext): Promise<Reading> {
  const { listing, reader, settings, engine, lease, describe } = context;
  const { size, firstFileOnly } = sampleOf(reader);
  const sample = [...listing.files.slice(0, size).keys()];
  const digest = digestOf(listing.files.slice(0, size));
  const isSame = (stored: ReadingFacts): boolean => hasSample(stored, digest, settings);
  const columns = context.stored.find(isSame)?.schemas[0]?.columns ?? (await describe(sample));

  const others = context.stored.filter(
    (stored) => !isSame(stored) && isDeepStrictEqual(stored.schemas[0]?.columns, columns),
  );
  const dialect =
    others.length > 0
      ? await engine.borrow((connection) => dialectOf(connection, reader, at(listing.files, 0), columns), lease)
      : undefined;
  const known = await context.accept(
    (stored) => isSame(stored) || (others.includes(stored) && stored.sample?.dialect === dialect?.text),
  );

  // DuckDB does not show which date format it found, unless the first file alone decides that.
  const datesAgree = (stored: ReadingFacts): boolean =>
    isSame(stored) || (dialect?.fixesDates === true && stored.sample?.fixesDates === true);
  const hasDates = columns.some(([, type]) => DATE_OR_TIME.test(type));
  // A build under this very sample has checked that already, before it marked any file as reading alike.
  const firstGivesColumns = others.length === 0 || isDeepStrictEqual(await describe([0]), columns);
  const needsOnlyFirst = (position: number): boolean => {
    const file = known(position);
    return firstGivesColumns && file?.readsAlike === true && (!hasDates || datesAgree(file.stored));
  };

  return {
    columns,
    sampleSize: sample.length,
    leadingFiles: sample.length,
    schemaFiles: sample,
    options: {},
    firstFileOnly,
    isSeparable: true,
    agrees: (stored, type) => !hasDates || !DATE_OR_TIME.test(type) || datesAgree(stored),
    restrict(wanted, { witnesses, hasPathColumns, optionsServeAll }) {
      // Beside columns from paths, a sampled file may not be read as it was indexed (`pathColumnsChangeDates`).
      const concerned = [0, ...(hasPathColumns ? sample : []), ...wanted];
      const mayDropSample =
        !optionsServeAll && witnesses.every((file) => file < sample.length) && concerned.every(needsOnlyFirst);
      if (firstFileOnly && mayDropSample)
        return { positions: wanted[0] === 0 ? wanted : [0, ...wanted], options: firstFileOnly };
      return { positions: ascending([...sample, ...witnesses, ...wanted]), options: {} };
    },
  };
}
