import { ChangingRound } from './changing-round.mjs';
import { TextLake } from './text-lake.mjs';

const FIELDS = ['id', 'word', 'n', 'day', 'note'];

/** A lake of text files with tiny splits, which are appended to and changed. */
export class SplitsRound extends ChangingRound {
  async open() {
    const { random } = this;
    const threads = random.pick(['1', '2', '2']);
    const limits = {
      splitBytes: random.pick([150, 300, 400]),
      ...(random.chance(0.3) && { segmentRows: 100, sliceEntries: 400 }),
    };
    this.history.push(`limits ${JSON.stringify(limits)}, ${threads} threads`);
    await this.connect(threads, limits);
    this.lake = new TextLake(random, `${this.dir}/lake`);
    this.tally.add(`split lakes of ${this.lake.format}`);
    const status = await this.upkeep('create', { columns: ['id', ...this.#columns(2)] });
    this.isOver ||= status?.location === undefined;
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
    this.history.push(sql);
    try {
      const status = await this.db.indexes[command](source, command === 'status' ? undefined : options);
      if (command !== 'status' && status.staleFiles > 0 && status.warnings.length === 0)
        this.found('failed upkeep', { sql }, `${status.staleFiles} files stay stale`);
      return status;
    } catch (error) {
      await this.judgeFailedUpkeep(error, sql);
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
    const agreed = await this.compare(this.#query());
    if (!agreed) return;
    const { rows, reason, scan } = agreed;
    if (scan?.narrowed === 'splits')
      tally.add(`queries that read splits${scan.staleFiles ? ' of a changed lake' : ''}`);
    else tally.add(`queries that read no splits: ${(reason ?? scan?.reason)?.code ?? scan?.narrowed ?? 'whole files'}`);
    if (rows.length > 0 && (scan?.narrowed || scan?.keptFiles < scan?.totalFiles))
      tally.add('queries that skipped a file and returned rows');
  }

  async disturb() {
    const { random } = this;
    if (random.chance(0.2)) {
      const change = this.lake.change();
      this.history.push(change);
      this.tally.add(`text files ${change}`);
    }
    if (random.chance(0.15)) await this.upkeep('refresh', { purge: random.chance(0.2) });
    if (random.chance(0.03)) await this.upkeep('create', { columns: this.#columns(1) });
  }
}
