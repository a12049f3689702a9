import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { causeOf } from '../../duckdb/failures.ts';
import { findOutsideBrackets, isSymbol, isWord, nesting, PIVOT_WORDS, type Token } from '../../sql/tokens.ts';
import { columnsOfSelect, type OnConnection, runOn } from '../run.ts';
import { Cursor, errorAt } from '../syntax/cursor.ts';
import { isSimilarityJoin, type JoinSyntax, parseJoin } from '../syntax/join.ts';
import { findCtes, isComma, isFrom, type Phrase, textOf, verbatim } from '../syntax/phrase.ts';
import { bindShape, dimensionsSql } from './bind-shape.ts';
import { coordinateSql, literalSql } from './metric.ts';
import { joinSql } from './probe.ts';
import { boundsOf, type Shape, shapeSql } from './shape.ts';

/** The coordinates of a join's two sides, as SQL. */
export function coordinatesOf(join: JoinSyntax, shape: Shape): { left: string[]; right: string[] } {
  const side = (name: 'left' | 'right'): string[] =>
    join.dimensions.map((pair, dimension) => coordinateSql(at(shape.metrics, dimension), textOf(pair[name])));
  return { left: side('left'), right: side('right') };
}

/** Replaces each SIMILARITY JOIN of any statement by plain joins. */
export async function rewriteJoins(sql: string, original: Phrase, on: OnConnection): Promise<Token[]> {
  const tokens = [...original];
  for (let count = 0; ; count++) {
    const next = firstToEnd(sql, tokens);
    if (!next) return tokens;
    const { start, end, join } = next;
    if (isWord(tokens[start - 1], 'left', 'right', 'full', 'outer', 'semi', 'anti', 'cross', 'natural', 'asof')) {
      throw errorAt(sql, tokens[start - 1], 'a SIMILARITY JOIN is always an inner join');
    }
    const first = isWord(tokens[start - 1], 'inner') ? start - 1 : start;
    const from = findBack(tokens, first, (index) => isFrom(tokens, index));
    const tables = `${textOf(withoutParameters(tokens.slice(from + 1, first)))}, ${textOf(withoutParameters(join.table))}`;
    const columns = await columnsOfSelect(
      on,
      inScope(tokens, start, `SELECT ${dimensionsSql(join)} FROM ${tables}`),
    ).catch((error: unknown) => Promise.reject(errorAt(sql, tokens[start], causeOf(error))));
    const shape = await bindShape(
      sql,
      join,
      columns.map(({ type }) => type),
      runOn(on),
    );
    const { left, right } = coordinatesOf(join, shape);
    const hashed = joinSql(shape, left, right, `__near${count}`);
    const stars = starsOf(tokens, from);
    const { join: keyword, on: condition } = stars ? hashed : { join: 'JOIN', on: rangeSql(shape, left, right) };
    tokens.splice(first, end - first, verbatim(keyword), ...join.table, verbatim(`ON ${condition}`));
    if (stars && hashed.helpers.length > 0) hideColumns(tokens, from, hashed.helpers);
  }
}

/**
 * Finds the similarity join to rewrite next. None is inside it or before it, so all that it reads is plain SQL already.
 */
function firstToEnd(sql: string, tokens: Phrase): { start: number; end: number; join: JoinSyntax } | undefined {
  let found: ReturnType<typeof firstToEnd>;
  for (let start = 0; start < (found?.end ?? tokens.length); start++) {
    if (!isSimilarityJoin(tokens, start)) continue;
    const cursor = new Cursor(sql, tokens, start);
    const join = parseJoin(cursor);
    found = { start, end: cursor.index, join };
  }
  return found;
}

/** The last index before `end` that passes the test, outside any bracket that closes before `end`; or -1. */
function findBack(tokens: Phrase, end: number, test: (index: number) => boolean): number {
  let depth = 0;
  for (let index = end - 1; index >= 0; index--) {
    if (depth === 0 && test(index)) return index;
    depth = Math.max(0, depth - nesting(at(tokens, index)));
  }
  return -1;
}

function withoutParameters(phrase: Phrase): Phrase {
  return phrase.map((token) => (token.kind === 'parameter' ? verbatim('NULL') : token));
}

/** Puts a query under the CTEs that are visible at a place in the statement. */
function inScope(tokens: Phrase, place: number, select: string): string {
  const visible = findCtes(tokens).filter(({ end, scopeEnd }) => end <= place && place < scopeEnd);
  return [...groupBy(visible, (cte) => cte.with)].reduceRight(
    (inner, [start, ctes]) =>
      `${textOf(withoutParameters(tokens.slice(start, ctes.at(-1)?.end)))} SELECT * FROM (${inner})`,
    select,
  );
}

/**
 * Finds each bare `*` in the select list that belongs to a FROM, so that the hash join's helper columns can be hidden
 * from it. It gives nothing if they could show in another way: through COLUMNS, a PIVOT, or a statement that is not a
 * SELECT.
 */
function starsOf(tokens: Phrase, from: number): number[] | 'implied' | undefined {
  const opens = (token: Token | undefined): boolean =>
    isWord(token, 'select', 'union', 'except', 'intersect', 'update', 'delete');
  const scopeEnd = findOutsideBrackets(tokens, from);
  const head = findBack(tokens, from, (index) => opens(tokens[index]) || nesting(at(tokens, index)) > 0);
  if (isWord(tokens[head], 'update', 'delete')) return undefined;
  const exposes = (token: Token): boolean => isWord(token, 'columns', ...PIVOT_WORDS) || isSymbol(token, '#');
  if (tokens.slice(head + 1, scopeEnd).some(exposes)) return undefined;
  const select = isWord(tokens[head], 'select') ? head : findOutsideBrackets(tokens, from, opens);
  if (!isWord(tokens[select], 'select')) return 'implied';
  const stars: number[] = [];
  const end = findOutsideBrackets(tokens, select + 1, (token, index) => opens(token) || isFrom(tokens, index));
  for (
    let index = select;
    index < end;
    index = findOutsideBrackets(tokens, index + 1, (token) => isSymbol(token, '*'))
  ) {
    const [before, after] = [tokens[index - 1], tokens[index + 1]];
    if (index === select || !before) continue;
    if (isWord(after, 'like', 'ilike', 'glob', 'similar', 'not')) return undefined;
    const afterDistinctOn = isWord(tokens[select + 2], 'on') && index === findOutsideBrackets(tokens, select + 4) + 1;
    if (isComma(before) || isWord(before, 'select', 'distinct', 'all') || afterDistinctOn) stars.push(index);
  }
  return stars;
}

function hideColumns(tokens: Token[], from: number, helpers: readonly string[]): void {
  const stars = starsOf(tokens, from) ?? [];
  // The list is kept as separate tokens, so that the next join of a chain can add its own columns to it.
  const word = (text: string): Token => ({ ...verbatim(text), kind: 'word', value: text.toLowerCase() });
  const symbol = (text: string): Token => ({ ...verbatim(text), kind: 'symbol' });
  const names = verbatim(helpers.join(', '));
  const exclude = [word('EXCLUDE'), symbol('('), names, symbol(')')];
  if (stars === 'implied') {
    tokens.splice(from, 0, word('SELECT'), symbol('*'), ...exclude);
    return;
  }
  for (const star of stars.toReversed()) {
    if (!isWord(tokens[star + 1], 'exclude')) tokens.splice(star + 1, 0, ...exclude);
    else if (isSymbol(tokens[star + 2], '(')) tokens.splice(star + 3, 0, names, symbol(','));
    else {
      const length = isSymbol(tokens[star + 3], '.') ? 3 : 1;
      tokens.splice(
        star + 2,
        length,
        symbol('('),
        names,
        symbol(','),
        ...tokens.slice(star + 2, star + 2 + length),
        symbol(')'),
      );
    }
  }
}

/** A slower join that needs no helper columns: a range of the first dimension, and then the shape. */
function rangeSql(shape: Shape, left: readonly string[], right: readonly string[]): string {
  const metric = at(shape.metrics, 0);
  const [low, high] = at(boundsOf(shape), 0);
  const margin = Math.max(Math.abs(low), Math.abs(high));
  const [first, last] = [low - margin, high + margin].map((reach) => `${left[0]} + ${literalSql(metric, reach)}`);
  return `${right[0]} BETWEEN ${first} AND ${last} AND ${shapeSql(shape, left, right)}`;
}
