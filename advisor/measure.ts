import type { DuckDBConnection } from '@duckdb/node-api';
import { type Bound, rowsOf } from '../duckdb/engine.ts';
import { isStatementFailure } from '../duckdb/failures.ts';
import { occupiedBins } from '../estimators/bins.ts';
import { type Sample, takeSample } from '../indexes/build/profile.ts';
import { fieldTarget, type Target } from '../indexes/build/targets.ts';
import { type ColumnProfile, profileColumn, sampleEntries } from '../indexes/build/trials.ts';
import { type Codec, codecFor } from '../indexes/keys/codec.ts';
import type { IndexKind } from '../indexes/kinds/index.ts';
import { KIND_NAMES, KINDS } from '../indexes/kinds/index.ts';
import type { Kind } from '../indexes/kinds/kind.ts';
import type { Expr } from '../sql/ast.ts';
import { raw, rewrite } from '../sql/expr.ts';
import { fingerprint, toSql } from '../sql/print.ts';
import { type Demand, type LakeWorkload, serves } from './workload.ts';

/** What one demand leaves, as shares of the lake's rows and files. */
export interface Selectivity {
  readonly column: string;
  readonly needs: Demand['needs'];
  readonly rows: number;
  readonly files: number;
}

export interface PossibleIndex {
  readonly column: string;
  readonly kind: IndexKind;
  readonly bytes: number;
  /** The share of files that this kind keeps however selective the clause. */
  readonly floor: number;
}

export interface Measurements {
  readonly rows: number;
  readonly candidates: readonly PossibleIndex[];
  /** For each scan, by demand. */
  readonly selectivities: readonly (readonly Selectivity[])[];
}

/** The usual guess for a range whose ends are not known. */
const UNKNOWN_RANGE = 1 / 3;
const FIRST_ROWS = 10;

/** Tries each demand, and builds each possible index, on a sample of the lake's files. */
export async function measure(
  connection: DuckDBConnection,
  { lake, scans, splits }: LakeWorkload,
): Promise<Measurements> {
  const fields = new Map(
    scans.flatMap(({ demands }) => demands.map(({ field }) => [fingerprint(field), field] as const)),
  );
  const targets = [...fields.values()].map(fieldTarget).filter(({ type }) => codecFor((type.element ?? type).sql));
  const files = splits ?? lake.listing.files.length;
  const sample = await takeSample(connection, lake, targets, splits);
  const rows = sample.rows / sample.share;
  const profiles = new Map<Target, ColumnProfile>();
  const candidates: PossibleIndex[] = [];
  for (const target of targets) {
    const { column, type, id } = target;
    const codec = codecFor((type.element ?? type).sql);
    if (!codec) continue;
    const profile = await profileColumn(connection, sample, target, codec, files);
    profiles.set(target, profile);
    for (const { kind, rule, bytes, kept } of profile.options)
      candidates.push({ column, kind, bytes, floor: rule.otherFilesKept && !splits ? kept : 0 });
    const demands = scans.flatMap((scan) => scan.demands).filter(({ field }) => fingerprint(field) === id);
    for (const kind of KIND_NAMES) {
      const { estimateBytes, refuses, entry } = KINDS[kind];
      if (splits && entry !== 'row') continue;
      if (!estimateBytes || refuses(codec) || !demands.some((demand) => serves(kind, demand))) continue;
      const countEntries = (): Promise<number> => entriesInLake(KINDS[kind], sample, target, codec);
      candidates.push({ column, kind, bytes: await estimateBytes({ lakeRows: rows, countEntries }), floor: 0 });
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
    const found = test && (await matchesInSample(connection, test, number));
    const { matches = 0, inFiles = 0 } = found ?? {};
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

async function entriesInLake(kind: Kind, sample: Sample, target: Target, codec: Codec): Promise<number> {
  const profile = await sample.focus(target, codec);
  const tuning = (await kind.tune?.(codec, profile)) ?? {};
  const [count = 0] = await profile(`SELECT count(*) FROM (${sampleEntries(kind, tuning)})`);
  return count / sample.share;
}

/** Counts the sampled rows that pass a test on the target with this number. Nothing if the test fails on them, as a cast may. */
async function matchesInSample(
  connection: DuckDBConnection,
  test: Expr,
  target: number,
): Promise<{ matches: number; inFiles: number } | undefined> {
  const parameters: Bound[] = [];
  const where = toSql(
    rewrite(test, (part) => (part.kind === 'field' ? raw(`v${target}`) : undefined)),
    parameters,
  );
  try {
    const [[matches, inFiles] = []] = await rowsOf(
      connection,
      `SELECT count(*), count(DISTINCT f) FROM sampled WHERE ${where}`,
      parameters,
    );
    return { matches: Number(matches), inFiles: Number(inFiles) };
  } catch (error) {
    if (isStatementFailure(error)) return undefined;
    throw error;
  }
}
