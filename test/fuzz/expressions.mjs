import fs from 'node:fs';
import { text } from './types.mjs';

// Lakes and queries for what an index serves by more than a comparison: patterns, keys of JSON and of maps, file names,
// and the elements of lists. Each shape is drawn with the neighbours for which the same skipping would be wrong.

const WORDS = [
  ...['quota', 'Quota', 'QUOTA', 'session', 'ſeſſion', 'SESSION', 'kelvin', '\u212aelvin', 'colour', 'color'],
  ...['ошибка', 'ОШИБКА', 'ᲂшибка', 'οδος', 'ΟΔΟΣ', 'İzmir', 'izmir', 'straße', 'émile', 'ÉMILE', '日本語'],
  ...['a.b.c', 'a_b%c', 'x{01}', 'k]ey[', 'ab😀cd', 'abcd', 'aaab', 'two\nlines', 'back\\slash'],
];
const KEYS = ['k', 'K', 'a.b', '0', 'two words', 'é', '*', 'a'];
const NAMES = Array.from({ length: 40 }, (_, n) => `n${n}`);

const escaped = (literal) => literal.replace(/[!-/:-@[-`{-~]/g, '\\$&');

/** A lake of fixed columns with random values, and the queries for it. */
export class ExpressionLake {
  rows = [];

  constructor(random, dir, connection) {
    Object.assign(this, { random, dir, connection });
    this.format = random.weighted({ parquet: 4, json: 1 });
    this.drifts = this.format === 'parquet' && random.chance(0.5);
    const options = random.pick(['', '', ', filename = true', ", filename = 'origin'", ', union_by_name = true']);
    this.pathColumn = options.includes('origin') ? 'origin' : 'filename';
    this.source = `read_${this.format}(${text(`${dir}/*.${this.format}`)}${options})`;
  }

  async fill() {
    fs.mkdirSync(this.dir, { recursive: true });
    for (let file = 0; file < 10; file++) {
      // In some files the elements have another field, lack one, or have them in another order.
      const fields = ['name', 'size', 'actor', 'parts', 'tags'];
      const drifted = () => this.random.shuffled([...fields, 'extra']).slice(0, this.random.int(5, 6));
      const present = this.drifts && file > 0 && this.random.chance(0.4) ? drifted() : fields;
      const rows = this.random.times(1, 3, () => this.#row(present));
      const path = `${this.dir}/${file > 0 ? this.random.pick(['f', 'f', 'fé', 'F']) : 'A'}${file}.${this.format}`;
      await this.connection.run(`COPY (${rows.join(' UNION ALL ')}) TO ${text(path)}`);
    }
  }

  #row(fields) {
    const { random } = this;
    const line = random.times(1, 3, () => random.pick(WORDS)).join(random.pick([' ', '', ' 17 ']));
    this.rows.push(line);
    const orNull = (sql) => (random.chance(0.08) ? 'NULL' : sql);
    const name = () => `${orNull(text(random.pick(NAMES)))}::VARCHAR`;
    const list = (make, type) => `CAST(${orNull(`[${random.times(0, 3, make).join(', ')}]`)} AS ${type}[])`;
    const members = {
      name: ['VARCHAR', name],
      size: ['BIGINT', () => random.int(0, 60)],
      actor: ['STRUCT(name VARCHAR)', () => orNull(`{name: ${name()}}`)],
      parts: ['STRUCT(name VARCHAR)[]', () => list(() => `{name: ${name()}}`, 'STRUCT(name VARCHAR)')],
      tags: ['VARCHAR[]', () => list(name, 'VARCHAR')],
      extra: ['INTEGER', () => 1],
    };
    const struct = () => orNull(`{${fields.map((field) => `${field}: ${members[field][1]()}`).join(', ')}}`);
    const items = list(struct, `STRUCT(${fields.map((field) => `${field} ${members[field][0]}`).join(', ')})`);
    const value = (depth) =>
      depth > 0 && random.chance(0.6)
        ? random.oneOf(
            () => object(depth - 1),
            () => [value(0), value(0)],
            () => JSON.stringify(object(0)),
          )
        : random.pick([...NAMES.slice(0, 6), 7, null]);
    const object = (depth) =>
      Object.fromEntries([...KEYS, 'b'].filter(() => random.chance(0.7)).map((key) => [key, value(depth)]));
    const document = text(JSON.stringify(object(1)));
    // JSON files would give these other types.
    const typed =
      this.format === 'parquet'
        ? `, ${document}::JSON AS j, MAP {${KEYS.map((key) => `${text(key)}: ${name()}`).join(', ')}} AS m`
        : '';
    return `SELECT ${this.rows.length} AS id, ${orNull(text(line))}::VARCHAR AS line, ${document} AS doc, ${items} AS items,
      ${list(name, 'VARCHAR')} AS tags, ${list(name, 'VARCHAR')} AS labels, {name: ${name()}} AS owner${typed}`;
  }

  indexes() {
    const { random } = this;
    const kinded = (column) => ({ column, kind: random.weighted({ rows: 4, hash: 1, files: 2, substring: 1 }) });
    this.paths = random.times(5, 5, () => this.#steps());
    const keys = this.paths.map((steps) => this.#key(steps));
    const elements = ['name', 'size', 'actor.name', 'parts[*].name', 'tags'].map((path) => `items[*].${path}`);
    return [{ column: 'line', kind: 'substring' }, 'id', ...['lower(line)', 'tags', ...elements, ...keys].map(kinded)];
  }

  /** A query, with its values if it has a parameter. */
  query() {
    const shape = this.random.weighted({ regex: 5, ilike: 1, key: 3, filename: 1, unnest: 5, lambda: 3 });
    const made = this[shape]();
    return { shape, ...(made.sql ? made : { sql: `SELECT id FROM ${this.source} WHERE ${made}` }) };
  }

  #pattern(line) {
    const { random } = this;
    const characters = [...line];
    const pieces = [];
    for (let at = random.int(0, 2); at < characters.length && pieces.length < 4; ) {
      const literal = characters.slice(at, at + random.int(2, 9)).join('');
      at += [...literal].length;
      const [own, other] = [escaped(literal), escaped(random.pick(WORDS))];
      const [first, ...rest] = [...literal];
      const tail = escaped(rest.join(''));
      const sound = [
        own,
        own,
        own,
        own,
        own,
        `(${own})+`,
        `(?:${own}|${other})`,
        `(?P<g${at}>${own})`,
        '.*',
        `${own}+`,
      ];
      const tempting = [
        ...[`(${other})?${own}`, `${own}(${other})*`, `(${other}){0,2}${own}`, `(${other}|)${own}`, `${own}z?`],
        ...[`${own}😀?`, `${own}z{0}`, `${own}|${other}`, `(?i:${escaped(literal.toUpperCase())})`, `${own}z(?i)*`],
        ...[`\\Q${literal}\\E`, `[]${other}${escaped(first)}]${tail}`, `[^]${other}]${tail}`, `\\pL${tail}`, literal],
        ...[`[${escaped(first.toUpperCase() + first.toLowerCase())}]${tail}`, `[[:alpha:]${other}]${tail}`],
        ...[`\\x{${first.codePointAt(0).toString(16)}}${tail}`, `\\${first.codePointAt(0).toString(8)}${tail}`],
        ...[`\\b${own}`, `\\A${own}`, `${own}\\z`, `${own}{1,2}`, `\\C${tail}`],
      ];
      pieces.push(random.pick(random.chance(0.75) ? sound : tempting));
    }
    return pieces.join('');
  }

  #respelled(line) {
    return this.random.pick([line, line, line, line, line.toLowerCase(), line.toUpperCase()]);
  }

  regex() {
    const { random } = this;
    const line = random.pick(this.rows);
    const pattern = this.#pattern(this.#respelled(line));
    const [subject, options] = [random.pick(['line', 'line', 'lower(line)']), random.pick(['i', 'i', 's', 'ic', 'm'])];
    return random.oneOf(
      () => `regexp_matches(${subject}, ${text(pattern)})`,
      () => `regexp_matches(${subject}, ${text(`(?i)${pattern}`)})`,
      () => `regexp_matches(${subject}, ${text(pattern)}, '${options}')`,
      () => `regexp_matches(${subject}, ${text(this.#respelled(line))}, '${random.pick(['l', 'li'])}')`,
      () => `${subject} ${random.pick(['~', 'SIMILAR TO', '!~'])} ${text(`(?s).*${pattern}.*`)}`,
      () => `regexp_extract(${subject}, ${text(pattern)}) ${random.pick(["<> ''", "= ''", `= ${text(line)}`])}`,
      () => ({ sql: `SELECT id FROM ${this.source} WHERE regexp_matches(line, $1, $2)`, values: [pattern, options] }),
    );
  }

  ilike() {
    const { random } = this;
    const line = this.#respelled(random.pick(this.rows));
    const start = [...line].slice(0, 5).join('');
    const pattern = text(random.pick([line, `${start}%`, `%${start}%`, `_${[...line].slice(1).join('')}`]));
    const marker = random.pick(['', '', '', " ESCAPE '\\'", " ESCAPE 'A'", " ESCAPE '.'"]);
    return `${random.pick([`line ILIKE ${pattern}`, `line NOT ILIKE ${pattern}`, `lower(line) LIKE lower(${pattern})`])}${marker}`;
  }

  #steps() {
    const { random } = this;
    const column = random.pick(this.format === 'parquet' ? ['doc', 'j', 'j', 'm'] : ['doc']);
    const second = column === 'm' ? [] : random.pick([[], [], [], [], [0], ['b'], ['0']]);
    return [column, random.pick(['k', 'a', ...KEYS]), ...second];
  }

  /** Some spelling of a path. For a key with a dot, a digit or a star, the spellings do not all mean the same. */
  #key([column, ...steps]) {
    const { random } = this;
    const constant = (step) => (typeof step === 'number' ? step : text(step));
    const member = (parent, step) =>
      typeof step === 'string' && random.chance(0.5) ? `(${parent})."${step}"` : `(${parent})[${constant(step)}]`;
    if (column === 'm')
      return random.pick([
        member('m', steps[0]),
        `map_extract_value(m, ${text(steps[0])})`,
        `element_at(m, ${text(steps[0])})[1]`,
      ]);
    const extract = (parent, path) =>
      random.pick([
        `(${parent}->>${path})`,
        `json_extract_string(${parent}, ${path})`,
        `json_extract_path_text(${parent}, ${path})`,
      ]);
    const dollar = (quote) =>
      steps.map((step) => (typeof step === 'number' ? `[${step}]` : `.${quote}${step}${quote}`));
    const [first, last] = [steps[0], steps.at(-1)];
    return random.oneOf(
      () => extract(column, text(`$${dollar('"').join('')}`)),
      () => extract(random.pick([column, `${column}::JSON`]), text(`$${dollar('').join('')}`)),
      () => extract(column, text(`/${steps.join('/')}`)),
      () => extract(column, text(steps.join('.'))),
      () => `(${column}${steps.length > 1 ? `->${constant(first)}` : ''}->>${constant(last)})`,
      () => extract(steps.reduce(member, `${column}::JSON`), "'$'"),
    );
  }

  key() {
    const { random } = this;
    const key = this.#key(random.chance(0.85) ? random.pick(this.paths) : this.#steps());
    const value = () => text(random.pick(NAMES.slice(0, 6)));
    return `${key} ${random.pick([`= ${value()}`, `IN (${value()}, ${value()}, '7')`, 'IS NULL', `< ${value()}`])}`;
  }

  filename() {
    const { random, source, pathColumn } = this;
    const digit = random.int(0, 9);
    const test = (column) =>
      random.pick([
        `${column} LIKE '%/f${digit}.%'`,
        `${column} NOT ILIKE '%/f${digit}.%'`,
        `parse_filename(${column}, true) IN ('f${digit}', 'fé${digit}')`,
        `(regexp_extract(${column}, '(\\d)\\.[a-z]+$', 1) = '${digit}' OR id = ${digit})`,
      ]);
    const sql = random.pick([
      `SELECT id FROM ${source} WHERE ${test(pathColumn)}`,
      `SELECT id FROM ${source} t WHERE ${test(`t.${pathColumn}`)} AND id > 3`,
      `SELECT id FROM (SELECT id, ${pathColumn} AS path FROM ${source}) WHERE ${test('path')}`,
      `SELECT id FROM (SELECT id, '/f${digit}.x' AS filename FROM ${source}) WHERE ${test('filename')}`,
      `SELECT id FROM ${source}, (SELECT '/f${digit}.x' AS filename) WHERE ${test('filename')}`,
      `SELECT n, id FROM range(30) r(n) LEFT JOIN ${source} ON id = n WHERE ${test(`coalesce(${pathColumn}, '/f${digit}.x')`)}`,
      `SELECT id FROM ${source} WHERE ${pathColumn} IN (SELECT ${pathColumn} FROM ${source} WHERE id = ${digit})`,
    ]);
    return { sql };
  }

  /** A filter on a name. Some hold for NULL, and so for the rows that pad a shorter list or an outer join. */
  #test(name) {
    const { random } = this;
    const value = () => text(random.pick(NAMES));
    const sound = [`= ${value()}`, `= ${value()}`, `IN (${value()}, ${value()}, ${value()})`, "LIKE 'n3_'", "> 'n7'"];
    return random.oneOf(
      () => `${name} ${random.pick(sound)}`,
      () => `${name} ${random.pick(sound)}`,
      () => `upper(${name}) = upper(${value()})`,
      () => `(${name} = ${value()} OR ${name} ${random.pick([...sound, 'IS NULL'])})`,
      () => `${name} ${random.pick(['IS NULL', 'IS NOT NULL', `<> ${value()}`, `IS DISTINCT FROM ${value()}`])}`,
      () => `NOT ${name} ${random.pick([...sound, `= ANY([${value()}])`, '= ANY([]::VARCHAR[])'])}`,
      () => `coalesce(${name}, 'n1') = 'n1'`,
    );
  }

  #fill(template) {
    return template
      .replace(/<([\w.[\]'"]+)>/g, (_, name) => this.#test(name))
      .replace(/\bV\b/g, () => text(this.random.pick(NAMES)))
      .replace(/\bS\b/g, () => this.source);
  }

  unnest() {
    return { sql: this.#fill(this.random.pick(UNNESTS)) };
  }

  lambda() {
    return `${this.random.pick(['', '', '', 'NOT '])}(${this.#fill(this.random.pick(LAMBDAS))})`;
  }
}

/** `S` is the scan, `V` a name, and `<e>` a filter on `e`. */
const UNNESTS = [
  'FROM (SELECT id, unnest(tags) AS e FROM S) WHERE <e>',
  'SELECT id FROM (SELECT id, unnest(items) AS e FROM S) WHERE <e.name> AND e.size < 40',
  'SELECT id FROM (SELECT id, unnest(items) AS e FROM S) WHERE <e.actor.name> OR id = 3',
  'SELECT id FROM (SELECT id, unnest(items).actor.name AS e FROM S) WHERE <e>',
  'SELECT id FROM (SELECT id, unnest(items, recursive := true) FROM S) WHERE <name>',
  'SELECT id FROM (SELECT id, unnest(items, recursive := true) FROM S) WHERE <name_1>',
  'SELECT id FROM (SELECT id, unnest(items, recursive := true, keep_parent_names := true) FROM S) WHERE <"actor.name">',
  'SELECT id FROM (SELECT id, unnest(items, max_depth := 2) FROM S) WHERE <actor.name>',
  'SELECT id FROM (SELECT id, unnest(items, recursive := true) FROM S) t(id, a, b, c) WHERE <c>',
  'SELECT id FROM (SELECT id, e.* FROM (SELECT id, unnest(items) AS e FROM S)) WHERE <name>',
  'SELECT id FROM (SELECT id, unnest(e.parts) AS p FROM (SELECT id, unnest(items) AS e FROM S)) WHERE <p.name>',
  'FROM (SELECT id, unnest(tags) AS e, unnest(labels) AS f FROM S) WHERE <e>',
  'FROM (SELECT id, unnest(tags || labels) AS e FROM S) WHERE <e>',
  'FROM (SELECT id, unnest(list_transform(items, lambda x: x.actor.name)) AS e FROM S) WHERE <e>',
  "FROM (SELECT id, unnest(list_transform(tags, lambda x: 'n1')) AS e FROM S) WHERE <e>",
  'SELECT id FROM S, unnest(items) u(e) WHERE <e.name>',
  'SELECT id FROM S, unnest(items) u WHERE <u.name>',
  'SELECT id FROM S, unnest(items) u WHERE <u.unnest.name>',
  'SELECT id FROM S, unnest(tags) u, unnest(labels) WHERE <unnest>',
  'SELECT id, n FROM S, unnest(tags) WITH ORDINALITY u(e, n) WHERE <e>',
  'SELECT id FROM S, unnest(items) u(e), unnest(e.tags) w(f) WHERE <f>',
  'SELECT id FROM S, unnest(items) u(e) WHERE list_contains(e.tags, V) OR <e.parts[1].name>',
  'SELECT id FROM S, unnest(tags) u(e), unnest(tags) w(f) WHERE <e> AND e < f',
  'SELECT id, e FROM S LEFT JOIN unnest(tags) u(e) ON true WHERE <e>',
  'SELECT id, e FROM S LEFT JOIN LATERAL (SELECT unnest(tags) AS e) ON true WHERE <e>',
  'SELECT id, e FROM S LEFT JOIN LATERAL (FROM unnest(tags) u(e) WHERE <e>) ON true',
  'SELECT id FROM S JOIN unnest(tags) u(e) ON <e>',
  'SELECT id FROM S ANTI JOIN unnest(tags) u(e) ON <e>',
  'SELECT id, e FROM S, LATERAL (SELECT unnest(tags) AS e UNION ALL SELECT unnest(labels)) WHERE <e>',
  'SELECT id, e FROM S, LATERAL (SELECT e FROM unnest(tags) u(e) GROUP BY ROLLUP (e)) WHERE <e>',
  'SELECT n, e FROM range(25) r(n) LEFT JOIN (SELECT id, unnest(tags) AS e FROM S) ON id = n WHERE <e>',
  'FROM (SELECT unnest(tags) AS e FROM S UNION ALL SELECT unnest(items).name FROM S) WHERE <e>',
  'FROM (SELECT unnest(tags) AS e FROM S EXCEPT SELECT unnest(labels) FROM S) WHERE <e>',
  'SELECT e.name FROM (FROM S UNION ALL FROM S), unnest(items) u(e) WHERE <e.name>',
  'FROM (SELECT e.name AS name, count(*) FROM S, unnest(items) u(e) GROUP BY 1) WHERE <name>',
  'SELECT e, count(*) FROM S, unnest(tags) u(e) GROUP BY e HAVING <e>',
  'FROM (SELECT f, e, count(*) OVER (PARTITION BY f) FROM S, unnest(tags) u(e), unnest(tags) w(f)) WHERE <e>',
  'FROM (SELECT id, e FROM S, unnest(tags) u(e) ORDER BY id, e LIMIT 9) WHERE <e>',
  'SELECT id FROM S, unnest(tags) u(e) WHERE <e> ORDER BY id DESC LIMIT 2',
  'SELECT id FROM S WHERE EXISTS (FROM unnest(items) u(e) WHERE <e.name>)',
  'SELECT id FROM S WHERE NOT EXISTS (FROM unnest(items) u(e) WHERE <e.name>)',
  'SELECT id FROM S WHERE EXISTS (SELECT count(*) FROM unnest(tags) u(e) WHERE <e>)',
  'SELECT id FROM S WHERE V IN (SELECT e.actor.name FROM unnest(items) u(e))',
  'SELECT id FROM S WHERE V IN (SELECT unnest(tags) UNION SELECT unnest(labels))',
  'SELECT id FROM S WHERE V NOT IN (SELECT e.name FROM unnest(items) u(e) WHERE <e.name>)',
  'SELECT id FROM S, unnest(items) u(e) WHERE e.name IN (SELECT V UNION ALL SELECT V)',
  'SELECT id FROM S CROSS JOIN unnest(tags) u(e) JOIN (VALUES (V), (V), (NULL)) k(wanted) ON e = wanted',
  'SELECT x.id, y.id FROM S x, unnest(x.tags) u(e), S y, unnest(y.labels) w(f) WHERE e = f AND y.id = 2',
  'SELECT id FROM S, unnest(tags) u(e) WHERE e IN (SELECT unnest(labels) FROM S WHERE id = 2)',
  'SELECT x.id FROM S x JOIN (SELECT e, count(*) FROM S, unnest(tags) u(e) GROUP BY e) ON e = x.owner.name WHERE <e>',
  'SELECT id FROM S WHERE len(list_filter(items, lambda x: <x.name> AND x.size < 30)) > 0 ORDER BY id LIMIT 2',
  'SELECT id FROM (SELECT id, unnest(tags) AS e FROM S) WHERE <e> ORDER BY id LIMIT 2',
];

const LAMBDAS = [
  'list_contains(list_transform(items, lambda x: x.name), V)',
  'list_contains(list_transform(items, lambda x: upper(x.actor.name)), upper(V))',
  "list_contains(list_transform(items, lambda x: coalesce(x.name, 'n1')), 'n1')",
  'list_contains(list_transform(items, lambda owner: owner.name), V)',
  "list_contains(list_transform(items, lambda owner: owner['name']), V)",
  'list_contains(list_transform(items, lambda x: <x.name>), true)',
  'list_contains(list_transform(items, lambda x: <x.name>), false)',
  'list_has_any(flatten(list_transform(items, lambda x: x.tags)), [V, V, NULL])',
  'list_bool_or(list_transform(tags, lambda x: <x>))',
  'V IN [x.name FOR x IN items IF x.size < 40]',
  'V = ANY(list_distinct([x.actor.name FOR x IN items]))',
  'len(list_filter(items, lambda x: <x.name>)) > 0',
  'len(list_filter(items, lambda x: <x.name>)) = 0',
  'len(list_filter(items, lambda x: <x.name>)) < 2',
  'len(list_filter(tags, lambda x, i: <x> OR i = 2)) >= 1',
  'len(list_filter(tags, lambda x: <owner.name>)) > 0',
  'list_filter(items, lambda x: list_contains(x.tags, V)) <> []',
  'len(list_filter(items, lambda x: len(list_filter(x.parts, lambda x: <x.name>)) > 0)) > 0',
  'len(list_filter(items, lambda x: len(list_filter(x.parts, lambda y: <y.name> AND <x.name>)) > 0)) > 0',
  '<items[1].name>',
  '<tags[2]>',
];
