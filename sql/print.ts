import { at } from '../base/errors.ts';
import { foldName, quoteName, quoteText } from '../base/quote.ts';
import type { Bound } from '../duckdb/engine.ts';
import type { Call, Expr, Field, Operator } from './ast.ts';
import { EACH } from './element-fields.ts';
import { isOp } from './expr.ts';

interface Style {
  field(field: Field): string;
  bound(bound: Bound): string;
  /** How one element of a list is shown, where the text need not be SQL. */
  element?(list: Field): string;
}

/** SQL for a private connection. Bound values are appended to `parameters`, and never become text. */
export function toSql(expr: Expr, parameters: Bound[] = []): string {
  return print(expr, {
    field: ({ path: [name = '', ...steps] }) => pathSql(quoteName(name), steps),
    bound: (bound) => `$${parameters.push(bound)}`,
  });
}

/** The name of a list's element in SQL. A column of the same name would take its place. */
const ELEMENT = '__lakeskip_element';

function pathSql(parent: string, [step, ...rest]: readonly string[]): string {
  if (step === undefined) return parent;
  if (step !== EACH) return pathSql(`(${parent}).${quoteName(step)}`, rest);
  const list = `list_transform(${parent}, lambda ${ELEMENT}: ${pathSql(ELEMENT, rest)})`;
  return rest.includes(EACH) ? `flatten(${list})` : list;
}

function pathText(path: readonly string[], spell: (name: string) => string): string {
  return path.map((name, depth) => (name === EACH ? '[*]' : `${depth > 0 ? '.' : ''}${spell(name)}`)).join('');
}

/** Text that is equal only for expressions with the same meaning on the same lake. */
export function fingerprint(expr: Expr): string {
  return print(expr, {
    field: ({ path }) => pathText(path, (name) => quoteName(foldName(name))),
    bound: ({ value, type }) =>
      `{${type ?? typeof value}:${value?.constructor.name}:${JSON.stringify(exactText(value))}}`,
  });
}

function exactText(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : `${typeof value} ${value}`;
  return Object.values(value).map(exactText);
}

/** Printing a longer list would take a good part of the statement's time, and nobody would read it. */
const MAX_SHOWN_ITEMS = 200;

function displayValue(value: Bound['value']): string {
  const items = typeof value === 'object' && value !== null && 'items' in value ? value.items.length : 0;
  if (items > MAX_SHOWN_ITEMS) return `[${items} items]`;
  return typeof value === 'string' ? quoteText(value) : String(value ?? 'NULL');
}

/** Text for a report. */
export function toDisplay(expr: Expr): string {
  if (expr.kind === 'op' && expr.op === 'some' && expr.args[0]) return toDisplay(expr.args[0]);
  const text = print(expr, {
    field: displayField,
    element: ({ path }) => displayField({ path: path.includes(EACH) ? path : [...path, EACH] }),
    bound: ({ value }) => displayValue(value),
  });
  const bare =
    expr.kind === 'op' && text.startsWith('(') && expr.op !== 'dot' && expr.op !== 'subscript'
      ? text.slice(1, -1)
      : text;
  return bare.length > 300 ? `${bare.slice(0, 297)}...` : bare;
}

export function displayField({ path }: Pick<Field, 'path'>): string {
  return pathText(path, (name) => (/^[a-z_]\w*$/i.test(name) ? name : quoteName(name)));
}

function print(expr: Expr, style: Style): string {
  const args = expr.args.map((arg) => print(arg, style));
  switch (expr.kind) {
    case 'literal':
      return expr.type === 'string' ? quoteText(expr.text) : expr.text.startsWith('-') ? `(${expr.text})` : expr.text;
    case 'field':
      return style.field(expr);
    case 'bound':
      return style.bound(expr);
    case 'raw':
      return expr.sql;
    case 'cast':
      return `${expr.try ? 'TRY_CAST' : 'CAST'}(${args[0]} AS ${expr.type})`;
    case 'collate':
      return `(${args[0]} COLLATE ${expr.collation.split('.').map(quoteName).join('.')})`;
    case 'call':
      return printCall(expr, args);
    case 'op':
      return printOnElements(expr, args, style) ?? printOperator(expr.op, args, expr.args);
    // What follows is never sent to DuckDB: see `isPrintable`.
    case 'column':
      return expr.names.join('.');
    case 'parameter':
      return `$${expr.id}`;
    case 'subquery':
      return `${args[0] ? `${args[0]} IN ` : expr.form === 'exists' ? 'EXISTS ' : ''}(subquery)`;
    case 'star':
      return '*';
    case 'opaque':
      if (expr.what === 'barred') return args.join();
      if (expr.what === 'window') return '<window>';
      return args.length > 0 ? `<${args.join(', ')}>` : `<${expr.what}>`;
  }
}

/** Whether this node, apart from its arguments, can be sent to DuckDB. */
export function isPrintable(expr: Expr): boolean {
  if (expr.kind === 'op') return expr.op !== 'either' && expr.op !== 'unnested';
  return ['literal', 'field', 'bound', 'raw', 'cast', 'collate', 'call'].includes(expr.kind);
}

const INFIX: Readonly<Record<string, string>> = {
  '~~': 'LIKE',
  '!~~': 'NOT LIKE',
  '~~*': 'ILIKE',
  '!~~*': 'NOT ILIKE',
  ...Object.fromEntries(['+', '-', '*', '/', '//', '%', '||', '->>'].map((symbol) => [symbol, symbol])),
};

/** Names that are functions in the catalog but syntax to the parser. */
const KEYWORD =
  /^(position|trim|substring|overlay|extract|current_\w+|row|grouping|left|right|nullif|if|least|greatest)$/;

function printCall({ name, labels }: Call, args: string[]): string {
  if (args.length === 2 && Object.hasOwn(INFIX, name)) return `(${args[0]} ${INFIX[name]} ${args[1]})`;
  const labelled = args.map((arg, index) => (labels?.[index] ? `${quoteName(labels[index])} := ${arg}` : arg));
  return `${/^[a-z_]\w*$/.test(name) && !KEYWORD.test(name) ? name : quoteName(name)}(${labelled.join(', ')})`;
}

function printOnElements(expr: Expr & { op: Operator }, [first]: string[], style: Style): string | undefined {
  const [argument] = expr.args;
  if (expr.op === 'element' || expr.op === 'unnested') {
    if (style.element && argument?.kind === 'field') return style.element(argument);
    return expr.op === 'element' ? ELEMENT : `unnest(${first})`;
  }
  if (expr.op !== 'some') return undefined;
  const listsIn = (part: Expr): readonly Expr[] => (isOp(part, 'element') ? part.args : part.args.flatMap(listsIn));
  const list = print(at(listsIn(expr), 0), style);
  // The test is no lambda, because it may hold the subquery that `= ANY` is printed as.
  return style.element ? first : `EXISTS (FROM (SELECT unnest(${list}) AS ${ELEMENT}) WHERE ${first})`;
}

function printOperator(operator: Operator, args: string[], exprs: readonly Expr[]): string {
  const [first, second, third] = args;
  switch (operator) {
    case 'and':
    case 'or':
      return `(${args.join(` ${operator.toUpperCase()} `)})`;
    case 'not':
      return `(NOT ${first})`;
    case 'is null':
    case 'is not null':
      return `(${first} ${operator.toUpperCase()})`;
    case 'in':
      return `(${first} IN (${args.slice(1).join(', ')}))`;
    case 'any':
      return `(${first} IN (SELECT unnest(${second})))`;
    case 'between':
      return `(${first} BETWEEN ${second} AND ${third})`;
    case 'coalesce':
    case 'try':
    case 'either':
      return `${operator}(${args.join(', ')})`;
    case 'case': {
      const words = args.map(
        (arg, index) => `${index === args.length - 1 ? 'ELSE' : index % 2 ? 'THEN' : 'WHEN'} ${arg}`,
      );
      return `(CASE ${words.join(' ')} END)`;
    }
    case 'subscript':
      return `(${first})[${second}]`;
    case 'dot':
      return `(${first}).${exprs[1]?.kind === 'literal' ? quoteName(exprs[1].text) : second}`;
    default:
      return `(${first} ${operator} ${second})`;
  }
}
