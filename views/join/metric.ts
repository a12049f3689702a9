/**
 * How one dimension's values become coordinates. Integers, decimals and times become whole numbers, so that a point
 * on the edge of a shape is inside it exactly; only floating-point dimensions are compared in floating point.
 */
export interface Metric {
  readonly kind: 'real' | 'fixed' | 'days' | 'micros' | 'nanos';
  /** For `fixed`: the digits before and after the point. */
  readonly digits: number;
  readonly scale: number;
}

const INTEGER_DIGITS: Readonly<Record<string, number>> = {
  TINYINT: 3,
  UTINYINT: 3,
  SMALLINT: 5,
  USMALLINT: 5,
  INTEGER: 10,
  UINTEGER: 10,
  BIGINT: 18,
  UBIGINT: 20,
  HUGEINT: 38,
};

/** The kinds of number, then the kinds of time. Of two numbers or two times, the later kind can hold both. */
const KINDS = ['fixed', 'real', 'days', 'micros', 'nanos'] as const;

export function metricOf(type: string): Metric | undefined {
  const decimal = /^DECIMAL\((\d+), ?(\d+)\)$/.exec(type);
  if (decimal) return { kind: 'fixed', digits: Number(decimal[1]) - Number(decimal[2]), scale: Number(decimal[2]) };
  const digits = INTEGER_DIGITS[type];
  if (digits) return { kind: 'fixed', digits, scale: 0 };
  const other = (kind: Metric['kind']): Metric => ({ kind, digits: 0, scale: 0 });
  if (type === 'FLOAT' || type === 'DOUBLE') return other('real');
  if (type === 'DATE') return other('days');
  if (type === 'TIMESTAMP_NS') return other('nanos');
  return /^(TIME|TIMESTAMP(_S|_MS| WITH TIME ZONE)?)$/.test(type) ? other('micros') : undefined;
}

export function isTime({ kind }: Metric): boolean {
  return kind !== 'real' && kind !== 'fixed';
}

export function isExact({ kind }: Metric): boolean {
  return kind !== 'real';
}

/** A metric that can hold the values of both. The two must both be times, or both be numbers. */
export function commonMetric(a: Metric, b: Metric): Metric {
  const kind = KINDS.indexOf(a.kind) > KINDS.indexOf(b.kind) ? a.kind : b.kind;
  return { kind, digits: Math.max(a.digits, b.digits), scale: kind === 'fixed' ? Math.max(a.scale, b.scale) : 0 };
}

/** How many coordinate units make one unit of position, which is 1 for a number and a second for a time. */
export function unitsOf({ kind, scale }: Metric): number {
  return { real: 1, fixed: 10 ** scale, days: 1 / 86_400, micros: 1e6, nanos: 1e9 }[kind];
}

/** A value's coordinate. An infinite time has none. */
export function coordinateSql({ kind, digits, scale }: Metric, value: string): string {
  if (kind === 'real') return `CAST(${value} AS DOUBLE)`;
  if (kind === 'days') return `(epoch_ms(${value}) // 86400000)`;
  if (kind === 'micros') return `epoch_us(${value})`;
  if (kind === 'nanos') return `epoch_ns(${value})`;
  if (scale === 0) return `CAST(${value} AS ${digits <= 18 ? 'BIGINT' : 'HUGEINT'})`;
  // A double holds 15 digits exactly, and is much faster than 128-bit arithmetic.
  if (digits + scale <= 15) return `CAST(CAST(${value} AS DOUBLE) * 1e${scale} AS BIGINT)`;
  return `CAST(CAST(${value} AS DECIMAL(38, ${scale})) * ${10n ** BigInt(scale)} AS HUGEINT)`;
}

/** A value's approximate place as a double, in seconds for a time. Chunks are laid out by it. */
export function positionSql(metric: Metric, value: string): string {
  return isTime(metric) ? `epoch(${value})` : `CAST(${value} AS DOUBLE)`;
}

export function doubleSql(value: number): string {
  return `(${value.toExponential()})`;
}

export function literalSql(metric: Metric, value: number): string {
  return isExact(metric) ? `(${BigInt(value)})` : doubleSql(value);
}
