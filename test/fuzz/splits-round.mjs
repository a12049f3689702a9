import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { agree, answerOf, difference } from './answers.mjs';
import { TextLake } from './text-lake.mjs';

const FIELDS = ['id', 'word', 'n', 'day', 'note'];

/** A lake of text files with tiny splits, which are appended to and changed. It has the methods that the runner calls. */
export class SplitsRound {
  isOver = false;
  #reports = [];
  #history = [];

  constructor(random, dir, { strategy, tally, record }) {
    Object.assign(this, { random, dir, strategy, tally, record });
  }

  async open() {
    const { random } = this;
    const threads = random.pick(['1', '2', '2']);
    const create = () => DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads });
    const limits = {
      splitBytes: random.pick([150, 300, 400]),
      ...(random.chance(0.3) && { segmentRows: 100, sliceEntries: 400 }),
    };
    this.#history.push(`limits ${JSON.stringify(limits)}, ${threads} threads`);
    this.instance = await create();
    const onQuery = (report) => this.#reports.push(report);
    this.db = wrap(await create(), { strategy: this.strategy, limits, onQuery });
    this.defaultDb = wrap(await create());
    this.connections = await Promise.all([this.instance, this.db, this.defaultDb].map((db) => db.connect()));
    this.lake = new TextLake(random, `${this.dir}/lake`);
    this.tally.add(`split lakes of ${this.lake.format}`);
    const status = await this.upkeep('create', { columns: ['id', ...this.#columns(2)] });
    this.isOver ||= status?.location === undefined;
  }

  close() {
    for (const handle of [...(this.connections ?? []), this.instance, this.db, this.defaultDb]) handle?.closeSync();
  }

  found(kind, { sql }, detail) {
    if (this.record({ kind, detail, sql, history: this.#history })) this.isOver = true;
  }

  #columns(count) {
    const { random } = this;
    return random
      .shuffled(FIELDS.slice(1))
      .slice(0, count)
      .map((column) => ({ column, kind: random.weighted({ rows: 5, hash: 2, files: 1, ranges: 1 }) }));
  }

  async upkeep(command, options = {}) {
    const source = this.lake.source();
    const sql = `${command} ${source} ${JSON.stringify(options)}`;
    this.#history.push(sql);
    try {
      const status = await this.db.indexes[command](source, command === 'status' ? undefined : options);
      if (command !== 'status' && status.staleFiles > 0 && status.warnings.length === 0)
        this.found('failed upkeep', { sql }, `${status.staleFiles} files stay stale`);
      return status;
    } catch (error) {
      // Upkeep may refuse a column, or a lake that DuckDB cannot read either.
      const plain = await answerOf(this.connections[0], { sql: `FROM ${source}` });
      if (error.code !== 'bad-input' && !plain.error) this.found('failed upkeep', { sql }, error.stack);
      return undefined;
    }
  }

  #filter() {
    const { random, lake } = this;
    const id = () => `'${random.chance(0.3) ? lake.lastId - random.int(0, 8) : random.int(0, lake.lastId + 20)}'`;
    const from = random.int(0, lake.lastId);
    return random.oneOf(
      () => `id = ${id()}`,
      () => `id = ${id()}`,
      // DuckDB turns a longer list into a join, which keeps no order.
      () => `id IN (${random.times(2, 4, id)})`,
      () => `id BETWEEN '${from}' AND '${from + 25}'`,
      () => `word = 'w${random.int(0, 150)}'`,
      () =>
        random.pick(['n IS NULL', "word = 'größe'", "note = 'plainer'", "note LIKE '%lines'", "day = '2024-03-07'"]),
    );
  }

  #query() {
    const { random, lake } = this;
    const filter = random.times(1, 2, () => this.#filter()).join(random.pick([' OR ', ' OR ', ' AND ']));
    const from = lake.source(random.chance(0.15) && 'filename = true');
    const [sql, ordered] = random.pick([
      ...Array(6).fill([`FROM ${from} WHERE ${filter}`, true]),
      [`SELECT note, id FROM ${from} WHERE ${filter} LIMIT 3`, true],
      [`SELECT filename, id FROM ${from} WHERE ${filter}`, true],
      [`SELECT word, count(*), max(note) FROM ${from} WHERE ${filter} GROUP BY word`, false],
      [`FROM ${from} ORDER BY ${random.pick(FIELDS)} ${random.pick(['ASC', 'DESC'])}, id LIMIT 4`, true],
      [`SELECT t.* FROM ${from} t JOIN (VALUES (3), (${lake.lastId})) v(id) USING (id)`, false],
    ]);
    return { sql, ordered };
  }

  async ask() {
    const { tally } = this;
    const query = this.#query();
    const [plain, ...wrapped] = this.connections;
    const expected = await answerOf(plain, query);
    if (expected.error) return tally.add('queries that DuckDB refuses');
    tally.add('queries');
    for (const connection of wrapped) {
      const answer = await answerOf(connection, query);
      if (!agree(answer, expected)) return this.found('wrong answer', query, difference(expected, answer));
    }
    const { reason, scans } = this.#reports.splice(0).at(-1);
    if (reason?.code === 'internal-error') this.found('internal error', query, reason.detail);
    if (reason?.code === 'lookup-failed') this.found('failed lookup', query, reason.detail);
    const [scan] = scans;
    if (scan?.narrowed === 'splits')
      tally.add(`queries that read splits${scan.staleFiles ? ' of a changed lake' : ''}`);
    else tally.add(`queries that read no splits: ${(reason ?? scan?.reason)?.code ?? scan?.narrowed ?? 'whole files'}`);
    if (expected.rows.length > 0 && (scan?.narrowed || scan?.keptFiles < scan?.totalFiles))
      tally.add('queries that skipped a file and returned rows');
  }

  async disturb() {
    const { random } = this;
    if (random.chance(0.2)) {
      const change = this.lake.change();
      this.#history.push(change);
      this.tally.add(`text files ${change}`);
    }
    if (random.chance(0.15)) await this.upkeep('refresh', { purge: random.chance(0.2) });
    if (random.chance(0.03)) await this.upkeep('create', { columns: this.#columns(1) });
  }
}
