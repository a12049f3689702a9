import { Memory } from '../../base/memory.ts';
import { wrap } from '../../index.ts';
import { createInstance } from '../support/lake.ts';
import { indexedLake } from '../support/skipping.ts';

const MB = 1e6;

/** Two caches under a budget that has room for three entries of weight 1. */
function twoCaches() {
  const memory = new Memory(3.5 * MB);
  const evicted = [];
  const [a, b] = [0, 1].map(() => memory.cache({ unitBytes: MB, onEvict: (name) => evicted.push(name) }));
  const put = (cache, ...names) => names.map((name) => cache.set(name, name));
  return { memory, a, b, put, evicted };
}

test('the entry that was used longest ago goes first, whichever cache it is in', () => {
  const { a, b, put, evicted } = twoCaches();
  put(a, 'a1');
  put(b, 'b1');
  put(a, 'a2');
  a.get('a1');
  put(a, 'a3');
  put(b, 'b2');
  expect(evicted).toEqual(['b1', 'a2']);
  a.clear();
  put(b, 'b3', 'b4');
  expect(b.has('b2')).toBe(true);
});

test('a hold keeps what it used and nothing older, until later work has ended', async () => {
  const { memory, a, b, put, evicted } = twoCaches();
  put(a, 'unused', 'read');
  await memory.hold(async () => {
    a.get('read');
    put(b, 1, 2, 3, 4);
    await memory.hold(async () => put(b, 5));
    await memory.hold(async () => put(b, 6));
  });
  await memory.hold(async () => undefined);
  expect(evicted).toEqual(['unused']);
  const failing = memory.hold(async () => {
    put(a, 'next');
    throw new Error('failed');
  });
  await expect(failing).rejects.toThrow('failed');
  expect(evicted).toEqual(['unused', 'read', 1, 2, 3, 4]);
});

test('holds that always overlap do not let the caches grow', async () => {
  const { memory, a, put, evicted } = twoCaches();
  let endEarlier = async () => undefined;
  for (let entry = 0; entry < 20; entry++) {
    let end;
    const held = memory.hold(async () => {
      put(a, entry);
      await new Promise((resolve) => {
        end = resolve;
      });
    });
    await endEarlier();
    endEarlier = () => {
      end();
      return held;
    };
  }
  await endEarlier();
  expect(evicted).toHaveLength(17);
});

test.each([
  [1, true],
  [undefined, false],
])('with a memory of %p, a wide range is read from decoded parts', async (memory, isEvicted) => {
  const { check, instance, lake } = await indexedLake({
    rows: 40_000,
    select: 'i AS id, (i % 8) * 5000 + i // 8 AS k',
    columns: ['id', 'k'],
    options: { memory },
  });
  const log = await instance.connect();
  const opensParts = async () => {
    const { opened } = await check(`SELECT sum(id) FROM ${lake} WHERE k BETWEEN 5000 AND 14999`);
    expect(opened).toEqual(['f001.parquet', 'f002.parquet']);
    const logged = await log.runAndReadAll("FROM duckdb_logs_parsed('FileSystem') WHERE path LIKE '%.lsk-part'");
    return logged.currentRowCount > 0;
  };
  // The second read decodes the parts, and the third finds them in memory.
  expect([await opensParts(), await opensParts(), await opensParts()]).toEqual([true, true, false]);
  expect((await check(`FROM ${lake} WHERE id = 11`)).opened).toEqual(['f003.parquet']);
  expect(await opensParts()).toBe(isEvicted);
  log.closeSync();
});

test.each([0, -1, '64MB', Number.NaN])('a memory of %p is refused', async (memory) => {
  const instance = await createInstance();
  expect(() => wrap(instance, { memory })).toThrow(/bad option memory/);
});
