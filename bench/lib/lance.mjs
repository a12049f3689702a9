// Lance with btree indexes, on its own copy of the lake. It is installed into the cache, not into the project.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import os from 'node:os';
import path from 'node:path';
import { DuckDBDecimalValue, DuckDBTimestampValue } from '@duckdb/node-api';
import { pathList } from '../../dist/base/quote.js';
import { connectPlain } from './duckdb.mjs';
import { INDEXED as EVENT_INDEXES } from './events.mjs';
import { cached, warm } from './lakes.mjs';
import { INDEXED } from './lineitem.mjs';
import { timed } from './measure.mjs';
import { seconds } from './tables.mjs';

/** The last version that runs on Node 20. */
export const LANCE_VERSION = '0.37.1';
/** Lance has no btree on decimals. */
const AS_DOUBLES = ['l_quantity', 'l_extendedprice', 'l_discount', 'l_tax'].map((name) => `${name}::DOUBLE AS ${name}`);

/** For each column of the events, DuckDB's form of a value that Lance gives. */
const EVENT_VALUES = {
  id: String,
  ts: (time) => new DuckDBTimestampValue(BigInt(time) * 1000n),
  user_id: String,
  trace: String,
  amount: (amount) => new DuckDBDecimalValue(BigInt(String(amount)), 9, 2),
  status: String,
};

async function loadLance() {
  const packages = [`@lancedb/lancedb@${LANCE_VERSION}`, 'apache-arrow@18.1.0'];
  const dir = await cached(`lancedb-${LANCE_VERSION}`, (draft) => {
    const flags = ['--prefix', draft, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
    execFileSync('npm', ['install', ...flags, ...packages], { stdio: ['ignore', 2, 2] });
  });
  // The sort for a btree spills to disk whatever does not fit in this many bytes.
  process.env.LANCE_MEM_POOL_SIZE ??= String(Math.round(os.totalmem() / 4));
  return createRequire(path.join(dir, 'package.json'))('@lancedb/lancedb');
}

/** Writes one fragment for each `filesPerFragment` files. */
async function copyLake(lancedb, lake, { name, select, filesPerFragment }, dir) {
  const { toArrowTable } = await import('../../dist/adapters/arrow/batches.js');
  const [connection, db] = [await connectPlain(), await lancedb.connect(dir)];
  const read = async (first) => {
    if (first >= lake.files) return undefined;
    const files = Array.from({ length: filesPerFragment }, (_, file) => lake.file(first + file));
    return toArrowTable(await connection.run(`SELECT ${select} FROM read_parquet(${pathList(files)})`));
  };
  let table;
  const write = async (rows) => {
    if (table) await table.add(rows);
    else table = await db.createTable(name, rows);
  };
  // Lance writes on its own threads while the next fragment is read.
  let rows = await read(0);
  for (let next = filesPerFragment; rows; next += filesPerFragment)
    [, rows] = await Promise.all([write(rows), read(next)]);
}

/**
 * Makes the copy, and a btree for each `{ column }` of `shape.indexed`, unless they are cached. Each step is kept if a
 * later one fails. Each call of `open` gives a table with empty caches.
 */
async function lanceCopy(lake, shape) {
  const lancedb = await loadLance();
  const step = async (what, work) => console.error(`${what} took ${seconds((await timed(work)).ms)}`);
  const copy = (draft) => step('copying', () => copyLake(lancedb, lake, shape, draft));
  const dir = await cached(`${path.basename(lake.dir)}-lance`, copy);
  const open = async () => (await lancedb.connect(dir)).openTable(shape.name);
  const table = await open();
  const present = (await table.listIndices()).flatMap(({ columns }) => columns);
  for (const { column } of shape.indexed.filter(({ column }) => !present.includes(column)))
    await step(`the btree on ${column}`, () => table.createIndex(column, { config: lancedb.Index.btree() }));
  table.close();
  return { dir, open };
}

/** For `catch`: the other contenders can be measured without Lance. */
export function withoutLance(error) {
  console.log(`Lance is left out: ${error.message.split('\n')[0]}\n`);
}

/**
 * Returns a function from a filter to the matching events, as `answer` would give them. The copy may not fit in the
 * operating system's cache beside the lake, so `filters` are run beforehand on another table, to read what they need.
 */
export async function openLanceEvents(lake, filters, columns = Object.keys(EVENT_VALUES)) {
  const { open } = await lanceCopy(lake, { name: 'events', select: '*', filesPerFragment: 1, indexed: EVENT_INDEXES });
  const [rehearsal, table] = [await open(), await open()];
  for (const filter of filters) await rehearsal.query().where(filter).select(columns).toArrow();
  rehearsal.close();
  return async (filter) => {
    const rows = (await table.query().where(filter).select(columns).toArrow()).toArray();
    const lines = rows.map((row) => columns.map((column) => EVENT_VALUES[column](row[column])).join('|'));
    return lines.sort().join('\n');
  };
}

/** Returns a function from a filter to the workload's answer. Lance finds the rows, and JavaScript adds them up. */
export async function openLance(lake) {
  const select = `* REPLACE (${AS_DOUBLES})`;
  const { dir, open } = await lanceCopy(lake, { name: 'lineitem', select, filesPerFragment: 250, indexed: INDEXED });
  warm(dir);
  const table = await open();
  return async (filter) => {
    const rows = await table.query().where(filter).select(['l_extendedprice', 'l_discount']).toArrow();
    const [prices, discounts] = [0, 1].map((column) => rows.getChildAt(column)?.toArray());
    let sum = 0;
    for (let row = 0; row < rows.numRows; row++)
      sum += Math.round(100 * prices[row]) * Math.round(100 * discounts[row]);
    return String(rows.numRows === 0 ? null : new DuckDBDecimalValue(BigInt(sum), 38, 4));
  };
}
