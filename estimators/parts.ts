// What it costs to take rows from the parts of an index. Times are in milliseconds, as in `cost.ts`.
import { type LookupWork, lookupCost } from './cost.ts';

const PER_BRANCH = 0.3;
const PER_SPAN = 0.03;
const PER_VALUE = { stored: 0.000_004, text: 0.000_012 };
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
  /** Rows that are known without reading, and the number of different ones among them. */
  readonly repeatedRows: number;
  readonly repeats: number;
  /** The stretches of ids that the statement tells apart. */
  readonly spans: number;
  readonly sortedRows: number;
}

/** Of decoding one row of these columns, from a part or from a Parquet file. */
export function rowCost(types: readonly string[]): number {
  return types.reduce((total, type) => total + PER_VALUE[/^(VARCHAR|BLOB|JSON)$/.test(type) ? 'text' : 'stored'], 0);
}

export function indexScanCost({ lookup, types, repeatedRows, repeats, spans, sortedRows }: IndexScanWork): number {
  const reading = lookup ? lookupCost({ ...lookup, entriesRead: 0 }) + lookup.entriesRead * rowCost(types) : 0;
  return (
    reading + repeats * PER_BRANCH + repeatedRows * PER_REPEATED_ROW + spans * PER_SPAN + sortedRows * PER_ROW_SORTED
  );
}
