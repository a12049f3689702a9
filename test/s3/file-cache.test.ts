import { contentOf, scratchDir } from '../support/lake.ts';
import { secretSql } from './servers.cjs';
import { bucketLake, open, s3 } from './support.ts';

const CACHE_ON = 'SET GLOBAL enable_external_file_cache = true;';

const createView = ({ glob }) => `CREATE ARRAY VIEW near AS SELECT count(*) AS cnt
  FROM '${glob}' a SIMILARITY JOIN '${glob}' b ON a.id = b.id WITH SHAPE L1(2) GROUP BY a.id`;

/** File n has the ids from 100 n on. `overwrite` gives file 2 those from 900 on, after DuckDB has cached it. */
async function cachedLake(caching, options = {}) {
  const lake = await bucketLake({ count: 0 });
  const put = (file, from) =>
    s3.plain.run(`COPY (SELECT i AS id, i AS v, i % 100 AS common FROM range(${from}, ${from + 4}) t(i))
        TO 's3://${lake.bucket}/${lake.key(file)}' (COMPRESSION uncompressed)`);
  for (let file = 0; file < 6; file++) await put(file, 100 * file);
  const opened = await open({ sql: secretSql(s3.proxy.port) + caching, ...options });
  const overwrite = async () => {
    const sizes = async () => (await lake.dataObjects()).map(({ Size }) => Size);
    const before = await sizes();
    await opened.connection.run(`FROM '${lake.glob}'`);
    await opened.connection.run(`FROM 's3://${lake.bucket}/${lake.key(2)}'`);
    await put(2, 900);
    expect(await sizes()).toEqual(before);
  };
  return { ...opened, lake, overwrite };
}

test('under NO_VALIDATION nothing is stored from an object that was overwritten, and queries still skip', async () => {
  const viewDir = scratchDir();
  const unchecked = `${CACHE_ON} SET GLOBAL validate_external_file_cache = 'NO_VALIDATION';`;
  const { db, lake, connection, overwrite, query } = await cachedLake(unchecked, { viewDir, cache: true });
  const other = await open({ viewDir });
  await other.db.indexes.create(lake.glob, { columns: ['id'] });
  await other.connection.run(createView(lake));
  expect((await query(lake.find(301))).files).toEqual([3]);
  await overwrite();
  const advice = /reset validate_external_file_cache/;
  expect(await db.indexes.refresh(lake.glob)).toMatchObject({
    staleFiles: 1,
    warnings: [expect.stringMatching(advice)],
  });
  expect(await (await open()).query(lake.find(901))).toMatchObject({ rows: { length: 1 } });
  await expect(connection.run('REFRESH ARRAY VIEW near')).rejects.toThrow(advice);
  expect((await other.connection.runAndReadAll('FROM near WHERE id = 901')).getRowsJS()).toEqual([[901n, 4n]]);

  const sql = `FROM '${lake.glob}' WHERE v = 901`;
  for (let time = 0; time < 2; time++) await connection.run(sql);
  await db.cache.settle();
  await connection.run('SET GLOBAL enable_external_file_cache = false');
  expect((await query(sql)).rows).toHaveLength(1);
});

test('under NO_VALIDATION objects that DuckDB has not cached are indexed', async () => {
  const { db, lake, query } = await cachedLake(
    `${CACHE_ON} SET GLOBAL validate_external_file_cache = 'NO_VALIDATION';`,
  );
  expect(await db.indexes.create(lake.glob, { columns: ['id'] })).toMatchObject({ staleFiles: 0, warnings: [] });
  expect((await query(lake.find(301))).rows).toHaveLength(1);
  expect((await db.indexes.drop(lake.glob)).removedFiles).toBeGreaterThan(0);
});

describe('after an overwrite of an object whose bytes, footer, size and time DuckDB has cached', () => {
  const caching = `${CACHE_ON} SET GLOBAL enable_http_metadata_cache = true; SET GLOBAL parquet_metadata_cache = true;`;

  test.each(['glob', 'list'])('a refresh of a %s indexes the new rows', async (kind) => {
    const { db, lake, overwrite } = await cachedLake(caching);
    const keys = [0, 1, 2, 3, 4, 5].map((file) => `'s3://${lake.bucket}/${lake.key(file)}'`);
    const source = `read_parquet(${kind === 'glob' ? `'${lake.glob}'` : `[${keys}]`})`;
    await db.indexes.create(source, { columns: ['id'] });
    await overwrite();
    await db.indexes.refresh(source);
    expect(await (await open()).query(lake.find(901))).toMatchObject({ files: [2], rows: { length: 1 } });
  });

  test('the cache learns the new rows', async () => {
    const { db, lake, connection, overwrite, query } = await cachedLake(caching, { cache: true });
    await db.indexes.create(lake.glob, { columns: ['id'] });
    await overwrite();
    await db.indexes.refresh(lake.glob);
    const sql = `FROM '${lake.glob}' WHERE v = 901`;
    // These two only ask for the lesson. Their answers, like plain DuckDB's here, may come from the old bytes.
    for (let time = 0; time < 2; time++) await connection.run(sql).catch(() => undefined);
    await db.cache.settle();
    await connection.run(`SET GLOBAL enable_external_file_cache = false; SET GLOBAL enable_http_metadata_cache = false;
      SET GLOBAL parquet_metadata_cache = false`);
    expect(await query(sql)).toMatchObject({ files: [2], rows: { length: 1 } });
  });

  test("an array view's refresh stores the new rows", async () => {
    const viewDir = scratchDir();
    const { lake, connection, overwrite } = await cachedLake(caching, { viewDir });
    const from = `'${lake.glob}'`;
    await connection.run(createView(lake));
    await overwrite();
    const [refreshed] = (await connection.runAndReadAll('REFRESH ARRAY VIEW near')).getRowObjectsJS();
    expect(refreshed).toMatchObject({ files_changed: 1n });
    const plain = `SELECT a.id, count(*) AS cnt FROM ${from} a JOIN ${from} b ON abs(a.id - b.id) <= 2 GROUP BY a.id`;
    const reader = (await open({ viewDir })).connection;
    expect(contentOf(await reader.runAndReadAll('FROM near'))).toEqual(contentOf(await s3.plain.runAndReadAll(plain)));
  });
});
