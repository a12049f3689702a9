import { at } from '../../base/errors.ts';
import { doubleSql, isExact, literalSql, type Metric } from './metric.ts';
import { boundsOf, type Factor, factorSql, listFactor, type Offset, product, type Shape, steps } from './shape.ts';

/**
 * Describes a similarity join as a hash join. Each point is repeated once for each of `offsets`, and each copy looks up
 * one bucket. Where a factor has few offsets, a bucket is a single coordinate. Otherwise it is a slab, that is, a range
 * of coordinates, and `residual` removes the points in it that are not neighbours. A neighbour lies in exactly one
 * bucket, so no pair is found twice.
 */
export interface Probe {
  readonly keys: readonly { readonly dimension: number; readonly width?: number }[];
  readonly offsets: readonly Offset[];
  readonly residual: readonly Factor[];
  /** The volume that one point's buckets take up. */
  readonly volume: number;
}

/** Once a point looks up this many buckets, further dimensions are checked by a filter and not by the hash. */
const MAX_BUCKETS = 64;
/**
 * Floating-point slabs are wider than needed by this share. That absorbs rounding errors for slab numbers up to
 * `MAX_SLAB`.
 */
const SLACK = 0.02;
const MAX_SLAB = 2 ** 40;

export function probeOf(shape: Shape): Probe {
  const bounds = boundsOf(shape);
  const keys: Probe['keys'][number][] = [];
  const residual: Factor[] = [];
  let offsets: Offset[] = [[]];
  let volume = 1;
  // Narrower slabs hold fewer points that are not neighbours, but in many dimensions there would be too many to look
  // up.
  const slabs = bounds.length <= 2 ? 3 : 2;
  for (const factor of shape.factors) {
    const listed = listFactor(shape, factor, factor.kind === 'range' ? 3 : 16);
    if (listed && (offsets.length < MAX_BUCKETS || listed.length <= 1)) {
      keys.push(...factor.dimensions.map((dimension) => ({ dimension })));
      offsets = product([offsets, listed]);
      volume *= listed.length;
      continue;
    }
    residual.push(factor);
    for (const dimension of factor.dimensions) {
      const [low, high] = at(bounds, dimension);
      const exact = isExact(at(shape.metrics, dimension));
      const span = Math.max(high - low, exact ? 1 : Math.abs(low) * 1e-9);
      const width = exact ? Math.ceil(span / (slabs - 1)) : (span / (slabs - 1)) * (1 + SLACK);
      volume *= width * slabs;
      if (width === 0) {
        keys.push({ dimension });
        offsets = product([offsets, [[0]]]);
      } else if (offsets.length < MAX_BUCKETS) {
        keys.push({ dimension, width });
        offsets = product([offsets, steps(0, slabs - 1)]);
      }
    }
  }
  return { keys, offsets, residual, volume };
}

function slabSql(metric: Metric, coordinate: string, width: number, shift: number): string {
  if (isExact(metric)) return `(${coordinate} // ${literalSql(metric, width)})`;
  const slab = `floor(${coordinate} / ${doubleSql(width)} - ${doubleSql(shift)})`;
  const bounded = `CAST(least(greatest(${slab}, ${-MAX_SLAB}), ${MAX_SLAB}) AS BIGINT)`;
  return `(CASE WHEN isfinite(${coordinate}) THEN ${bounded} END)`;
}

export interface JoinSql {
  /** The SQL to put between the earlier tables and the joined one. */
  readonly join: string;
  readonly on: string;
  /** The columns that `join` adds. */
  readonly helpers: readonly string[];
}

interface Lookup {
  /** The table of offsets, with its alias. */
  readonly offsets: string;
  readonly helpers: readonly string[];
  /** Each key as the probing side and the probed side compute it. */
  readonly keys: readonly (readonly [string, string])[];
  readonly residual: readonly string[];
}

function lookupOf(shape: Shape, from: readonly string[], to: readonly string[], name: string): Lookup {
  const probe = probeOf(shape);
  const bounds = boundsOf(shape);
  const helpers = probe.keys.map((_, key) => `${name}_${key}`);
  const keys = probe.keys.map(({ dimension, width }, key): [string, string] => {
    const [metric, here, there] = [at(shape.metrics, dimension), at(from, dimension), at(to, dimension)];
    const step = `coalesce(${helpers[key]}, 0)`;
    if (width === undefined) return [`${here} + ${step}`, there];
    const first = slabSql(metric, `(${here} + ${literalSql(metric, at(bounds, dimension)[0])})`, width, SLACK / 2);
    return [`${first} + ${step}`, slabSql(metric, there, width, 0)];
  });
  const isEmpty = probe.offsets.length === 0;
  const rows = (isEmpty ? [helpers.map(() => 0)] : probe.offsets).map(
    (offset) => `(${offset.map((step) => `(${BigInt(step)})::BIGINT`).join(', ')})`,
  );
  return {
    offsets: `(VALUES ${rows.join(', ')}) AS ${name}(${helpers.join(', ')})`,
    helpers,
    keys,
    residual: isEmpty ? ['false'] : probe.residual.map((factor) => factorSql(shape, factor, from, to)),
  };
}

/**
 * Joins the points at coordinates `to` that are neighbours of those at `from`. `name` is free to use.
 * The optimizer may move a CROSS JOIN with the offsets last, and then compares every pair of points. It leaves an
 * outer join where it is, and `coalesce` keeps it from seeing that this one is inner.
 */
export function joinSql(shape: Shape, from: readonly string[], to: readonly string[], name: string): JoinSql {
  const { offsets, helpers, keys, residual } = lookupOf(shape, from, to, name);
  const on = [...keys.map((sides) => sides.join(' = ')), ...residual].join(' AND ');
  return { join: `LEFT JOIN ${offsets} ON true JOIN`, on, helpers };
}

/**
 * The same join where the left side is a single table. Its points are repeated in a subquery, which also lets the
 * optimizer see how many rows that makes.
 */
export function firstJoinSql(
  table: { readonly sql: string; readonly alias: string },
  shape: Shape,
  from: readonly string[],
  to: readonly string[],
  name: string,
): JoinSql {
  const { offsets, helpers, keys, residual } = lookupOf(shape, from, to, name);
  const computed = keys.map(([here], key) => `${here} AS ${helpers[key]}_key`).join(', ');
  const on = [...keys.map(([, there], key) => `${helpers[key]}_key = ${there}`), ...residual].join(' AND ');
  const repeated = `SELECT ${table.alias}.*, ${computed} FROM ${table.sql} AS ${table.alias}, ${offsets}`;
  return { join: `(${repeated}) AS ${table.alias} JOIN`, on, helpers };
}
