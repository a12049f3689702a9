import { indexedLake } from '../support/skipping.ts';

// Row 3 and row 5 lie in files of their own, and all other rows are in March 2024.
const text =
  "CASE i WHEN 3 THEN '-infinity' WHEN 5 THEN 'infinity' WHEN 6 THEN NULL ELSE '2024-03-' || (10 + i % 8) END";

test.each([
  ['DATE', "date_trunc('day', t)"],
  ['DATE', "date_trunc('month', t)"],
  ['TIMESTAMP', "date_trunc('hour', t)"],
  ['TIMESTAMP', 't::DATE'],
  ['TIMESTAMPTZ', "date_trunc('day', t)"],
  ['TIMESTAMP_NS', 't'],
])('an index keeps the infinities of a %s under %s', async (type, column) => {
  const { check, lake } = await indexedLake({ select: `i AS id, (${text})::${type} AS t`, columns: [column] });
  for (const [filter, id] of [
    ["< '2000-01-01'", 3],
    [">= '2100-01-01'", 5],
    ['IS NULL', 6],
  ]) {
    const { rows, opened } = await check(`SELECT id FROM ${lake} WHERE ${column} ${filter}`);
    expect(rows).toEqual([`["${id}"]`]);
    expect(opened.length).toBeLessThanOrEqual(2);
  }
});
