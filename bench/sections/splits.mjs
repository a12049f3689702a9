import fs from 'node:fs';
import path from 'node:path';
import { quoteText } from '../../dist/base/quote.js';
import {
  answer,
  atLeast,
  cached,
  checkAnswer,
  connectPlain,
  createWrapped,
  draw,
  heading,
  inFreshProcess,
  megabytes,
  ms,
  race,
  scaled,
  scratchDir,
  seconds,
  slow,
  table,
  targets,
  timed,
  times,
  wantsQuery,
} from '../harness.mjs';

/** Each gives a file of about 2 GB. */
const ROWS = { csv: scaled(16_000_000), jsonl: scaled(9_600_000) };
const APPENDED_SHARE = 0.01;

const plain = await connectPlain();
const keyOf = (row) => `md5(CAST(${row} AS VARCHAR))`;
const write = (from, to, file, options = '') =>
  plain.run(
    `COPY (SELECT ${keyOf('i')} AS request_id, TIMESTAMP '2024-01-01' + to_seconds(i) AS logged_at,
       ${draw(1, 1, 1_000_000)} AS user_id, ${draw(2, 100, 99_999)} / 100 AS amount,
       '/shop/items/' || ${draw(3, 1, 50_000)} AS page,
       ['served from the cache of the edge', 'slow, and tried again by the client', 'sent "as is" to the origin server'][${draw(4, 1, 3)}] AS message
     FROM range(${from}, ${to}) t(i)) TO ${quoteText(file)} ${options}`,
  );

/** The cached file is copied, since this appends to it. */
async function measure(format) {
  const [rows, name] = [ROWS[format], `requests.${format}`];
  const original = await cached(`requests-${format}-${rows}`, (draft) => write(0, rows, path.join(draft, name)));
  const dir = scratchDir();
  const file = path.join(dir, name);
  fs.copyFileSync(path.join(original, name), file);
  const bytes = fs.statSync(file).size;
  const build = await inFreshProcess('build', { glob: file, columns: [{ column: 'request_id', kind: 'hash' }] });

  const db = await createWrapped({ cache: true });
  const wrapped = await db.connect();
  const keyAt = async (row) => answer(plain, `SELECT ${keyOf(row)}`);
  const sqlFor = (key) => `FROM ${quoteText(file)} WHERE request_id = '${key}'`;
  const keys = [];
  for (let round = 0; round < 16; round++) keys.push(await keyAt(Math.floor(((round + 0.5) * rows) / 16)));
  const lookUp = (connection) => (round) => answer(connection, sqlFor(keys[round]));
  const time = await race({ plain: slow(lookUp(plain), 2), lakeskip: lookUp(wrapped) });
  const { read } = (await wrapped.explain(sqlFor(keys[0]))).scans[0];

  const tail = path.join(scratchDir(), name);
  await write(rows, rows * (1 + APPENDED_SHARE), tail, format === 'csv' ? '(HEADER false)' : '');
  fs.appendFileSync(file, fs.readFileSync(tail));
  const both = `${sqlFor(keys[3])} OR request_id = '${await keyAt(rows + 1)}'`;
  const expected = await answer(plain, both);
  const ask = async (when) => {
    const asked = await timed(() => answer(wrapped, both));
    checkAnswer(asked.value, expected, when);
    return asked.ms;
  };
  const [first, later] = [await ask('after the append'), await ask('once more')];
  const refresh = await timed(() => db.indexes.refresh(file));
  await ask('after the refresh');
  wrapped.closeSync();
  db.closeSync();
  fs.rmSync(dir, { recursive: true });
  return { format, bytes, build, time, read, first, later, refresh };
}

heading('Splits', 'One key in a single large text file, with a `hash` index and the default options.');
const results = [];
for (const format of Object.keys(ROWS).filter(wantsQuery)) results.push(await measure(format));

table(
  ['format', 'file', 'plain DuckDB', 'lakeskip', 'faster by', 'read'],
  results.map(({ format, bytes, time, read }) => [
    ...[format, megabytes(bytes), ms(time.plain), ms(time.lakeskip)],
    ...[times(time.plain / time.lakeskip), megabytes(read?.bytes)],
  ]),
);
table(
  ['format', 'build', 'peak memory', 'index', 'first query after 1% is appended', 'second query', 'refresh'],
  results.map(({ format, build, first, later, refresh }) => [
    ...[format, seconds(build.ms), megabytes(build.peakBytes), megabytes(build.status.indexBytes)],
    ...[ms(first), ms(later), seconds(refresh.ms)],
  ]),
);
targets(
  results.map(({ format, time }) =>
    atLeast(`one key in ${format}, against plain DuckDB`, time.plain / time.lakeskip, 100),
  ),
);
