import fs from 'node:fs';
import fc from 'fast-check';
import { Lru } from '../../base/lru.ts';
import { wrap } from '../../index.ts';
import { SavingsCache } from '../../indexes/cache/savings.ts';
import { scratchDir } from '../support/lake.ts';
import { indexedLake } from '../support/skipping.ts';

const shape = { select: 'i AS id, (i * 7) % 96 AS v, i % 3 AS grp', columns: ['grp'] };

async function learn({ check, db }, sql) {
  await check(sql);
  await check(sql);
  await db.cache.settle();
}

test('a conjunction that recurs is learned, on unindexed columns too, and serves narrower ones', async () => {
  const t = await indexedLake({ ...shape, options: { cache: true } });
  await learn(t, `FROM ${t.lake} WHERE grp = 1 AND v BETWEEN 12 AND 14`);
  for (const where of [
    'grp = 1 AND v BETWEEN 12 AND 14',
    'v = 13 AND grp = 1',
    'grp = 1 AND v > 12 AND v < 14 AND id > 0',
  ]) {
    const { opened, scan } = await t.check(`FROM ${t.lake} WHERE ${where}`);
    expect([opened, scan.clauses[0].index]).toEqual([['f003.parquet'], 'cache']);
  }
  expect((await t.check(`FROM ${t.lake} WHERE grp = 1 AND v BETWEEN 12 AND 16`)).opened).toHaveLength(8);
  expect((await t.check(`FROM ${t.lake} WHERE v = 13`)).opened).toHaveLength(8);
});

test('a lesson holds for one file identity and one set of settings', async () => {
  const t = await indexedLake({ ...shape, options: { cache: true } });
  const sql = `FROM ${t.lake} WHERE v / 2 = 6`;
  await learn(t, sql);
  expect((await t.check(sql)).opened).toEqual(['f004.parquet']);
  await t.plain.run(`COPY (SELECT 1::BIGINT AS id, 12::BIGINT AS v, 1::BIGINT AS grp) TO '${t.dir}/f007.parquet'`);
  expect((await t.check(sql)).opened).toEqual(['f004.parquet', 'f007.parquet']);
  await t.both('SET integer_division = true');
  expect((await t.check(sql)).rows).toHaveLength(3);
});

test('a read that stops early teaches nothing false', async () => {
  const t = await indexedLake({ ...shape, options: { cache: true } });
  await learn(t, `SELECT count(*) FROM (FROM ${t.lake} WHERE v IN (0, 13) LIMIT 1)`);
  expect((await t.check(`FROM ${t.lake} WHERE v IN (0, 13)`)).opened).toEqual(['f000.parquet', 'f003.parquet']);
});

test('the cache persists when asked to, and can be turned off', async () => {
  const cache = { persist: `${scratchDir()}/queries.lsk-cache` };
  const t = await indexedLake({ ...shape, options: { cache } });
  await learn(t, `FROM ${t.lake} WHERE v BETWEEN 12 AND 14`);
  const mode = () => fs.statSync(cache.persist).mode & 0o777;
  expect(mode()).toBe(0o600);
  fs.chmodSync(cache.persist, 0o644);
  for (const [option, files] of [
    [cache, 3],
    [true, 8],
    [false, 8],
  ]) {
    const connection = await wrap(t.instance, { cache: option, strategy: 'tightest' }).connect();
    const { value, opened } = await t.watch(() => connection.runAndReadAll(`SELECT id FROM ${t.lake} WHERE v = 13`));
    expect([value.getRows(), opened.length]).toEqual([[[43n]], files]);
  }
  expect(mode()).toBe(0o600);
});

test('the cache stays within its bound, and keeps what saves most', () => {
  const cache = new SavingsCache(300);
  for (const [key, savings] of [
    ['a', 5],
    ['b', 500],
    ['c', 50],
    ['d', 100],
  ]) {
    cache.touch(key);
    cache.set(key, key, 100, savings);
  }
  expect(cache.entries().map(([key]) => key)).toEqual(['b', 'c', 'd']);
});

test('on a skewed workload, savings-frequency-recency saves more than LRU', () => {
  // 1,000 conjunctions with Zipf popularity and savings from 1 to 1,000 ms; the cache holds 50.
  const draws = fc.sample(fc.noBias(fc.nat(999_999)), { seed: 1, numRuns: 21_000 }).map((draw) => draw / 1e6);
  const savings = draws.splice(0, 1_000).map((draw) => 1_000 ** draw);
  const [sfr, lru] = [new SavingsCache(50), new Lru(50)];
  const saved = { sfr: 0, lru: 0, all: 0 };
  for (const id of draws.map((draw) => Math.floor(1_000 ** draw))) {
    sfr.touch(String(id));
    if (sfr.get(String(id))) saved.sfr += savings[id];
    else sfr.set(String(id), true, 1, savings[id]);
    if (lru.get(id)) saved.lru += savings[id];
    else lru.set(id, true);
    saved.all += savings[id];
  }
  expect(saved.sfr / saved.all).toBeGreaterThan(0.6);
  expect(saved.sfr).toBeGreaterThan(1.3 * saved.lru);
});
