import { at } from '../../base/errors.ts';
import { scatter } from '../../estimators/bins.ts';
import type { PackedSlice, Packing } from '../../indexes/build/job.ts';
import { MAX_COMMON_KEYS, MAX_FENCE_LENGTH, sampleStep } from '../../indexes/build/summary.ts';
import { KINDS } from '../../indexes/kinds/index.ts';
import type { SparkApplication } from '../application.ts';

/**
 * What `storeRoot` needs to know of a view of sorted entries. Its column `n` is an entry's place, and `last_v` and
 * `last_r` are those of the entry before.
 */
export async function summarizeInSpark(
  spark: SparkApplication,
  sorted: string,
  { index, files, rows, isInterim }: Packing,
  { bucketEntries: size, partEntries }: { bucketEntries: number; partEntries: number },
): Promise<Omit<PackedSlice, 'parts'>> {
  const { entry } = KINDS[index.kind];
  const file = entry === 'row' ? `r DIV ${Math.ceil(rows / files) || 1}` : 'r';
  const weight = { row: '1', run: 'w', range: 'CAST(w AS DOUBLE) - v + 1' }[entry];
  const top = `CAST(max(${entry === 'range' ? 'w' : 'v'}) AS STRING)`;
  const isSampled = entry === 'row' && !index.element && !isInterim;
  const step = sampleStep(rows);
  const found = await spark.sql(
    `SELECT n DIV ${size} AS bucket, left(CAST(min(v) AS STRING), ${MAX_FENCE_LENGTH}), left(${top}, ${MAX_FENCE_LENGTH}), length(${top}),
       count(*), count(v), sum(fresh), sum(${weight}), size(collect_set(${file})), sum(moved),
       min(r), max(${entry === 'run' ? 'r + w - 1' : 'r'}),
       concat_ws(' ', collect_list(CASE WHEN ${isSampled} AND r % ${step} = 0 THEN concat(r DIV ${step}, ':', n) END))
     FROM (SELECT *, CAST(v IS NOT NULL AND (n % ${size} = 0 OR NOT v <=> last_v) AS INTEGER) AS fresh,
       CAST(n % ${size} = 0 OR NOT v <=> last_v OR ${file} <> last_${file} AS INTEGER) AS moved FROM ${sorted})
     GROUP BY bucket`,
  );
  found.sort(([a], [b]) => Number(a) - Number(b));
  const buckets = found.map(([, low, high, ...rest]) => {
    const [length = 0, entries = 0, values = 0, distinct = 0, weight = 0, seen = 0, pairs = 0, first = 0, last = 0] =
      rest.map(Number);
    // Whether neighbouring values share a file shows in the files seen, or in few (value, file) pairs.
    const clustered = pairs < 0.6 * entries && seen < 0.6 * files ? pairs / entries : 1;
    const spread = entry === 'row' ? Math.min(scatter(entries, seen, files), clustered) : 1;
    return { low: low ?? '', high: high ?? '', length, entries, values, distinct, weight, spread, first, last };
  });
  const perPart = partEntries / size;
  const parts = Array.from({ length: Math.ceil(buckets.length / perPart) }, (_, part) =>
    buckets.slice(part * perPart, (part + 1) * perPart),
  );
  const sample = found.flatMap((bucket) => [...String(bucket.at(-1)).matchAll(/(\d+):(\d+)/g)]);
  const sampleColumn = (group: number): number[] => sample.map((match) => Number(at(match, group)));
  return {
    root: {
      buckets: parts.map(({ length }) => length),
      firstId: parts.map((some) => Math.min(...some.map(({ first }) => first))),
      lastId: parts.map((some) => Math.max(...some.map(({ last }) => last))),
      low: buckets.map(({ low }) => low),
      high: buckets.map(({ high }) => high),
      cut: buckets.flatMap(({ length }, bucket) => (length > MAX_FENCE_LENGTH ? [bucket] : [])),
      entries: buckets.map(({ entries }) => entries),
      nulls: buckets.map(({ entries, values }) => entries - values),
      distinct: buckets.map(({ distinct }) => distinct),
      weight: buckets.map(({ weight }) => weight),
      scatter: buckets.map(({ spread }) => Math.ceil(1000 * spread)),
      ...(entry === 'run' ? { common: await commonKeys(spark, sorted, files) } : {}),
    },
    sampled: isSampled ? { numbers: sampleColumn(1), places: sampleColumn(2) } : undefined,
  };
}

/** The keys that most files have, in the order in which DuckDB lists them. */
async function commonKeys(spark: SparkApplication, sorted: string, files: number): Promise<string[]> {
  const rows = await spark.sql(
    `SELECT v FROM (SELECT v, sum(w) AS files FROM ${sorted} WHERE v IS NOT NULL GROUP BY v)
     WHERE files > ${Math.max(1, files / 2)} ORDER BY files DESC, v ASC LIMIT ${MAX_COMMON_KEYS}`,
  );
  return rows.map(String).filter(({ length }) => length <= MAX_FENCE_LENGTH);
}
