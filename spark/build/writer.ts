import { sum } from '../../base/collections.ts';
import { at, LakeskipError } from '../../base/errors.ts';
import { shapeOfSpec } from '../../indexes/build/batches.ts';
import type { Batch, Job, SegmentWriter, WrittenSegment } from '../../indexes/build/job.ts';
import { storeRoot } from '../../indexes/build/roots.ts';
import { numberedScan, rowStartsOf } from '../../indexes/build/scan.ts';
import { includedNames } from '../../indexes/storage/format.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import { SparkApplication } from '../application.ts';
import { dataPattern, sparkPath, sparkRows } from '../dialect.ts';
import { DEFAULT_WORKERS, type SparkOptions } from '../options.ts';
import { requireAgreement, requireOneCalendar } from './agreement.ts';
import { readSchema, recipeOf, requirePortable, stagedKey, stagedSpecs } from './keys.ts';
import { mergeWithSpark } from './merge.ts';
import { packSliceInSpark } from './pack.ts';
import { SETTINGS } from './settings.ts';

/** Runs upkeep with one Spark application for all its segments, or with DuckDB if `engine` is absent. */
export function onEngine<Work extends { engine?: SparkOptions | undefined; signal?: AbortSignal | undefined }, T>(
  work: Work,
  run: (work: Work & { writer?: SegmentWriter }) => Promise<T>,
): Promise<T> {
  const { engine: options, signal } = work;
  if (!options) return run(work);
  return SparkApplication.during(options, signal, (spark) => {
    const write = (batch: Batch, job: Job, onStep: (share: number) => void): Promise<WrittenSegment> =>
      writeWithSpark(spark, batch, job, onStep);
    const merge: SegmentWriter['merge'] = (slice, job) => mergeWithSpark(spark, slice, job);
    return run({
      ...work,
      writer: Object.assign(write, { merge, concurrency: options.workers ?? DEFAULT_WORKERS }),
    });
  });
}

async function writeWithSpark(
  spark: SparkApplication,
  batch: Batch,
  job: Job,
  onStep: (share: number) => void,
): Promise<WrittenSegment> {
  const { id, files, specs, isInterim } = batch;
  const { format } = job.lake.reader;
  if (format !== 'parquet') {
    throw new LakeskipError(
      'bad-input',
      `Spark indexes only Parquet: it reads ${format} differently. Use the engine duckdb`,
    );
  }
  const { all, first } = stagedSpecs(specs);
  for (const spec of all) requirePortable(spec);
  const paths = files.map(({ file }) => dataPattern(file.path));
  await requireOneCalendar({ ...batch, specs: all }, job);

  const [data, staged] = ['data', 'staged'].map((name) => `${name}_${id.replace('-', '_')}`) as [string, string];
  const rows = files.map((file) => file.rows ?? 0);
  await spark.call('configure', { settings: SETTINGS });
  const options = { recursiveFileLookup: 'true' };
  const uris = await spark.call('read', {
    view: data,
    format,
    schema: readSchema(all),
    options,
    paths,
    metadata: true,
  });
  await spark.sql(
    `CACHE LAZY TABLE ${staged} AS SELECT /*+ BROADCAST(numbers) */ numbers.f,
       CAST(numbers.start + data._metadata.row_index AS INTEGER) AS r${all.map((spec, number) => `, ${stagedKey(spec)} AS v${number}`).join('')}
     FROM ${data} AS data JOIN ${numbersSql(batch, uris ?? [], rows)} AS numbers ON data._metadata.file_path = numbers.uri`,
  );
  await requireAgreement(spark, staged, { ...batch, specs: all }, job);

  let steps = 0;
  const step = (): void => onStep(++steps / (specs.length + 2));
  step();
  // Nothing may still be writing when a failure is reported, since the caller then removes the segment's files.
  const outcomes = await Promise.allSettled(
    specs.map(async (spec, number) => {
      const index = shapeOfSpec(spec);
      const beside = includedNames(index).map((name, place) => `, v${at(first, number) + place} AS ${name}`);
      const keys = `(SELECT f, r, ${spec.element ? `explode(v${number})` : `v${number}`} AS v${beside.join('')} FROM ${staged})`;
      const entries = index.included ? `SELECT * FROM ${keys}` : recipeOf(spec).entries(keys, spec.tuning);
      const packing = {
        stem: `${id}/${number}`,
        index,
        files: files.length,
        rows: sum(rows, (count) => count),
        isInterim,
      };
      const slice = await packSliceInSpark(spark, entries, packing, job);
      return storeRoot([slice], packing, job).finally(step);
    }),
  );
  const indexes = outcomes.map((outcome) => {
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  });
  for (const view of [staged, data]) await spark.sql(`DROP VIEW ${view}`);
  const { file, schema } = at(files, 0);
  return { indexes, rows, physicalRows: numberedScan(job.lake, [file.path], schema.columns).row !== undefined };
}

/** Each file's number and first row id, by its URI. Spark spells a local one with one slash or with three. */
function numbersSql({ files }: Batch, uris: readonly [string, string][], rows: readonly number[]): string {
  const uriOf = new Map(uris.map(([uri, path]) => [path, uri]));
  const starts = rowStartsOf(rows);
  const numbers = files.flatMap(({ file: { path } }, f) => {
    const uri = uriOf.get(sparkPath(path).replace(isRemote(path) ? /^[^:]+:\/\// : /^file:/, '')) ?? '';
    const spellings = new Set(['file:/', 'file:///'].map((scheme) => uri.replace(/^file:\/+/, scheme)));
    return [...spellings].map((spelling) => ({ uri: spelling, f, start: starts[f] }));
  });
  return sparkRows(numbers, 'uri: STRING, f: INT, start: BIGINT');
}
