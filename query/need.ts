import { sum } from '../base/collections.ts';
import type { Need } from '../indexes/lookup/covering.ts';
import { readsClock } from '../sql/clock.ts';
import { mentions, mindsOrder } from '../sql/document.ts';
import { fieldsOf } from '../sql/expr.ts';
import { readsOf } from '../sql/read-columns.ts';
import { hasParameter } from '../sql/splice.ts';
import type { Use } from '../sql/use.ts';
import type { StatementContext } from './context.ts';
import { effectsOf } from './effects.ts';
import type { OpenScan } from './open-scan.ts';

/** Virtual columns exist only in a reader, and a sample with a seed depends on how rows come in chunks. */
const NEEDS_FILES = ['filename', 'file_row_number', 'sample', 'tablesample'];

/** What a query must give to stand in the place of a scan with this one use. Nothing if only the files will do. */
export function needOf({ site, lake }: OpenScan, use: Use, context: StatementContext): Need | undefined {
  const { statement, catalog, snapshot, request } = context;
  const { functions } = catalog;
  const drawsValues = [...statement.calls].some(
    (name) => name !== 'getvariable' && functions.classOf(name) === 'volatile',
  );
  const hidesNames = lake.columns.some(({ name }) => /^(file_index|file_row_number)$/i.test(name));
  if (drawsValues || hidesNames || catalog.foldsNames || hasParameter(site) || context.target === 'changes')
    return undefined;
  if (request.runtime.options.fromIndex === false || mentions(statement, catalog, NEEDS_FILES)) return undefined;
  // A statement that reads an index fails if upkeep removes a part just then, or if a guard on the clock no longer holds.
  const effects = request.session.mayBeInTransaction ? 'lasting' : effectsOf(context);
  if (effects !== 'none' && use.filters.some(({ expr }) => readsClock(expr, functions))) return undefined;
  const reads = readsOf(site, lake.columns, statement, functions);
  if (!reads) return undefined;

  // One thread adds rows up in the order of the scan, so that even rounding and the order of groups are repeatable.
  const isOneThread = snapshot.settings.threads === '1' || sum(lake.groups, ({ rowGroups }) => rowGroups) === 1;
  const mayUnite = !isOneThread || !mindsOrder(statement, catalog);
  const compared = [...use.filters, ...(use.rankings ?? [])].flatMap(({ expr }) => fieldsOf(expr));
  return {
    ...reads,
    isOrdered: reads.columns.length > 0 && !(reads.isSummed && mayUnite),
    trustsOddBounds: compared.some((field) => field.use === use.id && /^(FLOAT|DOUBLE|DECIMAL)/.test(field.type.sql)),
    mayStopEarly: !reads.isSummed && !use.rankings && mentions(statement, catalog, ['limit', 'fetch', 'exists']),
    mayUnite: mayUnite || reads.columns.length === 0,
    mayReadParts: effects === 'none' || effects === 'transactional',
    mayGuard: effects === 'none',
    isPlain: (sql) =>
      (sql.match(/\w+(?=\()|[-+*&|]+/g) ?? []).every((name) => functions.classOf(name.toLowerCase()) !== 'macro'),
  };
}
