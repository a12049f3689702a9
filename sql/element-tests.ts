import type { Expr, Query } from './ast.ts';
import type { Functions } from './catalog.ts';
import { elementOf, listBehind } from './element-fields.ts';
import { call, contains, fieldsOf, forEachPart, hasField, integerOf, isOp, op, rewrite } from './expr.ts';
import { elementsOf } from './lambdas.ts';
import { isNullWithFields, rejectsNull } from './nulls.ts';
import { member } from './scope.ts';
import type { SubqueryFacts } from './use.ts';

// An index finds rows, so a filter on an unnested element becomes a test that the row has `some` such element. Each
// atom may be met by another element, which makes the clauses weaker than the filter, and never stronger.

export interface ListContext {
  readonly functions: Functions;
  readonly subqueries?: ReadonlyMap<Query, SubqueryFacts>;
}

export function hasElement(expr: Expr): boolean {
  return contains(expr, (part) => isOp(part, 'unnested'));
}

/**
 * What a row must pass for one of its elements to pass an atom. The atom must fail for NULL, because an outer join or
 * a longer list beside it gives NULLs that are no elements, and so does a file whose structs lack the field.
 */
export function someElement(atom: Expr): Expr | undefined {
  const test = withPositionsAsElements(atom);
  return rejectsNull(test) ? quantified(test) : undefined;
}

function quantified(test: Expr): Expr | undefined {
  const elements: Expr[] = [];
  forEachPart(test, (part) => isOp(part, 'unnested') && elements.push(part));
  // Two mentions of one list may be two different elements of it.
  if (elements.length !== 1 || !listBehind(elements[0]) || fieldsOf(test).length !== 1) return undefined;
  return op(
    'some',
    rewrite(test, (part) => (isOp(part, 'unnested') ? op('element', ...part.args) : undefined)),
  );
}

/** Reads `list[1]` as an element of the list. It is one, or else it is NULL. */
export function withPositionsAsElements(expr: Expr): Expr {
  if (expr.args.length === 0 || expr.kind === 'opaque') return expr;
  const folded = member({ ...expr, args: expr.args.map(withPositionsAsElements) });
  const [list, position] = folded.args;
  return (isOp(folded, 'subscript') && list && integerOf(position) !== undefined && elementOf(list)) || folded;
}

/** Conditions on elements that all hold if an atom does, where it searches a list that is unnested or computed. */
export function impliedByList(atom: Expr, { functions, subqueries }: ListContext): Expr[] | undefined {
  if (atom.kind === 'subquery') return impliedBySubquery(atom, subqueries?.get(atom.query));
  const isShadowed = (part: Expr): boolean => part.kind === 'call' && functions.classOf(part.name) === 'macro';
  const list = searchedList(atom);
  // A test on a bare list is understood as it is.
  if (!list || list.kind === 'field' || contains(atom, isShadowed)) return undefined;
  const elements = elementsOf(list, functions);
  if (!elements) return undefined;
  const implied = [...elements.given, ...testsOfValue(atom, list, elements.value)];
  return implied.length > 0 ? implied : undefined;
}

function impliedBySubquery(atom: Expr & { form: string }, facts: SubqueryFacts | undefined): Expr[] | undefined {
  if (!facts || !/^(exists|in)$/.test(atom.form)) return undefined;
  const [sought] = atom.args;
  const list = facts.selected?.length === 1 ? listBehind(facts.selected[0]) : undefined;
  const implied = [...facts.conditions.filter(hasElement), ...(sought && list ? [op('any', sought, list)] : [])];
  return implied.length > 0 ? implied : undefined;
}

const CONTAINS = /^(contains|(list|array)_(contains|has))$/;
const OVERLAPS = /^((list|array)_has_any|&&)$/;
const LENGTH = /^(len|length|array_length|list_count)$/;

function nameOf(expr: Expr | undefined): string {
  return expr?.kind === 'call' && !expr.labels ? expr.name : '';
}

/** The list that cannot be empty if the atom holds. */
function searchedList(atom: Expr): Expr | undefined {
  const [first, second] = atom.args;
  const name = nameOf(atom);
  // DuckDB's optimizer takes `contains(list, '')` for a search in text, which always succeeds.
  if (name === 'contains' && !(second?.kind === 'literal' ? second.text : second?.kind === 'bound' && second.value))
    return undefined;
  if (CONTAINS.test(name) || name === 'list_bool_or') return first;
  if (OVERLAPS.test(name)) return atom.args.find(hasField);
  if (isOp(atom, 'any')) return second;
  const isNegated = isOp(atom, 'not');
  const test = (isNegated && first) || atom;
  const [left, right] = test.args;
  if (isOp(test, isNegated ? '=' : '<>') && nameOf(right) === 'list_value' && right?.args.length === 0) return left;
  const length = test.args.find((arg) => LENGTH.test(nameOf(arg)) && arg.args.length === 1);
  return length && holdsAtZero(test, length) === isNegated ? length.args[0] : undefined;
}

/** Whether a comparison of a length with an integer is true for an empty list, if that is known. */
function holdsAtZero(test: Expr, length: Expr): boolean | undefined {
  const [a, b] = test.args.map((arg) => (arg === length ? 0n : integerOf(arg)));
  if (test.kind !== 'op' || a === undefined || b === undefined) return undefined;
  const outcomes: Record<string, boolean> = {
    '=': a === b,
    '<>': a !== b,
    '<': a < b,
    '<=': a <= b,
    '>': a > b,
    '>=': a >= b,
  };
  return outcomes[test.op];
}

/** What a search asks of the element that it finds. The search itself is kept, since it casts in its own way. */
function testsOfValue(atom: Expr, list: Expr, value: Expr): Expr[] {
  const name = nameOf(atom);
  const searchIn = (other: Expr): Expr => ({ ...atom, args: atom.args.map((arg) => (arg === list ? other : arg)) });
  if (name === 'list_bool_or') return [value];
  if (!CONTAINS.test(name) && !OVERLAPS.test(name) && !isOp(atom, 'any')) return [];
  const field = listBehind(value);
  if (field) return [searchIn(field)];
  const sought = atom.args.find((arg) => arg !== list);
  const seeksTrue = sought?.kind === 'literal' && sought.type === 'boolean' && /^true$/i.test(sought.text);
  if (seeksTrue && isCondition(value)) return [value];
  const some = isNullWithFields(value) ? quantified(searchIn(call('list_value', value))) : undefined;
  return some ? [some] : [];
}

function isCondition(expr: Expr): boolean {
  const isTest = isOp(expr, 'and', 'or', 'not', 'in', 'any', 'between', '=', '<>', '<', '<=', '>', '>=');
  return isTest || /^(~~\*?|contains|starts_with|regexp_matches|regexp_full_match)$/.test(nameOf(expr));
}
