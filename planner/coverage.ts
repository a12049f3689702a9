import type { Bitmap, Bitmaps } from '../base/bitmap.ts';
import { firstAtLeast } from '../base/collections.ts';
import { at } from '../base/errors.ts';

/** Something to read in place of a group's files, such as a copy of some rows. The planner only weighs its cost. */
export interface Substitute {
  readonly kind: string;
  /** The expected time to read it, in milliseconds. */
  readonly cost: number;
}

/** What may match in one group of files. Ids are local to the group. */
export interface Covered {
  /** Absent: every file. */
  readonly files?: Bitmap | undefined;
  /** Absent: every row of those files. Rows of other files do not count. */
  readonly rows?: Bitmap | undefined;
  /** It holds every row of the group that may match. */
  readonly substitute?: Substitute | undefined;
}

/**
 * A superset of the rows that may match, by group. This is why skipping is safe: the intersection of two supersets of
 * a conjunction's rows is one too, and so is the union of supersets for each side of an OR. The complement of a
 * superset is not, so there is no complement. `{}` says nothing, and is always right.
 */
export type Coverage = readonly Covered[];

/** How a group numbers its rows: file `f` has the ids from `rowStarts[f]` up to `rowStarts[f + 1]`. */
export interface Numbering {
  readonly rowStarts: Uint32Array;
}

export function intersect(a: Coverage, b: Coverage, bitmaps: Bitmaps): Coverage {
  const both = (x: Bitmap | undefined, y: Bitmap | undefined): Bitmap | undefined =>
    x && y ? bitmaps.and(x, y) : (x ?? y);
  return a.map((left, group) => {
    const right = at(b, group);
    const isCheaper = (right.substitute?.cost ?? Infinity) < (left.substitute?.cost ?? Infinity);
    return {
      files: both(left.files, right.files),
      rows: both(left.rows, right.rows),
      substitute: isCheaper ? right.substitute : left.substitute,
    };
  });
}

export function unite(a: Coverage, b: Coverage, groups: readonly Numbering[], bitmaps: Bitmaps): Coverage {
  return a.map((left, group) => {
    const right = at(b, group);
    if (left.rows && right.rows && !left.files && !right.files) return { rows: bitmaps.or(left.rows, right.rows) };
    const [x, y] = [left, right].map((covered) => filesOf(covered, at(groups, group)));
    return x && y ? { files: bitmaps.or(bitmaps.of(x), bitmaps.of(y)) } : {};
  });
}

/** The covered files in ascending order, or nothing if all are. */
export function filesOf(covered: Covered, numbering: Numbering): number[] | undefined {
  if (!covered.rows) return covered.files && [...covered.files.toUint32Array()];
  const files: number[] = [];
  forEachFile(covered, numbering, (file) => files.push(file));
  return files;
}

/** Visits each file that has covered rows, with their ids. */
export function forEachFile(
  { files, rows }: Covered,
  { rowStarts }: Numbering,
  visit: (file: number, ids: Uint32Array, from: number, to: number) => void,
): void {
  const ids = rows?.toUint32Array() ?? new Uint32Array();
  for (let from = 0, next = 0; from < ids.length; ) {
    next = firstAtLeast(rowStarts, (ids[from] as number) + 1, next);
    if (next === rowStarts.length) return;
    const to = firstAtLeast(ids, rowStarts[next] as number, from);
    if (!files || files.has(next - 1)) visit(next - 1, ids, from, to);
    from = to;
  }
}
