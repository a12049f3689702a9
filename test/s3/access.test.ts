import fs from 'node:fs';
import { cli } from '../cli/spawn.ts';
import { scratchDir } from '../support/lake.ts';
import { KEYS, LOAD_HTTPFS, secretSql, startProxy } from './servers.cjs';
import { bucketLake, isInSecondSlice, open, RUNS, s3 } from './support.ts';

const columns = ['id'];
const readable = { allow_unredacted_secrets: 'true' };
const keysInEnvironment = { AWS_ACCESS_KEY_ID: KEYS.accessKeyId, AWS_SECRET_ACCESS_KEY: KEYS.secretAccessKey };

describe('deleting', () => {
  test.each(['a readable secret', 'settings', 'variables', 'a credentials file'])(
    'takes the key from %s',
    async (from) => {
      const lake = await bucketLake({ count: 3 });
      const data = await lake.dataObjects();
      if (from === 'variables') Object.assign(process.env, keysInEnvironment);
      if (from === 'a credentials file') {
        process.env.AWS_SHARED_CREDENTIALS_FILE = `${scratchDir()}/credentials`;
        const lines = Object.entries(keysInEnvironment).map(([name, value]) => `${name.toLowerCase()} = ${value}`);
        fs.writeFileSync(process.env.AWS_SHARED_CREDENTIALS_FILE, `[default]\n${lines.join('\n')}`);
      }
      const settings = Object.entries({
        access_key_id: KEYS.accessKeyId,
        secret_access_key: KEYS.secretAccessKey,
        endpoint: `127.0.0.1:${s3.proxy.port}`,
        url_style: 'path',
        use_ssl: false,
      }).map(([name, value]) => `SET GLOBAL s3_${name} = '${value}';`);
      const { db } = await open({
        settings: from === 'a readable secret' ? readable : {},
        sql: from === 'settings' ? settings.join('') : undefined,
      });
      await db.indexes.create(lake.glob, { columns });
      expect(await db.indexes.drop(lake.glob)).toMatchObject({ removedFiles: 4 });
      expect(await lake.indexObjects()).toEqual([]);
      expect(await lake.dataObjects()).toEqual(data);
    },
  );

  test.each(['no key', 'another key', 'no permission'])('with %s empties objects, for a later vacuum', async (lack) => {
    const lake = await bucketLake({ count: 3 });
    if (lack === 'another key') Object.assign(process.env, keysInEnvironment, { AWS_ACCESS_KEY_ID: 'another' });
    if (lack === 'no permission') s3.proxy.fault = ({ method }) => method === 'DELETE' && 403;
    const { db, query } = await open({ settings: lack === 'no permission' ? readable : {} });
    await db.indexes.create(lake.glob, { columns });
    expect(await db.indexes.drop(lake.glob)).toMatchObject({ removedFiles: 4 });
    expect(s3.proxy.requests.some(({ method }) => method === 'DELETE')).toBe(lack === 'no permission');
    expect((await lake.indexObjects()).map(({ Size }) => Size)).toEqual([1, 1, 1, 1]);
    expect((await query(lake.find(20))).scan.reason.code).toBe('no-index');
    expect(await db.indexes.vacuum(lake.glob, { graceMs: 0 })).toEqual({ removedFiles: 0, removedBytes: 0 });

    s3.proxy.fault = undefined;
    await (await open({ settings: readable })).db.indexes.vacuum(lake.glob, { graceMs: 0 });
    expect(await lake.indexObjects()).toEqual([]);
  });

  test.each(['no key', 'no permission'])('with %s empties the interim segments of a run', async (lack) => {
    const lake = await bucketLake();
    if (lack === 'no permission') s3.proxy.fault = ({ method }) => method === 'DELETE' && 403;
    const { db, query } = await open({ settings: lack === 'no permission' ? readable : {}, limits: RUNS });
    const sound = { segments: 1, staleFiles: 0, warnings: [] };
    expect(await db.indexes.create(lake.glob, { columns })).toMatchObject({ ...sound, garbageBytes: 0 });
    const objects = await lake.indexObjects();
    expect(objects.filter(({ Key, Size }) => Key.endsWith('segment') && Size === 1)).toHaveLength(2);
    expect(objects.some(({ Key }) => isInSecondSlice(Key))).toBe(true);
    await lake.put(8, '500, 510');
    expect(await db.indexes.refresh(lake.glob)).toMatchObject(sound);
    expect(await query(lake.find(505))).toMatchObject({ files: [8], scan: { warnings: [] } });

    s3.proxy.fault = undefined;
    await (await open({ settings: readable })).db.indexes.vacuum(lake.glob, { graceMs: 0 });
    expect((await lake.indexObjects()).filter(({ Size }) => Size === 1)).toEqual([]);
    expect((await (await open()).query(lake.find(21))).files).toEqual([5]);
  });
});

describe('deleting follows httpfs', () => {
  const at = (port) =>
    `KEY_ID '${KEYS.accessKeyId}', SECRET '${KEYS.secretAccessKey}', ENDPOINT '127.0.0.1:${port}', URL_STYLE 'path', USE_SSL false`;
  let decoy;
  beforeAll(async () => {
    decoy = await startProxy(s3.minio.port);
    decoy.fault = () => 204;
  });
  afterEach(() => {
    decoy.requests = [];
  });
  afterAll(() => decoy.stop());

  test.each([
    ['s3', 'gcs'],
    ['s3', 'r2'],
    ['gs', 's3'],
    ['r2', 's3'],
  ])('to the secret for %s:// that has the type %s', async (scheme, type) => {
    const lake = await bucketLake({ count: 3 });
    const other = { gs: 'gcs', r2: 'r2' }[scheme];
    const sql = `CREATE SECRET used (TYPE ${type}, SCOPE '${scheme}://', ${at(s3.proxy.port)});
      ${other ? `CREATE SECRET unused (TYPE ${other}, ${at(decoy.port)});` : ''}
      SET GLOBAL s3_endpoint = '127.0.0.1:${decoy.port}'; SET GLOBAL s3_use_ssl = false; SET GLOBAL s3_url_style = 'path';
      SET GLOBAL s3_access_key_id = 'unused'; SET GLOBAL s3_secret_access_key = 'unused';`;
    const { db } = await open({ settings: readable, sql });
    const glob = lake.glob.replace('s3', scheme);
    await db.indexes.create(glob, { columns });
    expect(await db.indexes.drop(glob)).toMatchObject({ removedFiles: 4 });
    expect([await lake.indexObjects(), decoy.requests]).toEqual([[], []]);
  });

  test('and deletes nothing by a secret of type aws, which only some of its releases use', async () => {
    const lake = await bucketLake({ count: 3 });
    const sql = `CREATE SECRET (TYPE aws, ${at(s3.minio.port)});
      SET GLOBAL s3_endpoint = '127.0.0.1:${s3.proxy.port}'; SET GLOBAL s3_use_ssl = false; SET GLOBAL s3_url_style = 'path';
      SET GLOBAL s3_access_key_id = '${KEYS.accessKeyId}'; SET GLOBAL s3_secret_access_key = '${KEYS.secretAccessKey}';`;
    const { db } = await open({ settings: readable, sql });
    await db.indexes.create(lake.glob, { columns });
    await db.indexes.drop(lake.glob);
    expect((await lake.indexObjects()).map(({ Size }) => Size)).toEqual([1, 1, 1, 1]);
  });

  test('and empties the objects that outlast a delete that succeeded', async () => {
    const lake = await bucketLake({ count: 3 });
    const { db, query } = await open({ settings: readable });
    await db.indexes.create(lake.glob, { columns });
    s3.proxy.fault = ({ method }) => method === 'DELETE' && 204;
    expect(await db.indexes.drop(lake.glob)).toMatchObject({ removedFiles: 4 });
    expect((await lake.indexObjects()).map(({ Size }) => Size)).toEqual([1, 1, 1, 1]);
    expect((await query(lake.find(20))).scan.reason.code).toBe('no-index');
  });

  test("and does not run a profile's credential_process for a secret with static keys", async () => {
    const lake = await bucketLake({ count: 3 });
    const dir = scratchDir();
    process.env.AWS_CONFIG_FILE = `${dir}/config`;
    fs.writeFileSync(`${dir}/config`, `[default]\ncredential_process = touch ${dir}/marker\n`);
    const { db } = await open();
    await db.indexes.create(lake.glob, { columns });
    expect(await db.indexes.drop(lake.glob)).toMatchObject({ removedFiles: 4 });
    expect(fs.readdirSync(dir)).toEqual(['config']);
  });
});

describe('indexDir', () => {
  test('serves a bucket that can only be read', async () => {
    const lake = await bucketLake();
    const Resource = [`arn:aws:s3:::${lake.bucket}`, `arn:aws:s3:::${lake.bucket}/*`];
    const Statement = [{ Effect: 'Allow', Principal: '*', Action: ['s3:GetObject', 's3:ListBucket'], Resource }];
    await s3.admin.putBucketPolicy({
      Bucket: lake.bucket,
      Policy: JSON.stringify({ Version: '2012-10-17', Statement }),
    });
    await expect((await open({ keys: null })).db.indexes.create(lake.glob, { columns })).rejects.toMatchObject({
      code: 'storage',
      message: expect.stringContaining('indexDir'),
    });
    const { db, query } = await open({ keys: null, indexDir: scratchDir() });
    await db.indexes.create(lake.glob, { columns });
    expect((await query(lake.find(21))).files).toEqual([5]);
    expect(await lake.indexObjects()).toEqual([]);
  });

  test('may be another bucket', async () => {
    const [lake, other] = [await bucketLake(), await bucketLake({ count: 0 })];
    const indexDir = `s3://${other.bucket}/indexes/`;
    await (await open({ indexDir })).db.indexes.create(lake.glob, { columns });
    expect((await (await open({ indexDir })).query(lake.find(21))).files).toEqual([5]);
    expect([await lake.indexObjects(), await other.indexObjects()]).toMatchObject([[], { length: 4 }]);
  });
});

test.each(['AWS variables', 'a secret in its init file'])('the CLI works with %s', async (from) => {
  const lake = await bucketLake();
  const dir = scratchDir();
  const usesVariables = from === 'AWS variables';
  fs.writeFileSync(`${dir}/init.sql`, LOAD_HTTPFS + (usesVariables ? '' : secretSql(s3.proxy.port)));
  const env = {
    HOME: dir,
    AWS_EC2_METADATA_DISABLED: 'true',
    ...(usesVariables && { ...keysInEnvironment, AWS_ENDPOINT_URL: `http://127.0.0.1:${s3.proxy.port}` }),
  };
  const run = async (...args) => {
    const shared = ['--json', '--init', `${dir}/init.sql`, '--config', 'allow_unsigned_extensions=true'];
    const { code, stdout, stderr } = await cli([...args, ...shared], { env });
    expect(code === 0 ? '' : stderr).toBe('');
    return JSON.parse(stdout);
  };
  expect(await run('index', lake.glob, '--columns', 'id')).toMatchObject({ totalFiles: 8, staleFiles: 0 });
  expect((await run('explain', lake.find(21))).scans).toMatchObject([{ keptFiles: 1 }]);
  await run('drop', lake.glob);
  expect((await lake.indexObjects()).map(({ Size }) => Size)).toEqual(usesVariables ? [] : [1, 1, 1, 1]);
});
