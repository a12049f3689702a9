import { at } from '../../base/errors.ts';
import type { LakeFile, Listing } from '../../lake/listing/listing.ts';
import { type Identity, isRemote, sameIdentity } from '../../lake/paths/identity.ts';
import { joinPath } from '../../lake/paths/pattern.ts';
import type { Segment } from '../storage/catalog.ts';
import type { FileTable } from '../storage/format.ts';

// Looking up each of a segment's paths would be most of the time of the first query after a large lake has changed. But
// the next listing has the very same objects for the files that have not, in the same order. So a large segment remembers
// the objects that it was found to cover, and only its other files are looked up.

/** For each of a segment's files, the positions at which a listing has it as it was indexed. */
export type Placement = readonly (readonly number[])[];

/** The covered files that a listing had once each, in its order: the objects, their positions and their numbers. */
interface Sighting {
  readonly files: readonly LakeFile[];
  readonly positions: Int32Array;
  readonly numbers: Int32Array;
  /** By position, a list of only that position. Making these anew would be most of the work. */
  readonly singles: (readonly number[] | undefined)[];
}

export const NOWHERE: readonly number[] = [];
const WORTH_REMEMBERING = 1_000;

const sightings = new WeakMap<Segment, Sighting>();

export function identityOf(files: FileTable, file: number): Identity {
  return {
    size: at(files.size, file),
    modified: at(files.modified, file),
    changed: at(files.changed, file),
    inode: at(files.inode, file),
  };
}

/**
 * An object that was known by a HEAD has a time in whole seconds, where a listing may give milliseconds. Its build
 * waited for that second to end, so any time within the second is that of the same object.
 */
export function isAsIndexed(file: LakeFile, indexed: Identity): boolean {
  if (sameIdentity(file, indexed)) return true;
  return isRemote(file.path) && sameIdentity({ ...file, modified: Math.floor(file.modified / 1000) * 1000 }, indexed);
}

/** A file that several segments cover is placed in each. */
export function placeFiles({ files }: Listing, segments: readonly Segment[]): Placement[] {
  const isSighted = new Uint8Array(files.length);
  const placements = segments.map((segment) => sightAgain(files, segment, isSighted));

  const sought = new Map<string, [segment: number, file: number][]>();
  for (const [number, { home, files: table }] of segments.entries()) {
    const placement = at(placements, number);
    for (let file = placement.indexOf(NOWHERE); file >= 0; file = placement.indexOf(NOWHERE, file + 1)) {
      const key = joinPath(home.base, at(table.path, file));
      if (!sought.get(key)?.push([number, file])) sought.set(key, [[number, file]]);
    }
  }
  // A file that one segment has sighted may be sought by another.
  const mayOverlap = segments.length > 1;
  for (let position = 0; position < files.length && sought.size > 0; position++) {
    if (isSighted[position] === 1 && !mayOverlap) continue;
    const listed = files[position] as LakeFile;
    const seekers = sought.get(listed.key);
    if (!seekers) continue;
    for (const [number, file] of seekers) {
      const placement = at(placements, number);
      if (isAsIndexed(listed, identityOf(at(segments, number).files, file)))
        placement[file] = placement[file] === NOWHERE ? [position] : [...at(placement, file), position];
    }
  }
  for (const [number, segment] of segments.entries()) remember(files, segment, at(placements, number));
  return placements;
}

/** Places the files whose remembered objects the listing still has, or most of them. */
function sightAgain(files: readonly LakeFile[], segment: Segment, isSighted: Uint8Array): (readonly number[])[] {
  const placement = new Array<readonly number[]>(segment.files.path.length).fill(NOWHERE);
  const last = sightings.get(segment);
  if (!last) return placement;
  let [shift, from, stride] = [0, 0, 1];
  for (let index = 0; index < last.files.length; ) {
    const [file, then] = [last.files[index] as LakeFile, last.positions[index] as number];
    const position = files[then + shift] === file ? then + shift : files.indexOf(file, from);
    if (position < 0) {
      // A search in vain goes through the whole listing, so the next ones are ever further apart.
      index += stride;
      stride *= 2;
      continue;
    }
    const number = last.numbers[index++] as number;
    placement[number] = last.singles[position] ?? [position];
    isSighted[position] = 1;
    shift = position - then;
    from = position + 1;
    stride = 1;
  }
  return placement;
}

function remember(files: readonly LakeFile[], segment: Segment, placement: Placement): void {
  if (placement.length < WORTH_REMEMBERING) return;
  const numberAt = new Int32Array(files.length).fill(-1);
  const singles = new Array<readonly number[] | undefined>(files.length);
  let count = 0;
  for (let number = 0; number < placement.length; number++) {
    const found = placement[number] as readonly number[];
    if (found.length !== 1) continue;
    numberAt[found[0] as number] = number;
    singles[found[0] as number] = found;
    count++;
  }
  const [held, positions, numbers] = [new Array<LakeFile>(count), new Int32Array(count), new Int32Array(count)];
  for (let position = 0, next = 0; position < files.length; position++) {
    if (numberAt[position] === -1) continue;
    held[next] = files[position] as LakeFile;
    positions[next] = position;
    numbers[next++] = numberAt[position] as number;
  }
  sightings.set(segment, { files: held, positions, numbers, singles });
}
