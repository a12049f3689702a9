import { timestampValue } from '@duckdb/node-api';
import { Kysely, sql } from 'kysely';
import { LakeDialect } from '../../dist/adapters/kysely.js';
import { wrap } from '../../dist/index.js';
import {
  atLeast,
  connectPlain,
  createInstance,
  draw,
  ensureIndexes,
  generatedLake,
  heading,
  ms,
  race,
  scaled,
  slow,
  table,
  targets,
  times,
  wantsQuery,
} from '../harness.mjs';

const ROUNDS = 21;
const PAGE = 20;
const ROWS_PER_FILE = 300;
const FILES = scaled(10_000);
const ROWS = FILES * ROWS_PER_FILE;
/** An order has about 3 events and a customer about 300, anywhere in the lake. */
const [ORDERS, CUSTOMERS] = [ROWS / 3, ROWS / 300];
const START = Date.UTC(2030, 0, 1);

// Events arrive one a second, and up to an hour late, so the times of neighbouring files overlap.
const lake = await generatedLake('api', {
  files: FILES,
  rowsPerFile: ROWS_PER_FILE,
  select: (numbers) => `SELECT i AS id, order_id, order_id % ${CUSTOMERS} AS customer_id,
      make_timestamp((${START / 1000} + i - ${draw(1, 0, 3_600)}) * 1000000) AS created_at,
      ['placed', 'paid', 'sent'][${draw(2, 1, 3)}] AS status, ${draw(3, 100, 99_999)} AS cents
    FROM (SELECT i, ${draw(0, 0, ORDERS - 1)} AS order_id FROM ${numbers})`,
});
await ensureIndexes(
  lake,
  ['order_id', 'customer_id', 'created_at'].map((column) => ({ column, kind: 'rows' })),
);

let report;
const db = wrap(await createInstance(), { onQuery: (latest) => (report = latest) });
const kysely = new Kysely({ dialect: new LakeDialect(db) });
const plain = await connectPlain();
for (const definition of [
  `CREATE VIEW events AS FROM ${lake.from}`,
  'CREATE VIEW orders AS FROM events QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY created_at DESC, id DESC) = 1',
  'CREATE MACRO history(wanted) AS TABLE FROM events WHERE order_id = wanted',
]) {
  await plain.run(definition);
  await sql.raw(definition).execute(kysely);
}

/** Each round asks for another key, and has a cursor somewhere in the later half of the lake. */
const keyOf = (round, keys) => (7_919 * (round + 1)) % keys;
const cursorOf = (round) => ROWS / 2 + keyOf(round * 101, ROWS / 2);
const timeOf = (round) => new Date(START + 1000 * cursorOf(round));
const COLUMNS = ['id', 'order_id', 'status', 'cents'];
const newestFirst = (query) => query.select(COLUMNS).orderBy('created_at', 'desc').orderBy('id', 'desc').limit(PAGE);

const QUERIES = {
  'latest-by-id': (round) => kysely.selectFrom('orders').select(COLUMNS).where('order_id', '=', keyOf(round, ORDERS)),
  'customer-page': (round) =>
    newestFirst(
      kysely
        .selectFrom('events')
        .where('customer_id', '=', keyOf(round, CUSTOMERS))
        .where((eb) => eb(eb.refTuple('created_at', 'id'), '<', eb.tuple(timeOf(round), cursorOf(round)))),
    ),
  'newest-before': (round) => newestFirst(kysely.selectFrom('events').where('created_at', '<', timeOf(round))),
  'table-macro': (round) =>
    kysely
      .selectFrom(sql`history(${keyOf(round, ORDERS)})`.as('history'))
      .select(COLUMNS)
      .orderBy('id'),
};

const textOf = (rows) => rows.map((row) => COLUMNS.map((column) => row[column]).join('|')).join('\n');

/** Plain DuckDB gets the text and the values that Kysely has compiled. */
async function askPlain(query) {
  const { sql: text, parameters } = query.compile();
  const values = parameters.map((value) => (value instanceof Date ? timestampValue(BigInt(+value) * 1000n) : value));
  return textOf((await plain.runAndReadAll(text, values)).getRowObjects());
}

heading("An API's workload", 'Through Kysely, with the default options, from building the query to its rows.');
const results = [];
for (const [name, query] of Object.entries(QUERIES).filter(([name]) => wantsQuery(name))) {
  const contenders = {
    plain: slow((round) => askPlain(query(round))),
    lakeskip: async (round) => textOf(await query(round).execute()),
  };
  const time = await race(contenders, { rounds: ROUNDS });
  results.push({ name, time, gain: time.plain / time.lakeskip, kept: report?.scans[0]?.keptFiles });
}
await kysely.destroy();

table(
  ['query', 'plain DuckDB', 'lakeskip', 'gain', 'files read', 'of'],
  results.map(({ name, time, gain, kept }) => [
    `\`${name}\``,
    ms(time.plain),
    ms(time.lakeskip),
    times(gain),
    kept,
    FILES,
  ]),
);
targets(results.map(({ name, gain }) => atLeast(`\`${name}\`, against plain DuckDB`, gain, 20)));
