import { isSymbol, isWord, type Token } from '../../sql/tokens.ts';
import type { Cursor } from './cursor.ts';
import { CLAUSE_WORDS, isSimilarityJoin, type JoinSyntax, parseJoin, parseTable, type TableSyntax } from './join.ts';
import { isComma, isFrom, nameOf, type Phrase, spelling } from './phrase.ts';

export interface ItemSyntax {
  readonly expression: Phrase;
  readonly alias?: string;
}

/** The queries that an array view can hold: aggregates over a chain of similarity joins. */
export interface QuerySyntax {
  readonly sql: string;
  readonly items: readonly ItemSyntax[];
  /** Join `k` brings in table `k + 1`. */
  readonly tables: readonly TableSyntax[];
  readonly joins: readonly JoinSyntax[];
  readonly where?: Phrase | undefined;
  readonly groupBy: readonly Phrase[];
  readonly having?: Phrase | undefined;
}

/**
 * These words help to tell an alias from the end of an expression. A name after an operator word continues the
 * expression, and a word that ends an expression is no alias.
 */
const OPERATORS = [
  'and',
  'or',
  'not',
  'is',
  'like',
  'ilike',
  'in',
  'between',
  'collate',
  'zone',
  'interval',
  'from',
  'over',
];
const ENDINGS = /^(end|null|isnull|notnull|precision|(year|month|week|day|hour|minute|(milli|micro)?second)s?)$/;

function parseItem(phrase: Phrase): ItemSyntax {
  const [before, last] = [phrase.at(-2), phrase.at(-1)];
  if (!before || !last) return { expression: phrase };
  if (isWord(before, 'as')) return { expression: phrase.slice(0, -2), alias: spelling(last) };
  const complete = before.kind === 'symbol' ? ')]'.includes(before.text) : !isWord(before, ...OPERATORS);
  const bare = complete && nameOf(last) && !(last.kind === 'word' && ENDINGS.test(last.value));
  return bare ? { expression: phrase.slice(0, -1), alias: spelling(last) } : { expression: phrase };
}

/** Reads a SELECT up to the end of its HAVING. */
export function parseQuery(cursor: Cursor): QuerySyntax {
  const { tokens } = cursor;
  const start = cursor.index;
  const endsClause = (token: Token, index: number): boolean =>
    isWord(token, ...CLAUSE_WORDS) && !isSymbol(tokens[index - 1], '.');

  cursor.expect('select');
  if (cursor.sees('distinct')) throw cursor.error('an array view cannot use SELECT DISTINCT');
  const items = cursor.list(() =>
    parseItem(cursor.phrase('an aggregate', (token, index) => isComma(token) || isFrom(tokens, index))),
  );
  cursor.expect('from');
  const first = cursor.phrase(
    'files or an array view',
    (token, index) =>
      endsClause(token, index) ||
      isComma(token) ||
      isSimilarityJoin(tokens, index) ||
      isWord(token, 'join', 'inner', 'left', 'right', 'full', 'cross'),
  );
  const joins: JoinSyntax[] = [];
  while (cursor.sees('similarity') || cursor.accept('inner')) joins.push(parseJoin(cursor));
  if (cursor.next && !cursor.sees(';') && !endsClause(cursor.next, cursor.index)) {
    throw cursor.expected('SIMILARITY JOIN, WHERE or GROUP BY');
  }
  const unnamed = joins.length === 0 && (first.length === 1 || isSymbol(first.at(-1), ')')) && !nameOf(first.at(-1));
  const tables = [
    unnamed ? { source: first, alias: 'array' } : parseTable(cursor, first),
    ...joins.map(({ table }) => parseTable(cursor, table)),
  ];
  const where = cursor.accept('where') ? cursor.phrase('a condition', endsClause) : undefined;
  let groupBy: Phrase[] = [];
  if (cursor.accept('group')) {
    cursor.expect('by');
    groupBy = cursor.list(() =>
      cursor.phrase('a dimension', (token, index) => isComma(token) || endsClause(token, index)),
    );
  }
  const having = cursor.accept('having') ? cursor.phrase('a condition', endsClause) : undefined;

  for (let index = start + 1; index < cursor.index; index++) {
    const token = tokens[index];
    const call = isSymbol(tokens[index + 1], '(');
    if (token?.kind === 'parameter') throw cursor.error('an array view cannot hold parameters', token);
    if (isWord(token, 'select') || (isWord(token, 'from') && isSymbol(tokens[index - 1], '('))) {
      throw cursor.error('an array view cannot hold a subquery, because its changes could not be followed', token);
    }
    if ((call && isWord(token, 'rollup', 'cube', 'sets', 'columns', 'unnest')) || isWord(token, 'over')) {
      throw cursor.error(`an array view cannot use ${token?.text.toUpperCase()}`, token);
    }
  }
  return { sql: cursor.sql, items, tables, joins, where, groupBy, having };
}
