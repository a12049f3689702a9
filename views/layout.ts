import { at } from '../base/errors.ts';
import { foldName, quoteName } from '../base/quote.ts';
import { tokenize } from '../sql/tokens.ts';
import { isTime, positionSql, unitsOf } from './join/metric.ts';
import type { Join } from './join/shape.ts';
import { boundsOf, type Range } from './join/shape.ts';
import type { Column } from './run.ts';
import type { Sources } from './source.ts';
import { canonical, nameOf, type Phrase, textOf } from './syntax/phrase.ts';
import type { QuerySyntax } from './syntax/query.ts';

/** A source as the chunk grid sees it. Both sides of a self join are one array, and share their work. */
export interface ArrayLayout {
  readonly source: number;
  /** The quoted alias that `positions` use. */
  readonly alias: string;
  /** A point's position on each axis; none where no chain of joins ties this array to the axis. */
  readonly positions: readonly (string | undefined)[];
  /** The columns that the query may read. */
  readonly columns: readonly Column[];
}

/** How the tables of a query lie on one grid. The first table is the anchor: a pair belongs to its anchor's chunk. */
export interface Layout {
  readonly arrays: readonly ArrayLayout[];
  /** For each table, its array, and how far from the anchor its point of a pair can be on each axis. */
  readonly tables: readonly { readonly array: number; readonly reach: readonly Range[] }[];
  /** Whether one group can have rows in several chunks, which a reader must then merge. */
  readonly regroups: boolean;
}

const MAX_AXES = 3;
/**
 * A position in seconds loses what is finer than a microsecond, so the reach of a nanosecond time is widened by this.
 */
const TIME_ROUNDING = 2e-6;

interface Axis {
  readonly phrase: Phrase;
  readonly position: string;
  readonly reach: Range;
}

export function layoutOf(
  syntax: QuerySyntax,
  sources: Sources,
  schemas: readonly (readonly Column[])[],
  joins: readonly Join[],
  keys: readonly Phrase[],
): Layout {
  const names = syntax.tables.map(({ alias }) => alias);
  const same = (a: Phrase, b: Phrase): boolean => canonical(a, names) === canonical(b, names);
  // Batches tend to be narrow in time, so times come first when there are too many dimensions.
  const anchor = (joins[0]?.shape.metrics ?? [])
    .map((metric, dimension) => ({ metric, phrase: at(at(syntax.joins, 0).dimensions, dimension).left }))
    .sort((a, b) => Number(isTime(b.metric)) - Number(isTime(a.metric)))
    .slice(0, MAX_AXES)
    .map(({ metric, phrase }): Axis => ({ phrase, position: positionSql(metric, textOf(phrase)), reach: [0, 0] }));

  const axes: (Axis | undefined)[][] = [anchor];
  for (const [place, { parent, shape }] of joins.entries()) {
    const { dimensions } = at(syntax.joins, place);
    const follow = (axis: Axis | undefined): Axis | undefined => {
      const dimension = axis ? dimensions.findIndex(({ left }) => same(left, axis.phrase)) : -1;
      if (!axis || dimension < 0) return undefined;
      const [metric, phrase] = [at(shape.metrics, dimension), at(dimensions, dimension).right];
      const ends = at(boundsOf(shape), dimension).map((end) => end / unitsOf(metric));
      const slack = metric.kind === 'nanos' ? TIME_ROUNDING : 0;
      const reach: Range = [axis.reach[0] + Math.min(...ends) - slack, axis.reach[1] + Math.max(...ends) + slack];
      return { phrase, position: positionSql(metric, textOf(phrase)), reach };
    };
    axes.push(at(axes, parent).map(follow));
  }

  const mentioned = new Set(tokenize(syntax.sql).map(nameOf));
  const ids: string[] = [];
  const arrays: ArrayLayout[] = [];
  const tables = axes.map((own, table) => {
    const [source, name] = [at(sources.ofTable, table), at(names, table)];
    const id = JSON.stringify([source, own.map((axis) => axis && canonical(axis.phrase, [name]))]);
    if (!ids.includes(id)) {
      ids.push(id);
      const columns = at(schemas, source).filter((column) => mentioned.has(foldName(column.name)));
      arrays.push({ source, alias: quoteName(name), positions: own.map((axis) => axis?.position), columns });
    }
    return { array: ids.indexOf(id), reach: own.map((axis): Range => axis?.reach ?? [-Infinity, Infinity]) };
  });
  const regroups =
    keys.length === 0 || anchor.length === 0 || !anchor.every(({ phrase }) => keys.some((key) => same(key, phrase)));
  return { arrays, tables, regroups };
}
