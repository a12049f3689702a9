import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { StatementType } from '@duckdb/node-api';
import createKnex, { type Knex } from 'knex';
import { quoteName, quoteText } from '../base/quote.ts';
import type { QueryReport } from '../base/report.ts';
import type { LakeInstance } from '../connector/wrap.ts';
import { type LakeOptions, requireOptions } from './orm/lakes.ts';
import { Pool } from './orm/pool.ts';
import { checkIsolation, noSavepoints, type OrmSession, type Row, rowObjects } from './orm/session.ts';

export interface LakeConfig
  extends Omit<Knex.Config, 'client' | 'dialect' | 'connection' | 'connectionPool'>,
    LakeOptions {}

/** A compiled query, which Knex hands to its `query-response` listeners with whatever is added to it. */
interface Query {
  readonly sql: string;
  readonly method?: string;
  readonly bindings?: readonly unknown[];
  response?: { command: string; rows: Row[]; rowCount: number };
  report?: QueryReport | undefined;
}

/** Knex exports no dialect, and does not load `pg` while it has no connection. */
const PostgresClient = createKnex({ client: 'pg' }).client.constructor as typeof Knex.Client;

/** Knex copies a client by its prototype for each transaction, so the pool cannot be a field. */
function clientOn(pool: Pool): typeof Knex.Client {
  return class LakeClient extends PostgresClient {
    override initializeDriver(): void {}

    override poolDefaults(): ReturnType<Knex.Client['poolDefaults']> {
      return { ...super.poolDefaults(), min: 0 };
    }

    override async acquireRawConnection(): Promise<OrmSession> {
      const session = await pool.acquire();
      const path = [this.config.searchPath ?? []].flat().map(quoteName).join(',');
      try {
        if (path) await session.run(`SET search_path = ${quoteText(path)}`);
        return session;
      } catch (error) {
        session.connection.closeSync();
        throw error;
      }
    }

    override async destroyRawConnection(session: OrmSession): Promise<void> {
      await session.close();
    }

    override async cancelQuery(session?: OrmSession): Promise<void> {
      session?.connection.interrupt();
    }

    /** Knex runs a transaction's work even if its BEGIN failed, so what DuckDB would refuse is refused here. */
    override transaction(work: unknown, config: Knex.TransactionConfig, outer: unknown): Knex.Transaction {
      try {
        if (outer) throw noSavepoints();
        checkIsolation(config?.isolationLevel);
      } catch (error) {
        return Promise.reject(error) as unknown as Knex.Transaction;
      }
      return super.transaction(work, { ...config, isolationLevel: undefined }, outer);
    }

    /** Answers in the shape of the `pg` package, which the inherited `processResponse` reads. */
    async _query(session: OrmSession, query: Query): Promise<Query> {
      const outcome = await session.run(query.sql, query.bindings);
      const rows = outcome.changed === undefined ? rowObjects(outcome) : [];
      query.response = {
        command: StatementType[outcome.statementType],
        rows,
        rowCount: outcome.changed ?? rows.length,
      };
      this.noteReport(query, outcome.report);
      return query;
    }

    async _stream(session: OrmSession, query: Query, out: Writable): Promise<void> {
      const noteReport = (report: QueryReport | undefined): void => this.noteReport(query, report);
      async function* rows(): AsyncGenerator<Row, void> {
        const { report, batches } = await session.stream(query.sql, query.bindings, () => out.destroyed);
        noteReport(report);
        for await (const batch of batches) yield* batch;
      }
      await pipeline(rows, out);
    }

    noteReport(query: Query, report: QueryReport | undefined): void {
      query.report = report;
      if (this.config.debug && report?.scans.length) this.logger.debug?.(report as never);
    }
  };
}

/** A Knex instance on a wrapped DuckDB instance, in which lakes are tables. */
// biome-ignore lint/suspicious/noExplicitAny: these are the defaults of Knex's own factory.
export function knex<TRecord extends {} = any, TResult = unknown[]>(
  db: LakeInstance,
  options: LakeConfig = {},
): Knex<TRecord, TResult> {
  requireOptions(options);
  const { lakes, ...config } = options;
  return createKnex({ ...config, client: clientOn(new Pool(db, { lakes })), connection: {} });
}
