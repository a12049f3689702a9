import type { Settings } from '../../duckdb/engine.ts';
import { changedSettings, isUtc } from '../../duckdb/settings.ts';
import { DUCKDB_VERSION, isThisMinor } from '../../duckdb/version.ts';
import { AMBIGUOUS_TYPE, engineOf, hasType, isSameEngine } from '../../lake/reading/facts.ts';
import type { Descriptor, StoredIndex } from './format.ts';

// What DuckDB computed holds only for the full version, and the settings, that computed it. The first release of
// lakeskip recorded only the minor version and fewer settings. What it wrote is trusted on that minor version, under
// default settings, unless it depends on what is known to differ there: time zone rules, and the reading of geometry.

/** Among an index's `settings`, DuckDB's version. No session has such a setting, so an older reader leaves it unused. */
export const VERSION_SETTING = 'duckdb_version';

export const ZONED_TYPE = /TIME ZONE|TZ/;

const MAY_NAME_ZONE = /timezone|make_timestamptz|strptime|[a-z]\/[a-z]/i;

type Made = Pick<Descriptor, 'engine' | 'schemas'>;

/** Whether an index's values are those that this DuckDB computes under these settings. */
export function isIndexCurrent(index: StoredIndex, { engine }: Made, settings: Settings): boolean {
  const now = (name: string): string => (name === VERSION_SETTING ? DUCKDB_VERSION : (settings[name] ?? ''));
  if (Object.entries(index.settings).some(([name, value]) => now(name) !== value)) return false;
  // A plain column's values depend on no setting, and on no version.
  if (VERSION_SETTING in index.settings || Object.keys(index.settings).length === 0) return true;

  const types = index.inputs.map(({ type }) => type).join();
  const mayUseZoneRules =
    MAY_NAME_ZONE.test(index.isField ? '' : index.target) ||
    ('TimeZone' in index.settings && (!isUtc(settings) || /VARCHAR|JSON/.test(types)));
  const hasDefaults = Object.keys(changedSettings(settings)).length === 0;
  return isThisMinor(engine) && hasDefaults && !mayUseZoneRules && !types.includes('GEOMETRY');
}

/** What a copy of a segment's rows depends on. Text is read as TIMESTAMPTZ in the session's time zone. */
export function copyEngineOf(segment: Descriptor, settings: Settings): string {
  const zone = hasZonedText(segment) ? [settings.TimeZone, settings.Calendar] : [];
  return [engineOf(settings), ...zone].join(' ');
}

function hasZonedText(segment: Descriptor): boolean {
  return segment.definition.source.format !== 'parquet' && hasType(segment, ZONED_TYPE);
}

/** Whether a segment's materialized rows, if it has any, are those that its files would give now. */
export function isCopyCurrent(segment: Descriptor, settings: Settings): boolean {
  const { copies, engine } = segment;
  if (!copies?.blobs) return true;
  if (copies.engine !== undefined) return copies.engine === copyEngineOf(segment, settings);
  // Plain Parquet columns are copied value for value, so such a copy is as lasting as an index on one of them.
  if (segment.definition.source.format === 'parquet' && !hasType(segment, AMBIGUOUS_TYPE)) return true;
  return isThisMinor(engine) && isSameEngine(segment, settings) && !hasType(segment, /BLOB/) && !hasZonedText(segment);
}

/** A sentence for each thing in a segment that must be computed again before it is used. */
export function outdatedParts(segment: Descriptor, settings: Settings): string[] {
  const indexes = segment.indexes.filter((index) => !isIndexCurrent(index, segment, settings));
  return [
    ...indexes.map(({ column }) => `the index on ${column}`),
    ...(isCopyCurrent(segment, settings) ? [] : ['the materialized copy']),
  ].map((part) => `${part} is outdated: another version of DuckDB, or other settings, may have computed it`);
}
