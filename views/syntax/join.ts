import { at } from '../../base/errors.ts';
import { isSymbol, isWord, type Token } from '../../sql/tokens.ts';
import type { Cursor } from './cursor.ts';
import { isColumn, isComma, nameOf, type Phrase, qualifierAt, split, unwrapped } from './phrase.ts';

export interface TableSyntax {
  readonly source: Phrase;
  /** The alias in lower case, which is how DuckDB compares names. */
  readonly alias: string;
}

/** One factor of a shape, with its constants still as SQL. A reach without `low` goes both ways. */
export type FactorSyntax = { readonly token: Token } & (
  | { readonly kind: 'l1' | 'l2' | 'linf'; readonly radius: Phrase }
  | { readonly kind: 'box'; readonly reaches: readonly { readonly low?: Phrase; readonly high: Phrase }[] }
  | { readonly kind: 'offsets'; readonly offsets: readonly (readonly Phrase[])[] }
);

export interface JoinSyntax {
  /** The joined table with its alias, as written. */
  readonly table: Phrase;
  readonly alias: string;
  /** `right` is an expression over the joined table, and `left` is one over the tables before it. */
  readonly dimensions: readonly { readonly left: Phrase; readonly right: Phrase }[];
  readonly factors: readonly FactorSyntax[];
}

export const CLAUSE_WORDS = [
  'where',
  'group',
  'having',
  'order',
  'limit',
  'offset',
  'qualify',
  'window',
  'union',
  'except',
  'intersect',
];

export function isSimilarityJoin(tokens: Phrase, index: number): boolean {
  return isWord(tokens[index], 'similarity') && isWord(tokens[index + 1], 'join');
}

/** Separates a table from its alias. A table named by an identifier is its own alias. */
export function parseTable(cursor: Cursor, table: Phrase): TableSyntax {
  const columns = isSymbol(table.at(-1), ')') ? table.findLastIndex((token) => isSymbol(token, '(')) : -1;
  const named = columns > 1 && !isSymbol(table[columns - 2], '.') ? table.slice(0, columns) : table;
  const alias = nameOf(named.at(-1));
  if (!alias) throw cursor.error("this side of a SIMILARITY JOIN needs an alias, as in 'sky/*.parquet' a1", table[0]);
  if (isColumn(named) || named !== table) return { source: table, alias };
  return { source: named.slice(0, isWord(named.at(-2), 'as') ? -2 : -1), alias };
}

/** Reads `SIMILARITY JOIN table ON dimensions WITH SHAPE shape`. */
export function parseJoin(cursor: Cursor): JoinSyntax {
  cursor.expect('similarity', 'join');
  const table = cursor.phrase('a table', (token) => isWord(token, 'on', 'with', 'using', 'join', ...CLAUSE_WORDS));
  cursor.expect('on');
  const { alias } = parseTable(cursor, table);
  const start = cursor.index;
  const condition = cursor.phrase(
    'a pair of dimensions',
    (token, index) =>
      (isWord(token, 'join', 'similarity', 'shape', ...CLAUSE_WORDS) && !isSymbol(cursor.tokens[index - 1], '.')) ||
      isWord(token, 'with'),
  );
  cursor.expect('with', 'shape');
  const dimensions = conjuncts(condition).map((pair) => parseDimension(cursor, pair, alias, at(condition, 0)));
  const factors = [parseFactor(cursor)];
  while (cursor.accept('*')) factors.push(parseFactor(cursor));
  const parameter = cursor.tokens.slice(start, cursor.index).find((token) => token.kind === 'parameter');
  if (parameter) throw cursor.error('the dimensions and shape of a SIMILARITY JOIN cannot hold parameters', parameter);
  return { table, alias, dimensions, factors };
}

function conjuncts(condition: Phrase): Phrase[] {
  const pieces = split(unwrapped(condition), (token) => isWord(token, 'and'));
  return pieces.length === 1 ? pieces : pieces.flatMap(conjuncts);
}

function parseDimension(
  cursor: Cursor,
  pair: Phrase,
  alias: string,
  fallback: Token,
): JoinSyntax['dimensions'][number] {
  const sides = split(pair, (token) => isSymbol(token, '=') || isWord(token, 'or'));
  const [first = [], second = []] = sides.map(unwrapped);
  const isEquals = sides.length === 2 && isSymbol(pair[sides[0]?.length ?? 0], '=');
  const reads = (side: Phrase): boolean => side.some((_, index) => qualifierAt(side, index) === alias);
  const compares = ['<', '>', '!'].some((symbol) => isSymbol(first.at(-1), symbol));
  if (!isEquals || compares || first.length === 0 || second.length === 0 || reads(first) === reads(second)) {
    const message = `ON pairs a dimension of ${alias} with one of an earlier table, as in a.i = ${alias}.i; other conditions go in WHERE`;
    throw cursor.error(message, pair[0] ?? fallback);
  }
  return reads(second) ? { left: first, right: second } : { left: second, right: first };
}

function parseFactor(cursor: Cursor): FactorSyntax {
  const token = cursor.next;
  const kind = (['l1', 'l2', 'linf', 'box', 'offsets'] as const).find((name) => cursor.accept(name));
  if (!token || !kind) throw cursor.expected('a shape: L1, L2, LINF, BOX or OFFSETS');
  const constant = (): Phrase =>
    cursor.phrase('a number or an interval', (next) => isComma(next) || isWord(next, 'to'));
  const bracketed = <T>(inside: () => T): T => {
    cursor.expect('(');
    const value = inside();
    cursor.expect(')');
    return value;
  };
  if (kind === 'box') {
    const reach = (): { low?: Phrase; high: Phrase } => {
      const first = constant();
      return cursor.accept('to') ? { low: first, high: constant() } : { high: first };
    };
    return { token, kind, reaches: bracketed(() => cursor.list(reach)) };
  }
  if (kind === 'offsets') {
    const offset = (): Phrase[] => (cursor.sees('(') ? bracketed(() => cursor.list(constant)) : [constant()]);
    return { token, kind, offsets: bracketed(() => cursor.list(offset)) };
  }
  return { token, kind, radius: bracketed(constant) };
}
