import type { DuckDBMaterializedResult } from '@duckdb/node-api';
import { LakeskipError } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import { unlessRefused } from '../base/reasons.ts';
import type { QueryReport } from '../base/report.ts';
import { hasBinaryStrings } from '../duckdb/settings.ts';
import { refuseSparkInSandbox } from '../lake/paths/reach.ts';
import { SparkApplication, type SparkRead } from '../spark/application.ts';
import { type SparkOptions, sparkSchema } from '../spark/options.ts';
import { meansTheSame } from '../spark/query/clauses.ts';
import { sparkRead } from '../spark/query/read.ts';
import { runStatement } from '../spark/query/run.ts';
import { mayRead, sparkStatement } from '../spark/query/statement.ts';
import type { Expr, Field } from '../sql/ast.ts';
import { toCnf } from '../sql/cnf.ts';
import { op } from '../sql/expr.ts';
import { toSql } from '../sql/print.ts';
import { member, outputsOf, resolveColumn, UNKNOWN } from '../sql/scope.ts';
import { embeddedQuery } from '../sql/statements.ts';
import { tokenize } from '../sql/tokens.ts';
import { queryOfWrite } from '../sql/writes.ts';
import type { LakeConnection } from './connection.ts';
import { parseOptions } from './options.ts';
import { explainStatement, inspectStatement, withEngine } from './tight.ts';

export type { EngineOption, SparkOptions } from '../spark/options.ts';

/** The files that a query needs, as `spark.read.format(format).schema(schema).options(options).load(paths)` takes them. */
export interface SparkCoverage extends SparkRead {
  /** The query, reading a view called `lake`. */
  readonly sql: string;
  readonly totalFiles: number;
  /** The lookups, for those clauses that mean the same in both engines. */
  readonly report: QueryReport;
}

/** Looks up the coverage of a single-table SELECT that Spark is to run. It does not need Spark. */
export async function sparkCoverage(connection: LakeConnection, sql: string): Promise<SparkCoverage> {
  if (typeof sql !== 'string' || sql.trim() === '')
    throw new LakeskipError('bad-input', 'sparkCoverage takes the text of a SELECT');
  const inspected = await inspectStatement(connection, sql).catch(unlessRefused);
  if (!inspected) await connection.explain(sql);
  const [site, another] = inspected?.statement.sites ?? [];
  const query = inspected?.statement.root.parsed.query;
  const isAlone =
    !another &&
    inspected?.uses.length === 1 &&
    !queryOfWrite(sql) &&
    embeddedQuery(sql).start <= (tokenize(sql)[0]?.start ?? 0);
  if (!isAlone || !site || query?.kind !== 'select' || query.from !== site.ref || site.ref.columnAliases.length > 0) {
    throw new LakeskipError('bad-input', 'a query for Spark must be one SELECT that reads one lake, named in its FROM');
  }
  const { opened, refusals, catalog, snapshot } = inspected;
  const lake = opened[0]?.lake;
  if (!lake) {
    const why = refusals.get(site);
    throw new LakeskipError('bad-input', `cannot list ${site.source}: ${why?.detail ?? why?.message}`);
  }

  // Only WHERE is read, since the engines resolve the names in HAVING differently.
  const scope = {
    tables: [{ alias: foldName(site.ref.alias), outputs: outputsOf(0, lake.columns) }],
    using: new Map(),
  };
  const resolve = (expr: Expr): Expr => {
    // Within a row value, Spark takes NULL for the least value and DuckDB for the greatest.
    if (expr.kind === 'call' && expr.name === 'row') return UNKNOWN;
    return expr.kind === 'column' ? resolveColumn(expr, scope) : member({ ...expr, args: expr.args.map(resolve) });
  };
  const binaryStrings = hasBinaryStrings(snapshot.settings);
  const context = { use: 0, nullable: false, functions: catalog.functions, binaryStrings };
  const isDerived = ({ path }: Field): boolean => lake.derived.has(foldName(path[0] ?? ''));
  const reading = { isText: lake.reader.format !== 'parquet', binaryStrings, isDerived };
  const isSampled = query.sampled || site.ref.sampled;
  const clauses = (query.where && !isSampled ? toCnf(resolve(query.where), context, () => undefined) : [])
    .filter((clause) => clause.every((atom) => meansTheSame(atom, reading)))
    .map((clause) => toSql(op('or', ...clause)));

  // Naming `filename` rules out the materialized copy, whose rows would stand in for files that Spark needs.
  const source = site.document.parsed.text.slice(site.whole.start, site.whole.end);
  const { plan, report } = await explainStatement(
    connection,
    `SELECT filename FROM ${source}${clauses.length > 0 ? ` WHERE ${clauses.join(' AND ')}` : ''}`,
  );
  const { paths } = lake.listing;
  const [kept = paths] = plan.keptPaths?.values() ?? [];
  const read = await withEngine(connection, (engine) =>
    sparkRead(lake, kept, (column) => mayRead(site, column), engine),
  );
  return { ...read, sql: sparkStatement(site), totalFiles: paths.length, report };
}

/** Has Spark run a query on its coverage. The result has Spark's column names and types. */
export async function runOnSpark(
  connection: LakeConnection,
  coverage: SparkCoverage,
  settings: SparkOptions & { readonly signal?: AbortSignal | undefined } = {},
): Promise<DuckDBMaterializedResult> {
  if (typeof connection?.run !== 'function')
    throw new LakeskipError('bad-input', 'runOnSpark takes a connection first');
  if (typeof settings !== 'object')
    throw new LakeskipError('bad-input', "runOnSpark takes Spark's options as an object");
  const { signal, ...options } = settings ?? {};
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function')
    throw new LakeskipError('bad-input', 'bad option signal: expected an AbortSignal');
  if (!Array.isArray(coverage?.paths) || typeof coverage.sql !== 'string')
    throw new LakeskipError('bad-input', 'runOnSpark takes what sparkCoverage returns');
  await withEngine(connection, refuseSparkInSandbox);
  return SparkApplication.during(parseOptions(sparkSchema, options), signal, (spark) =>
    runStatement(spark, coverage, connection),
  );
}
