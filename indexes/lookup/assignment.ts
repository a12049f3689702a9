import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import { giveWay } from '../../base/turns.ts';
import type { Settings } from '../../duckdb/engine.ts';
import { fileCost } from '../../estimators/cost.ts';
import type { Lake } from '../../lake/lake.ts';
import type { LakeFile, Listing } from '../../lake/listing/listing.ts';
import { type Identity, isRemote, sameIdentity } from '../../lake/paths/identity.ts';
import { joinPath } from '../../lake/paths/pattern.ts';
import type { Group } from '../../planner/plan.ts';
import type { Column, DataType } from '../../sql/ast.ts';
import { EACH, listOf } from '../../sql/element-fields.ts';
import { areCompatible } from '../../sql/predicate.ts';
import type { Format } from '../../sql/reader.ts';
import type { Segment } from '../storage/catalog.ts';
import type { FileTable, StoredIndex } from '../storage/format.ts';
import { isIndexCurrent } from '../storage/validity.ts';

/** A segment's files as a listing has them now, or the files that no segment covers. */
export interface FileGroup extends Group {
  readonly segment: Segment | undefined;
  /** For each of the group's files, its positions in the listing. */
  readonly positions: readonly (readonly number[])[];
}

/** Which segment answers for each file of a listing. */
export interface Assignment {
  readonly listing: Listing;
  /** The last one has no segment. */
  readonly groups: readonly FileGroup[];
  /** For each position, its group and its number there. */
  readonly groupOf: Int32Array;
  readonly fileOf: Int32Array;
  readonly stale: readonly number[];
}

const NOWHERE: readonly number[] = [];
const positionsByKey = new WeakMap<Listing, Map<string, number[]>>();

export function identityOf(files: FileTable, file: number): Identity {
  return {
    size: at(files.size, file),
    modified: at(files.modified, file),
    changed: at(files.changed, file),
    inode: at(files.inode, file),
  };
}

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

/**
 * An object that was known by a HEAD has a time in whole seconds, where a listing may give milliseconds. Its build
 * waited for that second to end, so any time within the second is that of the same object.
 */
function isAsIndexed(file: LakeFile, indexed: Identity): boolean {
  if (sameIdentity(file, indexed)) return true;
  return isRemote(file.path) && sameIdentity({ ...file, modified: Math.floor(file.modified / 1000) * 1000 }, indexed);
}

function copyCostOf({ copies, home }: Segment): number | undefined {
  if (!copies?.blobs) return undefined;
  const { open, read } = fileCost({ format: 'parquet', remote: isRemote(home.folder) }, copies.blobs.rows.size);
  return open + read;
}

/** Gives each file to the first segment that covers it as it is now. */
export async function assignFiles(listing: Listing, segments: readonly Segment[], format: Format): Promise<Assignment> {
  const groupOf = new Int32Array(listing.files.length).fill(-1);
  const fileOf = new Int32Array(listing.files.length);
  const groups: FileGroup[] = [];
  const addGroup = (segment: Segment | undefined, positions: (readonly number[])[]): void => {
    const listed: LakeFile[] = [];
    const rowStarts = new Uint32Array(positions.length + 1);
    let [rows, rowGroups] = [0, 0];
    for (let file = 0; file < positions.length; file++) {
      const found = positions[file] as readonly number[];
      const own = segment?.files.rows[file] ?? 0;
      rowStarts[file + 1] = (rowStarts[file] as number) + own;
      for (const position of found) {
        groupOf[position] = groups.length;
        fileOf[position] = file;
        listed.push(at(listing.files, position));
        rows += own;
        rowGroups += (segment?.physicalRows && segment.files.rowGroups[file]) || 1;
      }
    }
    if (segment && listed.length === 0) return;
    const cost = fileCost(
      { format, remote: isRemote(listed[0]?.path ?? '') },
      sum(listed, ({ size }) => size) / Math.max(1, listed.length),
    );
    const timesListed = (file: number): number => positions[file]?.length ?? 0;
    groups.push({
      segment,
      positions,
      rowStarts,
      files: listed.length,
      rows,
      rowGroups,
      openCost: cost.open,
      readCost: cost.read,
      copyCost: segment && copyCostOf(segment),
      timesListed,
    });
  };
  for (const segment of segments) {
    await giveWay();
    const covers = (file: number, position: number | undefined): boolean =>
      position !== undefined &&
      groupOf[position] === -1 &&
      isAsIndexed(at(listing.files, position), identityOf(segment.files, file));
    addGroup(
      segment,
      segment.files.path.map((_, file) => {
        const positions = positionsOf(listing, segment, file);
        return covers(file, positions[0]) ? positions : NOWHERE;
      }),
    );
  }
  const stale: number[] = [];
  for (let position = groupOf.indexOf(-1); position >= 0; position = groupOf.indexOf(-1, position + 1))
    stale.push(position);
  addGroup(
    undefined,
    stale.map((position) => [position]),
  );
  return { listing, groups, groupOf, fileOf, stale };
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

/** Whether an index holds the values that a scan with these columns and settings sees. */
export function holdsValues(
  index: StoredIndex,
  segment: Segment,
  { columns, reading }: Lake,
  settings: Settings,
): boolean {
  const agrees = ({ path, type }: StoredIndex['inputs'][number]): boolean => {
    const now = typeAt(columns, path);
    if (typeof now === 'string' || !reading.agrees(segment, type)) return false;
    // Where DuckDB casts a file's column, what a filter then matches is its own affair, unless the cast changes no value.
    return index.isField ? areCompatible(now.sql, type) : now.sql === type;
  };
  return index.inputs.every(agrees) && isIndexCurrent(index, segment, settings);
}
