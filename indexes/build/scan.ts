import { at } from '../../base/errors.ts';
import { quoteText } from '../../base/quote.ts';
import { physicalScan } from '../../lake/reading/scans.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';

export interface NumberedScan {
  /** A FROM clause, with a WHERE. */
  readonly from: string;
  /** The number of a row's file among those given. */
  readonly file: string;
  /** The row's number in its file, where the format has one. */
  readonly row: string | undefined;
}

/** Reads some files as a query on the whole lake would. `alone` reads them with the first file as the only sample. */
export function numberedScan(
  lake: IndexedLake,
  paths: readonly string[],
  columns: readonly ColumnText[],
  alone?: Record<string, string>,
): NumberedScan {
  const { reader, reading, listing } = lake;
  const sample = listing.paths.slice(0, alone ? 1 : reading.leadingFiles);
  // A file of the sample is read in its own place, as the lake's scan reads it.
  const list = [...sample, ...paths.filter((path) => !sample.includes(path))];
  const hides = (name: string): boolean => columns.some(([other]) => other.toLowerCase() === name);
  const options = {
    ...reading.options,
    ...alone,
    ...(hides('file_index') ? { filename: "'__lakeskip_path'" } : {}),
  };
  const index = hides('file_index')
    ? `list_position([${list.map(quoteText).join(', ')}], __lakeskip_path COLLATE "binary") - 1`
    : 'file_index';
  const numbers = new Map(paths.map((path, number) => [path, number]));
  const file =
    sample.length === 0
      ? `CAST(${index} AS INTEGER)`
      : `[${list.map((path) => numbers.get(path) ?? -1).join(', ')}][CAST(${index} AS BIGINT) + 1]`;
  return {
    from: `FROM ${physicalScan(reader, list, options)} WHERE ${sample.length === 0 ? 'true' : `${file} >= 0`}`,
    file,
    row: reader.format === 'parquet' && !hides('file_row_number') ? 'file_row_number' : undefined,
  };
}

/** Each file's first row id. */
export function rowStartsOf(rows: readonly number[]): number[] {
  const starts = [0];
  for (const [file, count] of rows.entries()) starts.push(at(starts, file) + count);
  return starts;
}
