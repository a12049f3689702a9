import { isDeepStrictEqual } from 'node:util';
import { at } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import type { ViewReport } from '../base/view-report.ts';
import type { Settings } from '../duckdb/engine.ts';
import { isSymbol, isWord } from '../sql/tokens.ts';
import { bindQuery, type ViewQuery } from './bind.ts';
import { joinReport } from './reports.ts';
import { paysOff, planReuse, type Reuse, reuseSql } from './reuse.ts';
import { columnsOfSelect } from './run.ts';
import { type Snapshot, type Snapshots, sameSettings, syntaxOf } from './snapshot.ts';
import { sourcesOf } from './source.ts';
import type { ViewCatalog } from './store/catalog.ts';
import { Cursor } from './syntax/cursor.ts';
import { isSimilarityJoin } from './syntax/join.ts';
import { nameOf, type Phrase, textOf } from './syntax/phrase.ts';
import { parseQuery, type QuerySyntax } from './syntax/query.ts';

export interface Question {
  readonly sql: string;
  readonly tokens: Phrase;
  readonly settings: Settings;
  readonly signal: AbortSignal | undefined;
  /** The SQL that stands for each array view in the statement. */
  readonly viewSql: ReadonlyMap<string, string>;
}

/** The statement as a query that a view could hold, with the EXPLAIN before it and the ORDER BY and LIMIT after. */
function parseWhole({ sql, tokens }: Question): { head: Phrase; syntax: QuerySyntax; tail: Phrase } | undefined {
  const cursor = new Cursor(
    sql,
    tokens.filter((token) => !isSymbol(token, ';')),
  );
  if (cursor.accept('explain')) cursor.accept('analyze');
  const head = tokens.slice(0, cursor.index);
  try {
    const syntax = parseQuery(cursor);
    const tail = cursor.tokens.slice(cursor.index);
    const nests = tail.some(
      (token, index) => isWord(token, 'select', 'from', 'values') || isSimilarityJoin(tail, index),
    );
    // In ORDER BY, a name means an output column before it means a table's column. If an output has the name of a
    // key, rewriting that name to the key would sort by the wrong one, so no view is used.
    const bareKeys = syntax.groupBy.flatMap(([token, more]) => (more ? [] : [nameOf(token)]));
    const hides = syntax.items.some(
      ({ alias, expression }) => bareKeys.includes(foldName(alias ?? '')) && expression.length > 3,
    );
    const fits = tail.length === 0 || (isWord(tail[0], 'order', 'limit', 'offset') && !nests && !hides);
    return fits && !tail.some(({ kind }) => kind === 'parameter') ? { head, syntax, tail } : undefined;
  } catch {
    return undefined;
  }
}

/** Answers a similarity query from the cheapest view, if that is cheaper than from scratch. */
export async function answerFromView(
  catalog: ViewCatalog,
  snapshots: Snapshots,
  question: Question,
): Promise<{ sql?: string; report: ViewReport }> {
  const whole = parseWhole(question);
  if (!whole) return { report: joinReport() };
  const { signal, settings } = question;
  const { head, syntax, tail } = whole;
  const on = snapshots.connectionWith(settings, signal);

  const consider = async (
    name: string,
  ): Promise<{ snapshot: Snapshot; reuse: Reuse | undefined; sql?: string } | undefined> => {
    const stored = await catalog.open(name);
    if (!stored || !sameSettings(stored.descriptor.settings, settings)) return undefined;
    const view = stored.descriptor;
    const sources = sourcesOf(syntax, process.cwd());
    if (!isDeepStrictEqual(sources, sourcesOf(syntaxOf(view), view.baseDir))) return undefined;
    const tables = syntax.tables.map(({ source }, table) => {
      const isView = at(sources.specs, at(sources.ofTable, table)).kind === 'view';
      return isView ? question.viewSql.get(nameOf(source[0]) ?? '') : textOf(source);
    });
    if (!tables.every((table) => table !== undefined)) return undefined;
    const snapshot = await snapshots.take(view, stored, { signal });
    const query: ViewQuery = await bindQuery(syntax, sources, snapshot.schemas, on, tail);
    const reuse = planReuse(query, snapshot.query, view);
    if (!reuse || snapshot.stale) return reuse && { snapshot, reuse: undefined };
    const sql = reuseSql(query, snapshot.query, reuse, snapshots.storedSql(view, snapshot.query), tables);
    // This throws if DuckDB cannot bind the SQL, and the view is then passed over.
    await columnsOfSelect(on, sql);
    return { snapshot, reuse, sql };
  };

  let best: Awaited<ReturnType<typeof consider>>;
  const cost = (candidate: typeof best): number => candidate?.reuse?.costs.view ?? Infinity;
  for (const name of await catalog.names.all()) {
    // A view that fails for any reason is passed over. The query can always be answered from scratch.
    const candidate = await consider(name).catch(() => signal?.throwIfAborted());
    if (candidate && (!best || cost(candidate) < cost(best))) best = candidate;
  }
  const report = joinReport(best);
  return best?.reuse && paysOff(best.reuse) ? { sql: `${textOf(head)} ${best.sql}`.trim(), report } : { report };
}
