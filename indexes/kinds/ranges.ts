import { isBounded } from '../keys/key-set.ts';
import type { Kind } from './kind.ts';

export const RANGES_PER_FILE = 16;

/** E3's domain segmentation: each file's values as a few ranges, cut at the largest gaps between them. */
export const ranges: Kind = {
  entry: 'range',
  isOrdered: false,
  refuses: ({ stored }) => (stored === 'BIGINT' ? undefined : 'it takes numbers of up to 64 bits, dates and times'),
  keyCodec: (codec) => codec,
  stage: (stored) => stored,
  // A file's first value has no gap before it, and ranks first: it starts a range, as do those after the largest gaps.
  // Of equal gaps the earliest wins, so that every engine cuts alike.
  entries: (staged) => `
    SELECT start AS v, f AS r, coalesce(lead(before) OVER (PARTITION BY f ORDER BY start ASC), last) AS w FROM (
      SELECT f, last, unnest(starts, recursive := true) FROM (
        SELECT f, max(v) AS last, arg_max({start: v, before: before}, {gap: coalesce(CAST(v AS HUGEINT) - before, ${2n ** 65n}), earliness: xor(v, -1)}, ${RANGES_PER_FILE}) AS starts
        FROM (SELECT f, v, lag(v) OVER (PARTITION BY f ORDER BY v ASC) AS before FROM (SELECT DISTINCT f, v FROM ${staged} WHERE v IS NOT NULL))
        GROUP BY f))
    UNION ALL SELECT DISTINCT v, f, v FROM ${staged} WHERE v IS NULL`,
  probe: ({ keys }) => (isBounded(keys) || !keys.nulls ? { keys } : undefined),
};
