import type { DuckDBValue } from '@duckdb/node-api';
import type { Expr } from './ast.ts';
import type { Functions } from './catalog.ts';
import type { Clause } from './cnf.ts';
import { call, contains, hasField, integerOf, isOp, literal, op, raw, rewrite, stringOf } from './expr.ts';
import { toSql } from './print.ts';

/** A statement in a transaction sees the transaction's start, which may be some minutes ago. */
const WINDOW = [raw("INTERVAL '-5 minutes'"), raw("INTERVAL '1 minute'")];
const ORDERED =
  /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT|DOUBLE|DECIMAL\(\d+,\d+\)|DATE|TIMESTAMP( WITH TIME ZONE)?)$/;

export interface Pinned {
  /** Absent if the clause cannot do without the clock. */
  readonly clause?: Clause;
  /** SQL for what must hold when the statement runs. */
  readonly guards: readonly string[];
}

export function readsClock(expr: Expr, functions: Functions): boolean {
  return contains(expr, (part) => part.kind === 'call' && functions.classOf(part.name) === 'clock');
}

/**
 * A lookup runs before its statement, so it cannot know the statement's `now()`. Each constant that depends on the
 * clock is replaced by the bounds that it keeps for a few minutes, and the statement itself checks that it is within.
 */
export async function pinClock(
  clause: Clause,
  functions: Functions,
  ask: (sql: string) => Promise<DuckDBValue[][]>,
): Promise<Pinned> {
  const isTimed = (part: Expr): boolean => !hasField(part) && readsClock(part, functions);
  const guards: string[] = [];
  const atoms: Expr[] = [];
  for (const atom of clause) {
    const timed: Expr[] = [];
    rewrite(atom, (part) => (isTimed(part) && timed.push(part) ? part : undefined));
    const values = new Map<Expr, Expr>();
    for (const constant of timed) {
      const bounds = await boundsOf(constant, functions, ask);
      const side = bounds?.isFixed ? 'low' : safeBound(atom, constant);
      if (!bounds || !side) return { guards: [] };
      values.set(constant, bounds[side]);
      guards.push(...bounds.guards);
    }
    atoms.push(rewrite(atom, (part) => values.get(part)));
  }
  return { clause: atoms, guards };
}

/** The bound that makes an inequality hold for more rows. */
function safeBound(atom: Expr, constant: Expr): 'low' | 'high' | undefined {
  if (isOp(atom, 'some') && atom.args[0]) return safeBound(atom.args[0], constant);
  const position = atom.args.indexOf(constant);
  if (position < 0) return undefined;
  if (isOp(atom, 'between')) return position === 0 ? undefined : position === 1 ? 'low' : 'high';
  if (!isOp(atom, '<', '<=', '>', '>=')) return undefined;
  return isOp(atom, '>', '>=') === (position === 1) ? 'low' : 'high';
}

async function boundsOf(
  constant: Expr,
  functions: Functions,
  ask: (sql: string) => Promise<DuckDBValue[][]>,
): Promise<{ low: Expr; high: Expr; isFixed: boolean; guards: string[] } | undefined> {
  // A guard becomes part of the user's statement, where no parameter can be added.
  const written = rewrite(constant, (part) => {
    const [integer, text] = part.kind === 'bound' ? [integerOf(part), stringOf(part)] : [];
    return integer !== undefined
      ? literal('integer', String(integer))
      : text === undefined
        ? undefined
        : literal('string', text);
  });
  if (contains(written, (part) => part.kind === 'bound' || isOp(part, 'any'))) return undefined;
  const isInstant = (part: Expr): boolean =>
    part.kind === 'call' && functions.classOf(part.name) === 'clock' && !/^(today|current_date)$/.test(part.name);
  const shifted = WINDOW.map((shift) =>
    toSql(rewrite(written, (part) => (isInstant(part) ? call('+', part, shift) : undefined))),
  );
  // An expression may fail at a shifted time, in any way. It then has no bounds, which only keeps more files.
  const [row] = await ask(
    `SELECT typeof(a), CAST(least(a, b) AS VARCHAR), CAST(greatest(a, b) AS VARCHAR) FROM (SELECT ${shifted[0]} AS a, ${shifted[1]} AS b)`,
  ).catch(() => []);
  const [type, from, to] = row ?? [];
  if (typeof type !== 'string' || typeof from !== 'string' || typeof to !== 'string') return undefined;
  if (!ORDERED.test(type) && !(from === to && /^(VARCHAR|BOOLEAN)$/.test(type))) return undefined;
  const cast = (expr: Expr, as: string): Expr => ({ kind: 'cast', type: as, try: false, args: [expr] });
  const [low, high] = [cast(literal('string', from), type), cast(literal('string', to), type)];
  const checks = [op('between', written, low, high)];
  // Compared with a zoned column, a local time is cast, and that cast jumps back where the clocks go forward.
  if (type === 'TIMESTAMP' && from !== to)
    checks.push(op('between', ...[written, low, high].map((expr) => cast(expr, 'TIMESTAMPTZ'))));
  return { low, high, isFixed: from === to, guards: checks.map((check) => toSql(check)) };
}
