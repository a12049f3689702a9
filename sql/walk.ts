import type { Expr } from './ast.ts';

// These treat a tree as plain data, so that they reach every expression, also within subqueries and unknown nodes.

export function isExpr(node: object): node is Expr {
  return 'kind' in node && 'args' in node;
}

/** Visits each object in a tree, with those above it, the nearest last. Lists are passed through. */
export function walkTree(
  node: unknown,
  visit: (node: object, above: readonly object[]) => void,
  above: object[] = [],
): void {
  if (typeof node !== 'object' || node === null) return;
  const isList = Array.isArray(node);
  if (!isList) visit(node, above);
  if (!isList) above.push(node);
  for (const child of Object.values(node)) walkTree(child, visit, above);
  if (!isList) above.pop();
}

export function exprsIn(tree: unknown): Expr[] {
  const found: Expr[] = [];
  walkTree(tree, (node) => isExpr(node) && found.push(node));
  return found;
}

/** A copy of a tree, with the outermost expressions replaced for which `replace` gives something. */
export function mapTree<T>(node: T, replace: (expr: Expr) => Expr | undefined): T {
  if (typeof node !== 'object' || node === null) return node;
  if (Array.isArray(node)) return node.map((item) => mapTree(item, replace)) as T;
  const replaced = isExpr(node) ? replace(node) : undefined;
  const children = (): unknown[][] => Object.entries(node).map(([name, child]) => [name, mapTree(child, replace)]);
  return replaced ? (replaced as T) : Object.fromEntries(children());
}
