import { foldName, quoteName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Call, Expr } from './ast.ts';
import type { Catalog, Macro } from './catalog.ts';
import { contains, integerOf, isOp } from './expr.ts';
import type { Parsed, Parser } from './parser.ts';
import { findOutsideBrackets, isSymbol, tokenize } from './tokens.ts';
import { typeClassOf } from './type-class.ts';
import { doubtAboutText } from './view-text.ts';
import { isExpr, walkTree } from './walk.ts';
import { canonicalType, widensTo } from './widening.ts';

/** What looking into a macro needs besides the catalog. Without it, every macro stays closed. */
export interface MacroSource {
  /**
   * DuckDB's own list of the overloads that this name finds on the user's connection, each like `m(x, y := 5)`. It is
   * the only place where DuckDB shows a default.
   */
  signaturesOf(names: readonly string[], macro: Macro): Promise<readonly string[]>;
  /** A bound parameter's value. */
  boundValue(parameter: Expr): Expr | undefined;
}

export interface MacroContext {
  readonly catalog: Catalog;
  readonly parser: Parser;
  readonly source: MacroSource;
}

/** What a macro's parameter stands for in one call. */
export interface Argument {
  readonly expr: Expr;
  /** Its place among the call's arguments, or the text of the default. */
  readonly from: number | string;
  /** The type that the parameter declares, to which DuckDB casts. */
  readonly type: string | undefined;
}

export interface MacroCall {
  readonly macro: Macro;
  /** By the parameters' folded names. */
  readonly args: ReadonlyMap<string, Argument>;
}

export function decline(detail: string): never {
  throw new Refusal('macro-not-inlined', detail);
}

/** The call in `f()` or in `schema.f()`, with its qualifier. */
export function calleeOf(expr: Expr): { call: Call; qualifier: readonly string[] } | undefined {
  const [qualifier, call] = expr.kind === 'opaque' && expr.qualifier ? [expr.qualifier, expr.args[0]] : [[], expr];
  return call?.kind === 'call' ? { call, qualifier } : undefined;
}

/** The user's macros that a name may mean. */
export function macrosNamed(names: readonly string[], kind: Macro['kind'], { functions }: Catalog): Macro[] {
  const [name = '', ...qualifier] = names.map(foldName).reverse();
  const isThere = ({ database, schema }: Macro): boolean =>
    [[], [schema], [database], [schema, database]].some(
      (place) => place.map(foldName).join('.') === qualifier.join('.'),
    );
  return functions.macrosOf(name).filter((macro) => macro.kind === kind && isThere(macro));
}

/** The overload that DuckDB picks, and its arguments. Throws a `Refusal` if either is in doubt. */
export async function resolveMacro(
  names: readonly string[],
  call: Call,
  kind: Macro['kind'],
  context: MacroContext,
): Promise<MacroCall> {
  const overloads = macrosNamed(names, kind, context.catalog);
  const [first] = overloads;
  if (!first || overloads.some(({ id, shadows }) => id !== first.id || shadows))
    return decline(`${call.name} may mean another function`);
  if (call.args.some((arg) => contains(arg, ({ kind: part }) => part === 'subquery' || part === 'star')))
    return decline(`an argument of ${call.name} has a subquery or a star`);
  const signatures = await context.source.signaturesOf(names, first);
  if (signatures.length !== overloads.length) return decline(`${call.name} was not found as it was listed`);
  const fitting: MacroCall[] = [];
  for (const macro of overloads) {
    const args = await argumentsFor(macro, call, signatures, context);
    if (args) fitting.push({ macro, args });
  }
  return fitting.length === 1 && fitting[0] ? fitting[0] : decline(`it is not clear which ${call.name} is called`);
}

/** Nothing if the overload surely does not take these arguments. */
async function argumentsFor(
  { name: macroName, parameters }: Macro,
  { args, labels }: Call,
  signatures: readonly string[],
  context: MacroContext,
): Promise<MacroCall['args'] | undefined> {
  const names = parameters.map(({ name }) => foldName(name));
  const places = args.map((_, index) => (labels?.[index] ? names.indexOf(foldName(labels[index])) : index));
  if (places.some((place) => place < 0 || place >= names.length) || new Set(places).size < places.length)
    return undefined;
  const found = new Map<string, Argument>();
  for (const [place, { name, type }] of parameters.entries()) {
    const from = places.includes(place) ? places.indexOf(place) : defaultsOf(parameters, signatures, macroName)[place];
    if (from === undefined) return undefined;
    const expr = typeof from === 'number' ? (args[from] as Expr) : (await parseExpression(from, context)).expr;
    // DuckDB picks the overload before it knows the values of bound parameters.
    if (typeof from === 'number' && type && expr.kind !== 'parameter' && fitsType(expr, type, context) === false)
      return undefined;
    found.set(foldName(name), { expr, from, type });
  }
  return found;
}

/** The text of each parameter's default, from the one signature that spells these parameters. */
function defaultsOf(
  parameters: Macro['parameters'],
  signatures: readonly string[],
  name: string,
): (string | undefined)[] {
  const found = signatures.flatMap((signature) => {
    const list = signature.slice(signature.indexOf('(') + 1, -1);
    const tokens = tokenize(list);
    const items: string[] = [];
    for (let start = 0; start < tokens.length; ) {
      const end = findOutsideBrackets(tokens, start, (token) => isSymbol(token, ','));
      items.push(list.slice(tokens[start]?.start, tokens[end - 1]?.end));
      start = end + 1;
    }
    const heads = parameters.map((parameter) => [parameter.name, parameter.type].filter(Boolean).join(' '));
    const isOwn = items.length === heads.length && items.every((item, index) => item.split(' := ')[0] === heads[index]);
    return isOwn ? [items.map((item) => /^.*? := (.*)$/s.exec(item)?.[1])] : [];
  });
  return found.length === 1 && found[0] ? found[0] : decline(`the defaults of ${name} could not be read`);
}

/** An expression in the text that DuckDB has stored. Throws a `Refusal` if that may not mean what was written. */
export async function parseExpression(text: string, context: MacroContext): Promise<{ parsed: Parsed; expr: Expr }> {
  const parsed = await parseStored(`SELECT ${text} AS ${quoteName('value')}`, context);
  return { parsed, expr: onlyItem(parsed) };
}

export function onlyItem({ query, text }: Parsed): Expr {
  const [item, second] = query.kind === 'select' ? query.items : [];
  return item && !second ? item.expr : decline(`${text} is not one expression`);
}

export async function parseStored(text: string, { parser, catalog }: MacroContext): Promise<Parsed> {
  const parsed = await parser.parse(text);
  const doubt = doubtAboutText(parsed, catalog);
  return doubt ? decline(doubt.detail ?? '') : parsed;
}

/** Whether DuckDB takes this argument for a parameter of this type. Nothing where only its binder could tell. */
export function fitsType(argument: Expr, declared: string, { source }: MacroContext): boolean | undefined {
  const value = source.boundValue(argument) ?? argument;
  const [found, integer] = [typeClassOf(value), integerOf(value)];
  if (found === undefined) return undefined;
  const isSmall = integer !== undefined && integer < 2n ** 31n && integer > -(2n ** 31n);
  const isUntyped = value.kind === 'literal' || (value.kind === 'bound' && !value.type);
  const type =
    found === 'text' ? 'VARCHAR' : found === 'BIGINT' && isUntyped && isSmall ? 'INTEGER' : canonicalType(found);
  if (type === 'null' || type.toUpperCase() === declared || widensTo(type, declared)) return true;
  const isNumeric = (name: string): boolean => /^(INTEGER|BIGINT|HUGEINT|DOUBLE)$/.test(name);
  return (type === 'VARCHAR' && isNumeric(declared)) || (isNumeric(type) && declared === 'VARCHAR') ? false : undefined;
}

/** The argument as it stands in the macro's body. */
export function substituteFor({ expr, type }: Argument): Expr {
  return type ? { kind: 'cast', type, try: false, args: [expr] } : expr;
}

/** The argument that a column reference stands for, if it starts with a parameter's name. */
export function argumentAt(expr: Expr, { args }: MacroCall): Argument | undefined {
  return expr.kind === 'column' ? args.get(foldName(expr.names[0] ?? '')) : undefined;
}

/** Whether an expression with these nodes above it is only compared, perhaps after some arithmetic. */
export function isCompared(above: readonly object[], atTop = false): boolean {
  const passesOn = (node: object): boolean =>
    isExpr(node) &&
    ((node.kind === 'call' && /^[-+*]$/.test(node.name)) || (node.kind === 'opaque' && node.what === 'expansion'));
  const user = above.findLast((node) => !passesOn(node));
  if (!user) return atTop;
  // What stands directly in a query, and not in its select list, is a filter, a key or a limit.
  if (!isExpr(user)) return 'kind' in user && user.kind === 'select';
  return (
    user.kind === 'cast' ||
    (user.kind === 'call' && /^!?~~\*?$/.test(user.name)) ||
    isOp(user, '=', '<>', '<', '<=', '>', '>=', 'in', 'between', 'is null', 'is not null')
  );
}

/** Throws a `Refusal` unless putting the arguments in place of the parameters is all that DuckDB does with this body. */
export function requireSubstitutable(
  body: object,
  call: MacroCall,
  { catalog }: MacroContext,
  isResultCompared = false,
): void {
  const { name } = call.macro;
  const used = new Set<Argument>();
  walkTree(body, (node, above) => {
    const argument = isExpr(node) ? argumentAt(node, call) : undefined;
    if (!argument) return;
    used.add(argument);
    const { expr, from, type } = argument;
    const isPlain = expr.kind === 'literal' && expr.type !== 'other';
    const isExact = !catalog.lossyDefaults || typeof from === 'number' || expr.kind === 'cast' || (type && isPlain);
    // The hidden type of such a default, as in `n := 5::BIGINT`, makes no difference to a comparison.
    if (!isExact && !(isPlain && (expr.type === 'boolean' || isCompared(above, isResultCompared))))
      decline(`this DuckDB does not record the type of the default ${from} in ${name}`);
  });
  // DuckDB would refuse the value of a bound parameter that a rewritten statement no longer has.
  const isDropped = (argument: Argument): boolean =>
    !used.has(argument) && contains(argument.expr, ({ kind }) => kind === 'parameter');
  if ([...call.args.values()].some(isDropped)) decline(`${name} does not use a bound parameter`);
}
