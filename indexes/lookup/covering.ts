import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Lru } from '../../base/lru.ts';
import { foldName } from '../../base/quote.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import type { LookupWork } from '../../estimators/cost.ts';
import { scanCost } from '../../estimators/forecast.ts';
import { dataValuesCost, type IndexScanWork, indexScanCost } from '../../estimators/parts.ts';
import { findsAllRows } from '../../lake/reading/statistics.ts';
import type { Covered, Substitute } from '../../planner/coverage.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Column } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import type { KeySet } from '../keys/key-set.ts';
import type { Segment } from '../storage/catalog.ts';
import { arrange, type Span, type Stretch } from './arrangement.ts';
import { MAX_SPANS, rowCountOf, spanFilter } from './id-spans.ts';
import { type Holder, holdersOf, keysUnder } from './included.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { type Rooted, rootsOf } from './open-indexes.ts';
import type { IndexedScan, Pruner } from './pruner.ts';
import { estimate, type ReadMember, workOf } from './read.ts';
import { isWorthTallying, type Tallying, untalliedShare } from './tallies.ts';

/** What a query in a scan's place must give, and what it may be made of. */
export interface Need {
  /** In the scan's order. */
  readonly columns: readonly Column[];
  readonly isOrdered: boolean;
  /** See `Reads`. */
  readonly isSummed: boolean;
  /** Whether DuckDB may skip row groups by a bound that some writers get wrong. It would then miss rows that an index has. */
  readonly trustsOddBounds: boolean;
  /** Whether a few of the first rows may be enough, which files give sooner than an index. */
  readonly mayStopEarly: boolean;
  readonly mayUnite: boolean;
  /** Whether the statement can run again, should upkeep remove a part before DuckDB has read it. */
  readonly mayReadParts: boolean;
  /** Whether it can run again after any failure, and so may fail on purpose. */
  readonly mayGuard: boolean;
  /** Whether this SQL of lakeskip's means in the user's session what it means elsewhere. */
  isPlain(sql: string): boolean;
}

/** One segment's rows, as its index or its descriptor knows them. */
export interface Cover extends Substitute {
  readonly kind: 'index';
  /** Absent where the number of rows in each file is all that is needed. */
  readonly parts?: {
    readonly holder: Holder;
    readonly member: Rooted;
    readonly keys: KeySet;
    /** Present if the keys are all that is needed. */
    readonly tallies: Omit<Tallying, 'codec'> | undefined;
  };
}

export function isCover(substitute: Substitute | undefined): substitute is Cover {
  return substitute?.kind === 'index';
}

/** Each stretch of a scan is a branch of a UNION ALL. */
const MAX_STRETCHES = 32;
/** Where a statement may stop early, an index must be about as quick as one file. */
const EARLY_STOP_COST = 5;

export function partitionsIn({ columns }: Need, { derived }: IndexedLake): Column[] {
  return columns.filter(({ name }) => derived.has(foldName(name)));
}

/** Whether one query can put these stretches together. */
export function canUnite(stretches: readonly Stretch[], { mayUnite }: Need, { reading }: IndexedLake): boolean {
  const scans = stretches.filter((stretch) => 'positions' in stretch).length;
  const spans = sum(stretches, (stretch) =>
    'spans' in stretch ? sum(stretch.spans.values(), ({ length }) => length) : 0,
  );
  return (
    stretches.length <= (mayUnite ? MAX_STRETCHES : 1) && spans <= MAX_SPANS && (reading.isSeparable || scans <= 1)
  );
}

const arrangements = new WeakMap<IndexedLake, Lru<string, Stretch[]>>();
const ARRANGEMENTS_PER_LAKE = 4;

/** The stretches if every other file is read. They are kept, since finding them takes time for each file. */
export function stretchesFor(groups: readonly number[], need: Need, lake: IndexedLake): Stretch[] {
  const known = arrangements.get(lake) ?? new Lru<string, Stretch[]>(ARRANGEMENTS_PER_LAKE);
  arrangements.set(lake, known);
  const partitions = partitionsIn(need, lake);
  const key = JSON.stringify([groups, partitions.map(({ name }) => name), need.isOrdered]);
  return (
    known.get(key) ?? known.set(key, arrange(lake, { groups: new Set(groups), partitions, isOrdered: need.isOrdered }))
  );
}

/**
 * Offers an index in place of a segment's files, where it holds every column that the scan needs. It gives a superset
 * of the matching rows, like any coverage, and the statement's own filter still decides.
 */
export function coveringPruner(need: Need): Pruner {
  return {
    async offer({ clauses }, scan) {
      const own = need.columns.filter(({ name }) => !scan.lake.derived.has(foldName(name)));
      if (own.length === 0) return planOf('row counts', [], rowCounts(need, scan), need, scan);
      if (!need.mayReadParts || !need.isPlain('+') || mayReadOtherDates(own, scan.lake)) return [];
      const holds = ({ columns }: Holder): boolean =>
        own.every(({ name }) => columns.has(foldName(name)) && need.isPlain(columns.get(foldName(name)) ?? ''));
      const plans = holdersOf(scan)
        .filter(holds)
        .map((holder) => planOnParts(holder, clauses, need, scan));
      return (await Promise.all(plans)).flat();
    },
  };
}

function mayReadOtherDates(columns: readonly Column[], { reader, derived }: IndexedLake): boolean {
  const hasDates = columns.some(({ type }) => /DATE|TIME/.test(type.sql));
  return QUIRKS.pathColumnsChangeDates && reader.format === 'csv' && derived.size > 0 && hasDates;
}

/** Whether a segment's rows are those that DuckDB would read from its files, and are numbered in their order. */
function standsForFiles(segment: Segment, need: Need, { reader }: IndexedLake): boolean {
  if (reader.format !== 'parquet') return segment.orderedRows === true || !need.isOrdered;
  return segment.physicalRows && (!need.trustsOddBounds || findsAllRows(segment, reader.format));
}

/** By group, a cover, given the spans that it has in each stretch. */
type Covers = Map<number, (spans: readonly (readonly Span[])[]) => Cover>;

function rowCounts(need: Need, { lake }: IndexedScan): Covers {
  const covers: Covers = new Map();
  for (const [number, { segment, rows }] of lake.groups.entries()) {
    if (!segment || !standsForFiles(segment, need, lake) || !lake.readsAlike(segment)) continue;
    covers.set(number, (spans) => {
      const repeats = need.isOrdered
        ? spans.flat().length
        : new Set(spans.flat().map(({ values }) => values.join())).size;
      const work = { lookup: undefined, types: [], repeatedRows: rows, repeats, spans: 0, sortedRows: 0 };
      return { kind: 'index', cost: indexScanCost(work) };
    });
  }
  return covers;
}

async function planOnParts(
  holder: Holder,
  clauses: readonly Clause[],
  need: Need,
  scan: IndexedScan,
): Promise<CoveragePlan[]> {
  const { lake, context } = scan;
  const { index } = holder;
  const [{ keys, positions }, rooted] = await Promise.all([
    keysUnder(clauses, holder, context),
    rootsOf(index, context),
  ]);
  const members = estimate(rooted, keys, context);
  // Asking only for a key that one row has is a way to find its file, and that file is about as quick to read as a part.
  if (!holder.includes && !need.isSummed && sum(members, (member) => member.estimate.entries) < 2) return [];
  const covers: Covers = new Map();
  for (const member of members) {
    if (!standsForFiles(member.segment, need, lake)) continue;
    covers.set(member.group, (spans) => {
      const lookup = {
        ...workOf({ index, keys, test: undefined, members: [member] }, context),
        way: 'statement' as const,
      };
      const isLive = spanFilter(spans[0] ?? [], rowCountOf(at(lake.groups, member.group)));
      const isKeysOnly = needsOnlyKeys(holder, need);
      const work = {
        lookup,
        types: [...need.columns.map(({ type }) => type.sql), ...(need.isOrdered || isLive ? ['INTEGER'] : [])],
        ...{ repeatedRows: 0, repeats: 0, spans: spans.flat().length },
        sortedRows: need.isOrdered ? member.estimate.entries : 0,
      };
      const cost = spans.length * indexScanCost(isKeysOnly ? { ...work, ...tallying(member, lookup, isLive) } : work);
      const tallies = isKeysOnly ? { isLive, mayRead: isWorthTallying(member.estimate) } : undefined;
      return { kind: 'index', cost, parts: { holder, member, keys, tallies } };
    });
  }
  return planOf(`covering ${holder.label}`, positions, covers, need, scan);
}

/** Whether a scan needs nothing of an entry but its key, so that it is enough to know how many have each key. */
function needsOnlyKeys({ index, columns }: Holder, { columns: [only, other], isOrdered }: Need): boolean {
  return (
    only !== undefined &&
    !other &&
    !isOrdered &&
    columns.get(foldName(only.name)) === `(${index.subject.codec.decode('v')})`
  );
}

/** Parts with one key are never read, and parts with few keys are read once. */
function tallying(member: ReadMember, lookup: LookupWork, isLive: string | undefined): Partial<IndexScanWork> {
  const { changes, entries, entriesRead, entriesPerKey } = member.estimate;
  const mixed = isLive ? 1 : changes / Math.max(1, lookup.parts);
  const share = Math.min(mixed, untalliedShare(member, member.parts, isLive));
  const unread = { parts: share * lookup.parts, entriesRead: share * entriesRead };
  const fetches = { fetches: share * lookup.fetches, fetchedBytes: share * lookup.fetchedBytes };
  const talliedKeys = isWorthTallying(member.estimate) ? entriesRead / entriesPerKey : 0;
  return { lookup: { ...lookup, ...unread, ...fetches }, repeatedRows: entries, repeats: 2, talliedKeys };
}

function planOf(
  label: string,
  clauses: number[],
  covers: Covers,
  need: Need,
  { lake, context }: IndexedScan,
): CoveragePlan[] {
  const stretches = covers.size > 0 ? stretchesFor([...covers.keys()], need, lake) : [];
  if (!canUnite(stretches, need, lake)) return [];
  const coverage = lake.groups.map((_, number): Covered => {
    const spans = stretches.flatMap((stretch) =>
      'spans' in stretch && stretch.spans.has(number) ? [stretch.spans.get(number) ?? []] : [],
    );
    const substitute = spans.length > 0 ? covers.get(number)?.(spans) : undefined;
    return substitute ? { substitute } : {};
  });
  const offered = [...coverage.entries()].flatMap(([number, { substitute }]) =>
    substitute ? [{ cost: substitute.cost, instead: columnsCost(number, need, lake) }] : [],
  );
  const limit = need.mayStopEarly ? EARLY_STOP_COST : sum(offered, ({ instead }) => instead);
  if (offered.length === 0 || (!context.exhaustive && sum(offered, ({ cost }) => cost) > limit)) return [];
  const selections = coverage.map(
    ({ substitute }, number) => substitute && { files: at(lake.groups, number).files, substituteCost: substitute.cost },
  );
  return [{ label, clauses, cost: 0, selections, run: async () => coverage }];
}

/** Of reading all of a group's files. The planner takes a scan to read several columns, but this one may read one or none. */
function columnsCost(number: number, { columns }: Need, { groups, reader }: IndexedLake): number {
  const group = at(groups, number);
  if (reader.format !== 'parquet') return scanCost(group, group);
  return group.files * group.openCost + dataValuesCost(group.rows * columns.length);
}
