import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { toSql } from '../../sql/print.ts';
import type { Codec } from '../keys/codec.ts';
import type { Profile } from '../kinds/kind.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { blameFile } from './inspect.ts';
import { numberedScan } from './scan.ts';
import type { Target } from './targets.ts';

const SAMPLED_FILES = 48;
const SAMPLED_BYTES = 128 * 2 ** 20;
const SAMPLED_ROWS = 400_000;

/** A few files from all over the lake, held in a temporary table of one connection. */
export interface Sample {
  readonly files: number;
  readonly rows: number;
  /** The share of the lake's rows that it is expected to hold. */
  readonly share: number;
  /** Makes `sample(f, r, v)` show one target's stored values. */
  focus(target: Target, codec: Codec): Promise<Profile>;
}

export async function takeSample(
  connection: DuckDBConnection,
  lake: IndexedLake,
  targets: readonly Target[],
): Promise<Sample> {
  const { files } = lake.listing;
  const bytes = sum(files, ({ size }) => size);
  const count = Math.min(
    files.length,
    SAMPLED_FILES,
    Math.max(4, Math.floor((SAMPLED_BYTES * files.length) / Math.max(1, bytes))),
  );
  const picked = Array.from({ length: count }, (_, index) => at(files, Math.floor((index * files.length) / count)));
  const schemaPaths =
    lake.reading.sampleSize === 0
      ? lake.reading.schemaFiles.slice(0, SAMPLED_FILES).map((position) => at(lake.listing.paths, position))
      : [];
  const paths = [...new Set([...schemaPaths, ...picked.map(({ path }) => path)])];
  const values = targets.map(({ expr }, number) => `, ${toSql(expr)} AS v${number}`).join('');
  const load = (some: readonly string[]): Promise<unknown> => {
    const { from, file } = numberedScan(lake, some, lake.physical);
    return connection.run(`CREATE OR REPLACE TEMP TABLE sampled AS SELECT ${file} AS f${values} ${from}`);
  };
  await load(paths).catch(async (error: unknown) => {
    throw await blameFile(paths, error, load);
  });
  const [[counted] = []] = await rowsOf(connection, 'SELECT count(*) FROM sampled');
  const step = Math.ceil(Number(counted) / SAMPLED_ROWS) || 1;
  const sizes = new Map(files.map(({ path, size }) => [path, size]));
  return {
    files: paths.length,
    rows: Number(counted) / step,
    share: sum(paths, (path) => sizes.get(path) ?? 0) / Math.max(1, bytes) / step,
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
