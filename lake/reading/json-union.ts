import { at } from '../../base/errors.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import type { Column, DataType } from '../../sql/ast.ts';
import { numberOption, type Reader } from '../../sql/reader.ts';
import { TEMPORAL } from './facts.ts';
import { LIST, MAP_KEYS, OBJECT, type Place, type Profile, stepTo } from './json-profile.ts';

// What the profiles of some JSON files prove about reading them together.

/** A few files in which DuckDB detects the same columns as in a whole sample, provided that it makes no object a MAP. */
export interface StandIns {
  readonly positions: readonly number[];
  /** Equal for samples that give the same columns. */
  readonly summary: string;
}

/** DuckDB's default for `field_appearance_threshold`. */
const LEAST_APPEARANCE = 0.1;

/**
 * DuckDB merges what it finds in each place, and orders keys by their first appearance. So a file that has nothing new
 * in any place changes nothing. This gives nothing where the outcome may depend on more than that.
 */
export function standInsFor(profiles: readonly Profile[], reader: Reader): StandIns | undefined {
  const counts = new Map<Profile, number>();
  const kinds = new Map<string, Set<string>>();
  const positions: number[] = [];
  for (const [position, profile] of profiles.entries()) {
    counts.set(profile, (counts.get(profile) ?? 0) + 1);
    if (counts.get(profile) !== 1) continue;
    const fresh = profile.places.filter(([path, kind]) => !kinds.get(path)?.has(kind));
    for (const [path, kind] of fresh) kinds.set(path, (kinds.get(path) ?? new Set<string>()).add(kind));
    if (fresh.length > 0) positions.push(position);
  }
  const isRecords = String([...(kinds.get('') ?? [])]) === OBJECT;
  if (!isRecords || ![...kinds.values()].every(mergesInAnyOrder) || mayBeMap(counts, reader)) return undefined;
  return { positions, summary: JSON.stringify([...kinds].map(([path, some]) => [path, ...[...some].sort()])) };
}

/**
 * On DuckDB 1.5, a file with `"2024-01-01"` and then one with `"10:00:00"` give TIME on one thread, and VARCHAR on two.
 * Once any file has text that is neither, the result is VARCHAR.
 */
function mergesInAnyOrder(kinds: ReadonlySet<string>): boolean {
  const texts = [...kinds].filter((kind) => kind.endsWith('/VARCHAR'));
  if (QUIRKS.sharesJsonDateFormats && texts.some((kind) => TEMPORAL.test(kind))) return false;
  return ![...kinds].some((kind) => kind.startsWith('MAP(')) && (texts.length < 2 || kinds.has('VARCHAR/VARCHAR'));
}

/** DuckDB makes an object a MAP if it has very many different keys, or if an occurrence has few of them on average. */
function mayBeMap(counts: ReadonlyMap<Profile, number>, reader: Reader): boolean {
  const least = numberOption(reader, 'field_appearance_threshold') ?? LEAST_APPEARANCE;
  const most = numberOption(reader, 'map_inference_threshold') ?? MAP_KEYS;
  if (most === -1) return false;
  const objects = new Map<string, { keys: Set<string>; seen: (readonly [Place, number])[] }>();
  for (const [{ places }, files] of counts) {
    // A place follows its parent, and a parent's path starts its own.
    const parents: Place[] = [];
    for (const place of places) {
      const [path, kind] = place;
      while (parents.length > 0 && !isWithin(path, at(parents, parents.length - 1)[0])) parents.pop();
      const parent = parents.at(-1);
      if (parent?.[1] === OBJECT) objects.get(parent[0])?.keys.add(path);
      if (kind === OBJECT && !objects.has(path)) objects.set(path, { keys: new Set(), seen: [] });
      if (kind === OBJECT) objects.get(path)?.seen.push([place, files]);
      parents.push(place);
    }
  }
  return [...objects.values()].some(({ keys, seen }) => {
    // Each file weighs as little as it may if it is above the threshold, and as much as it may if it is below.
    let surplus = 0;
    for (const [[, , magnitude = 0, mean = 0], files] of seen) {
      const above = mean - least * keys.size;
      surplus += files * 2 ** (above < 0 ? magnitude + 1 : magnitude) * above;
    }
    return keys.size > 0 && !(keys.size < most && surplus > 1e-6);
  });
}

function isWithin(path: string, parent: string): boolean {
  return path.startsWith(`${parent}.`) || path.startsWith(`${parent}[`);
}

/** Whether a column of the lake has the same values in this file, whether it is detected or declared. */
export function readsAsDeclared(profile: Profile | undefined, { name, type }: Column, reader: Reader): boolean {
  if (!hasDates(type)) return true;
  // A value that does not fit the format which other files have fixed would be NULL in the whole, but not when declared.
  if (!profile || profile.odd.includes(name) || (QUIRKS.sharesJsonDateFormats && 'ignore_errors' in reader.decoding))
    return false;
  const kinds = new Map(profile.places.map(([path, kind]) => [path, kind]));
  const wasChecked = (own: DataType, path: string): boolean => {
    const kind = kinds.get(path);
    if (!hasDates(own)) return true;
    if (kind === undefined || kind.endsWith('/NULL')) return profile.isWhole;
    if (own.element) return kind === LIST && wasChecked(own.element, stepTo(path));
    if (!own.members) return kind.startsWith(`${own.sql}/`);
    return kind === OBJECT && own.members.every((member) => wasChecked(member.type, stepTo(path, member.name)));
  };
  return wasChecked(type, stepTo('', name));
}

export function hasDates({ sql, members, element }: DataType): boolean {
  if (element) return hasDates(element);
  return members ? members.some(({ type }) => hasDates(type)) : TEMPORAL.test(sql);
}
