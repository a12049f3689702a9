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
import { contains, fieldsOf, forEachPart, raw, rewrite } from '../../sql/expr.ts';
import type { Parser } from '../../sql/parser.ts';
import { displayField, fingerprint, toSql } from '../../sql/print.ts';
import { readColumn } from '../../sql/written-column.ts';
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

/** Every scalar or list field, those within structs too. */
export function leafFields(columns: readonly Column[], parent: readonly string[] = []): Field[] {
  return columns.flatMap(({ name, type }): Field[] => {
    const path = [...parent, name];
    return type.members ? leafFields(type.members, path) : [{ kind: 'field', use: 0, path, type, args: [] }];
  });
}

/** The text is only parsed. What later runs is printed from the tree, and calls nothing but pure built-in functions. */
export async function resolveTarget(
  text: string,
  { columns }: Pick<IndexedLake, 'columns'>,
  context: TargetContext,
): Promise<Target> {
  const leaves = leafFields(columns);
  const plain = leaves.find((field) => displayField(field) === text);
  const expr = plain ?? (await readColumn(text, columns, context.parser));
  if (expr?.kind === 'field') return fieldTarget(expr);
  const literally = leaves.find(({ path }) => foldName(path.join('.')) === foldName(text));
  if (literally) return fieldTarget(literally);

  let missing = expr && fieldsOf(expr).length > 0 ? undefined : text;
  if (expr)
    forEachPart(expr, (part) => {
      if (part.kind === 'column') missing = part.names.join('.');
      else if (part.kind === 'op' && part.op === 'dot' && part.args[0]?.kind === 'field' && part.args[0].type.members)
        missing = text;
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

/** Those of them that the first release recorded. */
export function basicSettingsOf(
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
