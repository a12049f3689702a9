import type { DuckDBConnection } from '@duckdb/node-api';
import { at } from '../base/errors.ts';
import { Refusal, unlessRefused } from '../base/reasons.ts';
import { interruptible, resultOf, rowsIn } from '../duckdb/engine.ts';
import { codecFor } from '../indexes/keys/codec.ts';
import type { Expr } from '../sql/ast.ts';
import { readsClock } from '../sql/clock.ts';
import { type Clause, refuseExpression } from '../sql/cnf.ts';
import { contains, literal, rewrite } from '../sql/expr.ts';
import { equalityIn, type Link, type Source } from '../sql/links.ts';
import type { Use } from '../sql/use.ts';
import { isCollatedSql } from './constants.ts';
import type { StatementContext } from './context.ts';
import { asColumn, clausesOfRows, MAX_ROWS, type SideRows, type Target } from './join-clauses.ts';
import { lineageSide, type Side, seriesOf, textSide } from './join-sides.ts';
import { isSteady } from './rankings.ts';
import { readJoinSide } from './side-files.ts';
import { WORK } from './work.ts';

const MAX_KEYS = 10_000;
/** A side's own joins are followed this far, and only this many of each side. */
const MAX_DEPTH = 3;
const MAX_FOLLOWED = 4;
/** A side with no more rows than this is not worth reading again with the keys of its own joins. */
const FEW_ROWS = 8;
/**
 * No estimate tells how long a side takes, so it is interrupted once it has taken this share of the budget that is left.
 * The least time is generous, so that a quick side is not given up on a busy machine.
 */
const SIDE_SHARE = 0.5;
const MIN_SIDE_MS = 40;
const MAX_SIDE_MS = 30_000;

export interface JoinContext {
  readonly statement: StatementContext;
  /** The uses whose links have led here, which are not followed again. */
  readonly visited: readonly number[];
}

/** Reads the other sides of a link, and states their rows as clauses. Throws a `Refusal` where it must stand aside. */
export async function joinClauses(link: Link, target: Target, context: JoinContext): Promise<Clause[]> {
  const most = link.conditions.some((condition) => equalityIn(condition, link)) ? MAX_KEYS : MAX_ROWS;
  // Each key is paid for when it is read, and again when it is looked up.
  const limit = Math.max(1, Math.min(most, Math.floor(context.statement.budget.left / (2 * WORK.key))));
  let all: SideRows | undefined;
  for (const source of link.sources) {
    const found = await rowsOfSource(source, link, limit, { ...context, visited: [...context.visited, target.use] });
    all = all ? product(all, found) : found;
  }
  return all ? clausesOfRows(link, all, target, context.statement) : [];
}

function product(a: SideRows, b: SideRows): SideRows {
  if (a.rows.length * b.rows.length > MAX_ROWS) throw new Refusal('join-side-large', `over ${MAX_ROWS} rows`);
  return {
    columns: [...a.columns, ...b.columns],
    rows: a.rows.flatMap((left) => b.rows.map((right) => [...left, ...right])),
  };
}

/** What is asked of a side: a slot for each of its first columns, those that may not be NULL, and the most rows. */
interface Wanted {
  readonly slots: readonly Expr[];
  readonly keys: readonly Expr[];
  readonly limit: number;
}

async function rowsOfSource(source: Source, link: Link, limit: number, context: JoinContext): Promise<SideRows> {
  const { slots, text, lineage, isScalar } = source;
  const keys = link.conditions.flatMap((condition) => equalityIn(condition, link)?.slot ?? []);
  const withNull = (found: SideRows): SideRows => ({
    ...found,
    rows: [...found.rows, slots.map(() => literal('null', 'NULL'))],
  });
  // A subquery's own text is exact. The table behind it, with the filters that are understood, gives a superset.
  const side = text && (await textSide(text, context.statement));
  if (side) {
    const found = requireWhole(await read(side, { slots, keys, limit }, context), limit);
    return isScalar && found.rows.length === 0 ? withNull(found) : found;
  }
  const isUsed = (_: Expr, index: number): boolean =>
    link.conditions.some((condition) => contains(condition, (part) => part === slots[index]));
  if (!lineage) throw new Refusal('join-side-unsupported');
  const use = at(context.statement.uses, lineage.use);
  const [columns, wanted] = [lineage.columns.filter(isUsed), { slots: slots.filter(isUsed), keys, limit }];
  const written = link.isMembership || isScalar ? undefined : writtenRow(use, columns, wanted, context.statement);
  const found = written ?? (await rowsOfUse(use, columns, wanted, context));
  return isScalar && !keys.includes(at(slots, 0)) ? withNull(found) : found;
}

/** One row of constants needs no reading, and so it may even read the clock. */
function writtenRow(
  use: Use,
  columns: readonly Expr[],
  { slots }: Wanted,
  { catalog }: StatementContext,
): SideRows | undefined {
  const [row, second] = use.constants ?? [];
  if (!row || second || seriesOf(use, columns) || row.some((expr) => refuseExpression(expr, -1, catalog.functions)))
    return undefined;
  const constantOf = (part: Expr): Expr | undefined =>
    part.kind === 'field' && part.path.length === 1 ? row[Number(at(part.path, 0).slice('col'.length))] : undefined;
  const values = columns.map(
    (column) =>
      constantOf(column) ??
      rewrite(column, (part) => {
        const constant = constantOf(part);
        return constant && asColumn(constant);
      }),
  );
  // A column's collation is weaker than one that is written in the comparison itself.
  if (values.some((value) => contains(value, ({ kind }) => kind === 'collate' || kind === 'field'))) return undefined;
  return { columns: slots.map((slot) => ({ slot })), rows: [values] };
}

async function rowsOfUse(use: Use, columns: readonly Expr[], wanted: Wanted, context: JoinContext): Promise<SideRows> {
  const { statement } = context;
  const isExhaustive = statement.request.runtime.options.strategy === 'tightest';
  if (columns.some((column) => readsClock(column, statement.catalog.functions)))
    throw new Refusal('join-side-unsupported', 'it reads the clock');
  if (!isExhaustive && readsWholeLake(use, statement)) throw new Refusal('join-side-large', 'it sums up a whole lake');
  const readWith = async (further: readonly Clause[], byRank: boolean): Promise<Read> => {
    const side = await lineageSide(use, columns, { further, byRank }, statement);
    if (!side) throw new Refusal('join-side-unsupported');
    return read(side, wanted, context);
  };
  let found = await readWith([], true);
  if (found.hasCutTies) found = await readWith([], false);
  const further = found.rows.length > (isExhaustive ? 1 : FEW_ROWS) ? await clausesOfOwnLinks(use, context) : [];
  return requireWhole(further.length > 0 ? await readWith(further, false) : found, wanted.limit);
}

function isUnfiltered({ id, rankings }: Use, { predicates }: StatementContext): boolean {
  return !rankings && at(predicates, id).clauses.length === 0;
}

/** A group or an aggregate gives no row before it has read everything, so trying it would only use up the budget. */
function readsWholeLake({ text }: Use, statement: StatementContext): boolean {
  const isIndexedLake = ({ site }: Use): boolean =>
    statement.opened.some((scan) => scan.site === site && scan.indexes.usable.length > 0);
  return text?.uses.some((inner) => isIndexedLake(inner) && isUnfiltered(inner, statement)) ?? false;
}

/** What the subqueries and further joins of a side say of its rows. One that cannot be read says nothing. */
async function clausesOfOwnLinks(use: Use, context: JoinContext): Promise<Clause[]> {
  const { statement, visited } = context;
  const isPromising = ({ text, lineage }: Source): boolean => {
    const other = lineage && at(statement.uses, lineage.use);
    return (
      text !== undefined || (!!other && !visited.includes(other.id) && !(other.site && isUnfiltered(other, statement)))
    );
  };
  const { links } = at(statement.predicates, use.id);
  const followed = visited.length > MAX_DEPTH ? [] : links.filter(({ sources }) => sources.every(isPromising));
  const clauses: Clause[] = [];
  for (const link of followed.slice(0, MAX_FOLLOWED))
    clauses.push(...((await joinClauses(link, { use: use.id }, context).catch(unlessRefused)) ?? []));
  return clauses.filter((clause) => clause.every((atom) => isSteady(atom, use, statement.catalog.functions)));
}

/** At most one row more than was asked for. */
interface Read extends SideRows {
  readonly hasCutTies: boolean;
}

function requireWhole(found: SideRows, limit: number): SideRows {
  if (found.rows.length > limit) throw new Refusal('join-side-large', `over ${limit} rows`);
  return found;
}

async function read(side: Side, wanted: Wanted, { statement }: JoinContext): Promise<Read> {
  const { snapshot, request, budget } = statement;
  const { runtime, session, signal } = request;
  budget.spend(WORK.joinSide + (side.readsTables ? WORK.isolation : 0));
  const allowedMs = Math.min(MAX_SIDE_MS, Math.max(MIN_SIDE_MS, SIDE_SHARE * budget.left));
  await statement.sessionIsIdle();
  const found = await readJoinSide(side.sql, side.parameters, snapshot, request, async () => {
    if (side.readsTables) await statement.isolate();
    const planned = { ...side, sql: await statement.planSide(side.sql, side.parameters) };
    const deadline = new AbortController();
    const timer = setTimeout(() => {
      budget.charge(allowedMs);
      deadline.abort(new Refusal('join-side-large', `over ${Math.round(allowedMs)} ms`));
    }, allowedMs);
    const either = AbortSignal.any([signal, deadline.signal]);
    const work = (connection: DuckDBConnection): Promise<Read> => readRows(connection, planned, wanted);
    try {
      return await (side.readsTables
        ? interruptible(session.connection, work, either)
        : runtime.engine.borrow(work, { settings: snapshot.mirror, signal: either }));
    } finally {
      clearTimeout(timer);
    }
  });
  budget.charge(found.rows.length * WORK.key);
  return found;
}

async function readRows(connection: DuckDBConnection, side: Side, { slots, keys, limit }: Wanted): Promise<Read> {
  const names = slots.map((_, index) => `value${index}`);
  const select = names.flatMap((name) => [
    name,
    `system.main.typeof(${name})`,
    isCollatedSql(`CAST(${name} AS VARCHAR)`),
  ]);
  const tests = side.mayCutTies ? [] : names.filter((_, index) => keys.includes(at(slots, index)));
  // Without DISTINCT, DuckDB stops reading as soon as the side has shown itself to be large.
  const sql = `SELECT ${select.join(', ')}, ${side.mayCutTies ? 'cut' : 'false'}
    FROM (${side.sql}\n) AS side(${[...names, ...(side.mayCutTies ? ['cut'] : [])].join(', ')})
    WHERE ${tests.map((name) => `${name} IS NOT NULL`).join(' AND ') || 'true'} LIMIT ${limit + 1}`;
  const result = await resultOf(connection, sql, side.parameters);
  const cells = rowsIn(result);
  const columns = slots.map((slot, index) => {
    const type = result.columnType(3 * index);
    const [, name = String(type), isCollated] = cells[0]?.slice(3 * index) ?? [];
    const isBindable = name === String(type) && codecFor(name) && !name.startsWith('ENUM');
    const flaw =
      name === 'VARCHAR' && isCollated ? 'its key has a collation' : isBindable ? undefined : `its key is ${name}`;
    return { slot, type, flaw };
  });
  return {
    columns,
    rows: cells.map((row) =>
      columns.map(({ type }, index): Expr => ({ kind: 'bound', value: row[3 * index] ?? null, type, args: [] })),
    ),
    hasCutTies: cells.some((row) => row.at(-1) === true),
  };
}
