import type { DuckDBConnection } from '@duckdb/node-api';
import { quoteText } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { captureFile } from '../../lake/stores/scratch.ts';
import { codecFor } from '../keys/codec.ts';
import { KINDS } from '../kinds/index.ts';
import { keyCodecOf } from '../lookup/root.ts';
import { type Blob, includedNames, type StoredIndex } from '../storage/format.ts';
import type { Job, PackedSlice, Packing } from './job.ts';
import { parquetOptions, partEntriesOf } from './part-layout.ts';
import { storeRoot } from './roots.ts';
import { bucketSize, sampledRows, summarize } from './summary.ts';

type PackingJob = Pick<Job, 'blobs' | 'home' | 'signal' | 'limits'>;

/** Sorts a query's entries, and stores them as parts under a root. */
export async function packIndex(
  connection: DuckDBConnection,
  entries: string,
  packing: Packing,
  job: PackingJob,
): Promise<StoredIndex> {
  return storeRoot([await packSlice(connection, entries, packing, job)], packing, job);
}

/** Sorts a query's entries, which may be only some of an index's, and stores them as parts. */
export async function packSlice(
  connection: DuckDBConnection,
  entries: string,
  packing: Packing,
  job: PackingJob,
): Promise<PackedSlice> {
  const { index, stem, files, rows, expectedEntries = 0, isInterim = false } = packing;
  const { entry } = KINDS[index.kind];
  const codec = keyCodecOf(index);
  const partEntries = partEntriesOf(packing, job.limits);
  const key = codec.stored === 'VARCHAR' ? 'v COLLATE "binary"' : 'v';
  const tail = { row: '', run: ', CAST(w AS INTEGER) AS w', range: ', CAST(w AS BIGINT) AS w' }[entry];
  const beside = includedNames(index).map(
    (name, place) => `, CAST(${name} AS ${codecFor(index.included?.[place]?.type ?? '')?.stored}) AS ${name}`,
  );
  const [[counted] = []] = await rowsOf(
    connection,
    `CREATE OR REPLACE TEMP TABLE sorted AS SELECT CAST(v AS ${codec.stored}) AS v, CAST(r AS INTEGER) AS r${tail}${beside.join('')}
     FROM (${entries}) ORDER BY ${key} ASC NULLS LAST, r ASC`,
  );
  const bucketEntries = Math.min(partEntries, bucketSize(Math.max(Number(counted), expectedEntries)));
  const root = await summarize(connection, { entry, key, bucketEntries, partEntries, files, rows, isInterim });
  const sampled = entry === 'row' && !index.element && !isInterim ? await sampledRows(connection, rows) : undefined;

  const writes: Promise<Blob>[] = [];
  try {
    for (let part = 0; part < root.buckets.length; part++) {
      job.signal?.throwIfAborted();
      const some = `FROM sorted WHERE rowid >= ${part * partEntries} AND rowid < ${(part + 1) * partEntries}`;
      const bytes = await captureFile(connection, (path) =>
        connection.run(`COPY (${some}) TO ${quoteText(path)} (${parquetOptions(codec)})`),
      );
      // One part is stored while the next is encoded.
      await writes.at(-1);
      writes.push(job.blobs.write(job.home, `${stem}-${part}.lsk-part`, bytes));
      writes.at(-1)?.catch(() => undefined);
    }
  } finally {
    await Promise.allSettled(writes);
  }
  await connection.run('DROP TABLE sorted');
  return { parts: await Promise.all(writes), root, sampled };
}
