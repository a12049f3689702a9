import { at } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Call, Expr, FunctionRef, Query } from './ast.ts';
import type { Catalog } from './catalog.ts';
import { contains } from './expr.ts';
import { LIMITS } from './limits.ts';
import {
  type Argument,
  argumentAt,
  calleeOf,
  decline,
  fitsType,
  type MacroCall,
  type MacroContext,
  parseStored,
  requireSubstitutable,
  resolveMacro,
  substituteFor,
} from './macros.ts';
import type { Parsed } from './parser.ts';
import { QUERY_FUNCTION, queryOfCall } from './query-functions.ts';
import { type Edit, type Span, splice } from './statements.ts';
import { findOutsideBrackets, isSymbol, isWord, type Token } from './tokens.ts';
import { exprsIn, isExpr, mapTree, walkTree } from './walk.ts';

/** Whether DuckDB may replace this table function by a query. */
export function isExpandable(expr: Expr, { functions }: Catalog): boolean {
  const name = calleeOf(expr)?.call.name ?? '';
  return QUERY_FUNCTION.test(name) || functions.macrosOf(name).some(({ kind }) => kind === 'table');
}

/** The query that a call stands for, and where the call is. Throws a `Refusal` unless the one can replace the other. */
export async function expandTable(
  caller: Parsed,
  ref: FunctionRef,
  context: MacroContext,
): Promise<{ parsed: Parsed; span: Span }> {
  const { call } = calleeOf(ref.call) as { call: Call };
  const { names, span, texts } = locateCall(caller, ref, call);
  if (ref.ordinality) decline(`${call.name} is called WITH ORDINALITY`);
  // DuckDB numbers its unnamed subqueries in the order in which it binds them.
  if (/unnamed_subquery/i.test(caller.text)) decline('the statement names an unnamed subquery');
  if (
    caller.tokens.some(
      ({ kind, text, start }) => kind === 'parameter' && text === '?' && start > span.start && start < span.end,
    )
  )
    decline(`the number of a ? in ${call.name} is not known`);
  if (context.catalog.functions.macrosOf(call.name).length === 0 && names.length === 1)
    return { parsed: await context.parser.parse(queryOfCall(call, context.source)), span };

  const found = await resolveMacro(names, call, 'table', context);
  for (const { expr, from, type } of found.args.values()) {
    // The statement would succeed with the cast that stands in for the check, and fail without.
    if (type && typeof from === 'number' && !fitsType(expr, type, context))
      decline(`an argument of ${call.name} may be no ${type}`);
    // Such a name may need its schema removed, once the view that it names is inlined.
    if (contains(expr, (part) => part.kind === 'column' && part.names.length > 2))
      decline(`an argument of ${call.name} names a schema`);
  }
  const body = await parseStored(found.macro.body, context);
  requireSubstitutable(body.query, found, context);
  requireSameNames(body.query, found, call);
  const text = splice(body.text, editsFor(body, found, texts));
  if (text.length > LIMITS.characters)
    throw new Refusal('too-large', `${call.name} has more than ${LIMITS.characters} characters`);
  const parsed = await context.parser.parse(text);
  // DuckDB puts the arguments into the tree, and text can parse in another way: `-(1)` becomes the literal `-1`.
  const expected = mapTree(body.query, (part) => {
    const argument = argumentAt(part, found);
    return argument && substituteFor(argument);
  });
  if (outline(parsed.query) !== outline(expected))
    decline(`an argument of ${call.name} reads in another way within it`);
  return { parsed, span };
}

/** A tree without its places in the text, and without the spelling of types. */
function outline(query: Query): string {
  return JSON.stringify(query, (name, value) =>
    name === 'offset' ? undefined : value?.kind === 'cast' ? [value.try, value.args] : value,
  );
}

/** The dotted name of a call, and the text of each argument without its label. */
function locateCall(
  { text, tokens, tokenAt }: Parsed,
  ref: FunctionRef,
  call: Call,
): { names: string[]; span: Span; texts: string[] } {
  const start = tokenAt(ref.offset);
  // The call may follow a prefix alias, as in `t: m(1)`.
  const first = isSymbol(tokens[start + 1], ':') ? start + 2 : start;
  let last = first;
  while (isSymbol(tokens[last + 1], '.')) last += 2;
  const isFound = start >= 0 && foldName(tokens[last]?.value ?? '') === call.name && isSymbol(tokens[last + 1], '(');
  const close = findOutsideBrackets(tokens, last + 2);
  const texts: string[] = [];
  for (let from = last + 2; isFound && from < close; ) {
    const end = findOutsideBrackets(tokens, from, (token) => isSymbol(token, ','));
    const isLabelled = /^(:=|=>)$/.test(`${tokens[from + 1]?.text}${tokens[from + 2]?.text}`);
    texts.push(text.slice(at(tokens, isLabelled ? from + 3 : from).start, at(tokens, end - 1).end));
    from = end + 1;
  }
  if (!isFound || texts.length !== call.args.length) decline(`${call.name} was not found in the text`);
  const names = tokens.slice(first, last + 1).filter((_, index) => index % 2 === 0);
  return {
    names: names.map(({ value }) => value),
    span: { start: at(tokens, first).start, end: at(tokens, close).end },
    texts,
  };
}

/** A result column without an alias is named after its expression with the arguments in it, as DuckDB prints those. */
function requireSameNames(body: Query, found: MacroCall, call: Call): void {
  walkTree(body, (node) => {
    if (!('alias' in node && 'expr' in node) || node.alias) return;
    const item = node.expr as Expr;
    const whole = argumentAt(item, found);
    const isAsWritten = whole && typeof whole.from === 'number' && !whole.type && !call.labels?.[whole.from];
    if (item.kind !== 'star' && !isAsWritten && exprsIn(item).some((part) => argumentAt(part, found)))
      decline(`a column of ${call.name} is named after an argument`);
  });
}

function editsFor({ tokens, tokenAt, query }: Parsed, found: MacroCall, texts: readonly string[]): Edit[] {
  const { name } = found.macro;
  const edits = new Map<number, Edit>();
  walkTree(query, (node, above) => {
    // The values of a PIVOT are not in the tree.
    if ('parts' in node && 'alias' in node && found.args.size > 0) decline(`${name} has a PIVOT`);
    const argument = isExpr(node) ? argumentAt(node, found) : undefined;
    if (!argument || !isExpr(node) || node.kind !== 'column') return;
    const index = tokenAt(node.offset);
    const token = tokens[index];
    const isHere = token && foldName(token.value) === foldName(node.names.join('.'));
    if (!isHere || above.some((outer) => declares(outer, node)))
      decline(`${node.names.join('.')} is not only a parameter of ${name}`);
    edits.set(index, { start: token.start, end: token.end, text: textOf(argument, texts, tokens[index + 1]) });
  });
  // The tree leaves out a few places where a parameter may stand, such as the time of `AT (VERSION => n)`.
  const stray = tokens.find(
    ({ kind, value }, index) =>
      (kind === 'word' || kind === 'name') &&
      found.args.has(foldName(value)) &&
      !edits.has(index) &&
      !isOtherName(tokens, index),
  );
  return stray ? decline(`${stray.value} is not only a parameter of ${name}`) : [...edits.values()];
}

/** Whether a node is a lambda with this column among its own parameters. */
function declares(node: object, column: Expr): boolean {
  const isLambda = isExpr(node) && node.kind === 'opaque' && node.what === 'lambda';
  return isLambda && node.args.slice(0, 1).some((parameters) => contains(parameters, (part) => part === column));
}

/** Whether a word is an alias, a type, a function, a label or a qualified column. */
function isOtherName(tokens: readonly Token[], index: number): boolean {
  const [before, after] = [tokens[index - 1], tokens[index + 1]];
  const isLabel = isSymbol(after, ':') && isSymbol(tokens[index + 2], '=');
  return isWord(before, 'as') || isSymbol(before, '.') || isSymbol(after, '(') || isLabel;
}

/** Without brackets, calls that differ only in a constant have one shape, and need one parse. */
function textOf({ expr, from, type }: Argument, texts: readonly string[], next: Token | undefined): string {
  const text = typeof from === 'number' ? at(texts, from) : from;
  if (type) return `CAST(${text} AS ${type})`;
  const isPlain = expr.kind === 'literal' && /^(\d+|'[^']*')$/.test(text);
  return isPlain && (!next || next.kind === 'word' || isSymbol(next, ')')) ? text : `(${text})`;
}
