import { isDeepStrictEqual } from 'node:util';
import { ascending, sum } from '../../base/collections.ts';
import { at, LakeskipError } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Pattern } from '../../lake/paths/pattern.ts';
import { hasProfile } from '../../lake/reading/facts.ts';
import { withoutLayout } from '../../lake/reading/layout.ts';
import { grownIn, positionsOf } from '../lookup/assignment.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { documentPath, type Segment } from '../storage/catalog.ts';
import { blobsOf, type Descriptor, FORGOTTEN_SIZE, FORMAT_VERSION, sameColumn, sameSource } from '../storage/format.ts';
import { blobPath } from '../storage/home.ts';
import { copyEngineOf, isCopyCurrent } from '../storage/validity.ts';
import { adoptFiles } from './adopt.ts';
import { indexAppendedRows } from './append.ts';
import { indexedRows } from './batches.ts';
import { discard } from './discard.ts';
import { extendSegment, RowsDiffer } from './extend.ts';
import { canBeCompleted, missingColumns } from './gaps.ts';
import type { Job } from './job.ts';
import { materialize } from './materialize.ts';
import { mergeSegments } from './merge.ts';
import { planMerges, type SegmentGroup } from './merge-plan.ts';
import { openReadableLake } from './readable-lake.ts';
import { hasOtherColumns, liveFiles, readAgain } from './reread.ts';
import { completedSplits } from './resplit.ts';
import { buildSegments, leaveOut, publishSegment, requireNoFault, unchangedSinceRead } from './segments.ts';
import { successorName, successorOf } from './successor.ts';

/**
 * Brings a source's segments in line with its definition and its files. Every step only publishes new descriptors,
 * so it can stop anywhere, and several can run at once. `damaged` names segments that must not be built upon.
 */
export async function updateSegments(
  start: Job,
  patterns: readonly Pattern[],
  damaged: ReadonlySet<string>,
  onBuilt: (segment: Descriptor) => void,
): Promise<void> {
  // Segments that are built again leave the lake for a while, but their rows still count for the width of hashes.
  let job = { ...start, limits: { ...start.limits, lakeRows: Math.max(start.limits.lakeRows, indexedRows(start)) } };
  let own: Segment[] = [];
  const unsound = new Set(damaged);
  const reload = async (): Promise<void> => {
    const catalog = await job.catalogs.read(job.home, true);
    // Ids of descriptors that are gone need not be handed on.
    own = catalog.segments
      .filter(({ definition }) => sameSource(definition, job.definition))
      .map((segment) => ({ ...segment, replaces: segment.replaces.filter((id) => catalog.superseded.has(id)) }));
    const sound = own.filter((segment) => !unsound.has(segment.id) && canBeCompleted(segment, start));
    job = { ...job, lake: await lakeOf(sound, job) };
    requireNoFault(job);
  };
  await reload();
  const adoptable = own.filter(({ id, isExtended }) => !damaged.has(id) && !isExtended);
  if (await adoptFiles(adoptable, patterns, job)) await reload();
  if (await indexAppendedRows(patterns, job, onBuilt)) await reload();
  // Before any index is added, since a large file is read in stretches only if it has splits.
  if (await addMissingSplits(patterns, job)) await reload();

  // A pass that meets a bad file, or a segment that it cannot add to, leaves some work for the next.
  for (let setbacks = -1; setbacks < job.leftOut.size + unsound.size; ) {
    setbacks = job.leftOut.size + unsound.size;
    // A file that is listed twice is indexed once.
    const missing = new Map(
      job.lake.stale.toReversed().map((position) => [at(job.lake.listing.files, position).key, position]),
    );
    await buildSegments(ascending(missing.values()), patterns, job, onBuilt);
    if (missing.size > 0) await reload();
    if (await addMissingIndexes(unsound, patterns, job)) await reload();
  }

  // The runs that one pass makes may be near enough in size for the next to merge.
  for (let merges = planMerges(groupsOf(job.lake), job); merges.length > 0; ) {
    const hasMerged = await runMerges(merges, job);
    // If another writer was quicker, the segments that were read before may be gone, and must not be built upon.
    await reload();
    merges = hasMerged ? planMerges(groupsOf(job.lake), job) : [];
  }
  const groups = groupsOf(job.lake);
  let isChanged = false;
  for (const [number, group] of groups.entries()) {
    if (job.definition.materialize > 0) job.progress({ phase: 'materialize', done: number, total: groups.length });
    isChanged = (await revise(group, patterns, job)) || isChanged;
  }
  if (isChanged) await reload();
  if (job.purges && (await forgetKeys(job))) await reload();
  await retire(own, job);
}

/** Says whether any was published. */
async function runMerges(merges: readonly SegmentGroup[][], job: Job): Promise<boolean> {
  const total = sum(merges.flat(), ({ files }) => files);
  let [done, hasMerged] = [0, false];
  for (const groups of merges) {
    const files = sum(groups, (group) => group.files);
    const onStep = (share: number): void => job.progress({ phase: 'merge', done: done + share * files, total });
    onStep(0);
    const segments = groups.map(({ segment }) => segment);
    hasMerged = (await replace(segments, job, (id) => mergeSegments(groups, id, job, onStep))) || hasMerged;
    onStep(1);
    done += files;
  }
  return hasMerged;
}

/** The segments that may be rewritten. A successor would lose what a later release added to one. */
function groupsOf({ groups }: IndexedLake): SegmentGroup[] {
  return groups.filter((group): group is SegmentGroup => group.segment?.isExtended === false);
}

/** The lake as these segments cover it, without the files that are left out. */
export function lakeOf(
  segments: readonly Segment[],
  job: Pick<Job, 'lake' | 'engine' | 'settings' | 'signal' | 'findings' | 'leftOut'>,
): Promise<IndexedLake> {
  const { lake, engine, settings, signal, findings, leftOut } = job;
  const context = { engine, settings, findings, leftOut, lease: { signal }, relist: lake.relist };
  // Upkeep reads files by their resolved paths, whose folders need not name the partitions that the user's glob does.
  return openReadableLake(lake.listing, withoutLayout(lake.reader), segments, context);
}

/** Gives each segment the indexes that it lacks, and says whether any lacked one. Those that it cannot become `unsound`. */
async function addMissingIndexes(unsound: Set<string>, patterns: readonly Pattern[], job: Job): Promise<boolean> {
  const tasks = groupsOf(job.lake)
    // Another writer's later definition may have other columns, which it is not for this run to judge.
    .filter(({ segment }) => segment.definition.id <= job.definition.id)
    .map((group) => ({ group, columns: missingColumns(group.segment, job) }))
    .filter(({ columns }) => columns.length > 0);
  const total = sum(tasks, ({ group }) => group.files);
  let done = 0;
  for (const { group, columns } of tasks) {
    const files = liveFiles(group, job.lake);
    const onStep = (share: number): void => job.progress({ phase: 'index', done: done + share * group.files, total });
    const extend = async (id: string): Promise<Descriptor> => {
      const successor = await extendSegment(group, columns, id, job, onStep);
      const intact = new Set(await unchangedSinceRead(files, patterns, job));
      if (intact.size === 0) throw new Refusal('stale-index');
      const changed = new Set(files.filter((file) => !intact.has(file)).map(({ number }) => number));
      const size = successor.files.size.map((bytes, file) => (changed.has(file) ? FORGOTTEN_SIZE : bytes));
      return { ...successor, files: { ...successor.files, size } };
    };
    await replace([group.segment], job, extend).catch((error: unknown) =>
      error instanceof RowsDiffer ? void unsound.add(group.segment.id) : leaveOut(error, patterns, job),
    );
    onStep(1);
    done += group.files;
  }
  return tasks.length > 0;
}

/** Says whether any segment gained splits. */
async function addMissingSplits(patterns: readonly Pattern[], job: Job): Promise<boolean> {
  let hasGained = false;
  for (const group of groupsOf(job.lake)) {
    const { segment } = group;
    const splits = await completedSplits(group, patterns, job);
    if (!splits) continue;
    await replace([segment], job, async (id) => ({ ...successorOf([segment], segment, id), splits }));
    hasGained = true;
  }
  return hasGained;
}

/** Publishes a successor to some segments, and says whether it did. If their files are gone, another writer has replaced them already. */
async function replace(
  segments: readonly Segment[],
  job: Job,
  make: (id: string) => Promise<Descriptor>,
): Promise<boolean> {
  const id = successorName(segments);
  let successor: Descriptor;
  try {
    successor = await make(id);
  } catch (error) {
    await discard(id, job);
    const { segments: now } = await job.catalogs.read(job.home, true);
    const isOvertaken = segments.some((segment) => !now.some((other) => other.id === segment.id));
    if (!job.signal?.aborted && (isOvertaken || error instanceof Refusal)) return false;
    throw error;
  }
  await publishSegment(successor, job);
  await removeCopies(segments, successor, job);
  return true;
}

/** Copies hold the user's rows, so they go at once rather than at the next vacuum. */
async function removeCopies(
  segments: readonly Segment[],
  successor: Descriptor | undefined,
  { stores, home }: Job,
): Promise<void> {
  const kept = new Set(successor && blobsOf(successor).map(({ name }) => name));
  const names = segments
    .flatMap(({ copies }) => Object.values(copies?.blobs ?? {}))
    .map(({ name }) => name)
    .filter((name) => !kept.has(name));
  if (names.length > 0)
    await stores.of(home.folder).remove(
      names.map((name) => blobPath(home, name)),
      home.folder,
    );
}

/** Drops the indexes that are no longer wanted, makes the copies match the live files, and upgrades the format. */
async function revise(group: SegmentGroup, patterns: readonly Pattern[], job: Job): Promise<boolean> {
  const { segment } = group;
  const { definition } = job;
  const before = segment.definition;
  const isSame = isDeepStrictEqual(before.columns, definition.columns) && before.materialize === definition.materialize;
  const files = liveFiles(group, job.lake);
  const hasCopy =
    segment.copies?.files === files.length && isCopyCurrent(segment, job.settings) && !hasOtherColumns(group, job.lake);
  if (isSame && (definition.materialize === 0 || hasCopy)) {
    if (segment.version === FORMAT_VERSION) return false;
    // The parts and roots of format 1 are valid in format 2, so only the descriptor is written again.
    await publishSegment(successorOf([segment], segment), job);
    return true;
  }
  await replace([segment], job, async (id) => {
    const indexes = segment.indexes.filter((index) => definition.columns.some((column) => sameColumn(column, index)));
    const successor = { ...successorOf([segment], job, id), indexes, copies: undefined };
    if (definition.materialize === 0) return successor;
    const copies = await materialize(group, id, job).catch((cause: unknown) => {
      job.signal?.throwIfAborted();
      // Indexing read only some columns, and a copy needs them all. If one cannot be read, there is no copy.
      if (cause instanceof LakeskipError) throw cause;
      return { files: files.length, values: 0, rows: 0 };
    });
    if ((await unchangedSinceRead(files, patterns, job)).length === files.length)
      return {
        ...successor,
        ...(await readAgain(group, job)),
        copies: copies && { ...copies, engine: copyEngineOf(segment, job.settings) },
      };
    await discard(id, job);
    return successor;
  });
  return true;
}

/**
 * A descriptor names the columns that the lake had, and in JSON those may be data: `{"votes": {"ann@example.org": 1}}`.
 * Every index has been made to hold for the present columns by now, so they can take their place. Says whether any did.
 */
async function forgetKeys(job: Job): Promise<boolean> {
  const { lake, definition } = job;
  const outdated = groupsOf(lake).filter((group) => {
    const { schemas, typing } = group.segment;
    const namesOthers = hasOtherColumns(group, lake) || (typing && !isDeepStrictEqual(typing.columns, lake.physical));
    return schemas.every(hasProfile) && namesOthers && group.segment.definition.id <= definition.id;
  });
  for (const { segment } of outdated) {
    const schemas = segment.schemas.map((schema) => ({ ...schema, columns: lake.physical }));
    await replace([segment], job, async (id) => ({ ...successorOf([segment], job, id), schemas }));
  }
  return outdated.length > 0;
}

/** The segments that this run may retire. Each early return is a reason to keep one. */
function obsoleteAmong(segments: readonly Segment[], { lake, definition, startedAs, purges }: Job): Segment[] {
  // A file that is being appended to may have changed again during this run. Its old splits then still serve.
  const serving = [...groupsOf(lake), ...(purges ? [] : grownIn(lake).values())];
  const inUse = new Set(serving.map(({ segment }) => segment.id));
  const stale = new Set(lake.stale);
  const isCoveredNow = (segment: Segment, file: number): boolean =>
    positionsOf(lake.listing, segment, file).some((position) => !stale.has(position));
  return segments.filter((segment) => {
    if (inUse.has(segment.id)) return false;
    // A later release added something to it, which this one cannot judge.
    if (segment.isExtended) return false;
    // Ids sort by time, so another writer built it for a later definition.
    if (segment.definition.id > definition.id) return false;
    // Another writer built it after this run listed the lake, and it may be the only one to cover some file.
    const isNewerThanListing = segment.id >= startedAs;
    if (isNewerThanListing && segment.files.path.some((_, file) => !isCoveredNow(segment, file))) return false;
    return true;
  });
}

/**
 * Has the smallest live segment replace those that answer for no file any more, so that `vacuum` removes them. Its
 * successor also records the lake's columns, so that is done too if no segment has the present ones.
 */
async function retire(segments: readonly Segment[], job: Job): Promise<void> {
  const { lake, home } = job;
  const obsolete = obsoleteAmong(segments, job);
  const { typing } = lake.reading;
  const hasTyping = !typing || groupsOf(lake).some(({ segment }) => segment.typing?.digest === typing.digest);
  if (obsolete.length === 0 && hasTyping) return;
  const [heir] = groupsOf(lake)
    .map(({ segment }) => segment)
    .sort((a, b) => a.files.path.length - b.files.path.length);
  if (heir) {
    const all = [heir, ...obsolete];
    await publishSegment(successorOf(all, { definition: heir.definition }), job);
  } else if (obsolete.length > 0) {
    await job.stores.of(home.folder).remove(
      obsolete.map(({ id }) => documentPath(home, id, 'segment')),
      home.folder,
    );
  }
  await removeCopies(obsolete, undefined, job);
}
