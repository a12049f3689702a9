import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { agree, answerOf, difference } from './answers.mjs';
import { LiveLake } from './live-lake.mjs';

const FIELDS = ['id', 'n', 'word', '"at"', 'day', 'who.name', 'who.age', 'late1', 'tags'];

/** One lake that keeps changing, with upkeep now and then. It has the methods of `Round` that the runner calls. */
export class LiveRound {
  isOver = false;
  #reports = [];
  #history = [];

  constructor(random, dir, { strategy, tally, record }) {
    Object.assign(this, { random, dir, strategy, tally, record });
  }

  async open() {
    const { random } = this;
    const threads = random.pick(['1', '2']);
    const create = () => DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads });
    const limits = random.chance(0.2) ? { segmentRows: 8, sliceEntries: 16 } : undefined;
    this.instance = await create();
    this.db = wrap(await create(), {
      strategy: this.strategy,
      limits,
      onQuery: (report) => this.#reports.push(report),
    });
    this.defaultDb = wrap(await create());
    this.connections = await Promise.all([this.instance, this.db, this.defaultDb].map((db) => db.connect()));
    if (random.chance(0.3))
      for (const connection of this.connections) await connection.run("SET TimeZone = 'America/New_York'");
    this.lake = new LiveLake(random, `${this.dir}/lake`, this.connections[0]);
    await this.lake.fill();
    this.tally.add(`live lakes of ${this.lake.format}`);
    this.isOver = !(await this.#addIndexes(['id', ...random.shuffled(FIELDS.slice(1)).slice(0, 5)]));
  }

  close() {
    for (const handle of [...(this.connections ?? []), this.instance, this.db, this.defaultDb]) handle?.closeSync();
  }

  found(kind, { sql }, detail) {
    if (this.record({ kind, detail, sql, history: this.#history })) this.isOver = true;
  }

  /** Says whether there is an index now. */
  async #addIndexes(fields) {
    const { random, lake } = this;
    const columns = [];
    for (const column of fields) {
      const { error } = await answerOf(this.connections[0], { sql: `DESCRIBE SELECT ${column} FROM ${lake.source()}` });
      if (!error) columns.push({ column, kind: random.weighted({ rows: 4, hash: 1, files: 2, ranges: 1 }) });
    }
    const options = { columns, materialize: random.chance(0.1) ? 0.5 : undefined };
    return columns.length > 0 && (await this.#keepUp('create', options))?.location !== undefined;
  }

  async #keepUp(command, options) {
    const sql = `${command} ${this.lake.source()} ${JSON.stringify(options)}`;
    this.#history.push(sql);
    try {
      const status = await this.db.indexes[command](this.lake.source(), { ...options, skipUnreadable: true });
      const isExplained = status.warnings.some((warning) => /^cannot read|^nothing was indexed/.test(warning));
      if (status.staleFiles > 0 && !isExplained)
        this.found('failed upkeep', { sql }, `${status.staleFiles} files stay stale`);
      if (options.purge && status.unpurgedEntries)
        this.found('failed upkeep', { sql }, 'entries are left after a purge');
      return status;
    } catch (error) {
      // Upkeep may refuse a column, or a lake that DuckDB cannot read either.
      const plain = await answerOf(this.connections[0], { sql: `FROM ${this.lake.source()}` });
      if (error.code !== 'bad-input' && !plain.error) this.found('failed upkeep', { sql }, error.stack);
      return undefined;
    }
  }

  /** A comparison with a value that the lake has. */
  async #filterOn(source) {
    const { random } = this;
    for (const field of random.shuffled(FIELDS)) {
      const value = field === 'tags' ? 'tags[1]' : field;
      const { rows } = await answerOf(this.connections[0], { sql: `SELECT (${value})::VARCHAR FROM ${source}` });
      if (!rows?.length) continue;
      const [text] = JSON.parse(random.pick(rows));
      if (text === null) return `${field} IS NULL`;
      const constant = /^-?[1-9][\d.]*$/.test(text) && random.chance(0.5) ? text : `'${text.replaceAll("'", "''")}'`;
      return field === 'tags'
        ? `list_contains(tags, ${constant})`
        : `${field} ${random.weighted({ '=': 6, '<': 1, '>=': 1 })} ${constant}`;
    }
    return undefined;
  }

  async ask() {
    const { random, tally } = this;
    const source = this.lake.anySource();
    const filters = [await this.#filterOn(source), random.chance(0.3) && (await this.#filterOn(source))].filter(
      Boolean,
    );
    const query = { sql: `FROM ${source} WHERE ${filters.join(random.pick([' AND ', ' OR ']))}` };
    const [plain, ...wrapped] = this.connections;
    const expected = filters.length > 0 ? await answerOf(plain, query) : { error: 'no filter' };
    if (expected.error) return tally.add('queries that DuckDB refuses');
    tally.add('queries');
    for (const connection of wrapped) {
      const answer = await answerOf(connection, query);
      if (!agree(answer, expected)) return this.found('wrong answer', query, difference(expected, answer));
    }
    const { reason, scans } = this.#reports.splice(0).at(-1);
    if (reason?.code === 'internal-error') this.found('internal error', query, reason.detail);
    if (reason?.code === 'lookup-failed') this.found('failed lookup', query, reason.detail);
    if (expected.rows.length > 0 && scans[0]?.keptFiles < scans[0]?.totalFiles)
      tally.add('queries that skipped a file and returned rows');
    else tally.add(`live queries left alone: ${(reason ?? scans[0]?.reason)?.code ?? 'no rows'}`);
  }

  async disturb() {
    const { random } = this;
    if (random.chance(0.3)) {
      const change = await this.lake.change();
      this.#history.push(change);
      this.tally.add(`files ${change}`);
    }
    if (random.chance(0.12)) await this.#keepUp('refresh', { purge: random.chance(0.3) });
    if (random.chance(0.03)) await this.#addIndexes([random.pick(FIELDS)]);
  }
}
