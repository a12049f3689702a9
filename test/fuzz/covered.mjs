// Queries that read few columns, so that an index can stand for the files, with the neighbours that only seem to.
import { referenceTo } from './lake.mjs';
import { bare } from './relations.mjs';
import { name } from './types.mjs';

/** Has some of a lake's `rows` indexes include other columns. Types that cannot be included end as warnings. */
export function withIncludes(columns, lake, random) {
  const all = ['id', ...lake.fields.map((field) => name(field.name))];
  const keys = ['id', ...lake.fields.filter(({ shape }) => shape !== 'list').map((field) => referenceTo(field))];
  const covering = random.times(1, 2, () => ({
    column: random.pick(keys),
    include: all.filter(() => random.chance(0.85)),
  }));
  return [...columns, ...covering];
}

/** `maker` is a `Relations`. On several threads, only what does not depend on the order of arrival is compared. */
export function covered(maker) {
  const { random, lake } = maker;
  const field = maker.scalar();
  const [column, other] = [bare(field), bare(maker.scalar())];
  const scan = () => (random.chance(0.2) ? `(FROM ${maker.scan()})` : maker.scan());
  const filter = () =>
    random.oneOf(
      () => maker.filters.atom(bare, field),
      () => maker.p(),
    );
  const where = () => (random.chance(0.7) ? ` WHERE ${filter()}` : '');
  // ANY and ALL are joins, and so is a long IN list, whose order changes from run to run on several threads.
  const inOrder = (sql) => ({ sql, ordered: !(lake.hasThreads ? /\b(ANY|ALL|IN ?)\(/ : /\b(ANY|ALL)\(/).test(sql) });
  const limit = () => `LIMIT ${random.int(1, 6)}${random.chance(0.3) ? ` OFFSET ${random.int(1, 4)}` : ''}`;
  const direction = () =>
    `${random.pick(['', ' ASC', ' DESC'])}${random.pick(['', '', ' NULLS FIRST', ' NULLS LAST'])}`;
  const key = lake.partition && random.chance(0.4) ? 'part' : column;
  const summed = (sql) => ({ sql, ties: true });
  const forms = [
    () => ({ sql: `SELECT count(*) FROM ${scan()}${where()}` }),
    () => ({ sql: `SELECT count(*), count(${column}), count(DISTINCT ${column}) FROM ${scan()}${where()}` }),
    () => summed(`SELECT ${key}, count(*) FROM ${scan()}${where()} GROUP BY ALL${random.pick(['', ' ORDER BY ALL'])}`),
    () => summed(`SELECT DISTINCT ${key} FROM ${scan()}${where()}`),
    () => summed(`SELECT min(${column}), max(${other}), sum(id), count(*) FROM ${scan()}${where()}`),
    () => inOrder(`SELECT ${key} FROM ${scan()}${where()}`),
    () => inOrder(`SELECT ${column}, ${key}, ${other}, id FROM ${scan()}${where()}`),
    () =>
      inOrder(
        `SELECT ${column}::VARCHAR, typeof(${column}) FROM ${scan()} WHERE ${maker.filters.atom(bare, field)} AND id IS NOT NULL`,
      ),
    () => inOrder(`SELECT 1 FROM ${scan()}${where()}`),
    () => ({ sql: `SELECT id, ${other} FROM ${scan()} WHERE ${maker.filters.atom(bare, field)} AND id % 2 = 0` }),
    () => ({
      sql: `SELECT * FROM ${scan()} WHERE ${filter()} ORDER BY ${other}${direction()}, id${direction()} ${limit()}`,
      ordered: true,
    }),
    () => ({
      sql: `WITH c AS ${random.pick(['', 'MATERIALIZED '])}(SELECT * FROM ${scan()}) SELECT id FROM c${where()}`,
    }),
    () => ({ sql: `SELECT k.n, x.id FROM ${scan()} x JOIN keys k ON x.id = k.n` }),
    () => ({ sql: `SELECT n FROM keys WHERE EXISTS (SELECT * FROM ${scan()} WHERE id = n)` }),
    () => ({ sql: `${random.pick(wholeRows(scan(), column))}${where()}` }),
    () => ({
      sql: `SELECT count(*) FROM (SELECT ${random.pick(['DISTINCT *', '* EXCLUDE (id)'])} FROM ${scan()}${where()} ${random.pick(['', 'GROUP BY ALL'])})`,
    }),
  ];
  const byArrival = [
    () => ({
      sql: `SELECT list(id), first(${column}), string_agg(${other}::VARCHAR) FROM ${scan()} WHERE id >= ${random.int(0, 30)}`,
    }),
    () => ({ sql: `SELECT id, ${column} FROM ${scan()} WHERE id % 3 > 0 ${limit()}`, ordered: true }),
    () => ({ sql: `SELECT id, row_number() OVER () FROM ${scan()} WHERE id > ${random.int(0, 30)}` }),
    () => ({ sql: `SELECT sum(id) FROM (SELECT id FROM ${scan()} ${limit()})` }),
    () => ({ sql: `SELECT x.id, y.range FROM ${scan()} x POSITIONAL JOIN range(20) y` }),
  ];
  return random.pick(lake.hasThreads ? forms : [...forms, ...byArrival])();
}

/** Each reads columns without naming them. */
function wholeRows(scan, column) {
  return [
    `SELECT t FROM ${scan} t`,
    `SELECT to_json(t) FROM (SELECT * FROM ${scan}) t`,
    `SELECT t.to_json() FROM ${scan} t`,
    `SELECT #2, #3 FROM ${scan}`,
    `SELECT count(COLUMNS(*)) FROM ${scan}`,
    `SELECT COLUMNS('^[a-r]'), ${column} FROM ${scan}`,
    `SELECT * LIKE '%e%' FROM ${scan}`,
    `SELECT second FROM ${scan} t(id, second)`,
    `SELECT struct_pack(*COLUMNS(*)) FROM ${scan}`,
    `SELECT u FROM ${scan} t, LATERAL (SELECT t.*) u`,
    `SELECT t.* FROM ${scan} t, range(1)`,
    `SELECT count(*) FROM ${scan} NATURAL JOIN (FROM ${scan} ORDER BY id LIMIT 9)`,
  ];
}
