import { foldName } from '../base/quote.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import type { Expr, Operator, Parts, Query, Subquery } from './ast.ts';
import { call, literal, op, opaque } from './expr.ts';
import { castTypeOf, literalOf, type Tree } from './tree.ts';

/** What an expression needs from the normaliser of queries, which in turn calls this one. */
export interface Nested {
  query(node: Tree): Query;
  parts(node: Tree): Parts;
}

const OPERATORS: Readonly<Record<string, Operator>> = {
  COMPARE_EQUAL: '=',
  COMPARE_NOTEQUAL: '<>',
  COMPARE_LESSTHAN: '<',
  COMPARE_LESSTHANOREQUALTO: '<=',
  COMPARE_GREATERTHAN: '>',
  COMPARE_GREATERTHANOREQUALTO: '>=',
  COMPARE_DISTINCT_FROM: 'IS DISTINCT FROM',
  COMPARE_NOT_DISTINCT_FROM: 'IS NOT DISTINCT FROM',
  COMPARE_BETWEEN: 'between',
  COMPARE_IN: 'in',
  CONJUNCTION_AND: 'and',
  CONJUNCTION_OR: 'or',
  OPERATOR_NOT: 'not',
  OPERATOR_IS_NULL: 'is null',
  OPERATOR_IS_NOT_NULL: 'is not null',
  OPERATOR_COALESCE: 'coalesce',
  OPERATOR_TRY: 'try',
  ARRAY_EXTRACT: 'subscript',
  STRUCT_EXTRACT: 'dot',
};

const TAKES_LAMBDA = /^(list_|array_)|^(apply|filter|reduce|invoke)$/;

export function normaliseExpr(node: Tree, nested: Nested): Expr {
  const of = (child: Tree): Expr => normaliseExpr(child, nested);
  const operator = OPERATORS[node.type];
  if (operator) {
    const operands = node.children ?? (node.input ? [node.input, node.lower, node.upper] : [node.left, node.right]);
    return { kind: 'op', op: operator, args: operands.map(of) };
  }
  switch (node.type) {
    case 'VALUE_CONSTANT':
      return literalOf(node) ?? opaque('constant');
    case 'VALUE_PARAMETER':
      return { kind: 'parameter', id: foldName(node.identifier), args: [] };
    case 'COLUMN_REF':
      return { kind: 'column', names: node.column_names, offset: node.query_location, args: [] };
    case 'COMPARE_NOT_IN':
      return op('not', { kind: 'op', op: 'in', args: node.children.map(of) });
    case 'ARRAY_CONSTRUCTOR':
      return { kind: 'call', name: 'list_value', args: node.children.map(of) };
    case 'ARRAY_SLICE':
      return { kind: 'call', name: 'array_slice', args: node.children.map(of) };
    case 'CASE_EXPR': {
      const checks = node.case_checks.flatMap((check: Tree) => [of(check.when_expr), of(check.then_expr)]);
      return { kind: 'op', op: 'case', args: [...checks, of(node.else_expr)] };
    }
    case 'COLLATE':
      return { kind: 'collate', collation: node.collation, args: [of(node.child)] };
    case 'OPERATOR_CAST':
      return cast(node, of(node.child));
    case 'LAMBDA':
      // Outside a list function, `a -> b` is JSON extraction.
      return node.syntax_type === 'LAMBDA_KEYWORD' ? unknown(node, nested) : arrow(of(node.lhs), of(node.expr));
    case 'FUNCTION':
      return functionCall(node, nested);
    case 'SUBQUERY':
      return subquery(node, nested);
    case 'STAR':
      return star(node, nested);
    default:
      return node.class === 'WINDOW' ? window(node, nested) : unknown(node, nested);
  }
}

function arrow(document: Expr, path: Expr): Expr {
  const [first, rest] = path.args;
  const isChain = QUIRKS.regroupsArrows && path.kind === 'call' && path.name === '->>';
  return isChain && first && rest ? call('->>', arrow(document, first), rest) : call('json_extract', document, path);
}

function window(node: Tree, nested: Nested): Expr {
  const keys: Expr[] = node.partitions.map((key: Tree) => normaliseExpr(key, nested));
  const { args } = unknown({ ...node, partitions: [] }, nested);
  return { kind: 'opaque', what: 'window', args: [...keys, ...args], partitions: keys.length };
}

function unknown(node: Tree, nested: Nested, what = String(node.class).toLowerCase()): Expr {
  const { exprs, queries } = nested.parts(node);
  const subqueries = queries.map((query): Expr => ({ kind: 'subquery', form: 'other', query, offset: -1, args: [] }));
  return opaque(what, [...exprs, ...subqueries]);
}

function cast(node: Tree, child: Expr): Expr {
  const type = castTypeOf(node);
  if (!type) return opaque('cast', [child]);
  // This is how 1.5 spells TRUE and FALSE.
  if (type === 'BOOLEAN' && child.kind === 'literal' && child.type === 'string' && /^[tf]$/.test(child.text)) {
    return literal('boolean', String(child.text === 't'));
  }
  return { kind: 'cast', type, try: node.try_cast === true, args: [child] };
}

function functionCall(node: Tree, nested: Nested): Expr {
  const name = foldName(node.function_name);
  const entries: Tree[] =
    node.arguments ?? (node.children ?? []).map((child: Tree) => ({ name: child.alias, expression: child }));
  const args = entries.map(({ expression }) =>
    expression.type === 'LAMBDA' && TAKES_LAMBDA.test(name)
      ? unknown(expression, nested)
      : normaliseExpr(expression, nested),
  );
  if (node.distinct || node.filter || node.order_bys?.orders?.length > 0 || node.export_state) {
    const rest = nested.parts({ filter: node.filter, orders: node.order_bys }).exprs;
    return opaque('call', [{ kind: 'call', name, args }, ...rest]);
  }
  const labels = entries.map((entry) => entry.name ?? '');
  const plain: Expr = { kind: 'call', name, args, ...(labels.some(Boolean) ? { labels } : {}) };
  const qualifier: string[] = node.qualified_name?.path.slice(0, -1) ?? [node.catalog, node.schema].filter(Boolean);
  // Any other qualifier is a schema or the receiver of `x.f()`, which only the catalog can tell apart.
  const isPlain = ['', 'main', 'system.main'].includes(qualifier.map(foldName).join('.'));
  return isPlain ? plain : { kind: 'opaque', what: 'call', args: [plain], qualifier };
}

function subquery(node: Tree, nested: Nested): Expr {
  const query = nested.query(node.subquery.node);
  const args = node.child ? [normaliseExpr(node.child, nested)] : [];
  const isIn = node.subquery_type === 'ANY' && node.comparison_type === 'COMPARE_EQUAL';
  const list = isIn ? unnestedList(query) : undefined;
  if (list) return op('any', ...args, list);
  const forms: Record<string, Subquery['form']> = { SCALAR: 'scalar', EXISTS: 'exists' };
  const form = isIn ? 'in' : (forms[node.subquery_type] ?? 'other');
  return { kind: 'subquery', form, query, offset: node.query_location, args };
}

/** The list in a bare `SELECT unnest(list)`, which is how the parser spells `= ANY (list)`. */
function unnestedList(query: Query): Expr | undefined {
  if (query.kind !== 'select' || query.from.kind !== 'empty' || query.items.length !== 1) return undefined;
  if (query.where || query.having || query.picksRows || query.sampled || query.ctes.length + query.rest.length > 0)
    return undefined;
  const only = query.items[0]?.expr;
  return only?.kind === 'call' && only.name === 'unnest' && only.args.length === 1 ? only.args[0] : undefined;
}

function star(node: Tree, nested: Nested): Expr {
  const renames: Tree[] = node.rename_list ?? [];
  const replacements: Tree[] = node.replace_list ?? [];
  const isQualified = node.qualified_exclude_list?.length > 0 || renames.some(({ key }) => key.table);
  if (isQualified || (node.expr && !node.columns)) return unknown(node, nested, 'star');
  const all: Expr = {
    kind: 'star',
    table: node.relation_name ?? '',
    exclude: node.exclude_list ?? [],
    replace: replacements.map(({ key }) => key),
    rename: renames.map(({ key, value }) => [key.column, value]),
    args: replacements.map(({ value }) => normaliseExpr(value, nested)),
  };
  return node.columns ? opaque('columns', node.expr ? [all, normaliseExpr(node.expr, nested)] : [all]) : all;
}
