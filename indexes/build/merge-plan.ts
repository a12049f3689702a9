import { groupBy, sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { mergeKeyOf } from '../../lake/reading/facts.ts';
import type { FileGroup } from '../lookup/assignment.ts';
import type { Segment } from '../storage/catalog.ts';
import { MAX_SEGMENT_ROWS, shapeOfIndex } from '../storage/format.ts';
import { MAX_FILES, rowLimit } from './batches.ts';
import type { Job } from './job.ts';

export type SegmentGroup = FileGroup & { readonly segment: Segment };

/**
 * A segment absorbs the smaller ones once it is less than this many times their size. So sizes form tiers: few segments
 * exist at a time, and an entry is rewritten only a few times for each tier that it passes.
 */
const SIZE_RATIO = 6;
/** Below this, merging takes no longer than a build's fixed costs. */
const TINY_ROWS = 30_000;
const MAX_DEAD_SHARE = 0.3;
/** A descriptor lists its files, and is read in one piece. */
const MAX_RUN_FILES = 200_000;

/** Which segments to rewrite as one: those of a like size, and one with many files that are gone, or with any in a purge. */
export function planMerges(
  groups: readonly SegmentGroup[],
  job: Pick<Job, 'definition' | 'limits' | 'purges'>,
): SegmentGroup[][] {
  return [...groupBy(groups, shapeOf).values()].flatMap((family) => {
    // A segment's materialized rows are chosen in memory, so such a segment stays as small as a built one.
    const [maxRows, maxFiles] =
      job.definition.materialize > 0
        ? [rowLimit(at(family, 0).segment.indexes, job.limits), MAX_FILES]
        : [MAX_SEGMENT_ROWS, MAX_RUN_FILES];
    const bins: SegmentGroup[][] = [];
    for (const group of family.toSorted((a, b) => a.rows - b.rows)) {
      const bin = bins.at(-1) ?? [];
      const [rows, files] = [sum(bin, (member) => member.rows), sum(bin, (member) => member.files)];
      const isNear = group.rows <= Math.max(TINY_ROWS, SIZE_RATIO * rows);
      const fits = rows + group.rows <= maxRows && files + group.files <= maxFiles;
      if (bin.length > 0 && bin.length < job.limits.mergedSegments && isNear && fits) bin.push(group);
      else bins.push([group]);
    }
    // In the order of their files, which keeps the rows of one partition or one stretch of time together.
    const placeOf = ({ positions }: SegmentGroup): number => positions.find(({ length }) => length > 0)?.[0] ?? 0;
    return bins
      .filter((bin) => bin.length > 1 || bin.some(job.purges ? hasDeadFiles : isWasteful))
      .map((bin) => bin.toSorted((a, b) => placeOf(a) - placeOf(b)));
  });
}

/** Only segments that were read alike, and that have the same indexes, can be merged. */
function shapeOf({ segment }: SegmentGroup): string {
  return JSON.stringify([mergeKeyOf(segment), segment.physicalRows, segment.indexes.map(shapeOfIndex)]);
}

function hasDeadFiles({ positions }: SegmentGroup): boolean {
  return positions.some(({ length }) => length === 0);
}

function isWasteful({ rows, rowStarts }: SegmentGroup): boolean {
  return rows < (1 - MAX_DEAD_SHARE) * at(rowStarts, rowStarts.length - 1);
}
