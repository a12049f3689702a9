import type { DuckDBConnection } from '@duckdb/node-api';
import { foldName, quoteName } from '../base/quote.ts';
import { type Engine, rowsOf } from '../duckdb/engine.ts';
import { isAboutMacro, isAboutSetting } from '../duckdb/failures.ts';
import { readSettings } from '../duckdb/settings.ts';
import type { Column } from '../sql/ast.ts';
import type { CatalogEntry, Functions } from '../sql/catalog.ts';
import { loadFunctions } from '../sql/functions.ts';
import { readColumns, readEntries, type Snapshot, takeSnapshot } from './snapshot.ts';

interface Known {
  snapshot?: { readonly version: number; readonly value: Snapshot } | undefined;
  functions?: { readonly version: number; readonly value: Functions } | undefined;
}

/** Counts the statements on any wrapped connection that may have changed something, and what is known since. */
export class SharedState {
  catalogVersion = 0;
  functionsVersion = 0;
  readonly known: Known = {};
}

const LEAVES_CATALOG =
  /^(?:\s|\(|--[^\n]*\n)*(select|from|with|values|insert|update|delete|merge|copy\s*\(|describe|summarize|show)\b[^;]*;?\s*$/i;
const CHANGES_FUNCTIONS = /\b(macro|function|load|attach|detach|import|cascade|copy)\b/i;
const CHANGES_SETTINGS = /\b(set|reset|pragma|use|call)\b/i;
const TOO_MANY_ARGUMENTS = 24;
const OPENS_TRANSACTION = /\b(begin|start)\b/i;
const ENDS_TRANSACTION = /\b(commit|end|rollback|abort)\b/i;
const SURELY_ENDS_TRANSACTION = /^\s*(commit|end|rollback|abort)[\w\s]*;?\s*$/i;

/**
 * What lakeskip knows of one of the user's connections. It asks on that connection only just before one of the user's
 * statements, which would end an open stream anyway, and only questions that cannot fail and so abort a transaction.
 */
export class Session {
  readonly connection: DuckDBConnection;
  /** A stream or pending result may be open, which any statement on the connection would end. */
  streaming = false;
  /** One for each open appender. Those write when they like, between or within lakeskip's statements. */
  readonly appenders = new Set<symbol>();
  readonly #engine: Engine;
  readonly #shared: SharedState;
  readonly #own: Known = {};
  /** Until a connection runs something else than queries, it sees what any new connection sees. */
  #hasOwnCatalog = false;
  #hasOwnFunctions = false;
  #hasOwnSettings = false;
  #mayBeInTransaction = false;
  /** A transaction keeps the functions that there were when it began. */
  #functionsAtBegin: number | undefined;
  #isShielded = false;

  constructor(connection: DuckDBConnection, engine: Engine, shared: SharedState) {
    this.connection = connection;
    this.#engine = engine;
    this.#shared = shared;
  }

  /** To be told of each statement once it has run or failed. The tests go by words, and err towards a change. */
  note(sql: string): void {
    if (LEAVES_CATALOG.test(sql)) return;
    const changesFunctions = CHANGES_FUNCTIONS.test(sql);
    this.#shared.catalogVersion++;
    if (changesFunctions || (this.#hasOwnFunctions && ENDS_TRANSACTION.test(sql))) this.#shared.functionsVersion++;
    this.#hasOwnCatalog = true;
    this.#hasOwnFunctions ||= changesFunctions;
    this.#hasOwnSettings ||= CHANGES_SETTINGS.test(sql);
    if (ENDS_TRANSACTION.test(sql)) this.#own.functions = undefined;
    if (SURELY_ENDS_TRANSACTION.test(sql)) this.#functionsAtBegin = undefined;
    if (!OPENS_TRANSACTION.test(sql)) return;
    this.#mayBeInTransaction = true;
    this.#functionsAtBegin ??= this.#shared.functionsVersion;
  }

  interrupt(): void {
    if (!this.#isShielded) this.connection.interrupt();
  }

  /** Begins or ends a transaction of lakeskip's own. An interrupt would leave that open, so none gets through. */
  async transact(sql: 'BEGIN TRANSACTION' | 'COMMIT' | 'ROLLBACK'): Promise<void> {
    this.#isShielded = true;
    try {
      await this.connection.run(sql);
    } finally {
      this.#isShielded = false;
    }
  }

  /** Leaves a transaction of the user's as a failed statement would. Outside one, this changes nothing. */
  async abortTransaction(): Promise<void> {
    await this.connection.run("SELECT system.main.error('Interrupted!')").catch(() => undefined);
  }

  noteNewFunction(): void {
    this.#shared.functionsVersion++;
  }

  /** The snapshot, if it can be had without asking DuckDB. */
  peek(): Snapshot | undefined {
    const { snapshot } = this.#catalogKnown;
    return snapshot && (this.streaming || snapshot.version === this.#shared.catalogVersion)
      ? snapshot.value
      : undefined;
  }

  async snapshot(maxAgeMs = Number.POSITIVE_INFINITY): Promise<Snapshot> {
    const known = this.peek();
    if (known && (this.streaming || Date.now() - known.takenAt < maxAgeMs)) return known;
    if (this.streaming) throw new Error('the catalog cannot be read beside an open stream');
    const version = this.#shared.catalogVersion;
    const value = await takeSnapshot(this.connection, this.#engine, this.#hasOwnSettings);
    this.#catalogKnown.snapshot = { version, value };
    return value;
  }

  get knowsFunctions(): boolean {
    return this.#functionsKnown.functions?.version === this.#shared.functionsVersion;
  }

  async functions(afresh = false): Promise<Functions> {
    const known = this.#functionsKnown;
    const isOwn = known === this.#own;
    const version = this.#shared.functionsVersion;
    if (known.functions?.version === version && !afresh) return known.functions.value;
    const isPrivate = this.streaming || !isOwn;
    const value = await (isPrivate ? this.#engine.borrow(loadFunctions) : loadFunctions(this.connection));
    if (!(this.streaming && isOwn)) known.functions = { version, value };
    return value;
  }

  /**
   * Listing functions is slow, but a macro gives itself away when called with too many arguments. The call is bound on
   * a private connection that searches the user's schema first.
   */
  async mayBeMacros(names: readonly string[]): Promise<boolean> {
    const lease = { settings: { search_path: this.peek()?.searchPath ?? '' } };
    for (const name of names) {
      const probe = `SELECT ${quoteName(name)}(${Array(TOO_MANY_ARGUMENTS).fill('1').join(', ')}) WHERE false`;
      const mayBeMacro = (error: unknown): boolean => isAboutMacro(error) || isAboutSetting(error, 'search_path');
      if (await this.#engine.rows(probe, [], lease).then(() => false, mayBeMacro)) return true;
    }
    return false;
  }

  async columnsOf(snapshot: Snapshot, table: CatalogEntry): Promise<readonly Column[] | undefined> {
    if (!snapshot.columns.has(table) && !this.streaming)
      snapshot.columns.set(table, await readColumns(this.connection, table));
    return snapshot.columns.get(table);
  }

  /**
   * Whether the settings, and the tables and views with these names, are still as in the snapshot. This is what
   * catches a change that was made through a handle that is not wrapped.
   */
  async confirm(snapshot: Snapshot, entries: ReadonlySet<CatalogEntry>): Promise<boolean> {
    if (this.streaming) return true;
    const names = [...new Set([...entries].map(({ name }) => foldName(name)))];
    const texts = (some: readonly CatalogEntry[]): string => String(some.map((entry) => JSON.stringify(entry)).sort());
    // A session's own value hides a change of the instance's from it, but not from the private connections.
    const mirrored = this.#hasOwnSettings ? [this.#engine.borrow(readSettings, { settings: snapshot.mirror })] : [];
    const settings = await Promise.allSettled([readSettings(this.connection), ...mirrored]);
    const holds =
      settings.every(
        (now) => now.status === 'fulfilled' && JSON.stringify(now.value) === JSON.stringify(snapshot.settings),
      ) &&
      (names.length === 0 ||
        texts((await readEntries(this.connection, names)).entries) ===
          texts(names.flatMap((name) => snapshot.entries.get(name) ?? [])));
    if (!holds) this.#shared.catalogVersion++;
    return holds;
  }

  /** Outside a transaction, each statement has one of its own. */
  async isInTransaction(): Promise<boolean> {
    if (!this.#mayBeInTransaction) return false;
    const id = async (): Promise<string> => String(await rowsOf(this.connection, 'SELECT system.main.txid_current()'));
    const first = await id();
    return first === (await id());
  }

  get #functionsKnown(): Known {
    const isBehind = this.#functionsAtBegin !== undefined && this.#functionsAtBegin !== this.#shared.functionsVersion;
    return this.#hasOwnFunctions || isBehind ? this.#own : this.#shared.known;
  }

  get #catalogKnown(): Known {
    return this.#hasOwnCatalog ? this.#own : this.#shared.known;
  }
}
