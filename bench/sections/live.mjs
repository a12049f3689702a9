import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { quoteText } from '../../dist/base/quote.js';
import {
  answer,
  atLeast,
  atMost,
  checkAnswer,
  createWrapped,
  heading,
  inFreshProcess,
  median,
  megabytes,
  ms,
  number,
  percent,
  scaled,
  scratchDir,
  table,
  targets,
  timed,
} from '../harness.mjs';
import { pick } from '../lib/lineitem.mjs';

const FILES = scaled(2000);
const LINES = 500;
const SECONDS = scaled(300, 12);
const STRETCHES = scaled(10, 2);
const LOOKUPS_PER_SECOND = 5;
const NEW_KEY_EVERY = scaled(45, 5);
const FEW_FILES = 6;
/** DuckDB 2.0 reserves 32 MiB for each file that it samples, and fails at its limit, although it touches little of that. */
const PLAIN_SETTINGS = { memory_limit: '200GB' };

const dir = scratchDir();
const source = `read_json(${quoteText(path.join(dir, '*.json.gz'))}, union_by_name = true)`;
const fileAt = (file) => path.join(dir, `events-${String(file).padStart(6, '0')}.json.gz`);
const requestId = (file, line) => createHash('md5').update(`${file} ${line}`).digest('hex');

/** A quarter of the first files has no added key, the next has one, and so on. Later, keys are added more often. */
function addedKeys(file) {
  const count = file < FILES ? Math.floor((4 * file) / FILES) : 3 + Math.floor((file - FILES) / NEW_KEY_EVERY);
  return Array.from({ length: count }, (_, key) => `added_${key}`);
}

/** As a log shipper does, it writes under another name and then renames. */
function write(file) {
  const lines = Array.from({ length: LINES }, (_, line) => {
    const id = requestId(file, line);
    const draw = (place, bound) => Number.parseInt(id.slice(4 * place, 4 * place + 4), 16) % bound;
    return JSON.stringify({
      time: new Date(1.7e12 + 1000 * file + line).toISOString(),
      request_id: id,
      ip: `10.${draw(0, 32)}.${draw(1, 256)}.${draw(2, 256)}`,
      path: `/api/orders/${draw(3, 65_536)}`,
      status: [200, 200, 200, 404, 500][draw(4, 5)],
      took_ms: draw(5, 2000),
      ...Object.fromEntries(addedKeys(file).map((key) => [key, `v${draw(6, 20)}`])),
    });
  });
  fs.writeFileSync(path.join(dir, 'draft'), gzipSync(`${lines.join('\n')}\n`));
  fs.renameSync(path.join(dir, 'draft'), fileAt(file));
}

/** All that the index's folder holds, garbage included. The watcher may remove a file or a folder meanwhile. */
function storedBytes(folder = path.join(dir, '_lakeskip')) {
  const stats = fs.statSync(folder, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  try {
    return fs.readdirSync(folder).reduce((sum, name) => sum + storedBytes(path.join(folder, name)), 0);
  } catch (error) {
    if (error.code === 'ENOENT') return 0;
    throw error;
  }
}

heading(
  'A live lake',
  `For ${SECONDS} seconds, a lake of ${number(FILES)} gzipped JSON Lines files gains a file and loses its oldest each second.`,
);
for (let file = 0; file < FILES; file++) write(file);
const columns = [{ column: 'request_id', kind: 'hash' }];
const { status: built } = await inFreshProcess('build', { glob: source, columns });

const db = await createWrapped({ cache: true });
const connection = await db.connect();
const log = await db.connect();
await log.run("CALL enable_logging('FileSystem', storage = 'memory')");

/** It counts the data files that DuckDB opened meanwhile, which includes any that the watcher did. */
async function lookUp(oldest, round) {
  const id = requestId(oldest + pick(`file ${round}`, FILES), pick(`line ${round}`, LINES));
  const sql = `FROM ${source} WHERE request_id = '${id}'`;
  await log.run('CALL truncate_duckdb_logs()');
  const { ms: took, value } = await timed(() => answer(connection, sql));
  checkAnswer(
    value.split('\n').map((row) => row.includes(id)),
    [true],
    `the one row of ${id}`,
  );
  const opens = "duckdb_logs_parsed('FileSystem') WHERE op = 'OPEN' AND path LIKE '%.json.gz'";
  return { sql, value, took, opened: Number(await answer(log, `SELECT count(DISTINCT path) FROM ${opens}`)) };
}

const failures = [];
const watcher = db.indexes.watch(source, { intervalMs: 500, onError: (error) => failures.push(error.message) });
const stretches = [];
for (let stretch = 0, second = 0; stretch < STRETCHES; stretch++) {
  const lookups = [];
  for (; second < ((stretch + 1) * SECONDS) / STRETCHES; second++) {
    const start = performance.now();
    write(FILES + second);
    fs.rmSync(fileAt(second));
    for (let step = 1; step <= LOOKUPS_PER_SECOND; step++) {
      lookups.push(await lookUp(second + 1, second * LOOKUPS_PER_SECOND + step));
      const elapsed = performance.now() - start;
      // Slow lookups are fewer, and do not stretch the second further than they must.
      if (elapsed > 1000) break;
      await sleep(Math.max(0, (1000 * step) / LOOKUPS_PER_SECOND - elapsed));
    }
  }
  // The lake stands still for plain DuckDB, which has its own process so that its memory does not count.
  const { sql, value } = lookups.at(-1);
  const plain = await inFreshProcess('firstQuery', { sql, settings: PLAIN_SETTINGS });
  checkAnswer(value, plain.value, `after ${second} seconds, against plain DuckDB`);
  globalThis.gc?.();
  stretches.push({
    second,
    took: lookups.map(({ took }) => took),
    opened: lookups.map(({ opened }) => opened),
    plainMs: plain.ms,
    indexBytes: storedBytes(),
    ...process.memoryUsage(),
  });
}
await watcher.stop();

const shareOfFew = (opened) => opened.filter((files) => files <= FEW_FILES).length / opened.length;
table(
  [
    ...['seconds', 'lookups', `opening at most ${FEW_FILES} files`, 'most opened', 'median', 'plain DuckDB'],
    ...["index's folder", 'JavaScript heap', 'resident memory'],
  ],
  stretches.map(({ second, took, opened, plainMs, indexBytes, heapUsed, rss }) => [
    ...[second, took.length, percent(shareOfFew(opened)), Math.max(...opened), ms(median(took)), ms(plainMs)],
    ...[indexBytes, heapUsed, rss].map(megabytes),
  ]),
);
console.log(`The index began with ${megabytes(built.indexBytes)}. Failed rounds of the watcher: ${failures.length}.\n`);
for (const message of new Set(failures)) console.error(message);

const all = (figure) => stretches.flatMap((stretch) => stretch[figure]);
// Bounded caches fill at first, so growth is judged on the second half.
const growth = (figure) => stretches.at(-1)[figure] / stretches[STRETCHES / 2 - 1][figure] - 1;
targets([
  atLeast(`lookups that open at most ${FEW_FILES} files`, shareOfFew(all('opened')), 0.95, percent),
  atLeast('median lookup, against plain DuckDB', median(all('plainMs')) / median(all('took')), 30),
  atMost("growth of the index's folder in the second half", growth('indexBytes'), 0.05, percent),
  atMost('growth of the heap in the second half', growth('heapUsed'), 0.05, percent),
  atMost('growth of resident memory in the second half', growth('rss'), 0.05, percent),
]);
