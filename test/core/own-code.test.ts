// What the user's own functions, and their calls between lakeskip's steps, must not change.
import { BIGINT, BOOLEAN, DuckDBPendingResultState, DuckDBScalarFunction, DuckDBTableFunction } from '@duckdb/node-api';
import { indexedLake } from '../support/skipping.ts';

function scalar(name, compute) {
  return DuckDBScalarFunction.create({
    name,
    returnType: BOOLEAN,
    parameterTypes: [BIGINT],
    mainFunction(_, input, output) {
      for (let row = 0; row < input.rowCount; row++)
        output.setItem(row, compute(input.getColumnVector(0).getItem(row)));
      output.flush();
    },
  });
}

test('a registered function is neither looked up nor called again after a failure', async () => {
  const { connection, lake, reports } = await indexedLake();
  let calls = 0;
  connection.registerScalarFunction(scalar('allowed', (k) => k === 215n));
  connection.registerScalarFunction(
    scalar('fails', () => {
      throw new Error(`call ${++calls}`);
    }),
  );
  expect((await connection.runAndReadAll(`SELECT id FROM ${lake} WHERE allowed(k)`)).getRows()).toEqual([[43n]]);
  expect(reports.at(-1).scans[0].reason).toMatchObject({ code: 'not-deterministic', detail: 'allowed' });
  const failure = await connection.run(`SELECT fails(id) FROM ${lake} WHERE k = 215`).catch(({ message }) => message);
  expect([failure, calls]).toEqual([expect.stringContaining('call 1'), 1]);
});

test('a table function with the name of a reader runs once', async () => {
  const { connection, lake } = await indexedLake();
  const queue = [215n];
  connection.registerTableFunction(
    DuckDBTableFunction.create({
      name: 'read_queue',
      bindFunction: (info) => info.addResultColumn('n', BIGINT),
      initFunction() {},
      mainFunction(_, output) {
        const items = queue.splice(0);
        output.rowCount = items.length;
        if (items.length > 0) output.setColumnValues(0, items);
      },
    }),
  );
  const sql = `SELECT id FROM ${lake} WHERE k IN (SELECT n FROM read_queue())`;
  expect((await connection.runAndReadAll(sql)).getRows()).toEqual([[43n]]);
});

test('a sequence advances for the rows that a LIMIT drops, as it does in DuckDB', async () => {
  const { both, check, lake } = await indexedLake();
  await both('SET threads = 1; CREATE SEQUENCE ticket');
  expect((await check(`SELECT nextval('ticket'), k FROM ${lake} ORDER BY k DESC LIMIT 1`)).opened).toHaveLength(8);
});

describe("a prepared statement's start()", () => {
  test.each([
    ['bound anew', (prepared) => prepared.bindInteger(1, 250)],
    ['cleared', (prepared) => prepared.clearBindings()],
    ['destroyed', (prepared) => prepared.destroySync()],
  ])('keeps its values when the statement is %s', async (_, change) => {
    const { connection, lake } = await indexedLake();
    const prepared = await connection.prepare(`SELECT id FROM ${lake} WHERE k = $1`);
    prepared.bindInteger(1, 215);
    const pending = prepared.start();
    change(prepared);
    while (pending.runTask() !== DuckDBPendingResultState.RESULT_READY);
    expect((await pending.readAll()).getRows()).toEqual([[43n]]);
  });

  test('is reached by an interrupt', async () => {
    const { connection, lake } = await indexedLake();
    const pending = (await connection.prepare(`SELECT sum(hash(id + range)) FROM ${lake}, range(1e8::BIGINT)`)).start();
    connection.interrupt();
    await expect(pending.readAll()).rejects.toMatchObject({ message: expect.stringMatching(/interrupt/i) });
  });

  test('writes nothing after its transaction has ended', async () => {
    const { instance, connection, lake } = await indexedLake();
    await connection.run('CREATE TABLE kept(id BIGINT)');
    const prepared = await connection.prepare(`INSERT INTO kept SELECT id FROM ${lake} WHERE k = 215`);
    await connection.run('BEGIN');
    const pending = prepared.start();
    // DuckDB 2.0 refuses the ROLLBACK, and 1.5 the result.
    await connection.run('ROLLBACK').catch(() => undefined);
    await pending.readAll().catch(() => undefined);
    expect((await (await instance.connect()).runAndReadAll('FROM kept')).getRows()).toEqual([]);
  });
});
