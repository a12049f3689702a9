import fs from 'node:fs';
import os from 'node:os';
import { wrap } from '../../index.ts';
import { contentOf, createInstance } from '../support/lake.ts';
import { adminClient, KEYS, LOAD_HTTPFS, secretSql, startMinio, startProxy } from './servers.cjs';

/** The servers of this test file, once its tests run. */
export const s3 = { minio: undefined, proxy: undefined, admin: undefined, plain: undefined };

/** Builds a `bucketLake` as two segments, and merges them in several slices into a run with pages. */
export const RUNS = { segmentRows: 80, sliceEntries: 64, partEntries: 32, rootBuckets: 4, pageParts: 2 };

/** Whether a key or a URL is that of a part in the second slice of a run. */
export const isInSecondSlice = (name) => /\/0-1-\d+\.lsk-part/.test(name);

const environment = { ...process.env };
// A `scratchDir` would be removed while MinIO still writes there.
const dir = fs.mkdtempSync(`${os.tmpdir()}/lakeskip-test-`);
let buckets = 0;

beforeAll(async () => {
  s3.minio = await startMinio(dir);
  s3.proxy = await startProxy(s3.minio.port);
  s3.admin = adminClient(s3.minio.port);
  s3.plain = await (await instanceAt(s3.minio.port)).connect();
});

afterEach(() => {
  Object.assign(s3.proxy, { fault: undefined, stamp: undefined, requests: [] });
  process.env = { ...environment };
});

afterAll(async () => {
  s3.admin.destroy();
  s3.proxy.stop();
  await s3.minio.stop();
  fs.rmSync(dir, { recursive: true, force: true });
});

async function instanceAt(port, { keys = KEYS, settings = {}, sql = secretSql(port, keys) } = {}) {
  const instance = await createInstance({ allow_unsigned_extensions: 'true', secret_directory: dir, ...settings });
  const connection = await instance.connect();
  // Without the cache, the proxy sees every file that is read.
  await connection.run(`${LOAD_HTTPFS} SET GLOBAL enable_external_file_cache = false; ${sql}`);
  connection.closeSync();
  return instance;
}

/** A wrapped instance that reaches MinIO through the proxy. */
export async function open({ keys = KEYS, settings = {}, sql = undefined, ...options } = {}) {
  const reports = [];
  const instance = await instanceAt(s3.proxy.port, { keys, settings, sql });
  const db = wrap(instance, { cache: false, onQuery: (report) => reports.push(report), ...options });
  const connection = await db.connect();
  /** Checks the answer against plain DuckDB's, and tells which data files the proxy saw read. */
  const query = async (text) => {
    s3.proxy.requests = [];
    const content = contentOf(await connection.runAndReadAll(text));
    const { requests } = s3.proxy;
    expect(content).toEqual(contentOf(await s3.plain.runAndReadAll(text)));
    // A listing of one key names it after the question mark, and reads nothing of it.
    const read = requests.flatMap(({ url }) => /^[^?]*\/f(\d+)\.(parquet|csv)$/.exec(url)?.[1] ?? []).map(Number);
    const files = [...new Set(read)].sort((a, b) => a - b);
    return { rows: content.rows, files, requests, scan: reports.at(-1).scans[0] };
  };
  return { db, connection, query };
}

/** A new bucket with a lake in which `id` is in file `id % count`. */
export async function bucketLake({ count = 8, folder = 'lake', format = 'parquet' } = {}) {
  const bucket = `bucket-${buckets++}`;
  await s3.admin.createBucket({ Bucket: bucket });
  const key = (file) => `${folder}/f${String(file).padStart(4, '0')}.${format}`;
  const put = (file, ids) =>
    s3.plain.run(`COPY (SELECT i AS id, 'n' || i AS name FROM range(${ids}) t(i)) TO 's3://${bucket}/${key(file)}'`);
  for (let file = 0; file < count; file++) await put(file, `${file}, ${count * 20}, ${count}`);
  const glob = `s3://${bucket}/${folder}/*.${format}`;
  const objects = async () => (await s3.admin.listObjectsV2({ Bucket: bucket })).Contents ?? [];
  return {
    bucket,
    glob,
    key,
    put,
    find: (id) => `FROM '${glob}' WHERE id = ${id}`,
    indexObjects: async () => (await objects()).filter(({ Key }) => Key.includes('.lsk-')),
    dataObjects: async () => (await objects()).filter(({ Key }) => !Key.includes('.lsk-')),
  };
}
