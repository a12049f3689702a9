// The lake of large files: events in order of time, whose users and traces are scattered over all files.
import fs from 'node:fs';
import path from 'node:path';
import { answer, connectPlain, connectWrapped } from './duckdb.mjs';
import { inFreshProcess } from './fresh.mjs';
import { cached, draw, generatedLake, lakeAt } from './lakes.mjs';
import { pick } from './lineitem.mjs';
import { checkAnswer, median } from './measure.mjs';
import { scaled } from './options.mjs';

const ROWS_PER_FILE = 1_000_000;
const USERS = 30_000_000;
export const INDEXED = [
  { column: 'user_id', kind: 'rows' },
  { column: 'trace', kind: 'hash' },
];

/** The trace of the row with this number, as SQL. */
const traceOf = (row) => `(hash((${row})::BIGINT * 64 + 2) >> 1)::BIGINT`;
const userOf = (row) => draw(1, 1, USERS, `(${row})::BIGINT`);

/** For each query, the column that it compares with a key. */
export const QUERIES = { needle: 'trace', user: 'user_id' };

export function eventsLake(files, rowsPerFile = ROWS_PER_FILE) {
  return generatedLake(rowsPerFile === ROWS_PER_FILE ? 'events' : `events-of-${rowsPerFile}`, {
    files,
    rowsPerFile,
    select: (numbers) => `
      SELECT i AS id, TIMESTAMP '2026-01-01' + to_milliseconds(50 * i) AS ts, ${userOf('i')} AS user_id,
        ${traceOf('i')} AS trace, (${draw(3, 1, 900_000)} / 100)::DECIMAL(9, 2) AS amount,
        ['placed', 'paid', 'shipped', 'returned'][${draw(4, 1, 4)}] AS status
      FROM ${numbers}`,
  });
}

/** A lake of the first files of another, as copies, so that it has an index of its own. */
async function firstFilesOf(lake, files) {
  const names = Array.from({ length: files }, (_, file) => path.basename(lake.file(file)));
  const dir = await cached(`${path.basename(lake.dir)}-first-${files}`, (draft) => {
    for (const name of names) fs.copyFileSync(path.join(lake.dir, name), path.join(draft, name));
  });
  return lakeAt(dir, 'parquet', {
    files,
    rows: (files * lake.rows) / lake.files,
    file: (file) => path.join(dir, names[file]),
  });
}

/** The lake of large files, and a lake of its first tenth. */
export async function largeLakes() {
  const whole = await eventsLake(scaled(300, 10));
  return { whole, tenth: await firstFilesOf(whole, whole.files / 10) };
}

/**
 * For each query, one case for each round from 0 to `rounds`. A case has the `filter` for a key that some row has, the
 * `sql`, the `matches` as `{ id, file, row }`, and the `expected` answer. Plain DuckDB finds all matches in one scan.
 */
export async function casesOn(lake, rounds) {
  const connection = await connectPlain();
  const rowsOf = async (sql) => (await connection.runAndReadAll(sql)).getRowObjects();
  const ids = Array.from({ length: rounds + 1 }, (_, round) => pick(round, lake.rows));
  const keys = await rowsOf(`SELECT ${traceOf('i')} AS trace, ${userOf('i')} AS user_id FROM unnest([${ids}]) t(i)`);
  const anyKey = Object.values(QUERIES).map(
    (column) => `${column} IN (SELECT unnest([${keys.map((key) => key[column])}]))`,
  );
  await connection.run(`CREATE TABLE found AS FROM ${lake.from} WHERE ${anyKey.join(' OR ')}`);
  const rowsPerFile = lake.rows / lake.files;
  const cases = {};
  for (const [name, column] of Object.entries(QUERIES)) {
    cases[name] = [];
    for (const key of keys) {
      const filter = `${column} = ${key[column]}`;
      const found = await rowsOf(`SELECT id::DOUBLE AS id FROM found WHERE ${filter} ORDER BY id`);
      if (found.length === 0) throw new Error(`no row has ${filter}: delete ${lake.dir}, which another DuckDB made`);
      cases[name].push({
        filter,
        sql: `SELECT * FROM ${lake.from} WHERE ${filter}`,
        matches: found.map(({ id }) => ({ id, file: Math.floor(id / rowsPerFile), row: id % rowsPerFile })),
        expected: await answer(connection, `FROM found WHERE ${filter}`),
      });
    }
  }
  connection.closeSync();
  return cases;
}

/** A contender that gives each round's case to `solve`, and checks the answer. It can race those on other lakes. */
export function checked(cases, solve) {
  return async (round) => checkAnswer(await solve(cases[round]), cases[round].expected, cases[round].sql);
}

/** A contender on a new wrapped instance with default options. `phase('lookup')` is that phase's median, after round 0. */
export async function lakeskipOn(cases, wrapOptions) {
  const reports = [];
  const connection = await connectWrapped({ cache: true, onQuery: (report) => reports.push(report), ...wrapOptions });
  return {
    run: checked(cases, ({ sql }) => answer(connection, sql)),
    phase(name) {
      // A query that skipped nothing has made no lookup, which must not pass for a quick one.
      const timeOf = ({ rewrittenSql, timings }) => (name === 'lookup' && !rewrittenSql ? Infinity : timings[name]);
      return median(reports.slice(1).map(timeOf));
    },
  };
}

/** One lookup's time in that of another. It misses every target if either was not made. */
export function growth(time, baseTime) {
  return baseTime === Infinity ? Infinity : time / baseTime;
}

/** The peak memory of a new process that runs all these cases with default options. Their answers are checked. */
export async function queryMemory(cases, wrapOptions) {
  const all = Object.values(cases).flat();
  const input = { statements: all.map(({ sql }) => sql), wrapOptions: { cache: true, ...wrapOptions } };
  const { values, peakBytes } = await inFreshProcess('queries', input);
  for (const [place, { sql, expected }] of all.entries()) checkAnswer(values[place], expected, sql);
  return peakBytes;
}
