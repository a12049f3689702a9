import type { Codec } from '../keys/codec.ts';
import type { Profile } from '../kinds/kind.ts';
import type { Target } from './targets.ts';

// Nothing in a lake says what will be asked of it. But people look up things that identify someone or something, and
// hardly ever an exact amount or a whole sentence. These weights are judgements of that. They decide only which indexes
// get a scarce budget, and only their proportions matter.

/** How likely people are to filter on a column. */
export interface Interest {
  /** About 1 for a key, and 0 for a column that an index on whole values would not serve. */
  readonly weight: number;
  /** What the values seem to be, in the plural. */
  readonly sort: string;
}

/** Below this weight, an index is built if there is room, but is not missed if there is none. */
export const WANTED = 0.3;

/** The greatest weight. All rows about one person are asked for by support, by audits, and for erasure. */
const PERSONAL = 4;

const FREE_TEXT: Interest = { weight: 0, sort: 'free text' };
const AMOUNTS: Interest = { weight: 0.05, sort: 'amounts' };
const TIMES: Interest = { weight: 0.1, sort: 'times' };
const IDENTIFIERS: Interest = { weight: 0.8, sort: 'identifiers' };
const OTHER: Interest = { weight: 0.15, sort: 'values of no known shape' };

/** A column of text has the first shape that most of its different values match in full. */
const TEXT_SHAPES: readonly (readonly [pattern: string, interest: Interest])[] = [
  [String.raw`[^@\s]+@[^@\s]+\.[^@\s]+`, { weight: PERSONAL, sort: 'e-mail addresses' }],
  [String.raw`\d{4}-\d\d-\d\d([T ].*)?|\d\d:\d\d:\d\d(\.\d+)?`, TIMES],
  [
    String.raw`(\d{1,3}\.){3}\d{1,3}(:\d+)?|[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,7}`,
    { weight: PERSONAL, sort: 'network addresses' },
  ],
  [String.raw`-?\d+\.\d+`, AMOUNTS],
  [String.raw`\+?\(?\d[\d ().-]{6,32}`, IDENTIFIERS],
  [String.raw`(\w+:/)?/\S*`, { weight: 0.25, sort: 'paths' }],
  [String.raw`[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,48}`, IDENTIFIERS],
  ['[!-~]{1,128}', { weight: 0.4, sort: 'long tokens' }],
  [String.raw`\S{1,16}( \S{1,16}){0,2}`, { weight: 0.25, sort: 'names' }],
  [String.raw`(?s).*\s.*|.{16,}`, FREE_TEXT],
];
const MOST = 0.8;
const JUDGED_VALUES = 1_000;

const PERSON_WORD = /^((user|customer|cust|account|client|tenant)(id|key|name)?|e?mail|phone|ip)$/;
const KEY_WORD =
  /^(\w*key|(order|session|trace|request|uu|gu)?ids?|session|trace|sku|code|serial|host(name)?|device|ref|number|no)$/;
const MEASURE_WORD =
  /^(\w*price|amount|cost|total|balance|cents|count|quantity|qty|size|bytes|length|duration|latency|elapsed|[mun]s|sec(ond)?s|weight|score)$/;
const TEXT_WORD = /^(notes?|comments?|message|msg|description|text|body|payload|checksum|signature|salt|nonce)$/;

/** The profile must show the target's values. An index of ranges is what makes times worth having. */
export async function interestIn(
  target: Target,
  codec: Codec,
  profile: Profile,
  isClustered: boolean,
): Promise<Interest> {
  if (/^(DATE|TIME)/.test(codec.type)) return isClustered ? { ...TIMES, weight: 2 } : TIMES;
  const words = wordsOf(target);
  // In `user_count` and `customer_note`, the last word says what the value is.
  const isNamedOtherwise = MEASURE_WORD.test(words.at(-1) ?? '') || TEXT_WORD.test(words.at(-1) ?? '');
  const has = (pattern: RegExp): boolean => words.some((word) => pattern.test(word));
  const byName = isNamedOtherwise ? 0.2 : has(PERSON_WORD) ? PERSONAL : has(KEY_WORD) ? 1.5 : 1;
  const { weight, sort } = await byShape(codec, profile, byName > 1);
  // A name cannot make a key of what the values show to be none, such as a `user_agent` or a `customer_rating`.
  if (weight < WANTED) return { weight: weight * Math.min(1.5, byName), sort };
  // A value that recurs stands for someone or something, about which all rows are asked for.
  const [repeats = 1] = await profile('SELECT count(v) / count(DISTINCT v) FROM sample');
  return { weight: Math.min(PERSONAL, weight * byName) * (repeats > 1.05 ? 1.25 : 1), sort };
}

function wordsOf({ fields }: Target): string[] {
  const name = fields[0]?.path.join(' ') ?? '';
  return (
    name
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .toLowerCase()
      .match(/[a-z]+/g) ?? []
  );
}

async function byShape(
  { type, family, stored, unit }: Codec,
  profile: Profile,
  isNamedAsKey: boolean,
): Promise<Interest> {
  const values = `(SELECT v FROM (SELECT DISTINCT v FROM sample WHERE v IS NOT NULL) ORDER BY hash(v) ASC LIMIT ${JUDGED_VALUES})`;
  if (family === 'float' || (family === 'exact' && unit > 1n)) return AMOUNTS;
  if (type === 'UUID' || (family === 'exact' && stored !== 'BIGINT')) return IDENTIFIERS;
  if (family === 'exact') {
    const [low = 0, middle = 0, high = 0] = await profile(
      `SELECT min(v), quantile_disc(v, 0.5), quantile_disc(v, 0.99) FROM ${values}`,
    );
    // Identifiers are handed out evenly over a wide range. Measures are small, or thin out towards the top.
    const isSpreadEvenly = high >= 10_000 && middle - low >= (high - low) / 3;
    return isSpreadEvenly || isNamedAsKey ? { weight: 0.5, sort: 'identifying numbers' } : AMOUNTS;
  }
  if (type !== 'VARCHAR') return OTHER;
  const matches = TEXT_SHAPES.map(([pattern]) => `avg(CAST(regexp_full_match(v, '${pattern}') AS INTEGER))`);
  const shares = await profile(`SELECT ${matches.join(', ')} FROM ${values}`);
  return TEXT_SHAPES[shares.findIndex((share) => share >= MOST)]?.[1] ?? OTHER;
}
