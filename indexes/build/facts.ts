import { createHash } from 'node:crypto';
import fs from 'node:fs';
import type { DuckDBConnection } from '@duckdb/node-api';
import { pathList } from '../../base/quote.ts';
import { giveWay } from '../../base/turns.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import type { FileList } from '../../lake/reading/reading.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import type { InspectedFile, Job } from './job.ts';
import { numberedScan } from './scan.ts';

const HASHED_AT_ONCE = 2 ** 20;

/** The first 128 bits of each file's SHA-256, or nothing for a file that cannot be read. */
export async function contentChecksums(
  files: readonly LakeFile[],
  { engine, signal }: Pick<Job, 'engine' | 'signal'>,
): Promise<string[]> {
  if (files.some(({ path }) => isRemote(path))) {
    const sql = `SELECT filename, left(sha256(content), 32) FROM read_blob(${pathList(files.map(({ path }) => path))})`;
    const found = new Map((await engine.rows(sql, [], { signal })).map(([path, digest]) => [path, String(digest)]));
    return files.map(({ path }) => found.get(path) ?? '');
  }
  const buffer = Buffer.allocUnsafeSlow(HASHED_AT_ONCE);
  const checksums: string[] = [];
  for (const { path } of files) {
    signal?.throwIfAborted();
    // A file without a checksum is only never adopted, and the build itself reports one that cannot be read.
    checksums.push(await hashFile(path, buffer).catch(() => ''));
  }
  return checksums;
}

/** Short blocking reads into one buffer take half the processor time of the thread pool's. */
async function hashFile(path: string, buffer: Buffer): Promise<string> {
  const hash = createHash('sha256');
  const descriptor = fs.openSync(path, 'r');
  try {
    for (let read = fs.readSync(descriptor, buffer); read > 0; read = fs.readSync(descriptor, buffer)) {
      hash.update(buffer.subarray(0, read));
      await giveWay();
    }
  } finally {
    fs.closeSync(descriptor);
  }
  return hash.digest().toString('hex', 0, 16);
}

/**
 * For each CSV or JSON file, 1 if all its rows come out the same when only the lake's first file is sampled. A query
 * that keeps only such files needs one file for the schema, and not the whole sample.
 */
export async function readAlike(
  connection: DuckDBConnection,
  lake: IndexedLake,
  files: readonly InspectedFile[],
): Promise<number[]> {
  const { physical } = lake;
  const paths = files.map(({ file }) => file.path);
  const none = paths.map(() => 0);
  const options = lake.reading.trialFor?.(files.map(({ position }) => position));
  if (!options) return none;
  const digests = async (alone?: FileList): Promise<Map<number, string>> => {
    const { from, file } = numberedScan(lake, paths, physical, alone);
    const rows = await rowsOf(connection, `SELECT ${file}, count(*), sum(hash(*COLUMNS(*))) ${from} GROUP BY 1`);
    return new Map(rows.map(([number, ...digest]) => [Number(number), digest.join()]));
  };
  try {
    const [together, alone] = [await digests(), await digests({ positions: [0], options })];
    return paths.map((_, number) => Number(together.get(number) === alone.get(number)));
  } catch {
    return none;
  }
}
