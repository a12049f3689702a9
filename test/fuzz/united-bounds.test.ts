import fs from 'node:fs';
import { IS_DUCKDB_1 } from '../../duckdb/version.ts';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

async function unitedLake(options) {
  const { plain, db, check } = await pair(options);
  const dir = scratchDir();
  const write = (name, type, from) =>
    plain.run(
      `COPY (SELECT range::${type} AS v, range AS id FROM range(${from}, ${from + 9})) TO '${dir}/${name}.parquet'`,
    );
  for (const part of [1, 2, 3]) fs.mkdirSync(`${dir}/p=${part}`);
  return { db, check, write, lake: `read_parquet('${dir}/*/*.parquet', union_by_name = true)` };
}

test('a filter on a partition does not leave DuckDB only the files with a narrower type', async () => {
  const { db, check, write, lake } = await unitedLake();
  await write('p=1/a', 'INTEGER', 1);
  await write('p=2/a', 'BIGINT', 100);
  await write('p=3/a', 'BIGINT', 200);
  await write('p=3/b', 'BIGINT', 300);
  await db.indexes.create(lake, { columns: ['v', 'id'] });

  const widened = await check(`SELECT v FROM ${lake} WHERE p <> 2 AND v < 3`);
  expect([widened.rows.length, widened.opened.length]).toEqual([2, IS_DUCKDB_1 ? 4 : 2]);
  expect(widened.report.reason?.detail ?? '').not.toContain('INTERNAL');
  for (const sql of [
    `SELECT v, count(*) FROM ${lake} WHERE p <> 2 AND id < 3 GROUP BY v`,
    `SELECT v FROM (FROM ${lake} WHERE p <> 2 AND id < 3 LIMIT 5) WHERE v < 3`,
  ]) {
    const { rows, opened, report } = await check(sql);
    expect([rows.length, opened.length]).toEqual([2, IS_DUCKDB_1 ? 4 : 2]);
    expect(report.reason?.code).not.toBe('lookup-failed');
  }
  for (const filter of ['v < 3', 'p <> 2 AND id < 3']) {
    const { rows, opened } = await check(`SELECT id FROM ${lake} WHERE ${filter}`);
    expect([rows.length, opened.length]).toEqual([2, 2]);
  }
});

test('nor does it where the narrower type is in a file that is not indexed yet', async () => {
  const { db, check, write, lake } = await unitedLake();
  for (const [number, name] of ['p=2/a', 'p=3/a', 'p=3/b'].entries()) await write(name, 'BIGINT', 100 * (number + 1));
  await db.indexes.create(lake, { columns: ['v'] });
  const sql = `SELECT id FROM ${lake} WHERE p <> 2 AND v < 3`;

  await write('p=1/a', 'BIGINT', 1);
  const alike = await check(sql);
  expect([alike.rows.length, alike.opened.length, alike.report.reason]).toEqual([2, 2, undefined]);
  await write('p=1/a', 'INTEGER', 1);
  const narrower = await check(sql);
  expect([narrower.rows.length, narrower.opened.length]).toEqual([2, IS_DUCKDB_1 ? 4 : 2]);
  expect(narrower.report.reason?.code).not.toBe('lookup-failed');
});

test('nor beside an index that answers for the other files', async () => {
  const { db, check, write, lake } = await unitedLake({ fromIndex: true });
  for (const name of ['p=2/a', 'p=3/a', 'p=3/b']) await write(name, 'BIGINT', 2);
  await db.indexes.create(lake, { columns: [{ column: 'v', include: ['id'] }] });
  await write('p=1/a', 'INTEGER', 1);
  const { rows, opened, scan } = await check(`SELECT id FROM ${lake} WHERE p <> 2 AND v < 3`);
  expect([rows.length, scan.narrowed, opened.length]).toEqual([4, 'index', 2]);
});
