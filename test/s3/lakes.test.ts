import { setTimeout as sleep } from 'node:timers/promises';
import { secretSql } from './servers.cjs';
import { bucketLake, isInSecondSlice, open, RUNS, s3 } from './support.ts';

const columns = ['id'];
const readable = { allow_unredacted_secrets: 'true' };

const SHAPES = [{ shape: 'segments' }, { shape: 'runs', limits: RUNS }];

describe('data and indexes in a bucket', () => {
  test.each([
    ['parquet', 'lake'],
    ['csv', 'lake'],
    ['parquet', 'a b/é+%20&/day=1'],
  ])('another instance finds the index and skips %s files in %s', async (format, folder) => {
    const lake = await bucketLake({ format, folder });
    const { db } = await open({ settings: readable });
    expect(await db.indexes.create(lake.glob, { columns })).toMatchObject({
      location: `s3://${lake.bucket}/${folder}/_lakeskip`,
      totalFiles: 8,
      staleFiles: 0,
      warnings: [],
    });
    const { files, requests } = await (await open()).query(lake.find(21));
    // With CSV or partitions, the first file is read for its columns.
    expect(files).toEqual(format === 'csv' || folder.includes('=') ? [0, 5] : [5]);
    if (folder === 'lake' && format === 'parquet') expect(requests.length).toBeLessThanOrEqual(11);
    await db.indexes.drop(lake.glob);
    expect(await lake.indexObjects()).toEqual([]);
  });

  test.each(SHAPES)(
    'with $shape, changes count at once, and refresh reads only new and changed objects',
    async ({ limits }) => {
      const lake = await bucketLake();
      const { db, query } = await open({ limits });
      await db.indexes.create(lake.glob, { columns });
      await lake.put(8, '21, 22');
      await lake.put(2, '20, 23');
      await s3.admin.deleteObject({ Bucket: lake.bucket, Key: lake.key(5) });
      expect(await query(lake.find(21))).toMatchObject({ files: [0, 2, 8], rows: { length: 2 } });
      s3.proxy.requests = [];
      expect(await db.indexes.refresh(lake.glob)).toMatchObject({ totalFiles: 8, staleFiles: 0 });
      const read = s3.proxy.requests.flatMap(({ url }) => /f\d+\.parquet$/.exec(url) ?? []);
      expect(new Set(read)).toEqual(new Set(['f0002.parquet', 'f0008.parquet']));
      expect((await query(lake.find(3))).files).toEqual([3]);
    },
  );

  test('an object has one identity, whether a glob or a list names it', async () => {
    const lake = await bucketLake();
    const { db, query } = await open();
    await db.indexes.create(lake.glob, { columns });
    const list = [1, 3, 5, 7].map((file) => `'s3://${lake.bucket}/${lake.key(file)}'`);
    const find = `FROM read_parquet([${list}]) WHERE id = 21`;
    expect((await query(find)).files).toEqual([5]);
    await lake.put(3, '21, 22');
    expect((await query(find)).rows).toHaveLength(2);
  });

  test('keys that may not be listed are indexed all the same, and that index serves a glob', async () => {
    const lake = await bucketLake({ count: 4 });
    const { db, query } = await open();
    const source = `read_parquet([${[0, 1, 2, 3].map((file) => `'s3://${lake.bucket}/${lake.key(file)}'`)}])`;
    s3.proxy.fault = ({ url, isListing }) => isListing && !url.includes('_lakeskip') && 403;
    await db.indexes.create(source, { columns });
    const { requests } = await query(`FROM ${source} WHERE id = 22`);
    const read = requests.filter(
      ({ method, url, isListing }) => method === 'GET' && !isListing && !url.includes('.lsk-'),
    );
    expect(new Set(read.map(({ url }) => url))).toEqual(new Set([`/${lake.bucket}/${lake.key(2)}`]));
    s3.proxy.fault = undefined;
    expect((await query(lake.find(22))).files).toEqual([2]);
  });

  test('a listing goes on past 1,000 keys', async () => {
    const lake = await bucketLake({ count: 1 });
    const { Body } = await s3.admin.getObject({ Bucket: lake.bucket, Key: lake.key(0) });
    const bytes = await Body.transformToByteArray();
    for (let from = 1; from <= 1_000; from += 20) {
      const put = (_, file) => s3.admin.putObject({ Bucket: lake.bucket, Key: lake.key(from + file), Body: bytes });
      await Promise.all(Array.from({ length: 20 }, put));
    }
    await lake.put(1_001, '500, 510');
    const { db, query } = await open();
    expect(await db.indexes.create(lake.glob, { columns })).toMatchObject({ totalFiles: 1_002, staleFiles: 0 });
    await lake.put(1_002, '505, 506');
    expect(await query(lake.find(505))).toMatchObject({ files: [1_001, 1_002], rows: { length: 2 } });
  }, 300_000);

  test.each([0, -3_600_000, 3_600_000])(
    'an overwrite in the same second is indexed, with a clock %d ms off',
    async (skew) => {
      const lake = await bucketLake({ format: 'csv' });
      const { db, query } = await open();
      const put = (id) => s3.admin.putObject({ Bucket: lake.bucket, Key: lake.key(8), Body: `id,name\n${id},x\n` });
      s3.proxy.stamp = (time) => Math.floor(time / 1000) * 1000 + skew;
      await sleep(1_010 - (Date.now() % 1000));
      await put(700);
      const building = db.indexes.create(lake.glob, { columns });
      await sleep(800 - (Date.now() % 1000));
      await put(701);
      await building;
      expect((await query(lake.find(701))).rows).toHaveLength(1);
      await db.indexes.refresh(lake.glob);
      expect(await query(lake.find(701))).toMatchObject({ files: [0, 8], rows: { length: 1 } });
    },
  );

  test('a copy of a portable lake, named by its folder, adopts the index and its materialized rows', async () => {
    const [lake, copy] = [await bucketLake(), await bucketLake({ count: 0 })];
    const { db, query } = await open({ settings: readable });
    for (let file = 8; file < 16; file++) await lake.put(file, '0, 8');
    const options = { columns, portable: true, materialize: 0.5 };
    expect((await db.indexes.create(`s3://${lake.bucket}/lake`, options)).materialized.rows).toBeGreaterThan(0);
    for (const { Key } of [...(await lake.dataObjects()), ...(await lake.indexObjects())])
      await s3.admin.copyObject({ Bucket: copy.bucket, Key, CopySource: `${lake.bucket}/${Key}` });
    s3.proxy.requests = [];
    expect(await db.indexes.refresh(`s3://${copy.bucket}/lake/`)).toMatchObject({ staleFiles: 0, warnings: [] });
    expect(s3.proxy.requests.filter(({ method, url }) => method === 'PUT' && url.includes('/data/'))).toEqual([]);
    expect((await query(copy.find(21))).files).toEqual([5]);
    expect(await query(copy.find(3))).toMatchObject({ rows: { length: 9 }, scan: { narrowed: 'materialized' } });
  });

  test('a folder that the key may not list has no index, and that is no fault', async () => {
    const lake = await bucketLake({ count: 2 });
    s3.proxy.fault = ({ url }) => url.includes('prefix=_lakeskip') && 403;
    expect((await (await open()).query(lake.find(3))).scan).toMatchObject({
      reason: { code: 'no-index' },
      warnings: [],
    });
  });

  test.each(SHAPES)('a lost or altered object of $shape is reported, and refresh repairs it', async ({ limits }) => {
    const lake = await bucketLake();
    const { db } = await open({ settings: readable, limits });
    await db.indexes.create(lake.glob, { columns });
    for (const [ending, Body] of [
      ['part'],
      ['root', 'junk'],
      ...(limits ? [['page', 'junk']] : []),
      ['segment', 'junk'],
    ]) {
      const { Key } = (await lake.indexObjects()).find(({ Key }) => Key.endsWith(ending));
      await s3.admin[Body ? 'putObject' : 'deleteObject']({ Bucket: lake.bucket, Key, Body });
      // The lowest key is in the first part and the first page.
      const { scan } = await (await open()).query(lake.find(0));
      expect(scan.warnings).toMatchObject([{ code: 'damaged-index' }]);
      expect((await db.indexes.status(lake.glob)).warnings).toEqual([expect.stringContaining(Key)]);
      expect(await db.indexes.refresh(lake.glob)).toMatchObject({ staleFiles: 0, warnings: [] });
      await db.indexes.vacuum(lake.glob, { graceMs: 0 });
    }
    expect((await (await open()).query(lake.find(21))).files).toEqual([5]);
  });
});

describe('a store in trouble', () => {
  const impatient = { sql: '' };
  beforeAll(() => {
    const limits = 'SET GLOBAL http_timeout = 1; SET GLOBAL http_retries = 1; SET GLOBAL http_retry_wait_ms = 1;';
    impatient.sql = limits + secretSql(s3.proxy.port);
  });

  test.each(SHAPES)('throttled requests for $shape are tried again', async ({ limits }) => {
    const lake = await bucketLake();
    const { db, query } = await open({ settings: readable, limits });
    const throttled = new Set();
    s3.proxy.fault = ({ method, url }) => !throttled.has(method + url) && throttled.add(method + url) && 503;
    expect(await db.indexes.create(lake.glob, { columns })).toMatchObject({ staleFiles: 0, warnings: [] });
    expect((await query(lake.find(21))).files).toEqual([5]);
    await db.indexes.drop(lake.glob);
    expect(await lake.indexObjects()).toEqual([]);
  });

  test.each([
    [503, 'lsk-part'],
    [503, 'lsk-page'],
    [403, 'lsk-segment'],
    ['hang', 'lsk-root'],
    [503, '_lakeskip/catalog'],
  ])('%s for %s costs no answer, and is not taken for damage', async (fault, part) => {
    const lake = await bucketLake();
    await (await open({ limits: part === 'lsk-page' ? RUNS : undefined })).db.indexes.create(lake.glob, { columns });
    const { query } = await open(impatient);
    s3.proxy.fault = ({ url }) => url.includes(part) && fault;
    const { rows, files, scan } = await query(lake.find(21));
    expect([rows.length, files.length]).toEqual([1, 8]);
    expect(scan.warnings).toMatchObject([{ code: 'lookup-failed' }]);
  });

  test('a merge that cannot write says so, leaves nothing of its run, and is made up for', async () => {
    const lake = await bucketLake();
    const { db, query } = await open({ ...impatient, settings: readable, limits: RUNS });
    await db.indexes.create(lake.glob, { columns });
    await lake.put(8, '500, 510');
    s3.proxy.fault = ({ method, url }) => /PUT|POST/.test(method) && isInSecondSlice(url) && 503;
    await expect(db.indexes.refresh(lake.glob)).rejects.toMatchObject({
      code: 'storage',
      message: expect.stringMatching(/cannot write s3:.*lsk-part/),
    });
    s3.proxy.fault = undefined;
    expect(await db.indexes.status(lake.glob)).toMatchObject({ segments: 2, staleFiles: 0, garbageBytes: 0 });
    expect(await db.indexes.refresh(lake.glob)).toMatchObject({ segments: 1, warnings: [] });
    expect((await query(lake.find(505))).files).toEqual([8]);
  });

  test('a part that is altered during a merge goes into no run', async () => {
    const lake = await bucketLake();
    await (await open({ settings: readable, limits: RUNS })).db.indexes.create(lake.glob, { columns });
    const { Key } = (await lake.indexObjects()).find(({ Key }) => isInSecondSlice(Key));
    await lake.put(8, '500, 510');
    const { db, query } = await open({ settings: readable, limits: RUNS });
    // The new segment's descriptor is the last thing that is written before the merge.
    let altering;
    s3.proxy.fault = ({ method, url }) => {
      if (/PUT|POST/.test(method) && url.includes('lsk-segment'))
        altering ??= s3.admin.putObject({ Bucket: lake.bucket, Key, Body: 'junk' });
    };
    expect((await db.indexes.refresh(lake.glob)).warnings).toEqual([expect.stringContaining(Key)]);
    await altering;
    expect(await db.indexes.refresh(lake.glob)).toMatchObject({ segments: 1, staleFiles: 0, warnings: [] });
    expect((await query(lake.find(77))).files).toEqual([5]);
  });

  test('a build that cannot write says so, and leaves nothing', async () => {
    const lake = await bucketLake();
    const { db } = await open({ ...impatient, settings: readable });
    s3.proxy.fault = ({ method, url }) => /PUT|POST/.test(method) && url.includes('lsk-root') && 503;
    await expect(db.indexes.create(lake.glob, { columns })).rejects.toMatchObject({
      code: 'storage',
      message: expect.stringMatching(/cannot write s3:.*lsk-root/),
    });
    expect(await lake.indexObjects()).toEqual([]);
  });
});
