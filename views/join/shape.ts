import { at } from '../../base/errors.ts';
import { isExact, literalSql, type Metric } from './metric.ts';

/** A constraint on some dimensions of an offset, in coordinate units. A ball holds the sums up to `bound`. */
export type Factor = { readonly dimensions: readonly number[] } & (
  | { readonly kind: 'range'; readonly low: number; readonly high: number }
  | { readonly kind: 'ball'; readonly power: 1 | 2; readonly bound: number }
  | { readonly kind: 'offsets'; readonly offsets: readonly Offset[] }
);

export type Offset = readonly number[];
export type Range = readonly [low: number, high: number];

/** The offsets from a point to its neighbours: the product of its factors, which take the dimensions in order. */
export interface Shape {
  readonly metrics: readonly Metric[];
  readonly factors: readonly Factor[];
}

function factorBounds(shape: Shape, factor: Factor): Range[] {
  return factor.dimensions.map((dimension, place) => {
    if (factor.kind === 'range') return [factor.low, factor.high];
    if (factor.kind === 'offsets') {
      const steps = factor.offsets.map((offset) => at(offset, place));
      return [Math.min(...steps), Math.max(...steps)];
    }
    const radius = factor.power === 1 ? factor.bound : Math.sqrt(factor.bound);
    const reach = isExact(at(shape.metrics, dimension)) ? Math.floor(radius) : radius;
    return [-reach, reach];
  });
}

/** The smallest box around the shape. */
export function boundsOf(shape: Shape): Range[] {
  return shape.factors.flatMap((factor) => factorBounds(shape, factor));
}

/** The offsets from a neighbour back to the point. */
export function mirrored(shape: Shape): Shape {
  const factors = shape.factors.map((factor): Factor => {
    if (factor.kind === 'range') return { ...factor, low: -factor.high, high: -factor.low };
    if (factor.kind === 'ball') return factor;
    return { ...factor, offsets: factor.offsets.map((offset) => offset.map((step) => -step)) };
  });
  return { ...shape, factors };
}

/** Every way to take one offset from each list, joined end to end. */
export function product(lists: readonly (readonly Offset[])[]): Offset[] {
  return lists.reduce<Offset[]>((all, list) => all.flatMap((head) => list.map((tail) => [...head, ...tail])), [[]]);
}

export function steps(low: number, high: number): Offset[] {
  return Array.from({ length: Math.max(0, high - low + 1) }, (_, step) => [low + step]);
}

/**
 * Lists a factor's offsets. That needs exact dimensions, and a factor that is a list already or has at most `limit`
 * offsets.
 */
export function listFactor(shape: Shape, factor: Factor, limit: number): readonly Offset[] | undefined {
  if (!factor.dimensions.every((dimension) => isExact(at(shape.metrics, dimension)))) return undefined;
  if (factor.kind === 'offsets') return factor.offsets;
  if (factor.kind === 'range') return factor.high - factor.low < limit ? steps(factor.low, factor.high) : undefined;
  const size = (offset: Offset): number => offset.reduce((total, step) => total + Math.abs(step) ** factor.power, 0);
  let offsets: Offset[] = [[]];
  for (const [low, high] of factorBounds(shape, factor)) {
    if (high - low >= limit) return undefined;
    offsets = product([offsets, steps(low, high)]).filter((offset) => size(offset) <= factor.bound);
    if (offsets.length > limit) return undefined;
  }
  return offsets;
}

export function listShape(shape: Shape, limit: number): Offset[] | undefined {
  let offsets: Offset[] = [[]];
  for (const factor of shape.factors) {
    const list = listFactor(shape, factor, limit);
    if (!list || offsets.length * list.length > limit) return undefined;
    offsets = product([offsets, list]);
  }
  return offsets;
}

/** About how many offsets the shape holds, or its volume in real dimensions. */
export function volumeOf(shape: Shape): number {
  const volumes = shape.factors.map((factor) => {
    const listed = listFactor(shape, factor, 1024);
    if (listed) return listed.length;
    if (factor.kind === 'offsets') return 0;
    const box = factorBounds(shape, factor).reduce((volume, [low, high]) => volume * (high - low), 1);
    return factor.kind === 'ball' ? box * ballShare(factor.power, factor.dimensions.length) : box;
  });
  return volumes.reduce((all, volume) => all * volume, 1);
}

/** The volume of a ball, as a share of the smallest box around it. */
function ballShare(power: 1 | 2, dimensions: number): number {
  if (dimensions <= 1) return 1;
  if (power === 1) return ballShare(1, dimensions - 1) / dimensions;
  return (ballShare(2, dimensions - 2) * Math.PI) / (2 * dimensions);
}

/** Whether the offset from one point to another, given by their coordinates, meets the factor. */
export function factorSql(shape: Shape, factor: Factor, from: readonly string[], to: readonly string[]): string {
  const metric = (place: number): Metric => at(shape.metrics, at(factor.dimensions, place));
  const gaps = factor.dimensions.map((dimension) => `(${at(to, dimension)} - ${at(from, dimension)})`);
  if (factor.kind === 'range') {
    return `${gaps[0]} BETWEEN ${literalSql(metric(0), factor.low)} AND ${literalSql(metric(0), factor.high)}`;
  }
  if (factor.kind === 'offsets') {
    const equals = (offset: Offset): string =>
      offset.map((step, place) => `${gaps[place]} = ${literalSql(metric(place), step)}`).join(' AND ');
    return `(${factor.offsets.map(equals).join(' OR ') || 'false'})`;
  }
  // Squares of long reaches, such as hours in microseconds, overflow 64 bits.
  const wide = isExact(metric(0)) && factor.bound > 2 ** 48;
  const terms = gaps.map((gap) =>
    factor.power === 1 ? `abs${gap}` : `${wide ? `CAST(${gap} AS HUGEINT)` : gap} * ${gap}`,
  );
  return `${terms.join(' + ')} <= ${literalSql(metric(0), factor.bound)}`;
}

export function shapeSql(shape: Shape, from: readonly string[], to: readonly string[]): string {
  return shape.factors.map((factor) => factorSql(shape, factor, from, to)).join(' AND ');
}

/** A shape between two tables of a query, with their coordinates as SQL. */
export interface Join {
  /** The earlier table that the left coordinates read. Join `k` brings in table `k + 1`, with the right ones. */
  readonly parent: number;
  readonly shape: Shape;
  readonly left: readonly string[];
  readonly right: readonly string[];
}
