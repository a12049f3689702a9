import type { DuckDBResult } from '@duckdb/node-api';
import type { QueryReport } from '../base/report.ts';
import type { ViewReport } from '../base/view-report.ts';
import { presentReport } from '../display/index.ts';
import type { StatementPlan } from '../query/plan-statement.ts';
import { queryChannel } from './channels.ts';
import { notify } from './listeners.ts';
import type { Runtime } from './runtime.ts';
import { warnOfFaults } from './warnings.ts';

const reports = new WeakMap<object, QueryReport>();

/** The report of the statement that gave a result. */
export function reportOf(result: DuckDBResult): QueryReport | undefined {
  return reports.get(result);
}

export function buildReport(
  sql: string,
  given: string,
  plan: StatementPlan,
  views: readonly ViewReport[],
  timings: { execute: number; total: number },
): QueryReport {
  const { reason } = plan;
  // The scans that stand for an array view are not the user's, and no index would serve them.
  const scans = plan.scans.filter(
    ({ source, totalFiles }) => views.length === 0 || totalFiles > 0 || sql.includes(source),
  );
  return presentReport({
    sql,
    ...(given === sql ? {} : { rewrittenSql: given }),
    ...(reason ? { reason } : {}),
    scans,
    ...(views.length > 0 ? { views } : {}),
    timings: { ...plan.timings, ...timings },
  });
}

/** A listener's failure is its own: the statement has run, and its result must not be lost. */
export function publishReport(report: QueryReport, result: object, { options, counts }: Runtime): void {
  reports.set(result, report);
  counts.add(report);
  warnOfFaults(report);
  queryChannel.publish(report);
  notify('onQuery', options.onQuery, report);
}
