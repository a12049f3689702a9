import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { CELLS } from '../../estimators/joint.ts';
import { seal } from '../../lake/stores/sealed.ts';
import type { Codec } from '../keys/codec.ts';
import { KINDS } from '../kinds/index.ts';
import { Fences } from '../lookup/fences.ts';
import { keyCodecOf } from '../lookup/root.ts';
import { type Blob, FORMAT_VERSION, type StoredIndex, type StoredRoot } from '../storage/format.ts';
import type { Job, PackedSlice, Packing } from './job.ts';
import { MAX_COMMON_KEYS, sampleStep } from './summary.ts';

/** A root with pages has this many times fewer buckets than one without may have, since it serves only estimates. */
const COARSENESS = 4;

/** Consecutive buckets, from one up to another. */
type Stretch = readonly [from: number, to: number];

/**
 * Stores the root for the parts of some slices, which are in the order of their keys. A large index gets two levels:
 * pages with the fences of each part, under a root with the fences of each page and a coarse histogram.
 */
export async function storeRoot(
  slices: readonly PackedSlice[],
  { index, stem, rows }: Packing,
  { blobs, home, limits }: Pick<Job, 'blobs' | 'home' | 'limits'>,
): Promise<StoredIndex> {
  const store = (name: string, root: StoredRoot): Promise<Blob> =>
    blobs.write(home, `${stem}${name}`, seal('root', FORMAT_VERSION, root));
  const parts = slices.flatMap((slice) => slice.parts);
  const whole = concatenated(slices.map(({ root }) => root));
  const estimates = {
    ...(KINDS[index.kind].entry === 'run' ? { common: commonKeysOf(slices) } : {}),
    ...sampleOf(slices, rows),
  };
  if (whole.entries.length <= limits.rootBuckets)
    return { ...index, parts, root: await store('.lsk-root', { ...whole, ...estimates }) };

  const coarsen = coarsener(whole, index, keyCodecOf(index));
  const bucketsOfParts = stretchesOf(whole.buckets);
  const partsOfPages = evenStretches([0, parts.length], limits.pageParts);
  const pages: Blob[] = [];
  for (const [from, to] of partsOfPages) {
    const ids = { firstId: whole.firstId?.slice(from, to), lastId: whole.lastId?.slice(from, to) };
    const page = coarsen(bucketsOfParts.slice(from, to).map((stretch) => [stretch]));
    pages.push(await store(`-${pages.length}.lsk-page`, { ...page, ...ids }));
  }
  const width = Math.ceil((COARSENESS * whole.entries.length) / limits.rootBuckets);
  const top = coarsen(
    partsOfPages.map(([from, to]) =>
      evenStretches([at(bucketsOfParts, from)[0], at(bucketsOfParts, to - 1)[1]], width),
    ),
  );
  const sizes = partsOfPages.map(([from, to]) => to - from);
  return { ...index, parts, pages, root: await store('.lsk-root', { ...top, parts: sizes, ...estimates }) };
}

function stretchesOf(lengths: readonly number[]): Stretch[] {
  let next = 0;
  return lengths.map((length) => {
    next += length;
    return [next - length, next];
  });
}

function evenStretches([from, to]: Stretch, width: number): Stretch[] {
  return Array.from({ length: Math.ceil((to - from) / width) }, (_, index) => [
    from + index * width,
    Math.min(to, from + (index + 1) * width),
  ]);
}

function concatenated(roots: readonly StoredRoot[]): StoredRoot {
  const starts = stretchesOf(roots.map(({ entries }) => entries.length));
  const all = <T>(of: (root: StoredRoot) => readonly T[] | undefined): T[] => roots.flatMap((root) => of(root) ?? []);
  const hasIds = roots.every(({ firstId, lastId }) => firstId && lastId);
  return {
    buckets: all((root) => root.buckets),
    ...(hasIds ? { firstId: all((root) => root.firstId), lastId: all((root) => root.lastId) } : {}),
    low: all((root) => root.low),
    high: all((root) => root.high),
    cut: roots.flatMap(({ cut }, slice) => cut.map((bucket) => bucket + at(starts, slice)[0])),
    entries: all((root) => root.entries),
    nulls: all((root) => root.nulls),
    distinct: all((root) => root.distinct),
    weight: all((root) => root.weight),
    scatter: all((root) => root.scatter),
  };
}

/** Gives a function that makes a root with one bucket for each stretch of `fine`'s. The stretches come by child. */
function coarsener(fine: StoredRoot, index: Packing['index'], codec: Codec): (children: Stretch[][]) => StoredRoot {
  const fences = new Fences(fine, KINDS[index.kind].entry, codec);
  const isCut = new Set(fine.cut);
  return (children) => {
    const groups = children.flat().map(([from, to]) => Array.from({ length: to - from }, (_, step) => from + step));
    const total = (counts: readonly number[]): number[] => groups.map((some) => sum(some, (one) => at(counts, one)));
    // Slices of one very common key overlap, so the outer fences need not be those of the outer buckets.
    const outer = groups.map((some) => {
      const filled = some.filter((one) => fences.valuesIn(one) > 0).map((one) => ({ one, ...fences.of(one) }));
      return {
        lowest: filled.length > 0 ? filled.reduce((a, b) => (b.low < a.low ? b : a)).one : at(some, 0),
        highest: filled.length > 0 ? filled.reduce((a, b) => (b.high > a.high ? b : a)).one : at(some, 0),
      };
    });
    // A key that fills several buckets counts once.
    const distinct = fine.distinct.map((count, one) =>
      count > 0 && fine.low[one] === fine.high[one - 1] ? count - 1 : count,
    );
    return {
      buckets: children.map(({ length }) => length),
      low: outer.map(({ lowest }) => at(fine.low, lowest)),
      high: outer.map(({ highest }) => at(fine.high, highest)),
      cut: outer.flatMap(({ highest }, bucket) => (isCut.has(highest) ? [bucket] : [])),
      entries: total(fine.entries),
      nulls: total(fine.nulls),
      distinct: total(distinct).map((count) => Math.max(1, count)),
      weight: total(fine.weight),
      scatter: total(fine.scatter).map((all, bucket) => Math.ceil(all / at(groups, bucket).length)),
    };
  };
}

function commonKeysOf(slices: readonly PackedSlice[]): string[] {
  return [...new Set(slices.flatMap(({ root }) => root.common ?? []))].slice(0, MAX_COMMON_KEYS);
}

/** For each sampled row, the cell of the sorted entries in which it lies. That takes exactly one entry for each row. */
function sampleOf(slices: readonly PackedSlice[], rows: number): Pick<StoredRoot, 'sample'> {
  const places = stretchesOf(slices.map(({ root }) => sum(root.entries, (entries) => entries)));
  if (places.at(-1)?.[1] !== rows) return {};
  const cells = Buffer.alloc(Math.ceil(rows / sampleStep(rows)));
  for (const [slice, { sampled }] of slices.entries()) {
    if (!sampled) return {};
    const [start] = at(places, slice);
    for (let row = 0; row < sampled.numbers.length; row++)
      cells[at(sampled.numbers, row)] = Math.floor(((start + at(sampled.places, row)) * CELLS) / rows);
  }
  return { sample: cells.toString('base64') };
}
