// No reason advises an index that exists, and one that nearly fits is named.
import { writeLake } from '../support/lake.ts';
import { indexedLake } from '../support/skipping.ts';

const SELECT = `i AS id, i AS k, i AS v, 'U' || i AS email, 'line ' || i AS line, [i] AS tags, [{n: i, o: i}] AS items,
  json_object('a', i, 'b', i) AS j, MAP {'a': i} AS m`;

describe('a clause that no index serves', () => {
  let context;
  beforeAll(async () => {
    const kinded = [
      { column: 'k', kind: 'hash' },
      { column: 'line', kind: 'substring' },
    ];
    context = await indexedLake({
      select: SELECT,
      columns: ['id', 'lower(email)', 'tags', 'items[*].n', "j->>'a'", 'k + v', ...kinded],
    });
  });

  test.each([
    ['k < 3', 'wrong-kind', 'hash(k)'],
    ['id = 1 OR k < 3', 'wrong-kind', 'hash(k)'],
    ["line LIKE '%7%'", 'no-literal', 'substring(line)'],
    ["regexp_matches(line, '(line)?7')", 'no-literal', 'substring(line)'],
    ["line COLLATE nocase LIKE '%line 7%'", 'wrong-kind', 'substring(line)'],
    ["email = 'U7'", 'other-expression', 'rows(lower(email))'],
    ["(j->'a') = '7'", 'other-expression', "rows(j->>'a')"],
    ['v + k = 14', 'other-expression', 'rows(k + v)'],
    ['len(tags) = 1', 'list-elements', 'rows(tags)'],
    ['len(items) = 1', 'list-elements', 'rows(items[*].n)'],
    ['list_reduce(tags, lambda a, b: a + b) = 7', 'list-elements', 'rows(tags)'],
    ['7 IN [x.o FOR x IN items]', 'no-index', 'items[*].o'],
    ['m.a = 7', 'no-index', "(m)['a']"],
    ["email IN (SELECT 'U7' FROM range(1))", 'other-expression', 'rows(lower(email))'],
  ])('%s', async (filter, code, detail) => {
    const { scan } = await context.check(`SELECT id FROM ${context.lake} WHERE ${filter}`);
    expect([scan.keptFiles, scan.reason]).toMatchObject([8, { code, detail }]);
  });

  test('an order names the index that cannot rank', async () => {
    const { scan } = await context.check(`SELECT id FROM ${context.lake} ORDER BY k LIMIT 1`);
    expect(scan.reason).toMatchObject({ code: 'wrong-kind', detail: 'hash(k)' });
  });

  test('has the reason of an index that is out of use', async () => {
    const { check, db, dir, glob, lake, plain } = context;
    const reasonsOf = async (sql) => (await check(sql)).scan.clauses.flatMap(({ reason }) => reason ?? []);
    expect(
      await reasonsOf(`SELECT id FROM read_parquet('${glob}', binary_as_string = true) WHERE id = 7`),
    ).toMatchObject([{ code: 'other-options', detail: 'rows(id)' }]);
    await db.indexes.create(`${dir}/f*.parquet`, { columns: ['email'] });
    expect(await reasonsOf(`SELECT id FROM ${lake} WHERE id = 7 AND k = 7 AND email >= 'U7'`)).toMatchObject([
      { code: 'overlapping-index', detail: 'rows(email)' },
    ]);
    await writeLake(plain, dir, { select: SELECT, rows: 80 });
    expect(await reasonsOf(`SELECT id FROM ${lake} WHERE id = 7`)).toMatchObject([
      { code: 'stale-index', detail: 'rows(id)' },
    ]);
  });
});

test('an index that the option `only` leaves out is named', async () => {
  const { check, lake } = await indexedLake({ options: { only: ['v'] } });
  const { scan } = await check(`FROM ${lake} WHERE k = 105`);
  expect(scan.reason).toMatchObject({ code: 'index-left-out', detail: 'rows(k)' });
});
