import { DuckDBPendingResultState } from '@duckdb/node-api';
import fc from 'fast-check';
import { TAGS } from '../lakes.mjs';
import { contentOf } from '../outcome.mjs';
import { command, key, keys, source } from './command.mjs';

const filter = fc.oneof(
  key.map((value) => `WHERE k = ${value}`),
  keys.map((values) => `WHERE k IN (${values})`),
  key.map((value) => `WHERE k BETWEEN ${value} AND ${value + 3}`),
  fc.constantFrom('JOIN wanted USING (k)', 'WHERE k IN (FROM wanted)'),
);
const query = { source, filter };
const sqlOf = ({ lakes }, drawn) => `SELECT k FROM '${lakes.glob(drawn.source)}' ${drawn.filter}`;

/** Reads a pending result, after running its tasks in a loop that never yields if `byTasks` is set. */
export async function finish(pending, byTasks) {
  while (byTasks && pending.runTask() === DuckDBPendingResultState.RESULT_NOT_READY);
  return contentOf(await pending.getResult());
}

export const statements = [
  command('select', query, (world, drawn) => world.run(sqlOf(world, drawn))),
  command('insert', query, (world, drawn) => world.run(`INSERT INTO kept ${sqlOf(world, drawn)}`)),
  command('want', { key }, (world, drawn) => world.run(`INSERT INTO wanted VALUES (${drawn.key})`)),
  command('delete', { table: fc.constantFrom('kept', 'wanted'), rest: fc.nat(2) }, (world, { table, rest }) =>
    world.run(`DELETE FROM ${table} WHERE k % 3 = ${rest}`),
  ),
];

export const transactions = [
  command('begin', {}, (world) => world.run('BEGIN')),
  command('end', { sql: fc.constantFrom('COMMIT', 'ROLLBACK') }, (world, { sql }) => world.run(sql)),
  command('script', { ...query, end: fc.constantFrom('COMMIT', 'ROLLBACK') }, (world, drawn) =>
    world.run(`BEGIN; INSERT INTO kept ${sqlOf(world, drawn)}; ${drawn.end}`),
  ),
  command('switchConnection', {}, (world) =>
    world.both('switch to the other connection', (side) => {
      side.current = 1 - side.current;
    }),
  ),
];

export const streams = [
  // The stream is always read in the end. On DuckDB 2.0 an abandoned one blocks its connection until it is collected.
  command('stream', { ...query, meanwhile: fc.option(fc.record(query), { freq: 2 }) }, async (world, drawn) => {
    const sql = sqlOf(world, drawn);
    const opened = await world.both(`open a stream: ${sql}`, async (side) => {
      side.stream = await side.connection.stream(sql);
    });
    if (opened.error) return;
    const other = drawn.meanwhile && (await world.run(sqlOf(world, drawn.meanwhile)));
    const read = await world.both('read the stream', (side) => contentOf(side.stream));
    world.hasLooseHandle ||= other?.value !== undefined || read.error !== undefined;
  }),
  command(
    'start',
    { ...query, method: fc.constantFrom('start', 'startStream'), byTasks: fc.boolean() },
    async (world, drawn) => {
      const sql = sqlOf(world, drawn);
      const { error } = await world.both(`${drawn.method}: ${sql}`, async ({ connection }) =>
        finish(await connection[drawn.method](sql), drawn.byTasks),
      );
      world.hasLooseHandle ||= error !== undefined;
    },
  ),
];

/** A sequence is not rolled back, so it shows how often a failing statement ran. The cast quotes a message in its error. */
export const sequences = [
  command('failAfterNextval', { source, key, isWrite: fc.boolean() }, async (world, drawn) => {
    const from = `FROM '${world.lakes.glob(drawn.source)}' WHERE k = ${drawn.key}`;
    await world.run(`${drawn.isWrite ? 'INSERT INTO kept ' : ''}SELECT nextval('counter') + message::INT ${from}`);
  }),
  command('nextval', {}, (world) => world.run("SELECT nextval('counter')")),
];

/** No index serves `tag`, so the cache starts to study such a filter in the background on its second use. */
export const learning = [
  command('recur', { source, tag: fc.constantFrom(...TAGS) }, async (world, drawn) => {
    const filter = `WHERE tag = '${drawn.tag}'`;
    const sql = sqlOf(world, { ...drawn, filter });
    world.lastFilters.add(filter);
    await world.run(sql);
    await world.run(sql);
  }),
];
