// The body of sections/s3-runs.mjs.
import { wrap } from '../../dist/index.js';
import { answer, atMost, checkAnswer, heading, median, number, scaled, table, targets } from '../harness.mjs';
import { casesOn, eventsLake, INDEXED, QUERIES } from './events.mjs';
import { instanceAt, serveLake } from './minio.mjs';

const SEGMENTS = 120;
const FIRST_QUERIES = 3;
const NEW_KEYS = 8;

const local = await eventsLake(SEGMENTS, scaled(50_000));
const cases = await casesOn(local, NEW_KEYS);
const { lake, minio, proxy } = await serveLake(local, 'events');

/** Runs a case, and tells what it asked of the index. */
async function trafficOf(connection, { filter, expected }) {
  proxy.requests = [];
  checkAnswer(await answer(connection, `SELECT * FROM ${lake.from} WHERE ${filter}`), expected, filter);
  const requests = proxy.requests.filter(({ url }) => url.includes('_lakeskip'));
  const reads = requests.filter(({ isListing }) => !isListing);
  return {
    objects: new Set(reads.map(({ url }) => url)).size,
    requests: requests.length,
    bytes: requests.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}

async function measure(name) {
  const [first, later] = [[], []];
  let connection;
  for (const one of cases[name].slice(0, FIRST_QUERIES).reverse()) {
    connection = await wrap(await instanceAt(proxy.port)).connect();
    first.push(await trafficOf(connection, one));
  }
  // The last instance has seen only the key of round 0.
  for (const one of cases[name].slice(1)) later.push(await trafficOf(connection, one));
  if (first.some(({ objects }) => objects === 0)) throw new Error(`a first \`${name}\` did not read the index`);
  return [
    { label: `\`${name}\`, first query`, traffic: first, bound: 12 },
    { label: `\`${name}\`, a new key`, traffic: later, bound: 4 },
  ];
}

const results = [];
let status;
try {
  console.error('indexing');
  const builder = wrap(await instanceAt(minio.port), { limits: { segmentRows: lake.rows / SEGMENTS } });
  status = await builder.indexes.create(lake.glob, { columns: INDEXED });
  builder.closeSync();
  for (const name of Object.keys(QUERIES)) results.push(...(await measure(name)));
} finally {
  proxy.stop();
  await minio.stop();
}

heading(
  'Index objects fetched from S3',
  `${number(lake.rows)} events in MinIO, built as ${SEGMENTS} segments, of which merging left ${status.segments}. ` +
    'A first query runs on a new instance. Requests include the listings of the index.',
);
const all = (traffic, figure) => traffic.map((one) => one[figure]);
const most = (traffic, figure) => Math.max(...all(traffic, figure));
table(
  ['', 'objects: median', 'most', 'most requests', 'kB received: median'],
  results.map(({ label, traffic }) => [
    label,
    median(all(traffic, 'objects')),
    most(traffic, 'objects'),
    most(traffic, 'requests'),
    median(all(traffic, 'bytes')) / 1000,
  ]),
);
targets(
  results.map(({ label, traffic, bound }) => atMost(`most objects: ${label}`, most(traffic, 'objects'), bound, number)),
);
