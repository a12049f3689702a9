import { foldName } from '../base/quote.ts';
import { unlessRefused } from '../base/reasons.ts';
import type { Expr, Query } from './ast.ts';
import type { Catalog } from './catalog.ts';
import { contains } from './expr.ts';
import { LIMITS } from './limits.ts';
import { calleeOf, decline, type MacroContext, onlyItem, parseExpression, resolveMacro } from './macros.ts';
import { plannedQuery } from './planned-query.ts';
import { type Edit, splice } from './statements.ts';
import { locateCall, outline, withArguments } from './substitution.ts';
import { findOutsideBrackets, isSymbol, isWord, type Token, tokenize } from './tokens.ts';
import { mayHoldQuery } from './unseen.ts';
import { exprsIn, mapTree, walkTree } from './walk.ts';

/** Each level of macros within macros takes a few parses, and so does each call. */
const MAX_LEVELS = 4;
const MAX_CALLS = 16;

/** Where the names of scalar macros with a subquery are called, among some tokens. */
export function subqueryMacrosIn(tokens: readonly Token[], catalog: Catalog): number[] {
  return tokens.flatMap(({ kind, value }, index) =>
    (kind === 'word' || kind === 'name') && isSymbol(tokens[index + 1], '(') && mayHoldQuery(foldName(value), catalog)
      ? [index]
      : [],
  );
}

/**
 * The statement with the text of each scalar macro that has a subquery in the place of its call, so that the subquery
 * can be planned like one of the statement's own. Where that could change anything, the statement stays as it is.
 */
export async function withSubqueryMacros(written: string, context: MacroContext): Promise<string> {
  let sql = written;
  for (let level = 0; level < MAX_LEVELS; level++) {
    const inlined = await inlineLevel(sql, context).catch(unlessRefused);
    if (inlined === undefined || inlined.length > LIMITS.characters) break;
    sql = inlined;
  }
  return sql;
}

async function inlineLevel(sql: string, context: MacroContext): Promise<string | undefined> {
  const tokens = tokenize(sql);
  const places = subqueryMacrosIn(tokens, context.catalog);
  if (places.length === 0 || places.length > MAX_CALLS) return undefined;
  const edits: Edit[] = [];
  const bodies = new Map<string, Expr>();
  for (const place of places) {
    // A call among the arguments of another is left for the next level.
    if ((tokens[place]?.start ?? 0) < (edits.at(-1)?.end ?? 0)) continue;
    const found = await inlineCall(sql, tokens, place, context).catch(unlessRefused);
    if (!found) continue;
    edits.push(found.edit);
    bodies.set(outline(found.written), found.body);
  }
  if (edits.length === 0) return undefined;
  const inlined = splice(sql, edits);
  const parse = async (statement: string): Promise<Query> =>
    (await context.parser.parse(plannedQuery(statement).text)).query;
  const [before, after] = [await parse(sql), await parse(inlined)];
  const bodyOf = (expr: Expr): Expr | undefined => (calleeOf(expr) ? bodies.get(outline(expr)) : undefined);
  walkTree(before, (node) => {
    if ('alias' in node && 'expr' in node && !node.alias && exprsIn(node.expr).some(bodyOf))
      decline('a column is named after a call');
  });
  // The tokens only looked like calls. The trees show that each was one, and that nothing else has changed.
  return outline(after) === outline(mapTree(before, bodyOf)) ? inlined : undefined;
}

async function inlineCall(
  sql: string,
  tokens: readonly Token[],
  place: number,
  context: MacroContext,
): Promise<{ edit: Edit; written: Expr; body: Expr }> {
  let first = place;
  while (isSymbol(tokens[first - 1], '.')) first -= 2;
  const text = sql.slice(tokens[first]?.start, tokens[findOutsideBrackets(tokens, place + 2)]?.end);
  const written = onlyItem(await context.parser.parse(`SELECT ${text}`));
  const { call } = calleeOf(written) ?? decline(text);
  // The subquery's own tables could capture a column's name.
  if (contains(call, ({ kind }) => kind === 'column')) decline(`an argument of ${call.name} is not constant`);
  const { names, span, texts } = locateCall({ text: sql, tokens }, first, call);
  const found = await resolveMacro(names, call, 'scalar', context);
  const parsed = await withArguments(
    (await parseExpression(found.macro.body, context)).parsed,
    found,
    call,
    texts,
    context,
  );
  const alias = parsed.tokens.findLast((token) => isWord(token, 'as'));
  return {
    edit: { ...span, text: `(${parsed.text.slice('SELECT'.length, alias?.start)})` },
    written,
    body: onlyItem(parsed),
  };
}
