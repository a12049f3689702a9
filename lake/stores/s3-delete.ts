import type { S3Client } from '@aws-sdk/client-s3';
import pLimit from 'p-limit';
import type { Engine } from '../../duckdb/engine.ts';
import { isStatementFailure } from '../../duckdb/failures.ts';
import { accessTo, type S3Access } from './s3-access.ts';

interface Keys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
}

const AT_ONCE = 16;
/** Node's codes for a package that is missing, or too old to have the module that is asked for. */
const NOT_INSTALLED = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND', 'ERR_PACKAGE_PATH_NOT_EXPORTED'];

/**
 * Deletes objects of one folder, which DuckDB cannot do. Returns those that are left, because the client is not
 * installed, no credentials were found, or the store refused.
 */
export async function deleteObjects(paths: readonly string[], engine: Engine): Promise<readonly string[]> {
  const [first] = paths;
  const client = first && (await clientFor(first, engine).catch(withoutClient));
  if (!client) return paths;
  const { DeleteObjectCommand } = await import('@aws-sdk/client-s3');
  let isRefused = false;
  try {
    // One request for each: compatible stores disagree about the checksum of a bulk delete, and some have none.
    const isDeleted = await pLimit(AT_ONCE).map(paths, async (path) => {
      // A store that refuses one request would refuse the others too, perhaps each after a long wait.
      if (isRefused) return false;
      const [, Bucket, Key] = /^\w+:\/\/([^/]+)\/(.+)$/s.exec(path) ?? [];
      const [{ status }] = await Promise.allSettled([client.send(new DeleteObjectCommand({ Bucket, Key }))]);
      isRefused ||= status === 'rejected';
      return status === 'fulfilled';
    });
    return paths.filter((_, index) => !isDeleted[index]);
  } finally {
    client.destroy();
  }
}

/** There is no client where its optional packages are not installed, or where DuckDB does not show its secrets. */
function withoutClient(error: unknown): undefined {
  const { code } = (error ?? {}) as { code?: unknown };
  if (NOT_INSTALLED.includes(String(code)) || isStatementFailure(error)) return undefined;
  throw error;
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
