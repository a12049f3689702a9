import { decimalValue } from '@duckdb/node-api';
import { Lakes } from '../../adapters/orm/lakes.ts';
import { OrmSession } from '../../adapters/orm/session.ts';
import { createInstance } from '../support/lake.ts';

let session;
beforeAll(async () => {
  session = new OrmSession(await (await createInstance()).connect(), new Lakes({}));
  await session.run("SET TimeZone = 'America/St_Johns'");
});

const first = async (sql, ...parameters) => (await session.run(sql, parameters)).rows[0];

test.each([
  [7, 'INTEGER', 7],
  [2 ** 40, 'BIGINT', 2n ** 40n],
  [1e300, 'DOUBLE', 1e300],
  [Number.NaN, 'DOUBLE', Number.NaN],
  [7n, 'BIGINT', 7n],
  [2n ** 63n, 'HUGEINT', 2n ** 63n],
  [2n ** 127n, 'UHUGEINT', 2n ** 127n],
  [-(2n ** 200n), 'BIGNUM', -(2n ** 200n)],
  [true, 'BOOLEAN', true],
  [Buffer.from([0, 255]), 'BLOB', Buffer.from([0, 255])],
  [[null, 1, 2.5], 'DOUBLE[]', [null, 1, 2.5]],
  [[1, 2n ** 60n], 'BIGINT[]', [1n, 2n ** 60n]],
  [[[], ['a']], 'VARCHAR[][]', [[], ['a']]],
  [[[1], [2.5]], 'DOUBLE[][]', [[1], [2.5]]],
  [{ a: [1] }, 'VARCHAR', '{"a":[1]}'],
  [decimalValue(10n ** 30n + 1n, 38, 2), 'DECIMAL(38,2)', `1${'0'.repeat(28)}.01`],
])('the parameter %p is a %s', async (value, type, returned) => {
  expect(await first('SELECT typeof($1), $1', value)).toEqual([type, returned]);
});

test('an empty array and null take the type that they meet', async () => {
  expect(await first("SELECT list_contains($1, 'a'), $2 + 1", [], null)).toEqual([false, null]);
});

test.each(['2024-03-10T05:30:00.123Z', '+012345-01-01T00:00:00.000Z', '-000044-03-15T12:00:00.000Z'])(
  'the Date %s is the same instant in both kinds of timestamp',
  async (text) => {
    const date = new Date(text);
    expect(await first('SELECT $1::TIMESTAMP, $2::TIMESTAMPTZ', date, date)).toEqual([date, date]);
  },
);

test('a correlated subquery can have a bound LIMIT and OFFSET', async () => {
  const sql = `SELECT $3, (SELECT b.range + $2 FROM range(9) b WHERE b.range > a.range ORDER BY 1 LIMIT $1 OFFSET $2), 'limit $1'
    FROM range(3) a ORDER BY range DESC LIMIT $1`;
  expect(await first(sql, 1, 2n, 'x')).toEqual(['x', 7n, 'limit $1']);
});

test('results are plain JavaScript', async () => {
  const sql = "SELECT DATE '2024-02-29', TIME '01:02:03', '101'::BIT, {'a': [1.50]}, MAP {1: 'x'}, INTERVAL 1 DAY";
  expect(await first(sql)).toEqual([
    new Date('2024-02-29'),
    '01:02:03',
    '101',
    { a: ['1.50'] },
    [{ key: 1, value: 'x' }],
    { months: 0, days: 1, micros: 0n },
  ]);
});

test.each([[undefined], [Symbol('s')], [new Date(Number.NaN)], [[1, 'a']]])(
  'the parameter %p is refused',
  async (value) => {
    await expect(first('SELECT $1', value)).rejects.toMatchObject({ code: 'bad-input' });
  },
);
