import fc from 'fast-check';
import { Bitmaps } from '../../base/bitmap.ts';
import { gather } from '../../indexes/lookup/gather.ts';

const idsIn = (first, span, count, seed) =>
  Uint32Array.from({ length: count }, (_, index) => first + ((Math.imul(index + seed, 0x9e3779b1) >>> 0) % span));

test.each([
  [0, 5_000],
  [2 ** 31 - 100_000, 200_000],
  [0, 300_000_000],
  [0, 2 ** 32],
])('ids from %d on, over a range of %d, are gathered exactly', async (first, span) => {
  const counts = fc.array(fc.constantFrom(0, 1, 700, 6_000), { maxLength: 4 });
  const property = fc.asyncProperty(counts, fc.nat(1e6), fc.boolean(), (lengths, seed, isSorted) =>
    Bitmaps.during(async (bitmaps) => {
      const slices = lengths.map((count, slice) => idsIn(first, span, count, seed + 5_000 * slice));
      if (isSorted) for (const slice of slices) slice.sort();
      const before = slices.join();
      const all = Uint32Array.from(new Set(slices.flatMap((slice) => [...slice]))).sort();
      expect((await gather(slices, undefined, bitmaps)).toUint32Array().join()).toBe(all.join());

      const within = bitmaps.of(idsIn(first, span, 3_000, seed + 4_000));
      const found = bitmaps.and(await gather(slices, within, bitmaps), within);
      expect(found.toUint32Array().join()).toBe(all.filter((id) => within.has(id)).join());
      expect(slices.join()).toBe(before);
    }),
  );
  await fc.assert(property, { seed: 16, numRuns: 15 });
});

test('gatherings that take several turns do not disturb each other', () =>
  Bitmaps.during(async (bitmaps) => {
    const lists = [400_000, 2 ** 31, 5_000_000].map((span) => idsIn(0, span, 200_000, span));
    const found = await Promise.all(lists.map((ids) => gather([ids], undefined, bitmaps)));
    for (const [index, ids] of lists.entries())
      expect(found[index].toUint32Array().join() === bitmaps.of(ids.toSorted()).toUint32Array().join()).toBe(true);
  }));
