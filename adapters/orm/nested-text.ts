import { types } from 'node:util';
import { findOutsideBrackets, isSymbol, isWord, nesting, type Token, tokenize } from '../../sql/tokens.ts';
import type { Statement } from './limits.ts';

type Phrase = readonly Token[];

/** A side of a comparison, and the other side, whose type it should take. `isList` says that it lists such values. */
interface Pairing {
  readonly value: Phrase;
  readonly model: Phrase;
  readonly isList?: boolean;
}

const COMPARISON = /^(=|==|<|>|<=|>=|<>|!=|&&|@>|<@)$/;
const CLAUSES = ['select', 'where', 'on', 'having', 'qualify', 'by', 'set', 'returning', 'when'];
const BEFORE_OPERAND = [...CLAUSES, 'and', 'or', 'not', 'then', 'else', 'distinct'];
const MEMBERSHIP = /^(list|array)_(contains|has|position|indexof)$/;
const OVERLAP = /^(list|array)_has_(any|all)$/;

/**
 * Gives text and Dates in a tuple, and Dates in a list, the type of what they are compared with. DuckDB does so only
 * for text that stands alone: `(ts, 1) < ('2026-01-01T00:00:00Z', 1)` is an error, and with `=` it compares two texts
 * and is false. `cast_to_type` takes the type of its second argument without computing it.
 */
export function withNestedTextTyped(statement: Statement): Statement {
  const { sql, parameters } = statement;
  if (!parameters.some((value) => typeof value === 'string' || holdsDate(value))) return statement;
  const textOf = (phrase: Phrase): string => sql.slice(phrase[0]?.start, phrase.at(-1)?.end);
  const models = new Map<Token, string>();

  const visit = ({ value, model, isList }: Pairing, isInTuple: boolean): void => {
    if (model.length === 0 || parameterOf(model)) return;
    const parameter = parameterOf(value);
    const [fields, modelFields, items] = [itemsOf(value, '('), itemsOf(model, '('), itemsOf(value, '[')];
    if (parameter) {
      const bound = parameters[Number(parameter.text.slice(1)) - 1];
      const needsType = isInTuple
        ? typeof bound === 'string' || holdsDate(bound)
        : Array.isArray(bound) && holdsDate(bound);
      if (needsType) models.set(parameter, isList ? `[${textOf(model)}]` : textOf(model));
    } else if (items) {
      const element = isList ? textOf(model) : `(${textOf(model)})[1]`;
      for (const item of items) {
        const own = parameterOf(item);
        if (own && holdsDate(parameters[Number(own.text.slice(1)) - 1])) models.set(own, element);
        else if (isList) visit({ value: item, model }, false);
      }
    } else if (!isList && fields && fields.length > 1 && fields.length === modelFields?.length) {
      for (const [place, field] of fields.entries()) visit({ value: field, model: modelFields[place] ?? [] }, true);
    }
  };
  const tokens = tokenize(sql);
  for (const index of tokens.keys()) for (const pairing of pairingsAt(tokens, index)) visit(pairing, false);

  const typed = [...models]
    .sort(([a], [b]) => b.start - a.start)
    .reduce(
      (text, [{ start, end, text: name }, model]) =>
        `${text.slice(0, start)}cast_to_type(${name}, ${model})${text.slice(end)}`,
      sql,
    );
  return { sql: typed, parameters };
}

function holdsDate(value: unknown): boolean {
  return Array.isArray(value) ? value.some(holdsDate) : types.isDate(value);
}

function parameterOf([token, more]: Phrase): Token | undefined {
  return !more && token?.kind === 'parameter' && /^\$\d/.test(token.text) ? token : undefined;
}

/** What the operator or function at this token compares, if anything. */
function pairingsAt(tokens: Phrase, index: number): Pairing[] {
  const token = tokens[index] as Token;
  const bothWays = (a: Phrase, b: Phrase): Pairing[] => [
    { value: a, model: b },
    { value: b, model: a },
  ];
  if (token.kind === 'word' && (MEMBERSHIP.test(token.value) || OVERLAP.test(token.value))) {
    const [list = [], other = []] = itemsOf(operandAfter(tokens, index), '(') ?? [];
    return OVERLAP.test(token.value) ? bothWays(list, other) : [{ value: list, model: other, isList: true }];
  }
  if (isWord(token, 'in')) {
    const model = operandBefore(tokens, isWord(tokens[index - 1], 'not') ? index - 1 : index);
    const value = operandAfter(tokens, index);
    const rows = itemsOf(value, '(');
    return rows?.map((row) => ({ value: row, model })) ?? [{ value, model, isList: true }];
  }
  if (isWord(token, 'is')) {
    const distinct = isWord(tokens[index + 1], 'not') ? index + 2 : index + 1;
    return isWord(tokens[distinct], 'distinct')
      ? bothWays(operandBefore(tokens, index), operandAfter(tokens, distinct + 1))
      : [];
  }
  const end = comparisonEnd(tokens, index);
  if (end === undefined) return [];
  if (isWord(tokens[end + 1], 'any', 'all', 'some')) {
    const [value = []] = itemsOf(operandAfter(tokens, end + 1), '(') ?? [];
    return [{ value, model: operandBefore(tokens, index), isList: true }];
  }
  const [left, right] = [operandBefore(tokens, index), operandAfter(tokens, end)];
  return isAssignment(tokens, index) ? [] : bothWays(left, right);
}

/** The last token of a comparison operator that starts here. */
function comparisonEnd(tokens: Phrase, start: number): number | undefined {
  const isPart = (token: Token | undefined): boolean => token?.kind === 'symbol' && /^[<>=!&@]+$/.test(token.text);
  if (!isPart(tokens[start]) || isPart(tokens[start - 1]) || isSymbol(tokens[start - 1], '-')) return undefined;
  let end = start;
  while (isPart(tokens[end + 1])) end++;
  return COMPARISON.test(
    tokens
      .slice(start, end + 1)
      .map(({ text }) => text)
      .join(''),
  )
    ? end
    : undefined;
}

/** The nearest token before `end` that passes the test outside any bracket, or that opens an outer one. */
function findBefore(tokens: Phrase, end: number, test: (token: Token) => boolean): number {
  let depth = 0;
  for (let index = end - 1; index >= 0; index--) {
    const token = tokens[index] as Token;
    depth += nesting(token);
    if (depth > 0 || (depth === 0 && test(token))) return index;
  }
  return -1;
}

/** An assignment casts by itself, and need not be able to read its target. */
function isAssignment(tokens: Phrase, index: number): boolean {
  const before = findBefore(tokens, index, startsOperand);
  const clause = isSymbol(tokens[before], ',')
    ? findBefore(tokens, before, (token) => isWord(token, ...CLAUSES.filter((word) => word !== 'when')))
    : before;
  return isWord(tokens[clause], 'set');
}

function startsOperand(token: Token): boolean {
  return isSymbol(token, ',') || isWord(token, ...BEFORE_OPERAND);
}

/** The whole expression that ends before a token. It is empty for a CASE, whose start is not looked for. */
function operandBefore(tokens: Phrase, end: number): Phrase {
  const phrase = tokens.slice(findBefore(tokens, end, startsOperand) + 1, end);
  const stray = findOutsideBrackets(phrase, 0, (token) => isWord(token, 'end', 'case', 'from'));
  return stray < phrase.length ? [] : phrase;
}

/** The parameter, name, call or bracket after a token. It is empty if an operator or a cast goes on from there. */
function operandAfter(tokens: Phrase, before: number): Phrase {
  let end = before + 1;
  if (tokens[end]?.kind !== 'symbol') end++;
  while (isSymbol(tokens[end], '.')) end += 2;
  if (isSymbol(tokens[end], '(') || isSymbol(tokens[end], '[')) end = findOutsideBrackets(tokens, end + 1) + 1;
  const next = tokens[end];
  const goesOn = next?.kind === 'symbol' && !',;)]}'.includes(next.text);
  return goesOn ? [] : tokens.slice(before + 1, end);
}

/** The items of a phrase that is one bracket, as in `(a, b)`, `ROW(a, b)`, `[a, b]` or `ARRAY[a, b]`. */
function itemsOf(phrase: Phrase, bracket: '(' | '['): Phrase[] | undefined {
  const open = isWord(phrase[0], bracket === '(' ? 'row' : 'array') ? 1 : 0;
  if (!isSymbol(phrase[open], bracket) || isWord(phrase[open + 1], 'select', 'from', 'with', 'values'))
    return undefined;
  if (findOutsideBrackets(phrase, open + 1) !== phrase.length - 1) return undefined;
  const items: Phrase[] = [];
  for (let start = open + 1; start < phrase.length - 1; ) {
    const end = findOutsideBrackets(phrase, start, (token) => isSymbol(token, ','));
    items.push(phrase.slice(start, end));
    start = end + 1;
  }
  return items;
}
