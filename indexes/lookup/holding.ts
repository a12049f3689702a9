import type { Settings } from '../../duckdb/engine.ts';
import type { Lake } from '../../lake/lake.ts';
import { areCompatible } from '../../sql/predicate.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import type { Segment } from '../storage/catalog.ts';
import type { StoredIndex } from '../storage/format.ts';
import { isIndexCurrent } from '../storage/validity.ts';
import { typeAt } from './assignment.ts';

/** How an index relates to the values that a scan sees. If they have drifted, they are now converted to this codec's type. */
export type Holding = 'same' | { readonly driftedTo: Codec } | undefined;

/** Nothing if the index says nothing about the values that a scan with these columns and settings sees. */
export function holdingOf(index: StoredIndex, segment: Segment, lake: Lake, settings: Settings): Holding {
  if (!isIndexCurrent(index, segment, settings)) return undefined;
  const types = index.inputs.map((input) =>
    lake.reading.agrees(segment, input) ? typeAt(lake.columns, input.path) : 'other',
  );
  // Under `ignore_errors`, a value that does not fit its type is NULL, so any change of type can change the values.
  const mayConvert = index.isField && !('ignore_errors' in lake.reader.decoding);
  const isSame = index.inputs.every(({ type }, number) => {
    const now = types[number];
    return typeof now === 'object' && (mayConvert ? areCompatible(now.sql, type) : now.sql === type);
  });
  if (isSame) return 'same';
  const [now] = types;
  if (!mayConvert || typeof now !== 'object') return undefined;
  const driftedTo = index.element === (now.element !== undefined) ? codecFor((now.element ?? now).sql) : undefined;
  return driftedTo && { driftedTo };
}
