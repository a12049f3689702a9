import { foldName } from '../base/quote.ts';
import type { DataType, Expr } from './ast.ts';
import { parseType } from './data-type.ts';
import { call, integerOf, isOp, literal, op, rewrite, stringOf } from './expr.ts';
import { fingerprint } from './print.ts';

// A key of a JSON value or of a map can be written in many ways. This file gives one text to all the ways that surely
// have the same value. Any other way keeps a text of its own.

/** A cheap test that the fingerprint of every expression with a key in it passes. */
export const MAY_HAVE_KEY = /json_extract|->>|\)[.[]|map_extract_value/;

/** A text that is equal for expressions that differ only in how they spell their keys. It is never run or stored. */
export function keySpelling(expr: Expr): string {
  return fingerprint(respelled(expr));
}

/** The first whole value of a map that an expression reads, which is what could be indexed for it. */
export function outermostKey(expr: Expr): Expr | undefined {
  return entryOf(expr)?.expr ?? expr.args.map(outermostKey).find(Boolean);
}

function respelled(expr: Expr): Expr {
  return rewrite(expr, (part) => {
    const json = jsonPathOf(part);
    if (!json) return entryOf(part)?.expr;
    const path = literal('string', JSON.stringify(json.steps));
    return call(json.asText ? 'text at' : 'json at', respelled(json.document), path);
  });
}

/** The key of an object, or the position in an array. */
type Step = string | number;

interface JsonPath {
  readonly document: Expr;
  readonly steps: readonly Step[];
  readonly asText: boolean;
}

const GIVES_JSON = /^json_extract(_path)?$/;
const GIVES_TEXT = /^(->>|json_extract_string|json_extract_path_text)$/;

function jsonPathOf(expr: Expr): JsonPath | undefined {
  const [parent, key, other] = expr.args;
  if (!parent || !key || other) return undefined;
  const name = expr.kind === 'call' && !expr.labels ? expr.name : '';
  const asText = GIVES_TEXT.test(name);
  const isCall = asText || GIVES_JSON.test(name);
  if (!isCall && !isOp(expr, 'dot', 'subscript')) return undefined;
  const inner = jsonPathOf(parent);
  // What `->>` gives is parsed anew, and may itself be a document that was held in a string.
  const before = inner?.asText === false ? inner : undefined;
  if (!isCall && !before && !isJson(parent)) return undefined;
  const steps = isCall ? stepsOfPath(key) : stepsOfMember(key);
  return steps && { document: before?.document ?? uncast(parent), steps: [...(before?.steps ?? []), ...steps], asText };
}

function isJson(expr: Expr): boolean {
  return (expr.kind === 'cast' ? expr.type : typeOf(expr)?.sql) === 'JSON';
}

/** The cast of text to JSON only checks it. TRY_CAST is another matter, since it also gives a value for bad text. */
function uncast(expr: Expr): Expr {
  const [text] = expr.args;
  const isCheck = expr.kind === 'cast' && expr.type === 'JSON' && !expr.try;
  return isCheck && text && /^(VARCHAR|JSON)$/.test(typeOf(text)?.sql ?? '') ? text : expr;
}

/** No character of these is a wildcard or an escape in any kind of path. */
const PLAIN_KEY = /^[\p{L}\p{N}_@][\p{L}\p{N}_@:. -]*$/u;
/** A number is a key in some spellings and a position in others: of `[7]`, `j['0']` is 7, but `j->'0'` is NULL. */
const NUMBER_LIKE = /^[\d_. -]+$|^0[xb]|^[\d_.]+e/i;
const PATH_STEP = /\.([\p{L}\p{N}_-]+)|\."([^"]+)"|\[(0|[1-9]\d{0,8})\]/guy;

function positionOf(key: Expr): Step[] | undefined {
  const position = integerOf(key);
  return position !== undefined && position >= 0n && position < 1_000_000_000n ? [Number(position)] : undefined;
}

function stepsOfMember(key: Expr): Step[] | undefined {
  const text = key.kind === 'literal' ? stringOf(key) : undefined;
  if (text === undefined) return key.kind === 'literal' ? positionOf(key) : undefined;
  return PLAIN_KEY.test(text) && !NUMBER_LIKE.test(text) ? [text] : undefined;
}

/** A path is JSONPath if it starts with `$`, a JSON Pointer if it starts with `/`, and else one key, dots and all. */
function stepsOfPath(key: Expr): Step[] | undefined {
  const text = stringOf(key);
  if (text === undefined) return positionOf(key);
  if (text.startsWith('/')) {
    const keys = text.slice(1).split('/');
    return keys.every((name) => PLAIN_KEY.test(name) && !NUMBER_LIKE.test(name)) ? keys : undefined;
  }
  if (!text.startsWith('$')) return PLAIN_KEY.test(text) ? [text] : undefined;
  const found = [...text.slice(1).matchAll(PATH_STEP)];
  const steps = found.map(([, bare, quoted, position]) => bare ?? quoted ?? Number(position));
  const isWhole = found.map(([piece]) => piece).join('') === text.slice(1);
  return isWhole && steps.every((step) => typeof step === 'number' || PLAIN_KEY.test(step)) ? steps : undefined;
}

function typeOf(expr: Expr): DataType | undefined {
  return expr.kind === 'field' ? expr.type : entryOf(expr)?.type;
}

/** A value of a map whose keys are text, or a field of such a value, in one spelling. */
function entryOf(expr: Expr): { expr: Expr; type: DataType } | undefined {
  const [first, second] = expr.args;
  const isFirstOfList =
    isOp(expr, 'subscript') && integerOf(second) === 1n && first?.kind === 'call' && LISTS_VALUE.test(first.name);
  const isAccess = isOp(expr, 'dot', 'subscript') || (expr.kind === 'call' && GIVES_VALUE.test(expr.name));
  const [parent, key] = isFirstOfList ? first.args : expr.args;
  const name = isAccess ? stringOf(key) : undefined;
  if (!parent || name === undefined) return undefined;
  const inner = parent.kind === 'field' ? { expr: parent, type: parent.type } : entryOf(parent);
  if (!inner) return undefined;
  const member = inner.type.members?.find((column) => foldName(column.name) === foldName(name));
  if (member) return { expr: op('dot', inner.expr, literal('string', member.name)), type: member.type };
  const value = /^MAP\(VARCHAR, (.*)\)$/s.exec(inner.type.sql)?.[1];
  return value ? { expr: op('subscript', inner.expr, literal('string', name)), type: parseType(value) } : undefined;
}

const GIVES_VALUE = /^(map_extract_value|struct_extract)$/;
/** These give a list with the value, or an empty one. */
const LISTS_VALUE = /^(map_extract|element_at)$/;
