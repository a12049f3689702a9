import { sum } from '../base/collections.ts';
import { KINDS } from '../indexes/kinds/index.ts';
import type { Measurements, PossibleIndex } from './measure.ts';
import type { HeldIndex, TimeModel } from './time-model.ts';
import type { LakeWorkload, ReadColumn } from './workload.ts';

/** A copy of values is large, so it must halve the time that is left, and save this much of an average query. */
const MIN_SHARE_SAVED = 0.5;
const MIN_MS_SAVED = 5;
/** Typical sizes of a stored value. */
const BYTES = { text: 12, other: 3 };

export interface Inclusion {
  /** Its `bytes` are those of the whole index. */
  readonly index: PossibleIndex & { readonly include: readonly string[] };
  readonly gainMs: number;
}

/** The one index that would gain most by including the columns which its queries read, if any gains enough. */
export function bestInclusion(
  { scans }: LakeWorkload,
  { candidates, selectivities, rows }: Measurements,
  held: readonly HeldIndex[],
  model: TimeModel,
): Inclusion | undefined {
  const beforeMs = model.logMs(held);
  const inclusions = candidates
    .filter(({ kind }) => KINDS[kind].mayInclude)
    .flatMap((key): Inclusion[] => {
      const served = scans.filter((_, scan) => selectivities[scan]?.some(({ column }) => column === key.column));
      const read = new Map(served.flatMap(({ reads = [] }) => reads.map((one) => [one.column, one] as const)));
      read.delete(key.column);
      const had = held.find(({ column, kind }) => column === key.column && kind === key.kind)?.include ?? [];
      const include = [...new Set([...had, ...read.keys()])];
      const bytes = key.bytes + rows * sum(include, (column) => bytesOf(read.get(column)));
      const index = { ...key, include, bytes };
      return include.length > had.length ? [{ index, gainMs: beforeMs - model.logMs([...held, index]) }] : [];
    });
  const [best] = inclusions.sort((a, b) => b.gainMs - a.gainMs);
  return best && best.gainMs >= Math.max(MIN_SHARE_SAVED * beforeMs, MIN_MS_SAVED * model.queries) ? best : undefined;
}

function bytesOf(column: ReadColumn | undefined): number {
  return BYTES[column?.codec.stored === 'VARCHAR' ? 'text' : 'other'];
}
