import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { DuckDBConnection } from '@duckdb/node-api';
import { at } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import { giveWay } from '../../base/turns.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import { dialectOf } from '../../lake/reading/dialect.ts';
import { digestOf } from '../../lake/reading/facts.ts';
import { describe, physicalScan } from '../../lake/reading/scans.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import type { Descriptor } from '../storage/format.ts';
import type { Job } from './job.ts';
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

export async function sampleFacts(
  connection: DuckDBConnection,
  { reader, reading, listing, physical }: IndexedLake,
): Promise<Descriptor['sample']> {
  if (reading.sampleSize === 0) return undefined;
  const { text, fixesDates } = await dialectOf(connection, reader, at(listing.files, 0), physical);
  return { digest: digestOf(listing.files.slice(0, reading.sampleSize)), dialect: text, fixesDates };
}

/**
 * For each CSV or JSON file, 1 if all its rows come out the same when only the lake's first file is sampled. A query
 * that keeps only such files needs one file for the schema, and not the whole sample.
 */
export async function readAlike(
  connection: DuckDBConnection,
  lake: IndexedLake,
  paths: readonly string[],
): Promise<number[]> {
  const { reader, listing, physical } = lake;
  const none = paths.map(() => 0);
  const option = lake.reading.firstFileOnly;
  if (!option) return none;
  const digests = async (alone?: Record<string, string>): Promise<Map<number, string>> => {
    const { from, file } = numberedScan(lake, paths, physical, alone);
    const rows = await rowsOf(connection, `SELECT ${file}, count(*), sum(hash(*COLUMNS(*))) ${from} GROUP BY 1`);
    return new Map(rows.map(([number, ...digest]) => [Number(number), digest.join()]));
  };
  try {
    const own = await describe(connection, `FROM ${physicalScan(reader, listing.paths.slice(0, 1))}`);
    if (!isDeepStrictEqual(own, physical)) return none;
    const [together, alone] = [await digests(), await digests(option)];
    return paths.map((_, number) => Number(together.get(number) === alone.get(number)));
  } catch {
    return none;
  }
}
