import type { DuckDBConnection } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { at, LakeskipError, messageOf } from '../base/errors.ts';
import { foldName, quoteName, quoteText } from '../base/quote.ts';
import type { ViewReport } from '../base/view-report.ts';
import { currentSettings, type Engine, rowsOf, type Settings } from '../duckdb/engine.ts';
import { SandboxError } from '../duckdb/sandbox.ts';
import { changedSettings, FURTHER_DEFAULTS, VALUE_SETTINGS } from '../duckdb/settings.ts';
import { allowsFolder, refuseSparkInSandbox } from '../lake/paths/reach.ts';
import { isStream } from '../lake/side-read.ts';
import { withoutCredentials } from '../lake/stores/s3-access.ts';
import { formatOfFunction } from '../sql/reader.ts';
import { isSymbol, isWord, type Token } from '../sql/tokens.ts';
import { answerFromView } from './answer.ts';
import { rewriteJoins } from './join/rewrite.ts';
import { Maintainer } from './maintainer.ts';
import type { Executor } from './refresh/executor.ts';
import { joinReport, lagOf, readReport, summarySql, updateSummary } from './reports.ts';
import { requireSettings, Snapshots } from './snapshot.ts';
import { ViewCatalog } from './store/catalog.ts';
import type { ViewNames } from './store/names.ts';
import { Cursor } from './syntax/cursor.ts';
import { isSimilarityJoin } from './syntax/join.ts';
import { type Phrase, textOf, verbatim } from './syntax/phrase.ts';
import { findReferences, type Reference } from './syntax/references.ts';
import { parseStatement, type Statement } from './syntax/statement.ts';

export interface TranslateContext {
  /** The user's own connection. */
  readonly connection: DuckDBConnection;
  /** Whether it has an open stream, which any query on it would cut short. */
  readonly streaming?: boolean;
  /** False for `explain` and `prepare`, where nothing may change. */
  readonly execute: boolean;
  readonly settings: Settings;
  readonly isMacro?: (name: string) => boolean;
  readonly signal: AbortSignal;
}

export interface Translation {
  readonly sql: string;
  readonly views: readonly ViewReport[];
  /** The statement was a CREATE, REFRESH or DROP, and `sql` only sums up what it did. */
  readonly changesView?: boolean;
}

/** Turns statements about array views and similarity joins into plain SQL. */
export class Translator {
  readonly #engine: Engine;
  readonly #usesSpark: boolean;
  readonly #catalog: ViewCatalog;
  readonly #snapshots: Snapshots;
  readonly #maintainer: Maintainer;
  /** Changes run one at a time, since two refreshes of one view would only do the same work twice. */
  readonly #inTurn = pLimit(1);

  constructor(engine: Engine, names: ViewNames, executor: Executor | undefined) {
    this.#engine = engine;
    this.#usesSpark = executor !== undefined;
    this.#catalog = new ViewCatalog(names);
    this.#snapshots = new Snapshots(engine, this.#catalog);
    this.#maintainer = new Maintainer(engine, this.#catalog, this.#snapshots, executor);
  }

  async translate(sql: string, context: TranslateContext): Promise<Translation> {
    if (context.streaming) {
      const aside = (connection: DuckDBConnection) => this.translate(sql, { ...context, connection, streaming: false });
      return this.#engine.borrow(aside, context);
    }
    const cursor = new Cursor(sql);
    const statement = parseStatement(cursor);
    const { sandbox } = this.#engine;
    await sandbox.check();
    const mayUseViews = await allowsFolder(this.#catalog.dir, sandbox);
    if (statement && !mayUseViews) throw new SandboxError(this.#catalog.dir);
    if (statement?.verb === 'show') return { sql: await this.#show(context), views: [] };
    if (!statement) return this.#query(cursor, mayUseViews, context);
    const macro = statement.verb === 'create' && macroIn(cursor.tokens, context);
    if (macro) throw cursor.error(`an array view cannot use the macro ${macro.text}`, macro);
    return { ...(await this.#inTurn(() => this.#change(statement, context))), changesView: true };
  }

  async #change(statement: Exclude<Statement, { verb: 'show' }>, context: TranslateContext): Promise<Translation> {
    const { verb: action, name } = statement;
    const { execute, signal } = context;
    signal.throwIfAborted();
    const said = (status: string, summary: string, stale = false): Translation => ({
      sql: summarySql(name, status),
      views: [{ action, view: name, stale, summary }],
    });
    if (statement.verb !== 'drop' && this.#usesSpark) await refuseSparkInSandbox(this.#engine);
    if (statement.verb === 'refresh') {
      if (execute) return updateSummary('refresh', await this.#maintainer.refresh(name, { signal }));
      const stored = await this.#snapshots.open(name);
      const snapshot = await this.#snapshots.take(stored.descriptor, stored, { signal });
      return said('not run', `array view ${name} is ${lagOf(snapshot)}`, snapshot.stale);
    }
    const exists = await this.#catalog.exists(name);
    if (statement.verb === 'drop') {
      if (!exists && !statement.ifExists) await this.#snapshots.open(name);
      if (!execute) return said('not run', `would drop array view ${name}`);
      await this.#maintainer.drop(name);
      return exists ? said('dropped', `dropped array view ${name}`) : said('absent', `there is no array view ${name}`);
    }
    if (exists && statement.ifExists === 'keep') return said('exists', `array view ${name} exists already`);
    if (exists && statement.ifExists === 'fail') {
      throw new LakeskipError(
        'bad-input',
        `array view ${name} exists already in ${this.#catalog.dir}; use CREATE OR REPLACE`,
      );
    }
    if ((await tableNames(context)).has(foldName(name))) {
      throw new LakeskipError(
        'bad-input',
        `a table or view called ${name} would hide the array view; choose another name`,
      );
    }
    const draft = await this.#maintainer.draft(statement, await settingsOf(context), { signal });
    if (!execute) return said('not run', `would create array view ${name} in ${this.#catalog.dir}`);
    return updateSummary('create', await this.#maintainer.create(draft, { signal }));
  }

  async #query(cursor: Cursor, mayUseViews: boolean, context: TranslateContext): Promise<Translation> {
    const { sql } = cursor;
    const { signal } = context;
    const joins = await hasSimilarityJoin(cursor, context);
    const references = mayUseViews ? await this.#references(cursor.tokens, context) : [];
    if (joins) await refuseStreams(cursor);
    const views: ViewReport[] = [];
    const viewSql = new Map<string, string>();
    for (const { index, name } of references) {
      const stored = viewSql.has(name) ? undefined : await this.#catalog.open(name);
      if (!stored) continue;
      if (storesQuery(cursor.tokens)) {
        throw cursor.error(
          'a stored query cannot read an array view, because it would miss later refreshes',
          cursor.tokens[index],
        );
      }
      const snapshot = await this.#snapshots.take(stored.descriptor, stored, { signal });
      if (snapshot.stale) requireSettings(snapshot, await settingsOf(context));
      viewSql.set(name, `(${await this.#snapshots.rowsSql(snapshot, { signal })})`);
      views.push(readReport(snapshot));
    }
    if (!joins && views.length === 0) return { sql, views };

    let tokens: Phrase = cursor.tokens.flatMap((token, index): Token[] => {
      const reference = references.find((own) => own.index === index);
      const rows = reference && viewSql.get(reference.name);
      if (!rows) return [token];
      return [
        verbatim(rows),
        ...(reference.needs === 'alias' ? [{ ...token, kind: 'name', text: quoteName(reference.name) } as const] : []),
      ];
    });
    if (joins) {
      const question = { sql, tokens: cursor.tokens, settings: await settingsOf(context), signal, viewSql };
      const answer =
        !mayUseViews || macroIn(cursor.tokens, context)
          ? { report: joinReport() }
          : await answerFromView(this.#catalog, this.#snapshots, question);
      views.push(answer.report);
      if (answer.sql) return { sql: answer.sql, views };
      tokens = await rewriteJoins(sql, tokens, (work) => work(context.connection));
    }
    return { sql: textOf(tokens), views };
  }

  /** The names in FROM that may be array views. A real table or view wins. */
  async #references(tokens: Phrase, context: TranslateContext): Promise<Reference[]> {
    const all = findReferences(tokens);
    const listed = this.#catalog.names.known();
    const possible = listed ? all.filter(({ name }) => listed.includes(name)) : all;
    const real = possible.length > 0 ? await tableNames(context) : undefined;
    // Object storage is asked only about names that are not real tables, so an outage there cannot stop a query on
    // those.
    const unknown = possible.filter(({ name }) => !real?.has(name));
    const names = unknown.length > 0 ? await this.#catalog.names.all() : [];
    return unknown.filter(({ name }) => names.includes(name));
  }

  async #show({ signal }: TranslateContext): Promise<string> {
    const rows: string[][] = [];
    for (const name of (await this.#catalog.names.all()).toSorted()) {
      const row = async (): Promise<void> => {
        const stored = await this.#catalog.open(name);
        if (!stored) return;
        const status = await this.#snapshots.take(stored.descriptor, stored, { signal }).then(lagOf, messageOf);
        rows.push([stored.descriptor.name, status, stored.descriptor.definition]);
      };
      await row().catch((error: unknown) => rows.push([name, messageOf(error), '']));
    }
    signal.throwIfAborted();
    const values = [...rows, ['', '', '']].map((row) => `(${row.map(quoteText).join(', ')})`).join(', ');
    return `SELECT * FROM (VALUES ${values}) AS views(view, status, definition) WHERE view <> ''`;
  }
}

async function tableNames(context: TranslateContext): Promise<Set<string>> {
  return new Set((await rowsOf(context.connection, 'SHOW TABLES')).map((row) => foldName(String(at(row, 0)))));
}

/**
 * The settings to compute a view under. Those that affect values are recorded even if the session has not changed them,
 * because the instance's may change, and another process may have others.
 */
async function settingsOf({ connection, settings }: TranslateContext): Promise<Settings> {
  const further = Object.keys(FURTHER_DEFAULTS);
  const named = [...VALUE_SETTINGS, ...further].map(foldName);
  const others = Object.entries(withoutCredentials(settings)).filter(([name]) => !named.includes(foldName(name)));
  return {
    ...Object.fromEntries(others),
    ...(await currentSettings(connection, VALUE_SETTINGS)),
    ...changedSettings(await currentSettings(connection, further)),
  };
}

/**
 * Finds a call of one of the session's macros. A view is computed with the built-in functions, so it would ignore a
 * macro that hides one.
 */
function macroIn(tokens: Phrase, { isMacro }: TranslateContext): Token | undefined {
  return tokens.find(
    (token, index) => (token.kind === 'symbol' || isSymbol(tokens[index + 1], '(')) && isMacro?.(foldName(token.value)),
  );
}

/**
 * `similarity` is not a reserved word: in `FROM t similarity JOIN u ON ...` it is an alias. So without WITH SHAPE, the
 * words are taken for a similarity join only if DuckDB cannot parse the statement.
 */
async function hasSimilarityJoin({ sql, tokens }: Cursor, { connection }: TranslateContext): Promise<boolean> {
  if (!tokens.some((_, index) => isSimilarityJoin(tokens, index))) return false;
  if (
    tokens.some(
      (token, index) => isWord(token, 'with') && isWord(tokens[index + 1], 'shape') && !isWord(tokens[index + 2], 'as'),
    )
  ) {
    return true;
  }
  return connection.extractStatements(sql).then(
    () => false,
    () => true,
  );
}

/** The tables of a similarity join are described before they are read, which would drain a pipe. */
async function refuseStreams(cursor: Cursor): Promise<void> {
  const isFileName = (token: Token, index: number): boolean =>
    token.kind === 'string' &&
    (isWord(cursor.tokens[index - 1], 'from', 'join') ||
      cursor.tokens.slice(Math.max(0, index - 3), index).some(({ value }) => formatOfFunction(value)));
  for (const token of cursor.tokens.filter(isFileName)) {
    if (await isStream(token.value))
      throw cursor.error('a similarity join cannot read a pipe; store its rows in a table first', token);
  }
}

function storesQuery(tokens: Phrase): boolean {
  const kind = tokens.slice(1).find((token) => !isWord(token, 'or', 'replace', 'temp', 'temporary', 'recursive'));
  return isWord(tokens[0], 'prepare') || (isWord(tokens[0], 'create') && isWord(kind, 'view', 'macro', 'function'));
}
