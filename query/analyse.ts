import { sum } from '../base/collections.ts';
import { foldName } from '../base/quote.ts';
import { type Reason, Refusal, reason } from '../base/reasons.ts';
import { causeOf } from '../duckdb/failures.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import { SandboxError } from '../duckdb/sandbox.ts';
import { hasBinaryStrings, PLAIN_PARSING, parsingChanges } from '../duckdb/settings.ts';
import { expandFolders, parsePatterns, WILDCARD } from '../lake/paths/pattern.ts';
import { allowsFolder, requireReach } from '../lake/paths/reach.ts';
import { spellsOutColumns } from '../lake/reading/ways.ts';
import { pathsOf } from '../lake/source.ts';
import type { Column, Expr } from '../sql/ast.ts';
import { bindStatement } from '../sql/bind.ts';
import type { Catalog, CatalogEntry, Functions } from '../sql/catalog.ts';
import { type BoundStatement, mentions, type Site } from '../sql/document.ts';
import { contains, isOp, rewrite, stringOf } from '../sql/expr.ts';
import { type Predicate, predicatesOf } from '../sql/predicate.ts';
import { pushDown } from '../sql/pushdown.ts';
import type { Use } from '../sql/use.ts';
import { requireSoundBlobs } from './blob-join.ts';
import { Budget } from './budget.ts';
import { type ConstantOf, constantsOf, globsOf } from './constants.ts';
import { functionsFor } from './functions.ts';
import { requireSoundFetch } from './late-fetch.ts';
import { macroSource } from './macro-source.ts';
import { type LakeScan, type OpenScan, openScan } from './open-scan.ts';
import type { Request } from './request.ts';
import { requireSameStore } from './same-store.ts';
import type { Snapshot } from './user-session.ts';
import { fullScanCost, globCost, itemsIn, readingWork, WORK } from './work.ts';

/** A query whose scans are known, each with its paths and catalogs or with the reason why it is left alone. */
export interface BoundQuery {
  readonly snapshot: Snapshot;
  readonly catalog: Catalog;
  readonly statement: BoundStatement;
  readonly constantOf: ConstantOf;
  readonly tableColumns: ReadonlyMap<CatalogEntry, readonly Column[]>;
  readonly scans: readonly LakeScan[];
  readonly refusals: Map<Site, Reason>;
  /** Whether a sandbox was known of when the scans were found. One may be set up at any time. */
  readonly isSandboxed: boolean;
}

/** The scans whose files were listed, with the filters that reach each use of one. */
export interface FilteredScans {
  readonly opened: readonly OpenScan[];
  readonly uses: readonly Use[];
  readonly predicates: readonly Predicate[];
}

/** Parses a query, and looks for its scans' indexes. It lists no data files. */
export async function findScans(
  query: string,
  snapshot: Snapshot,
  request: Request,
  afresh: boolean,
  known?: Functions,
): Promise<BoundQuery> {
  const { catalogs, engine } = request.runtime;
  const oddParsing = parsingChanges(PLAIN_PARSING, snapshot.settings);
  requirePlainParsing(query, oddParsing, snapshot, request);
  const { catalog, statement } = await bindQuery(query, snapshot, request, known);
  const { functions } = catalog;
  const callsMacro = [...statement.calls].some((name) => functions.classOf(name) === 'macro');
  const looksAtItself = (name: string): boolean =>
    statement.calls.has(name) || (callsMacro && functions.macroText.includes(`${name}(`));
  if (['current_query', 'stats'].some(looksAtItself))
    throw new Refusal('unsupported-statement', 'it reads its own text or plan');
  const showsPaths = mentions(statement, catalog, ['filename']);
  const constantOf = await constantsOf(statement, functions, request);
  const isSandboxed = statement.sites.length > 0 && (await engine.sandbox.isActive());
  const scans: LakeScan[] = [];
  const refusals = new Map<Site, Reason>();
  for (const site of statement.sites) {
    await refusing(site, refusals, request, async () => {
      if (site.refusal) throw new Refusal(site.refusal.code, site.refusal.detail);
      // The names of fields in `columns` would be folded too, and no longer match the keys.
      if (catalog.foldsNames && spellsOutColumns(site.reader))
        throw new Refusal('parser-setting', 'preserve_identifier_case');
      const { globs, isList } = await globsOf(site, constantOf, functions, snapshot, request);
      await requireSameStore(globs, snapshot, request);
      const patterns = parsePatterns(expandFolders(globs, site.reader.format, showsPaths));
      await requireReach(patterns, engine.sandbox);
      const found = await catalogs.find(patterns, afresh);
      // A catalog may have been read before there was a sandbox.
      const isAllowed = await Promise.all(found.map(({ home }) => allowsFolder(home.folder, engine.sandbox)));
      scans.push({ site, patterns, isList, catalogs: found.filter((_, index) => isAllowed[index]) });
    });
  }
  if (scans.length > 0 && (statement.entries.size > 0 || statement.expandsMacros))
    await request.session.requireCatalog();
  const tableColumns = new Map<CatalogEntry, readonly Column[]>();
  for (const entry of scans.length > 0 ? statement.entries : []) {
    const columns = entry.kind === 'table' ? await request.session.columnsOf(snapshot, entry) : undefined;
    if (columns?.length) tableColumns.set(entry, columns);
  }
  return { snapshot, catalog, statement, constantOf, tableColumns, scans, refusals, isSandboxed };
}

export function catalogOf(snapshot: Snapshot, functions: Functions): Catalog {
  const oddParsing = parsingChanges(PLAIN_PARSING, snapshot.settings);
  return {
    functions,
    currentDatabase: snapshot.currentDatabase,
    named: (name) => snapshot.entries.get(name) ?? [],
    lossyViewText: QUIRKS.hasLossyViewText,
    lossyDefaults: QUIRKS.hasLossyDefaults,
    integerDivision: oddParsing.includes('integer_division'),
    foldsNames: oddParsing.includes('preserve_identifier_case'),
  };
}

async function bindQuery(
  query: string,
  snapshot: Snapshot,
  request: Request,
  given: Functions | undefined,
): Promise<Pick<BoundQuery, 'catalog' | 'statement'>> {
  const { runtime, session } = request;
  const [parsed, known] = await Promise.all([
    runtime.parser.parse(query),
    given ?? functionsFor(query, snapshot, request),
  ]);
  const bind = async (functions: Functions): Promise<Pick<BoundQuery, 'catalog' | 'statement'>> => {
    const catalog = catalogOf(snapshot, functions);
    return { catalog, statement: await bindStatement(parsed, catalog, runtime.parser, macroSource(snapshot, request)) };
  };
  const bound = await bind(known);
  // A table macro may have been made through a handle that is not wrapped. If not, the statement is about to fail.
  return bound.statement.callsUnknown ? bind(await session.functions(true)) : bound;
}

/** Throws a `Refusal` if DuckDB reads the user's text in another way than the tree or a rewritten text would be read. */
function requirePlainParsing(
  query: string,
  odd: readonly string[],
  { settings }: Snapshot,
  { preparedUnder }: Request,
): void {
  // Lookups mirror the other two: one concerns only how names are shown, and the other leaves the tree as it is.
  const matters = (name: string): boolean =>
    name === 'regex_match_operator_semantics'
      ? /~|similar/i.test(query)
      : name !== 'preserve_identifier_case' && name !== 'integer_division';
  const [name] = [...odd.filter(matters), ...parsingChanges(preparedUnder ?? settings, settings)];
  if (name) throw new Refusal('parser-setting', name);
}

async function refusing(
  site: Site,
  refusals: Map<Site, Reason>,
  { signal }: Request,
  work: () => Promise<void>,
): Promise<void> {
  try {
    await work();
  } catch (error) {
    signal.throwIfAborted();
    refusals.set(site, reasonFor(error));
  }
}

function reasonFor(error: unknown): Reason {
  if (error instanceof Refusal) return error.reason;
  if (error instanceof TypeError || error instanceof RangeError) return reason('internal-error', causeOf(error));
  return error instanceof SandboxError ? reason('sandboxed') : reason('unsupported-source', causeOf(error));
}

export function isIndexed({ catalogs }: LakeScan): boolean {
  return catalogs.some(({ segments }) => segments.length > 0);
}

/** A scan of a few named files is cheap to describe, and may be the small side of a join. */
export function isSmall({ patterns }: LakeScan): boolean {
  return patterns.length <= 8 && !patterns.some(({ text }) => WILDCARD.test(text));
}

/** Lists the files of the scans that `wanted` picks, learns their columns, and carries the filters down to them. */
export async function filterScans(
  query: BoundQuery,
  wanted: (scan: LakeScan) => boolean,
  request: Request,
): Promise<FilteredScans> {
  return findFilters(query, await openScans(query, wanted, request), request, new Budget('tightest'));
}

export async function openScans(
  query: BoundQuery,
  wanted: (scan: LakeScan) => boolean,
  request: Request,
): Promise<OpenScan[]> {
  const { snapshot, statement, refusals } = query;
  const text = statement.documents.map(({ parsed }) => parsed.text).join();
  const opened: OpenScan[] = [];
  for (const scan of query.scans.filter(wanted)) {
    await refusing(
      scan.site,
      refusals,
      request,
      async () => void opened.push(await openScan(scan, text, snapshot, request)),
    );
  }
  return opened;
}

/** Carries the filters down to the opened scans. Throws a `Refusal` if the statement must then run as written. */
export function findFilters(
  query: BoundQuery,
  opened: readonly OpenScan[],
  request: Request,
  budget: Budget,
): FilteredScans {
  const { snapshot, catalog, statement, constantOf, tableColumns } = query;
  for (const scan of opened) budget.expect(scan, globCost(scan.lake.listing) + fullScanCost(scan.lake.groups));
  const tokens = statement.documents.map(({ parsed }) => parsed.tokens);
  budget.spend(readingWork(tokens, statement.sites.length));
  const onTableUse = (): void => budget.spend(WORK.tableUse);
  const scanColumns = new Map(opened.map(({ site, lake }) => [site, lake.columns]));
  const analysis = pushDown(statement, {
    functions: catalog.functions,
    scanColumns,
    tableColumns,
    constantOf,
    onTableUse,
  });
  requireSoundFetch(analysis, opened, ({ paths }) => pathsOf(rewrite(paths, constantOf)));
  requireSoundBlobs(analysis);
  // Clauses that cross a join are compared by their text, which holds every item of a bound list.
  const items = analysis.uses.length > 1 ? sum(request.parameters.values(), itemsIn) : 0;
  budget.spend(WORK.filter * sum(analysis.uses, ({ filters }) => filters.length) + WORK.key * items);
  const predicates = predicatesOf(analysis, catalog.functions, hasBinaryStrings(snapshot.settings));
  if (catalog.foldsNames) {
    const written = analysis.uses.flatMap(({ filters, rankings = [] }) => [...filters, ...rankings]);
    const exprs = [...written.map(({ expr }) => expr), ...predicates.flatMap(({ clauses }) => clauses.flat())];
    if (exprs.some((expr) => contains(expr, isCasedKey)))
      throw new Refusal('parser-setting', 'preserve_identifier_case');
  }
  return { opened, uses: analysis.uses, predicates };
}

/** The keys of maps and of JSON mind their case, so `m.K` reads another key once names are parsed in lower case. */
function isCasedKey(expr: Expr): boolean {
  const key = isOp(expr, 'dot') ? stringOf(expr.args[1]) : undefined;
  return key !== undefined && key !== foldName(key);
}
