import { type DuckDBConnection, type DuckDBType, type DuckDBValue, LIST, listValue } from '@duckdb/node-api';
import { at } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import { Refusal, unlessRefused } from '../base/reasons.ts';
import { type Bound, interruptible, resultOf, rowsIn, rowsOf } from '../duckdb/engine.ts';
import { codecFor } from '../indexes/keys/codec.ts';
import type { Expr } from '../sql/ast.ts';
import { bindStatement } from '../sql/bind.ts';
import { readsClock } from '../sql/clock.ts';
import { type Clause, refuseExpression } from '../sql/cnf.ts';
import { op } from '../sql/expr.ts';
import type { Link } from '../sql/predicate.ts';
import { toSql } from '../sql/print.ts';
import { isRepeatable } from '../sql/repeatable.ts';
import { hasParameter } from '../sql/splice.ts';
import { splice } from '../sql/statements.ts';
import { tokenize } from '../sql/tokens.ts';
import { isCollatedSql } from './constants.ts';
import type { StatementContext } from './context.ts';
import { readJoinSide } from './side-files.ts';

const MAX_KEYS = 10_000;

const FAMILIES = [
  /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)|FLOAT|DOUBLE)$/,
  /^(DATE|TIMESTAMP(_[MN]?S)?)$/,
];

interface Side {
  readonly sql: string;
  readonly parameters: readonly Bound[];
  /** It reads tables, which only the user's own connection and transaction see as the statement will. */
  readonly readsTables: boolean;
}

/** Reads the other side of a link, and states its keys as a clause. Throws a `Refusal` where it must stand aside. */
export async function joinClause(link: Link, budgetMs: number, context: StatementContext): Promise<Clause> {
  // A subquery's own text is exact. The table behind it, with the filters that are understood, gives a superset.
  const side = (await subquerySide(link, context)) ?? lineageSide(link, context);
  if (!side) throw new Refusal('join-side-unsupported');
  await context.sessionIsIdle();
  const { values, type } = await readJoinSide(side.sql, side.parameters, context.snapshot, context.request, () =>
    keysOf(side, budgetMs, context),
  );
  return clauseOn(link, values, type);
}

async function keysOf(side: Side, budgetMs: number, context: StatementContext): Promise<Keys> {
  const { runtime, session, signal } = context.request;
  if (side.readsTables) await context.isolate();
  const planned = await context.planSide(side.sql, side.parameters);
  const deadline = new AbortController();
  const timer = setTimeout(
    () => deadline.abort(new Refusal('join-side-large', `over ${Math.round(budgetMs)} ms`)),
    budgetMs,
  );
  const either = AbortSignal.any([signal, deadline.signal]);
  const read = (connection: DuckDBConnection): Promise<Keys> => readKeys(connection, planned, side.parameters);
  try {
    return await (side.readsTables
      ? interruptible(session.connection, read, either)
      : runtime.engine.borrow(read, { settings: context.snapshot.mirror, signal: either }));
  } finally {
    clearTimeout(timer);
  }
}

function clauseOn(link: Link, values: DuckDBValue[], type: DuckDBType): Clause {
  // The clause compares as ANY or with a parameter, which between other types casts in another way than a join does.
  const types = [link.mine.kind === 'field' ? link.mine.type.sql : '', String(type)];
  if (
    values.length > 0 &&
    types[0] !== types[1] &&
    !FAMILIES.some((family) => types.every((name) => family.test(name)))
  )
    throw new Refusal('join-side-unsupported', `it compares ${types.join(' with ')}`);
  if (link.comparison !== '=') {
    if (values.length !== 1) throw new Refusal('join-side-unsupported', 'it does not give one value');
    return [op(link.comparison, link.mine, { kind: 'bound', value: at(values, 0), type, args: [] })];
  }
  return values.length === 0
    ? []
    : [op('any', link.mine, { kind: 'bound', value: listValue(values), type: LIST(type), args: [] })];
}

interface Keys {
  readonly values: DuckDBValue[];
  readonly type: DuckDBType;
}

async function readKeys(connection: DuckDBConnection, sql: string, parameters: readonly Bound[]): Promise<Keys> {
  const from = `FROM (${sql}\n) AS side(key) WHERE key IS NOT NULL`;
  // Without DISTINCT, DuckDB stops reading as soon as the side has shown itself to be large.
  const result = await resultOf(
    connection,
    `SELECT key, system.main.typeof(key) ${from} LIMIT ${MAX_KEYS + 1}`,
    parameters,
  );
  if (result.rowCount > MAX_KEYS) throw new Refusal('join-side-large', `over ${MAX_KEYS} rows`);
  const rows = rowsIn(result);
  const type = result.columnType(0);
  const name = String(rows[0]?.[1] ?? type);
  const [[isCollated] = []] =
    name === 'VARCHAR' && rows.length > 0
      ? await rowsOf(connection, `SELECT ${isCollatedSql('key')} ${from} LIMIT 1`, parameters)
      : [];
  if (isCollated || name !== String(type) || !codecFor(name) || name.startsWith('ENUM')) {
    throw new Refusal('join-side-unsupported', isCollated ? 'its key has a collation' : `its key is ${name}`);
  }
  return { values: rows.map(([value]) => value ?? null), type };
}

function lineageSide(
  { other }: Link,
  { uses, predicates, catalog: { functions } }: StatementContext,
): Side | undefined {
  const use = other && uses[other.use];
  if (!other || !use) return undefined;
  const parameters: Bound[] = [];
  const isSteady = (expr: Expr): boolean => !refuseExpression(expr, use.id, functions) && !readsClock(expr, functions);
  const [[series] = []] = use.constants ?? [];
  let from =
    use.table ??
    (use.site && !hasParameter(use.site) && !use.site.refusal && !/getvariable/i.test(use.site.source)
      ? use.site.source
      : undefined);
  if (use.constants && series?.kind === 'call' && series.name === other.path[0]) {
    from = series.args.every(isSteady) ? `${toSql(series, parameters)} AS series("${series.name}")` : undefined;
  } else if (use.constants?.flat().every(isSteady)) {
    from = `(VALUES ${use.constants.map((row) => `(${row.map((expr) => toSql(expr, parameters)).join(', ')})`).join(', ')})`;
  }
  if (!from) return undefined;
  const clauses = at(predicates, use.id).clauses.filter((clause) => clause.every(isSteady));
  const filter =
    clauses.map((clause) => toSql({ kind: 'op', op: 'or', args: clause }, parameters)).join(' AND ') || 'true';
  return {
    sql: `SELECT ${toSql(other)} FROM ${from} WHERE ${filter}`,
    parameters,
    readsTables: use.table !== undefined,
  };
}

/** The subquery itself, if it stands alone and must give the same rows each time. */
async function subquerySide(
  { subquery }: Link,
  { request, catalog, statement }: StatementContext,
): Promise<Side | undefined> {
  if (subquery === undefined) return undefined;
  const tokens = tokenize(subquery);
  const parameters: Bound[] = [];
  const edits = tokens
    .filter(({ kind }) => kind === 'parameter')
    .map((token) => {
      const bound = token.text.startsWith('$') ? request.parameters.get(foldName(token.text.slice(1))) : undefined;
      return bound && { ...token, text: `$${parameters.push(bound)}` };
    });
  if (edits.includes(undefined)) return undefined;
  const sql = splice(
    subquery,
    edits.filter((edit) => edit !== undefined),
  );
  const { parser } = request.runtime;
  const bound = await parser.parse(sql).then((parsed) => bindStatement(parsed, catalog, parser), unlessRefused);
  const capturesCte = tokens.some(({ value }) => statement.cteNames.has(foldName(value)));
  if (!bound || capturesCte || !isRepeatable(bound, catalog.functions)) return undefined;
  return { sql, parameters, readsTables: true };
}
