import { firstAtLeast, sum, toRuns } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Settings } from '../../duckdb/engine.ts';
import type { Lake } from '../../lake/lake.ts';
import { engineOf } from '../../lake/reading/facts.ts';
import type { ByteRange } from '../../lake/stores/byte-ranges.ts';
import { checksum } from '../../lake/stores/sealed.ts';
import { type Covered, forEachFile } from '../../planner/coverage.ts';
import type { Descriptor, FileSplits } from '../storage/format.ts';
import type { FileGroup } from './assignment.ts';

/** A digest of all that the proof of a file's splits rests on, besides the file. Nothing if this lake can use no splits. */
export function premisesOf({ reading, physical }: Lake, position: number, settings: Settings): string | undefined {
  const { pinning, isSeparable } = reading;
  if (!pinning || !isSeparable) return undefined;
  return checksum(JSON.stringify([engineOf(settings), physical, pinning.basisOf(position)]));
}

const byFile = new WeakMap<readonly FileSplits[], ReadonlyMap<number, FileSplits>>();

/** What a segment has recorded about one file's splits. That may be outdated, or say that the file has none. */
export function recordedSplits({ splits }: Pick<Descriptor, 'splits'>, file: number): FileSplits | undefined {
  if (!splits) return undefined;
  const found = byFile.get(splits) ?? new Map(splits.map((some) => [some.file, some]));
  byFile.set(splits, found);
  return found.get(file);
}

/** The splits of a segment's file, if they give the rows that the lake's scan now finds in the bytes that were indexed. */
export function provenSplits(
  segment: Pick<Descriptor, 'splits'>,
  file: number,
  { lake, position, settings }: { readonly lake: Lake; readonly position: number; readonly settings: Settings },
): FileSplits | undefined {
  const splits = recordedSplits(segment, file);
  return splits?.bytes.length && splits.premises === premisesOf(lake, position, settings) ? splits : undefined;
}

/** Where each of some consecutive things starts, and then where the last one ends. */
export function startsOf(sizes: readonly number[], first = 0): number[] {
  const starts = [first];
  for (const [place, size] of sizes.entries()) starts.push(at(starts, place) + size);
  return starts;
}

/** For each file of a group that has splits and covered rows, the numbers of the splits that hold those rows. */
export function coveredSplits(covered: Covered, group: FileGroup): Map<number, number[]> {
  const found = new Map<number, number[]>();
  const { segment, rowStarts } = group;
  if (!segment?.splits) return found;
  forEachFile(covered, group, (file, ids, from, to) => {
    const { rows = [] } = recordedSplits(segment, file) ?? {};
    if (rows.length === 0) return;
    const starts = Float64Array.from(startsOf(rows, at(rowStarts, file)));
    const numbers: number[] = [];
    for (let [place, next] = [from, 0]; place < to; place = firstAtLeast(ids, at(starts, next), place)) {
      next = firstAtLeast(starts, at(ids, place) + 1, next);
      numbers.push(next - 1);
    }
    found.set(file, numbers);
  });
  return found;
}

/** The bytes of some splits, with neighbours joined. If the file has grown to `size`, the last split reaches that far. */
export function rangesOf({ bytes }: Pick<FileSplits, 'bytes'>, numbers: readonly number[], size: number): ByteRange[] {
  const starts = startsOf(bytes).with(-1, size);
  return toRuns(numbers).map(([first, count]) => [at(starts, first), at(starts, first + count)]);
}

export function bytesIn(ranges: readonly ByteRange[]): number {
  return sum(ranges, ([start, end]) => end - start);
}
