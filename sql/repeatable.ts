import { foldName } from '../base/quote.ts';
import type { Column, Expr, Query, Select, TableRef } from './ast.ts';
import type { CatalogEntry, Functions } from './catalog.ts';
import type { Binding, BoundStatement, Document } from './document.ts';
import { clausesOf, contains } from './expr.ts';
import { CLOCK_WORD, generatedCalls } from './generated.ts';
import { formatOfFunction } from './reader.ts';
import { hasTotalOrder } from './total-order.ts';
import { digitsOf } from './widening.ts';

/** Aggregates and series whose result does not depend on the order of their input. */
const STEADY = /^(min|max|count|count_star|bool_and|bool_or|unnest|range|generate_series)$/;
/** These do not either, unless they add floats. */
const ADDS = /^(sum|avg)$/;
/** Nodes that are not understood, but that compute a value from one row. */
const ROW_WISE = /^(cast|constant|call|lambda\w*|operator|case)$/i;
/** Types with different values that compare equal: 0 and -0, or a month and 30 days. */
const TWINS = /FLOAT|DOUBLE|INTERVAL|VARIANT/;

export interface Surroundings {
  readonly functions: Functions;
  /** Whether strings compare by their bytes unless a query or a table says otherwise. */
  readonly binaryStrings: boolean;
  /** The columns of a table or scan, where they are known. */
  columnsOf(binding: Binding): readonly Column[] | undefined;
}

/**
 * Whether a query gives the same rows each time that it reads the same data. Only what is known to do so passes:
 * filters, joins, groups and subqueries of pure functions. A sample or a window picks rows by chance, and so does a
 * LIMIT unless its order is total.
 */
export function isRepeatable(statement: BoundStatement, surroundings: Surroundings): boolean {
  const { documents, calls, entries, hasUnknownTables } = statement;
  const { functions, binaryStrings, columnsOf } = surroundings;
  const texts = [...documents.map(({ parsed }) => parsed.text), ...[...entries].map(({ sql }) => sql)];
  const columns = documents.flatMap(({ bindings }) => [...bindings.values()].flatMap((some) => columnsOf(some) ?? []));
  const twins = new Set(columns.filter(({ type }) => TWINS.test(type.sql)).map(({ name }) => foldName(name)));
  const mayCollate = !binaryStrings || texts.some((text) => /collate/i.test(text));
  const hasTwins = (part: Expr): boolean =>
    part.kind === 'star'
      ? twins.size > 0
      : part.kind === 'column' && part.names.some((name) => twins.has(foldName(name)));
  const mayMerge = (keys: readonly Expr[]): boolean => !mayCollate && !keys.some((key) => contains(key, hasTwins));
  return (
    !hasUnknownTables &&
    [...calls].every((name) => isSteady(name, functions) || (ADDS.test(name) && functions.classOf(name) !== 'macro')) &&
    documents.every((document) => isPlain(document.parsed.query, { document, columnsOf, mayMerge }))
  );
}

/** Whether a table gives the same rows each time that it is read in one transaction. */
export function isRepeatableTable(table: CatalogEntry, functions: Functions): boolean {
  return generatedCalls(table).every((name) => isSteady(name, functions));
}

function isSteady(name: string, functions: Functions): boolean {
  if (STEADY.test(name) || formatOfFunction(name)) return functions.classOf(name) !== 'macro';
  // With one argument, `age` reads the clock.
  return functions.classOf(name) === 'pure' && name !== 'age';
}

interface Place extends Pick<Surroundings, 'columnsOf'> {
  readonly document: Document;
  /**
   * Whether rows may be merged or ranked by these keys. That picks one of several values that compare equal, such as
   * `a` and `A` under `nocase`, so those must be identical.
   */
  mayMerge(keys: readonly Expr[]): boolean;
}

function isPlain(query: Query, place: Place, isMerged = false): boolean {
  if (query.kind === 'other' || !query.ctes.every((cte) => isPlain(cte.query, place))) return false;
  if (query.kind === 'set')
    return !query.picksRows && query.branches.every((branch) => isPlain(branch, place, isMerged || query.merges));
  const items = query.items.map(({ expr }) => expr);
  const isCut = query.limit !== undefined && !query.distinctOn && !query.qualify;
  if (query.sampled || query.grouping === 'sets' || (query.picksRows && !(isCut && hasTotalOrder(query)))) return false;
  const merges = isMerged || query.distinct || query.grouping !== 'none' || query.picksRows;
  // An aggregate's value is no key, and one of floats is refused below where its order matters.
  const keys = [...items.filter((item) => item.kind !== 'call' || !STEADY.test(item.name)), ...query.rest];
  return (
    (!merges || place.mayMerge(keys)) &&
    isPlainTable(query.from, place) &&
    [...items, ...clausesOf(query)].every((expr) => isPlainExpr(expr, place, query))
  );
}

function isPlainTable(ref: TableRef, place: Place): boolean {
  if (ref.sampled) return false;
  switch (ref.kind) {
    // What a table's generated columns call is among the statement's calls.
    case 'named':
    case 'empty':
      return true;
    case 'function':
      return !ref.ordinality && isPlainExpr(ref.call, place);
    case 'values':
      return ref.rows.flat().every((expr) => isPlainExpr(expr, place));
    case 'subquery':
      return isPlain(ref.query, place);
    case 'join':
      return (
        !['asof', 'other'].includes(ref.type) &&
        [ref.left, ref.right].every((side) => isPlainTable(side, place)) &&
        (!ref.on || isPlainExpr(ref.on, place))
      );
    case 'other':
      return false;
  }
}

function isPlainExpr(expr: Expr, place: Place, select?: Select): boolean {
  return !contains(expr, (part) => {
    if (part.kind === 'subquery') return !isPlain(part.query, place);
    if (part.kind === 'column') return CLOCK_WORD.test(part.names.join('.'));
    if (part.kind === 'call' && ADDS.test(part.name))
      return !(select && part.args.length === 1 && part.args.every((arg) => isExactNumber(arg, select.from, place)));
    return part.kind === 'opaque' && !ROW_WISE.test(part.what);
  });
}

/** Whether an expression is surely an integer or a DECIMAL: sums and products of such columns of the tables themselves. */
function isExactNumber(expr: Expr, from: TableRef, place: Place): boolean {
  if (expr.kind === 'literal') return expr.type === 'integer';
  if (expr.kind === 'call')
    return /^[-+*]$/.test(expr.name) && expr.args.every((arg) => isExactNumber(arg, from, place));
  if (expr.kind !== 'column' || expr.names.length > 2) return false;
  const [name, qualifier] = expr.names.map(foldName).reverse();
  const tablesIn = (ref: TableRef): TableRef[] =>
    ref.kind === 'join' ? [ref.left, ref.right].flatMap(tablesIn) : [ref];
  const isMeant = (ref: TableRef): boolean =>
    !qualifier || qualifier === foldName(ref.alias || (ref.kind === 'named' ? (ref.names.at(-1) ?? '') : ''));
  const candidates = tablesIn(from)
    .filter(isMeant)
    .flatMap((ref) => {
      const binding = ref.columnAliases.length === 0 ? place.document.bindings.get(ref) : undefined;
      return (binding && place.columnsOf(binding))?.filter((column) => foldName(column.name) === name) ?? [undefined];
    });
  // A 128-bit integer and a DECIMAL may meet as DOUBLE.
  const isExact = (column: Column | undefined): boolean => (digitsOf(column?.type.sql ?? '')?.[0] ?? Infinity) < 39;
  return candidates.length > 0 && candidates.every(isExact);
}
