import { isDeepStrictEqual } from 'node:util';
import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { quoteName, quoteText } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { fileCost } from '../../estimators/cost.ts';
import { describe } from '../../lake/reading/scans.ts';
import { captureFile } from '../../lake/stores/scratch.ts';
import { seal } from '../../lake/stores/sealed.ts';
import { COPY_FILE, COPY_ROW } from '../lookup/copies.ts';
import { readColumns } from '../lookup/entries.ts';
import { type Descriptor, FORMAT_VERSION } from '../storage/format.ts';
import { specsFor } from './batches.ts';
import type { Job } from './job.ts';
import { chooseValues } from './knapsack.ts';
import type { SegmentGroup } from './merge-plan.ts';
import { numberedScan } from './scan.ts';

type Copies = NonNullable<Descriptor['copies']>;

/** Overlap makes values cheaper than they look, so candidates are gathered for this many times the budget. */
const CANDIDATE_SURPLUS = 3;
const MAX_CANDIDATES = 100_000;

/**
 * E3's materialized view for one segment: copies of all rows of the values that are in many files but few rows.
 * A value's profit is the files that it spares, less the cost of reading the copy; its cost is its rows.
 */
export async function materialize(group: SegmentGroup, id: string, job: Job): Promise<Copies> {
  const { segment, positions } = group;
  const { lake } = job;
  const live = [...positions.keys()].filter((file) => at(positions, file).length > 0);
  const nothing = { files: live.length, values: 0, rows: 0 };
  const schema = { columns: lake.physical, variant: '' };
  const specs = [
    ...new Map(
      specsFor(schema, job)
        .filter(({ element }) => !element)
        .map((spec) => [spec.target, spec]),
    ).values(),
  ];
  const budget = Math.floor(job.definition.materialize * sum(live, (file) => at(segment.files.rows, file)));
  const isUniform =
    !lake.reading.hasOwnTypes || segment.schemas.every(({ columns }) => isDeepStrictEqual(columns, lake.physical));
  // Reading a zoned time from text depends on settings that a copy of whole rows does not record.
  const isZonedText = lake.reader.format !== 'parquet' && lake.physical.some(([, type]) => /TIME ZONE|TZ/.test(type));
  if (!isUniform || isZonedText || specs.length === 0 || budget < 2) return nothing;

  const files = live.map((file) => at(lake.listing.files, at(at(positions, file), 0)));
  const { from, file, row } = numberedScan(
    lake,
    files.map(({ path }) => path),
    lake.physical,
  );
  const copyCost = fileCost(
    { format: 'parquet', remote: false },
    job.definition.materialize * sum(files, ({ size }) => size),
  );
  // The paper's M: the copy's size in files, or what it costs to read if that is more.
  const viewFiles = Math.max(
    1,
    job.definition.materialize * live.length,
    (copyCost.open + copyCost.read) / (group.openCost + group.readCost),
  );
  const keys = specs.map(({ codec, value }) => `(CAST(${codec.encode(`(${value})`)} AS VARCHAR) COLLATE "binary")`);

  return job.engine.scratch(
    async (connection) => {
      await connection.run(
        `CREATE TEMP TABLE keys AS SELECT ${file} AS f, ${keys.map((key, number) => `${key} AS v${number}`).join(', ')} ${from}`,
      );
      const chosen = await pickValues(connection, specs.length, budget, viewFiles);
      if (chosen.length === 0) return nothing;
      const matches = keys
        .map((key, number) => `${key} IN (SELECT v FROM candidates WHERE target = ${number} AND chosen)`)
        .join(' OR ');
      await connection.run(`UPDATE candidates SET chosen = id IN (SELECT unnest([${chosen.join(', ')}]))`);
      // A window over nothing keeps the scan's order, which numbers the rows of a text file.
      const numbered = `SELECT *, [${live.join(', ')}][${file} + 1] AS ${COPY_FILE}, ${row ?? 'row_number() OVER ()'} AS ${COPY_ROW} ${from}`;
      const [[rows] = []] = await rowsOf(
        connection,
        `CREATE TEMP TABLE copied AS FROM (${numbered}) WHERE ${matches} ORDER BY ${COPY_FILE} ASC, ${COPY_ROW} ASC`,
      );
      let isFaithful = false;
      const bytes = await captureFile(connection, async (path) => {
        await connection.run(
          `COPY (FROM copied ORDER BY ${COPY_FILE} ASC, ${COPY_ROW} ASC) TO ${quoteText(path)} (FORMAT parquet)`,
        );
        isFaithful = await survivesParquet(
          connection,
          path,
          lake.physical.map(([name]) => name),
        );
      }).catch(() => undefined);
      // Whatever kept the copy from being written, such as a type that Parquet lacks, queries can do without one.
      job.signal?.throwIfAborted();
      if (!bytes || !isFaithful) return nothing;
      const values = await rowsOf(connection, 'SELECT target, v FROM candidates WHERE chosen');
      const listed = specs.map(({ target }, number) => ({
        target,
        values: values.filter(([of]) => of === number).map(([, value]) => String(value)),
      }));
      const blobs = {
        rows: await job.blobs.write(job.home, `${id}/copy.lsk-rows`, bytes),
        values: await job.blobs.write(job.home, `${id}/copy.lsk-values`, seal('values', FORMAT_VERSION, listed)),
      };
      return { files: live.length, values: values.length, rows: Number(rows), blobs };
    },
    { signal: job.signal },
  );
}

/** DuckDB's top-N is the paper's heap: it keeps the best K by profit over cost without sorting all values. */
async function pickValues(
  connection: DuckDBConnection,
  targets: number,
  budget: number,
  viewFiles: number,
): Promise<number[]> {
  const each = (select: (number: number) => string): string =>
    Array.from({ length: targets }, (_, number) => select(number)).join(' UNION ALL ');
  const wanted = CANDIDATE_SURPLUS * budget;
  const counts = each(
    (number) =>
      `SELECT ${number} AS target, v${number} AS v, count(*) AS cost, count(DISTINCT f) - ${viewFiles} AS profit FROM keys WHERE v${number} IS NOT NULL GROUP BY v${number}`,
  );
  const order = 'ORDER BY profit / cost DESC, profit DESC, target ASC, v ASC';
  await connection.run(
    `CREATE TEMP TABLE candidates AS SELECT CAST(row_number() OVER best - 1 AS UINTEGER) AS id, target, v, CAST(profit AS DOUBLE) AS profit, false AS chosen
     FROM (FROM (${counts}) WHERE profit > 0 AND cost <= ${budget} ${order} LIMIT ${Math.min(MAX_CANDIDATES, Math.ceil(wanted / viewFiles))})
     WINDOW best AS (${order} ROWS UNBOUNDED PRECEDING) QUALIFY sum(cost) OVER best <= ${wanted}`,
  );
  const [profits] = await readColumns(connection, 'SELECT profit FROM candidates ORDER BY id ASC', [], (count) => [
    new Float64Array(count),
  ]);
  const members = each(
    (number) =>
      `SELECT id, CAST(keys.rowid AS UINTEGER) FROM keys JOIN candidates ON target = ${number} AND v = v${number}`,
  );
  const [ids, rows] = await readColumns(connection, members, [], (count) => [
    new Uint32Array(count),
    new Uint32Array(count),
  ]);
  const candidates = [...profits].map((profit) => ({ profit, rows: [] as number[] }));
  for (const [index, candidate] of ids.entries()) at(candidates, candidate).rows.push(at(rows, index));
  return chooseValues(candidates, budget);
}

/** Parquet does not keep every type or value, so the copy is read back and compared as text. */
async function survivesParquet(connection: DuckDBConnection, path: string, names: readonly string[]): Promise<boolean> {
  const facts = async (table: string): Promise<string> => {
    const texts = names.map((name) => `CAST(${quoteName(name)} AS VARCHAR)`).join(', ');
    const [digest] = await rowsOf(
      connection,
      `SELECT count(*), sum(hash(${COPY_FILE}, ${COPY_ROW}, ${texts})) FROM ${table}`,
    );
    return `${digest} ${await describe(connection, `SELECT * FROM ${table}`)}`;
  };
  return (await facts('copied')) === (await facts(`read_parquet(${quoteText(path)}, hive_partitioning = false)`));
}
