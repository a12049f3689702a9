import { at } from '../../base/errors.ts';
import { quoteText } from '../../base/quote.ts';
import type { Listing } from '../../lake/listing/listing.ts';
import type { FileList } from '../../lake/reading/reading.ts';
import { physicalScan } from '../../lake/reading/scans.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';

export interface NumberedScan {
  /** A FROM clause, with a WHERE. */
  readonly from: string;
  /** The number of a row's file among those given. */
  readonly file: string;
  /** Whether the files are read in the order in which they were given. */
  readonly isInOrder: boolean;
  /** The row's number in its file, where the format has one. */
  readonly row: string | undefined;
}

const positionsByPath = new WeakMap<Listing, Map<string, number>>();

/** The files that must stand before these in a list that reads them as the whole lake does, and its options. */
export function leadFor(
  { reading, listing }: IndexedLake,
  paths: readonly string[],
  columns: readonly ColumnText[],
): FileList {
  const positions =
    positionsByPath.get(listing) ??
    new Map([...listing.paths.entries()].reverse().map(([position, path]) => [path, position]));
  positionsByPath.set(listing, positions);
  return reading.leadOf(
    paths.flatMap((path) => positions.get(path) ?? []),
    columns,
  );
}

/** Reads some files, which have these columns, as a query on the whole lake would. */
export function numberedScan(
  lake: IndexedLake,
  paths: readonly string[],
  columns: readonly ColumnText[],
  lead: FileList = leadFor(lake, paths, columns),
): NumberedScan {
  const { reader, listing } = lake;
  const sample = lead.positions.map((position) => at(listing.paths, position));
  const isSampled = new Set(sample);
  // A file of the sample is read in its own place, as the lake's scan reads it.
  const list = [...sample, ...paths.filter((path) => !isSampled.has(path))];
  const hides = (name: string): boolean => columns.some(([other]) => other.toLowerCase() === name);
  const options = {
    ...lead.options,
    ...(hides('file_index') ? { filename: "'__lakeskip_path'" } : {}),
  };
  const index = hides('file_index')
    ? `list_position([${list.map(quoteText).join(', ')}], __lakeskip_path COLLATE "binary") - 1`
    : 'file_index';
  const numbers = new Map(paths.map((path, number) => [path, number]));
  // A file that is listed twice is indexed once.
  const order = list.map((path) => {
    const number = numbers.get(path) ?? -1;
    numbers.delete(path);
    return number;
  });
  const file =
    sample.length === 0 ? `CAST(${index} AS INTEGER)` : `[${order.join(', ')}][CAST(${index} AS BIGINT) + 1]`;
  return {
    // A filter also keeps the CSV reader from making casts itself (`castsInCsvReader`), as it does in a lookup's statement.
    from: `FROM ${physicalScan(reader, list, options)} WHERE ${sample.length === 0 && reader.format !== 'csv' ? 'true' : `${file} >= 0`}`,
    file,
    isInOrder: order.filter((number) => number >= 0).every((number, place) => number === place),
    row: reader.format === 'parquet' && !hides('file_row_number') ? 'file_row_number' : undefined,
  };
}

/** Each file's first row id. */
export function rowStartsOf(rows: readonly number[]): number[] {
  const starts = [0];
  for (const [file, count] of rows.entries()) starts.push(at(starts, file) + count);
  return starts;
}
