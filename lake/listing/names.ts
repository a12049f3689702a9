import { firstWhere } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';

// DuckDB sorts names by their bytes in UTF-8. JavaScript's own order differs from that only at surrogates.

const SURROGATE = /[\ud800-\udfff]/;

export function compareBytes(a: string, b: string): number {
  if (SURROGATE.test(a) || SURROGATE.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : Number(a > b);
}

export function sortByBytes(names: readonly string[]): string[] {
  return names.some((name) => SURROGATE.test(name)) ? names.toSorted(compareBytes) : names.toSorted();
}

/** One step from a sorted list of names to a later one. A name that is both dropped and added may be another file now. */
export interface Edit {
  /** In the earlier list. */
  readonly place: number;
  readonly drops: boolean;
  readonly adds: string | undefined;
}

/** The steps that take the `touched` names out of a sorted list, and put in those of them that are `present`. */
export function editsOf(names: readonly string[], touched: readonly string[], present: ReadonlySet<string>): Edit[] {
  return sortByBytes(touched)
    .map((name): Edit => {
      const place = firstWhere(names.length, (index) => compareBytes(at(names, index), name) >= 0);
      return { place, drops: names[place] === name, adds: present.has(name) ? name : undefined };
    })
    .filter(({ drops, adds }) => drops || adds !== undefined);
}

/** Edits a list that has one item for each name. `added` has one for each name that the edits add. */
export function applyEdits<T>(items: readonly T[], edits: readonly Edit[], added: readonly T[]): readonly T[] {
  if (edits.length === 0) return items;
  const pieces: (readonly T[])[] = [];
  let [from, next] = [0, 0];
  for (const { place, drops, adds } of edits) {
    pieces.push(items.slice(from, place), adds === undefined ? [] : [at(added, next++)]);
    from = place + Number(drops);
  }
  return joined([...pieces, items.slice(from)]);
}

/** As `flat`, which takes ten times as long. */
export function joined<T>(lists: readonly (readonly T[])[]): readonly T[] {
  if (lists.length === 1) return at(lists, 0);
  const all = new Array<T>(lists.reduce((total, { length }) => total + length, 0));
  let next = 0;
  for (const list of lists) for (let index = 0; index < list.length; index++) all[next++] = list[index] as T;
  return all;
}
