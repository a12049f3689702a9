import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { FILE_COLUMN } from '../../lake/reading/written-call.ts';
import type { ViewQuery } from '../bind.ts';
import type { Range } from '../join/shape.ts';
import type { ArrayLayout } from '../layout.ts';
import type { RunSql } from '../run.ts';
import type { Source, SourceFile } from '../source.ts';
import {
  type ArrayFile,
  type Descriptor,
  decodePlaces,
  encodePlaces,
  hasAnyPlace,
  type Part,
} from '../store/descriptor.ts';
import {
  type Box,
  boxOf,
  chooseGrid,
  chunkSql,
  chunksIn,
  type Grid,
  hull,
  overlap,
  placedSql,
  spread,
} from './grid.ts';

/** The files that differ from those that a view was made from. A changed file is both removed and added. */
export interface Changes {
  readonly added: readonly SourceFile[];
  readonly removed: readonly ArrayFile[];
  readonly kept: readonly ArrayFile[];
}

/** The points of one array that a batch needs: all of the added files, and those of old files that are near. */
export interface ArrayInput {
  readonly added: readonly string[];
  readonly old?:
    | { readonly paths: readonly string[]; readonly chunks: readonly number[]; readonly box: Box }
    | undefined;
}

/**
 * The work that brings a view up to date. The pairs with a point in an added file are merged into the stored rows. The
 * pairs of a removed file cannot be subtracted, because the file cannot be read and MIN cannot be undone. So the chunks
 * that it may have fed are computed again: their stored rows are dropped, and their anchor points count as added.
 */
export interface Batch {
  /** The view's next version. Its parts and their counts are not yet updated. */
  readonly view: Descriptor;
  readonly inputs: readonly ArrayInput[];
  readonly rebuilt: readonly number[];
}

const SAMPLE_POINTS = 32_768;
const CHUNK_POINTS = 8192;
/** Larger arrays get larger chunks, because every descriptor lists all the chunks and should stay small. */
const DENSE_CHUNKS = 2048;
const MANY_CHUNKS = 32_768;

export function changesOf(known: readonly ArrayFile[], { files }: Source): Changes {
  const stamps = new Map(files.map(({ path, stamp }) => [path, stamp]));
  const isKept = ({ path, stamp }: ArrayFile): boolean => stamps.get(path) === stamp;
  const kept = known.filter(isKept);
  const paths = new Set(kept.map(({ path }) => path));
  return { added: files.filter(({ path }) => !paths.has(path)), removed: known.filter((file) => !isKept(file)), kept };
}

export function chunkPointsOf({ chunkPoints, gridPoints }: Pick<Descriptor, 'chunkPoints' | 'gridPoints'>): number {
  return chunkPoints ?? Math.max(CHUNK_POINTS, gridPoints / DENSE_CHUNKS);
}

/**
 * Whether the array needs a new grid. It must have grown by a fixed factor, so all rebuilds together cost time in
 * proportion to its size.
 */
export function hasOutgrownGrid(view: Descriptor): boolean {
  const points = sum(at(view.arrays, 0), (file) => file.points);
  const crowded = view.grid.length > 0 && points > 8 * Math.max(view.gridPoints, chunkPointsOf(view));
  return crowded || view.chunks.length > Math.max(MANY_CHUNKS, 4 * view.gridChunks);
}

/** A version without files, on a grid that suits the anchor's points as they are now. */
export async function emptyView(
  run: RunSql,
  base: Descriptor,
  query: ViewQuery,
  sources: readonly Source[],
): Promise<Descriptor> {
  const anchor = at(query.arrays, 0);
  const source = at(sources, anchor.source);
  const points = (): string =>
    `${source.scan(source.files.map(({ path }) => path))} AS ${anchor.alias} WHERE ${placedSql(anchor)}`;
  const total = source.files.length > 0 ? Number((await run(`SELECT count(*) FROM ${points()}`))[0]?.[0]) : 0;
  const list = [FILE_COLUMN, ...anchor.positions].join(', ');
  const share = Math.min(100, (100 * SAMPLE_POINTS) / total).toFixed(9);
  const rows =
    total > 0 ? await run(`FROM (SELECT ${list} FROM ${points()}) USING SAMPLE ${share} PERCENT (bernoulli, 1)`) : [];
  const sample = rows.map(([file, ...position]) => ({ file: String(file), position: position.map(Number) }));
  const reaches = anchor.positions.map((_, axis) =>
    Math.max(...query.tables.map(({ reach }) => at(reach, axis)[1] - at(reach, axis)[0]).filter(Number.isFinite)),
  );
  const grid = [...chooseGrid(sample, reaches, chunkPointsOf({ ...base, gridPoints: total }) / Math.max(total, 1))];
  const arrays = query.arrays.map(() => []);
  return {
    ...base,
    grid,
    gridPoints: total,
    gridChunks: 0,
    chunks: [],
    rows: [],
    pairs: [],
    arrays,
    parts: [],
    placement: undefined,
  };
}

/** Reads the added files once, to learn their chunks, and works out the rest from what the view remembers. */
export async function planBatch(
  run: RunSql,
  base: Descriptor,
  query: ViewQuery,
  sources: readonly Source[],
  damaged: readonly Part[],
): Promise<Batch> {
  const { grid } = base;
  const places = new Map(base.chunks.map((chunk, place) => [chunk, place]));
  const placeOf = (chunk: number): number => places.get(chunk) ?? places.set(chunk, places.size).size - 1;
  const arrays: (Changes & Profile)[] = [];
  for (const [place, array] of query.arrays.entries()) {
    const source = at(sources, array.source);
    const changes = changesOf(at(base.arrays, place), source);
    arrays.push({ ...changes, ...(await profile(run, grid, array, source, changes.added, placeOf)) });
  }

  const anchor = at(query.arrays, 0);
  const stored = new Map(base.parts.flatMap(({ chunks }) => chunks.map((place) => [at(base.chunks, place), place])));
  const rebuilt = new Set(damaged.flatMap(({ chunks }) => chunks.map((place) => at(base.chunks, place))));
  for (const { array, reach } of query.tables) {
    for (const file of at(arrays, array).removed) {
      for (const place of decodePlaces(file.chunks)) {
        const layout = at(query.arrays, array);
        const fed = overlap(boxOf(grid, layout, at(base.chunks, place)), unbounded(file.box, layout));
        for (const chunk of fed ? chunksIn(grid, anchor, spread(fed, reach, -1), stored) : []) rebuilt.add(chunk);
      }
    }
  }

  // Find the region around each added point in which the other points of its pairs can lie.
  const wanted = query.arrays.map((): Box[] => []);
  const rebuiltBoxes = [...rebuilt].map((chunk) => boxOf(grid, anchor, chunk));
  for (const [table, { array, reach }] of query.tables.entries()) {
    const anchors = query.tables.flatMap((other, place) =>
      place === table ? [] : at(arrays, other.array).boxes.map((box) => spread(box, other.reach, -1)),
    );
    for (const box of [...rebuiltBoxes, ...anchors]) at(wanted, array).push(spread(box, reach, 1));
  }
  const inputs = arrays.map(({ files, kept }, array): ArrayInput => {
    const added = files.filter(({ points }) => points > 0).map(({ path }) => path);
    const box = hull(at(wanted, array));
    if (!box || kept.length === 0) return { added };
    const layout = at(query.arrays, array);
    const chunks = [...new Set(at(wanted, array).flatMap((near) => chunksIn(grid, layout, near, places)))];
    const near = chunks.map(placeOf);
    const paths = kept.filter((file) => overlap(box, unbounded(file.box, layout)) && hasAnyPlace(file.chunks, near));
    return { added, old: paths.length > 0 ? { paths: paths.map(({ path }) => path), chunks, box } : undefined };
  });

  const chunks = [...places.keys()];
  const carried = (counts: readonly number[]): number[] =>
    chunks.map((chunk, place) => (rebuilt.has(chunk) ? 0 : (counts[place] ?? 0)));
  const view = {
    ...base,
    gridChunks: base.gridChunks || chunks.length,
    chunks,
    rows: carried(base.rows),
    pairs: carried(base.pairs),
    arrays: arrays.map(({ kept, files }) => [...kept, ...files]),
    parts: base.parts.filter((part) => !damaged.includes(part)),
  };
  return { view, inputs, rebuilt: [...rebuilt] };
}

function unbounded(box: Box, { positions }: ArrayLayout): Box {
  return box.map((range, axis): Range => (positions[axis] ? range : [-Infinity, Infinity]));
}

interface Profile {
  readonly files: readonly ArrayFile[];
  /** For each chunk, the box around its added points. */
  readonly boxes: readonly Box[];
}

async function profile(
  run: RunSql,
  grid: Grid,
  array: ArrayLayout,
  source: Source,
  added: readonly SourceFile[],
  placeOf: (chunk: number) => number,
): Promise<Profile> {
  if (added.length === 0) return { files: [], boxes: [] };
  const ends = array.positions.flatMap((position, axis) =>
    ['min', 'max'].map((end) => ({
      own: `${end}(${position ?? '0e0'}) AS ${end}${axis}`,
      merged: `${end}(${end}${axis})`,
    })),
  );
  const merged = ['sum(points)', ...ends.map((end) => end.merged)].join(', ');
  const rows = await run(
    `WITH cells AS MATERIALIZED (
       SELECT ${FILE_COLUMN} AS file, ${chunkSql(grid, array)} AS chunk, ${['count(*) AS points', ...ends.map(({ own }) => own)].join(', ')}
       FROM ${source.scan(added.map(({ path }) => path))} AS ${array.alias} WHERE ${placedSql(array)} GROUP BY 1, 2)
     SELECT file, string_agg(chunk, ',' ORDER BY chunk ASC), ${merged} FROM cells GROUP BY file
     UNION ALL SELECT NULL, NULL, ${merged} FROM cells GROUP BY chunk`,
  );
  const boxIn = (row: readonly unknown[]): [number, number][] =>
    grid.map((_, axis) => [Number(row[3 + 2 * axis] ?? 0), Number(row[4 + 2 * axis] ?? 0)]);
  const byPath = new Map(rows.map((row) => [row[0], row]));
  const files = added.map(({ path, stamp }) => {
    const row = byPath.get(path) ?? [];
    const chunks = row[1] ? String(row[1]).split(',').map(Number) : [];
    return { path, stamp, points: Number(row[2] ?? 0), box: boxIn(row), chunks: encodePlaces(chunks.map(placeOf)) };
  });
  return { files, boxes: rows.filter(([file]) => file === null).map((row) => unbounded(boxIn(row), array)) };
}
