import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import type { IndexKind } from '../base/status.ts';
import type { LakeConnection } from '../connector/connection.ts';
import { withEngine } from '../connector/tight.ts';
import { occupiedBins } from '../estimators/bins.ts';
import { fileCost, lookupCost } from '../estimators/cost.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { fingerprint } from '../sql/print.ts';
import type { Log } from './log.ts';
import { type Candidate, type Measured, measure, type Selectivity } from './measure.ts';
import { type LakeWorkload, workloadsOf } from './workload.ts';

export interface IndexAdvice {
  readonly column: string;
  readonly kind: IndexKind;
  readonly bytes: number;
}

/** All times are the cost model's estimates, in milliseconds, for the whole log. */
export interface LakeAdvice {
  readonly source: string;
  readonly files: number;
  readonly queries: number;
  readonly nowMs: number;
  readonly advisedMs: number;
  readonly add: readonly (IndexAdvice & {
    readonly gainMs: number;
    readonly buildMs: number;
    readonly breakEvenQueries: number;
  })[];
  readonly drop: readonly IndexAdvice[];
  /** Neither an index that exists nor one that could would speed these queries up. */
  readonly noIndexHelps: boolean;
  /** Present when most of the time that remains goes to opening small files. */
  readonly compact?: { readonly toFiles: number; readonly gainMs: number };
}

export interface Advice {
  readonly lakes: readonly LakeAdvice[];
  /** Statements that were not taken into account, with the cause. */
  readonly skipped: readonly string[];
}

type Held = Pick<Candidate, 'column' | 'kind' | 'floor'>;

/** An index must save this share of the log's time, and a smaller kind wins if it is this near to the best. */
const MIN_GAIN = 0.02;
const NEAR = 0.95;
const BUILD_MS_PER_ROW = 0.000_25;
const COMPACTED_BYTES = 128 * 2 ** 20;
const MIN_FILES_TO_COMPACT = 20;

export async function advise(connection: LakeConnection, log: Log): Promise<Advice> {
  const skipped = [...log.skipped];
  const lakes: LakeAdvice[] = [];
  for (const workload of await workloadsOf(connection, log.queries, skipped)) {
    const measured = await withEngine(connection, (engine) => engine.scratch((scratch) => measure(scratch, workload)));
    lakes.push(adviseOn(workload, measured));
  }
  return { lakes, skipped };
}

function serves(kind: IndexKind, { needs }: Selectivity): boolean {
  if (kind === 'substring' || needs === 'substring') return kind === 'substring' && needs === 'substring';
  return kind === 'rows' || needs === 'equality' || (kind !== 'hash' && needs === 'order');
}

function adviseOn(
  { source, lake, indexes, scans, filtered }: LakeWorkload,
  { rows, candidates, selectivities }: Measured,
): LakeAdvice {
  const files = lake.listing.files.length;
  const bytes = sum(lake.listing.files, ({ size }) => size);
  const { open, read } = fileCost(
    { format: lake.reader.format, remote: isRemote(at(lake.listing.paths, 0)) },
    bytes / files,
  );

  /** The time of a scan and its lookups, taking columns to be independent. */
  const timeOf = (demands: readonly Selectivity[], held: readonly Held[]): number => {
    let best = files * (open + read);
    let [rowShare, fileShare, fewest, lookups] = [1, 1, 1, 0];
    for (const demand of demands.toSorted((a, b) => a.rows - b.rows)) {
      const serving = held.filter(({ column, kind }) => column === demand.column && serves(kind, demand));
      if (serving.length === 0) continue;
      const byRows = serving.some(({ kind }) => kind === 'rows' || kind === 'hash');
      const kept = Math.max(demand.files, Math.min(...serving.map(({ floor }) => floor)));
      const entries = byRows ? demand.rows * rows : kept * files;
      lookups += lookupCost({
        parts: 1,
        fetches: 0,
        fetchedBytes: 0,
        entriesRead: entries,
        entriesReturned: entries,
        evaluates: false,
        way: 'statement',
      });
      if (byRows) [rowShare, fewest] = [rowShare * demand.rows, Math.min(fewest, kept)];
      else fileShare *= kept;
      const left = Math.max(1, fileShare * Math.min(fewest * files, occupiedBins(rowShare * rows, files)));
      best = Math.min(best, lookups + left * (open + read));
    }
    return best;
  };
  const over = (held: readonly Held[]): number =>
    sum(scans.entries(), ([index, { times }]) => times * timeOf(at(selectivities, index), held));

  const existing = indexes.map(
    ({ column, kindName: kind }): Held => ({
      column,
      kind,
      floor: candidates.find((other) => other.column === column && other.kind === kind)?.floor ?? 0,
    }),
  );
  // In a scattered lake, the columns of a conjunction may help only together.
  const together = selectivities.map((demands) =>
    candidates.filter(({ column, kind }) => kind === 'rows' && demands.some((demand) => demand.column === column)),
  );
  const pairs = together.flatMap((all) =>
    all.flatMap((first, index) => all.slice(index + 1).map((second) => [first, second])),
  );
  const moves = [...candidates.map((candidate) => [candidate]), ...pairs, ...together];
  const queries = sum(scans, ({ times }) => times);
  const nowMs = over(existing);
  const held = [...existing];
  const add: LakeAdvice['add'][number][] = [];
  for (;;) {
    const before = over(held);
    const gains = moves.map((move) => {
      const added = move.filter(
        ({ column, kind }) => !held.some((other) => other.column === column && other.kind === kind),
      );
      return { added, gainMs: before - over([...held, ...added]), bytes: sum(added, (candidate) => candidate.bytes) };
    });
    const most = Math.max(0, ...gains.map(({ gainMs, added }) => gainMs / Math.max(1, added.length)));
    const [best] = gains
      .filter(({ gainMs, added }) => gainMs > MIN_GAIN * nowMs && gainMs / added.length >= NEAR * most)
      .sort((a, b) => a.bytes - b.bytes);
    if (!best) break;
    held.push(...best.added);
    const gainMs = best.gainMs / best.added.length;
    const buildMs = (2 * files * (open + read)) / best.added.length + rows * BUILD_MS_PER_ROW;
    add.push(
      ...best.added.map(({ column, kind, bytes: size }) => ({
        column,
        kind,
        bytes: Math.round(size),
        gainMs,
        buildMs,
        breakEvenQueries: Math.ceil((buildMs * queries) / gainMs),
      })),
    );
  }

  const advisedMs = over(held);
  const drop = indexes
    .filter(({ members }) => !at(members, 0).index.inputs.some(({ path }) => filtered.has(fingerprintOfPath(path))))
    .map(({ column, kindName: kind, members }) => ({
      column,
      kind,
      bytes: sum(members, ({ index }) => index.root.size + sum(index.parts, ({ size }) => size)),
    }));
  const toFiles = Math.ceil(bytes / COMPACTED_BYTES);
  const compactedMs = queries * (toFiles * open + files * read);
  const shouldCompact = files >= MIN_FILES_TO_COMPACT && compactedMs < advisedMs / 2;
  return {
    ...{ source, files, queries, nowMs, advisedMs, add, drop },
    noIndexHelps: advisedMs > (1 - MIN_GAIN) * over([]),
    ...(shouldCompact ? { compact: { toFiles, gainMs: advisedMs - compactedMs } } : {}),
  };
}

function fingerprintOfPath(path: readonly string[]): string {
  return fingerprint({ kind: 'field', use: 0, path, type: { sql: '' }, args: [] });
}
