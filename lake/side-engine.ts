import { DuckDBInstance, DuckDBListValue } from '@duckdb/node-api';
import { LakeskipError } from '../base/errors.ts';
import { quoteName, quoteText } from '../base/quote.ts';
import { currentSettings, Engine, rowsOf, type Settings } from '../duckdb/engine.ts';
import { readSettings } from '../duckdb/settings.ts';
import { isRemote } from './paths/identity.ts';
import { scratchParent, scratchPath } from './stores/scratch.ts';

/** What it takes to open an instance that reads local files as the user's does, without any of the user's databases. */
export interface Blueprint {
  readonly settings: Settings;
  readonly extensions: readonly string[];
  /** Absent if there is no sandbox. */
  readonly allowed: { readonly directories: readonly string[]; readonly paths: readonly string[] } | undefined;
  /** Where it may spill to disk. Absent if the user's instance may not. */
  readonly spillParent: string | undefined;
}

/** An instance of lakeskip's own. */
export interface Detached {
  readonly engine: Engine;
  close(): void;
}

const RESOURCES = [
  'memory_limit',
  'max_temp_directory_size',
  'autoinstall_known_extensions',
  'autoload_known_extensions',
  'extension_directory',
];
/** These add only remote file systems, which a detached instance does not use. */
const FILE_SYSTEM_EXTENSIONS = ['httpfs', 'aws', 'azure'];

/**
 * With any other value, DuckDB may serve the old bytes of a file that has changed. A session can override these, as in
 * `SET SESSION validate_external_file_cache = 'VALIDATE_ALL'`. It cannot override `cache_local_files`.
 */
const FRESH_READS: Settings = {
  validate_external_file_cache: 'VALIDATE_ALL',
  parquet_metadata_cache: 'false',
  enable_http_metadata_cache: 'false',
};

/**
 * For remote Parquet files the session's override is not enough: DuckDB 1.5.1 accepts it, and still serves the old bytes.
 * Nor is it enough to change the instance's setting for a while, once an overwritten object has been listed without it.
 */
function trustsCachedObjects(settings: ReadonlyMap<string, string>): boolean {
  const isOn = settings.get('enable_external_file_cache') === 'true';
  return isOn && settings.get('validate_external_file_cache') === 'NO_VALIDATION';
}

async function allSettings(user: Engine): Promise<Map<string, string>> {
  const rows = await user.rows(
    `SELECT name, value FROM duckdb_settings()
     UNION ALL SELECT 'database files', CAST(count(path) AS VARCHAR) FROM duckdb_databases()`,
  );
  const settings = new Map(rows.map(([name, value]) => [String(name), String(value ?? '')]));
  user.pool.mayHoldFiles = settings.get('database files') !== '0';
  return settings;
}

export async function blueprintOf(user: Engine): Promise<Blueprint> {
  const [all] = await Promise.all([allSettings(user), user.sandbox.check()]);
  return blueprintFrom(all, user);
}

async function blueprintFrom(all: ReadonlyMap<string, string>, user: Engine): Promise<Blueprint> {
  const isSandboxed = user.sandbox.isOn;
  // Under `disabled_filesystems`, even what the settings list as allowed is out of reach.
  const reachable = async (list: unknown, suffix: string): Promise<string[]> => {
    const paths = list instanceof DuckDBListValue ? list.items.map(String) : [];
    const verdicts = await Promise.all(paths.map((path) => !isRemote(path) && user.sandbox.allows(path + suffix)));
    return paths.filter((_, index) => verdicts[index]);
  };
  return user.borrow(async (connection) => {
    const [[directories, paths] = []] = await rowsOf(
      connection,
      "SELECT current_setting('allowed_directories'), current_setting('allowed_paths')",
    );
    // Listing the extensions reads their folder, which a sandbox forbids.
    const extensions = isSandboxed
      ? []
      : await rowsOf(
          connection,
          "SELECT extension_name FROM duckdb_extensions() WHERE loaded AND install_mode <> 'STATICALLY_LINKED'",
        );
    const resources = RESOURCES.flatMap((name) => (all.get(name) ? [[name, all.get(name)]] : []));
    return {
      settings: { ...(await readSettings(connection)), ...Object.fromEntries(resources) },
      extensions: extensions.map(String).filter((name) => !FILE_SYSTEM_EXTENSIONS.includes(name)),
      allowed: isSandboxed
        ? { directories: await reachable(directories, 'file'), paths: await reachable(paths, '') }
        : undefined,
      // Without a folder that it may write to, the instance does not spill.
      spillParent: all.get('temp_directory') ? await scratchParent(connection).catch(() => undefined) : undefined,
    };
  });
}

/** Opens an in-memory instance that caches no file. Throws if it cannot be made to read as the user's does. */
export async function openDetached({ settings, extensions, allowed, spillParent }: Blueprint): Promise<Detached> {
  const instance = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    enable_external_file_cache: 'false',
    temp_directory: spillParent === undefined ? '' : scratchPath(spillParent),
  });
  const engine = new Engine(instance);
  const release = engine.pool.hold();
  const close = (): void => {
    release();
    engine.pool.close();
    instance.closeSync();
  };
  try {
    await engine.scratch(async (connection) => {
      const set = (name: string, sql: string): Promise<unknown> =>
        connection.run(`SET GLOBAL ${quoteName(name)} = ${sql}`);
      const defaults = await currentSettings(connection, Object.keys(settings));
      for (const [name, value] of Object.entries(settings))
        if (value !== defaults[name]) await set(name, quoteText(value));
      for (const name of extensions) await connection.run(`LOAD ${quoteName(name)}`);
      if (!allowed) return;
      await set('allowed_directories', `[${allowed.directories.map(quoteText).join(', ')}]`);
      await set('allowed_paths', `[${allowed.paths.map(quoteText).join(', ')}]`);
      await set('enable_external_access', 'false');
    });
    return { engine, close };
  } catch (error) {
    close();
    throw error;
  }
}

export interface SideWork {
  /** The globs and folders that the work reads. Only the user's own instance has the secrets for remote ones. */
  readonly paths: readonly string[];
  /** Whether the user may close the database before the work is over. That is not so for part of a statement. */
  readonly mayOutlive: boolean;
}

/** Runs work on the engine that `openSideEngine` gives. */
export async function onSideEngine<T>(user: Engine, side: SideWork, work: (engine: Engine) => Promise<T>): Promise<T> {
  const { engine, close } = await openSideEngine(user, side);
  return engine.pool === user.pool ? work(engine) : engine.pool.during(() => work(engine)).finally(close);
}

/**
 * An engine for work whose results are stored. It reads files as they are now, and not from DuckDB's cache. If the work
 * may outlive the user's database, the engine does not keep that open either, wherever this can be arranged. Otherwise
 * it shares the user's pool, and closing it does nothing.
 */
export async function openSideEngine(user: Engine, { paths, mayOutlive }: SideWork): Promise<Detached> {
  const settings = await allSettings(user);
  await user.sandbox.check();
  const isCached = settings.get('cache_local_files') === 'true' && !paths.every(isRemote);
  const wantsOwn = isCached || (mayOutlive && user.pool.mayHoldFiles);
  // Any setting or extension may refuse to be copied. The work then stays on the user's instance, if that is safe.
  const detached =
    wantsOwn && !paths.some(isRemote)
      ? await blueprintFrom(settings, user)
          .then(openDetached)
          .catch(() => undefined)
      : undefined;
  if (detached) return detached;

  if (isCached) throw outdatedCache('cache_local_files');
  const overrides = Object.entries(FRESH_READS).filter(([name, value]) => (settings.get(name) ?? value) !== value);
  if (overrides.length === 0) return { engine: user, close: () => undefined };
  const cached = trustsCachedObjects(settings)
    ? await user.rows('SELECT DISTINCT path FROM duckdb_external_file_cache()')
    : [];
  const engine = new Engine(user, Object.fromEntries(overrides), cached.map(String).filter(isRemote));
  await engine.rows('SELECT 1').catch((cause: unknown) => {
    throw outdatedCache(overrides.map(([name]) => name).join(' and '), cause);
  });
  return { engine, close: () => undefined };
}

/** For work that cannot leave out the files that DuckDB may serve from its cache. */
export function requireValidated({ unvalidated }: Engine, paths: readonly string[]): void {
  if (paths.some((path) => unvalidated.has(path))) throw outdatedCache('validate_external_file_cache');
}

function outdatedCache(names: string, cause?: unknown): LakeskipError {
  const message = `DuckDB could read outdated bytes from its cache; reset ${names}, or use another instance for this`;
  return new LakeskipError('bad-input', message, { cause });
}
