import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { type Reason, reason } from '../../base/reasons.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Expr } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import { fieldsOf, op } from '../../sql/expr.ts';
import { displayField } from '../../sql/print.ts';
import { conditionOf, onSubject } from '../keys/conditions.ts';
import { anyOf, type Lookup } from './combine.ts';
import type { LookupContext } from './context.ts';
import { copyLookup } from './copies.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { lookupFor } from './lookup.ts';
import { type OpenIndex, type OpenIndexes, rootsOf } from './open-indexes.ts';
import { partitionKeyOf, partitionLookup } from './partitions.ts';

export interface Offer {
  readonly plans: CoveragePlan[];
  /** For each clause, why no plan serves it, if none does. */
  readonly reasons: (Reason | undefined)[];
}

function either(atoms: Clause): Expr {
  return { kind: 'op', op: 'or', args: atoms };
}

function labelOf({ kindName, column }: OpenIndex): string {
  return `${kindName}(${column})`;
}

/** The clause in terms of an index's value, if it reads nothing else. */
function restate(clause: Clause, { subject }: OpenIndex): Clause | undefined {
  const atoms = clause.map((atom) => onSubject(atom, subject));
  return atoms.includes(undefined) ? undefined : (atoms as Expr[]);
}

/** Every coverage plan that the lake's indexes, partitions and copies offer for these clauses. */
export async function offerPlans(
  clauses: readonly Clause[],
  lake: IndexedLake,
  indexes: OpenIndexes,
  mayCopy: boolean,
  context: LookupContext,
): Promise<Offer> {
  const numbered = [...clauses.entries()];
  const offers: Promise<(CoveragePlan | undefined)[]>[] = [];
  const matched = new Set<number>();
  const plan = (
    label: string,
    served: readonly [number, ...unknown[]][],
    lookup: Lookup | undefined,
  ): CoveragePlan | undefined => lookup && { ...lookup, label, clauses: served.map(([position]) => position) };

  for (const index of indexes.usable) {
    const served = numbered.flatMap(([position, clause]): [number, Clause][] => {
      const restated = restate(clause, index);
      return restated ? [[position, restated]] : [];
    });
    for (const [position] of served) matched.add(position);
    // Clauses on one value make one lookup. Those on a list may each be met by another element.
    for (const some of groupBy(served, ([position]) => (index.subject.element ? position : 0)).values()) {
      const found = indexLookups(
        some.map(([, clause]) => clause),
        index,
        lake,
        mayCopy,
        context,
      );
      offers.push(
        found.then(({ lookup, copy }) => [
          plan(labelOf(index), some, lookup),
          plan(`materialized(${index.column})`, some, copy),
        ]),
      );
    }
  }
  const unmatched = numbered.filter(([position]) => !matched.has(position));
  for (const [key, some] of groupBy(unmatched, ([, clause]) => partitionKeyOf(either(clause), lake))) {
    if (key === undefined) {
      for (const entry of some)
        offers.push(
          acrossColumns(entry[1], lake, indexes, context).then((found) => [
            found && plan(found.label, [entry], found.lookup),
          ]),
        );
    } else {
      const lookup = partitionLookup(op('and', ...some.map(([, clause]) => either(clause))), key, lake, context);
      offers.push(lookup.then((found) => [plan('partitions', some, found)]));
    }
  }

  const plans = (await Promise.all(offers)).flat().filter((offered) => offered !== undefined);
  const served = new Set(plans.flatMap((offered) => offered.clauses));
  const reasons = numbered.map(([position, clause]) =>
    served.has(position)
      ? undefined
      : matched.has(position)
        ? reason('wrong-kind')
        : whyUnserved(clause, lake, indexes),
  );
  return { plans, reasons };
}

async function indexLookups(
  clauses: readonly Clause[],
  index: OpenIndex,
  lake: IndexedLake,
  mayCopy: boolean,
  context: LookupContext,
): Promise<{ lookup?: Lookup | undefined; copy?: Lookup | undefined }> {
  const condition = await conditionOf(clauses, index.subject, context);
  const probe = await index.kind.probe(condition, index.subject.codec, index.tuning);
  return {
    lookup: probe && (await lookupFor(probe, index, await rootsOf(index, context), lake, context)),
    copy: mayCopy && !index.subject.element ? await copyLookup(condition.keys, index, lake, context) : undefined,
  };
}

/** An OR across columns is served if each column's share of it is. */
async function acrossColumns(
  clause: Clause,
  lake: IndexedLake,
  { usable }: OpenIndexes,
  context: LookupContext,
): Promise<{ label: string; lookup: Lookup } | undefined> {
  const sourceOf = (atom: Expr): string | undefined =>
    partitionKeyOf(atom, lake) ?? usable.find((index) => onSubject(atom, index.subject))?.subject.target;
  const shares = groupBy(clause, sourceOf);
  if (shares.has(undefined)) return undefined;
  const found = await Promise.all(
    [...shares.values()].map(async (atoms) => {
      const key = partitionKeyOf(either(atoms), lake);
      if (key !== undefined)
        return { label: 'partitions', lookup: await partitionLookup(either(atoms), key, lake, context) };
      // Row-level kinds come first, since only they keep the union at the level of rows.
      for (const index of usable.toSorted((a, b) => Number(b.kind.entry === 'row') - Number(a.kind.entry === 'row'))) {
        const restated = restate(atoms, index);
        const lookup = restated && (await indexLookups([restated], index, lake, false, context)).lookup;
        if (lookup) return { label: labelOf(index), lookup };
      }
      return { label: '', lookup: undefined };
    }),
  );
  const lookups = found.flatMap(({ lookup }) => lookup ?? []);
  return lookups.length === found.length
    ? { label: found.map(({ label }) => label).join(' or '), lookup: anyOf(lookups, lake) }
    : undefined;
}

function whyUnserved(clause: Clause, lake: IndexedLake, { usable, outdated }: OpenIndexes): Reason {
  const atom = clause.find(
    (some) => !partitionKeyOf(some, lake) && !usable.some((index) => onSubject(some, index.subject)),
  );
  if (!atom) return reason('wrong-kind');
  const names = [...new Set(fieldsOf(atom).map(displayField))];
  if (names.length !== 1) return reason('unsupported-clause');
  const name = at(names, 0);
  const isOn = ({ inputs }: { inputs: readonly { path: readonly string[] }[] }): boolean =>
    inputs.some((input) => displayField(input).toLowerCase() === name.toLowerCase());
  if (usable.some(({ members, subject }) => subject.element && isOn(at(members, 0).index)))
    return reason('wrong-kind', name);
  return reason(outdated.some(isOn) ? 'stale-index' : 'no-index', name);
}
