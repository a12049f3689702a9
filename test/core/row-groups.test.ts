import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

test('row groups are skipped within a large file', async () => {
  const { plain, db, check } = await pair();
  const dir = scratchDir();
  for (const file of [0, 1]) {
    await plain.run(
      `COPY (SELECT i, md5(i::VARCHAR) AS key FROM range(${file}, 60000, 2) t(i)) TO '${dir}/f${file}.parquet' (ROW_GROUP_SIZE 2048)`,
    );
  }
  await db.indexes.create(dir, { columns: [{ column: 'key', kind: 'hash' }] });
  const { opened, scan, report, rows } = await check(`SELECT i FROM '${dir}/*.parquet' WHERE key = md5('40001')`);
  expect([rows, opened, scan.narrowed]).toEqual([['["40001"]'], ['f1.parquet'], 'row-groups']);
  expect(report.rewrittenSql).toContain('file_row_number BETWEEN 20000 AND 20000');
});

/** Three files of 30 row groups. Each has one row in which `k` is -1. */
async function largeFiles(moreColumns = () => '') {
  const both = await pair();
  const dir = scratchDir();
  for (const file of [0, 1, 2]) {
    const rows = `SELECT ${file} AS file, if(i = 5000, -1, i + ${file} * 100000) AS k, i::VARCHAR AS s${moreColumns(file)} FROM range(61440) t(i)`;
    await both.plain.run(`COPY (${rows}) TO '${dir}/f${file}.parquet' (ROW_GROUP_SIZE 2048)`);
  }
  await both.db.indexes.create(dir, { columns: ['k'] });
  return { ...both, lake: `'${dir}/*.parquet'` };
}

test('row groups are skipped below a LIMIT', async () => {
  const { check, lake } = await largeFiles();
  for (const tail of ['ORDER BY k LIMIT 2', 'LIMIT 2 OFFSET 1']) {
    const { opened, scan } = await check(`SELECT s FROM ${lake} WHERE k BETWEEN 107000 AND 107001 ${tail}`);
    expect([opened, scan.narrowed]).toEqual([['f1.parquet'], 'row-groups']);
  }
});

test('a file that needs the first one for its schema is read whole below a LIMIT', async () => {
  const { both, check, lake } = await largeFiles((file) => (file > 0 ? ', 1 AS extra' : ''));
  await both('BEGIN');
  const sql = `SELECT s FROM ${lake} WHERE k = 107000`;
  expect((await check(sql)).scan.narrowed).toBe('row-groups');
  expect(await check(`${sql} ORDER BY k LIMIT 2`)).toMatchObject({
    opened: ['f0.parquet', 'f1.parquet'],
    rows: ['["7000"]'],
  });
});

test('on one thread, rows reach aggregates and sorts in the order of the files', async () => {
  const { both, check, lake } = await largeFiles();
  await both('SET threads = 1');
  expect((await check(`SELECT last(file), list(file) FROM ${lake} WHERE k = -1`)).rows).toEqual(['["2","[0, 1, 2]"]']);
  await check(`SELECT file FROM ${lake} WHERE k = -1 ORDER BY s`, undefined, true);
  expect((await check(`SELECT file FROM ${lake} WHERE k = -1`, undefined, true)).scan.narrowed).toBe('row-groups');
});

test('pieces are read side by side, and their rows still come in the order of the files', async () => {
  const { both, check, lake } = await largeFiles((file) => (file === 1 ? ', 1 AS extra' : ''));
  await both("SET threads = 4; SET default_order = 'DESC'");
  const sql = `FROM ${lake} WHERE k IN (-1, 7, 150000, 230000)`;
  const { rows, opened, report } = await check(sql, undefined, true);
  expect([rows.length, opened]).toEqual([6, ['f0.parquet', 'f1.parquet', 'f2.parquet']]);
  expect(report.rewrittenSql).toContain('ORDER BY file_index');

  // The range leaves too many rows of f2 to list, so that piece must keep its place without being sorted.
  const mixed = await check(`FROM ${lake} WHERE k = -1 OR k BETWEEN 204000 AND 206000`, undefined, true);
  expect([mixed.rows.length, mixed.scan.narrowed]).toEqual([2003, 'row-groups']);
  expect(mixed.report.rewrittenSql).toMatch(/ORDER BY file_index.*UNION ALL/);
});

test('below a LIMIT, pieces are read in turn, so that the statement can stop early', async () => {
  const { both, check, lake } = await largeFiles();
  await both('SET threads = 4');
  const { rows, scan, report } = await check(`SELECT file FROM ${lake} WHERE k = -1 LIMIT 2`, undefined, true);
  expect([rows, scan.narrowed]).toEqual([['["0"]', '["1"]'], 'row-groups']);
  expect(report.rewrittenSql).not.toContain('ORDER BY');
});

test('row groups are skipped in many files if those are large', async () => {
  const { plain, db, check } = await pair();
  const dir = scratchDir();
  for (const file of [0, 1]) {
    const rows = `SELECT i + ${file} * 100000 AS k, repeat(md5(i::VARCHAR), 16) AS padding FROM range(20480) t(i)`;
    await plain.run(`COPY (${rows}) TO '${dir}/f${file}.parquet' (ROW_GROUP_SIZE 2048, COMPRESSION uncompressed)`);
  }
  await db.indexes.create(dir, { columns: ['k'] });
  // Each mention of a file is a piece of its own.
  const list = [0, ...Array(80).fill(1)].map((file) => `'${dir}/f${file}.parquet'`);
  const { rows, opened, scan } = await check(`SELECT k FROM read_parquet([${list}]) WHERE k = 107000`);
  expect([rows.length, opened, scan.narrowed]).toEqual([80, ['f1.parquet'], 'row-groups']);
});
