import { unlessRefused } from '../base/reasons.ts';
import type { Column, Expr } from './ast.ts';
import type { Parser } from './parser.ts';
import { member, outputsOf, resolveColumn, type Scope } from './scope.ts';

/** The expression that a text is, with the names of these columns resolved. Nothing if it is not one expression. */
export async function readColumn(text: string, columns: readonly Column[], parser: Parser): Promise<Expr | undefined> {
  const parsed = await parser.parse(`SELECT (${text}\n)`).catch(unlessRefused);
  if (!parsed) return undefined;
  const { query, tokens } = parsed;
  const isAlone =
    query.kind === 'select' &&
    query.items.length === 1 &&
    query.from.kind === 'empty' &&
    !query.where &&
    tokens.length > 3;
  const scope: Scope = { tables: [{ alias: '', outputs: outputsOf(0, columns) }], using: new Map() };
  const resolve = (expr: Expr): Expr =>
    expr.kind === 'column' ? resolveColumn(expr, scope) : member({ ...expr, args: expr.args.map(resolve) });
  const written = isAlone ? query.items[0]?.expr : undefined;
  return written && resolve(written);
}
