import type { Codec, Key } from './codec.ts';
import { type Interval, type KeySet, keySet } from './key-set.ts';

// A column's type may differ between files, or change as files come and go. An index keeps the type that it was built
// with, so the keys that a filter wants are carried over into that type. The result is always a superset: DuckDB's
// casts round or cut, and it may convert the filter's constant rather than the column.

/** Every key but NULL, where the order of one type says nothing about the other. */
const EVERY_VALUE: readonly Interval[] = [{}];
const INT64_MAX = 2n ** 63n - 1n;
/** How many keys, which are microseconds, lie between two values of a coarse timestamp. */
const TICKS: Readonly<Record<string, bigint>> = { TIMESTAMP_S: 1_000_000n, TIMESTAMP_MS: 1_000n };

/** The stored keys whose values may have one of the wanted keys once they are converted. A NULL stays a NULL. */
export function driftKeys(wanted: KeySet, now: Codec, stored: Codec): KeySet {
  const convert = converterFor(now, stored);
  const intervals = convert ? wanted.intervals.flatMap(convert) : EVERY_VALUE;
  return keySet(intervals, true, wanted.nulls);
}

/** Whether the new type holds each stored value as it is, so that a lookup keeps no more than a new index would. */
export function isWidening(now: Codec, stored: Codec): boolean {
  if (stored.family === 'exact') return now.family === 'float' || (now.family === 'exact' && now.unit >= stored.unit);
  return stored.type === 'FLOAT' && now.type === 'DOUBLE';
}

function converterFor(now: Codec, stored: Codec): ((interval: Interval) => readonly Interval[]) | undefined {
  const isNumber = ({ family }: Codec): boolean => family === 'exact' || family === 'float';
  if (now.family === 'exact' && stored.family === 'exact') return (interval) => [rescaled(interval, now, stored)];
  if (isNumber(now) && isNumber(stored)) return (interval) => [throughDoubles(interval, now, stored)];
  const haveSameZone = /ZONE/.test(now.type) === /ZONE/.test(stored.type);
  if (now.family === 'timestamp' && stored.family === 'timestamp' && haveSameZone)
    return (interval) => [retimed(interval, now, stored)];
  if (now.type === 'VARCHAR' && stored.family === 'exact' && stored.unit === 1n)
    return (interval) => spelledIntegers(interval, stored);
  return undefined;
}

function floorDivide(a: bigint, b: bigint): bigint {
  return a / b - (a % b < 0n ? 1n : 0n);
}

function ceilDivide(a: bigint, b: bigint): bigint {
  return -floorDivide(-a, b);
}

/** A key beyond what the codec can store would not be a valid constant. */
function clamped(key: bigint, { stored, type }: Codec): bigint {
  const bits = stored === 'BIGINT' ? 64n : 128n;
  const least = /^U(BIG|HUGE)INT$/.test(type) ? 0n : -(2n ** (bits - 1n));
  const most = least + 2n ** bits - 1n;
  return key < least ? least : key > most ? most : key;
}

function mapEnds({ low, high }: Interval, map: (key: bigint, side: -1 | 1) => Key | undefined): Interval {
  return {
    low: low === undefined ? undefined : map(BigInt(low), -1),
    high: high === undefined ? undefined : map(BigInt(high), 1),
  };
}

/** With fewer decimal places, a key stands for all values up to its neighbours: `v > 6` is `v >= 7`, and may find 6.1. */
function rescaled(interval: Interval, now: Codec, stored: Codec): Interval {
  return mapEnds(interval, (key, side) => {
    const margin = now.unit < stored.unit ? BigInt(side) : 0n;
    return clamped((side < 0 ? floorDivide : ceilDivide)((key + margin) * stored.unit, now.unit) - margin, stored);
  });
}

/** A cast to a coarser timestamp rounds on DuckDB 2.0, and cuts towards 1970 on 1.5. So a whole tick is allowed for. */
function retimed(interval: Interval, now: Codec, stored: Codec): Interval {
  const [tickNow, tickStored] = [TICKS[now.type] ?? 1n, TICKS[stored.type] ?? 1n];
  const margin = tickNow * stored.unit > tickStored * now.unit ? tickNow : 0n;
  return mapEnds(interval, (key, side) => {
    if (key * BigInt(side) >= INT64_MAX - 1n) return undefined;
    const ticks = (side < 0 ? floorDivide : ceilDivide)(
      (key + margin * BigInt(side)) * stored.unit,
      now.unit * tickStored,
    );
    const moved = ticks * tickStored;
    return moved > INT64_MAX ? INT64_MAX : moved < -INT64_MAX ? -INT64_MAX : moved;
  });
}

const bits = new DataView(new ArrayBuffer(8));

/** A float's key is its bits, with those of a negative one turned. Keys beyond an infinity count as that infinity. */
function doubleOf(key: bigint): number {
  bits.setBigInt64(0, BigInt.asIntN(64, key < 0n ? key ^ INT64_MAX : key));
  const value = bits.getFloat64(0);
  return Number.isNaN(value) ? (key < 0n ? -Infinity : Infinity) : value;
}

function keyOfDouble(value: number): bigint {
  bits.setFloat64(0, value);
  const key = bits.getBigInt64(0);
  return key < 0n ? key ^ INT64_MAX : key;
}

function throughDoubles(interval: Interval, now: Codec, stored: Codec): Interval {
  const precision = now.type === 'FLOAT' || stored.type === 'FLOAT' ? 2 ** -22 : 2 ** -50;
  const [unitNow, unitStored] = [Number(now.unit), Number(stored.unit)];
  return mapEnds(interval, (key, side) => {
    const value = now.family === 'float' ? doubleOf(key) : (Number(key) + side) / unitNow;
    // A small integer's neighbour is known exactly, and is the first value that it does not stand for.
    if (now.family === 'exact' && unitNow === 1 && Math.abs(value) < 2 ** 22) return keyOfDouble(value) - BigInt(side);
    // Infinity is followed by NaN, and a FLOAT's infinity may stand for any large double.
    if (!Number.isFinite(value)) return value * side > 0 ? undefined : extremeOf(stored, value);
    // Small integers are converted without error, and must stay single keys for an index of hashes.
    const isExact = stored.family === 'exact' && stored.unit === 1n && Math.abs(value) < 1 / precision;
    const widened = isExact ? value : value + side * (Math.abs(value) * precision + 1e-37);
    if (stored.family === 'float') return keyOfDouble(widened);
    const whole = (side < 0 ? Math.floor : Math.ceil)(widened * unitStored);
    return Number.isFinite(whole) ? clamped(BigInt(whole), stored) : extremeOf(stored, whole);
  });
}

/** A key, on the side of this sign, that every value which could convert to an infinity has reached. */
function extremeOf(stored: Codec, sign: number): bigint {
  const large = Math.sign(sign) * 1e38;
  return stored.family === 'float' ? keyOfDouble(large) : clamped(BigInt(large), stored);
}

/** A text that is an integer was indexed as that integer, and one that is nothing like a number was not indexed at all. */
function spelledIntegers({ low, high }: Interval, stored: Codec): readonly Interval[] {
  if (typeof low !== 'string' || low !== high) return EVERY_VALUE;
  if (/^-?\d{1,38}$/.test(low)) return [{ low: clamped(BigInt(low), stored), high: clamped(BigInt(low), stored) }];
  return /^[a-zA-Z]/.test(low) && !/^(true|false)$/i.test(low) ? [] : EVERY_VALUE;
}
