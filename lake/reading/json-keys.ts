import { foldName, quoteText } from '../../base/quote.ts';
import type { Column, DataType } from '../../sql/ast.ts';
import { type ColumnText, columnsOf } from '../../sql/data-type.ts';
import { EACH } from '../../sql/element-fields.ts';
import type { ReaderOptions } from './reading.ts';

// How the columns that DuckDB detects in JSON relate to the keys in the files.

/** If the lines are not all objects, or have too many different keys, DuckDB gives each whole, in a column `json`. */
export function areRecords(columns: readonly ColumnText[]): boolean {
  return columns.length > 1 || columns[0]?.[0] !== 'json';
}

/**
 * Whether a column of this name is named after its key. DuckDB renames a key that differs from an earlier one only in
 * case, and an empty one: `{"a": 1, "A": 2, "": 3}` may give `a`, `A_1` and `C2`.
 */
export function isNamedByKey(columns: readonly ColumnText[], name: string): boolean {
  const [, stem] = /^(.*)_\d+$/s.exec(name) ?? [];
  const hasTwin = stem !== undefined && columns.some(([other]) => other !== stem && foldName(other) === foldName(stem));
  return areRecords(columns) && !hasTwin && !/^C\d+$/.test(name);
}

/** Whether declaring these columns reads the keys that they were detected from. */
export function areNamedByKeys(columns: readonly ColumnText[]): boolean {
  return columns.every(([name, type]) => isNamedByKey(columns, name) && !/[( ]"" |GEOMETRY|\0/.test(type));
}

/** The options that declare these columns. */
export function declaring(columns: readonly ColumnText[]): ReaderOptions {
  const declared = `{${columns.map(([name, type]) => `${quoteText(name)}: ${quoteText(type)}`).join(', ')}}`;
  return { columns: declared, ...(columns.length === 1 ? { records: "'true'" } : {}) };
}

const parsed = new WeakMap<readonly ColumnText[], readonly Column[]>();

export function treeOf(columns: readonly ColumnText[]): readonly Column[] {
  const tree = parsed.get(columns) ?? columnsOf(columns);
  parsed.set(columns, tree);
  return tree;
}

/** SQL ignores the case of a name, but the reader minds that of a key. So `ID` is another field than `id`. */
export function hasKeys(columns: readonly ColumnText[], path: readonly string[]): boolean {
  let type: DataType | undefined = { sql: '', members: treeOf(columns) };
  for (const key of path) type = key === EACH ? type?.element : type?.members?.find(({ name }) => name === key)?.type;
  return type !== undefined;
}
