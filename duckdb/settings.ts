import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { rowsOf, type Settings, settingColumns, settingsIn } from './engine.ts';
import { IS_DUCKDB_1 } from './version.ts';

/** Settings that change how text is parsed, with their defaults. */
export const PLAIN_PARSING: Settings = IS_DUCKDB_1
  ? { integer_division: 'false', preserve_identifier_case: 'true' }
  : {
      integer_division: 'false',
      preserve_identifier_case: 'preserve_case',
      regex_match_operator_semantics: 'partial',
      dialect_compatibility_mode: 'NONE',
    };

/** Settings that can change a value or a comparison. All versions have them. */
export const VALUE_SETTINGS: readonly string[] = [
  'TimeZone',
  'Calendar',
  'default_collation',
  'binary_as_string',
  'integer_division',
  'ieee_floating_point_ops',
  'old_implicit_casting',
];

/** Settings that change the types or values that a reader gives, with their defaults. */
const READING_DEFAULTS: Settings = { enable_geoparquet_conversion: 'true', ignore_unknown_crs: 'false' };
const READING_DEFAULTS_OF_2: Settings = { json_geometry_format: 'wkt', legacy_disable_null_type: 'false' };
const DEFAULTS_OF_2: Settings = { ...READING_DEFAULTS_OF_2, error_on_division_by_zero: 'true' };

/**
 * The other settings of this DuckDB that change a value or a type, with their defaults. The first release of lakeskip
 * stored none of them, so where a stored view names none, the default is meant.
 */
export const FURTHER_DEFAULTS: Settings = { ...READING_DEFAULTS, ...(IS_DUCKDB_1 ? {} : DEFAULTS_OF_2) };

/** Those of `FURTHER_DEFAULTS` that are not at their default. */
export function changedSettings(settings: Settings): Settings {
  const isChanged = ([name, value]: [string, string]): boolean => (FURTHER_DEFAULTS[name] ?? value) !== value;
  return Object.fromEntries(Object.entries(settings).filter(isChanged));
}

/** Those of them that change how files are read, as `name=value`. */
export function changedReading(settings: Settings): string[] {
  return Object.entries(changedSettings(settings))
    .filter(([name]) => name in READING_DEFAULTS || name in READING_DEFAULTS_OF_2)
    .map(([name, value]) => `${name}=${value}`)
    .sort();
}

/** Stored settings as this DuckDB can be given them: with the defaults that they imply, and without those it lacks. */
export function restoredSettings(stored: Settings): Settings {
  const known = Object.entries(stored).filter(([name]) => !(IS_DUCKDB_1 && name in DEFAULTS_OF_2));
  return { ...FURTHER_DEFAULTS, ...Object.fromEntries(known) };
}

/** UTC has no rules that a release could change. */
export function isUtc({ TimeZone: zone = '' }: Settings): boolean {
  return /^(Etc\/)?(UTC|GMT)$/i.test(zone);
}

const ORDER_AND_PATHS = ['default_order', 'default_null_order', 'threads', 'file_search_path', 'home_directory'];
/** Every setting that can change a statement's answer. */
export const MEANINGFUL_SETTINGS: readonly string[] = [
  ...new Set([...VALUE_SETTINGS, ...ORDER_AND_PATHS, ...Object.keys({ ...PLAIN_PARSING, ...FURTHER_DEFAULTS })]),
];

/** Whether this release stores a setting of this name on any version of DuckDB. */
export function isKnownSetting(name: string): boolean {
  return MEANINGFUL_SETTINGS.includes(name) || name in DEFAULTS_OF_2;
}

/** All meaningful settings as one column. Every statement that skips files reads them, and the driver is slow for each column. */
export const SETTINGS_COLUMN = `system.main.json_array(${settingColumns(MEANINGFUL_SETTINGS)})`;

export function settingsInColumn(column: DuckDBValue | undefined): Settings {
  return settingsIn(JSON.parse(String(column)), MEANINGFUL_SETTINGS);
}

export async function readSettings(connection: DuckDBConnection): Promise<Settings> {
  const [[column] = []] = await rowsOf(connection, `SELECT ${SETTINGS_COLUMN}`);
  return settingsInColumn(column);
}

/** The settings of the parser that differ between two moments. */
export function parsingChanges(before: Settings, now: Settings): string[] {
  return Object.keys(PLAIN_PARSING).filter((name) => before[name] !== now[name]);
}

export function hasBinaryStrings({ default_collation: collation = '' }: Settings): boolean {
  return /^(|binary|c|posix)$/i.test(collation);
}
