import type { DuckDBConnection } from '@duckdb/node-api';
import type { Settings } from '../duckdb/engine.ts';
import type { Column } from '../sql/ast.ts';
import type { CatalogEntry, Functions } from '../sql/catalog.ts';

/** What a connection's names and settings mean. Reading the catalog is too slow to do for every statement. */
export interface Snapshot {
  readonly settings: Settings;
  /** The session's own settings, which a private connection must be given. */
  readonly mirror: Settings;
  readonly currentDatabase: string;
  readonly searchPath: string;
  readonly entries: ReadonlyMap<string, readonly CatalogEntry[]>;
  readonly columns: Map<CatalogEntry, readonly Column[]>;
}

/** All that planning may ask of the user's connection. A method throws a `Refusal` where asking could do harm. */
export interface UserSession {
  /** For what only this connection sees: its variables, and the tables of its transaction. */
  readonly connection: DuckDBConnection;
  /** A stream or pending result may be open, which any statement on the connection would end. */
  readonly streaming: boolean;
  /** An appender writes when it likes, between or within lakeskip's statements. */
  readonly hasOpenAppender: boolean;
  /** Whether `functions` would answer at once. */
  readonly knowsFunctions: boolean;
  /** Whether the user is known to have macros, or may have made one since the functions were listed. */
  readonly mayHaveMacros: boolean;
  /** The definitions of the views that a text may name and that may read files. One that is missed costs only speed. */
  lakeViewsIn(sql: string): Promise<string[]>;
  snapshot(): Promise<Snapshot>;
  /** Throws a `Refusal` if the catalog may not be read now, as `columnsOf` and `confirm` do. */
  requireCatalog(): Promise<void>;
  functions(afresh?: boolean): Promise<Functions>;
  /** True only if no macro has replaced one of these built-in functions, and the user is not known to have made any. */
  areBuiltIn(names: readonly string[], snapshot: Snapshot): Promise<boolean>;
  mayBeMacros(names: readonly string[], snapshot: Snapshot): Promise<boolean>;
  /** Whether this connection sees just the macros of this list. If not, the next list is made afresh. */
  confirmMacros(functions: Functions): Promise<boolean>;
  /** Whether `confirmMacros` can ask a private connection, and so leaves this one free. */
  sharesMacros(functions: Functions): boolean;
  columnsOf(snapshot: Snapshot, table: CatalogEntry): Promise<readonly Column[] | undefined>;
  /** Whether the settings, and these tables and views, are still as in the snapshot. */
  confirm(snapshot: Snapshot, entries: ReadonlySet<CatalogEntry>): Promise<boolean>;
  /** If not, the connection is certainly in none. */
  readonly mayBeInTransaction: boolean;
  isInTransaction(): Promise<boolean>;
  /** Begins or ends a transaction of lakeskip's own. */
  transact(sql: 'BEGIN TRANSACTION' | 'COMMIT' | 'ROLLBACK'): Promise<void>;
}
