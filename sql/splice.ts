import { at } from '../base/errors.ts';
import { foldName, quoteName, quoteText } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { TableRef } from './ast.ts';
import type { CatalogEntry } from './catalog.ts';
import type { Document, InlinedView, Site } from './document.ts';
import { contains } from './expr.ts';
import { optionsSql, readerSql } from './reader.ts';
import { type Edit, type Span, splice } from './statements.ts';
import { isSymbol, type Token } from './tokens.ts';

/** What a scan reads instead: a shorter list of files, or a query with the same columns. */
export type Replacement =
  | {
      readonly kind: 'files';
      readonly list: string;
      /** Whether the original argument is a list as well, rather than one string. */
      readonly replacesList: boolean;
      /** Options that keep what DuckDB would have detected from the full list. */
      readonly options: Readonly<Record<string, string>>;
      /** Conditions that DuckDB checks as it binds the statement. If one fails, it reads the original paths. */
      readonly guards: readonly string[];
    }
  | { readonly kind: 'query'; readonly sql: string };

function spliceDocument(document: Document, replacements: ReadonlyMap<Site, Replacement>): string {
  return splice(document.parsed.text, editsOf(document, replacements));
}

/** The edits that replace a document's scans. A view or macro is inlined only if something inside it changed. */
export function editsOf(document: Document, replacements: ReadonlyMap<Site, Replacement>): Edit[] {
  const edits: Edit[] = [];
  const inlined = new Map<CatalogEntry, InlinedView>();
  for (const [ref, binding] of document.bindings) {
    if (binding.kind === 'scan') {
      const replacement = replacements.get(binding.site);
      if (replacement) edits.push(siteEdit(binding.site, replacement));
    } else if (binding.kind === 'view') {
      const { view } = binding;
      const body = spliceDocument(view.document, replacements);
      if (body === view.document.parsed.text) continue;
      edits.push(viewEdit(ref, view, body));
      inlined.set(view.entry, view);
    } else if (binding.kind === 'expansion') {
      const { document: inner, span } = binding.expansion;
      const body = spliceDocument(inner, replacements);
      // Without an alias, the call is an unnamed subquery to DuckDB too.
      if (body !== inner.parsed.text) edits.push({ ...span, text: ` (${body}) ` });
    }
  }
  for (const view of inlined.values()) edits.push(...unqualify(document, view));
  // Views of one name yield the same edits of qualified columns.
  return [...new Map(edits.map((edit) => [edit.start, edit])).values()];
}

/** A replacement may not drop a parameter: DuckDB would refuse its value, or number the others anew. */
export function hasParameter(site: Site): boolean {
  return contains(site.paths, ({ kind }) => kind === 'parameter');
}

function aliased(span: Span, ref: TableRef, text: string, implicitAlias: string): Edit {
  return { ...span, text: ` ${text}${ref.alias ? '' : ` AS ${quoteName(implicitAlias)}`} ` };
}

function siteEdit(site: Site, replacement: Replacement): Edit {
  if (replacement.kind === 'query') return aliased(site.whole, site.ref, `(${replacement.sql})`, site.implicitAlias);
  const { list, options, guards, replacesList } = replacement;
  const span = site.argument ?? site.whole;
  const written = site.document.parsed.text.slice(span.start, span.end);
  const original = site.paths.kind === 'literal' ? quoteText(site.paths.text) : written;
  const paths =
    guards.length > 0 || hasParameter(site)
      ? `CASE WHEN ${guards.join(' AND ') || 'true'} THEN ${list} ELSE ${replacesList ? original : `system.main.list_value(${original})`} END`
      : list;
  // DuckDB 2.0 refuses an option that is given twice, so where one is replaced the whole call is written anew.
  const { decoding, layout } = site.reader;
  if (Object.keys(options).some((name) => name in decoding || name in layout))
    return aliased(site.whole, site.ref, readerSql(site.reader, paths, { ...layout, ...options }), site.implicitAlias);
  const text = paths + optionsSql(options);
  if (site.argument) return { ...span, text };
  return aliased(span, site.ref, `system.main.read_${site.reader.format}(${text})`, site.implicitAlias);
}

function viewEdit(ref: TableRef, view: InlinedView, body: string): Edit {
  const renamed = `(SELECT * FROM (${body}) AS renamed(${view.columns.map(quoteName).join(', ')}))`;
  return aliased(view.span, ref, view.columns.length > 0 ? renamed : `(${body})`, view.entry.name);
}

/** An inlined view has no schema, so `main.orders.id` becomes `orders.id`. */
function unqualify(document: Document, { entry }: InlinedView): Edit[] {
  const { tokens, tokenAt } = document.parsed;
  // The result of `SELECT row(*COLUMNS(*)) FROM v` is named `row(memory.main.v.a, …)`.
  const unpacks = ({ kind, value }: Token, index: number): boolean =>
    kind === 'word' && (value === 'unpack' || (value === 'columns' && isSymbol(tokens[index - 1], '*')));
  if (tokens.some(unpacks)) throw new Refusal('view-not-inlined', 'unpacked columns are named with their schema');
  const qualifiers = [entry.database, entry.schema].map(foldName);
  return document.qualifiedColumns.flatMap(({ column, namesResult }) => {
    const names = column.names.map(foldName);
    const position = names.indexOf(foldName(entry.name), 1);
    if (position < 1 || !names.slice(0, position).every((name) => qualifiers.includes(name))) return [];
    const first = tokenAt(column.offset);
    const isLocated = first >= 0 && isSymbol(tokens[first + 2 * position - 1], '.');
    const isOnlyOne =
      [...document.bindings.keys()].filter(
        (ref) => ref.kind === 'named' && foldName(ref.names.at(-1) ?? '') === names[position],
      ).length === 1;
    const isWholeRow = position === names.length - 1;
    if (namesResult || isWholeRow || !isLocated || !isOnlyOne)
      throw new Refusal('view-not-inlined', `${column.names.join('.')} names its schema`);
    return [{ start: at(tokens, first).start, end: at(tokens, first + 2 * position).start, text: '' }];
  });
}
