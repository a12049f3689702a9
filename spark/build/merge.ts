import { messageOf } from '../../base/errors.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Job, PackedSlice, SliceInput, SliceMerge } from '../../indexes/build/job.ts';
import type { Slice } from '../../indexes/build/slices.ts';
import { KINDS } from '../../indexes/kinds/index.ts';
import { keyCodecOf } from '../../indexes/lookup/root.ts';
import { type IndexShape, includedNames } from '../../indexes/storage/format.ts';
import { blobPath } from '../../indexes/storage/home.ts';
import type { SparkApplication } from '../application.ts';
import { sparkPattern, sparkRows, sparkText } from '../dialect.ts';
import { digestFiles, tailOf } from './digests.ts';
import { columnsOfPart, packSliceInSpark, viewName } from './pack.ts';
import { SETTINGS } from './settings.ts';

/** Merges one slice with Spark. Its workers read the inputs' parts where they lie, so none passes through this process. */
export async function mergeWithSpark(spark: SparkApplication, merge: SliceMerge, job: Job): Promise<PackedSlice> {
  const { slice, inputs, packing } = merge;
  const columns = columnsOfPart(packing.index);
  await spark.call('configure', { settings: SETTINGS });
  if (inputs.length === 0)
    return packSliceInSpark(spark, `SELECT ${columns.map(([name]) => `NULL AS ${name}`)} WHERE false`, packing, job);

  const checksums = new Map(
    inputs.flatMap(({ home, parts }) => parts.map(({ name, checksum }) => [blobPath(home, name), checksum] as const)),
  );
  await requireIntact(spark, checksums);
  const view = viewName('parts', packing);
  await spark.call('read', {
    view,
    format: 'parquet',
    schema: columns.map(([name, type]) => `${name} ${type}`).join(', '),
    options: { recursiveFileLookup: 'true' },
    paths: [...checksums.keys()].map(sparkPattern),
    metadata: true,
  });
  const filter = keyFilter(slice.keys, keyCodecOf(packing.index).stored === 'VARCHAR');
  const all = movedEntries(view, inputs, packing.index, filter);
  const entries = slice.ids ? `SELECT * FROM (${all}) WHERE r >= ${slice.ids[0]} AND r < ${slice.ids[1]}` : all;
  const packed = await packSliceInSpark(spark, entries, packing, job);
  await spark.sql(`DROP VIEW ${view}`);
  return packed;
}

/** A run gets checksums of its own, so damage that went into it could never be found again. */
async function requireIntact(spark: SparkApplication, checksums: ReadonlyMap<string, string>): Promise<void> {
  const digestOf = await digestFiles(spark, [...checksums.keys()].map(sparkPattern)).catch((error: unknown) => {
    throw messageOf(error).includes('[PATH_NOT_FOUND]') ? new Refusal('damaged-index', messageOf(error)) : error;
  });
  for (const [path, checksum] of checksums) {
    if (digestOf(path)?.checksum !== checksum)
      throw new Refusal('damaged-index', `${path}: its checksum does not match`);
  }
}

/** Spark compares text by its UTF-8 bytes, which is the order of keys. */
function keyFilter(keys: Slice['keys'], isText: boolean): string {
  if (keys === 'nulls') return 'v IS NULL';
  const constant = (stored: string): string => (isText ? sparkText(stored) : `${BigInt(stored)}L`);
  const tests = [
    ...(keys.from === undefined ? [] : [`v >= ${constant(keys.from)}`]),
    ...(keys.to === undefined ? [] : [`v < ${constant(keys.to)}`]),
  ];
  return tests.join(' AND ') || 'v IS NOT NULL';
}

/** The entries with their new ids. A run of files may reach over several moves, and is then cut into one for each. */
function movedEntries(view: string, inputs: readonly SliceInput[], index: IndexShape, filter: string): string {
  const { entry } = KINDS[index.kind];
  const beside = includedNames(index).map((name) => `, ${name}`);
  const owners = inputs.flatMap(({ parts }, input) => parts.map(({ name }) => ({ name: tailOf(name), input })));
  const moves = inputs.flatMap((one, input) => one.moves.map((move) => ({ ...move, input })));
  const end = entry === 'run' ? 'r + w' : 'r + 1';
  const tail = { row: '', run: ', least(r + w, stop) - greatest(r, start) AS w', range: ', w' }[entry];
  return `SELECT /*+ BROADCAST(owners, moves) */ v, greatest(r, start) + shift AS r${tail}${beside.join('')} FROM ${view} AS parts
    JOIN ${sparkRows(owners, 'name: STRING, input: INT')} AS owners
      ON substring_index(parts._metadata.file_path, '/', -2) = owners.name
    JOIN ${sparkRows(moves, 'input: INT, start: BIGINT, stop: BIGINT, shift: BIGINT')} AS moves
      ON moves.input = owners.input AND ${end} > start AND r < stop
    WHERE ${filter}`;
}
