import type { Expr } from './ast.ts';
import { integerOf, stringOf } from './expr.ts';

/**
 * The types whose functions are followed. Floats are not among them as inputs, because NaN stays on top under `-x`.
 * A `naive` time has no zone. With one, even the date can go back, where clocks are set back across midnight.
 */
type Domain = 'number' | 'unsigned' | 'naive' | 'zoned';

interface Trend {
  readonly domain: Domain;
  readonly isRising: boolean;
}

function domainOf(type: string): Domain | undefined {
  if (/^(TINYINT|SMALLINT|INTEGER|BIGINT|DECIMAL\((\d|1[0-5]), ?\d+\))$/.test(type)) return 'number';
  if (/^U(TINYINT|SMALLINT|INTEGER|BIGINT)$/.test(type)) return 'unsigned';
  if (/^(DATE|TIMESTAMP(_M?S)?)$/.test(type)) return 'naive';
  return type === 'TIMESTAMP WITH TIME ZONE' ? 'zoned' : undefined;
}

/** Functions of one argument that never fall, with what they give for each domain. */
const RISING: Readonly<Record<string, Partial<Record<Domain, Domain>>>> = {
  floor: { number: 'number' },
  ceil: { number: 'number' },
  ceiling: { number: 'number' },
  round: { number: 'number' },
  trunc: { number: 'number' },
  to_timestamp: { number: 'zoned', unsigned: 'zoned' },
  make_timestamp: { number: 'naive' },
  epoch_ms: { number: 'naive', naive: 'number', zoned: 'number' },
  epoch_us: { naive: 'number', zoned: 'number' },
  epoch: { naive: 'number', zoned: 'number' },
  year: { naive: 'number' },
};

const TRUNCATES = /^(year|quarter|month|week|day|hour|minute|second)$/i;
/** A month is left out: a month after 30 January at noon is later than a month after 31 January at dawn. */
const FIXED_INTERVAL = /^to_(days|hours|minutes|seconds)$/;

/**
 * Whether an expression never falls (`true`) or never rises (`false`) as `input` rises, among the inputs for which it
 * is not NULL. Different inputs may give one result. Nothing if neither is known.
 */
export function isRising(expr: Expr, input: Expr, type: string): boolean | undefined {
  const trendOf = (part: Expr): Trend | undefined => {
    if (part === input) {
      const domain = domainOf(type);
      return domain && { domain, isRising: true };
    }
    const trends = part.args.map(trendOf);
    const position = trends.findIndex(Boolean);
    const trend = trends[position];
    return trend && step(part, position, trend);
  };
  return trendOf(expr)?.isRising;
}

/** The trend of a node, given that of its argument at `position`. Any other argument must be a constant. */
function step(node: Expr, position: number, trend: Trend): Trend | undefined {
  const { domain, isRising: rises } = trend;
  const isNumber = domain === 'number' || domain === 'unsigned';
  if (node.kind === 'cast') {
    const to = node.type === 'DOUBLE' ? 'number' : domainOf(node.type);
    const keepsOrder = isNumber ? to === 'number' || to === 'unsigned' : domain === 'naive' && to === 'naive';
    return to && keepsOrder ? { ...trend, domain: to } : undefined;
  }
  if (node.kind !== 'call' || node.labels || node.args.length > 2) return undefined;
  const { name } = node;
  const other = node.args[1 - position];
  if (!other) {
    // The negation of an unsigned number may wrap around.
    if (name === '-') return domain === 'number' ? { domain, isRising: !rises } : undefined;
    const to = Object.hasOwn(RISING, name) ? RISING[name]?.[domain] : undefined;
    return to && { ...trend, domain: to };
  }
  if (domain === 'naive') {
    const truncates = /^date_?trunc$/.test(name) && position === 1 && TRUNCATES.test(stringOf(other) ?? '');
    const shifts = (name === '+' || (name === '-' && position === 0)) && isFixedInterval(other);
    return truncates || shifts ? trend : undefined;
  }
  const constant = isNumber ? integerOf(other) : undefined;
  if (constant === undefined) return undefined;
  if (name === '+' || name === '-') return { domain, isRising: name === '-' && position === 1 ? !rises : rises };
  const scales = name === '*' || (/^\/\/?$/.test(name) && position === 0);
  return scales && constant !== 0n ? { domain, isRising: constant > 0n === rises } : undefined;
}

/** The parser spells `INTERVAL 2 HOUR` as `to_hours` of a constant within casts and `trunc`. */
function isFixedInterval(expr: Expr): boolean {
  const isConstant = (part: Expr): boolean =>
    part.kind === 'literal' ||
    ((part.kind === 'cast' || (part.kind === 'call' && part.name === 'trunc')) && part.args.every(isConstant));
  return expr.kind === 'call' && FIXED_INTERVAL.test(expr.name) && expr.args.every(isConstant);
}
