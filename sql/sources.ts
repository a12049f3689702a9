import { foldName } from '../base/quote.ts';
import { isSymbol, isWord, nesting, PIVOT_WORDS, tokenize } from './tokens.ts';

/** Table functions that read no data file. */
const READS_NO_FILE = /^(range|generate_series|unnest|repeat(_row)?|json_each|json_tree|glob|duckdb_\w+|pragma_\w+)$/;
const BEFORE_QUERY = ['select', 'update', 'delete', 'merge', ...PIVOT_WORDS];
const AFTER_FROM =
  'where select group order having qualify window limit set returning values when union except intersect'.split(' ');

export function mayReadFiles(tableFunction: string): boolean {
  return !READS_NO_FILE.test(tableFunction);
}

/**
 * The table functions that may read files, and the quoted paths, which a text seems to read from. This spares most
 * statements a parse. A mistake can cost time or make a reason vaguer, and no more.
 */
export function sourcesIn(sql: string): { calls: string[]; paths: string[] } {
  const found = { calls: [] as string[], paths: [] as string[] };
  if (!/\b(from|using|call|(un)?pivot\w*)\b/i.test(sql) || !/[('"]/.test(sql)) return found;
  const tokens = tokenize(sql);
  // For each open bracket. In `extract(year FROM f(x))`, FROM starts no list of tables.
  const levels = [{ isQuery: true, isFrom: false }];
  let isExpected = false;
  for (const [index, token] of tokens.entries()) {
    const [before, next] = [tokens[index - 1], tokens[index + 1]];
    const level = levels.at(-1) ?? { isQuery: true, isFrom: false };
    const isName = token.kind === 'word' || token.kind === 'name';
    if (nesting(token) > 0) {
      levels.push({ isQuery: isWord(next, 'from', 'with'), isFrom: isExpected });
    } else if (nesting(token) < 0) {
      levels.pop();
      isExpected = false;
    } else if (isWord(token, 'from', 'using', 'join', 'call', ...PIVOT_WORDS) && !isWord(before, 'distinct')) {
      level.isFrom ||= level.isQuery;
      isExpected = level.isFrom;
    } else if (isWord(token, ...BEFORE_QUERY, ...AFTER_FROM, 'with') || isSymbol(token, ';')) {
      level.isQuery ||= isWord(token, ...BEFORE_QUERY);
      level.isFrom &&= isWord(next, 'ordinality');
      isExpected = false;
    } else if (isSymbol(token, ',')) {
      isExpected = level.isFrom;
    } else if (
      isExpected &&
      !isWord(token, 'lateral') &&
      ![token, next].some((one) => isSymbol(one, '.') || isSymbol(one, ':'))
    ) {
      if (isName && isSymbol(next, '(') && mayReadFiles(foldName(token.value))) found.calls.push(foldName(token.value));
      else if ((token.kind === 'string' || token.kind === 'name') && token.value.includes('.'))
        found.paths.push(token.value);
      isExpected = false;
    }
  }
  return found;
}
