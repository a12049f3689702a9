import { sum } from '../base/collections.ts';
import { quoteText } from '../base/quote.ts';
import { Refusal, unlessRefused } from '../base/reasons.ts';
import { expandFolders, isListable, parsePatterns, WILDCARD } from '../lake/paths/pattern.ts';
import { pathsOf } from '../lake/source.ts';
import type { Site } from '../sql/document.ts';
import { rewrite } from '../sql/expr.ts';
import { plannedQuery } from '../sql/planned-query.ts';
import { sourcesIn } from '../sql/sources.ts';
import { afterExplain, splitStatements } from '../sql/statements.ts';
import { isSymbol, isWord, tokenize } from '../sql/tokens.ts';
import { type BoundQuery, findScans, isIndexed } from './analyse.ts';
import { globsOf } from './constants.ts';
import { readsUnseen, whyNoScan } from './may-read.ts';
import type { Request } from './request.ts';
import { respell } from './respell.ts';

// Planning lists only the lakes that it may skip files of. A limit on files needs them all, so they are counted here,
// whatever planning does.

/** The files that one scan hands to DuckDB. */
export interface ScanCount {
  readonly source: string;
  readonly totalFiles: number;
  readonly keptFiles: number;
  readonly isIndexed: boolean;
}

/** The scans of a statement as it is written. It opens no data file. Throws a `Refusal` if they cannot all be counted. */
export async function countFiles(sql: string, request: Request): Promise<ScanCount[]> {
  const { session } = request;
  const noScan = await whyNoScan(sql, session, true);
  if (noScan?.code === 'no-lake' || onlyDescribes(sql)) return [];
  const copied = copiedPath(sql);
  if (copied !== undefined) {
    const { settings } = await session.snapshot();
    if (settings.file_search_path || settings.home_directory)
      throw new Refusal('unsupported-source', 'file_search_path or home_directory is set');
    return [whole(quoteText(copied), await countGlobs([copied], request), false)];
  }
  if (noScan) throw new Refusal(noScan.code, noScan.detail);
  if (await runsNoQuery(sql, request)) return [];

  const { planned } = await respell(sql, request);
  const known = planned.knowsParameters ? request : { ...request, parameters: new Map() };
  const query = await findScans(planned.text, await session.snapshot(), known, false);
  const { unseen, sites } = query.statement;
  if (unseen) throw new Refusal(unseen.code, unseen.detail);
  const counts: ScanCount[] = [];
  for (const site of sites) counts.push(await countScan(site, query, known));
  return counts;
}

/** The same scans under a plan. One that cannot be matched to a scan of the plan still counts whole. */
export function underPlan(
  counts: readonly ScanCount[],
  keptPaths: ReadonlyMap<Site, readonly string[]> | undefined,
): ScanCount[] {
  const narrowed = [...(keptPaths ?? [])];
  // Scans with the same text may have other files, as `read_parquet(?)` has. Matching the smallest errs towards more.
  return counts
    .toSorted((a, b) => a.totalFiles - b.totalFiles)
    .map((count) => {
      const place = count.isIndexed ? narrowed.findIndex(([site]) => site.source === count.source) : -1;
      const [match] = place < 0 ? [] : narrowed.splice(place, 1);
      return match ? { ...count, keptFiles: match[1].length } : count;
    });
}

export function keptFilesOf(counts: readonly ScanCount[]): number {
  return sum(counts, ({ keptFiles }) => keptFiles);
}

/** Throws a `Refusal` if the other side of a join, which is read while planning, alone has more files than are allowed. */
export async function requireAllowedSide(
  sql: string,
  keptPaths: ReadonlyMap<Site, readonly string[]> | undefined,
  request: Request,
): Promise<void> {
  const { allowedFiles } = request;
  if (allowedFiles !== undefined && keptFilesOf(underPlan(await countFiles(sql, request), keptPaths)) > allowedFiles)
    throw new Refusal('join-side-large', `over the limit of ${allowedFiles} files`);
}

function whole(source: string, totalFiles: number, isIndexed: boolean): ScanCount {
  return { source, totalFiles, keptFiles: totalFiles, isIndexed };
}

async function countScan(site: Site, query: BoundQuery, request: Request): Promise<ScanCount> {
  const { scans, constantOf, catalog, snapshot } = query;
  const scan = scans.find((one) => one.site === site);
  const globs =
    scan?.patterns.map(({ text }) => text) ??
    pathsOf(rewrite(site.paths, constantOf)) ??
    (await globsOf(site, constantOf, catalog.functions, snapshot, request)).globs;
  // A private connection would look for these in another place.
  if (!scan && (snapshot.settings.file_search_path || snapshot.settings.home_directory))
    await globsOf(site, constantOf, catalog.functions, snapshot, request);
  const total = await countGlobs(expandFolders(globs, site.reader.format, false), request);
  return whole(site.source, total, scan !== undefined && isIndexed(scan));
}

/** The lister's answer is kept for the next statement. What it refuses, such as a pipe, DuckDB can still count. */
async function countGlobs(globs: readonly string[], { runtime, signal, startedAt }: Request): Promise<number> {
  // A URL that is not in a bucket names one file, and its `?` is no wildcard.
  const isOneFile = (glob: string): boolean =>
    /^https?:\/\//i.test(glob) || (!isListable(glob) && !WILDCARD.test(glob));
  const rest = globs.filter((glob) => !isOneFile(glob));
  const named = globs.length - rest.length;
  if (rest.length === 0) return named;
  const listed = rest.every(isListable)
    ? await runtime.lister.list(parsePatterns(rest), false, startedAt).catch(unlessRefused)
    : undefined;
  if (listed) return named + listed.listing.paths.length;
  const list = `system.main.list_value(${rest.map(quoteText).join(', ')})`;
  const [[found] = []] = await runtime.engine.rows(`SELECT count(*) FROM glob(${list})`, [], { signal });
  return named + Number(found);
}

/** DESCRIBE, and EXPLAIN without ANALYZE, bind a query and read none of its rows. */
function onlyDescribes(sql: string): boolean {
  if (!/\b(describe|explain)\b/i.test(sql) || splitStatements(sql).length > 1) return false;
  const tokens = tokenize(sql);
  const prefix = tokens.slice(0, afterExplain(tokens));
  // To bind a PIVOT without IN, DuckDB reads the column's values.
  if (tokens.some((token) => isWord(token, 'pivot', 'pivot_wider'))) return false;
  const analyses = prefix.some(({ value }) => /^analy[sz]e$/i.test(value));
  return isWord(tokens[0], 'describe') || (prefix.length > 0 && !analyses);
}

/** The path in `COPY t FROM 'path'`. */
function copiedPath(sql: string): string | undefined {
  const tokens = /\bcopy\b/i.test(sql) && splitStatements(sql).length === 1 ? tokenize(sql) : [];
  if (!isWord(tokens[0], 'copy') || isSymbol(tokens[1], '(')) return undefined;
  const from = tokens.findIndex((token) => isWord(token, 'from'));
  const [path, next] = tokens.slice(from + 1);
  // A string may go on in the next line, and one that starts with E has escapes.
  return path?.kind === 'string' && /^['$]/.test(path.text) && next?.kind !== 'string' ? path.value : undefined;
}

/** Whether the statement only stores a query, or names a file without reading it, as `COPY t TO 'a.csv'` does. */
async function runsNoQuery(sql: string, { session }: Request): Promise<boolean> {
  try {
    plannedQuery(sql);
    return false;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.reason.code === 'stored-query' || error.reason.code === 'no-lake') return true;
    const { calls, paths } = sourcesIn(sql);
    const names = tokenize(sql).filter(({ kind }) => kind === 'word' || kind === 'name');
    const runsUnseen = readsUnseen(sql) || names.some((token) => isWord(token, 'execute', 'import', 'import_database'));
    // Without its strings, the text still shows whether it names a view over files.
    const byNames = await whyNoScan(`FROM ${names.map(({ text }) => text).join(' ')} ()`, session, true);
    const mayRead = calls.length + paths.length > 0 || runsUnseen || byNames?.code !== 'no-lake';
    if (error.reason.code !== 'unsupported-statement' || mayRead) throw error;
    return true;
  }
}
