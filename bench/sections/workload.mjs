import { pathList } from '../../dist/base/quote.js';
import {
  answer,
  atLeast,
  atMost,
  connectPlain,
  connectWrapped,
  ensureIndexes,
  heading,
  keptFiles,
  median,
  ms,
  number,
  percent,
  race,
  slow,
  table,
  targets,
  times,
  wantsContender,
  wantsQuery,
  warm,
} from '../harness.mjs';
import { LANCE_VERSION, openLance, withoutLance } from '../lib/lance.mjs';
import {
  compactedLake,
  filterOf,
  INDEXED,
  lineitemLake,
  matchesOf,
  revenue,
  WORKLOAD,
  workloadSql,
} from '../lib/lineitem.mjs';

/** Timed rounds, fewer where even the ideal takes long. */
const ROUNDS = { needle: 31, partkey: 21, 'paper-14': 7, unselective: 5 };
const DEFAULT_ROUNDS = 11;
const STRICT_TARGETS = { needle: 50, partkey: 20, 'paper-7': 20, 'paper-13': 12 };
const NEAR_IDEAL = ['partkey', 'paper-7', 'paper-13', 'paper-14'];

const lake = await lineitemLake();
await ensureIndexes(lake, INDEXED);
const compacted = await compactedLake(lake, 1);
const lance = wantsContender('lance') && (await openLance(lake).catch(withoutLance));

/** Milliseconds that each strict query spent before DuckDB got it. */
const planning = [];
const onQuery = ({ timings }) => planning.push(timings.total - timings.execute);
const connections = {
  plain: await connectPlain(),
  ideal: await connectPlain(),
  compacted: await connectPlain(),
  'metadata-cache': await connectPlain(),
  strict: await connectWrapped({ onQuery }),
  immutable: await connectWrapped({ freshness: 'immutable' }),
};
await connections['metadata-cache'].run('SET parquet_metadata_cache = true');

async function measure(name) {
  const rounds = ROUNDS[name] ?? DEFAULT_ROUNDS;
  const filter = (round) => filterOf(name, round, lake);
  const on =
    (contender, from = () => lake.from) =>
    (round) =>
      answer(connections[contender], revenue(from(round), filter(round)));
  const selective = name !== 'unselective';

  const clauses = Array.from({ length: rounds + 1 }, (_, round) => WORKLOAD[name].indexed(round, lake));
  const matches = selective ? await matchesOf(lake, clauses) : [];
  // DuckDB refuses an empty list.
  const idealScans = matches.map(
    ({ files }) => `read_parquet(${pathList((files.length > 0 ? files : [0]).map(lake.file))})`,
  );

  warm(lake.dir);
  planning.length = 0;
  const time = await race(
    {
      plain: slow(on('plain'), selective ? 3 : rounds),
      // Its cache is filled by its first query, and lasts.
      'metadata-cache': { run: on('metadata-cache'), runs: 2, warm: results.length === 0 },
      compacted: slow(on('compacted', () => compacted.from)),
      lance: lance &&
        selective && { run: (round) => lance(filter(round)), runs: name.startsWith('paper') ? 3 : rounds },
      ideal: selective && on('ideal', (round) => idealScans[round]),
      strict: { run: on('strict'), warm: selective },
      immutable: { run: on('immutable'), warm: selective },
    },
    { rounds },
  );
  const kept = await keptFiles(connections.immutable, workloadSql(name, 1, lake));
  return { name, time, kept, planningMs: median(planning), idealFiles: matches[1]?.files.length ?? lake.files };
}

heading(
  'The workload',
  `${number(lake.files)} Parquet files, medians in milliseconds. \`strict\` and \`immutable\` are lakeskip.`,
);
const results = [];
for (const name of Object.keys(WORKLOAD).filter(wantsQuery)) results.push(await measure(name));

const COLUMNS = {
  plain: 'plain DuckDB',
  'metadata-cache': 'with `parquet_metadata_cache`',
  compacted: 'on a compacted copy',
  lance: `Lance ${LANCE_VERSION}`,
  ideal: 'ideal',
  strict: '`strict`',
  immutable: '`immutable`',
};
table(
  ['query', ...Object.values(COLUMNS)],
  results.map(({ name, time }) => [`\`${name}\``, ...Object.keys(COLUMNS).map((contender) => time[contender])]),
);
table(
  ['query', 'files: ideal', 'files: lakeskip', '`strict` gains', '`immutable` gains', '`strict` plans for'],
  results.map(({ name, time, kept, idealFiles, planningMs }) => [
    `\`${name}\``,
    idealFiles,
    kept,
    times(time.plain / time.strict),
    times(time.plain / time.immutable),
    ms(planningMs),
  ]),
);

function targetsOf({ name, time: { plain, ideal, strict, immutable, lance } }) {
  const slowest = Math.max(strict, immutable);
  return [
    name in STRICT_TARGETS &&
      atLeast(`\`${name}\`, \`strict\`, against plain DuckDB`, plain / strict, STRICT_TARGETS[name]),
    name === 'needle' && atLeast('`needle`, `immutable`, against plain DuckDB', plain / immutable, 500),
    name === 'needle' && atMost("`needle`, `immutable`, in Lance's time", immutable / lance, 1),
    NEAR_IDEAL.includes(name) && atMost(`\`${name}\`, \`immutable\`, in the ideal's time`, immutable / ideal, 2),
    name === 'unselective' &&
      atMost('`unselective`, either freshness, slower than plain DuckDB by', slowest / plain - 1, 0.05, percent),
  ].filter(Boolean);
}

/** A query may be 5% or 75 ms slower, whichever is more. */
const allowanceUsed = ({ time }) =>
  (Math.max(time.strict, time.immutable) - time.plain) / Math.max(75, 0.05 * time.plain);
targets([
  ...results.flatMap(targetsOf),
  atMost(
    'any query: worst use of the 5% or 75 ms that it may be slower',
    Math.max(0, ...results.map(allowanceUsed)),
    1,
    percent,
  ),
]);
