import { ascending } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { isAboutOptions, isOutOfRoom } from '../../duckdb/failures.ts';
import type { LakeContext } from '../../lake/lake.ts';
import type { Listing } from '../../lake/listing/listing.ts';
import { describe, ExaminationError, physicalScan } from '../../lake/reading/scans.ts';
import { changedFiles } from '../../lake/side-read.ts';
import type { Reader } from '../../sql/reader.ts';
import { type IndexedLake, openIndexedLake } from '../lookup/indexed-lake.ts';
import type { Segment } from '../storage/catalog.ts';
import { faultOf, faultsIn, type LeftOut, UnreadableFiles } from './faults.ts';

/** When one of the first files is bad, this many are tried, since each may take its place in the sample. */
const LEADING_FILES = 64;

export interface UpkeepContext extends Omit<LakeContext, 'mayReadAll'> {
  readonly leftOut: LeftOut;
}

/** Opens a lake without the files that are left out, and adds to those any that keep it from being opened. */
export async function openReadableLake(
  listing: Listing,
  reader: Reader,
  segments: readonly Segment[],
  context: UpkeepContext,
): Promise<IndexedLake> {
  const { leftOut } = context;
  for (;;) {
    const usable = without(listing, leftOut);
    if (usable.files.length === 0) {
      const faults = faultsIn(leftOut);
      throw faults.length > 0 ? new UnreadableFiles(faults) : new Error('its files kept changing');
    }
    try {
      return await openIndexedLake(usable, reader, segments, { ...context, mayReadAll: true });
    } catch (error) {
      const isExplained = error instanceof ExaminationError && (await leaveOutCulprits(error, usable, reader, context));
      if (!isExplained) throw error;
    }
  }
}

function without(listing: Listing, leftOut: LeftOut): Listing {
  if (!listing.files.some(({ key }) => leftOut.has(key))) return listing;
  const files = listing.files.filter(({ key }) => !leftOut.has(key));
  return { ...listing, files, paths: files.map(({ path }) => path) };
}

/** Says whether it found any. If a long stretch of files all fail, the reader or the store is to blame instead. */
async function leaveOutCulprits(
  { positions }: ExaminationError,
  { files }: Listing,
  reader: Reader,
  { engine, lease, relist, leftOut }: UpkeepContext,
): Promise<boolean> {
  const leading = positions.some((position) => position < LEADING_FILES) ? files.slice(0, LEADING_FILES).keys() : [];
  const suspects = ascending([...positions, ...leading]).map((position) => at(files, position));
  const changed = await changedFiles(suspects, relist);
  for (const { key } of changed) leftOut.set(key, undefined);
  // Trying the others takes time, in which a lake that sheds its oldest files would lose the next one, and so on for ever.
  if (changed.size > 0) return true;
  const found: LeftOut = new Map();
  for (const file of suspects) {
    try {
      await engine.borrow((connection) => describe(connection, `FROM ${physicalScan(reader, [file.key])}`), lease);
    } catch (error) {
      lease.signal?.throwIfAborted();
      if (!isAboutOptions(error) && !isOutOfRoom(error)) found.set(file.key, faultOf(file, error));
    }
  }
  if (found.size >= Math.max(LEADING_FILES, suspects.length)) return false;
  for (const [key, fault] of found) leftOut.set(key, fault);
  return found.size > 0;
}
