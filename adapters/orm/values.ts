import { randomUUID } from 'node:crypto';
import { types } from 'node:util';
import * as duckdb from '@duckdb/node-api';
import { type DuckDBType, type DuckDBValue, type DuckDBValueConverter, DuckDBTypeId as Id } from '@duckdb/node-api';
import { at, LakeskipError, messageOf } from '../../base/errors.ts';
import type { Bound } from '../../duckdb/engine.ts';

/** Each holds the values of those before it, if DOUBLE only roughly. */
const NUMBER_TYPES: readonly DuckDBType[] = [duckdb.INTEGER, duckdb.BIGINT, duckdb.HUGEINT, duckdb.DOUBLE];

/** The driver binds every bigint as HUGEINT, which would have DuckDB cast the column instead. */
function integer(value: bigint): Bound {
  if (BigInt.asIntN(64, value) === value) return { value, type: duckdb.BIGINT };
  if (BigInt.asIntN(128, value) === value) return { value, type: duckdb.HUGEINT };
  return { value, type: BigInt.asUintN(128, value) === value ? duckdb.UHUGEINT : duckdb.BIGNUM };
}

/** The type that holds the values of both. */
function common(first: DuckDBType, second: DuckDBType): DuckDBType {
  if (first.typeId === Id.SQLNULL) return second;
  if (second.typeId === Id.SQLNULL) return first;
  if (first.typeId === Id.LIST && second.typeId === Id.LIST)
    return duckdb.LIST(common(first.valueType, second.valueType));
  const ranks = [first, second].map((type) => NUMBER_TYPES.indexOf(type));
  if (!ranks.includes(-1)) return at(NUMBER_TYPES, Math.max(...ranks));
  if (String(first) === String(second)) return first;
  throw new LakeskipError('bad-input', `An array parameter mixes ${first} and ${second}.`);
}

function widen(value: DuckDBValue, type: DuckDBType): DuckDBValue {
  if (value instanceof duckdb.DuckDBListValue && type.typeId === Id.LIST) {
    return duckdb.listValue(value.items.map((item) => widen(item, type.valueType)));
  }
  if (typeof value !== 'number' && typeof value !== 'bigint') return value;
  return type === duckdb.INTEGER || type === duckdb.DOUBLE ? Number(value) : BigInt(value);
}

/** The items of a list share a type, which the driver would take from the first alone. */
function list(items: readonly unknown[]): Bound {
  const bound = Array.from(items, toBound);
  const given = bound.flatMap(({ type }) => type ?? []);
  const value = duckdb.listValue(bound.map(({ value }) => value));
  // The driver's own values carry their types.
  if (given.length === 0 && value.items.some((item) => item !== null)) {
    if (value.items[0] !== null) return { value };
    throw new LakeskipError(
      'bad-input',
      "An array of the driver's values takes its type from the first, so it cannot start with null.",
    );
  }
  const type = duckdb.LIST(given.reduce(common, duckdb.SQLNULL));
  return { value: widen(value, type), type };
}

/** A JavaScript value as a DuckDB parameter; docs/orms.md has the table. */
export function toBound(value: unknown): Bound {
  if (value === null) return { value };
  if (typeof value === 'string') return { value, type: duckdb.VARCHAR };
  if (typeof value === 'boolean') return { value, type: duckdb.BOOLEAN };
  if (typeof value === 'bigint') return integer(value);
  if (typeof value === 'number') {
    if (!Number.isSafeInteger(value)) return { value, type: duckdb.DOUBLE };
    return value === (value | 0) ? { value, type: duckdb.INTEGER } : integer(BigInt(value));
  }
  if (typeof value !== 'object') throw new LakeskipError('bad-input', `A parameter cannot be ${String(value)}.`);
  if (types.isDate(value)) {
    if (Number.isNaN(value.getTime())) throw new LakeskipError('bad-input', 'A parameter is an invalid Date.');
    // Text takes the type of what it meets. A typed timestamp would shift by the session's zone against the other kind.
    return toBound(value.toISOString().replace(/^\+/, ''));
  }
  if (types.isUint8Array(value)) return { value: duckdb.blobValue(value), type: duckdb.BLOB };
  if (Array.isArray(value)) return list(value);
  if (isDriverValue(value)) return { value: value as DuckDBValue };
  return toBound(jsonText(value));
}

function isDriverValue(value: object): boolean {
  return /^DuckDB\w+Value$/.test(value.constructor?.name);
}

/** `JSON.stringify` refuses a bigint, so each goes through it as marked text, and comes out as its digits. */
function jsonText(value: object): string | undefined {
  const mark = randomUUID();
  try {
    const text: string | undefined = JSON.stringify(value, (_, item: unknown) =>
      typeof item === 'bigint' ? `${mark}${item}${mark}` : item,
    );
    return text?.replaceAll(`"${mark}`, '').replaceAll(`${mark}"`, '');
  } catch (cause) {
    throw new LakeskipError('bad-input', `A parameter cannot be written as JSON: ${messageOf(cause)}`, { cause });
  }
}

/** Parameters as they are now. A statement waits for its turn, and meanwhile the caller may reuse a buffer or an array. */
export function copyParameters(parameters: readonly unknown[]): unknown[] {
  return Array.from(parameters, (value) => copy(value, [], false));
}

function copy(value: unknown, above: readonly object[], isInDriverValue: boolean): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (above.includes(value)) throw new LakeskipError('bad-input', 'A parameter contains itself.');
  if (types.isDate(value)) return new Date(value.getTime());
  if (types.isUint8Array(value)) return Buffer.from(value);
  const path = [...above, value];
  if (Array.isArray(value)) return Array.from(value, (item) => copy(item, path, isInDriverValue));
  if (!isInDriverValue && !isDriverValue(value)) return jsonText(value);
  const fields = Object.entries(value).map(([name, field]) => [name, copy(field, path, true)]);
  return Object.setPrototypeOf(Object.fromEntries(fields), Object.getPrototypeOf(value));
}

/** The driver's own conversion, but exact for decimals and readable for times of day and bits. */
export const toPlain: DuckDBValueConverter<unknown> = (value, type, converter) => {
  if (value === null) return null;
  switch (type.typeId) {
    case Id.DECIMAL:
    case Id.TIME:
    case Id.TIME_NS:
    case Id.TIME_TZ:
    case Id.BIT:
      return String(value);
    case Id.BLOB:
      return Buffer.from((value as duckdb.DuckDBBlobValue).bytes);
    default:
      return duckdb.JSDuckDBValueConverter(value, type, converter as DuckDBValueConverter<duckdb.JS>);
  }
};
