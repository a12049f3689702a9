import type { DuckDBConnection } from '@duckdb/node-api';
import { foldName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import { currentSettings, type Engine, rowsOf, type Settings } from '../duckdb/engine.ts';
import { PLAIN_PARSING } from '../duckdb/settings.ts';
import type { Snapshot, UserSession } from '../query/user-session.ts';
import type { Column } from '../sql/ast.ts';
import type { CatalogEntry, Functions } from '../sql/catalog.ts';
import type { Changes } from '../sql/changes.ts';
import { loadFunctions, mayBeMacros, seesMacros } from '../sql/functions.ts';
import { LakeViews } from './lake-views.ts';
import type { Knowledge, SharedState } from './shared-state.ts';
import { readColumns, stillHolds, takeSnapshot } from './snapshot.ts';

/** A transaction of the user's, which may have ended. It keeps the catalog that there was when it began. */
interface Transaction {
  readonly catalogVersion: number;
  readonly functionsVersion: number;
  changesCatalog: boolean;
  changesFunctions: boolean;
  changesViews: boolean;
}

const READS_TABLE =
  /\b(from|merge|summarize|(un)?pivot\w*|copy)\b|\btable\b(?<!\b(create|drop|alter|replace|temp|temporary) table)/i;

/**
 * What lakeskip knows of one of the user's connections. It asks on that connection only just before one of the user's
 * statements, which would end an open stream anyway. In a transaction it asks as little as it can, because a failure
 * would abort the transaction, and because reading the catalog draws every attached database into it.
 */
export class Session implements UserSession {
  readonly connection: DuckDBConnection;
  streaming = false;
  /** Whether a transaction of lakeskip's own is open, or about to be. */
  isIsolated = false;
  /** One for each open appender. */
  readonly appenders = new Set<symbol>();
  readonly #engine: Engine;
  readonly #shared: SharedState;
  readonly #own: Knowledge = {};
  /** Until a connection changes one of these, it sees what any new connection sees. */
  readonly #hasOwn = { catalog: false, functions: false, settings: false, views: false };
  #transaction: Transaction | undefined;
  #isShielded = false;

  constructor(connection: DuckDBConnection, engine: Engine, shared: SharedState) {
    this.connection = connection;
    this.#engine = engine;
    this.#shared = shared;
  }

  get hasOpenAppender(): boolean {
    return this.appenders.size > 0;
  }

  get mayBeInTransaction(): boolean {
    return this.#transaction !== undefined;
  }

  /** To be told of each statement once it has run or failed. */
  note(changes: Changes, hasSucceeded: boolean): void {
    if (hasSucceeded) this.endRunning();
    this.#record(changes, hasSucceeded);
  }

  /** To be told of a statement that has only started. The function that it returns is to be called when that ends. */
  noteStart(changes: Changes): (hasSucceeded: boolean) => void {
    const { running } = this.#shared;
    const noteSoFar = (): void => this.#record(changes, false);
    this.endRunning();
    noteSoFar();
    if (Object.keys(changes).length > 0) running.set(this, noteSoFar);
    return (hasSucceeded) => {
      // After a later statement, the transaction that is open may be another one.
      const isLatest = running.get(this) === noteSoFar;
      if (isLatest) running.delete(this);
      this.#record(changes, hasSucceeded && isLatest);
    };
  }

  /** A pending result is over once its connection has run another statement, or is closed. */
  endRunning(): void {
    this.#shared.running.get(this)?.();
    this.#shared.running.delete(this);
  }

  #record(changes: Changes, hasSucceeded: boolean): void {
    const { transaction } = changes;
    if (transaction === 'begins' || transaction === 'unknown') this.#noteBegin();
    if (changes.catalog) this.#shared.catalogVersion++;
    if (changes.functions) this.#shared.functionsVersion++;
    if (changes.views) this.#shared.viewsVersion++;
    if (changes.attaches) this.#shared.attachments++;
    if (changes.settings) this.#shared.settingsVersion++;
    if (changes.attaches) this.#engine.pool.mayHoldFiles = true;
    for (const name of ['catalog', 'functions', 'settings', 'views'] as const) this.#hasOwn[name] ||= !!changes[name];
    if (!this.#transaction) return;
    this.#transaction.changesCatalog ||= !!changes.catalog;
    this.#transaction.changesFunctions ||= !!changes.functions;
    this.#transaction.changesViews ||= !!changes.views;
    if (transaction === 'ends' || transaction === 'unknown') this.#noteEnd(this.#transaction);
    if (transaction === 'ends' && hasSucceeded) this.#transaction = undefined;
  }

  #noteBegin(): void {
    const { catalogVersion, functionsVersion, known } = this.#shared;
    if (!this.#hasOwn.catalog) this.#own.snapshot = known.snapshot;
    this.#hasOwn.catalog = true;
    this.#transaction ??= {
      catalogVersion,
      functionsVersion,
      changesCatalog: false,
      changesFunctions: false,
      changesViews: false,
    };
  }

  /** What the transaction changed now shows to others, or is undone. What others changed meanwhile now shows here. */
  #noteEnd({ catalogVersion, functionsVersion, changesCatalog, changesFunctions, changesViews }: Transaction): void {
    if (changesViews) this.#shared.viewsVersion++;
    if (changesCatalog) this.#shared.catalogVersion++;
    if (changesFunctions) this.#shared.functionsVersion++;
    if (catalogVersion !== this.#shared.catalogVersion) this.#own.snapshot = undefined;
    if (functionsVersion !== this.#shared.functionsVersion) this.#own.functions = undefined;
  }

  noteNewFunction(): void {
    this.#shared.functionsVersion++;
  }

  interrupt(): void {
    if (!this.#isShielded) this.connection.interrupt();
  }

  /** An interrupt would leave lakeskip's own transaction open, so none gets through. */
  async transact(sql: 'BEGIN TRANSACTION' | 'COMMIT' | 'ROLLBACK'): Promise<void> {
    this.#isShielded = true;
    this.isIsolated = true;
    let isOpen = false;
    try {
      await this.connection.run(sql);
      isOpen = sql === 'BEGIN TRANSACTION';
    } finally {
      this.#isShielded = false;
      this.isIsolated = isOpen;
    }
  }

  /** Leaves a transaction of the user's as a failed statement would. Outside one, this changes nothing. */
  async abortTransaction(): Promise<void> {
    // The statement is meant to fail.
    await this.connection.run("SELECT system.main.error('Interrupted!')").catch(() => undefined);
  }

  /**
   * A transaction sees a database as it was when a name was first looked for in it, as `FROM 'a.parquet'` does on the whole
   * search path. A rewritten text may name only `system.main`, so this looks for a name in its place.
   */
  async enterSearchPath(): Promise<void> {
    // It fails in an aborted transaction, where the user's statement is about to say so.
    if (this.#transaction) await this.connection.run('FROM pragma_database_list LIMIT 0').catch(() => undefined);
  }

  /** The snapshot, if it can be had without asking DuckDB. */
  peek(): Snapshot | undefined {
    const { snapshot } = this.#catalogKnown;
    const mustDo = this.streaming && (this.#hasOwn.settings || this.#hasOwn.views || this.mayBeInTransaction);
    return mustDo || snapshot?.version === this.#shared.catalogVersion ? snapshot?.value : undefined;
  }

  /** Whether `lakeViewsIn` might find any, without asking DuckDB. */
  mightNameLakeView(sql: string): boolean {
    return READS_TABLE.test(sql) && this.#viewsFor(sql)?.namedIn(sql).length !== 0;
  }

  /** The views as they were last read, if no statement since can have added one that this text names. */
  #viewsFor(sql: string): LakeViews | undefined {
    const { views } = this.#viewsKnown;
    if (views?.version !== this.#shared.viewsVersion) return undefined;
    // A view of a newly attached database is found only by a qualified name, or through a search path.
    const mayReachNew = views.attachments !== this.#shared.attachments && (sql.includes('.') || this.#hasOwn.settings);
    return mayReachNew ? undefined : views.value;
  }

  async lakeViewsIn(sql: string): Promise<string[]> {
    if (!READS_TABLE.test(sql)) return [];
    const last = this.#viewsFor(sql);
    // In a transaction, reading them again may be refused, and would show nothing new.
    if (last && (last.isRecent || (this.#transaction && this.#hasOwn.views))) return last.namedIn(sql);
    const known = this.#viewsKnown;
    const { viewsVersion: version, attachments } = this.#shared;
    // Only this connection sees its temporary views, and those of its transaction.
    const isOwn = known === this.#own;
    if (isOwn && this.streaming)
      return (known.views?.value ?? (await this.#engine.borrow(LakeViews.read))).namedIn(sql);
    if (isOwn) await this.requireCatalog();
    const value = await (isOwn ? LakeViews.read(this.connection) : this.#engine.borrow(LakeViews.read));
    known.views = { version, attachments, value };
    return value.namedIn(sql);
  }

  /** The settings under which DuckDB parses text now. */
  async parsing(): Promise<Settings> {
    const [known, version] = [this.#settingsKnown, this.#shared.settingsVersion];
    if (known.parsing?.version !== version)
      known.parsing = { version, value: await currentSettings(this.connection, Object.keys(PLAIN_PARSING)) };
    return known.parsing.value;
  }

  async snapshot(): Promise<Snapshot> {
    const known = this.peek();
    if (known) return known;
    // Nothing can be asked beside an open stream, but no statement runs there either: it is only explained.
    if (this.streaming) {
      const lease = { settings: { search_path: '' } };
      return this.#engine.borrow((other) => takeSnapshot(other, this.#engine, false), lease);
    }
    const { catalogVersion, settingsVersion } = this.#shared;
    await this.requireCatalog();
    const value = await takeSnapshot(this.connection, this.#engine, this.#hasOwn.settings);
    this.#catalogKnown.snapshot = { version: catalogVersion, value };
    this.#settingsKnown.parsing = { version: settingsVersion, value: value.settings };
    return value;
  }

  /** Before a stream opens, learns what an `explain` beside it could not learn from a private connection. */
  async prepareForStream(): Promise<void> {
    if (this.#transaction || !(this.#hasOwn.settings || this.#hasOwn.views)) return;
    // If the catalog cannot be read now, for whatever reason, only that `explain` goes without it.
    if (!this.#catalogKnown.snapshot) await this.snapshot().catch(() => undefined);
  }

  /** After `BEGIN; FROM duckdb_tables()`, a `DETACH` fails here, and elsewhere it leaves the database's file open. */
  async requireCatalog(): Promise<void> {
    if (!this.#transaction || this.streaming) return;
    const [[databases] = []] = await this.#engine.rows('SELECT count(*) FROM duckdb_databases() WHERE NOT internal');
    if (Number(databases) > 1 && (await this.isInTransaction())) throw new Refusal('attached-in-transaction');
  }

  get knowsFunctions(): boolean {
    return this.#functionsKnown.functions?.version === this.#shared.functionsVersion;
  }

  get mayHaveMacros(): boolean {
    const { functions } = this.#functionsKnown;
    return this.knowsFunctions ? functions?.value.macroIds.size !== 0 : this.#shared.functionsVersion > 0;
  }

  /** A transaction keeps the macros that there were when it began. */
  sharesMacros({ hasTemporaryMacros }: Functions): boolean {
    return !this.#transaction && !this.isIsolated && !hasTemporaryMacros;
  }

  async confirmMacros(functions: Functions): Promise<boolean> {
    const ask = (connection: DuckDBConnection): Promise<boolean> => seesMacros(connection, functions);
    const holds =
      this.streaming || (await (this.sharesMacros(functions) ? this.#engine.borrow(ask) : ask(this.connection)));
    if (!holds) this.#shared.functionsVersion++;
    return holds;
  }

  async functions(afresh = false): Promise<Functions> {
    const known = this.#functionsKnown;
    const isOwn = known === this.#own;
    const version = this.#shared.functionsVersion;
    if (known.functions?.version === version && !afresh) return known.functions.value;
    const isPrivate = this.streaming || !isOwn;
    if (!isPrivate) await this.requireCatalog();
    const value = await (isPrivate ? this.#engine.borrow(loadFunctions) : loadFunctions(this.connection));
    if (!(this.streaming && isOwn)) known.functions = { version, value };
    return value;
  }

  mayBeMacros(names: readonly string[], { searchPath }: Snapshot): Promise<boolean> {
    return mayBeMacros(this.#engine, names, searchPath);
  }

  async areBuiltIn(names: readonly string[], { searchPath }: Snapshot): Promise<boolean> {
    const { builtIn } = this.#shared;
    const unasked =
      this.#shared.functionsVersion > 0 ? [] : names.filter((name) => !builtIn.has(`${searchPath} ${name}`));
    if (unasked.length > 0 && (await mayBeMacros(this.#engine, unasked, searchPath))) return false;
    for (const name of unasked) builtIn.add(`${searchPath} ${name}`);
    // A private connection does not see a temporary macro, and no error gives away a function that was registered.
    return this.#shared.functionsVersion === 0;
  }

  async columnsOf(snapshot: Snapshot, table: CatalogEntry): Promise<readonly Column[] | undefined> {
    if (!snapshot.columns.has(table) && !this.streaming)
      snapshot.columns.set(table, await readColumns(this.connection, table));
    return snapshot.columns.get(table);
  }

  /** This is what catches a change that was made through a handle that is not wrapped. */
  async confirm(snapshot: Snapshot, entries: ReadonlySet<CatalogEntry>): Promise<boolean> {
    if (this.streaming) return true;
    const names = [...new Set([...entries].map(({ name }) => foldName(name)))];
    // A session's own value hides a change of the instance's from it, but not from the private connections.
    const lease = { settings: snapshot.mirror };
    const mirrored = this.#hasOwn.settings ? [this.#engine.borrow((own) => stillHolds(own, snapshot, []), lease)] : [];
    const checks = await Promise.allSettled([stillHolds(this.connection, snapshot, names), ...mirrored]);
    const holds = checks.every((check) => check.status === 'fulfilled' && check.value);
    if (!holds) this.#shared.catalogVersion++;
    if (!holds) this.#shared.viewsVersion++;
    return holds;
  }

  /** Outside a transaction, each statement has one of its own. */
  async isInTransaction(): Promise<boolean> {
    if (!this.#transaction || this.isIsolated) return false;
    const id = async (): Promise<string> => String(await rowsOf(this.connection, 'SELECT system.main.txid_current()'));
    const first = await id();
    return first === (await id());
  }

  get #functionsKnown(): Knowledge {
    const isBehind = this.#transaction && this.#transaction.functionsVersion !== this.#shared.functionsVersion;
    return this.#hasOwn.functions || isBehind ? this.#own : this.#shared.known;
  }

  get #viewsKnown(): Knowledge {
    return this.#hasOwn.views ? this.#own : this.#shared.known;
  }

  get #settingsKnown(): Knowledge {
    return this.#hasOwn.settings ? this.#own : this.#shared.known;
  }

  get #catalogKnown(): Knowledge {
    return this.#hasOwn.catalog ? this.#own : this.#shared.known;
  }
}
