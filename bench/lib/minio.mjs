// For the scripts that with-s3.mjs starts.
import fs from 'node:fs';
import path from 'node:path';
import { adminClient, LOAD_HTTPFS, secretSql, startMinio, startProxy } from '../../test/s3/servers.cjs';
import { createInstance } from './duckdb.mjs';
import { scratchDir } from './lakes.mjs';

const UPLOADS = 8;

/** Starts MinIO and a proxy in front of it, and uploads a local lake. The caller stops both servers. */
export async function serveLake(local, folder) {
  const minio = await startMinio(scratchDir());
  const proxy = await startProxy(minio.port);
  console.error('uploading');
  const admin = adminClient(minio.port);
  await admin.createBucket({ Bucket: 'bench' });
  const waiting = Array.from({ length: local.files }, (_, file) => local.file(file));
  const upload = async () => {
    for (let file = waiting.pop(); file; file = waiting.pop())
      await admin.putObject({ Bucket: 'bench', Key: `${folder}/${path.basename(file)}`, Body: fs.readFileSync(file) });
  };
  await Promise.all(Array.from({ length: UPLOADS }, upload));
  admin.destroy();
  const glob = `s3://bench/${folder}/*.parquet`;
  return { lake: { ...local, glob, from: `'${glob}'` }, minio, proxy };
}

export async function instanceAt(port) {
  const instance = await createInstance({ allow_unsigned_extensions: 'true' });
  await (await instance.connect()).run(LOAD_HTTPFS + secretSql(port));
  return instance;
}
