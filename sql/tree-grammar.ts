import { QUIRKS } from '../duckdb/quirks.ts';

/**
 * What a field holds: text, a boolean, a number, anything (for a part that is never read), one of the `Rules` by name,
 * one of some words, a list, or an object with exactly these fields. A field whose name ends in `?` may be absent.
 */
export type NodeShape = string | ReadonlySet<string> | readonly [NodeShape] | Fields;
export interface Fields {
  readonly [field: string]: NodeShape;
}

/** For each family of nodes, the fields of each node by its `type`. */
export type Rules = Readonly<Record<string, Readonly<Record<string, Fields>>>>;

const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));
const on1 = (fields: Fields): Fields => (QUIRKS.hasFirstTreeShape ? fields : {});
const on2 = (fields: Fields): Fields => (QUIRKS.hasFirstTreeShape ? {} : fields);

/** Several types of node with the same fields. */
function each(types: string, fields: Fields): Record<string, Fields> {
  return Object.fromEntries([...words(types)].map((type) => [type, fields]));
}

const located: Fields = { alias: 'text', query_location: 'number', ...on2({ query_location_length: 'number' }) };
const qualified = on2({ qualified_name: { path: ['text'] } });
const statement: Fields = { node: 'query', named_param_map: 'any' };
const order: Fields = {
  type: words('ORDER_DEFAULT ASCENDING DESCENDING'),
  null_order: new Set(['ORDER_DEFAULT', 'NULLS FIRST', 'NULLS LAST']),
  expression: 'expr',
};
const callee: Fields = {
  function_name: 'text',
  schema: 'text',
  catalog: 'text',
  distinct: 'boolean',
  ...on1({ children: ['expr'] }),
  ...on2({ arguments: [{ name: 'text', expression: 'expr' }] }),
  ...qualified,
};
const logicalType: Fields = { id: 'text', 'type_info?': 'typeInfo' };
const value: Fields = { type: logicalType, is_null: 'boolean', 'value?': 'any' };
const COMPARISONS = `COMPARE_EQUAL COMPARE_NOTEQUAL COMPARE_LESSTHAN COMPARE_LESSTHANOREQUALTO COMPARE_GREATERTHAN
  COMPARE_GREATERTHANOREQUALTO COMPARE_DISTINCT_FROM COMPARE_NOT_DISTINCT_FROM`;

function expressions(nodeClass: string, types: string, fields: Fields): Record<string, Fields> {
  return each(types, { class: words(nodeClass), ...located, ...fields });
}

const expr = {
  ...expressions('BETWEEN', 'COMPARE_BETWEEN', { input: 'expr', lower: 'expr', upper: 'expr' }),
  ...expressions('CASE', 'CASE_EXPR', { case_checks: [{ when_expr: 'expr', then_expr: 'expr' }], else_expr: 'expr' }),
  ...expressions('CAST', 'OPERATOR_CAST', {
    child: 'expr',
    try_cast: 'boolean',
    ...on1({ cast_type: logicalType }),
    ...on2({ type_expr: 'expr' }),
  }),
  ...expressions('COLLATE', 'COLLATE', { child: 'expr', collation: 'text' }),
  ...expressions('COLUMN_REF', 'COLUMN_REF', { column_names: ['text'] }),
  ...expressions('COMPARISON', COMPARISONS, { left: 'expr', right: 'expr' }),
  ...expressions('CONJUNCTION', 'CONJUNCTION_AND CONJUNCTION_OR', { children: ['expr'] }),
  ...expressions('CONSTANT', 'VALUE_CONSTANT', {
    ...on1({ value }),
    ...on2({ literal: { kind: words('STRING NULL_LITERAL BOOLEAN INTEGER NUMERIC HEX BIT'), text: 'text' } }),
  }),
  ...expressions('DEFAULT', 'VALUE_DEFAULT', {}),
  ...expressions('FUNCTION', 'FUNCTION', {
    ...callee,
    'filter?': 'expr',
    order_bys: 'modifier',
    is_operator: 'boolean',
    export_state: 'boolean',
  }),
  ...expressions('LAMBDA', 'LAMBDA', {
    lhs: 'expr',
    expr: 'expr',
    [QUIRKS.hasFirstTreeShape ? 'syntax_type?' : 'syntax_type']: words(
      'LAMBDA_KEYWORD SINGLE_ARROW SINGLE_ARROW_STORAGE',
    ),
  }),
  ...expressions(
    'OPERATOR',
    `COMPARE_IN COMPARE_NOT_IN OPERATOR_NOT OPERATOR_IS_NULL OPERATOR_IS_NOT_NULL OPERATOR_COALESCE OPERATOR_TRY
     OPERATOR_UNPACK ARRAY_EXTRACT ARRAY_SLICE ARRAY_CONSTRUCTOR STRUCT_EXTRACT GROUPING_FUNCTION`,
    { children: ['expr'] },
  ),
  ...expressions('PARAMETER', 'VALUE_PARAMETER', { identifier: 'text' }),
  ...expressions('POSITIONAL_REFERENCE', 'POSITIONAL_REFERENCE', { index: 'number' }),
  ...expressions('STAR', 'STAR', {
    relation_name: 'text',
    exclude_list: ['text'],
    qualified_exclude_list: ['any'],
    replace_list: [{ key: 'text', value: 'expr' }],
    rename_list: [{ key: { catalog: 'text', schema: 'text', table: 'text', column: 'text' }, value: 'text' }],
    columns: 'boolean',
    'expr?': 'expr',
  }),
  ...expressions('SUBQUERY', 'SUBQUERY', {
    subquery_type: words('SCALAR EXISTS ANY'),
    subquery: statement,
    'child?': 'expr',
    comparison_type: words(`INVALID ${COMPARISONS}`),
  }),
  ...expressions('TYPE', 'TYPE', {
    catalog: 'text',
    schema: 'text',
    type_name: 'text',
    children: ['expr'],
    ...qualified,
  }),
  ...expressions(
    'WINDOW',
    `WINDOW_AGGREGATE WINDOW_RANK WINDOW_RANK_DENSE WINDOW_NTILE WINDOW_PERCENT_RANK WINDOW_CUME_DIST WINDOW_ROW_NUMBER
     WINDOW_FIRST_VALUE WINDOW_LAST_VALUE WINDOW_NTH_VALUE WINDOW_LEAD WINDOW_LAG WINDOW_FILL`,
    {
      ...callee,
      partitions: ['expr'],
      orders: [order],
      arg_orders: [order],
      // A frame lies within its partition, so only `partitions` decides which filters move below a window.
      start: 'text',
      end: 'text',
      exclude_clause: 'text',
      ignore_nulls: 'boolean',
      'start_expr?': 'expr',
      'end_expr?': 'expr',
      'filter_expr?': 'expr',
      ...on1({ 'offset_expr?': 'expr', 'default_expr?': 'expr' }),
      ...on2({ has_ignore_nulls: 'boolean' }),
    },
  ),
};

const tableBase: Fields = { ...located, 'sample?': 'any' };
const tableName: Fields = { catalog_name: 'text', schema_name: 'text', table_name: 'text', ...qualified };
const table = {
  EMPTY: tableBase,
  BASE_TABLE: { ...tableBase, ...tableName, column_name_alias: ['text'], 'at_clause?': 'any' },
  TABLE_FUNCTION: {
    ...tableBase,
    function: 'expr',
    column_name_alias: ['text'],
    with_ordinality: words('WITH_ORDINALITY WITHOUT_ORDINALITY'),
  },
  SUBQUERY: { ...tableBase, subquery: statement, column_name_alias: ['text'] },
  EXPRESSION_LIST: { ...tableBase, expected_names: ['text'], expected_types: ['any'], values: [['expr']] },
  JOIN: {
    ...tableBase,
    left: 'table',
    right: 'table',
    'condition?': 'expr',
    join_type: words('INNER LEFT RIGHT FULL OUTER SEMI ANTI'),
    ref_type: words('REGULAR NATURAL CROSS POSITIONAL ASOF NEAREST'),
    using_columns: ['text'],
    delim_flipped: 'boolean',
    duplicate_eliminated_columns: ['expr'],
    ...on2({
      is_implicit: 'boolean',
      nearest_count: 'number',
      nearest_order_type: 'text',
      nearest_approx: 'boolean',
      'ranking_expression?': 'expr',
    }),
  },
  PIVOT: {
    ...tableBase,
    source: 'table',
    aggregates: ['expr'],
    unpivot_names: ['text'],
    pivots: [
      {
        pivot_expressions: ['expr'],
        unpivot_names: ['text'],
        entries: [{ values: ['any'], 'star_expr?': 'expr', alias: 'text' }],
        pivot_enum: 'text',
      },
    ],
    groups: ['text'],
    column_name_alias: ['text'],
    include_nulls: 'boolean',
  },
  SHOW_REF: { ...tableBase, ...tableName, 'query?': 'query', show_type: 'text' },
} satisfies Rules[string];

const cte: Fields = {
  aliases: ['text'],
  materialized: words('CTE_MATERIALIZE_DEFAULT CTE_MATERIALIZE_ALWAYS CTE_MATERIALIZE_NEVER'),
  key_targets: ['expr'],
  ...on1({ query: statement }),
  ...on2({ query_node: 'query', payload_aggregates: ['expr'] }),
};
const queryBase: Fields = { modifiers: ['modifier'], cte_map: { map: [{ key: 'text', value: cte }] } };
const query = {
  SELECT_NODE: {
    ...queryBase,
    select_list: ['expr'],
    from_table: 'table',
    'where_clause?': 'expr',
    group_expressions: ['expr'],
    group_sets: [['number']],
    aggregate_handling: words('STANDARD_HANDLING FORCE_AGGREGATES'),
    'having?': 'expr',
    'sample?': 'any',
    'qualify?': 'expr',
  },
  SET_OPERATION_NODE: {
    ...queryBase,
    setop_type: words('UNION UNION_BY_NAME EXCEPT INTERSECT'),
    setop_all: 'boolean',
    ...on1({ left: 'query', right: 'query' }),
    ...on2({ children: ['query'] }),
  },
  RECURSIVE_CTE_NODE: {
    ...queryBase,
    cte_name: 'text',
    union_all: 'boolean',
    left: 'query',
    right: 'query',
    aliases: ['text'],
    key_targets: ['expr'],
  },
} satisfies Rules[string];

const bounds: Fields = { 'limit?': 'expr', 'offset?': 'expr' };
const modifier = {
  ORDER_MODIFIER: { orders: [order] },
  DISTINCT_MODIFIER: { distinct_on_targets: ['expr'] },
  LIMIT_MODIFIER: { ...bounds, ...on2({ limit_type: words('ROW_COUNT PERCENTAGE') }) },
  LIMIT_PERCENT_MODIFIER: bounds,
} satisfies Rules[string];

/** DuckDB 1.5 describes a cast's target, and a constant's type, with these. */
const typeInfo = {
  GENERIC_TYPE_INFO: { alias: 'text' },
  DECIMAL_TYPE_INFO: { alias: 'text', width: 'number', scale: 'number' },
  STRING_TYPE_INFO: { alias: 'text', collation: 'text' },
  LIST_TYPE_INFO: { alias: 'text', child_type: logicalType },
  ARRAY_TYPE_INFO: { alias: 'text', child_type: logicalType, size: 'number' },
  STRUCT_TYPE_INFO: { alias: 'text', child_types: ['any'] },
  ENUM_TYPE_INFO: { alias: 'text', 'values_count?': 'number', values: ['any'] },
  UNBOUND_TYPE_INFO: {
    alias: 'text',
    'name?': 'text',
    'catalog?': 'text',
    'schema?': 'text',
    'user_type_modifiers?': ['any'],
    'expr?': 'expr',
  },
} satisfies Rules[string];

/** Every node that `json_serialize_sql(..., skip_null := true)` gives for a query on the tested versions of DuckDB. */
export const RULES: Rules = { expr, table, query, modifier, typeInfo };

/** A whole tree. */
export const ROOT: Fields = { error: 'boolean', statements: [statement] };
