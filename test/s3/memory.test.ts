import fs from 'node:fs';
import { bucketLake, isInSecondSlice, open, RUNS, s3 } from './support.ts';

const partsIn = ({ requests }) => requests.filter(({ method, url }) => method === 'GET' && url.endsWith('.lsk-part'));

test('with one byte of memory, fetched files stay while they are needed, and then go', async () => {
  const [lake, other] = [await bucketLake(), await bucketLake()];
  for (let file = 8; file < 16; file++) await lake.put(file, '0, 8');
  const roomy = await open();
  await roomy.db.indexes.create(lake.glob, { columns: ['id', 'name'], materialize: 0.5 });
  await roomy.db.indexes.create(other.glob, { columns: ['id'] });
  const { db, query } = await open({ memory: 1 });
  const evict = async () => expect((await query(other.find(3))).files).toEqual([3]);

  // The two lookups fetch their parts at the same time.
  const either = `FROM '${lake.glob}' WHERE id = 21 OR name = 'n22'`;
  for (let time = 0; time < 2; time++) {
    const found = await query(either);
    expect(found).toMatchObject({ files: [5, 6], scan: { warnings: [] } });
    expect(partsIn(found)).toHaveLength(2);
    await evict();
  }

  // A stream reads the materialized rows after its planning is over.
  const streaming = await db.connect();
  const stream = await streaming.stream(lake.find(3));
  const [copy] = /[^']+\.lsk-tmp/.exec(JSON.stringify(await streaming.explain(lake.find(3))));
  await evict();
  expect(fs.existsSync(copy)).toBe(true);
  expect(await stream.getRows()).toEqual((await s3.plain.runAndReadAll(lake.find(3))).getRows());
  streaming.closeSync();
  expect(fs.existsSync(copy)).toBe(false);
});

test('with one byte of memory, a merge keeps the parts of each slice until it has read them', async () => {
  const lake = await bucketLake();
  const { db, query } = await open({ memory: 1, limits: RUNS });
  const sound = { segments: 1, staleFiles: 0, warnings: [] };
  expect(await db.indexes.create(lake.glob, { columns: ['id', 'name'] })).toMatchObject(sound);
  await lake.put(2, '500, 510');
  expect(await db.indexes.refresh(lake.glob)).toMatchObject({ ...sound, rows: 150 });
  expect((await lake.indexObjects()).some(({ Key }) => isInSecondSlice(Key))).toBe(true);
  const found = await query(`FROM '${lake.glob}' WHERE id = 21 OR name = 'n505'`);
  expect(found).toMatchObject({ files: [2, 5], scan: { warnings: [] } });
  expect(found.requests.some(({ url }) => url.endsWith('.lsk-page'))).toBe(true);
});
