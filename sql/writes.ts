import { at } from '../base/errors.ts';
import { foldName, quoteName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import { afterExplain, type Span } from './statements.ts';
import { findOutsideBrackets, isSymbol, isWord, nesting, type Token, tokenize } from './tokens.ts';

// DuckDB gives a tree only for a SELECT. So UPDATE, DELETE, MERGE and SET VARIABLE are cut into their clauses, and
// those are put together as a SELECT that is analysed but never run. A wrong cut gives a text that does not parse.

/** A stretch of the statement, or SQL that stands between such stretches and is never edited. */
export type Piece = Span | string;

export interface WriteQuery {
  readonly pieces: readonly Piece[];
  readonly knowsParameters: boolean;
}

type Tokens = readonly Token[];

/** A table whose columns the analysis does not know, so that it takes no name for one of them, nor for an outer one. */
const UNKNOWN_TABLE = 'range(1) WITH ORDINALITY';

/** Nothing for any other kind of statement. */
export function queryOfWrite(sql: string): WriteQuery | undefined {
  if (!/\b(update|delete|merge|variable)\b/i.test(sql)) return undefined;
  const all = tokenize(sql);
  const tokens = all.slice(afterExplain(all), all.findLastIndex((token) => !isSymbol(token, ';')) + 1);
  if (tokens.some((token) => isSymbol(token, ';'))) return undefined;
  const [first, second, , assignment] = tokens;
  const setsVariable =
    isWord(first, 'set') && isWord(second, 'variable') && (isSymbol(assignment, '=') || isWord(assignment, 'to'));
  // `UPDATE jobs SET path = 'a.csv'` only names a file, and is not worth a parse.
  const mayRead = tokens.slice(2).some((token) => isSymbol(token, '(') || isWord(token, 'from', 'using'));
  if (!mayRead && (setsVariable || isWord(first, 'update', 'delete'))) throw new Refusal('no-lake');
  if (setsVariable) return { pieces: ['SELECT', ...selectList([row(tokens.slice(4))])], knowsParameters: true };
  const startsBody = (token: Token, index: number): boolean =>
    isSymbol(tokens[index - 1], ')') && !isSymbol(token, ',') && !isWord(token, 'as', 'using');
  const verb = isWord(first, 'with') ? findOutsideBrackets(tokens, 0, startsBody) : 0;
  const build = BUILDERS.get(tokens[verb]?.kind === 'word' ? at(tokens, verb).value : '');
  if (!build) return undefined;
  const ctes = tokens.slice(0, verb);
  const [body, returning] = cut(tokens.slice(verb + 1), 'returning');
  const targetOf = (target: Tokens): string => tableOf(sql, target, ctes);
  const { pieces, knowsParameters } = build(body, targetOf);
  // Its subqueries may use a CTE, and name result columns.
  const shown = returning ? ['ORDER BY (SELECT', spanOf(returning), ')'] : [];
  return { pieces: [...(verb > 0 ? [spanOf(ctes)] : []), ...pieces, ...shown], knowsParameters };
}

type Builder = (body: Tokens, targetOf: (target: Tokens) => string) => WriteQuery;

const BUILDERS = new Map<string, Builder>([
  [
    'update',
    (body, targetOf) => {
      const [target, rest = []] = cut(body, 'set');
      const [changes, where] = cut(rest, 'where');
      const [values, from] = cut(changes, 'from');
      return joined(targetOf(target), values, from, where);
    },
  ],
  [
    'delete',
    (body, targetOf) => {
      const [tables, where] = cut(after(body, 'from'), 'where');
      const [target, using] = cut(tables, 'using');
      return joined(targetOf(target), undefined, using, where);
    },
  ],
  ['merge', merge],
]);

/** UPDATE and DELETE act on the rows of an inner join. */
function joined(target: string, values?: Tokens, from?: Tokens, where?: Tokens): WriteQuery {
  return {
    pieces: [
      ...['SELECT', ...selectList(values ? [row(values)] : []), `FROM ${target}`],
      ...(from ? [',', spanOf(from)] : []),
      ...(where ? ['WHERE', spanOf(where)] : []),
    ],
    // DuckDB 1.5 counts those of FROM first in `UPDATE t SET a = ? FROM (SELECT ?)`, and those of USING last in a DELETE.
    knowsParameters: !hasMark(from) || !(hasMark(values) || (!values && hasMark(where))),
  };
}

interface When {
  readonly rows: 'matched' | 'source only' | 'target only';
  readonly condition: Tokens | undefined;
  readonly values: Tokens | undefined;
}

/** MERGE acts on the rows of a join that keeps the unmatched rows of each side for which it has a WHEN NOT MATCHED. */
function merge(body: Tokens, targetOf: (target: Tokens) => string): WriteQuery {
  const [head, rest = []] = cut(body, 'when');
  const [target, joinedTo = []] = cut(after(head, 'into'), 'using');
  // The ON of such a join could pair with the wrong JOIN.
  if (cut(joinedTo, 'join')[1])
    throw new Refusal('unsupported-statement', 'the source of MERGE is a join without brackets');
  const whens = split(rest, 'when').map(whenOf);
  const has = (rows: When['rows']): boolean => whens.some((when) => when.rows === rows);
  const [inserts, visitsTarget] = [has('source only'), has('target only')];
  // A source row that passes no condition does nothing. Moving the conditions to the end would renumber their `?`.
  const filters =
    whens.every(({ condition }) => condition) &&
    !visitsTarget &&
    cut(joinedTo, 'on')[1] !== undefined &&
    !hasMark(rest);
  // A clause for the rows of one side sees only that side's columns, and none of its names may pass for the other's.
  const items = whens.flatMap(({ rows, condition, values }) =>
    [filters ? undefined : condition, values].flatMap((tokens) =>
      !tokens
        ? []
        : [rows === 'target only' ? ['(SELECT', ...row(tokens), `AS value FROM ${UNKNOWN_TABLE})`] : row(tokens)],
    ),
  );
  const table = targetOf(target);
  const left = inserts ? `${UNKNOWN_TABLE} AS ${quoteName(at(target, target.length - 1).value)}` : table;
  const join = inserts ? (visitsTarget ? 'FULL' : 'RIGHT') : visitsTarget ? 'LEFT' : 'INNER';
  const where = whens.flatMap(({ condition = [] }, index) =>
    filters ? [index === 0 ? 'WHERE (' : 'OR (', spanOf(condition), ')'] : [],
  );
  return {
    pieces: [`FROM ${left} ${join} JOIN`, spanOf(joinedTo), 'SELECT', ...selectList(items), ...where],
    knowsParameters: true,
  };
}

function whenOf(tokens: Tokens): When {
  const [test, action = []] = cut(tokens, 'then');
  const [kind, condition] = cut(test, 'and');
  const rows = isWord(kind[0], 'matched') ? 'matched' : isWord(kind.at(-1), 'source') ? 'target only' : 'source only';
  const [verb] = action;
  const values = isWord(verb, 'error') ? action.slice(1) : cut(action, isWord(verb, 'insert') ? 'values' : 'set')[1];
  const isEmpty = !values?.length || (values.length === 1 && isSymbol(values[0], '*'));
  return { rows, condition, values: isEmpty ? undefined : values };
}

/** The table that is written to, as text that takes no edits. */
function tableOf(sql: string, target: Tokens, ctes: Tokens): string {
  const name = foldName(target[0]?.value ?? '');
  // A SELECT would read the CTE, where the statement writes to the table.
  const isCte = (token: Token, index: number): boolean =>
    foldName(token.value) === name && (isWord(ctes[index - 1], 'with', 'recursive') || isSymbol(ctes[index - 1], ','));
  if (findOutsideBrackets(ctes, 0, isCte) < ctes.length)
    throw new Refusal('unsupported-statement', `a CTE is named ${name} too`);
  const { start, end } = spanOf(target);
  return sql.slice(start, end);
}

/** A list of expressions as one. `a = 1` of a SET parses as a comparison. */
function row(tokens: Tokens): Piece[] {
  return ['coalesce(', spanOf(tokens), ')'];
}

function selectList(items: readonly Piece[][]): Piece[] {
  return ['1', ...items.flatMap((item, index) => [',', ...item, `AS "lakeskip ${index}"`])];
}

function hasMark(tokens: Tokens = []): boolean {
  return tokens.some(({ kind, text }) => kind === 'parameter' && text === '?');
}

function spanOf(tokens: Tokens): Span {
  const [first, last] = [tokens[0], tokens.at(-1)];
  if (!first || !last) throw new Refusal('unsupported-statement');
  return { start: first.start, end: last.end };
}

function after(tokens: Tokens, word: string): Tokens {
  return isWord(tokens[0], word) ? tokens.slice(1) : [];
}

/** What comes before a keyword, and what after its first occurrence if there is one. */
function cut(tokens: Tokens, word: string): [Tokens, Tokens | undefined] {
  const [index] = placesOf(tokens, word);
  return index === undefined ? [tokens, undefined] : [tokens.slice(0, index), tokens.slice(index + 1)];
}

function split(tokens: Tokens, word: string): Tokens[] {
  const places = placesOf(tokens, word);
  return [-1, ...places].map((place, index) => tokens.slice(place + 1, places[index]));
}

/** Where a keyword stands outside brackets and CASE, and is neither a field's name nor part of IS DISTINCT FROM. */
function placesOf(tokens: Tokens, word: string): number[] {
  let [depth, cases] = [0, 0];
  return tokens.flatMap((token, index) => {
    depth += nesting(token);
    const before = tokens[index - 1];
    if (depth > 0 || isSymbol(before, '.')) return [];
    cases += isWord(token, 'case') ? 1 : isWord(token, 'end') ? -1 : 0;
    return cases === 0 && isWord(token, word) && !isWord(before, 'distinct') ? [index] : [];
  });
}
