import { messageOf } from '../base/errors.ts';

// The driver's errors have no code, so their text is all that tells them apart. Every such text is matched here.
// A pattern is tied to the start of the message, because the rest may quote a value: SELECT 'IO Error'::INT

/** A DuckDB message without its excerpt of the SQL, for statements that the user did not write. */
export function causeOf(error: unknown): string {
  return messageOf(error).replace(/(?<!\n)\n+LINE \d+:[\s\S]*$/, '');
}

/** Whether DuckDB's own message matches, also where a `LakeskipError` has been put around it. */
function says(pattern: RegExp, error: unknown): boolean {
  const { cause } = (error ?? {}) as { cause?: unknown };
  return pattern.test(causeOf(error)) || (cause !== undefined && says(pattern, cause));
}

/** The statement failed before it could do anything: `SELECT nope`. */
export function failedBeforeExecution(error: unknown): boolean {
  return says(/^(Failed to extract statements: )?(Parser|Binder|Catalog) Error: /, error);
}

/** DuckDB refused the statement or one of its values, and can go on working: `SELECT 'x'::INT`. */
export function isStatementFailure(error: unknown): boolean {
  return says(/^(Failed to extract statements: )?(?!INTERRUPT|INTERNAL|FATAL)[A-Z][\w ]* Error: /, error);
}

/** A reader's options are at fault, whatever its files hold: `FROM read_csv('a.csv', types = {nope: 'INT'})`. */
export function isAboutOptions(error: unknown): boolean {
  return says(/^(Parser|Binder|Catalog|Permission) Error: /, error);
}

/** A column or a file that the statement names is not there: `SELECT nope FROM 'nope.csv'`. */
export function failedToBind(error: unknown): boolean {
  return says(/^(Binder|IO) Error: /, error);
}

/** A file or object is gone: `FROM read_parquet(['gone.parquet'])`. */
export function isMissingFile(error: unknown): boolean {
  const local = /^IO Error: (No files found that match|Cannot open file .*: No such file or directory)/;
  return says(local, error) || httpStatusOf(error) === 404;
}

/** A file or folder could not be made: `COPY (SELECT 1) TO '/proc/x.csv'`. `ending` tells lakeskip's files from data. */
export function failedToWrite(error: unknown, ending: string): boolean {
  return (
    says(/^IO Error: (Failed to create directory|Could not write)/, error) ||
    (says(/^IO Error: Cannot open file /, error) && causeOf(error).includes(ending))
  );
}

/** Memory or the disk is full, which is no fault of the file that was being read. */
export function isOutOfRoom(error: unknown): boolean {
  return says(/^Out of Memory Error: |^IO Error: .*No space left/s, error);
}

/** The sandbox forbids a path: `SET enable_external_access = false; FROM glob('/x')`. */
export function isForbiddenBySandbox(error: unknown): boolean {
  return says(/^Permission Error: /, error);
}

/** An earlier failure has spoiled the transaction: `BEGIN; SELECT error('x'); SELECT 1`. */
export function isAbortedTransaction(error: unknown): boolean {
  return says(/^TransactionContext Error: Current transaction is aborted/, error);
}

/** The error of a statement that `interrupt` has stopped. */
export function interruption(): Error {
  return new Error('INTERRUPT Error: Interrupted!');
}

/** A setting is locked, or unknown, or cannot take its value: `SET lock_configuration = true; SET threads = 1`. */
export function isAboutSetting(error: unknown, name: string): boolean {
  return says(/^(Invalid Input|Catalog|Binder|Parser) Error: /, error) && causeOf(error).includes(name);
}

/** A call with the wrong arguments was a macro's: `CREATE MACRO m(x) AS x; SELECT m(1, 2)`. */
export function planIsAboutMacro(plan: string): boolean {
  return /macro/i.test(JSON.parse(plan).error_message ?? '');
}

/** The overloads that such an error lists, each like `m(x, y := 5)`. */
export function candidateMacrosIn(message: string): string[] {
  return /^Macro .*\nCandidate macros:\n\t([\s\S]*)$/.exec(message)?.[1]?.split('\n\t') ?? [];
}

/** The status with which an object store refused a request. httpfs gives it as `(HTTP 403)` or `404 (Not Found)`. */
export function httpStatusOf(error: unknown): number | undefined {
  const [, coded, named] =
    /^(?:HTTP|IO|Invalid \w+) Error: .*?(?:HTTP (\d{3})|\b(404) \(Not Found\))/s.exec(causeOf(error)) ?? [];
  const { cause } = (error ?? {}) as { cause?: unknown };
  if (coded ?? named) return Number(coded ?? named);
  return cause === undefined ? undefined : httpStatusOf(cause);
}

/** Of these paths, the one that a failed scan blames. A mismatch names the file that set the types, and then the one at fault. */
export function blamedPath(error: unknown, paths: readonly string[]): string | undefined {
  const message = causeOf(error);
  return paths
    .filter((path) => message.includes(path))
    .sort((a, b) => message.lastIndexOf(b) - message.lastIndexOf(a) || b.length - a.length)[0];
}

/** The excerpt would show SQL that the user did not write. */
export function withoutExcerpt(error: unknown): unknown {
  if (typeof error === 'object' && error !== null && 'message' in error) error.message = causeOf(error);
  return error;
}
