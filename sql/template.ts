import { quoteText } from '../base/quote.ts';
import type { Literal, Query } from './ast.ts';
import { isSymbol, isWord, type Token } from './tokens.ts';

/** Statements that differ only in the plain constants that they compare with have one shape, and need one parse. */
export interface TextShape {
  readonly key: string;
  /** The positions of those constants among the tokens. */
  readonly slots: ReadonlySet<number>;
}

function isSlot(tokens: readonly Token[], index: number): boolean {
  const [before, token, after] = [tokens[index - 1], tokens[index], tokens[index + 1]];
  const isPlain =
    token?.kind === 'number'
      ? /^(0|[1-9]\d{0,18})$/.test(token.text) && BigInt(token.text) < 2n ** 63n
      : token?.kind === 'string' && token.text === quoteText(token.value);
  const isCompared =
    ['=', '<', '>'].some((symbol) => isSymbol(before, symbol)) || isWord(before, 'between', 'and', 'like', 'ilike');
  return isPlain && isCompared && (after === undefined || after.kind === 'word' || isSymbol(after, ')'));
}

/** All other text is part of the key, spaces too: they decide how symbols join into operators. */
export function shapeOf(text: string, tokens: readonly Token[]): TextShape {
  const slots = new Set([...tokens.keys()].filter((index) => isSlot(tokens, index)));
  let key = '';
  let position = 0;
  for (const index of slots) {
    const { kind, start, end } = tokens[index] as Token;
    key += `${text.slice(position, start)}\0${kind}`;
    position = end;
  }
  return { key: key + text.slice(position), slots };
}

function mapLiterals<T>(node: T, replace: (literal: Literal) => Literal): T {
  if (typeof node !== 'object' || node === null) return node;
  if (Array.isArray(node)) return node.map((item) => mapLiterals(item, replace)) as T;
  if ('kind' in node && node.kind === 'literal') return replace(node as unknown as Literal) as T;
  const copy: Record<string, unknown> = {};
  for (const name in node) copy[name] = mapLiterals(node[name], replace);
  return copy as T;
}

/** Whether the parser made a literal of each slot, just as written. If it did anything else, the tree is no template. */
export function isTemplate(
  query: Query,
  { slots }: TextShape,
  tokens: readonly Token[],
  tokenAt: (offset: number) => number,
): boolean {
  const plain = new Set<number>();
  const changed = new Set<number>();
  mapLiterals(query, (literal) => {
    const index = tokenAt(literal.offset ?? -1);
    const token = tokens[index];
    const isAsWritten =
      literal.text === token?.value && literal.type === (token.kind === 'string' ? 'string' : 'integer');
    (isAsWritten ? plain : changed).add(index);
    return literal;
  });
  return [...slots].every((index) => plain.has(index) && !changed.has(index));
}

/** A template's tree with the constants of another statement of its shape. */
export function fillTemplate(
  query: Query,
  { slots }: TextShape,
  tokens: readonly Token[],
  tokenAt: (offset: number) => number,
): Query {
  return mapLiterals(query, (literal) => {
    const index = tokenAt(literal.offset ?? -1);
    return slots.has(index) ? { ...literal, text: (tokens[index] as Token).value } : literal;
  });
}
