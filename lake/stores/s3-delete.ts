import type { S3Client } from '@aws-sdk/client-s3';
import type { Engine } from '../../duckdb/engine.ts';
import { accessTo, type S3Access } from './s3-access.ts';

interface Keys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
}

const AT_ONCE = 16;

/**
 * Deletes objects of one folder, which DuckDB cannot do. Returns those that are left, because the client is not
 * installed, no credentials were found, or the store refused.
 */
export async function deleteObjects(paths: readonly string[], engine: Engine): Promise<readonly string[]> {
  const [first] = paths;
  const client = first && (await clientFor(first, engine).catch(() => undefined));
  if (!client) return paths;
  const { DeleteObjectCommand } = await import('@aws-sdk/client-s3');
  try {
    // One request for each: compatible stores disagree about the checksum of a bulk delete, and some have none.
    for (let from = 0; from < paths.length; from += AT_ONCE) {
      const batch = paths.slice(from, from + AT_ONCE);
      const results = await Promise.allSettled(
        batch.map((path) => {
          const [, Bucket, Key] = /^\w+:\/\/([^/]+)\/(.+)$/s.exec(path) ?? [];
          return client.send(new DeleteObjectCommand({ Bucket, Key }));
        }),
      );
      const failed = batch.filter((_, index) => results[index]?.status === 'rejected');
      if (failed.length > 0) return [...failed, ...paths.slice(from + AT_ONCE)];
    }
    return [];
  } finally {
    client.destroy();
  }
}

async function clientFor(path: string, engine: Engine): Promise<S3Client | undefined> {
  const access = await accessTo(path, engine);
  if (!access) return undefined;
  const credentials = await keysFor(access);
  if (!credentials && !access.usesChain) return undefined;
  const { S3Client } = await import('@aws-sdk/client-s3');
  return new S3Client({
    credentials,
    endpoint: access.endpoint,
    ignoreConfiguredEndpointUrls: true,
    region: access.region,
    followRegionRedirects: true,
    forcePathStyle: access.pathStyle,
    // The `auto` mode, which a profile may name, would ask the instance for its region.
    defaultsMode: 'standard',
    maxAttempts: access.retries + 1,
    requestHandler: { connectionTimeout: access.timeoutMs, socketTimeout: access.timeoutMs },
  });
}

/** Only the key that DuckDB uses will do: another may be for another store, or allowed more than the user meant. */
async function keysFor({ keyId, secret, sessionToken }: S3Access): Promise<Keys | undefined> {
  if (!keyId) return undefined;
  if (secret) return { accessKeyId: keyId, secretAccessKey: secret, sessionToken };
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN } = process.env;
  if (AWS_ACCESS_KEY_ID === keyId && AWS_SECRET_ACCESS_KEY)
    return { accessKeyId: keyId, secretAccessKey: AWS_SECRET_ACCESS_KEY, sessionToken: AWS_SESSION_TOKEN || undefined };
  // The files are only parsed. The client's own provider would run a profile's `credential_process`, or assume its role.
  const { parseKnownFiles } = await import('@smithy/core/config');
  const profiles = Object.values(await parseKnownFiles({ ignoreCache: true }));
  const stored = profiles.find((profile) => profile.aws_access_key_id === keyId && profile.aws_secret_access_key);
  if (!stored?.aws_secret_access_key) return undefined;
  return { accessKeyId: keyId, secretAccessKey: stored.aws_secret_access_key, sessionToken: stored.aws_session_token };
}
