import { listValue, timestampValue } from '@duckdb/node-api';
import { arrayContains, arrayOverlaps, eq, sql } from 'drizzle-orm';
import { bigint, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import { Kysely, sql as raw } from 'kysely';
import { drizzle } from '../../adapters/drizzle.ts';
import { knex } from '../../adapters/knex.ts';
import { LakeDialect } from '../../adapters/kysely.ts';
import { wrap } from '../../index.ts';
import { createInstance } from '../support/lake.ts';

const day = (number) => new Date(Date.UTC(2026, 0, number));
let db;
let kysely;
let orm;
let builder;

beforeAll(async () => {
  db = wrap(await createInstance());
  [kysely, orm, builder] = [new Kysely({ dialect: new LakeDialect(db) }), drizzle(db), knex(db)];
  await builder.raw("SET GLOBAL TimeZone = 'America/St_Johns'");
  await builder.raw(`CREATE TABLE t AS SELECT i::INT AS id, TIMESTAMP '2025-12-31' + to_days(i::INT) AS ts,
    ts AT TIME ZONE 'UTC' AS tz, [ts] AS days, (i + 0.5)::DECIMAL(9, 2) AS price, i::VARCHAR::BLOB AS bytes FROM range(1, 4) r(i)`);
});
afterAll(() => builder.destroy());

/** Each ORM's way to run raw SQL, in which `?` stands for the next value. */
const RUNNERS = {
  kysely: async (text, values) => (await raw(text.split('?'), ...values).execute(kysely)).rows,
  drizzle: (text, values) => orm.execute(sql(text.split('?'), ...values.map((value) => sql.param(value)))).execute(),
  knex: async (text, values) => (await builder.raw(text, values)).rows,
};

describe.each(Object.keys(RUNNERS))('%s', (name) => {
  test.each([
    ['(ts, id) < (?, ?)', [day(2), 5], [1, 2]],
    ['(tz, id) = (?, ?)', [day(2), 2], [2]],
    ['(?, ?) >= (t.ts, t.id)', [day(2), 1n], [1]],
    ['(ts, id) <> (?, ?)', [day(2).toISOString(), 2], [1, 3]],
    ['(price, bytes) = (?, ?)', ['1.5', Buffer.from('1')], [1]],
    ['(id, (ts, id)) = (?, (?, ?))', [3, day(3), 3], [3]],
    ['(ts, id) NOT IN ((?, ?), (?, ?))', [day(1), 1, day(3), 3], [2]],
    ['ROW(ts, id) IS NOT DISTINCT FROM ROW(?, ?)', [day(1), 1], [1]],
    ['ts = ANY(?)', [[day(1), day(3)]], [1, 3]],
    ['ts + INTERVAL 1 DAY = ANY(?)', [[day(3)]], [2]],
    ['tz >= ALL(?)', [[day(1), day(2)]], [2, 3]],
    ['tz IN ?', [[day(2)]], [2]],
    ['ts = ANY(ARRAY[?, ?])', [day(1), day(2)], [1, 2]],
    ['list_contains(?, ts)', [[day(3)]], [3]],
    ['days = ?', [[day(1)]], [1]],
    ['days && ?', [[day(1), day(2)]], [1, 2]],
    ['days @> [?]', [day(2)], [2]],
    ['bytes = ANY(?)', [[Buffer.from('2')]], [2]],
    ['id = ANY(?)', [[2n, 2n ** 70n]], [2]],
    ['CASE WHEN id = 1 THEN ? ELSE ? END = ?', ['a', 'b', 'a'], [1]],
  ])('binds %s', async (condition, values, ids) => {
    const rows = await RUNNERS[name](`SELECT id FROM t WHERE ${condition} ORDER BY id`, values);
    expect(rows.map(({ id }) => id)).toEqual(ids);
  });
});

test.each(['kysely', 'drizzle'])('%s binds values as they were at the call', async (name) => {
  const [bytes, list, date, object, items] = [Buffer.from('a'), [1], day(1), { n: 2n ** 70n }, [7]];
  const text = 'SELECT ? AS bytes, ? AS list, ? AS date, ? AS object, ? AS own';
  const running = RUNNERS[name](text, [bytes, list, date, object, listValue(items)]);
  bytes.fill(0);
  list.push(2);
  date.setTime(0);
  object.n = 0n;
  items.push(8);
  expect(await running).toEqual([
    { bytes: Buffer.from('a'), list: [1], date: day(1).toISOString(), object: `{"n":${2n ** 70n}}`, own: [7] },
  ]);
});

test('an assignment of a tuple or a list is left to cast by itself', async () => {
  await builder.raw('CREATE TABLE u AS FROM t');
  await builder.raw('UPDATE u SET id = 0, days = ? WHERE (ts, id) = (?, ?)', [[day(9)], day(1), 1]);
  expect(await builder('u').where({ id: 0 }).pluck('days')).toEqual([[day(9)]]);
});

test("Drizzle's placeholders take arrays and nulls", async () => {
  const table = pgTable('p', {
    tags: text().array(),
    grid: bigint({ mode: 'bigint' }).array().array(),
    seen: timestamp(),
  });
  await orm.execute(sql`CREATE TABLE p (tags VARCHAR[], grid BIGINT[][], seen TIMESTAMP)`);
  const [tags, grid, seen] = ['tags', 'grid', 'seen'].map((name) => sql.placeholder(name));
  const insert = orm.insert(table).values({ tags, grid, seen }).returning().prepare('insert');
  const full = { tags: ['{a}', 'b", c', 'd\\'], grid: [[2n ** 60n]], seen: day(1) };
  for (const row of [full, { tags: null, grid: null, seen: null }]) expect(await insert.execute(row)).toEqual([row]);
  const where = (condition) => orm.select().from(table).where(condition).prepare('select');
  expect(await where(eq(table.tags, tags)).execute(full)).toEqual([full]);
  expect(await where(arrayContains(table.tags, tags)).execute({ tags: ['{a}'] })).toEqual([full]);
  expect(await where(arrayOverlaps(table.tags, ['{a}', 'z'])).execute()).toEqual([full]);
});

test("a list of the driver's values is refused if it starts with null, which would turn them all to null", async () => {
  const values = [[null, timestampValue(BigInt(day(1).getTime()) * 1000n)]];
  await expect(RUNNERS.kysely('SELECT id FROM t WHERE ts = ANY(?)', values)).rejects.toThrow(/start with null/);
});

test('bad calls name their cause', async () => {
  const loop = { list: [] };
  loop.list.push(loop, loop.list);
  for (const [call, message] of [
    [() => new LakeDialect(db, null), /options must be an object/],
    [() => drizzle(db, null), /options must be an object/],
    [() => knex(db, 'lake/*.parquet'), /options must be an object/],
    [() => knex(db, { lakes: new Map([['a', 'b']]) }), /`lakes` maps/],
    [() => knex(db, { lakes: { a: Symbol('b') } }), /needs a glob/],
    [() => knex(db, { lakes: { a: 'b\0' } }), /needs a glob/],
    [() => drizzle(db, { logger: console.log }), /logQuery/],
    [() => orm.transaction(), /takes a function/],
    [() => RUNNERS.kysely('SELECT ?', [loop]), /circular/],
    [() => RUNNERS.kysely('SELECT ?', [loop.list.slice(1).concat([loop.list])]), /circular|contains itself/],
  ])
    await expect((async () => call())()).rejects.toMatchObject({
      name: 'LakeskipError',
      message: expect.stringMatching(message),
    });
});
