import { at } from '../../base/errors.ts';
import { quoteName } from '../../base/quote.ts';
import type { ViewQuery } from '../bind.ts';
import { doubleSql } from '../join/metric.ts';
import { CHUNK, numbersSql, statesSql, WEIGHT } from '../pairs.ts';
import type { Source } from '../source.ts';
import type { Batch } from './batch.ts';
import { chunkSql, placedSql } from './grid.ts';

/** The names of the tables with an array's added and old points. Each has `CHUNK` and the columns that are read. */
export interface PointTables {
  readonly added?: string | undefined;
  readonly old?: string | undefined;
  /** Whether equal points are one row, with `WEIGHT`. An executor is always given one row for each point. */
  readonly weighted: boolean;
}

/** A batch's points, and the chunks whose old anchor points count as added. */
export interface Points {
  readonly arrays: readonly PointTables[];
  readonly rebuilt: readonly number[];
}

/**
 * The types in which equal values are interchangeable. DOUBLE is not one, since an expression can tell 0.0 from -0.0.
 */
const PLAIN_TYPE = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BOOLEAN|DECIMAL\(.*\)|DATE|TIME|TIMESTAMP[A-Z_ ]*)$/;

/**
 * Each file is read once for the whole batch, however many chunks and tables need it. With `mayWeigh`, points that
 * the query cannot tell apart become one row, so that a crowded cell costs one pair and not the square of its points.
 */
export function stagePoints(
  query: ViewQuery,
  sources: readonly Source[],
  { view, inputs, rebuilt }: Batch,
  mayWeigh: boolean,
): { points: Points; definitions: [name: string, sql: string][] } {
  const definitions: [string, string][] = [];
  const arrays = inputs.map(({ added, old }, place): PointTables => {
    const array = at(query.arrays, place);
    const weighted = mayWeigh && query.joins.length > 0 && array.columns.every(({ type }) => PLAIN_TYPE.test(type));
    const define = (name: string, paths: readonly string[], conditions: readonly string[]): string => {
      const columns = [
        ...array.columns.map((column) => quoteName(column.name)),
        `${chunkSql(view.grid, array)} AS ${CHUNK}`,
      ];
      const from = `${at(sources, array.source).scan(paths)} AS ${array.alias}`;
      const points = `SELECT ${columns.join(', ')} FROM ${from} WHERE ${[placedSql(array), ...conditions].join(' AND ')}`;
      definitions.push([name, weighted ? `SELECT *, count(*) AS ${WEIGHT} FROM (${points}) GROUP BY ALL` : points]);
      return name;
    };
    const inBox = (old?.box ?? []).flatMap((range, axis) =>
      range.flatMap((end, side) =>
        array.positions[axis] && Number.isFinite(end)
          ? [`${array.positions[axis]} ${side ? '<=' : '>='} ${doubleSql(end)}`]
          : [],
      ),
    );
    return {
      weighted,
      added: added.length > 0 ? define(`__added${place}`, added, []) : undefined,
      old:
        old &&
        define(`__old${place}`, old.paths, [...inBox, `${chunkSql(view.grid, array)} IN ${numbersSql(old.chunks)}`]),
    };
  });
  return { points: { arrays, rebuilt }, definitions };
}

export function withSql(definitions: readonly (readonly [string, string])[]): string {
  const ctes = definitions.map(([name, sql]) => `${name} AS MATERIALIZED (${sql})`);
  return ctes.length > 0 ? `WITH ${ctes.join(', ')} ` : '';
}

/** Narrows a difference to some pairs of an anchor's chunk and a chunk of the second table. */
export interface ChunkPairs {
  readonly left: readonly number[];
  readonly right: readonly number[];
}

/**
 * The partial rows of every pair that has an added point. Term `k` has the pairs whose first added point is in
 * table `k`, so that each pair is counted once.
 */
export function differenceTerms(query: ViewQuery, { arrays, rebuilt }: Points, only?: ChunkPairs): string[] {
  const kinds = query.tables.map(({ array }, table) => {
    const { added, old } = at(arrays, array);
    const chunks = only && [only.left, only.right][table];
    const mine = chunks ? `${CHUNK} IN ${numbersSql([...new Set(chunks)])}` : 'true';
    const select = (name: string | undefined, condition = 'true'): string[] =>
      name ? [`SELECT * FROM ${name} WHERE ${mine} AND ${condition}`] : [];
    if (table > 0 || rebuilt.length === 0) return { added: select(added), old: select(old) };
    const again = `${CHUNK} IN ${numbersSql(rebuilt)}`;
    return { added: [...select(added), ...select(old, again)], old: select(old, `NOT ${again}`) };
  });
  const [first, second] = query.aliases;
  const condition = only && second && `(${first}.${CHUNK}, ${second}.${CHUNK}) IN ${numbersSql(only.left, only.right)}`;
  const weighted = [...query.tables.keys()].filter((table) => at(arrays, at(query.tables, table).array).weighted);
  return kinds.flatMap((_, start) => {
    const tables = kinds.map(({ added, old }, table) =>
      table < start ? old : table === start ? added : [...added, ...old],
    );
    if (tables.some(({ length }) => length === 0)) return [];
    const relations = tables.map((selects) => `(${selects.join(' UNION ALL ')})`);
    return [statesSql(query, relations, { start, weighted, condition, byChunk: true })];
  });
}

/** Leaves out the stored rows of the chunks that are computed again. */
export function survivorsSql(stored: string, rebuilt: readonly number[]): string {
  return rebuilt.length === 0 ? stored : `SELECT * FROM (${stored}) WHERE NOT ${CHUNK} IN ${numbersSql(rebuilt)}`;
}
