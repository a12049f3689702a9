import { settle } from '../../lake/side-read.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import type { Services } from './job.ts';

/**
 * Where a shorter list is told its columns by name, that must give the same rows, which is checked before any segment
 * is built. The result is a warning, or nothing if all is well.
 */
export async function whyUnnamable(
  { reading, listing, stale }: IndexedLake,
  { engine }: Services,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  // A segment answers for a file only if it was built, and so checked, for exactly this listing.
  if (!reading.whyUnsound || stale.length < listing.files.length) return undefined;
  await settle(listing.files, signal);
  const why = await reading.whyUnsound(listing.paths, engine, signal);
  return why && `nothing was indexed. ${why}`;
}
