// Indexes on the fields of a list's elements, and the filters on elements that they serve.
import { scratchDir, writeLake } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

const SELECT = `i AS id, ['t' || i, 'all'] AS tags, {name: 'u21'} AS owner, CASE WHEN i <> 40 THEN [
  {kind: 'Get' || i, actor: {name: 'u' || i}, size: i, parts: [{arn: 'p' || i}], codes: [i]},
  {kind: 'List', actor: NULL, size: NULL, parts: [], codes: NULL}] END AS Records`;
const COLUMNS = ['tags', ...['actor.name', 'size', 'parts[*].arn', 'codes'].map((path) => `Records[*].${path}`)];

/** `S` is the scan. Each finds row 21 alone. */
const SERVED = [
  "SELECT id FROM (SELECT id, unnest(tags) AS tag FROM S) WHERE tag = 't21'",
  "SELECT id FROM (SELECT id, unnest(Records) AS r FROM S) WHERE r.actor.name = 'u21' AND r.kind LIKE 'Get%'",
  "SELECT id FROM (SELECT id, unnest(Records, recursive := true) FROM S) WHERE upper(name) = 'U21'",
  "SELECT id FROM (SELECT id, unnest(Records, max_depth := 2) FROM S) WHERE actor.name = 'u21'",
  'SELECT id FROM (SELECT id, r.* FROM (SELECT id, unnest(Records) AS r FROM S)) WHERE size > 20 AND size < 22',
  "SELECT id FROM S, unnest(Records) u(r), unnest(r.parts) v(p) WHERE p.arn IN ('p21', 'none')",
  'SELECT id FROM S LEFT JOIN LATERAL (SELECT unnest(Records) AS r) ON true WHERE list_contains(r.codes, 21)',
  "SELECT id FROM S WHERE EXISTS (FROM unnest(Records) u(r) WHERE r.actor['name'] = 'u21')",
  "SELECT id FROM S WHERE 'u21' IN (SELECT r.actor.name FROM unnest(Records) u(r))",
  "SELECT id FROM S WHERE list_contains(list_transform(Records, lambda r: r.actor.name), 'u21')",
  'SELECT id FROM S WHERE len(list_filter(Records, lambda r: r.size = 21 OR r.size = 2100)) > 0',
  "SELECT id FROM S WHERE 'u21' IN [r.actor.name FOR r IN Records IF r.kind <> 'List']",
  "SELECT id FROM S, unnest(Records) u(r) WHERE r.actor.name IN (SELECT 'u' || range FROM range(21, 2100, 1000))",
  "SELECT id FROM S CROSS JOIN unnest(Records) u(r) JOIN (VALUES ('u21'), ('x')) k(who) ON who = r.actor.name",
  "SELECT id FROM S WHERE Records[1].parts[1].arn = 'p21'",
  "SELECT id FROM (SELECT tag, max(id) AS id FROM S, unnest(tags) u(tag) GROUP BY tag) WHERE tag = 't21'",
];

describe.each(['parquet', 'json'])('a list of structs in %s', (format) => {
  let context;
  beforeAll(async () => {
    context = await indexedLake({ select: SELECT, columns: COLUMNS, format });
  });
  const check = (sql) => context.check(sql.replaceAll(/\bS\b/g, context.lake));

  test.each(format === 'json' ? SERVED.slice(1, 4) : SERVED)('%s', async (sql) => {
    const { rows, opened } = await check(sql);
    // The first file may be kept for its types.
    expect([rows, opened.filter((file) => !file.startsWith('f000'))]).toEqual([['["21"]'], [`f005.${format}`]]);
  });

  if (format === 'parquet') {
    test.each([
      'SELECT id FROM S LEFT JOIN unnest(Records) u(r) ON true WHERE r.size IS NULL AND id = 40',
      "SELECT id FROM (SELECT id, unnest(tags) AS tag, unnest([1, 2, 3]) FROM S) WHERE coalesce(tag, 't21') = 't21'",
      "SELECT id FROM S WHERE NOT EXISTS (FROM unnest(tags) u(tag) WHERE tag = 't21')",
      "SELECT id FROM S WHERE len(list_filter(tags, lambda tag: tag = 't21')) = 0",
      "SELECT id FROM S WHERE list_contains(list_transform([r.actor FOR r IN Records], lambda owner: owner.name), 'u21')",
      "SELECT id FROM S, LATERAL (SELECT unnest(Records).actor.name AS x UNION ALL SELECT unnest(tags)) WHERE x = 'all'",
      "SELECT id FROM S, unnest(tags) a(x), unnest(tags) b(y) WHERE x || y = 'allt21'",
    ])('keeps every file for %s', async (sql) => {
      const { rows, scan } = await check(sql);
      expect([rows.length > 0, scan.keptFiles]).toEqual([true, 8]);
    });

    test('a report shows the field as it is named', async () => {
      const { scan } = await check(SERVED[1]);
      expect(scan.clauses).toMatchObject([
        { sql: "Records[*].actor.name = 'u21'", index: 'rows(Records[*].actor.name)' },
        { reason: { code: 'no-index', detail: 'Records[*].kind' } },
      ]);
    });

    test.each([
      ['Records[*].actor.nam', /Did you mean Records\[\*\]\.actor\.name\?/],
      ['Records.actor.name', /Did you mean Records\[\*\]\.actor\.name\?/],
      ['id[*]', /no column id\[\*\]/],
      ['lower(Records[*].kind)', /cannot stand in an expression/],
    ])('refuses to index %s', async (column, message) => {
      await expect(context.db.indexes.create(context.glob, { columns: [column] })).rejects.toThrow(message);
    });
  }
});

test('discovery finds the fields of elements, and any spelling drops one', async () => {
  const { db, glob, lake, check, status } = await indexedLake({
    select: "[{who: 'u' || i, kind: 'same'}] AS events",
    rows: 4000,
    create: { columns: undefined, budget: 1 },
  });
  expect(status.choices.map(({ column, kind }) => [column, Boolean(kind)])).toEqual([
    ['events[*].who', true],
    ['events[*].kind', false],
  ]);
  const sql = `SELECT e FROM ${lake}, unnest(events) u(e) WHERE e.who = 'u21'`;
  expect((await check(sql)).opened).toEqual(['f005.parquet']);
  await db.indexes.drop(glob, { columns: [`EVENTS[ * ]."who"`] });
  expect((await check(sql)).scan.reason.code).toBe('no-index');
});

test('an index keeps serving when later files give the elements another field', async () => {
  const { plain, db, check } = await pair();
  const dir = scratchDir();
  const glob = await writeLake(plain, dir, { select: "[{who: 'u' || i, size: i}] AS events" });
  const source = `read_parquet('${glob}', union_by_name = true)`;
  await db.indexes.create(source, { columns: ['events[*].who'] });
  await plain.run(`COPY (SELECT [{region: 'north', who: 'u500'}] AS events) TO '${dir}/g.parquet'`);
  const find = async (filter) => (await check(`SELECT e FROM ${source}, unnest(events) u(e) WHERE ${filter}`)).opened;
  // The first file of each schema gives the types.
  expect(await find("e.who = 'u21'")).toEqual(['f000.parquet', 'f005.parquet', 'g.parquet']);
  await db.indexes.create(source, { columns: ['events[*].region'] });
  expect(await find("e.region = 'north'")).toEqual(['f000.parquet', 'g.parquet']);
  expect(await find('e.region IS NULL')).toHaveLength(9);
});

test('a filter on elements may read the clock', async () => {
  const select = "[{seen: TIMESTAMP '2000-01-01' + INTERVAL (if(i = 21, 900, 1)) YEAR}] AS events";
  const { check, lake } = await indexedLake({ select, columns: ['events[*].seen'] });
  const { opened } = await check(`SELECT e FROM ${lake}, unnest(events) u(e) WHERE e.seen > now() - INTERVAL 1 DAY`);
  expect(opened).toEqual(['f005.parquet']);
});
