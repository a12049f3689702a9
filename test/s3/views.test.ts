import { setTimeout as sleep } from 'node:timers/promises';
import { contentOf, scratchDir } from '../support/lake.ts';
import { bucketLake, open, s3 } from './support.ts';

test('an array view over a bucket is kept in one, and follows added and deleted objects', async () => {
  const lake = await bucketLake({ count: 4 });
  const options = { viewDir: `s3://${lake.bucket}/views`, settings: { allow_unredacted_secrets: 'true' } };
  const [from, { connection }] = [`'${lake.glob}'`, await open(options)];
  const expectCurrent = async (reader) => {
    const plain = `SELECT a.id, count(*) AS cnt FROM ${from} a JOIN ${from} b ON abs(a.id - b.id) <= 2 GROUP BY a.id`;
    expect(contentOf(await reader.runAndReadAll('FROM near'))).toEqual(contentOf(await s3.plain.runAndReadAll(plain)));
  };
  await connection.run(`CREATE ARRAY VIEW near AS SELECT count(*) AS cnt
    FROM ${from} a SIMILARITY JOIN ${from} b ON a.id = b.id WITH SHAPE L1(2) GROUP BY a.id`);
  await expectCurrent(connection);

  await lake.put(4, '70, 90');
  await s3.admin.deleteObject({ Bucket: lake.bucket, Key: lake.key(1) });
  await expectCurrent(connection);
  const [refreshed] = (await connection.runAndReadAll('REFRESH ARRAY VIEW near')).getRowObjectsJS();
  expect(refreshed).toMatchObject({ files_added: 1n, files_removed: 1n });
  await expectCurrent((await open(options)).connection);

  await connection.run('DROP ARRAY VIEW near');
  expect(await lake.indexObjects()).toEqual([]);
});

test.each([-3_600_000, 3_600_000])(
  'a view has an overwrite in the same second, with a clock %d ms off',
  async (skew) => {
    const lake = await bucketLake({ count: 0, format: 'csv' });
    const { connection } = await open({ viewDir: scratchDir() });
    const put = (ids) => s3.admin.putObject({ Bucket: lake.bucket, Key: lake.key(0), Body: `id\n${ids.join('\n')}\n` });
    s3.proxy.stamp = (time) => Math.floor(time / 1000) * 1000 + skew;
    await sleep(1_010 - (Date.now() % 1000));
    await put([1, 2]);
    const creating = connection.run(`CREATE ARRAY VIEW near AS SELECT count(*) AS cnt
    FROM '${lake.glob}' a SIMILARITY JOIN '${lake.glob}' b ON a.id = b.id WITH SHAPE L1(2) GROUP BY a.id`);
    await sleep(850 - (Date.now() % 1000));
    await put([1, 9]);
    await creating;
    expect((await connection.runAndReadAll('FROM near ORDER BY id')).getRowsJS()).toEqual([
      [1n, 1n],
      [9n, 1n],
    ]);
  },
);
