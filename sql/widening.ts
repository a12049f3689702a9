import { type Expr, UNKNOWN_TYPE } from './ast.ts';
import { integerOf, isOp } from './expr.ts';

/** For each integer type, the bits of its magnitude and the digits of its largest value. */
const INTEGERS = new Map<string, readonly [bits: number, digits: number]>([
  ['TINYINT', [7, 3]],
  ['UTINYINT', [8, 3]],
  ['SMALLINT', [15, 5]],
  ['USMALLINT', [16, 5]],
  ['INTEGER', [31, 10]],
  ['UINTEGER', [32, 10]],
  ['BIGINT', [63, 19]],
  ['UBIGINT', [64, 20]],
  ['HUGEINT', [127, 39]],
]);
const MANTISSAS = new Map([
  ['FLOAT', 24],
  ['DOUBLE', 53],
]);
const SYNONYMS = new Map(
  Object.entries({
    ...{ INT: 'INTEGER', INT4: 'INTEGER', INT8: 'BIGINT', LONG: 'BIGINT', INT2: 'SMALLINT', INT1: 'TINYINT' },
    ...{ REAL: 'FLOAT', FLOAT4: 'FLOAT', FLOAT8: 'DOUBLE', DATETIME: 'TIMESTAMP' },
    ...{ TIMESTAMPTZ: 'TIMESTAMP WITH TIME ZONE', TEXT: 'VARCHAR', STRING: 'VARCHAR', BOOL: 'BOOLEAN' },
  }),
);

/** A cast's target as DESCRIBE would print it, for the common spellings. */
export function canonicalType(written: string): string {
  return SYNONYMS.get(written) ?? written.replace(/^(?:DECIMAL|NUMERIC)\((\d+), ?(\d+)\)$/, 'DECIMAL($1,$2)');
}

export function isIntegerType(type: string): boolean {
  return INTEGERS.has(type);
}

/** The digits before and after the point of an integer or DECIMAL type. */
export function digitsOf(type: string): readonly [whole: number, scale: number] | undefined {
  const [, width, scale] = /^DECIMAL\((\d+),(\d+)\)$/.exec(type) ?? [];
  const [, digits] = INTEGERS.get(type) ?? [];
  return digits ? [digits, 0] : width ? [Number(width) - Number(scale), Number(scale)] : undefined;
}

/** Whether a type is one of the numbers, dates and times whose common types are known here. */
export function mayWiden(type: string): boolean {
  return digitsOf(type) !== undefined || MANTISSAS.has(type) || /^(DATE|TIMESTAMP(_M?S)?)$/.test(type);
}

/** Whether `wide` holds every value of `narrow`, and is the type that DuckDB gives to their union. */
export function widensTo(narrow: string, wide: string): boolean {
  if (narrow === wide) return narrow !== UNKNOWN_TYPE;
  const [bits] = INTEGERS.get(narrow) ?? [];
  const [room] = INTEGERS.get(wide) ?? [];
  if (room) return bits !== undefined && bits < room && (narrow.startsWith('U') || !wide.startsWith('U'));
  const mantissa = MANTISSAS.get(wide);
  if (mantissa) return (bits ?? MANTISSAS.get(narrow) ?? Number.POSITIVE_INFINITY) <= mantissa;
  const [from, to] = [digitsOf(narrow), digitsOf(wide)];
  if (from && to) return from[0] <= to[0] && from[1] <= to[1];
  return wide === 'TIMESTAMP' && /^(DATE|TIMESTAMP_M?S)$/.test(narrow);
}

/** `k::BIGINT = 5` as `k = 5`, where `k` is a narrower integer. An index finds that by its keys. */
export function withoutWidening(atom: Expr): Expr {
  if (!isOp(atom, '=', '<>', '<', '<=', '>', '>=', 'in', 'between', 'is null', 'is not null')) return atom;
  const narrowed = (expr: Expr): Expr => {
    if (expr.kind !== 'cast' || !expr.args[0]) return expr;
    const [inner, type] = [narrowed(expr.args[0]), canonicalType(expr.type)];
    return inner.kind === 'field' && isIntegerType(type) && widensTo(inner.type.sql, type) ? inner : expr;
  };
  const variable = atom.args.filter((arg) => integerOf(arg) === undefined);
  return variable.length === 1 && variable[0]?.kind === 'cast' ? { ...atom, args: atom.args.map(narrowed) } : atom;
}
