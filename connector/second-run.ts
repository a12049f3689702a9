import { messageOf } from '../base/errors.ts';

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

// These match only at the start, because a message may quote a value: SELECT 'IO Error'::INT
const BEFORE_EXECUTION = /^(Failed to extract statements: )?(Parser|Binder|Catalog) Error: /;
const FILE_IS_GONE =
  /^(IO Error: (No files found that match|Cannot open file .*: No such file or directory)|HTTP Error: .*\b404\b)/;

export function isAboutMissingFile(failure: unknown): boolean {
  return FILE_IS_GONE.test(messageOf(failure));
}

/** Whether the original text may run after the rewritten one has failed, with no sign that anything ran twice. */
export function mayRunAgain(effects: Effects, failure: unknown): boolean {
  if (effects === 'none' || effects === 'consuming') return effects === 'none';
  return BEFORE_EXECUTION.test(messageOf(failure)) || (effects === 'transactional' && isAboutMissingFile(failure));
}
