import { quoteText } from '../../dist/base/quote.js';
import { flightsLake } from '../../examples/flights.mjs';
import {
  answer,
  atLeast,
  connectPlain,
  connectWrapped,
  createWrapped,
  heading,
  median,
  ms,
  race,
  scratchDir,
  table,
  targets,
  wantsQuery,
} from '../harness.mjs';

/** The columns and the selective queries of examples/demo.mjs. */
const COLUMNS = ['origin', 'destination', 'delay'];
const QUERIES = {
  'long-delays':
    "SELECT count(*) AS flights, max(delay) AS worst FROM flights WHERE origin = 'SFO' AND destination = 'JFK' AND delay > 120",
  'small-airport':
    "SELECT destination, count(*) AS flights FROM flights WHERE origin = 'GST' GROUP BY ALL ORDER BY ALL",
  'worst-delays': 'SELECT origin, destination, delay FROM flights ORDER BY delay DESC LIMIT 3',
};

const glob = await flightsLake();
const indexDir = scratchDir();
const builder = await createWrapped({ indexDir });
await builder.indexes.create(glob, { columns: COLUMNS });
builder.closeSync();

const reports = [];
const plain = await connectPlain();
const wrapped = await connectWrapped({ indexDir, onQuery: (report) => reports.push(report) });
for (const connection of [plain, wrapped]) await connection.run(`CREATE VIEW flights AS FROM ${quoteText(glob)}`);

heading('The demo', 'The selective queries of `npm run demo`, on 3 million flights in 1,000 files.');
const results = [];
for (const [name, sql] of Object.entries(QUERIES).filter(([name]) => wantsQuery(name))) {
  reports.length = 0;
  const time = await race(
    { plain: { run: () => answer(plain, sql), runs: 7 }, lakeskip: () => answer(wrapped, sql) },
    { rounds: 21 },
  );
  const [lookup, execute] = ['lookup', 'execute'].map((phase) =>
    median(reports.slice(1).map(({ timings }) => timings[phase])),
  );
  results.push({ name: `\`${name}\``, ...time, lookup, execute, files: reports.at(-1)?.scans[0].keptFiles });
}
table(
  ['query', 'plain DuckDB', 'lakeskip', 'of which lookup', 'of which execution', 'files kept'],
  results.map(({ name, plain, lakeskip, lookup, execute, files }) => [
    name,
    ...[plain, lakeskip, lookup, execute].map(ms),
    files,
  ]),
);
targets(results.map(({ name, plain, lakeskip }) => atLeast(`${name} against plain DuckDB`, plain / lakeskip, 10)));
