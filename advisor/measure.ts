import type { DuckDBConnection } from '@duckdb/node-api';
import type { IndexKind } from '../base/status.ts';
import { type Bound, rowsOf } from '../duckdb/engine.ts';
import { occupiedBins } from '../estimators/bins.ts';
import { type ColumnProfile, profileColumn } from '../indexes/build/discover.ts';
import { takeSample } from '../indexes/build/profile.ts';
import { fieldTarget, type Target } from '../indexes/build/targets.ts';
import { codecFor } from '../indexes/keys/codec.ts';
import { KINDS } from '../indexes/kinds/index.ts';
import { raw, rewrite } from '../sql/expr.ts';
import { fingerprint, toSql } from '../sql/print.ts';
import type { Demand, LakeWorkload } from './workload.ts';

/** What one demand leaves, as shares of the lake's rows and files. */
export interface Selectivity {
  readonly column: string;
  readonly needs: Demand['needs'];
  readonly rows: number;
  readonly files: number;
}

export interface Candidate {
  readonly column: string;
  readonly kind: IndexKind;
  readonly bytes: number;
  /** The share of files that this kind keeps however selective the clause. */
  readonly floor: number;
}

export interface Measured {
  readonly rows: number;
  readonly candidates: readonly Candidate[];
  /** For each scan, by demand. */
  readonly selectivities: readonly (readonly Selectivity[])[];
}

/** The usual guess for a range whose ends are not known. */
const UNKNOWN_RANGE = 1 / 3;
const FIRST_ROWS = 10;
const HASH_BYTES_PER_ROW = 4.5;
const GRAM_BYTES_PER_ENTRY = 2.5;

/** Tries each demand, and builds each possible index, on a sample of the lake's files. */
export async function measure(connection: DuckDBConnection, { lake, scans }: LakeWorkload): Promise<Measured> {
  const fields = new Map(
    scans.flatMap(({ demands }) => demands.map(({ field }) => [fingerprint(field), field] as const)),
  );
  const targets = [...fields.values()].map(fieldTarget).filter(({ type }) => codecFor((type.element ?? type).sql));
  const files = lake.listing.files.length;
  const sample = await takeSample(connection, lake, targets);
  const rows = sample.rows / sample.share;
  const profiles = new Map<Target, ColumnProfile>();
  const candidates: Candidate[] = [];
  for (const target of targets) {
    const { column, type, id } = target;
    const codec = codecFor((type.element ?? type).sql);
    if (!codec) continue;
    const profile = await profileColumn(connection, sample, target, codec, files);
    profiles.set(target, profile);
    candidates.push(
      ...profile.options.map(({ kind, bytes, kept }) => ({ column, kind, bytes, floor: kind === 'ranges' ? kept : 0 })),
    );
    if (!KINDS.hash.refuses(codec))
      candidates.push({ column, kind: 'hash', bytes: HASH_BYTES_PER_ROW * rows, floor: 0 });
    const wantsGrams = scans.some(({ demands }) =>
      demands.some(({ field, needs }) => needs === 'substring' && fingerprint(field) === id),
    );
    if (wantsGrams && !KINDS.substring.refuses(codec)) {
      const { tune, entries, stage } = KINDS.substring;
      const ask = await sample.focus(target, codec);
      const tuning = (await tune?.(codec, ask)) ?? {};
      const [count = 0] = await ask(
        `SELECT count(*) FROM (${entries(`(SELECT f, r, ${stage('v', tuning)} AS v FROM sample)`, tuning)})`,
      );
      candidates.push({ column, kind: 'substring', bytes: (GRAM_BYTES_PER_ENTRY * count) / sample.share, floor: 0 });
    }
  }

  const [[sampled] = []] = await rowsOf(connection, 'SELECT count(*) FROM sampled');
  const selectivityOf = async ({ field, test, needs }: Demand): Promise<Selectivity[]> => {
    const number = targets.findIndex(({ id }) => id === fingerprint(field));
    const target = targets[number];
    if (!target) return [];
    const ofRows = (share: number): Selectivity[] => [
      { column: target.column, needs, rows: share, files: occupiedBins(share * rows, files) / files },
    ];
    const parameters: Bound[] = [];
    const where =
      test &&
      toSql(
        rewrite(test, (part) => (part.kind === 'field' ? raw(`v${number}`) : undefined)),
        parameters,
      );
    const [found] = where
      ? await rowsOf(connection, `SELECT count(*), count(DISTINCT f) FROM sampled WHERE ${where}`, parameters).catch(
          () => [],
        )
      : [];
    const [matches, inFiles] = [Number(found?.[0] ?? 0), Number(found?.[1] ?? 0)];
    if (inFiles > 1)
      return [{ column: target.column, needs, rows: matches / Number(sampled), files: inFiles / sample.files }];
    if (needs === 'first-rows') return ofRows(FIRST_ROWS / rows);
    if (needs !== 'equality') return ofRows(found ? Math.max(matches, 0.5) / Number(sampled) : UNKNOWN_RANGE);
    // A value that the sample hardly shows, or that the log does not, is taken to be a typical one.
    const { options = [], distinct = 1 } = profiles.get(target) ?? {};
    const kept = Math.min(...options.map((option) => option.kept), 1);
    return [{ column: target.column, needs, rows: Math.min(1 / Math.max(1, distinct), kept), files: kept }];
  };
  const selectivities: Selectivity[][] = [];
  for (const { demands } of scans) {
    const own: Selectivity[] = [];
    for (const demand of demands) own.push(...(await selectivityOf(demand)));
    selectivities.push(own);
  }
  return { rows, candidates, selectivities };
}
