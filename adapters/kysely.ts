import {
  type CompiledQuery,
  type DatabaseConnection,
  type DatabaseIntrospector,
  type Dialect,
  type DialectAdapter,
  type Driver,
  type Kysely,
  PostgresAdapter,
  PostgresQueryCompiler,
  type QueryCompiler,
  type QueryResult,
  type TransactionSettings,
} from 'kysely';
import type { QueryReport } from '../base/report.ts';
import type { LakeInstance } from '../connector/wrap.ts';
import { KyselyIntrospector } from './orm/kysely-introspector.ts';
import { type LakeOptions, requireOptions } from './orm/lakes.ts';
import { Pool } from './orm/pool.ts';
import { noSavepoints, type OrmSession, rowObjects } from './orm/session.ts';
import { copyParameters } from './orm/values.ts';

const reports = new WeakMap<CompiledQuery, QueryReport | undefined>();

/** The report of a query's latest run. In Kysely's `log`, pass `event.query`. */
export function reportOf(query: CompiledQuery): QueryReport | undefined {
  return reports.get(query);
}

/** Kysely compiles a query as it is called, and waits for a connection after that. The first run takes this copy. */
const copies = new WeakMap<CompiledQuery, readonly unknown[]>();

class KyselyCompiler extends PostgresQueryCompiler {
  override compileQuery(...input: Parameters<QueryCompiler['compileQuery']>): CompiledQuery {
    const query = super.compileQuery(...input);
    copies.set(query, copyParameters(query.parameters));
    return query;
  }
}

function takeParameters(query: CompiledQuery): readonly unknown[] {
  const parameters = copies.get(query) ?? query.parameters;
  copies.delete(query);
  return parameters;
}

class KyselyConnection implements DatabaseConnection {
  readonly session: OrmSession;

  constructor(session: OrmSession) {
    this.session = session;
  }

  async executeQuery<R>(query: CompiledQuery): Promise<QueryResult<R>> {
    reports.delete(query);
    const outcome = await this.session.run(query.sql, takeParameters(query));
    reports.set(query, outcome.report);
    if (outcome.changed !== undefined) return { rows: [], numAffectedRows: BigInt(outcome.changed) };
    return { rows: rowObjects(outcome) as R[] };
  }

  async *streamQuery<R>(query: CompiledQuery): AsyncIterableIterator<QueryResult<R>> {
    reports.delete(query);
    const { report, batches } = await this.session.stream(query.sql, takeParameters(query));
    reports.set(query, report);
    for await (const rows of batches) yield { rows: rows as R[] };
  }
}

class KyselyDriver implements Driver {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  async init(): Promise<void> {}

  async acquireConnection(): Promise<KyselyConnection> {
    return new KyselyConnection(await this.#pool.acquire());
  }

  async releaseConnection({ session }: KyselyConnection): Promise<void> {
    this.#pool.release(session);
  }

  beginTransaction({ session }: KyselyConnection, { isolationLevel, accessMode }: TransactionSettings): Promise<void> {
    return session.begin(isolationLevel, accessMode);
  }

  commitTransaction({ session }: KyselyConnection): Promise<void> {
    return session.commit();
  }

  rollbackTransaction({ session }: KyselyConnection): Promise<void> {
    return session.rollback();
  }

  async savepoint(): Promise<void> {
    throw noSavepoints();
  }

  async destroy(): Promise<void> {
    this.#pool.close();
  }
}

/** DuckDB has no advisory locks. One process owns a database, and of two migrations at once, one fails to commit. */
class KyselyAdapter extends PostgresAdapter {
  override async acquireMigrationLock(): Promise<void> {}

  override async releaseMigrationLock(): Promise<void> {}
}

/** A Kysely dialect for a wrapped DuckDB instance, in which lakes are tables. */
export class LakeDialect implements Dialect {
  readonly #newPool: () => Pool;
  readonly #lakes: readonly string[];

  constructor(db: LakeInstance, options: LakeOptions = {}) {
    requireOptions(options);
    this.#newPool = () => new Pool(db, options);
    this.#lakes = this.#newPool().lakes.names;
  }

  createDriver(): Driver {
    return new KyselyDriver(this.#newPool());
  }

  createQueryCompiler(): QueryCompiler {
    return new KyselyCompiler();
  }

  createAdapter(): DialectAdapter {
    return new KyselyAdapter();
  }

  createIntrospector(db: Kysely<unknown>): DatabaseIntrospector {
    return new KyselyIntrospector(db, this.#lakes);
  }
}
