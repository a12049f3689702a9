import fs from 'node:fs';
import { dirname } from 'node:path';
import { LakeskipError } from '../../base/errors.ts';
import type { Job, PackedSlice, Packing } from '../../indexes/build/job.ts';
import { type Encoding, encodingOf, partEntriesOf } from '../../indexes/build/part-layout.ts';
import { bucketSize } from '../../indexes/build/summary.ts';
import { codecFor } from '../../indexes/keys/codec.ts';
import { KINDS } from '../../indexes/kinds/index.ts';
import { keyCodecOf } from '../../indexes/lookup/root.ts';
import { type Blob, type IndexShape, includedNames } from '../../indexes/storage/format.ts';
import { blobPath } from '../../indexes/storage/home.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import { restrictTo } from '../../lake/stores/audience.ts';
import type { SparkApplication } from '../application.ts';
import { sparkPath, sparkPattern } from '../dialect.ts';
import { digestFiles } from './digests.ts';
import { summarizeInSpark } from './root.ts';

const ORDER = 'v ASC NULLS LAST, r ASC';

interface PartLayout extends Encoding {
  readonly partEntries: number;
}

/** The names and the Spark types of the columns of an index's parts. */
export function columnsOfPart(index: IndexShape): [name: string, type: string][] {
  const w = { row: undefined, run: 'INT', range: 'BIGINT' }[KINDS[index.kind].entry];
  const types = { v: keyCodecOf(index).stored === 'VARCHAR' ? 'STRING' : 'BIGINT', r: 'INT', ...(w && { w }) };
  const included = includedNames(index).map((name, place): [string, string] => [
    name,
    codecFor(index.included?.[place]?.type ?? '')?.stored === 'VARCHAR' ? 'STRING' : 'BIGINT',
  ]);
  return [...Object.entries(types), ...included];
}

/** Several slices are packed at once in one session, so each names its views after its own files. */
export function viewName(role: string, { stem }: Packing): string {
  return `${role}_${stem.replace(/\W/g, '_')}`;
}

/**
 * What `packSlice` is in DuckDB: sorts a query's entries, and stores them as parts. One task sorts them, which the
 * bounded size of a segment or a slice allows. The order is total, so a task that is run again gives the same parts.
 */
export async function packSliceInSpark(
  spark: SparkApplication,
  entries: string,
  packing: Packing,
  job: Pick<Job, 'home' | 'limits'>,
): Promise<PackedSlice> {
  const { stem, index, expectedEntries = 0 } = packing;
  const columns = columnsOfPart(index);
  const sorted = viewName('sorted', packing);
  await spark.sql(
    `CACHE LAZY TABLE ${sorted} AS SELECT *, row_number() OVER ordered - 1L AS n, lag(v) OVER ordered AS last_v,
       lag(r) OVER ordered AS last_r
     FROM (SELECT ${columns.map(([name, type]) => `CAST(${name} AS ${type}) AS ${name}`)} FROM (${entries}))
     WINDOW ordered AS (ORDER BY ${ORDER})`,
  );
  const count = Number((await spark.sql(`SELECT count(*) FROM ${sorted}`))[0]?.[0]);
  const layout = { partEntries: partEntriesOf(packing, job.limits), ...encodingOf(keyCodecOf(index)) };
  const bucketEntries = Math.min(layout.partEntries, bucketSize(Math.max(count, expectedEntries)));
  const summary = await summarizeInSpark(spark, sorted, packing, { ...layout, bucketEntries });
  const text = `SELECT ${columns.map(([name]) => name)} FROM (SELECT /*+ COALESCE(1) */ * FROM ${sorted}) SORT BY ${ORDER}`;
  const query = { text, options: parquetOptions(layout) };
  const parts = count > 0 ? await writeParts(spark, query, summary.root.buckets.length, stem, job) : [];
  await spark.sql(`DROP VIEW ${sorted}`);
  return { ...summary, parts };
}

/** Version 2 without a dictionary gives integers the delta encoding. `idsOfHashes` also needs one page in a row group. */
function parquetOptions({ partEntries, rowGroupEntries, compression }: PartLayout): Record<string, string> {
  return {
    maxRecordsPerFile: String(partEntries),
    compression,
    'parquet.writer.version': 'PARQUET_2_0',
    'parquet.enable.dictionary': 'false',
    'parquet.block.row.count.limit': String(rowGroupEntries),
    'parquet.page.row.count.limit': String(2 * rowGroupEntries),
  };
}

/** Spark names its files `.parquet`, which the lake's glob might match, so they are written elsewhere and moved. */
async function writeParts(
  spark: SparkApplication,
  query: { text: string; options: Record<string, string> },
  expected: number,
  stem: string,
  { home }: Pick<Job, 'home'>,
): Promise<Blob[]> {
  const folder = `${spark.workFolder}/${stem}`;
  const { files } = await spark.call('write', { ...query, folder: sparkPath(folder) });
  if (files.length !== expected) {
    throw new LakeskipError(
      'storage',
      `Spark wrote ${expected} files to ${folder}, but ${files.length} are there; set workDir to a folder that every worker shares`,
    );
  }
  files.sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
  const digestOf = await digestFiles(spark, [`${sparkPattern(folder)}/part-*`]);
  const nameOf = (part: number): string => `${stem}-${part}.lsk-part`;
  const targets = files.map((_, part) => blobPath(home, nameOf(part)));
  const { audience = 'owner' } = home;
  // Spark gives the parts its own modes, so their folder is restricted before they arrive.
  if (!isRemote(home.folder)) {
    const destination = dirname(blobPath(home, stem));
    await fs.promises.mkdir(destination, { recursive: true });
    restrictTo(audience, [destination]);
  }
  await spark.call('move', {
    moves: files.map((file, part) => [sparkPath(`${folder}/${file}`), sparkPath(blobPath(home, nameOf(part)))]),
  });
  restrictTo(audience, targets);
  await spark.call('remove', { folder: sparkPath(folder) });
  return files.map((file, part) => {
    const digest = digestOf(`${folder}/${file}`);
    if (!digest) throw new LakeskipError('storage', `Spark could not read ${folder}/${file} back`);
    return { name: nameOf(part), ...digest };
  });
}
