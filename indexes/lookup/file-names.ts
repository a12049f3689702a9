import { LIST, listValue, VARCHAR } from '@duckdb/node-api';
import { at } from '../../base/errors.ts';
import { foldName, quoteText } from '../../base/quote.ts';
import type { Bound } from '../../duckdb/engine.ts';
import { STATEMENT_COST } from '../../estimators/cost.ts';
import type { Lake } from '../../lake/lake.ts';
import type { Expr, Field } from '../../sql/ast.ts';
import { raw, rewrite } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import type { Lookup } from './combine.ts';
import type { LookupContext } from './context.ts';
import { coveredPositions, type IndexedLake } from './indexed-lake.ts';

/** The milliseconds that it takes to send one path to DuckDB and test it. */
const PATH_COST = 0.003;
/** Nothing tells beforehand how many paths pass, but such a filter is seldom written to keep most of them. */
const EXPECTED_SHARE = 0.1;

/** Whether a folded name is the column of each file's path: the one that the option `filename` adds, or the virtual one. */
export function isPathColumn(name: string, { reader, columns, derived, partitioning }: Lake): boolean {
  const { filename: option = 'false' } = reader.layout;
  if (option === 'false') return name === 'filename' && !columns.some((column) => foldName(column.name) === name);
  const isNamed = /^(true|1)$/.test(option) ? name === 'filename' : quoteText(name) === foldName(option);
  return isNamed && derived.has(name) && ![...(partitioning?.keys.keys() ?? [])].some((key) => foldName(key) === name);
}

/** Whether a field comes from a file's path or a row's position, and not from the data. */
export function isDerived({ path: [name = ''] }: Pick<Field, 'path'>, lake: Lake): boolean {
  return lake.derived.has(foldName(name)) || isPathColumn(foldName(name), lake);
}

/** Evaluates a condition on the path column, for the files that other lookups have left. */
export function pathLookup(condition: Expr, lake: IndexedLake, { engine, lease }: LookupContext): Lookup {
  const test = rewrite(condition, (part) => (part.kind === 'field' ? raw('path') : undefined));
  return {
    cost: STATEMENT_COST + PATH_COST * lake.listing.paths.length,
    selections: lake.groups.map(({ files }) => ({ files: EXPECTED_SHARE * files })),
    async run(bitmaps, within) {
      const positions = coveredPositions(lake, within);
      const paths = positions.map((position) => at(lake.listing.paths, position));
      const parameters: Bound[] = [{ value: listValue(paths), type: LIST(VARCHAR) }];
      const sql = `SELECT place FROM (SELECT unnest($1) AS path, unnest(range(${paths.length})) AS place)
        WHERE ${toSql(test, parameters)}`;
      const files = lake.groups.map((): number[] => []);
      for (const [place] of await engine.rows(sql, parameters, lease)) {
        const position = at(positions, Number(place));
        at(files, at(lake.groupOf, position)).push(at(lake.fileOf, position));
      }
      return files.map((some) => ({ files: bitmaps.of(some) }));
    },
  };
}
