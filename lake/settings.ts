import { type DuckDBConnection, version } from '@duckdb/node-api';
import { currentSettings, type Settings } from '../base/engine.ts';

/** Settings that change how text is parsed, with their defaults. */
export const PLAIN_PARSING: Settings = version().startsWith('v1.')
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

const ORDER_AND_PATHS = ['default_order', 'default_null_order', 'threads', 'file_search_path', 'home_directory'];
const MEANINGFUL = [...new Set([...VALUE_SETTINGS, ...ORDER_AND_PATHS, ...Object.keys(PLAIN_PARSING)])];

/** Every setting that can change a statement's answer. */
export function readSettings(connection: DuckDBConnection): Promise<Settings> {
  return currentSettings(connection, MEANINGFUL);
}

/** The settings of the parser that differ between two moments. */
export function parsingChanges(before: Settings, now: Settings): string[] {
  return Object.keys(PLAIN_PARSING).filter((name) => before[name] !== now[name]);
}

export function hasBinaryStrings({ default_collation: collation = '' }: Settings): boolean {
  return /^(|binary|c|posix)$/i.test(collation);
}
