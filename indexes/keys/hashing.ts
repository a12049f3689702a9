import { createHash } from 'node:crypto';
import { type Codec, codecFor } from './codec.ts';
import { type KeySet, keySet, pointsOf } from './key-set.ts';

/** The codec of hashes, which are keys in their own right. */
export const HASH_CODEC = codecFor('BIGINT') as Codec;

/** The width of the hashes of an index whose tuning names none. */
const NARROW_BITS = 32;
/** At 40 bits, one lookup in a hundred finds a wrong row among 10 billion keys. */
const WIDTHS = [NARROW_BITS, 36, 40];
/** A width is chosen so that at most one of this many hashes is taken, since each further bit is stored for every row. */
const SPARSENESS = 8;

export function hashBits({ bits = NARROW_BITS }: { readonly bits?: number }): number {
  return bits;
}

/** The width for a lake of this many rows, as a tuning. */
export function widthFor(rows: number): { bits?: number } {
  const bits = WIDTHS.find((width) => SPARSENESS * rows <= 2 ** width) ?? Math.max(...WIDTHS);
  return bits === NARROW_BITS ? {} : { bits };
}

/** The first bits of the MD5 of a stored value's text. Any engine can compute it, unlike DuckDB's `hash`. */
export function hashSql(stored: string, bits = NARROW_BITS): string {
  // `md5_number` has the digest's first byte lowest. Turning a few bytes round is quicker than parsing hex digits.
  const bytes = Math.ceil(bits / 8);
  const word = `CAST(md5_number(CAST(${stored} AS VARCHAR)) & ${2 ** (8 * bytes) - 1} AS BIGINT)`;
  const turned = Array.from(
    { length: bytes },
    (_, byte) => `(((${word} >> ${8 * byte}) & 255) << ${8 * (bytes - 1 - byte)})`,
  );
  return `((${turned.join(' | ')}) >> ${8 * bytes - bits})`;
}

export function hashOf(stored: string, bits = NARROW_BITS): bigint {
  return createHash('md5').update(stored).digest().readBigUInt64BE() >> BigInt(64 - bits);
}

/** The hashes of the keys, if they can be listed. */
export function hashKeys(keys: KeySet, codec: Codec, bits: number): KeySet | undefined {
  const hashes = pointsOf(keys)?.map((key) => hashOf(codec.storedOf(key), bits));
  return (
    hashes &&
    keySet(
      hashes.map((hash) => ({ low: hash, high: hash })),
      true,
      keys.nulls,
    )
  );
}
