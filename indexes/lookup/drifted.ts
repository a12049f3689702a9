import { at } from '../../base/errors.ts';
import type { Clause } from '../../sql/cnf.ts';
import { isOp } from '../../sql/expr.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import { type ConditionContext, conditionOf } from '../keys/conditions.ts';
import { driftKeys } from '../keys/drift.ts';
import { intersection, type KeySet, keySet } from '../keys/key-set.ts';
import type { Probe } from '../kinds/kind.ts';
import type { OpenIndex } from './open-indexes.ts';

/**
 * The entries to read for clauses on the type that a scan has, in an index that was built with another. DuckDB 1.5 may
 * apply a filter before the cast: where `v` is INTEGER in the first file and 6.5 in the next, `v > 6 AND v < 7` finds
 * that row. So each clause is carried over by itself, and the gaps that a negation leaves are not trusted.
 */
export async function driftedProbe(
  clauses: readonly Clause[],
  { kind, tuning, subject, members }: OpenIndex,
  context: ConditionContext,
): Promise<Probe | undefined> {
  if (!kind.serves.includes('equality')) return undefined;
  const stored = codecFor(at(members, 0).index.type) as Codec;
  const keysOf = async (clause: Clause): Promise<KeySet> => {
    const { keys } = await conditionOf([clause], subject, context);
    const isNegated = clause.some((atom) => isOp(atom, 'not'));
    return isNegated ? keySet([{}], true, keys.nulls) : driftKeys(keys, subject.codec, stored);
  };
  const keys = (await Promise.all(clauses.map(keysOf))).reduce(intersection);
  const probe = await kind.probe({ keys, test: undefined, needles: async () => ({ all: [] }) }, stored, tuning);
  // Whatever the keys are, this rules out the files in which the column is all NULL.
  return probe ?? (keys.nulls ? undefined : { keys: keySet([{}], true) });
}
