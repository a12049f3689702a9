import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { at } from '../../base/errors.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { scatter } from '../../estimators/bins.ts';
import type { Kind } from '../kinds/kind.ts';
import { readColumns } from '../lookup/entries.ts';
import type { StoredRoot } from '../storage/format.ts';

export const MAX_FENCE_LENGTH = 64;
export const MAX_COMMON_KEYS = 8_192;
const MAX_BUCKET_ENTRIES = 8_192;
const BUCKETS_WANTED = 256;
const SAMPLED_ROWS = { least: 16_384, most: 65_536, oneIn: 500 };

/** A power of two, so that it divides a part's entries. */
export function bucketSize(entries: number): number {
  return Math.min(MAX_BUCKET_ENTRIES, 2 ** Math.ceil(Math.log2(Math.max(16, entries / BUCKETS_WANTED))));
}

/** Every index of a segment samples the same rows, so their cells can be compared. */
export function sampleStep(rows: number): number {
  const { least, most, oneIn } = SAMPLED_ROWS;
  return Math.ceil(rows / Math.min(most, Math.max(least, rows / oneIn))) | 1;
}

/** The entries in the table `sorted`, and how they are cut. */
export interface SortedEntries {
  readonly entry: Kind['entry'];
  /** SQL for the key, in the order in which it was sorted. */
  readonly key: string;
  /** A power of two. */
  readonly bucketEntries: number;
  readonly partEntries: number;
  /** Of the whole segment. */
  readonly files: number;
  readonly rows: number;
  /** If so, keys are taken to be distinct and scattered, which saves counting them. */
  readonly isInterim: boolean;
}

/** The fences and the histogram of the table `sorted`, as a root of one level without a sample. */
export async function summarize(connection: DuckDBConnection, sorted: SortedEntries): Promise<StoredRoot> {
  const { entry, key, bucketEntries, partEntries, files, rows, isInterim } = sorted;
  // Files are taken to be of equal size here: it is only to see whether neighbouring values share a file.
  const file = entry === 'row' ? `r // ${Math.max(1, Math.ceil(rows / Math.max(1, files)))}` : 'r';
  const weight = { row: 'count(*)', run: 'sum(w)', range: 'sum(CAST(w AS DOUBLE) - v + 1)' }[entry];
  const distinct = (sql: string): string => (isInterim ? 'count(*)' : `approx_count_distinct(${sql})`);
  const bucketOfEntry = `rowid >> ${Math.log2(bucketEntries)}`;
  const buckets = await rowsOf(
    connection,
    `SELECT min(${key}), max(${entry === 'range' ? 'w' : key}), count(*), count(v), ${distinct('v')}, ${weight},
       ${distinct(file)}, ${distinct(`hash(v, ${file})`)}, min(r), max(${entry === 'run' ? 'r + w - 1' : 'r'})
     FROM sorted GROUP BY ${bucketOfEntry} ORDER BY ${bucketOfEntry} ASC`,
  );
  const numbers = (column: number): number[] => buckets.map((bucket) => Number(bucket[column] ?? 0));
  const [entries, values, touched, pairs] = [numbers(2), numbers(3), numbers(6), numbers(7)];
  const fence = (value: DuckDBValue | undefined): string =>
    [...String(value ?? '').slice(0, 2 * MAX_FENCE_LENGTH)].slice(0, MAX_FENCE_LENGTH).join('');
  const perPart = partEntries / bucketEntries;
  const byPart = (items: number[]): number[][] =>
    Array.from({ length: Math.ceil(items.length / perPart) }, (_, part) =>
      items.slice(part * perPart, (part + 1) * perPart),
    );
  return {
    buckets: byPart(entries).map(({ length }) => length),
    firstId: byPart(numbers(8)).map((ids) => Math.min(...ids)),
    lastId: byPart(numbers(9)).map((ids) => Math.max(...ids)),
    low: buckets.map(([low]) => fence(low)),
    high: buckets.map(([, high]) => fence(high)),
    cut: buckets.flatMap(([, high], bucket) => (fence(high) === String(high ?? '') ? [] : [bucket])),
    entries,
    nulls: entries.map((all, bucket) => all - at(values, bucket)),
    distinct: numbers(4).map((approximate, bucket) => Math.min(approximate, at(values, bucket))),
    weight: numbers(5),
    scatter: entries.map((all, bucket) => {
      if (entry !== 'row') return 1000;
      const [seen, together] = [at(touched, bucket), at(pairs, bucket) / all];
      return Math.ceil(1000 * Math.min(scatter(all, seen, files), together < 0.6 && seen < 0.6 * files ? together : 1));
    }),
    ...(entry === 'run' ? { common: await commonKeys(connection, key, files) } : {}),
  };
}

/** A key in most files is a few long runs, so the histogram cannot tell it from a rare one. */
async function commonKeys(connection: DuckDBConnection, key: string, files: number): Promise<string[]> {
  const rows = await rowsOf(
    connection,
    `SELECT ${key} FROM sorted WHERE v IS NOT NULL GROUP BY 1 HAVING sum(w) > ${Math.max(1, files / 2)}
     ORDER BY sum(w) DESC, 1 ASC LIMIT ${MAX_COMMON_KEYS}`,
  );
  return rows.map(String).filter(({ length }) => length <= MAX_FENCE_LENGTH);
}

/** Some sampled rows, by their number in the sample, and the places of their entries in a slice. */
export interface SampledRows {
  readonly numbers: ArrayLike<number>;
  readonly places: ArrayLike<number>;
}

export async function sampledRows(connection: DuckDBConnection, rows: number): Promise<SampledRows> {
  const step = sampleStep(rows);
  const sql = `SELECT CAST(r // ${step} AS UINTEGER), CAST(rowid AS UINTEGER) FROM sorted WHERE r % ${step} = 0`;
  const [numbers, places] = await readColumns(connection, sql, [], (count) => [
    new Uint32Array(count),
    new Uint32Array(count),
  ]);
  return { numbers, places };
}
