import { quoteText } from '../../base/quote.ts';
import type { Engine, Settings } from '../../duckdb/engine.ts';

/** How DuckDB reaches a path, as far as it tells. */
export interface S3Access {
  /** Absent for AWS's own. */
  readonly endpoint: string | undefined;
  readonly region: string;
  readonly pathStyle: boolean;
  readonly keyId: string | undefined;
  /** Absent if DuckDB hides it, as it does unless it was started with `allow_unredacted_secrets`. */
  readonly secret: string | undefined;
  readonly sessionToken: string | undefined;
  /** Whether the user had DuckDB search AWS's chain of credentials. */
  readonly usesChain: boolean;
  readonly timeoutMs: number;
  readonly retries: number;
}

/**
 * Whatever a path's scheme, httpfs takes the first of these types that has a secret in scope. So
 * `CREATE SECRET (TYPE gcs, SCOPE 's3://b')` serves `s3://b`, unless a secret of type `s3` matches too.
 */
const SECRET_TYPES = ['s3', 'r2', 'gcs', 'aws'];

const CREDENTIAL_SETTINGS = ['s3_access_key_id', 's3_secret_access_key', 's3_session_token', 'http_proxy_password'];

/** Settings that can make one path name another object. A key is one, since some stores give each tenant its own buckets. */
export const STORE_SETTINGS: readonly string[] = [
  's3_endpoint',
  's3_region',
  's3_url_style',
  's3_use_ssl',
  's3_url_compatibility_mode',
  's3_access_key_id',
  'enable_global_s3_configuration',
];

/** The settings that may be written to a file. */
export function withoutCredentials(settings: Settings): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => !CREDENTIAL_SETTINGS.includes(name)));
}

/** The fields of the secret that httpfs picks for the path. There are none if no secret is in scope. */
async function secretFor(path: string, isReadable: boolean, engine: Engine): Promise<Map<string, string>> {
  for (const type of SECRET_TYPES) {
    const [row] = await engine.rows(
      `SELECT secret_string FROM duckdb_secrets(redact = ${!isReadable})
       JOIN which_secret(${quoteText(path)}, '${type}') USING (name, storage)`,
    );
    if (row)
      return new Map([...String(row[0]).matchAll(/(\w+)=([^;]*)/g)].map(([, name = '', text = '']) => [name, text]));
  }
  return new Map();
}

/**
 * Follows httpfs: each value comes from the secret if that has the field, and otherwise from the older `s3_` setting.
 * It gives nothing for a secret of type `aws`, which httpfs 1.5.1 passes over and later releases use.
 */
export async function accessTo(path: string, engine: Engine): Promise<S3Access | undefined> {
  const named = await engine.rows(
    `SELECT name, value FROM duckdb_settings()
     WHERE regexp_matches(name, '^(s3_|http_|allow_unredacted_secrets|enable_global_s3_configuration)')`,
  );
  const settings = new Map(named.map(([name, value]) => [String(name), String(value ?? '')]));
  const isReadable = settings.get('allow_unredacted_secrets') === 'true';
  const usesSettings = settings.get('enable_global_s3_configuration') !== 'false';
  const fields = await secretFor(path, isReadable, engine);
  if (fields.get('type') === 'aws') return undefined;
  const option = (field: string, setting = field): string | undefined =>
    (fields.get(field) ?? (usesSettings ? settings.get(`s3_${setting}`) : undefined)) || undefined;
  const hidden = (field: string, setting = field): string | undefined =>
    fields.has(field) && !isReadable ? undefined : option(field, setting);

  // For Google's schemes, only a secret can change the endpoint and the style.
  const isGoogle = /^gc?s:/.test(path);
  const host = isGoogle ? fields.get('endpoint') || 'storage.googleapis.com' : option('endpoint');
  const style = isGoogle ? fields.get('url_style') || 'path' : option('url_style');
  const scheme = option('use_ssl') === 'false' ? 'http' : 'https';
  return {
    endpoint: host === undefined || host === 's3.amazonaws.com' ? undefined : `${scheme}://${host}`,
    region: option('region') ?? 'us-east-1',
    pathStyle: style === 'path',
    keyId: option('key_id', 'access_key_id'),
    secret: hidden('secret', 'secret_access_key'),
    sessionToken: hidden('session_token'),
    usesChain: fields.get('provider') === 'credential_chain',
    timeoutMs: 1000 * Number(settings.get('http_timeout') || 30),
    retries: Number(settings.get('http_retries') || 3),
  };
}
