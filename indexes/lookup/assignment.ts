import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import { giveWay } from '../../base/turns.ts';
import { fileCost } from '../../estimators/cost.ts';
import type { LakeFile, Listing } from '../../lake/listing/listing.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import { joinPath } from '../../lake/paths/pattern.ts';
import type { Group } from '../../planner/plan.ts';
import type { Column, DataType } from '../../sql/ast.ts';
import { EACH, listOf } from '../../sql/element-fields.ts';
import type { Format } from '../../sql/reader.ts';
import type { Segment } from '../storage/catalog.ts';
import type { FileSplits } from '../storage/format.ts';
import { NOWHERE, type Placement, placeFiles } from './placement.ts';

export { identityOf } from './placement.ts';

/** A segment's files as a listing has them now, or the files that no segment covers. */
export interface FileGroup extends Group {
  readonly segment: Segment | undefined;
  /** For each of the group's files, its positions in the listing. */
  readonly positions: readonly (readonly number[])[];
}

/** Which segment answers for each file of a listing. */
export interface Assignment {
  readonly listing: Listing;
  /** All that hold for the way in which the lake is read, also those that cover no file as it is now. */
  readonly segments: readonly Segment[];
  /** The last one has no segment. */
  readonly groups: readonly FileGroup[];
  /** For each position, its group and its number there. */
  readonly groupOf: Int32Array;
  readonly fileOf: Int32Array;
  readonly stale: readonly number[];
}

const positionsByKey = new WeakMap<Listing, Map<string, number[]>>();

/** The positions at which a listing has a segment's file, changed or not. */
export function positionsOf(listing: Listing, segment: Segment, file: number): readonly number[] {
  let positions = positionsByKey.get(listing);
  if (!positions) {
    positions = new Map();
    for (let position = 0; position < listing.files.length; position++) {
      const { key } = listing.files[position] as LakeFile;
      if (!positions.get(key)?.push(position)) positions.set(key, [position]);
    }
    positionsByKey.set(listing, positions);
  }
  return positions.get(joinPath(segment.home.base, at(segment.files.path, file))) ?? NOWHERE;
}

/** Gives each file to the first segment that covers it as it is now. */
export async function assignFiles(
  listing: Listing,
  segments: readonly Segment[],
  format: Format,
  placements: readonly Placement[] = placeFiles(listing, segments),
): Promise<Assignment> {
  const groupOf = new Int32Array(listing.files.length).fill(-1);
  const fileOf = new Int32Array(listing.files.length);
  const groups: FileGroup[] = [];
  const addGroup = (segment: Segment | undefined, positions: Placement): void => {
    const rowStarts = new Uint32Array(positions.length + 1);
    let [files, bytes, rows, rowGroups] = [0, 0, 0, 0];
    let first: LakeFile | undefined;
    for (let file = 0; file < positions.length; file++) {
      const found = positions[file] as readonly number[];
      const own = segment?.files.rows[file] ?? 0;
      rowStarts[file + 1] = (rowStarts[file] as number) + own;
      for (let time = 0; time < found.length; time++) {
        const position = found[time] as number;
        groupOf[position] = groups.length;
        fileOf[position] = file;
        first ??= listing.files[position];
        files++;
        bytes += segment?.files.size[file] ?? at(listing.files, position).size;
        rows += own;
        rowGroups += (segment?.physicalRows && segment.files.rowGroups[file]) || 1;
      }
    }
    if (segment && files === 0) return;
    const moreSplits = sum(
      segment?.splits ?? [],
      ({ file, bytes: sizes }) => at(positions, file).length * Math.max(0, sizes.length - 1),
    );
    const cost = fileCost({ format, remote: isRemote(first?.path ?? '') }, bytes / Math.max(1, files));
    const timesListed = (file: number): number => positions[file]?.length ?? 0;
    groups.push({
      segment,
      positions,
      rowStarts,
      files,
      rows,
      rowGroups: rowGroups + moreSplits,
      hasSplits: moreSplits > 0,
      openCost: cost.open,
      readCost: cost.read,
      timesListed,
    });
  };
  const isTaken = (found: readonly number[]): boolean => found.length > 0 && groupOf[found[0] as number] !== -1;
  for (const [number, placement] of placements.entries()) {
    await giveWay();
    const overlaps = groups.length > 0 && placement.some(isTaken);
    addGroup(at(segments, number), overlaps ? placement.map((found) => (isTaken(found) ? NOWHERE : found)) : placement);
  }
  const stale: number[] = [];
  for (let position = groupOf.indexOf(-1); position >= 0; position = groupOf.indexOf(-1, position + 1))
    stale.push(position);
  addGroup(
    undefined,
    stale.map((position) => [position]),
  );
  return { listing, segments, groups, groupOf, fileOf, stale };
}

/** A stale file that a segment had with splits when it was shorter. It may have changed in any way since. */
export interface GrownFile {
  readonly position: number;
  readonly segment: Segment;
  /** Its number in the segment. */
  readonly file: number;
  readonly splits: FileSplits;
}

/** By position. Where several segments had a file, the one that had the most of it counts. */
export function grownIn({ listing, segments, stale, groups, groupOf }: Assignment): Map<number, GrownFile> {
  const found = new Map<number, GrownFile>();
  for (const segment of stale.length > 0 ? segments : []) {
    for (const splits of segment.splits?.filter(({ bytes }) => bytes.length > 0) ?? []) {
      const { file } = splits;
      const size = at(segment.files.size, file);
      for (const position of positionsOf(listing, segment, file)) {
        const rival = found.get(position);
        const least = rival ? at(rival.segment.files.size, rival.file) : 0;
        if (groupOf[position] === groups.length - 1 && size > least && size < at(listing.files, position).size)
          found.set(position, { position, segment, file, splits });
      }
    }
  }
  return found;
}

/** The type at a path: `absent` if a column or struct member is missing, and `other` if a parent is no struct. */
export function typeAt(columns: readonly Column[], path: readonly string[]): DataType | 'absent' | 'other' {
  let type: DataType = { sql: '', members: columns };
  for (const name of path) {
    if (name === EACH && type.element) {
      type = type.element;
      continue;
    }
    if (name === EACH || !type.members) return 'other';
    const found = type.members.find((column) => foldName(column.name) === foldName(name));
    if (!found) return 'absent';
    type = found.type;
  }
  return path.includes(EACH) ? listOf(type) : type;
}
