import { sum } from '../base/collections.ts';
import { reason } from '../base/reasons.ts';
import type { ScanReport } from '../base/report.ts';
import type { IndexCatalog } from '../indexes/storage/catalog.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { expandFolders, isListable, type Pattern, parsePatterns } from '../lake/paths/pattern.ts';
import { callsOnlyCommon } from '../sql/common-functions.ts';
import { LIMITS } from '../sql/limits.ts';
import { type Token, tokenize } from '../sql/tokens.ts';
import { type WrittenScan, writtenScans } from '../sql/written-scans.ts';
import { Budget } from './budget.ts';
import type { Request } from './request.ts';
import { plainCost, readingWork } from './work.ts';

interface FoundScan extends WrittenScan {
  readonly patterns: readonly Pattern[];
  readonly segments: IndexCatalog['segments'];
}

/**
 * Judges a query by its tokens, before DuckDB is asked anything, since a parse alone takes as long as a scan of a small
 * file. If no scan has an index, or the budget does not cover a parse, this gives the reports of the scans, and the
 * statement runs as written. It gives nothing if planning should go on.
 */
export async function glance(query: string, request: Request): Promise<ScanReport[] | undefined> {
  const { runtime, mode, startedAt } = request;
  if (runtime.options.strategy === 'tightest') return undefined;
  const written = await scansOf(query, request);
  // In a sandbox, DuckDB must be asked about each folder before it is looked at.
  if (!written || written.scans.length === 0 || (await runtime.engine.sandbox.isActive())) return undefined;
  const scans: FoundScan[] = [];
  for (const scan of written.scans) {
    const patterns = parsePatterns(expandFolders(scan.globs, scan.format, false));
    const catalogs = await runtime.catalogs.find(patterns);
    if (catalogs.some(({ problems }) => problems.length > 0)) return undefined;
    scans.push({ ...scan, patterns, segments: catalogs.flatMap(({ segments }) => segments) });
  }
  const indexed = scans.filter(({ segments }) => segments.length > 0);
  // `explain` has the time to find out whether anything else stands in the way. It comes to the same decision.
  if (indexed.length === 0) return mode === 'explain' ? undefined : scans.map((scan) => reportOf(scan));

  const budget = new Budget(runtime.options.strategy);
  const work = readingWork(written.tokens, scans.length);
  // What was indexed is known without a listing, and nearly always shows that a large lake is one.
  for (const scan of indexed) budget.expect(scan, indexedCost(scan));
  if (budget.pays(work)) return undefined;
  const listed = new Map<FoundScan, readonly string[]>();
  for (const scan of indexed) {
    const { files, paths } = (await runtime.lister.list(scan.patterns, false, startedAt)).listing;
    const bytes = sum(files, ({ size }) => size);
    budget.expect(scan, plainCost({ format: scan.format, remote: false }, files.length, bytes));
    listed.set(scan, paths);
  }
  return budget.pays(work) ? undefined : scans.map((scan) => reportOf(scan, listed.get(scan)));
}

/** The scans of a query and of its views, and the tokens of all those texts. Nothing unless all are plainly local. */
async function scansOf(
  query: string,
  { session, parameters }: Request,
): Promise<{ scans: WrittenScan[]; tokens: (readonly Token[])[] } | undefined> {
  const boundText = (id: string): string | undefined => {
    const value = parameters.get(id)?.value;
    return typeof value === 'string' ? value : undefined;
  };
  const found = { scans: [] as WrittenScan[], tokens: [] as (readonly Token[])[] };
  const texts = [{ text: query, within: [] as string[] }];
  for (const { text, within } of texts) {
    const scans = writtenScans(text, boundText);
    if (!scans || texts.length > LIMITS.tableUses || within.length > LIMITS.nesting) return undefined;
    if (session.mayHaveMacros && !callsOnlyCommon(text)) return undefined;
    found.scans.push(...scans);
    found.tokens.push(tokenize(text));
    // A view's text has its own name in it.
    for (const view of await session.lakeViewsIn(text))
      if (!within.includes(view)) texts.push({ text: view, within: [...within, view] });
  }
  return found.scans.every(({ globs }) => globs.every((glob) => isListable(glob) && !isRemote(glob)))
    ? found
    : undefined;
}

const bytesOfSegments = new WeakMap<object, number>();

function indexedCost({ segments, format }: FoundScan): number {
  return sum(segments, ({ files }) => {
    const bytes = bytesOfSegments.get(files) ?? sum(files.size, (size) => size);
    bytesOfSegments.set(files, bytes);
    return plainCost({ format, remote: false }, files.size.length, bytes);
  });
}

/** Only a lake that has an index is listed. */
function reportOf({ source }: FoundScan, paths?: readonly string[]): ScanReport {
  const total = paths?.length ?? 0;
  return {
    source,
    ...{ totalFiles: total, keptFiles: total, staleFiles: 0, estimatedFiles: total },
    ...{ files: paths ?? [], keptRuns: total > 0 ? [[0, total]] : [], staleRuns: [], clauses: [] },
    reason: reason(paths ? 'over-budget' : 'no-index'),
    warnings: [],
  };
}
