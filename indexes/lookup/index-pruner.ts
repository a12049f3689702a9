import { groupBy } from '../../base/collections.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Clause } from '../../sql/cnf.ts';
import { op } from '../../sql/expr.ts';
import { conditionOf, onSubject } from '../keys/conditions.ts';
import { allOf, anyOf, type Lookup } from './combine.ts';
import { driftedProbe } from './drifted.ts';
import { lookupFor } from './lookup.ts';
import { clausesOn, labelOf, type OpenIndex, restate, rootsOf } from './open-indexes.ts';
import { labelOfKey, partitionKeyOf, partitionLookup } from './partitions.ts';
import type { IndexedScan, Pruner } from './pruner.ts';

/** Offers a plan for each index that can serve some clauses, and one for each OR whose columns are all indexed. */
export const indexPruner: Pruner = {
  async offer({ clauses }, scan) {
    const { lake, indexes } = scan;
    const direct = [...indexes.usable, ...indexes.drifted].flatMap((index) =>
      clausesOn(index, clauses).map((served) => ({ index, ...served })),
    );
    const matched = new Set(direct.flatMap(({ positions }) => positions));
    const spread = [...clauses.entries()].filter(
      ([position, clause]) => !matched.has(position) && partitionKeyOf(op('or', ...clause), lake) === undefined,
    );
    const plans = await Promise.all([
      ...direct.map(async ({ index, positions, restated }): Promise<CoveragePlan | undefined> => {
        const lookup = await indexLookup(restated, index, scan);
        return lookup && { ...lookup, label: labelOf(index), clauses: positions };
      }),
      ...spread.map(async ([position, clause]): Promise<CoveragePlan | undefined> => {
        const lookup = await acrossColumns(clause, scan);
        return lookup && { ...lookup, clauses: [position] };
      }),
    ]);
    return plans.filter((plan) => plan !== undefined);
  },
};

async function indexLookup(
  clauses: readonly Clause[],
  index: OpenIndex,
  { lake, indexes, context }: IndexedScan,
): Promise<Lookup | undefined> {
  const probe = indexes.drifted.includes(index)
    ? await driftedProbe(clauses, index, context)
    : await index.kind.probe(await conditionOf(clauses, index.subject, context), index.subject.codec, index.tuning);
  return probe && lookupFor(probe, index, await rootsOf(index, context), lake, context);
}

type NamedLookup = Lookup & { readonly label: string };

/** An OR across columns is served if each column's share of it is. */
async function acrossColumns(clause: Clause, scan: IndexedScan): Promise<NamedLookup | undefined> {
  const { lake, indexes } = scan;
  const shares = groupBy(
    clause,
    (atom) =>
      partitionKeyOf(atom, lake) ??
      [...indexes.usable, ...indexes.drifted].find((index) => onSubject(atom, index.subject))?.subject.target,
  );
  if (shares.has(undefined)) return undefined;
  const found = await Promise.all([...shares.values()].map((atoms) => onOneColumn(atoms, scan)));
  const lookups = found.filter((lookup) => lookup !== undefined);
  if (lookups.length < found.length) return undefined;
  return { ...anyOf(lookups, lake), label: lookups.map(({ label }) => label).join(' or ') };
}

async function onOneColumn(atoms: Clause, scan: IndexedScan): Promise<NamedLookup | undefined> {
  const { lake, indexes, context } = scan;
  const key = partitionKeyOf(op('or', ...atoms), lake);
  if (key !== undefined) {
    const lookup = await partitionLookup(op('or', ...atoms), key, lake, context);
    return lookup && { ...lookup, label: labelOfKey(key, lake) };
  }
  // Row-level kinds come first, since only they keep the union at the level of rows.
  const byRows = ({ kind }: OpenIndex): number => Number(kind.entry === 'row');
  // Segments that differ in a column's type have indexes of their own, so it may take several to answer for them all.
  const [lookups, labels, answered] = [[] as Lookup[], new Set<string>(), new Set<number>()];
  for (const index of [...indexes.usable.toSorted((a, b) => byRows(b) - byRows(a)), ...indexes.drifted]) {
    const restated = index.members.every(({ group }) => answered.has(group)) ? undefined : restate(atoms, index);
    const lookup = restated && (await indexLookup([restated], index, scan));
    if (!lookup) continue;
    lookups.push(lookup);
    labels.add(labelOf(index));
    for (const { group } of index.members) answered.add(group);
  }
  return lookups.length > 0 ? { ...allOf(lookups, lake, context), label: [...labels].join(' and ') } : undefined;
}
