import { type Reason, reason } from '../base/reasons.ts';
import type { Comparison, Expr } from './ast.ts';
import { isBarred } from './barred.ts';
import type { Functions } from './catalog.ts';
import { hasElement, impliedByList, type ListContext, someElement } from './element-tests.ts';
import { contains, fieldsOf, hasField, isOp, op, rewrite } from './expr.ts';
import { MAX_CLAUSES_PER_OR } from './limits.ts';
import { rejectsNull } from './nulls.ts';
import { isPrintable } from './print.ts';
import { rowClauses } from './row-values.ts';
import { withoutWidening } from './widening.ts';

/** An OR of atoms. Each atom is a deterministic expression over constants and the fields of one use. */
export type Clause = readonly Expr[];

export interface CnfContext extends ListContext {
  readonly use: number;
  readonly nullable: boolean;
  /** Whether strings compare by their bytes unless a query says otherwise. */
  readonly binaryStrings: boolean;
}

const NEGATED: Readonly<Record<Comparison, Comparison>> = {
  '=': '<>',
  '<>': '=',
  '<': '>=',
  '<=': '>',
  '>': '<=',
  '>=': '<',
  'IS DISTINCT FROM': 'IS NOT DISTINCT FROM',
  'IS NOT DISTINCT FROM': 'IS DISTINCT FROM',
};

export function comparisonOf(expr: Expr): Comparison | undefined {
  return expr.kind === 'op' && expr.op in NEGATED ? (expr.op as Comparison) : undefined;
}

/**
 * Clauses that every row passing the filter also passes. NOT is pushed to the atoms first, so that an atom which
 * cannot be used may be read as TRUE. `onDropped` hears why each such atom was.
 */
export function toCnf(filter: Expr, context: CnfContext, onDropped: (why: Reason) => void): Clause[] {
  const convert = (expr: Expr, negated: boolean): Clause[] => {
    const [first] = expr.args;
    if (isOp(expr, 'not') && first) return convert(first, !negated);
    if (isOp(expr, 'and', 'or')) {
      const parts = expr.args.map((arg) => convert(arg, negated));
      return isOp(expr, 'and') === negated ? distribute(parts) : parts.flat();
    }
    const own = withoutWidening(forUse(expr, context.use));
    const atom = negated ? negate(own) : own;
    const implied = impliedByList(atom, context);
    if (!implied && !hasElement(atom))
      return (rowClauses(atom, context) ?? [[atom]]).filter((clause) => clause.every(isUsable));
    const clauses = implied?.flatMap((part) => convert(part, false)) ?? ofElement(atom);
    // These say less than the atom does.
    onDropped(reason('unsupported-clause'));
    return clauses;
  };
  const ofElement = (atom: Expr): Clause[] => {
    const some = someElement(atom) ?? atom;
    return isUsable(some) ? [[some]] : [];
  };
  const isUsable = (atom: Expr): boolean => {
    const refusal = refuse(atom, context);
    if (refusal) onDropped(refusal);
    return !refusal;
  };
  return convert(filter, false);
}

function negate(atom: Expr): Expr {
  const comparison = comparisonOf(atom);
  // Nested values can compare as NULL in one direction only, so for them NOT stays as it is.
  const isScalar = fieldsOf(atom).every(({ type }) => !type.members && !type.element);
  if (comparison && isScalar) return op(NEGATED[comparison], ...atom.args);
  if (isOp(atom, 'is null', 'is not null')) return op(isOp(atom, 'is null') ? 'is not null' : 'is null', ...atom.args);
  return op('not', atom);
}

/** The OR of conjunctions. Each choice of one clause from every part is implied, so any subset of them is sound. */
function distribute(parts: readonly Clause[][]): Clause[] {
  if (parts.some((part) => part.length === 0)) return [];
  const combinations = parts.reduce((product, part) => product * part.length, 1);
  if (combinations <= MAX_CLAUSES_PER_OR) {
    return Array.from({ length: combinations }, (_, choice) => {
      let rest = choice;
      return parts.flatMap((part) => {
        const clause = part[rest % part.length] ?? [];
        rest = Math.floor(rest / part.length);
        return clause;
      });
    });
  }
  // Long ORs repeat one pattern, as in `(a = 1 AND b = 2) OR (a = 3 AND b = 4)`: its n-th clauses belong together.
  const longest = parts.reduce((most, part) => Math.max(most, part.length), 0);
  return Array.from({ length: Math.min(longest, MAX_CLAUSES_PER_OR) }, (_, index) =>
    parts.flatMap((part) => part[index % part.length] ?? []),
  );
}

/** Reads each column of a set operation as the branch that this use feeds. */
export function forUse(expr: Expr, use: number): Expr {
  if (!contains(expr, (part) => isOp(part, 'either'))) return expr;
  return rewrite(expr, (part) =>
    isOp(part, 'either') ? part.args.find((branch) => fieldsOf(branch)[0]?.use === use) : undefined,
  );
}

/** Why an expression cannot be evaluated apart from its statement, if it cannot. */
export function refuseExpression(expr: Expr, use: number, functions: Functions): Reason | undefined {
  let found: Reason | undefined;
  contains(expr, (part) => {
    const kind = part.kind === 'call' ? functions.classOf(part.name) : 'pure';
    // With one argument, `age` counts from today.
    const isVolatile =
      kind === 'volatile' ||
      kind === 'macro' ||
      (part.kind === 'call' && part.name === 'age' && part.args.length === 1);
    if (part.kind === 'call' && isVolatile) found = reason('not-deterministic', part.name);
    else if (isBarred(part)) found = reason('filter-blocked');
    else if (kind === 'other' || !isPrintable(part) || (part.kind === 'field' && part.use !== use))
      found = reason('unsupported-clause');
    return found !== undefined;
  });
  return found;
}

const TWINS = /FLOAT|REAL|DOUBLE|INTERVAL|COLLATE|VARIANT|\?/;

function refuse(atom: Expr, { use, nullable, functions, binaryStrings }: CnfContext): Reason | undefined {
  const refusal = refuseExpression(atom, use, functions);
  if (refusal || !hasField(atom)) return refusal;
  if (nullable && !rejectsNull(atom)) return reason('outer-join');
  // Equal values that a function could tell apart: 0 and -0, a month and 30 days, `a` and `A` under a collation.
  const makesTwins = contains(
    atom,
    (part) => part.kind === 'collate' || (part.kind === 'cast' && TWINS.test(part.type)),
  );
  const hasTwins = fieldsOf(atom).some(
    ({ merged, type }) =>
      merged && (makesTwins || TWINS.test(type.sql) || (!binaryStrings && /VARCHAR|JSON/.test(type.sql))),
  );
  // A list or struct may be compared as text: `[-0.0::DOUBLE] = ['0.0']` is false.
  const isNested = fieldsOf(atom).some(({ type }) => type.members || type.element);
  return hasTwins && (isNested || !comparesField(atom)) ? reason('filter-blocked') : undefined;
}

/** Whether an atom only compares one bare field with constants, and so treats equal values alike. */
export function comparesField(atom: Expr): boolean {
  const inner = (isOp(atom, 'not') && atom.args[0]) || atom;
  const variable = inner.args.filter(hasField);
  const compares = comparisonOf(inner) !== undefined || isOp(inner, 'in', 'any', 'between', 'is null', 'is not null');
  return (
    compares &&
    variable.length === 1 &&
    variable[0]?.kind === 'field' &&
    !contains(atom, ({ kind }) => kind === 'collate')
  );
}
