import { scratchDir } from '../support/lake.ts';
import { bucketLake, open, s3 } from './support.ts';

const PLACES = {
  'beside the data': () => undefined,
  'in a local folder': () => scratchDir(),
  'in the bucket': (bucket) => `s3://${bucket}/indexes`,
};

test.each(Object.keys(PLACES))('a bucket stands for all its indexes, which are %s', async (place) => {
  const lake = await bucketLake({ count: 3, folder: 'a/b' });
  const other = `s3://${lake.bucket}/a/c`;
  const putCsv = (file) => s3.plain.run(`COPY (SELECT ${file} AS id) TO '${other}/f${file}.csv'`);
  await putCsv(0);
  const { db, query } = await open({ indexDir: PLACES[place](lake.bucket) });
  for (const source of [lake.glob, `read_csv('${other}/*.csv', header = true)`])
    await db.indexes.create(source, { columns: ['id'] });
  await putCsv(1);
  expect(await db.indexes.status(`s3://${lake.bucket}/a`)).toMatchObject({ totalFiles: 5, staleFiles: 1 });
  expect(await db.indexes.refresh(`s3://${lake.bucket}/`)).toMatchObject({ staleFiles: 0, sources: { length: 2 } });

  await lake.put(3, '700, 710');
  const requests = [];
  await new Promise((resolve, onError) => {
    const watcher = db.indexes.watch(`s3://${lake.bucket}/a`, {
      intervalMs: 0,
      onError,
      onStatus() {
        if (requests.push(s3.proxy.requests.splice(0)) === 2) resolve(watcher.stop());
      },
    });
  });
  // The second round finds nothing new, so it only lists.
  expect(requests[1].filter(({ url }) => !url.includes('list-type'))).toEqual([]);
  expect((await db.indexes.status(lake.glob)).staleFiles).toBe(0);
  expect((await query(lake.find(705))).files).toContain(3);
});
