import { version } from '@duckdb/node-api';
import { LakeskipError } from '../base/errors.ts';

/** The full version of the DuckDB that is loaded, such as `v1.5.6`. Each release has its own time zone rules. */
export const DUCKDB_VERSION = version();

/** Its major and minor version, such as `v1.5`. */
export const DUCKDB_MINOR = DUCKDB_VERSION.split('.').slice(0, 2).join('.');

/** For this folder only. Other code asks `QUIRKS` about the difference that it cares about. */
export const IS_DUCKDB_1 = DUCKDB_VERSION.startsWith('v1.');

const TESTED_MINORS: readonly string[] = ['v1.5', 'v2.0'];

/** Why this DuckDB cannot be relied on, or nothing if lakeskip's tests have run on its minor version. */
export const UNTESTED_DUCKDB: string | undefined = TESTED_MINORS.includes(DUCKDB_MINOR)
  ? undefined
  : `this is DuckDB ${DUCKDB_VERSION}, and lakeskip was tested on ${TESTED_MINORS.join(' and ')}`;

let hasWarned = false;

/** Says, once in a process, that no file will be skipped. */
export function warnIfUntested(): void {
  if (!UNTESTED_DUCKDB || hasWarned) return;
  hasWarned = true;
  process.emitWarning(
    `No files are skipped: ${UNTESTED_DUCKDB}. Upgrade lakeskip, or set allowUntestedDuckDB (--allow-untested-duckdb).`,
    { code: 'LAKESKIP_UNTESTED_DUCKDB' },
  );
}

/** Every release of the driver is a prerelease, which no range in package.json can express, so it is checked here. */
export function requireSupportedDuckDB(): void {
  const [major = 0, minor = 0] = DUCKDB_VERSION.replace(/^v/, '').split('.').map(Number);
  if (major > 1 || (major === 1 && minor >= 5)) return;
  throw new LakeskipError(
    'missing-dependency',
    `lakeskip needs DuckDB 1.5 or later, and found ${DUCKDB_VERSION}; upgrade @duckdb/node-api`,
  );
}

/** The first release of lakeskip stored only DuckDB's minor version. This tells whether such a record is of this one. */
export function isThisMinor(stored: string): boolean {
  return stored === DUCKDB_MINOR;
}
