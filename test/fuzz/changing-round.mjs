import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { agree, answerOf, difference } from './answers.mjs';

/** What rounds on a lake that keeps changing share. A subclass adds `open`, `ask` and `disturb`, which the runner calls. */
export class ChangingRound {
  isOver = false;
  /** What was done to the lake so far, for the record of a finding. */
  history = [];
  #reports = [];

  constructor(random, dir, { strategy, tally, record }) {
    Object.assign(this, { random, dir, strategy, tally, record });
  }

  /** Opens plain DuckDB, a wrapped one with the round's options, and one with the default options. */
  async connect(threads, limits) {
    const create = () => DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads });
    const onQuery = (report) => this.#reports.push(report);
    this.instance = await create();
    this.db = wrap(await create(), { strategy: this.strategy, limits, onQuery });
    this.defaultDb = wrap(await create());
    this.connections = await Promise.all([this.instance, this.db, this.defaultDb].map((db) => db.connect()));
  }

  close() {
    for (const handle of [...(this.connections ?? []), this.instance, this.db, this.defaultDb]) handle?.closeSync();
  }

  found(kind, { sql }, detail) {
    if (this.record({ kind, detail, sql, history: this.history })) this.isOver = true;
  }

  /** Upkeep may refuse a column, or a lake that DuckDB cannot read either. Any other failure is a finding. */
  async judgeFailedUpkeep(error, sql) {
    const plain = await answerOf(this.connections[0], { sql: `FROM ${this.lake.source()}` });
    if (error.code !== 'bad-input' && !plain.error) this.found('failed upkeep', { sql }, error.stack);
  }

  /** Runs a query on all three. If the answers agree, this gives their rows, and the report's reason and first scan. */
  async compare(query) {
    const [plain, ...wrapped] = this.connections;
    const expected = await answerOf(plain, query);
    this.tally.add(expected.error ? 'queries that DuckDB refuses' : 'queries');
    if (expected.error) return undefined;
    for (const connection of wrapped) {
      const answer = await answerOf(connection, query);
      if (agree(answer, expected)) continue;
      this.found('wrong answer', query, difference(expected, answer));
      return undefined;
    }
    const { reason, scans } = this.#reports.splice(0).at(-1);
    if (reason?.code === 'internal-error') this.found('internal error', query, reason.detail);
    if (reason?.code === 'lookup-failed') this.found('failed lookup', query, reason.detail);
    return { rows: expected.rows, reason, scan: scans[0] };
  }
}
