/** Each way in which lakeskip declines to skip, with what would help. docs/reasons.md lists them. */
export const REASONS = {
  off: "Skipping is turned off. Use the strategy 'balanced' or 'tightest'.",
  'untested-duckdb':
    'lakeskip was not tested on this version of DuckDB. Upgrade lakeskip, or set allowUntestedDuckDB to go ahead.',
  'no-lake': 'lakeskip found no scan of Parquet, CSV or JSON files in the statement, so there is nothing to skip.',
  'unsupported-statement':
    'This statement skips no files. Read the lake in a SELECT, COPY (SELECT), CREATE TABLE AS, INSERT, UPDATE, DELETE or MERGE.',
  'stored-query': 'A view or macro keeps its glob, so that it sees later files. Queries that use it skip files.',
  unparsed: "DuckDB's parser gave no tree for this statement. For a PIVOT, list its values with IN.",
  'unknown-syntax':
    'DuckDB parsed this into a tree that lakeskip does not know. Upgrade lakeskip, or report the detail.',
  'parser-setting':
    'A setting changes how this text is parsed, or has changed since it was prepared. Reset the setting.',
  'too-large':
    'The statement is past a limit on size, nesting, clauses or bound values. Split it, or join with a table.',
  'unsupported-source': 'The paths or options of this scan cannot be followed. Use constant paths and options.',
  'unsafe-reading':
    'With this option the rows or types depend on which columns or files are read. Drop it, or convert the files to Parquet.',
  'position-dependent':
    'file_index and WITH ORDINALITY change when files are skipped. Use filename and file_row_number.',
  'limit-joined-on-path':
    "DuckDB can lose rows where a LIMIT's rows are joined on a partition or filename. Join on other columns.",
  'named-after-text': "The result column is named after this subquery's text. Give it an alias with AS.",
  'view-not-inlined': "The view's text cannot safely stand in for its name here. Query the files directly.",
  'macro-not-inlined':
    'The text of this macro or call cannot safely stand in for it here. Query the files directly, or through a view.',
  'unknown-reader':
    'lakeskip cannot tell which files this reads, if any. Use read_parquet, read_csv, read_json or a quoted glob.',
  shadowed: 'A macro replaces a built-in function that the scan needs. Rename the macro.',
  sandboxed: "DuckDB's sandbox does not allow this lake or its index. Add the folder to allowed_directories.",
  'opaque-mount':
    'This FUSE mount may hide changes to files. To skip there all the same, set freshness to { maxAgeMs }.',
  'attached-in-transaction':
    'Reading the catalog would draw every attached database into your transaction. Run the query outside it.',
  'no-index': 'No index covers this. Build one with `lakeskip index`.',
  'stale-index': 'The files, their types or the way they are read changed since indexing. Run `lakeskip refresh`.',
  'other-options': 'The index was built with other reader options. Use those, or index the lake with these too.',
  'damaged-index': 'An index file is damaged and was not used. Run `lakeskip refresh`.',
  'index-too-new': 'An index file was written by a newer lakeskip and was not used. Upgrade lakeskip.',
  'no-filter': 'No filter applies to this scan. Add a WHERE clause on an indexed column.',
  'filter-blocked':
    'A filter cannot pass a LIMIT, sample or special join, nor a window or group but on its keys. Filter next to the scan.',
  'unsupported-clause': 'The clause is not a function of one column and constants. Compare one column with constants.',
  'not-deterministic':
    'The clause calls a volatile function, or a macro that cannot be followed. Bind its value as a parameter.',
  'outer-join':
    'The clause also holds for the rows that an outer join pads with NULL. Move it into the ON or a subquery.',
  'wrong-kind': "The column's index cannot serve this comparison. A `rows` index serves them all.",
  'no-literal':
    'A substring index needs 3 to 5 characters in a row that every match must hold. Put more plain text in the pattern.',
  'other-expression': "The column's index is on another expression of it. Filter on that one, or index this one too.",
  'list-elements':
    "A list's index finds rows by one element that is not NULL. Compare an indexed element with constants.",
  'overlapping-index':
    'The index belongs to another source, and each file is served by one. Index all the columns under one source.',
  'index-left-out': 'The option `only` leaves out the index. Add its column to that option.',
  'not-worth-it': "The lookup would cost more than it saves. The strategy 'tightest' runs it anyway.",
  'over-budget':
    "Planning this would take too large a share of the statement's own time. The strategy 'tightest' plans it anyway.",
  'pruned-by-duckdb':
    'DuckDB drops files by this filter on their paths, sooner than lakeskip could check the lake. Nothing needs doing.',
  'all-files-match': 'Every file may hold a match. A more selective filter would help.',
  'kept-for-schema': 'Some files cannot match, but DuckDB needs them to find the columns. Declaring those may help.',
  'lookup-failed': 'The lookup failed, so every file was kept. TRY_CAST avoids failures on values that do not convert.',
  'join-not-isolated':
    "The join's other side cannot be read in the statement's own snapshot. Use `run`, with no transaction or appender open.",
  'join-side-large': "The join's other side is too large or slow to look up. Filter it further.",
  'join-side-unsupported':
    "The join's other side is not deterministic, or compares in another way. Store it in a table.",
  'top-k-unbounded':
    'No index bounded the first rows cheaply. That takes an ordered index on the first key, and plain filters.',
  'internal-error': 'Planning failed, so the statement ran unchanged. Please report the detail as a bug.',
} as const;

export type ReasonCode = keyof typeof REASONS;

export interface Reason {
  readonly code: ReasonCode;
  readonly message: string;
  /** The column, file, option or error that this is about. */
  readonly detail?: string;
}

export function reason(code: ReasonCode, detail?: string): Reason {
  return { code, message: REASONS[code], ...(detail === undefined ? {} : { detail }) };
}

/** For `catch`: a refusal becomes nothing, and any other error stays one. */
export function unlessRefused(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error;
}

/** Thrown to give up on a scan or statement for a known reason. */
export class Refusal extends Error {
  readonly reason: Reason;

  constructor(code: ReasonCode, detail?: string) {
    super(detail ? `${REASONS[code]} (${detail})` : REASONS[code]);
    this.reason = reason(code, detail);
  }
}
