import fc from 'fast-check';
import { occupiedBins } from '../../estimators/bins.ts';
import { wrap } from '../../index.ts';
import { chooseValues } from '../../indexes/build/knapsack.ts';
import { exactSearch, greedySearch } from '../../planner/search.ts';
import { indexedLake, pair } from '../support/skipping.ts';

test('balls into bins', () => {
  expect(occupiedBins(0, 100)).toBe(0);
  expect(occupiedBins(1, 100)).toBeCloseTo(1);
  expect(occupiedBins(100, 100)).toBeCloseTo(63.4, 1);
  expect(occupiedBins(1e9, 100)).toBeCloseTo(100);
});

test('the greedy search never loses to the empty plan, and stays near the exact one', () => {
  const exponent = fc.noBias(fc.nat(1_000)).map((draw) => draw / 1_000);
  const instances = fc.sample(fc.array(fc.tuple(exponent, exponent), { minLength: 7, maxLength: 10 }), {
    seed: 7,
    numRuns: 200,
  });
  const ratios = instances.map((plans) => {
    const cost = (chosen) => {
      const rows = chosen.reduce((left, plan) => left * 10 ** (-3 * plans[plan][0]), 3e7);
      return chosen.reduce((total, plan) => total + 3_000 ** plans[plan][1], 0.3 * occupiedBins(rows, 10_000));
    };
    const [greedy, exact] = [greedySearch, exactSearch].map((search) => cost(search([...plans.keys()], cost)));
    expect(greedy).toBeLessThanOrEqual(cost([]));
    expect(greedy).toBeGreaterThanOrEqual(exact - 1e-9);
    return greedy / exact;
  });
  expect(ratios.reduce((total, ratio) => total + ratio) / ratios.length).toBeLessThan(1.02);
  expect(Math.max(...ratios)).toBeLessThan(1.6);
});

test('a row that an earlier value brought along is free', () => {
  const candidates = [
    { profit: 9, rows: [1, 2, 3] },
    { profit: 5, rows: [4, 5] },
    { profit: 4, rows: [2, 3] },
  ];
  expect(chooseValues(candidates, 3)).toEqual([0, 2]);
});

describe('on a lake with correlated and clustered columns', () => {
  let t;
  beforeAll(async () => {
    t = await indexedLake({
      count: 200,
      rows: 200_000,
      select:
        'hash(i) % 2000 AS ship, hash(i) % 2000 + hash(-i) % 60 AS due, hash(i, 1) % 1000 AS price, i % 200 * 1000 + i // 200 AS seq',
      columns: ['ship', 'due', 'price', 'seq'],
    });
  });
  const scanOf = async (where, connection = t.connection) =>
    (await connection.explain(`FROM ${t.lake} WHERE ${where}`)).scans[0];

  test.each([
    'ship = 700',
    'seq BETWEEN 5000 AND 24999',
    'ship BETWEEN 100 AND 130 AND due BETWEEN 110 AND 170 AND price < 20',
  ])('the estimate for %s is within a factor of two', async (where) => {
    const { scan, opened } = await t.check(`FROM ${t.lake} WHERE ${where}`);
    expect(opened).toHaveLength(scan.keptFiles);
    expect(Math.abs(Math.log2(scan.estimatedFiles / scan.keptFiles))).toBeLessThan(1);
  });

  test('narrowing a query never raises its estimate', async () => {
    // Each estimate comes from a new wrapper, so that none is corrected by another's feedback.
    const estimate = async (where) =>
      (await scanOf(where, await wrap(t.instance, { strategy: 'tightest' }).connect())).estimatedFiles;
    const range = fc.tuple(fc.nat(1_900), fc.integer({ min: 4, max: 80 }));
    for (const [from, width] of fc.sample(range, { seed: 3, numRuns: 5 })) {
      const ship = (span) => `ship BETWEEN ${from} AND ${from + span}`;
      const due = `due BETWEEN ${from + 20} AND ${from + 60}`;
      const estimates = [];
      for (const where of [
        ship(width),
        `${ship(width)} AND ${due}`,
        `${ship(width)} AND ${due} AND price < 30`,
        `${ship(width >> 1)} AND ${due} AND price < 30`,
      ]) {
        estimates.push(await estimate(where));
      }
      expect(estimates).toEqual(estimates.toSorted((a, b) => b - a));
    }
  });

  test('the balanced plan declines lookups that cannot pay', async () => {
    const balanced = await wrap(t.instance).connect();
    expect((await scanOf('ship > 100', balanced)).reason.code).toBe('not-worth-it');
    const { clauses, keptFiles } = await scanOf('seq = 5000 AND price > 10', balanced);
    expect([keptFiles, clauses.map(({ index, reason }) => index ?? reason.code)]).toEqual([
      1,
      ['rows(seq)', 'not-worth-it'],
    ]);
  });

  test('a lookup that pays only from memory is chosen once queries keep asking for it', async () => {
    const { check } = await pair({ strategy: 'balanced' });
    const opened = [];
    for (let round = 0; round < 8; round++)
      opened.push((await check(`FROM ${t.lake} WHERE ship = 700 AND price < 700`)).opened.length);
    const filesWith = async (where) =>
      (await t.plain.runAndReadAll(`SELECT DISTINCT filename FROM ${t.lake} WHERE ${where}`)).currentRowCount;
    expect([opened[0], opened[7]]).toEqual([
      await filesWith('ship = 700'),
      await filesWith('ship = 700 AND price < 700'),
    ]);
  });
});
