import { at, LakeskipError } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import type { Batch, IndexSpec, Job } from '../../indexes/build/job.ts';
import { numberedScan } from '../../indexes/build/scan.ts';
import { stagedValue } from '../../indexes/build/writer.ts';
import { hashSql } from '../../indexes/keys/hashing.ts';
import type { SparkApplication } from '../application.ts';
import { hashKey, refusal } from './keys.ts';

/** The keys of a file are compared by a sum of their hashes, which this width keeps within a BIGINT. */
const DIGEST_BITS = 32;

/** Spark shifts old dates in the files that it marked as written in its former calendar. DuckDB does not. */
export async function requireOneCalendar({ files, specs }: Batch, { engine, signal }: Job): Promise<void> {
  const dated = specs.find(({ codec }) => codec.family === 'date' || codec.family === 'timestamp');
  if (!dated) return;
  const [found] = await engine.rows(
    `SELECT file_name FROM parquet_kv_metadata(${pathList(files.map(({ file }) => file.path))})
     WHERE CAST(key AS VARCHAR) IN ('org.apache.spark.legacyDateTime', 'org.apache.spark.legacyINT96')
       OR (CAST(key AS VARCHAR) = 'org.apache.spark.version' AND CAST(value AS VARCHAR) < '3.1') LIMIT 1`,
    [],
    { signal },
  );
  if (found)
    throw refusal(dated, `${found[0]} may hold ${dated.type} in the Julian calendar, which only Spark converts`);
}

/**
 * Spark must find every row that the footers promise, and the same keys as DuckDB in the first file of each Parquet
 * schema. That catches what types do not tell, such as a column that Spark does not find and reads as NULL.
 */
export async function requireAgreement(spark: SparkApplication, staged: string, batch: Batch, job: Job): Promise<void> {
  const { files, specs } = batch;
  const probed = [...new Map(files.map(({ schema }, file) => [schema, file] as const).reverse()).values()];
  const sums = specs.map((spec, number) => `, sum(IF(f IN (${probed}), ${sparkDigest(spec, `v${number}`)}, NULL))`);
  const counted = await spark.sql(`SELECT f, count(*)${sums.join('')} FROM ${staged} GROUP BY f`);
  const byFile = new Map(counted.map(([file, ...rest]) => [Number(file), rest.map((cell) => BigInt(cell ?? 0))]));
  for (const [number, { file, rows }] of files.entries()) {
    const found = Number(byFile.get(number)?.[0] ?? 0);
    if (found === rows) continue;
    throw new LakeskipError('unreadable-data', `Spark read ${found} rows of ${file.path}, whose footer has ${rows}`);
  }
  for (const number of specs.length > 0 ? probed : []) {
    const { file, schema } = at(files, number);
    const [expected = []] = await job.engine.rows(
      `SELECT ${specs.map((spec) => `sum(${duckDigest(spec)})`)} ${numberedScan(job.lake, [file.path], schema.columns).from}`,
      [],
      { signal: job.signal },
    );
    const differing = specs.find(
      (_, place) => String(expected[place] ?? 0) !== String(byFile.get(number)?.[place + 1] ?? 0),
    );
    if (differing) throw refusal(differing, `Spark and DuckDB read its ${differing.type} differently in ${file.path}`);
  }
}

function sparkDigest({ element }: IndexSpec, key: string): string {
  return element
    ? `aggregate(${key}, 0L, (total, key) -> total + coalesce(${hashKey('key', DIGEST_BITS)}, 0))`
    : hashKey(key, DIGEST_BITS);
}

function duckDigest(spec: IndexSpec): string {
  const key = stagedValue(spec);
  return spec.element
    ? `list_sum(list_transform(${key}, lambda k: ${hashSql('k', DIGEST_BITS)}))`
    : hashSql(key, DIGEST_BITS);
}
