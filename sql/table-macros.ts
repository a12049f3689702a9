import type { Call, Expr, FunctionRef } from './ast.ts';
import type { Catalog } from './catalog.ts';
import { calleeOf, decline, type MacroContext, parseStored, resolveMacro } from './macros.ts';
import type { Parsed } from './parser.ts';
import { QUERY_FUNCTION, queryOfCall } from './query-functions.ts';
import type { Span } from './statements.ts';
import { locateCall, withArguments } from './substitution.ts';
import { isSymbol } from './tokens.ts';

/** Whether DuckDB may replace this table function by a query. */
export function isExpandable(expr: Expr, { functions }: Catalog): boolean {
  const name = calleeOf(expr)?.call.name ?? '';
  return QUERY_FUNCTION.test(name) || functions.macrosOf(name).some(({ kind }) => kind === 'table');
}

/** The query that a call stands for, and where the call is. Throws a `Refusal` unless the one can replace the other. */
export async function expandTable(
  caller: Parsed,
  ref: FunctionRef,
  context: MacroContext,
): Promise<{ parsed: Parsed; span: Span }> {
  const { call } = calleeOf(ref.call) as { call: Call };
  const start = caller.tokenAt(ref.offset);
  // The call may follow a prefix alias, as in `t: m(1)`.
  const { names, span, texts } = locateCall(caller, isSymbol(caller.tokens[start + 1], ':') ? start + 2 : start, call);
  if (ref.ordinality) decline(`${call.name} is called WITH ORDINALITY`);
  // DuckDB numbers its unnamed subqueries in the order in which it binds them.
  if (/unnamed_subquery/i.test(caller.text)) decline('the statement names an unnamed subquery');
  if (context.catalog.functions.macrosOf(call.name).length === 0 && names.length === 1)
    return { parsed: await context.parser.parse(queryOfCall(call, context.source)), span };

  const found = await resolveMacro(names, call, 'table', context);
  const body = await parseStored(found.macro.body, context);
  const parsed = await withArguments(body, found, call, texts, context);
  return { parsed, span };
}
