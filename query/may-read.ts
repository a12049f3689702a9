import { foldName } from '../base/quote.ts';
import { type Reason, reason } from '../base/reasons.ts';
import type { Functions } from '../sql/catalog.ts';
import { callsOnlyCommon } from '../sql/common-functions.ts';
import { QUERY_FUNCTION } from '../sql/query-functions.ts';
import { MAY_SCAN } from '../sql/reader.ts';
import { sourcesIn } from '../sql/sources.ts';
import { afterExplain, splitStatements } from '../sql/statements.ts';
import { isWord, tokenize } from '../sql/tokens.ts';
import type { UserSession } from './user-session.ts';

const STORES_MACRO = /^\s*create\s+(or\s+replace\s+)?(temp\w*\s+)?(macro|function)\b[^;]*(;\s*)?$/i;

/**
 * Why a text is not worth parsing, if it has no scan that could skip files. This asks DuckDB as little as it can, and so may
 * miss a scan in a scalar macro unless it is to be `thorough`.
 */
export async function whyNoScan(sql: string, session: UserSession, thorough = false): Promise<Reason | undefined> {
  if (MAY_SCAN.test(sql) || (await session.lakeViewsIn(sql)).length > 0) return undefined;
  // Each of these outdates the list of functions, which would be made anew for the next one.
  if (STORES_MACRO.test(sql)) return reason('no-lake');
  const { calls, paths } = sourcesIn(sql);
  if (calls.some((name) => QUERY_FUNCTION.test(name))) return undefined;
  const mayCallMacro = thorough ? sql.includes('(') : session.mayHaveMacros && callsAnything(sql);
  const functions = calls.length > 0 || mayCallMacro ? await session.functions() : undefined;
  // A function that is not known may be a macro that was made through a handle that is not wrapped.
  if (
    functions &&
    (calls.some((name) => !functions.isKnown(name)) || (await callsReadingMacro(sql, functions, session)))
  )
    return undefined;
  if (readsUnseen(sql)) return reason('unsupported-statement');
  const other = calls.find((name) => functions?.macrosOf(name).length === 0) ?? paths[0];
  return other === undefined ? reason('no-lake') : reason('unknown-reader', other);
}

/** Whether the text is a query that may call a macro. A list of values is not worth listing the functions for. */
function callsAnything(sql: string): boolean {
  return /\b(select|from|variable)\b/i.test(sql) && !callsOnlyCommon(sql);
}

async function callsReadingMacro(sql: string, functions: Functions, session: UserSession): Promise<boolean> {
  for (const body of functions.macroText ? bodiesCalledBy(sql, functions) : []) {
    const { calls, paths } = sourcesIn(body);
    const readsFiles = paths.length > 0 || calls.some((name) => functions.macrosOf(name).length === 0);
    if (readsFiles || MAY_SCAN.test(body) || (await session.lakeViewsIn(body)).length > 0) return true;
  }
  return false;
}

/** The bodies of the macros that a text names, and of those that they name in turn. */
function bodiesCalledBy(sql: string, functions: Functions): string[] {
  const texts = new Set([sql]);
  for (const text of texts) {
    for (const { kind, value } of tokenize(text))
      if (kind === 'word' || kind === 'name')
        for (const { body } of functions.macrosOf(foldName(value))) texts.add(body);
  }
  return [...texts].slice(1);
}

/** EXECUTE runs a query that is not in its text, and IMPORT and COPY ... FROM read files of any name. */
export function readsUnseen(sql: string): boolean {
  if (!/\b(execute|import|import_database|copy)\b/i.test(sql)) return false;
  return splitStatements(sql).some((statement) => {
    const all = tokenize(statement);
    const [first, second, ...rest] = all.slice(afterExplain(all));
    const loads = isWord(first, 'copy') && second?.text !== '(' && rest.some((token) => isWord(token, 'from'));
    return loads || isWord(first, 'execute', 'import') || isWord(second, 'import_database');
  });
}
