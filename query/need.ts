import { sum } from '../base/collections.ts';
import { foldName } from '../base/quote.ts';
import type { Need } from '../indexes/lookup/covering.ts';
import { hasOddBounds } from '../lake/reading/statistics.ts';
import type { Column } from '../sql/ast.ts';
import { readsClock } from '../sql/clock.ts';
import { type BoundStatement, mentions, mindsOrder } from '../sql/document.ts';
import { fieldsOf } from '../sql/expr.ts';
import { mayFailOnSomeRow } from '../sql/may-fail.ts';
import { namesBelowResult, readsOf } from '../sql/read-columns.ts';
import { hasParameter } from '../sql/splice.ts';
import type { Use } from '../sql/use.ts';
import type { StatementContext } from './context.ts';
import { effectsOf } from './effects.ts';
import type { OpenScan } from './open-scan.ts';

/** Virtual columns exist only in a reader, and a sample with a seed depends on how rows come in chunks. */
const NEEDS_FILES = ['filename', 'file_row_number', 'sample', 'tablesample'];

/** Each scan's need is traced through the whole statement, so with many scans that work would grow with their square. */
const MAX_SCANS = 32;

/** What a query must give to stand in the place of a scan with this one use. Nothing if only the files will do. */
export function needOf(scan: OpenScan, use: Use, context: StatementContext): Need | undefined {
  const { site, lake } = scan;
  const { statement, catalog, snapshot, request } = context;
  if (statement.sites.length > MAX_SCANS) return undefined;
  const { functions } = catalog;
  const reads = needsFiles(scan, context) ? undefined : readsOf(site, lake.columns, statement, functions);
  if (!reads) return undefined;

  // The original text runs if the statement fails, but only where that is safe. It may fail because upkeep has just
  // removed a part, because a guard on the clock no longer holds, or because the filter meets a row that DuckDB would
  // have ruled out first: `WHERE s::INTEGER > 5 AND day = 1` never sees the texts of another day's folder.
  const effects = request.session.mayBeInTransaction ? 'lasting' : effectsOf(context);
  const filters = use.filters.map(({ expr }) => expr);
  if (effects !== 'none' && filters.some((filter) => readsClock(filter, functions))) return undefined;
  if ((effects !== 'none' || request.mode === 'open') && (use.blocked || filters.some(mayFailOnSomeRow)))
    return undefined;

  // One thread takes rows in the order of the scan, so that even rounding, ties and the order of groups are repeatable.
  const isOneThread = snapshot.settings.threads === '1' || sum(lake.groups, ({ rowGroups }) => rowGroups) === 1;
  if (isOneThread && use.rankings && !reads.isSummed) return undefined;
  const mayUnite =
    !isOneThread || !(mindsOrder(statement, catalog) || statement.calls.has('min') || statement.calls.has('max'));
  return {
    ...reads,
    isOrdered: reads.columns.length > 0 && !(reads.isSummed && mayUnite),
    trustsOddBounds: comparesOddTypes(reads.columns, use, statement),
    mayStopEarly: !reads.isSummed && !use.rankings && mentions(statement, catalog, ['limit', 'fetch', 'exists']),
    mayUnite: mayUnite || reads.columns.length === 0,
    mayReadParts: effects === 'none' || effects === 'transactional',
    mayGuard: effects === 'none',
    isPlain: (sql) =>
      (sql.match(/\w+(?=\()|[-+*&|]+/g) ?? []).every((name) => functions.classOf(name.toLowerCase()) !== 'macro'),
  };
}

function needsFiles({ site, lake }: OpenScan, { statement, catalog, request, target }: StatementContext): boolean {
  const drawsValues = (name: string): boolean =>
    name !== 'getvariable' && catalog.functions.classOf(name) === 'volatile';
  return (
    request.runtime.options.fromIndex === false ||
    // The query that such a statement is planned by need not name all that the statement reads.
    target === 'changes' ||
    catalog.foldsNames ||
    hasParameter(site) ||
    [...statement.calls].some(drawsValues) ||
    lake.columns.some(({ name }) => /^(file_index|file_row_number)$/i.test(name)) ||
    mentions(statement, catalog, NEEDS_FILES)
  );
}

/** DuckDB moves some filters further down than lakeskip follows them, so any use of a column but showing it counts. */
function comparesOddTypes(columns: readonly Column[], use: Use, statement: BoundStatement): boolean {
  const odd = columns.filter(({ type }) => hasOddBounds(type));
  if (odd.length === 0) return false;
  const names = namesBelowResult(statement);
  const compared = [...use.filters, ...(use.rankings ?? [])].flatMap(({ expr }) => fieldsOf(expr));
  return odd.some(({ name }) => names.has(foldName(name))) || compared.some(({ type }) => hasOddBounds(type));
}
