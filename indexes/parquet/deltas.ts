import { sum } from '../../base/collections.ts';
import { Cursor } from './thrift.ts';

let reused = new Uint32Array();
let reusedWide = new Float64Array();

/** Six bytes hold this many bits, wherever in a byte they start. */
const WIDE_BITS = 41;

type Unpack<Values> = (cursor: Cursor, width: number, least: number, into: Values, from: number, to: number) => void;

/** A column in Parquet's DELTA_BINARY_PACKED encoding, without its NULLs. Values must not be negative. */
export class Deltas {
  readonly count: number;
  readonly first: number;
  readonly #bytes: Uint8Array;
  readonly #start: number;
  readonly #miniblocks: number;
  readonly #miniblockSize: number;

  constructor(bytes: Uint8Array, offset: number) {
    const cursor = new Cursor(bytes, offset);
    const blockSize = cursor.unsigned();
    this.#miniblocks = cursor.unsigned();
    this.#miniblockSize = blockSize / this.#miniblocks;
    this.count = cursor.unsigned();
    this.first = cursor.signed();
    this.#bytes = bytes;
    this.#start = cursor.offset;
  }

  /** Whether no value is below the one before it. Each block states its least difference, so nothing is unpacked. */
  isAscending(): boolean {
    const cursor = new Cursor(this.#bytes, this.#start);
    for (let done = 1; done < this.count; done += this.#miniblocks * this.#miniblockSize) {
      if (cursor.signed() < 0) return false;
      const widths = this.#bytes.subarray(cursor.offset, cursor.offset + this.#miniblocks);
      cursor.offset += this.#miniblocks + (sum(widths, (width) => width) * this.#miniblockSize) / 8;
    }
    return true;
  }

  /** The first `wanted` values, or fewer once one is above `highest`. They must be below 2^32, and hold until the next call. */
  decode(wanted: number, highest = Infinity): Uint32Array {
    if (reused.length < this.count) reused = new Uint32Array(this.count);
    return reused.subarray(0, this.#fill(reused.subarray(0, Math.min(wanted, this.count)), highest, unpack));
  }

  /** As `decode`, but slower, and for ascending values below 2^41. */
  decodeWide(wanted: number, highest = Infinity): Float64Array {
    if (reusedWide.length < this.count) reusedWide = new Float64Array(this.count);
    return reusedWide.subarray(
      0,
      this.#fill(reusedWide.subarray(0, Math.min(wanted, this.count)), highest, unpackWide),
    );
  }

  /** Returns how many values it has set. */
  #fill<Values extends Uint32Array | Float64Array>(
    values: Values,
    highest: number,
    unpackSome: Unpack<Values>,
  ): number {
    const cursor = new Cursor(this.#bytes, this.#start);
    values[0] = this.first;
    let done = Math.min(1, values.length);
    while (done < values.length && (values[done - 1] as number) <= highest) {
      const least = cursor.signed();
      const widths = this.#bytes.subarray(cursor.offset, cursor.offset + this.#miniblocks);
      cursor.offset += this.#miniblocks;
      for (let miniblock = 0; miniblock < widths.length && done < values.length; miniblock++) {
        const width = widths[miniblock] as number;
        const end = Math.min(values.length, done + this.#miniblockSize);
        unpackSome(cursor, width, least, values, done, end);
        cursor.offset += (width * this.#miniblockSize) / 8;
        done = end;
      }
    }
    return done;
  }
}

/** Sums wrap round at 2^32. It may read four bytes past the packed ones, where a Parquet file still has its footer. */
function unpack(
  { view, offset }: Cursor,
  width: number,
  least: number,
  into: Uint32Array,
  from: number,
  to: number,
): void {
  const step = least | 0;
  const mask = width >= 32 ? -1 : ~(-1 << width);
  let value = (into[from - 1] as number) | 0;
  for (let index = from, bit = 0; index < to; index++, bit += width) {
    const byte = offset + (bit >>> 3);
    const shift = bit & 7;
    let delta = view.getInt32(byte, true) >>> shift;
    if (shift + width > 32) delta |= view.getUint8(byte + 4) << (32 - shift);
    value = (value + step + (delta & mask)) | 0;
    into[index] = value;
  }
}

function unpackWide(
  { view, offset }: Cursor,
  width: number,
  least: number,
  into: Float64Array,
  from: number,
  to: number,
): void {
  const modulus = 2 ** Math.min(width, WIDE_BITS);
  let value = into[from - 1] as number;
  for (let index = from, bit = 0; index < to; index++, bit += width) {
    const byte = offset + (bit >>> 3);
    const word = view.getUint32(byte, true) + view.getUint16(byte + 4, true) * 2 ** 32;
    value += least + (Math.floor(word / (1 << (bit & 7))) % modulus);
    into[index] = value;
  }
}
