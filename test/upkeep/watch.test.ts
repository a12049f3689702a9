import { EventEmitter, getEventListeners, once } from 'node:events';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { wrap } from '../../index.ts';
import { folderWithLake, openFile } from '../promise/support.ts';
import { scratchDir } from '../support/lake.ts';
import { expectSound, liveLake } from './support.ts';

const watchers = [];

afterEach(async () => {
  await Promise.all(watchers.splice(0).map((watcher) => watcher.stop()));
  jest.restoreAllMocks();
});

/** A watcher whose callbacks a test can wait for. */
function watching(indexes, source, options = {}) {
  const events = new EventEmitter();
  const seen = { calls: 0 };
  const emit = (name) => (value) => {
    seen.calls++;
    events.emit(name, value);
  };
  const watcher = indexes.watch(source, {
    intervalMs: 5,
    onStatus: emit('status'),
    onError: emit('fault'),
    ...options,
  });
  watchers.push(watcher);
  const until = async (name, test = () => true) => {
    for (;;) {
      const [value] = await once(events, name);
      if (test(value)) return value;
    }
  };
  return { watcher, until, seen };
}

async function indexedLake() {
  const lake = await liveLake();
  await lake.indexes.create(lake.glob, { columns: ['id'] });
  /** Adds a file by a rename, so that no round sees half of it. */
  const add = async (number) => {
    await lake.put(number, number, `${lake.dir}/draft`);
    fs.renameSync(`${lake.dir}/draft`, lake.file(number));
  };
  return { ...lake, add };
}

const covers = (files) => (status) => status.totalFiles === files && status.staleFiles === 0;

test('a watcher indexes what arrives, repairs damage after idle rounds, and leaves no garbage', async () => {
  const lake = await indexedLake();
  const { watcher, until, seen } = watching(lake.indexes, lake.glob);
  for (const number of [6, 7]) {
    await lake.add(number);
    expect(await until('status', covers(number + 1))).toMatchObject({ garbageBytes: 0, advice: [] });
  }
  await until('status');
  const [part] = lake.indexFiles('part');
  fs.writeFileSync(part, 'junk');
  await until('status', () => !fs.existsSync(part));
  await watcher.stop();
  expect(await lake.indexes.status(lake.glob)).toMatchObject({ garbageBytes: 0, warnings: [] });
  expect((await lake.query('id = 507')).files).toEqual([7]);
  await expectSound(lake);

  const { calls } = seen;
  await sleep(30);
  expect(seen.calls).toBe(calls);
});

test('an idle round opens no file, and notices one that is overwritten', async () => {
  const lake = await indexedLake();
  const { until } = watching(lake.indexes, lake.glob);
  await until('status');
  const reads = [jest.spyOn(fs, 'openSync'), jest.spyOn(fs.promises, 'readFile')];
  expect(await lake.opensOf(() => until('status').then(() => until('status')))).toEqual([]);
  for (const read of reads) expect(read).not.toHaveBeenCalled();

  const before = lake.indexFiles('segment');
  await lake.put(2, 50);
  await until('status', (status) => covers(6)(status) && !before.includes(lake.indexFiles('segment').at(-1)));
  expect((await lake.query('id = 550')).files).toEqual([2]);
});

test('a watcher outlives a missing index and a bad file', async () => {
  const lake = await liveLake();
  const { until } = watching(lake.indexes, lake.glob);
  expect(await until('fault')).toMatchObject({ code: 'bad-input', message: expect.stringContaining('has no index') });
  await lake.indexes.create(lake.glob, { columns: ['id'] });
  fs.writeFileSync(lake.file(6), 'not yet Parquet');
  expect((await until('fault', ({ code }) => code === 'unreadable-data')).message).toContain('f06.parquet');
  await lake.put(6);
  await until('status', covers(7));
});

test('callbacks that fail become warnings, and one may stop its watcher', async () => {
  const lake = await indexedLake();
  await lake.add(6);
  const warnings = jest.spyOn(process, 'emitWarning').mockImplementation(() => undefined);
  const statuses = [];
  await new Promise((resolve) => {
    const watcher = lake.indexes.watch(lake.glob, {
      intervalMs: 0,
      onProgress() {
        throw new Error('one');
      },
      async onStatus(status) {
        if (statuses.push(status) < 3) throw new Error('two');
        resolve(await watcher.stop());
      },
    });
  });
  expect(statuses.map(covers(7))).toEqual([true, true, true]);
  expect(new Set(warnings.mock.calls.flat())).toEqual(
    new Set(['lakeskip: onProgress failed: one', 'lakeskip: onStatus failed: two']),
  );
});

test('without onError, a lasting failure is one warning', async () => {
  const lake = await liveLake(1);
  const warnings = jest.spyOn(process, 'emitWarning').mockImplementation(() => undefined);
  watching(lake.indexes, lake.glob, { onError: undefined, intervalMs: 0 });
  while (warnings.mock.calls.length === 0) await sleep(5);
  await sleep(100);
  expect(warnings.mock.calls).toEqual([[expect.stringContaining('has no index')]]);
});

test('a signal stops a watcher, which leaves no listener on it', async () => {
  const lake = await indexedLake();
  const controller = new AbortController();
  const stopped = watching(lake.indexes, lake.glob, { signal: controller.signal });
  await stopped.until('status');
  await stopped.watcher.stop();
  expect(getEventListeners(controller.signal, 'abort')).toEqual([]);

  const { until, seen } = watching(lake.indexes, lake.glob, { signal: controller.signal });
  await until('status');
  controller.abort();
  await sleep(50);
  expect(seen.calls).toBe(1);
});

test('bad input is refused at once', async () => {
  const db = wrap(await openFile(':memory:'));
  expect(() => db.indexes.watch('')).toThrow(/a source must be/);
  expect(() => db.indexes.watch('lake', { intervalMs: -1 })).toThrow(/bad option intervalMs/);
  expect(() => db.indexes.watch('lake', { onStatus: 1 })).toThrow(/bad option onStatus/);
  db.closeSync();
  expect(() => db.indexes.watch('lake')).toThrow(/closed/);
});

describe('beside a database file', () => {
  let lake;
  beforeAll(async () => {
    lake = await folderWithLake();
  });

  test.each(['wrapped', 'given'])('closing the %s instance releases the file, and ends the watcher', async (which) => {
    for (const pause of [0, 2, 5, 11]) {
      const file = `${scratchDir()}/main.db`;
      const given = await openFile(file);
      const db = wrap(given);
      const connection = await db.connect();
      await connection.run('CREATE TABLE t AS SELECT 1 AS k');
      const { until, seen } = watching(db.indexes, lake.glob, { intervalMs: 0 });
      await until('status');
      fs.copyFileSync(`${lake.dir}/lake/f000.parquet`, `${lake.dir}/lake/${which}-${pause}.parquet`);
      await sleep(pause);
      expect(fs.existsSync(`${file}.wal`)).toBe(true);
      connection.closeSync();
      (which === 'given' ? given : db).closeSync();
      expect(fs.existsSync(`${file}.wal`)).toBe(false);
      const { calls } = seen;
      await sleep(60);
      expect(seen.calls).toBe(calls);
    }
  });

  test('a sandbox that begins later binds the watcher', async () => {
    const db = wrap(await openFile(`${scratchDir()}/main.db`));
    const connection = await db.connect();
    const { watcher, until } = watching(db.indexes, lake.glob);
    await until('status');
    await connection.run('SET enable_external_access = false');
    expect((await until('fault')).message).toMatch(/sandbox/);
    await watcher.stop();
    connection.closeSync();
    db.closeSync();
  });
});
