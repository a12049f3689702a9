import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { at } from '../../base/errors.ts';
import { quoteText } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { scatter } from '../../estimators/bins.ts';
import { CELLS } from '../../estimators/joint.ts';
import { captureFile } from '../../lake/stores/scratch.ts';
import { seal } from '../../lake/stores/sealed.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import { HASH_CODEC } from '../keys/hashing.ts';
import { KINDS } from '../kinds/index.ts';
import type { Kind } from '../kinds/kind.ts';
import { type Blob, FORMAT_VERSION, type StoredIndex, type StoredRoot } from '../storage/format.ts';
import type { Job } from './job.ts';

/** A lookup opens a whole part's footer and verifies all of its bytes, but decodes only some of its row groups. */
export const PART_ENTRIES = 131_072;
/** Hashes are only ever looked up one by one, so their parts are smaller. */
const HASH_PART_ENTRIES = 32_768;
const ROW_GROUP_ENTRIES = 16_384;
const HASH_ROW_GROUP_ENTRIES = 8_192;
const MAX_BUCKET_ENTRIES = 8_192;
const BUCKETS_WANTED = 256;
const SAMPLED_ROWS = 16_384;
export const MAX_FENCE_LENGTH = 64;
const MAX_COMMON_KEYS = 8_192;

export interface Packing {
  /** Names the files, as `<segment id>/<index's number>`. */
  readonly stem: string;
  readonly index: Omit<StoredIndex, 'root' | 'parts'>;
  readonly files: number;
  readonly rows: number;
}

/** A power of two, so that it divides a part's entries. */
export function bucketSize(entries: number): number {
  return Math.min(MAX_BUCKET_ENTRIES, 2 ** Math.ceil(Math.log2(Math.max(16, entries / BUCKETS_WANTED))));
}

/** Every index of a segment samples the same rows, so their cells can be compared. */
export function sampleStep(rows: number): number {
  return Math.ceil(rows / SAMPLED_ROWS) | 1;
}

/** Sorts a query's entries, and stores them as parts under a root. */
export async function packIndex(
  connection: DuckDBConnection,
  entries: string,
  packing: Packing,
  job: Pick<Job, 'blobs' | 'home' | 'signal'>,
): Promise<StoredIndex> {
  const { index, stem } = packing;
  const { entry, keyCodec } = KINDS[index.kind];
  const codec = keyCodec(codecFor(index.type) as Codec, index.tuning);
  const { stored } = codec;
  const partEntries = codec === HASH_CODEC ? HASH_PART_ENTRIES : PART_ENTRIES;
  const key = stored === 'VARCHAR' ? 'v COLLATE "binary"' : 'v';
  const tail = { row: '', run: ', CAST(w AS INTEGER) AS w', range: ', CAST(w AS BIGINT) AS w' }[entry];
  const [[counted] = []] = await rowsOf(
    connection,
    `CREATE OR REPLACE TEMP TABLE sorted AS SELECT CAST(v AS ${stored}) AS v, CAST(r AS INTEGER) AS r${tail} FROM (${entries}) ORDER BY ${key} ASC NULLS LAST, r ASC`,
  );
  const count = Number(counted);
  const root = await rootOf(connection, { count, partEntries }, key, entry, packing);

  const writes: Promise<Blob>[] = [];
  try {
    for (let part = 0; part < root.buckets.length; part++) {
      job.signal?.throwIfAborted();
      const slice = `FROM sorted WHERE rowid >= ${part * partEntries} AND rowid < ${(part + 1) * partEntries}`;
      const bytes = await captureFile(connection, (path) =>
        connection.run(`COPY (${slice}) TO ${quoteText(path)} (${parquetOptions(codec)})`),
      );
      // One part is stored while the next is encoded.
      await writes.at(-1);
      writes.push(job.blobs.write(job.home, `${stem}-${part}.lsk-part`, bytes));
      // A failed write is thrown where it is awaited. Until then, Node must not take it for an unhandled rejection.
      writes.at(-1)?.catch(() => undefined);
    }
  } finally {
    await Promise.allSettled(writes);
  }
  await connection.run('DROP TABLE sorted');
  const parts = await Promise.all(writes);
  return {
    ...index,
    parts,
    root: await job.blobs.write(job.home, `${stem}.lsk-root`, seal('root', FORMAT_VERSION, root)),
  };
}

/** Hashes hardly compress, and `idsOfHashes` reads them only as they are. */
export function parquetOptions(codec: Codec): string {
  const own =
    codec === HASH_CODEC
      ? `COMPRESSION uncompressed, ROW_GROUP_SIZE ${HASH_ROW_GROUP_ENTRIES}`
      : `COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE ${ROW_GROUP_ENTRIES}`;
  return `FORMAT parquet, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0, ${own}`;
}

async function rootOf(
  connection: DuckDBConnection,
  { count, partEntries }: { count: number; partEntries: number },
  key: string,
  entry: Kind['entry'],
  { index, files, rows }: Packing,
): Promise<StoredRoot> {
  const size = bucketSize(count);
  // Files are taken to be of equal size here: it is only to see whether neighbouring values share a file.
  const file = entry === 'row' ? `r // ${Math.max(1, Math.ceil(rows / Math.max(1, files)))}` : 'r';
  const weight = { row: 'count(*)', run: 'sum(w)', range: 'sum(CAST(w AS DOUBLE) - v + 1)' }[entry];
  const buckets = await rowsOf(
    connection,
    `SELECT min(${key}), max(${entry === 'range' ? 'w' : key}), count(*), count(v), approx_count_distinct(v), ${weight},
       approx_count_distinct(${file}), approx_count_distinct(hash(v, ${file}))
     FROM sorted GROUP BY rowid // ${size} ORDER BY rowid // ${size} ASC`,
  );
  const numbers = (column: number): number[] => buckets.map((bucket) => Number(bucket[column] ?? 0));
  const [entries, values, distinct, touched, pairs] = [2, 3, 4, 6, 7].map(numbers) as [
    number[],
    number[],
    number[],
    number[],
    number[],
  ];
  const fence = (value: DuckDBValue | undefined): string =>
    [...String(value ?? '').slice(0, 2 * MAX_FENCE_LENGTH)].slice(0, MAX_FENCE_LENGTH).join('');
  const perPart = partEntries / size;
  return {
    buckets: Array.from({ length: Math.ceil(buckets.length / perPart) }, (_, part) =>
      Math.min(perPart, buckets.length - part * perPart),
    ),
    low: buckets.map(([low]) => fence(low)),
    high: buckets.map(([, high]) => fence(high)),
    cut: buckets.flatMap(([, high], bucket) => (fence(high) === String(high ?? '') ? [] : [bucket])),
    entries,
    nulls: entries.map((all, bucket) => all - at(values, bucket)),
    distinct: distinct.map((approximate, bucket) => Math.min(approximate, at(values, bucket))),
    weight: numbers(5),
    scatter: entries.map((all, bucket) => {
      if (entry !== 'row') return 1000;
      const [seen, together] = [at(touched, bucket), at(pairs, bucket) / all];
      return Math.ceil(1000 * Math.min(scatter(all, seen, files), together < 0.6 && seen < 0.6 * files ? together : 1));
    }),
    ...(entry === 'run' ? { common: await commonKeys(connection, key, files) } : {}),
    ...(entry === 'row' && !index.element && count === rows ? { sample: await sampleOf(connection, rows) } : {}),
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

async function sampleOf(connection: DuckDBConnection, rows: number): Promise<string> {
  const step = sampleStep(rows);
  const cells = `SELECT r, rowid * ${CELLS} // ${Math.max(1, rows)} AS cell FROM sorted WHERE r % ${step} = 0`;
  const [[hex] = []] = await rowsOf(
    connection,
    `SELECT string_agg(lpad(hex(cell), 2, '0'), '' ORDER BY r ASC) FROM (${cells})`,
  );
  return Buffer.from(String(hex ?? ''), 'hex').toString('base64');
}
