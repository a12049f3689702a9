import { at } from '../../base/errors.ts';

export interface Priced {
  readonly bytes: number;
  readonly worth: number;
}

/** Sizes are rounded up to this share of the budget, which is finer than they can be estimated. */
const STEPS = 4_000;

/**
 * The items of the greatest worth that fit together: a knapsack, solved by dynamic programming. Taking the best item
 * first would let one large index crowd out several smaller ones, and leave the rest of the budget unused.
 */
export function fillBudget<T extends Priced>(items: readonly T[], budget: number): T[] {
  if (budget <= 0) return [];
  const costs = items.map(({ bytes }) => Math.ceil((STEPS * bytes) / budget));
  const best = new Float64Array(STEPS + 1);
  const isTaken = items.map(({ worth }, item) => {
    const taken = new Uint8Array(STEPS + 1);
    const cost = at(costs, item);
    for (let room = STEPS; room >= cost; room--) {
      if (at(best, room - cost) + worth <= at(best, room)) continue;
      best[room] = at(best, room - cost) + worth;
      taken[room] = 1;
    }
    return taken;
  });
  const chosen: T[] = [];
  for (let item = items.length - 1, room = STEPS; item >= 0; item--) {
    if (at(isTaken, item)[room] !== 1) continue;
    chosen.unshift(at(items, item));
    room -= at(costs, item);
  }
  return chosen;
}
