// Lakes of logs that keep changing: files come and go at either end, keys arrive late, types drift and lines are torn.
import fs from 'node:fs';
import { gzipSync } from 'node:zlib';

const pad = (number, width = 2) => String(number).padStart(width, '0');
const day = (n) => `2024-${pad(1 + (n % 12))}-${pad(1 + (n % 28))}`;

/** For each field, the forms that its values may take in a file. The first is the usual one. */
const JSON_FORMS = {
  n: [(n) => n, (n) => n + 0.5, (n) => -n, () => null, (n) => `${n}`, (n) => n % 2 === 0],
  word: [(n) => `w${n}`, (n) => `w${n}`, () => null, (n) => n, (n) => ({ inner: n })],
  at: [
    (n) => `${day(n)}T10:00:00Z`,
    (n) => `${day(n)}T10:00:00.${pad(n % 1000, 3)}Z`,
    (n) => `${day(n)}T10:00:00+02:00`,
    (n) => `${day(n)} 10:00:00`,
    () => null,
    day,
    () => 'noon',
  ],
  day: [
    day,
    day,
    (n) => `${pad(1 + (n % 28))}-02-24`,
    (n) => `${pad(1 + (n % 28))}-02-2024`,
    () => null,
    () => '10:00:00',
  ],
  who: [
    (n) => ({ name: `u${n}`, age: n % 50 }),
    (n) => ({ age: n / 4, name: `u${n}`, born: day(n) }),
    () => ({}),
    () => null,
    (n) => ({ [`k${n % 40}`]: n }),
    (n) => ({ Name: `u${n}` }),
  ],
  tags: [(n) => [n, n + 1], () => [], (n) => [n + 0.5], () => [null], (n) => [{ t: n }], (n) => [-n]],
};

const CSV_FORMS = {
  n: [(n) => n, (n) => n + 0.5, () => '', (n) => `0${n}`, (n) => `n${n}`],
  word: [(n) => `w${n}`, (n) => `"w,${n}"`, (n) => `"w""${n}"`, () => '', (n) => n],
  at: [(n) => `${day(n)} 10:00:00`, day, () => ''],
  day: [day, (n) => `${pad(1 + (n % 28))}/02/2024`, (n) => `02/${pad(1 + (n % 28))}/2024`, () => ''],
};

/** SQL over a number `i`. */
const PARQUET_FORMS = {
  n: ['i::INTEGER', 'i::BIGINT', 'i + 0.5::DOUBLE', '(i / 4)::DECIMAL(9, 2)', 'i::FLOAT', 'NULL', 'i::VARCHAR'],
  word: ["'w' || i", 'NULL', 'i', 'NULL::VARCHAR'],
  // DuckDB 1.5 has no cast from nanoseconds straight to milliseconds.
  at: ['TIMESTAMP', 'TIMESTAMP_NS', 'TIMESTAMP::TIMESTAMP_MS', 'TIMESTAMPTZ', 'DATE'].map(
    (type) => `make_timestamp_ns(1704067200000000000 + i * 3600000000000 + i % 3 * 499999700)::${type}`,
  ),
};

const FORMS = { json: JSON_FORMS, csv: CSV_FORMS, parquet: PARQUET_FORMS };

/** The options of the readers that a lake is indexed and queried with. */
const READERS = {
  json: [
    '',
    ', union_by_name = true',
    ', union_by_name = true',
    ', maximum_sample_files = 3',
    ', maximum_sample_files = -1',
    ', union_by_name = true, sample_size = 2',
    ", union_by_name = true, format = 'newline_delimited', ignore_errors = true",
    ", maximum_sample_files = 2, format = 'newline_delimited', ignore_errors = true",
    ", columns = {id: 'BIGINT', word: 'VARCHAR'}",
    ", columns = {id: 'INTEGER', word: 'JSON', late1: 'BIGINT', n: 'VARCHAR'}",
    ", columns = {id: 'BIGINT'}",
    ", format = 'newline_delimited', ignore_errors = true, columns = {id: 'BIGINT', n: 'TINYINT', day: 'DATE'}",
    ", format = 'newline_delimited', ignore_errors = true, columns = {n: 'DOUBLE', id: 'BIGINT', who: 'STRUCT(name VARCHAR)'}",
  ],
  csv: [
    '',
    ', files_to_sniff = 3',
    ', files_to_sniff = -1',
    ', union_by_name = true',
    ", union_by_name = true, types = {n: 'VARCHAR'}",
    ", types = {word: 'VARCHAR'}, files_to_sniff = 2",
    ", columns = {id: 'INTEGER', n: 'VARCHAR', word: 'VARCHAR', \"at\": 'TIMESTAMP', day: 'DATE'}",
    ", auto_detect = false, header = true, columns = {id: 'INTEGER', n: 'VARCHAR', word: 'VARCHAR', \"at\": 'VARCHAR', day: 'VARCHAR'}",
    ", auto_detect = false, header = true, columns = {id: 'DOUBLE', word: 'VARCHAR', n: 'VARCHAR', \"at\": 'VARCHAR', day: 'VARCHAR'}",
  ],
  parquet: ['', ', union_by_name = true', ', union_by_name = true'],
};

export class LiveLake {
  /** The numbers of the files, which sort as their names do. */
  files = [];
  #ids = 0;

  constructor(random, dir, connection) {
    Object.assign(this, { random, dir, connection });
    this.format = random.weighted({ json: 5, csv: 3, parquet: 2 });
    this.ending = this.format === 'json' && random.chance(0.3) ? 'json.gz' : this.format;
    this.options = random.pick(READERS[this.format]);
    this.oddity = random.pick([0, 0.03, 0.1, 0.25]);
    const fields = Object.entries(FORMS[this.format]).filter(() => this.format !== 'json' || random.chance(0.65));
    this.usual = new Map(fields.map(([name, forms]) => [name, random.chance(0.8) ? forms[0] : random.pick(forms)]));
  }

  /** A reader call on the lake. The folder of a file goes by its number, so a query may be on a part of the lake. */
  source(options = this.options, folder = '*') {
    return `read_${this.format}('${this.dir}/${folder}/*.${this.ending}'${options})`;
  }

  /** Mostly the indexed source, and sometimes a sub-folder or another reader. */
  anySource() {
    const { random } = this;
    const options = random.chance(0.2) ? random.pick(READERS[this.format]) : this.options;
    return this.source(options, random.chance(0.15) ? this.#folderOf(random.pick(this.files)) : '*');
  }

  #folderOf(file) {
    return `d${Math.floor(file / 4)}`;
  }

  #pathOf(file) {
    return `${this.dir}/${this.#folderOf(file)}/f${file}.${this.ending}`;
  }

  async fill() {
    const count = this.random.chance(0.1) ? 35 : this.random.int(4, 13);
    for (let file = 0; file < count; file++) await this.#write(500 + file);
  }

  /** Makes one change, and says which. */
  async change() {
    const { random, files } = this;
    const change = random.weighted({
      appended: 4,
      'lost at the start': 4,
      prepended: 1,
      'lost at the end': 1,
      rewritten: 1,
    });
    if (change.startsWith('lost') && files.length > 3)
      fs.rmSync(this.#pathOf(change.endsWith('start') ? files.shift() : files.pop()));
    else await this.#write({ prepended: files[0] - 1, rewritten: random.pick(files) }[change] ?? files.at(-1) + 1);
    return change;
  }

  async #write(file) {
    const { random, format } = this;
    const formOf = ([name, usual]) => [name, random.chance(this.oddity) ? random.pick(FORMS[format][name]) : usual];
    const isUnited = format === 'json' || this.options.includes('union');
    const forms = [...this.usual].filter(() => !isUnited || !random.chance(this.oddity)).map(formOf);
    const ids = random.times(random.chance(0.04) ? 0 : 2, 4, () => this.#ids++);
    const path = this.#pathOf(file);
    fs.mkdirSync(`${this.dir}/${this.#folderOf(file)}`, { recursive: true });
    if (format === 'parquet') {
      const select = forms.map(([name, sql]) => `, ${sql} AS "${name}"`).join('');
      await this.connection.run(
        `COPY (SELECT i AS id${select} FROM unnest([${ids}]::BIGINT[]) t(i)) TO '${path}.tmp' (FORMAT parquet)`,
      );
      fs.renameSync(`${path}.tmp`, path);
    } else {
      const text = format === 'json' ? this.#json(ids, forms, file) : this.#csv(ids, forms);
      fs.writeFileSync(path, path.endsWith('.gz') ? gzipSync(text) : text);
    }
    if (random.chance(0.015)) fs.truncateSync(path, Math.floor(0.6 * fs.statSync(path).size));
    this.files = [...new Set([...this.files, file])].sort((a, b) => a - b);
  }

  #json(ids, forms, file) {
    const { random } = this;
    const takesNewKeys = /union|-1|columns/.test(this.options) || random.chance(0.05);
    const late = takesNewKeys && random.chance(0.3) ? [[random.chance(0.03) ? 'ID' : `late${file % 3}`, (n) => n]] : [];
    const entries = random.chance(0.2) ? random.shuffled([...forms, ...late]) : [...forms, ...late];
    const lines = ids.map((id) =>
      JSON.stringify({ id, ...Object.fromEntries(entries.map(([name, form]) => [name, form(id)])) }),
    );
    const mayTear = this.options.includes('ignore_errors');
    return lines
      .map((line) => `${mayTear && random.chance(0.1) ? line.slice(0, random.int(5, line.length)) : line}\n`)
      .join('');
  }

  #csv(ids, forms) {
    const quote = this.random.chance(this.oddity) ? (cell) => (`${cell}`.startsWith('"') ? cell : `"${cell}"`) : String;
    const rows = ids.map((id) => [id, ...forms.map(([, form]) => form(id))].map(quote));
    return [['id', ...forms.map(([name]) => name)], ...rows].map((row) => `${row.join(',')}\n`).join('');
  }
}
