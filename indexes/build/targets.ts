import { distance } from 'fastest-levenshtein';
import { LakeskipError } from '../../base/errors.ts';
import { foldName, quoteName } from '../../base/quote.ts';
import type { Settings } from '../../duckdb/engine.ts';
import { causeOf } from '../../duckdb/failures.ts';
import { FURTHER_DEFAULTS } from '../../duckdb/settings.ts';
import { DUCKDB_VERSION } from '../../duckdb/version.ts';
import type { Column, DataType, Expr, Field } from '../../sql/ast.ts';
import type { Functions } from '../../sql/catalog.ts';
import { refuseExpression } from '../../sql/cnf.ts';
import { type ColumnText, parseType } from '../../sql/data-type.ts';
import { flattened, listBehind, membersOf } from '../../sql/element-fields.ts';
import { withPositionsAsElements } from '../../sql/element-tests.ts';
import { contains, fieldsOf, forEachPart, isOp, raw, rewrite } from '../../sql/expr.ts';
import type { Parser } from '../../sql/parser.ts';
import { displayField, fingerprint, toSql } from '../../sql/print.ts';
import { splice } from '../../sql/statements.ts';
import { isSymbol, tokenize } from '../../sql/tokens.ts';
import { readColumn } from '../../sql/written-column.ts';
import { codecFor } from '../keys/codec.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { VERSION_SETTING } from '../storage/validity.ts';

/** A column, struct field or expression to index, as it resolves against a lake's columns. */
export interface Target {
  /** One spelling for all ways to write it. */
  readonly column: string;
  readonly id: string;
  readonly expr: Expr;
  readonly fields: readonly Field[];
  readonly type: DataType;
  /** For an expression, the types of the calls in it. */
  readonly innerTypes?: readonly string[];
}

export interface TargetContext {
  readonly parser: Parser;
  functions(): Promise<Functions>;
  describe(query: string): Promise<ColumnText[]>;
}

export function fieldTarget(field: Field): Target {
  return { column: displayField(field), id: fingerprint(field), expr: field, fields: [field], type: field.type };
}

/** Every scalar field and every list of scalars, those within structs and within the elements of lists too. */
export function leafFields(columns: readonly Column[], parent: readonly string[] = []): Field[] {
  return columns.flatMap(({ name, type }): Field[] => {
    const path = [...parent, name];
    return type.members
      ? leafFields(type.members, path)
      : leavesOfList({ kind: 'field', use: 0, path, type, args: [] });
  });
}

function leavesOfList(outer: Field): Field[] {
  const list = innermost(outer);
  const members = list.type.element?.members;
  return members?.flatMap(({ name }) => leavesOfList(membersOf(list, name) as Field)) ?? [list];
}

function innermost(list: Field): Field {
  const inner = flattened(list);
  return inner ? innermost(inner) : list;
}

/** The field that a text such as `Records[*].actor.name` names. Nothing if the text has no `[*]`. */
async function elementField(text: string, columns: readonly Column[], parser: Parser): Promise<Field | undefined> {
  const tokens = tokenize(text);
  const stars = tokens.filter(
    (token, index) => isSymbol(token, '*') && isSymbol(tokens[index - 1], '[') && isSymbol(tokens[index + 1], ']'),
  );
  if (stars.length === 0) return undefined;
  // DuckDB has no such syntax, but a position leads to the same field.
  const edits = stars.map((star) => ({ ...star, text: '1' }));
  const written = await readColumn(splice(text, edits), columns, parser);
  const expr = written && withPositionsAsElements(written);
  const list = listBehind(expr);
  if (list) return innermost(list);
  if (!expr || expr.kind === 'column' || isOp(expr, 'dot', 'subscript'))
    throw unknownColumn(text, leafFields(columns).map(displayField));
  throw new LakeskipError('bad-input', `cannot index ${text}: [*] cannot stand in an expression. Name the field alone`);
}

/** The text is only parsed. What later runs is printed from the tree, and calls nothing but pure built-in functions. */
export async function resolveTarget(
  text: string,
  { columns }: Pick<IndexedLake, 'columns'>,
  context: TargetContext,
): Promise<Target> {
  const leaves = leafFields(columns);
  const plain = leaves.find((field) => displayField(field) === text);
  const expr =
    plain ?? (await elementField(text, columns, context.parser)) ?? (await readColumn(text, columns, context.parser));
  if (expr?.kind === 'field') return fieldTarget(expr);
  const literally = leaves.find(({ path }) => foldName(path.join('.')) === foldName(text));
  if (literally) return fieldTarget(literally);

  let missing = expr && fieldsOf(expr).length > 0 ? undefined : text;
  if (expr)
    forEachPart(expr, (part) => {
      if (part.kind === 'column') missing = part.names.join('.');
      const [parent] = isOp(part, 'dot') ? part.args : [];
      if (parent?.kind === 'field' && (parent.type.members || parent.type.element)) missing = text;
    });
  if (!expr || missing !== undefined) throw unknownColumn(missing ?? text, leaves.map(displayField));

  const functions = await context.functions();
  const isUnstable = (part: Expr): boolean =>
    part.kind === 'collate' || (part.kind === 'call' && functions.classOf(part.name) === 'clock');
  if (refuseExpression(expr, 0, functions) || contains(expr, isUnstable)) {
    throw new LakeskipError(
      'bad-input',
      `cannot index ${text}: an expression may use only columns, constants and deterministic built-in scalar functions`,
    );
  }
  // Values that are not NULL constants keep DuckDB from folding the expression to an untyped NULL.
  const fields = [...new Map(fieldsOf(expr).map((field) => [fingerprint(field), field])).values()];
  const name = (field: Expr): string => quoteName(fingerprint(field));
  const inputs = fields.map((field) => `unnest([CAST(NULL AS ${field.type.sql})]) AS ${name(field)}`).join(', ');
  const parts = [expr];
  forEachPart(expr, (part) => part.kind === 'call' && parts.push(part));
  const typed = parts.map((whole) =>
    toSql(rewrite(whole, (part) => (part.kind === 'field' ? raw(name(part)) : undefined))),
  );
  const described = await context
    .describe(`SELECT ${typed.join(', ')} FROM (SELECT ${inputs})`)
    .catch((cause: unknown) => {
      throw new LakeskipError('bad-input', `cannot index ${text}: ${causeOf(cause)}`, { cause });
    });
  const [type = '', ...innerTypes] = described.map(([, sql]) => sql);
  return { column: text.trim(), id: fingerprint(expr), expr, fields, type: parseType(type), innerTypes };
}

/** Why an index cannot hold a copy of this, if it cannot. */
export function whyNotIncluded({ expr, type }: Target, { derived }: Pick<IndexedLake, 'derived'>): string | undefined {
  if (expr.kind !== 'field' || expr.path.length > 1) return 'only a whole column can be';
  if (derived.has(foldName(expr.path[0] ?? ''))) return "it comes from each file's path, and needs no copy";
  return codecFor(type.sql) ? undefined : `its type is ${type.sql}`;
}

function unknownColumn(name: string, known: readonly string[]): LakeskipError {
  // The share of the longer name that would have to be typed again.
  const difference = (text: string): number =>
    distance(foldName(name), foldName(text)) / Math.max(name.length, text.length);
  const [nearest] = known.toSorted((a, b) => difference(a) - difference(b));
  const hint = nearest && difference(nearest) < 0.5 ? `Did you mean ${nearest}? ` : '';
  return new LakeskipError(
    'bad-input',
    `the lake has no column ${name}. ${hint}It has ${known.slice(0, 30).join(', ')}${known.length > 30 ? ', ...' : ''}`,
  );
}

/** The settings on which a target's values depend, when they are read from this format, and with any the version. */
export function settingsOf(target: Target, format: string, settings: Settings): Record<string, string> {
  const basic = basicSettingsOf(target, format, settings);
  if (Object.keys(basic).length === 0) return basic;
  const further = Object.keys(FURTHER_DEFAULTS).map((name) => [name, settings[name] ?? '']);
  return { ...basic, ...Object.fromEntries(further), [VERSION_SETTING]: DUCKDB_VERSION };
}

/** Those of them that decide whether there are any. */
function basicSettingsOf(
  { expr, fields, type, innerTypes = [] }: Target,
  format: string,
  settings: Settings,
): Record<string, string> {
  const isComputed = expr.kind !== 'field';
  const types = [type.sql, ...innerTypes, ...fields.map((field) => field.type.sql)].join();
  const isZoned = isComputed
    ? /TIME ZONE|TZ|zone|to_timestamp/i.test(types + fingerprint(expr))
    : format !== 'parquet' && /TIME ZONE|TZ/.test(types);
  const names = [
    ...(isZoned ? ['TimeZone', 'Calendar'] : []),
    ...(isComputed ? ['default_collation', 'integer_division', 'ieee_floating_point_ops', 'old_implicit_casting'] : []),
    ...(isComputed && /sort|grade_up/.test(fingerprint(expr)) ? ['default_order', 'default_null_order'] : []),
  ];
  return Object.fromEntries(names.map((name) => [name, settings[name] ?? '']));
}
