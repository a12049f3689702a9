import path from 'node:path';
import { macrosOf } from './everyday.mjs';
import { referenceTo } from './lake.mjs';
import { ID, Predicates } from './predicates.mjs';
import { name, text } from './types.mjs';

export const bare = (field) => referenceTo(field);
const escapeGlob = (file) => file.replace(/[[*?]/g, '[$&]');

/** The objects that queries read, besides the lake. `keys` holds a few real rows' values. */
export function objectsOf(lake, random) {
  const rows = lake.files.flatMap((file) => file.rows);
  const fields = lake.fields.filter(({ shape }) => shape !== 'list');
  const keys = random.times(3, 6, (n) => {
    const row = random.pick(rows);
    const cells = fields.map(
      (field) => `, TRY_CAST(${text(row[field.name])} AS ${field.type.sql}) AS k${lake.fields.indexOf(field)}`,
    );
    return `SELECT ${n} AS n, ${row.id} AS kid${cells.join('')}`;
  });
  return [
    `CREATE OR REPLACE ${random.pick(['', 'TEMP '])}TABLE keys AS ${keys.join(' UNION ALL ')}`,
    ...lake.fields.map(
      ({ pool, type }, index) => `SET VARIABLE x${index} = TRY_CAST(${text(random.pick(pool))} AS ${type.sql})`,
    ),
    `CREATE OR REPLACE TABLE spellings(word VARCHAR COLLATE nocase); INSERT INTO spellings VALUES ${fields
      .map((field) => `(upper(${text(random.pick(rows)[field.name])}))`)
      .concat("('A')")
      .join(', ')}`,
    `CREATE OR REPLACE VIEW stored AS FROM ${lake.source}`,
    `CREATE OR REPLACE TEMP VIEW passing AS SELECT * FROM stored WHERE id % 5 <> 0`,
    `CREATE OR REPLACE VIEW relabelled(${[ID, ...lake.fields].map((field, index) => name(index > 0 ? lake.fields.at(index - 2).name : field.name)).join(', ')}) AS FROM ${lake.source}`,
    ...macrosOf(lake),
  ];
}

/** The parts from which one query is made. */
export class Relations {
  constructor(random, lake, allowsParameters) {
    const file = random.pick(lake.files.filter(({ rows }) => rows.length > 0));
    Object.assign(this, { random, lake, file });
    this.filters = new Predicates(random, lake, random.pick(file.rows), allowsParameters);
  }

  p(refer = bare) {
    return this.filters.predicate(refer);
  }

  scalar() {
    return this.random.pick([
      ...this.lake.fields.filter(({ shape }) => shape !== 'list').flatMap((field) => [field, field, field]),
      ID,
    ]);
  }

  /** A field with its column in `keys`. */
  key() {
    const field = this.scalar();
    return [field, field === ID ? 'kid' : `k${this.lake.fields.indexOf(field)}`];
  }

  /** One of the ways to name the lake, or some of it. */
  scan() {
    const { random, lake, file } = this;
    const glob = `${lake.dir}/${lake.pattern}`;
    const some = () => random.shuffled([file, ...random.times(2, 5, () => random.pick(lake.files))]);
    switch (random.weighted({ call: 14, quoted: 4, view: 4, folder: 2, list: 2, spelling: 1, options: 1 })) {
      case 'quoted':
        return lake.options ? lake.source : text(glob);
      case 'view':
        return random.pick(['stored', 'stored', 'passing', 'memory.main.stored', 'relabelled']);
      case 'folder':
        return lake.call(text(`${lake.dir}/${file.folder}${file.folder ? '' : 'f0'}*.${lake.extension}`));
      case 'list':
        return lake.call(
          `[${(random.chance(0.7) ? some().map((one) => escapeGlob(one.path)) : [escapeGlob(file.path), glob]).map(text).join(', ')}]`,
        );
      case 'spelling':
        return lake.call(
          text(
            random.pick([
              path.relative('.', glob),
              `${lake.dir}/./${lake.pattern}`,
              `${lake.dir}/../lake/${lake.pattern}`,
            ]),
          ),
        );
      case 'options':
        return lake.call(
          text(glob),
          `, ${random.pick(['filename = true', 'hive_partitioning = false', 'hive_types_autocast = false', 'hive_partitioning = true'])}`,
        );
      default:
        return lake.source;
    }
  }

  /** The lake's columns under their own names, behind operators that a filter may or may not pass. */
  relation(depth = 1) {
    const { random } = this;
    if (depth === 0) return this.scan();
    const from = () => `${this.relation(random.chance(0.2) ? 1 : 0)} t`;
    const [first, second] = random.shuffled(this.lake.fields).map((field) => name(field.name));
    const field = this.scalar();
    const shapes = [
      ...Array(3).fill(() => `SELECT * FROM ${from()} WHERE ${this.p()}`),
      () => `SELECT t.* FROM ${from()} ORDER BY id`,
      () =>
        `SELECT DISTINCT id, ${this.lake.fields.map((one) => name(one.name)).join(', ')}${this.lake.partition ? ', part' : ''} FROM ${from()}`,
      () => `SELECT * REPLACE (id + 1 AS id) FROM ${from()}`,
      () => `SELECT * RENAME (${first} AS ${second}, ${second} AS ${first}) FROM ${from()}`,
      () => `SELECT * EXCLUDE (${first}), coalesce(${first}, ${first}) AS ${first} FROM ${from()}`,
      () =>
        `FROM ${from()} ${random.pick(['UNION ALL', 'UNION ALL BY NAME', 'UNION', 'EXCEPT', 'INTERSECT', 'EXCEPT ALL'])} FROM ${from()} WHERE ${this.p()}`,
      () => `WITH c AS ${random.pick(['', 'MATERIALIZED ', 'NOT MATERIALIZED '])}(FROM ${from()}) FROM c`,
      () =>
        random.pick([
          `FROM ${this.scan()} ORDER BY id LIMIT 25 OFFSET 3`,
          `SELECT *, count(*) OVER (PARTITION BY ${bare(field)}) AS w FROM ${this.scan()}`,
          `SELECT *, rank() OVER (ORDER BY id) AS w FROM ${this.scan()}`,
          `FROM ${this.scan()} QUALIFY rank() OVER (PARTITION BY ${bare(field)} ORDER BY id) = 1 AND id >= 0`,
          `SELECT DISTINCT ON (id % 9) * FROM ${this.scan()} ORDER BY id % 9, id`,
          `SELECT *, unnest([1, 2]) AS u FROM ${this.scan()}`,
        ]),
    ];
    return `(${random.oneOf(...shapes)})`;
  }
}
