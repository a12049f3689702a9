import { DuckDBListValue } from '@duckdb/node-api';
import type { Expr, Select, TableRef } from './ast.ts';
import type { Functions } from './catalog.ts';
import { contains } from './expr.ts';

/** The column names of a VALUES list or of a series, whose rows a join may look up. */
export function constantColumns(
  ref: TableRef,
  [row = []]: readonly (readonly Expr[])[],
  functions: Functions,
): string[] | undefined {
  if (ref.kind === 'values') return row.map((_, index) => `col${index}`);
  const [call] = row;
  const isSeries =
    ref.kind === 'function' &&
    !ref.ordinality &&
    call?.kind === 'call' &&
    /^(range|generate_series|unnest)$/.test(call.name);
  return isSeries &&
    !call.labels &&
    functions.classOf(call.name) !== 'macro' &&
    (call.name !== 'unnest' || call.args.length === 1)
    ? [call.name]
    : undefined;
}

/** `SELECT 1 AS k` as a VALUES list, and `SELECT unnest([1, 2]) AS k` as a series. */
export function asConstantTable(
  select: Select,
  functions: Functions,
  constantOf: (expr: Expr) => Expr | undefined,
): TableRef | undefined {
  const { from, items } = select;
  const hasClauses =
    select.where || select.grouping !== 'none' || select.sampled || select.picksRows || select.orderBy.length > 0;
  if (from.kind !== 'empty' || hasClauses || items.some(({ alias }) => !alias)) return undefined;
  const varies = (part: Expr): boolean =>
    part.kind === 'call'
      ? /macro|other/.test(functions.classOf(part.name))
      : /column|subquery|star|opaque/.test(part.kind);
  const ref = { ...from, columnAliases: items.map(({ alias }) => alias) };
  const row = items.map(({ expr }) => expr);
  if (!row.some((expr) => contains(expr, varies))) return { ...ref, kind: 'values', rows: [row] };
  const [call, second] = row;
  const [list, option] = call?.kind === 'call' && call.name === 'unnest' ? call.args : [];
  if (!call || second || !list || option || contains(list, varies)) return undefined;
  return isList(constantOf(list) ?? list) ? { ...ref, kind: 'function', call, ordinality: false } : undefined;
}

/** The unnest of anything else may be several columns. */
function isList(expr: Expr): boolean {
  if (expr.kind === 'bound') return expr.value instanceof DuckDBListValue;
  if (expr.kind === 'cast') return expr.type.endsWith('[]');
  return expr.kind === 'call' && /^(list_value|range|generate_series|string_split)$/.test(expr.name);
}
