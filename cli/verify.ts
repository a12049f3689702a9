import { createHash } from 'node:crypto';
import { DuckDBConnection, type DuckDBResult, StatementType } from '@duckdb/node-api';
import type { Command } from 'commander';
import { LakeskipError } from '../base/errors.ts';
import type { ScanReport } from '../base/report.ts';
import type { LakeConnection } from '../connector/connection.ts';
import { count, duration, oneLine, plural, reasonLine } from '../display/format.ts';
import { isStatementFailure } from '../duckdb/failures.ts';
import { print } from './output.ts';
import { sqlAction, sqlCommand } from './session.ts';

interface Run {
  readonly rows: number;
  readonly ms: number;
  /** Of the column names and types, and of the rows in any order. */
  readonly digest: string;
}

interface ScanVerdict extends Pick<ScanReport, 'source' | 'totalFiles' | 'keptFiles' | 'reason'> {
  /** The files that hold a row which passes the scan's filters. Absent, with `tightness`, if that is not known. */
  readonly tightFiles?: readonly string[];
  readonly tightness?: number;
}

interface Verdict {
  /** `unstable` means that plain DuckDB also differs from itself. */
  readonly outcome: 'same' | 'different' | 'unstable';
  readonly plain: Run;
  readonly lakeskip: Run;
  readonly scans: readonly ScanVerdict[];
}

const OUTCOMES: Readonly<Record<Verdict['outcome'], string>> = {
  same: 'The answers are the same.',
  different:
    'The answers differ. A LIMIT with no full ORDER BY, or a sum of floats, may differ rightly; otherwise this is a bug.',
  unstable: 'The answers differ, and so do two answers of plain DuckDB: the query is not deterministic.',
};

/** The driver's own methods, which reach the same session, with its temporary objects, past the wrapper. */
const driver: DuckDBConnection = DuckDBConnection.prototype;

/** Text that cannot even be explained is taken to use no array view, so that its own error is the one shown. */
async function usesViews(connection: LakeConnection, sql: string): Promise<boolean> {
  try {
    return (await connection.explain(sql)).views !== undefined;
  } catch (error) {
    if (error instanceof LakeskipError || isStatementFailure(error)) return false;
    throw error;
  }
}

export const verifyCommand: Command = sqlCommand('verify', 'run a query with and without skipping, and compare').action(
  sqlAction(async (sql, options, { connection, reports }) => {
    await requireOneSelect(connection, sql).catch(async (error: unknown) => {
      throw (await usesViews(connection, sql))
        ? new LakeskipError('bad-input', 'plain DuckDB has no array views or similarity joins to compare with')
        : error;
    });
    const runPlain = (): Promise<Run> => measure(() => driver.run.call(connection, sql));
    const plain = await runPlain();
    const lakeskip = await measure(() => connection.run(sql));
    const scans = reports.at(-1)?.scans ?? [];
    const { tightCoverage } = await import('../connector/tight.ts');
    const tight = await tightCoverage(connection, sql);
    let outcome: Verdict['outcome'] = 'same';
    if (lakeskip.digest !== plain.digest)
      outcome = (await runPlain()).digest === plain.digest ? 'different' : 'unstable';
    if (outcome !== 'same') process.exitCode = 1;
    const verdict = { outcome, plain, lakeskip, scans: scans.map((scan, place) => judge(scan, tight[place])) };
    await print(options, verdict, verdictText);
  }),
);

async function requireOneSelect(connection: DuckDBConnection, sql: string): Promise<void> {
  const statements = await driver.extractStatements.call(connection, sql);
  if (statements.count === 1 && (await statements.prepare(0)).statementType === StatementType.SELECT) return;
  throw new LakeskipError('bad-input', 'verify runs its query twice, so it takes one SELECT; put the rest in --init');
}

async function measure(run: () => Promise<DuckDBResult>): Promise<Run> {
  const start = performance.now();
  const result = await run();
  const ms = performance.now() - start;
  const hash = (cells: unknown): bigint =>
    BigInt(`0x${createHash('sha256').update(JSON.stringify(cells)).digest('hex')}`);
  // A sum does not depend on the order of the rows, and needs no room for them.
  let sum = hash([result.columnNames(), result.columnTypes().map(String)]);
  let rows = 0;
  for await (const chunk of result.yieldRows()) {
    for (const row of chunk) sum += hash(row.map((value) => (value === null ? null : String(value))));
    rows += chunk.length;
  }
  return { rows, ms, digest: BigInt.asUintN(128, sum).toString(16) };
}

/** The tightness degree is the share of the files without a match that were skipped, and 0 if there are none. */
function judge({ source, totalFiles, keptFiles, reason }: ScanReport, tightFiles: string[] | undefined): ScanVerdict {
  const scan = { source, totalFiles, keptFiles, reason };
  if (!tightFiles || totalFiles === 0) return scan;
  const needless = totalFiles - tightFiles.length;
  // Top-k and materialized rows can read fewer files than pass the filters.
  return { ...scan, tightFiles, tightness: needless > 0 ? Math.min(1, (totalFiles - keptFiles) / needless) : 0 };
}

function verdictText({ outcome, plain, lakeskip, scans }: Verdict): string {
  const runLine = (name: string, { rows, ms }: Run): string => `${name}: ${plural(rows, 'row')} in ${duration(ms)}`;
  return [
    OUTCOMES[outcome],
    runLine('plain DuckDB', plain),
    runLine('lakeskip', lakeskip),
    ...scans.map(scanLine),
  ].join('\n');
}

function scanLine({ source, totalFiles, keptFiles, tightFiles, tightness, reason }: ScanVerdict): string {
  const facts = [
    totalFiles > 0 && `read ${count(keptFiles)} of ${plural(totalFiles, 'file')}`,
    tightFiles && `tight coverage ${plural(tightFiles.length, 'file')}, tightness ${tightness?.toFixed(4)}`,
    reason && reasonLine(reason),
  ];
  return `${oneLine(source, 200)}: ${facts.filter(Boolean).join('; ')}`;
}
