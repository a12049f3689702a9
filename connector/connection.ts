import {
  type DuckDBAppender,
  DuckDBConnection,
  type DuckDBExtractedStatements,
  type DuckDBMaterializedResult,
  type DuckDBPendingResult,
  type DuckDBPreparedStatement,
  type DuckDBResult,
  type DuckDBResultReader,
  type DuckDBScalarFunction,
  ResultReturnType,
} from '@duckdb/node-api';
import { LakeskipError } from '../base/errors.ts';
import type { QueryReport } from '../base/report.ts';
import { presentReader } from '../display/index.ts';
import { guardConnection } from '../duckdb/closing.ts';
import type { Settings } from '../duckdb/engine.ts';
import { PLAIN_PARSING } from '../duckdb/settings.ts';
import { splitStatements } from '../sql/statements.ts';
import { hasWideSpace, isSymbol, tokenize } from '../sql/tokens.ts';
import { StartedResult } from './pending.ts';
import { interceptPrepared } from './prepared.ts';
import { isSummary, Runner } from './runner.ts';
import type { Runtime } from './runtime.ts';
import { Session } from './session.ts';
import { copyOfValue, parametersOf, type Types, type Values } from './values.ts';

/** A DuckDB connection whose statements skip files. */
export interface LakeConnection extends DuckDBConnection {
  /** Plans a statement and runs its lookups, without running the statement. */
  explain(sql: string, values?: Values, types?: Types): Promise<QueryReport>;
}

const runners = new WeakMap<DuckDBConnection, Runner>();

export function runnerOf(connection: DuckDBConnection): Runner | undefined {
  return runners.get(connection);
}

/** The driver's sixteen executing methods all go through `run`, `stream`, `start` and `startStream`. */
export class WrappedConnection extends DuckDBConnection implements LakeConnection {
  readonly #inner: DuckDBConnection;
  readonly #runner: Runner;
  readonly #release: () => void;
  #isClosed = false;

  constructor(inner: DuckDBConnection, runtime: Runtime) {
    super(Reflect.get(inner, 'connection'));
    this.#inner = guardConnection(inner);
    this.#runner = new Runner(runtime, new Session(this.#inner, runtime.engine, runtime.shared));
    this.#release = runtime.engine.pool.hold();
    runners.set(this, this.#runner);
  }

  async explain(sql: string, values?: Values, types?: Types): Promise<QueryReport> {
    if (typeof sql !== 'string' || tokenize(sql).every((token) => isSymbol(token, ';')))
      throw new LakeskipError('bad-input', 'explain takes the text of a statement');
    if (this.#isClosed) throw new LakeskipError('bad-input', 'the connection is closed');
    const statements = splitStatements(sql);
    const { report } = await this.#runner.enqueue((signal) =>
      this.#runner.explain(statements.at(-1) ?? sql, parametersOf(copyOfValue(values), types), signal),
    );
    return report;
  }

  override run(sql: string, values?: Values, types?: Types): Promise<DuckDBMaterializedResult> {
    // Without values, DuckDB answers a script with the first result that has rows, and else with the last.
    const pick = (earlier: DuckDBMaterializedResult[]): DuckDBMaterializedResult | undefined =>
      values ? undefined : earlier.find(hasRows);
    return this.#execute(sql, values, types, 'run', (...call) => this.#inner.run(...call), pick);
  }

  override stream(sql: string, values?: Values, types?: Types): Promise<DuckDBResult> {
    return this.#execute(sql, values, types, 'open', (...call) => this.#inner.stream(...call));
  }

  override start(sql: string, values?: Values, types?: Types): Promise<DuckDBPendingResult> {
    return this.#start('start', sql, values, types);
  }

  override startStream(sql: string, values?: Values, types?: Types): Promise<DuckDBPendingResult> {
    return this.#start('startStream', sql, values, types);
  }

  override async runAndRead(sql: string, values?: Values, types?: Types): Promise<DuckDBResultReader> {
    return presentReader(await super.runAndRead(sql, values, types));
  }

  override async streamAndRead(sql: string, values?: Values, types?: Types): Promise<DuckDBResultReader> {
    return presentReader(await super.streamAndRead(sql, values, types));
  }

  override prepare(sql: string): Promise<DuckDBPreparedStatement> {
    return typeof sql === 'string' ? this.#prepare(sql, (text) => this.#inner.prepare(text)) : this.#inner.prepare(sql);
  }

  override async extractStatements(sql: string): Promise<DuckDBExtractedStatements> {
    const [settings, extracted] = await this.#runner.enqueue(
      async () => [await this.#runner.settingsFor(sql), await this.#inner.extractStatements(sql)] as const,
    );
    const statements = splitStatements(sql);
    const prepare = extracted.prepare.bind(extracted);
    // DuckDB turns some statements into several. Their texts are then not known, so they are only watched for changes.
    const textOf = (index: number): string | undefined =>
      statements.length === extracted.count ? statements[index] : undefined;
    return Object.assign(extracted, {
      prepare: (index: number) => this.#prepare(textOf(index), () => prepare(index), settings),
    });
  }

  override createAppender(...table: Parameters<DuckDBConnection['createAppender']>): Promise<DuckDBAppender> {
    const { session, runtime } = this.#runner;
    const token = Symbol();
    const forget = (): void => {
      session.appenders.delete(token);
      runtime.deferred.appenders.delete(token);
    };
    runtime.deferred.appenders.add(token);
    return this.#runner.enqueue(async () => {
      const appender = await this.#inner.createAppender(...table).catch((error: unknown) => {
        forget();
        throw error;
      });
      const close = appender.closeSync.bind(appender);
      session.appenders.add(token);
      return Object.assign(appender, {
        closeSync(): void {
          close();
          forget();
        },
      });
    });
  }

  override interrupt(): void {
    this.#runner.interrupt();
  }

  override registerScalarFunction(scalarFunction: DuckDBScalarFunction): void {
    this.#inner.registerScalarFunction(scalarFunction);
    this.#runner.session.noteNewFunction();
  }

  override disconnectSync(): void {
    this.#runner.runtime.deferred.startAll();
    this.#isClosed = true;
    this.#runner.abandon();
    this.#inner.disconnectSync();
    this.#release();
    this.#runner.runtime.engine.pool.requireReleased();
  }

  #prepare(
    sql: string | undefined,
    prepare: (text: string) => Promise<DuckDBPreparedStatement>,
    parsedUnder?: Settings,
  ): Promise<DuckDBPreparedStatement> {
    return this.#runner.enqueue(async (signal) => {
      // Preparing ends an open stream, so the connection may be asked questions.
      this.#runner.session.streaming = false;
      const settings = await this.#runner.settingsFor(sql ?? '');
      const { sql: plain } = await this.#runner.translate(sql ?? '', false, signal);
      return interceptPrepared(await prepare(plain), sql, parsedUnder ?? settings, this.#runner);
    });
  }

  #start(
    method: 'start' | 'startStream',
    sql: string,
    values: Values | undefined,
    types: Types | undefined,
  ): Promise<DuckDBPendingResult> {
    return this.#execute(sql, values, types, 'open', async (text, ...bound) => {
      const pending = await this.#inner[method](text, ...bound);
      return new StartedResult(pending, !sql.endsWith(text), this.#runner.runtime.deferred);
    });
  }

  /** A script's statements are planned one by one, since each may change what the next one means. */
  #execute<T extends object>(
    sql: string,
    values: Values | undefined,
    types: Types | undefined,
    mode: 'run' | 'open',
    send: (text: string, values: Values | undefined, types: Types | undefined) => Promise<T>,
    pick?: (earlier: DuckDBMaterializedResult[]) => T | undefined,
  ): Promise<T> {
    const runner = this.#runner;
    if (typeof sql !== 'string') return send(sql, values, types);
    return runner.enqueue(async (signal) => {
      // The driver too reads these only after the caller's own turn is over.
      const [ownValues, ownTypes] = [copyOfValue(values), types && (Array.isArray(types) ? [...types] : { ...types })];
      const statements = await this.#split(sql);
      const earlier: DuckDBMaterializedResult[] = [];
      for (const statement of statements.slice(0, -1)) {
        earlier.push(
          await runner.execute(
            { sql: statement, parameters: new Map(), mode: 'run', send: (text) => this.#inner.run(text) },
            signal,
          ),
        );
      }
      const last = await runner.execute(
        {
          sql: statements.at(-1) ?? sql,
          parameters: parametersOf(ownValues, ownTypes),
          mode,
          send: (text) => send(text, ownValues, ownTypes),
        },
        signal,
      );
      return pick?.(earlier) ?? last;
    });
  }

  async #split(sql: string): Promise<string[]> {
    const statements = splitStatements(sql);
    if (statements.length === 1 || !this.#runner.concerns(sql)) return [sql];
    if (this.#runner.runtime.views.concerns(sql)) return statements;
    // DuckDB parses a whole script before any of it can change how.
    if (Object.keys(PLAIN_PARSING).some((name) => sql.toLowerCase().includes(name))) return [sql];
    // How it treats these depends on the quotes in the comments of earlier statements.
    if (hasWideSpace(sql)) return [sql];
    // What runs of a script with a syntax error is DuckDB's to decide.
    return this.#inner.extractStatements(sql).then(
      ({ count }) => (count < statements.length ? [sql] : statements),
      () => [sql],
    );
  }
}

/** The summary of a change to an array view does not count, just as that of CREATE TABLE does not. */
function hasRows(result: DuckDBMaterializedResult): boolean {
  return result.returnType === ResultReturnType.QUERY_RESULT && !isSummary(result);
}
