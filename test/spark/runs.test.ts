import fs from 'node:fs';
import { idsOfHashes } from '../../indexes/parquet/hash-part.ts';
import { scratchDir, watchOpens, writeLake } from '../support/lake.ts';
import { answer, filesBelow, open, storedIn } from './support.ts';

jest.setTimeout(600_000);

const ROWS = 100;
const limits = {
  segmentRows: 400,
  sliceEntries: 256,
  partEntries: 64,
  rootBuckets: 16,
  pageParts: 4,
  lakeRows: 2 ** 34,
};

/** `heavy` has one value in most rows, so that it is sliced by ids. Every file has the city 'everywhere'. */
const SELECT = `CASE i WHEN 1 THEN -9223372036854775808 WHEN 2 THEN 9223372036854775807 ELSE nullif(i * 10, 0) END AS id,
  CASE i % 10 WHEN 0 THEN i WHEN 1 THEN NULL ELSE -1 END AS heavy, if(i % 50 = 0, NULL, md5(i::VARCHAR)) AS token,
  CASE i % 4 WHEN 0 THEN 'everywhere' WHEN 1 THEN NULL
    ELSE ['it''s \\ \${x}', '\uffff', '😀'][i // 250 % 3 + 1] || i % 20 || repeat('é', i % 2 * 70) END AS city`;
const INDEXES = [
  { column: 'heavy', kind: 'rows', include: ['id', 'city'] },
  { column: 'token', kind: 'hash' },
  { column: 'city', kind: 'files' },
  { column: 'id', kind: 'ranges' },
];
const FILTERS = [
  'heavy = 430',
  'heavy > 600',
  'heavy = -1 AND id = 4320',
  'heavy IS NULL AND id BETWEEN 4000 AND 4900',
  "token = md5('777')",
  "token IN (md5('3'), md5('401'), 'none')",
  "city = '😀2'",
  "city > '\uffff9'",
  'id IS NULL',
  'id < 0',
];

test('Spark merges the runs that DuckDB does, slice by slice, and each engine goes on with those of the other', async () => {
  const [dir, first, second, workDir] = [scratchDir(), scratchDir(), scratchDir(), scratchDir()];
  const [one, other] = [await open({ indexDir: first, limits }), await open({ indexDir: second, limits })];
  const { plain } = one;
  const glob = `${dir}/*.parquet`;
  const path = (file) => `${dir}/f${file}.parquet`;
  for (let file = 0; file < 8; file++)
    await plain.run(`COPY (SELECT ${SELECT} FROM range(${file * ROWS}, ${(file + 1) * ROWS}) t(i)) TO '${path(file)}'`);
  const engine = { spark: { master: 'local[2]', workDir } };

  /** `bySpark` has just been merged by Spark. */
  const expectAlike = async (bySpark) => {
    for (const { db } of [one, other]) await db.indexes.vacuum(glob);
    const stored = await storedIn(first, plain);
    expect(stored).toEqual(await storedIn(second, plain));
    const opens = await watchOpens(bySpark.instance);
    for (const filter of FILTERS) {
      const sql = `FROM '${glob}' WHERE ${filter}`;
      const { value, opened } = await opens(() => answer(bySpark.connection, sql));
      expect([filter, value]).toEqual([filter, await answer(plain, sql)]);
      const matching = await plain.runAndReadAll(`SELECT DISTINCT filename FROM '${glob}' WHERE ${filter} ORDER BY 1`);
      expect([filter, opened]).toEqual([filter, matching.getRows().flat()]);
    }
    const covered = `SELECT city, id FROM '${glob}' WHERE heavy < 500`;
    const { value, opened } = await opens(() => answer(bySpark.connection, covered));
    expect([value, opened]).toEqual([await answer(plain, covered), []]);
    return Object.values(stored);
  };

  await other.db.indexes.create(glob, { columns: INDEXES });
  const status = await one.db.indexes.create(glob, { columns: INDEXES, engine });
  expect(status).toMatchObject({ segments: 1, rows: 8 * ROWS, staleFiles: 0, garbageBytes: 0, warnings: [] });
  const [heavy, token, city] = await expectAlike(one);
  // The parts of a run are named after their index, their slice and their place in it.
  for (const { parts } of [heavy, token, city]) expect(parts).toContainEqual(expect.stringMatching(/^\d-1-0\./));
  expect(heavy.pages.length).toBeGreaterThan(1);
  expect(token.tuning).toEqual({ bits: 40 });
  expect(city.root.common).toContain('everywhere');

  const hashParts = filesBelow(first).filter((file) => /\/1-[\d-]+\.lsk-part$/.test(file));
  expect(hashParts).toHaveLength(token.parts.length);
  for (const part of hashParts) {
    const entries = (
      await plain.runAndReadAll(`SELECT v::DOUBLE, r FROM read_parquet('${part}') WHERE v >= 0`)
    ).getRows();
    const hashes = entries.map(([hash]) => hash);
    expect([...idsOfHashes(fs.readFileSync(part), hashes, 40)]).toEqual(entries.map(([, id]) => id));
  }

  for (const file of [1, 3, 5]) fs.rmSync(path(file));
  await one.db.indexes.refresh(glob);
  expect(await other.db.indexes.refresh(glob, { engine })).toMatchObject({ segments: 1, rows: 5 * ROWS, warnings: [] });
  expect((await expectAlike(other))[0].rows).toHaveLength(5);
  expect(fs.readdirSync(workDir)).toEqual([]);
});

test('a part that is damaged or lost just before Spark merges it goes into no run', async () => {
  const dir = scratchDir();
  const { db, plain, connection } = await open();
  const glob = await writeLake(plain, dir, { select: 'i AS id' });
  await db.indexes.create(glob, { columns: ['id'] });
  for (const file of [0, 1, 2]) fs.rmSync(`${dir}/f00${file}.parquet`);
  const before = filesBelow(dir);
  const part = before.find((file) => file.endsWith('.lsk-part'));
  const intact = fs.readFileSync(part);
  // This is still valid Parquet, so only its checksum gives it away.
  await plain.run(`COPY (SELECT v + 1 AS v, r FROM read_parquet('${part}')) TO '${dir}/other' (FORMAT parquet)`);
  for (const harm of [() => fs.renameSync(`${dir}/other`, part), () => fs.rmSync(part)]) {
    fs.writeFileSync(part, intact);
    const status = await db.indexes.refresh(glob, {
      engine: { spark: { master: 'local[1]' } },
      onProgress: ({ phase, done }) => phase === 'merge' && done === 0 && harm(),
    });
    expect(status.warnings).toEqual([expect.stringContaining(part)]);
    expect(filesBelow(dir).filter((file) => !before.includes(file))).toEqual([]);
  }
  expect(await db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, warnings: [] });
  const sql = `FROM '${glob}' WHERE id = 12`;
  expect(await answer(connection, sql)).toEqual(await answer(plain, sql));
  expect((await connection.explain(sql)).scans).toMatchObject([{ keptFiles: 1 }]);
});
