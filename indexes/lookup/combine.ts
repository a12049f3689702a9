import type { Bitmaps } from '../../base/bitmap.ts';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { scanCost } from '../../estimators/forecast.ts';
import { type Coverage, filesOf, intersect, unite } from '../../planner/coverage.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { LookupContext } from './context.ts';
import type { IndexedLake } from './indexed-lake.ts';

/** A coverage plan before it is tied to clauses. */
export type Lookup = Pick<CoveragePlan, 'cost' | 'selections' | 'run'>;

const EXPECTED_LOOKUPS = 6;
const LEAST_SAVED_SHARE = 0.25;

/**
 * Intersects lookups, the most selective first, until the next would cost more than it saves. They tend to go together,
 * so only a little is expected of the later ones.
 */
export function allOf(lookups: readonly Lookup[], { groups }: IndexedLake, { exhaustive }: LookupContext): Lookup {
  const filesLeft = ({ selections }: Lookup): number =>
    sum(groups.entries(), ([group, { files }]) => selections[group]?.files ?? files);
  if (lookups.length === 1) return at(lookups, 0);
  const ranked = lookups.toSorted((a, b) => filesLeft(a) - filesLeft(b));
  const best = ranked.slice(0, EXPECTED_LOOKUPS);
  return {
    cost: sum(best, ({ cost }) => cost),
    selections: groups.map(({ files }, group) => {
      const shares = best
        .flatMap(({ selections }) => selections[group] ?? [])
        .map((selection) => selection.files / files);
      return shares.length > 0
        ? { files: shares.reduce((left, share, rank) => left * share ** (rank === 0 ? 1 : 0.5), files) }
        : undefined;
    }),
    async run(bitmaps, within) {
      let coverage = within;
      let before = Infinity;
      for (const lookup of ranked) {
        const left = sum(groups.entries(), ([index, group]) => {
          const files = lookup.selections[index] ? (filesOf(at(coverage, index), group)?.length ?? group.files) : 0;
          return scanCost(group, { files });
        });
        // The next one is expected to save the same share as the last one did, though not next to nothing.
        const saving = left * Math.max(LEAST_SAVED_SHARE, 1 - left / before);
        if (coverage !== within && !exhaustive && saving < lookup.cost) break;
        coverage = intersect(coverage, await lookup.run(bitmaps, coverage), bitmaps);
        before = left;
      }
      return coverage;
    },
  };
}

export function anyOf(lookups: readonly Lookup[], { groups }: IndexedLake): Lookup {
  if (lookups.length === 1) return at(lookups, 0);
  return {
    cost: sum(lookups, ({ cost }) => cost),
    selections: groups.map(({ files }, group) => {
      const parts = lookups.flatMap(({ selections }) => selections[group] ?? []);
      if (parts.length < lookups.length || files === 0) return undefined;
      const either = (shares: number[]): number => 1 - shares.reduce((none, share) => none * (1 - share), 1);
      const rows = parts.every((part) => part.rows)
        ? { share: either(parts.map((part) => part.rows?.share ?? 1)) }
        : undefined;
      return { files: files * either(parts.map((part) => part.files / files)), rows };
    }),
    run: async (bitmaps, within) =>
      (await runAll(lookups, bitmaps, within)).reduce((a, b) => unite(a, b, groups, bitmaps)),
  };
}

const AT_ONCE = 4;

/** Waits for all that were started, also after a failure: none may touch a bitmap once they are freed. */
async function runAll(lookups: readonly Lookup[], bitmaps: Bitmaps, within: Coverage): Promise<Coverage[]> {
  const coverages: Coverage[] = [];
  for (let from = 0; from < lookups.length; from += AT_ONCE) {
    for (const result of await Promise.allSettled(
      lookups.slice(from, from + AT_ONCE).map(({ run }) => run(bitmaps, within)),
    )) {
      if (result.status === 'rejected') throw result.reason;
      coverages.push(result.value);
    }
  }
  return coverages;
}
