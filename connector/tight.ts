import type { DuckDBConnection } from '@duckdb/node-api';
import { at, LakeskipError } from '../base/errors.ts';
import { pathList } from '../base/quote.ts';
import { unlessRefused } from '../base/reasons.ts';
import type { Bound, Engine } from '../duckdb/engine.ts';
import { type BoundQuery, type FilteredScans, filterScans, findScans } from '../query/analyse.ts';
import type { Request } from '../query/request.ts';
import { refuseExpression } from '../sql/cnf.ts';
import { plannedQuery } from '../sql/planned-query.ts';
import { toSql } from '../sql/print.ts';
import { readerSql } from '../sql/reader.ts';
import { runnerOf } from './connection.ts';
import type { Runner } from './runner.ts';
import { parametersOf, type Types, type Values } from './values.ts';

function requireRunner(connection: DuckDBConnection): Runner {
  const runner = runnerOf(connection);
  if (!runner) throw new LakeskipError('bad-input', 'expected a connection of an instance that `wrap` returned');
  return runner;
}

/** Runs a call of the user's that needs private connections, but not the user's own. */
export function withEngine<T>(connection: DuckDBConnection, work: (engine: Engine) => Promise<T>): Promise<T> {
  const { engine } = requireRunner(connection).runtime;
  return engine.pool.during(() => work(engine));
}

/** Plans a statement as `explain` does, and gives the plan too. */
export function explainStatement(connection: DuckDBConnection, sql: string): ReturnType<Runner['explain']> {
  const runner = requireRunner(connection);
  return runner.enqueue((signal) => runner.explain(sql, new Map(), signal));
}

/** Analyses all scans of a statement, indexed or not, without any lookup. Throws a `Refusal` if it is not understood. */
export function inspectStatement(
  connection: DuckDBConnection,
  sql: string,
  values?: Values,
  types?: Types,
): Promise<BoundQuery & FilteredScans & { request: Request }> {
  const runner = requireRunner(connection);
  const { runtime, session } = runner;
  return runner.enqueue(async (signal) => {
    const request: Request = {
      runtime,
      session,
      parameters: parametersOf(values, types),
      mode: 'explain',
      signal,
      startedAt: performance.now(),
    };
    await runtime.engine.sandbox.check();
    const { sql: plain } = await runner.translate(sql, false, signal);
    const found = await findScans(plannedQuery(plain).text, await session.snapshot(), request, false);
    return { ...found, ...(await filterScans(found, () => true, request)), request };
  });
}

/** For each scan, the files that really hold a row that passes its clauses. This reads every file. */
export async function tightCoverage(connection: DuckDBConnection, sql: string): Promise<(string[] | undefined)[]> {
  const inspected = await inspectStatement(connection, sql).catch(unlessRefused);
  if (!inspected) return [];
  const { statement, opened, uses, predicates, catalog, snapshot } = inspected;
  const coverages: (string[] | undefined)[] = [];
  for (const site of statement.sites) {
    const lake = opened.find((scan) => scan.site === site)?.lake;
    const parameters: Bound[] = [];
    const tests = uses
      .filter((use) => use.site === site)
      .map(({ id }) => {
        const clauses = at(predicates, id).clauses.filter(
          (clause) => !clause.some((atom) => refuseExpression(atom, id, catalog.functions)),
        );
        return (
          clauses.map((clause) => toSql({ kind: 'op', op: 'or', args: clause }, parameters)).join(' AND ') || 'true'
        );
      });
    // In a WHERE, a test on a partition would drop files from the list, and number the rest anew.
    const query =
      lake &&
      `SELECT file_index FROM ${readerSql(lake.reader, pathList(lake.listing.paths), lake.reader.layout)} GROUP BY 1 HAVING bool_or(${tests.join(' OR ') || 'false'}) ORDER BY 1 ASC`;
    const rows = query
      ? await withEngine(connection, (engine) => engine.rows(query, parameters, { settings: snapshot.mirror })).catch(
          () => undefined,
        )
      : undefined;
    coverages.push(lake && rows?.map(([index]) => at(lake.listing.paths, Number(index))));
  }
  return coverages;
}
