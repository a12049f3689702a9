import fs from 'node:fs';
import { quoteName, quotePath, quoteText } from '../base/quote.ts';
import { rowsOf } from '../duckdb/engine.ts';
import { describe } from '../lake/reading/scans.ts';
import { scratchPath } from '../lake/stores/scratch.ts';
import type { ColumnText } from '../sql/data-type.ts';
import { CHUNK, numbersSql } from '../views/pairs.ts';
import { differenceTerms } from '../views/refresh/difference.ts';
import type { Executor, Job, TaskGroup } from '../views/refresh/executor.ts';
import { type JoinGroup, SparkApplication } from './application.ts';
import { DEFAULT_WORKERS, type SparkOptions } from './options.ts';

/** The types that Parquet keeps exactly. Others travel as text. */
const KEPT =
  /^(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DECIMAL\(\d+,\d+\)|VARCHAR|BLOB|DATE|TIMESTAMP|FLOAT|DOUBLE)$/;
const SETTINGS = ['TimeZone', 'Calendar', 'default_collation', 'integer_division', 'ieee_floating_point_ops'];

/**
 * Runs each worker's group of joins as one Spark partition. A view is written in DuckDB's SQL, and its stored rows
 * are merged with rows computed later, so the partition's task evaluates it with DuckDB too.
 */
export function sparkExecutor(options: SparkOptions): Executor {
  return {
    workers: options.workers ?? DEFAULT_WORKERS,
    async run(job) {
      const { connection, target, signal } = job;
      const made: string[] = [];
      const newPath = (): string => made[made.push(scratchPath()) - 1] as string;
      try {
        const columns = await describe(connection, `FROM ${target}`);
        const groups: JoinGroup[] = [];
        for (const group of job.groups.filter(({ joins }) => joins.length > 0))
          groups.push(await pack(group, job, columns, newPath));
        if (groups.length === 0) return;
        await SparkApplication.during(options, signal, (spark) => spark.call('join_groups', { groups }));
        for (const { result } of groups)
          await connection.run(
            `INSERT INTO ${target} ${unpackedSql(`read_parquet(${quotePath(result)}, hive_partitioning = false)`, columns)}`,
          );
      } finally {
        for (const path of made) fs.rmSync(path, { force: true });
      }
    },
  };
}

/** A group's statement, and the points of just the chunks that it joins. */
async function pack(
  { joins }: TaskGroup,
  { query, points, connection, signal }: Job,
  results: readonly ColumnText[],
  newPath: () => string,
): Promise<JoinGroup> {
  const only = { left: joins.map(({ left }) => left), right: joins.map(({ right }) => right) };
  const [values = []] = await rowsOf(connection, `SELECT ${SETTINGS.map((name) => `current_setting('${name}')`)}`);
  const setup = SETTINGS.map((name, place) => `SET ${name} = ${quoteText(String(values[place]))}`);
  const tables: Record<string, string> = {};
  for (const [array, { added, old }] of points.arrays.entries()) {
    const chunks = query.tables.flatMap((table, place) =>
      table.array === array ? [[only.left, only.right][place]] : [],
    );
    // Tasks name no chunks for a third table, which is therefore sent whole.
    const wanted = chunks.includes(undefined)
      ? 'true'
      : `${CHUNK} IN ${numbersSql([...new Set(chunks.flatMap((some) => some ?? []))])}`;
    for (const name of [added, old].filter((table) => table !== undefined)) {
      signal?.throwIfAborted();
      const columns = await describe(connection, `FROM ${name}`);
      const path = newPath();
      await connection.run(
        `COPY (${packedSql(`(FROM ${name} WHERE ${wanted})`, columns)}) TO ${quoteText(path)} (FORMAT parquet, COMPRESSION zstd)`,
      );
      tables[`${name}_packed`] = path;
      setup.push(`CREATE TABLE ${name} AS ${unpackedSql(`${name}_packed`, columns)}`);
    }
  }
  const terms = differenceTerms(query, points, only).join(' UNION ALL ');
  return { tables, setup, query: packedSql(`(${terms})`, results), result: newPath() };
}

function packedSql(relation: string, columns: readonly ColumnText[]): string {
  const list = columns.map(
    ([, type], place) => `CAST(c${place} AS ${KEPT.test(type) ? type : 'VARCHAR'}) AS c${place}`,
  );
  return `SELECT ${list} FROM ${relation} AS packed(${columns.map((_, place) => `c${place}`)})`;
}

function unpackedSql(relation: string, columns: readonly ColumnText[]): string {
  return `SELECT ${columns.map(([name, type], place) => `CAST(c${place} AS ${type}) AS ${quoteName(name)}`)} FROM ${relation}`;
}
