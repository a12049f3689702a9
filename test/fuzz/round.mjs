import fs from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { agree, answerOf, difference, hingesOnAnOptimizer, unoptimizedAnswerOf, unordered } from './answers.mjs';
import { withIncludes } from './covered.mjs';
import { ExpressionLake } from './expressions.mjs';
import { RandomLake } from './lake.mjs';
import { randomQuery } from './queries.mjs';
import { objectsOf } from './relations.mjs';

const SETTINGS = {
  TimeZone: ['UTC', 'America/New_York', 'Asia/Kolkata', 'Pacific/Kiritimati'],
  default_collation: ['', '', '', 'nocase', 'noaccent'],
  integer_division: ['false', 'true'],
  default_null_order: [
    'nulls_last',
    'nulls_first',
    'nulls_first_on_asc_last_on_desc',
    'nulls_last_on_asc_first_on_desc',
  ],
  default_order: ['asc', 'asc', 'desc'],
  ieee_floating_point_ops: ['true', 'true', 'false'],
};

/**
 * Limits under which a random lake is built as several segments and merged in slices, into a run with pages. A lake with
 * row groups has thousands of rows, and the others have dozens.
 */
function smallLimits({ hasRowGroups }) {
  const scale = hasRowGroups ? 256 : 1;
  return { segmentRows: 24 * scale, sliceEntries: 64 * scale, partEntries: 8 * scale, rootBuckets: 2, pageParts: 2 };
}

/** DuckDB's own assertions, after which an instance may refuse all work. */
const ENGINE_FAULT = /INTERNAL Error|FATAL Error/;

/** One random lake, read by a plain instance, a wrapped one and one with the default options, all given the same statements. */
export class Round {
  /** The latest statement for each setting, variable and object: what a finding needs besides the files. */
  #state = new Map();
  #reports = [];
  /** Set after a finding, so that the files stay as they were then. */
  isOver = false;

  constructor(random, dir, { strategy, shape, tally, record, hasExpressions }) {
    Object.assign(this, { random, dir, strategy, shape, tally, record, hasExpressions });
  }

  async open() {
    const { random } = this;
    const covering = random.fork('covering');
    this.covering = !this.hasExpressions && (this.shape === 'covered' || covering.chance(0.25)) ? covering : undefined;
    // Only on several threads may an index give its rows in another order, so some rounds have them, and only such queries.
    const hasThreads = this.covering && (this.shape ?? 'covered') === 'covered' && covering.chance(0.4);
    if (hasThreads) this.shape = 'covered';
    const create = () =>
      DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: hasThreads ? '2' : '1' });
    // `strict` also reads the list of macros for each filter that calls a function, which is slow, so it has fewer turns.
    const freshness = random.pick(['strict', 'immutable', 'immutable', ...Array(4).fill({ maxAgeMs: 0 })]);
    this.mayOverwrite = freshness !== 'immutable';
    this.instance = await create();
    this.plain = await this.instance.connect();
    const cache = random.chance(0.8);
    this.lake = new (this.hasExpressions ? ExpressionLake : RandomLake)(random, `${this.dir}/lake`, this.plain);
    this.lake.hasThreads = hasThreads;
    const sizing = random.fork('limits');
    // `lakeRows` forces the widest hashes.
    const limits = sizing.chance(0.35) ? { ...smallLimits(this.lake), lakeRows: sizing.pick([0, 2 ** 34]) } : undefined;
    if (limits) this.#state.set('limits', `-- limits ${JSON.stringify(limits)}`);
    this.db = wrap(await create(), {
      strategy: this.strategy,
      freshness,
      cache,
      limits,
      onQuery: (report) => this.#reports.push(report),
    });
    this.wrapped = await this.db.connect();
    this.defaultDb = wrap(await create());
    this.byDefault = await this.defaultDb.connect();
    await this.lake.fill(this.strategy === 'balanced' && random.fork('size').chance(0.6));
    const { error } = await answerOf(this.plain, { sql: `FROM ${this.lake.source}` });
    if (error) {
      this.tally.add('lakes that DuckDB cannot read');
      this.isOver = true;
      return;
    }
    this.tally.add(`lakes of ${this.lake.format}`);
    if (random.chance(0.3)) await this.#changeSetting();
    if (this.hasExpressions) return this.upkeep('create', { columns: this.lake.indexes() });
    await this.#index();
    if (fs.readdirSync(this.dir, { recursive: true }).some((name) => name.endsWith('.lsk-page')))
      this.tally.add('lakes whose index has pages');
    await this.both(objectsOf(this.lake, random));
  }

  close() {
    for (const handle of [this.plain, this.wrapped, this.byDefault, this.instance, this.db, this.defaultDb])
      handle?.closeSync();
  }

  async both(statements) {
    for (const sql of statements) {
      const { error } = await answerOf(this.plain, { sql });
      if (error) continue;
      await this.wrapped.run(sql);
      await this.byDefault.run(sql);
      this.#state.set(sql.split(/ = | AS |\(/)[0], sql);
    }
  }

  async #index() {
    const { random, lake } = this;
    const columns = [];
    for (const { isExpression, ...index } of lake.randomIndexes().map((one) => (one.column ? one : { column: one }))) {
      // A text file's column may not have the type that it was written with.
      const { error } = await answerOf(this.plain, { sql: `SELECT ${index.column} FROM ${lake.source}` });
      if (!error) columns.push(index);
    }
    const materialize = random.chance(0.3) ? random.pick([0.5, 0.9]) : false;
    const options =
      random.chance(0.04) || columns.length === 0
        ? { budget: 1 }
        : { columns: this.covering ? withIncludes(columns, lake, this.covering) : columns };
    await this.upkeep('create', { ...options, materialize });
  }

  /** Index upkeep may fail only where DuckDB cannot read the files, or an indexed expression has no value. */
  async upkeep(verb, options) {
    this.tally.add(`upkeep by ${verb}`);
    this.#state.set(`${verb} ${this.#state.size}`, `-- ${verb} ${JSON.stringify(options ?? {})}`);
    try {
      await this.db.indexes[verb](this.lake.source, options);
    } catch (error) {
      const isRefusal = error.name === 'LakeskipError';
      this.isOver ||= verb === 'create';
      this.found(
        isRefusal ? 'refused upkeep' : 'failed upkeep',
        { sql: verb },
        isRefusal ? error.message.split('\n')[0] : error.stack,
      );
    }
  }

  #changeSetting() {
    const [setting, values] = this.random.pick(Object.entries(SETTINGS));
    return this.both([`SET ${setting} = '${this.random.pick(values)}'`]);
  }

  /** Sometimes changes a setting, the files or the indexes. */
  async disturb() {
    const { random, lake } = this;
    if (random.chance(0.02)) await this.#changeSetting();
    if (this.hasExpressions) return;
    if (random.chance(0.01))
      await this.both(
        objectsOf(lake, random)
          .slice(0, 1)
          .map((sql) => sql.replace(/^.*? AS /, 'INSERT INTO keys ')),
      );
    if (!random.chance(0.008)) return;
    for (let count = random.int(1, 3); count > 0; count--)
      this.tally.add(`files changed by ${await lake.change(this.mayOverwrite)}`);
    const { error } = await answerOf(this.plain, { sql: `FROM ${lake.source}` });
    if (error && random.chance(0.7)) this.isOver = true;
    if (error) return;
    await this.both(objectsOf(lake, random).slice(1));
    if (random.chance(0.75)) await this.upkeep('refresh');
    if (random.chance(0.1)) await this.#index();
    if (random.chance(0.15)) await this.upkeep('vacuum', { graceMs: 0 });
  }

  /** Makes and checks one query, with those that belong to it. `respell` may change the text. */
  async ask(respell = (sql) => sql) {
    const made = randomQuery(
      this.random,
      this.lake,
      this.shape ?? (this.covering?.chance(0.3) ? 'covered' : undefined),
    );
    const query = { ...made, sql: respell(made.sql) };
    const method = this.random.chance(0.05) && query.shape !== 'statement' ? 'streamAndReadAll' : undefined;
    if (query.later) return this.#askPrepared(query);
    const answers = [await this.check(query, { method })];
    if (!answers[0]) return;
    if (query.learns) {
      await this.check(query);
      await this.db.cache.settle();
      await this.check(query);
    }
    for (const sql of query.others ?? []) answers.push(await this.check({ ...query, sql }));
    if (query.whole && !answers.includes(undefined)) {
      const { rows } = await answerOf(this.plain, { sql: query.whole });
      this.tally.add('sums of p, NOT p and p IS NULL');
      // Each part agreed with plain DuckDB, so a wrong sum is DuckDB's own.
      if (rows && !agree(rows, answers.flatMap((answer) => answer.rows).sort()))
        this.found('DuckDB disagrees with itself', query, 'p, NOT p and p IS NULL do not add up');
    }
  }

  /** The same for an `ExpressionLake`. A query is sometimes repeated, so that the cache learns from it. */
  async askExpression() {
    const query = this.lake.query();
    if (!(await this.check(query)) || !this.random.chance(0.05)) return;
    await this.check(query);
    await this.db.cache.settle();
    await this.check(query);
  }

  async #askPrepared(query) {
    const plain = await this.plain.prepare(query.sql).catch(() => undefined);
    if (!plain) return this.tally.add('queries that DuckDB refuses');
    const wrapped = await this.wrapped.prepare(query.sql);
    for (const values of [query.values, query.later])
      await this.check({ ...query, values }, { prepared: wrapped }, { prepared: plain });
    this.tally.add('prepared statements');
    for (const statement of [plain, wrapped]) statement.destroySync();
  }

  /** The answer, if both instances give the same one. Nothing is promised where plain DuckDB fails. */
  async check(query, how, plainHow) {
    if (this.isOver) return undefined;
    const expected = await answerOf(this.plain, query, plainHow);
    if (expected.error) {
      this.tally.add('queries that DuckDB refuses');
      this.isOver = ENGINE_FAULT.test(expected.error);
      return undefined;
    }
    this.#reports = [];
    const chosen = await answerOf(this.wrapped, query, how);
    const usual = await answerOf(this.byDefault, query, { method: how?.method });
    const actual = agree(expected, chosen) ? usual : chosen;
    this.tally.count(query, expected, this.#reports);
    for (const { code, detail } of this.#reports.flatMap(reasonsOf)) {
      if (code === 'internal-error') this.found('internal error', query, detail);
      if (code === 'lookup-failed') this.found('failed lookup', query, detail);
    }
    // The original is run instead, but DuckDB 2.0 would have aborted a transaction by then.
    for (const { reason } of this.#reports) {
      if (/(Parser|Binder|Catalog|INTERNAL) Error/.test(reason?.detail ?? ''))
        this.found('internal error', query, reason.detail);
    }
    if (agree(expected, actual)) return actual;
    if (this.lake.hasThreads && (await this.#sometimesGives(query, actual))) {
      this.found('DuckDB disagrees with itself', query, `${difference(expected, actual)}, as in some of its own runs`);
      return undefined;
    }
    const literal = await unoptimizedAnswerOf(this.plain, query);
    if (literal.error && !actual.error && (await hingesOnAnOptimizer(this.plain, query, actual))) {
      this.found('DuckDB disagrees with itself', query, `${difference(expected, actual)}, as without one optimizer`);
      return undefined;
    }
    // DuckDB runs a long IN as a join, whose rows leave the scan's order even on one thread. There is then none to keep.
    if (!agree(expected, literal) && [literal, actual].every((one) => agree(unordered(one), unordered(expected)))) {
      this.found('DuckDB disagrees with itself', query, 'the same rows, whose order its optimizer changes');
      return undefined;
    }
    // An optimizer may spare a query an error, or change its order, but never its rows.
    const isErratic = literal.error
      ? actual.error !== undefined
      : !agree(unordered(expected), unordered(literal)) || agree(literal, actual);
    const detail = `${actual === usual ? 'with default options, ' : ''}${difference(expected, actual)}${isErratic ? `; with the optimizer off, ${difference(expected, literal)}` : ''}`;
    this.found(
      isErratic
        ? agree(literal, actual)
          ? 'DuckDB disagrees with itself'
          : 'DuckDB disagrees with itself and with lakeskip'
        : 'wrong answer',
      query,
      detail,
    );
    return undefined;
  }

  /** On several threads, a fault of DuckDB's may show in some runs only. */
  async #sometimesGives(query, answer) {
    for (let run = 0; run < 30; run++) if (agree(await answerOf(this.plain, query), answer)) return true;
    return false;
  }

  found(kind, { sql, values }, detail) {
    const rewritten = this.#reports.findLast((report) => report.rewrittenSql)?.rewrittenSql;
    if (this.record({ kind, detail, sql, values, rewritten, state: [...this.#state.values()] })) this.isOver = true;
  }
}

function reasonsOf({ reason, scans }) {
  const ofScans = scans.flatMap((scan) => [
    scan.reason,
    ...scan.warnings,
    ...scan.clauses.map((clause) => clause.reason),
  ]);
  return [...new Map([reason, ...ofScans].filter(Boolean).map((one) => [one.code, one])).values()];
}
