import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import { giveWay } from '../../base/turns.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import type { KeySet } from '../keys/key-set.ts';
import { KINDS } from '../kinds/index.ts';
import type { Blobs } from '../storage/blobs.ts';
import type { Segment } from '../storage/catalog.ts';
import { type Blob, rootSchema, type StoredIndex } from '../storage/format.ts';
import { Fences, type IdRange, type OnlyKey } from './fences.ts';
import { Histogram } from './histogram.ts';

/** What a root, or one of its pages, holds. Only the fences may rule anything out, and only the histogram guesses. */
export interface Root {
  readonly codec: Codec;
  readonly fences: Fences;
  readonly histogram: Histogram;
  /** Where the root has pages: the number of each page's first part, and last the number of all parts. */
  readonly pageStarts: readonly number[] | undefined;
}

/** One segment's index. */
export interface SegmentIndex {
  readonly segment: Pick<Segment, 'home' | 'version'>;
  readonly index: StoredIndex;
}

export interface RootedIndex extends SegmentIndex {
  readonly root: Root;
}

/** Where roots and pages come from, and where they are kept. */
export interface RootSource {
  readonly blobs: Blobs;
  readonly roots: { get(key: string): Root | undefined; set(key: string, root: Root, bytes: number): Root };
}

/** The codec of an index's keys. Its type had one when the index was built. */
export function keyCodecOf({ kind, type, tuning }: Pick<StoredIndex, 'kind' | 'type' | 'tuning'>): Codec {
  return KINDS[kind].keyCodec(codecFor(type) as Codec, tuning);
}

function cacheKey(blob: Blob, { kind }: StoredIndex, codec: Codec): string {
  return `${blob.checksum} ${kind} ${codec.type}`;
}

/** Drops an index's root and pages from a cache. In a lake that keeps changing, they would fill it to no purpose. */
export function forgetRoots(index: StoredIndex, roots: { delete(key: string): void }): void {
  if (!codecFor(index.type)) return;
  for (const blob of [index.root, ...(index.pages ?? [])]) roots.delete(cacheKey(blob, index, keyCodecOf(index)));
}

/** Throws a `damaged-index` refusal unless it has `children` parts, or pages with `parts` parts between them. */
async function read(
  blob: Blob,
  { segment, index }: SegmentIndex,
  codec: Codec,
  expected: { children: number; parts: number | undefined },
  { blobs, roots }: RootSource,
): Promise<Root> {
  const key = cacheKey(blob, index, codec);
  const known = roots.get(key);
  if (known) return known;
  const stored = await blobs.readDocument(segment.home, blob, 'root', rootSchema);
  await giveWay();
  const parts = stored.parts && sum(stored.parts, (count) => count);
  if (stored.buckets.length !== expected.children || parts !== expected.parts)
    throw new Refusal('damaged-index', `${blob.name} belongs to other parts`);
  const { entry } = KINDS[index.kind];
  const fences = new Fences(stored, entry, codec);
  const pageStarts = stored.parts && [0];
  for (const count of stored.parts ?? []) pageStarts?.push(at(pageStarts, pageStarts.length - 1) + count);
  return roots.set(
    key,
    { codec, fences, histogram: new Histogram(stored, entry, codec, fences), pageStarts },
    blob.size,
  );
}

export function readRoot(member: SegmentIndex, codec: Codec, source: RootSource): Promise<Root> {
  const { root, pages, parts } = member.index;
  return read(root, member, codec, { children: (pages ?? parts).length, parts: pages && parts.length }, source);
}

/** The parts that may hold an entry with one of these keys, and with an id in this range. It is certain that no other does. */
export async function findParts(
  member: RootedIndex,
  keys: KeySet,
  ids: IdRange | undefined,
  source: RootSource,
): Promise<Blob[]> {
  return (await findPartsWithKeys(member, keys, ids, source)).map(({ part }) => part);
}

export interface FoundPart {
  readonly part: Blob;
  onlyKey(): OnlyKey | undefined;
}

/** As `findParts`, with what the fences tell of each part's keys. */
export async function findPartsWithKeys(
  member: RootedIndex,
  keys: KeySet,
  ids: IdRange | undefined,
  source: RootSource,
): Promise<FoundPart[]> {
  const { index, root } = member;
  const partsUnder = ({ fences }: Root, first: number): FoundPart[] =>
    fences
      .reach(keys, ids)
      .children.map((child) => ({ part: at(index.parts, first + child), onlyKey: () => fences.onlyKeyOf(child) }));
  const { pageStarts: starts } = root;
  if (!starts) return partsUnder(root, 0);
  const found = await Promise.allSettled(
    root.fences.reach(keys, ids).children.map(async (number) => {
      const expected = { children: at(starts, number + 1) - at(starts, number), parts: undefined };
      const page = await read(at(index.pages ?? [], number), member, root.codec, expected, source);
      return partsUnder(page, at(starts, number));
    }),
  );
  return found.flatMap((page) => {
    if (page.status === 'rejected') throw page.reason;
    return page.value;
  });
}

/**
 * Parts that stand for the ones that `findParts` would give, for weighing a lookup's cost without reading a page.
 * `reached` are the root's children that may hold the keys, and `share` is of all the entries.
 */
export function guessParts(
  { index, root }: RootedIndex,
  keys: KeySet,
  reached: readonly number[],
  share: number,
  { roots }: RootSource,
): Blob[] {
  const { pageStarts: starts } = root;
  if (!starts) return reached.map((part) => at(index.parts, part));
  const perPage = Math.ceil((keys.intervals.length + share * index.parts.length) / reached.length);
  return reached.flatMap((number) => {
    const [from, to] = [at(starts, number), at(starts, number + 1)];
    const page = roots.get(cacheKey(at(index.pages ?? [], number), index, root.codec));
    return page
      ? page.fences.reach(keys).children.map((part) => at(index.parts, from + part))
      : index.parts.slice(from, Math.min(to, from + perPage));
  });
}
