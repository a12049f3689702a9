import { BLOB, blobValue, INTEGER, LIST, listValue, STRUCT, structValue } from '@duckdb/node-api';
import fc from 'fast-check';
import { contentOf } from '../outcome.mjs';
import { command, key, source } from './command.mjs';
import { finish } from './queries.mjs';

const bytesOf = (value) => Buffer.from(String(value));

/** For each kind of parameter: a filter, and a way to make its values together with a way to change them in place. */
const PARAMETERS = {
  list: {
    filter: 'k = ANY($1)',
    type: LIST(INTEGER),
    make(first) {
      const items = [first, first + 1];
      return { values: [listValue(items)], mutate: (next) => items.splice(0, 2, next) };
    },
  },
  struct: {
    filter: "k = struct_extract($1, 'key')",
    type: STRUCT({ key: INTEGER }),
    make(first) {
      const entries = { key: first };
      return { values: [structValue(entries)], mutate: (next) => Object.assign(entries, { key: next }) };
    },
  },
  buffer: {
    filter: 'code = $1',
    type: BLOB,
    make(first) {
      const bytes = new Uint8Array(bytesOf(first));
      return { values: [blobValue(bytes)], mutate: (next) => bytes.set(bytesOf(next).subarray(0, bytes.length)) };
    },
  },
  values: {
    filter: 'k = $1',
    type: INTEGER,
    make(first) {
      const values = [first];
      return { values, mutate: (next) => values.fill(next) };
    },
  },
};

const statement = { source, kind: fc.constantFrom(...Object.keys(PARAMETERS)), isWrite: fc.boolean() };
const execution = {
  first: key,
  next: key,
  mutate: fc.constantFrom('never', 'after binding', 'after the call'),
  method: fc.constantFrom('run', 'stream', 'start'),
};

const sqlOf = ({ lakes }, { source, kind, isWrite }) =>
  `${isWrite ? 'INSERT INTO kept ' : ''}SELECT k FROM '${lakes.glob(source)}' WHERE ${PARAMETERS[kind].filter}`;

async function execute(world, position, { first, next, mutate: when, method }) {
  const text = `statement ${position}: bind ${first}, ${method}, change the value to ${next} ${when}`;
  const { error } = await world.both(text, async ({ statements }) => {
    const { make, type } = PARAMETERS[statements[position].kind];
    const { values, mutate } = make(first);
    statements[position].bind(values, [type]);
    if (when === 'after binding') mutate(next);
    const called = statements[position][method]();
    if (when === 'after the call') mutate(next);
    return method === 'start' ? finish(called, false) : contentOf(await called);
  });
  world.hasLooseHandle ||= method !== 'run' && error !== undefined;
}

export const bindings = [
  command('prepare', { ...statement, ...execution }, async (world, drawn) => {
    const [sql, position] = [sqlOf(world, drawn), world.plain.statements.length];
    const { error } = await world.both(`prepare statement ${position}: ${sql}`, async ({ connection, statements }) => {
      statements.push(Object.assign(await connection.prepare(sql), { kind: drawn.kind }));
    });
    if (!error) await execute(world, position, drawn);
  }),
  command(
    'executeAgain',
    { position: fc.nat(9), ...execution },
    (world, drawn) => execute(world, drawn.position % world.plain.statements.length, drawn),
    (world) => world.plain.statements.length > 0,
  ),
  command('runWithValues', { ...statement, first: key, next: fc.option(key) }, (world, drawn) => {
    const sql = sqlOf(world, drawn);
    const change = drawn.next === null ? '' : `, changed to ${drawn.next} after the call`;
    return world.both(`${sql} with ${drawn.first}${change}`, async ({ connection }) => {
      const { make, type } = PARAMETERS[drawn.kind];
      const { values, mutate } = make(drawn.first);
      const called = connection.run(sql, values, [type]);
      if (drawn.next !== null) mutate(drawn.next);
      return contentOf(await called);
    });
  }),
];
