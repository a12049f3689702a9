import { indexedLake } from '../support/skipping.ts';

/** A lake, and a check that repeats a statement until DuckDB reads no part of an index for it, if it ever gets there. */
async function repeating(shape) {
  const lake = await indexedLake(shape);
  const log = await lake.instance.connect();
  async function repeat(sql, files) {
    for (let round = 0; round < 5; round++) {
      const { opened } = await lake.check(sql);
      expect([sql, opened]).toEqual([sql, files.map((file) => `f00${file}.parquet`)]);
      const parts = await log.runAndReadAll("FROM duckdb_logs_parsed('FileSystem') WHERE path LIKE '%.lsk-part'");
      if (parts.currentRowCount === 0) return 'memory';
    }
    return 'statement';
  }
  return { ...lake, repeat };
}

// File `n` holds only the `n`-th text. In UTF-16 the last two would sort the other way round.
const TEXTS = "['', 'A', 'a', 'a' || chr(0), 'ab', NULL, '\uff5e', '\u{1f600}'][i % 8 + 1]";

test.each([true, false])('texts are found in decoded parts, with preserve_insertion_order = %s', async (keepsOrder) => {
  const { both, repeat, lake } = await repeating({ select: `i AS id, ${TEXTS} AS s`, columns: ['s'] });
  await both(`SET preserve_insertion_order = ${keepsOrder}`);
  for (const [where, files] of [
    ["s = 'a'", [2]],
    ["s = ''", [0]],
    ["s IN ('A', 'ab', 'b')", [1, 4]],
    ["s > 'a'", [3, 4, 6, 7]],
    ["s BETWEEN 'b' AND '\uff5e'", [6]],
  ]) {
    expect([where, await repeat(`SELECT id FROM ${lake} WHERE ${where}`, files)]).toEqual([where, 'memory']);
  }
  expect(await repeat(`SELECT id FROM ${lake} WHERE s IS NULL`, [5])).toBe('statement');
  await both("SET default_collation = 'nocase'");
  expect(await repeat(`SELECT id FROM ${lake} WHERE s = 'AB'`, [4])).toBe('statement');
});

test('numbers that are stored as texts are found in decoded parts', async () => {
  const { repeat, lake } = await repeating({ select: 'i AS id, (i % 8 - 4)::DECIMAL(30, 2) AS n', columns: ['n'] });
  expect(await repeat(`SELECT id FROM ${lake} WHERE n BETWEEN -1 AND 1`, [3, 4, 5])).toBe('memory');
});

test('a part with many different texts is left to DuckDB', async () => {
  const { repeat, lake } = await repeating({ rows: 5_000, select: "i AS id, 'k' || i AS s", columns: ['s'] });
  expect(await repeat(`SELECT id FROM ${lake} WHERE s = 'k11'`, [3])).toBe('statement');
});

test.each([
  ['k DESC LIMIT 2', [6, 7]],
  ['k LIMIT 2 OFFSET 1', [0, 1, 2]],
  ['code DESC LIMIT 1', [7]],
])('the first rows by %s are found in decoded parts', async (order, files) => {
  const { repeat, lake } = await repeating({});
  expect(await repeat(`SELECT id FROM ${lake} ORDER BY ${order}`, files)).toBe('memory');
});

test('a text that starts with a byte order mark keeps its place', async () => {
  const select = "i AS id, if(i = 13, chr(65279) || 'a', 'k' || i) AS s";
  const { both, check, repeat, lake } = await repeating({ select, columns: ['s'] });
  expect(await repeat(`SELECT id FROM ${lake} WHERE s = '\ufeffa'`, [5])).toBe('memory');
  expect(await repeat(`SELECT id FROM ${lake} WHERE s > 'z'`, [5])).toBe('memory');
  expect(await repeat(`SELECT id FROM ${lake} ORDER BY s DESC LIMIT 1`, [5])).toBe('memory');

  await both("CREATE TABLE wanted AS SELECT chr(65279) || 'a' AS s; SET VARIABLE wanted = chr(65279) || 'a'");
  const joined = await check(`SELECT id FROM ${lake} JOIN wanted USING (s)`);
  expect([joined.rows, joined.opened]).toEqual([['["13"]'], ['f005.parquet']]);
  expect((await check(`SELECT id FROM ${lake} WHERE s = getvariable('wanted')`)).rows).toEqual(['["13"]']);
});
