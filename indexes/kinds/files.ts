import { hash } from './hash.ts';
import { gainOf, type Kind, MAX_KEPT, runsOf, type Tuning } from './kind.ts';
import { rows } from './rows.ts';

const HASH_BYTES = 4;

function keyedLike({ hashed }: Tuning): Kind {
  return hashed ? hash : rows;
}

/** E3's inverted index: for each value, a compressed bitmap of the files that hold it. */
export const files: Kind = {
  entry: 'run',
  isOrdered: false,
  keepsValues: true,
  serves: ['equality', 'order'],
  tuningKeys: ['hashed'],
  refuses: () => undefined,
  /** Long keys that seldom repeat would be most of the index, so they are hashed. */
  async tune(codec, profile) {
    if (codec.stored !== 'VARCHAR' || !codec.hashable) return { hashed: 0 };
    const [distinct = 0, pairs = 0, length = 0] = await profile(
      'SELECT count(DISTINCT v), count(DISTINCT (v, f)), avg(strlen(v)) FROM sample',
    );
    return { hashed: Number(distinct > 1_000 && distinct > pairs / 2 && length > 2 * HASH_BYTES) };
  },
  scale: (tuning, lakeRows) => keyedLike(tuning).scale?.(tuning, lakeRows) ?? tuning,
  keyCodec: (codec, tuning) => keyedLike(tuning).keyCodec(codec, tuning),
  stage: (stored, tuning) => keyedLike(tuning).stage(stored, tuning),
  // Hashes seldom repeat in neighbouring files, so finding runs would cost a sort and save nothing.
  entries: (staged, { hashed }) =>
    hashed ? `SELECT DISTINCT v, f AS r, 1 AS w FROM ${staged}` : runsOf(`SELECT v, f FROM ${staged}`),
  probe: (condition, codec, tuning) => keyedLike(tuning).probe(condition, codec, tuning),
  spark: {
    stagesHashes: ({ hashed }) => Boolean(hashed),
    entries(staged, { hashed }) {
      const pairs = `(SELECT DISTINCT v, f FROM ${staged})`;
      if (hashed) return `SELECT v, f AS r, 1 AS w FROM ${pairs}`;
      return `SELECT v, min(f) AS r, CAST(count(*) AS INTEGER) AS w FROM (
        SELECT v, f, f - row_number() OVER (PARTITION BY v ORDER BY f) AS run FROM ${pairs}) GROUP BY v, run`;
    },
  },
  discovery: {
    tier: 1,
    forSplits: ({ hashed }) => (hashed ? 'hash' : 'rows'),
    growsWithIds: ({ hashed }) => !hashed,
    bid: (kept, column) =>
      kept <= MAX_KEPT ? { gain: gainOf(kept, column), why: (keeps) => `it is scattered, but ${keeps}` } : undefined,
  },
};
