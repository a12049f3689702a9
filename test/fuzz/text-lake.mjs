import fs from 'node:fs';
import path from 'node:path';

const WORDS = ['ash', 'elm', 'oak', 'yew', 'größe', '007', '\ufeffmark'];
/** Texts that look like the end of a field or of a record. */
const TRAPS = [
  'two\nlines',
  'a\r\nb',
  '\n',
  '\n\n7,elm,1\n',
  'say "hi"',
  "it's",
  'a,b;c|d\te',
  '# no',
  '\\',
  '"\n"',
  '',
];
const COLUMNS = { id: 'BIGINT', word: 'VARCHAR', n: 'DOUBLE', day: 'DATE', note: 'VARCHAR' };
const DECLARED = `{${Object.entries(COLUMNS).map(([name, type]) => `'${name}': '${type}'`)}}`;
const text = (value) => `'${value.replaceAll("'", "''")}'`;

/** A few CSV or JSON Lines files, written byte by byte in one of the ways that people and programs write them. */
export class TextLake {
  files = [];
  #next = 0;

  constructor(random, dir) {
    Object.assign(this, { random, dir });
    this.format = random.weighted({ csv: 2, jsonl: 1 });
    const isCsv = this.format === 'csv';
    this.style = {
      delim: random.weighted({ ',': 4, ';': 1, '\t': 1, '|': 1 }),
      quote: random.weighted({ '"': 5, "'": 1 }),
      backslashes: random.chance(0.15),
      quotesAll: random.chance(0.2),
      newline: random.weighted({ '\n': 8, '\r\n': 4, '\r': Number(isCsv) }),
      mark: isCsv && random.chance(0.2),
      titles: isCsv && random.chance(0.2) ? random.times(1, 3, () => random.pick(['Report', '5" disks'])) : [],
      header: random.chance(0.9),
      comments: isCsv && random.chance(0.15),
      blanks: random.chance(0.2),
      closes: random.chance(0.75),
      traps: random.pick([0, 0, 0.05, 0.4]),
      dayFirst: random.chance(0.25),
    };
    this.isHive = random.chance(0.25);
    this.options = isCsv ? this.#csvOptions() : this.#jsonOptions();
    for (let count = random.pick([1, 1, 1, 2, 3]); count > 0; count--) this.add();
  }

  #csvOptions() {
    const { random, style } = this;
    const layout = [
      style.titles.length > 0 && `skip = ${style.titles.length}`,
      style.comments && "comment = '#'",
      style.dayFirst && "dateformat = '%d/%m/%Y'",
    ];
    if (random.chance(0.25)) {
      const [delim, quote, escaping] = [style.delim, style.quote, style.backslashes ? '\\' : style.quote].map(text);
      const syntax = `delim = ${delim}, quote = ${quote}, escape = ${escaping}, header = ${style.header}`;
      return [`auto_detect = false, columns = ${DECLARED}`, syntax, ...layout];
    }
    return [
      ...layout.filter(() => random.chance(0.7)),
      !style.header && `header = false, names = [${Object.keys(COLUMNS).map(text)}]`,
      // A short sample leaves DuckDB to meet quotes and types that it has not seen.
      random.chance(0.3) && 'sample_size = 20',
      random.pick([false, false, false, 'all_varchar = true', "nullstr = 'elm'", 'null_padding = true']),
      random.chance(0.1) && "types = {'n': 'DECIMAL(9, 1)'}",
      random.chance(0.1) && 'strict_mode = false',
    ];
  }

  #jsonOptions() {
    const { random } = this;
    return [
      !this.style.dayFirst && random.chance(0.25) && `columns = ${DECLARED}`,
      random.chance(0.3) && "format = 'newline_delimited'",
      random.chance(0.15) && 'ignore_errors = true',
    ];
  }

  source(...more) {
    const glob = text(`${this.dir}/${this.isHive ? '*/' : ''}*.${this.format}`);
    return `read_${this.format === 'csv' ? 'csv' : 'json'}(${[glob, ...this.options, ...more].filter(Boolean).join(', ')})`;
  }

  get lastId() {
    return this.#next - 1;
  }

  #row(traps) {
    const { random } = this;
    const day = String(random.int(1, 28)).padStart(2, '0');
    return {
      id: this.#next++,
      word: random.chance(0.03) ? random.pick(WORDS) : `w${random.int(0, 150)}`,
      n: random.chance(0.02) ? null : random.int(0, 400) / 2,
      day: this.style.dayFirst ? `${day}/03/2024` : `2024-03-${day}`,
      note: random.chance(traps) ? random.pick(TRAPS) : 'plain',
    };
  }

  #field(value) {
    const { quote, quotesAll, backslashes } = this.style;
    if (typeof value !== 'string') return String(value ?? '');
    if (!quotesAll && !/[\r\n"',;|\t#\\]/.test(value)) return value;
    const escaped = backslashes ? value.replaceAll('\\', '\\\\') : value;
    return quote + escaped.replaceAll(quote, (backslashes ? '\\' : quote) + quote) + quote;
  }

  #lines(count, traps = this.style.traps) {
    const { random, style } = this;
    return Array.from({ length: count }, () => this.#row(traps)).flatMap((row) => [
      ...(style.blanks && random.chance(0.05) ? [''] : []),
      ...(style.comments && random.chance(0.05) ? [random.pick(['# a note', '# 5" wide', "# it's"])] : []),
      this.format === 'csv' ? Object.values(row).map(this.#field, this).join(style.delim) : JSON.stringify(row),
    ]);
  }

  #write(file) {
    const { random, style } = this;
    const header = this.format === 'csv' && style.header ? [Object.keys(COLUMNS).join(style.delim)] : [];
    const lines = [...style.titles, ...header, ...this.#lines(random.chance(0.1) ? 3 : random.int(120, 400))];
    fs.writeFileSync(
      file,
      (style.mark ? '\ufeff' : '') + lines.join(style.newline) + (style.closes ? style.newline : ''),
    );
  }

  add() {
    const folder = this.isHive ? `part=${this.random.pick(['1', '20', 'a%20b', 'NULL'])}` : '';
    const file = path.join(this.dir, folder, `${this.random.int(0, 9)}-${this.#next}.${this.format}`);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    this.#write(file);
    this.files.push(file);
  }

  /** Changes one file, and says how. */
  change() {
    const { random, style } = this;
    const file = random.pick(this.files);
    const old = fs.readFileSync(file, 'latin1');
    const isClosed = old.endsWith(style.newline);
    const append = (traps) => {
      const lines = this.#lines(random.pick([1, 5, 60]), traps).join(style.newline);
      fs.appendFileSync(file, (isClosed ? '' : style.newline) + lines + (style.closes ? style.newline : ''));
    };
    const changes = {
      'appended to': () => append(),
      'given new kinds of field': () => append(0.5),
      'continued in their last line': () => (isClosed ? append() : fs.appendFileSync(file, 'er')),
      'edited and appended to': () => {
        const digit = random.int(1, 9);
        fs.writeFileSync(file, old.replace(/w\d(?=\d)/g, random.pick([`w${digit}`, `w${digit}0`])), 'latin1');
        append();
      },
      replaced: () => this.#write(file),
      added: () => this.add(),
    };
    const name = random.chance(0.4) ? 'appended to' : random.pick(Object.keys(changes));
    changes[name]();
    return name;
  }
}
