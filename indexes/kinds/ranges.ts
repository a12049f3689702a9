import { isBounded } from '../keys/key-set.ts';
import { gainOf, type Kind, MAX_KEPT } from './kind.ts';

const RANGES_PER_FILE = 16;

/** E3's domain segmentation: each file's values as a few ranges, cut at the largest gaps between them. */
export const ranges: Kind = {
  entry: 'range',
  isOrdered: false,
  keepsValues: true,
  serves: ['equality', 'order'],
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
  spark: {
    stagesHashes: () => false,
    entries(staged) {
      const pairs = `(SELECT DISTINCT v, f FROM ${staged})`;
      return `
        SELECT v, f AS r, coalesce(lead(previous) OVER (PARTITION BY f ORDER BY v), highest) AS w FROM (
          SELECT *, row_number() OVER (PARTITION BY f ORDER BY CAST(v AS DECIMAL(20, 0)) - previous DESC NULLS FIRST, v) AS place FROM (
            SELECT f, v, lag(v) OVER (PARTITION BY f ORDER BY v) AS previous, max(v) OVER (PARTITION BY f) AS highest
            FROM ${pairs} WHERE v IS NOT NULL))
        WHERE place <= ${RANGES_PER_FILE}
        UNION ALL SELECT v, f, v FROM ${pairs} WHERE v IS NULL`;
    },
  },
  // Ranges are nearly free, so they come first wherever they keep at most twice the files that hold the value.
  discovery: {
    tier: 0,
    forSplits: () => 'rows',
    growsWithIds: () => false,
    async otherFilesKept(profile) {
      const [others = 0] = await profile(
        `SELECT avg(others) FROM (SELECT count(t.r) AS others
           FROM (SELECT f, r, v FROM sample WHERE v IS NOT NULL ORDER BY hash(r) ASC LIMIT 500) s LEFT JOIN trial t ON s.v BETWEEN t.v AND t.w AND t.r <> s.f
           GROUP BY s.r, s.v)`,
      );
      return others;
    },
    bid: (kept, column) =>
      kept <= Math.min(MAX_KEPT, 2 * column.spread)
        ? { gain: gainOf(kept, column), why: (keeps) => `it is clustered: ${keeps}` }
        : undefined,
  },
};
