import path from 'node:path';
import { covered } from './covered.mjs';
import { EVERYDAY, EVERYDAY_WEIGHTS } from './everyday.mjs';
import { referenceTo } from './lake.mjs';
import { PARAMETER_MARK } from './predicates.mjs';
import { RANKS_AND_JOINS, RANKS_AND_JOINS_WEIGHTS } from './ranks-and-joins.mjs';
import { bare, Relations } from './relations.mjs';
import { randomTrap } from './traps.mjs';
import { text } from './types.mjs';

const under = (alias) => (field) => referenceTo(field, alias);
const JOINS = ['JOIN', 'JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN', 'SEMI JOIN', 'ANTI JOIN'];

/** Each method makes a query of one shape. */
class Query extends Relations {
  filter() {
    const items = this.random.pick(['*', '*', '*', 'id', 'count(*), sum(id)', `id, ${bare(this.scalar())}`]);
    // With no ORDER BY, a plain scan still has the order of its files and rows.
    const sql = `SELECT ${items} FROM ${this.scan()} WHERE ${this.p()}`;
    // ANY and ALL are joins, which keep no order.
    return { sql, ordered: !/\b(ANY|ALL)\(/.test(sql) };
  }

  virtual() {
    const columns = ['filename', ...(this.lake.format === 'parquet' ? ['file_row_number', 'file_index'] : [])];
    return { sql: `SELECT id, ${this.random.pick(columns)} FROM ${this.lake.source} WHERE ${this.p()}` };
  }

  nested() {
    return { sql: `SELECT * FROM ${this.relation()} s WHERE ${this.p(this.random.pick([bare, under('s')]))}` };
  }

  cte() {
    const uses = this.random.oneOf(
      () => `FROM c WHERE ${this.p()}`,
      () => `FROM c WHERE ${this.p()} UNION ALL FROM c WHERE ${this.p()}`,
      () => `SELECT id, (SELECT count(*) FROM c) AS total FROM c WHERE ${this.p()}`,
      () => `, stored AS (FROM c WHERE ${this.p()}) FROM stored WHERE ${this.p()}`,
      () => `SELECT x.id, y.id FROM c x, c y WHERE ${this.p(under('x'))} AND y.id = x.id + 1`,
    );
    return { sql: `WITH c AS (FROM ${this.relation(this.random.int(0, 1))}) ${uses}` };
  }

  grouped() {
    const field = this.scalar();
    const by = this.random
      .pick(['@', '@', 'ROLLUP (@)', 'GROUPING SETS ((@), ())', 'CUBE (@, id % 2)'])
      .replace('@', () => bare(field));
    const atom = (refer) => this.filters.atom(refer, field);
    const sql = this.random.oneOf(
      () => `SELECT count(*), sum(id) FROM ${this.scan()} GROUP BY ${by} HAVING ${atom(bare)}`,
      () =>
        `SELECT n FROM (SELECT ${bare(field)} AS g, sum(id) AS n FROM ${this.scan()} GROUP BY ${by}) WHERE ${atom(() => 'g')}`,
      () => `SELECT count(*) FILTER (${this.p()}), max(id) FROM ${this.scan()} WHERE ${this.p()} GROUP BY ${by}`,
    );
    return { sql };
  }

  selfJoin() {
    const { random } = this;
    // The rows that pad row groups share one id, and would join with each other by the million.
    const field = this.lake.hasRowGroups ? random.pick(this.lake.fields) : this.scalar();
    const join = random.pick(JOINS);
    const sides = /SEMI|ANTI/.test(join) ? ['x'] : ['x', 'y'];
    const equal = this.lake.hasRowGroups ? '=' : random.pick(['=', '=', '=', 'IS NOT DISTINCT FROM']);
    const using = field.shape === 'plain' && random.chance(0.25);
    const extra = random.chance(0.4) ? ` AND ${this.p(under(random.pick('xy')))}` : '';
    const on = using
      ? `USING (${bare(field)})`
      : `ON ${referenceTo(field, 'x')} ${equal} ${referenceTo(field, 'y')}${extra}`;
    const side = under(random.pick(sides));
    const where = random.chance(0.5)
      ? this.filters.atom(using && random.chance(0.5) ? bare : side, field)
      : this.p(side);
    return {
      sql: `SELECT ${sides.map((one) => `${one}.id`).join(', ')} FROM ${this.scan()} x ${join} ${this.scan()} y ${on} WHERE ${where}`,
    };
  }

  specialJoin() {
    const where = this.p(under(this.random.pick('xy')));
    const join = this.random.pick([
      'POSITIONAL JOIN @ y',
      'ASOF JOIN @ y ON x.id > y.id',
      'ASOF LEFT JOIN @ y ON x.id > y.id',
      ', LATERAL (FROM @ z WHERE z.id = x.id + 1) y',
    ]);
    return { sql: `SELECT x.id, y.id FROM ${this.scan()} x ${join.replace('@', () => this.scan())} WHERE ${where}` };
  }

  keyJoin() {
    const { random } = this;
    const [field, key] = this.key();
    const [column, from] = [referenceTo(field, 'x'), `${this.relation(random.chance(0.2) ? 1 : 0)} x`];
    const keys = random.oneOf(
      ...Array(3).fill(() => 'keys'),
      () => `(FROM keys WHERE n < ${random.int(0, 3)})`,
      () => `(SELECT id AS n, ${bare(field)} AS ${key} FROM ${this.scan()} WHERE id = ${this.filters.anchor.id})`,
      () => `(SELECT 0 AS n, ${this.filters.constant(field)} AS ${key})`,
    );
    const equal = `${column} ${random.pick(['=', '=', '=', '=', 'IS NOT DISTINCT FROM', '>='])} k.${key}`;
    const not = random.pick(['', '', '', '', 'NOT ']);
    const sql = random.oneOf(
      () => `SELECT x.id FROM ${from} ${random.pick(JOINS)} ${keys} k ON ${equal}`,
      () => `SELECT x.id, k.n FROM ${keys} k ${random.pick(JOINS.slice(0, 5))} ${from} ON ${equal}`,
      () => `SELECT k.n FROM ${keys} k ${random.pick(JOINS)} ${from} ON ${equal} AND ${this.p(under('x'))}`,
      () => `SELECT x.*, k.n FROM ${from}, ${keys} k WHERE ${equal} AND k.n <> 1`,
      () => `SELECT x.id FROM ${from} WHERE ${column} ${not}IN (SELECT ${key} FROM ${keys})`,
      () => `SELECT x.id FROM ${from} WHERE ${not}EXISTS (FROM ${keys} k WHERE ${equal})`,
      () =>
        `SELECT x.id FROM ${from} WHERE ${column} ${random.pick(['=', '=', '>', '<='])} (SELECT ${random.pick(['min', 'max'])}(${key}) FROM ${keys})`,
      () => `SELECT k.n, (SELECT count(*) FROM ${from} WHERE ${equal}) AS found FROM ${keys} k`,
      () =>
        `SELECT k.n, k.${key} IN (SELECT ${column} FROM ${from} WHERE ${this.p(under('x'))}) AS found FROM ${keys} k`,
      () => `SELECT x.id FROM ${from} WHERE ${column} IN (SELECT ${key} FROM ${keys}) OR ${this.p(under('x'))}`,
    );
    return { sql };
  }

  topK() {
    const { random } = this;
    const field = this.scalar();
    // Which of several tied rows comes first is not defined, so either the id decides or only the key is shown.
    const showsKey = !field.type.ties && random.chance(0.4);
    const order = `${showsKey ? random.pick(['1', 'ALL', bare(field)]) : bare(field)}${random.pick(['', ' ASC', ' DESC', ' DESC'])}${random.pick(['', '', ' NULLS FIRST', ' NULLS LAST'])}`;
    const where = random.chance(0.3) ? ` WHERE ${random.pick(['', 'NOT '])}${this.p()}` : '';
    const limit = `LIMIT ${random.pick([0, 1, 1, 1, 2, 3, 5, 20])}${random.chance(0.3) ? ` OFFSET ${random.int(0, 4)}` : ''}`;
    const from = random.chance(0.15) ? `(FROM ${this.scan()} WHERE ${this.p()})` : this.scan();
    return {
      sql: `SELECT ${showsKey ? bare(field) : '*'} FROM ${from}${where} ORDER BY ${order}${showsKey ? '' : ', id'} ${limit}`,
      ordered: true,
    };
  }

  extreme() {
    const { random } = this;
    const field = this.scalar();
    const items = random.times(1, 2, () => `${random.pick(['min', 'max'])}(${bare(field)})`);
    if (random.chance(0.1)) items.push(random.pick(['count(*)', 'max(id)']));
    const where = random.chance(0.3) ? ` WHERE ${random.pick(['', 'NOT '])}${this.p()}` : '';
    return { sql: `SELECT ${items.join(', ')} FROM ${this.scan()}${where}`, ties: field.type.ties };
  }

  covered() {
    return covered(this);
  }

  trap() {
    return randomTrap(this);
  }

  statement() {
    const query = `SELECT * FROM ${this.scan()} WHERE ${this.p()}`;
    const copy = text(`${path.dirname(this.lake.dir)}/copy.csv`);
    return this.random.pick([
      { sql: `CREATE OR REPLACE TEMP TABLE made AS ${query}`, readBack: 'FROM made' },
      { sql: `CREATE OR REPLACE TABLE ids(id BIGINT); INSERT INTO ids SELECT id FROM (${query}); FROM ids` },
      { sql: `COPY (${query}) TO ${copy}`, readBack: `SELECT content FROM read_text(${copy})` },
      { sql: `CREATE OR REPLACE TEMP VIEW recent AS ${query}; FROM recent WHERE ${this.p()}` },
    ]);
  }

  /** Three queries whose rows add up to those of `whole`. */
  partitioned() {
    const [whole, p] = [`SELECT id FROM ${this.scan()}`, this.p()];
    return { whole, sql: `${whole} WHERE ${p}`, others: [`${whole} WHERE NOT ${p}`, `${whole} WHERE ${p} IS NULL`] };
  }

  /** A query to repeat until the cache has learned it, and then some that it contains, or nearly does. */
  repeated() {
    const [select, p] = [
      `SELECT * FROM ${this.scan()} WHERE`,
      `${this.p()}${this.random.chance(0.5) ? ` AND ${this.p()}` : ''}`,
    ];
    const shifted = p
      .replace(/ (<|>)=? /, (_, sign) => ` ${sign}${this.random.pick(['', '='])} `)
      .replace(/\(\d+\)/, () => `(${this.random.int(0, 60)})`);
    return {
      learns: true,
      sql: `${select} ${p}`,
      others: [`${select} ${p} AND ${this.p()}`, `${select} ${shifted}`, `${select} ${p} OR ${this.p()}`],
    };
  }
}

export const SHAPES = {
  filter: 60,
  virtual: 2,
  nested: 12,
  cte: 4,
  grouped: 4,
  selfJoin: 6,
  specialJoin: 1,
  keyJoin: 12,
  topK: 10,
  extreme: 4,
  covered: 4,
  trap: 12,
  statement: 1,
  partitioned: 2,
  repeated: 2,
  ...EVERYDAY_WEIGHTS,
  ...RANKS_AND_JOINS_WEIGHTS,
};

/** A query, with two sets of values if it has parameters. */
export function randomQuery(random, lake, shape = random.weighted(SHAPES)) {
  const maker = new Query(
    random,
    lake,
    !['statement', 'partitioned', 'repeated'].includes(shape) && random.chance(0.12),
  );
  const query = { shape, ...((EVERYDAY[shape] ?? RANKS_AND_JOINS[shape])?.(maker) ?? maker[shape]()) };
  const style = random.pick(['?', '$', '$p']);
  const used = [];
  query.sql = query.sql.replace(PARAMETER_MARK, (_, index) => {
    const parameter = maker.filters.parameters[index];
    if (style === '?' || !used.includes(parameter)) used.push(parameter);
    return style === '?' ? style : `${style}${used.indexOf(parameter) + 1}`;
  });
  if (used.length === 0) return query;
  const [values, later] = [false, true].map((another) => {
    const list = used.map((parameter) => parameter(another));
    return style === '$p' ? Object.fromEntries(list.map((value, index) => [`p${index + 1}`, value])) : list;
  });
  return { ...query, values, ...(random.chance(0.3) ? { later } : {}) };
}
