import { at } from '../base/errors.ts';
import { keyColumn, mergeSql, stateColumn, weightedSql } from './aggregates.ts';
import { type Output, outputsSql, type ViewQuery } from './bind.ts';
import { firstJoinSql, joinSql } from './join/probe.ts';
import { mirrored, type Shape } from './join/shape.ts';

/** The column that holds a point's chunk. In a partial row, it holds the chunk of the first table's points. */
export const CHUNK = '__chunk';

/** The column that says how many equal points a row stands for. */
export const WEIGHT = '__weight';

export interface PairsOptions {
  /** The tables that have `WEIGHT`. */
  readonly weighted?: readonly number[];
  /** The table that the joins start from, which should be the smallest: it is the one that is repeated. */
  readonly start?: number;
  readonly condition?: string | undefined;
  /** Whether to keep the anchor's chunks apart. */
  readonly byChunk?: boolean;
}

/** The keys and states of the pairs among some points. `tables` has the SQL that stands for each table. */
export function statesSql(query: ViewQuery, tables: readonly string[], options: PairsOptions = {}): string {
  const { start = 0, weighted = [], condition, byChunk } = options;
  const table = (place: number): string => `${at(tables, place)} AS ${at(query.aliases, place)}`;
  const hops: { table: number; shape: Shape; here: readonly string[]; there: readonly string[] }[] = [];
  for (let child = start; child > 0; child = at(query.joins, child - 1).parent) {
    const { parent, shape, left, right } = at(query.joins, child - 1);
    hops.push({ table: parent, shape: mirrored(shape), here: right, there: left });
  }
  for (const [place, { shape, left, right }] of query.joins.entries()) {
    const isJoined = place + 1 === start || hops.some((hop) => hop.table === place + 1);
    if (!isJoined) hops.push({ table: place + 1, shape, here: left, there: right });
  }
  const first = { sql: at(tables, start), alias: at(query.aliases, start) };
  const joins = hops.map(({ shape, here, there, ...hop }, place) => {
    const name = `__near${place}`;
    const { join, on } =
      place === 0 ? firstJoinSql(first, shape, here, there, name) : joinSql(shape, here, there, name);
    return `${join} ${table(hop.table)} ON ${on}`;
  });
  const from = joins.join(' ') || table(start);
  const weight = weighted.map((place) => `${query.aliases[place]}.${WEIGHT}`).join(' * ');
  const chunk = byChunk ? [`${query.aliases[0]}.${CHUNK}`] : [];
  const columns = [
    ...chunk,
    ...query.keys.map(({ sql }, key) => `${sql} AS ${keyColumn(key)}`),
    ...query.states.map(
      (state, place) => `${weight ? weightedSql(state, weight) : state.sql} AS ${stateColumn(place)}`,
    ),
  ];
  const where = [query.where, condition].flatMap((sql) => (sql ? [`(${sql})`] : [])).join(' AND ') || 'true';
  return `SELECT ${columns.join(', ')} FROM ${from} WHERE ${where} ${groupBySql(chunk.length + query.keys.length)}`;
}

function groupBySql(columns: number): string {
  return `GROUP BY ${Array.from({ length: columns }, (_, place) => place + 1).join(', ') || '()'}`;
}

/** Merges the partial rows of each group, within each chunk or across them. */
export function mergedSql(query: ViewQuery, partials: readonly string[], byChunk: boolean): string {
  const groups = [...(byChunk ? [CHUNK] : []), ...query.keys.map((_, key) => keyColumn(key))];
  const states = query.states.map((state, place) => `${mergeSql(state, stateColumn(place))} AS ${stateColumn(place)}`);
  return `SELECT ${[...groups, ...states].join(', ')} FROM (${partials.join(' UNION ALL ')}) ${groupBySql(groups.length)}`;
}

/** The final columns of merged rows. */
export function finalSql(query: ViewQuery, outputs: readonly Output[], merged: string, more = ''): string {
  return `SELECT ${outputsSql(outputs)}${more} FROM (${merged})${query.having ? ` WHERE ${query.having}` : ''}`;
}

/** Writes lists of numbers as a subquery. DuckDB parses one long string far faster than a literal for each number. */
export function numbersSql(...columns: readonly (readonly number[])[]): string {
  return `(SELECT ${columns.map((numbers) => `unnest(CAST('[${numbers.join(',')}]' AS BIGINT[]))`).join(', ')})`;
}
