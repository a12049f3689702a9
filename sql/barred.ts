import type { Expr } from './ast.ts';
import { contains, opaque, rewrite } from './expr.ts';

/**
 * A column that a filter may not be moved down for, such as one that is no key of a window. Being opaque, it gives no
 * clause and no link.
 */
export function barred(expr: Expr): Expr {
  return opaque('barred', [expr]);
}

export function isBarred(expr: Expr): boolean {
  return expr.kind === 'opaque' && expr.what === 'barred';
}

/** A barred field still holds only values of its own use, so it can give the keys that narrow another one. */
export function withoutBars(expr: Expr, isOther: (use: number) => boolean): Expr {
  if (!contains(expr, isBarred)) return expr;
  const fieldIn = (part: Expr | undefined): Expr | undefined =>
    part && isBarred(part) ? fieldIn(part.args[0]) : part?.kind === 'field' && isOther(part.use) ? part : undefined;
  return rewrite(expr, (part) => (isBarred(part) ? (fieldIn(part) ?? part) : undefined));
}
