import type { Reader } from '../../sql/reader.ts';

/** What the `key=value` folders of a listing mean to a reader. */
export interface Partitioning {
  /** Whether DuckDB makes columns of them. It decides that from every path, so a shorter list must be told. */
  readonly enabled: boolean;
  /** For each key, the positions of the files with each value, as spelled in the path. */
  readonly keys: ReadonlyMap<string, ReadonlyMap<string, readonly number[]>>;
  /** Files that between them show every value, from which DuckDB detects the same types as from all. */
  readonly representatives: readonly number[];
}

/** DuckDB ends a partition's folder at either slash, on every system. */
const SEPARATOR = /[/\\]/;

function partitionsOf(path: string): Map<string, string> {
  const found = new Map<string, string>();
  for (const folder of path.split(SEPARATOR).slice(0, -1)) {
    const [, key, value] = /^([^=?\n]+)=([^=?\n]*)$/.exec(folder) ?? [];
    if (key !== undefined && value !== undefined && !found.has(key)) found.set(key, value);
  }
  return found;
}

/** Nothing if no folder has an `=` in its name, or if the reader turns partitions off. */
export function partitioningOf(paths: readonly string[], { layout }: Reader): Partitioning | undefined {
  if (layout.hive_partitioning === 'false' || !paths.some((path) => /=.*[/\\]/s.test(path))) return undefined;
  const keys = new Map([...partitionsOf(paths[0] ?? '').keys()].map((key) => [key, new Map<string, number[]>()]));
  const representatives = new Set<number>();
  for (const [position, path] of paths.entries()) {
    const partitions = partitionsOf(path);
    const isRegular = partitions.size === keys.size && [...partitions.keys()].every((key) => keys.has(key));
    if (!isRegular) return { enabled: false, keys: new Map(), representatives: [] };
    for (const [key, value] of partitions) {
      const values = keys.get(key);
      if (values?.get(value)?.push(position)) continue;
      values?.set(value, [position]);
      representatives.add(position);
    }
  }
  return { enabled: keys.size > 0, keys, representatives: [...representatives] };
}
