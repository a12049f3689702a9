import type { Bound } from '../duckdb/engine.ts';

export type Comparison = '=' | '<>' | '<' | '<=' | '>' | '>=' | 'IS DISTINCT FROM' | 'IS NOT DISTINCT FROM';

/**
 * `in` is `args[0] IN (the rest)`, and `any` is `args[0] = ANY (the list args[1])`. `case` alternates WHEN and THEN
 * and ends with ELSE. `either` is a set operation's column: one argument for each branch. `unnested` is one element of a
 * list. `some` says that a row's list has an element that passes a test, in which `element` stands for it.
 */
export type Operator =
  | Comparison
  | ('and' | 'or' | 'not' | 'is null' | 'is not null' | 'in' | 'any' | 'between')
  | ('coalesce' | 'case' | 'try' | 'subscript' | 'dot' | 'either')
  | ('unnested' | 'some' | 'element');

interface Node<Kind extends string> {
  readonly kind: Kind;
  readonly args: readonly Expr[];
}

export interface Literal extends Node<'literal'> {
  readonly type: 'string' | 'integer' | 'boolean' | 'null' | 'other';
  /** A string's content, else SQL that gives the same value of the same type. */
  readonly text: string;
  /** In UTF-8 bytes, for a literal from the parser. */
  readonly offset?: number;
}

export interface ColumnName extends Node<'column'> {
  readonly names: readonly string[];
  /** In UTF-8 bytes. */
  readonly offset: number;
}

/** A column, or a field within it, of one use of a scan or table. */
export interface Field extends Node<'field'> {
  readonly use: number;
  readonly path: readonly string[];
  readonly type: DataType;
  /** Seen through GROUP BY, DISTINCT or a set operation, which may let an equal value stand in for this one. */
  readonly merged?: boolean;
  /** The same value as a column of a subquery around the use, which may have fewer rows. */
  readonly origin?: Field;
}

/** A type as DuckDB prints it, with the members of a struct and the element of a list. */
export interface DataType {
  readonly sql: string;
  readonly members?: readonly Column[] | undefined;
  readonly element?: DataType | undefined;
}

/** The type of a column that only DuckDB's binder could tell. It agrees with no type, not even itself. */
export const UNKNOWN_TYPE = '?';

export interface Column {
  readonly name: string;
  readonly type: DataType;
}

export interface Call extends Node<'call'> {
  readonly name: string;
  /** The names of named arguments, by position. */
  readonly labels?: readonly string[];
}

export interface Subquery extends Node<'subquery'> {
  /** `in` is `args[0] IN (query)`. */
  readonly form: 'scalar' | 'exists' | 'in' | 'other';
  readonly query: Query;
  readonly offset: number;
}

export interface Star extends Node<'star'> {
  readonly table: string;
  readonly exclude: readonly string[];
  /** Replaced columns, whose new values are `args`. */
  readonly replace: readonly string[];
  readonly rename: readonly (readonly [from: string, to: string])[];
}

export interface Opaque extends Node<'opaque'> {
  readonly what: string;
  /** For a `window`, how many of the first arguments are its PARTITION BY. */
  readonly partitions?: number;
  /** For a `call` that is opaque only for this, the schema or the receiver in `x.f()`. */
  readonly qualifier?: readonly string[];
}

/** An expression, the same on every DuckDB version. What is not understood is `opaque`, with its parts in `args`. */
export type Expr =
  | Literal
  | ColumnName
  | Field
  | Call
  | Subquery
  | Star
  | (Node<'op'> & { readonly op: Operator })
  | (Node<'cast'> & { readonly type: string; readonly try: boolean })
  | (Node<'collate'> & { readonly collation: string })
  | (Node<'parameter'> & { readonly id: string })
  | (Node<'bound'> & Bound)
  | (Node<'raw'> & { readonly sql: string })
  | Opaque;

export interface Cte {
  readonly name: string;
  readonly columns: readonly string[];
  readonly query: Query;
}

export interface Ordering {
  readonly expr: Expr;
  /** Absent where the session's defaults decide. */
  readonly descending?: boolean | undefined;
  readonly nullsFirst?: boolean | undefined;
}

interface QueryBase {
  readonly ctes: readonly Cte[];
  readonly orderBy: readonly Ordering[];
  /** A LIMIT in rows, and its OFFSET if there is one. */
  readonly limit?: readonly Expr[] | undefined;
  readonly distinct: boolean;
  /** LIMIT, OFFSET, DISTINCT ON or an unknown modifier: whether a row is kept depends on other rows. */
  readonly picksRows: boolean;
  /** It picks rows by more than DISTINCT ON and QUALIFY, which pick within partitions. */
  readonly cutsRows: boolean;
  /** This, `groups` and `qualify` repeat parts of `rest`, without their subqueries. */
  readonly distinctOn?: readonly Expr[] | undefined;
  /** Expressions that matter only for the subqueries, windows and macros in them. */
  readonly rest: readonly Expr[];
}

export interface Select extends QueryBase {
  readonly kind: 'select';
  readonly items: readonly { readonly expr: Expr; readonly alias: string }[];
  readonly from: TableRef;
  readonly where?: Expr | undefined;
  readonly grouping: 'none' | 'plain' | 'sets';
  /** The keys of grouping sets. */
  readonly groups?: readonly { readonly expr: Expr; readonly isInEverySet: boolean }[] | undefined;
  readonly having?: Expr | undefined;
  readonly qualify?: Expr | undefined;
  readonly sampled: boolean;
}

export interface SetOperation extends QueryBase {
  readonly kind: 'set';
  readonly byName: boolean;
  /** Anything but UNION ALL: rows are compared with each other. */
  readonly merges: boolean;
  readonly branches: readonly Query[];
}

/** A recursive CTE's body, or a node that is not understood. */
export interface OtherQuery extends QueryBase {
  readonly kind: 'other';
  readonly recursiveName?: string | undefined;
  readonly parts: Parts;
}

export type Query = Select | SetOperation | OtherQuery;

/** Everything found inside a node that is not understood, so that no use of a scan goes unseen. */
export interface Parts {
  readonly queries: Query[];
  readonly tables: TableRef[];
  readonly exprs: Expr[];
}

interface RefBase {
  readonly alias: string;
  readonly columnAliases: readonly string[];
  readonly sampled: boolean;
  /** In UTF-8 bytes. */
  readonly offset: number;
}

export interface NamedRef extends RefBase {
  readonly kind: 'named';
  /** The catalog and schema where given, then the name. */
  readonly names: readonly string[];
}

export interface FunctionRef extends RefBase {
  readonly kind: 'function';
  readonly call: Expr;
  readonly ordinality: boolean;
}

export interface Join extends RefBase {
  readonly kind: 'join';
  /** `asof` keeps left rows apart from each other, and `other` is any join that is not understood. */
  readonly type: 'inner' | 'left' | 'right' | 'full' | 'semi' | 'anti' | 'asof' | 'other';
  readonly natural: boolean;
  readonly using: readonly string[];
  readonly on?: Expr | undefined;
  readonly left: TableRef;
  readonly right: TableRef;
}

export type TableRef =
  | NamedRef
  | FunctionRef
  | Join
  | (RefBase & { readonly kind: 'subquery'; readonly query: Query })
  | (RefBase & { readonly kind: 'values'; readonly rows: readonly (readonly Expr[])[] })
  | (RefBase & { readonly kind: 'empty' })
  | (RefBase & { readonly kind: 'other'; readonly parts: Parts });
