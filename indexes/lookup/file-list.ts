import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import { firstFileOnly, mistakesNullFields, sampleSize, typesEachFile } from '../../lake/reading/scans.ts';
import { type Coverage, filesOf } from '../../planner/coverage.ts';
import { unitesSchemas } from '../../sql/reader.ts';
import { SOUND_STATISTICS } from '../storage/format.ts';
import { ascending, type Lake } from './lake.ts';

/** The positions of the files that may hold a match, in the listing's order. */
export function coveredPositions({ groups }: Lake, coverage: Coverage): number[] {
  const positions: number[] = [];
  for (const [index, group] of groups.entries()) {
    for (const file of filesOf(at(coverage, index), group) ?? group.positions.keys())
      positions.push(...(group.positions[file] ?? []));
  }
  return [...Uint32Array.from(positions).sort()];
}

export interface FileList {
  readonly positions: readonly number[];
  /** Options to add to the reader's own. */
  readonly options: Readonly<Record<string, string>>;
}

/** The shortest list that reads the wanted files exactly as the full one does. `readsStructs` is of the whole statement. */
export function fileListFor(lake: Lake, wanted: readonly number[], readsStructs = true): FileList {
  const list = shortestList(lake, wanted);
  const [only = 0, second] = list.positions;
  if (second !== undefined || lake.reader.format !== 'parquet' || lake.listing.files.length === 1) return list;
  // Given one file, DuckDB optimises the whole query by its footer statistics, which some writers get wrong.
  const { segment } = at(lake.groups, at(lake.groupOf, only));
  const isSound = segment?.schemas[at(segment.files.schema, at(lake.fileOf, only))]?.variant === SOUND_STATISTICS;
  // DuckDB 1.5 may also take those of a column for those of the partition key that hides it.
  const isHidden = lake.physical.some(([name]) => lake.derived.has(foldName(name)));
  if (isSound && !isHidden && !(readsStructs && mistakesNullFields(lake.physical))) return list;
  return { ...list, positions: wanted.length === 0 ? [only, only] : [0, Math.max(1, only)] };
}

function shortestList(lake: Lake, wanted: readonly number[]): FileList {
  const { reader, schemaFiles, pinned } = lake;
  const [first] = wanted;
  const isSampleOnly =
    schemaFiles.length === Math.min(sampleSize(reader), lake.listing.files.length) && !unitesSchemas(reader);
  if (isSampleOnly && typesEachFile(reader) && first !== undefined) {
    const schema = lake.schemaOf(first);
    if (schema !== undefined && schema === lake.schemaOf(0)) return { positions: wanted, options: pinned };
  }
  const option = firstFileOnly(reader);
  // Beside columns from paths, DuckDB 1.5 reads a sampled file as it reads the later ones, and not as it was indexed.
  const sampled = lake.derived.size > 0 ? schemaFiles : [];
  if (
    isSampleOnly &&
    !typesEachFile(reader) &&
    option &&
    [0, ...sampled, ...wanted].every((position) => readsAlike(lake, position))
  ) {
    return { positions: first === 0 ? wanted : [0, ...wanted], options: { ...pinned, ...option } };
  }
  const positions = ascending([...schemaFiles, ...wanted]);
  return { positions: positions.length > 0 ? positions : [0], options: pinned };
}

function readsAlike({ groups, groupOf, fileOf, datesAgree, firstSuffices }: Lake, position: number): boolean {
  const { segment } = at(groups, at(groupOf, position));
  return firstSuffices && segment?.files.alike[at(fileOf, position)] === 1 && datesAgree(segment);
}
