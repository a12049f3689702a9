import { isDeepStrictEqual } from 'node:util';
import {
  type DuckDBConnection,
  type DuckDBDataChunk,
  type DuckDBInstance,
  type DuckDBMaterializedResult,
  type DuckDBType,
  DuckDBTypeId,
  type DuckDBValue,
} from '@duckdb/node-api';
import { quoteName, quoteText } from '../base/quote.ts';
import { Pool } from './pool.ts';
import { Sandbox } from './sandbox.ts';

/** Session settings by name, as `current_setting` prints them. */
export type Settings = Readonly<Record<string, string>>;

/** A parameter's value with the type that it is bound as; no type means the driver's default for the value. */
export interface Bound {
  readonly value: DuckDBValue;
  readonly type?: DuckDBType | undefined;
}

/** Runs one statement on a connection and reads every row. */
export async function rowsOf(
  connection: DuckDBConnection,
  sql: string,
  parameters: readonly Bound[] = [],
): Promise<DuckDBValue[][]> {
  return rowsIn(await resultOf(connection, sql, parameters));
}

export function rowsIn(result: DuckDBMaterializedResult): DuckDBValue[][] {
  const rows: DuckDBValue[][] = [];
  for (let index = 0; index < result.chunkCount; index++) {
    const chunk = result.getChunk(index);
    const start = rows.length;
    chunk.appendToRows(rows);
    restoreByteOrderMarks(chunk, rows.slice(start));
  }
  return rows;
}

/**
 * The driver reads `SELECT chr(65279) || 'a'` as `a`, because its decoder drops a leading byte order mark. A key that
 * lost its mark would sort in another place. DuckDB keeps each text in 16 bytes that start with its length, which tells.
 */
function restoreByteOrderMarks(chunk: DuckDBDataChunk, rows: DuckDBValue[][]): void {
  for (let column = 0; column < chunk.columnCount; column++) {
    const vector = chunk.getColumnVector(column);
    if (vector.type.typeId !== DuckDBTypeId.VARCHAR) continue;
    const texts: DataView = Reflect.get(vector, 'dataView');
    for (const [index, row] of rows.entries()) {
      const text = row[column];
      if (typeof text === 'string' && texts.getUint32(16 * index, true) === Buffer.byteLength(text) + 3)
        row[column] = `\ufeff${text}`;
    }
  }
}

export function resultOf(
  connection: DuckDBConnection,
  sql: string,
  parameters: readonly Bound[] = [],
): ReturnType<DuckDBConnection['run']> {
  if (parameters.length === 0) return connection.run(sql);
  return connection.run(
    sql,
    parameters.map(({ value }) => value),
    parameters.map(({ type }) => type as DuckDBType),
  );
}

export async function currentSettings(connection: DuckDBConnection, names: readonly string[]): Promise<Settings> {
  const [row = []] = await rowsOf(connection, `SELECT ${settingColumns(names)}`);
  return settingsIn(row, names);
}

/** A select list that gives these settings. */
export function settingColumns(names: readonly string[]): string {
  return names.map((name) => `system.main.current_setting(${quoteText(name)})`).join(', ');
}

export function settingsIn(row: readonly unknown[], names: readonly string[]): Settings {
  return Object.fromEntries(names.map((name, index) => [name, String(row[index] ?? '')]));
}

export interface Lease {
  /** Session settings to mirror, where the user's connection differs from a new one. */
  readonly settings?: Settings | undefined;
  readonly signal?: AbortSignal | undefined;
}

/**
 * Private connections to an instance. They share its secrets and extensions, but no transaction, stream or temporary
 * object, and they resolve built-in functions ahead of any stored macro.
 */
export class Engine {
  readonly pool: Pool;
  readonly sandbox: Sandbox;
  /** Remote files whose bytes DuckDB has cached and does not check, so that it may serve outdated ones. */
  readonly unvalidated: ReadonlySet<string>;
  readonly #settings: Settings;

  /** Given another engine, this one shares its connections, and adds `settings` to every lease. */
  constructor(source: DuckDBInstance | Engine, settings: Settings = {}, unvalidated: readonly string[] = []) {
    this.unvalidated = new Set(unvalidated);
    this.pool = source instanceof Engine ? source.pool : new Pool(source);
    this.sandbox = source instanceof Engine ? source.sandbox : new Sandbox((sql) => this.rows(sql));
    this.#settings = settings;
  }

  /** Lends a pooled connection. The work must leave no state on it. */
  borrow<T>(work: (connection: DuckDBConnection) => Promise<T>, lease: Lease = {}): Promise<T> {
    return this.#lend(true, work, lease);
  }

  /** Lends a connection that is closed afterwards, with its temporary tables. */
  scratch<T>(work: (connection: DuckDBConnection) => Promise<T>, lease: Lease = {}): Promise<T> {
    return this.#lend(false, work, lease);
  }

  rows(sql: string, parameters: readonly Bound[] = [], lease: Lease = {}): Promise<DuckDBValue[][]> {
    return this.borrow((connection) => rowsOf(connection, sql, parameters), lease);
  }

  #lend<T>(isPooled: boolean, work: (connection: DuckDBConnection) => Promise<T>, lease: Lease): Promise<T> {
    const settings = { ...lease.settings, ...this.#settings };
    return this.pool.lend(
      isPooled ? JSON.stringify(settings) : undefined,
      (connection) => applySettings(connection, settings),
      (connection) => interruptible(connection, work, lease.signal),
    );
  }
}

async function applySettings(connection: DuckDBConnection, own: Settings): Promise<void> {
  const settings = { search_path: 'system.main', ...own };
  const statements = Object.entries(settings).map(
    ([name, value]) => `SET SESSION ${quoteName(name)} = ${quoteText(value)};`,
  );
  await connection.run(statements.join(' ')).catch(async (error) => {
    // A locked configuration refuses even the values that it has.
    if (!isDeepStrictEqual(await currentSettings(connection, Object.keys(settings)), settings)) throw error;
  });
}

/** Runs work that `signal` interrupts; an abort surfaces as the signal's reason. */
export async function interruptible<T>(
  connection: DuckDBConnection,
  work: (connection: DuckDBConnection) => Promise<T>,
  signal: AbortSignal | undefined,
): Promise<T> {
  if (!signal) return work(connection);
  signal.throwIfAborted();
  // DuckDB forgets an interrupt that comes between two statements, so it is repeated until the work has ended.
  let repeat: NodeJS.Timeout | undefined;
  const interrupt = (): void => {
    connection.interrupt();
    repeat = setInterval(() => connection.interrupt(), 20);
  };
  signal.addEventListener('abort', interrupt);
  try {
    return await work(connection);
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    clearInterval(repeat);
    signal.removeEventListener('abort', interrupt);
  }
}
