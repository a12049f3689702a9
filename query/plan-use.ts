import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { reason } from '../base/reasons.ts';
import type { EarlyStop } from '../estimators/early-stop.ts';
import { coveredPositions } from '../indexes/lookup/indexed-lake.ts';
import { integerOf } from '../sql/expr.ts';
import { joinedBy } from '../sql/links.ts';
import type { Use } from '../sql/use.ts';
import type { UseContext } from './context.ts';
import { isPrunedByDuckDB, shareKeptByPath } from './path-pruning.ts';
import { narrowByLinks } from './use-links.ts';
import { UseRanking } from './use-ranking.ts';
import { ALL_ROWS, describe, type Narrowing, servedByRows, type UsePlan, UseSearch } from './use-search.ts';
import { checkCost, fullScanCost, globCost, WORK } from './work.ts';

/** Narrows one use of a scan by its own clauses, then by the keys that it is joined to, then by its ranking. */
export async function planUse(use: Use, context: UseContext): Promise<UsePlan> {
  const search = new UseSearch(use, context);
  if (await leavesToDuckDB(search)) return search.result();
  const ranking = await narrowByClauses(search);
  await narrowByLinks(search);
  await ranking.narrow();
  return search.result();
}

/** Gives up at once where DuckDB would have pruned by path and read the rest before the lake had even been checked. */
async function leavesToDuckDB(search: UseSearch): Promise<boolean> {
  const { scan, budget, lookups } = search.context;
  const { lake, confirm } = scan;
  const { clauses } = search.predicate;
  const byPath = new Set(clauses.filter((clause) => isPrunedByDuckDB(clause, lake)));
  if (byPath.size === 0 || lookups.exhaustive) return false;
  const plain = globCost(lake.listing) + shareKeptByPath([...byPath], lake) * fullScanCost(lake.groups);
  budget.expect(scan, plain);
  if (plain > WORK.conversion + checkCost({ listing: lake.listing, confirm })) return false;
  for (const clause of byPath) search.decline(describe(joinedBy('or', clause)), reason('pruned-by-duckdb'));
  for (const clause of clauses.filter((some) => !byPath.has(some)))
    search.decline(describe(joinedBy('or', clause)), reason('not-worth-it'));
  await search.run([], () => ALL_ROWS);
  return true;
}

/** Returns the use's ranking, to which some of the lookups may have been left. */
async function narrowByClauses(search: UseSearch): Promise<UseRanking> {
  const { lookups, request, budget } = search.context;
  const { clauses, written } = await search.settle(search.predicate.clauses, (clause) => joinedBy('or', clause));
  // The keys of a join differ from run to run, so the cache is asked about the use's own clauses only.
  const isLearnable = clauses.length > 0 && clauses.every(({ length }) => length > 0);
  const cache = isLearnable ? request.runtime.cache : undefined;
  const own = await search.narrowing(clauses, written, cache);
  search.earlyStop = earlyStopOf(search, own);
  const isByPath = (clause: number): boolean => isPrunedByDuckDB(at(clauses, clause), search.scan.lake);
  for (const plan of own.plans)
    if (plan.cost === 0 && plan.clauses.length > 0 && plan.clauses.every(isByPath)) search.native.add(plan);
  const ranking = new UseRanking(search, own);
  const deferred = await ranking.deferred();
  const { coverage, scanCost, files } = await search.narrow(
    own,
    own.plans.filter((plan) => !deferred.includes(plan)),
  );
  if (!search.use.rankings) search.declineUntried(own);
  if (search.earlyStop && !search.isNarrowed) budget.expect(search.context.scan, scanCost);

  // Where row-level indexes served every clause, the coverage is tight already.
  const byRows = servedByRows(own);
  // A study is set up once for a filter and runs in the background, so a statement pays only for noting its clauses.
  // But one that a LIMIT ends early has nothing to gain by it, unless it is slow all the same.
  const mayStudy = request.mode !== 'explain' && budget.left > (search.earlyStop ? WORK.study : WORK.clause);
  if (cache && mayStudy && byRows.size < clauses.length && files > 1 && deferred.length === 0) {
    const { lake } = search.scan;
    await cache.observe(clauses, lake, () => coveredPositions(lake, coverage), scanCost, lookups);
  }
  return ranking;
}

/** A subquery in the filter may pass any share of the rows, so nothing is assumed beside one. */
function earlyStopOf(search: UseSearch, { clauses, plans }: Narrowing): EarlyStop | undefined {
  const { links, dropped } = search.predicate;
  const counts = search.use.stopsAfter?.map(integerOf);
  if (!counts || counts.includes(undefined) || links.length > 0) return undefined;
  const served = new Set(plans.flatMap((plan) => plan.clauses));
  const unserved = search.predicate.clauses.length - Math.min(served.size, clauses.length);
  return { rows: sum(counts, Number), unknownConditions: unserved + dropped.length };
}
