import { groupBy } from '../../base/collections.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Clause } from '../../sql/cnf.ts';
import { op } from '../../sql/expr.ts';
import { conditionOf, onSubject } from '../keys/conditions.ts';
import { anyOf, type Lookup } from './combine.ts';
import { lookupFor } from './lookup.ts';
import { clausesOn, labelOf, type OpenIndex, restate, rootsOf } from './open-indexes.ts';
import { labelOfKey, partitionKeyOf, partitionLookup } from './partitions.ts';
import type { IndexedScan, Pruner } from './pruner.ts';

/** Offers a plan for each index that can serve some clauses, and one for each OR whose columns are all indexed. */
export const indexPruner: Pruner = {
  async offer({ clauses }, scan) {
    const { lake, indexes } = scan;
    const direct = indexes.usable.flatMap((index) => clausesOn(index, clauses).map((served) => ({ index, ...served })));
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
  { lake, context }: IndexedScan,
): Promise<Lookup | undefined> {
  const condition = await conditionOf(clauses, index.subject, context);
  const probe = await index.kind.probe(condition, index.subject.codec, index.tuning);
  return probe && lookupFor(probe, index, await rootsOf(index, context), lake, context);
}

type NamedLookup = Lookup & { readonly label: string };

/** An OR across columns is served if each column's share of it is. */
async function acrossColumns(clause: Clause, scan: IndexedScan): Promise<NamedLookup | undefined> {
  const { lake, indexes } = scan;
  const shares = groupBy(
    clause,
    (atom) =>
      partitionKeyOf(atom, lake) ?? indexes.usable.find((index) => onSubject(atom, index.subject))?.subject.target,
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
  for (const index of indexes.usable.toSorted((a, b) => byRows(b) - byRows(a))) {
    const restated = restate(atoms, index);
    const lookup = restated && (await indexLookup([restated], index, scan));
    if (lookup) return { ...lookup, label: labelOf(index) };
  }
  return undefined;
}
