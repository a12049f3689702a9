import type { ReasonCode } from '../base/reasons.ts';
import { positionsOf } from '../indexes/lookup/assignment.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import type { OpenIndex, UnusedIndex } from '../indexes/lookup/open-indexes.ts';
import type { Segment } from '../indexes/storage/catalog.ts';

/**
 * The indexes that were found beside a lake, but whose segments answer for none of its files. `readings` stand for the
 * scan's reader options.
 */
export function unassignedIndexes(
  segments: readonly Segment[],
  readings: readonly string[],
  lake: IndexedLake,
): UnusedIndex[] {
  const assigned = new Set(lake.groups.map(({ segment }) => segment?.id));
  const isCovered = lake.stale.length === 0;
  const whyUnassigned = (segment: Segment): ReasonCode | undefined => {
    const listsFile = (): boolean =>
      segment.files.path.some((_, file) => positionsOf(lake.listing, segment, file).length > 0);
    // An index of other files in the same folder is no index of these.
    if (isCovered && !listsFile()) return undefined;
    if (!readings.includes(segment.reading)) return 'other-options';
    return isCovered ? 'overlapping-index' : 'stale-index';
  };
  return segments.flatMap((segment) => {
    const code = assigned.has(segment.id) ? undefined : whyUnassigned(segment);
    return code ? segment.indexes.map((index) => ({ index, code })) : [];
  });
}

/** The indexes that the option `only` leaves out. */
export function leftOutIndexes(usable: readonly OpenIndex[], allowed: readonly OpenIndex[]): UnusedIndex[] {
  return usable
    .filter((index) => !allowed.includes(index))
    .flatMap(({ members }) => members.map(({ index }) => ({ index, code: 'index-left-out' })));
}
