import { HASH_CODEC, hashOf, hashSql } from '../keys/hashing.ts';
import { keySet } from '../keys/key-set.ts';
import { type Kind, type Probe, runsOf } from './kind.ts';

const SHORTEST = 3;
const LONGEST = 5;
/** A gram tells little if it is in more than this share of the files. */
const USEFUL_DENSITY = 0.5;
const GRAMS_PER_ATOM = 24;
/** A gram's key is its hash without this many bits. Close keys pack tightly, and grams that share one only add files. */
const DROPPED_BITS = 13;
const BYTES_PER_ENTRY = 2.5;

function gramsSql(staged: string, length: number): string {
  return `SELECT DISTINCT substring(v, i, ${length}) COLLATE "binary" AS v, f FROM (
    SELECT v, f, unnest(range(1, length(v) - ${length - 2})) AS i FROM (SELECT DISTINCT v COLLATE "binary" AS v, f FROM ${staged}))`;
}

function gramKeysOf(text: string, length: number): bigint[] {
  const characters = [...text];
  return characters
    .slice(length - 1)
    .map((_, start) => hashOf(characters.slice(start, start + length).join('')) >> BigInt(DROPPED_BITS));
}

/** For each n-gram of the text in lower case, the files that hold it. A match has all of its needle's grams. */
export const substring: Kind = {
  entry: 'run',
  isOrdered: false,
  serves: ['infix'],
  // While it is built, a value is held as all of its grams.
  weight: 48,
  tuningKeys: ['gram'],
  refuses: ({ type }) => (type === 'VARCHAR' ? undefined : 'it takes VARCHAR'),
  /** The shortest grams that tell files apart. Text with a small alphabet, such as hex, needs longer ones. */
  async tune(_, profile) {
    for (let gram = SHORTEST; gram < LONGEST; gram++) {
      const few = '(SELECT lower(v) AS v, f FROM sample WHERE f < 6)';
      const [files = 0, perGram = 0] = await profile(
        `SELECT count(DISTINCT f), count(DISTINCT (v, f)) / count(DISTINCT v) FROM (${gramsSql(few, gram)})`,
      );
      if (files < 4 || (perGram - 1) / (files - 1) < USEFUL_DENSITY) return { gram };
    }
    return { gram: LONGEST };
  },
  keyCodec: () => HASH_CODEC,
  stage: (stored) => `lower(${stored})`,
  entries: (staged, { gram = SHORTEST }) =>
    runsOf(`SELECT ${hashSql('v')} >> ${DROPPED_BITS} AS v, f FROM (${gramsSql(staged, gram)})`),
  async probe(condition, _, { gram = SHORTEST }) {
    const atomProbe = (fragments: string[]): Probe | undefined => {
      const grams = [...new Set(fragments.flatMap((text) => gramKeysOf(text, gram)))];
      const step = Math.ceil(grams.length / GRAMS_PER_ATOM);
      const spread = grams.filter((_, index) => index % step === 0);
      return grams.length > 0
        ? { all: spread.map((key) => ({ keys: keySet([{ low: key, high: key }], true) })) }
        : undefined;
    };
    // An atom that is too short to have a gram may match anywhere, and so may its clause.
    const clauses = (await condition.fragments())
      .map((atoms) => atoms.map(atomProbe))
      .filter((atoms) => !atoms.includes(undefined));
    return clauses.length > 0 ? { all: clauses.map((atoms) => ({ any: atoms as Probe[] })) } : undefined;
  },
  spark: { refusal: 'a substring index folds case, which Spark does differently' },
  estimateBytes: async ({ countEntries }) => BYTES_PER_ENTRY * (await countEntries()),
};
