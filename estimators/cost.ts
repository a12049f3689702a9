/** Times in milliseconds. Only their ratios matter; they were fitted on two cores with a warm page cache. */
export interface Medium {
  readonly format: 'parquet' | 'csv' | 'json';
  readonly remote: boolean;
}

const OPEN = { parquet: 0.25, csv: 3, json: 0.5 } as const;
/** A Parquet scan reads a few of the columns, and a text scan reads every byte. */
const PER_MEGABYTE = { parquet: 0.5, csv: 4, json: 4 } as const;
const ROUND_TRIP = 20;
const REMOTE_PER_MEGABYTE = 10;
const STATEMENT = 0.6;
const PER_PART = 0.15;
const PER_ENTRY_READ = 0.000_01;
const PER_ENTRY_EVALUATED = 0.000_03;
const PER_ENTRY_RETURNED = 0.000_05;
const PER_ENTRY_IN_MEMORY = 0.000_005;

/** What it takes to open a file of this size, and then to read all of it. */
export function fileCost({ format, remote }: Medium, bytes: number): { open: number; read: number } {
  const transfer = remote ? REMOTE_PER_MEGABYTE * (format === 'parquet' ? 0.25 : 1) : 0;
  return {
    open: OPEN[format] + (remote ? ROUND_TRIP : 0),
    read: (bytes / 2 ** 20) * (PER_MEGABYTE[format] + transfer),
  };
}

/** Copying bytes to a temporary file, and hashing them with SHA-256. */
const COPY_PER_MEGABYTE = 1;
const CHECKSUM_PER_MEGABYTE = 0.8;

/** What it takes to read this much of a local CSV or JSON file. */
export function textCost(bytes: number): number {
  return (bytes / 2 ** 20) * PER_MEGABYTE.csv;
}

/** The same for splits, which are copied first. */
export function splitsCost(bytes: number): number {
  return PER_PIECE + textCost(bytes) + (bytes / 2 ** 20) * COPY_PER_MEGABYTE;
}

export function checksumCost(bytes: number): number {
  return (bytes / 2 ** 20) * CHECKSUM_PER_MEGABYTE;
}

/** Binding and planning one more branch of a UNION ALL. */
const PER_PIECE = 1;
const FEW_PIECES = 64;
const MANY_PIECES = 400;

/**
 * How many of these files can be narrowed to row groups or splits in one scan. Each becomes a branch of a UNION ALL, and many
 * branches pay only where each spares much more than it costs.
 */
export function mostPieces({ readCost }: { readonly readCost: number }): number {
  return readCost > 4 * PER_PIECE ? MANY_PIECES : FEW_PIECES;
}

export interface LookupWork {
  readonly parts: number;
  /** Parts that must first come from a remote store, and their size. */
  readonly fetches: number;
  readonly fetchedBytes: number;
  readonly entriesRead: number;
  /** Whether the user's clause runs on each entry that is read. */
  readonly evaluates: boolean;
  readonly entriesReturned: number;
  /** Whether the parts are decoded already, read by this thread, or read by a statement. */
  readonly way: 'memory' | 'direct' | 'statement';
}

export function lookupCost(work: LookupWork): number {
  if (work.parts === 0) return 0;
  if (work.way === 'memory') return work.entriesReturned * PER_ENTRY_IN_MEMORY;
  const fetching = Math.ceil(work.fetches / 4) * ROUND_TRIP + (work.fetchedBytes / 2 ** 20) * REMOTE_PER_MEGABYTE;
  const perEntry = work.evaluates ? PER_ENTRY_EVALUATED : PER_ENTRY_READ;
  return (
    (work.way === 'statement' ? STATEMENT : 0) +
    fetching +
    work.parts * PER_PART +
    work.entriesRead * perEntry +
    work.entriesReturned * PER_ENTRY_RETURNED
  );
}

/**
 * A lookup that is left out never brings its parts into memory, and so it would be left out for ever. Its cost is therefore
 * shared among the plans that have weighed it: it is chosen once they would together have saved as much as it costs.
 */
export function sharedLookupCost(work: LookupWork, plans: number): number {
  const alone = lookupCost(work);
  return Math.min(alone, Math.max(alone / plans, lookupCost({ ...work, way: 'memory' })));
}

/** The cost of asking DuckDB one small question. */
export const STATEMENT_COST = STATEMENT;
