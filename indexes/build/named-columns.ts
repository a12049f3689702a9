import { causeOf } from '../../duckdb/failures.ts';
import { namedColumns, physicalScan } from '../../lake/reading/scans.ts';
import { settle } from '../../lake/side-read.ts';
import { samplesAll } from '../../sql/reader.ts';
import type { Lake } from '../lookup/lake.ts';
import type { Services } from './job.ts';

/**
 * JSON of which DuckDB samples every file is indexed and skipped with its columns named instead. That must give the same
 * rows, which is checked here before any segment is built. The result is a warning, or nothing if all is well.
 */
export async function whyUnnamable(
  { reader, listing, physical, stale }: Lake,
  { engine }: Services,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  // A segment answers for a file only if it was built, and so checked, for exactly this listing.
  if (!samplesAll(reader) || stale.length < listing.files.length) return undefined;
  // Given one column, DuckDB still samples, to tell whether it is a key of each line or the line itself.
  if (physical.length === 1) return 'nothing was indexed. JSON with one column cannot be read without its sample.';
  await settle(listing.files, signal);
  const contentOf = async (options: Record<string, string>): Promise<string> => {
    const scan = physicalScan(reader, listing.paths, { ...options, filename: "'__lakeskip_path'" });
    // As text, because an empty list or a struct of NULLs has the hash of NULL.
    const sql = `SELECT count(*), sum(hash(CAST(row(*COLUMNS(*)) AS VARCHAR))) FROM ${scan}`;
    return String(await engine.rows(sql, [], { signal }));
  };
  let cause = 'some values differ';
  try {
    if ((await contentOf(namedColumns(reader, physical))) === (await contentOf({}))) return undefined;
  } catch (error) {
    signal?.throwIfAborted();
    cause = causeOf(error).trim().split('\n', 1).join();
  }
  return `nothing was indexed. These files do not read the same without a sample of them all (${cause}). Dates may need dateformat or timestampformat, and keys must not differ only in case.`;
}
