import type { Codec } from '../keys/codec.ts';
import type { Kind } from '../kinds/kind.ts';
import type { StoredRoot } from '../storage/format.ts';
import { Fences } from './fences.ts';
import { Histogram } from './histogram.ts';

/** What an index's root holds. Only the fences may rule anything out, and only the histogram guesses. */
export interface Root {
  readonly fences: Fences;
  readonly histogram: Histogram;
}

export function rootFrom(stored: StoredRoot, entry: Kind['entry'], codec: Codec): Root {
  const fences = new Fences(stored, entry, codec);
  return { fences, histogram: new Histogram(stored, entry, codec, fences) };
}
