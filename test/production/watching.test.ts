import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import fs from 'node:fs';
import { wrap } from '../../index.ts';
import { createInstance } from '../support/lake.ts';
import { indexedLake } from '../support/skipping.ts';

/** The messages that a channel carries during some work. */
async function messagesOf(name, work) {
  const messages = [];
  const listener = (message) => messages.push(message);
  subscribe(name, listener);
  await work(messages).finally(() => unsubscribe(name, listener));
  return messages;
}

const sizeOf = (dir, names) => names.reduce((sum, name) => sum + fs.statSync(`${dir}/${name}`).size, 0);

describe('stats', () => {
  test.each(['parquet', 'csv'])(
    'count the statements, and the %s files and bytes that were not opened',
    async (format) => {
      const { db, check, lake, dir } = await indexedLake({ format });
      const before = db.stats();
      const all = fs.readdirSync(dir).filter((name) => name.endsWith(format));
      const { opened } = await check(`FROM ${lake} WHERE k IN (5, 10)`);
      await check(`FROM ${lake}`);
      await check('SELECT 1');
      await (await db.connect()).run('SELECT 2');
      await (await db.connect()).explain(`FROM ${lake} WHERE k = 5`);
      expect(opened.length).toBeLessThan(4);
      expect(db.stats()).toEqual({
        statements: 4,
        narrowedStatements: 1,
        refusedStatements: 0,
        totalFiles: 16,
        skippedFiles: 8 - opened.length,
        skippedBytes: sizeOf(dir, all) - sizeOf(dir, opened),
        reasons: { 'no-filter': 1, 'no-lake': 2 },
        caches: expect.anything(),
      });
      expect(before).toMatchObject({ statements: 0, reasons: {} });
    },
  );

  test('give the sizes of the caches, which share the option `memory`', async () => {
    const { glob } = await indexedLake();
    const db = wrap(await createInstance(), { memory: 6e6, strategy: 'tightest' });
    expect(db.stats().caches).toEqual({
      lookups: { entries: 0, bytes: 0, maxBytes: 5e6 },
      coverage: { entries: 0, bytes: 0, maxBytes: 1e6 },
    });
    await (await db.connect()).run(`FROM '${glob}' WHERE k = 5`);
    const { entries, bytes } = db.stats().caches.lookups;
    expect(entries).toBeGreaterThan(2);
    expect(bytes).toBeGreaterThan(1000);
  });
});

describe('diagnostics channels', () => {
  test('carry the report of each statement that ran', async () => {
    const { connection, lake, reports } = await indexedLake();
    const messages = await messagesOf('lakeskip:query', async () => {
      await connection.run(`SELECT 1; FROM ${lake} WHERE k = 5`);
      await connection.explain(`FROM ${lake}`);
    });
    expect(messages).toEqual(reports);
    expect(messages.map(({ scans }) => scans[0]?.keptFiles)).toEqual([undefined, 1]);
  });

  test('carry the outcome of each call of upkeep, and of each round of a watcher', async () => {
    const { db, glob, dir } = await indexedLake();
    const results = [];
    const messages = await messagesOf('lakeskip:upkeep', async () => {
      results.push(await db.indexes.create(glob, { columns: ['id'] }));
      for (const action of ['refresh', 'status', 'vacuum']) results.push(await db.indexes[action](glob));
      await new Promise((resolve) => {
        const watcher = db.indexes.watch(glob, { onStatus: (status) => resolve(watcher.stop(results.push(status))) });
      });
      results.push(await db.indexes.drop(glob));
      await expect(db.indexes.create(`${dir}/none/*.csv`)).rejects.toThrow();
    });
    const actions = ['create', 'refresh', 'status', 'vacuum', 'watch', 'drop'];
    const durationMs = expect.any(Number);
    expect(messages).toEqual([
      ...actions.map((action, place) => ({ action, source: glob, durationMs, result: results[place] })),
      {
        action: 'create',
        source: `${dir}/none/*.csv`,
        durationMs,
        error: expect.objectContaining({ code: 'bad-input' }),
      },
    ]);
  });
});

describe('process warnings', () => {
  let emitted;
  beforeEach(() => {
    emitted = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  });
  afterEach(() => emitted.mockRestore());
  const codes = () => emitted.mock.calls.map(([, options]) => options.code);

  test('tell of each damaged index once, whichever of its files are damaged', async () => {
    for (const [place, ending] of ['.lsk-part', '.lsk-root', '.lsk-segment'].entries()) {
      const { check, lake, dir } = await indexedLake();
      const files = fs.readdirSync(dir, { recursive: true }).filter((file) => file.endsWith(ending));
      for (const file of files) fs.writeFileSync(`${dir}/${file}`, 'damage');
      for (const filter of ['k = 5', 'k = 10', 'v = 7'])
        expect((await check(`FROM ${lake} WHERE ${filter}`)).opened).toHaveLength(8);
      expect(codes()).toEqual(Array(place + 1).fill('LAKESKIP_DAMAGED_INDEX'));
      expect(emitted.mock.lastCall[0]).toContain(dir);
    }
  });

  test('tell of no query that is merely hard to help', async () => {
    const { check, lake } = await indexedLake();
    for (const filter of ['true', 'id = 3', 'k + v > 3', 'k = 5']) await check(`FROM ${lake} WHERE ${filter}`);
    expect(codes()).toEqual([]);
  });
});
