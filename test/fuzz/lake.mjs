import fs from 'node:fs';
import path from 'node:path';
import { FUNCTIONS, name, ORDINARY, TYPES, text } from './types.mjs';

const COLUMN_NAMES = ['a', 'b', 'c', 'v', 'r', 'Mixed', 'two words', 'order', 'naïve', 'q"t', 'x.y', 'value', "it's"];
const ODD_FILE_NAMES = [' b', "it's", '[1]', '*', '?', 'é😀', '%20', '{a,b}', '$1', '"', 'B', '.x', 'k=1', '--'];
const PARTITIONS = [
  { sql: 'BIGINT', family: 'number', pool: ['1', '2', '10', '-3'] },
  { sql: 'VARCHAR', family: 'text', pool: ['1', '02', 'x', 'NULL'] },
  { sql: 'VARCHAR', family: 'text', pool: ['a%20b', 'A', 'a', 'a+b', '%C3%A9', '__HIVE_DEFAULT_PARTITION__'] },
  { sql: 'DATE', family: 'instant', pool: ['2024-03-01', '2024-03-02', '2024-3-9', 'null'] },
];
const READER_OPTIONS = {
  parquet: ['binary_as_string = true', 'file_row_number = true', "filename = 'origin'", 'hive_partitioning = false'],
  csv: [
    'all_varchar = true',
    "nullstr = 'a'",
    "types = {id: 'INTEGER'}",
    'files_to_sniff = 2',
    'null_padding = true',
    'ignore_errors = true',
    'header = true',
  ],
  json: [
    'maximum_sample_files = 2',
    'maximum_sample_files = -1',
    'maximum_depth = 1',
    'sample_size = 3',
    'ignore_errors = true',
  ],
};
/** DuckDB makes no smaller row group. */
const ROW_GROUP = 2048;

/** A field as a query spells it, below an optional alias. */
export function referenceTo(field, alias) {
  return `${alias ? `${alias}.` : ''}${name(field.name)}${field.shape === 'struct' ? '.k' : ''}`;
}

function randomField(random, column, format) {
  const type = random.pick(TYPES);
  // One odd value makes a text column VARCHAR, so most columns of a text format have none.
  const isOdd = random.chance(format === 'parquet' || type.family === 'text' ? 0.75 : 0.3);
  const step = random.pick([1, 1, 1, 3]);
  const ordinary = Array.from({ length: ORDINARY / step }, (_, n) => type.nth(n * step));
  const odd = isOdd ? type.odd.filter(() => random.chance(0.7)) : [];
  return {
    name: column,
    type,
    shape: format === 'csv' ? 'plain' : random.weighted({ plain: 6, struct: 1, list: 1 }),
    pool: [...ordinary, ...odd],
    ordinary,
    odd,
    spread: random.weighted({ scattered: 3, clustered: 2, skewed: 1 }),
    nulls: random.pick([0, 0.02, 0.05, 0.3]),
    functions: random.times(2, 2, () => random.pick(FUNCTIONS[type.family])),
  };
}

/** Random files, with a record of their rows from which queries take constants that match. */
export class RandomLake {
  files = [];
  #ids = 0;
  #names = 0;

  constructor(random, dir, connection) {
    Object.assign(this, { random, dir, connection });
    this.format = random.weighted({ parquet: 14, csv: 3, json: 3 });
    const columns = random.shuffled(COLUMN_NAMES).slice(0, random.int(2, 4));
    this.fields = columns.map((column) => randomField(random, column, this.format));
    this.layout = random.weighted({ flat: 5, folders: 2, hive: 3 });
    if (this.layout === 'hive') {
      const type = random.pick(PARTITIONS);
      this.partition = { name: 'part', type, shape: 'plain', pool: type.pool, functions: FUNCTIONS[type.family] };
    }
    this.drifts = random.chance(0.25);
    this.unites = random.chance(this.drifts ? 0.6 : 0.05);
    this.hasOddNames = random.chance(0.3);
    this.hasRowGroups = this.format === 'parquet' && random.chance(0.12);
    this.extension = this.format + (this.format !== 'parquet' && random.chance(0.15) ? '.gz' : '');
    this.dialect = {
      parquet: '',
      csv: random.pick(['', '', ", DELIMITER ';'", ', FORCE_QUOTE *', ", DATEFORMAT '%m/%d/%Y'"]),
      json: random.pick(['', '', ', ARRAY true']),
    }[this.format];
    this.options = this.unites ? ', union_by_name = true' : '';
    if (random.chance(0.25)) this.options += `, ${random.pick(READER_OPTIONS[this.format])}`;
    this.pattern = `${{ flat: '', folders: '**/', hive: '*/' }[this.layout]}*.${this.extension}`;
    this.source = this.call(text(`${dir}/${this.pattern}`));
  }

  call(paths, options = '') {
    return `read_${this.format}(${paths}${this.options}${options})`;
  }

  /** `isLarge` asks for so many files that the default strategy finds it worth skipping some. */
  async fill(isLarge) {
    // Types are sniffed from the first 10 CSV files and the first 32 JSON files.
    const isPastSample = this.random.chance(this.format === 'csv' ? 0.6 : 0.3);
    const few = isPastSample ? { parquet: 8, csv: 11, json: 33 }[this.format] : 4;
    const least = isLarge && !this.hasRowGroups ? { parquet: 70, csv: 14, json: 40 }[this.format] : few;
    for (let count = least + this.random.int(0, 3); count > 0; count--) await this.add();
  }

  async add(prefix = 'f') {
    const { random } = this;
    const part = this.partition && random.pick(this.partition.pool);
    const folder = { flat: '', folders: random.pick(['x/', 'x/', 'x/y/', 'x-1/', 'Z/']), hive: `part=${part}/` }[
      this.layout
    ];
    const odd = this.hasOddNames && random.chance(0.5) ? random.pick(ODD_FILE_NAMES) : '';
    const number = String(this.#names++).padStart(2, '0');
    const file = { path: `${this.dir}/${folder}${prefix}${number}${odd}.${this.extension}`, folder, part };
    await this.write(file);
    this.files.push(file);
  }

  /** Adds, overwrites or removes a file. A new one may sort first, and so decide the schema. */
  async change(mayOverwrite) {
    const { random, files } = this;
    const action = random.weighted({
      add: 3,
      first: 1,
      overwrite: mayOverwrite ? 3 : 0,
      remove: files.length > 3 ? 2 : 0,
    });
    if (action === 'add' || action === 'first') await this.add(action === 'add' ? 'f' : 'a');
    else if (action === 'overwrite') await this.write(random.pick(files));
    else fs.rmSync(files.splice(random.int(0, files.length - 1), 1)[0].path);
    return action;
  }

  async write(file, attempts = 20) {
    const { random, fields } = this;
    const centre = random.fraction();
    const count = this.format === 'parquet' && random.chance(0.04) ? 0 : random.int(1, 12);
    file.rows = Array.from({ length: count }, () => ({
      id: String(this.#ids++),
      part: file.part,
      ...Object.fromEntries(fields.map((field) => [field.name, this.#cell(field, centre)])),
    }));
    const rows = count > 0 ? file.rows : [{ id: '0' }];
    const literal = (cell) => (Array.isArray(cell) ? `[${cell.map(text).join(', ')}]::VARCHAR[]` : text(cell ?? null));
    const values = rows.map(
      (row, n) => `(${n}, ${row.id}, ${fields.map((field) => literal(row[field.name])).join(', ')})`,
    );
    let from = `(VALUES ${values.join(', ')}) t(n, id, ${fields.map((_, index) => `f${index}`).join(', ')})`;
    let items = fields.map((field, index) => this.#item(field, `f${index}`));
    if (this.drifts && random.chance(0.2)) items = random.shuffled(items);
    if (this.drifts && this.unites && random.chance(0.25)) items.pop();
    if (this.drifts && (this.unites || this.format === 'parquet') && random.chance(0.15)) items.push('n AS extra');
    if (this.hasRowGroups && count > 1 && random.chance(0.4)) {
      // Rows of NULLs spread the real ones over several row groups. Their ids differ too, so that `id` breaks every tie.
      const id = `-${3 * ROW_GROUP * this.#ids} - range`;
      const padding = `SELECT range / ${ROW_GROUP} * ${count / 3}, ${id}${', NULL'.repeat(fields.length)} FROM range(${3 * ROW_GROUP})`;
      from = `(FROM ${from} UNION ALL ${padding} ORDER BY 1, 2)`;
    }
    const options = this.format === 'parquet' ? `, ROW_GROUP_SIZE ${ROW_GROUP}` : this.dialect;
    const query = `SELECT id::BIGINT AS id, ${items.join(', ')} FROM ${from}${count > 0 ? '' : ' LIMIT 0'}`;
    fs.mkdirSync(path.dirname(file.path), { recursive: true });
    const copy = `COPY (${query}) TO ${text(file.path)} (FORMAT ${this.format}, USE_TMP_FILE false${options})`;
    await this.connection.run(copy).catch((error) => {
      // DuckDB 1.5 fails on some casts that it was only to try, so other values are drawn.
      if (attempts === 0 || !/Conversion Error/.test(error.message)) throw error;
      return this.write(file, attempts - 1);
    });
  }

  #item({ name: column, type, shape }, source) {
    const drifted = this.drifts && type.drifts && this.random.chance(0.2) ? this.random.pick(type.drifts) : type.sql;
    const suffix = shape === 'list' ? '[]' : '';
    const value = `TRY_CAST(TRY_CAST(${source} AS ${type.sql}${suffix}) AS ${drifted}${suffix})`;
    const spelling =
      this.drifts && this.random.chance(0.1) ? column.replace(/[a-z]/, (letter) => letter.toUpperCase()) : column;
    return `${shape === 'struct' ? `CASE WHEN id % 17 <> 3 THEN {k: ${value}, n: n::INTEGER} END` : value} AS ${name(spelling)}`;
  }

  #cell({ ordinary, odd, spread, nulls, shape }, centre) {
    const { random } = this;
    const value = () => {
      if (random.chance(nulls)) return null;
      if (odd.length > 0 && random.chance(0.25)) return random.pick(odd);
      const place = { scattered: (x) => x, clustered: (x) => centre * 0.85 + x * 0.15, skewed: (x) => x ** 3 }[spread];
      return ordinary[Math.floor(place(random.fraction()) * ordinary.length)];
    };
    return shape === 'list' && !random.chance(nulls) ? random.times(0, 3, value) : shape === 'list' ? null : value();
  }

  /** Every kind of index on every kind of target. Those that a type does not allow end as warnings. */
  randomIndexes() {
    const { random } = this;
    const kindFor = ({ family }) =>
      random.weighted({
        rows: 5,
        hash: 1,
        files: 2,
        ranges: family === 'text' ? 0 : 2,
        substring: family === 'text' ? 3 : 0,
      });
    const indexes = this.fields.flatMap((field) => [
      ...(random.chance(0.6) ? [referenceTo(field)] : []),
      { column: referenceTo(field), kind: kindFor(field.type) },
      ...(field.shape !== 'list' && random.chance(0.3)
        ? [
            {
              column: field.functions[0].replaceAll('@', () => referenceTo(field)),
              kind: kindFor(field.type),
              isExpression: true,
            },
          ]
        : []),
    ]);
    return [...indexes, ...(random.chance(0.6) ? [{ column: 'id', kind: kindFor({}) }] : [])];
  }
}
