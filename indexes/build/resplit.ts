import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Pattern } from '../../lake/paths/pattern.ts';
import { FileOutOfReach } from '../../lake/stores/byte-ranges.ts';
import { premisesOf, recordedSplits } from '../lookup/splits.ts';
import type { FileSplits } from '../storage/format.ts';
import type { Job } from './job.ts';
import type { SegmentGroup } from './merge-plan.ts';
import { liveFiles } from './reread.ts';
import { unchangedSinceRead } from './segments.ts';
import { proveSplits, wantsSplits } from './splitting.ts';

/**
 * A segment's splits, after proving those that it lacks: an earlier release built it, or the lake's columns or DuckDB's
 * version have changed since. Its entries stay, since their ids count each file's rows in order. Nothing if it lacks none.
 */
export async function completedSplits(
  group: SegmentGroup,
  patterns: readonly Pattern[],
  job: Job,
): Promise<FileSplits[] | undefined> {
  const { segment } = group;
  const { lake, settings } = job;
  if (!segment.orderedRows) return undefined;
  const lacking = liveFiles(group, lake).filter(
    ({ position, number }) =>
      wantsSplits(position, job) && recordedSplits(segment, number)?.premises !== premisesOf(lake, position, settings),
  );
  if (lacking.length === 0) return undefined;
  const positions = lacking.map(({ position }) => position);
  const proven = await proveSplits(positions, job).catch((error: unknown) => {
    if (!(error instanceof FileOutOfReach)) throw error;
  });
  const added = (await unchangedSinceRead(lacking, patterns, job)).flatMap(({ position, number }) => {
    const splits = proven?.get(position);
    if (!splits) return [];
    const hasSameRows = sum(splits.rows, (rows) => rows) === at(segment.files.rows, number);
    return { ...splits, ...(hasSameRows ? {} : { bytes: [], rows: [] }), file: number };
  });
  const renewed = new Set(added.map(({ file }) => file));
  const kept = segment.splits?.filter(({ file }) => !renewed.has(file)) ?? [];
  return added.length > 0 ? [...kept, ...added].sort((a, b) => a.file - b.file) : undefined;
}
