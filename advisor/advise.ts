import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import type { LakeConnection } from '../connector/connection.ts';
import { withEngine } from '../connector/tight.ts';
import type { IndexKind } from '../indexes/kinds/index.ts';
import { KINDS } from '../indexes/kinds/index.ts';
import { blobsOfIndex } from '../indexes/storage/format.ts';
import { fingerprint } from '../sql/print.ts';
import { bestInclusion } from './includes.ts';
import type { Log } from './log.ts';
import { type Measurements, measure, type PossibleIndex } from './measure.ts';
import { type HeldIndex, TimeModel } from './time-model.ts';
import { type LakeWorkload, workloadsOf } from './workload.ts';

export interface IndexAdvice {
  readonly column: string;
  readonly kind: IndexKind;
  /** The columns to copy into the index, so that it answers for the files. */
  readonly include?: readonly string[];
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

/** An index must save this share of the log's time, and a smaller kind wins if it is this near to the best. */
const MIN_GAIN = 0.02;
const NEAR = 0.95;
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

function adviseOn(workload: LakeWorkload, measurements: Measurements): LakeAdvice {
  const model = new TimeModel(workload, measurements);
  const existing = existingIndexes(workload, measurements);
  const plain = chooseSteps(possibleMoves(measurements), existing, model);
  const inclusion = bestInclusion(workload, measurements, [...existing, ...plain.flatMap(({ added }) => added)], model);
  // Indexes that were chosen only for the queries that a covering one answers are then of no use.
  const steps = inclusion
    ? [
        {
          added: [inclusion.index],
          bytes: inclusion.index.bytes,
          gainMs: model.logMs(existing) - model.logMs([...existing, inclusion.index]),
        },
        ...chooseSteps(possibleMoves(measurements), [...existing, inclusion.index], model),
      ]
    : plain;
  const advisedMs = model.logMs([...existing, ...steps.flatMap(({ added }) => added)]);
  const compact = compaction(model, advisedMs);
  return {
    source: workload.source,
    files: model.files,
    queries: model.queries,
    nowMs: model.logMs(existing),
    advisedMs,
    add: steps.flatMap((step) => additionsOf(step, model)),
    drop: unusedIndexes(workload),
    noIndexHelps: advisedMs > (1 - MIN_GAIN) * model.logMs([]),
    ...(compact ? { compact } : {}),
  };
}

function isSameIndex(a: Omit<HeldIndex, 'floor'>, b: Omit<HeldIndex, 'floor'>): boolean {
  return a.column === b.column && a.kind === b.kind;
}

function existingIndexes({ indexes }: LakeWorkload, { candidates }: Measurements): HeldIndex[] {
  return indexes.map(({ column, kindName: kind, members }) => ({
    column,
    kind,
    include: at(members, 0).segment.definition.columns.find((held) => isSameIndex(held, { column, kind }))?.include,
    floor: candidates.find((candidate) => isSameIndex(candidate, { column, kind }))?.floor ?? 0,
  }));
}

/**
 * The sets of indexes that may be added in one step. In a scattered lake the columns of a conjunction may help only
 * together, so besides single indexes there are each pair of a scan's columns and all of them. Those get ordered
 * indexes, which serve any comparison and intersect row by row.
 */
function possibleMoves({ candidates, selectivities }: Measurements): PossibleIndex[][] {
  const ordered = candidates.filter(({ kind }) => KINDS[kind].isOrdered);
  const conjunctions = selectivities.map((demands) =>
    ordered.filter(({ column }) => demands.some((demand) => demand.column === column)),
  );
  const pairs = conjunctions.flatMap((all) =>
    all.flatMap((first, index) => all.slice(index + 1).map((second) => [first, second])),
  );
  return [...candidates.map((candidate) => [candidate]), ...pairs, ...conjunctions];
}

/** Indexes that are added together, with the time that they save and the room that they take in all. */
interface Step {
  readonly added: readonly (PossibleIndex & Pick<HeldIndex, 'include'>)[];
  readonly gainMs: number;
  readonly bytes: number;
}

/** Makes the move that gains the most for each index added, again and again, until none gains enough. */
function chooseSteps(moves: readonly PossibleIndex[][], existing: readonly HeldIndex[], model: TimeModel): Step[] {
  const minGainMs = MIN_GAIN * model.logMs(existing);
  const held = [...existing];
  const chosen: Step[] = [];
  for (;;) {
    const beforeMs = model.logMs(held);
    const steps = moves.map((move): Step => {
      const added = move.filter((index) => !held.some((other) => isSameIndex(index, other)));
      return { added, gainMs: beforeMs - model.logMs([...held, ...added]), bytes: sum(added, ({ bytes }) => bytes) };
    });
    const most = Math.max(0, ...steps.map(gainPerIndex));
    const [smallest] = steps
      .filter((step) => step.gainMs > minGainMs && gainPerIndex(step) >= NEAR * most)
      .sort((a, b) => a.bytes - b.bytes);
    if (!smallest) return chosen;
    held.push(...smallest.added);
    chosen.push(smallest);
  }
}

function gainPerIndex({ gainMs, added }: Step): number {
  return gainMs / Math.max(1, added.length);
}

function additionsOf(step: Step, model: TimeModel): LakeAdvice['add'] {
  const gainMs = gainPerIndex(step);
  const buildMs = model.buildMs(step.added.length);
  const breakEvenQueries = Math.ceil((buildMs * model.queries) / gainMs);
  return step.added.map(({ column, kind, include, bytes }) => ({
    column,
    kind,
    ...(include && { include }),
    bytes: Math.round(bytes),
    gainMs,
    buildMs,
    breakEvenQueries,
  }));
}

/** The indexes on fields that no query in the log filters by. */
function unusedIndexes({ indexes, filtered }: LakeWorkload): IndexAdvice[] {
  return indexes
    .filter(({ members }) => !at(members, 0).index.inputs.some(({ path }) => filtered.has(fingerprintOfPath(path))))
    .map(({ column, kindName: kind, members }) => ({
      column,
      kind,
      bytes: sum(
        members.flatMap(({ index }) => blobsOfIndex(index)),
        ({ size }) => size,
      ),
    }));
}

/** Fewer and larger files are advised where they would halve the time that is left with the advised indexes. */
function compaction(model: TimeModel, advisedMs: number): LakeAdvice['compact'] {
  const toFiles = Math.ceil(model.bytes / COMPACTED_BYTES);
  const compactedMs = model.compactedMs(toFiles);
  const pays = model.files >= MIN_FILES_TO_COMPACT && compactedMs < advisedMs / 2;
  return pays ? { toFiles, gainMs: advisedMs - compactedMs } : undefined;
}

function fingerprintOfPath(path: readonly string[]): string {
  return fingerprint({ kind: 'field', use: 0, path, type: { sql: '' }, args: [] });
}
