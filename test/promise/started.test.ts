import { DuckDBPendingResultState } from '@duckdb/node-api';
import { runnerOf } from '../../connector/connection.ts';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir } from '../support/lake.ts';
import { indexedLake } from '../support/skipping.ts';
import { folderWithLake, rowsOf } from './support.ts';

let glob;
let lake;

beforeAll(async () => {
  ({ glob } = await folderWithLake());
  lake = `'${glob}'`;
});

/** Plays a story on two connections of a plain instance and of a wrapped one, and expects the same end of both. */
async function expectOfBoth(expected, story) {
  for (const isWrapped of [false, true]) {
    const instance = await createInstance();
    const db = isWrapped ? wrap(instance, { strategy: 'tightest' }) : instance;
    const [a, b] = [await db.connect(), await db.connect()];
    await a.run('CREATE TABLE t AS SELECT 5::BIGINT AS id');
    expect({ isWrapped, end: await story(a, b) }).toEqual({ isWrapped, end: expected });
  }
}

const counting = () => `SELECT k::INT, (SELECT count(*)::INT FROM t) FROM ${lake} WHERE k = 5`;
const SHIFTING_READER = 'MACRO read_parquet(p) AS TABLE SELECT k + 1 AS k, k AS was FROM parquet_scan(p)';
const shifted = () => `SELECT COLUMNS(*)::INT FROM read_parquet(${lake}) WHERE k = 5`;

describe('a prepared statement that is started and awaited at once', () => {
  /** Each gets ready, and returns the write that follows the start. */
  const WRITES = {
    run: async (other) => () => other.run('INSERT INTO t VALUES (1)'),
    async start(other) {
      const insert = await other.prepare('INSERT INTO t VALUES (1)');
      return () => insert.start().getResult();
    },
    async 'an appender'(other) {
      const appender = await other.createAppender('t');
      appender.appendBigInt(1n);
      appender.endRow();
      return () => appender.closeSync();
    },
  };

  test.each(Object.keys(WRITES))('sees no later write through %s', (name) =>
    expectOfBoth([[[5, 1]], [[5, 2]]], async (a, b) => {
      const prepared = await a.prepare(counting());
      const write = await WRITES[name](b);
      const reading = prepared.start().readAll();
      await write();
      return [(await reading).getRows(), await rowsOf(a, counting())];
    }),
  );

  test('still skips files while a write waits for it', async () => {
    const own = await indexedLake();
    const other = await own.db.connect();
    const sql = `SELECT id::INT FROM ${own.lake} WHERE k = 5`;
    const prepared = await own.connection.prepare(sql);
    const { value, opened } = await own.watch(() =>
      Promise.all([prepared.start().readAll(), other.run('CREATE TABLE t (k INTEGER)')]),
    );
    expect(value[0].getRows()).toEqual(await rowsOf(own.plain, sql));
    expect(opened).toEqual([`${own.dir}/f001.parquet`]);
  });

  test('is reached by an interrupt', () =>
    expectOfBoth([expect.stringMatching(/interrupt/i), [[5, 1]]], async (a) => {
      const prepared = await a.prepare(`SELECT sum(hash(k + range)) FROM ${lake}, range(1e8::BIGINT) WHERE k = 5`);
      const reading = prepared.start().readAll();
      a.interrupt();
      return [await reading.catch(({ message }) => message), await rowsOf(a, counting())];
    }));
});

describe.each([
  ['a connection', (connection, sql) => connection.start(sql)],
  ['a prepared statement', async (connection, sql) => (await connection.prepare(sql)).start()],
])('another connection sees a definition that was started on %s', (_, start) => {
  const afterChange = (change, query) => async (a, b) => {
    const pending = await start(a, change);
    await b.run(query);
    await pending.getResult();
    return rowsOf(b, query);
  };

  test('of a macro', () => expectOfBoth([[5, 4]], afterChange(`CREATE ${SHIFTING_READER}`, shifted())));

  test('of a table that is named like the glob', () =>
    expectOfBoth(
      [[3]],
      afterChange(
        `CREATE TABLE "${glob}" AS SELECT 5 AS k FROM range(3)`,
        `SELECT count(*)::INT FROM ${lake} WHERE k = 5`,
      ),
    ));

  test('by a COMMIT whose result nobody fetches', () =>
    expectOfBoth([[5, 4]], async (a, b) => {
      await a.run(`BEGIN; CREATE ${SHIFTING_READER}`);
      const pending = await start(a, 'COMMIT');
      await b.run(shifted());
      await pending.runAllTasks();
      return rowsOf(b, shifted());
    }));
});

test.each(["PRAGMA import_database('{dir}')", `PRAGMA "IMPORT_DATABASE"('{dir}')`, "IMPORT DATABASE '{dir}'"])(
  'a macro is noticed after %s',
  async (sql) => {
    const dir = scratchDir();
    await (await (await createInstance()).connect()).run(`CREATE ${SHIFTING_READER}; EXPORT DATABASE '${dir}'`);
    await expectOfBoth([[[5]], [[5, 4]], [[5, 4]]], async (a, b) => {
      const before = await rowsOf(a, shifted());
      await a.run(sql.replace('{dir}', dir));
      return [before, await rowsOf(a, shifted()), await rowsOf(b, shifted())];
    });
  },
);

test('a loop of tasks that never yields ends, for a statement that was started during a join', () =>
  expectOfBoth([[[5]], [[2]]], async (a) => {
    const insert = await a.prepare('INSERT INTO t VALUES (-1)');
    const join = rowsOf(a, `SELECT k::INT FROM ${lake} JOIN t ON k = id`);
    const session = runnerOf(a)?.session;
    if (session) while (!session.isIsolated) await new Promise(setImmediate);
    else await join;
    const pending = insert.start();
    for (let tasks = 0; pending.runTask() !== DuckDBPendingResultState.RESULT_READY; tasks++)
      if (tasks > 1e7) throw new Error('the loop does not end');
    await pending.getResult();
    return [await join, await rowsOf(a, 'SELECT count(*)::INT FROM t')];
  }));
