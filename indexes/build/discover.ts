import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { foldName, quoteText } from '../../base/quote.ts';
import type { Choice, IndexKind } from '../../base/status.ts';
import { captureFile } from '../../lake/stores/scratch.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import { KINDS } from '../kinds/index.ts';
import type { Profile, Tuning } from '../kinds/kind.ts';
import type { Lake } from '../lookup/lake.ts';
import { type Sample, takeSample } from './profile.ts';
import { fieldTarget, leafFields, type Target } from './targets.ts';

/** What one kind of index on one column is expected to cost and to give. */
export interface Option {
  readonly kind: IndexKind;
  readonly tuning: Tuning;
  readonly bytes: number;
  /** The share of the files that a lookup of a typical value keeps. */
  readonly kept: number;
}

export interface ColumnProfile {
  readonly distinct: number;
  readonly options: readonly Option[];
}

/** Sizes come from a sample, so some of the budget is held back. */
const BUDGET_MARGIN = 0.9;
const DESCRIPTOR_BYTES_PER_FILE = 150;
const ROOT_BYTES = 2_000;
const MAX_KEPT = 0.5;
/** A column with fewer values than this narrows too little to be worth a row-level index. */
const MIN_DISTINCT = 20;

/** Builds each kind on a sample, and measures it. */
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
  for (const kind of ['ranges', 'files', 'rows'] as const) {
    const { refuses, tune, entries, stage } = KINDS[kind];
    if (refuses(codec) || distinct === 0) continue;
    const tuning = (await tune?.(codec, profile)) ?? {};
    await connection.run(
      `CREATE OR REPLACE TEMP TABLE trial AS FROM (${entries(`(SELECT f, r, ${stage('v', tuning)} AS v FROM sample)`, tuning)}) ORDER BY v ASC, r ASC`,
    );
    const format = 'FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0';
    const { length } = await captureFile(connection, (path) =>
      connection.run(`COPY trial TO ${quoteText(path)} (${format})`),
    );
    // Ids in a whole segment are wider than those in the sample, by up to a byte.
    const [count = 0] = await profile('SELECT count(*) FROM trial');
    const widening = kind === 'ranges' || tuning.hashed ? 0 : (count * Math.min(8, Math.log2(1 / sample.share))) / 16;
    const bytes =
      ROOT_BYTES +
      (length + widening) / sample.share +
      (kind === 'rows' ? Math.min(22_000, (1.4 * sample.rows) / sample.share) : 0);
    options.push({ kind, tuning, bytes, kept: share(kind === 'ranges' ? await inOtherRanges(profile) : others) });
  }
  return { distinct, options };
}

async function inOtherRanges(profile: Profile): Promise<number> {
  const [others = 0] = await profile(
    `SELECT avg(others) FROM (SELECT count(t.r) AS others
       FROM (SELECT f, r, v FROM sample WHERE v IS NOT NULL ORDER BY hash(r) ASC LIMIT 500) s LEFT JOIN trial t ON s.v BETWEEN t.v AND t.w AND t.r <> s.f
       GROUP BY s.r, s.v)`,
  );
  return others;
}

export interface Discovery {
  readonly chosen: { readonly target: Target; readonly option: Option }[];
  readonly choices: Choice[];
}

/**
 * Chooses a kind or none for each field within a budget in bytes. Ranges come first where they do as well as anything,
 * being nearly free; then file-level indexes, the most selective first; then row-level ones for conjunctions.
 */
export async function discover(
  connection: DuckDBConnection,
  lake: Lake,
  budget: number,
  onStep: (share: number) => void,
): Promise<Discovery> {
  const all = leafFields(lake.columns).map((field) => ({
    target: fieldTarget(field),
    codec: codecFor((field.type.element ?? field.type).sql),
  }));
  const whys = new Map<Target, string>();
  const eligible = all.flatMap(({ target, codec }) => {
    if (lake.derived.has(foldName(target.fields[0]?.path[0] ?? '')))
      whys.set(target, 'it comes from the path, and needs no index');
    else if (!codec) whys.set(target, `${target.type.sql} cannot be indexed`);
    else return [{ target, codec }];
    return [];
  });
  const files = lake.listing.files.length;
  const sample = await takeSample(
    connection,
    lake,
    eligible.map(({ target }) => target),
  );
  const wishes: { target: Target; option: Option; rank: number; why: string }[] = [];
  for (const [number, { target, codec }] of eligible.entries()) {
    onStep(number / eligible.length);
    const { distinct, options } = await profileColumn(connection, sample, target, codec, files);
    const [ranges, inverted, rows] = (['ranges', 'files', 'rows'] as const).map((kind) =>
      options.find((option) => option.kind === kind),
    );
    const keeps = ({ kept }: Option): string =>
      `a value is in about ${Math.max(1, Math.round(kept * files))} of ${files} files`;
    if (ranges && inverted && ranges.kept <= Math.min(MAX_KEPT, 2 * inverted.kept))
      wishes.push({ target, option: ranges, rank: ranges.kept, why: `it is clustered: ${keeps(ranges)}` });
    else if (inverted && inverted.kept <= MAX_KEPT)
      wishes.push({
        target,
        option: inverted,
        rank: 1 + inverted.kept,
        why: `it is scattered, but ${keeps(inverted)}`,
      });
    else if (rows && distinct >= MIN_DISTINCT)
      wishes.push({
        target,
        option: rows,
        rank: 2 + 1 / distinct,
        why: `${keeps(rows)}, but few rows: it narrows conjunctions`,
      });
    else whys.set(target, rows ? `it has few values, and ${keeps(rows)}` : 'it has no values');
  }

  const chosen: Discovery['chosen'] = [];
  for (const { target, option, why } of wishes.sort((a, b) => a.rank - b.rank)) {
    const fits =
      files * DESCRIPTOR_BYTES_PER_FILE + sum(chosen, (choice) => choice.option.bytes) + option.bytes <=
      BUDGET_MARGIN * budget;
    const size = `about ${Math.ceil(option.bytes / 1024).toLocaleString('en')} KB`;
    if (fits) chosen.push({ target, option });
    whys.set(target, fits ? `${why} (${size})` : `a ${option.kind} index would take ${size}, which is over the budget`);
  }
  const choices = all.map(({ target }): Choice => {
    const kind = chosen.find((choice) => choice.target === target)?.option.kind;
    return { column: target.column, ...(kind ? { kind } : {}), why: whys.get(target) ?? '' };
  });
  return { chosen, choices };
}
