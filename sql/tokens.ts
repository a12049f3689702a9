import { foldName } from '../base/quote.ts';

export interface Token {
  /** A `word` is a keyword or bare identifier, and a `name` is a quoted identifier. A `symbol` is one character. */
  readonly kind: 'word' | 'name' | 'string' | 'number' | 'parameter' | 'symbol';
  readonly text: string;
  /** A word as `foldName` gives it, a name or plain string without its quotes, else the text. */
  readonly value: string;
  readonly start: number;
  readonly end: number;
}

/** The spaces beyond ASCII that DuckDB takes for white space between tokens. */
const WIDE_SPACE = String.raw`\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff`;
const LETTER = String.raw`[^\x00-\x40\x5b-\x5e\x60\x7b-\x7f${WIDE_SPACE}]`;
const SKIPPED = new RegExp(String.raw`[ \t\n\r\f\v${WIDE_SPACE}]+|--[^\n\r]*`, 'y');
const WORD = new RegExp(String.raw`${LETTER}(?:${LETTER}|[\d$])*`, 'y');
const NUMBER = /(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:e[+-]?\d+)?/iy;
const DOLLAR_TAG = new RegExp(String.raw`\$(?:${LETTER}(?:${LETTER}|\d)*)?\$`, 'y');
const PARAMETER = new RegExp(String.raw`\$(?:${LETTER}|\d)+|\?\d*`, 'y');

function matchEnd(pattern: RegExp, sql: string, start: number): number | undefined {
  pattern.lastIndex = start;
  return pattern.test(sql) ? pattern.lastIndex : undefined;
}

function quotedEnd(sql: string, start: number): number {
  const quote = sql.charAt(start);
  for (let index = sql.indexOf(quote, start + 1); index >= 0; index = sql.indexOf(quote, index + 2))
    if (sql[index + 1] !== quote) return index + 1;
  return sql.length;
}

function escapedEnd(sql: string, start: number): number {
  for (let index = start + 1; index < sql.length; index++) {
    if (sql[index] === '\\') index++;
    else if (sql[index] === "'" && sql[++index] !== "'") return index;
  }
  return sql.length;
}

function commentEnd(sql: string, start: number): number {
  let depth = 0;
  for (let index = start; index < sql.length; index++) {
    const step = sql.startsWith('/*', index) ? 1 : sql.startsWith('*/', index) ? -1 : 0;
    depth += step;
    if (step !== 0) index++;
    if (depth === 0) return index + 1;
  }
  return sql.length;
}

function tokenAt(sql: string, start: number): Token {
  const token = (kind: Token['kind'], end: number, value?: (text: string) => string): Token => {
    const text = sql.slice(start, end);
    return { kind, text, value: value ? value(text) : text, start, end };
  };
  const first = sql.charAt(start);
  if (first === "'" || first === '"') {
    const unquote = (text: string): string => text.slice(1, -1).replaceAll(first + first, first);
    return token(first === "'" ? 'string' : 'name', quotedEnd(sql, start), unquote);
  }
  if ((first === 'e' || first === 'E') && sql[start + 1] === "'") {
    return token('string', escapedEnd(sql, start + 1));
  }
  const tagEnd = first === '$' ? matchEnd(DOLLAR_TAG, sql, start) : undefined;
  if (tagEnd !== undefined) {
    const tag = sql.slice(start, tagEnd);
    const close = sql.indexOf(tag, tagEnd);
    return token('string', close < 0 ? sql.length : close + tag.length, (text) => text.slice(tag.length, -tag.length));
  }
  const word = matchEnd(WORD, sql, start);
  if (word !== undefined) return token('word', word, foldName);
  const number = matchEnd(NUMBER, sql, start);
  if (number !== undefined) return token('number', number);
  const parameter = matchEnd(PARAMETER, sql, start);
  return parameter === undefined ? token('symbol', start + 1) : token('parameter', parameter);
}

/** Several steps look at each statement's tokens in turn, so those of the latest text are kept, unless it is long. */
let latest: { readonly sql: string; readonly tokens: readonly Token[] } | undefined;
const MAX_KEPT_CHARACTERS = 50_000;

/** Finds where things start and end in SQL text. What they mean is for DuckDB's parser to say. */
export function tokenize(sql: string): readonly Token[] {
  if (latest?.sql === sql) return latest.tokens;
  const tokens = firstTokens(sql, Number.POSITIVE_INFINITY);
  if (sql.length <= MAX_KEPT_CHARACTERS) latest = { sql, tokens };
  return tokens;
}

export function firstTokens(sql: string, most: number): Token[] {
  const tokens: Token[] = [];
  let index = 0;
  while (index < sql.length && tokens.length < most) {
    const skipped = sql.startsWith('/*', index) ? commentEnd(sql, index) : matchEnd(SKIPPED, sql, index);
    if (skipped === undefined) {
      const token = tokenAt(sql, index);
      tokens.push(token);
      index = token.end;
    } else {
      index = skipped;
    }
  }
  return tokens;
}

export function isSymbol(token: Token | undefined, symbol: string): boolean {
  return token?.kind === 'symbol' && token.text === symbol;
}

export function isWord(token: Token | undefined, ...words: string[]): boolean {
  return token?.kind === 'word' && words.includes(token.value);
}

/** PIVOT and UNPIVOT, each of which has a second spelling. */
export const PIVOT_WORDS = ['pivot', 'pivot_wider', 'unpivot', 'pivot_longer'];

/** How a token changes the depth of brackets. */
export function nesting(token: Token): number {
  if (token.kind !== 'symbol') return 0;
  return '([{'.includes(token.text) ? 1 : ')]}'.includes(token.text) ? -1 : 0;
}

/** The index of the first token from `start` on that passes the test outside any bracket, or that closes an outer one. */
export function findOutsideBrackets(
  tokens: readonly Token[],
  start: number,
  test: (token: Token, index: number) => boolean = () => false,
): number {
  let depth = 0;
  for (let index = start; index < tokens.length; index++) {
    const token = tokens[index] as Token;
    if (depth === 0 && test(token, index)) return index;
    depth += nesting(token);
    if (depth < 0) return index;
  }
  return tokens.length;
}

const ANY_WIDE_SPACE = new RegExp(`[${WIDE_SPACE}]`);

export function hasWideSpace(sql: string): boolean {
  return ANY_WIDE_SPACE.test(sql);
}

/** DuckDB makes wide spaces plain outside quotes, but takes a quote in a comment for a real one. */
export function hasQuoteInComment(sql: string): boolean {
  const tokens = tokenize(sql);
  const starts = [...tokens.map(({ start }) => start), sql.length];
  return starts.some((start, index) => /['"$]/.test(sql.slice(tokens[index - 1]?.end ?? 0, start)));
}

/** The text with wide spaces between tokens made plain: DuckDB does so before it counts offsets. */
export function withPlainSpaces(sql: string, tokens: readonly Token[]): string {
  if (!hasWideSpace(sql)) return sql;
  const wide = new RegExp(`[${WIDE_SPACE}]`, 'g');
  let plain = '';
  for (const token of tokens) plain += sql.slice(plain.length, token.start).replace(wide, ' ') + token.text;
  return plain + sql.slice(plain.length).replace(wide, ' ');
}
