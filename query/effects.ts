import { failedBeforeExecution, isMissingFile } from '../duckdb/failures.ts';
import { WILDCARD } from '../lake/paths/pattern.ts';
import type { StatementContext } from './context.ts';
import type { LakeScan } from './open-scan.ts';

/** What a statement does besides giving rows, which decides whether it may run again after a failure. */
export type Effects =
  /** Nothing. */
  | 'none'
  /** It writes to tables, and a failure undoes that. */
  | 'transactional'
  /** It writes files, or calls a function such as `nextval`, which a failure does not undo. */
  | 'lasting'
  /** It may read a pipe, which is drained as soon as the statement is bound. */
  | 'consuming';

/** Whether the original text may run after the rewritten one has failed, with no sign that anything ran twice. */
export function mayRunAgain(effects: Effects, failure: unknown): boolean {
  if (effects === 'none' || effects === 'consuming') return effects === 'none';
  return failedBeforeExecution(failure) || (effects === 'transactional' && isMissingFile(failure));
}

/** These are volatile only in that they read the session. */
const ONLY_READS = /^(getvariable|current_\w+|error)$/;

export function effectsOf({ target, statement, scans, opened, catalog }: StatementContext): Effects {
  const { functions } = catalog;
  const classes = [...statement.calls].filter((name) => !ONLY_READS.test(name)).map((name) => functions.classOf(name));
  // A listing holds only regular files, and a wildcard matches no pipe.
  const isGlob = ({ patterns }: LakeScan): boolean => patterns.every(({ text }) => WILDCARD.test(text));
  const readingFiles = new Set([...opened, ...scans.filter(isGlob)].map(({ site }) => site));
  const macroMayRead = classes.includes('macro') && /read_|sniff_|query|\bFROM ['"]/i.test(functions.macroText);
  if (statement.hasHiddenInputs || macroMayRead || !statement.sites.every((site) => readingFiles.has(site)))
    return 'consuming';
  // A change may draw on a sequence through a column's default, which no text of the statement shows.
  if (target === 'files' || target === 'changes' || classes.includes('macro') || classes.includes('volatile'))
    return 'lasting';
  return target === 'table' ? 'transactional' : 'none';
}
