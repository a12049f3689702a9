import { at } from '../../base/errors.ts';

export interface RareValue {
  readonly profit: number;
  readonly rows: readonly number[];
}

/**
 * The greedy for E3's submodular knapsack. Candidates come by falling profit over rows. Each is taken if the rows that
 * it adds still fit: a row that an earlier value brought along is free, so later values may cost little or nothing.
 * The single most profitable candidate is the fallback, which bounds how far the greedy can be from the best.
 */
export function chooseValues(candidates: readonly RareValue[], budget: number): number[] {
  const copied = new Set<number>();
  const chosen: number[] = [];
  let profit = 0;
  let best: number | undefined;
  for (const [index, candidate] of candidates.entries()) {
    if (candidate.rows.length <= budget && (best === undefined || candidate.profit > at(candidates, best).profit))
      best = index;
    const added = candidate.rows.filter((row) => !copied.has(row));
    if (copied.size + added.length > budget) continue;
    for (const row of added) copied.add(row);
    chosen.push(index);
    profit += candidate.profit;
  }
  return best !== undefined && at(candidates, best).profit > profit ? [best] : chosen;
}
