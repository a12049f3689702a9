import type { Expr, Query, TableRef } from './ast.ts';
import type { CatalogEntry, Functions } from './catalog.ts';
import type { BoundStatement } from './document.ts';
import { clausesOf, contains } from './expr.ts';
import { CLOCK_WORD, generatedCalls } from './generated.ts';
import { formatOfFunction } from './reader.ts';

/** Aggregates and series whose result does not depend on the order of their input. */
const STEADY = /^(min|max|count|count_star|bool_and|bool_or|unnest|range|generate_series)$/;
/** Nodes that are not understood, but that compute a value from one row. */
const ROW_WISE = /^(cast|constant|call|lambda\w*|operator|case)$/i;

/**
 * Whether a query gives the same rows each time that it reads the same data. Only what is known to do so passes:
 * filters, joins and subqueries of pure functions. A LIMIT, a sample or a window picks rows by chance, and DISTINCT, a
 * group or a set operation picks one of several values that compare equal, such as `a` and `A` under `nocase`.
 */
export function isRepeatable({ documents, calls, hasUnknownTables }: BoundStatement, functions: Functions): boolean {
  return (
    !hasUnknownTables &&
    [...calls].every((name) => isSteady(name, functions)) &&
    documents.every(({ parsed }) => isPlain(parsed.query))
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

function isPlain(query: Query): boolean {
  return (
    query.kind === 'select' &&
    !(query.picksRows || query.distinct || query.sampled) &&
    query.grouping === 'none' &&
    query.ctes.every((cte) => isPlain(cte.query)) &&
    isPlainTable(query.from) &&
    [...query.items.map(({ expr }) => expr), ...clausesOf(query)].every(isPlainExpr)
  );
}

function isPlainTable(ref: TableRef): boolean {
  if (ref.sampled) return false;
  switch (ref.kind) {
    // What a table's generated columns call is among the statement's calls.
    case 'named':
    case 'empty':
      return true;
    case 'function':
      return !ref.ordinality && isPlainExpr(ref.call);
    case 'values':
      return ref.rows.flat().every(isPlainExpr);
    case 'subquery':
      return isPlain(ref.query);
    case 'join':
      return (
        !['asof', 'other'].includes(ref.type) &&
        [ref.left, ref.right].every(isPlainTable) &&
        (!ref.on || isPlainExpr(ref.on))
      );
    case 'other':
      return false;
  }
}

function isPlainExpr(expr: Expr): boolean {
  return !contains(expr, (part) => {
    if (part.kind === 'subquery') return !isPlain(part.query);
    if (part.kind === 'column') return CLOCK_WORD.test(part.names.join('.'));
    return part.kind === 'opaque' && !ROW_WISE.test(part.what);
  });
}
