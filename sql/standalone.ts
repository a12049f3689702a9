import { at } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import type { Expr, Select, TableRef } from './ast.ts';
import type { BoundStatement } from './document.ts';
import type { Parsed } from './parser.ts';
import type { Span } from './statements.ts';
import { findOutsideBrackets, isSymbol, isWord, nesting, type Token } from './tokens.ts';
import type { QueryText } from './use.ts';

/**
 * The text inside the brackets of a subquery in FROM. DuckDB 1.5 gives it no offset, so it is found as the nearest
 * brackets around one of its own parts that hold a query, and that stand where a table does.
 */
export function spanOfDerived({ tokens, tokenAt }: Parsed, select: Select): Span | undefined {
  const leftmost = (ref: TableRef): TableRef => (ref.kind === 'join' ? leftmost(ref.left) : ref);
  const table = leftmost(select.from);
  const offsets = table.kind === 'named' || table.kind === 'function' ? [table.offset] : [];
  const note = (part: Expr): void => {
    if (part.kind === 'column' || part.kind === 'literal') offsets.push(part.offset ?? -1);
    // The body of a macro is opaque, and has the offsets of another text.
    else if (part.kind !== 'opaque') part.args.forEach(note);
  };
  for (const { expr } of select.items) note(expr);
  const inside = offsets.map((offset) => tokenAt(offset)).find((index) => index >= 0) ?? 0;
  for (let open = inside - 1, depth = 0; open > 0; open--) {
    depth += nesting(at(tokens, open));
    if (depth <= 0) continue;
    depth = 0;
    if (!isWord(tokens[open + 1], 'select', 'from', 'with')) continue;
    const close = tokens[findOutsideBrackets(tokens, open + 1)];
    const isTable = isWord(tokens[open - 1], 'from', 'join', 'lateral') || isSymbol(tokens[open - 1], ',');
    return isTable && close ? { start: at(tokens, open).end, end: close.start } : undefined;
  }
  return undefined;
}

interface Definition extends Span {
  readonly name: string;
  /** The index of the token after it. */
  readonly next: number;
}

/** `name [(columns)] AS [[NOT] MATERIALIZED] (query)`, if that starts at this token. */
function definitionAt(tokens: readonly Token[], first: number): Definition | undefined {
  const name = tokens[first];
  let index = first + 1;
  if (isSymbol(tokens[index], '(')) index = findOutsideBrackets(tokens, index + 1) + 1;
  if (!name || !isWord(tokens[index], 'as')) return undefined;
  for (index++; isWord(tokens[index], 'not', 'materialized'); ) index++;
  const last = isSymbol(tokens[index], '(') ? findOutsideBrackets(tokens, index + 1) : tokens.length;
  const close = tokens[last];
  return close && { name: foldName(name.value), start: name.start, end: close.end, next: last + 1 };
}

/**
 * A query of the statement, preceded by the CTEs that it names, so that it means the same alone. Nothing if it may name
 * a CTE that is neither its own nor one of the statement's first WITH, or one whose name is defined twice.
 */
export function standaloneSql({ span, isName }: QueryText, { root, cteNames }: BoundStatement): string | undefined {
  const { text, tokens } = root.parsed;
  const own = `${isName ? 'FROM ' : ''}${text.slice(span.start, span.end)}`;
  if (cteNames.size === 0) return own;
  if (tokens.some((token) => isWord(token, 'recursive'))) return undefined;
  const outermost: Definition[] = [];
  for (let found = isWord(tokens[0], 'with') ? definitionAt(tokens, 1) : undefined; found; ) {
    outermost.push(found);
    found = isSymbol(tokens[found.next], ',') ? definitionAt(tokens, found.next + 1) : undefined;
  }
  const mentions = [...tokens.entries()].filter(([, { value }]) => cteNames.has(foldName(value)));
  const definitions = mentions.flatMap(([index]) => definitionAt(tokens, index) ?? []);
  const needed = new Set<Definition>();
  const spans = [span];
  for (const { start, end } of spans) {
    const isInside = (some: Span): boolean => some.start >= start && some.end <= end;
    for (const name of new Set(
      mentions.filter(([, token]) => isInside(token)).map(([, { value }]) => foldName(value)),
    )) {
      const [only, twin] = definitions.filter((definition) => definition.name === name);
      // A CTE's own name is no mention of it, and within its body that name means a table.
      if (only && !twin && isInside(only)) continue;
      const outer = outermost.find((definition) => definition.name === name && definition.end <= start);
      if (!outer || twin) return undefined;
      if (!needed.has(outer)) spans.push(outer);
      needed.add(outer);
    }
  }
  const prefix = outermost.filter((some) => needed.has(some)).map(({ start, end }) => text.slice(start, end));
  return prefix.length > 0 ? `WITH ${prefix.join(', ')} FROM (${own}\n)` : own;
}
