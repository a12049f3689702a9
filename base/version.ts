import { version } from '@duckdb/node-api';

/** The full version of the DuckDB that is loaded, such as `v1.5.6`. Each release has its own time zone rules. */
export const DUCKDB_VERSION = version();

/** Its major and minor version, such as `v1.5`. */
export const DUCKDB_MINOR = DUCKDB_VERSION.split('.').slice(0, 2).join('.');

/** DuckDB 1 and 2 differ in their parse trees and in their settings. */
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
