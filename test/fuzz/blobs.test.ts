import { IS_DUCKDB_1 } from '../../duckdb/version.ts';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

/** Each file has one value of `b`, whose bytes are printed with escapes, and ten rows that are tagged 'rare'. */
async function blobLake(options, indexing) {
  const both = await pair();
  const dir = scratchDir();
  for (let file = 0; file < 8; file++) {
    const items = `i + ${file * 1000} AS id, '\\xB${file}z'::BLOB AS b, if(i < 10, 'rare', 'common') AS tag`;
    await both.plain.run(`COPY (SELECT ${items} FROM range(1000) t(i)) TO '${dir}/${file}.parquet' (${options})`);
  }
  await both.db.indexes.create(`${dir}/*.parquet`, { columns: ['id', 'tag'], ...indexing });
  return { ...both, lake: `'${dir}/*.parquet'` };
}

test('a join on a BLOB runs as written where DuckDB could lose its rows', async () => {
  const { check, lake } = await blobLake('FORMAT parquet');
  for (const sql of [
    `SELECT x.id, y.id FROM ${lake} x JOIN ${lake} y ON x.b = y.b AND y.id IN (5, 3005, 6005) WHERE x.id = 3001`,
    `SELECT id FROM ${lake} WHERE id = 3001 AND b IN (SELECT b FROM ${lake} WHERE id IN (5, 3005, 6005))`,
  ]) {
    const { opened, report } = await check(sql);
    expect([opened.length, report.reason?.code]).toEqual(IS_DUCKDB_1 ? [8, 'unsupported-statement'] : [3, undefined]);
  }
  const other = await check(
    `SELECT y.b FROM ${lake} x JOIN ${lake} y USING (id) WHERE x.id = 3001 AND y.b IS NOT NULL`,
  );
  expect([other.rows.length, other.opened]).toEqual([1, ['3.parquet']]);
});

test('a filter on a BLOB finds its rows in a copy, although that has Bloom filters', async () => {
  const { check, lake } = await blobLake('WRITE_BLOOM_FILTER false', { materialize: 0.5 });
  const { rows, opened, scan } = await check(`SELECT id FROM ${lake} WHERE tag = 'rare' AND b = '\\xB3z'::BLOB`);
  expect([rows.length, scan.narrowed, opened]).toEqual([10, 'materialized', []]);
});
