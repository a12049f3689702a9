// Top-k and joins as applications write them. Each shape is drawn with neighbours for which skipping would be wrong.
import { referenceTo } from './lake.mjs';
import { bare } from './relations.mjs';
import { FUNCTIONS, text } from './types.mjs';

const under = (alias) => (field) => referenceTo(field, alias);
const ORDERINGS = ['<', '<=', '>', '>='];
const JOINS = ['JOIN', 'JOIN', 'JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN', 'SEMI JOIN', 'ANTI JOIN'];

/** Most of these are monotone, some with ties or with NULL for a value. `FUNCTIONS` has more that are not. */
const RANKED_BY = {
  number: [
    '-@',
    '5 - @',
    '@ * -2',
    '@ // 9',
    '@ / 4',
    '9 // @',
    'TRY_CAST(@ AS TINYINT)',
    'epoch_ms(@ * 1000)',
    'abs(@ - 20)',
  ],
  instant: [
    '@::DATE',
    "date_trunc('month', @)",
    'year(@)',
    'epoch_ms(@)',
    '@ - INTERVAL 2 HOUR',
    '@ + INTERVAL 1 MONTH',
    'day(@)',
  ],
};

function applied(random, field, column, functions = FUNCTIONS) {
  return random.pick(functions[field.type.family] ?? FUNCTIONS[field.type.family]).replaceAll('@', () => column);
}

function direction(random) {
  return `${random.pick(['', ' ASC', ' DESC', ' DESC'])}${random.pick(['', '', '', ' NULLS FIRST', ' NULLS LAST'])}`;
}

function limit(random) {
  return `LIMIT ${random.pick([1, 1, 2, 3, 5, 12])}${random.chance(0.2) ? ` OFFSET ${random.int(0, 3)}` : ''}`;
}

/** The id comes last in every order, so the rows and their order are defined. */
function page(maker) {
  const { random, filters } = maker;
  const field = maker.scalar();
  const [column, value, id] = [bare(field), filters.constant(field), filters.anchor.id];
  const sign = random.pick(['<', '>']);
  const cursor = random.oneOf(
    () => `${column} ${sign}${random.pick(['', '='])} ${value}`,
    () => `(${column}, id) ${sign} (${value}, ${id})`,
    () => `(${column}, id) ${sign} (cast_to_type(${text(filters.value(field))}, ${column}), ${id})`,
    () => `(${column} ${sign} ${value} OR (${column} = ${value} AND id ${sign} ${id}))`,
    () => filters.atom(bare, field),
    () => filters.atom(bare),
    () => 'true',
  );
  const keys = [column, ...random.times(0, 1, () => bare(maker.scalar())), 'id'];
  const order = keys.map((key) => key + direction(random)).join(', ');
  const where = `${cursor}${random.chance(0.25) ? ` AND ${maker.p()}` : ''}`;
  return { sql: `SELECT id FROM ${maker.scan()} WHERE ${where} ORDER BY ${order} ${limit(random)}`, ordered: true };
}

function rankedExpression(maker) {
  const { random } = maker;
  const field = maker.scalar();
  const key = applied(random, field, bare(field), random.chance(0.7) ? RANKED_BY : FUNCTIONS);
  const where = random.chance(0.3) ? ` WHERE ${maker.filters.atom(bare, random.chance(0.5) ? field : undefined)}` : '';
  const order = `${direction(random)}, id${direction(random)} ${limit(random)}`;
  const sql = random.chance(0.5)
    ? `SELECT id FROM ${maker.scan()}${where} ORDER BY ${key}${order}`
    : `SELECT id FROM (SELECT id, ${key} AS e FROM ${maker.scan()}${where}) ORDER BY e${order}`;
  return { sql, ordered: true };
}

function rankedUnion(maker) {
  const { random } = maker;
  const [field, key] = maker.key();
  const branch = () =>
    random.oneOf(
      () => `SELECT id, ${bare(field)} AS e FROM ${maker.scan()}`,
      () => `SELECT id, ${bare(field)} AS e FROM ${maker.scan()} WHERE ${maker.p()}`,
      () => `SELECT kid::BIGINT AS id, ${key} AS e FROM keys`,
      () => `(SELECT id, ${bare(field)} AS e FROM ${maker.scan()} ORDER BY id DESC LIMIT 9)`,
      () => `SELECT id, ${bare(maker.scalar())} AS e FROM ${maker.scan()}`,
    );
  const operator = random.pick([...Array(5).fill('UNION ALL'), 'UNION ALL BY NAME', 'UNION', 'EXCEPT']);
  const union = random.times(2, 3, branch).join(` ${operator} `);
  const order = `ORDER BY ${random.pick(['e', 'e', 'id'])}${direction(random)}, id ${limit(random)}`;
  const sql = random.oneOf(
    () => `SELECT id FROM (${union} ${order})`,
    () => `SELECT id FROM (${union}) ${order}`,
    () => `SELECT id FROM (${union}) WHERE ${maker.filters.atom(() => 'e', field)} ${order}`,
    () => `SELECT max(id), min(id) FROM (${union})`,
  );
  return { sql };
}

/** Only the id never ties, so by any other key the argument shows no more than that key does. */
function argExtreme(maker) {
  const { random } = maker;
  const field = maker.scalar();
  const name = random.pick(['arg_max', 'arg_min', 'max_by', 'argmin', 'arg_max_null', 'arg_min_nulls_last']);
  const item = random.oneOf(
    () => `${name}(${bare(field)}, id)`,
    () => `${name}(nullif(id % 3, ${random.int(0, 2)}), ${random.pick(['id', '-id'])})`,
    () => `${name}(CASE WHEN id % 2 = 0 THEN ${bare(field)} END, ${bare(field)})`,
    () => `${random.pick(['arg_max', 'min_by'])}(id % 7, id, ${random.int(1, 4)})`,
    () => `max(id, ${random.int(1, 4)})`,
    () => `max(id) - ${random.pick(['min(id)', '1', 'count(*)', 'sum(id)'])}`,
  );
  const where = random.chance(0.4)
    ? ` WHERE id >= 0 AND ${maker.p()}`
    : maker.lake.hasRowGroups
      ? ' WHERE id >= 0'
      : '';
  return { sql: `SELECT ${item} AS e FROM ${maker.scan()}${where}`, ties: field.type.ties };
}

/** A table of a few real values, sometimes behind an outer join that pads it or a query that picks from it. */
function side(maker) {
  const { random } = maker;
  const [, key] = maker.key();
  return random.oneOf(
    ...Array(4).fill(() => 'keys'),
    () => `(FROM keys WHERE n = ${random.int(0, 2)})`,
    () => `(SELECT o.* FROM range(7) r LEFT JOIN keys o ON o.n = r.range)`,
    () =>
      `(FROM keys ORDER BY ${random.pick(['', `${key}${direction(random)}, `])}n${direction(random)} ${limit(random)})`,
    () =>
      `(FROM keys WHERE n ${random.pick(['=', '>', '<>'])} (SELECT ${random.pick(['min(n)', 'DISTINCT 1', 'max(n) - 1'])} FROM keys))`,
    () => `(SELECT o.* FROM keys o ${random.pick(JOINS)} (VALUES (0), (2)) w(m) ON w.m = o.n)`,
  );
}

function joinCondition(maker) {
  const { random } = maker;
  const [[field, key], [second, secondKey]] = [maker.key(), maker.key()];
  const [mine, theirs] = [referenceTo(field, 'x'), `k.${key}`];
  const call = random.pick(FUNCTIONS[field.type.family]);
  const [ofMine, ofTheirs] = [mine, theirs].map((column) => `(${call.replaceAll('@', () => column)})`);
  const arm = () =>
    `${random.pick([`${mine} = ${theirs}`, `${theirs} = ${mine}`, `${mine} = ${theirs}`, 'x.id = k.kid'])} AND k.n = ${random.int(0, 3)} AND ${random.pick([maker.p(under('x')), 'k.kid > 3'])}`;
  return random.pick([
    `x.id BETWEEN k.kid AND k.kid + k.n`,
    `x.id >= k.kid - 1 AND x.id < k.kid + 1`,
    `${mine} BETWEEN ${theirs} AND ${theirs}`,
    `${mine} ${random.pick(ORDERINGS)} ${theirs} AND ${ofMine} ${random.pick(ORDERINGS)} ${ofTheirs}`,
    `${random.pick(['', 'NOT '])}${mine} ${random.pick(ORDERINGS)} ${theirs}`,
    `${ofMine} = ${ofTheirs}`,
    `${mine} = ${ofTheirs}`,
    `${ofMine} = ${theirs}`,
    `${mine} = ${theirs}::VARCHAR`,
    `${mine} = k.${secondKey}`,
    `${mine}::VARCHAR ${random.pick(['=', 'LIKE'])} ${random.pick([`${theirs}::VARCHAR`, `${theirs}::VARCHAR COLLATE nocase`])}`,
    `${mine} IS NOT DISTINCT FROM ${theirs}`,
    `x.id = coalesce(k.kid, ${maker.filters.anchor.id})`,
    `${mine} = ${theirs} AND ${referenceTo(second, 'x')} = k.${secondKey}`,
    `(${mine}, ${referenceTo(second, 'x')}) = (${theirs}, k.${secondKey})`,
    `(${mine} = ${theirs} OR x.id = k.n)`,
    `((${arm()}) OR (${arm()}))`,
  ]);
}

function conditionJoin(maker) {
  const { random } = maker;
  const [lake, keys, on] = [
    `${maker.relation(random.chance(0.15) ? 1 : 0)} x`,
    `${side(maker)} k`,
    joinCondition(maker),
  ];
  const sql = random.oneOf(
    () => `SELECT x.id FROM ${lake} ${random.pick(JOINS)} ${keys} ON ${on}`,
    () => `SELECT x.id, k.n FROM ${keys} ${random.pick(JOINS.slice(0, 6))} ${lake} ON ${on}`,
    () => `SELECT x.id, k.n FROM ${lake}, ${keys} WHERE ${on}`,
    () => `SELECT x.id, k.n FROM ${lake} ${random.pick(JOINS.slice(3, 6))} ${keys} ON x.id % 5 = k.n WHERE ${on}`,
    () => `SELECT x.id FROM ${lake} WHERE ${random.pick(['', '', 'NOT '])}EXISTS (FROM ${keys} WHERE ${on})`,
    () => `SELECT k.n, (SELECT count(*) FROM ${lake} WHERE ${on}) AS found FROM ${keys}`,
  );
  return { sql };
}

/** Sides that are run as they are written: one row of constants, aggregates, groups, and a LIMIT whose order may tie. */
function summaryJoin(maker) {
  const { random, filters } = maker;
  const [field, key] = maker.key();
  const mine = referenceTo(field, 'x');
  const from = random.pick([
    'keys',
    'keys',
    `(SELECT id % 4 AS n, id AS kid, ${bare(field)} AS k_ FROM ${maker.scan()})`,
  ]);
  const column = from === 'keys' ? key : 'k_';
  const query = random.oneOf(
    () => `SELECT ${filters.constant(field)} AS e`,
    () => `SELECT ${random.pick(['min', 'max'])}(${column}) AS e FROM ${from}${random.pick(['', ' WHERE n > 99'])}`,
    () => `SELECT ${column} AS e FROM ${from} ORDER BY kid${direction(random)}, 1 LIMIT 1`,
    () => `SELECT ${column} AS e FROM ${from} WHERE n > 99`,
    () =>
      `SELECT ${column} AS e FROM ${from} GROUP BY ${random.pick(['1', 'ALL', column])} HAVING sum(n) > ${random.int(0, 3)}`,
    () =>
      `SELECT ${column} AS e FROM ${from} GROUP BY 1 ORDER BY count(*) DESC, e${direction(random)} ${limit(random)}`,
    () => `SELECT ${applied(random, field, column)} AS e FROM ${from} WHERE kid >= 0 ORDER BY kid DESC LIMIT 1`,
    () => `SELECT DISTINCT ${column} AS e FROM ${from} WHERE n = 1`,
  );
  const test = (value) =>
    random.oneOf(
      () => `${mine} ${random.pick(['=', '=', '<>', 'IS NOT DISTINCT FROM', ...ORDERINGS])} ${value}`,
      () => `${mine} ${random.pick(['', 'NOT '])}BETWEEN ${value} AND ${value}`,
      () => `${mine} ${random.pick(['=', ...ORDERINGS])} (${applied(random, field, value)})`,
      () => `${mine} = coalesce(${value}, ${filters.constant(field)})`,
      () => `(${mine} IN (${value}, ${filters.constant(field)}) OR ${maker.p(under('x'))})`,
    );
  const lake = `SELECT x.id FROM ${maker.scan()} x`;
  const sql = random.oneOf(
    () => `${lake} WHERE ${test(`(${query})`)}`,
    () => `${lake} WHERE ${mine} ${random.pick(['', '', 'NOT '])}IN (${query})`,
    () => `${lake}, (${query}) w WHERE ${test('w.e')}`,
    () => `${lake} ${random.pick(JOINS)} (${query}) w ON ${test('w.e')}`,
    () => `${lake} LEFT JOIN (${query}) w ON x.id % 2 = 0 WHERE ${test('w.e')}`,
    () => `WITH w AS (${query}) ${lake}, w WHERE ${test('w.e')}`,
    () => `WITH keys AS (FROM keys WHERE n > 0), w(e) AS (${query}) ${lake} WHERE ${mine} IN (FROM w)`,
    () => `WITH w AS (${query}), u AS (FROM w) ${lake} WHERE ${test('(SELECT max(e) FROM u)')}`,
  );
  return { sql };
}

/** Whichever rows of a tie the LIMIT picks, each has a partner in the lake, so their number is defined. */
function tiedSide(maker) {
  const { random, lake } = maker;
  const ranked = `SELECT id FROM ${lake.source} WHERE id >= 0 ORDER BY ${random.pick([bare(maker.scalar()), 'id % 3'])}${direction(random)} ${limit(random)}`;
  const sql = random.pick([
    `SELECT count(*) FROM ${lake.source} WHERE id IN (${ranked})`,
    `SELECT count(*) FROM ${lake.source} JOIN (${ranked}) USING (id)`,
  ]);
  return { sql };
}

function rowMembership(maker) {
  const { random, lake } = maker;
  const [[first, firstKey], [second, secondKey]] = [maker.key(), maker.key()];
  const mine = random.pick([bare(second), bare(second), 'id', '1', ...(lake.partition ? ['part'] : [])]);
  const columns = `${firstKey}, ${random.pick([secondKey, secondKey, 'kid', 'NULL'])}`;
  const query = `SELECT ${random.chance(0.2) ? `(${columns})` : columns} FROM ${side(maker)}`;
  return {
    sql: `SELECT id FROM ${maker.scan()} WHERE (${bare(first)}, ${mine}) ${random.pick(['', '', '', 'NOT '])}IN (${query})`,
  };
}

export const RANKS_AND_JOINS = {
  page,
  rankedExpression,
  rankedUnion,
  argExtreme,
  conditionJoin,
  summaryJoin,
  tiedSide,
  rowMembership,
};

export const RANKS_AND_JOINS_WEIGHTS = {
  ...{ page: 5, rankedExpression: 3, rankedUnion: 2, argExtreme: 2 },
  ...{ conditionJoin: 6, summaryJoin: 5, tiedSide: 1, rowMembership: 2 },
};
