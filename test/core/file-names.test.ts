// A filter on the path of a file needs no index on it.
import { indexedLake } from '../support/skipping.ts';

let check;
let glob;
beforeAll(async () => {
  ({ check, glob } = await indexedLake({ columns: ['k'] }));
});

test.each([
  ['', "filename LIKE '%f003.parquet'", ['f003']],
  ['', "t.filename LIKE '%f003.parquet' OR k = 105", ['f003', 'f005']],
  [', filename = true', String.raw`regexp_extract(filename, 'f(\d+)\.parquet', 1)::INTEGER % 7 = 0`, ['f000', 'f007']],
  [", filename = 'Origin', union_by_name = true", "parse_filename(origin) = 'f002.parquet'", ['f000', 'f002']],
  ['', "parse_filename(filename) < 'f006' AND k IN (105, 110)", ['f005']],
])('with the options [%s], %s skips files', async (options, filter, files) => {
  const { rows, opened, scan } = await check(`SELECT id FROM read_parquet('${glob}'${options}) t WHERE ${filter}`);
  expect([rows.length > 0, opened]).toEqual([true, files.map((file) => `${file}.parquet`)]);
  expect(scan.clauses.some(({ index }) => index?.includes('file names'))).toBe(true);
});

test('the name means another table’s column, or a file’s own, where there is one', async () => {
  const joined = await check(`SELECT id FROM '${glob}', (SELECT 'x' AS filename) o WHERE o.filename = 'x'`);
  expect(joined.rows).toHaveLength(96);
  const own = await indexedLake({ select: "i AS k, 'n' || i AS filename", columns: ['k'] });
  const { rows, scan } = await own.check(`SELECT k FROM ${own.lake} WHERE filename = 'n21'`);
  expect([rows, scan.reason]).toMatchObject([['["21"]'], { code: 'no-index', detail: 'filename' }]);
});

test('a glob without a folder gives the file names that DuckDB does', async () => {
  const { dir, check } = await indexedLake();
  const before = process.cwd();
  process.chdir(dir);
  try {
    expect((await check("SELECT filename FROM '*.parquet' WHERE k = 25")).opened).toEqual(['f005.parquet']);
  } finally {
    process.chdir(before);
  }
});
