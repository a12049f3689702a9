import { foldName } from '../base/quote.ts';
import { type Reason, Refusal, reason, unlessRefused } from '../base/reasons.ts';
import type { Cte, Expr, FunctionRef, NamedRef, Parts, Query, TableRef } from './ast.ts';
import { type Catalog, type CatalogEntry, resolveName } from './catalog.ts';
import { type BoundStatement, type Document, type InlinedView, mentions, type Site } from './document.ts';
import { clausesOf, forEachPart, literal } from './expr.ts';
import { CLOCK_WORD, generatedCalls } from './generated.ts';
import { LIMITS } from './limits.ts';
import { spanOfName, spansOfCall, splitView } from './locate.ts';
import { calleeOf, type MacroContext, type MacroSource } from './macros.ts';
import type { Parsed, Parser } from './parser.ts';
import {
  type Format,
  formatOfFunction,
  formatOfPath,
  plainReader,
  type Reader,
  readerNames,
  readerOf,
} from './reader.ts';
import { ScalarExpander } from './scalar-macros.ts';
import { mayReadFiles } from './sources.ts';
import type { Span } from './statements.ts';
import { expandTable, isExpandable } from './table-macros.ts';
import { mayHoldQuery, whyUnseen } from './unseen.ts';
import { doubtAboutText } from './view-text.ts';

interface Place {
  readonly document: Document;
  /** `undefined` stands for a recursive CTE within its own body. */
  readonly ctes: ReadonlyMap<string, { readonly cte: Cte; readonly document: Document } | undefined>;
  /** CTEs of the enclosing documents, which would capture a name once this one is inlined. */
  readonly outerCtes: ReadonlySet<string>;
  readonly views: readonly InlinedView[];
  /** How many table macros this is within. */
  readonly macroDepth: number;
  readonly namesResult: boolean;
  /** Shared by a view's mention and all below it, and set once any of them cannot be inlined. */
  readonly inlining: readonly { refusal?: Reason | undefined }[];
}

/** Any other table function may read a table or CTE by its name, as `query_table` and `histogram` do. */
const SERIES = /^(range|generate_series|unnest)$/;
const NAMES_NO_TABLE = /^(read_\w+|parquet_\w+|range|generate_series|unnest|repeat|glob|json_each|json_tree)$/;

/** Finds the scans of a query, through the views that it names and, given a `source`, the macros that it calls. */
export async function bindStatement(
  parsed: Parsed,
  catalog: Catalog,
  parser: Parser,
  source?: MacroSource,
): Promise<BoundStatement> {
  const binder = new Binder(catalog, parser, source);
  const root = await binder.open(parsed);
  await binder.query(root.parsed.query, {
    document: root,
    ctes: new Map(),
    outerCtes: new Set(),
    views: [],
    macroDepth: 0,
    namesResult: false,
    inlining: [],
  });
  const { entries, calls, cteNames, hidesCteUses, named, scalars, callsUnknown } = binder;
  const bodies = [...scalars.bodies].map(
    (body): Document => ({ parsed: body, bindings: new Map(), qualifiedColumns: [] }),
  );
  const documents = [...binder.documents, ...bodies];
  const unknown = named.filter(({ ref, document }) => !document.bindings.has(ref)).map(({ ref }) => ref.names);
  const hasUnknownTables = unknown.length > 0;
  const unseen = binder.unseen ?? unknown.map((names) => whyUnseen(names, catalog, cteNames)).find(Boolean);
  const expandsMacros = binder.expandsMacros || bodies.length > 0;
  const hasHiddenInputs = binder.callsTableFunction || hasUnknownTables;
  const showsPositions = mentions({ documents, calls }, catalog, ['file_index']);
  const sites = binder.sites.map(({ site, inlining }) => {
    site.refusal ??= inlining.find(({ refusal }) => refusal)?.refusal;
    if (showsPositions) site.refusal ??= reason('position-dependent');
    return site;
  });
  const doubts = { hidesCteUses, hasUnknownTables, hasHiddenInputs, unseen, callsUnknown };
  return { root, documents, sites, entries, calls, cteNames, expandsMacros, ...doubts };
}

class Binder {
  readonly documents: Document[] = [];
  readonly sites: { site: Site; inlining: Place['inlining'] }[] = [];
  readonly entries = new Set<CatalogEntry>();
  readonly calls = new Set<string>();
  readonly cteNames = new Set<string>();
  readonly named: { ref: NamedRef; document: Document }[] = [];
  hidesCteUses = false;
  readonly #catalog: Catalog;
  readonly #parser: Parser;
  /** One that is neither a reader of files nor a series. */
  callsTableFunction = false;
  callsUnknown = false;
  expandsMacros = false;
  unseen: Reason | undefined;
  readonly scalars: ScalarExpander;
  readonly #macros: MacroContext | undefined;
  #visited = 0;

  constructor(catalog: Catalog, parser: Parser, source: MacroSource | undefined) {
    this.#macros = source && { catalog, parser, source };
    this.scalars = new ScalarExpander(catalog, this.#macros);
    this.#catalog = catalog;
    this.#parser = parser;
  }

  async open(written: Parsed): Promise<Document> {
    const parsed = await this.scalars.expand(written, this.documents.length === 0);
    const document = { parsed, bindings: new Map(), qualifiedColumns: [] };
    this.documents.push(document);
    return document;
  }

  async query(query: Query, outer: Place): Promise<void> {
    const place = await this.#define(query, outer);
    await this.#exprs(clausesOf(query), place);
    if (query.kind === 'other') return this.#parts(query.parts, place);
    if (query.kind === 'set') {
      for (const branch of query.branches) await this.query(branch, place);
      return;
    }
    await this.#table(query.from, place);
    const namesResult = ({ expr, alias }: { expr: Expr; alias: string }): boolean => !alias && expr.kind !== 'column';
    await this.#exprs(
      query.items.filter((item) => !namesResult(item)).map(({ expr }) => expr),
      place,
    );
    await this.#exprs(
      query.items.filter(namesResult).map(({ expr }) => expr),
      { ...place, namesResult: true },
    );
  }

  /** The place within a query, where its own CTEs are known. Most queries have none, and share the map of the outer one. */
  async #define(query: Query, outer: Place): Promise<Place> {
    if (query.ctes.length === 0 && query.kind !== 'other') return outer;
    const ctes = new Map(outer.ctes);
    if (query.kind === 'other' && query.recursiveName) {
      const name = foldName(query.recursiveName);
      // In its first branch, the name still means what it did outside.
      if (ctes.has(name) || outer.outerCtes.has(name) || this.#catalog.named(name).length > 0)
        this.#mayNameTables(`${name} may mean another table`, outer);
      ctes.set(name, undefined);
    }
    const place = { ...outer, ctes };
    for (const cte of query.ctes) {
      await this.query(cte.query, place);
      ctes.set(foldName(cte.name), { cte, document: place.document });
      this.cteNames.add(foldName(cte.name));
    }
    return place;
  }

  async #parts({ queries, tables, exprs }: Parts, place: Place): Promise<void> {
    for (const query of queries) await this.query(query, place);
    for (const table of tables) await this.#table(table, place);
    await this.#exprs(exprs, { ...place, namesResult: true });
  }

  async #exprs(exprs: readonly Expr[], place: Place): Promise<void> {
    const queries: Query[] = [];
    for (const expr of exprs) {
      forEachPart(expr, (part) => {
        if (part.kind === 'subquery') queries.push(part.query);
        else if (part.kind === 'call') this.#call(part.name, place);
        else if (part.kind === 'opaque' && part.what === 'cast') this.#requireHome(place, 'it names a type');
        else if (part.kind === 'column' && part.names.length === 1) this.#keyword(foldName(part.names[0] ?? ''));
        else if (part.kind === 'column') {
          place.document.qualifiedColumns.push({ column: part, namesResult: place.namesResult });
        }
      });
    }
    for (const query of queries) await this.query(query, place);
  }

  /** DuckDB calls `current_user()` for the bare word, if no column has that name. */
  #keyword(name: string): void {
    const mayCall = CLOCK_WORD.test(name) || name === 'user' || name === 'session_user';
    if (mayCall && this.#catalog.functions.classOf(name) === 'macro') throw new Refusal('shadowed', name);
  }

  #call(name: string, place: Place): void {
    this.calls.add(name);
    if (/^(next|curr|set)val$/.test(name)) this.#requireHome(place, 'it names a sequence');
    if (this.#catalog.functions.classOf(name) === 'macro') this.#mayNameTables(`it calls ${name}`, place);
    if (mayHoldQuery(name, this.#catalog)) this.unseen ??= reason('macro-not-inlined', `${name} has a subquery`);
  }

  #mayNameTables(detail: string, place: Place): void {
    this.hidesCteUses = true;
    this.#requireHome(place, detail);
    if (place.outerCtes.size > 0) this.#refuseInlining(place, detail);
  }

  /** A view looks names up in its own schema first, and its inlined text would not. */
  #requireHome(place: Place, detail: string): void {
    if (place.views.some(({ entry }) => entry.place !== 'current')) this.#refuseInlining(place, detail);
  }

  #refuseInlining(place: Place, detail: string): void {
    for (const view of place.inlining) view.refusal ??= reason('view-not-inlined', detail);
  }

  async #table(ref: TableRef, place: Place): Promise<void> {
    if (++this.#visited > LIMITS.tableUses)
      throw new Refusal('too-large', `more than ${LIMITS.tableUses} table references`);
    switch (ref.kind) {
      case 'named':
        return this.#named(ref, place);
      case 'function':
        if (await this.#expansion(ref, place)) return;
        this.#function(ref, place);
        return this.#exprs([ref.call], place);
      case 'subquery':
        return this.query(ref.query, place);
      case 'values':
        return this.#exprs(ref.rows.flat(), place);
      case 'other':
        return this.#parts(ref.parts, place);
      case 'join':
        await this.#table(ref.left, place);
        await this.#table(ref.right, place);
        return this.#exprs(ref.on ? [ref.on] : [], place);
      case 'empty':
    }
  }

  async #named(ref: NamedRef, place: Place): Promise<void> {
    const name = ref.names.at(-1) ?? '';
    const isBare = ref.names.length === 1;
    this.named.push({ ref, document: place.document });
    if (place.ctes.has(foldName(name))) {
      const found = place.ctes.get(foldName(name));
      if (!isBare) this.hidesCteUses = true;
      else if (found) place.document.bindings.set(ref, { kind: 'cte', ...found });
      if (isBare) return;
    }
    const namesakes = this.#catalog.named(foldName(name));
    const entry = resolveName(this.#catalog, ref.names);
    // Where the name is in doubt, it may mean any of its namesakes.
    for (const table of (entry && place.views.length === 0 ? [entry] : namesakes).filter(
      ({ kind }) => kind === 'table',
    ))
      for (const called of generatedCalls(table)) this.calls.add(called);
    const isAmbiguous = namesakes.length > 0 && !meansSameInView(ref, entry, namesakes, place.views);
    if (isAmbiguous || place.outerCtes.has(foldName(name)))
      this.#refuseInlining(place, `${name} may mean another table`);
    const span = spanOfName(place.document.parsed, ref);
    const format = isBare && namesakes.length === 0 ? formatOfPath(name) : undefined;
    if (format && span) {
      const file = name.split(/[/\\]/).at(-1) ?? '';
      const implicitAlias = /[*?[]/.test(name) ? name : (file.split('.').find(Boolean) ?? file);
      this.#addSite(place, { ref, paths: literal('string', name), whole: span, implicitAlias }, format, () => {
        const shadowed = readerNames(format).find((reader) => this.#catalog.functions.classOf(reader) === 'macro');
        if (shadowed) throw new Refusal('shadowed', shadowed);
        return plainReader(format);
      });
    } else if (entry && !(isAmbiguous && place.views.length > 0)) {
      this.entries.add(entry);
      if (entry.kind === 'table') place.document.bindings.set(ref, { kind: 'table', entry });
      else if (span) await this.#view(ref, entry, span, place);
    }
  }

  async #view(ref: NamedRef, entry: CatalogEntry, span: Span, place: Place): Promise<void> {
    if (place.views.length >= LIMITS.nesting) throw new Refusal('too-large', 'views are nested too deeply');
    const { columns, body } = splitView(entry.sql);
    const parsed = await this.#parser.parse(body).catch(unlessRefused);
    if (!parsed) return;
    const view = { entry, columns, span, document: await this.open(parsed) };
    place.document.bindings.set(ref, { kind: 'view', view });
    const inner: Place = {
      document: view.document,
      ctes: new Map(),
      outerCtes: new Set([...place.outerCtes, ...place.ctes.keys()]),
      views: [...place.views, view],
      macroDepth: place.macroDepth,
      namesResult: place.namesResult,
      inlining: [...place.inlining, { refusal: doubtAboutText(parsed, this.#catalog) }],
    };
    await this.query(view.document.parsed.query, inner);
  }

  /** Looks into a table macro, `query_table` or `query`. Unlike a view, these see the CTEs and schema of their caller. */
  async #expansion(ref: FunctionRef, place: Place): Promise<boolean> {
    if (!this.#macros || !isExpandable(ref.call, this.#catalog)) return false;
    if (place.macroDepth >= LIMITS.nesting) throw new Refusal('too-large', 'macros are nested too deeply');
    const found = await expandTable(place.document.parsed, ref, this.#macros).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      this.unseen ??= error.reason;
    });
    if (!found) return false;
    this.expandsMacros ||= this.#catalog.functions.macrosOf(calleeOf(ref.call)?.call.name ?? '').length > 0;
    const document = await this.open(found.parsed);
    place.document.bindings.set(ref, { kind: 'expansion', expansion: { document, span: found.span } });
    await this.query(document.parsed.query, { ...place, document, macroDepth: place.macroDepth + 1 });
    return true;
  }

  #function(ref: FunctionRef, place: Place): void {
    const { call } = ref;
    this.callsTableFunction ||= call.kind !== 'call' || !(formatOfFunction(call.name) || SERIES.test(call.name));
    if (call.kind !== 'call' || !NAMES_NO_TABLE.test(call.name))
      this.#mayNameTables(`it calls ${call.kind === 'call' ? call.name : 'a table function'}`, place);
    const format = call.kind === 'call' ? formatOfFunction(call.name) : undefined;
    const spans = call.kind === 'call' && format ? spansOfCall(place.document.parsed, ref, call.name) : undefined;
    if (call.kind !== 'call' || !format || !spans || !call.args[0] || call.labels?.[0]) {
      const name = calleeOf(call)?.call.name ?? '';
      this.callsUnknown ||= !this.#catalog.functions.isKnown(name);
      if (mayReadFiles(name)) this.unseen ??= reason('unknown-reader', name);
      return;
    }
    const found = { ref, paths: call.args[0], ...spans, implicitAlias: call.name };
    this.#addSite(place, found, format, () => {
      if (this.#catalog.functions.classOf(call.name) === 'macro') throw new Refusal('shadowed', call.name);
      if (ref.ordinality) throw new Refusal('position-dependent');
      return readerOf(format, call);
    });
  }

  #addSite(
    place: Place,
    found: Omit<Site, 'document' | 'source' | 'reader'>,
    format: Format,
    read: () => Reader,
  ): void {
    const { document } = place;
    const source = document.parsed.text.slice(found.whole.start, found.whole.end);
    let site: Site;
    try {
      site = {
        ...found,
        document,
        source,
        reader: read(),
        refusal: place.namesResult ? reason('named-after-text') : undefined,
      };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      site = { ...found, document, source, reader: plainReader(format), refusal: error.reason };
    }
    document.bindings.set(found.ref, { kind: 'scan', site });
    this.sites.push({ site, inlining: place.inlining });
  }
}

/** A view looks a bare name up in its own schema first, whereas its inlined text starts in the user's. */
function meansSameInView(
  { names }: NamedRef,
  entry: CatalogEntry | undefined,
  namesakes: readonly CatalogEntry[],
  views: readonly InlinedView[],
): boolean {
  if (names.length > 2 || (entry && namesakes.length === 1)) return true;
  const isAtHome =
    views.every((view) => view.entry.place === 'current') && !namesakes.some(({ temporary }) => temporary);
  return entry !== undefined && isAtHome && (names.length === 2 || entry.place === 'current');
}
