import { DuckDBDateValue, DuckDBTimestampTZValue, DuckDBTimestampValue, type DuckDBValue } from '@duckdb/node-api';
import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Bound } from '../../duckdb/engine.ts';
import type { Expr } from '../../sql/ast.ts';
import { call, integerOf, stringOf } from '../../sql/expr.ts';
import { fingerprint, toSql } from '../../sql/print.ts';
import { typeClassOf } from '../../sql/type-class.ts';
import { type Brackets, bracketsOf, type Converted } from './brackets.ts';
import { bytesKey, type Codec } from './codec.ts';

/** Runs SQL on a private connection that mirrors the user's settings. */
export type Ask = (sql: string, parameters?: readonly Bound[]) => Promise<DuckDBValue[][]>;

/** Places constants in a column's order. Plain ones are placed here; for the rest, DuckDB is asked once. */
export class ConstantPlacer {
  readonly #ask: Ask;
  #pending: { codec: Codec; list: Expr; resolve(converted: Converted[] | undefined): void }[] = [];

  /** A cursor is placed once for its clause and again for the ranking. */
  readonly #placed = new Map<string, Promise<Converted[] | undefined>>();

  constructor(ask: Ask) {
    this.#ask = ask;
  }

  /** The constants of one comparison, in order. DuckDB casts them and the column to one type. */
  async place(codec: Codec, constants: readonly Expr[]): Promise<Brackets> {
    const direct = constants.map((constant) => convertPlain(codec, constant));
    if (!direct.includes(undefined)) return bracketsOf(codec, direct as Converted[]);
    // A list would first cast its items to one type, and may round them, so only those of one type share a list.
    const groups = [...groupBy(constants.entries(), ([place, constant]) => typeClassOf(constant) ?? place).values()];
    if (groups.length > MAX_LISTS) return undefined;
    const lists = await Promise.all(
      groups.map((group) =>
        this.#convert(codec, { kind: 'call', name: 'list_value', args: group.map(([, constant]) => constant) }),
      ),
    );
    const converted: Converted[] = [];
    for (const [index, list] of lists.entries()) {
      if (!list) return undefined;
      for (const [item, [place]] of at(groups, index).entries()) converted[place] = at(list, item);
    }
    return bracketsOf(codec, converted);
  }

  async placeList(codec: Codec, list: Expr): Promise<Brackets> {
    const converted = await this.#convert(codec, list);
    return converted && bracketsOf(codec, converted, true);
  }

  /** DuckDB's `lower`, which need not agree with JavaScript's beyond ASCII. */
  async lower(codec: Codec, text: string): Promise<string | undefined> {
    if (bytesKey(text) === text) return text.toLowerCase();
    const converted = await this.#convert(
      codec,
      call('list_value', call('lower', { kind: 'bound', value: text, args: [] })),
    );
    const key = converted?.[0]?.key;
    return key === null || key === undefined ? undefined : codec.storedOf(key);
  }

  #convert(codec: Codec, list: Expr): Promise<Converted[] | undefined> {
    const name = list.kind === 'call' && list.args.length === 1 ? `${codec.type} ${fingerprint(list)}` : undefined;
    const known = name && this.#placed.get(name);
    if (known) return known;
    if (this.#pending.length === 0) queueMicrotask(() => void this.#flush());
    const converted = new Promise<Converted[] | undefined>((resolve) => this.#pending.push({ codec, list, resolve }));
    if (name) this.#placed.set(name, converted);
    return converted;
  }

  async #flush(): Promise<void> {
    const pending = this.#pending;
    this.#pending = [];
    try {
      const parameters: Bound[] = [];
      // TRY_CAST of a BIGNUM that does not fit is an internal error, after which DuckDB refuses all work.
      const selects = pending.map(
        ({ codec, list }, index) =>
          `SELECT ${index}, n, typeof(x), x IS NULL, CAST(${codec.encode('y')} AS VARCHAR), ${isNumber(codec) ? 'TRY(y = x)' : 'false'}
           FROM (SELECT x, n, TRY(CAST(x AS ${codec.type})) AS y FROM (SELECT unnest(l) AS x, generate_subscripts(l, 1) AS n FROM (SELECT ${toSql(list, parameters)} AS l)))`,
      );
      const results = pending.map((): Converted[] => []);
      for (const [index, n, type, isNull, stored, lossless] of await this.#ask(
        selects.join(' UNION ALL '),
        parameters,
      )) {
        const { codec } = at(pending, Number(index));
        const key = isNull ? null : stored === null ? undefined : codec.keyOf(String(stored));
        at(results, Number(index))[Number(n) - 1] = { type: String(type), key, lossless: lossless === true };
      }
      for (const [index, { resolve }] of pending.entries()) resolve(results[index]);
    } catch {
      for (const { resolve } of pending) resolve(undefined);
    }
  }
}

const MAX_LISTS = 64;

function isNumber({ family }: Codec): boolean {
  return family === 'exact' || family === 'float';
}

function convertPlain(codec: Codec, constant: Expr): Converted | undefined {
  const [operand] = constant.args;
  const isDateCast = constant.kind === 'cast' && constant.type === 'DATE';
  const text = stringOf(isDateCast ? operand : constant);
  if (codec.type === 'VARCHAR' && text !== undefined && !isDateCast)
    return { type: 'VARCHAR', key: bytesKey(text), lossless: true };
  if (codec.type === 'DATE') {
    const bound =
      constant.kind === 'bound' && constant.value instanceof DuckDBDateValue ? constant.value.days : undefined;
    const days = bound ?? (text === undefined ? undefined : daysOf(text));
    return days === undefined ? undefined : { type: 'DATE', key: BigInt(days), lossless: true };
  }
  if (constant.kind === 'bound' && String(constant.type ?? codec.type) === codec.type) {
    const { value } = constant;
    const isNaive = codec.type === 'TIMESTAMP' && value instanceof DuckDBTimestampValue;
    const isZoned = codec.type === 'TIMESTAMP WITH TIME ZONE' && value instanceof DuckDBTimestampTZValue;
    if (isNaive || isZoned) return { type: codec.type, key: value.micros, lossless: true };
  }
  if (codec.type === 'TIMESTAMP') {
    const micros = microsOf(stringOf(constant.kind === 'cast' && constant.type === codec.type ? operand : constant));
    const type = constant.kind === 'cast' ? codec.type : 'VARCHAR';
    return micros === undefined ? undefined : { type, key: micros, lossless: true };
  }
  const integer = codec.family === 'exact' && codec.type !== 'UHUGEINT' ? integerOf(constant) : undefined;
  if (integer === undefined || integer !== BigInt.asIntN(64, integer)) return undefined;
  return { type: 'BIGINT', key: integer * codec.unit, lossless: true };
}

function daysOf(text: string): number | undefined {
  const [year, month, day] = /^([1-9]\d{3})-(0[1-9]|1[0-2])-([0-2]\d|3[01])$/.exec(text)?.slice(1).map(Number) ?? [];
  if (year === undefined || month === undefined || day === undefined) return undefined;
  // A day that the month does not have is DuckDB's to refuse.
  const date = new Date(Date.UTC(year, month - 1, day));
  return date.getUTCDate() === day ? date.getTime() / 86_400_000 : undefined;
}

/** A time as `toISOString` or DuckDB prints it. That is how an API sends a cursor. */
function microsOf(text = ''): bigint | undefined {
  const [, date, hours, minutes, seconds, fraction = ''] =
    /^(.{10})[T ]([01]\d|2[0-3]):([0-5]\d):([0-5]\d)(?:\.(\d{1,6}))?Z?$/.exec(text) ?? [];
  const days = date === undefined ? undefined : daysOf(date);
  if (days === undefined) return undefined;
  const whole = ((days * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds);
  return BigInt(whole) * 1_000_000n + BigInt(fraction.padEnd(6, '0'));
}
