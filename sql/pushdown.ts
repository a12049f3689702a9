import { sum } from '../base/collections.ts';
import { foldName, quoteName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import {
  type Column,
  type Cte,
  type Expr,
  type Join,
  type Parts,
  type Query,
  type Select,
  type Subquery,
  type TableRef,
  UNKNOWN_TYPE,
} from './ast.ts';
import { withoutBars } from './barred.ts';
import type { Functions, TableColumns } from './catalog.ts';
import { asConstantTable, constantColumns } from './constant-tables.ts';
import { asDerived, textOfSummary } from './derived.ts';
import type { Binding, BoundStatement, Document, Site } from './document.ts';
import { listBehind } from './element-fields.ts';
import { clausesOf, conjunctsOf, contains } from './expr.ts';
import { type From, joined } from './joins.ts';
import { unlessCaptured } from './lambdas.ts';
import { LIMITS } from './limits.ts';
import { spanOfSubquery } from './locate.ts';
import { partitioned } from './partition-keys.ts';
import { extremes, rank, topK, topKOfSet } from './rankings.ts';
import {
  aliasesOf,
  attach,
  blockFilters,
  markMerged,
  mergedExpr,
  mergedOutputs,
  type Relation,
  UNKNOWN_RELATION,
  withoutOuterFields,
} from './relation.ts';
import { isRepeatableTable } from './repeatable.ts';
import { GAP, member, outputsOf, renamed, resolveColumn, type Scope, UNKNOWN, UNKNOWN_SCOPE } from './scope.ts';
import { project } from './select-list.ts';
import { combine } from './set-operations.ts';
import { expandCondition } from './stars.ts';
import { asElement, unnestedTable } from './unnest.ts';
import type { SubqueryFacts, Use } from './use.ts';
import { virtualColumns } from './virtual-columns.ts';

export interface Environment {
  readonly functions: Functions;
  readonly scanColumns: ReadonlyMap<Site, readonly Column[]>;
  readonly tableColumns: TableColumns;
  /** A parameter's or variable's value. */
  constantOf(expr: Expr): Expr | undefined;
  /** Called for each use of a table, view or CTE. It may throw, to end the analysis. */
  onTableUse?(): void;
}

export interface Analysis {
  readonly uses: readonly Use[];
  readonly subqueries: ReadonlyMap<Query, SubqueryFacts>;
}

/** Carries each filter down to the uses of scans and tables that it may soundly narrow. */
export function pushDown(statement: BoundStatement, environment: Environment): Analysis {
  const analyser = new Analyser(statement, environment);
  analyser.query(statement.root.parsed.query, statement.root, undefined);
  return analyser;
}

/** The analysis visits about this many times as many tables as the statement names, at most. See `#cte`. */
const MAX_REPETITION = 8;

class Analyser implements Analysis {
  readonly uses: Use[] = [];
  readonly subqueries = new Map<Query, SubqueryFacts>();
  readonly #statement: BoundStatement;
  readonly #environment: Environment;
  readonly #sizes = new WeakMap<Expr, number>();
  /** The use of each field that a name has resolved to so far. */
  readonly #fieldUses: number[] = [];
  /** The uses whose rows are all read and sorted before any LIMIT counts them. */
  readonly #sorted = new Set<Use>();
  /** The CTEs that were analysed once for all their further mentions. */
  readonly #closedCtes = new Map<Document, Set<Cte>>();
  readonly #mostVisits: number;
  #visited = 0;

  constructor(statement: BoundStatement, environment: Environment) {
    this.#statement = statement;
    this.#environment = environment;
    this.#mostVisits = MAX_REPETITION * sum(statement.documents, ({ bindings }) => 1 + bindings.size);
  }

  query(query: Query, document: Document, parent: Scope | undefined, conditions: Expr[] = []): Relation {
    if (this.#statement.hidesCteUses) for (const cte of query.ctes) this.#closeCte(cte, document);
    let relation = UNKNOWN_RELATION;
    if (query.kind === 'select') {
      relation = this.#select(query, document, parent, conditions);
    } else {
      for (const expr of clausesOf(query)) this.#resolve(expr, document, UNKNOWN_SCOPE);
      if (query.kind === 'other') relation = this.#parts(query.parts, document);
      else
        relation = combine(
          query,
          query.branches.map((branch) => this.query(branch, document, parent)),
        );
      if (query.kind === 'set' && !query.distinct && query.rest.length === 0) {
        const limit = query.limit?.map((expr) => this.#environment.constantOf(expr) ?? expr);
        rank(relation, topKOfSet(query, relation.outputs, limit));
      }
    }
    if (query.orderBy.length > 0) for (const use of relation.plain ?? []) this.#sorted.add(use);
    if (query.limit && !query.distinct) for (const use of relation.plain ?? []) use.isLimited = true;
    if (query.distinct) relation = { ...relation, outputs: mergedOutputs(relation.outputs), plain: undefined };
    return query.cutsRows || (query.picksRows && query.kind !== 'select') ? blockFilters(relation) : relation;
  }

  #parts({ queries, tables, exprs }: Parts, document: Document): Relation {
    for (const expr of exprs) this.#resolve(expr, document, UNKNOWN_SCOPE);
    const inner = [
      ...queries.map((query) => this.query(query, document, UNKNOWN_SCOPE)),
      ...tables.map((table) => this.#from(table, document, UNKNOWN_SCOPE)),
    ];
    return { ...UNKNOWN_RELATION, blocked: inner.flatMap((relation) => blockFilters(relation).blocked) };
  }

  #select(select: Select, document: Document, parent: Scope | undefined, conditions: Expr[]): Relation {
    const { functions, constantOf } = this.#environment;
    const constants = asConstantTable(select, functions, constantOf);
    if (constants) return this.#from(constants, document, parent);
    const from = this.#from(select.from, document, parent);
    // Aliases hide the outer query's names everywhere, but are followed only in the WHERE and in keys.
    const aliases = new Map(select.items.filter(({ alias }) => alias).map(({ alias }) => [foldName(alias), UNKNOWN]));
    const scope = { ...from.scope, aliases, parent };
    const resolve = (expr: Expr): Expr => this.#resolve(expr, document, scope);
    const source = { scope, star: from.outputs };
    const outputs = project(select, source, resolve, functions);
    const aliased = { ...scope, aliases: aliasesOf(select, outputs) };
    const selected = {
      scope: aliased,
      outputs,
      functions,
      resolve: (expr: Expr) => this.#resolve(expr, document, aliased),
    };
    const rows = select.sampled ? blockFilters(from) : from;
    if (select.where) {
      const where = expandCondition(select.where, source, selected.resolve);
      attach(rows, where);
      conditions.push(...conjunctsOf(where));
    }
    if (select.having) {
      // Rows were grouped by a computed column's own equality, which may be a collation's, so only bare ones are followed.
      const tables = scope.tables.map((table) => ({ ...table, outputs: mergedOutputs(table.outputs) }));
      const using = scope.using && new Map([...scope.using].map(([name, expr]) => [name, mergedExpr(expr)]));
      const having = markMerged(this.#resolve(select.having, document, { ...scope, tables, using }));
      const usesAlias = contains(
        select.having,
        (part) => part.kind === 'column' && aliases.has(foldName(part.names[0] ?? '')),
      );
      if (select.grouping === 'plain' && !usesAlias) attach(rows, having);
    }
    const ordered = select.orderBy.map(({ expr }) => resolve(expr));
    const limit = select.limit?.map(resolve);
    for (const expr of select.rest) resolve(expr);

    const inPartitions = partitioned(select, rows, selected);
    if (inPartitions) return inPartitions;

    const written = [...select.items.map(({ expr }) => expr), ...select.orderBy.map(({ expr }) => expr)];
    const has = (test: (part: Expr) => boolean): boolean => written.some((expr) => contains(expr, test));
    const classOf = (part: Expr): string | undefined =>
      part.kind === 'call' ? functions.classOf(part.name) : undefined;
    if (select.grouping === 'plain') return { ...rows, outputs: mergedOutputs(outputs), plain: undefined };

    // DuckDB may call such a function for the rows that a LIMIT then drops.
    if (has((part) => classOf(part) === 'volatile')) return { ...rows, outputs, plain: undefined };
    const keepsRows = !has((part) => classOf(part) === 'other');
    const rankings = keepsRows ? topK(select, outputs, ordered, limit) : extremes(select, outputs, functions);
    if (!select.distinct && select.rest.length === 0) rank(rows, rankings);
    if (limit && keepsRows && ordered.length === 0 && !select.distinct && select.rest.length === 0)
      for (const use of rows.plain ?? []) if (!this.#sorted.has(use)) use.stopsAfter = limit;
    // A filter on the one row of an aggregate says nothing of which rows are the first.
    if (rankings && !keepsRows) return { outputs, reach: new Map(), blocked: [] };
    return { ...rows, outputs, plain: keepsRows && !select.qualify ? rows.plain : undefined };
  }

  #from(ref: TableRef, document: Document, parent: Scope | undefined, isJoined = false): From {
    if (++this.#visited > LIMITS.tableUses)
      throw new Refusal('too-large', `more than ${LIMITS.tableUses} uses of tables`);
    this.#environment.onTableUse?.();
    if (ref.kind === 'join') return this.#join(ref, document, parent);
    if (ref.kind === 'empty')
      return { outputs: [], reach: new Map(), blocked: [], scope: { tables: [], using: new Map() } };
    const relation = isJoined ? this.#joinedTable(ref, document, parent) : this.#table(ref, document, parent);
    const outputs = renamed(relation.outputs, ref.columnAliases);
    const binding = document.bindings.get(ref);
    const entry = binding?.kind === 'view' ? binding.view.entry : binding?.kind === 'table' ? binding.entry : undefined;
    const alias = foldName(ref.alias || implicitAlias(ref, binding));
    const hidden = binding?.kind === 'scan' ? virtualColumns(binding.site, relation) : relation.hidden;
    const scope = { tables: [{ alias, outputs, hidden, entry: ref.alias ? undefined : entry }], using: new Map() };
    return { ...(ref.sampled ? blockFilters(relation) : relation), outputs, hidden: undefined, scope };
  }

  /** A side of a join that sums rows up or picks some gets a use of its own, beside those within it. */
  #joinedTable(ref: TableRef, document: Document, parent: Scope | undefined): Relation {
    const { functions } = this.#environment;
    const [firstUse, firstField] = [this.uses.length, this.#fieldUses.length];
    const relation = this.#table(ref, document, parent);
    const text = this.#standsAlone(document, firstUse, firstField) && textOfSummary(ref, relation, document, functions);
    if (!text) return relation;
    const gap = relation.outputs.findIndex((output) => output.gap);
    const facts = { ...text, width: gap < 0 ? relation.outputs.length : gap, uses: this.uses.slice(firstUse) };
    const use: Use = { id: this.uses.length, text: facts, filters: [] };
    this.uses.push(use);
    return asDerived(relation, use, functions);
  }

  /** Whether what was analysed since these counts is in the statement's own text, and named no field from around it. */
  #standsAlone(document: Document, firstUse: number, firstField: number): boolean {
    return document === this.#statement.root && !this.#fieldUses.slice(firstField).some((use) => use < firstUse);
  }

  #table(ref: TableRef, document: Document, parent: Scope | undefined): Relation {
    if (ref.kind === 'subquery') {
      const firstUse = this.uses.length;
      return withoutOuterFields(this.query(ref.query, document, parent), firstUse);
    }
    if (ref.kind === 'other') return this.#parts(ref.parts, document);
    const lateral = (expr: Expr): Expr => this.#resolve(expr, document, { tables: [], using: new Map(), parent });
    const unnested = ref.kind === 'function' && unnestedTable(ref, lateral);
    if (unnested) return unnested;
    const written = ref.kind === 'values' ? ref.rows : ref.kind === 'function' ? [[ref.call]] : [];
    const constants = written.map((row) => row.map((expr) => this.#resolve(expr, document, UNKNOWN_SCOPE)));
    const names = constantColumns(ref, constants, this.#environment.functions);
    if (names)
      return this.#use(
        { constants },
        names.map((name) => ({ name, type: { sql: UNKNOWN_TYPE } })),
      );
    const binding = document.bindings.get(ref);
    switch (binding?.kind) {
      case 'scan':
        return this.#use({ site: binding.site }, this.#environment.scanColumns.get(binding.site));
      case 'table': {
        // A column that changes with each mention can give neither keys for a join nor a filter for its other side.
        if (!isRepeatableTable(binding.entry, this.#environment.functions)) return this.#use({}, undefined);
        const { database, schema, name } = binding.entry;
        return this.#use(
          { table: [database, schema, name].map(quoteName).join('.') },
          this.#environment.tableColumns.get(binding.entry),
        );
      }
      case 'expansion': {
        // DuckDB binds it as a subquery in the call's place.
        const [inner, firstUse] = [binding.expansion.document, this.uses.length];
        return withoutOuterFields(this.query(inner.parsed.query, inner, parent), firstUse);
      }
      case 'cte':
        return this.#cte(binding.cte, binding.document);
      case 'view': {
        const relation = this.query(binding.view.document.parsed.query, binding.view.document, undefined);
        return { ...relation, outputs: renamed(relation.outputs, binding.view.columns) };
      }
      default:
        return UNKNOWN_RELATION;
    }
  }

  /**
   * Each mention of a CTE gets uses of its own, so that its filters reach the scans within. Where CTEs use each other
   * twice, that doubles the work at each step. So after many visits, a CTE is analysed once more with no filter from
   * outside, which keeps all the rows that any further mention can see.
   */
  #cte(cte: Cte, document: Document): Relation {
    if (this.#visited > this.#mostVisits) {
      this.#closeCte(cte, document);
      return UNKNOWN_RELATION;
    }
    // A CTE may be correlated with the query that defines it, which is not this one.
    const relation = this.query(cte.query, document, undefined);
    return { ...relation, outputs: renamed(relation.outputs, cte.columns) };
  }

  #closeCte(cte: Cte, document: Document): void {
    const closed = this.#closedCtes.get(document) ?? new Set<Cte>();
    if (closed.has(cte)) return;
    this.#closedCtes.set(document, closed.add(cte));
    this.query(cte.query, document, UNKNOWN_SCOPE);
  }

  #use(source: Pick<Use, 'site' | 'table' | 'constants'>, columns: readonly Column[] | undefined): Relation {
    const use: Use = { id: this.uses.length, ...source, filters: [] };
    this.uses.push(use);
    return {
      outputs: columns ? outputsOf(use.id, columns) : [GAP],
      reach: new Map([[use, false]]),
      blocked: [],
      plain: [use],
    };
  }

  #join(join: Join, document: Document, parent: Scope | undefined): From {
    const left = this.#from(join.left, document, parent, true);
    const right = this.#from(join.right, document, { ...left.scope, parent }, true);
    return joined(join, left, right, (expr, scope) => this.#resolve(expr, document, { ...scope, parent }));
  }

  /** Replaces names by the expressions that they stand for, and analyses each subquery on the way. */
  #resolve(expr: Expr, document: Document, scope: Scope): Expr {
    const constant = this.#environment.constantOf(expr);
    if (constant) return constant;
    if (expr.kind === 'column') {
      const column = resolveColumn(expr, scope);
      const field = listBehind(column) ?? column;
      if (field.kind === 'field') this.#fieldUses.push(field.use);
      return column;
    }
    if (expr.args.length === 0 && expr.kind !== 'subquery') return expr;
    if (expr.kind === 'opaque' && expr.what === 'expansion')
      return this.#resolve(expr.args[0] ?? UNKNOWN, document, scope);
    const inner = expr.kind === 'opaque' && expr.what === 'lambda' ? UNKNOWN_SCOPE : scope;
    const args = expr.args.map((arg) => this.#resolve(arg, document, inner));
    const resolved =
      expr.kind === 'subquery'
        ? this.#subquery({ ...expr, args }, document, scope)
        : unlessCaptured(asElement(member({ ...expr, args }), this.#environment.functions), scope);
    // Columns that are used twice in each of many nested queries would otherwise grow without bound.
    if (this.#sizeOf(resolved) > LIMITS.filterNodes)
      throw new Refusal('too-large', `an expression has more than ${LIMITS.filterNodes} parts`);
    return resolved;
  }

  #sizeOf(expr: Expr): number {
    if (expr.args.length === 0) return 1;
    const size = this.#sizes.get(expr) ?? expr.args.reduce((total, arg) => total + this.#sizeOf(arg), 1);
    this.#sizes.set(expr, size);
    return size;
  }

  #subquery(subquery: Subquery, document: Document, scope: Scope): Expr {
    const conditions: Expr[] = [];
    const [firstUse, firstField] = [this.uses.length, this.#fieldUses.length];
    const { outputs } = this.query(subquery.query, document, scope, conditions);
    const span = this.#standsAlone(document, firstUse, firstField) && spanOfSubquery(document.parsed, subquery);
    const unbarred = (expr: Expr): Expr => withoutBars(expr, (use) => use >= firstUse);
    // A copy, because the same text is analysed anew for each use of a CTE.
    const query = { ...subquery.query };
    this.subqueries.set(query, {
      form: subquery.form,
      text: span ? { span } : undefined,
      selected: outputs.some(({ gap }) => gap) ? undefined : outputs.map(({ expr }) => unbarred(expr)),
      conditions:
        query.kind === 'select' && query.grouping === 'none' && !mayAggregate(query, this.#environment.functions)
          ? conditions.map(unbarred)
          : [],
    });
    return { ...subquery, query };
  }
}

/** An aggregate gives a row even where none passes the WHERE. It may stand in a subquery, and still be this query's. */
function mayAggregate(select: Select, functions: Functions): boolean {
  const isDoubtful = (part: Expr): boolean =>
    part.kind === 'opaque' ||
    part.kind === 'subquery' ||
    (part.kind === 'call' && /macro|other/.test(functions.classOf(part.name)));
  const exprs = [...select.items, ...select.orderBy].map(({ expr }) => expr);
  return [...exprs, ...select.rest].some((expr) => contains(expr, isDoubtful));
}

/** `?` where DuckDB's choice is not known. */
function implicitAlias(ref: TableRef, binding: Binding | undefined): string {
  if (binding?.kind === 'scan') return binding.site.implicitAlias;
  if (binding?.kind === 'expansion') return 'unnamed_subquery';
  if (ref.kind === 'function' && ref.call.kind === 'call') return ref.call.name;
  if (ref.kind === 'subquery') return 'unnamed_subquery';
  const name = ref.kind === 'named' ? (ref.names.at(-1) ?? '') : '.';
  return name.includes('.') ? '?' : name;
}
