// Lance with btree indexes, on its own copy of the lake. It is installed into the cache, not into the project.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import path from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { DuckDBDecimalValue, DuckDBTimestampValue } from '@duckdb/node-api';
import { pathList } from '../../dist/base/quote.js';
import { connectPlain } from './duckdb.mjs';
import { INDEXED as EVENT_INDEXES } from './events.mjs';
import { cached, warm } from './lakes.mjs';
import { INDEXED } from './lineitem.mjs';
import { seconds } from './tables.mjs';

/** The last version that runs on Node 20. */
export const LANCE_VERSION = '0.37.1';
/** Lance has no btree on decimals. */
const AS_DOUBLES = ['l_quantity', 'l_extendedprice', 'l_discount', 'l_tax'].map((name) => `${name}::DOUBLE AS ${name}`);

async function loadLance() {
  const packages = [`@lancedb/lancedb@${LANCE_VERSION}`, 'apache-arrow@18.1.0'];
  const dir = await cached(`lancedb-${LANCE_VERSION}`, (draft) => {
    const flags = ['--prefix', draft, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
    execFileSync('npm', ['install', ...flags, ...packages], { stdio: ['ignore', 2, 2] });
  });
  const require = createRequire(path.join(dir, 'package.json'));
  return { lancedb: require('@lancedb/lancedb'), arrow: require('apache-arrow') };
}

/** Writes one fragment for each `filesPerFragment` files, and then a btree for each `{ column }` of `indexed`. */
async function copyLake({ lancedb, arrow }, lake, { name, select, filesPerFragment, indexed }, dir) {
  const { writeIpc } = await import('../../dist/adapters/arrow/ipc.js');
  const [connection, db] = [await connectPlain(), await lancedb.connect(dir)];
  const read = async (first) => {
    const files = Array.from({ length: filesPerFragment }, (_, file) => lake.file(first + file));
    const pipe = new PassThrough();
    const bytes = buffer(pipe);
    await writeIpc(await connection.run(`SELECT ${select} FROM read_parquet(${pathList(files)})`), pipe);
    pipe.end();
    return arrow.tableFromIPC(await bytes);
  };
  const began = performance.now();
  const progress = (what) => console.error(`${what} after ${seconds(performance.now() - began)}`);
  const table = await db.createTable(name, await read(0));
  for (let first = filesPerFragment; first < lake.files; first += filesPerFragment) await table.add(await read(first));
  progress('copied');
  for (const { column } of indexed) {
    await table.createIndex(column, { config: lancedb.Index.btree() });
    progress(`indexed ${column}`);
  }
}

/** Makes the copy unless it is cached. Each call of `open` gives a table with empty caches. */
async function lanceCopy(lake, shape) {
  const modules = await loadLance();
  const dir = await cached(`${path.basename(lake.dir)}-lance`, (draft) => copyLake(modules, lake, shape, draft));
  return { dir, open: async () => (await modules.lancedb.connect(dir)).openTable(shape.name) };
}

/** For `catch`: the other contenders can be measured without Lance. */
export function withoutLance(error) {
  console.log(`Lance is left out: ${error.message.split('\n')[0]}\n`);
}

/**
 * Returns a function from a filter to the matching events, as `answer` would give them. The copy may not fit in the
 * operating system's cache beside the lake, so `filters` are run beforehand on another table, to read what they need.
 */
export async function openLanceEvents(lake, filters) {
  const { open } = await lanceCopy(lake, { name: 'events', select: '*', filesPerFragment: 1, indexed: EVENT_INDEXES });
  const [rehearsal, table] = [await open(), await open()];
  for (const filter of filters) await rehearsal.query().where(filter).toArrow();
  rehearsal.close();
  return async (filter) => {
    const rows = (await table.query().where(filter).toArrow()).toArray();
    const lines = rows.map(({ id, ts, user_id, trace, amount, status }) => {
      const time = new DuckDBTimestampValue(BigInt(ts) * 1000n);
      return [id, time, user_id, trace, new DuckDBDecimalValue(BigInt(String(amount)), 9, 2), status].join('|');
    });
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
