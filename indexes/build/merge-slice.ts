import { at } from '../../base/errors.ts';
import { pathList, quoteText } from '../../base/quote.ts';
import { hasBinaryStrings } from '../../duckdb/settings.ts';
import { KINDS } from '../kinds/index.ts';
import type { Kind } from '../kinds/kind.ts';
import { keyCodecOf } from '../lookup/root.ts';
import { includedNames } from '../storage/format.ts';
import type { Job, PackedSlice, Packing, SliceInput, SliceMerge } from './job.ts';
import { packSlice } from './pack.ts';

/** Merges one slice with DuckDB. The local copies of remote parts stay until it is done. */
export function mergeWithDuckDB(merge: SliceMerge, job: Job): Promise<PackedSlice> {
  return job.blobs.hold(() => mergeHeld(merge, job));
}

async function mergeHeld({ slice, inputs, packing }: SliceMerge, job: Job): Promise<PackedSlice> {
  const { entry } = KINDS[packing.index.kind];
  const opened: OpenInput[] = [];
  for (const input of inputs) {
    const paths: string[] = [];
    for (const part of input.parts) paths.push(await job.blobs.open(input.home, part));
    opened.push({ ...input, paths });
  }
  const filter = keyFilter(slice.keys, packing, job);
  const beside = includedNames(packing.index)
    .map((name) => `, ${name}`)
    .join('');
  // One scan serves all the inputs that keep every entry, which is many times quicker than a join for each.
  const whole = opened.filter(({ isWhole }) => isWhole);
  const selects = [
    ...(whole.length > 0 ? [shifted(whole, entry, filter, beside)] : []),
    ...opened.filter(({ isWhole }) => !isWhole).map((input) => clipped(input, entry, filter, beside)),
  ];
  const all =
    selects.join(' UNION ALL ') ||
    `SELECT ${['v', 'r', 'w', ...includedNames(packing.index)].map((name) => `NULL AS ${name}`)} WHERE false`;
  const entries = slice.ids ? `FROM (${all}) WHERE r >= ${slice.ids[0]} AND r < ${slice.ids[1]}` : all;
  return job.engine.scratch((connection) => packSlice(connection, entries, packing, job), { signal: job.signal });
}

interface OpenInput extends SliceInput {
  readonly paths: readonly string[];
}

function keyFilter(keys: SliceMerge['slice']['keys'], { index }: Packing, { settings }: Job): string {
  if (keys === 'nulls') return 'v IS NULL';
  const isText = keyCodecOf(index).stored === 'VARCHAR';
  const key = isText && !hasBinaryStrings(settings) ? '(v COLLATE "binary")' : 'v';
  const constant = (stored: string): string => (isText ? quoteText(stored) : String(BigInt(stored)));
  const tests = [
    ...(keys.from === undefined ? [] : [`${key} >= ${constant(keys.from)}`]),
    ...(keys.to === undefined ? [] : [`${key} < ${constant(keys.to)}`]),
  ];
  return tests.join(' AND ') || 'v IS NOT NULL';
}

function scanOf(paths: readonly string[]): string {
  return `read_parquet(${pathList(paths)}, hive_partitioning = false)`;
}

function shifted(inputs: readonly OpenInput[], entry: Kind['entry'], filter: string, beside: string): string {
  const shifts = inputs.flatMap(({ paths, moves }) => paths.map(() => at(moves, 0).shift));
  const scan = scanOf(inputs.flatMap(({ paths }) => paths));
  const id = `r + [${shifts.join(', ')}][CAST(file_index AS BIGINT) + 1]`;
  return `SELECT v, ${id} AS r${entry === 'row' ? '' : ', w'}${beside} FROM ${scan} WHERE ${filter}`;
}

/** A run of files may reach over several stretches, and is then cut into one for each. */
function clipped({ paths, moves }: OpenInput, entry: Kind['entry'], filter: string, beside: string): string {
  const stretches = `(VALUES ${moves.map(({ start, stop, shift }) => `(${start}, ${stop}, ${shift})`).join(', ')})`;
  const end = entry === 'run' ? 'r + w' : 'r + 1';
  const tail = { row: '', run: ', least(r + w, stop) - greatest(r, start) AS w', range: ', w' }[entry];
  return `SELECT v, greatest(r, start) + shift AS r${tail}${beside} FROM ${scanOf(paths)}
    JOIN ${stretches} stretches(start, stop, shift) ON ${end} > start AND r < stop WHERE ${filter}`;
}
