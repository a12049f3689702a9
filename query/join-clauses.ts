import { type DuckDBType, LIST, listValue } from '@duckdb/node-api';
import { groupBy } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { Refusal } from '../base/reasons.ts';
import type { Bound } from '../duckdb/engine.ts';
import { hasBinaryStrings } from '../duckdb/settings.ts';
import { type Expr, UNKNOWN_TYPE } from '../sql/ast.ts';
import { type Clause, comparesField, toCnf } from '../sql/cnf.ts';
import { typeOfValue } from '../sql/element-fields.ts';
import { contains, fieldsOf, integerOf, isOp, literal, op, raw, rewrite, stringOf } from '../sql/expr.ts';
import { equalityIn, joinedBy, type Link } from '../sql/links.ts';
import { areCompatible } from '../sql/predicate.ts';
import { fingerprint, toSql } from '../sql/print.ts';
import { canonicalType } from '../sql/widening.ts';
import type { StatementContext } from './context.ts';

/** The rows of a link's sources, as constants. */
export interface SideRows {
  readonly columns: readonly SideColumn[];
  readonly rows: readonly (readonly Expr[])[];
}

interface SideColumn {
  readonly slot: Expr;
  /** Absent if the constants are as the statement wrote them. */
  readonly type?: DuckDBType;
  /** Why its values would mean something else as constants, if they would. */
  readonly flaw?: string | undefined;
}

/** The use that the clauses are for. */
export interface Target {
  readonly use: number;
  /** Whether an expression reads only partition keys, which are all looked up together. */
  isOnPartitions?(expr: Expr): boolean;
}

/** A condition other than `=` is written out for each row. Fewer rows are allowed where DuckDB has to place each constant. */
export const MAX_ROWS = 256;
const MAX_PLACED_ROWS = 32;
const PLACED_AT_ONCE = /^(INTEGER|BIGINT|DATE|TIMESTAMP( WITH TIME ZONE)?|VARCHAR)$/;
/** For this many rows, the clauses can say which value of one key goes with which of another. */
const MAX_PAIRED_ROWS = 4;

/** Clauses that a row passes if it passes the link's conditions with any one of these rows. */
export async function clausesOfRows(
  link: Link,
  side: SideRows,
  target: Target,
  context: StatementContext,
): Promise<Clause[]> {
  const { rows, columns } = side;
  if (rows.length === 0) return [[]];
  const { catalog, snapshot, request } = context;
  const cnfContext = {
    ...{ use: target.use, nullable: link.nullable, functions: catalog.functions },
    binaryStrings: hasBinaryStrings(snapshot.settings),
  };
  const cnf = (expr: Expr): Clause[] => toCnf(expr, cnfContext, () => undefined);
  const columnsIn = (condition: Expr): SideColumn[] =>
    columns.filter(({ slot }) => contains(condition, (part) => part === slot));
  const clauses: Clause[] = [];
  const [listed, others]: [Expr[], Expr[]] = [[], []];
  let refusal = new Refusal('join-side-unsupported');
  for (const condition of link.conditions) {
    const flaw = columnsIn(condition).find((column) => column.flaw)?.flaw;
    const asList =
      !flaw && (rows.length > 1 || link.isMembership) ? await listTest(condition, link, side, context) : undefined;
    if (asList) clauses.push(...cnf(asList));
    if (asList) listed.push(condition);
    else if (!flaw && !link.isMembership) others.push(condition);
    else refusal = new Refusal('join-side-unsupported', flaw ?? `it compares with ${columnsIn(condition)[0]?.type}`);
  }

  const ofRow = (conditions: readonly Expr[], row: readonly Expr[]): Expr =>
    joinedBy(
      'and',
      conditions.map((condition) => withValues(condition, side, row)),
    );
  const ofAnyRow = (conditions: readonly Expr[]): Clause[] =>
    cnf(
      joinedBy(
        'or',
        rows.map((row) => ofRow(conditions, row)),
      ),
    );
  const isExhaustive = request.runtime.options.strategy === 'tightest';
  if (isExhaustive && listed.length > 1 && rows.length > 1 && rows.length <= MAX_PAIRED_ROWS)
    clauses.push(...ofAnyRow(listed));
  const partitionKeys = listed.filter((condition) => target.isOnPartitions?.(condition));
  const subjectOf = (condition: Expr): string | Expr => {
    const fields = [...new Set(fieldsOf(condition).map(fingerprint))];
    return target.isOnPartitions?.(condition) ? '' : fields.length === 1 ? at(fields, 0) : condition;
  };
  for (const [subject, conditions] of groupBy(
    [...others, ...(partitionKeys.length > 1 ? partitionKeys : [])],
    subjectOf,
  )) {
    const isPlain = (condition: Expr): boolean =>
      comparesField(condition) &&
      columnsIn(condition).every(({ type }) => PLACED_AT_ONCE.test(String(type)) && isOfType(condition, String(type)));
    const most = subject === '' || conditions.every(isPlain) ? MAX_ROWS : MAX_PLACED_ROWS;
    if (rows.length > most) refusal = new Refusal('join-side-large', `over ${most} rows`);
    else if (rows.length === 1 || typeof subject !== 'string') clauses.push(...ofAnyRow(conditions));
    else {
      // The two ends of a range belong together, so each row becomes one atom.
      const arms = rows.map((row) => cnf(ofRow(conditions, row)).map((clause) => joinedBy('or', clause)));
      if (arms.every(({ length }) => length > 0)) clauses.push(arms.map((arm) => joinedBy('and', arm)));
    }
  }
  if (clauses.length === 0) throw refusal;
  return clauses;
}

/** A constant that is typed as a column would be. DuckDB fits a bare `1` or `'1'` to whatever it meets. */
export function asColumn(constant: Expr): Expr {
  return op('case', literal('boolean', 'true'), constant, literal('null', 'NULL'));
}

function isOfType(condition: Expr, type: string): boolean {
  return fieldsOf(condition).every((field) => areCompatible(field.type.sql, type));
}

/** A value stays bare where that cannot change the condition's meaning, since an index finds a bare one by its key. */
function withValues(condition: Expr, { columns }: SideRows, row: readonly Expr[]): Expr {
  return rewrite(condition, (part) => {
    const index = columns.findIndex(({ slot }) => slot === part);
    const value = row[index];
    if (!value) return undefined;
    const { type } = at(columns, index);
    if (type && (value.kind === 'literal' || (value.kind === 'bound' && value.value === null)))
      return { kind: 'cast', type: String(type), try: false, args: [literal('null', 'NULL')] };
    const name = String(type ?? (integerOf(value) === undefined ? UNKNOWN_TYPE : 'BIGINT'));
    const isBare =
      stringOf(value) === undefined
        ? comparesField(condition) && isOfType(condition, name)
        : isOfType(condition, 'VARCHAR');
    return isBare ? value : asColumn(value);
  });
}

/** Within each of these, ANY casts its two sides as `=` does. */
const FAMILIES = [
  /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)|FLOAT|DOUBLE)$/,
  /^(DATE|TIMESTAMP(_[MN]?S)?)$/,
];
/** Where a column of text equals one of these, DuckDB casts the text. */
const CASTS_TEXT = /^(U?(TINY|SMALL|BIG)INT|U?INTEGER|DATE|UUID)$/;

/** `mine = slot` as a test against the list of all the slot's values, also within `... OR mine IS NULL`. */
async function listTest(
  condition: Expr,
  link: Link,
  side: SideRows,
  context: StatementContext,
): Promise<Expr | undefined> {
  const [first, ...rest] = link.isMembership && isOp(condition, 'or') ? condition.args : [condition];
  const equality = first && equalityIn(first, link);
  const index = side.columns.findIndex(({ slot }) => slot === equality?.slot);
  const type = side.columns[index]?.type;
  if (!equality || !type) return undefined;
  const { mine } = equality;
  const values = side.rows.flatMap((row) => {
    const value = at(row, index);
    return value.kind === 'bound' && value.value !== null ? [value.value] : [];
  });
  const list: Expr = { kind: 'bound', value: listValue(values), type: LIST(type), args: [] };
  const [own, theirs] = [await typeOf(mine, context), String(type)];
  const cast = (expr: Expr, to: string): Expr => ({ kind: 'cast', type: to, try: true, args: [expr] });
  if (own === theirs || FAMILIES.some((family) => family.test(own) && family.test(theirs)))
    return joinedBy('or', [op('any', mine, list), ...rest]);
  if (link.isMembership) return undefined;
  if (theirs === 'VARCHAR' && CASTS_TEXT.test(own)) return op('any', mine, cast(list, `${own}[]`));
  return own === 'VARCHAR' && CASTS_TEXT.test(theirs) ? op('any', cast(mine, theirs), list) : undefined;
}

/** Only DuckDB knows the type of a function's result. */
async function typeOf(expr: Expr, { request, snapshot }: StatementContext): Promise<string> {
  const known = typeOfValue(expr);
  if (known) return known.sql;
  if (expr.kind === 'cast') return canonicalType(expr.type);
  const types: string[] = [];
  const typed = rewrite(expr, (part) => (part.kind === 'field' ? raw(`input${types.push(part.type.sql)}`) : undefined));
  if (types.includes(UNKNOWN_TYPE)) return UNKNOWN_TYPE;
  const parameters: Bound[] = [];
  const inputs = types.map((type, index) => `CAST(NULL AS ${type}) AS input${index + 1}`);
  const sql = `SELECT typeof(${toSql(typed, parameters)}) FROM (SELECT ${inputs.join(', ')})`;
  const [[type] = []] = await request.runtime.engine.rows(sql, parameters, {
    settings: snapshot.mirror,
    signal: request.signal,
  });
  return String(type);
}
