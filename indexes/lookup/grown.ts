import { isDeepStrictEqual } from 'node:util';
import { ascending, sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Engine, Lease, Settings } from '../../duckdb/engine.ts';
import { occupiedBins } from '../../estimators/bins.ts';
import { checksumCost, splitsCost, textCost } from '../../estimators/cost.ts';
import { type LakeFile, unsettledFor } from '../../lake/listing/listing.ts';
import { isPrefixKnown, prefixChecksum } from '../../lake/listing/prefix.ts';
import { type Coverage, type Covered, filesOf, type Substitute } from '../../planner/coverage.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import { assignFiles, type GrownFile, grownIn } from './assignment.ts';
import { indexPruner } from './index-pruner.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { openIndexes } from './open-indexes.ts';
import { NOWHERE } from './placement.ts';
import type { Pruner } from './pruner.ts';
import { bytesIn, coveredSplits, provenSplits, rangesOf } from './splits.ts';

// A file that is longer than when it was indexed is stale like any other changed file: no count, copy or ranking takes
// its segment's word for it. But it may only have been appended to, and then its splits still hold for the earlier bytes.

/** The grown files whose splits hold for this lake. Nothing is known of one until `wasAppendedTo` has agreed. */
function grownFiles(lake: IndexedLake, settings: Settings): GrownFile[] {
  return [...grownIn(lake).values()].filter(({ segment, file, position }) =>
    provenSplits(segment, file, { lake, position, settings }),
  );
}

/** Whether DuckDB is sure to read the whole file with the options under which its splits were proven. */
export async function keepsSyntax(
  { position, splits }: GrownFile,
  { reading }: IndexedLake,
  engine: Engine,
  lease: Lease,
): Promise<boolean> {
  const proposal = await engine.borrow(async (connection) => reading.pinning?.propose(connection, position), lease);
  return proposal?.isCertain === true && isDeepStrictEqual(proposal.syntax, splits.syntax);
}

/** A listed file stands for one identity, so a verdict on it lasts until it changes again. */
const verdicts = new WeakMap<LakeFile, { readonly subject: string; readonly holds: boolean }>();

function subjectOf({ splits }: GrownFile): string {
  return `${splits.checksum} ${splits.premises}`;
}

function knownVerdict(grown: GrownFile, { listing }: IndexedLake): boolean | undefined {
  const verdict = verdicts.get(at(listing.files, grown.position));
  return verdict?.subject === subjectOf(grown) ? verdict.holds : undefined;
}

/** Whether the file still starts with the bytes that were indexed, and is read as they were. This is a side read. */
export async function wasAppendedTo(
  grown: GrownFile,
  lake: IndexedLake,
  engine: Engine,
  lease: Lease,
): Promise<boolean> {
  const known = knownVerdict(grown, lake);
  if (known !== undefined) return known;
  const listed = at(lake.listing.files, grown.position);
  const isSettled = unsettledFor(listed, Date.now()) === 0;
  const holds =
    (await keepsSyntax(grown, lake, engine, lease)) &&
    (await prefixChecksum(listed, at(grown.segment.files.size, grown.file), lease.signal)) === grown.splits.checksum;
  if (isSettled) verdicts.set(listed, { subject: subjectOf(grown), holds });
  return holds;
}

/** The expected time of `wasAppendedTo`. */
export function proofCost({ segment, file, position }: GrownFile, { listing }: IndexedLake): number {
  const size = at(segment.files.size, file);
  return isPrefixKnown(at(listing.files, position), size) ? 0 : checksumCost(size);
}

/** In place of some stale files, those of their splits that may match, if the files turn out to have been appended to. */
export interface Appended extends Substitute {
  readonly kind: 'appended';
  /** By position. The last split is always among them: it takes in the new bytes, which may go on with its last line. */
  readonly files: ReadonlyMap<number, GrownFile & { readonly numbers: readonly number[] }>;
}

export function isAppended(substitute: Substitute | undefined): substitute is Appended {
  return substitute?.kind === 'appended';
}

/** Asks the indexes about grown files as they were. Its plans rule out no file, and only offer a substitute. */
export const grownPruner: Pruner = {
  async offer({ clauses }, { lake, context }) {
    const grown = grownFiles(lake, context.settings).filter((some) => knownVerdict(some, lake) !== false);
    if (grown.length === 0) return [];
    const former = await formerLake(lake, grown);
    const plans = await indexPruner.offer(
      { clauses },
      { lake: former, indexes: openIndexes(former, context), context },
    );
    return plans.map((plan) => substituting(plan, grown, former, lake));
  },
};

/** The lake in which only the grown files are covered, each by the segment that had it. */
async function formerLake(lake: IndexedLake, grown: readonly GrownFile[]): Promise<IndexedLake> {
  const segments = [...new Set(grown.map(({ segment }) => segment))];
  const placements = segments.map(({ files }) => files.path.map(() => NOWHERE));
  for (const { segment, file, position } of grown) {
    const placement = at(placements, segments.indexOf(segment));
    placement[file] = [...at(placement, file), position];
  }
  return { ...lake, ...(await assignFiles(lake.listing, segments, lake.reader.format, placements)) };
}

function substituting(
  plan: CoveragePlan,
  grown: readonly GrownFile[],
  former: IndexedLake,
  lake: IndexedLake,
): CoveragePlan {
  const stale = at(lake.groups, lake.groups.length - 1);
  const sizeOf = ({ position }: GrownFile): number => at(lake.listing.files, position).size;
  const costOf = <T extends GrownFile>(files: readonly T[], bytesOf: (file: T) => number): number =>
    stale.files * (stale.openCost + stale.readCost) +
    sum(files, (file) => proofCost(file, lake) + splitsCost(bytesOf(file)) - textCost(sizeOf(file)));
  const expectedBytes = (some: GrownFile): number => {
    const { segment, file, position, splits } = some;
    const group = at(former.groupOf, position);
    const selection = plan.selections[group];
    const share = selection?.rows
      ? occupiedBins(selection.rows.share * at(segment.files.rows, file), splits.rows.length) / splits.rows.length
      : (selection?.files ?? Infinity) / at(former.groups, group).files;
    return sizeOf(some) - (1 - Math.min(1, share)) * at(segment.files.size, file);
  };
  const ofStale = <T>(value: T, others: T): T[] => lake.groups.map((group) => (group === stale ? value : others));
  return {
    ...plan,
    selections: ofStale({ files: stale.files, substituteCost: costOf(grown, expectedBytes) }, undefined),
    async run(bitmaps) {
      const everything = former.groups.map((): Covered => ({}));
      const files = narrowed(grown, await plan.run(bitmaps, everything), former);
      const cost = costOf(files, (file) => bytesIn(rangesOf(file.splits, file.numbers, sizeOf(file))));
      const substitute: Appended = { kind: 'appended', cost, files: new Map(files.map((one) => [one.position, one])) };
      return ofStale<Covered>({ substitute }, {});
    },
  };
}

/** The grown files of which the coverage rules out some rows, with the splits that are left. */
function narrowed(
  grown: readonly GrownFile[],
  coverage: Coverage,
  { groups, groupOf }: IndexedLake,
): (GrownFile & { numbers: number[] })[] {
  return groups.flatMap((group, index) => {
    const covered = at(coverage, index);
    const kept = filesOf(covered, group);
    if (!kept) return [];
    const [isKept, splits] = [new Set(kept), coveredSplits(covered, group)];
    return grown
      .filter(({ position, file }) => groupOf[position] === index && (splits.has(file) || !isKept.has(file)))
      .map((some) => ({
        ...some,
        numbers: ascending([...(splits.get(some.file) ?? []), some.splits.rows.length - 1]),
      }));
  });
}
