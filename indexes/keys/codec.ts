/**
 * A value's place in its column's order. Numbers and times are integers, and anything else is its bytes, one to a
 * character, so that `<` agrees with DuckDB's binary order. No key passes through `number`, `Date` or UTF-16.
 */
export type Key = bigint | string;

/** How one type's values are stored in parts: losslessly, in a type that Parquet keeps and that sorts like them. */
export interface Codec {
  readonly type: string;
  /** `opaque` keys are in no useful order, so a lookup evaluates its clause on all of them. */
  readonly family: 'exact' | 'float' | 'date' | 'timestamp' | 'other' | 'opaque';
  readonly stored: 'BIGINT' | 'VARCHAR';
  /** Whether two values are equal only if their stored forms are. Floats have two zeros and two NaNs, but only those. */
  readonly hashable: boolean;
  /** Key units in one unit of an exact number, or in one second of a timestamp. */
  readonly unit: bigint;
  encode(sql: string): string;
  decode(sql: string): string;
  keyOf(stored: string): Key;
  storedOf(key: Key): string;
}

const INT64_MAX = 2n ** 63n - 1n;
/** The keys of NaN and -NaN, which both sort above infinity. */
export const NAN_KEYS = [INT64_MAX - 1n, INT64_MAX] as const;

type Conversion = Pick<Codec, 'encode' | 'decode'> & Partial<Codec>;

function integerCodec(type: string, family: Codec['family'], conversion: Conversion): Codec {
  return { type, family, stored: 'BIGINT', hashable: true, unit: 1n, keyOf: BigInt, storedOf: String, ...conversion };
}

export function bytesKey(text: string): string {
  return /^[\0-\x7f]*$/.test(text) ? text : Buffer.from(text).toString('latin1');
}

function textOfKey(key: Key): string {
  return Buffer.from(String(key), 'latin1').toString();
}

function textCodec(type: string, family: Codec['family'], conversion: Partial<Codec> = {}): Codec {
  const casts = {
    encode: (sql: string) => `CAST(${sql} AS VARCHAR)`,
    decode: (sql: string) => `CAST(${sql} AS ${type})`,
  };
  return {
    type,
    family,
    stored: 'VARCHAR',
    hashable: true,
    unit: 1n,
    keyOf: bytesKey,
    storedOf: textOfKey,
    ...casts,
    ...conversion,
  };
}

/**
 * An infinity is told by its text, because DuckDB may rewrite a comparison with the indexed expression. On 1.5,
 * `SELECT date_trunc('day', d) = 'infinity' FROM (VALUES (DATE 'infinity')) t(d)` gives false.
 */
function infinite(
  type: string,
  limit: bigint,
  encode: (sql: string) => string,
  decode: (sql: string) => string,
): Conversion {
  const [high, low] = [`CAST('infinity' AS ${type})`, `CAST('-infinity' AS ${type})`];
  return {
    encode: (sql) =>
      `CAST(CASE WHEN isfinite(${sql}) THEN ${encode(sql)} WHEN starts_with(CAST(${sql} AS VARCHAR), '-') THEN -${limit} WHEN isinf(${sql}) THEN ${limit} END AS BIGINT)`,
    decode: (sql) =>
      `CASE ${sql} WHEN ${limit} THEN ${high} WHEN -${limit} THEN ${low} ELSE CAST(${decode(sql)} AS ${type}) END`,
  };
}

function timestampCodec(type: string, epoch: (sql: string) => string, make: string, unit = 1_000_000n): Codec {
  return integerCodec(type, 'timestamp', { ...infinite(type, INT64_MAX, epoch, (sql) => `${make}(${sql})`), unit });
}

/** The bits of a double, with the negative ones turned so that they sort. */
function floatCodec(type: string): Codec {
  const [nan, negativeNan] = NAN_KEYS;
  const bits = (sql: string): string => `CAST(CAST(CAST(${sql} AS DOUBLE) AS BIT) AS BIGINT)`;
  return integerCodec(type, 'float', {
    encode: (sql) =>
      `CASE WHEN isnan(${sql}) THEN ${nan} + CAST(signbit(${sql}) AS BIGINT) WHEN signbit(${sql}) THEN xor(${bits(sql)}, ${INT64_MAX}) ELSE ${bits(sql)} END`,
    decode: (sql) =>
      `CAST(CAST(CAST(CASE WHEN ${sql} = ${negativeNan} THEN -2251799813685248 WHEN ${sql} = ${nan} THEN 9221120237041090560 WHEN ${sql} < 0 THEN xor(${sql}, ${INT64_MAX}) ELSE ${sql} END AS BIT) AS DOUBLE) AS ${type})`,
  });
}

function unscaled(sql: string, to: string): string {
  return `CAST(replace(CAST(${sql} AS VARCHAR), '.', '') AS ${to})`;
}

function rescaled(sql: string, type: string, width: number, scale: number): string {
  const whole = `CAST(${sql} AS DECIMAL(${width}, 0))`;
  return `CAST(${scale === 0 ? whole : `${whole} * CAST('0.${'1'.padStart(scale, '0')}' AS DECIMAL(${scale}, ${scale}))`} AS ${type})`;
}

/** 128-bit numbers as 40 digits: `1` and the number, or `0` and the number plus 2^127. */
function wideCodec(type: string, integer: string, scale?: number): Codec {
  const offset = 2n ** 127n;
  const max = `CAST('${offset - 1n}' AS HUGEINT)`;
  const digits = (sql: string): string => `lpad(CAST(${sql} AS VARCHAR), 39, '0')`;
  return textCodec(type, 'exact', {
    unit: 10n ** BigInt(scale ?? 0),
    encode: (sql) => {
      const whole = scale === undefined ? sql : unscaled(sql, integer);
      return integer === 'UHUGEINT'
        ? `'1' || ${digits(whole)}`
        : `CASE WHEN ${whole} < 0 THEN '0' || ${digits(`${whole} & ${max}`)} ELSE '1' || ${digits(whole)} END`;
    },
    decode: (sql) => {
      const number = `CAST(substr(${sql}, 2) AS ${integer})`;
      const whole =
        integer === 'UHUGEINT'
          ? number
          : `CASE WHEN starts_with(${sql}, '0') THEN xor(xor(${number}, ${max}), -1) ELSE ${number} END`;
      return scale === undefined ? whole : rescaled(whole, type, 38, scale);
    },
    keyOf: (stored) => BigInt(stored.slice(1)) - (stored.startsWith('0') ? offset : 0n),
    storedOf: (key) => {
      const number = BigInt(key) < -offset ? -offset : BigInt(key);
      return (number < 0n ? '0' : '1') + String(number < 0n ? number + offset : number).padStart(39, '0');
    },
  });
}

function decimalCodec(type: string, width: number, scale: number): Codec {
  if (width > 18) return wideCodec(type, 'HUGEINT', scale);
  return integerCodec(type, 'exact', {
    unit: 10n ** BigInt(scale),
    encode: (sql) =>
      width + scale <= 18 && scale < 10 ? `CAST(${sql} * ${10 ** scale} AS BIGINT)` : unscaled(sql, 'BIGINT'),
    decode: (sql) => rescaled(sql, type, 18, scale),
  });
}

const ENUM = /^ENUM\('(?:[^']|'')*'(?:, '(?:[^']|'')*')*\)$/;

/** Nothing for a type that is not indexed. The type's text is checked here, and only then appears in SQL. */
export function codecFor(type: string): Codec | undefined {
  const casts = {
    encode: (sql: string) => `CAST(${sql} AS BIGINT)`,
    decode: (sql: string) => `CAST(${sql} AS ${type})`,
  };
  const decimal = /^DECIMAL\((\d+),(\d+)\)$/.exec(type);
  if (decimal) return decimalCodec(type, Number(decimal[1]), Number(decimal[2]));
  if (/^(U?(TINYINT|SMALLINT|INTEGER)|BIGINT)$/.test(type)) return integerCodec(type, 'exact', casts);
  if (type.length < 10_000 && ENUM.test(type)) return textCodec(type, 'opaque');
  switch (type) {
    case 'BOOLEAN':
      return integerCodec(type, 'other', casts);
    case 'UBIGINT':
      return integerCodec(type, 'exact', {
        encode: (sql) => `CAST(CAST(${sql} AS HUGEINT) - ${2n ** 63n} AS BIGINT)`,
        decode: (sql) => `CAST(CAST(${sql} AS HUGEINT) + ${2n ** 63n} AS UBIGINT)`,
        keyOf: (stored) => BigInt(stored) + 2n ** 63n,
        storedOf: (key) => String(BigInt(key) - 2n ** 63n),
      });
    case 'HUGEINT':
    case 'UHUGEINT':
      return wideCodec(type, type);
    case 'FLOAT':
    case 'DOUBLE':
      return floatCodec(type);
    case 'DATE':
      return integerCodec(
        type,
        'date',
        infinite(
          type,
          2n ** 31n - 1n,
          (sql) => `${sql} - DATE '1970-01-01'`,
          (sql) => `DATE '1970-01-01' + CAST(${sql} AS INTEGER)`,
        ),
      );
    case 'TIME':
      return integerCodec(type, 'other', {
        encode: (sql) => `epoch_us(${sql})`,
        decode: (sql) =>
          `CASE WHEN ${sql} = 86400000000 THEN TIME '24:00:00' ELSE TIME '00:00:00' + to_microseconds(${sql}) END`,
      });
    case 'TIMESTAMP':
    case 'TIMESTAMP_S':
    case 'TIMESTAMP_MS':
      return timestampCodec(type, (sql) => `epoch_us(CAST(${sql} AS TIMESTAMP))`, 'make_timestamp');
    case 'TIMESTAMP_NS':
      return timestampCodec(type, (sql) => `epoch_ns(${sql})`, 'make_timestamp_ns', 1_000_000_000n);
    case 'TIMESTAMP WITH TIME ZONE':
      return timestampCodec(type, (sql) => `epoch_us(${sql})`, 'make_timestamptz');
    case 'VARCHAR':
      return textCodec(type, 'other', { encode: (sql) => sql, decode: (sql) => sql });
    case 'UUID':
    case 'TIME_NS':
      return textCodec(type, 'other');
    case 'BLOB':
      return textCodec(type, 'other', { encode: (sql) => `hex(${sql})`, decode: (sql) => `unhex(${sql})` });
    case 'BIT':
    case 'BIGNUM':
    case 'TIME WITH TIME ZONE':
      return textCodec(type, 'opaque');
    case 'JSON':
    case 'TIMESTAMPTZ_NS':
      return textCodec(type, 'opaque', { hashable: false });
    case 'INTERVAL':
      return textCodec(type, 'opaque', {
        hashable: false,
        encode: (sql) =>
          `(datepart('year', ${sql}) * 12 + datepart('month', ${sql})) || ' ' || datepart('day', ${sql}) || ' ' || ((datepart('hour', ${sql}) * 60 + datepart('minute', ${sql})) * 60000000 + datepart('microsecond', ${sql}))`,
        decode: (sql) => {
          const [months, days, micros] = ['INTEGER', 'INTEGER', 'BIGINT'].map(
            (part, index) => `CAST(split_part(${sql}, ' ', ${index + 1}) AS ${part})`,
          );
          return `(to_months(${months}) + to_days(${days}) + to_microseconds(${micros}))`;
        },
      });
    default:
      return undefined;
  }
}
