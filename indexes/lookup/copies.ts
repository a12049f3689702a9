import { isDeepStrictEqual } from 'node:util';
import { at } from '../../base/errors.ts';
import { fileCost } from '../../estimators/cost.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import type { Covered } from '../../planner/coverage.ts';
import { conditionOf, type Subject } from '../keys/conditions.ts';
import { type KeySet, pointsOf } from '../keys/key-set.ts';
import { type Blob, copiedValuesSchema } from '../storage/format.ts';
import { isCopyCurrent } from '../storage/validity.ts';
import type { Lookup } from './combine.ts';
import type { LookupContext } from './context.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { requireSoundFences } from './old-fences.ts';
import { clausesOn, type Member, type OpenIndex, unlessDamaged } from './open-indexes.ts';
import type { Pruner } from './pruner.ts';

/** The columns that a copy has beyond the lake's own. */
export const COPY_FILE = '__lakeskip_file';
export const COPY_ROW = '__lakeskip_row';

async function copiedValues(
  member: Member,
  blob: Blob,
  { target }: Subject,
  context: LookupContext,
): Promise<ReadonlySet<string> | undefined> {
  const { segment } = member;
  const load = async (): Promise<ReadonlyMap<string, ReadonlySet<string>>> => {
    // The values were written with the same fault as the fences.
    await requireSoundFences(member, context);
    const stored = await context.blobs.readDocument(segment.home, blob, 'values', copiedValuesSchema);
    return context.copiedValues.set(
      blob.checksum,
      new Map(stored.map((entry) => [entry.target, new Set(entry.values)])),
      blob.size,
    );
  };
  return (context.copiedValues.get(blob.checksum) ?? (await unlessDamaged(context, load)))?.get(target);
}

/** Offers a segment's materialized copy in place of its files, where the copy has every row that passes some clauses. */
export const copyPruner: Pruner = {
  async offer({ clauses }, { lake, indexes, context }) {
    const plans = indexes.usable
      .filter(({ subject }) => !subject.element)
      .flatMap((index) =>
        clausesOn(index, clauses).map(async ({ positions, restated }) => {
          const { keys } = await conditionOf(restated, index.subject, context);
          const lookup = await copyLookup(keys, index, lake, context);
          return lookup ? [{ ...lookup, label: `materialized(${index.column})`, clauses: positions }] : [];
        }),
      );
    return (await Promise.all(plans)).flat();
  },
};

async function copyLookup(
  keys: KeySet,
  { subject, members }: OpenIndex,
  lake: IndexedLake,
  context: LookupContext,
): Promise<Lookup | undefined> {
  const wanted = keys.nulls ? undefined : pointsOf(keys)?.map((key) => subject.codec.storedOf(key));
  if (!wanted?.length) return undefined;
  const coverage = lake.groups.map((): Covered => ({}));
  for (const member of members) {
    const { group, segment } = member;
    const blobs = segment.copies?.blobs;
    const readsAlike =
      isCopyCurrent(segment, context.settings) &&
      lake.readsAlike(segment) &&
      segment.schemas.every((schema) => isDeepStrictEqual(schema.columns, lake.physical));
    const values = blobs && readsAlike ? await copiedValues(member, blobs.values, subject, context) : undefined;
    if (!blobs || !values || !wanted.every((value) => values.has(value))) continue;
    const { open, read } = fileCost({ format: 'parquet', remote: isRemote(segment.home.folder) }, blobs.rows.size);
    coverage[group] = { substitute: { kind: 'copy', cost: open + read } };
  }
  if (!coverage.some(({ substitute }) => substitute)) return undefined;
  return {
    cost: 0,
    selections: coverage.map(
      ({ substitute }, group) => substitute && { files: at(lake.groups, group).files, substituteCost: substitute.cost },
    ),
    run: async () => coverage,
  };
}
