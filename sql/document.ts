import { foldName } from '../base/quote.ts';
import type { Reason } from '../base/reasons.ts';
import type { Column, ColumnName, Cte, Expr, FunctionRef, NamedRef, TableRef } from './ast.ts';
import type { Catalog, CatalogEntry } from './catalog.ts';
import type { Parsed } from './parser.ts';
import { formatOfFunction, type Reader } from './reader.ts';
import type { Span } from './statements.ts';

/** A place in the text that reads files. */
export interface Site {
  readonly document: Document;
  readonly ref: NamedRef | FunctionRef;
  readonly source: string;
  readonly paths: Expr;
  readonly reader: Reader;
  /** The whole reader call or quoted glob, and the first argument of a call. */
  readonly whole: Span;
  readonly argument?: Span | undefined;
  /** The name that the scan goes by without an alias. */
  readonly implicitAlias: string;
  /** Why this scan must stay as it is, if so. */
  refusal?: Reason | undefined;
}

export interface InlinedView {
  readonly entry: CatalogEntry;
  readonly columns: readonly string[];
  readonly document: Document;
  readonly span: Span;
}

/** A call that DuckDB replaces by a query: a table macro, `query_table` or `query`. */
export interface Expansion {
  /** The query, with the call's arguments written into it. */
  readonly document: Document;
  readonly span: Span;
}

export type Binding =
  | { readonly kind: 'scan'; readonly site: Site }
  | { readonly kind: 'cte'; readonly cte: Cte; readonly document: Document }
  | { readonly kind: 'expansion'; readonly expansion: Expansion }
  | { readonly kind: 'view'; readonly view: InlinedView }
  | { readonly kind: 'table'; readonly entry: CatalogEntry };

/** A statement's query or one mention of a view or macro, with what each table reference in it means, where that is known. */
export interface Document {
  readonly parsed: Parsed;
  readonly bindings: Map<TableRef, Binding>;
  /** Column references with several parts, and whether a result column is named after their text. */
  readonly qualifiedColumns: { readonly column: ColumnName; readonly namesResult: boolean }[];
}

export interface BoundStatement {
  readonly root: Document;
  readonly documents: readonly Document[];
  readonly sites: readonly Site[];
  /** The tables and views that the analysis relies on. */
  readonly entries: ReadonlySet<CatalogEntry>;
  /** The functions that the text calls, or its views, or the generated columns of its tables. */
  readonly calls: ReadonlySet<string>;
  readonly cteNames: ReadonlySet<string>;
  /** Some name is none of a CTE, a table, a view whose text was read, or a file. */
  readonly hasUnknownTables: boolean;
  /** A table function, or a view whose text was not read, may read anything at all. */
  readonly hasHiddenInputs: boolean;
  /** A macro or table function may read a CTE without naming it in a table reference. */
  readonly hidesCteUses: boolean;
  /** The analysis relies on what some macro's text was when the functions were listed. */
  readonly expandsMacros: boolean;
  /** Why there may be scans besides `sites`, if there may. */
  readonly unseen: Reason | undefined;
  /** A table function that the list of functions does not have. */
  readonly callsUnknown: boolean;
}

/** Each scan of a statement asks the same questions, so the answers are kept with its documents. */
const answers = new WeakMap<readonly Document[], Map<string, boolean>>();

/** Whether the statement, its views or the macros that it may call spell one of these names. */
export function mentions(
  statement: Pick<BoundStatement, 'documents' | 'calls'>,
  { functions }: Catalog,
  names: string[],
): boolean {
  const known = answers.get(statement.documents) ?? new Map<string, boolean>();
  answers.set(statement.documents, known);
  const anyName = names.join('|');
  let isMentioned = known.get(anyName);
  if (isMentioned === undefined) {
    const pattern = new RegExp(`\\b(${anyName})\\b`, 'i');
    const callsMacro = [...statement.calls].some((name) => functions.classOf(name) === 'macro');
    isMentioned =
      statement.documents.some(({ parsed }) => pattern.test(parsed.text)) ||
      (callsMacro && pattern.test(functions.macroText));
    known.set(anyName, isMentioned);
  }
  return isMentioned;
}

/** Whether the values in a result, or ties in its order, may depend on the order in which rows arrive. */
export function mindsOrder(statement: BoundStatement, catalog: Catalog): boolean {
  const mayAggregate = (name: string): boolean =>
    /other|macro/.test(catalog.functions.classOf(name)) &&
    !formatOfFunction(name) &&
    !/^(count|count_star|min|max)$/.test(name);
  return (
    [...statement.calls].some(mayAggregate) || mentions(statement, catalog, ['order', 'over', 'distinct', 'group'])
  );
}

/** Whether the statement may name a struct among these columns, or one of its fields. */
export function namesStruct(
  { documents, calls }: BoundStatement,
  { functions }: Catalog,
  columns: readonly Column[],
): boolean {
  const namesIn = ({ name, type }: Column): string[] => [foldName(name), ...(type.members ?? []).flatMap(namesIn)];
  const names = new Set(columns.filter(({ type }) => type.members).flatMap(namesIn));
  return (
    names.size > 0 &&
    ([...calls].some((name) => functions.classOf(name) === 'macro') ||
      documents.some(({ parsed }) => parsed.tokens.some(({ value }) => names.has(foldName(value)))))
  );
}
