import type { Reader } from '../../sql/reader.ts';

/** What the `key=value` folders of a listing mean to a reader. */
export interface Partitioning {
  /** Whether DuckDB makes columns of them. It decides that from every path, so a shorter list must be told. */
  readonly enabled: boolean;
  /** For each key, the positions of the files with each value, as spelled in the path. */
  readonly keys: ReadonlyMap<string, ReadonlyMap<string, readonly number[]>>;
  /** Files that between them show every sort of value, from which DuckDB detects the same types as from all. */
  readonly representatives: readonly number[];
}

/** DuckDB ends a partition's folder at either slash, on every system. */
const SEPARATOR = /[/\\]/;

function partitionsOf(folder: string): Map<string, string> {
  const found = new Map<string, string>();
  for (const name of folder.split(SEPARATOR)) {
    const [, key, value] = /^([^=?\n]+)=([^=?\n]*)$/.exec(name) ?? [];
    if (key !== undefined && value !== undefined && !found.has(key)) found.set(key, value);
  }
  return found;
}

/** The folders in a file's path from which DuckDB may take partitions, in their order. */
export function partitionFolders(path: string): string[] {
  return path
    .split(SEPARATOR)
    .slice(0, -1)
    .filter((name) => name.includes('='));
}

/**
 * Equal for values that DuckDB is sure to give one type, so that one of them can stand for all: whole numbers of one
 * length without a leading zero, and dates that exist. Any other value stands only for itself.
 */
function sortOf(value: string): string {
  if (/^[1-9]\d{0,17}$/.test(value)) return `number of ${value.length} digits`;
  const isDate = /^[12]\d{3}-\d\d-\d\d$/.test(value) && new Date(value).toJSON()?.startsWith(value);
  return isDate ? 'date' : `=${value}`;
}

/** The stretches of paths that are in one folder, which has its closing slash. A lake has far fewer than it has files. */
function stretchesOf(paths: readonly string[]): { folder: string; from: number; to: number }[] {
  const stretches: { folder: string; from: number; to: number }[] = [];
  for (let from = 0, to = 1; from < paths.length; from = to++) {
    const first = paths[from] as string;
    const folder = first.slice(0, Math.max(first.lastIndexOf('/'), first.lastIndexOf('\\')) + 1);
    const isBeside = (path: string): boolean =>
      path.slice(0, folder.length) === folder &&
      !path.includes('/', folder.length) &&
      !path.includes('\\', folder.length);
    while (to < paths.length && isBeside(paths[to] as string)) to++;
    stretches.push({ folder, from, to });
  }
  return stretches;
}

/** Nothing if no folder has an `=` in its name, or if the reader turns partitions off. */
export function partitioningOf(paths: readonly string[], { layout }: Reader): Partitioning | undefined {
  if (layout.hive_partitioning === 'false' || !paths.some((path) => path.includes('='))) return undefined;
  const stretches = stretchesOf(paths);
  if (!stretches.some(({ folder }) => folder.includes('='))) return undefined;
  const names = [...partitionsOf(stretches[0]?.folder ?? '').keys()];
  const keys = new Map(names.map((key) => [key, new Map<string, number[]>()]));
  const firstOfEachSort = new Map<string, number>();
  for (const { folder, from, to } of stretches) {
    const partitions = partitionsOf(folder);
    const isRegular = partitions.size === keys.size && [...partitions.keys()].every((key) => keys.has(key));
    if (!isRegular) return { enabled: false, keys: new Map(), representatives: [] };
    for (const [key, value] of partitions) {
      const values = keys.get(key);
      const positions = values?.get(value) ?? [];
      if (positions.length === 0) {
        values?.set(value, positions);
        const sort = `${key}=${sortOf(value)}`;
        if (!firstOfEachSort.has(sort)) firstOfEachSort.set(sort, from);
      }
      for (let position = from; position < to; position++) positions.push(position);
    }
  }
  return { enabled: keys.size > 0, keys, representatives: [...new Set(firstOfEachSort.values())] };
}
