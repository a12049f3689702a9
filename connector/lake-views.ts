import type { DuckDBConnection } from '@duckdb/node-api';
import { groupBy } from '../base/collections.ts';
import { foldName } from '../base/quote.ts';
import { rowsOf } from '../duckdb/engine.ts';
import { callsOnlyCommon } from '../sql/common-functions.ts';
import { MAY_SCAN } from '../sql/reader.ts';
import { sourcesIn } from '../sql/sources.ts';
import { tokenize } from '../sql/tokens.ts';

/** A view that was made through a handle that is not wrapped is noticed after this long. Until then it is only slower. */
const NEW_VIEWS_MS = 1_000;
/** Reading more views than this takes longer than a statement, so they are read less often in proportion. */
const FEW_VIEWS = 20;

interface View {
  readonly name: string;
  readonly sql: string;
}

/**
 * The views that may read files, themselves or through other views. A statement that names only other views needs no
 * parse. This is far quicker to read than the whole catalog, and most changes to that leave it as it is.
 */
export class LakeViews {
  readonly #byName: ReadonlyMap<string, readonly View[]>;
  readonly #expiresAt: number;

  private constructor(all: readonly View[]) {
    const mentions = all.flatMap((view) => namesIn(view.sql).map((name) => ({ name, view })));
    const users = groupBy(mentions, ({ name }) => name);
    const reading = new Set(all.filter(({ sql }) => mayReadFiles(sql)));
    for (const { name } of reading) for (const { view } of users.get(name) ?? []) reading.add(view);
    this.#byName = groupBy(reading, ({ name }) => name);
    this.#expiresAt = Date.now() + NEW_VIEWS_MS * Math.max(1, all.length / FEW_VIEWS);
  }

  static async read(connection: DuckDBConnection): Promise<LakeViews> {
    const rows = await rowsOf(connection, 'SELECT view_name, sql FROM system.main.duckdb_views() WHERE NOT internal');
    return new LakeViews(rows.map(([name, sql]) => ({ name: foldName(String(name)), sql: String(sql) })));
  }

  get isRecent(): boolean {
    return Date.now() < this.#expiresAt;
  }

  /** The definitions of those that a text may name, in any schema, once for each mention. */
  namedIn(sql: string): string[] {
    if (this.#byName.size === 0) return [];
    return namesIn(sql).flatMap((name) => this.#byName.get(name)?.map((view) => view.sql) ?? []);
  }
}

/** A name before a dot is that of a schema, or qualifies a column. */
function namesIn(sql: string): string[] {
  const tokens = tokenize(sql);
  return tokens
    .filter(({ kind }, index) => kind !== 'symbol' && kind !== 'number' && tokens[index + 1]?.text !== '.')
    .map(({ value }) => foldName(value));
}

/** A call of any other function may be one of a macro that reads files. */
function mayReadFiles(sql: string): boolean {
  const { calls, paths } = sourcesIn(sql);
  return MAY_SCAN.test(sql) || calls.length + paths.length > 0 || !callsOnlyCommon(sql);
}
