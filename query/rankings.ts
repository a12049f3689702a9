import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { Refusal } from '../base/reasons.ts';
import type { Settings } from '../duckdb/engine.ts';
import { indexForRanking, type TopK, topKCoverage } from '../indexes/lookup/top-k.ts';
import { type Coverage, unite } from '../planner/coverage.ts';
import { readsClock } from '../sql/clock.ts';
import { refuseExpression } from '../sql/cnf.ts';
import { integerOf } from '../sql/expr.ts';
import { toDisplay } from '../sql/print.ts';
import type { Ranking, Use } from '../sql/use.ts';
import type { UseContext } from './use-context.ts';

const MAX_RANK = 1_000_000n;

export interface Ranked {
  readonly coverage: Coverage;
  /** Names the indexes that were used. */
  readonly index: string;
  /** How many first rows are wanted in all. */
  readonly rows: number;
}

export function displayRanking({ expr, descending, limit }: Ranking): string {
  return `first ${limit.map(toDisplay).join(' + ')} by ${toDisplay(expr)}${descending ? ' DESC' : ''}`;
}

/** Covers the rows that can come first in any of a use's rankings. Throws a `Refusal` if they cannot be bounded. */
export async function coverRankings(use: Use, within: Coverage, context: UseContext): Promise<Ranked> {
  const { scan, lookups, bitmaps, catalog, predicates, snapshot } = context;
  const filters = use.filters.map(({ expr }) => expr);
  const isExact =
    at(predicates, use.id).exact &&
    filters.every((expr) => !refuseExpression(expr, use.id, catalog.functions) && !readsClock(expr, catalog.functions));
  const found: Ranked[] = [];
  for (const ranking of use.rankings ?? []) {
    const topK = topKOf(ranking, snapshot.settings);
    const index = indexForRanking(ranking, scan.indexes.usable, lookups.binaryStrings);
    if (!topK || !index || !isExact) throw new Refusal('top-k-unbounded');
    context.startChecks();
    const coverage = await topKCoverage(topK, index, { lake: scan.lake, filters, within, bitmaps, context: lookups });
    if (!coverage) throw new Refusal('top-k-unbounded');
    found.push({ coverage, index: `rows(${index.column})`, rows: topK.count });
  }
  return {
    coverage: found.map(({ coverage }) => coverage).reduce((a, b) => unite(a, b, scan.lake.groups, bitmaps)),
    index: found.map(({ index }) => index).join(' or '),
    rows: sum(found, ({ rows }) => rows),
  };
}

function topKOf({ expr, descending: written, nullsFirst, limit }: Ranking, settings: Settings): TopK | undefined {
  let count = 0n;
  for (const part of limit.map(integerOf)) {
    if (part === undefined || part < 0n) return undefined;
    count += part;
  }
  if (count < 1n || count > MAX_RANK) return undefined;
  const { default_order: order = '', default_null_order: nullOrder = '' } = settings;
  const descending = written ?? /^desc/i.test(order);
  // Keeping the NULLs is always safe, so they are dropped only under the one setting that always puts them last.
  return { expr, descending, nullsFirst: nullsFirst ?? !/^nulls[_ ]last$/i.test(nullOrder), count: Number(count) };
}
