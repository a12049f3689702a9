import { foldName } from '../base/quote.ts';
import type { Column } from './ast.ts';

/** A table or view, as the user's connection sees it. */
export interface CatalogEntry {
  readonly kind: 'table' | 'view';
  readonly database: string;
  readonly schema: string;
  readonly name: string;
  readonly sql: string;
  readonly temporary: boolean;
  /** In the current schema, in another schema of the search path, or neither. */
  readonly place: 'current' | 'path' | 'elsewhere';
}

/**
 * `pure` depends on its arguments and the settings alone, and `clock` on the statement's start time too. `volatile` is
 * any other scalar function. `macro` is the user's. `other` is an aggregate, `unnest`, or a name that is not known.
 */
export type FunctionClass = 'pure' | 'clock' | 'volatile' | 'macro' | 'other';

/** One overload of a macro of the user's. */
export interface Macro {
  readonly kind: 'scalar' | 'table';
  /** The same for the overloads of one macro, and new whenever that is replaced. */
  readonly id: string;
  readonly database: string;
  readonly schema: string;
  readonly name: string;
  readonly parameters: readonly { readonly name: string; readonly type: string | undefined }[];
  readonly body: string;
  /** Another function has its name. */
  readonly shadows: boolean;
}

export interface Functions {
  classOf(name: string): FunctionClass;
  /** Whether any function, of any kind, has this folded name. */
  isKnown(name: string): boolean;
  /** The macros of this folded name, in any schema. */
  macrosOf(name: string): readonly Macro[];
  readonly macroIds: ReadonlySet<string>;
  readonly hasTemporaryMacros: boolean;
  /** The bodies of the user's macros, which can name things that the statement's own text does not. */
  readonly macroText: string;
  /** Present if the functions were not listed: the names that were taken for no macro's, which is yet to be confirmed. */
  readonly assumed?: ReadonlySet<string>;
}

export interface Catalog {
  readonly currentDatabase: string;
  /** Every table and view of that name, in any schema. */
  named(name: string): readonly CatalogEntry[];
  readonly functions: Functions;
  /** Whether a view's stored text can print a DOUBLE literal as a DECIMAL one. */
  readonly lossyViewText: boolean;
  /** Whether a macro's default can be shown without its type. */
  readonly lossyDefaults: boolean;
  /** Whether `/` is now parsed as integer division, which it may not have been when a view was stored. */
  readonly integerDivision: boolean;
  /** Whether bare names are now parsed in lower case, which they may not have been either. */
  readonly foldsNames: boolean;
}

export type TableColumns = ReadonlyMap<CatalogEntry, readonly Column[]>;

/** The entry that a name surely means, if any. */
export function resolveName(catalog: Catalog, names: readonly string[]): CatalogEntry | undefined {
  const [name = '', second, third, ...more] = names.map(foldName).reverse();
  const entries = more.length > 0 ? [] : catalog.named(name);
  const only = (test: (entry: CatalogEntry) => boolean): CatalogEntry | undefined => {
    const found = entries.filter(test);
    return found.length === 1 ? found[0] : undefined;
  };
  if (second === undefined) {
    return (
      only(({ temporary }) => temporary) ??
      only(({ place }) => place === 'current') ??
      only(({ place }) => place === 'path')
    );
  }
  if (third !== undefined)
    return only(({ database, schema }) => foldName(database) === third && foldName(schema) === second);
  const match = only(({ database, schema }) => foldName(schema) === second || foldName(database) === second);
  if (!match) return undefined;
  const isReachable =
    foldName(match.schema) === second
      ? match.temporary || match.database === catalog.currentDatabase
      : match.schema === 'main';
  return isReachable ? match : undefined;
}
