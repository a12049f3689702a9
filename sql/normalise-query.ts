import type { Cte, Expr, Join, Ordering, Parts, Query, Select, TableRef } from './ast.ts';
import { opaque, rewrite } from './expr.ts';
import { type Nested, normaliseExpr } from './normalise-expr.ts';
import type { Tree } from './tree.ts';

const nested: Nested = { query: normaliseQuery, parts: partsOf };

function expr(node: Tree): Expr {
  return normaliseExpr(node, nested);
}

function optional(node: Tree | null | undefined): Expr | undefined {
  return node ? expr(node) : undefined;
}

/** Each subquery must stand in the tree only once. */
function withoutSubqueries(original: Expr): Expr {
  return rewrite(original, (part) => (part.kind === 'subquery' ? opaque('subquery') : undefined));
}

/** Turns the tree of either DuckDB version into the one that the rest of sql/ reads. */
export function normaliseQuery(node: Tree): Query {
  const base = { ctes: (node.cte_map?.map ?? []).map(cte), ...modifiersOf(node.modifiers ?? []) };
  switch (node.type) {
    case 'SELECT_NODE': {
      const groups: Expr[] = node.group_expressions.map(expr);
      const qualify = optional(node.qualify);
      return {
        ...base,
        kind: 'select',
        items: node.select_list.map((item: Tree) => ({ expr: expr(item), alias: item.alias ?? '' })),
        from: tableRef(node.from_table),
        where: optional(node.where_clause),
        grouping: groupingOf(node),
        groups: groupingOf(node) === 'sets' ? groupsOf(groups, node.group_sets) : undefined,
        having: optional(node.having),
        qualify: qualify && withoutSubqueries(qualify),
        sampled: Boolean(node.sample),
        picksRows: base.picksRows || Boolean(node.qualify),
        rest: [...base.rest, ...groups, ...(qualify ? [qualify] : [])],
      };
    }
    case 'SET_OPERATION_NODE':
      return {
        ...base,
        kind: 'set',
        byName: node.setop_type === 'UNION_BY_NAME',
        merges: !(node.setop_type.startsWith('UNION') && node.setop_all),
        branches: (node.children?.length > 0 ? node.children : [node.left, node.right]).map(normaliseQuery),
      };
    default:
      // `checkTree` lets no other node through than a recursive CTE.
      return {
        ...base,
        kind: 'other',
        recursiveName: node.cte_name,
        parts: partsOf({ ...node, cte_map: null, modifiers: null }),
      };
  }
}

function cte({ key, value }: Tree): Cte {
  return { name: key, columns: value.aliases ?? [], query: normaliseQuery(value.query_node ?? value.query.node) };
}

function groupingOf(node: Tree): Select['grouping'] {
  if (node.group_sets?.length > 1) return 'sets';
  const isGrouped = node.group_sets?.length > 0 || node.aggregate_handling !== 'STANDARD_HANDLING' || node.having;
  return isGrouped ? 'plain' : 'none';
}

function groupsOf(groups: readonly Expr[], sets: readonly number[][]): Select['groups'] {
  return groups.map((group, index) => ({
    expr: withoutSubqueries(group),
    isInEverySet: sets.every((set) => set.includes(index)),
  }));
}

type Modifiers = Pick<Query, 'orderBy' | 'limit' | 'distinct' | 'distinctOn' | 'picksRows' | 'cutsRows' | 'rest'>;

function modifiersOf(modifiers: Tree[]): Modifiers {
  const found = {
    orderBy: [] as Ordering[],
    limit: undefined as Expr[] | undefined,
    distinct: false,
    distinctOn: undefined as Expr[] | undefined,
    picksRows: false,
    cutsRows: modifiers.some(({ type }) => type !== 'ORDER_MODIFIER' && type !== 'DISTINCT_MODIFIER'),
  };
  const rest: Expr[] = [];
  for (const modifier of modifiers) {
    const inRows = modifier.type === 'LIMIT_MODIFIER' && (modifier.limit_type ?? 'ROW_COUNT') === 'ROW_COUNT';
    if (modifier.type === 'ORDER_MODIFIER' && !found.picksRows) {
      found.orderBy = modifier.orders.map(ordering);
    } else if (modifier.type === 'DISTINCT_MODIFIER' && !modifier.distinct_on_targets?.length) {
      found.distinct = true;
    } else if (inRows && modifier.limit && !found.picksRows) {
      found.limit = [modifier.limit, modifier.offset].filter(Boolean).map(expr);
      found.picksRows = true;
    } else {
      const { exprs } = partsOf(modifier);
      if (modifier.type === 'DISTINCT_MODIFIER') found.distinctOn = exprs.map(withoutSubqueries);
      rest.push(...exprs);
      found.picksRows = true;
    }
  }
  return { ...found, rest };
}

function ordering({ type, null_order: nulls, expression }: Tree): Ordering {
  return {
    expr: expr(expression),
    descending: /DEFAULT/.test(type) ? undefined : /^DESC/.test(type),
    nullsFirst: /DEFAULT/.test(nulls) ? undefined : /FIRST/.test(nulls),
  };
}

function tableRef(node: Tree): TableRef {
  const base = {
    alias: node.alias ?? '',
    columnAliases: node.column_name_alias ?? [],
    sampled: Boolean(node.sample),
    offset: node.query_location,
  };
  switch (node.type) {
    case 'EMPTY':
      return { ...base, kind: 'empty' };
    case 'BASE_TABLE': {
      const names = node.qualified_name?.path ?? [node.catalog_name, node.schema_name, node.table_name].filter(Boolean);
      // A table as of another time is not the table that the catalog describes.
      return { ...base, kind: 'named', names: node.at_clause ? ['', '', '', ...names] : names };
    }
    case 'TABLE_FUNCTION':
      return {
        ...base,
        kind: 'function',
        call: expr(node.function),
        ordinality: node.with_ordinality === 'WITH_ORDINALITY',
      };
    case 'SUBQUERY':
      return { ...base, kind: 'subquery', query: normaliseQuery(node.subquery.node) };
    case 'EXPRESSION_LIST':
      return { ...base, kind: 'values', rows: node.values.map((row: Tree[]) => row.map(expr)) };
    case 'JOIN':
      return {
        ...base,
        kind: 'join',
        type: joinType(node),
        natural: node.ref_type === 'NATURAL',
        using: node.using_columns ?? [],
        on: optional(node.condition),
        left: tableRef(node.left),
        right: tableRef(node.right),
      };
    default:
      return { ...base, kind: 'other', parts: partsOf(node) };
  }
}

function joinType({ ref_type: refType, join_type: type }: Tree): Join['type'] {
  const types: Record<string, Join['type']> = {
    INNER: 'inner',
    LEFT: 'left',
    RIGHT: 'right',
    FULL: 'full',
    OUTER: 'full',
    SEMI: 'semi',
    ANTI: 'anti',
  };
  if (refType === 'ASOF') return type === 'INNER' || type === 'LEFT' ? 'asof' : 'other';
  return (['REGULAR', 'NATURAL', 'CROSS'].includes(refType) && types[type]) || 'other';
}

/** The nearest expressions, queries and table references below a node of any shape. */
function partsOf(node: Tree): Parts {
  const parts: Parts = { queries: [], tables: [], exprs: [] };
  const visit = (value: Tree | null): void => {
    if (typeof value !== 'object' || value === null) return;
    if (typeof value.class === 'string') parts.exprs.push(expr(value));
    else if (typeof value.type === 'string' && value.type.endsWith('_NODE')) parts.queries.push(normaliseQuery(value));
    else if (typeof value.type === 'string' && 'query_location' in value) parts.tables.push(tableRef(value));
    else Object.values(value).forEach(visit);
  };
  Object.values(node).forEach(visit);
  return parts;
}
