import { at } from '../base/errors.ts';
import { Refusal, reason } from '../base/reasons.ts';
import { causeOf } from '../duckdb/failures.ts';
import { onSubject } from '../indexes/keys/conditions.ts';
import type { OpenIndex } from '../indexes/lookup/open-indexes.ts';
import { partitionKeyOf } from '../indexes/lookup/partitions.ts';
import { whyUnserved } from '../indexes/lookup/unserved.ts';
import type { Expr } from '../sql/ast.ts';
import { type Clause, toCnf } from '../sql/cnf.ts';
import { hasField, isOp } from '../sql/expr.ts';
import { equalityIn, type Link } from '../sql/links.ts';
import { joinClauses } from './join-keys.ts';
import { describe, type UseSearch } from './use-search.ts';
import { WORK } from './work.ts';

/** Narrows a use by the keys of each table or subquery that it is joined to. */
export async function narrowByLinks(search: UseSearch): Promise<void> {
  const { scan, request, budget } = search.context;
  const target = { use: search.use.id, isOnPartitions: (expr: Expr) => partitionKeyOf(expr, scan.lake) !== undefined };
  for (const link of request.mode === 'side' ? [] : search.predicate.links) {
    try {
      budget.spend(WORK.clause);
      const conditions = servedConditions(search, link);
      if (!search.isWorthMore()) throw new Refusal('not-worth-it');
      const found = await joinClauses({ ...link, conditions }, target, {
        statement: search.context,
        visited: [],
      });
      const { clauses, written } = await search.settle(found, () => link.written);
      const narrowing = await search.narrowing(clauses, written);
      await search.narrow(narrowing, narrowing.plans);
      if (narrowing.ran.size === 0) search.declineUntried(narrowing);
    } catch (error) {
      request.signal.throwIfAborted();
      const why = error instanceof Refusal ? error.reason : reason('join-side-unsupported', causeOf(error));
      search.decline(describe(link.written), why);
    }
  }
}

/** The conditions that an index could serve once their values are known. Throws a `Refusal` if there is none. */
function servedConditions(search: UseSearch, link: Link): Expr[] {
  const { lake, indexes, context } = search.scan;
  const { functions } = search.context.catalog;
  const cnfContext = { use: search.use.id, nullable: link.nullable, functions, binaryStrings: context.binaryStrings };
  const isServed = (atom: Expr): boolean => {
    const isEquality = equalityIn(atom, link) !== undefined || isOp(atom, 'in');
    const serves = ({ subject, kind }: OpenIndex): boolean =>
      onSubject(atom, subject) !== undefined &&
      (isEquality || subject.element || kind.serves.some((need) => need !== 'equality'));
    return (
      !hasField(atom) ||
      partitionKeyOf(atom, lake) !== undefined ||
      [...indexes.usable, ...indexes.drifted].some(serves)
    );
  };
  const clausesOf = (condition: Expr): Clause[] =>
    toCnf(condition, cnfContext, () => undefined).filter((clause) => clause.some(hasField));
  const conditions = link.conditions.filter((some) => clausesOf(some).some((clause) => clause.every(isServed)));
  if (conditions.length > 0) return conditions;
  const { code, detail } = whyUnserved(at(link.conditions.flatMap(clausesOf), 0).filter(hasField), search.scan);
  throw new Refusal(code, detail);
}
