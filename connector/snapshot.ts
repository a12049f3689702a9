import { isDeepStrictEqual } from 'node:util';
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { groupBy } from '../base/collections.ts';
import { foldName, quoteText } from '../base/quote.ts';
import { type Engine, rowsOf, type Settings } from '../duckdb/engine.ts';
import { readSettings, SETTINGS_COLUMN, settingsInColumn } from '../duckdb/settings.ts';
import { STORE_SETTINGS } from '../lake/stores/s3-access.ts';
import type { Snapshot } from '../query/user-session.ts';
import type { Column } from '../sql/ast.ts';
import type { CatalogEntry } from '../sql/catalog.ts';
import { columnsOf } from '../sql/data-type.ts';

export async function takeSnapshot(
  connection: DuckDBConnection,
  engine: Engine,
  hasOwnSettings: boolean,
): Promise<Snapshot> {
  const settings = await readSettings(connection);
  const { entries, currentDatabase } = await readEntries(connection);
  return {
    settings,
    mirror: hasOwnSettings ? await ownSettings(connection, engine) : {},
    searchPath: hasOwnSettings
      ? String(await rowsOf(connection, "SELECT system.main.current_setting('search_path')"))
      : '',
    currentDatabase,
    entries: groupBy(entries, ({ name }) => foldName(name)),
    columns: new Map(),
  };
}

/** The tables and views that pass a filter, each with `ENTRY_COLUMNS` columns and then any further ones. */
function entriesSql(filter = '', more = ''): string {
  const select = (kind: string): string =>
    `SELECT '${kind}' AS kind, database_name AS db, schema_name AS schema, ${kind}_name AS name, sql, temporary FROM system.main.duckdb_${kind}s() WHERE NOT internal`;
  return `SELECT *, system.main.in_search_path(db, schema), system.main.current_database(), system.main.current_schema()${more} FROM (${select('table')} UNION ALL ${select('view')})${filter}`;
}

const ENTRY_COLUMNS = 9;

function entryIn(row: readonly DuckDBValue[]): CatalogEntry {
  const [kind, database, schema, name, sql, temporary, isOnPath, currentDatabase, currentSchema] = row;
  return {
    kind: kind === 'view' ? 'view' : 'table',
    database: String(database),
    schema: String(schema),
    name: String(name),
    sql: String(sql),
    temporary: temporary === true,
    place: database === currentDatabase && schema === currentSchema ? 'current' : isOnPath ? 'path' : 'elsewhere',
  };
}

async function readEntries(
  connection: DuckDBConnection,
): Promise<{ entries: CatalogEntry[]; currentDatabase: string }> {
  const rows = await rowsOf(connection, entriesSql());
  return { entries: rows.map(entryIn), currentDatabase: String(rows[0]?.[7] ?? '') };
}

/**
 * Whether the settings, and the tables and views with some folded names, are still as a snapshot has them. Every
 * statement that skips files waits for this, so it takes one round trip, and fetches no other entry of the catalog.
 */
export async function stillHolds(
  connection: DuckDBConnection,
  snapshot: Snapshot,
  names: readonly string[],
): Promise<boolean> {
  if (names.length === 0) return isDeepStrictEqual(await readSettings(connection), snapshot.settings);
  // `lower` folds more letters than names are folded by, so this filter can only let too many through.
  const lowered = names.map((name) => `system.main.lower(${quoteText(name)})`);
  const filter = ` WHERE system.main.lower(name) IN (${lowered.join(', ')})`;
  const rows = await rowsOf(connection, entriesSql(filter, `, ${SETTINGS_COLUMN}`));
  const [first] = rows;
  return (
    first !== undefined &&
    isDeepStrictEqual(settingsInColumn(first[ENTRY_COLUMNS]), snapshot.settings) &&
    isDeepStrictEqual(
      new Set(rows.map(entryIn).filter(({ name }) => names.includes(foldName(name)))),
      new Set(names.flatMap((name) => snapshot.entries.get(name) ?? [])),
    )
  );
}

/** DuckDB hides a column's collation, so where a table has any, its strings get a type that agrees with no other. */
export async function readColumns(
  connection: DuckDBConnection,
  { database, schema, name, sql }: CatalogEntry,
): Promise<Column[]> {
  const rows = await rowsOf(
    connection,
    `SELECT column_name, data_type, database_name, schema_name, table_name FROM system.main.duckdb_columns() WHERE table_name = ${quoteText(name)} ORDER BY column_index ASC`,
  );
  const own = rows.filter((row) => row[2] === database && row[3] === schema && row[4] === name);
  const typeOf = (type: string): string =>
    /\bCOLLATE\b/i.test(sql) && type.includes('VARCHAR') ? `${type} COLLATE ?` : type;
  return columnsOf(own.map(([column, type]) => [String(column), typeOf(String(type))]));
}

/** Settings that concern only where names are found, or how a query is watched. */
const UNMIRRORED = /profil|progress|^search_path$|^schema$|streaming_buffer|tracked_metrics|http_logging|explain/i;

async function ownSettings(connection: DuckDBConnection, engine: Engine): Promise<Settings> {
  const sql = 'SELECT name, value FROM system.main.duckdb_settings()';
  const [own, fresh] = await Promise.all([rowsOf(connection, sql), engine.rows(sql)]);
  const defaults = new Map(fresh.map(([name, value]) => [name, value]));
  // `RESET s3_endpoint` does not bring back the instance's value: it leaves the session with NULL, which means AWS.
  const isSet = (name: string, value: unknown): boolean => value !== null || STORE_SETTINGS.includes(name);
  const changed = own.filter(
    ([name, value]) => isSet(String(name), value) && defaults.get(name) !== value && !UNMIRRORED.test(String(name)),
  );
  return Object.fromEntries(changed.map(([name, value]) => [String(name), String(value ?? '')]));
}
