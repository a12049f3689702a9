import { at } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import type { Expr } from '../sql/ast.ts';
import { mentions } from '../sql/document.ts';
import { contains, fieldsOf } from '../sql/expr.ts';
import type { Use } from '../sql/use.ts';
import { exprsIn } from '../sql/walk.ts';
import type { StatementContext } from './context.ts';
import type { OpenScan } from './open-scan.ts';

/**
 * What a statement may do with values that the CSV reader has cast straight from their text (`castsInCsvReader`). If it
 * `shows` them, the scan must stay a reader call. If it `compares` them, no index knows what is compared.
 */
export function readerCasts(
  { lake }: OpenScan,
  uses: readonly Use[],
  { statement, catalog, predicates, target }: StatementContext,
): 'none' | 'shows' | 'compares' {
  if (!QUIRKS.castsInCsvReader || lake.reader.format !== 'csv') return 'none';
  const isOwn = ({ path }: { path: readonly string[] }): boolean => !lake.derived.has(foldName(at(path, 0)));
  // A filter on the file's own columns lies between the reader and any cast.
  const unfiltered = uses.filter(({ id }) => !at(predicates, id).clauses.flat().flatMap(fieldsOf).some(isOwn));
  if (unfiltered.length === 0 || lake.physical.every(([, type]) => type === 'VARCHAR')) return 'none';

  const casts = (expr: Expr, isOperand: (arg: Expr) => boolean): boolean =>
    (expr.kind === 'cast' || (expr.kind === 'call' && expr.name === '||')) && expr.args.some(isOperand);
  const isParsed = (arg: Expr): boolean => arg.kind === 'field' && arg.type.sql !== 'VARCHAR' && isOwn(arg);
  const compared = unfiltered.flatMap(({ filters, rankings = [] }) => [
    ...filters,
    ...rankings.flatMap((key) => [key, ...key.tieBreakers]),
  ]);
  if (compared.some(({ expr }) => contains(expr, (part) => casts(part, isParsed)))) return 'compares';
  // A table's columns and the other branch of a set operation lead to casts that the text does not show.
  const mayCast =
    target === 'table' ||
    target === 'changes' ||
    mentions(statement, catalog, ['union', 'except', 'intersect']) ||
    exprsIn(statement.documents.map(({ parsed }) => parsed.query)).some((expr) =>
      casts(expr, ({ kind }) => kind === 'column'),
    );
  return mayCast ? 'shows' : 'none';
}
