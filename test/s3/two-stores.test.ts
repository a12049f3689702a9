import fs from 'node:fs';
import { scratchDir } from '../support/lake.ts';
import { adminClient, KEYS, secretSql, startMinio } from './servers.cjs';
import { bucketLake, open, s3 } from './support.ts';

const dir = scratchDir();
let second;

beforeAll(async () => {
  second = await startMinio(dir);
  second.admin = adminClient(second.port);
});

afterAll(async () => {
  second.admin.destroy();
  await second.stop();
});

/** An indexed lake in the first store, and a copy in the second whose files 2 and 5 have changed places. */
async function twins() {
  const lake = await bucketLake();
  const Bucket = lake.bucket;
  await second.admin.createBucket({ Bucket });
  const copy = async (from, to) => {
    const { Body } = await s3.admin.getObject({ Bucket, Key: lake.key(from) });
    await second.admin.putObject({ Bucket, Key: lake.key(to), Body: await Body.transformToByteArray() });
  };
  for (const [to, from] of [0, 1, 5, 3, 4, 2, 6, 7].entries()) await copy(from, to);
  const sql = `SET GLOBAL s3_endpoint = '127.0.0.1:${s3.proxy.port}'; SET GLOBAL s3_use_ssl = false;
    SET GLOBAL s3_url_style = 'path'; SET GLOBAL s3_access_key_id = '${KEYS.accessKeyId}';
    SET GLOBAL s3_secret_access_key = '${KEYS.secretAccessKey}';`;
  const viewDir = scratchDir();
  const opened = await open({ sql, viewDir });
  await opened.db.indexes.create(lake.glob, { columns: ['id'] });
  return { ...opened, lake, copy, viewDir };
}

const endpointAt = ({ port }) => `SET s3_endpoint = '127.0.0.1:${port}'`;

test.each([
  ['a setting', () => endpointAt(second), () => endpointAt(s3.proxy), /own s3_endpoint/],
  ['an uncommitted secret', () => `BEGIN; ${secretSql(second.port)}`, () => 'ROLLBACK', /other secrets/],
])('a connection that %s leads to another store skips nothing', async (_, enter, leave, detail) => {
  const { lake, connection, query } = await twins();
  expect((await query(lake.find(21))).files).toEqual([5]);
  await connection.run(enter());
  expect(await query(lake.find(21))).toMatchObject({
    rows: { length: 1 },
    requests: [],
    scan: { reason: { code: 'unsupported-source', detail: expect.stringMatching(detail) } },
  });
  await connection.run(leave());
  await connection.run('BEGIN');
  expect((await query(lake.find(21))).files).toEqual([5]);
});

test("a RESET hides the instance's setting, so it counts as the connection's own", async () => {
  const { lake, connection } = await twins();
  // A RESET of the endpoint would send this test to AWS.
  await connection.run('RESET s3_access_key_id');
  expect((await connection.explain(lake.find(21))).scans[0].reason.detail).toMatch(/own s3_access_key_id/);
});

test('an array view follows the store in which it was made', async () => {
  const { lake, connection, copy } = await twins();
  await connection.run(endpointAt(second));
  await connection.run(`CREATE ARRAY VIEW near AS SELECT count(*) AS cnt
    FROM '${lake.glob}' a SIMILARITY JOIN '${lake.glob}' b ON a.id = b.id WITH SHAPE L1(1) GROUP BY a.id`);
  await copy(0, 1);
  const rows = async (sql) => (await connection.runAndReadAll(`${sql} ORDER BY 1`)).getRowsJS();
  const expected = await rows(
    `SELECT a.id, count(*) FROM '${lake.glob}' a JOIN '${lake.glob}' b ON abs(a.id - b.id) <= 1 GROUP BY a.id`,
  );
  expect(await rows('FROM near')).toEqual(expected);
  await connection.run('REFRESH ARRAY VIEW near');
  expect(await rows('FROM near')).toEqual(expected);
});

test("an array view does not store the connection's credentials", async () => {
  const [viewDir, data] = [scratchDir(), `${scratchDir()}/points.csv`];
  fs.writeFileSync(data, 'id\n1\n2\n');
  const { connection } = await open({ viewDir });
  await connection.run("SET s3_secret_access_key = 'hush-hush'");
  await connection.run(`CREATE ARRAY VIEW near AS SELECT count(*) AS cnt
    FROM '${data}' a SIMILARITY JOIN '${data}' b ON a.id = b.id WITH SHAPE L1(1) GROUP BY a.id`);
  const descriptor = fs.readdirSync(`${viewDir}/near`).find((name) => name.endsWith('.lsk-view'));
  const text = fs.readFileSync(`${viewDir}/near/${descriptor}`, 'utf8');
  expect([text.includes('TimeZone'), text.includes('hush-hush')]).toEqual([true, false]);
});
