import { ascending } from '../../base/collections.ts';
import { foldName, pathList, quoteText } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { optionItems, type Reader, readerSql } from '../../sql/reader.ts';
import { type Partitioning, partitioningOf } from './hive.ts';
import type { ReaderOptions, Reading } from './reading.ts';
import { unlessUnexamined } from './scans.ts';

/** The columns that a scan has beyond the files' own: partitions, `filename` and `file_row_number`. */
export interface Layout {
  /** All that `*` gives. */
  readonly columns: readonly ColumnText[];
  /** Folded names of the columns that come from paths or positions. */
  readonly derived: ReadonlySet<string>;
  readonly partitioning: Partitioning | undefined;
  /** DuckDB decides from every path whether there are partitions, and of which types. These tell a shorter list. */
  readonly options: ReaderOptions;
  /** Where the user's own options leave no room for that, the files that show every value of every partition. */
  readonly witnesses: readonly number[];
}

export interface LayoutContext {
  readonly paths: readonly string[];
  readonly reader: Reader;
  readonly reading: Reading;
  /** Asks DuckDB for the columns of a scan of the files at these positions, named as the user's glob names them. */
  describeScan(positions: readonly number[], scan: (paths: string[]) => string): Promise<ColumnText[]>;
  describe(positions: readonly number[], options: ReaderOptions): Promise<ColumnText[]>;
}

export async function layoutOf(context: LayoutContext): Promise<Layout> {
  const { paths, reader, reading } = context;
  const { union_by_name: _, ...given } = reader.layout;
  const partitioning = partitioningOf(paths, reader);
  const isDetected = !('hive_partitioning' in given || 'hive_types' in given);
  if (partitioning && !isDetected && !partitioning.enabled)
    throw new Refusal('unsupported-source', 'the partition folders are irregular');
  const options = partitioning && isDetected ? { hive_partitioning: String(partitioning.enabled) } : undefined;
  const keys = [...(partitioning?.keys.keys() ?? [])];
  const derived = new Set(keys.map(foldName));
  const plain = { columns: reading.columns, derived, partitioning, options: options ?? {}, witnesses: [] };
  if (keys.length === 0 && !('filename' in given || 'file_row_number' in given)) return plain;

  const witnesses = ascending([0, ...(partitioning?.representatives ?? [])]);
  const trial = { ...given, ...options, ...reading.sketch };
  const [laidOut, own] = await Promise.all([
    context.describeScan(witnesses, (some) => readerSql(reader, pathList(some), trial)),
    'columns' in { ...reader.decoding, ...reading.sketch } ? reading.columns : context.describe([0], reading.sketch),
  ]);
  for (const [name] of laidOut) if (!own.some(([other]) => other === name)) derived.add(foldName(name));
  const added = new Map(
    laidOut.filter(([name]) => derived.has(foldName(name))).map((column) => [foldName(column[0]), column]),
  );
  const layout = { ...plain, columns: withAdded(reading.columns, added) };

  if (keys.length === 0 || given.hive_types_autocast === 'false') return layout;
  if ('hive_types' in given) return { ...layout, witnesses };
  const types = keys.map((key) => `${quoteText(key)}: ${quoteText(added.get(foldName(key))?.[1] ?? 'VARCHAR')}`);
  return { ...layout, options: { ...options, hive_types: `{${types.join(', ')}}` } };
}

/** A column from the path takes the place of a file's own column of that name. The others come last. */
function withAdded(own: readonly ColumnText[], added: ReadonlyMap<string, ColumnText>): ColumnText[] {
  const names = new Set(own.map(([name]) => foldName(name)));
  return [
    ...own.map(([name, type]): ColumnText => [name, added.get(foldName(name))?.[1] ?? type]),
    ...[...added].filter(([name]) => !names.has(name)).map(([, column]) => column),
  ];
}

/** The reader without its columns from paths. A file's resolved path may not name the partitions that the glob does. */
export function withoutLayout(reader: Reader): Reader {
  const { union_by_name: united } = reader.layout;
  return { ...reader, layout: { hive_partitioning: 'false', ...(united ? { union_by_name: united } : {}) } };
}

/**
 * `names` may go on past a CSV file's own columns, into those from its path. Without these, DuckDB refuses the surplus:
 * `FROM read_csv('day=1/two-columns.csv', names = ['a', 'b', 'day'], hive_partitioning = false)`.
 */
export async function withOwnNames(
  reader: Reader,
  paths: readonly string[],
  describe: LayoutContext['describe'],
): Promise<Reader> {
  const names = optionItems(reader, 'names', 'list_value');
  if (!names || reader.withoutPaths) return reader;
  const fromPaths = (partitioningOf(paths.slice(0, 1), reader)?.keys.size ?? 0) + Number('filename' in reader.layout);
  for (let surplus = 0; fromPaths > 0 && surplus <= Math.min(fromPaths, names.length - 1); surplus++) {
    const own = {
      names: `list_value(${names
        .slice(0, names.length - surplus)
        .map(({ sql }) => sql)
        .join(', ')})`,
    };
    if (await describe([0], own).catch(unlessUnexamined))
      return surplus > 0 ? { ...reader, withoutPaths: own } : reader;
  }
  return reader;
}
