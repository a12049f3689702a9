import { types as builtIn } from 'node:util';
import type { DuckDBType, DuckDBValue } from '@duckdb/node-api';
import { foldName } from '../base/quote.ts';
import type { Bound } from '../duckdb/engine.ts';

export type Values = DuckDBValue[] | Record<string, DuckDBValue>;
export type Types = DuckDBType[] | Record<string, DuckDBType | undefined>;

/**
 * Copies a parameter's value, or a list or record of values. The driver copies a value when it is bound, whereas
 * lakeskip reads it later, and twice: to choose the files and to run the statement.
 */
export function copyOfValue<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  // A Buffer's own `slice` shares its memory.
  if (builtIn.isUint8Array(value)) return Uint8Array.prototype.slice.call(value) as T;
  if (Array.isArray(value)) return value.map(copyOfValue) as T;
  // The driver refuses such objects as a Date or a Map, and its message should be about the object that it was given.
  if (Object.prototype.toString.call(value) !== '[object Object]') return value;
  const fields = Object.fromEntries(Object.entries(value).map(([name, field]) => [name, copyOfValue(field)]));
  return Object.setPrototypeOf(fields, Object.getPrototypeOf(value));
}

/** Pairs values with types the way the driver does. */
export function parametersOf(values: Values | undefined, types: Types | undefined): Map<string, Bound> {
  if (Array.isArray(values)) {
    return new Map(
      values.map((value, index) => [
        String(index + 1),
        { value, type: Array.isArray(types) ? types[index] : undefined },
      ]),
    );
  }
  return new Map(
    Object.entries(values ?? {}).map(([name, value]) => [
      foldName(name),
      { value, type: Array.isArray(types) ? undefined : types?.[name] },
    ]),
  );
}
