import { groupBy } from '../../base/collections.ts';
import { at, LakeskipError } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import type { IndexSpec } from '../../indexes/build/job.ts';
import { hashBits, mixSql } from '../../indexes/keys/hashing.ts';
import { KINDS } from '../../indexes/kinds/index.ts';
import type { SparkRecipe } from '../../indexes/kinds/kind.ts';
import { parseType } from '../../sql/data-type.ts';
import { EACH } from '../../sql/element-fields.ts';
import { sparkName, sparkType } from '../dialect.ts';

/** Times are read as plain counts since 1970, which no time zone or calendar touches. */
const READ_AS: Readonly<Record<string, string>> = {
  TIMESTAMP: 'TIMESTAMP_LTZ',
  TIMESTAMP_MS: 'TIMESTAMP_LTZ',
  TIMESTAMP_NS: 'BIGINT',
};
const INT64_MAX = 2n ** 63n - 1n;
const HALF = 10n ** 19n;

function readType({ type }: IndexSpec): string | undefined {
  return READ_AS[type] ?? sparkType(parseType(type));
}

export function refusal({ column }: Pick<IndexSpec, 'column'>, why: string): LakeskipError {
  return new LakeskipError('bad-input', `Spark cannot index ${column}: ${why}. Use the engine duckdb`);
}

/** How Spark builds this index. It throws if the kind is one that Spark cannot build. */
export function recipeOf(spec: IndexSpec): SparkRecipe {
  const { spark } = KINDS[spec.kind];
  if ('refusal' in spark) throw refusal(spec, spark.refusal);
  return spark;
}

/** Throws unless Spark computes exactly the keys that DuckDB does. */
export function requirePortable(spec: IndexSpec): void {
  if (!spec.isField) throw refusal(spec, "it is an expression, and Spark's functions differ from DuckDB's");
  recipeOf(spec);
  if (!readType(spec)) throw refusal(spec, `Spark and DuckDB do not read or order the type ${spec.type} alike`);
}

/**
 * The batch's indexes, and after them each included column as if it had an index of its own. So Spark reads, encodes
 * and checks all values in one way. `first` is the place of each index's first included column.
 */
export function stagedSpecs(specs: readonly IndexSpec[]): { all: IndexSpec[]; first: number[] } {
  const all = [...specs];
  const first = specs.map((spec) => {
    const own = spec.includedValues.map(({ name, codec, value }): IndexSpec => {
      const { type } = codec;
      return { ...spec, column: name, isField: true, inputs: [{ path: [name], type }], type, codec, value };
    });
    return all.push(...own) - own.length;
  });
  return { all, first };
}

/** The steps from a row to each indexed value. The last step into a plain list is not stored. */
function stepsOf({ inputs, element }: IndexSpec): readonly string[] {
  const { path } = at(inputs, 0);
  return element && !path.includes(EACH) ? [...path, EACH] : path;
}

/** Only the indexed fields, so that the others may have types that Spark cannot read. */
export function readSchema(specs: readonly IndexSpec[]): string {
  const typeOf = (some: readonly IndexSpec[], depth: number): string | undefined => {
    const step = stepsOf(at(some, 0))[depth];
    if (step === undefined) return readType(at(some, 0));
    return step === EACH ? `ARRAY<${typeOf(some, depth + 1)}>` : `STRUCT<${membersOf(some, depth, ':')}>`;
  };
  const membersOf = (some: readonly IndexSpec[], depth: number, separator: string): string => {
    const nameOf = (spec: IndexSpec): string => at(stepsOf(spec), depth);
    return [...groupBy(some, (spec) => foldName(nameOf(spec))).values()]
      .map((below) => `${sparkName(nameOf(at(below, 0)))}${separator} ${typeOf(below, depth + 1)}`)
      .join(', ');
  };
  // A segment can have no index, and still counts its rows.
  return membersOf(specs, 0, '') || '__nothing INTEGER';
}

/** Spark SQL for what `stagedValue` is in DuckDB. */
export function stagedKey(spec: IndexSpec): string {
  const isHashed = recipeOf(spec).stagesHashes(spec.tuning);
  const hash = spec.tuning.mixed ? mixKey : hashKey;
  const keyAt = (sql: string, [step, ...rest]: readonly string[]): string => {
    if (step === undefined) return isHashed ? hash(encode(spec, sql), hashBits(spec.tuning)) : encode(spec, sql);
    if (step !== EACH) return keyAt(`${sql}.${sparkName(step)}`, rest);
    const element = `element${rest.length}`;
    const list = `transform(${sql}, ${element} -> ${keyAt(element, rest)})`;
    // Spark's `flatten` gives NULL if any of the lists is NULL, whereas DuckDB's passes over it.
    return rest.includes(EACH) ? `flatten(array_compact(${list}))` : list;
  };
  return keyAt('data', stepsOf(spec));
}

function mixKey(stored: string, bits: number): string {
  return mixSql(stored, bits, (sql, by) => `shiftright(${sql}, ${by})`);
}

/** Spark SQL for `hashSql`. */
export function hashKey(stored: string, bits: number): string {
  const digits = Math.ceil(bits / 4);
  return `shiftright(CAST(conv(left(md5(CAST(${stored} AS STRING)), ${digits}), 16, 10) AS BIGINT), ${4 * digits - bits})`;
}

/** Spark SQL for `Codec.encode`. Parquet holds an infinite time as the very number that is its key. */
function encode({ type, codec }: IndexSpec, sql: string): string {
  if (type === 'VARCHAR') return sql;
  if (type === 'BLOB') return `hex(${sql})`;
  if (type === 'UBIGINT') return `CAST(${sql} - ${2n ** 63n}BD AS BIGINT)`;
  if (type === 'DATE') return `CAST(unix_date(${sql}) AS BIGINT)`;
  if (codec.family === 'timestamp') return type === 'TIMESTAMP_NS' ? sql : `unix_micros(${sql})`;
  if (codec.family === 'float') return floatKey(sql);
  if (!type.startsWith('DECIMAL')) return `CAST(${sql} AS BIGINT)`;
  return codec.stored === 'BIGINT' ? `CAST(${sql} * ${codec.unit}BD AS BIGINT)` : wideKey(sql);
}

function floatKey(sql: string): string {
  const bits = `CAST(reflect('java.lang.Double', 'doubleToRawLongBits', CAST(${sql} AS DOUBLE)) AS BIGINT)`;
  return `CASE WHEN isnan(${sql}) THEN ${INT64_MAX - 1n} + CAST(${bits} < 0 AS BIGINT) WHEN ${sql} > 0 THEN ${bits}
    WHEN ${sql} < 0 THEN ${bits} ^ ${INT64_MAX} WHEN ${sql} = 0 THEN shiftright(${bits}, 63) END`;
}

/** Spark's decimals cannot hold 2^127, so a negative number is taken from it in two halves. */
function wideKey(sql: string): string {
  const digits = `lpad(ltrim('0', translate(CAST(${sql} AS STRING), '-.', '')), 39, '0')`;
  const [high, low] = [`left(${digits}, 20)`, `right(${digits}, 19)`].map((half) => `CAST(${half} AS DECIMAL(21, 0))`);
  const rest = `(${2n ** 127n % HALF}BD - ${low})`;
  const padded = (number: string, length: number): string => `lpad(CAST(${number} AS STRING), ${length}, '0')`;
  const negative = `${padded(`${2n ** 127n / HALF}BD - ${high} - CAST(${rest} < 0 AS INTEGER)`, 20)} || ${padded(`pmod(${rest}, ${HALF}BD)`, 19)}`;
  return `CASE WHEN startswith(CAST(${sql} AS STRING), '-') THEN '0' || ${negative} ELSE '1' || ${digits} END`;
}
