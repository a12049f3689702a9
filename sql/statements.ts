import { Refusal } from '../base/reasons.ts';
import { findOutsideBrackets, isSymbol, isWord, PIVOT_WORDS, type Token, tokenize } from './tokens.ts';

/** A stretch of text, in UTF-16 units. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface Edit extends Span {
  readonly text: string;
}

/** Applies edits that do not overlap. All other text stays exactly as it is. */
export function splice(text: string, edits: readonly Edit[]): string {
  let result = '';
  let position = 0;
  for (const edit of edits.toSorted((a, b) => a.start - b.start)) {
    if (edit.start < position) throw new RangeError('edits overlap');
    result += text.slice(position, edit.start) + edit.text;
    position = edit.end;
  }
  return result + text.slice(position);
}

/** The statements of a script, each with its comments. Text with one statement comes back whole. */
export function splitStatements(sql: string): string[] {
  if (!/;\s*\S/.test(sql)) return [sql];
  const statements: string[] = [];
  let start = 0;
  let isEmpty = true;
  for (const token of tokenize(sql)) {
    const ends = isSymbol(token, ';');
    if (ends && !isEmpty) statements.push(sql.slice(start, token.end));
    if (ends) start = token.end;
    isEmpty = ends;
  }
  if (!isEmpty) statements.push(sql.slice(start));
  return statements.length > 1 ? statements : [sql];
}

const QUERY_WORDS = ['select', 'from', 'with', 'values', 'table', ...PIVOT_WORDS, 'describe', 'summarize'];

export interface EmbeddedQuery extends Span {
  /** Where the query's rows go: to the caller, into a table, or with COPY into files. */
  readonly target: 'caller' | 'table' | 'files';
}

/** The query that a statement runs now. Throws a `Refusal` if there is none, or if the statement stores it. */
export function embeddedQuery(sql: string): EmbeddedQuery {
  if (/^\s*(select|from)\b[^;]*$/i.test(sql)) return { start: 0, end: sql.length, target: 'caller' };
  const all = tokenize(sql);
  const tokens = all.slice(0, all.findLastIndex((token) => !isSymbol(token, ';')) + 1);
  const first = afterExplain(tokens);
  if (tokens.some((token) => isSymbol(token, ';'))) throw new Refusal('unparsed', 'the text is a script');
  const readOnly = startsQuery(tokens, first);
  const [from, to] = readOnly ? [first, tokens.length] : writtenQuery(tokens, first);
  const [start, end] = [tokens[from]?.start, tokens[to - 1]?.end];
  if (start === undefined || end === undefined || !startsQuery(tokens, from))
    throw new Refusal('unsupported-statement');
  return { start, end, target: readOnly ? 'caller' : isWord(tokens[first], 'copy') ? 'files' : 'table' };
}

function startsQuery(tokens: readonly Token[], index: number): boolean {
  let first = index;
  while (isSymbol(tokens[first], '(')) first++;
  return isWord(tokens[first], ...QUERY_WORDS);
}

/** The index of the first token of the statement that is explained, or 0. */
export function afterExplain(tokens: readonly Token[]): number {
  if (!isWord(tokens[0], 'explain')) return 0;
  const index = isWord(tokens[1], 'analyze', 'analyse') ? 2 : 1;
  const hasOptions = isSymbol(tokens[index], '(') && !startsQuery(tokens, index);
  return hasOptions ? findOutsideBrackets(tokens, index + 1) + 1 : index;
}

/** The tokens of the query in COPY, CREATE TABLE or INSERT. */
function writtenQuery(tokens: readonly Token[], first: number): [from: number, to: number] {
  if (isWord(tokens[first], 'copy') && isSymbol(tokens[first + 1], '(')) {
    return [first + 2, findOutsideBrackets(tokens, first + 2)];
  }
  if (isWord(tokens[first], 'create')) {
    const prefixes = ['create', 'or', 'replace', 'temp', 'temporary', 'local', 'global', 'recursive'];
    const object = tokens[findOutsideBrackets(tokens, first, (token) => !isWord(token, ...prefixes))];
    if (isWord(object, 'view', 'macro', 'function')) throw new Refusal('stored-query');
    if (isWord(object, 'table')) {
      const from = findOutsideBrackets(tokens, first, (token) => isWord(token, 'as')) + 1;
      return [from, isWord(tokens.at(-1), 'data') && isWord(tokens.at(-2), 'with') ? tokens.length - 2 : tokens.length];
    }
  }
  if (isWord(tokens[first], 'insert')) {
    const from = findOutsideBrackets(tokens, first, (_, index) => startsQuery(tokens, index));
    const ends = (token: Token, index: number): boolean =>
      isWord(token, 'returning') || (isWord(token, 'on') && isWord(tokens[index + 1], 'conflict'));
    return [from, findOutsideBrackets(tokens, from, ends)];
  }
  throw new Refusal(isWord(tokens[first], 'prepare') ? 'stored-query' : 'unsupported-statement');
}
