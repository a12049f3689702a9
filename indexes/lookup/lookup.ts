import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { giveWay } from '../../base/turns.ts';
import type { Bound } from '../../duckdb/engine.ts';
import { lookupCost, sharedLookupCost } from '../../estimators/cost.ts';
import type { Selection } from '../../estimators/forecast.ts';
import type { Covered } from '../../planner/coverage.ts';
import { isBounded } from '../keys/key-set.ts';
import type { Probe } from '../kinds/kind.ts';
import { allOf, anyOf, type Lookup } from './combine.ts';
import type { LookupContext } from './context.ts';
import { gather } from './gather.ts';
import { idRangeOf } from './id-range.ts';
import type { IndexedLake } from './indexed-lake.ts';
import type { OpenIndex, Rooted } from './open-indexes.ts';
import { estimate, fromWhere, locate, openParts, partsOf, type Read, readIds, timesWeighed, workOf } from './read.ts';

export async function lookupFor(
  probe: Probe,
  index: OpenIndex,
  members: readonly Rooted[],
  lake: IndexedLake,
  context: LookupContext,
): Promise<Lookup> {
  if ('keys' in probe) {
    return readLookup(
      { index, keys: probe.keys, test: probe.test, members: estimate(members, probe.keys, context) },
      lake,
      context,
      probe.passing,
    );
  }
  const parts = await Promise.all(
    ('all' in probe ? probe.all : probe.any).map((part) => lookupFor(part, index, members, lake, context)),
  );
  return 'all' in probe ? allOf(parts, lake, context) : anyOf(parts, lake);
}

async function readLookup(read: Read, lake: IndexedLake, context: LookupContext, passing?: number): Promise<Lookup> {
  const { index, members, test } = read;
  const work = workOf(read, context);
  const kept =
    passing ?? (test && !isBounded(read.keys) ? await passingShare(read, lookupCost(work), lake, context) : 1);
  const selections = lake.groups.map((): Selection | undefined => undefined);
  for (const { group, root, estimate: guessed } of members) {
    const stats = at(lake.groups, group);
    selections[group] = root.histogram.select(
      guessed,
      kept,
      stats,
      at(stats.rowStarts, stats.rowStarts.length - 1),
      index.column,
    );
  }
  const entriesReturned = kept * sum(members, (member) => member.estimate.entries);
  return {
    cost: sharedLookupCost({ ...work, entriesReturned }, timesWeighed(read, context)),
    selections,
    async run(bitmaps, within) {
      const coverage = lake.groups.map((): Covered => ({}));
      // What is ruled out already stays so, whatever this index says of it.
      const wanted = members.flatMap((member) => {
        const ids = idRangeOf(within[member.group] ?? {}, at(lake.groups, member.group), index.kind.entry);
        if (ids === 'none') coverage[member.group] = { files: bitmaps.of() };
        return ids === 'none' ? [] : [{ ...member, ids }];
      });
      const located = await locate(wanted, read.keys, context);
      for (const [member, ids] of (await readIds({ ...read, members: located }, context)).entries()) {
        await giveWay();
        const { group } = at(located, member);
        if (ids && index.kind.entry === 'row')
          coverage[group] = { rows: await gather(ids, within[group]?.rows, bitmaps) };
        else if (ids) coverage[group] = { files: await gather(ids, undefined, bitmaps) };
      }
      return coverage;
    },
  };
}

const PILOT_EVERY = 24;
/** A lookup that costs less than this share of a full scan is simply tried. */
const NEGLIGIBLE = 0.02;

/** The histogram cannot tell what passes an arbitrary function, so a costly lookup first tries a few of its parts. */
async function passingShare(read: Read, cost: number, lake: IndexedLake, context: LookupContext): Promise<number> {
  const entries = sum(read.members, (member) => member.estimate.entriesRead);
  const oneKey = Math.min(1, sum(read.members, (member) => member.estimate.entriesPerKey) / Math.max(1, entries));
  const fullScan = sum(lake.groups, ({ files, openCost, readCost }) => files * (openCost + readCost));
  const parts = read.members.flatMap(partsOf);
  if (context.exhaustive || cost < NEGLIGIBLE * fullScan || cost > fullScan || parts.length < PILOT_EVERY / 4)
    return Math.min(oneKey, 1 / lake.listing.files.length);
  const picked = new Set(parts.filter((_, index) => index % PILOT_EVERY === Math.min(PILOT_EVERY, parts.length) >> 1));
  const paths = (
    await openParts(read.members, (member) => partsOf(member).filter((part) => picked.has(part)), context)
  ).flatMap((some) => some ?? []);
  const parameters: Bound[] = [];
  // If the trial fails for any reason, every entry is taken to pass, and so the lookup is not chosen.
  const [row] = await context.engine
    .rows(`SELECT count(*) ${fromWhere(read, paths, parameters, context)}`, parameters, context.lease)
    .catch(() => [[entries]]);
  return Math.min(1, Math.max(oneKey, (Number(row?.[0]) * parts.length) / picked.size / entries));
}
