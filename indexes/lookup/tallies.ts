import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import type { Codec } from '../keys/codec.ts';
import type { Blob } from '../storage/format.ts';
import type { LookupContext } from './context.ts';
import { forEachRow, keyColumn, keyIn } from './first-entries.ts';
import type { Estimate } from './histogram.ts';
import type { Rooted } from './open-indexes.ts';
import { openParts } from './read.ts';
import type { FoundPart, Root } from './root.ts';

/** The number of entries with each key, as it is stored. */
export type Tally = Map<string | null, number>;

/** Tallies pay only where they are far shorter than the entries, and they are written into the statement. */
const MIN_ENTRIES_PER_KEY = 512;
const MAX_TALLIED_KEYS = 20_000;

/** By checksum, the tallies of the parts under one test on ids. They stay in memory for as long as their root does. */
const known = new WeakMap<Root, { readonly isLive: string | undefined; readonly parts: Map<string, Tally> }>();

function talliesOf({ root }: Rooted, isLive: string | undefined): Map<string, Tally> {
  const before = known.get(root);
  const now = before && before.isLive === isLive ? before : { isLive, parts: new Map() };
  known.set(root, now);
  return now.parts;
}

export function isWorthTallying({ entriesRead, entriesPerKey }: Estimate): boolean {
  return entriesPerKey >= MIN_ENTRIES_PER_KEY && entriesRead / entriesPerKey <= MAX_TALLIED_KEYS;
}

/** The share of these parts that would have to be read for a tally. */
export function untalliedShare(member: Rooted, parts: readonly Blob[], isLive: string | undefined): number {
  const tallies = talliesOf(member, isLive);
  return sum(parts, ({ checksum }) => Number(!tallies.has(checksum))) / Math.max(1, parts.length);
}

export interface Tallying {
  readonly codec: Codec;
  /** SQL for whether an entry's file is still in the lake, unless all are. */
  readonly isLive: string | undefined;
  /** Whether to count the parts of which nothing is known yet. Otherwise they are left as the `rest`. */
  readonly mayRead: boolean;
}

/** Counts the entries of some parts by key. The fences tell that of a part with one key. Nothing if a part is damaged. */
export async function tallyParts(
  member: Rooted,
  found: readonly FoundPart[],
  { codec, isLive, mayRead }: Tallying,
  context: LookupContext,
): Promise<{ tally: Tally; rest: Blob[] } | undefined> {
  const tallies = talliesOf(member, isLive);
  for (const { part, onlyKey } of isLive ? [] : found) {
    const only = tallies.has(part.checksum) ? undefined : onlyKey();
    if (only) tallies.set(part.checksum, new Map([[only.stored, only.entries]]));
  }
  const parts = found.map(({ part }) => part);
  const unknown = (): Blob[] => parts.filter(({ checksum }) => !tallies.has(checksum));
  const unread = mayRead ? unknown() : [];
  const [paths] = await openParts([member], () => unread, context);
  if (!paths) return undefined;
  if (paths.length > 0) {
    const counted = unread.map((): Tally => new Map());
    const sql = `SELECT part, ${keyColumn(codec)}, n FROM (
      SELECT file_index AS part, ${codec.stored === 'VARCHAR' ? 'v COLLATE "binary"' : 'v'} AS v, count(*) AS n
      FROM read_parquet(${pathList(paths)}, hive_partitioning = false) WHERE ${isLive ?? 'true'} GROUP BY 1, 2)`;
    await forEachRow(sql, [], context, (cell) => {
      const key = cell(1);
      at(counted, Number(cell(0))).set(key === null ? null : codec.storedOf(keyIn(key, codec)), Number(cell(2)));
      return true;
    });
    for (const [place, { checksum }] of unread.entries()) tallies.set(checksum, at(counted, place));
  }
  const tally: Tally = new Map();
  for (const { checksum } of parts)
    for (const [key, entries] of tallies.get(checksum) ?? []) tally.set(key, (tally.get(key) ?? 0) + entries);
  return { tally, rest: unknown() };
}
