// What the wrapper costs where it cannot help, with the default options.
import fs from 'node:fs';
import { listValue } from '@duckdb/node-api';
import { quoteText } from '../../dist/base/quote.js';
import {
  answer,
  atMost,
  connectPlain,
  createInstance,
  createWrapped,
  heading,
  percent,
  race,
  scratchDir,
  table,
  targets,
  timed,
  wantsQuery,
} from '../harness.mjs';
import { tpchQueries, writeTpch } from '../lib/tpch.mjs';

const dir = scratchDir();
const writer = await connectPlain();
const numbered = (count, text) => Array.from({ length: count }, (_, n) => text(n));
const verdicts = [];

/**
 * Times each case on a plain and a wrapped instance. A case is `(connection, round, instance) => answer`, or
 * `{ run, statements }` if it runs several statements. Each of those may take `share` or `slackMs` longer.
 */
async function compare(cases, { setup, share, slackMs, rounds }) {
  const instances = [await createInstance(), await createWrapped({ cache: undefined })];
  const [plain, wrapped] = await Promise.all(
    instances.map(async (instance) => {
      const connection = await instance.connect();
      if (setup) await connection.run(setup);
      return (run) => (round) => run(connection, round, instance);
    }),
  );
  const rows = [];
  for (const [name, given] of Object.entries(cases).filter(([name]) => wantsQuery(name))) {
    const { run = given, statements = 1 } = given;
    const time = await race({ plain: plain(run), wrapped: wrapped(run) }, { rounds });
    const used = (time.wrapped - time.plain) / Math.max(share * time.plain, statements * slackMs);
    rows.push({ name, ...time, used });
  }
  for (const instance of instances) instance.closeSync();
  table(
    ['case', 'plain DuckDB', 'wrapped', 'allowance used'],
    rows.map(({ name, plain, wrapped, used }) => [`\`${name}\``, plain, wrapped, percent(Math.max(0, used))]),
  );
  const [worst] = rows.toSorted((a, b) => b.used - a.used);
  const allowance = `${percent(share)} or ${slackMs} ms`;
  if (worst) verdicts.push(atMost(`\`${worst.name}\`, the worst case: use of ${allowance}`, worst.used, 1, percent));
}

const sql = (text) => (connection, round) => answer(connection, typeof text === 'string' ? text : text(round));

/** Several calls, of which the last gives the answer. */
function steps(...texts) {
  const run = async (connection, round) => {
    let last;
    for (const text of texts) last = await sql(text)(connection, round);
    return last;
  };
  return { run, statements: texts.length };
}

const streamed = (text) => async (connection) => String((await connection.streamAndReadAll(text)).getRows());

const prepared = (text) => async (connection, round) => {
  const statement = await connection.prepare(text);
  statement.bind([round]);
  const rows = (await statement.runAndReadAll()).getRows();
  statement.destroySync();
  return String(rows);
};

const onNewConnection = (text) => async (_, round, instance) => {
  const connection = await instance.connect();
  const rows = await sql(text)(connection, round);
  connection.closeSync();
  return rows;
};

function after(text, run) {
  return { statements: 2, run: (connection, round) => connection.run(text).then(() => run(connection, round)) };
}

async function index(glob, columns) {
  const db = await createWrapped();
  const { ms } = await timed(() => db.indexes.create(glob, { columns }));
  db.closeSync();
  return ms;
}

async function writeLake(name, files, select) {
  fs.mkdirSync(`${dir}/${name}`);
  for (let file = 0; file < files; file++)
    await writer.run(`COPY (${select(file)}) TO ${quoteText(`${dir}/${name}/${1000 + file}.parquet`)}`);
  return `${dir}/${name}/*.parquet`;
}

async function indexedLake(name, files, select) {
  const glob = await writeLake(name, files, select);
  await index(glob, ['k']);
  return quoteText(glob);
}

async function withoutAnIndex() {
  heading('Costs: no indexed lake', 'Medians in milliseconds, in a database of 300 tables and 300 views.');
  const file = quoteText(await writeLake('unindexed', 1, () => 'SELECT range AS k FROM range(100)'));
  const setup = [
    "CREATE TABLE people AS SELECT i AS id, 'n' || i AS name, 0 AS visits FROM range(1000) t(i)",
    ...numbered(300, (n) => `CREATE TABLE t${n} (a INT); CREATE VIEW v${n} AS FROM people WHERE id > ${n}`),
    `CREATE VIEW files AS FROM ${file}`,
  ].join(';');
  const lookup = 'SELECT name FROM people WHERE id = 7';
  const create = 'CREATE OR REPLACE TABLE scratch (a INT)';
  const cases = {
    constant: sql('SELECT 42'),
    table: (connection, round) => answer(connection, 'SELECT name FROM people WHERE id = $1', [round]),
    update: sql('UPDATE people SET visits = visits + 1 WHERE id = 7'),
    view: sql((round) => `SELECT count(*) FROM v${round} WHERE id IN (${round}, 500)`),
    comment: sql((round) => `/* request ${round}: load page */ ${lookup}`),
    transaction: steps('BEGIN', lookup, 'COMMIT'),
    'after-ddl': steps(create, lookup),
    'after-a-new-view': steps('CREATE OR REPLACE VIEW latest AS FROM people', lookup),
    'after-attach': steps("ATTACH ':memory:' AS other", 'SELECT count(*) FROM people', 'DETACH other'),
    'after-set': steps("SET TimeZone = 'UTC'", lookup),
    prepared: prepared('SELECT name FROM people WHERE id = $1'),
    'prepared-after-ddl': after(create, prepared('SELECT name FROM people WHERE id = $1')),
    streamed: streamed(lookup),
    'streamed-after-ddl': after(create, streamed(lookup)),
    script: { run: sql(`${create}; INSERT INTO scratch SELECT id FROM people; ${lookup}`), statements: 3 },
    'new-connection': onNewConnection(lookup),
    'unindexed-file': sql((round) => `/* request ${round} */ FROM ${file} WHERE k IN (1, ${round})`),
    'unindexed-reader': sql((round) => `SELECT count(*) FROM read_parquet(${file}) WHERE k IN (1, ${round})`),
    'unindexed-bound-path': (connection, round) =>
      answer(connection, `FROM read_parquet($1) WHERE k IN (1, ${round})`, [file.slice(1, -1)]),
    'unindexed-view': steps(create, (round) => `FROM files WHERE k IN (1, ${round})`),
    'unindexed-after-copy': steps(`COPY t0 TO ${quoteText(`${dir}/t0.csv`)}`, `FROM ${file} WHERE k = 1`),
    'unindexed-new-connection': onNewConnection((round) => `FROM ${file} WHERE k IN (1, ${round})`),
    'long-text': sql(`SELECT length('${' '.repeat(40_000)}'), 'a;b' FROM people LIMIT 1`),
    'long-list': sql((round) => `SELECT count(*) FROM ${file} WHERE k IN (${numbered(1_000, (n) => n + round)})`),
  };
  await compare(cases, { setup, share: 0.2, slackMs: 0.5, rounds: 101 });
}

async function withAnIndex() {
  heading('Costs: indexed lakes', 'Queries that an index helps little or not at all. Medians in milliseconds.');
  const scattered = (files) => (file) => `SELECT range * ${files} + ${file} AS k FROM range(100)`;
  const tiny = await indexedLake('tiny', 3, scattered(3));
  const small = await indexedLake('small', 30, scattered(30));
  const common = await indexedLake('common', 500, (file) => `SELECT ${file % 2} AS k, range AS v FROM range(2000)`);
  await writer.run(`COPY (SELECT i // 100 AS p, i * 7919 % 50000 AS k FROM range(50000) t(i))
    TO ${quoteText(`${dir}/hive`)} (FORMAT parquet, PARTITION_BY p)`);
  await index(`${dir}/hive/*/*.parquet`, ['k']);
  const hive = quoteText(`${dir}/hive/*/*.parquet`);
  const keys = (count) => listValue(numbered(count, (n) => (n < 5 ? n : 300_000 + 2 * n)));
  const anyOf = (from, list) => (connection) => answer(connection, `FROM ${from} WHERE k = ANY($1)`, [list]);
  const chain = numbered(8, (n) => `c${n + 1} AS MATERIALIZED (SELECT a.k FROM c${n} a JOIN c${n} b ON a.k = b.k)`);
  const doubling = (from) => `WITH c0 AS MATERIALIZED (FROM ${from} WHERE k = 5), ${chain} SELECT count(*) FROM c8`;
  const cases = {
    'three-files': sql((round) => `FROM ${tiny} WHERE k IN (${round}, 200)`),
    'no-filter': sql(`SELECT sum(k) FROM ${small}`),
    'every-file-matches': sql((round) => `SELECT sum(k) FROM ${small} WHERE k > ${round}.5`),
    'join-of-all': sql(`SELECT count(*) FROM ${small} JOIN ids USING (k)`),
    'early-limit': sql((round) => `SELECT k FROM ${common} WHERE k = ${round % 2} LIMIT 10`),
    partition: sql((round) => `FROM ${hive} WHERE p = ${round}`),
    'partition-and-key': sql((round) => `FROM ${hive} WHERE p = ${round} AND k > 25000`),
    'list-of-1000': anyOf(small, keys(1_000)),
    'list-of-30000': anyOf(small, keys(30_000)),
    'doubling-ctes': sql(doubling(small)),
    'doubling-ctes-on-500': sql(doubling(hive)),
  };
  const setup = 'CREATE TABLE ids AS SELECT range AS k FROM range(3000)';
  await compare(cases, { setup, share: 0.1, slackMs: 3, rounds: 61 });
}

async function tpch() {
  heading('Costs: the shapes of TPC-H', 'Eight tables of 1 to 20 files, with their keys and dates indexed.');
  const tables = await writeTpch(writer, `${dir}/tpch`);
  for (const { glob, columns } of tables) if (columns.length > 0) await index(glob, columns);
  const setup = tables.map(({ name, glob }) => `CREATE VIEW ${name} AS FROM ${quoteText(glob)}`).join(';');
  const cases = tpchQueries(0).map((_, query) => [`q${query + 1}`, sql((round) => tpchQueries(round)[query])]);
  await compare(Object.fromEntries(cases), { setup, share: 0.1, slackMs: 3, rounds: 61 });
}

/** The same number of characters, in short values and in long ones. */
async function longValues() {
  const build = async (name, length, count) => {
    const select = (file) =>
      `SELECT repeat(md5((range + ${file * count})::VARCHAR) || 'é', ${length / 32}) AS s FROM range(${count})`;
    return index(await writeLake(name, 2, select), [{ column: 's', kind: 'substring' }]);
  };
  await build('first', 32, 1);
  const [short, long] = [await build('short', 640, 400), await build('long', 256_000, 1)];
  verdicts.push(atMost('a `substring` index on values 400 times as long, for as much text', long / short, 3));
}

await withoutAnIndex();
await withAnIndex();
await tpch();
if (wantsQuery('long-values')) await longValues();
targets(verdicts);
