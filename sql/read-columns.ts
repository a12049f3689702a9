import { foldName } from '../base/quote.ts';
import type { Column, Expr, Join, Parts, Query, Select, TableRef } from './ast.ts';
import type { Functions } from './catalog.ts';
import type { BoundStatement, Document, Site } from './document.ts';
import { clausesOf, contains, forEachPart } from './expr.ts';
import { exprsIn, isExpr, walkTree } from './walk.ts';

/** What a statement can see of one scan. */
export interface Reads {
  /** The statement gives the same result if the scan has only these columns. */
  readonly columns: readonly Column[];
  /** Whether the rows are only counted, grouped or summed up, in ways that their order could affect only by rounding or ties. */
  readonly isSummed: boolean;
}

/** What of the scan comes out of a table or a query. */
interface Flow {
  /** Columns that the text may never name, as `*` hands them on. */
  readonly hasAllColumns: boolean;
  readonly hasOrder: boolean;
}

const NOTHING: Flow = { hasAllColumns: false, hasOrder: false };

const IGNORES_ORDER =
  /^(count(_star|_?if)?|min|max|sum|avg|mean|bool_(and|or)|bit_(and|or|xor)|approx_count_distinct|median|quantile(_cont|_disc)?|histogram|(stddev|var)(_pop|_samp)?|variance)$/;

/**
 * A column is read either by its name, or along with all others: by `*`, by position, or as part of a whole row. Any
 * word of the text counts as a name, so only the second way needs following. Nothing if all columns may be read so.
 */
export function readsOf(
  site: Site,
  columns: readonly Column[],
  statement: BoundStatement,
  functions: Functions,
): Reads | undefined {
  if (statement.hidesCteUses) return undefined;
  const tracer = new Tracer(site, statement, functions);
  tracer.consume(tracer.query(statement.root.parsed.query, statement.root));
  if (tracer.readsAll) return undefined;
  const words = wordsOf(statement);
  return { columns: columns.filter(({ name }) => words.has(foldName(name))), isSummed: !tracer.showsOrder };
}

/** The folded names that the statement uses anywhere but in its outermost select list. A filter can reach only those. */
export function namesBelowResult({ root, documents }: BoundStatement): Set<string> {
  const { query } = root.parsed;
  const shown = new Set<Expr>();
  for (const { expr } of query.kind === 'select' ? query.items : []) forEachPart(expr, (part) => shown.add(part));
  const names = new Set<string>();
  walkTree(
    documents.map(({ parsed }) => parsed.query),
    (node) => {
      const own = isExpr(node)
        ? node.kind === 'column' && !shown.has(node)
          ? node.names
          : []
        : ((node as Partial<Join>).using ?? []);
      for (const name of own) names.add(foldName(name));
    },
  );
  return names;
}

/** The words outside reader calls, whose options may list every column. */
function wordsOf({ documents, sites }: BoundStatement): Set<string> {
  const words = new Set<string>();
  for (const document of documents) {
    const calls = sites.filter((site) => site.document === document).map(({ whole }) => whole);
    for (const { kind, value, start } of document.parsed.tokens) {
      if (kind === 'number' || kind === 'symbol' || calls.some((call) => call.start <= start && start < call.end))
        continue;
      words.add(foldName(value));
      // A second column of one name gets a number: `SELECT k_1 FROM (FROM range(1) a(k), range(1) b(k))`.
      for (const { index } of value.matchAll(/[_:]\d/g)) words.add(foldName(value.slice(0, index)));
    }
  }
  return words;
}

function isStarOrPosition(expr: Expr): boolean {
  return expr.kind === 'star' || (expr.kind === 'opaque' && /^(star|columns|positional_reference)$/.test(expr.what));
}

/** `ORDER BY ALL` is parsed as `ORDER BY COLUMNS(*)`, and both mean the select list. */
function isOrderedByAll({ orderBy: [only, second] }: Select): boolean {
  const [star, pattern] = only?.expr.kind === 'opaque' && only.expr.what === 'columns' ? only.expr.args : [];
  return !second && !pattern && star?.kind === 'star' && star.exclude.length + star.replace.length === 0;
}

/** On DuckDB 2.0 a star can name a table of an outer query: `FROM range(1) t, LATERAL (SELECT t.*)`. */
function mayReachOutside(star: Expr, above: readonly object[]): boolean {
  const owner = above.findLast((node) => 'kind' in node && /^(select|values|function)$/.test(String(node.kind))) as
    | Select
    | TableRef
    | undefined;
  if (owner?.kind !== 'select' || owner.from.kind === 'empty') return true;
  // The table of a star that is not understood is not known.
  if (star.kind !== 'star') return star.kind === 'opaque' && star.what === 'star';
  const hasTable = (ref: TableRef): boolean =>
    ref.kind === 'join'
      ? hasTable(ref.left) || hasTable(ref.right)
      : foldName(ref.alias || (ref.kind === 'named' ? (ref.names.at(-1) ?? '') : '')) === foldName(star.table);
  return star.table !== '' && !hasTable(owner.from);
}

class Tracer {
  readsAll = false;
  showsOrder = false;
  readonly #site: Site;
  readonly #functions: Functions;
  /** The names that may stand for a table's whole row, as in `SELECT t FROM range(1) t` and `t.to_json()`. */
  readonly #rowNames = new Set<string>();
  readonly #flows = new Map<Document, Map<Query, Flow>>();

  constructor(site: Site, { documents }: BoundStatement, functions: Functions) {
    this.#site = site;
    this.#functions = functions;
    walkTree(
      documents.map(({ parsed }) => parsed.query),
      (expr, above) => {
        if (!isExpr(expr)) return;
        this.readsAll ||= isStarOrPosition(expr) && mayReachOutside(expr, above);
        const names = expr.kind === 'column' ? expr.names : expr.kind === 'opaque' ? expr.qualifier : undefined;
        if (names) this.#rowNames.add(foldName(names.at(-1) ?? '').replace(/^(unnamed_subquery)\d+$/, '$1'));
      },
    );
  }

  /** For a place in which anything may be done with the rows. */
  consume({ hasAllColumns, hasOrder }: Flow): Flow {
    this.readsAll ||= hasAllColumns;
    this.showsOrder ||= hasOrder;
    return NOTHING;
  }

  query(query: Query, document: Document): Flow {
    const flows = this.#flows.get(document) ?? new Map<Query, Flow>();
    this.#flows.set(document, flows);
    const flow = flows.get(query) ?? this.#trace(query, document);
    flows.set(query, flow);
    return flow;
  }

  #trace(query: Query, document: Document): Flow {
    this.#subqueries(clausesOf(query), document);
    if (query.kind === 'select') return this.#select(query, document);
    if (query.kind === 'other') return this.#parts(query.parts, document);
    for (const branch of query.branches) this.consume(this.query(branch, document));
    return NOTHING;
  }

  #parts({ queries, tables, exprs }: Parts, document: Document): Flow {
    for (const query of queries) this.consume(this.query(query, document));
    for (const table of tables) this.consume(this.#table(table, document, new Set()));
    this.#subqueries(exprs, document);
    return NOTHING;
  }

  #subqueries(exprs: readonly Expr[], document: Document): void {
    for (const expr of exprs)
      forEachPart(expr, (part) => {
        if (part.kind !== 'subquery') return;
        const flow = this.query(part.query, document);
        if (part.form !== 'exists') this.consume(flow);
      });
  }

  #select(select: Select, document: Document): Flow {
    const items = select.items.map(({ expr }) => expr);
    this.#subqueries(items, document);
    const others = new Set<string>();
    const from = this.#table(select.from, document, others);
    const exprs = [...items, ...clausesOf(select)];
    const hasStar = items.some((item) => item.kind === 'star' && !others.has(foldName(item.table)));
    if (from.hasAllColumns) {
      const all = isOrderedByAll(select) ? select.orderBy[0]?.expr : undefined;
      const within = exprs.flatMap((expr) => (expr === all ? [] : expr.kind === 'star' ? expr.args : [expr]));
      const isByPosition = select.orderBy.some(({ expr }) => !contains(expr, ({ kind }) => kind === 'column'));
      const comparesAll = select.distinct || select.distinctOn || select.grouping !== 'none' || isByPosition;
      this.readsAll ||= within.some((expr) => contains(expr, isStarOrPosition)) || Boolean(hasStar && comparesAll);
      // Without the other columns, `SELECT * EXCLUDE (k)` might leave none, which DuckDB refuses.
      this.readsAll ||= items.some((item) => item.kind === 'star' && item.exclude.length > 0);
      this.readsAll ||= clausesOf(select).some(({ kind }) => kind === 'star');
    }
    return {
      hasAllColumns: from.hasAllColumns && hasStar,
      hasOrder: from.hasOrder && this.#handsOnOrder(select, exprs),
    };
  }

  #handsOnOrder(select: Select, exprs: readonly Expr[]): boolean {
    let [aggregates, mindsOrder] = [false, select.distinctOn !== undefined];
    for (const expr of exprs) {
      // An aggregate in a subquery may be this query's, if it reads only this query's columns.
      for (const part of exprsIn(expr)) {
        const isAggregate = part.kind === 'call' && this.#functions.classOf(part.name) === 'other';
        mindsOrder ||=
          (isAggregate && !IGNORES_ORDER.test(part.name)) || (part.kind === 'opaque' && part.what === 'window');
      }
      aggregates ||= contains(expr, (part) => part.kind === 'call' && this.#functions.classOf(part.name) === 'other');
    }
    const sumsUp = aggregates || select.distinct || select.grouping !== 'none';
    this.showsOrder ||= mindsOrder || (select.picksRows && !sumsUp);
    return !sumsUp;
  }

  /** `others` gets the aliases of the tables that have none of the scan's columns. */
  #table(ref: TableRef, document: Document, others: Set<string>): Flow {
    const binding = document.bindings.get(ref);
    let [flow, name, isRenamed] = [NOTHING, 'unnamed_subquery', ref.columnAliases.length > 0];
    if (ref.kind === 'named') name = ref.names.at(-1) ?? '';
    if (ref.kind === 'join') {
      const sides = [ref.left, ref.right].map((side) => this.#table(side, document, others));
      flow = { hasAllColumns: sides.some((side) => side.hasAllColumns), hasOrder: sides.some((side) => side.hasOrder) };
      this.#subqueries(ref.on ? [ref.on] : [], document);
      const takesAll = ref.natural || (ref.on !== undefined && contains(ref.on, isStarOrPosition));
      this.readsAll ||= flow.hasAllColumns && takesAll;
      this.showsOrder ||= flow.hasOrder && (ref.type === 'asof' || ref.type === 'other');
    } else if (binding?.kind === 'scan') {
      if (binding.site === this.#site) flow = { hasAllColumns: true, hasOrder: true };
      name = binding.site.implicitAlias;
    } else if (binding?.kind === 'cte') {
      flow = this.query(binding.cte.query, binding.document);
      isRenamed ||= binding.cte.columns.length > 0;
    } else if (binding?.kind === 'view') {
      flow = this.query(binding.view.document.parsed.query, binding.view.document);
      isRenamed ||= binding.view.columns.length > 0;
    } else if (binding?.kind === 'expansion') {
      flow = this.query(binding.expansion.document.parsed.query, binding.expansion.document);
    } else if (ref.kind === 'subquery') {
      flow = this.query(ref.query, document);
    } else if (ref.kind === 'other') {
      this.#parts(ref.parts, document);
    } else if (ref.kind === 'values' || ref.kind === 'function') {
      this.#subqueries(ref.kind === 'values' ? ref.rows.flat() : [ref.call], document);
    }
    const alias = foldName(ref.alias || name);
    if (flow.hasAllColumns) this.readsAll ||= isRenamed || this.#rowNames.has(alias);
    else others.add(alias);
    return flow;
  }
}
