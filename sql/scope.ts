import { foldName } from '../base/quote.ts';
import type { Column, ColumnName, Expr } from './ast.ts';
import type { CatalogEntry } from './catalog.ts';
import { listBehind, membersOf } from './element-fields.ts';
import { call, isOp, literal, op, opaque, stringOf } from './expr.ts';

/** A column of a relation, as an expression over the fields of scans and tables. */
export interface Output {
  /** Folded. Empty for a column that is named after its text. */
  readonly name: string;
  /** The name in its own case, where that is known. */
  readonly spelled?: string | undefined;
  readonly expr: Expr;
  /** Stands for any number of columns with any names. */
  readonly gap?: boolean;
}

export const UNKNOWN: Expr = opaque('column');
export const GAP: Output = { name: '', expr: UNKNOWN, gap: true };

export interface ScopeTable {
  readonly alias: string;
  readonly outputs: readonly Output[];
  readonly entry?: CatalogEntry | undefined;
  /** Columns that can be named, but that `*` does not give. */
  readonly hidden?: ReadonlyMap<string, Expr> | undefined;
}

/** The names that a clause can see. */
export interface Scope {
  readonly tables: readonly ScopeTable[];
  /** Columns joined with USING. `undefined` where a NATURAL join's common columns are not known. */
  readonly using: ReadonlyMap<string, Expr> | undefined;
  /** The select list's aliases, which lose to a column of the same name. */
  readonly aliases?: ReadonlyMap<string, Expr>;
  readonly parent?: Scope | undefined;
}

const VIRTUAL = new Set(['filename', 'file_row_number', 'file_index', 'rowid']);
const CLOCK_WORDS = new Map([
  ['current_date', 'current_date'],
  ['current_timestamp', 'now'],
  ['localtimestamp', 'current_localtimestamp'],
]);

export function outputsOf(use: number, columns: readonly Column[]): Output[] {
  return columns.map(({ name, type }) => ({
    name: foldName(name),
    spelled: name,
    expr: { kind: 'field', use, path: [name], type, args: [] },
  }));
}

/** The column that a name means in one relation: `UNKNOWN` if that is in doubt, and nothing if it surely has none. */
export function findOutput(outputs: readonly Output[], name: string): Expr | undefined {
  // DuckDB renames the second `k` to `k_1`, which can displace a real `k_1`.
  const names = outputs.map((output) => output.name);
  const isSuffixed = (other: string): boolean => other !== '' && /^([_:]\d+)+$/.test(name.slice(other.length));
  if (names.some((other, index) => name.startsWith(other) && isSuffixed(other) && names.indexOf(other) < index))
    return UNKNOWN;
  // A column without an alias is named after its text, and so can take a name that looks like an expression.
  if (/[('"[]|^[\d$#-]| collate |^(null|true|false)$/.test(name) && names.includes('')) return UNKNOWN;
  return outputs.find((output) => output.gap || output.name === name)?.expr;
}

/** An unqualified name among a scope's own tables. A known column wins over a gap: both together would be an error. */
export function findColumn(scope: Scope, name: string): Expr | undefined {
  if (!scope.using) return UNKNOWN;
  const found = scope.tables.map(({ outputs }) => findOutput(outputs, name)).filter((expr) => expr !== undefined);
  const known = found.filter((expr) => expr !== UNKNOWN);
  return scope.using.get(name) ?? (known.length === 1 ? known[0] : found.length > 0 ? UNKNOWN : undefined);
}

export function resolveColumn(column: ColumnName, scope: Scope): Expr {
  const names = column.names.map(foldName);
  for (let current: Scope | undefined = scope; current; current = current.parent) {
    const found = resolveHere(names, current, current === scope);
    if (!found) continue;
    const [expr, used] = found;
    if (expr === UNKNOWN) return column;
    return column.names.slice(used).reduce((parent, name) => member(op('dot', parent, literal('string', name))), expr);
  }
  const clock = CLOCK_WORDS.get(names.join('.'));
  return clock ? call(clock) : column;
}

/** The column and how many of the names it took, trying the readings in DuckDB's order. */
function resolveHere(names: readonly string[], scope: Scope, isInnermost: boolean): [Expr, number] | undefined {
  for (let position = Math.min(2, names.length - 2); position >= 0; position--) {
    const tables = scope.tables.filter(({ alias }) => alias === names[position]);
    const [table] = tables;
    const name = names[position + 1] ?? '';
    if (!table) continue;
    const qualifiers = table.entry ? [table.entry.database, table.entry.schema].map(foldName) : [];
    if (tables.length > 1 || !names.slice(0, position).every((part) => qualifiers.includes(part))) return [UNKNOWN, 0];
    const found =
      findOutput(table.outputs, name) ?? table.hidden?.get(name) ?? (VIRTUAL.has(name) ? UNKNOWN : undefined);
    if (found) return [found, position + 2];
  }
  const [name = ''] = names;
  // A table whose alias is not known may be what the first name means.
  if (names.length > 1 && scope.tables.some(({ alias }) => alias === '?')) return [UNKNOWN, 0];
  const isTable = scope.tables.some(({ alias }) => alias === name);
  const alias = scope.aliases?.get(name);
  const isDoubtful = VIRTUAL.has(name) || isTable || (alias && !(isInnermost && names.length === 1));
  const [hidden, rival] = scope.tables.flatMap((table) => table.hidden?.get(name) ?? []);
  const own = findColumn(scope, name);
  if (hidden && !own) return [rival || isTable || alias ? UNKNOWN : hidden, 1];
  const found = own ?? (isDoubtful ? UNKNOWN : alias);
  return found && [found, 1];
}

/** Whether a name with dots may start with a table, a column or an alias of a scope, or of those around it. */
export function mayMean(written: readonly string[], scope: Scope | undefined): boolean {
  if (!scope) return false;
  const names = written.map(foldName);
  const namesTable = scope.tables.some(({ alias }) => names.slice(0, -1).includes(alias));
  return namesTable || resolveHere(names, scope, false) !== undefined || mayMean(written, scope.parent);
}

/** Folds `s.k`, `s['k']` and `struct_extract(s, 'k')` into one field, where `s` is a struct, or into one element. */
export function member(expr: Expr): Expr {
  const extracts = isOp(expr, 'dot', 'subscript') || (expr.kind === 'call' && expr.name === 'struct_extract');
  const [parent, key] = expr.args;
  const name = extracts && key?.kind === 'literal' ? stringOf(key) : undefined;
  if (name === undefined || !parent) return expr;
  if (isOp(parent, 'either'))
    return { ...parent, args: parent.args.map((branch) => member({ ...expr, args: [branch, key as Expr] })) };
  const list = listBehind(parent);
  const members = list && membersOf(list, name);
  if (members) return op('unnested', members);
  if (parent.kind !== 'field') return expr;
  const found = parent.type.members?.find((column) => foldName(column.name) === foldName(name));
  return found ? { ...parent, path: [...parent.path, found.name], type: found.type } : expr;
}

/** Applies `t(a, b)`. Names are by position, so nothing is known from a gap on. */
export function renamed(outputs: readonly Output[], names: readonly string[]): readonly Output[] {
  if (names.length === 0) return outputs;
  const gap = outputs.findIndex((output) => output.gap);
  const isCut = gap >= 0 && gap < names.length;
  const rest = isCut ? [GAP] : outputs.slice(names.length);
  const isKnown = (index: number): boolean => !isCut || index < gap;
  return [
    ...names.map((name, index) => ({
      name: foldName(name),
      spelled: name,
      expr: (isKnown(index) && outputs[index]?.expr) || UNKNOWN,
    })),
    ...rest,
  ];
}

/** A scope in which every name may mean anything. */
export const UNKNOWN_SCOPE: Scope = { tables: [{ alias: '?', outputs: [GAP] }], using: new Map() };
