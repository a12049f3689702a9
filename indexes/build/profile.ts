import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { isStatementFailure } from '../../duckdb/failures.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import { describe, unlessUnexamined } from '../../lake/reading/scans.ts';
import { columnsOf } from '../../sql/data-type.ts';
import { raw, rewrite } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import type { Codec } from '../keys/codec.ts';
import type { Profile } from '../kinds/kind.ts';
import { typeAt } from '../lookup/assignment.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { numberedScan } from './scan.ts';
import type { Target } from './targets.ts';

const SAMPLED_FILES = 48;
const SAMPLED_BYTES = 128 * 2 ** 20;
const SAMPLED_ROWS = 400_000;

/** A few files from all over the lake, held in a temporary table of one connection. */
export interface Sample {
  /** If so, `files`, and the `f` of each row, are about stretches of the size of a split. */
  readonly areSplits: boolean;
  readonly files: number;
  readonly rows: number;
  /** The share of the lake's rows that it is expected to hold. */
  readonly share: number;
  /** Makes `sample(f, r, v)` show one target's stored values. */
  focus(target: Target, codec: Codec): Promise<Profile>;
}

/** The file that was written last. It has the keys that were added last, wherever its name puts it. */
export function newestOf(files: readonly LakeFile[]): LakeFile {
  return files.reduce((newest, file) => (file.modified >= newest.modified ? file : newest));
}

/** Evenly spaced files from the first to the last, and the newest one. */
function pickFiles(files: readonly LakeFile[], bytes: number): string[] {
  const affordable = Math.max(4, Math.floor((SAMPLED_BYTES * files.length) / Math.max(1, bytes)));
  const count = Math.min(files.length, SAMPLED_FILES, affordable);
  const spaced = Array.from({ length: count }, (_, index) =>
    at(files, Math.floor((index * (files.length - 1)) / Math.max(1, count - 1))),
  );
  return [...new Set([...spaced, newestOf(files)].map(({ path }) => path))];
}

/**
 * Fills the table `sampled`, and gives the files that it holds. A field that a file lacks is NULL there. Files that fail
 * together are tried in halves, and one that fails alone is left out: reporting it is the build's job.
 */
async function loadFiles(
  connection: DuckDBConnection,
  lake: IndexedLake,
  picked: readonly string[],
  targets: readonly Target[],
  oneIn: number,
): Promise<string[]> {
  const nothing = targets.map(({ type }, number) => `, CAST(NULL AS ${type.sql}) AS v${number}`).join('');
  await connection.run(`CREATE OR REPLACE TEMP TABLE sampled AS SELECT 0 AS f${nothing} LIMIT 0`);
  const loaded: string[] = [];
  const load = async (paths: readonly string[]): Promise<void> => {
    try {
      const { from, file } = numberedScan(lake, paths, lake.physical);
      const columns = columnsOf(await describe(connection, `SELECT * ${from}`));
      const values = targets.map(({ expr }) =>
        rewrite(expr, (part) =>
          part.kind === 'field' && typeof typeAt(columns, part.path) === 'string'
            ? raw(`CAST(NULL AS ${part.type.sql})`)
            : undefined,
        ),
      );
      const list = [`${loaded.length} + ${file}`, ...values.map((value) => toSql(value))];
      await connection.run(
        `INSERT INTO sampled SELECT ${list.join(', ')} ${from}${oneIn > 1 ? ` QUALIFY row_number() OVER () % ${oneIn} = 0` : ''}`,
      );
      loaded.push(...paths);
    } catch (error) {
      if (!isStatementFailure(error)) throw error;
      if (paths.length === 1) return;
      await load(paths.slice(0, paths.length >> 1));
      await load(paths.slice(paths.length >> 1));
    }
  };
  await load(picked);
  return loaded;
}

/** `splits` is their number in the whole lake, if the sample is to show splits in place of files. */
export async function takeSample(
  connection: DuckDBConnection,
  lake: IndexedLake,
  targets: readonly Target[],
  splits?: number,
): Promise<Sample> {
  const { files } = lake.listing;
  const bytes = sum(files, ({ size }) => size);
  const picked = pickFiles(files, bytes);
  // Without knowing these files, a scan of them might need DuckDB's whole sample in front.
  for (const path of lake.reading.hasOwnTypes ? [] : picked)
    await lake.reading.inspect?.(lake.listing.paths.indexOf(path)).catch(unlessUnexamined);
  const sizes = new Map(files.map(({ path, size }) => [path, size]));
  const bytesOf = (some: readonly string[]): number => sum(some, (path) => sizes.get(path) ?? 0);
  // A file with splits may be larger than the memory.
  const oneIn = splits ? Math.ceil(bytesOf(picked) / SAMPLED_BYTES) : 1;
  const paths = await loadFiles(connection, lake, picked, targets, oneIn);
  const [[counted] = []] = await rowsOf(connection, 'SELECT count(*) FROM sampled');
  const step = Math.ceil(Number(counted) / SAMPLED_ROWS) || 1;
  const share = Math.max(1, bytesOf(paths)) / Math.max(1, bytes);
  const pieces = splits && Math.ceil(share * splits);
  if (pieces) await connection.run(`UPDATE sampled SET f = rowid * ${pieces} // ${Math.max(1, Number(counted))}`);
  return {
    areSplits: pieces !== undefined,
    files: pieces ?? paths.length,
    rows: Number(counted) / step,
    share: share / step / oneIn,
    async focus(target, codec) {
      const column = `v${targets.indexOf(target)}`;
      const value = target.type.element ? `unnest(${column})` : column;
      const stored = `(${codec.encode('x')})${codec.stored === 'VARCHAR' ? ' COLLATE "binary"' : ''}`;
      await connection.run(
        `CREATE OR REPLACE TEMP TABLE sample AS SELECT f, r, ${stored} AS v FROM (SELECT f, rowid // ${step} AS r, ${value} AS x FROM sampled WHERE rowid % ${step} = 0)`,
      );
      return async (sql) => (await rowsOf(connection, sql))[0]?.map((cell) => Number(cell ?? 0)) ?? [];
    },
  };
}
