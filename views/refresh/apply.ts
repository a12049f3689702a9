import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import type { Audience } from '../../lake/stores/audience.ts';
import { stateColumn } from '../aggregates.ts';
import type { ViewQuery } from '../bind.ts';
import { CHUNK, mergedSql } from '../pairs.ts';
import type { RunSql } from '../run.ts';
import type { Source } from '../source.ts';
import { pathsOf, type ViewCatalog } from '../store/catalog.ts';
import type { Descriptor } from '../store/descriptor.ts';
import { packChunks, partsSql, writeParts } from '../store/parts.ts';
import { type Batch, chunkPointsOf } from './batch.ts';
import { differenceTerms, stagePoints, survivorsSql, withSql } from './difference.ts';
import type { Executor } from './executor.ts';
import { planTasks } from './tasks.ts';

/** A part holds up to this many typical chunks: fewer would mean more files to open, and more would mean more to rewrite. */
const CHUNKS_IN_PART = 4;
const DIFFERENCE = '__difference';

export interface Workshop {
  /** A connection of its own, whose temporary tables go when it is closed. */
  readonly connection: DuckDBConnection;
  readonly catalog: ViewCatalog;
  readonly executor: Executor | undefined;
  readonly signal: AbortSignal | undefined;
  /** A unique name for the new parts' files to start with. */
  readonly prefix: string;
  /** Who may read the new parts. */
  readonly audience: Audience;
}

/** Computes a batch's difference and writes the parts that it touches. Nothing is visible until the commit. */
export async function applyBatch(
  { connection, catalog, executor, signal, prefix, audience }: Workshop,
  query: ViewQuery,
  sources: readonly Source[],
  batch: Batch,
): Promise<Descriptor> {
  const run: RunSql = (sql) => {
    signal?.throwIfAborted();
    return rowsOf(connection, sql);
  };
  const view = { ...batch.view, rows: [...batch.view.rows], pairs: [...batch.view.pairs] };
  const { points, definitions } = stagePoints(query, sources, batch, !executor);
  const terms = differenceTerms(query, points);
  const shared = executor && terms.length > 0 && query.joins.length > 0;
  // One statement lets DuckDB read the added and the old files side by side.
  const atOnce = shared || terms.length === 0 ? partsSql(query, []) : withSql(definitions) + terms.join(' UNION ALL ');
  await run(`CREATE TEMP TABLE ${DIFFERENCE} AS ${atOnce}`);
  if (shared) {
    for (const [name, sql] of definitions) await run(`CREATE TEMP TABLE ${name} AS ${sql}`);
    const { groups, placement } = await planTasks(run, view, query, points, executor.workers);
    await executor.run({ query, groups, points, target: DIFFERENCE, connection, signal });
    view.placement = placement;
  }

  const places = new Map(view.chunks.map((chunk, place) => [chunk, place]));
  const placeOf = (chunk: unknown): number => {
    const place = places.get(Number(chunk));
    if (place === undefined) throw new Error(`a file has points in chunk ${chunk}, where it had none before`);
    return place;
  };
  const touched = new Set(batch.rebuilt.map(placeOf));
  for (const [chunk, rows, pairs] of await run(
    `SELECT ${CHUNK}, count(*), sum(${stateColumn(0)}) FROM ${DIFFERENCE} GROUP BY 1`,
  )) {
    const place = placeOf(chunk);
    touched.add(place);
    view.rows[place] = at(view.rows, place) + Number(rows);
    view.pairs[place] = at(view.pairs, place) + Number(pairs);
  }

  const replaced = new Set(view.parts.filter(({ chunks }) => chunks.some((place) => touched.has(place))));
  const moving = new Set([...touched, ...[...replaced].flatMap(({ chunks }) => chunks)]);
  const filled = [...moving].filter((place) => at(view.pairs, place) > 0).sort((a, b) => a - b);
  const paths = pathsOf({ parts: [...replaced] }).map((path) => `${catalog.folderOf(view.name)}/${path}`);
  const difference = `SELECT * FROM ${DIFFERENCE}`;
  const isMerged = replaced.size === 0 && terms.length === 1 && !shared;
  const written = await writeParts(run, {
    catalog,
    view,
    query,
    batch: prefix,
    audience,
    groups: packChunks(view, filled, CHUNKS_IN_PART * chunkPointsOf(view)),
    rowsSql: isMerged
      ? difference
      : mergedSql(query, [survivorsSql(partsSql(query, paths), batch.rebuilt), difference], true),
  });
  // Merging has combined some rows, so each chunk's row count is scaled to match what its part really holds.
  for (const { rows, chunks } of written) {
    const counted = sum(chunks, (place) => at(view.rows, place));
    for (const place of chunks) view.rows[place] = Math.ceil((at(view.rows, place) * rows) / counted);
  }
  return { ...view, parts: [...view.parts.filter((part) => !replaced.has(part)), ...written] };
}
