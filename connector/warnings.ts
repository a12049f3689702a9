import type { Reason, ReasonCode } from '../base/reasons.ts';
import type { QueryReport } from '../base/report.ts';
import { printable } from '../display/format.ts';
import { reasonsIn } from './stats.ts';

/** The reasons that mean that something is broken, and not that a query is hard to help, with their warnings' codes. */
const FAULTS: Partial<Record<ReasonCode, string>> = {
  'internal-error': 'LAKESKIP_INTERNAL_ERROR',
  'damaged-index': 'LAKESKIP_DAMAGED_INDEX',
  'index-too-new': 'LAKESKIP_INDEX_TOO_NEW',
  'lookup-failed': 'LAKESKIP_LOOKUP_FAILED',
};

/** After this many, more would tell nothing new, and would only make this set grow. */
const MAX_WARNINGS = 100;
const warned = new Set<string>();

/** Raises a process warning for each fault that has not had one. */
export function warnOfFaults(report: QueryReport): void {
  const ofClauses = report.scans.flatMap(({ clauses }) => clauses.flatMap(({ reason }) => reason ?? []));
  // A lookup that has really thrown is among the scan's warnings.
  for (const reason of [...reasonsIn(report), ...ofClauses.filter(({ code }) => code !== 'lookup-failed')]) {
    const code = FAULTS[reason.code];
    const key = code && `${code} ${subjectOf(reason)}`;
    if (!key || warned.has(key) || warned.size >= MAX_WARNINGS) continue;
    warned.add(key);
    // DuckDB follows an internal error with pages of its own stack, which the report keeps.
    const detail =
      reason.detail === undefined ? '' : ` (${printable(reason.detail.replace(/\n+Stack Trace:.*/s, ''))})`;
    process.emitWarning(`lakeskip: queries read more files than they need. ${reason.message}${detail}`, { code });
  }
}

/** What tells two faults with one code apart: the index's folder, or else the class of DuckDB's error. Never a value. */
function subjectOf({ detail = '' }: Reason): string {
  const [, folder] = /^(.*)\/(?:catalog|data)\/\S*\.lsk-/.exec(detail) ?? [];
  return folder ?? /^[A-Z][\w ]* Error(?=: )/.exec(detail)?.[0] ?? '';
}
