import { at } from '../base/errors.ts';
import { isSymbol, isWord, type Token } from '../sql/tokens.ts';
import { errorAt } from './syntax/cursor.ts';
import {
  canonical,
  closing,
  isColumn,
  isComma,
  nameOf,
  type Phrase,
  split,
  textOf,
  verbatim,
} from './syntax/phrase.ts';

/**
 * A partial aggregate, such as a count or a sum. The states of two sets of pairs can be merged into the state of both.
 */
export interface State {
  readonly kind: 'count' | 'sum' | 'min' | 'max';
  /**
   * The argument is SQL over the joined tables, and is empty for `count(*)`. `filter` is a whole FILTER clause, or
   * empty.
   */
  readonly argument: string;
  readonly filter: string;
  /** The aggregate's whole call, as SQL. */
  readonly sql: string;
  readonly canonical: string;
}

export const keyColumn = (key: number): string => `__k${key}`;
export const stateColumn = (state: number): string => `__s${state}`;

/** Collects the states that a query's expressions need, and rewrites the expressions over keys and states. */
export class Aggregates {
  /** The first state is always the number of pairs. */
  readonly states: State[] = [];
  readonly #sql: string;
  readonly #aliases: readonly string[];
  readonly #keys: readonly Phrase[];

  constructor(sql: string, aliases: readonly string[], keys: readonly Phrase[]) {
    this.#sql = sql;
    this.#aliases = aliases;
    this.#keys = keys;
    this.#state('count', [], []);
  }

  rewrite(phrase: Phrase): string {
    const tokens: Token[] = [];
    for (let index = 0; index < phrase.length; ) {
      const found = isSymbol(phrase[index - 1], '.')
        ? undefined
        : (this.#call(phrase, index) ?? this.#key(phrase, index));
      tokens.push(found ? verbatim(found.sql) : at(phrase, index));
      index = found?.end ?? index + 1;
    }
    return textOf(tokens);
  }

  #key(phrase: Phrase, start: number): { sql: string; end: number } | undefined {
    for (const [place, key] of this.#keys.entries()) {
      const end = start + key.length;
      if (canonical(phrase.slice(start, end), this.#aliases) !== canonical(key, this.#aliases)) continue;
      const [before, after] = [phrase[start - 1], phrase[end]];
      // The key `i + 1` must not be matched inside `i + 1 * 2`. So a key that is more than a column matches only where
      // it stands alone.
      const alone =
        (!before || isSymbol(before, '(') || isComma(before) || isWord(before, 'by')) &&
        (!after || isSymbol(after, ')') || isComma(after) || isWord(after, 'asc', 'desc', 'nulls', 'limit'));
      if (alone || (isColumn(key) && !isSymbol(after, '('))) return { sql: keyColumn(place), end };
    }
    return undefined;
  }

  #call(phrase: Phrase, start: number): { sql: string; end: number } | undefined {
    if (!isAggregate(phrase, start)) return undefined;
    const name = at(phrase, start).value;
    const close = closing(phrase, start + 1);
    const inside = phrase.slice(start + 2, close);
    const end = isWord(phrase[close + 1], 'filter') ? closing(phrase, close + 2) + 1 : close + 1;
    if (
      isWord(inside[0], 'distinct') ||
      split(inside, (token) => isComma(token) || isWord(token, 'order')).length > 1
    ) {
      throw errorAt(this.#sql, phrase[start], `an array view cannot keep this form of ${name} current`);
    }
    const argument = inside.length === 1 && isSymbol(inside[0], '*') ? [] : inside;
    const state = (kind: State['kind']): string => this.#state(kind, argument, phrase.slice(close + 1, end));
    if (name === 'count' || name === 'min' || name === 'max') return { sql: state(name), end };
    const value = name === 'sum' ? state('sum') : `CAST(${state('sum')} AS DOUBLE) / ${state('count')}`;
    return { sql: `(CASE WHEN ${state('count')} > 0 THEN ${value} END)`, end };
  }

  #state(kind: State['kind'], argument: Phrase, filter: Phrase): string {
    const id = kind + canonical(argument, this.#aliases) + canonical(filter, this.#aliases);
    const known = this.states.findIndex((state) => state.canonical === id);
    const sql = `${kind}(${textOf(argument) || '*'}) ${textOf(filter)}`.trim();
    return stateColumn(
      known >= 0
        ? known
        : this.states.push({ kind, argument: textOf(argument), filter: textOf(filter), sql, canonical: id }) - 1,
    );
  }
}

export function isAggregate(phrase: Phrase, index: number): boolean {
  const token = phrase[index];
  const named = token?.kind === 'word' && ['count', 'sum', 'avg', 'mean', 'min', 'max'].includes(nameOf(token) ?? '');
  return named && isSymbol(phrase[index + 1], '(');
}

/** The SQL for a state when each joined row stands for `weight` equal pairs. */
export function weightedSql(
  { kind, argument, filter, sql, type }: State & { readonly type: string },
  weight: string,
): string {
  if (kind === 'min' || kind === 'max') return sql;
  if (kind === 'sum') return `CAST(sum(CAST(${argument} AS ${type}) * ${weight}) ${filter} AS ${type})`;
  const counted = argument ? `CASE WHEN (${argument}) IS NOT NULL THEN ${weight} END` : weight;
  return `CAST(coalesce(sum(${counted}) ${filter}, 0) AS BIGINT)`;
}

/** Merges a column of partial states. */
export function mergeSql({ kind, type }: State & { readonly type: string }, column: string): string {
  if (kind === 'count') return `CAST(coalesce(sum(${column}), 0) AS BIGINT)`;
  return kind === 'sum' ? `CAST(sum(${column}) AS ${type})` : `${kind}(${column})`;
}
