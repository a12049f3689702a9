import { quoteName, quoteText } from '../base/quote.ts';
import type { Call, Expr } from './ast.ts';
import { stringOf } from './expr.ts';
import { decline, type MacroSource } from './macros.ts';
import { formatOfPath } from './reader.ts';
import { isSymbol, tokenize } from './tokens.ts';
import { exprsIn } from './walk.ts';

/** DuckDB's own table functions that stand for a query. */
export const QUERY_FUNCTION = /^query(_table)?$/;

const NAME = /^(?:[a-z_]\w*|"[^".]+")(?:\.(?:[a-z_]\w*|"[^".]+")){0,2}$/i;
/** DuckDB splits a path at its dots, as it does a name, and refuses more than three parts. */
const PATH = /^[^."'\s]+(\.[^."'\s]+){1,2}$/;

/** The query that `query('...')` or `query_table(...)` runs. Throws a `Refusal` unless its arguments are constants. */
export function queryOfCall(call: Call, source: MacroSource): string {
  const textOf = (expr: Expr | undefined): string => {
    if (expr?.kind === 'cast' && expr.type === 'VARCHAR') return textOf(expr.args[0]);
    // Among a table function's arguments, DuckDB reads a bare word as a string.
    const text = expr?.kind === 'column' ? expr.names.join('.') : expr && stringOf(source.boundValue(expr) ?? expr);
    return text ?? decline(`the argument of ${call.name} is not a plain constant`);
  };
  const [first, byName, ...more] = call.args;
  const isList = call.name === 'query_table' && first?.kind === 'call' && first.name === 'list_value';
  if (call.labels || more.length > 0 || (byName && !(isList && byName.kind === 'literal' && byName.type === 'boolean')))
    decline(`${call.name} has other arguments`);
  const union = byName?.kind === 'literal' && byName.text === 'true' ? ' UNION ALL BY NAME ' : ' UNION ALL ';
  const query =
    call.name === 'query'
      ? standalone(textOf(first))
      : (isList ? first.args : [first]).map((name) => `FROM ${tableOf(textOf(name))}`).join(union);
  // The statement must keep each of its parameters, or DuckDB would refuse their values.
  const kept = exprsIn(call).flatMap((part) => (part.kind === 'parameter' ? [`$${part.id} IS NOT NULL`] : []));
  return kept.length > 0 ? `FROM (${query}) WHERE ${kept.join(' AND ')}` : query;
}

/** It may end in a comment, which would take in the bracket after it. */
function standalone(text: string): string {
  const isUnfit = tokenize(text).some((token) => token.kind === 'parameter' || isSymbol(token, ';'));
  return isUnfit ? decline('the text of query has a parameter or a semicolon') : `${text}\n`;
}

function tableOf(name: string): string {
  if (!NAME.test(name))
    return PATH.test(name) && formatOfPath(name) ? quoteText(name) : decline(`${name} is no plain name`);
  const parts = name.split('.').map((part) => part.replaceAll('"', ''));
  return parts.map(quoteName).join('.');
}
