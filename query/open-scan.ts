import { Lru } from '../base/lru.ts';
import { Refusal, reason } from '../base/reasons.ts';
import { type IndexedLake, openIndexedLake } from '../indexes/lookup/indexed-lake.ts';
import { type OpenIndex, type OpenIndexes, openIndexes } from '../indexes/lookup/open-indexes.ts';
import type { IndexCatalog, Segment } from '../indexes/storage/catalog.ts';
import type { Listed } from '../lake/listing/lister.ts';
import { canStandInList, type Pattern } from '../lake/paths/pattern.ts';
import { engineOf } from '../lake/reading/facts.ts';
import { readingsOf } from '../lake/reading/ways.ts';
import type { Site } from '../sql/document.ts';
import { listScan } from './listing.ts';
import type { Request } from './request.ts';
import { withKeySpellings } from './spellings.ts';
import { Trouble } from './trouble.ts';
import { leftOutIndexes, unassignedIndexes } from './unused-indexes.ts';
import type { Snapshot } from './user-session.ts';

/** A scan whose paths are known. */
export interface LakeScan {
  readonly site: Site;
  readonly patterns: readonly Pattern[];
  readonly isList: boolean;
  readonly catalogs: readonly IndexCatalog[];
}

/** A scan whose files and columns are known. */
export interface OpenScan extends LakeScan {
  readonly lake: IndexedLake;
  readonly indexes: OpenIndexes;
  readonly confirm: Listed['confirm'];
  readonly trouble: Trouble;
}

const LAKES_PER_LISTING = 4;

export async function openScan(found: LakeScan, text: string, snapshot: Snapshot, request: Request): Promise<OpenScan> {
  const { runtime, signal } = request;
  const { site, patterns, catalogs } = found;
  const { settings, mirror } = snapshot;
  const { listing, confirm } = await listScan(patterns, catalogs, request);
  if (!listing.complete) throw new Refusal('unsupported-source', 'a path matches no file');
  const segments = preferred(
    catalogs.flatMap((catalog) => catalog.segments),
    text,
  );
  const lakes = runtime.lakes.get(listing) ?? new Lru<string, IndexedLake>(LAKES_PER_LISTING);
  runtime.lakes.set(listing, lakes);
  const key = JSON.stringify([
    site.reader,
    settings.binary_as_string,
    settings.preserve_identifier_case,
    engineOf(settings),
    segments.map(({ id }) => id),
  ]);
  const readings = readingsOf(site.reader, settings);
  const ofFormat = segments.filter(({ definition }) => definition.source.format === site.reader.format);
  const ofReading = ofFormat.filter((segment) => readings.includes(segment.reading));
  const otherOptions =
    ofFormat[0] && ofReading.length === 0
      ? reason('other-options', ofFormat[0].definition.source.options.slice(', '.length) || 'none')
      : undefined;
  let lake = lakes.get(key);
  if (!lake) {
    if (!listing.paths.every((path) => canStandInList(path)))
      throw new Refusal('unsupported-source', 'a path has a backslash');
    const relist = runtime.lister.relister(patterns);
    const context = {
      engine: runtime.engine,
      settings,
      lease: { settings: mirror, signal },
      relist,
      findings: runtime.findings,
      mayReadAll: false,
    };
    lake = await openIndexedLake(listing, site.reader, segments, context).catch((error: unknown) => {
      const lacksIndex = error instanceof Refusal && error.reason.code === 'no-index';
      throw lacksIndex && otherOptions ? new Refusal(otherOptions.code, otherOptions.detail) : error;
    });
    if (lake.settled) lakes.set(key, lake);
  }
  const { usable, drifted, unused } = openIndexes(lake, { settings });
  const { only } = runtime.options;
  const isAllowed = ({ column }: OpenIndex): boolean => only?.includes(column) ?? true;
  const allowed = usable.filter(isAllowed);
  const indexes = {
    usable: await withKeySpellings(allowed, lake.columns, text, runtime.parser),
    drifted: drifted.filter(isAllowed),
    unused: () => [...leftOutIndexes(usable, allowed), ...unused(), ...unassignedIndexes(ofFormat, readings, lake)],
  };

  const trouble = new Trouble();
  for (const problem of catalogs.flatMap(({ problems }) => problems)) trouble.warn(problem.reason);
  if (otherOptions) trouble.warn(otherOptions);
  return { ...found, lake, indexes, confirm, trouble };
}

/** One segment answers for each file. Where sources overlap, those that index what the statement names come first. */
function preferred(segments: readonly Segment[], text: string): readonly Segment[] {
  if (segments.every(({ definition }) => definition.id === segments[0]?.definition.id)) return segments;
  const lowered = text.toLowerCase();
  const named = ({ indexes }: Segment): number =>
    indexes.filter(({ inputs }) => inputs.every(({ path }) => lowered.includes(path.at(-1)?.toLowerCase() ?? '')))
      .length;
  return segments.toSorted((a, b) => named(b) - named(a));
}
