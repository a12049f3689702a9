import { foldName } from '../base/quote.ts';
import type { CatalogEntry } from './catalog.ts';
import { findOutsideBrackets, isSymbol, isWord, type Token, tokenize } from './tokens.ts';

/** The parser gives these as columns, and only the binder makes them functions. */
export const CLOCK_WORD = /^(current_\w+|localtime|localtimestamp)$/i;
/** Keywords and types that a bracket may follow. */
const NO_FUNCTION = 'cast try_cast coalesce and or not in when then else case from between decimal'.split(' ');

/**
 * The functions that reading a table may call. DuckDB computes a generated column anew each time that it is named, so
 * after `CREATE TABLE t (a INT, b DOUBLE AS (random()))`, no two reads of `t` agree. The stored text always spells such
 * a column as `GENERATED ALWAYS AS(...)`. In doubt, a word is taken for a function.
 */
export function generatedCalls({ sql }: CatalogEntry): string[] {
  if (!sql.includes('GENERATED')) return [];
  const tokens = tokenize(sql);
  const expressions = tokens.flatMap((token, index) =>
    isWord(token, 'always') && isWord(tokens[index + 1], 'as')
      ? tokens.slice(index + 3, findOutsideBrackets(tokens, index + 3) + 1)
      : [],
  );
  return expressions
    .filter(({ kind }, index) => (kind === 'word' || kind === 'name') && isCalled(expressions, index))
    .map(({ value }) => foldName(value));
}

function isCalled(tokens: readonly Token[], index: number): boolean {
  const token = tokens[index];
  return CLOCK_WORD.test(token?.value ?? '') || (isSymbol(tokens[index + 1], '(') && !isWord(token, ...NO_FUNCTION));
}
