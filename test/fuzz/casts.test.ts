import { wrap } from '../../index.ts';
import { contentOf, createInstance, scratchDir, watchOpens, writeLake } from '../support/lake.ts';

let plain, connection, opens, glob;

// File i holds one row. Its `tenths` is 4.5 + i / 10 for the first six, and far from that in the last two.
beforeAll(async () => {
  const instance = await createInstance({ threads: '1' });
  plain = await instance.connect();
  const select = `i AS id, (if(i < 6, 4.5, 20) + i * 0.1)::DECIMAL(4, 1) AS tenths, [tenths] AS list,
    tenths::FLOAT AS single, single::DOUBLE AS widened`;
  glob = await writeLake(plain, scratchDir(), { rows: 8, select });
  const db = wrap(instance, { strategy: 'tightest', fromIndex: false });
  await db.indexes.create(glob, { columns: ['id', 'tenths', 'list', 'single', 'widened'] });
  connection = await db.connect();
  opens = await watchOpens(instance);
});

afterAll(() => connection.closeSync());

async function expectIds(filter, ids) {
  const sql = `SELECT id FROM '${glob}' WHERE ${filter} ORDER BY id`;
  const { value, opened } = await opens(() => connection.runAndReadAll(sql));
  expect(contentOf(value)).toEqual(contentOf(await plain.runAndReadAll(sql)));
  expect(value.getRows().flat().map(Number)).toEqual(ids);
  expect(opened).toHaveLength(ids.length);
}

describe('two decimal types that need over 38 digits together', () => {
  const five = '5::DECIMAL(38, 0)';

  test.each([
    `tenths = ANY([${five}])`,
    `list_contains([${five}], tenths)`,
    `tenths IN (SELECT ${five})`,
    `list_contains(list, ${five})`,
    `${five} = ANY(list)`,
    `list_has_any(list, [${five}])`,
  ])('are rounded in %s', (filter) => expectIds(filter, [0, 1, 2, 3, 4, 5]));

  test.each([`tenths = ${five}`, `tenths IN (${five}, 7)`])('are not rounded in %s', (filter) =>
    expectIds(filter, [5]),
  );
});

describe('constants of several types are not rounded to one type before the column is', () => {
  test('in IN', () => expectIds('single IN (4.9, 1.2345678, 3)', [4]));

  test('in NOT IN', () =>
    expectIds('widened NOT IN (4.90, 1::HUGEINT, 2::DECIMAL(18, 1), 3::FLOAT) AND widened > 4.85', [4, 5, 6, 7]));
});

test('a number that no column can hold leaves the database usable', async () => {
  await expectIds(`id = ANY([${'9'.repeat(42)}, 5])`, [5]);
  await expectIds('tenths = 5', [5]);
});
