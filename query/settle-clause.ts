import type { Bound } from '../duckdb/engine.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import type { Functions } from '../sql/catalog.ts';
import { pinClock, readsClock } from '../sql/clock.ts';
import type { Clause } from '../sql/cnf.ts';
import { hasField, op } from '../sql/expr.ts';
import { toSql } from '../sql/print.ts';

export interface SettledClause {
  /** Absent if the clause is always true. One with no atoms is never true. */
  readonly clause: Clause | undefined;
  /** Tests on the clock that must hold when the statement runs, for the clause to stand for the written one. */
  readonly guards: readonly string[];
}

/** The clause without the clock and without constant atoms. Nothing if it cannot be freed from the clock. */
export async function settleClause(
  written: Clause,
  functions: Functions,
  { engine, lease }: LookupContext,
): Promise<SettledClause | undefined> {
  const ask = (sql: string, parameters: Bound[] = []): ReturnType<typeof engine.rows> =>
    engine.rows(sql, parameters, lease);
  const usesClock = (clause: Clause): boolean => clause.some((atom) => readsClock(atom, functions));
  const { clause, guards } = usesClock(written)
    ? await pinClock(written, functions, ask)
    : { clause: written, guards: [] };
  if (!clause || usesClock(clause)) return undefined;

  const constants = clause.filter((atom) => !hasField(atom));
  if (constants.length === 0) return { clause, guards };
  const parameters: Bound[] = [];
  const test = toSql(op('or', ...constants), parameters);
  // A constant that fails to evaluate is left for the statement itself to fail on.
  const [[holds] = []] = await ask(`SELECT count(*) > 0 WHERE ${test}`, parameters).catch(() => [[true]]);
  return { clause: holds ? undefined : clause.filter(hasField), guards };
}
