import { type Format, formatOfFunction, formatOfPath } from './reader.ts';
import { sourcesIn } from './sources.ts';
import { findOutsideBrackets, isSymbol, type Token, tokenize } from './tokens.ts';

/** A scan as the tokens show it. */
export interface WrittenScan {
  /** The reader call or quoted glob. */
  readonly source: string;
  readonly format: Format;
  readonly globs: readonly string[];
}

/**
 * The scans of a text, found without a parse. Nothing if it may have one whose paths are not simply written out or
 * bound. `boundText` gives the value of a parameter by its name or position. A mistake here can cost only speed.
 */
export function writtenScans(sql: string, boundText: (id: string) => string | undefined): WrittenScan[] | undefined {
  const { calls, paths } = sourcesIn(sql);
  if (!calls.every(formatOfFunction) || !paths.every(formatOfPath)) return undefined;
  const tokens = tokenize(sql);
  const tablePaths = new Set(paths);
  const scans: WrittenScan[] = [];
  const firstMark = tokens.find(({ text }) => text === '?');
  const textOf = (token: Token): string | undefined => {
    if (token.kind === 'parameter') return boundText(token === firstMark ? '1' : token.text.slice(1).toLowerCase());
    return token.kind === 'string' && token.text.startsWith("'") ? token.value : undefined;
  };
  for (let index = 0; index < tokens.length; index++) {
    const { kind, text, value, start } = tokens[index] as Token;
    const reader = isSymbol(tokens[index + 1], '(') ? formatOfFunction(value) : undefined;
    const format = reader ?? (kind === 'string' || kind === 'name' ? formatOfPath(value) : undefined);
    if (!format) continue;
    if (!reader) {
      if (!tablePaths.has(value)) return undefined;
      scans.push({ source: text, format, globs: [value] });
      continue;
    }
    const first = index + 2;
    const argument = tokens.slice(first, findOutsideBrackets(tokens, first, isComma));
    const globs = argument.filter((token) => token.kind !== 'symbol' || !'[],'.includes(token.text)).map(textOf);
    if (globs.length === 0 || !globs.every((glob) => glob !== undefined)) return undefined;
    index = findOutsideBrackets(tokens, first);
    scans.push({ source: sql.slice(start, tokens[index]?.end), format, globs });
  }
  return scans;
}

function isComma(token: Token): boolean {
  return isSymbol(token, ',');
}
