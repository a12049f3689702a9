import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import type { AmountsRead } from '../base/report.ts';
import type { Listing } from '../lake/listing/listing.ts';

/** Summed once for each listing, so that a statement takes no time for the files that it skips. */
const sizes = new WeakMap<Listing, number>();

export function totalBytesOf(listing: Listing): number {
  const total = sizes.get(listing) ?? sum(listing.files, ({ size }) => Math.max(0, size));
  sizes.set(listing, total);
  return total;
}

/** How much less than the whole lake a scan hands to DuckDB, if it opens these files, or reads these pieces. */
export function skippedBytesOf(listing: Listing, opened: readonly number[], read: AmountsRead | undefined): number {
  return Math.max(
    0,
    Math.round(totalBytesOf(listing) - (read?.bytes ?? sum(opened, (position) => at(listing.files, position).size))),
  );
}
