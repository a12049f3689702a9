import { isDeepStrictEqual } from 'node:util';
import { schemasCompare } from '../../lake/reading/facts.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import { isWidening } from '../keys/drift.ts';
import { KINDS } from '../kinds/index.ts';
import { holdingOf } from '../lookup/holding.ts';
import type { Segment } from '../storage/catalog.ts';
import { type IncludedColumn, type IndexShape, type StoredIndex, sameColumn } from '../storage/format.ts';
import { isCopyCurrent, isIndexCurrent } from '../storage/validity.ts';
import { isOutgrown, specsFor } from './batches.ts';
import type { IndexSpec, Job } from './job.ts';

// What a segment lacks for the columns, types, settings, size of lake and version of DuckDB that are wanted now.

type Wishes = Pick<Job, 'columns' | 'lake' | 'settings' | 'limits'>;
type WantedColumn = Job['columns'][number];

/** The columns whose index has to be built for the segment's files, because it has none or that one no longer serves. */
export function missingColumns(segment: Segment, job: Wishes): Job['columns'] {
  return job.columns.filter((column) => {
    const held = segment.indexes.find((index) => sameColumn(index, column));
    if (held && (!isIndexCurrent(held, segment, job.settings) || isOutgrown(held, job))) return true;
    const mayInclude = held?.included !== undefined || column.include !== undefined;
    if (held && !mayInclude && servesWell(held, segment, job)) return false;
    const specs = specsOf(segment, column, job);
    if (held && !specs.every((spec) => !spec || includesAlike(spec, held, segment, job))) return true;
    if (held && servesWell(held, segment, job)) return false;
    if (specs.every((spec) => spec === undefined)) return false;
    // Files that have types of their own would only be indexed the same way again.
    return !(held && job.lake.reading.hasOwnTypes && specs.every((spec) => hasSameValues(spec, held)));
  });
}

/** Whether the missing indexes can be added to the segment. Otherwise its files are indexed anew, for all columns. */
export function canBeCompleted(segment: Segment, job: Wishes): boolean {
  // A copy serves only where the stored schemas are the lake's, so if both are in doubt a new copy alone would not help.
  if (!isCopyCurrent(segment, job.settings) && !schemasCompare(segment, job.settings)) return false;
  const missing = missingColumns(segment, job);
  if (missing.length === 0) return true;
  const isByRows = ({ kind }: Pick<IndexShape, 'kind'>): boolean => KINDS[kind].entry === 'row';
  const kept = segment.indexes.filter((index) => !missing.some((column) => sameColumn(index, column)));
  const sharesRows = missing.some(isByRows) && kept.some(isByRows);
  // One index answers for all of a segment's files, so they must agree on its type.
  const isUniform = (column: WantedColumn): boolean =>
    specsOf(segment, column, job).every((spec, _, [first]) => hasSameValues(spec, first));
  const canNumberRows = segment.physicalRows || segment.orderedRows === true;
  return !segment.isExtended && missing.every(isUniform) && (canNumberRows || !sharesRows);
}

export function isComplete(segment: Segment, job: Wishes): boolean {
  return missingColumns(segment, job).length === 0 && canBeCompleted(segment, job);
}

/** Whether an index has the included columns that it would be built with now, and no others. */
function includesAlike(spec: IndexSpec, held: StoredIndex, segment: Segment, { lake }: Wishes): boolean {
  const isReadAlike = ({ name, type }: IncludedColumn): boolean => lake.reading.agrees(segment, { path: [name], type });
  return isDeepStrictEqual(spec.included, held.included) && (held.included ?? []).every(isReadAlike);
}

function servesWell(index: StoredIndex, segment: Segment, { lake, settings }: Wishes): boolean {
  const holding = holdingOf(index, segment, lake, settings);
  if (holding === undefined || holding === 'same') return holding === 'same';
  return isWidening(holding.driftedTo, codecFor(index.type) as Codec);
}

/** For each way in which the segment's files are typed, the index that would be built. */
function specsOf({ schemas }: Segment, column: WantedColumn, job: Wishes): (IndexSpec | undefined)[] {
  const { reading, physical } = job.lake;
  return (reading.hasOwnTypes ? schemas : [{ columns: physical, variant: '' }]).map(
    (schema) => specsFor(schema, { ...job, columns: [column] })[0],
  );
}

function hasSameValues(a: IndexShape | undefined, b: IndexShape | undefined): boolean {
  return isDeepStrictEqual([a?.type, a?.inputs, a?.included], [b?.type, b?.inputs, b?.included]);
}
