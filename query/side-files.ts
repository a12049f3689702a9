import { Refusal } from '../base/reasons.ts';
import type { Bound } from '../duckdb/engine.ts';
import { readOnTheSide } from '../lake/side-read.ts';
import { findScans } from './analyse.ts';
import { type Request, sideRequest } from './request.ts';
import type { Snapshot } from './user-session.ts';

/**
 * Runs work that reads the other side of a join. The statement reads that side again, and must find the same rows.
 * So this throws a `Refusal` unless all that the side scans are regular files, which stay as they are meanwhile.
 */
export async function readJoinSide<T>(
  sql: string,
  bound: readonly Bound[],
  snapshot: Snapshot,
  request: Request,
  work: () => Promise<T>,
): Promise<T> {
  const { lister } = request.runtime;
  const { scans, refusals } = await findScans(sql, snapshot, sideRequest(request, bound), false);
  const [refusal] = refusals.values();
  if (refusal) throw new Refusal('join-side-unsupported', refusal.detail ?? refusal.code);
  const patterns = scans.flatMap((scan) => scan.patterns);
  if (patterns.length === 0) return work();

  const relist = lister.relister(patterns);
  const { complete, files } = await relist();
  if (!complete || files.some(({ size }) => size < 0))
    throw new Refusal('join-side-unsupported', 'it reads something other than regular files');
  const result = await readOnTheSide(files, relist, work);
  if (result === undefined) throw new Refusal('join-side-unsupported', 'its files changed while they were read');
  return result;
}
