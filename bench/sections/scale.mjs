import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { quoteText } from '../../dist/base/quote.js';
import {
  answer,
  atMost,
  checkAnswer,
  connectPlain,
  connectWrapped,
  generatedLake,
  heading,
  inFreshProcess,
  median,
  megabytes,
  ms,
  number,
  percent,
  race,
  scaled,
  scratchDir,
  seconds,
  table,
  targets,
  timed,
} from '../harness.mjs';
import { pick, requestId } from '../lib/lineitem.mjs';

const GROWTH = 10;
const FILES_PER_FOLDER = 100;
const NEW_FILES = 9;
const columns = [{ column: 'request_id', kind: 'hash' }];
const select = (numbers) => `SELECT i AS id, md5(i::VARCHAR) AS request_id FROM ${numbers}`;

/** The cached lake gains files for a while, and an interrupted run may have left them. */
function removeNewFiles(folder) {
  for (const name of fs.readdirSync(folder)) if (name.includes('-new-')) fs.rmSync(path.join(folder, name));
}

heading('Many small files', 'Files of 30 rows, with a `hash` index. Memory is the peak of a new process.');
const sizes = [];
for (const files of [scaled(10_000), GROWTH * scaled(10_000)]) {
  const lake = await generatedLake('small', { files, rowsPerFile: 30, select });
  removeNewFiles(lake.dir);
  const indexDir = scratchDir();
  const sql = (round) => `SELECT id FROM ${lake.from} WHERE request_id = '${requestId(round, lake)}'`;
  const build = await inFreshProcess('build', { glob: lake.glob, indexDir, columns });
  const first = await inFreshProcess('firstQuery', { sql: sql(0), wrapOptions: { indexDir } });
  sizes.push({ lake, indexDir, sql, build, first });
}

// Plain DuckDB is not needed for the answer: a needle is the md5 of its row's id.
const contenders = {};
for (const { lake, indexDir, sql } of sizes) {
  for (const freshness of ['strict', 'immutable']) {
    const connection = await connectWrapped({ indexDir, freshness });
    const run = async (round) =>
      checkAnswer(await answer(connection, sql(round)), String(pick(round, lake.rows)), freshness);
    contenders[`${freshness}-${lake.files}`] = { run, runs: freshness === 'strict' ? 5 : 31 };
  }
}
const time = await race(contenders, { rounds: 31 });

const FIGURES = [
  ['build time', ({ build }) => build.ms, seconds, GROWTH],
  ['build memory', ({ build }) => build.peakBytes, megabytes, GROWTH],
  ['first `needle`', ({ first }) => first.ms, ms, GROWTH],
  ['query memory', ({ first }) => first.peakBytes, megabytes, GROWTH],
  ['`needle`, `strict`', ({ lake }) => time[`strict-${lake.files}`], ms, GROWTH],
  ['`needle`, `immutable`', ({ lake }) => time[`immutable-${lake.files}`], ms, 2],
];
table(
  ['files', ...FIGURES.map(([name]) => name)],
  sizes.map((size) => [size.lake.files, ...FIGURES.map(([, figure, format]) => format(figure(size)))]),
);
targets(
  FIGURES.map(([name, figure, , bound]) =>
    atMost(`${name}: growth with ${GROWTH}× the files`, figure(sizes[1]) / figure(sizes[0]), bound),
  ),
);

/** Adds files beside one in the middle of a lake, and after each looks up its row: at once, and when nothing is new. */
async function afterNewFiles(glob, neighbour, indexDir) {
  const plain = await connectPlain();
  const contenders = [];
  for (const freshness of ['immutable', 'strict']) {
    contenders.push({ connection: await connectWrapped({ indexDir, freshness }), first: [], again: [] });
  }
  const sql = (id) => `SELECT id FROM ${quoteText(glob)} WHERE request_id = md5('${id}')`;
  for (const { connection } of contenders) await answer(connection, sql(0));
  for (let id = -1; id >= -NEW_FILES; id--) {
    const file = neighbour.replace(/\.parquet$/, `-new${id}.parquet`);
    await plain.run(`COPY (${select(`range(${id}, ${id + 1}) t(i)`)}) TO ${quoteText(file)}`);
    await sleep(100);
    for (const { connection, first, again } of contenders) {
      for (const times of [first, again]) {
        const lookup = await timed(() => answer(connection, sql(id)));
        checkAnswer(lookup.value, String(id), `the new file ${file}`);
        times.push(lookup.ms);
      }
    }
  }
  removeNewFiles(path.dirname(neighbour));
  const [immutable, strict] = contenders;
  return { immutable: median(immutable.first), strict: median(strict.first), unchanged: median(strict.again) };
}

const { lake: flat, indexDir } = sizes[1];
const copy = scratchDir();
const copyOf = (file) => path.join(copy, `day=${Math.floor(file / FILES_PER_FOLDER)}`, path.basename(flat.file(file)));
for (let file = 0; file < flat.files; file++) {
  if (file % FILES_PER_FOLDER === 0) fs.mkdirSync(path.dirname(copyOf(file)));
  fs.copyFileSync(flat.file(file), copyOf(file));
}
const partitioned = path.join(copy, '*', '*.parquet');
await inFreshProcess('build', { glob: partitioned, indexDir, columns });
const layouts = [
  ['one folder', await afterNewFiles(flat.glob, flat.file(flat.files / 2), indexDir)],
  [
    `${number(flat.files / FILES_PER_FOLDER)} folders`,
    await afterNewFiles(partitioned, copyOf(flat.files / 2), indexDir),
  ],
];
table(
  [`${number(flat.files)} files in`, 'after one new file, `immutable`', '`strict`', '`strict`, with nothing new'],
  layouts.map(([name, { immutable, strict, unchanged }]) => [name, ...[immutable, strict, unchanged].map(ms)]),
);
targets(
  layouts.map(([name, { immutable, unchanged }]) =>
    atMost(`\`immutable\` after one new file in ${name}, of a \`strict\` lookup`, immutable / unchanged, 0.2, percent),
  ),
);
