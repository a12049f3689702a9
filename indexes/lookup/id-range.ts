import { firstAtLeast } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Covered, Numbering } from '../../planner/coverage.ts';
import type { Kind } from '../kinds/kind.ts';
import type { IdRange } from './fences.ts';

/**
 * The ids, of rows or of files as the entries have them, between which lies all that is still covered. It is `none` if
 * nothing is covered, and undefined if everything is.
 */
export function idRangeOf(
  { files, rows }: Covered,
  { rowStarts }: Numbering,
  entry: Kind['entry'],
): IdRange | 'none' | undefined {
  if (files?.size === 0 || rows?.size === 0) return 'none';
  const fileOf = (row: number): number => firstAtLeast(rowStarts, row + 1) - 1;
  const ranges: IdRange[] = [];
  if (rows) {
    const [first, last] = [rows.minimum(), rows.maximum()];
    ranges.push(entry === 'row' ? [first, last] : [fileOf(first), fileOf(last)]);
  }
  if (files) {
    const [first, last] = [files.minimum(), Math.min(files.maximum(), rowStarts.length - 2)];
    if (first > last) return 'none';
    ranges.push(entry === 'row' ? [at(rowStarts, first), at(rowStarts, last + 1) - 1] : [first, last]);
  }
  if (ranges.length === 0) return undefined;
  const [first, last] = [Math.max(...ranges.map(([low]) => low)), Math.min(...ranges.map(([, high]) => high))];
  return first <= last ? [first, last] : 'none';
}
