import {
  type ColumnMetadata,
  type DatabaseIntrospector,
  type DatabaseMetadata,
  type DatabaseMetadataOptions,
  type Kysely,
  type SchemaMetadata,
  sql,
  type TableMetadata,
} from 'kysely';
import { groupBy } from '../../base/collections.ts';

const KYSELY_TABLES = ['kysely_migration', 'kysely_migration_lock'];

interface CatalogColumn {
  readonly schema: string;
  readonly table: string;
  readonly kind: string;
  readonly name: string;
  readonly type: string;
  readonly nullable: string;
  readonly default: string | null;
}

function columnOf(column: Pick<CatalogColumn, 'name' | 'type' | 'nullable' | 'default'>): ColumnMetadata {
  return {
    name: column.name,
    dataType: column.type,
    isNullable: column.nullable === 'YES',
    hasDefaultValue: column.default !== null,
    isAutoIncrementing: column.default?.startsWith('nextval(') ?? false,
  };
}

/** Serves Kysely's migrator and code generators. Lakes are listed as views. */
export class KyselyIntrospector implements DatabaseIntrospector {
  readonly #db: Kysely<unknown>;
  readonly #lakes: readonly string[];

  constructor(db: Kysely<unknown>, lakes: readonly string[]) {
    this.#db = db;
    this.#lakes = lakes;
  }

  async getSchemas(): Promise<SchemaMetadata[]> {
    const query = sql<SchemaMetadata>`
      SELECT schema_name AS name FROM information_schema.schemata WHERE catalog_name = current_database() ORDER BY name ASC`;
    return (await query.execute(this.#db)).rows;
  }

  async getTables(options?: DatabaseMetadataOptions): Promise<TableMetadata[]> {
    const { rows } = await sql<CatalogColumn>`
      SELECT table_schema AS schema, table_name AS "table", table_type AS kind,
        column_name AS name, data_type AS type, is_nullable AS nullable, column_default AS "default"
      FROM information_schema.columns JOIN information_schema.tables USING (table_catalog, table_schema, table_name)
      WHERE table_catalog = current_database()
      ORDER BY table_schema ASC, table_name ASC, ordinal_position ASC`.execute(this.#db);
    const shown = rows.filter(({ table }) => options?.withInternalKyselyTables || !KYSELY_TABLES.includes(table));
    const tables: TableMetadata[] = [];
    for (const columns of groupBy(shown, ({ schema, table }) => JSON.stringify([schema, table])).values()) {
      const [{ schema, table, kind }] = columns as [CatalogColumn];
      tables.push({ name: table, schema, isView: kind === 'VIEW', columns: columns.map(columnOf) });
    }
    for (const name of this.#lakes) {
      const described = await sql<CatalogColumn>`
        SELECT column_name AS name, column_type AS type, "null" AS nullable, "default"
        FROM (DESCRIBE SELECT * FROM ${sql.id(name)})`.execute(this.#db);
      tables.push({ name, isView: true, columns: described.rows.map(columnOf) });
    }
    return tables;
  }

  async getMetadata(options?: DatabaseMetadataOptions): Promise<DatabaseMetadata> {
    return { tables: await this.getTables(options) };
  }
}
