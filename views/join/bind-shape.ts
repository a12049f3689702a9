import { DuckDBDecimalValue, DuckDBIntervalValue, type DuckDBValue } from '@duckdb/node-api';
import { at, type LakeskipError } from '../../base/errors.ts';
import { causeOf } from '../../duckdb/failures.ts';
import type { RunSql } from '../run.ts';
import { errorAt } from '../syntax/cursor.ts';
import type { FactorSyntax, JoinSyntax } from '../syntax/join.ts';
import { type Phrase, textOf } from '../syntax/phrase.ts';
import { commonMetric, isExact, isTime, type Metric, metricOf, unitsOf } from './metric.ts';
import type { Factor, Shape } from './shape.ts';

/** A longer reach is refused, because adding it to a coordinate could overflow. */
const MAX_EXACT_REACH = 2 ** 60;
const MAX_REAL_REACH = 1e150;

/** The select list whose types `bindShape` takes: each dimension's left side, then its right. */
export function dimensionsSql(join: JoinSyntax): string {
  return join.dimensions.flatMap(({ left, right }) => [textOf(left), textOf(right)]).join(', ');
}

/** Evaluates a shape's constants, and puts them in the units of its dimensions. */
export async function bindShape(sql: string, join: JoinSyntax, types: readonly string[], run: RunSql): Promise<Shape> {
  const constants = await evaluate(sql, join.factors, run);
  const metrics = join.dimensions.map((_, dimension) => dimensionMetric(sql, join, types, dimension));
  const factors: Factor[] = [];
  let next = 0;
  for (const [syntax, count] of arities(sql, join)) {
    const dimensions = Array.from({ length: count }, () => next++);
    const amount = (phrase: Phrase, dimension: number): number =>
      toUnits(constants.get(phrase) ?? null, at(metrics, dimension), (message) => errorAt(sql, phrase[0], message));
    const reach = (phrase: Phrase, dimension: number): number => {
      const value = amount(phrase, dimension);
      if (value < 0) throw errorAt(sql, phrase[0], 'a reach cannot be negative');
      return value;
    };
    const range = (dimension: number, low: number, high: number): Factor =>
      isExact(at(metrics, dimension))
        ? { kind: 'range', dimensions: [dimension], low: plainZero(Math.ceil(low)), high: plainZero(Math.floor(high)) }
        : { kind: 'range', dimensions: [dimension], low: plainZero(low), high: plainZero(high) };

    if (syntax.kind === 'box') {
      for (const [place, { low, high }] of syntax.reaches.entries()) {
        const dimension = at(dimensions, place);
        const last = low ? amount(high, dimension) : reach(high, dimension);
        const first = low ? amount(low, dimension) : -last;
        if (first > last) throw errorAt(sql, low?.[0], 'this range starts after its end');
        factors.push(range(dimension, first, last));
      }
    } else if (syntax.kind === 'offsets') {
      const offsets = syntax.offsets.map((offset) =>
        offset.map((phrase, place) => {
          const step = amount(phrase, at(dimensions, place));
          if (Number.isInteger(step) || !isExact(at(metrics, at(dimensions, place)))) return step;
          throw errorAt(sql, phrase[0], 'no two values of this dimension differ by this offset');
        }),
      );
      factors.push({ kind: 'offsets', dimensions, offsets: [...new Map(offsets.map((o) => [String(o), o])).values()] });
    } else if (syntax.kind === 'linf') {
      for (const d of dimensions) factors.push(range(d, -reach(syntax.radius, d), reach(syntax.radius, d)));
    } else {
      const own = dimensions.map((dimension) => at(metrics, dimension));
      if (new Set(own.map(isTime)).size > 1) {
        throw errorAt(sql, syntax.token, 'a distance cannot mix times and numbers; write L2(1) * BOX(INTERVAL 1 HOUR)');
      }
      const metric = own.reduce(commonMetric);
      for (const dimension of dimensions) metrics[dimension] = metric;
      const radius = reach(syntax.radius, at(dimensions, 0));
      const power = syntax.kind === 'l1' ? 1 : 2;
      const bound = power === 1 ? radius : radius * radius;
      factors.push({ kind: 'ball', dimensions, power, bound: isExact(metric) ? Math.floor(bound) : bound });
    }
  }
  return { metrics, factors };
}

function dimensionMetric(sql: string, join: JoinSyntax, types: readonly string[], dimension: number): Metric {
  const { left, right } = at(join.dimensions, dimension);
  const pair = types.slice(2 * dimension, 2 * dimension + 2);
  const metrics = [left, right].map((side, place) => {
    const metric = metricOf(at(pair, place));
    if (metric) return metric;
    throw errorAt(sql, side[0], `a dimension must be a number or a time, but ${textOf(side)} is ${pair[place]}`);
  });
  const family = (type: string, place: number): string =>
    type === 'TIME' || type.endsWith('ZONE') ? type : String(isTime(at(metrics, place)));
  if (new Set(pair.map(family)).size > 1) {
    throw errorAt(sql, left[0], `${pair.join(' and ')} have no common distance; cast one side`);
  }
  return metrics.reduce(commonMetric);
}

/** How many dimensions each factor takes. The one norm that a shape may have takes those that the others leave. */
function arities(sql: string, { factors, dimensions }: JoinSyntax): [FactorSyntax, number][] {
  const counts = factors.map((factor) => {
    if (factor.kind === 'box') return factor.reaches.length;
    if (factor.kind !== 'offsets') return 0;
    const { length } = at(factor.offsets, 0);
    const odd = factor.offsets.find((offset) => offset.length !== length);
    if (odd) throw errorAt(sql, odd[0]?.[0], `each offset needs ${length} values, like the first`);
    return length;
  });
  const norms = factors.filter((_, place) => counts[place] === 0);
  if (norms.length > 1) throw errorAt(sql, norms[1]?.token, 'a shape can have only one of L1, L2 and LINF');
  const fixed = counts.reduce((total, count) => total + count);
  const left = dimensions.length - fixed;
  if (norms.length === 0 ? left !== 0 : left < 1) {
    const message = `ON pairs ${dimensions.length} dimensions, but the shape has ${fixed + norms.length}`;
    throw errorAt(sql, factors[0]?.token, message);
  }
  return factors.map((factor, place) => [factor, counts[place] || left]);
}

async function evaluate(sql: string, factors: readonly FactorSyntax[], run: RunSql): Promise<Map<Phrase, DuckDBValue>> {
  const phrases = factors.flatMap((factor): readonly Phrase[] => {
    if (factor.kind === 'box') return factor.reaches.flatMap(({ low, high }) => (low ? [low, high] : [high]));
    return factor.kind === 'offsets' ? factor.offsets.flat() : [factor.radius];
  });
  try {
    const [row = []] = await run(`SELECT ${phrases.map((phrase) => `(${textOf(phrase)})`).join(', ')}`);
    return new Map(phrases.map((phrase, place) => [phrase, row[place] ?? null]));
  } catch (error) {
    throw errorAt(sql, factors[0]?.token, `a shape takes constants: ${causeOf(error)}`);
  }
}

function toUnits(value: DuckDBValue, metric: Metric, fail: (message: string) => LakeskipError): number {
  let units: number;
  if (value instanceof DuckDBIntervalValue) {
    if (!isTime(metric)) throw fail('this dimension is a number, so its reach cannot be an interval');
    if (value.months !== 0) throw fail('months and years have no fixed length; give the reach in days');
    const micros = value.days * 86_400e6 + Number(value.micros);
    units = metric.kind === 'days' ? micros / 86_400e6 : micros * (unitsOf(metric) / 1e6);
  } else {
    const numeric = typeof value === 'number' || typeof value === 'bigint' || value instanceof DuckDBDecimalValue;
    if (!numeric) throw fail(`a reach must be a number or an interval, not ${value === null ? 'NULL' : `'${value}'`}`);
    units = Number(String(value));
    if (isTime(metric) && metric.kind !== 'days' && units !== 0) {
      throw fail('this dimension is a time, so its reach must be an interval, such as INTERVAL 1 HOUR');
    }
    // In floating point, 0.29 * 100 is just below 29, so the product is rounded to 15 digits.
    if (metric.scale > 0) units = Number((units * unitsOf(metric)).toPrecision(15));
  }
  if (!(Math.abs(units) <= (isExact(metric) ? MAX_EXACT_REACH : MAX_REAL_REACH))) throw fail('this reach is too large');
  return plainZero(units);
}

/** Turns -0 into 0. `isDeepStrictEqual` tells them apart, and `BOX(0)` must be the same shape as `BOX(0 TO 0)`. */
function plainZero(value: number): number {
  return value === 0 ? 0 : value;
}
