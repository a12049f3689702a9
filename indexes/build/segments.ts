import pLimit from 'p-limit';
import { sum } from '../../base/collections.ts';
import { at, LakeskipError } from '../../base/errors.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import { type Pattern, relativeTo } from '../../lake/paths/pattern.ts';
import { engineOf } from '../../lake/reading/facts.ts';
import { readingsOf } from '../../lake/reading/ways.ts';
import { changedFiles, settle } from '../../lake/side-read.ts';
import { uniqueName } from '../../lake/stores/sealed.ts';
import { documentPath } from '../storage/catalog.ts';
import { blobsOf, type Descriptor, MAX_SEGMENT_ROWS } from '../storage/format.ts';
import { planBatches } from './batches.ts';
import { discard } from './discard.ts';
import { contentChecksums, readAlike } from './facts.ts';
import { faultsIn, UnreadableFiles } from './faults.ts';
import { inspectFiles } from './inspect.ts';
import type { Batch, InspectedFile, Job, WrittenSegment } from './job.ts';
import { keepsOrder, proveSplits, wantsSplits } from './splitting.ts';
import { writeBatch } from './stretches.ts';

const INSPECTED_AT_ONCE = 2_000;
/** The share of a build's progress that goes to reading footers. */
const INSPECTION_SHARE = 0.1;

/**
 * Indexes the files at these positions. Each segment is published as it is finished, so an interruption loses one. A
 * batch with a file that cannot be read is given up, for the caller to try again without that file.
 */
export async function buildSegments(
  positions: readonly number[],
  patterns: readonly Pattern[],
  job: Job,
  onPublished: (segment: Descriptor) => void,
): Promise<void> {
  const { lake, signal } = job;
  const total = positions.length;
  if (total === 0) return;
  await settle(
    positions.map((position) => at(lake.listing.files, position)),
    signal,
  );

  const inspected: InspectedFile[] = [];
  for (let from = 0; from < total; from += INSPECTED_AT_ONCE) {
    job.progress({ phase: 'index', done: INSPECTION_SHARE * from, total });
    inspected.push(...(await inspect(positions.slice(from, from + INSPECTED_AT_ONCE), patterns, job)));
  }
  const batches = planBatches(
    inspected.filter(({ rows = 0 }) => rows < MAX_SEGMENT_ROWS / 2),
    job,
  );
  const errors: unknown[] = [];
  let done = 0;
  const build = async (batch: Omit<Batch, 'id'>): Promise<void> => {
    const { length } = batch.files;
    let counted = 0;
    const onStep = (share: number): void => {
      done += Math.max(0, share - counted) * length;
      counted = Math.max(counted, share);
      job.progress({
        phase: 'index',
        done: Math.min(total, INSPECTION_SHARE * total + (1 - INSPECTION_SHARE) * done),
        total,
      });
    };
    const segment = await buildUnchanged(batch, patterns, job, onStep).catch((error: unknown) =>
      leaveOut(error, patterns, job),
    );
    if (!segment) return;
    await publishSegment(segment, job);
    onPublished(segment);
    onStep(1);
  };
  // No segment starts after a failure, and those under way end before it is reported, so that none is published later.
  await pLimit(job.writer.concurrency ?? 1).map(batches, async (batch) => {
    if (errors.length === 0) await build(batch).catch((error: unknown) => errors.push(error));
  });
  if (errors.length > 0) throw errors[0];
  job.progress({ phase: 'index', done: total, total });
}

/** Files that change while they are read are left out, and the rest is built again. */
async function buildUnchanged(
  batch: Omit<Batch, 'id'>,
  patterns: readonly Pattern[],
  job: Job,
  onStep: (share: number) => void,
): Promise<Descriptor | undefined> {
  const { files } = batch;
  const id = uniqueName(job.definition.id);
  const outcome = await buildOne({ ...batch, id }, job, onStep).catch((error: unknown) => ({ error }));
  const intact = job.signal?.aborted ? files : await unchangedSinceRead(files, patterns, job);
  if (intact.length === files.length && !('error' in outcome)) return outcome;
  await discard(id, job);
  if (intact.length === files.length && 'error' in outcome) throw outcome.error;
  return intact.length > 0 ? buildUnchanged({ ...batch, files: intact }, patterns, job, onStep) : undefined;
}

/** The files that can be read. The others are left out. */
async function inspect(positions: readonly number[], patterns: readonly Pattern[], job: Job): Promise<InspectedFile[]> {
  if (positions.length === 0) return [];
  try {
    return await inspectFiles(positions, job);
  } catch (error) {
    await leaveOut(error, patterns, job);
    const rest = positions.filter((position) => !job.leftOut.has(at(job.lake.listing.files, position).key));
    return inspect(rest, patterns, job);
  }
}

/** Notes the files that an error blames, for the run to go on without them. It throws any other error. */
export async function leaveOut(error: unknown, patterns: readonly Pattern[], job: Job): Promise<void> {
  job.signal?.throwIfAborted();
  if (!(error instanceof UnreadableFiles)) throw error;
  const changed = await changedFiles(
    error.faults.map(({ file }) => file),
    job.lister.relister(patterns),
  );
  for (const fault of error.faults) job.leftOut.set(fault.file.key, changed.has(fault.file) ? undefined : fault);
  requireNoFault(job);
}

export function requireNoFault({ stopsAtFault, leftOut }: Pick<Job, 'stopsAtFault' | 'leftOut'>): void {
  const faults = stopsAtFault ? faultsIn(leftOut) : [];
  if (faults.length > 0) throw new UnreadableFiles(faults);
}

/** Those that are still as they were listed; none, if one of the files in `lead` is not. */
export async function unchanged<T extends { readonly file: LakeFile }>(
  items: readonly T[],
  patterns: readonly Pattern[],
  { lake, lister, engine }: Job,
  lead: readonly number[] = [],
): Promise<T[]> {
  const leaders = lead.map((position) => at(lake.listing.files, position));
  const changed = await changedFiles([...leaders, ...items.map(({ file }) => file)], lister.relister(patterns));
  const isDoubtful = (file: LakeFile): boolean => changed.has(file) || engine.unvalidated.has(file.key);
  return leaders.some(isDoubtful) ? [] : items.filter(({ file }) => !isDoubtful(file));
}

/** As `unchanged`, for files that were read, and so depend on those that stood before them in the list. */
export function unchangedSinceRead<T extends Pick<InspectedFile, 'file' | 'position'>>(
  files: readonly T[],
  patterns: readonly Pattern[],
  job: Job,
): Promise<T[]> {
  const { reading, physical } = job.lake;
  return unchanged(
    files,
    patterns,
    job,
    reading.leadOf(
      files.map(({ position }) => position),
      physical,
    ).positions,
  );
}

async function buildOne(planned: Batch, job: Job, onStep: (share: number) => void): Promise<Descriptor> {
  const { lake } = job;
  const batch = await withSplits(planned, job);
  const [written, hashed] = await Promise.allSettled([writeBatch(batch, job, onStep), checksumsOf(batch, job)]);
  if (written.status === 'rejected') throw written.reason;
  if (hashed.status === 'rejected') throw hashed.reason;
  if (sum(written.value.rows, (count) => count) > MAX_SEGMENT_ROWS)
    throw new LakeskipError('bad-input', `${batch.files[0]?.file.path} has too many rows to index; split it`);
  const alike = await job.engine.borrow((connection) => readAlike(connection, lake, batch.files), {
    signal: job.signal,
  });
  const sample = await lake.reading.sampleFor?.(batch.files.map(({ position }) => position));
  return descriptorOf(batch, written.value, { sample, alike, checksums: hashed.value }, job);
}

async function withSplits(batch: Batch, job: Job): Promise<Batch> {
  const positions = batch.files.map(({ position }) => position).filter((position) => wantsSplits(position, job));
  if (positions.length === 0 || !job.writer.readsStretches || !(await keepsOrder(job))) return batch;
  const splits = await proveSplits(positions, job);
  return { ...batch, files: batch.files.map((file) => ({ ...file, splits: splits.get(file.position) })) };
}

/** A file with splits has been hashed already. */
async function checksumsOf({ files }: Batch, job: Job): Promise<string[]> {
  if (!job.definition.portable) return files.map(() => '');
  const unhashed = files.filter(({ splits }) => !splits?.checksum).map(({ file }) => file);
  const hashed = (await contentChecksums(unhashed, job)).values();
  return files.map(({ splits }) => splits?.checksum || (hashed.next().value ?? ''));
}

/** What a build has learned about a batch's files, besides their entries. */
interface BatchFacts {
  readonly sample: Descriptor['sample'];
  readonly alike: number[];
  readonly checksums: string[];
}

export function descriptorOf(
  batch: Batch,
  { indexes, rows, physicalRows, orderedRows }: WrittenSegment,
  { sample, alike, checksums }: BatchFacts,
  job: Job,
): Descriptor {
  const { lake, definition, home } = job;
  const files = batch.files.map(({ file }) => file);
  const splits = batch.files.flatMap(({ splits: own }, file) => {
    if (!own || !orderedRows) return [];
    return sum(own.rows, (count) => count) === rows[file] ? { ...own, file } : { ...own, file, bytes: [], rows: [] };
  });
  const texts = batch.files.map(({ schema }) => JSON.stringify(schema));
  const schemas = [...new Set(texts)];
  return {
    id: batch.id,
    definition,
    replaces: [],
    engine: engineOf(job.settings),
    reading: readingsOf(lake.reader, job.settings)[0],
    sample,
    physicalRows,
    orderedRows,
    schemas: schemas.map((text) => JSON.parse(text)),
    files: {
      path: files.map(({ key }) => relativeTo(home.base, key) ?? key),
      size: files.map(({ size }) => size),
      modified: files.map(({ modified }) => modified),
      changed: files.map(({ changed }) => changed),
      inode: files.map(({ inode }) => inode),
      checksum: checksums,
      rows,
      rowGroups: batch.files.map(({ rowGroups }) => rowGroups),
      schema: texts.map((text) => schemas.indexOf(text)),
      alike,
    },
    ...(splits.length > 0 && { splits }),
    indexes,
  };
}

/** Publishes a descriptor with the lake's present columns, or else removes the files that were written for it. */
export async function publishSegment(segment: Descriptor, job: Job): Promise<void> {
  try {
    job.signal?.throwIfAborted();
    await job.catalogs.publish(job.home, 'segment', {
      ...segment,
      lakeTypes: undefined,
      typing: job.lake.reading.typing,
    });
  } catch (error) {
    await discard(segment.id, job);
    throw error;
  }
  // An older release cannot read the successor, and its upkeep would remove the files that the two share.
  const former = segment.replaces.filter((id) => job.formerIds.has(id));
  if (former.length > 0 && blobsOf(segment).some(({ name }) => !name.startsWith(segment.id))) {
    const paths = former.sort().map((id) => documentPath(job.home, id, 'segment'));
    await job.stores.of(job.home.folder).remove(paths, job.home.folder);
  }
}
