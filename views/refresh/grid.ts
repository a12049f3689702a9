import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { doubleSql } from '../join/metric.ts';
import type { Range } from '../join/shape.ts';
import type { ArrayLayout } from '../layout.ts';

/** A range of positions on each axis. */
export type Box = readonly Range[];

/** Widths are powers of two, so that SQL and JavaScript divide exactly alike. `origin` counts in chunks. */
export type Grid = readonly { readonly origin: number; readonly width: number }[];

/**
 * The number of chunks on an axis. It is small enough for three axes to fit in one double exactly. The first and last
 * chunk extend to infinity.
 */
const SIDE = 2 ** 17;
const MIDDLE = SIDE / 2;
/** A margin for rounding errors in positions. It is far larger than they are, and far smaller than any useful reach. */
const PADDING = 1e-12;

function cellOf({ origin, width }: Grid[number], position: number): number {
  return Math.min(Math.max(Math.floor(position / width) - origin + MIDDLE, 0), SIDE - 1);
}

export function cellsOf(grid: Grid, chunk: number): number[] {
  return grid.map((_, axis) => Math.floor(chunk / SIDE ** axis) % SIDE);
}

/** The number of a point's chunk. On an axis that the array is not tied to, all its points are in cell 0. */
export function chunkSql(grid: Grid, { positions }: ArrayLayout): string {
  const terms = grid.flatMap(({ origin, width }, axis) => {
    const cell = `floor(${positions[axis]} / ${doubleSql(width)}) - ${doubleSql(origin)} + ${MIDDLE}`;
    return positions[axis] ? [`least(greatest(${cell}, 0), ${SIDE - 1}) * ${SIDE ** axis}`] : [];
  });
  return `CAST(${terms.join(' + ') || 0} AS BIGINT)`;
}

/** A point with no finite position has no neighbours, and no chunk. */
export function placedSql({ positions }: ArrayLayout): string {
  return positions.flatMap((position) => (position ? [`isfinite(${position})`] : [])).join(' AND ') || 'true';
}

export function boxOf(grid: Grid, { positions }: ArrayLayout, chunk: number): Box {
  return cellsOf(grid, chunk).map((cell, axis) => {
    if (!positions[axis]) return [-Infinity, Infinity];
    const { origin, width } = at(grid, axis);
    const low = (cell - MIDDLE + origin) * width;
    // Division can underflow, so a tiny negative position may count as 0.
    const pad = (Math.abs(low) + width) * PADDING;
    return [cell === 0 ? -Infinity : low - pad, cell === SIDE - 1 ? Infinity : low + width + pad];
  });
}

/**
 * Widens a box to all that is within `reach` of it. With `sign` -1, it gives all from which the box is within reach.
 */
export function spread(box: Box, reach: readonly Range[], sign: 1 | -1): Box {
  return box.map(([low, high], axis) => {
    const [near, far] = at(reach, axis);
    const [down, up] = sign > 0 ? [near, far] : [-far, -near];
    return [
      low + down - (Math.abs(low) + Math.abs(down)) * PADDING,
      high + up + (Math.abs(high) + Math.abs(up)) * PADDING,
    ];
  });
}

export function hull(boxes: readonly Box[]): Box | undefined {
  const widen = (a: Box, b: Box): Box =>
    a.map(([low, high], axis) => [Math.min(low, at(b, axis)[0]), Math.max(high, at(b, axis)[1])]);
  return boxes.length === 0 ? undefined : boxes.reduce(widen);
}

export function overlap(a: Box, b: Box): Box | undefined {
  const both = a.map(([low, high], axis): Range => [Math.max(low, at(b, axis)[0]), Math.min(high, at(b, axis)[1])]);
  return both.every(([low, high]) => low <= high) ? both : undefined;
}

/** Those of `chunks` in which the array can have a point inside the box. */
export function chunksIn(
  grid: Grid,
  { positions }: ArrayLayout,
  box: Box,
  chunks: ReadonlyMap<number, unknown>,
): number[] {
  const ranges = box.map(
    ([low, high], axis): Range =>
      positions[axis] ? [cellOf(at(grid, axis), low), cellOf(at(grid, axis), high)] : [0, 0],
  );
  if (ranges.reduce((cells, [low, high]) => cells * (high - low + 1), 1) > chunks.size) {
    const inside = (cell: number, axis: number): boolean => at(ranges, axis)[0] <= cell && cell <= at(ranges, axis)[1];
    return [...chunks.keys()].filter((chunk) => cellsOf(grid, chunk).every(inside));
  }
  let found = [0];
  for (const [axis, [low, high]] of ranges.entries()) {
    found = found.flatMap((chunk) =>
      Array.from({ length: high - low + 1 }, (_, step) => chunk + (low + step) * SIDE ** axis),
    );
  }
  return found.filter((chunk) => chunks.has(chunk));
}

export interface SamplePoint {
  readonly file: string;
  readonly position: readonly number[];
}

/**
 * Halves the chunks until a typical point shares its chunk with at most `share` of all points. Files to come
 * probably look like those there are, so the axis to halve is the one on which a chunk spans the most files.
 * No chunk is narrower than the reach, so that its neighbours are few.
 */
export function chooseGrid(sample: readonly SamplePoint[], reaches: readonly number[], share: number): Grid {
  const files = [...groupBy(sample, ({ file }) => file).values()];
  const axes = reaches.map((reach, axis) => {
    const values = (points: readonly SamplePoint[]): number[] => points.map(({ position }) => at(position, axis));
    const middle = quantile(values(sample), 0.5);
    const extent = extentOf(values(sample));
    const fileExtent = quantile(
      files.filter(({ length }) => length > 1).map((points) => extentOf(values(points))),
      0.5,
    );
    const widest = Math.max(2 * extent, 16 * reach, Math.abs(middle) * 2 ** -20) || 1;
    const width = 2 ** Math.min(Math.max(Math.ceil(Math.log2(widest)), -900), 1000);
    // An axis is not halved if that would leave the grid no room to grow, or if all points have the same position on
    // it.
    const finest = extent === 0 ? width : Math.max(reach, extent / 1024, Math.abs(middle) * 2 ** -40, 2 ** -900);
    return { middle, finest, fileExtent: Math.max(fileExtent, finest), width };
  });
  const gridNow = (): Grid => axes.map(({ middle, width }) => ({ origin: Math.floor(middle / width), width }));
  for (;;) {
    const grid = gridNow();
    const chunks = sample.map(({ position }) =>
      grid.reduce((chunk, own, axis) => chunk + cellOf(own, at(position, axis)) * SIDE ** axis, 0),
    );
    const counts = new Map<number, number>();
    for (const chunk of chunks) counts.set(chunk, (counts.get(chunk) ?? 0) + 1);
    if (
      quantile(
        chunks.map((chunk) => counts.get(chunk) ?? 0),
        0.5,
      ) <= Math.max(1, share * sample.length)
    )
      return grid;
    const splittable = axes.filter(({ width, finest }) => width >= 2 * finest);
    const [widest] = splittable.sort((a, b) => b.width / b.fileExtent - a.width / a.fileExtent);
    if (!widest) return grid;
    widest.width /= 2;
  }
}

function quantile(values: readonly number[], share: number): number {
  return Float64Array.from(values).sort()[Math.floor(share * values.length)] ?? 0;
}

/** The spread of the values without the farthest 1% at each end, so that an outlier does not stretch the grid. */
function extentOf(values: readonly number[]): number {
  return Math.min(quantile(values, 0.99) - quantile(values, 0.01), Number.MAX_VALUE / 4);
}
