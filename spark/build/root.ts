import { scatter } from '../../estimators/bins.ts';
import { CELLS } from '../../estimators/joint.ts';
import type { Packing } from '../../indexes/build/job.ts';
import { LIMITS } from '../../indexes/build/limits.ts';
import { bucketSize, MAX_FENCE_LENGTH, sampleStep } from '../../indexes/build/summary.ts';
import { KINDS } from '../../indexes/kinds/index.ts';
import type { StoredRoot } from '../../indexes/storage/format.ts';
import type { SparkApplication } from '../application.ts';

const PART_ENTRIES = LIMITS.partEntries;

/** Sums up a view of `count` entries, whose column `n` is their place in sorted order. */
export async function rootOf(
  spark: SparkApplication,
  sorted: string,
  count: number,
  packing: Packing,
): Promise<StoredRoot> {
  const { index, files, rows } = packing;
  const { entry } = KINDS[index.kind];
  const size = bucketSize(count);
  const file = entry === 'row' ? `r DIV ${Math.ceil(rows / files) || 1}` : 'r';
  const weight = { row: '1', run: 'w', range: 'CAST(w AS DOUBLE) - v + 1' }[entry];
  const top = `CAST(max(${entry === 'range' ? 'w' : 'v'}) AS STRING)`;
  const isSampled = entry === 'row' && !index.element && count === rows;
  const step = sampleStep(rows);
  const cell = `concat(r DIV ${step}, ':', n * ${CELLS} DIV ${rows || 1})`;
  const found = await spark.sql(
    `SELECT n DIV ${size} AS bucket, left(CAST(min(v) AS STRING), ${MAX_FENCE_LENGTH}), left(${top}, ${MAX_FENCE_LENGTH}), length(${top}),
       count(*), count(v), sum(fresh), sum(${weight}), size(collect_set(${file})), sum(moved),
       concat_ws(' ', collect_list(CASE WHEN ${isSampled} AND r % ${step} = 0 THEN ${cell} END))
     FROM (SELECT *, CAST(v IS NOT NULL AND (n % ${size} = 0 OR NOT v <=> last_v) AS INTEGER) AS fresh,
       CAST(n % ${size} = 0 OR NOT v <=> last_v OR ${file} <> last_${file} AS INTEGER) AS moved FROM ${sorted})
     GROUP BY bucket ORDER BY bucket`,
  );
  const buckets = found.map(([, low, high, ...rest]) => {
    const [length = 0, entries = 0, values = 0, distinct = 0, weight = 0, seen = 0, pairs = 0] = rest.map(Number);
    // Whether neighbouring values share a file shows in the files seen, or in few (value, file) pairs.
    const clustered = pairs < 0.6 * entries && seen < 0.6 * files ? pairs / entries : 1;
    const spread = entry === 'row' ? Math.min(scatter(entries, seen, files), clustered) : 1;
    return { low: low ?? '', high: high ?? '', length, entries, values, distinct, weight, spread };
  });
  const sample = Buffer.alloc(Math.ceil(rows / step));
  for (const [, row, place] of found.flatMap((bucket) => [...String(bucket.at(-1)).matchAll(/(\d+):(\d+)/g)]))
    sample[Number(row)] = Number(place);
  return {
    buckets: Array.from({ length: Math.ceil(count / PART_ENTRIES) }, (_, part) =>
      Math.ceil(Math.min(PART_ENTRIES, count - part * PART_ENTRIES) / size),
    ),
    low: buckets.map(({ low }) => low),
    high: buckets.map(({ high }) => high),
    cut: buckets.flatMap(({ length }, bucket) => (length > MAX_FENCE_LENGTH ? [bucket] : [])),
    entries: buckets.map(({ entries }) => entries),
    nulls: buckets.map(({ entries, values }) => entries - values),
    distinct: buckets.map(({ distinct }) => distinct),
    weight: buckets.map(({ weight }) => weight),
    scatter: buckets.map(({ spread }) => Math.ceil(1000 * spread)),
    ...(isSampled ? { sample: sample.toString('base64') } : {}),
  };
}
