// The body of sections/s3.mjs, which starts it with MinIO and httpfs at hand.
import { version } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import {
  answer,
  atLeast,
  atMost,
  heading,
  median,
  ms,
  number,
  race,
  scaled,
  seconds,
  slow,
  table,
  targets,
  timed,
} from '../harness.mjs';
import { lineitemLake, workloadSql } from './lineitem.mjs';
import { instanceAt, serveLake } from './minio.mjs';

const DELAY_MS = 20;

const local = await lineitemLake({ files: scaled(2000) });
const { lake, minio, proxy } = await serveLake(local, 'lineitem');
const { glob } = lake;

console.error('indexing');
const builder = wrap(await instanceAt(minio.port));
const build = await timed(() => builder.indexes.create(glob, { columns: [{ column: 'request_id', kind: 'hash' }] }));
builder.closeSync();

proxy.delayMs = DELAY_MS;
const traffic = {};
/** Runs `needle` on the connection that `connect` gives, and notes what the proxy saw of the timed rounds. */
const needle = (name, connect) => async (round) => {
  proxy.requests = [];
  const value = await answer(connect(), workloadSql('needle', round, lake));
  const listings = proxy.requests.filter(({ isListing, url }) => isListing && !url.includes('_lakeskip')).length;
  const bytes = proxy.requests.reduce((sum, request) => sum + request.bytes, 0);
  traffic[name] ??= [];
  if (round > 0) traffic[name].push({ listings, others: proxy.requests.length - listings, bytes });
  return value;
};
const connectTo = async (options) => {
  const instance = await instanceAt(proxy.port);
  return (options ? wrap(instance, { cache: false, ...options }) : instance).connect();
};
const kept = async (name, options) => {
  const connection = await connectTo(options);
  return needle(name, () => connection);
};
const fresh = async (name, runs, options) => {
  const connections = await Promise.all(Array.from({ length: runs }, () => connectTo(options)));
  return slow(
    needle(name, () => connections.pop()),
    runs,
  );
};

const LABELS = {
  plain: 'plain DuckDB, first query',
  cached: 'plain DuckDB, later queries',
  first: '`strict`, first query',
  strict: '`strict`, later queries',
  aged: '`maxAgeMs`, later queries',
};
const time = await race(
  {
    plain: await fresh('plain', 1),
    cached: { run: await kept('cached'), runs: 1 },
    first: await fresh('first', 5, {}),
    strict: await kept('strict', {}),
    aged: await kept('aged', { freshness: { maxAgeMs: 3_600_000 } }),
  },
  { rounds: 9 },
);
proxy.stop();
await minio.stop();

heading(
  'S3',
  `\`needle\` on ${number(lake.files)} objects in MinIO, with ${DELAY_MS} ms added to each request, on DuckDB ${version()}. ` +
    `A first query runs on a new instance. Later ones have DuckDB's file cache, which here holds the whole lake for plain DuckDB. Indexing took ${seconds(build.ms)} without the delay.`,
);
const all = (name, figure) => traffic[name]?.map((run) => run[figure]) ?? [];
table(
  ['', 'time', 'listing requests', 'other requests', 'kB received'],
  Object.keys(time).map((name) => [
    LABELS[name],
    ms(time[name]),
    median(all(name, 'listings')),
    median(all(name, 'others')),
    median(all(name, 'bytes')) / 1000,
  ]),
);
const others = [...all('first', 'others'), ...all('strict', 'others')];
targets([
  atLeast('first `needle`, against the first of plain DuckDB', time.plain / time.first, 50),
  atMost('most requests beyond the listing', others.length > 0 ? Math.max(...others) : undefined, 10, number),
]);
