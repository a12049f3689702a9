import { failedBeforeExecution, isMissingFile } from '../duckdb/failures.ts';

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
