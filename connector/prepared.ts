import * as duckdb from '@duckdb/node-api';
import { foldName } from '../base/quote.ts';
import type { Bound, Settings } from '../duckdb/engine.ts';
import { ANY_CHANGE, type Changes, changesOf } from '../sql/changes.ts';
import { DeferredResult, StartedResult } from './pending.ts';
import { uncounted } from './read-limit.ts';
import type { Runner } from './runner.ts';
import { copyOfValue } from './values.ts';

/** The type that each of these methods binds. The driver's other `bind...` methods all go through `bindValue`. */
const DIRECT_BINDERS: Readonly<Record<string, duckdb.DuckDBType | undefined>> = {
  bindBoolean: duckdb.BOOLEAN,
  bindTinyInt: duckdb.TINYINT,
  bindSmallInt: duckdb.SMALLINT,
  bindInteger: duckdb.INTEGER,
  bindBigInt: duckdb.BIGINT,
  bindHugeInt: duckdb.HUGEINT,
  bindUTinyInt: duckdb.UTINYINT,
  bindUSmallInt: duckdb.USMALLINT,
  bindUInteger: duckdb.UINTEGER,
  bindUBigInt: duckdb.UBIGINT,
  bindUHugeInt: duckdb.UHUGEINT,
  bindFloat: duckdb.FLOAT,
  bindDouble: duckdb.DOUBLE,
  bindDate: duckdb.DATE,
  bindTime: duckdb.TIME,
  bindTimestamp: duckdb.TIMESTAMP,
  bindInterval: duckdb.INTERVAL,
  bindVarchar: duckdb.VARCHAR,
  bindBlob: duckdb.BLOB,
  bindDecimal: undefined,
  bindNull: undefined,
};

type Binder = (index: number, value?: unknown, type?: duckdb.DuckDBType) => void;
type Method = 'run' | 'stream' | 'start' | 'startStream';

/**
 * Makes a prepared statement work out its coverage at each execution, from the values bound then and the files that
 * exist then. It remains the driver's own object, so its metadata and its lifetime are unchanged.
 */
export function interceptPrepared(
  prepared: duckdb.DuckDBPreparedStatement,
  text: string | undefined,
  preparedUnder: Settings | undefined,
  runner: Runner,
): duckdb.DuckDBPreparedStatement {
  const { session } = runner;
  const { deferred } = runner.runtime;
  // DuckDB turns some statements into several, whose texts are not known. Those run as they are.
  const sql = text ?? '';
  const changes = text === undefined ? changesOfType(prepared.statementType) : changesOf(text);
  const original: duckdb.DuckDBPreparedStatement = Object.assign(
    Object.create(Object.getPrototypeOf(prepared)),
    prepared,
  );
  const names = Array.from({ length: prepared.parameterCount }, (_, index) =>
    foldName(prepared.parameterName(index + 1)),
  );
  const bound = new Map<number, Bound>();
  const isDestroyed = (): boolean => original.statementType === duckdb.StatementType.INVALID;

  const binders = [...Object.keys(DIRECT_BINDERS), 'bindValue'].map((name): [string, Binder] => [
    name,
    (index, value = null, type = DIRECT_BINDERS[name]) => {
      deferred.startAll();
      (original[name as 'bindValue'] as Binder)(index, value, type);
      bound.set(index, {
        value: copyOfValue(name === 'bindBlob' ? duckdb.blobValue(value as Uint8Array) : (value as duckdb.DuckDBValue)),
        type,
      });
    },
  ]);

  /** Fixes the values that are bound now, and returns the way to run the statement with them. */
  const capture = <T extends object>(
    method: Method,
    finish: (result: unknown, isRewritten: boolean) => T,
  ): (() => Promise<T>) => {
    const now = names.map((_, index) => bound.get(index + 1));
    const present = now.filter((parameter) => parameter !== undefined);
    const isComplete = present.length === now.length;
    const send = async (given: string): Promise<T> => {
      // The caller may have bound other values, or destroyed the statement, while this call waited its turn.
      const isIntact = !isDestroyed() && now.every((parameter, index) => parameter === bound.get(index + 1));
      if (!isComplete || text === undefined || (isIntact && given === sql))
        return finish(await original[method](), false);
      const [values, types] = [present.map(({ value }) => value), present.map(({ type }) => type as duckdb.DuckDBType)];
      return finish(await session.connection[method](given, values, types), given !== sql);
    };
    const parameters = new Map(isComplete ? present.map((parameter, index) => [names[index] ?? '', parameter]) : []);
    if (isDestroyed()) return async () => finish(await original[method](), false);
    const execute = (signal: AbortSignal): Promise<T> =>
      runner.execute(
        { sql, parameters, preparedUnder, changes, mode: method === 'run' ? 'run' : 'open', send },
        signal,
      );
    return () => (method === 'run' || method === 'stream' ? runner.enqueue(execute) : runner.enqueueStart(execute));
  };

  const start = (method: 'start' | 'startStream'): duckdb.DuckDBPendingResult => {
    const isAnotherStarting = deferred.startAll() !== undefined;
    const asWritten = (): StartedResult => {
      session.streaming = true;
      return runner.watch(new StartedResult(original[method](), false, deferred), changes);
    };
    const plan = capture(
      method,
      (result, isRewritten) => new StartedResult(result as duckdb.DuckDBPendingResult, isRewritten, deferred),
    );
    // Started now, it would overtake a statement that was started before it. Or it would become part of the transaction
    // that lakeskip holds for a join, and share that one's fate.
    if (isAnotherStarting || session.isIsolated) return new DeferredResult({ plan, asWritten }).queue();
    if (runner.runtime.options.readLimit) {
      // Files can be counted only in the statement's turn, and an appender would not wait for that.
      if (deferred.appenders.size === 0) return new DeferredResult({ plan, asWritten }).queue();
      if (runner.concerns(sql)) throw uncounted(runner.runtime, 'it was started beside an open appender.');
    }
    // A write that was put off could land after the end of its transaction, and a read could see later appended rows.
    const mayWait = original.statementType === duckdb.StatementType.SELECT && deferred.appenders.size === 0;
    return mayWait && runner.concerns(sql) ? deferred.add(new DeferredResult({ plan, asWritten })) : asWritten();
  };

  return Object.assign(prepared, Object.fromEntries(binders), {
    destroySync(): void {
      deferred.startAll();
      original.destroySync();
    },
    clearBindings(): void {
      deferred.startAll();
      original.clearBindings();
      bound.clear();
    },
    run: () => capture('run', (result) => result as duckdb.DuckDBMaterializedResult)(),
    stream: () => capture('stream', (result) => result as duckdb.DuckDBResult)(),
    start: () => start('start'),
    startStream: () => start('startStream'),
  });
}

function changesOfType(type: duckdb.StatementType): Changes {
  const { SELECT, INSERT, UPDATE, DELETE } = duckdb.StatementType;
  return [SELECT, INSERT, UPDATE, DELETE].includes(type) ? {} : ANY_CHANGE;
}
