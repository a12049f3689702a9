import { type Reason, reason } from '../base/reasons.ts';
import { causeOf, isMissingFile } from '../duckdb/failures.ts';

/** Collects what cost a scan speed, such as damage or a lookup that failed. */
export class Trouble {
  /** For the report. */
  readonly warnings: Reason[] = [];
  /** An index file is gone or damaged. One that another process has merged away looks so, until the catalog is read again. */
  missesIndexFile = false;

  warn(warning: Reason): void {
    this.warnings.push(warning);
    this.missesIndexFile ||= warning.code === 'damaged-index';
  }

  /** Notes a lookup that threw, and gives the reason for it. */
  fail(error: unknown): Reason {
    const failure = reason('lookup-failed', causeOf(error));
    this.warn(failure);
    this.missesIndexFile ||= isMissingFile(error);
    return failure;
  }
}
