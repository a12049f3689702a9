// Ways to give DuckDB only the row groups of some known events. Which is fastest depends on the query and on DuckDB's
// version, so all are timed, and the best is the ideal.
import { groupBy } from '../../dist/base/collections.js';
import { pathList, quotePath } from '../../dist/base/quote.js';

/** DuckDB's default, with which the lake is written. */
const ROW_GROUP_ROWS = 122_880;

/** One scan for each row group, of the rows from its first match to its last. */
function pieces({ filter, matches }, lake) {
  const groups = groupBy(matches, ({ file, row }) => `${file} ${Math.floor(row / ROW_GROUP_ROWS)}`);
  const selects = [...groups.values()].map((some) => {
    const rows = `file_row_number BETWEEN ${some[0].row} AND ${some.at(-1).row}`;
    return `SELECT * FROM read_parquet(${quotePath(lake.file(some[0].file))}) WHERE ${rows} AND ${filter}`;
  });
  return selects.join(' UNION ALL ');
}

/** One scan of the matching files. `id` ascends, so its statistics rule out every row group that has none of the ids. */
function oneScan({ filter, matches }, lake) {
  const files = [...new Set(matches.map(({ file }) => lake.file(file)))];
  return `SELECT * FROM read_parquet(${pathList(files)}) WHERE id IN (${matches.map(({ id }) => id)}) AND ${filter}`;
}

/** By name, functions from a case of events.mjs and its lake to SQL. */
export const IDEAL_FORMS = {
  pieces,
  // DuckDB reads the pieces of a UNION ALL one after another to keep their order, unless the rows are sorted afterwards.
  'sorted pieces': (one, lake) => `${pieces(one, lake)} ORDER BY id`,
  'one scan': oneScan,
};
