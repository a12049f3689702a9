import { isDeepStrictEqual } from 'node:util';
import { sum } from '../../base/collections.ts';
import { at, LakeskipError } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Pattern } from '../../lake/paths/pattern.ts';
import { isSameEngine, schemasCompare } from '../../lake/reading/facts.ts';
import { withoutLayout } from '../../lake/reading/layout.ts';
import { holdsValues, positionsOf } from '../lookup/assignment.ts';
import { type IndexedLake, openIndexedLake } from '../lookup/indexed-lake.ts';
import { documentPath, type Segment } from '../storage/catalog.ts';
import {
  blobsOf,
  type Descriptor,
  type FileTable,
  FORGOTTEN_SIZE,
  FORMAT_VERSION,
  sameColumn,
  sameSource,
} from '../storage/format.ts';
import { blobPath } from '../storage/home.ts';
import { copyEngineOf, isCopyCurrent, isIndexCurrent } from '../storage/validity.ts';
import { adoptFiles } from './adopt.ts';
import { hasLakeTypes, indexedRows, isOutgrown, lakeTypesOf } from './batches.ts';
import type { Job } from './job.ts';
import { materialize } from './materialize.ts';
import { mergeSegments } from './merge.ts';
import { planMerges, type SegmentGroup } from './merge-plan.ts';
import { buildSegments, discard, publishSegment, unchanged } from './segments.ts';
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
  const reload = async (): Promise<void> => {
    const catalog = await job.catalogs.read(job.home, true);
    // Ids of descriptors that are gone need not be handed on.
    own = catalog.segments
      .filter(({ definition }) => sameSource(definition, job.definition))
      .map((segment) => ({ ...segment, replaces: segment.replaces.filter((id) => catalog.superseded.has(id)) }));
    job = {
      ...job,
      lake: await lakeOf(
        own.filter((segment) => !damaged.has(segment.id) && isComplete(segment, start)),
        job,
      ),
    };
  };
  await reload();
  if (
    await adoptFiles(
      own.filter(({ id, isExtended }) => !damaged.has(id) && !isExtended),
      patterns,
      job,
    )
  )
    await reload();
  // A file that is listed twice is indexed once.
  const missing = [
    ...new Map(job.lake.stale.map((position) => [at(job.lake.listing.files, position).key, position])).values(),
  ];
  await buildSegments(missing, patterns, job, onBuilt);
  if (missing.length > 0) await reload();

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

/** Whether the segment was built for all the columns, and for the types, settings, size of lake and version of DuckDB, that are wanted now. */
export function isComplete(
  segment: Segment,
  job: Pick<Job, 'definition' | 'columns' | 'lake' | 'settings' | 'limits'>,
): boolean {
  const { columns } = segment.definition;
  const hasAll = job.definition.columns.every((wanted) => columns.some((column) => sameColumn(column, wanted)));
  const isSuperset = columns.length > job.definition.columns.length;
  const areCurrent = segment.indexes
    .filter((index) => job.definition.columns.some((wanted) => sameColumn(index, wanted)))
    .every((index) => isIndexCurrent(index, segment, job.settings) && !isOutgrown(index, job));
  // A copy serves only where the stored schemas are the lake's, so if both are in doubt a new copy alone would not help.
  const canBeCopied = isCopyCurrent(segment, job.settings) || schemasCompare(segment, job.settings);
  return hasAll && areCurrent && canBeCopied && (isSuperset || hasLakeTypes(segment.lakeTypes, job));
}

/** The lake as these segments cover it, leaving out those of which an index holds other values than a scan now reads. */
export async function lakeOf(
  segments: readonly Segment[],
  { lake, engine, settings, signal }: Pick<Job, 'lake' | 'engine' | 'settings' | 'signal'>,
): Promise<IndexedLake> {
  // Upkeep reads files by their resolved paths, whose folders need not name the partitions that the user's glob does.
  const open = (some: readonly Segment[]): Promise<IndexedLake> =>
    openIndexedLake(lake.listing, withoutLayout(lake.reader), some, {
      engine,
      settings,
      lease: { signal },
      relist: lake.relist,
      mayReadAll: true,
    });
  const opened = await open(segments);
  const holds = (segment: Segment): boolean =>
    opened.readsAlike(segment) ||
    (isSameEngine(segment, settings) &&
      segment.indexes.every((index) => holdsValues(index, segment, opened, settings)));
  return segments.every(holds) ? opened : open(segments.filter(holds));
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
  const { segment, positions } = group;
  const { definition } = job;
  const before = segment.definition;
  const isSame = isDeepStrictEqual(before.columns, definition.columns) && before.materialize === definition.materialize;
  const liveFiles = sum(positions, ({ length }) => Number(length > 0));
  const hasCopy = segment.copies?.files === liveFiles && isCopyCurrent(segment, job.settings);
  if (isSame && (definition.materialize === 0 || hasCopy)) {
    if (segment.version === FORMAT_VERSION) return false;
    // The parts and roots of format 1 are valid in format 2, so only the descriptor is written again.
    await publishSegment(successorOf([segment], segment), job);
    return true;
  }
  await replace([segment], job, async (id) => {
    const indexes = segment.indexes.filter((index) => definition.columns.some((column) => sameColumn(column, index)));
    const successor = { ...successorOf([segment], job, id), indexes, lakeTypes: lakeTypesOf(job), copies: undefined };
    if (definition.materialize === 0) return successor;
    const files = positions
      .flatMap((found) => found.slice(0, 1))
      .map((position) => ({ file: at(job.lake.listing.files, position) }));
    const copies = await materialize(group, id, job).catch((cause: unknown) => {
      job.signal?.throwIfAborted();
      // Indexing read only some columns, and a copy needs them all. If one cannot be read, there is no copy.
      if (cause instanceof LakeskipError) throw cause;
      return { files: liveFiles, values: 0, rows: 0 };
    });
    if ((await unchanged(files, patterns, job)).length === files.length)
      return {
        ...successor,
        copies: copies && { ...copies, engine: copyEngineOf(segment, job.settings) },
        files: withoutAbsent(group),
      };
    await discard(id, job);
    return successor;
  });
  return true;
}

/** A file that was away while a copy was made has no rows in it, so its segment must not answer for it if it returns. */
function withoutAbsent({ segment: { files }, positions }: SegmentGroup): FileTable {
  return { ...files, size: files.size.map((size, file) => (at(positions, file).length > 0 ? size : FORGOTTEN_SIZE)) };
}

/** The segments that this run may retire. Each early return is a reason to keep one. */
function obsoleteAmong(segments: readonly Segment[], { lake, definition, startedAs }: Job): Segment[] {
  const inUse = new Set(groupsOf(lake).map(({ segment }) => segment.id));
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

/** Has the smallest live segment replace those that answer for no file any more, so that `vacuum` removes them. */
async function retire(segments: readonly Segment[], job: Job): Promise<void> {
  const { lake, home } = job;
  const obsolete = obsoleteAmong(segments, job);
  if (obsolete.length === 0) return;
  const [heir] = groupsOf(lake)
    .map(({ segment }) => segment)
    .sort((a, b) => a.files.path.length - b.files.path.length);
  if (heir) {
    const all = [heir, ...obsolete];
    await publishSegment(successorOf(all, { definition: heir.definition }), job);
  } else {
    await job.stores.of(home.folder).remove(
      obsolete.map(({ id }) => documentPath(home, id, 'segment')),
      home.folder,
    );
  }
  await removeCopies(obsolete, undefined, job);
}
