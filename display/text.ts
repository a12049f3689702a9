import stringWidth from 'string-width';
import type { ClauseReport, QueryReport, ScanReport } from '../base/report.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { count, duration, oneLine, printable, reasonLine, size } from './format.ts';
import {
  columnLabel,
  folderSummary,
  keptLine,
  PHASES,
  readLine,
  scanNotes,
  statusFacts,
  viewNotes,
} from './summary.ts';

/** Aligns cells in columns; those from `firstNumeric` on are set to the right. */
export function alignColumns(rows: readonly (readonly string[])[], firstNumeric = Infinity): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, stringWidth(cell));
  }
  const pad = (cell: string, column: number): string => {
    const gap = ' '.repeat((widths[column] ?? 0) - stringWidth(cell));
    return column >= firstNumeric ? gap + cell : cell + gap;
  };
  return rows.map((row) => row.map(pad).join('  ').trimEnd());
}

function indent(lines: readonly string[]): string[] {
  return lines.map((line) => line && `  ${line}`);
}

function clauseRow({ sql, index, estimatedFiles, actualFiles, lookupMs }: ClauseReport): string[] {
  return [
    oneLine(sql, 60),
    index === undefined ? '-' : oneLine(index, 60),
    estimatedFiles === undefined ? '' : count(estimatedFiles),
    actualFiles === undefined ? '' : count(actualFiles),
    lookupMs === undefined ? '' : duration(lookupMs),
  ];
}

function clauseLines(clauses: readonly ClauseReport[]): string[] {
  if (clauses.length === 0) return [];
  const lines = alignColumns([['clause', 'index', 'estimated', 'files left', 'lookup'], ...clauses.map(clauseRow)], 2);
  return lines.flatMap((line, row) => {
    const reason = clauses[row - 1]?.reason;
    return reason ? [line, `  ${reasonLine(reason)}`] : [line];
  });
}

function scanLines(scan: ScanReport): string[] {
  const estimate = scan.totalFiles > 0 ? ` (estimated ${count(scan.estimatedFiles)} kept)` : '';
  return [
    `${oneLine(scan.source, 200)}: ${keptLine(scan)}${estimate}`,
    ...indent([
      ...clauseLines(scan.clauses),
      ...scanNotes(scan),
      ...(scan.read ? [readLine(scan.read)] : []),
      ...(scan.reason ? [reasonLine(scan.reason)] : []),
      ...scan.warnings.map((warning) => `warning: ${reasonLine(warning)}`),
    ]),
  ];
}

export function reportText(report: QueryReport): string {
  const { timings } = report;
  const phases = PHASES.filter((phase) => timings[phase] > 0).map((phase) => `${phase} ${duration(timings[phase])}`);
  return [
    ...(report.reason ? [`Nothing skipped. ${reasonLine(report.reason)}`] : []),
    ...viewNotes(report).map(printable),
    ...report.scans.flatMap(scanLines),
    `time: ${duration(timings.total)}${phases.length > 0 ? ` (${phases.join(', ')})` : ''}`,
  ].join('\n');
}

/** A folder's status is that of each source, and then the sums, with the commands that serve the whole folder. */
export function statusText(status: IndexStatus): string {
  if (!status.sources) return sourceText(status);
  const each = status.sources.map((source) => sourceText({ ...source, advice: [] }));
  return [...each, sourceText(folderSummary(status))].join('\n\n');
}

function sourceText(status: IndexStatus): string {
  const columns = status.columns.map((column) => [printable(columnLabel(column)), column.kind, size(column.bytes)]);
  const notes = [
    ...status.warnings.map((warning) => `warning: ${oneLine(warning, Infinity)}`),
    ...status.advice.map((advice) => `advice: ${printable(advice)}`),
  ];
  return [
    oneLine(status.source, Infinity),
    ...indent([
      ...alignColumns(statusFacts(status).map((fact) => fact.map(printable))),
      ...(columns.length > 0 ? ['', ...alignColumns([['column', 'kind', 'size'], ...columns], 2)] : []),
      ...(notes.length > 0 ? ['', ...notes] : []),
    ]),
  ].join('\n');
}
