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

/** How an index hashes its keys. With `mixed`, they are integers, and arithmetic takes the place of MD5. */
export interface Hashing {
  readonly bits?: number;
  readonly mixed?: number;
}

export function hashBits({ bits = NARROW_BITS }: Hashing): number {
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

const MIXED_BITS = 40;
/**
 * A key is cut into three pieces, so that the sum of their products stays below 2^63: SQL has no multiplication that
 * wraps round. The factors are the first 40 binary places of the square roots of 2, 3 and 5, made odd.
 */
const PIECES = [
  { shift: 0, width: 21, factor: 455432628211 },
  { shift: 21, width: 21, factor: 804898375045 },
  { shift: 42, width: 22, factor: 259559486207 },
];

/** A multiplicative hash of a BIGINT, which takes a tenth of the time of MD5. Spark spells only `shiftRight` otherwise. */
export function mixSql(
  stored: string,
  bits: number,
  shiftRight = (sql: string, by: number) => `(${sql} >> ${by})`,
): string {
  const products = PIECES.map(
    ({ shift, width, factor }) => `(${shiftRight(`CAST(${stored} AS BIGINT)`, shift)} & ${2 ** width - 1}) * ${factor}`,
  );
  return shiftRight(`((${products.join(' + ')}) & ${2 ** MIXED_BITS - 1})`, MIXED_BITS - bits);
}

function mixOf(stored: string, bits: number): bigint {
  const total = PIECES.reduce(
    (sum, { shift, width, factor }) => sum + BigInt.asUintN(width, BigInt(stored) >> BigInt(shift)) * BigInt(factor),
    0n,
  );
  return BigInt.asUintN(MIXED_BITS, total) >> BigInt(MIXED_BITS - bits);
}

/** The hashes of the keys, if they can be listed. */
export function hashKeys(keys: KeySet, codec: Codec, hashing: Hashing): KeySet | undefined {
  const hashes = pointsOf(keys)?.map((key) => (hashing.mixed ? mixOf : hashOf)(codec.storedOf(key), hashBits(hashing)));
  return (
    hashes &&
    keySet(
      hashes.map((hash) => ({ low: hash, high: hash })),
      true,
      keys.nulls,
    )
  );
}
