import { at } from '../base/errors.ts';
import { foldName, quoteName } from '../base/quote.ts';
import { unlessRefused } from '../base/reasons.ts';
import type { Bound } from '../duckdb/engine.ts';
import { hasBinaryStrings } from '../duckdb/settings.ts';
import type { Column, Expr, Ordering } from '../sql/ast.ts';
import { bindStatement } from '../sql/bind.ts';
import { type Clause, toCnf } from '../sql/cnf.ts';
import { derivedColumn } from '../sql/derived.ts';
import type { Binding } from '../sql/document.ts';
import { conjunctsOf, fieldsOf, isOp, literal, op } from '../sql/expr.ts';
import { joinedBy } from '../sql/links.ts';
import { toSql } from '../sql/print.ts';
import { isRepeatable } from '../sql/repeatable.ts';
import { hasParameter } from '../sql/splice.ts';
import { standaloneSql } from '../sql/standalone.ts';
import { splice } from '../sql/statements.ts';
import { tokenize } from '../sql/tokens.ts';
import type { QueryText, Use } from '../sql/use.ts';
import type { StatementContext } from './context.ts';
import { firstRowsOf, isSteady } from './rankings.ts';

/** A query for the other side of a join, which gives at least the rows that the statement will see. */
export interface Side {
  readonly sql: string;
  readonly parameters: readonly Bound[];
  /** It reads tables, which only the user's own connection and transaction see as the statement will. */
  readonly readsTables: boolean;
  /** One more column is true if rows that tie with the first ones may have been cut off. */
  readonly mayCutTies?: boolean;
}

/** The query itself, if it can stand alone and must give the same rows each time. */
export async function textSide(text: QueryText, context: StatementContext): Promise<Side | undefined> {
  const { request, catalog, statement, snapshot, opened, tableColumns } = context;
  const written = standaloneSql(text, statement);
  if (written === undefined) return undefined;
  const parameters: Bound[] = [];
  const edits = tokenize(written)
    .filter(({ kind }) => kind === 'parameter')
    .map((token) => {
      const bound = token.text.startsWith('$') ? request.parameters.get(foldName(token.text.slice(1))) : undefined;
      return bound && { ...token, text: `$${parameters.push(bound)}` };
    });
  if (edits.includes(undefined)) return undefined;
  const sql = splice(
    written,
    edits.filter((edit) => edit !== undefined),
  );
  const { parser } = request.runtime;
  const bound = await parser.parse(sql).then((parsed) => bindStatement(parsed, catalog, parser), unlessRefused);
  const columnsOf = (binding: Binding): readonly Column[] | undefined => {
    if (binding.kind === 'table') return tableColumns.get(binding.entry);
    const isNamed = binding.kind === 'scan' && !hasParameter(binding.site);
    return isNamed ? opened.find(({ site }) => site.source === binding.site.source)?.lake.columns : undefined;
  };
  const binaryStrings = hasBinaryStrings(snapshot.settings);
  if (!bound || !isRepeatable(bound, { functions: catalog.functions, binaryStrings, columnsOf })) return undefined;
  // Only the user's connection is sure to know a type of theirs, or a temporary one.
  const readsTables = bound.entries.size > 0 || /::|\bcast\b|try_cast/i.test(sql);
  return { sql, parameters, readsTables };
}

/** So many rows beyond a LIMIT are read to see whether ties go on. Each may cost a lake another file. */
const SPARE_ROWS = { table: 1_000, lake: 1 };

/**
 * Columns of the rows of a use that pass its filters, as far as those are understood, and these further clauses. With
 * `byRank`, only the rows that its LIMIT may pick are given: the first ones, and all that tie with them.
 */
export async function lineageSide(
  use: Use,
  columns: readonly Expr[],
  { further, byRank }: { further: readonly Clause[]; byRank: boolean },
  context: StatementContext,
): Promise<Side | undefined> {
  const derived = use.text && (await textSide(use.text, context));
  const parameters: Bound[] = [...(derived?.parameters ?? [])];
  const names = Array.from({ length: use.text?.width ?? 0 }, (_, position) => quoteName(derivedColumn(position)));
  const from = derived
    ? `(${derived.sql}\n) AS derived(${names.join(', ')})`
    : tableOf(use, columns, parameters, context);
  if (!from) return undefined;
  const readsTables = derived?.readsTables ?? use.table !== undefined;
  // The statement may never compute a column for some of these rows, so a failure must not count.
  const select = columns.map((column) => toSql(column.kind === 'field' ? column : op('try', column), parameters));
  const first = byRank && use.rankings?.length === 1 ? firstRowsOf(use, context) : undefined;
  const [topK] = first?.orders ?? [];
  const [ranking] = use.rankings ?? [];
  if (!first || !topK || !ranking || topK.requires) {
    const filters = [...filtersOf(use, context), ...further.map(clauseTest)];
    return {
      sql: `SELECT ${select.join(', ')} FROM ${from} WHERE ${allOf(filters, parameters)}`,
      parameters,
      readsTables,
    };
  }
  const keys = [ranking, ...ranking.tieBreakers.slice(0, topK.tieBreakers.length)];
  const order = `ORDER BY ${keys.map((key) => orderingSql(key, parameters)).join(', ')}`;
  const limit = topK.count + (use.site ? SPARE_ROWS.lake : SPARE_ROWS.table);
  const rows = `SELECT * FROM ${from} WHERE ${allOf(first.filters, parameters)} ${order} LIMIT ${limit}`;
  const sql = `SELECT ${select.join(', ')}, count(*) OVER (${order}) = ${limit} FROM (${rows}) QUALIFY rank() OVER (${order}) <= ${topK.count}`;
  return { sql, parameters, readsTables, mayCutTies: true };
}

/** What is left to the session's defaults stays so. */
function orderingSql({ expr, descending, nullsFirst }: Ordering, parameters: Bound[]): string {
  const direction = descending === undefined ? '' : descending ? ' DESC' : ' ASC';
  return `${toSql(expr, parameters)}${direction}${nullsFirst === undefined ? '' : ` NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`}`;
}

function allOf(filters: readonly Expr[], parameters: Bound[]): string {
  return filters.map((filter) => toSql(filter, parameters)).join(' AND ') || 'true';
}

function clauseTest(clause: Clause): Expr {
  return clause.length === 0 ? literal('boolean', 'false') : joinedBy('or', clause);
}

function tableOf(
  use: Use,
  columns: readonly Expr[],
  parameters: Bound[],
  { catalog }: StatementContext,
): string | undefined {
  const { table, site, constants } = use;
  if (site) return hasParameter(site) || site.refusal || /getvariable/i.test(site.source) ? undefined : site.source;
  if (!constants) return table;
  const isKnown = (expr: Expr): boolean => isSteady(expr, use, catalog.functions);
  const series = seriesOf(use, columns);
  if (series)
    return series.args.every(isKnown) ? `${toSql(series, parameters)} AS series(${quoteName(series.name)})` : undefined;
  if (!constants.flat().every(isKnown)) return undefined;
  return `(VALUES ${constants.map((row) => `(${row.map((expr) => toSql(expr, parameters)).join(', ')})`).join(', ')})`;
}

/** The call that gives a use's rows, if it is a series. Its one column is named after it. */
export function seriesOf({ constants }: Use, columns: readonly Expr[]): Extract<Expr, { kind: 'call' }> | undefined {
  const [[call] = []] = constants ?? [];
  return call?.kind === 'call' && call.name === columns.flatMap(fieldsOf)[0]?.path[0] ? call : undefined;
}

/** The clauses of a long OR are weaker than it is, so each OR is also given arm by arm, without what reads other uses. */
function filtersOf(use: Use, { predicates, catalog: { functions }, snapshot }: StatementContext): Expr[] {
  const steady = (clauses: readonly Clause[]): Expr[] =>
    clauses.filter((clause) => clause.every((atom) => isSteady(atom, use, functions))).map(clauseTest);
  const binaryStrings = hasBinaryStrings(snapshot.settings);
  const ors = use.filters.flatMap(({ expr, nullable }) => {
    const weakened = (part: Expr): Expr[] => {
      if (isOp(part, 'and')) return part.args.flatMap(weakened);
      if (!isOp(part, 'or'))
        return steady(toCnf(part, { use: use.id, nullable, functions, binaryStrings }, () => undefined));
      const arms = part.args.map(weakened);
      return arms.some(({ length }) => length === 0)
        ? []
        : [
            joinedBy(
              'or',
              arms.map((arm) => joinedBy('and', arm)),
            ),
          ];
    };
    return conjunctsOf(expr)
      .filter((conjunct) => isOp(conjunct, 'or') && conjunct.args.some((arm) => isOp(arm, 'and')))
      .flatMap(weakened);
  });
  return [...steady(at(predicates, use.id).clauses), ...ors];
}
