// What it costs to take rows from the parts of an index. Times are in milliseconds, as in `cost.ts`.
import { type LookupWork, lookupCost } from './cost.ts';

const PER_BRANCH = 0.3;
const PER_SPAN = 0.03;
/** A part's values are packed more tightly than a data file's, and must be turned back into their type. */
const PER_STORED_VALUE = { number: 0.000_01, text: 0.000_02 };
const PER_DATA_VALUE = 0.000_004;
const PER_TALLIED_KEY = 0.01;
const PER_REPEATED_ROW = 0.000_000_3;
const PER_ROW_SORTED = 0.000_04;

/** Of a lookup that also ranks this many entries. */
export function rankingCost(work: LookupWork, entries: number): number {
  return lookupCost(work) + PER_BRANCH + entries * PER_ROW_SORTED;
}

/** What a scan reads of one segment's index, in place of its files. */
export interface IndexScanWork {
  /** Its `entriesRead` are those that are decoded. */
  readonly lookup: LookupWork | undefined;
  /** The types of the columns that it gives. */
  readonly types: readonly string[];
  /** Rows that are only repeated, in so many branches of a UNION ALL, and from a list of so many keys. */
  readonly repeatedRows: number;
  readonly repeats: number;
  readonly talliedKeys?: number;
  /** The stretches of ids that the statement tells apart. */
  readonly spans: number;
  readonly sortedRows: number;
}

/** Of decoding this many values of a Parquet file. */
export function dataValuesCost(values: number): number {
  return values * PER_DATA_VALUE;
}

/** Of decoding one row of these columns from a part. */
export function rowCost(types: readonly string[]): number {
  return types.reduce(
    (total, type) => total + PER_STORED_VALUE[/^(VARCHAR|BLOB|JSON)$/.test(type) ? 'text' : 'number'],
    0,
  );
}

export function indexScanCost(work: IndexScanWork): number {
  const { lookup, types, repeatedRows, repeats, talliedKeys = 0, spans, sortedRows } = work;
  const reading = lookup ? lookupCost({ ...lookup, entriesRead: 0 }) + lookup.entriesRead * rowCost(types) : 0;
  return (
    reading +
    repeats * PER_BRANCH +
    talliedKeys * PER_TALLIED_KEY +
    repeatedRows * PER_REPEATED_ROW +
    spans * PER_SPAN +
    sortedRows * PER_ROW_SORTED
  );
}
