import { HASH_CODEC, hashOf, hashSql } from '../keys/hashing.ts';
import { keySet } from '../keys/key-set.ts';
import { caselessForms, type Needle, type Needles } from '../keys/text.ts';
import { type Kind, type Probe, runsOf } from './kind.ts';

const SHORTEST = 3;
const LONGEST = 5;
/** A gram tells little if it is in more than this share of the files. */
const USEFUL_DENSITY = 0.5;
const GRAMS_PER_NEEDLE = 24;
/** A gram's key is its hash without this many bits. Close keys pack tightly, and grams that share one only add files. */
const DROPPED_BITS = 13;
const BYTES_PER_ENTRY = 2.5;

/**
 * `substring(v, i, 3)` takes time in proportion to `i`, and to all of `v` unless that is ASCII. So a value is first cut
 * into pieces of this many characters, and each piece is joined to the start of the next, for the grams that span both.
 */
const PIECE = 64;

function gramsSql(staged: string, length: number): string {
  const values = `SELECT DISTINCT v COLLATE "binary" AS v, f FROM ${staged}`;
  const cut = `SELECT regexp_extract_all(v, '(?s).{1,${PIECE}}') AS pieces, f FROM (${values})`;
  const pieces = `SELECT concat(piece, left(next, ${length - 1})) AS v, f FROM (
    SELECT unnest(pieces) AS piece, unnest(pieces[2:]) AS next, f FROM (${cut}))`;
  return `SELECT DISTINCT substring(v, i, ${length}) COLLATE "binary" AS v, f FROM (
    SELECT v, f, unnest(range(1, length(v) - ${length - 2})) AS i FROM (${pieces}))`;
}

/** One read for each of some grams of the needle. Where case is ignored, a gram may have several keys. */
function gramProbes({ text, ignoresCase }: Needle, length: number): Probe[] {
  const characters = [...text];
  const grams = [
    ...new Set(characters.slice(length - 1).map((_, start) => characters.slice(start, start + length).join(''))),
  ];
  const step = Math.ceil(grams.length / GRAMS_PER_NEEDLE);
  return grams
    .filter((_, index) => index % step === 0)
    .map((gram) => {
      const keys = (ignoresCase ? caselessForms([...gram]) : [gram]).map(
        (form) => hashOf(form) >> BigInt(DROPPED_BITS),
      );
      const points = keys.map((key) => ({ low: key, high: key }));
      return { keys: keySet(points, true) };
    });
}

/** Reads that a match must all pass. A needle that is too short to have a gram gives none, and so does its OR. */
function probesFor(needles: Needles, length: number): Probe[] {
  if ('text' in needles) return gramProbes(needles, length);
  if ('all' in needles) return needles.all.flatMap((part) => probesFor(part, length));
  const branches = needles.any.map((part) => probesFor(part, length));
  if (branches.length === 1) return branches.flat();
  return branches.every((probes) => probes.length > 0) ? [{ any: branches.map((all) => ({ all })) }] : [];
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
    const all = probesFor(await condition.needles(), gram);
    return all.length > 0 ? { all } : undefined;
  },
  spark: { refusal: 'a substring index folds case, which Spark does differently' },
  estimateBytes: async ({ countEntries }) => BYTES_PER_ENTRY * (await countEntries()),
};
