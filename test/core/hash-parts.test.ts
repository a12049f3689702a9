import fs from 'node:fs';
import fc from 'fast-check';
import { Bitmaps } from '../../base/bitmap.ts';
import { parquetOptions } from '../../indexes/build/part-layout.ts';
import { HASH_CODEC } from '../../indexes/keys/hashing.ts';
import { gather } from '../../indexes/lookup/gather.ts';
import { idsOfHashes } from '../../indexes/parquet/hash-part.ts';
import { createInstance, scratchDir } from '../support/lake.ts';

const part = fc.record({
  // Around the sizes of a miniblock, a block and a row group.
  entries: fc.constantFrom(1, 2, 33, 256, 257, 258, 2049, 2050, 8192, 8193, 20_000, 32_768),
  distinct: fc.constantFrom(1, 3, 500, 2 ** 32),
  bits: fc.constantFrom(32, 36, 40),
  ids: fc.constantFrom(1, 1000, 2 ** 31 - 8),
  nullEvery: fc.constantFrom(0, 2, 100),
  hasRuns: fc.boolean(),
  salt: fc.nat(),
});

async function write(connection, path, { entries, distinct, ids, nullEvery, hasRuns, salt, bits = 32 }, options) {
  const top = 2 ** bits - 1;
  const hash = `(${top} - hash(i, ${salt}) % ${distinct} * (${top} // ${Math.max(1, distinct - 1)}))::BIGINT`;
  await connection.run(`CREATE OR REPLACE TABLE part AS
    SELECT ${nullEvery ? `if(i % ${nullEvery} = 1, NULL, ${hash})` : hash} AS v, (hash(${salt}, i) % ${ids})::INTEGER AS r,
      ${hasRuns ? '(1 + i % 3)::INTEGER' : 1} AS w FROM range(${entries}) t(i) ORDER BY v NULLS LAST, r`);
  await connection.run(`COPY (SELECT v, r${hasRuns ? ', w' : ''} FROM part) TO '${path}' (${options})`);
  return fs.readFileSync(path);
}

test('parts of hashes give the ids that DuckDB finds in them', async () => {
  const connection = await (await createInstance()).connect();
  const numbers = async (sql) => (await connection.runAndReadAll(sql)).getRows().map(Number);
  const path = `${scratchDir()}/part`;
  let read = 0;
  await fc.assert(
    fc.asyncProperty(part, async (shape) => {
      const bytes = await write(connection, path, shape, parquetOptions(HASH_CODEC));
      const edges = 'rowid % 8192 IN (0, 1, 256, 257, 2048, 2049, 8191) OR rowid % 3001 = 7';
      const present = await numbers(`SELECT v FROM part WHERE v IS NOT NULL AND (${edges})`);
      const all = [
        ...new Set([0, 2 ** shape.bits - 1, ...present.flatMap((hash) => [hash, (hash + 1) % 2 ** shape.bits])]),
      ];
      for (const hashes of [all.sort((a, b) => a - b), present.slice(-1)]) {
        const found = idsOfHashes(bytes, hashes, shape.bits);
        if (!found) return expect(shape.nullEvery).toBeGreaterThan(0);
        const expected = await numbers(`SELECT unnest(range(r, r + w)) FROM part WHERE v IN (${hashes}) ORDER BY 1`);
        expect(found.sort().join()).toBe(expected.join());
      }
      read++;
    }),
    { seed: 7, numRuns: 75 },
  );
  expect(read).toBeGreaterThan(50);
});

test.each(['COMPRESSION zstd, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0', 'COMPRESSION uncompressed'])(
  'a part written with %s is left to DuckDB',
  async (options) => {
    const connection = await (await createInstance()).connect();
    const shape = { entries: 500, distinct: 3, ids: 1000, salt: 1 };
    const bytes = await write(connection, `${scratchDir()}/part`, shape, `FORMAT parquet, ${options}`);
    expect(idsOfHashes(bytes, [2 ** 32 - 1])).toBeUndefined();
  },
);

test('gathering keeps every id that is still in question, and invents none', async () => {
  const ids = fc.uint32Array({ max: 100_000, maxLength: 4_000, size: 'max' });
  await Bitmaps.during(async (bitmaps) => {
    await fc.assert(
      fc.asyncProperty(fc.array(ids, { maxLength: 3 }), fc.option(ids, { freq: 2 }), async (slices, within) => {
        const given = new Set(slices.flatMap((slice) => [...slice]));
        const allowed = within && new Set(within);
        const found = await gather(slices, within ? bitmaps.of(within) : undefined, bitmaps);
        expect([...found.toUint32Array()].filter((id) => !given.has(id))).toEqual([]);
        expect([...given].filter((id) => (allowed?.has(id) ?? true) && !found.has(id))).toEqual([]);
      }),
      { seed: 7, numRuns: 40 },
    );
  });
});

test.each([
  ['whole row groups', 'rowid // 8192 DESC, rowid', [7]],
  ['rows within a row group', 'rowid // 2048 DESC, rowid', undefined],
])('a part whose %s are out of order loses no entry', async (_, order, expected) => {
  const connection = await (await createInstance()).connect();
  const path = `${scratchDir()}/part`;
  await connection.run('CREATE TABLE part AS SELECT 10 * i AS v, i::INTEGER AS r FROM range(32768) t(i)');
  await connection.run(`COPY (FROM part ORDER BY ${order}) TO '${path}' (${parquetOptions(HASH_CODEC)})`);
  const found = idsOfHashes(fs.readFileSync(path), [70]);
  expect(found && [...found]).toEqual(expected);
});
