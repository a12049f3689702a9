import { at } from '../../base/errors.ts';
import { fileCost } from '../../estimators/cost.ts';
import type { Covered } from '../../planner/coverage.ts';
import type { Subject } from '../keys/conditions.ts';
import { type KeySet, pointsOf } from '../keys/key-set.ts';
import type { Segment } from '../storage/catalog.ts';
import { type Blob, copiedValuesSchema } from '../storage/format.ts';
import { isCopyCurrent } from '../storage/validity.ts';
import type { Lookup } from './combine.ts';
import type { LookupContext } from './context.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { type OpenIndex, unlessDamaged } from './open-indexes.ts';

/** The columns that a copy has beyond the lake's own. */
export const COPY_FILE = '__lakeskip_file';
export const COPY_ROW = '__lakeskip_row';

async function copiedValues(
  segment: Segment,
  blob: Blob,
  { target }: Subject,
  context: LookupContext,
): Promise<ReadonlySet<string> | undefined> {
  const load = async (): Promise<ReadonlyMap<string, ReadonlySet<string>>> => {
    const stored = await context.blobs.readDocument(segment.home, blob, 'values', copiedValuesSchema);
    return context.copiedValues.set(
      blob.checksum,
      new Map(stored.map((entry) => [entry.target, new Set(entry.values)])),
      blob.size,
    );
  };
  return (context.copiedValues.get(blob.checksum) ?? (await unlessDamaged(context, load)))?.get(target);
}

/** Offers a segment's materialized copy in place of its files, where the copy has every row with these keys. */
export async function copyLookup(
  keys: KeySet,
  { subject, members }: OpenIndex,
  lake: IndexedLake,
  context: LookupContext,
): Promise<Lookup | undefined> {
  const wanted = keys.nulls ? undefined : pointsOf(keys)?.map((key) => subject.codec.storedOf(key));
  if (!wanted?.length) return undefined;
  const columns = JSON.stringify(lake.physical);
  const coverage = lake.groups.map((): Covered => ({}));
  for (const { group, segment } of members) {
    const blobs = segment.copies?.blobs;
    const readsAlike =
      isCopyCurrent(segment, context.settings) &&
      lake.readsAlike(segment) &&
      segment.schemas.every((schema) => JSON.stringify(schema.columns) === columns);
    const values = blobs && readsAlike ? await copiedValues(segment, blobs.values, subject, context) : undefined;
    if (!blobs || !values || !wanted.every((value) => values.has(value))) continue;
    const { open, read } = fileCost(
      { format: 'parquet', remote: context.blobs.needsFetch(segment.home, blobs.rows) },
      blobs.rows.size,
    );
    coverage[group] = { copyCost: open + read };
  }
  if (coverage.every(({ copyCost }) => copyCost === undefined)) return undefined;
  return {
    cost: 0,
    selections: coverage.map(({ copyCost }, group) =>
      copyCost === undefined ? undefined : { files: at(lake.groups, group).files, copyCost },
    ),
    run: async () => coverage,
  };
}
