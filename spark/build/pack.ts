import fs from 'node:fs';
import { dirname } from 'node:path';
import { LakeskipError } from '../../base/errors.ts';
import type { Job, Packing } from '../../indexes/build/job.ts';
import { LIMITS } from '../../indexes/build/limits.ts';
import { KINDS } from '../../indexes/kinds/index.ts';
import { type Blob, FORMAT_VERSION, type StoredIndex } from '../../indexes/storage/format.ts';
import { blobPath } from '../../indexes/storage/home.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import { restrictTo } from '../../lake/stores/audience.ts';
import { checksum, seal } from '../../lake/stores/sealed.ts';
import type { SparkApplication } from '../application.ts';
import { sparkPath, sparkPattern } from '../dialect.ts';
import { rootOf } from './root.ts';

const PART_ENTRIES = LIMITS.partEntries;
const ORDER = 'v ASC NULLS LAST, r ASC';
const CHECKSUM_LENGTH = checksum('').length;
const PARQUET = {
  maxRecordsPerFile: String(PART_ENTRIES),
  compression: 'zstd',
  'parquet.writer.version': 'PARQUET_2_0',
  'parquet.enable.dictionary': 'false',
  'parquet.block.row.count.limit': String(PART_ENTRIES / 8),
};

/**
 * Sorts a query's entries in Spark, and stores them as parts under a root. One task sorts an index, which a segment's
 * bounded size allows. The order is total, so a task that is run again gives the same parts.
 */
export async function packInSpark(
  spark: SparkApplication,
  entries: string,
  packing: Packing,
  job: Pick<Job, 'blobs' | 'home'>,
): Promise<StoredIndex> {
  const { stem, index } = packing;
  const sorted = `sorted_${stem.replace(/\W/g, '_')}`;
  await spark.sql(
    `CACHE LAZY TABLE ${sorted} AS SELECT *, row_number() OVER ordered - 1L AS n, lag(v) OVER ordered AS last_v,
       lag(r) OVER ordered AS last_r FROM (${entries}) WINDOW ordered AS (ORDER BY ${ORDER})`,
  );
  const count = Number((await spark.sql(`SELECT count(*) FROM ${sorted}`))[0]?.[0]);
  const root = await rootOf(spark, sorted, count, packing);
  const columns = KINDS[index.kind].entry === 'row' ? 'v, r' : 'v, r, w';
  const text = `SELECT ${columns} FROM (SELECT /*+ COALESCE(1) */ * FROM ${sorted}) SORT BY ${ORDER}`;
  const parts = count > 0 ? await writeParts(spark, text, root.buckets.length, stem, job) : [];
  await spark.sql(`DROP VIEW ${sorted}`);
  return {
    ...index,
    parts,
    root: await job.blobs.write(job.home, `${stem}.lsk-root`, seal('root', FORMAT_VERSION, root)),
  };
}

/** Spark names its files `.parquet`, which the lake's glob might match, so they are written elsewhere and moved. */
async function writeParts(
  spark: SparkApplication,
  text: string,
  expected: number,
  stem: string,
  { home }: Pick<Job, 'home'>,
): Promise<Blob[]> {
  const folder = `${spark.workFolder}/${stem}`;
  const { files } = await spark.call('write', { text, folder: sparkPath(folder), options: PARQUET });
  if (files.length !== expected) {
    throw new LakeskipError(
      'storage',
      `Spark wrote ${expected} files to ${folder}, but ${files.length} are there; set workDir to a folder that every worker shares`,
    );
  }
  files.sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
  const digests = await spark.call('digest', { paths: [`${sparkPattern(folder)}/part-*`] });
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
  return files.map((file, part) => {
    const digest = digests[file];
    if (!digest) throw new LakeskipError('storage', `Spark could not read ${folder}/${file} back`);
    return { name: nameOf(part), size: digest.size, checksum: digest.sha256.slice(0, CHECKSUM_LENGTH) };
  });
}
