import { foldName } from '../base/quote.ts';
import type { Functions } from '../sql/catalog.ts';
import { commonFunctions, isCommon } from '../sql/common-functions.ts';
import type { Parsed } from '../sql/parser.ts';
import { formatOfPath, readerNames } from '../sql/reader.ts';
import { isSymbol } from '../sql/tokens.ts';
import { exprsIn } from '../sql/walk.ts';
import type { Request } from './request.ts';
import type { Snapshot } from './user-session.ts';

/**
 * The functions by which a query is analysed. Until some statement has needed DuckDB's whole list, one that calls only
 * common functions does without it. DuckDB is then asked about each of those names, in case a macro has replaced it.
 */
export async function functionsFor(query: string, snapshot: Snapshot, request: Request): Promise<Functions> {
  const { session, runtime } = request;
  if (!session.knowsFunctions) {
    const parsed = await runtime.parser.parse(query);
    const calls = namesCatalog(parsed, snapshot) ? undefined : callsOf(parsed);
    if (calls?.every(isCommon) && (await session.areBuiltIn([...calls, ...readersOf(parsed)], snapshot)))
      return commonFunctions();
  }
  return session.functions();
}

/** A view, or a table with a generated column, calls functions that the text does not show. */
function namesCatalog({ tokens }: Parsed, { entries }: Snapshot): boolean {
  return entries.size > 0 && tokens.some(({ value }) => entries.has(foldName(value)));
}

/** Statements of one shape share their `tokenAt`, and make the same calls. */
const callsByShape = new WeakMap<Parsed['tokenAt'], readonly string[]>();

/** Nothing if a call is qualified, as `other.lower(x)` is, since that may find a macro that a bare name does not. */
function callsOf({ tokens, tokenAt, query }: Parsed): readonly string[] | undefined {
  if (tokens.some((token, index) => isSymbol(token, '.') && isSymbol(tokens[index + 2], '('))) return undefined;
  const calls = callsByShape.get(tokenAt) ?? [
    ...new Set(exprsIn(query).flatMap((expr) => (expr.kind === 'call' ? [expr.name] : []))),
  ];
  callsByShape.set(tokenAt, calls);
  return calls;
}

/** DuckDB turns `FROM 'a.csv'` into a call of a reader. */
function readersOf({ tokens }: Parsed): string[] {
  return [...new Set(tokens.flatMap(({ value }) => formatOfPath(value) ?? []))].flatMap(readerNames);
}
