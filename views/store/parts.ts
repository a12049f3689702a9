import fs from 'node:fs';
import { basename } from 'node:path';
import type { DuckDBMapValue, DuckDBValue } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { sum } from '../../base/collections.ts';
import { at, LakeskipError, messageOf } from '../../base/errors.ts';
import { pathList, quoteText } from '../../base/quote.ts';
import { mistakesNullFields } from '../../lake/reading/statistics.ts';
import { FILE_COLUMN } from '../../lake/reading/written-call.ts';
import { type Audience, restrictTo } from '../../lake/stores/audience.ts';
import { keyColumn, stateColumn } from '../aggregates.ts';
import type { ViewQuery } from '../bind.ts';
import { CHUNK, numbersSql } from '../pairs.ts';
import { cellsOf } from '../refresh/grid.ts';
import type { RunSql } from '../run.ts';
import { emptyTable } from '../source.ts';
import type { ViewCatalog } from './catalog.ts';
import type { Descriptor, Part } from './descriptor.ts';

/** How many new parts are read back at a time for their checksums. */
const READ_AT_ONCE = 8;

/** Types that Parquet does not keep exactly. They are stored as text. */
const LOSSY = /HUGEINT|INTERVAL|ENUM|TIME WITH|TIME_NS|\bBIT\b|BIGNUM|VARINT|UNION|"NULL"/;

function columnsOf({ keys, states }: ViewQuery): { name: string; type: string; stored: string }[] {
  const column = (name: string, type: string, stored = LOSSY.test(type) ? 'VARCHAR' : type) => ({ name, type, stored });
  return [
    column(CHUNK, 'BIGINT'),
    ...keys.map(({ type }, key) => column(keyColumn(key), type)),
    ...states.map(({ kind, type }, state) =>
      column(stateColumn(state), type, kind === 'sum' && type === 'HUGEINT' ? 'DECIMAL(38, 0)' : undefined),
    ),
  ];
}

/** The partial rows in some part files: a chunk, the keys and the states. */
export function partsSql(query: ViewQuery, paths: readonly string[], withFile = false): string {
  const columns = columnsOf(query);
  if (paths.length === 0) return `SELECT * FROM ${emptyTable(columns)}`;
  const list = columns.map(({ name, type }) => `CAST(${name} AS ${type}) AS ${name}`).join(', ');
  const [file, option] = withFile ? [`, ${FILE_COLUMN}`, `, filename = '${FILE_COLUMN}'`] : ['', ''];
  const scan = `system.main.read_parquet(${pathList(paths)}, hive_partitioning = false${option})`;
  const isShielded = paths.length === 1 && mistakesNullFields(columns.map(({ name, stored }) => [name, stored]));
  return `SELECT ${list}${file} FROM ${isShielded ? `(FROM ${scan} OFFSET 0)` : scan}`;
}

/** Cuts chunks into compact groups of at most `limit` rows, so that a sparse region needs few files. */
export function packChunks(view: Descriptor, places: readonly number[], limit: number): number[][] {
  const cut = (chunks: { place: number; cells: number[] }[]): number[][] => {
    const total = sum(chunks, ({ place }) => at(view.rows, place));
    if (chunks.length === 1 || total <= limit) return [chunks.map(({ place }) => place)];
    const distinct = view.grid.map((_, axis) => new Set(chunks.map(({ cells }) => cells[axis])).size);
    const axis = distinct.indexOf(Math.max(...distinct));
    chunks.sort((a, b) => at(a.cells, axis) - at(b.cells, axis));
    let [rows, best, imbalance] = [0, 1, Infinity];
    for (const [index, { place, cells }] of chunks.entries()) {
      if (index > 0 && cells[axis] !== chunks[index - 1]?.cells[axis] && Math.abs(2 * rows - total) < imbalance) {
        [best, imbalance] = [index, Math.abs(2 * rows - total)];
      }
      rows += at(view.rows, place);
    }
    return [...cut(chunks.slice(0, best)), ...cut(chunks.slice(best))];
  };
  return places.length === 0
    ? []
    : cut(places.map((place) => ({ place, cells: cellsOf(view.grid, at(view.chunks, place)) })));
}

export interface PartsJob {
  readonly catalog: ViewCatalog;
  readonly view: Descriptor;
  readonly query: ViewQuery;
  /** A unique name for the new files to start with. */
  readonly batch: string;
  readonly groups: readonly (readonly number[])[];
  /** The merged partial rows of the groups' chunks. */
  readonly rowsSql: string;
  readonly audience: Audience;
}

/** Writes one part for each group of chunks that has rows. */
export async function writeParts(
  run: RunSql,
  { catalog, view, query, batch, groups, rowsSql, audience }: PartsJob,
): Promise<Part[]> {
  if (groups.length === 0) return [];
  const folder = catalog.folderOf(view.name);
  const assignment = numbersSql(
    groups.flat().map((place) => at(view.chunks, place)),
    groups.flatMap((group, part) => group.map(() => part)),
  );
  const columns = columnsOf(query).map(({ name, stored }) => `CAST(${name} AS ${stored}) AS ${name}`);
  const copyTo = (target: string): ReturnType<RunSql> =>
    run(
      `COPY (SELECT ${columns.join(', ')}, __part FROM (${rowsSql}) JOIN ${assignment} AS parts(${CHUNK}, __part) USING (${CHUNK}))
     TO ${quoteText(target)}
     (FORMAT parquet, PARTITION_BY (__part), HIVE_FILE_PATTERN false, FILENAME_PATTERN '${batch}.{uuid}',
      FILE_EXTENSION 'lsk-chunks', OVERWRITE_OR_IGNORE, WRITE_BLOOM_FILTER false, RETURN_STATS)`,
    );
  const written = await (catalog.store.remote ? copyTo(folder) : writeStaged(folder, batch, audience, copyTo));
  const parts = groups.map((chunks): Part => ({ files: [], rows: 0, chunks: [...chunks] }));
  const sealFile = async ([name, rows, , , , partition]: readonly DuckDBValue[]): Promise<void> => {
    const part = at(parts, Number((partition as DuckDBMapValue).entries[0]?.value));
    const path = basename(String(name));
    const checksum = await catalog.checksumOf(`${folder}/${path}`);
    part.files.push({ path, checksum });
    part.rows += Number(rows);
  };
  await pLimit(READ_AT_ONCE).map(written, sealFile);
  return parts.filter(({ rows }) => rows > 0);
}

/**
 * DuckDB cannot be told which permissions to give a file. So it writes into a private folder, and each file is moved
 * out once its permissions are set.
 */
async function writeStaged<T>(
  folder: string,
  batch: string,
  audience: Audience,
  write: (target: string) => Promise<T>,
): Promise<T> {
  const stage = `${folder}/${batch}.lsk-tmp`;
  const fail = (cause: unknown): never => {
    throw new LakeskipError('storage', `cannot write ${folder}: ${messageOf(cause)}`, { cause });
  };
  await fs.promises.mkdir(folder, { recursive: true }).catch(fail);
  await fs.promises.mkdir(stage, { mode: 0o700 }).catch(fail);
  try {
    const result = await write(stage);
    for (const name of await fs.promises.readdir(stage).catch(fail)) {
      restrictTo(audience, [`${stage}/${name}`]);
      await fs.promises.rename(`${stage}/${name}`, `${folder}/${name}`).catch(fail);
    }
    return result;
  } finally {
    await fs.promises.rm(stage, { recursive: true, force: true });
  }
}
