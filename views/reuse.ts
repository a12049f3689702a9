// The cost model of "Incremental View Maintenance over Array Data": a query with another shape is the view, plus
// the pairs that only the query's shape holds, minus those that only the view's holds.
import { isDeepStrictEqual } from 'node:util';
import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { keyColumn, stateColumn } from './aggregates.ts';
import type { ViewQuery } from './bind.ts';
import { probeOf } from './join/probe.ts';
import type { Join } from './join/shape.ts';
import { type Factor, listShape, type Offset, type Shape, shapeSql, volumeOf } from './join/shape.ts';
import { finalSql, mergedSql, statesSql } from './pairs.ts';
import { pointsOf } from './snapshot.ts';
import type { Descriptor } from './store/descriptor.ts';

/** The pairs of one join that lie in `shape` and meet `condition`, to be added to the view or taken from it. */
interface Piece {
  readonly join: number;
  readonly sign: 1 | -1;
  readonly shape: Shape;
  readonly condition?: string;
}

export interface Reuse {
  readonly pieces: readonly Piece[];
  /** For each of the query's keys and states, the view's column that holds it. */
  readonly keys: readonly number[];
  readonly states: readonly number[];
  readonly costs: { readonly view: number; readonly scratch: number };
}

const MAX_LISTED = 4096;
/**
 * Costs are counted in rows handled. Merging one stored row into a hash table takes about as long as this many lookups.
 */
const MERGE = 3;

/** How a view can answer a query, and at what cost; or nothing if it cannot. */
export function planReuse(query: ViewQuery, view: ViewQuery, stored: Descriptor): Reuse | undefined {
  if (query.signature !== view.signature) return undefined;
  const keys = query.keys.map((key) => view.keys.findIndex(({ canonical }) => canonical === key.canonical));
  const states = query.states.map((state) => view.states.findIndex(({ canonical }) => canonical === state.canonical));
  if ([...keys, ...states].includes(-1)) return undefined;

  const differing = [...query.joins.keys()].filter(
    (join) => !isDeepStrictEqual(at(query.joins, join).shape, at(view.joins, join).shape),
  );
  const [join, another] = differing;
  if (another !== undefined) return undefined;
  const pieces = join === undefined ? [] : piecesOf(join, at(query.joins, join), at(view.joins, join).shape);
  if (!pieces) return undefined;
  // Pairs can be subtracted only from counts and exact sums. MIN and MAX cannot be undone, and subtracting large terms
  // from a floating-point sum does not bring back the small ones that were rounded away.
  const subtracts = query.states.every(({ kind, type }) => kind === 'count' || (kind === 'sum' && type !== 'DOUBLE'));
  if (!subtracts && pieces.some(({ sign }) => sign < 0)) return undefined;

  const points = view.tables.map(({ array }) => pointsOf(stored, array));
  const rows = sum(stored.parts, (part) => part.rows);
  const changed = at(view.joins, join ?? 0).shape;
  // The view's own pairs tell how many neighbours a unit of volume holds.
  const density = sum(stored.pairs, Number) / (volumeOf(changed) || probeOf(changed).volume || 1);
  const joinCost = (shape: Shape): number => {
    const { offsets, volume } = probeOf(shape);
    return sum(points, Number) + at(points, 0) * offsets.length + density * (volume + volumeOf(shape));
  };
  const scratch = joinCost(at(query.joins, join ?? 0).shape) + rows * MERGE;
  const merges = pieces.length > 0 || view.regroups || keys.length < view.keys.length ? pieces.length + 1 : 0;
  const fromView = rows + sum(pieces, ({ shape }) => joinCost(shape)) + rows * MERGE * merges;
  return { pieces, keys, states, costs: { view: Math.round(fromView), scratch: Math.round(scratch) } };
}

function piecesOf(join: number, { shape: wanted, left, right }: Join, held: Shape): Piece[] | undefined {
  const units = ({ metrics }: Shape): unknown => metrics.map(({ kind, scale }) => [kind, scale]);
  if (!isDeepStrictEqual(units(wanted), units(held))) return undefined;
  const [wantedList, heldList] = [wanted, held].map((shape) => listShape(shape, MAX_LISTED));
  if (wantedList && heldList) {
    const only = (sign: 1 | -1, these: Offset[], those: Offset[]): Piece[] => {
      const others = new Set(those.map(String));
      const offsets = these.filter((offset) => !others.has(String(offset)));
      const factors: Factor[] = [{ kind: 'offsets', dimensions: [...wanted.metrics.keys()], offsets }];
      return offsets.length > 0 ? [{ join, sign, shape: { ...wanted, factors } }] : [];
    };
    return [...only(1, wantedList, heldList), ...only(-1, heldList, wantedList)];
  }
  const only = (sign: 1 | -1, these: Shape, those: Shape): Piece[] =>
    outside(these, those).map((shape) => ({ join, sign, shape, condition: `NOT (${shapeSql(those, left, right)})` }));
  return [...only(1, wanted, held), ...only(-1, held, wanted)];
}

/**
 * Gives disjoint shapes that together cover what `shape` holds and `other` does not. They may cover more, but the less
 * they cover, the cheaper the join.
 */
function outside(shape: Shape, other: Shape): Shape[] {
  const split = ({ factors }: Shape): unknown => factors.map(({ dimensions }) => dimensions);
  if (!isDeepStrictEqual(split(shape), split(other))) return [shape];
  const isWithin = (own: Factor, theirs: Factor): boolean => {
    if (own.kind === 'range' && theirs.kind === 'range') return theirs.low <= own.low && own.high <= theirs.high;
    if (own.kind === 'ball' && theirs.kind === 'ball') return own.power === theirs.power && own.bound <= theirs.bound;
    return isDeepStrictEqual(own, theirs);
  };
  const [place, another] = [...shape.factors.keys()].filter(
    (own) => !isWithin(at(shape.factors, own), at(other.factors, own)),
  );
  if (place === undefined) return [];
  const [own, theirs] = [at(shape.factors, place), at(other.factors, place)];
  if (another !== undefined || own.kind !== 'range' || theirs.kind !== 'range' || theirs.low >= theirs.high)
    return [shape];
  const slabs = [
    ...(own.low < theirs.low ? [{ ...own, high: Math.min(own.high, theirs.low) }] : []),
    ...(own.high > theirs.high ? [{ ...own, low: Math.max(own.low, theirs.high) }] : []),
  ];
  return slabs.map((slab) => ({ ...shape, factors: shape.factors.with(place, slab) }));
}

/** The query's answer from the view's partial rows, `stored`, and its own tables. */
export function reuseSql(
  query: ViewQuery,
  view: ViewQuery,
  reuse: Reuse,
  stored: string,
  tables: readonly string[],
): string {
  const columns = [
    ...reuse.keys.map((key, place) => `${keyColumn(key)} AS ${keyColumn(place)}`),
    ...reuse.states.map((state, place) => `${stateColumn(state)} AS ${stateColumn(place)}`),
  ];
  const fromView = `SELECT ${columns.join(', ')} FROM (${stored})`;
  const differences = reuse.pieces.map(({ join, sign, shape, condition }) => {
    const joins = query.joins.with(join, { ...at(query.joins, join), shape });
    const states = query.states.map((state) => (sign > 0 ? state : { ...state, sql: `-(${state.sql})` }));
    return statesSql({ ...query, joins, states }, tables, { condition });
  });
  const isMerged = differences.length === 0 && !view.regroups && query.keys.length === view.keys.length;
  // A group whose pairs have all been subtracted must not appear in the answer.
  const having = query.keys.length > 0 ? ` HAVING sum(${stateColumn(0)}) > 0` : '';
  const merged = isMerged ? fromView : mergedSql(query, [fromView, ...differences], false) + having;
  return `${finalSql(query, query.items, merged)} ${query.tail}`;
}

/** Whether answering from the view is expected to cost less than the join itself. */
export function paysOff({ costs }: Reuse): boolean {
  return costs.view < costs.scratch;
}
