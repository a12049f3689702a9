import fs from 'node:fs';
import { IS_DUCKDB_1 } from '../../duckdb/version.ts';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

test('a filter on a partition does not leave DuckDB only the files with a narrower type', async () => {
  const { plain, db, check } = await pair();
  const dir = scratchDir();
  const write = (name, type, from) =>
    plain.run(
      `COPY (SELECT range::${type} AS v, range AS id FROM range(${from}, ${from + 9})) TO '${dir}/${name}.parquet'`,
    );
  for (const part of [1, 2, 3]) fs.mkdirSync(`${dir}/p=${part}`);
  await write('p=1/a', 'INTEGER', 1);
  await write('p=2/a', 'BIGINT', 100);
  await write('p=3/a', 'BIGINT', 200);
  await write('p=3/b', 'BIGINT', 300);
  const lake = `read_parquet('${dir}/*/*.parquet', union_by_name = true)`;
  await db.indexes.create(lake, { columns: ['v', 'id'] });

  const widened = await check(`SELECT v FROM ${lake} WHERE p <> 2 AND v < 3`);
  expect([widened.rows.length, widened.opened.length]).toEqual([2, IS_DUCKDB_1 ? 4 : 2]);
  expect(widened.report.reason?.detail ?? '').not.toContain('INTERNAL');
  for (const filter of ['v < 3', 'p <> 2 AND id < 3']) {
    const { rows, opened } = await check(`SELECT v FROM ${lake} WHERE ${filter}`);
    expect([rows.length, opened.length]).toEqual([2, 2]);
  }
});
