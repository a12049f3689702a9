import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { at, LakeskipError } from '../base/errors.ts';
import { foldName, quoteName, quoteText } from '../base/quote.ts';
import { reason } from '../base/reasons.ts';
import { causeOf } from '../duckdb/failures.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import { splitsCost, textCost } from '../estimators/cost.ts';
import type { GrownFile } from '../indexes/lookup/assignment.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import { isAppended, proofCost, wasAppendedTo } from '../indexes/lookup/grown.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import { bytesIn, coveredSplits, provenSplits, rangesOf } from '../indexes/lookup/splits.ts';
import type { FileSplits } from '../indexes/storage/format.ts';
import { TEMPORAL } from '../lake/reading/facts.ts';
import { partitionFolders } from '../lake/reading/hive.ts';
import { readOnTheSide } from '../lake/side-read.ts';
import { type ByteRange, copyRanges, isSystemFailure } from '../lake/stores/byte-ranges.ts';
import type { Coverage } from '../planner/coverage.ts';

// DuckDB cannot be told to read a range of a text file. So the splits that may match are copied to a private temporary
// file, which is read under the options that the build has proven.

/** One text file that is read under its proven options: some of its splits, or else all of it, where it lies. */
export interface SplitRead {
  readonly position: number;
  readonly splits: FileSplits;
  readonly some?: { readonly count: number; readonly ranges: readonly ByteRange[] };
  /** Present if the splits hold only once the file is shown to have been appended to. */
  readonly grown?: GrownFile;
  readonly bytes: number;
  /** The expected time, in milliseconds. */
  readonly cost: number;
}

/** One scan copies at most this much, since a temporary folder is often held in memory. */
const MAX_COPIED_BYTES = 256 * 2 ** 20;

/** The splits of the file at a position, if it is covered as it is now and they hold for this scan. */
export function splitsAt(lake: IndexedLake, position: number, { settings }: LookupContext): FileSplits | undefined {
  const { segment } = at(lake.groups, at(lake.groupOf, position));
  return segment && provenSplits(segment, at(lake.fileOf, position), { lake, position, settings });
}

/** By position, how each wanted file that has splits is best read. Nothing is opened for this. */
export function planSplitReads(
  lake: IndexedLake,
  coverage: Coverage,
  wanted: readonly number[],
  context: LookupContext,
): Map<number, SplitRead> {
  const reads = new Map<number, SplitRead>();
  if (!lake.pinnedScan) return reads;
  // Splits are proven without the columns from paths.
  const mayChangeDates =
    QUIRKS.pathColumnsChangeDates &&
    lake.reader.format === 'csv' &&
    lake.derived.size > 0 &&
    lake.physical.some(([, type]) => TEMPORAL.test(type));
  const covered = lake.groups.map((group, index) => coveredSplits(at(coverage, index), group));
  const { substitute } = at(coverage, coverage.length - 1);
  let room = MAX_COPIED_BYTES;
  for (const position of wanted) {
    const grown = isAppended(substitute) ? substitute.files.get(position) : undefined;
    const splits = grown?.splits ?? splitsAt(lake, position, context);
    if (!splits || (mayChangeDates && position > 0)) continue;
    const { size } = at(lake.listing.files, position);
    const numbers = grown?.numbers ?? at(covered, at(lake.groupOf, position)).get(at(lake.fileOf, position));
    const ranges = numbers ? rangesOf(splits, numbers, size) : [];
    const bytes = bytesIn(ranges);
    const cost = splitsCost(bytes) + (grown ? proofCost(grown, lake) : 0);
    if (numbers && bytes <= room && (context.exhaustive ? bytes < size : cost < textCost(size))) {
      room -= bytes;
      const some = { count: numbers.length, ranges };
      reads.set(position, { position, splits, some, bytes, cost, ...(grown && { grown }) });
    } else if (!grown) {
      reads.set(position, { position, splits, bytes: size, cost: textCost(size) });
    }
  }
  return reads;
}

/**
 * A query for the scan's columns in the chosen splits. Nothing if the file has to be read whole after all: it has changed,
 * it was not only appended to, or there is no room for a copy.
 */
export async function selectSplits(
  read: SplitRead,
  lake: IndexedLake,
  context: LookupContext,
): Promise<string | undefined> {
  const { position, splits, some } = read;
  const written = at(lake.listing.paths, position);
  const source = some ? await copySplits(read, some.ranges, lake, context) : written;
  if (source === undefined || !lake.pinnedScan) return undefined;
  const keys = new Set([...(lake.partitioning?.keys.keys() ?? [])].map(foldName));
  // The only column from the path that is no partition is the one that the option `filename` adds.
  const columns = lake.columns.map(({ name }) =>
    lake.derived.has(foldName(name)) && !keys.has(foldName(name))
      ? `${quoteText(written)} AS ${quoteName(name)}`
      : quoteName(name),
  );
  const hasHead = !some || some.ranges[0]?.[0] === 0;
  return `SELECT ${columns.join(', ')} FROM ${lake.pinnedScan([source], splits.syntax, hasHead)}`;
}

/** The copy lies in folders that are named as the file's partitions are, so that DuckDB gives it the same values. */
async function copySplits(
  { position, grown }: SplitRead,
  ranges: readonly ByteRange[],
  lake: IndexedLake,
  { blobs, engine, lease, warn }: LookupContext,
): Promise<string | undefined> {
  const file = at(lake.listing.files, position);
  const partitions = lake.partitioning?.enabled ? partitionFolders(file.path) : [];
  try {
    return await readOnTheSide([file], lake.relist, async () => {
      if (grown && !(await wasAppendedTo(grown, lake, engine, lease))) return undefined;
      const root = await blobs.temporaryPath();
      // A sandbox may allow only the lake's own folder, where a glob such as `lake/**` would take the copy for data.
      if (path.dirname(path.dirname(root)) !== path.resolve(os.tmpdir())) return undefined;
      if (partitions.length > 0 && root.includes('=')) return undefined;
      const target = path.join(root, ...partitions, 'splits');
      fs.mkdirSync(path.dirname(target), { recursive: true, mode: 0o700 });
      await copyRanges(file.key, ranges, target, lease.signal);
      return target;
    });
  } catch (error) {
    if (!isSystemFailure(error) && !(error instanceof LakeskipError && error.code === 'storage')) throw error;
    warn(reason('lookup-failed', `cannot copy splits of ${file.path}: ${causeOf(error)}`));
    return undefined;
  }
}
