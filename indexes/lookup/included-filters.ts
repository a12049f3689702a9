import { at } from '../../base/errors.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Expr } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import { isOp, op } from '../../sql/expr.ts';
import { type Holder, holdersOf, keysUnder, onParts } from './included.ts';
import { lookupFor } from './lookup.ts';
import { rootsOf } from './open-indexes.ts';
import type { IndexedScan, Pruner } from './pruner.ts';

/** Included columns have no histogram, so these shares of the rows are taken to pass a clause on them. */
const PASSING = { equality: 0.1, other: 0.33 };

/** Offers a plan for each index whose included columns let it apply more clauses than those on its key. */
export const includedPruner: Pruner = {
  async offer({ clauses }, scan) {
    if (!scan.indexes.usable.some(({ members }) => members.some(({ index }) => index.included))) return [];
    const holders = holdersOf(scan).filter(({ includes }) => includes);
    return (await Promise.all(holders.map((holder) => planOn(holder, clauses, scan)))).flat();
  },
};

async function planOn(
  holder: Holder,
  clauses: readonly Clause[],
  { lake, context }: IndexedScan,
): Promise<CoveragePlan[]> {
  const tests = new Map<number, Expr>();
  for (const [position, clause] of clauses.entries()) {
    const test = onParts(op('or', ...clause), holder);
    if (test) tests.set(position, test);
  }
  const { keys, positions } = await keysUnder(clauses, holder, context);
  const further = [...tests.keys()].filter((position) => !positions.includes(position));
  if (further.length === 0) return [];
  const passing = further
    .map((position) => at(clauses, position).every((atom) => isOp(atom, '=', 'in')))
    .reduce((share, isEquality) => share * PASSING[isEquality ? 'equality' : 'other'], 1);
  const probe = { keys, test: op('and', ...tests.values()), passing };
  const lookup = await lookupFor(probe, holder.index, await rootsOf(holder.index, context), lake, context);
  return [{ ...lookup, label: holder.label, clauses: [...tests.keys()] }];
}
