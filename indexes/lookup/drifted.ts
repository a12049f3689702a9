import { at } from '../../base/errors.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import type { Condition } from '../keys/conditions.ts';
import { driftKeys } from '../keys/drift.ts';
import { keySet } from '../keys/key-set.ts';
import type { Probe } from '../kinds/kind.ts';
import type { OpenIndex } from './open-indexes.ts';

/** The entries to read for a condition on the type that a scan has, in an index that was built with another. */
export async function driftedProbe(condition: Condition, index: OpenIndex): Promise<Probe | undefined> {
  const { kind, tuning, subject, members } = index;
  if (!kind.serves.includes('equality')) return undefined;
  const stored = codecFor(at(members, 0).index.type) as Codec;
  const keys = driftKeys(condition.keys, subject.codec, stored);
  const probe = await kind.probe({ keys, test: undefined, needles: async () => ({ all: [] }) }, stored, tuning);
  // Whatever the keys are, this rules out the files in which the column is all NULL.
  return probe ?? (keys.nulls ? undefined : { keys: keySet([{}], true) });
}
