import { type Codec, type Key, NAN_KEYS } from './codec.ts';

/** The keys that may compare equal to a constant. Lower keys compare below it, and higher ones above. */
export interface Bracket {
  readonly low: Key;
  readonly high: Key;
  /** All of them do compare equal. */
  readonly exact: boolean;
}

/** `null` is a NULL constant. `undefined` means that the comparison is not provably in the column's own order. */
export type Brackets = readonly (Bracket | null)[] | undefined;

export interface Converted {
  readonly type: string;
  /** The constant cast to the column's type: `null` for NULL, and nothing if the cast fails. */
  readonly key: Key | null | undefined;
  readonly lossless: boolean;
}

/** `isList` says that the constants are the items of a list, which DuckDB casts by other rules. */
export function bracketsOf(codec: Codec, converted: readonly Converted[], isList = false): Brackets {
  const types = [...new Set(converted.filter(({ type }) => type !== '"NULL"').map(({ type }) => type))];
  const foreign = types.filter((type) => type !== codec.type && type !== 'VARCHAR');
  // Among other types, a string is cast to whichever type wins, and no longer to the column's.
  if (foreign.length > 0 && types.includes('VARCHAR')) return undefined;
  const brackets: (Bracket | null)[] = [];
  for (const { key, lossless } of converted) {
    const slack =
      key === null || key === undefined || foreign.length === 0
        ? 0n
        : slackOf(codec, foreign, key, lossless && (codec.family !== 'float' || types.length === 1), isList);
    if (key === undefined || slack === undefined) return undefined;
    brackets.push(key === null ? null : widen(codec, key, slack));
  }
  return brackets;
}

function widen(codec: Codec, key: Key, slack: bigint): Bracket {
  if (typeof key === 'string') return { low: key, high: key, exact: true };
  const twins =
    codec.family !== 'float'
      ? undefined
      : key >= NAN_KEYS[0]
        ? NAN_KEYS
        : key === 0n || key === -1n
          ? ([-1n, 0n] as const)
          : undefined;
  const [low, high] = twins ?? [key, key];
  return { low: low - slack, high: high + slack, exact: slack === 0n };
}

const EXACT_NUMBER = /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT|DECIMAL\(.*\))$/;
const ANY_NUMBER = /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|DECIMAL\(.*\)|FLOAT|DOUBLE)$/;
const INSTANT = /^(DATE|TIMESTAMP(_[MN]?S| WITH TIME ZONE)?)$/;
const SMALLEST_NORMAL_FLOAT = 898n << 52n;
const MAX_DECIMAL_WIDTH = 38;
const ZONED = 'TIMESTAMP WITH TIME ZONE';

/** How far the rounding of a comparison in another type can reach, in keys. */
function slackOf(
  codec: Codec,
  types: readonly string[],
  key: Key,
  lossless: boolean,
  isList: boolean,
): bigint | undefined {
  const all = (pattern: RegExp): boolean => types.every((type) => pattern.test(type));
  if (typeof key === 'string') return undefined;
  if (codec.family === 'float' && all(ANY_NUMBER)) {
    if (lossless || (codec.type === 'DOUBLE' && !types.includes('FLOAT'))) return 0n;
    // A few steps of a FLOAT. Below its normal range, one step spans any number of keys.
    return (key < 0n ? -key : key) < SMALLEST_NORMAL_FLOAT ? 2n * SMALLEST_NORMAL_FLOAT : 1n << 31n;
  }
  if (codec.family === 'exact' && all(ANY_NUMBER)) {
    // Mixed with a 128-bit integer, two exact types may meet as DOUBLE.
    const isWide = codec.type.includes('HUGE')
      ? !all(/INT/) || codec.type === 'UHUGEINT'
      : types.includes('HUGEINT') && codec.type.startsWith('DECIMAL');
    const dropped = droppedDecimals(codec.type, types);
    const step = 10n ** BigInt(dropped);
    if (all(EXACT_NUMBER) && !isWide) return lossless && dropped === 0 ? 0n : step;
    return step + ((key < 0n ? -key : key) >> (types.includes('FLOAT') ? 20n : 48n));
  }
  if (codec.family === 'date' && all(INSTANT)) return 2n;
  if (codec.family === 'timestamp' && all(INSTANT)) {
    const isWidened =
      types.length === 1 && /^TIMESTAMP( WITH TIME ZONE)?$/.test(codec.type) && all(/^(DATE|TIMESTAMP)$/);
    // ANY gives a time without a zone UTC, where a comparison gives it the session's.
    if (isWidened && !(isList && codec.type === ZONED)) return 0n;
    return codec.unit * (codec.type === ZONED || types.includes(ZONED) ? 2n * 86_400n : 1n);
  }
  return undefined;
}

/** Where two decimal types together need over 38 digits, a list or a subquery rounds away the last decimals of both. */
function droppedDecimals(column: string, constants: readonly string[]): number {
  const shapeOf = (type: string): number[] => /^DECIMAL\((\d+),(\d+)\)$/.exec(type)?.slice(1).map(Number) ?? [];
  const [, decimals = 0] = shapeOf(column);
  const whole = Math.max(...constants.map(shapeOf).map(([width = 0, scale = 0]) => width - scale));
  return Math.max(0, whole + decimals - MAX_DECIMAL_WIDTH);
}
