import { at } from '../base/errors.ts';
import type { FunctionRef, NamedRef, Subquery, TableRef } from './ast.ts';
import type { Parsed } from './parser.ts';
import type { Span } from './statements.ts';
import { findOutsideBrackets, isSymbol, isWord, tokenize } from './tokens.ts';

// Offsets in the tree are only hints: each function here checks the text that it finds.

/** The first and last token of a dotted name at a reference's offset, past a prefix alias as in `t: lake`. */
function dottedName(
  { tokens, tokenAt }: Parsed,
  ref: TableRef,
  name: string,
): [first: number, last: number] | undefined {
  const start = tokenAt(ref.offset);
  const first = isSymbol(tokens[start + 1], ':') ? start + 2 : start;
  let last = first;
  while (isSymbol(tokens[last + 1], '.')) last += 2;
  return start >= 0 && tokens[last]?.value.toLowerCase() === name.toLowerCase() ? [first, last] : undefined;
}

export function spanOfName(parsed: Parsed, ref: NamedRef): Span | undefined {
  const found = dottedName(parsed, ref, ref.names.at(-1) ?? '');
  return found && { start: at(parsed.tokens, found[0]).start, end: at(parsed.tokens, found[1]).end };
}

export function spansOfCall(
  parsed: Parsed,
  ref: FunctionRef,
  name: string,
): { whole: Span; argument: Span } | undefined {
  const { tokens } = parsed;
  const found = dottedName(parsed, ref, name);
  if (!found || !isSymbol(tokens[found[1] + 1], '(')) return undefined;
  const first = found[1] + 2;
  const close = tokens[findOutsideBrackets(tokens, first)];
  const last = findOutsideBrackets(tokens, first, (token) => isSymbol(token, ',')) - 1;
  if (!close || last < first) return undefined;
  return {
    whole: { start: at(tokens, found[0]).start, end: close.end },
    argument: { start: at(tokens, first).start, end: at(tokens, last).end },
  };
}

/** The column list and the query of `CREATE VIEW name (columns) AS query;`. */
export function splitView(sql: string): { columns: string[]; body: string } {
  const tokens = tokenize(sql);
  const as = findOutsideBrackets(tokens, 0, (token) => isWord(token, 'as'));
  const open = tokens.slice(0, as).findIndex((token) => isSymbol(token, '('));
  const names = open < 0 ? [] : tokens.slice(open, as).filter(({ kind }) => kind !== 'symbol');
  return {
    columns: names.map((token) => (token.kind === 'word' ? token.text : token.value)),
    body: sql.slice(tokens[as]?.end ?? sql.length).replace(/;\s*$/, ''),
  };
}

/** The text inside a subquery's brackets. Its offset is at the bracket, or at the IN or ANY just before it. */
export function spanOfSubquery({ tokens, tokenAt }: Parsed, subquery: Subquery): Span | undefined {
  let open = tokenAt(subquery.offset);
  if (open < 0) return undefined;
  while (isWord(tokens[open], 'in', 'any', 'some') || isSymbol(tokens[open], '=')) open++;
  const close = tokens[findOutsideBrackets(tokens, open + 1)];
  return isSymbol(tokens[open], '(') && close ? { start: at(tokens, open).end, end: close.start } : undefined;
}
