import { answerOf } from './answers.mjs';
import { ChangingRound } from './changing-round.mjs';
import { LiveLake } from './live-lake.mjs';

const FIELDS = ['id', 'n', 'word', '"at"', 'day', 'who.name', 'who.age', 'late1', 'tags'];

/** One lake that keeps changing, with upkeep now and then. */
export class LiveRound extends ChangingRound {
  async open() {
    const { random } = this;
    const threads = random.pick(['1', '2']);
    const limits = random.chance(0.2) ? { segmentRows: 8, sliceEntries: 16 } : undefined;
    await this.connect(threads, limits);
    if (random.chance(0.3))
      for (const connection of this.connections) await connection.run("SET TimeZone = 'America/New_York'");
    this.lake = new LiveLake(random, `${this.dir}/lake`, this.connections[0]);
    await this.lake.fill();
    this.tally.add(`live lakes of ${this.lake.format}`);
    this.isOver = !(await this.#addIndexes(['id', ...random.shuffled(FIELDS.slice(1)).slice(0, 5)]));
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
    this.history.push(sql);
    try {
      const status = await this.db.indexes[command](this.lake.source(), { ...options, skipUnreadable: true });
      const isExplained = status.warnings.some((warning) => /^cannot read|^nothing was indexed/.test(warning));
      if (status.staleFiles > 0 && !isExplained)
        this.found('failed upkeep', { sql }, `${status.staleFiles} files stay stale`);
      if (options.purge && status.unpurgedEntries)
        this.found('failed upkeep', { sql }, 'entries are left after a purge');
      return status;
    } catch (error) {
      await this.judgeFailedUpkeep(error, sql);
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
    if (filters.length === 0) return tally.add('queries that DuckDB refuses');
    const agreed = await this.compare({ sql: `FROM ${source} WHERE ${filters.join(random.pick([' AND ', ' OR ']))}` });
    if (!agreed) return;
    const { rows, reason, scan } = agreed;
    if (rows.length > 0 && scan?.keptFiles < scan?.totalFiles)
      tally.add('queries that skipped a file and returned rows');
    else tally.add(`live queries left alone: ${(reason ?? scan?.reason)?.code ?? 'no rows'}`);
  }

  async disturb() {
    const { random } = this;
    if (random.chance(0.3)) {
      const change = await this.lake.change();
      this.history.push(change);
      this.tally.add(`files ${change}`);
    }
    if (random.chance(0.12)) await this.#keepUp('refresh', { purge: random.chance(0.3) });
    if (random.chance(0.03)) await this.#addIndexes([random.pick(FIELDS)]);
  }
}
