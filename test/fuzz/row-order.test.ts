import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

async function lakeOf(files, select, options) {
  const both = await pair(options);
  await both.both('SET threads = 2');
  const dir = scratchDir();
  const write = (file) =>
    both.plain.run(`COPY (${select(file)}) TO '${dir}/${1000 + file}.parquet' (ROW_GROUP_SIZE 4096)`);
  for (let file = 0; file < files; file++) await write(file);
  return { ...both, write, glob: `${dir}/*.parquet` };
}

test('the listed rows of one file keep their order, however many they are', async () => {
  // The key n is in n rows, which lie in row groups of their own.
  const { db, check, glob } = await lakeOf(
    1,
    () => 'SELECT i AS id, if(i // 8192 < i % 8192 AND i % 8192 < 13, i % 8192, -i - 1) AS k FROM range(160000) t(i)',
  );
  await db.indexes.create(glob, { columns: ['k'] });
  for (const k of [2, 4, 5, 6, 12])
    for (const limit of ['', 'LIMIT 3'])
      for (let run = 0; run < 3; run++) {
        const { scan } = await check(`FROM '${glob}' WHERE k = ${k} ${limit}`, undefined, true);
        expect([scan.narrowed, scan.read.rowGroups]).toEqual(['row-groups', k]);
      }
});

test('many new files keep their order beside an index that answers for the others', async () => {
  const select = (file) => `SELECT i + ${file * 10_000} AS id, 1 AS k FROM range(${file % 2 ? 4100 : 3}) t(i)`;
  const { db, check, glob, write } = await lakeOf(3, select, { fromIndex: true });
  await db.indexes.create(glob, { columns: [{ column: 'k', include: ['id'] }] });
  for (let file = 3; file < 11; file++) await write(file);
  const sql = `SELECT id FROM read_parquet('${glob}', union_by_name = true) WHERE k = 1`;
  const { scan, opened, report } = await check(sql, undefined, true);
  expect([scan.narrowed, opened.length]).toEqual(['index', 9]);
  // The join that DuckDB makes of a long list reorders rows only now and then, so the text is checked too.
  expect(report.rewrittenSql).toContain('file_index BETWEEN');
  expect(report.rewrittenSql).not.toContain('file_index IN');
});

test('materialized rows of many scattered files keep their order', async () => {
  const select = (file) =>
    `SELECT i + ${file * 10_000} AS id, if(i < 60, 'rare', 'common') AS tag, ${file % 2} AS odd FROM range(2000) t(i)`;
  const { db, check, glob, write } = await lakeOf(140, select);
  await db.indexes.create(glob, { columns: ['tag', 'odd'], materialize: 0.5 });
  const sql = `FROM '${glob}' WHERE tag = 'rare' AND odd = 1`;
  for (const limit of ['', 'LIMIT 4100', 'ORDER BY id DESC LIMIT 4100']) {
    const { scan, opened } = await check(`${sql} ${limit}`, undefined, true);
    expect([scan.narrowed, opened]).toEqual(['materialized', []]);
  }
  await write(141);
  const { scan, opened } = await check(sql, undefined, true);
  expect([scan.narrowed, opened]).toEqual(['materialized', ['1000.parquet', '1141.parquet']]);
});
