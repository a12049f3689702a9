import { DefaultLogger, type DrizzleConfig, type ExtractTablesWithRelations } from 'drizzle-orm';
import { PgTransaction } from 'drizzle-orm/pg-core';
import {
  type PgRemoteDatabase,
  type PgRemoteQueryResultHKT,
  PgRemoteSession,
  drizzle as proxy,
  type RemoteCallback,
} from 'drizzle-orm/pg-proxy';
import { LakeskipError } from '../base/errors.ts';
import type { QueryReport } from '../base/report.ts';
import type { LakeInstance } from '../connector/wrap.ts';
import { DrizzleDialect, toDrizzle } from './orm/drizzle-dialect.ts';
import { type LakeOptions, requireOptions } from './orm/lakes.ts';
import { Pool } from './orm/pool.ts';
import { noSavepoints, rowObjects } from './orm/session.ts';
import { copyParameters } from './orm/values.ts';

type Schema = Record<string, unknown>;

/** Drizzle's logger, but called when a query has ended, so that it can be given the report. */
interface ReportLogger {
  logQuery(query: string, params: unknown[], report: QueryReport | undefined): void;
}

export interface LakeConfig<TSchema extends Schema> extends Omit<DrizzleConfig<TSchema>, 'logger'>, LakeOptions {
  readonly logger?: boolean | ReportLogger;
}

export type LakeDatabase<TSchema extends Schema = Record<string, never>> = PgRemoteDatabase<TSchema> & {
  /** Closes Drizzle's connections. The instance stays open. */
  $close(): void;
};

class LakeTransaction<TSchema extends Schema> extends PgTransaction<
  PgRemoteQueryResultHKT,
  TSchema,
  ExtractTablesWithRelations<TSchema>
> {
  override async transaction(): Promise<never> {
    throw noSavepoints();
  }
}

const CONSOLE_LOGGER: ReportLogger = {
  logQuery(query, params, report) {
    const logger = new DefaultLogger();
    logger.logQuery(query, params);
    if (report?.scans.length) logger.writer.write(String(report));
  },
};

/** A Drizzle database on a wrapped DuckDB instance, in which a `pgTable` named in `lakes` reads that lake. */
export function drizzle<TSchema extends Schema = Record<string, never>>(
  db: LakeInstance,
  options: LakeConfig<TSchema> = {},
): LakeDatabase<TSchema> {
  requireOptions(options);
  const { lakes, logger, ...config } = options;
  if (logger && logger !== true && typeof logger.logQuery !== 'function')
    throw new LakeskipError('bad-input', '`logger` must be true, false or an object with a method `logQuery`.');
  const pool = new Pool(db, { lakes });
  const dialect = new DrizzleDialect({ casing: config.casing });
  const log = logger === true ? CONSOLE_LOGGER : logger || undefined;

  const on =
    (lend: Pool['use']): RemoteCallback =>
    async (sql, params, method) => {
      let report: QueryReport | undefined;
      try {
        const values = copyParameters(params);
        const outcome = await lend((session) => session.run(sql, values, toDrizzle));
        report = outcome.report;
        return { rows: method === 'all' ? outcome.rows : rowObjects(outcome) };
      } finally {
        log?.logQuery(sql, params, report);
      }
    };

  const database = proxy(
    on((work) => pool.use(work)),
    config,
    () => dialect,
  );
  const { schema: tables, fullSchema, tableNamesMap } = database._;
  const schema = tables && { schema: tables, fullSchema, tableNamesMap };

  // The proxy driver has no transactions, for it cannot tell one connection from another.
  database.transaction = (work, settings) =>
    pool.use(async (session) => {
      if (typeof work !== 'function') throw new LakeskipError('bad-input', '`transaction` takes a function.');
      const own = new PgRemoteSession(
        on((query) => query(session)),
        dialect,
        schema,
        { cache: config.cache },
      );
      await session.begin(settings?.isolationLevel, settings?.accessMode);
      try {
        const value = await work(new LakeTransaction<TSchema>(dialect, own, schema));
        await session.commit();
        return value;
      } catch (error) {
        await session.rollback();
        throw error;
      }
    });
  return Object.assign(database, { $close: () => pool.close() });
}
