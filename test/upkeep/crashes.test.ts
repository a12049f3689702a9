import fs from 'node:fs';
import fc from 'fast-check';
import {
  expectRun,
  expectSound,
  inProcess,
  inProcessNow,
  liveLake,
  probe,
  TINY_COPIED_RUNS,
  TINY_RUNS,
  WITH_COPY,
} from './support.ts';

const CREATION = { columns: ['id'] };

/** Each leaves the lake ready for a call, which it returns. */
const WORK = {
  build: async () => ['create', CREATION],
  async 'refresh and merge'(lake) {
    await lake.indexes.create(lake.glob, CREATION);
    await lake.put(6);
    await lake.put(4, 3004);
    return ['refresh'];
  },
  async 'renewing a copy'(lake) {
    for (const number of [6, 7, 8]) await lake.put(number);
    await lake.indexes.create(lake.glob, WITH_COPY);
    fs.rmSync(lake.file(8));
    return ['refresh'];
  },
  async vacuum(lake) {
    await lake.indexes.create(lake.glob, CREATION);
    for (const number of [6, 7]) {
      await lake.put(number);
      await lake.indexes.refresh(lake.glob);
    }
    return ['vacuum', { graceMs: 0 }];
  },
};

const CASES = [
  ...Object.keys(WORK).map((work) => ({ work, shape: 'segments' })),
  ...['build', 'refresh and merge', 'vacuum'].map((work) => ({ work, shape: 'runs', limits: TINY_RUNS })),
];

/**
 * Has `fail(step, call)` break the work at its steps in turn, until it tells that there is no such step. A run takes
 * many steps, so there the next one lies up to `stride` ahead.
 */
async function atEachStep({ work, limits }, stride, fail) {
  const lake = await liveLake(6, limits);
  const strides = fc.sample(fc.integer({ min: 1, max: limits ? stride : 1 }), {
    seed: 16,
    numRuns: 200,
    unbiased: true,
  });
  const call = await WORK[work](lake);
  const [restore, data] = [lake.snapshot(), lake.dataState()];
  let step = 0;
  for (; await fail(step, call, lake); step += strides.pop()) {
    const results = await probe(lake);
    expect(results.flatMap(({ scan }) => scan.warnings)).toEqual([]);
    await lake.indexes[call[0]](lake.glob, call[1]);
    if (work === 'renewing a copy') expect(await lake.copiedFiles()).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
    await expectSound(lake);
    if (limits) expectRun(lake);
    restore();
  }
  expect(step).toBeGreaterThan(3);
  expect(lake.dataState()).toEqual(data);
}

afterEach(() => jest.restoreAllMocks());

test.each(CASES)(
  'SIGKILL at the steps of $work, with $shape',
  (one) =>
    atEachStep(one, 9, async (killAt, call, { glob, limits }) => {
      const outcome = await inProcess({ glob, limits, calls: [call], killAt });
      expect(outcome).toMatch(/^(SIGKILL|done)$/);
      return outcome === 'SIGKILL';
    }),
  300_000,
);

test.each(CASES)('a full disk at the steps of $work, with $shape', (one) =>
  atEachStep(one, 3, async (failAt, [method, options], lake) => {
    let step = 0;
    const full = Object.assign(new Error('ENOSPC: no space left on device'), { code: 'ENOSPC' });
    const { writeFile, rm } = fs.promises;
    jest.spyOn(fs.promises, 'writeFile').mockImplementation(async (path, bytes, ...rest) => {
      if (step++ !== failAt) return writeFile(path, bytes, ...rest);
      await writeFile(path, bytes.subarray(0, 10));
      throw full;
    });
    jest
      .spyOn(fs.promises, 'rm')
      .mockImplementation((path, ...rest) =>
        !path.endsWith('tmp') && step++ === failAt ? Promise.reject(full) : rm(path, ...rest),
      );
    const outcome = await lake.indexes[method](lake.glob, options).catch((error) => error);
    jest.restoreAllMocks();
    if (step <= failAt) return false;
    expect(outcome).toMatchObject({ code: 'storage', message: expect.stringMatching(/_lakeskip.*no space left/) });
    expect(lake.indexFiles(one.work === 'build' && !one.limits ? '' : 'tmp')).toEqual([]);
    return true;
  }),
);

describe('in the middle of a merge', () => {
  /** Calls back when some but not all of the slices are stored, once. */
  const midway = (act) => {
    let isDone = false;
    return ({ phase, done, total }) => {
      if (isDone || phase !== 'merge' || done === 0 || done === total) return;
      isDone = true;
      act();
    };
  };

  /** A run and a new segment, whose merge was aborted. */
  async function unmergedLake() {
    const lake = await liveLake(6, TINY_RUNS);
    await lake.indexes.create(lake.glob, CREATION);
    await lake.put(6);
    const controller = new AbortController();
    const onProgress = midway(() => controller.abort(new Error('stopped')));
    await expect(lake.indexes.refresh(lake.glob, { onProgress, signal: controller.signal })).rejects.toThrow('stopped');
    return lake;
  }

  test('an abort keeps the segments, and leaves nothing of the run', async () => {
    const lake = await unmergedLake();
    expect(await lake.indexes.status(lake.glob)).toMatchObject({ segments: 2, garbageBytes: 0 });
    await expectSound(lake);
    expect(await lake.opensOf(() => lake.indexes.refresh(lake.glob))).toEqual([]);
    expect(await lake.indexes.status(lake.glob)).toMatchObject({ segments: 1 });
    await expectSound(lake);
  });

  test.each([
    ['merge the same segments', [['refresh']]],
    ['merge them and remove them', [['refresh'], ['vacuum']]],
  ])('another process may %s', async (_, calls) => {
    const lake = await unmergedLake();
    let outcome;
    const onProgress = midway(() => {
      outcome = inProcessNow({ glob: lake.glob, limits: lake.limits, calls });
    });
    const status = await lake.indexes.refresh(lake.glob, { onProgress });
    expect([outcome, status]).toMatchObject(['done', { segments: 1, rows: 140, staleFiles: 0, warnings: [] }]);
    await probe(lake);
    await expectSound(lake);
    expect(lake.indexFiles('segment')).toHaveLength(1);
    expectRun(lake);
  });

  test('a reader skips files before each write, and before each removal of an interim segment', async () => {
    const lake = await liveLake(6, TINY_RUNS);
    const reader = await lake.open();
    const seen = [];
    let [isMerging, turn] = [false, Promise.resolve()];
    for (const name of ['rename', 'rm']) {
      const original = fs.promises[name];
      jest.spyOn(fs.promises, name).mockImplementation((path, ...rest) => {
        if (!isMerging || !path.includes('_lakeskip')) return original(path, ...rest);
        turn = turn.then(async () => {
          // Each query has another key, so that it needs a part that the one before has not read.
          const { files, scan } = await reader.query(`id = ${((seen.length * 7) % 20) * 100 + 3}`);
          seen.push({ name, files, warnings: scan.warnings });
          await original(path, ...rest);
        });
        return turn;
      });
    }
    const onProgress = ({ phase }) => {
      isMerging ||= phase === 'merge';
    };
    expect(await lake.indexes.create(lake.glob, { ...CREATION, onProgress })).toMatchObject({ garbageBytes: 0 });
    expect(new Set(seen.map(({ name }) => name))).toEqual(new Set(['rename', 'rm']));
    expect(seen).toEqual(seen.map(({ name }) => ({ name, files: [3], warnings: [] })));
    expectRun(lake);
  });

  test('a reader whose run is merged and removed during a lookup goes on with the new one', async () => {
    const lake = await unmergedLake();
    const reader = await lake.open();
    const { openSync } = fs;
    let outcome;
    jest.spyOn(fs, 'openSync').mockImplementation((path, ...rest) => {
      if (String(path).endsWith('.lsk-page'))
        outcome ??= inProcessNow({ glob: lake.glob, limits: lake.limits, calls: [['refresh'], ['vacuum']] });
      return openSync(path, ...rest);
    });
    expect(await reader.query('id = 303')).toMatchObject({ files: [3], scan: { warnings: [] } });
    expect(outcome).toBe('done');
  });
});

test.each([
  { shape: 'segments', rounds: 4 },
  { shape: 'runs', rounds: 2, limits: TINY_COPIED_RUNS },
])(
  'four writers and four readers at once, with $shape',
  async ({ rounds, limits }) => {
    const lake = await liveLake(6, limits);
    await lake.indexes.create(lake.glob, WITH_COPY);
    const calls = Array.from({ length: rounds }, () => [['refresh'], ['vacuum']]).flat();
    let isWriting = true;
    const writing = Promise.all([1, 2, 3, 4].map(() => inProcess({ glob: lake.glob, limits, calls }))).finally(() => {
      isWriting = false;
    });
    // Each file is whole before it appears, so a reader must see at least those that were there when it began.
    let files = 6;
    const grow = async () => {
      for (let seen = ''; isWriting && files < 40; await new Promise((resolve) => setTimeout(resolve, 100))) {
        if (seen === String(fs.readdirSync(`${lake.home}/catalog`))) continue;
        seen = String(fs.readdirSync(`${lake.home}/catalog`));
        await lake.put(files, files, `${lake.dir}/draft`);
        fs.renameSync(`${lake.dir}/draft`, lake.file(files++));
      }
    };
    const read = async () => {
      const { connection } = await lake.open();
      const ids = async (filter) =>
        (await connection.runAndReadAll(`SELECT id::INT FROM '${lake.glob}' WHERE ${filter} ORDER BY 1`))
          .getRows()
          .flat();
      do {
        const before = files;
        const rare = await ids("tag = 'rare'");
        expect(rare).toEqual([...Array(Math.max(before, rare.length)).keys()]);
        expect(await ids(`id IN (303, ${before + 99})`)).toEqual([before + 99, 303]);
        await new Promise((resolve) => setTimeout(resolve, 50));
      } while (isWriting);
    };
    const [outcomes] = await Promise.all([writing, grow(), read(), read(), read(), read()]);
    expect(outcomes).toEqual(['done', 'done', 'done', 'done']);
    // On a busy machine the lake may have grown too little for a run of several slices.
    while (limits && files < 16) await lake.put(files++);
    expect(await lake.indexes.refresh(lake.glob)).toMatchObject({ totalFiles: files, segments: 1 });
    await expectSound(lake);
    if (limits) expectRun(lake);
  },
  300_000,
);
