import { isDeepStrictEqual } from 'node:util';
import type { Expr } from './ast.ts';

/** Whether two resolved expressions are built alike from the same fields of the same uses, wherever each was written. */
export function isSame(a: Expr, b: Expr): boolean {
  const own = (expr: Expr): object => ({ ...expr, args: expr.args.length, offset: 0 });
  return (
    a === b ||
    (a.kind === b.kind &&
      isDeepStrictEqual(own(a), own(b)) &&
      a.args.every((arg, index) => isSame(arg, b.args[index] as Expr)))
  );
}
