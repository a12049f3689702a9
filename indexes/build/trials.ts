import type { DuckDBConnection } from '@duckdb/node-api';
import { quoteText } from '../../base/quote.ts';
import { captureFile } from '../../lake/stores/scratch.ts';
import type { Codec } from '../keys/codec.ts';
import type { IndexKind } from '../kinds/index.ts';
import { KIND_NAMES, KINDS } from '../kinds/index.ts';
import type { ColumnFacts, DiscoveryRule, Kind, Profile, Tuning } from '../kinds/kind.ts';
import type { Sample } from './profile.ts';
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

const ROOT_BYTES = 2_000;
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
    const bytes = await bytesOfTrial(connection, sample, profile, KINDS[kind], tuning);
    options.push({ kind, rule, tuning, bytes, kept: share((await rule.otherFilesKept?.(profile)) ?? others) });
  }
  return { distinct, spread: share(others), options, profile };
}

/** Compresses the entries in the table `trial`, and scales their size up to the whole lake. */
async function bytesOfTrial(
  connection: DuckDBConnection,
  sample: Sample,
  profile: Profile,
  { entry, discovery }: Kind,
  tuning: Tuning,
): Promise<number> {
  const format = 'FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0';
  const { length } = await captureFile(connection, (path) =>
    connection.run(`COPY trial TO ${quoteText(path)} (${format})`),
  );
  // Ids in a whole segment are wider than those in the sample, by up to a byte.
  const [count = 0] = await profile('SELECT count(*) FROM trial');
  const widening = discovery?.growsWithIds(tuning) ? (count * Math.min(8, Math.log2(1 / sample.share))) / 16 : 0;
  const rowSample = Math.min(MAX_ROW_SAMPLE_BYTES, (ROW_SAMPLE_BYTES_PER_ROW * sample.rows) / sample.share);
  return ROOT_BYTES + (length + widening) / sample.share + (entry === 'row' ? rowSample : 0);
}
