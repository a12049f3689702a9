// The SQL that applications send: partition keys, row values, macros and writes. Each shape is drawn together with the
// neighbours for which skipping would be wrong.
import { referenceTo } from './lake.mjs';
import { ID } from './predicates.mjs';
import { name } from './types.mjs';

const bare = (field) => referenceTo(field);
const under = (alias) => (field) => referenceTo(field, alias);
const ORDERINGS = ['<', '<=', '>', '>='];

/** The macros that these queries call. Those with a number are about the field of that number. */
export function macrosOf(lake) {
  const ofFields = lake.fields.flatMap((field, index) =>
    field.shape === 'list'
      ? []
      : [
          `matching${index}(wanted, low := 0) AS TABLE FROM ${lake.source} WHERE ${bare(field)} = wanted AND id >= low`,
          `within${index}(low) AS TABLE (FROM matching${index}(low)), (low, high) AS TABLE (FROM stored WHERE ${bare(field)} BETWEEN low AND high)`,
        ],
  );
  return [
    `whole() AS TABLE FROM ${lake.source}`,
    'labelled(tag, wanted) AS TABLE SELECT tag, tag AS again, id FROM whole() WHERE id = wanted',
    'first_rows(total) AS TABLE FROM whole() ORDER BY id LIMIT total',
    'reading(source) AS TABLE FROM query_table(source)',
    'same(x) AS x',
    'later(x) AS (SELECT min(id) FROM stored WHERE id > x)',
    'equal(x, y) AS x = y, (x) AS x IS NULL',
    'inside(x, low, high := NULL) AS x >= low AND (high IS NULL OR x <= high)',
    'swapped(id, x) AS equal(x, id)',
    'chancy(x) AS CASE WHEN random() < 2 THEN x END',
    'counted(x) AS count(*) OVER (PARTITION BY x)',
    ...ofFields,
  ].map((macro) => `CREATE OR REPLACE MACRO ${macro}`);
}

/** A filter above a window, DISTINCT ON or grouping sets, on a key or on another column. */
function partitionKeys(maker) {
  const { random, filters } = maker;
  const field = maker.scalar();
  const other = random.chance(0.75) ? field : maker.scalar();
  const call = random.pick(field.functions).replaceAll('@', () => bare(field));
  const key = random.oneOf(
    ...Array(8).fill(() => bare(field)),
    () => `${bare(field)}, id % 2`,
    () => `(${call})`,
    () => `${bare(field)}::VARCHAR COLLATE nocase`,
    () => 'id % 3',
  );
  const [from, shown] = [maker.relation(random.chance(0.15) ? 1 : 0), `${bare(other)} AS g`];
  const window = () => `OVER (${random.chance(0.93) ? `PARTITION BY ${key}` : ''} ORDER BY id)`;
  const on = (refer) =>
    `(${filters.atom(refer, other)})${random.chance(0.2) ? ` ${random.pick(['AND', 'OR'])} n > 1` : ''}`;
  const sets = random.pick([
    `${key}, ROLLUP (id % 4)`,
    `GROUPING SETS ((${key}, id % 4), (${key}))`,
    `GROUPING SETS ((${key}), ())`,
    `GROUPING SETS ((${key}, ${bare(other)}), (${key}))`,
  ]);
  const inner = random.oneOf(
    () => `SELECT id, ${shown}, sum(id) ${window()} AS n FROM ${from}`,
    () => `SELECT id, ${shown}, rank() ${window()} + count(*) ${window()} AS n FROM ${from}`,
    () => `SELECT id, ${shown}, id AS n FROM ${from} QUALIFY rank() ${window()} = 1`,
    () => `SELECT DISTINCT ON (${key}) id, ${shown}, id AS n FROM ${from} ORDER BY id DESC`,
    () => `SELECT max(id) AS id, ${shown}, count(*) AS n FROM ${maker.scan()} GROUP BY ${sets}`,
  );
  const sql = random.oneOf(
    ...Array(6).fill(() => `SELECT id, n FROM (${inner}) WHERE ${on(() => 'g')}`),
    () =>
      `SELECT k.n, w.id, w.n FROM keys k LEFT JOIN (${inner}) w ON w.id = k.kid WHERE ${filters.atom(() => 'w.g', other)}`,
    () => `SELECT id, rank() ${window()} AS n FROM ${from} QUALIFY n < 3 AND ${on(bare)}`,
    () => `SELECT max(id), count(*) AS n FROM ${maker.scan()} GROUP BY ${sets} HAVING ${on(bare)}`,
  );
  return { sql };
}

const WIDER = {
  number: ['SMALLINT', 'INTEGER', 'BIGINT', 'UBIGINT', 'HUGEINT', 'FLOAT', 'DOUBLE', 'DECIMAL(38, 10)', 'VARCHAR'],
  instant: ['DATE', 'TIMESTAMP', 'TIMESTAMPTZ', 'TIMESTAMP_S', 'VARCHAR'],
};

/** A filter through COLUMNS, or through a union whose branches have different types. */
function reshaped(maker) {
  const { random, filters, lake } = maker;
  const [field, key] = maker.key();
  if (random.chance(0.5)) {
    const cast = `TRY_CAST(${key} AS ${random.pick(WIDER[field.type.family] ?? ['VARCHAR'])})`;
    const own = random.chance(0.8) ? bare(field) : cast.replace(key, () => bare(field));
    const branches = random.shuffled([
      `SELECT id, ${own} AS g FROM ${maker.scan()}`,
      `SELECT kid AS id, ${cast} AS g FROM keys`,
    ]);
    const union = random.pick(['UNION ALL', 'UNION ALL', 'UNION ALL BY NAME', 'UNION', 'EXCEPT']);
    return { sql: `SELECT id FROM (${branches.join(` ${union} `)}) WHERE ${filters.atom(() => 'g', field)}` };
  }
  const some = random.pick(lake.fields).name;
  const letter = /[a-z]/i.exec(some)?.[0] ?? 'i';
  const columns = random.pick([
    'COLUMNS(*)',
    `COLUMNS(* EXCLUDE (${name(some)}))`,
    "COLUMNS('.*')",
    `COLUMNS('^id$|${letter}')`,
    `COLUMNS('^id$|[^${letter.toUpperCase()}]$')`,
    `COLUMNS(lambda c: c NOT LIKE '${letter}%')`,
    `* NOT ILIKE '${letter}%'`,
    'coalesce(COLUMNS(*), NULL)',
  ]);
  const sql = random.oneOf(
    ...Array(4).fill(() => `FROM (SELECT ${columns} FROM ${maker.relation(random.int(0, 1))}) WHERE ${maker.p()}`),
    () =>
      `SELECT id FROM (SELECT id, id + ${random.int(0, 1)} AS id2 FROM ${maker.scan()}) WHERE ${filters.atom(() => "COLUMNS('id')", ID)}`,
  );
  return { sql };
}

function rowValues(maker) {
  const { random, filters } = maker;
  const fields = [maker.scalar(), ...random.times(1, 2, () => (random.chance(0.5) ? ID : maker.scalar()))];
  const member = (field, anchored) => {
    const isNull = random.chance(filters.anchor[field.name] === null ? 0.8 : 0.04);
    const value = field === ID && anchored > 0 ? String(filters.anchor.id) : filters.value(field, anchored);
    if (isNull) return 'NULL';
    return random.chance(0.5)
      ? `CAST(${filters.typed(field, value).replace(/^\w+\(/, '')}`
      : filters.constant(field, value);
  };
  const row = (anchored = 0.96) => `(${fields.map((field) => member(field, anchored)).join(', ')})`;
  const filter = (refer) => {
    const columns = `(${fields.map(refer).join(', ')})`;
    return random.oneOf(
      () => `${columns} = ${row()}`,
      () => `${row()} ${random.pick(['=', 'IS NOT DISTINCT FROM', ...ORDERINGS])} ${columns}`,
      () =>
        `${columns} ${random.pick(['IN', 'IN', 'NOT IN'])} (${[row(), ...random.times(0, 4, () => row(0))].join(', ')})`,
      () => `${columns} ${random.pick(ORDERINGS)} ${row()}`,
      () => `NOT (${columns} ${random.pick(['<>', ...ORDERINGS])} ${row()})`,
      () => `${columns} BETWEEN ${row()} AND ${row(0.5)} OR ${refer(ID)} = ${filters.anchor.id}`,
    );
  };
  const sql = random.oneOf(
    ...Array(5).fill(() => `SELECT id FROM ${maker.relation(random.chance(0.2) ? 1 : 0)} WHERE ${filter(bare)}`),
    () => `SELECT id FROM ${maker.scan()} WHERE ${filter(bare)} ORDER BY id ${random.pick(['ASC', 'DESC'])} LIMIT 3`,
    () =>
      `SELECT k.n, x.id FROM keys k LEFT JOIN ${maker.scan()} x ON x.id = k.kid + ${random.pick([0, 50])} WHERE ${filter(under('x'))}`,
  );
  return { sql };
}

function macros(maker) {
  const { random, filters, lake } = maker;
  const field = random.pick(lake.fields.filter(({ shape }) => shape !== 'list')) ?? ID;
  const [column, index] = [bare(field), lake.fields.indexOf(field)];
  const constant = () =>
    random.chance(0.1) ? `${random.pick(['same', 'chancy'])}(${filters.constant(field)})` : filters.constant(field);
  const through = (call) => filters.atom(() => call, field);
  const sql = random.oneOf(
    () => `FROM matching${index}(${constant()}${random.pick(['', '', ', 3', ', low := 3'])})`,
    () => `FROM within${index}(${random.times(1, 2, constant).join(', ')}) WHERE ${maker.p()}`,
    () => `SELECT k.n, m.id FROM keys k, matching${index}(k.k${index}) m`,
    () => `FROM labelled(${constant()}, ${random.pick([filters.anchor.id, 'id', `wanted := ${filters.anchor.id}`])})`,
    () =>
      `FROM ${random.pick(['whole()', "query_table('stored')", 'reading(passing)', "query('FROM stored')"])} WHERE ${maker.p()}`,
    () =>
      `SELECT id, later(${random.pick([filters.anchor.id, 'id', 'chancy(3)'])})${random.pick([' AS n', ''])} FROM ${maker.scan()} WHERE id = later(${filters.anchor.id - 1})`,
    () => `SELECT id FROM first_rows(25) WHERE ${maker.p()}`,
    () =>
      `WITH stored AS (FROM ${lake.source} WHERE id % 2 = 0) FROM stored WHERE ${maker.p()} UNION ALL FROM reading('stored') WHERE ${maker.p()}`,
    () => `SELECT id FROM ${maker.scan()} WHERE ${through(`${random.pick(['same', 'same', 'chancy'])}(${column})`)}`,
    () =>
      `SELECT id FROM ${maker.scan()} t WHERE ${through(`${referenceTo(field, random.pick([undefined, 't']))}.same()`)}`,
    () =>
      `SELECT id FROM ${maker.scan()} WHERE ${random.pick(['', '', 'NOT '])}${random.pick(['equal', 'swapped', 'inside'])}(${column}, ${constant()})`,
    () =>
      `SELECT id FROM ${maker.scan()} WHERE inside(${column}, high := ${constant()}, low := ${constant()}) OR equal(${column})`,
    () =>
      `SELECT id, n FROM (SELECT *, counted(${bare(maker.scalar())}) AS n FROM ${maker.scan()}) WHERE ${filters.atom(bare, field)}`,
  );
  return { sql };
}

/** A script that changes a table or a variable by what it reads in the lake. */
function writes(maker) {
  const { random } = maker;
  const [from, p] = [`${maker.scan()} x`, () => maker.p(under('x'))];
  const on = random.pick(['x.id = goal.gid', 'x.id = goal.gid', 'x.id + 1 = goal.gid']);
  const condition = () => (random.chance(0.6) ? ` AND ${p()}` : '');
  const whens = [
    `WHEN MATCHED${condition()} THEN ${random.pick(['DELETE', 'UPDATE SET hits = 1'])}`,
    `WHEN NOT MATCHED${condition()} THEN INSERT VALUES (x.id, 2)`,
    'WHEN NOT MATCHED BY SOURCE THEN UPDATE SET hits = 3',
  ].filter((_, index) => random.chance([0.8, 0.5, 0.3][index]));
  const source = random.chance(0.6) ? from : `(FROM ${from} WHERE ${p()}) x`;
  const write = random.oneOf(
    () => `UPDATE goal SET hits = 1 FROM ${from} WHERE ${on} AND ${p()}`,
    () => `UPDATE goal SET hits = (SELECT count(*) FROM ${from} WHERE ${on} AND ${p()})`,
    () =>
      `WITH x AS (FROM ${maker.scan()}) UPDATE goal SET hits = (SELECT count(*) FROM x) FROM x WHERE ${on} AND ${p()}`,
    () => `DELETE FROM goal USING ${from} WHERE ${on} AND ${p()}`,
    () => `DELETE FROM goal WHERE gid ${random.pick(['IN', 'NOT IN'])} (SELECT id FROM ${from} WHERE ${p()})`,
    ...Array(4).fill(
      () => `MERGE INTO goal USING ${source} ON ${on}${condition()} ${whens.join(' ') || 'WHEN MATCHED THEN DELETE'}`,
    ),
    () => `SET VARIABLE total = (SELECT sum(id) FROM ${from} WHERE ${p()})`,
  );
  const goal = `SELECT kid AS gid, 0 AS hits FROM keys UNION SELECT ${maker.filters.anchor.id}, 0`;
  return {
    sql: `CREATE OR REPLACE TABLE goal AS ${goal}; SET VARIABLE total = NULL; ${write}`,
    readBack: "SELECT gid, hits, getvariable('total') AS total FROM goal UNION ALL SELECT -1, 0, getvariable('total')",
  };
}

export const EVERYDAY = { partitionKeys, reshaped, rowValues, macros, writes };
export const EVERYDAY_WEIGHTS = { partitionKeys: 8, reshaped: 4, rowValues: 6, macros: 3, writes: 2 };
