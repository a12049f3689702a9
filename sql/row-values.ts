import { QUIRKS } from '../duckdb/quirks.ts';
import type { Comparison, Expr } from './ast.ts';
import type { Functions } from './catalog.ts';
import { call, hasField, isOp, op, stringOf } from './expr.ts';
import { isSame } from './same.ts';
import { typeClassOf } from './type-class.ts';
import { canonicalType, digitsOf, isIntegerType, widensTo, withoutWidening } from './widening.ts';

// DuckDB compares row values as structs, which differs from comparing their members in four ways.
//
// - NULL equals NULL, and is greater than any value: `(1, NULL) = (1, NULL)` and `(NULL, 0) > (1, 1)` are true.
// - A string is not cast to the other side's type: `(10, 1) = ('010', 1)` is false, although `10 = '010'` is true.
// - DuckDB 1.5 ignores collations within them.
// - DuckDB 1.5 may or may not round a constant to its column's type, so both readings are allowed for.
//
// So a member is compared bare only where its type and the constant's are known to agree. Any other stays in a row of
// its own, as in `row(a) >= row(c)`, which is still a function of one column, and which DuckDB evaluates.

interface RowContext {
  readonly functions: Functions;
  readonly binaryStrings: boolean;
}

type Ordering = '<' | '<=' | '>' | '>=';
type Clauses = Expr[][];

const MIRRORED: Readonly<Record<Ordering, Ordering>> = { '<': '>', '<=': '>=', '>': '<', '>=': '<=' };
/** Each member of an ordering adds a longer clause, and the later ones rule out next to nothing. */
const MAX_ORDERED_MEMBERS = 3;
/** A longer IN list is looked up member by member, without minding which values belong together. */
const MAX_PAIRED_CLAUSES = 8;

/** Clauses that a comparison of row values implies, each a list of alternatives. Nothing for any other atom. */
export function rowClauses(atom: Expr, context: RowContext): Clauses | undefined {
  const isRow = (expr: Expr): boolean => expr.kind === 'call' && expr.name === 'row' && !expr.labels;
  const [left, right] = atom.args;
  if (atom.kind !== 'op' || !left || !right || !atom.args.every(isRow)) return undefined;
  const width = left.args.length;
  if (width === 0 || atom.args.some(({ args }) => args.length !== width)) return undefined;
  if (context.functions.classOf('row') !== 'pure') return undefined;
  // For each position, its member in every row.
  const members = left.args.map((_, index) => atom.args.map(({ args }) => withPlainCast(args[index] as Expr, context)));
  if (isOp(atom, '=', 'IS NOT DISTINCT FROM'))
    return members.map((pair) => among(hasField(pair[0] as Expr) ? pair : pair.toReversed(), context));
  if (atom.op === 'in') return listed(members, context);
  if (atom.op === 'between') return between(members, context);
  return atom.op in MIRRORED ? ordered(atom.op as Ordering, members, context) : undefined;
}

/**
 * `cast_to_type('2030-01-01', day)` names a column but is a constant, namely a cast to that column's type. The ORM adapters
 * write the text and the Dates of a cursor so.
 */
function withPlainCast(member: Expr, { functions }: RowContext): Expr {
  const [value, model] = member.args;
  const isCast = member.kind === 'call' && member.name === 'cast_to_type' && functions.classOf(member.name) === 'pure';
  if (!isCast || member.labels || !value || stringOf(value) === undefined || model?.kind !== 'field') return member;
  const type = model.type.sql;
  if (type === 'VARCHAR') return value;
  const isKnown = TIMES.test(type) || isShortNumber(type) || /^(UUID|TIMESTAMP_[MN]?S)$/.test(type);
  return isKnown ? { kind: 'cast', type, try: false, args: [value] } : member;
}

/** The alternatives for a comparison of members that stay in rows of their own. */
function inRows(operator: Comparison | 'in', operands: readonly Expr[]): Expr[] {
  const compared = (...more: Expr[]): Expr => ({
    kind: 'op',
    op: operator,
    args: operands.map((operand) => call('row', operand, ...more)),
  });
  const column = QUIRKS.roundsRowConstants && operator !== 'in' ? operands.find(hasField) : undefined;
  // With the column as one more member, neither row is a constant, and so nothing is rounded.
  return column ? [compared(), compared(column)] : [compared()];
}

/** The alternatives for a comparison of members that `comparesBare` has passed. */
function bare(operator: Comparison, [column, constant]: readonly [Expr, Expr]): Expr[] {
  const rounded: Expr = { kind: 'cast', type: typeOfColumn(column), try: true, args: [constant] };
  const constants = mayBeRounded(column, constant) ? [constant, rounded] : [constant];
  return constants.map((value) => withoutWidening(op(operator, column, value)));
}

function mayBeRounded(column: Expr, constant: Expr): boolean {
  const [own, type = ''] = [typeOfColumn(column), typeOfConstant(constant)];
  return QUIRKS.roundsRowConstants && !widensTo(type, own) && !(isIntegerType(type) && isIntegerType(own));
}

/** The alternatives for the first member to equal one of the others. */
function among(members: readonly Expr[], context: RowContext): Expr[] {
  if (!comparesBare(members, context)) return inRows(members.length === 2 ? '=' : 'in', members);
  return members.length === 2
    ? bare('=', members as [Expr, Expr])
    : [withoutWidening({ kind: 'op', op: 'in', args: members })];
}

function listed(members: readonly Expr[][], context: RowContext): Clauses {
  const rows = (members[0]?.length ?? 0) - 1;
  const byMember = members.map((position) => among(position, context));
  const count = members.length ** rows;
  if (count > MAX_PAIRED_CLAUSES || !members.every((position) => comparesBare(position, context))) return byMember;
  // A row that matches passes every clause that takes one member from each row of the list.
  return Array.from({ length: count }, (_, choice) =>
    Array.from({ length: rows }, (_, row) => {
      const position = members[Math.floor(choice / members.length ** row) % members.length] as Expr[];
      return among([position[0], position[row + 1]] as Expr[], context);
    }).flat(),
  );
}

/** `(a, b) > (1, 2)` gives `a >= 1` and `a > 1 OR b > 2`, in which a NULL passes too. */
function ordered(operator: Ordering, members: readonly Expr[][], context: RowContext): Clauses {
  const strict = operator.charAt(0) as Ordering;
  const alternatives = (written: Ordering, pair: readonly Expr[]): Expr[] => {
    const [own, operands] = hasField(pair[0] as Expr) ? [written, pair] : [MIRRORED[written], pair.toReversed()];
    if (!comparesBare(operands, context)) return inRows(own, operands);
    const compared = bare(own, operands as [Expr, Expr]);
    return own.startsWith('>') ? [...compared, op('is null', compared[0]?.args[0] as Expr)] : compared;
  };
  return members
    .slice(0, MAX_ORDERED_MEMBERS)
    .map((pair, index) => [
      ...members.slice(0, index).flatMap((earlier) => alternatives(strict, earlier)),
      ...alternatives(index === members.length - 1 ? operator : (`${strict}=` as Ordering), pair),
    ]);
}

/** While both bounds agree, the members equal them. The first that differs lies between them, and the rest are free. */
function between(members: readonly Expr[][], context: RowContext): Clauses | undefined {
  const clauses: Clauses = [];
  for (const position of members) {
    const [value, low, high] = position as [Expr, Expr, Expr];
    if (!comparesBare(position, context) || mayBeRounded(value, low)) return clauses.length > 0 ? clauses : undefined;
    if (!isSame(low, high)) return [...clauses, [withoutWidening(op('between', value, low, high))]];
    clauses.push(among([value, low], context));
  }
  return clauses;
}

const TIMES = /^(DATE|TIMESTAMP( WITH TIME ZONE)?)$/;
/** The types of values that are bound without one. */
const BOUND_TYPES = new Map(
  Object.entries({
    ...{ text: 'VARCHAR', boolean: 'BOOLEAN', Boolean: 'BOOLEAN', BigInt: 'HUGEINT', DuckDBUUIDValue: 'UUID' },
    ...{
      DuckDBDateValue: 'DATE',
      DuckDBTimestampValue: 'TIMESTAMP',
      DuckDBTimestampTZValue: 'TIMESTAMP WITH TIME ZONE',
    },
  }),
);

/** Whether the first member is a column, and the others are constants that are not NULL and that it compares with as usual. */
function comparesBare([column, ...constants]: readonly Expr[], { binaryStrings }: RowContext): boolean {
  const own = typeOfColumn(column);
  const types = [...new Set(constants.map(typeOfConstant))];
  const [type] = types;
  if (!column || !hasField(column) || type === undefined) return false;
  if (types.every((other) => isIntegerType(other ?? '')) && isIntegerType(own)) return true;
  if (types.length > 1) return false;
  // A cast to text keeps the collation of what it casts.
  if (own === 'VARCHAR') return type === own && binaryStrings && column.kind === 'field';
  if (TIMES.test(own)) return TIMES.test(type);
  const isNumber = (name: string): boolean => name === 'DOUBLE' || name === 'FLOAT' || isShortNumber(name);
  return (isNumber(own) && isNumber(type)) || (type === own && /^(BOOLEAN|UUID|TIME|BLOB|TIMESTAMP_[MN]?S)$/.test(own));
}

function typeOfColumn(column: Expr | undefined): string {
  return column?.kind === 'field' ? column.type.sql : column?.kind === 'cast' ? canonicalType(column.type) : '';
}

/** Any two of these fit in one DECIMAL without rounding. */
function isShortNumber(type: string): boolean {
  const digits = digitsOf(type);
  return digits !== undefined && digits[0] <= 20 && digits[1] <= 18;
}

/** Nothing unless it is a plain constant, or a cast of one, and surely not NULL. */
function typeOfConstant(constant: Expr): string | undefined {
  const [inner] = constant.args;
  if (constant.kind === 'cast') {
    const from = !constant.try && inner ? typeOfConstant(inner) : undefined;
    // `'null'::JSON::INTEGER` is NULL.
    return from === undefined || from === 'JSON' ? undefined : canonicalType(constant.type);
  }
  const isPresent =
    constant.kind === 'literal' ? constant.type !== 'null' : constant.kind === 'bound' && constant.value !== null;
  const found = isPresent ? typeClassOf(constant) : undefined;
  if (found === undefined) return undefined;
  const [, whole, scale] = /^(9*)\.(9*)$/.exec(found) ?? [];
  if (scale !== undefined) return `DECIMAL(${`${whole}${scale}`.length},${scale.length})`;
  return BOUND_TYPES.get(found) ?? canonicalType(found);
}
