import type { DuckDBConnection } from '@duckdb/node-api';
import { quoteText } from '../../base/quote.ts';
import { captureFile } from '../../lake/stores/scratch.ts';
import type { Codec } from '../keys/codec.ts';
import type { IndexKind } from '../kinds/index.ts';
import { KIND_NAMES, KINDS } from '../kinds/index.ts';
import type { ColumnFacts, DiscoveryRule, Kind, Profile, Tuning } from '../kinds/kind.ts';
import { parquetOptions } from './part-layout.ts';
import type { Sample } from './profile.ts';
import { bucketSize, MAX_FENCE_LENGTH } from './summary.ts';
import type { Target } from './targets.ts';

/** What one kind of index on one column is expected to cost and to give. */
export interface Option {
  readonly kind: IndexKind;
  readonly rule: DiscoveryRule;
  readonly tuning: Tuning;
  readonly bytes: number;
  /** The share of the files that a lookup of a typical value keeps. */
  readonly kept: number;
}

export interface ColumnProfile extends ColumnFacts {
  /** One for each kind that discovery may choose for the column, the lowest tier first. */
  readonly options: readonly Option[];
  /** It shows the column until the sample is focused on another. */
  readonly profile: Profile;
}

/** What a root takes without its buckets, and what each of those takes without its two fences. */
const ROOT_BYTES = 1_000;
const BUCKET_BYTES = 24;
/** The root of an index of rows also holds the keys of some sampled rows, for estimates. */
const ROW_SAMPLE_BYTES_PER_ROW = 1.4;
const MAX_ROW_SAMPLE_BYTES = 22_000;

const DISCOVERABLE = KIND_NAMES.flatMap((kind) => {
  const rule = KINDS[kind].discovery;
  return rule ? [{ kind, rule }] : [];
}).sort((a, b) => a.rule.tier - b.rule.tier);

/** The query for a kind's entries over the column that the sample shows. */
export function sampleEntries({ entries, stage }: Kind, tuning: Tuning): string {
  return entries(`(SELECT f, r, ${stage('v', tuning)} AS v FROM sample)`, tuning);
}

/** Builds each kind that discovery may choose on a sample, and measures it. */
export async function profileColumn(
  connection: DuckDBConnection,
  sample: Sample,
  target: Target,
  codec: Codec,
  lakeFiles: number,
): Promise<ColumnProfile> {
  const profile = await sample.focus(target, codec);
  const [distinct = 0, others = 0] = await profile(
    'SELECT count(*), sum(files * (files - 1)) / sum(files) FROM (SELECT count(DISTINCT f) AS files FROM sample WHERE v IS NOT NULL GROUP BY v)',
  );
  // A value is in its own file, and in each other one about as often as in the other sampled files.
  const share = (inOthers: number): number =>
    Math.min(1, 1 / lakeFiles + ((1 - 1 / lakeFiles) * inOthers) / Math.max(1, sample.files - 1));
  const options: Option[] = [];
  for (const { kind, rule } of DISCOVERABLE) {
    if (KINDS[kind].refuses(codec) || distinct === 0) continue;
    const tuning = (await KINDS[kind].tune?.(codec, profile)) ?? {};
    await connection.run(
      `CREATE OR REPLACE TEMP TABLE trial AS FROM (${sampleEntries(KINDS[kind], tuning)}) ORDER BY v ASC, r ASC`,
    );
    const bytes = await bytesOfTrial(connection, sample, profile, KINDS[kind], codec, tuning);
    options.push({ kind, rule, tuning, bytes, kept: share((await rule.otherFilesKept?.(profile)) ?? others) });
  }
  const offered = sample.areSplits
    ? await Promise.all(options.map((option) => forSplits(option, options, sample)))
    : options;
  return { lakeFiles, distinct, spread: share(others), options: offered, profile };
}

/** An index of files cannot skip a split, so its bid is made for one that knows rows. */
async function forSplits(option: Option, all: readonly Option[], { rows, share }: Sample): Promise<Option> {
  const kind = KIND_NAMES.find((name) => name === option.rule.forSplits?.(option.tuning));
  if (!kind) return option;
  const lakeRows = rows / share;
  const estimated = await KINDS[kind].estimateBytes?.({ lakeRows, countEntries: async () => lakeRows });
  return {
    ...option,
    kind,
    tuning: {},
    bytes: estimated ?? all.find((other) => other.kind === kind)?.bytes ?? Infinity,
  };
}

/** Stores the entries in the table `trial` as a part would, and scales their size up to the whole lake. */
async function bytesOfTrial(
  connection: DuckDBConnection,
  sample: Sample,
  profile: Profile,
  { entry, discovery, keyCodec }: Kind,
  codec: Codec,
  tuning: Tuning,
): Promise<number> {
  const keys = keyCodec(codec, tuning);
  const sizeOf = async (query: string): Promise<number> => {
    const copy = (path: string): string => `COPY (${query}) TO ${quoteText(path)} (${parquetOptions(keys)})`;
    return (await captureFile(connection, (path) => connection.run(copy(path)))).length;
  };
  const length = await sizeOf('FROM trial');
  // A text that recurs is stored about once, however many entries it has, so texts grow only as their number does.
  const texts = keys.stored === 'VARCHAR' ? await sizeOf('SELECT DISTINCT v FROM trial ORDER BY v ASC') : 0;
  const textGrowth = texts > 0 ? await growthOfKeys(sample, profile) : 0;
  const [count = 0, keyLength = 0] = await profile('SELECT count(*), avg(length(CAST(v AS VARCHAR))) FROM trial');
  const entries = count / sample.share;
  const root =
    ROOT_BYTES + (entries / bucketSize(entries)) * (BUCKET_BYTES + 2 * Math.min(MAX_FENCE_LENGTH, keyLength));
  // Ids in a whole segment are wider than those in the sample, by up to a byte.
  const widening = discovery?.growsWithIds(tuning) ? (count * Math.min(8, Math.log2(1 / sample.share))) / 16 : 0;
  const rowSample = Math.min(MAX_ROW_SAMPLE_BYTES, (ROW_SAMPLE_BYTES_PER_ROW * sample.rows) / sample.share);
  return (
    root +
    texts * textGrowth +
    (Math.max(0, length - texts) + widening) / sample.share +
    (entry === 'row' ? rowSample : 0)
  );
}

/**
 * How many times as many different values the lake has as the sample. Their number is taken to go on growing as it does
 * from half of the sampled rows to all, which errs on the large side.
 */
async function growthOfKeys({ share }: Sample, profile: Profile): Promise<number> {
  const [all = 0, half = 0] = await profile(
    'SELECT count(DISTINCT v), count(DISTINCT v) FILTER (hash(r) % 2 = 0) FROM sample',
  );
  return (1 / share) ** (half > 0 ? Math.min(1, Math.log2(all / half)) : 1);
}
