import { at } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Call, Expr, Query } from './ast.ts';
import { contains } from './expr.ts';
import { LIMITS } from './limits.ts';
import {
  type Argument,
  argumentAt,
  decline,
  fitsType,
  type MacroCall,
  type MacroContext,
  requireSubstitutable,
  substituteFor,
} from './macros.ts';
import type { Parsed } from './parser.ts';
import { type Edit, type Span, splice } from './statements.ts';
import { findOutsideBrackets, isSymbol, isWord, type Token } from './tokens.ts';
import { exprsIn, isExpr, mapTree, walkTree } from './walk.ts';

/** A macro's text with a call's arguments written into it. Throws a `Refusal` unless that is what DuckDB would bind. */
export async function withArguments(
  body: Parsed,
  found: MacroCall,
  call: Call,
  texts: readonly string[],
  context: MacroContext,
): Promise<Parsed> {
  for (const { expr, from, type } of found.args.values()) {
    // The statement would succeed with the cast that stands in for the check, and fail without.
    if (type && typeof from === 'number' && !fitsType(expr, type, context))
      decline(`an argument of ${call.name} may be no ${type}`);
    // Such a name may need its schema removed, once the view that it names is inlined.
    if (contains(expr, (part) => part.kind === 'column' && part.names.length > 2))
      decline(`an argument of ${call.name} names a schema`);
  }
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
  return parsed;
}

/** A tree without its places in the text, and without the spelling of types. */
export function outline(tree: Query | Expr): string {
  return JSON.stringify(tree, (name, value) =>
    name === 'offset' ? undefined : value?.kind === 'cast' ? [value.try, value.args] : value,
  );
}

/** The dotted name of the call that starts at a token, and the text of each argument without its label. */
export function locateCall(
  { text, tokens }: Pick<Parsed, 'text' | 'tokens'>,
  first: number,
  call: Call,
): { names: string[]; span: Span; texts: string[] } {
  let last = first;
  while (isSymbol(tokens[last + 1], '.')) last += 2;
  const isFound = first >= 0 && foldName(tokens[last]?.value ?? '') === call.name && isSymbol(tokens[last + 1], '(');
  const close = findOutsideBrackets(tokens, last + 2);
  const texts: string[] = [];
  for (let from = last + 2; isFound && from < close; ) {
    const end = findOutsideBrackets(tokens, from, (token) => isSymbol(token, ','));
    const isLabelled = /^(:=|=>)$/.test(`${tokens[from + 1]?.text}${tokens[from + 2]?.text}`);
    texts.push(text.slice(at(tokens, isLabelled ? from + 3 : from).start, at(tokens, end - 1).end));
    from = end + 1;
  }
  if (!isFound || texts.length !== call.args.length) decline(`${call.name} was not found in the text`);
  if (tokens.slice(first, close).some((token) => token.text === '?'))
    decline(`the number of a ? in ${call.name} is not known`);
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
