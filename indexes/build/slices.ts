import { groupBy, sum } from '../../base/collections.ts';
import type { Codec } from '../keys/codec.ts';
import type { KeySet } from '../keys/key-set.ts';
import type { Fences } from '../lookup/fences.ts';

/** Some of the entries of a merge. Every entry is in exactly one slice. */
export interface Slice {
  /** Either the keys from `from` up to but not including `to`, as stored text, or the NULLs. A missing end is open. */
  readonly keys: { readonly from?: string | undefined; readonly to?: string | undefined } | 'nulls';
  /** If present, only the entries whose new id `r` lies from the first up to but not including the second. */
  readonly ids?: readonly [number, number] | undefined;
}

/**
 * Cuts the keys of some indexes into slices of about `size` entries, in ascending order, by their fences alone. A key
 * that has more entries than that is cut by ids too, which lie below `idCount`.
 */
export function cutSlices(inputs: readonly Fences[], codec: Codec, size: number, idCount: number): Slice[] {
  const byIds = (keys: Slice['keys'], entries: number): Slice[] => {
    const count = entries > 2 * size ? Math.ceil(entries / size) : 1;
    const idAt = (piece: number): number => Math.ceil((piece * idCount) / count);
    return Array.from({ length: count }, (_, piece) =>
      count === 1 ? { keys } : { keys, ids: [idAt(piece), idAt(piece + 1)] },
    );
  };
  const buckets = groupBy(
    inputs.flatMap((fences) => fences.filled()),
    ({ low }) => low,
  );
  const slices: Slice[] = [];
  let [from, entries]: [string | undefined, number] = [undefined, 0];
  for (const [low, some] of [...buckets].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const added = sum(some, (bucket) => bucket.entries);
    const bound = codec.storedOf(low);
    // SQL text cannot hold a NUL.
    if (entries > 0 && entries + added > size && !bound.includes('\0')) {
      slices.push(...byIds({ from, to: bound }, entries));
      [from, entries] = [bound, 0];
    }
    entries += added;
  }
  const nulls = sum(inputs, (fences) => fences.nulls);
  return [...slices, ...(entries > 0 ? byIds({ from }, entries) : []), ...(nulls > 0 ? byIds('nulls', nulls) : [])];
}

/** At least the slice's keys. */
export function keysOfSlice({ keys }: Slice, codec: Codec): KeySet {
  if (keys === 'nulls') return { intervals: [], nulls: true, exact: true };
  const [low, high] = [keys.from, keys.to].map((stored) => (stored === undefined ? undefined : codec.keyOf(stored)));
  return { intervals: [{ low, high }], nulls: false, exact: false };
}
