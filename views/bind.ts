import { at } from '../base/errors.ts';
import { foldName, quoteName } from '../base/quote.ts';
import { causeOf } from '../duckdb/failures.ts';
import { isWord } from '../sql/tokens.ts';
import { Aggregates, isAggregate, keyColumn, type State, stateColumn } from './aggregates.ts';
import { bindShape, dimensionsSql } from './join/bind-shape.ts';
import { coordinatesOf } from './join/rewrite.ts';
import type { Join } from './join/shape.ts';
import { type Layout, layoutOf } from './layout.ts';
import { type Column, columnsOfSelect, type OnConnection, runOn } from './run.ts';
import type { Sources } from './source.ts';
import { emptyTable } from './source.ts';
import { errorAt } from './syntax/cursor.ts';
import { canonical, isColumn, nameOf, type Phrase, qualifierAt, spelling, textOf, unwrapped } from './syntax/phrase.ts';
import type { ItemSyntax, QuerySyntax } from './syntax/query.ts';

export interface Output extends Column {
  /** The expression, as SQL over the key and state columns. */
  readonly sql: string;
}

/** A view's query with its types known. */
export interface ViewQuery extends Layout {
  /** The tables' aliases, quoted for SQL. */
  readonly aliases: readonly string[];
  readonly joins: readonly Join[];
  readonly where: string | undefined;
  readonly keys: readonly { readonly sql: string; readonly canonical: string; readonly type: string }[];
  readonly states: readonly (State & { readonly type: string })[];
  /** The view's columns: the keys, then the other items. */
  readonly outputs: readonly Output[];
  /** The select list alone, which is what a plain SELECT returns. */
  readonly items: readonly Output[];
  readonly having: string | undefined;
  /** A plain SELECT's ORDER BY and LIMIT, over the key and state columns. */
  readonly tail: string;
  /** Two queries aggregate the same pairs if they have the same signature and the same shapes. */
  readonly signature: string;
}

/** Lets DuckDB check the query and give its types, over empty tables with the sources' columns. */
export async function bindQuery(
  syntax: QuerySyntax,
  sources: Sources,
  schemas: readonly (readonly Column[])[],
  on: OnConnection,
  tail: Phrase = [],
): Promise<ViewQuery> {
  const { sql } = syntax;
  const names = syntax.tables.map(({ alias }) => alias);
  const twice = names.findIndex((name, table) => names.indexOf(name) !== table);
  if (twice >= 0) throw errorAt(sql, syntax.joins[twice - 1]?.table.at(-1), `two tables are called ${names[twice]}`);
  const aliases = names.map(quoteName);
  const from = aliases
    .map((alias, table) => `${emptyTable(at(schemas, at(sources.ofTable, table)))} AS ${alias}`)
    .join(', ');
  const check = (select: string, near: Phrase | undefined, hint = ''): Promise<Column[]> =>
    columnsOfSelect(on, select).catch((error: unknown) =>
      Promise.reject(errorAt(sql, near?.[0], hint + causeOf(error).trim())),
    );

  const joins: Join[] = [];
  for (const [place, join] of syntax.joins.entries()) {
    const columns = await check(`SELECT ${dimensionsSql(join)} FROM ${from}`, join.dimensions[0]?.left);
    const shape = await bindShape(
      sql,
      join,
      columns.map(({ type }) => type),
      runOn(on),
    );
    joins.push({ parent: parentOf(syntax, place), shape, ...coordinatesOf(join, shape) });
  }

  const sourceColumns = new Set(schemas.flat().map(({ name }) => foldName(name)));
  const keyPhrases = keysOf(syntax, sourceColumns);
  const keyOf = (phrase: Phrase): number =>
    keyPhrases.findIndex((key) => canonical(key, names) === canonical(phrase, names));
  const aggregates = new Aggregates(sql, names, keyPhrases);
  const itemSql = syntax.items.map(({ expression }) => aggregates.rewrite(unwrapped(expression)));
  const having = syntax.having && aggregates.rewrite(syntax.having);
  const tailSql = aggregates.rewrite(tail);

  const where = syntax.where && textOf(syntax.where);
  if (where) await check(`SELECT 1 FROM ${from} WHERE ${where}`, syntax.where);
  const keyList = keyPhrases.map(textOf);
  if (keyList.length > 0) await check(`SELECT 1 FROM ${from} GROUP BY ${keyList.join(', ')}`, syntax.groupBy[0]);
  const grouped = (list: readonly string[]): string =>
    `SELECT ${list.join(', ')} FROM ${from} GROUP BY ${keyList.join(', ') || '()'}`;
  const firstItem = syntax.items[0]?.expression;
  const written = syntax.items.map(
    ({ expression, alias }) => textOf(expression) + (alias ? ` AS ${quoteName(alias)}` : ''),
  );
  const described = await check(grouped(written), firstItem);
  if (described.length !== written.length) throw errorAt(sql, firstItem?.[0], 'an array view must list its aggregates');
  const unsupported = 'an array view keeps COUNT, MIN and MAX, and the SUM and AVG of numbers: ';
  const stored = await check(
    grouped([...keyList, ...aggregates.states.map((state) => state.sql)]),
    firstItem,
    unsupported,
  );
  const keys = keyPhrases.map((key, place) => ({
    sql: textOf(key),
    canonical: canonical(key, names),
    type: at(stored, place).type,
  }));
  const states = aggregates.states.map((state, place) => ({ ...state, type: at(stored, keys.length + place).type }));

  const items = itemSql.map((text, place) => ({ ...at(described, place), sql: text }));
  const listed = keys.map((_, key) => syntax.items.findIndex(({ expression }) => keyOf(expression) === key));
  const outputs = [
    ...keys.map(
      ({ type }, key) => items[at(listed, key)] ?? { name: keyName(at(keyPhrases, key)), type, sql: keyColumn(key) },
    ),
    ...items.filter((_, place) => !listed.includes(place)),
  ];
  const merged = emptyTable([
    ...keys.map(({ type }, key) => ({ name: keyColumn(key), type })),
    ...states.map(({ type }, state) => ({ name: stateColumn(state), type })),
  ]);
  // This check rejects the aggregates that a view cannot keep: such a call either fails to bind here, or is refused in
  // GROUP BY.
  const final = `SELECT ${outputsSql(outputs)} FROM ${merged} WHERE ${having ?? 'true'}`;
  await check(`${final} GROUP BY ${outputs.map((_, place) => place + 1).join(', ')}`, firstItem, unsupported);

  const dimensions = syntax.joins.map((join) =>
    join.dimensions.map(({ left, right }) => [left, right].map((side) => canonical(side, names))),
  );
  const signature = JSON.stringify([sources, dimensions, canonical(syntax.where ?? [], names)]);
  const layout = layoutOf(syntax, sources, schemas, joins, keyPhrases);
  return { ...layout, aliases, joins, where, keys, states, outputs, items, having, tail: tailSql, signature };
}

export function outputsSql(outputs: readonly Output[]): string {
  return outputs.map(({ sql, type, name }) => `CAST(${sql} AS ${type}) AS ${quoteName(name)}`).join(', ');
}

function keyName(key: Phrase): string {
  return isColumn(key) ? spelling(at(key, key.length - 1)) : textOf(key);
}

/** The GROUP BY expressions, with ALL, positions and aliases looked up in the select list. */
function keysOf({ groupBy, items, tables }: QuerySyntax, columns: ReadonlySet<string>): Phrase[] {
  const itemOf = ([token, more]: Phrase): ItemSyntax | undefined => {
    if (!token || more) return undefined;
    if (token.kind === 'number') return items[Number(token.text) - 1];
    const name = nameOf(token) ?? '';
    return columns.has(name) ? undefined : items.find(({ alias }) => alias !== undefined && foldName(alias) === name);
  };
  const keys =
    groupBy.length === 1 && groupBy[0]?.length === 1 && isWord(groupBy[0][0], 'all')
      ? items.map(({ expression }) => expression).filter((item) => !item.some((_, index) => isAggregate(item, index)))
      : groupBy.map((key) => itemOf(key)?.expression ?? key);
  const names = tables.map(({ alias }) => alias);
  return [...new Map(keys.map((key) => [canonical(key, names), unwrapped(key)])).values()];
}

/**
 * Finds the earlier table that a join is tied to. Each side of a join must read one table, because a point's chunk is
 * worked out from its own row.
 */
function parentOf({ sql, tables, joins }: QuerySyntax, place: number): number {
  const names = tables.map(({ alias }) => alias);
  const read = (side: 'left' | 'right'): number[] => {
    const phrase = at(joins, place).dimensions.flatMap((pair) => pair[side]);
    return [...new Set(phrase.map((_, index) => names.indexOf(qualifierAt(phrase, index) ?? '')))].filter(
      (table) => table >= 0,
    );
  };
  const [parent = place, ...others] = read('left');
  if (others.length > 0 || parent > place || read('right').length > 1) {
    throw errorAt(
      sql,
      at(joins, place).dimensions[0]?.left[0],
      'in an array view, ON must pair the joined table with one earlier table',
    );
  }
  return parent;
}
