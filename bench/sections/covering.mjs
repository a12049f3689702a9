// Queries that an index answers without a data file. Their indexes lie apart, so that no other section gains by them.
import path from 'node:path';
import {
  answer,
  atLeast,
  atMost,
  CACHE,
  connectPlain,
  connectWrapped,
  createWrapped,
  heading,
  megabytes,
  ms,
  race,
  slow,
  table,
  targets,
  times,
  wantsContender,
  wantsQuery,
  warm,
} from '../harness.mjs';
import { casesOn, largeLakes } from '../lib/events.mjs';
import { LANCE_VERSION, openLance, openLanceEvents, withoutLance } from '../lib/lance.mjs';
import { compactedLake, filterOf, lineitemLake, revenue } from '../lib/lineitem.mjs';

const indexDir = path.join(CACHE, 'covering-indexes');
const USER_ROUNDS = 101;
const results = [];
const sizes = [];

/** Builds the indexes unless they are there, and notes their size. */
async function index(lake, columns) {
  const db = await createWrapped({ indexDir });
  const status = await db.indexes.create(lake.glob, { columns });
  db.closeSync();
  for (const dir of [lake.dir, status.location]) warm(dir);
  for (const { column, include, bytes } of status.columns.filter(({ include }) => include))
    sizes.push([
      `\`${column}\` including ${include.length} columns`,
      lake.rows,
      megabytes(bytes),
      megabytes(status.dataBytes),
    ]);
}

/** lakeskip has its default options, and starts each query with empty caches, so that the first run shows too. */
async function measure(name, sqlOf, others = {}, rounds = 21) {
  const totals = [];
  const onQuery = ({ timings }) => totals.push(timings.total);
  const [plain, wrapped] = [await connectPlain(), await connectWrapped({ indexDir, cache: true, onQuery })];
  const time = await race(
    {
      plain: slow((round) => answer(plain, sqlOf(round))),
      ...others,
      lakeskip: (round) => answer(wrapped, sqlOf(round)),
    },
    { rounds },
  );
  results.push({ name, ...time, first: totals[0] });
}

heading('Answers from the index', 'Medians in milliseconds. lakeskip has its default options.');
const lake = await lineitemLake();
const COUNTS = {
  count: `SELECT count(*) FROM ${lake.from}`,
  'count-of-a-mode': `SELECT count(*) FROM ${lake.from} WHERE l_shipmode = 'AIR'`,
  'count-of-a-day': `SELECT count(*) FROM ${lake.from} WHERE l_shipdate = DATE '1995-01-01'`,
  'counts-by-mode': `SELECT l_shipmode, count(*) FROM ${lake.from} GROUP BY ALL`,
  'counts-by-day': `SELECT l_shipdate, count(*) FROM ${lake.from} GROUP BY ALL`,
};
if (['paper-14', ...Object.keys(COUNTS)].some(wantsQuery)) {
  const include = ['l_shipdate', 'l_extendedprice', 'l_discount', 'l_quantity'];
  await index(lake, ['l_shipdate', 'l_shipmode', { column: 'l_commitdate', include }]);
}
if (wantsQuery('paper-14')) {
  const filter = filterOf('paper-14', 0, lake);
  const [compacted, connection] = [await compactedLake(lake, 1), await connectPlain()];
  const lance = wantsContender('lance') && (await openLance(lake).catch(withoutLance));
  await measure('paper-14', () => revenue(lake.from, filter), {
    compacted: () => answer(connection, revenue(compacted.from, filter)),
    lance: lance && { run: () => lance(filter), runs: 5 },
  });
}
for (const [name, sql] of Object.entries(COUNTS)) if (wantsQuery(name)) await measure(name, () => sql);

for (const [name, size] of Object.entries({ 'large-user-on-a-tenth': 'tenth', 'large-user': 'whole' })) {
  if (!wantsQuery(name)) continue;
  const events = (await largeLakes())[size];
  const read = ['amount', 'ts'];
  await index(events, [{ column: 'user_id', include: read }]);
  const filters = (await casesOn(events, USER_ROUNDS)).user.map(({ filter }) => filter);
  const lance = wantsContender('lance') && (await openLanceEvents(events, filters, read).catch(withoutLance));
  const sqlOf = (round) => `SELECT ${read} FROM ${events.from} WHERE ${filters[round]}`;
  await measure(name, sqlOf, { lance: lance && ((round) => lance(filters[round])) }, USER_ROUNDS);
}

table(
  ['query', 'plain DuckDB', 'on a compacted copy', `Lance ${LANCE_VERSION}`, 'lakeskip', 'gain', 'its first run'],
  results.map(({ name, plain, compacted, lance, lakeskip, first }) => [
    `\`${name}\``,
    ...[plain, compacted, lance, lakeskip].map(ms),
    times(plain / lakeskip),
    ms(first),
  ]),
);
table(['index', 'rows', 'size', 'size of the data'], sizes);
const GAINS = {
  'paper-14': 40,
  'large-user': 100,
  ...Object.fromEntries(Object.keys(COUNTS).map((name) => [name, 20])),
};
targets(
  results.flatMap(({ name, plain, compacted, lance, lakeskip }) =>
    [
      name in GAINS && atLeast(`\`${name}\` against plain DuckDB`, plain / lakeskip, GAINS[name]),
      compacted && atMost(`\`${name}\` in the compacted copy's time`, lakeskip / compacted, 1),
      lance && atMost(`\`${name}\` in Lance's time`, lakeskip / lance, 1),
    ].filter(Boolean),
  ),
);
