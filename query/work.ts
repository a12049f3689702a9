import { sum } from '../base/collections.ts';
import type { Bound } from '../duckdb/engine.ts';
import { fileCost, type Medium, STATEMENT_COST } from '../estimators/cost.ts';
import { LISTING_COST } from '../estimators/early-stop.ts';
import { type GroupStats, scanCost } from '../estimators/forecast.ts';
import type { Listed } from '../lake/listing/lister.ts';
import type { Listing } from '../lake/listing/listing.ts';
import type { Expr } from '../sql/ast.ts';
import type { Clause } from '../sql/cnf.ts';
import { hasField } from '../sql/expr.ts';
import type { Token } from '../sql/tokens.ts';
import type { Budget } from './budget.ts';

// What the steps of planning are expected to take, in the milliseconds of estimators/cost.ts.

export const WORK = {
  /** Parsing, binding and analysing one token. Most of a long text is a list of constants, which take less. */
  word: 0.04,
  otherToken: 0.01,
  /** Finding one scan's index, and checking its folder. */
  scan: 0.2,
  /** Carrying filters to one use of a table, view or CTE. */
  tableUse: 0.05,
  /** Turning one filter on one use into clauses. */
  filter: 0.03,
  /** Asking the pruners about one clause, and weighing what they offer. */
  clause: 0.1,
  /** Placing one constant or key in a column's order, and estimating its rows. */
  key: 0.005,
  /** Having DuckDB convert constants that are not plain. */
  conversion: 3 * STATEMENT_COST,
  /** Planning and reading the other side of a join, apart from its rows. */
  joinSide: 5 * STATEMENT_COST,
  /** Beginning, testing and ending the transaction in which a side's tables are read. */
  isolation: 2 * STATEMENT_COST,
  /** Weighing an index or a copy that could stand in for the files, and writing the query that reads it. */
  substitute: 3 * STATEMENT_COST,
  /** Setting up the coverage cache's study of a filter that recurs. */
  study: 3 * STATEMENT_COST,
  /** Weighing the ways to find the first rows of a ranking. */
  ranking: STATEMENT_COST,
} as const;

/** What plain DuckDB is expected to take to list and read some files. A few large ones weigh as much as many small ones. */
export function plainCost(medium: Medium, files: number, bytes: number): number {
  const { open, read } = fileCost(medium, bytes);
  return files * (LISTING_COST + open) + read;
}

/** DuckDB's glob, and lakeskip's check that the files are unchanged, both take far longer for a folder than for a file. */
const GLOB_PER_FOLDER = 0.035;
const CHECK_PER_FOLDER = 0.08;
const CHECK_PER_FILE = 0.005;
/** Checking the session and the sandbox, and writing the new statement. */
const CHECK_OF_SESSION = 4 * STATEMENT_COST;

/** What plain DuckDB is expected to take to list a lake. */
export function globCost(listing: Listing): number {
  return listing.files.length * LISTING_COST + foldersIn(listing) * GLOB_PER_FOLDER;
}

/** What plain DuckDB is expected to take to read all the files of a lake, once it has listed them. */
export function fullScanCost(groups: readonly GroupStats[]): number {
  return sum(groups, (group) => scanCost(group, { files: group.files }));
}

/** The checks that must pass before any file is skipped. */
export function checkCost({ listing, confirm }: Listed): number {
  return (
    CHECK_OF_SESSION + (confirm ? listing.files.length * CHECK_PER_FILE + foldersIn(listing) * CHECK_PER_FOLDER : 0)
  );
}

const SAMPLED_PATHS = 256;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;
const folderCounts = new WeakMap<Listing, number>();

/**
 * About how many folders a listing has, by how often a path has another folder than the one before. The sampled places
 * are not evenly spaced, because folders often hold equally many files.
 */
export function foldersIn(listing: Listing): number {
  const { paths } = listing;
  const folderAt = (position: number): string | undefined =>
    paths[position]?.slice(0, paths[position]?.lastIndexOf('/'));
  let count = folderCounts.get(listing);
  if (count === undefined) {
    const places = Array.from({ length: SAMPLED_PATHS }, (_, n) => Math.floor(((n * GOLDEN_RATIO) % 1) * paths.length));
    count =
      (paths.length * sum(places, (place) => Number(place > 0 && folderAt(place) !== folderAt(place - 1)))) /
      SAMPLED_PATHS;
    folderCounts.set(listing, count);
  }
  return count;
}

/** Parsing a statement and its views, given the tokens of each text, and opening its scans. */
export function readingWork(texts: readonly (readonly Token[])[], scans: number): number {
  const workOf = ({ kind }: Token): number => (kind === 'word' || kind === 'name' ? WORK.word : WORK.otherToken);
  return STATEMENT_COST + sum(texts, (tokens) => sum(tokens, workOf)) + scans * WORK.scan;
}

/** The items of a list or array that is bound as a parameter, and 0 for any other value. */
export function itemsIn({ value }: Bound): number {
  return typeof value === 'object' && value !== null && 'items' in value ? value.items.length : 0;
}

/** Pays for getting offers for as many clauses as it can, the cheapest first. Both lists keep their order. */
export function payForClauses(clauses: readonly Clause[], budget: Budget): { paid: Clause[]; unpaid: Clause[] } {
  const priced = clauses.map((clause) => ({
    clause,
    work: WORK.clause + sum(clause, keysIn) * WORK.key,
    conversion: clause.some(needsConversion) ? WORK.conversion : 0,
  }));
  const paid = new Set<Clause>();
  // One statement converts the constants of all the clauses.
  let converts = false;
  for (const { clause, work, conversion } of priced.sort((a, b) => a.work + a.conversion - b.work - b.conversion)) {
    if (!budget.pays(work + (converts ? 0 : conversion))) break;
    paid.add(clause);
    converts ||= conversion > 0;
  }
  return { paid: clauses.filter((clause) => paid.has(clause)), unpaid: clauses.filter((clause) => !paid.has(clause)) };
}

function keysIn(expr: Expr): number {
  if (expr.kind === 'bound') return 1 + itemsIn(expr);
  return expr.kind === 'literal' ? 1 : sum(expr.args, keysIn);
}

/** Integers, texts, dates and single bound values are mostly placed without asking DuckDB. */
function needsConversion(atom: Expr): boolean {
  const isPlain = (part: Expr): boolean => {
    if (part.kind === 'cast') return /^(DATE|TIMESTAMP)$/.test(part.type) && part.args.every(isPlain);
    if (part.kind === 'bound') return itemsIn(part) === 0;
    return part.kind === 'literal' && (part.type === 'string' || part.type === 'integer');
  };
  return !atom.args.every((part) => hasField(part) || isPlain(part));
}
