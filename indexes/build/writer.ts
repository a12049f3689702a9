import type { DuckDBConnection } from '@duckdb/node-api';
import { at } from '../../base/errors.ts';
import { currentSettings, rowsOf } from '../../duckdb/engine.ts';
import { isOutOfRoom } from '../../duckdb/failures.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import { KINDS } from '../kinds/index.ts';
import { includedNames, type StoredIndex } from '../storage/format.ts';
import { shapeOfSpec } from './batches.ts';
import { faultsBehind, UnreadableFiles } from './faults.ts';
import type { Batch, IndexSpec, Job, WrittenSegment } from './job.ts';
import { mergeWithDuckDB } from './merge-slice.ts';
import { packIndex } from './pack.ts';
import { leadFor, numberedScan, rowStartsOf } from './scan.ts';

/** The share of a segment's progress that goes to reading its files. */
const STAGING_SHARE = 0.45;

/** Builds a segment's indexes with DuckDB, from one scan of its files for all columns. */
export function writeWithDuckDB(batch: Batch, job: Job, onStep: (share: number) => void): Promise<WrittenSegment> {
  const { id, specs, files, isInterim } = batch;
  return job.engine.scratch(
    async (connection) => {
      const { rowId, ...numbering } = await stage(connection, batch, job, (share) => onStep(STAGING_SHARE * share));
      const total = numbering.rows.reduce((sum, count) => sum + count, 0);
      const indexes: StoredIndex[] = [];
      for (const [number, spec] of specs.entries()) {
        const index = shapeOfSpec(spec);
        onStep(STAGING_SHARE + ((1 - STAGING_SHARE) * number) / specs.length);
        const beside = includedNames(index).map((name) => `, v${number}${name} AS ${name}`);
        const staged = `(SELECT f, ${rowId} AS r, ${index.element ? `unnest(v${number})` : `v${number}`} AS v${beside.join('')} FROM staged)`;
        const entries = index.included ? `FROM ${staged}` : KINDS[index.kind].entries(staged, index.tuning);
        indexes.push(
          await packIndex(
            connection,
            entries,
            { stem: `${id}/${number}`, index, files: files.length, rows: total, isInterim },
            job,
          ),
        );
      }
      return { indexes, ...numbering };
    },
    { signal: job.signal },
  );
}

// Parts are encoded on one thread, so a second segment keeps the other threads busy. It also doubles the memory.
writeWithDuckDB.concurrency = 2;
writeWithDuckDB.readsStretches = true;
writeWithDuckDB.merge = mergeWithDuckDB;

/** SQL for what is kept of a row's value, with binary collation pinned for whatever groups or sorts it. */
export function stagedValue({ kind, tuning, codec, element, value }: IndexSpec): string {
  const { stage: keep, keyCodec } = KINDS[kind];
  const of = (sql: string): string => {
    const kept = keep(`(${codec.encode(`(${sql})`)})`, tuning);
    return keyCodec(codec, tuning).stored === 'VARCHAR' ? `(${kept}) COLLATE "binary"` : kept;
  };
  return element ? `list_transform(${value}, lambda element: ${of('element')})` : of(value);
}

function stagedColumns(spec: IndexSpec, number: number): { name: string; sql: string }[] {
  const included = includedNames(spec).map((name, place) => {
    const { codec, value } = at(spec.includedValues, place);
    return { name: `v${number}${name}`, sql: codec.encode(`(${value})`) };
  });
  return [{ name: `v${number}`, sql: stagedValue(spec) }, ...included];
}

/** Files are read in up to this many steps, so that progress shows. */
const STEPS = 8;
const MIN_STEP_FILES = 100;

/** Footer statistics can be wrong, so the scan has no filter that DuckDB could check against them. */
async function stage(
  connection: DuckDBConnection,
  { files, specs, stretch }: Batch,
  job: Job,
  onStep: (share: number) => void,
): Promise<Omit<WrittenSegment, 'indexes'> & { rowId: string }> {
  const { columns } = at(files, 0).schema;
  const values = specs
    .flatMap(stagedColumns)
    .map(({ name, sql }) => `, ${sql} AS ${name}`)
    .join('');
  const known = files.map(({ rows }) => rows ?? 0);
  const starts = rowStartsOf(known);
  const step = Math.max(MIN_STEP_FILES, Math.ceil(files.length / STEPS));
  const keepsOrder =
    (await currentSettings(connection, ['preserve_insertion_order'])).preserve_insertion_order === 'true';
  let row: string | undefined;
  for (let first = 0; first < files.length; first += step) {
    const paths = files.slice(first, first + step).map(({ file }) => file.path);
    const { from, file, isInOrder, ...numbering } = stretch
      ? { from: `FROM ${stretch} WHERE CAST(file_index AS INTEGER) >= 0`, file: '0', isInOrder: true, row: undefined }
      : numberedScan(job.lake, paths, columns);
    row = numbering.row;
    const id = row
      ? `, CAST([${starts.slice(first, first + step).join(', ')}][${file} + 1] + ${row} AS INTEGER) AS r`
      : '';
    // The rows of a text file are numbered as they are staged. A window keeps their order, but reads on one thread.
    const order = row || (isInOrder && keepsOrder) ? '' : ' ORDER BY 1 ASC, row_number() OVER () ASC';
    const select = `SELECT ${file} + ${first} AS f${id}${values} ${from}${order}`;
    try {
      await connection.run(`${first === 0 ? 'CREATE TEMP TABLE staged AS' : 'INSERT INTO staged'} ${select}`);
    } catch (error) {
      job.signal?.throwIfAborted();
      if (isOutOfRoom(error)) throw error;
      const read = (some: readonly LakeFile[]): Promise<unknown> => {
        const scan = numberedScan(
          job.lake,
          some.map(({ path }) => path),
          columns,
        );
        return connection.run(`SELECT max(hash(COLUMNS(*))) FROM (SELECT 0${values} ${scan.from})`);
      };
      const lead = leadFor(job.lake, paths, columns).positions.map((position) => at(job.lake.listing.files, position));
      const rest = files.slice(first).map((inspected) => inspected.file);
      const faults = await faultsBehind(error, { lead, paths, rest }, read, job.signal);
      throw faults.length > 0 ? new UnreadableFiles(faults) : error;
    }
    onStep((first + paths.length) / files.length);
  }
  const rows = files.map(() => 0);
  for (const [number, count] of await rowsOf(connection, 'SELECT f, count(*) FROM staged GROUP BY f'))
    rows[Number(number)] = Number(count);
  // Rows beyond what a footer promised would take the next file's ids.
  if (row && rows.some((count, number) => count !== known[number])) {
    await connection.run('CREATE OR REPLACE TEMP TABLE staged AS FROM staged ORDER BY f ASC');
    return { rows, physicalRows: false, rowId: 'rowid' };
  }
  return row
    ? { rows, physicalRows: true, rowId: 'r' }
    : { rows, physicalRows: false, orderedRows: keepsOrder, rowId: 'rowid' };
}
