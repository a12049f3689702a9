import { at } from '../../base/errors.ts';
import { foldName, quoteText } from '../../base/quote.ts';
import type { Column } from '../../sql/ast.ts';
import type { IdSpan } from './id-spans.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { isDoubtfulValue } from './partitions.ts';

/** Rows of one segment that follow each other in the scan too, and that are in the same partition. */
export interface Span extends IdSpan {
  /** What must be added to an id to give the row's place among the rows of its stretch. */
  readonly shift: number;
  /** SQL for the value of each partition column. */
  readonly values: readonly string[];
}

/** A part of a scan: some data files, or by group the rows that an index gives. */
export type Stretch = { readonly positions: number[] } | { readonly spans: Map<number, Span[]> };

export interface Arranging {
  /** The groups whose rows come from an index. */
  readonly groups: ReadonlySet<number>;
  /** The partition columns that the scan needs. */
  readonly partitions: readonly Column[];
  /** Otherwise there is at most one stretch of each sort. */
  readonly isOrdered: boolean;
  /** Whether a file that must be read may hold a match. All may, if this is absent. */
  readonly isWanted?: ((position: number) => boolean) | undefined;
}

/** Divides a scan between indexes and data files. Each group's spans are in the order of their ids. */
export function arrange(lake: IndexedLake, { groups, partitions, isOrdered, isWanted }: Arranging): Stretch[] {
  const columns = partitions.map((column) => valuesOf(column, lake));
  const stretches: Stretch[] = [];
  const stretchFor = (isIndexed: boolean): Stretch => {
    const found = (isOrdered ? stretches.slice(-1) : stretches).find((stretch) => 'spans' in stretch === isIndexed);
    return found ?? at(stretches, stretches.push(isIndexed ? { spans: new Map() } : { positions: [] }) - 1);
  };
  const { groupOf, fileOf } = lake;
  let next = 0;
  // This runs again whenever the lake gains a file, so neighbours are taken together in a loop that allocates nothing.
  for (let position = 0, end = 1; position < groupOf.length; position = end++) {
    const [number, file] = [groupOf[position] as number, fileOf[position] as number];
    const { positions, rowStarts } = at(lake.groups, number);
    const values = columns.map((column) => column[position] ?? '');
    // An index has each row once, so a file that is listed twice is read.
    const isIndexed = groups.has(number) && positions[file]?.length === 1 && !values.includes('');
    if (!isIndexed && isWanted?.(position) === false) continue;
    const stretch = stretchFor(isIndexed);
    if ('positions' in stretch) {
      stretch.positions.push(position);
      continue;
    }
    const isAlike = (column: readonly (string | undefined)[]): boolean => column[end] === column[position];
    const follows = (other: number): boolean => fileOf[end] === other && positions[other]?.length === 1;
    while (groupOf[end] === number && follows(file + end - position) && columns.every(isAlike)) end++;
    const [start, stop] = [at(rowStarts, file), at(rowStarts, file + end - position)];
    const spans = stretch.spans.get(number) ?? [];
    stretch.spans.set(number, spans);
    if (stop > start) spans.push({ start, stop, shift: isOrdered ? next - start : 0, values });
    next += stop - start;
  }
  for (const stretch of stretches)
    if ('spans' in stretch) for (const [number, spans] of stretch.spans) stretch.spans.set(number, joined(spans));
  return stretches;
}

function joined(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const span of spans.sort((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    const follows =
      last?.stop === span.start &&
      last.shift === span.shift &&
      last.values.every((sql, place) => sql === span.values[place]);
    if (follows) result[result.length - 1] = { ...last, stop: span.stop };
    else result.push(span);
  }
  return result;
}

/** By position, SQL for a partition's value. There is none where only DuckDB can tell what the path means. */
function valuesOf({ name, type }: Column, { partitioning }: IndexedLake): (string | undefined)[] {
  const [, spellings] = [...(partitioning?.keys ?? [])].find(([key]) => foldName(key) === foldName(name)) ?? [];
  const values: (string | undefined)[] = [];
  for (const [spelling, positions] of spellings ?? []) {
    const text = spelling.includes('%') ? `system.main.url_decode(${quoteText(spelling)})` : quoteText(spelling);
    const sql = isDoubtfulValue(spelling) ? undefined : `CAST(${text} AS ${type.sql})`;
    for (const position of positions) values[position] = sql;
  }
  return values;
}
