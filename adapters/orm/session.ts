import {
  type DuckDBConnection,
  type DuckDBType,
  type DuckDBValue,
  type DuckDBValueConverter,
  ResultReturnType,
  type StatementType,
} from '@duckdb/node-api';
import pLimit from 'p-limit';
import { LakeskipError } from '../../base/errors.ts';
import type { QueryReport } from '../../base/report.ts';
import { reportOf } from '../../connector/reports.ts';
import type { Lakes } from './lakes.ts';
import { type Statement, withConstantLimits } from './limits.ts';
import { withNestedTextTyped } from './nested-text.ts';
import { OpenStream } from './open-stream.ts';
import { copyParameters, toBound, toPlain } from './values.ts';

export type Row = Record<string, unknown>;

export interface StatementResult {
  readonly report: QueryReport | undefined;
  readonly statementType: StatementType;
  readonly columns: readonly string[];
  /** Set for an INSERT, UPDATE or DELETE without RETURNING, whose only row is this count. */
  readonly changed: number | undefined;
  readonly rows: unknown[][];
}

export interface RowStream {
  readonly report: QueryReport | undefined;
  /** Must be read to its end or left with `return`, which frees the connection. */
  readonly batches: AsyncGenerator<Row[], void>;
}

export function rowObjects({ columns, rows }: Pick<StatementResult, 'columns' | 'rows'>): Row[] {
  return rows.map((row) => Object.fromEntries(columns.map((column, index) => [column, row[index]])));
}

/** DuckDB has one isolation level, snapshot, which gives all that the weaker ones promise. */
export function checkIsolation(level: string | undefined): void {
  if (level === 'serializable') {
    throw new LakeskipError(
      'bad-input',
      'DuckDB has snapshot isolation only, so a transaction cannot be serializable.',
    );
  }
}

export function noSavepoints(): LakeskipError {
  return new LakeskipError('bad-input', 'DuckDB has no savepoints, so transactions cannot nest.');
}

/** One connection as the ORMs use it: lakes have names, values are plain JavaScript, and calls take turns. */
export class OrmSession {
  readonly connection: DuckDBConnection;
  readonly #lakes: Lakes;
  readonly #inTurn = pLimit(1);
  #open: OpenStream | undefined;
  #commitFailed = false;

  constructor(connection: DuckDBConnection, lakes: Lakes) {
    this.connection = connection;
    this.#lakes = lakes;
  }

  async run(
    sql: string,
    parameters: readonly unknown[] = [],
    convert: DuckDBValueConverter<unknown> = toPlain,
  ): Promise<StatementResult> {
    const statement = { sql, parameters: copyParameters(parameters) };
    return this.#inTurn(async () => {
      await this.#open?.makeWay();
      const result = await this.connection.run(...this.#translate(statement));
      const rows: unknown[][] = [];
      // `getChunk` spares a trip to the thread pool for each chunk, and one more to learn of the end.
      for (let chunk = 0; chunk < result.chunkCount; chunk++) rows.push(...result.getChunk(chunk).convertRows(convert));
      const changed = result.returnType === ResultReturnType.CHANGED_ROWS ? result.rowsChanged : undefined;
      return {
        report: reportOf(result),
        statementType: result.statementType,
        columns: result.columnNames(),
        changed,
        rows,
      };
    });
  }

  /** `abandoned` is for an ORM that hands the session on before it has left the batches. */
  async stream(sql: string, parameters: readonly unknown[] = [], abandoned = () => false): Promise<RowStream> {
    const statement = { sql, parameters: copyParameters(parameters) };
    return this.#inTurn(async () => {
      await this.#open?.makeWay();
      const result = await this.connection.stream(...this.#translate(statement));
      const open = new OpenStream(result, abandoned);
      this.#open = open;
      return { report: reportOf(result), batches: this.#batches(open) };
    });
  }

  async begin(isolationLevel: string | undefined, accessMode: string | undefined): Promise<void> {
    checkIsolation(isolationLevel);
    this.#commitFailed = false;
    await this.run(accessMode === 'read only' ? 'BEGIN TRANSACTION READ ONLY' : 'BEGIN TRANSACTION');
  }

  async commit(): Promise<void> {
    this.#commitFailed = true;
    await this.run('COMMIT');
    this.#commitFailed = false;
  }

  /** A failed COMMIT has rolled back already. To do so again would hide its error behind another. */
  async rollback(): Promise<void> {
    if (!this.#commitFailed) await this.run('ROLLBACK');
  }

  /** Stops the statement that is running, as one may be after a timeout, and closes the connection. */
  close(): Promise<void> {
    this.connection.interrupt();
    return this.#inTurn(async () => this.connection.closeSync());
  }

  #translate(statement: Statement): [sql: string, values?: DuckDBValue[], types?: DuckDBType[]] {
    const { sql, parameters } = withNestedTextTyped(withConstantLimits(statement));
    if (parameters.length === 0) return [this.#lakes.expand(sql)];
    const bound = parameters.map(toBound);
    // The driver takes a missing type to mean the value's own, though its declaration does not say so.
    return [this.#lakes.expand(sql), bound.map(({ value }) => value), bound.map(({ type }) => type as DuckDBType)];
  }

  async *#batches(open: OpenStream): AsyncGenerator<Row[], void> {
    const next = () => this.#inTurn(() => open.next());
    try {
      for (let chunk = await next(); chunk; chunk = await next()) {
        if (open.hasRows) yield rowObjects({ columns: open.columns, rows: chunk.convertRows(toPlain) });
      }
    } finally {
      await this.#inTurn(async () => open.close());
    }
  }
}
