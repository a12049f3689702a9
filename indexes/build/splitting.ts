import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { currentSettings, rowsOf } from '../../duckdb/engine.ts';
import { isOutOfRoom, isStatementFailure } from '../../duckdb/failures.ts';
import { Cutter } from '../../lake/cutter.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import { prefixChecksum } from '../../lake/listing/prefix.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import type { CsvSyntax } from '../../lake/reading/facts.ts';
import { describe } from '../../lake/reading/scans.ts';
import { type ByteRange, copyRanges, FileOutOfReach, readRanges } from '../../lake/stores/byte-ranges.ts';
import { premisesOf } from '../lookup/splits.ts';
import type { Splits } from '../storage/format.ts';
import type { Job } from './job.ts';
import { numberedScan } from './scan.ts';

// Cuts text files into splits, and proves that those, each read alone, give the rows that the lake's scan finds in the
// file. Both readings go through the bytes in order, so if they give the same rows then they give them in the same order.

/** A smaller file is read in about the time that it takes to plan a query, and is not worth a longer build. */
const MIN_SPLITS = 8;
/** So many splits lie in temporary files at a time. */
const PROVEN_AT_ONCE = 64;

/** Some rows: how many, and the sum of their hashes. The digests of a file's stretches add up to that of the file. */
export interface Digest {
  readonly rows: number;
  readonly hashes: bigint;
}

const DIGEST = 'count(*), sum(hash(*COLUMNS(*)))';
const NO_ROWS: Digest = { rows: 0, hashes: 0n };

export function totalOf(digests: readonly Digest[]): Digest {
  return { rows: sum(digests, ({ rows }) => rows), hashes: digests.reduce((total, { hashes }) => total + hashes, 0n) };
}

/** A text file, with the syntax under which its stretches are read. */
export interface PinnedFile {
  readonly file: LakeFile;
  readonly syntax: CsvSyntax | undefined;
}

/** Whether the file at this position should have splits. Only DuckDB can read an object, and it cannot read a range of one. */
export function wantsSplits(
  position: number,
  { lake, limits, settings }: Pick<Job, 'lake' | 'limits' | 'settings'>,
): boolean {
  const { path: name, size } = at(lake.listing.files, position);
  const { compression = "'auto'" } = lake.reader.decoding;
  const isPlain = /^'auto/i.test(compression)
    ? !/\.(gz|zst)$/i.test(name)
    : /^'(none|uncompressed)'$/i.test(compression);
  return (
    limits.splitBytes > 0 &&
    size >= MIN_SPLITS * limits.splitBytes &&
    isPlain &&
    !isRemote(name) &&
    !lake.physical.some(([column]) => /^file_index$/i.test(column)) &&
    premisesOf(lake, position, settings) !== undefined
  );
}

/** About how many splits a lake has, if most of its bytes will be in splits. Those are then what a lookup skips. */
export function expectedSplits(job: Pick<Job, 'lake' | 'limits' | 'settings'>): number | undefined {
  const { files } = job.lake.listing;
  const [all, split] = [
    sum(files, ({ size }) => size),
    sum(files.entries(), ([position, { size }]) => (wantsSplits(position, job) ? size : 0)),
  ];
  return split > all / 2 ? Math.ceil(all / job.limits.splitBytes) : undefined;
}

/** Whether DuckDB stages a file's rows in their order. Without that, a row's id does not tell its split. */
export async function keepsOrder({ engine, signal }: Job): Promise<boolean> {
  const read = await engine.borrow((connection) => currentSettings(connection, ['preserve_insertion_order']), {
    signal,
  });
  return read.preserve_insertion_order === 'true';
}

/**
 * By position, the splits of files that want them. A file that fails the proof gets an empty list, so that it is not tried
 * again. The caller has to check that the files have not changed meanwhile.
 */
export async function proveSplits(positions: readonly number[], job: Job): Promise<Map<number, Splits>> {
  const { lake, settings } = job;
  const found = new Map<number, Splits>();
  const tried = new Map<number, Cut>();
  for (const position of positions) {
    found.set(position, { premises: premisesOf(lake, position, settings) ?? '', checksum: '', bytes: [], rows: [] });
    const cut = await unlessRejected(() => cutFile(position, job));
    if (cut) tried.set(position, cut);
  }
  const wholes = await digestsOfFiles([...tried.keys()], job);
  for (const [position, { file, syntax, ranges, digests }] of tried) {
    if (!isDeepStrictEqual(totalOf(digests), wholes.get(position))) continue;
    const checksum = await prefixChecksum(file, file.size, job.signal);
    const premises = found.get(position)?.premises ?? '';
    found.set(position, { premises, checksum, ...(syntax && { syntax }), ...sizesOf(ranges, digests) });
  }
  return found;
}

export function sizesOf(ranges: readonly ByteRange[], digests: readonly Digest[]): Pick<Splits, 'bytes' | 'rows'> {
  return { bytes: ranges.map(([start, end]) => end - start), rows: digests.map(({ rows }) => rows) };
}

/** Nothing if the text cannot be read as proposed. That only fails the proof: the build reports a file that is unreadable. */
export async function unlessRejected<T>(work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof FileOutOfReach || (isStatementFailure(error) && !isOutOfRoom(error))) return undefined;
    throw error;
  }
}

interface Cut extends PinnedFile {
  readonly ranges: readonly ByteRange[];
  readonly digests: readonly Digest[];
}

async function cutFile(position: number, job: Job): Promise<Cut | undefined> {
  const { lake, engine, signal } = job;
  const proposal = await engine.borrow(async (connection) => lake.reading.pinning?.propose(connection, position), {
    signal,
  });
  if (!proposal) return undefined;
  const pinned = { file: at(lake.listing.files, position), syntax: proposal.syntax };
  const ranges = await cutFrom(pinned, 0, job);
  if (ranges.length < 2) return undefined;
  const columns = await withCopies(pinned, ranges.slice(0, 1), job, (paths) =>
    engine.borrow((connection) => describe(connection, `FROM ${scanOf(paths, pinned, true, job)}`), { signal }),
  );
  if (!isDeepStrictEqual(columns, lake.physical)) return undefined;
  const digests = await digestsOf(pinned, ranges, job);
  // A first split without a row may end before the header does, which would then take a row of the split behind it.
  return at(digests, 0).rows > 0 ? { ...pinned, ranges, digests } : undefined;
}

/** Cuts the file from an offset at which a record starts to its end. */
export async function cutFrom({ file, syntax }: PinnedFile, start: number, job: Job): Promise<ByteRange[]> {
  const cutter = new Cutter(syntax, start, job.limits.splitBytes);
  await readRanges(file.key, [[start, file.size]], (bytes) => cutter.feed(bytes), job.signal);
  return cutter.cuts.map((cut, place) => [cut, cutter.cuts[place + 1] ?? file.size]);
}

/** The digest of each range, read alone. */
export async function digestsOf(pinned: PinnedFile, ranges: readonly ByteRange[], job: Job): Promise<Digest[]> {
  const digests: Digest[] = [];
  while (digests.length < ranges.length) {
    const hasHead = at(ranges, digests.length)[0] === 0;
    const some = ranges.slice(digests.length, digests.length + (hasHead ? 1 : PROVEN_AT_ONCE));
    const found = await withCopies(pinned, some, job, (paths) =>
      digestsBy('file_index', `FROM ${scanOf(paths, pinned, hasHead, job)}`, job),
    );
    digests.push(...some.map((_, place) => found.get(place) ?? NO_ROWS));
  }
  return digests;
}

/** By position, as the lake's scan reads them. One file that cannot be read must not cost the others their splits. */
async function digestsOfFiles(positions: readonly number[], job: Job): Promise<Map<number, Digest | undefined>> {
  if (positions.length === 0) return new Map();
  const { lake } = job;
  const paths = positions.map((position) => at(lake.listing.paths, position));
  const { from, file } = numberedScan(lake, paths, lake.physical);
  const found = await unlessRejected(() => digestsBy(file, from, job));
  if (found || positions.length === 1)
    return new Map(positions.map((position, place) => [position, found?.get(place)]));
  const half = positions.length >> 1;
  return new Map([
    ...(await digestsOfFiles(positions.slice(0, half), job)),
    ...(await digestsOfFiles(positions.slice(half), job)),
  ]);
}

async function digestsBy(number: string, from: string, { engine, signal }: Job): Promise<Map<number, Digest>> {
  const rows = await engine.borrow(
    (connection) => rowsOf(connection, `SELECT ${number}, ${DIGEST} ${from} GROUP BY 1`),
    {
      signal,
    },
  );
  return new Map(
    rows.map(([key, count, hashes]) => [Number(key), { rows: Number(count), hashes: BigInt(`${hashes}`) }]),
  );
}

export function scanOf(paths: readonly string[], { syntax }: PinnedFile, hasHead: boolean, { lake }: Job): string {
  if (!lake.pinnedScan) throw new Error('this lake cannot be read in splits');
  return lake.pinnedScan(paths, syntax, hasHead);
}

/** Runs work on a private temporary file for each range. */
export async function withCopies<T>(
  { file }: PinnedFile,
  ranges: readonly ByteRange[],
  { stores, signal }: Job,
  work: (paths: string[]) => Promise<T>,
): Promise<T> {
  const folder = await stores.scratchPath();
  fs.mkdirSync(folder, { mode: 0o700 });
  try {
    const paths = ranges.map((_, place) => path.join(folder, String(place)));
    for (const [place, range] of ranges.entries()) await copyRanges(file.key, [range], at(paths, place), signal);
    return await work(paths);
  } finally {
    await fs.promises.rm(folder, { recursive: true, force: true });
  }
}
