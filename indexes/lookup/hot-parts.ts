import { Lru } from '../../base/lru.ts';
import type { Memory } from '../../base/memory.ts';
import type { Blob } from '../storage/format.ts';
import type { DecodedPart } from './decoded-part.ts';

const REMEMBERED_PARTS = 4_096;

/**
 * Decoded parts, for keys that are read again and again. A part is decoded once the statements that read it have cost
 * about as much as decoding it would, so parts that are then never read again at most double the cost of their reads.
 * Parts are known by their checksums.
 */
export class HotParts {
  readonly #parts: Lru<string, DecodedPart>;
  /** What has been spent on reading each part, as a share of what it takes to decode it. */
  readonly #spent = new Lru<string, number>(REMEMBERED_PARTS);
  /** How many plans have weighed a read of each part while it was not in memory. */
  readonly #weighed = new Lru<string, number>(REMEMBERED_PARTS);

  constructor(memory: Memory) {
    this.#parts = memory.cache();
  }

  /** Asking counts as a use, so that a part which a lookup has found here stays until the lookup has read it. */
  get(part: Blob): DecodedPart | undefined {
    return this.#parts.get(part.checksum);
  }

  /** Notes a read that costs this share of decoding the part, and tells whether decoding is now due. */
  spend(part: Blob, share: number): boolean {
    return this.#spent.set(part.checksum, (this.#spent.get(part.checksum) ?? 0) + share) >= 1;
  }

  /** Notes that a plan weighs a read of the part, and tells how many have. One that cannot be decoded counts only this plan. */
  weigh({ checksum }: Blob): number {
    if (this.#spent.get(checksum) === Number.NEGATIVE_INFINITY) return 1;
    return this.#weighed.set(checksum, (this.#weighed.get(checksum) ?? 0) + 1);
  }

  /** A part that could not be decoded is not tried again. One that is evicted must earn its place anew. */
  keep(part: Blob, decoded: DecodedPart | undefined): void {
    this.#spent.set(part.checksum, decoded ? 0 : Number.NEGATIVE_INFINITY);
    this.#weighed.set(part.checksum, 0);
    if (decoded) this.#parts.set(part.checksum, decoded, decoded.bytes);
  }
}
