import fs from 'node:fs';
import { ArrayViews } from '../../connector/array-views.ts';
import { Engine } from '../../duckdb/engine.ts';
import { Stores } from '../../lake/stores/stores.ts';
import { differenceTerms } from '../../views/refresh/difference.ts';
import { createInstance, scratchDir } from '../support/lake.ts';

/** Floating sums depend on the order of their terms. This is the relative tolerance that the manual states. */
export const TOLERANCE = 1e-9;

/** A folder for lakes and views, with a plain connection and a way to open the views as a new process would. */
export async function setUp() {
  const dir = scratchDir();
  const instance = await createInstance();
  const plain = await instance.connect();
  const viewDir = `${dir}/views`;
  const engine = new Engine(instance);
  engine.pool.hold();

  const open = ({ executor = undefined, stores = new Stores(engine) } = {}) => {
    const views = new ArrayViews({ engine, stores, viewDir, loadExecutor: executor && (async () => executor) });
    return async (sql, { values = undefined, execute = true, signal = new AbortController().signal } = {}) => {
      const context = { connection: plain, execute, settings: {}, signal };
      const translated = views.concerns(sql) ? await views.translate(sql, context) : { sql, views: [] };
      const reader = await plain.runAndReadAll(translated.sql, values);
      return { reader, reports: translated.views, rows: reader.getRowObjectsJS() };
    };
  };

  const write = async (file, select, options = '') => {
    fs.mkdirSync(`${dir}/${file}`.replace(/\/[^/]*$/, ''), { recursive: true });
    await plain.run(`COPY (${select}) TO '${`${dir}/${file}`.replaceAll("'", "''")}' ${options}`);
  };

  /** Checks names, types and rows against plain SQL. */
  const expectSame = async ({ reader }, oracle) => {
    const [got, wanted] = [reader, await plain.runAndReadAll(oracle)].map(tableOf);
    expect([got.names, got.types]).toEqual([wanted.names, wanted.types]);
    const near = (a, b) => typeof a === 'number' && Math.abs(a - b) <= TOLERANCE * Math.max(1, Math.abs(b));
    const snapped = got.rows.map((row, r) =>
      row.map((cell, c) => (near(cell, wanted.rows[r]?.[c]) ? wanted.rows[r][c] : cell)),
    );
    expect(snapped.map((row) => row.join('|'))).toEqual(wanted.rows.map((row) => row.join('|')));
    return wanted.rows.length;
  };
  return { dir, viewDir, instance, engine, plain, open, run: open(), write, expectSame };
}

function tableOf(reader) {
  const types = reader.columnTypes().map(String);
  const rows = reader
    .getRows()
    .map((row) => row.map((cell, c) => (cell !== null && types[c] === 'DOUBLE' ? cell : String(cell))));
  const keyed = rows.map((row) => [
    row.map((cell) => (typeof cell === 'number' ? cell.toFixed(5) : cell)).join('|'),
    row,
  ]);
  return { names: reader.columnNames(), types, rows: keyed.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row) };
}

/** Seeded points in a patch, crowded towards its corner, with a column of each kind and some gaps. */
export function points(seed, count, { x = 0, y = 0, size = 24 } = {}) {
  const draw = (stream) => `(hash(n, ${seed}, ${stream}) % 1000)::INTEGER`;
  return `SELECT ${seed} * 1000 + n::INTEGER AS id,
      ${x} + (${draw(1)} * ${draw(1)} * ${size} / 1e6)::INTEGER AS i,
      CASE WHEN ${draw(2)} >= 20 THEN ${y} + (${draw(3)} * ${size} / 1e3)::BIGINT END AS j,
      CASE ${draw(4)} // 10 WHEN 0 THEN 'nan'::DOUBLE WHEN 1 THEN 'inf'::DOUBLE ELSE (i + ${draw(5)} // 100 / 10) END AS x,
      (j + ${draw(6)} // 100 / 10)::FLOAT AS y, (i + ${draw(7)} // 100 * 0.1)::DECIMAL(9, 2) AS d,
      TIMESTAMP '2024-01-01' + to_hours(j) + to_minutes(${draw(8)} % 4 * 15) AS t, DATE '2024-01-01' + j::INTEGER AS day,
      CASE WHEN ${draw(9)} >= 100 THEN ${draw(10)} / 7 END AS mag, nullif(${draw(11)} % 9, 0) AS flux,
      'k' || ${draw(12)} % 3 AS kind
    FROM range(${count}) AS numbers(n)`;
}

/** Runs the workers' groups one after another, on DuckDB. */
export function duckDbExecutor(workers) {
  return {
    workers,
    async run({ query, groups, points, target, connection }) {
      for (const { joins } of groups.filter((group) => group.joins.length > 0)) {
        const only = { left: joins.map(({ left }) => left), right: joins.map(({ right }) => right) };
        for (const term of differenceTerms(query, points, only)) await connection.run(`INSERT INTO ${target} ${term}`);
      }
    },
  };
}
