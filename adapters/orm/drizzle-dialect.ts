import {
  type DuckDBTimestampTZValue,
  DuckDBTimestampValue,
  type DuckDBValueConverter,
  DuckDBTypeId as Id,
} from '@duckdb/node-api';
import {
  type DriverValueEncoder,
  is,
  Param,
  Placeholder,
  type QueryTypingsValue,
  type QueryWithTypings,
  type SQL,
} from 'drizzle-orm';
import { PgArray, PgDialect } from 'drizzle-orm/pg-core';
import { isSymbol, tokenize } from '../../sql/tokens.ts';
import { toPlain } from './values.ts';

/** The functions of Drizzle's relational queries, under DuckDB's names. */
const RENAMED = new Map([
  ['json_build_array', 'json_array'],
  ['json_agg', 'list'],
]);

const ARRAY = 'array' as QueryTypingsValue;

function withDuckDBFunctions(sql: string): string {
  if (!sql.includes('json_build_array(')) return sql;
  return tokenize(sql).reduceRight((text, { kind, value, start, end }, index, tokens) => {
    const name = kind === 'word' && isSymbol(tokens[index + 1], '(') && RENAMED.get(value);
    return name ? text.slice(0, start) + name + text.slice(end) : text;
  }, sql);
}

/** Drizzle writes an array as `{"a","b"}`, and DuckDB reads `["a","b"]`. */
function withBrackets(array: string): string {
  return array.replace(/"(?:[^"\\]|\\.)*"|[{}]/gs, (match) => (match === '{' ? '[' : match === '}' ? ']' : match));
}

/** A placeholder's value is encoded when the statement runs, where Drizzle neither asks the dialect nor spares a null. */
function withLateEncoding(param: unknown): unknown {
  if (!is(param, Param) || !is(param.value, Placeholder)) return param;
  const { encoder } = param;
  return new Param(param.value, {
    mapToDriverValue(value: unknown): unknown {
      const encoded = value === null ? null : encoder.mapToDriverValue(value);
      return is(encoder, PgArray) && typeof encoded === 'string' ? withBrackets(encoded) : encoded;
    },
  });
}

/** Drizzle's PostgreSQL dialect, where DuckDB differs from it. */
export class DrizzleDialect extends PgDialect {
  override prepareTyping(encoder: DriverValueEncoder<unknown, unknown>): QueryTypingsValue {
    return is(encoder, PgArray) ? ARRAY : 'none';
  }

  override sqlToQuery(sql: SQL, invokeSource?: 'indexes'): QueryWithTypings {
    const query = super.sqlToQuery(sql, invokeSource);
    const params = query.params.map((value, index) =>
      query.typings?.[index] === ARRAY && typeof value === 'string' ? withBrackets(value) : withLateEncoding(value),
    );
    return { sql: withDuckDBFunctions(query.sql), params };
  }
}

/** Drizzle's columns parse dates from PostgreSQL's text, which also keeps the microseconds for `mode: 'string'`. */
export const toDrizzle: DuckDBValueConverter<unknown> = (value, type, converter) => {
  if (value === null) return null;
  switch (type.typeId) {
    case Id.DATE:
    case Id.TIMESTAMP:
    case Id.TIMESTAMP_S:
    case Id.TIMESTAMP_MS:
    case Id.TIMESTAMP_NS:
    case Id.TIMESTAMP_TZ_NS:
    case Id.INTERVAL:
      return String(value);
    case Id.TIMESTAMP_TZ: {
      const { isFinite: finite, micros } = value as DuckDBTimestampTZValue;
      return finite ? `${new DuckDBTimestampValue(micros)}+00` : String(value);
    }
    default:
      return toPlain(value, type, converter);
  }
};
