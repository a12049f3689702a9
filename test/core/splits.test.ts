import fs from 'node:fs';
import os from 'node:os';
import zlib from 'node:zlib';
import { IS_DUCKDB_1 } from '../../duckdb/version.ts';
import { wrap } from '../../index.ts';
import { Cutter } from '../../lake/cutter.ts';
import { contentOf, createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';
import { CSV, jsonLine, linesOf, splitLake } from '../support/splits.ts';

const copyIn = (report) => /'([^']*\.lsk-tmp)\//.exec(report.rewrittenSql)[1];

test('the cuts do not depend on how the bytes arrive, and none is inside quotes or before a blank line', () => {
  const syntax = { delim: ',', quote: '"', escape: '"', comment: '#', newline: '\\n', skip: 1, header: true };
  const records = ['1,5" wide\n', '2,"x\n3,y""\n"\n\n# "\n', '4,plain\n', '5,"z"'];
  const bytes = Buffer.from(`\ufeffA "title\nid,text\n${records.join('')}`);
  for (const step of [3, 4, 7, bytes.length]) {
    const cutter = new Cutter(syntax, 0, 1);
    for (let from = 0; from < bytes.length; from += step) cutter.feed(bytes.subarray(from, from + step));
    expect(cutter.cuts).toEqual([0, ...records.slice(1).map((record) => bytes.indexOf(record))]);
  }
});

test('a single file is skipped under the default options, by key, by range and by rank', async () => {
  const { plain, db, check } = await pair({ strategy: 'balanced' });
  const file = `${scratchDir()}/log.csv`;
  await plain.run(`COPY (SELECT i AS id, repeat(md5(i::VARCHAR), 6) AS text FROM range(60000) t(i)) TO '${file}'`);
  await db.indexes.create(file, { columns: ['id'] });
  for (const rest of ['WHERE id = 31000', 'WHERE id BETWEEN 31000 AND 31300', 'ORDER BY id DESC LIMIT 2']) {
    const { opened, scan } = await check(`FROM '${file}' ${rest}`, undefined, true);
    expect([rest, opened, scan.narrowed, scan.read.splits]).toEqual([rest, [], 'splits', 1]);
    expect(scan.read.totalBytes).toBe(fs.statSync(file).size);
    expect(scan.read.bytes).toBeLessThan(1.01 * 2 ** 20);
  }
  expect((await check(`SELECT max(text) FROM '${file}' WHERE id % 1000 = 1`)).opened).toEqual(['log.csv']);
});

test('a file with more rows than a batch is indexed in stretches, for every kind and for a later column', async () => {
  const columns = ['id', { column: 'day', kind: 'files' }];
  const { db, lake, ask } = await splitLake({ 'a.csv': CSV }, { columns, limits: { segmentRows: 100 } });
  const status = await db.indexes.create(lake, { columns: [{ column: 'word', kind: 'hash' }] });
  expect(status).toMatchObject({ rows: 400, segments: 1, staleFiles: 0 });
  expect(await ask('id IN (0, 199, 399)')).toEqual({ rows: 3, opened: [], splits: 3 });
  expect(await ask("word = 'w7'")).toEqual({ rows: 8, opened: [], splits: 8 });
  expect(await ask("day = '2024-01-01'")).toEqual({ rows: 0, opened: [], splits: 0 });
});

test.each([
  ['compressed', 'a.csv.gz', zlib.gzipSync(CSV, { level: 0 }), undefined],
  [
    'one JSON array',
    'a.json',
    `[\n${linesOf(0, 399, (id) => `${jsonLine(id).trim()},\n`)}${jsonLine(399)}]`,
    undefined,
  ],
  ['in UTF-16', 'a.csv', Buffer.from(CSV, 'utf16le'), "read_csv('{dir}/a.csv', encoding = 'utf-16')"],
])('a file that is %s is read whole', async (_, name, content, from) => {
  const { ask } = await splitLake({ [name]: content }, { from });
  expect(await ask('id = 200')).toEqual({ rows: 1, opened: [name], splits: undefined });
});

test('splits that do not give the rows of the lake fail their proof, and are not tried again', async () => {
  // The first file has no quotes, so DuckDB 2.0 keeps those of the second, whose own sniff drops them. DuckDB 1.5 drops them too.
  const files = { 'a.csv': 'id,word\n-1,x\n', 'b.csv': `id,word\n${linesOf(0, 400, (id) => `${id},"w"\n`)}` };
  const { db, dir, lake, check } = await splitLake(files, { from: "read_csv('{dir}/*.csv', files_to_sniff = 1)" });
  const { rows, opened } = await check(`FROM ${lake} WHERE id = 200`);
  expect([rows, opened]).toEqual(IS_DUCKDB_1 ? [['["200","w"]'], []] : [['["200","\\"w\\""]'], ['a.csv', 'b.csv']]);
  const before = fs.readdirSync(`${dir}/_lakeskip/catalog`);
  await db.indexes.refresh(lake);
  expect(fs.readdirSync(`${dir}/_lakeskip/catalog`)).toEqual(before);
});

test('an index without splits gains them by a refresh, and keeps its parts', async () => {
  const { dir, lake, ask } = await splitLake({ 'a.csv': CSV }, { limits: { splitBytes: 0 } });
  expect(await ask('id = 200')).toEqual({ rows: 1, opened: ['a.csv'], splits: undefined });
  const parts = fs.readdirSync(`${dir}/_lakeskip/data`, { recursive: true });
  await (await pair({ limits: { splitBytes: 256 } })).db.indexes.refresh(lake);
  expect(fs.readdirSync(`${dir}/_lakeskip/data`, { recursive: true })).toEqual(parts);
  expect(await ask('id = 200')).toEqual({ rows: 1, opened: [], splits: 1 });
});

test('splits wait for a refresh once another file has changed the columns', async () => {
  const { db, dir, lake, ask } = await splitLake({ 'a.jsonl': linesOf(0, 400, jsonLine) }, { from: "'{dir}/*.jsonl'" });
  fs.writeFileSync(`${dir}/b.jsonl`, '{"id": -1, "late": true}\n');
  expect(await ask('id = 200')).toMatchObject({ rows: 1, splits: undefined });
  await db.indexes.refresh(lake);
  expect(await ask('id = 200')).toEqual({ rows: 1, opened: [], splits: 1 });
});

describe('the copy of the splits', () => {
  test('is private, and lasts only as long as its statement', async () => {
    const { connection, reports, lake } = await splitLake({ 'a.csv': CSV });
    const sql = `FROM ${lake} WHERE id = 200`;
    const stream = await connection.stream(sql);
    const copy = copyIn(reports.at(-1));
    expect([copy, `${copy}/splits`].map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    expect(await stream.getRows()).toHaveLength(1);
    await connection.run(sql);
    const copies = [copy, copyIn(reports.at(-1)), copyIn(await connection.explain(sql))];
    expect(copies.filter((path) => fs.existsSync(path))).toEqual([]);
  });

  test.each([
    ['lies in the temporary folder if the sandbox allows that', true],
    ['is not made in any other folder, where it might pass for data', false],
  ])('%s', async (_, hasFolder) => {
    const { dir, file, lake, plain } = await splitLake({ 'a.csv': CSV });
    const reports = [];
    const db = wrap(await createInstance({ temp_directory: '' }), {
      strategy: 'tightest',
      onQuery: (report) => reports.push(report),
    });
    const connection = await db.connect();
    const folders = hasFolder ? [os.tmpdir()] : [dir];
    await connection.run(`SET allowed_directories = [${folders.map((folder) => `'${folder}'`)}];
      SET allowed_paths = ['${file}']; SET enable_external_access = false`);
    const sql = `FROM ${lake} WHERE id = 200`;
    expect(contentOf(await connection.runAndReadAll(sql))).toEqual(contentOf(await plain.runAndReadAll(sql)));
    const report = reports.at(-1);
    const isAllowed = (copy) => folders.some((folder) => copy.startsWith(`${folder}/`));
    expect(report.rewrittenSql && isAllowed(copyIn(report))).toBe(hasFolder || undefined);
    connection.closeSync();
    db.closeSync();
  });
});

test('the report says how much is read of row groups and of a materialized copy', async () => {
  const { plain, db, check } = await pair();
  const file = `${scratchDir()}/a.parquet`;
  await plain.run(`COPY (SELECT i AS id FROM range(20480) t(i)) TO '${file}' (ROW_GROUP_SIZE 2048)`);
  await db.indexes.create(file, { columns: ['id'] });
  const { size } = fs.statSync(file);
  expect(
    (await check(`SELECT id, id + 1, * FROM '${file}' t WHERE id IN (5, 9000) AND t IS NOT NULL`)).scan.read,
  ).toEqual({
    ...{ parts: 0, rowGroups: 2, splits: 0 },
    ...{ bytes: Math.round(size / 5), totalBytes: size },
  });

  const glob = await writeLake(plain, scratchDir(), { select: "i AS id, if(i < 8, 'rare', 'usual') AS tag" });
  const { materialized } = await db.indexes.create(glob, { columns: ['tag'], materialize: 0.2 });
  const { scan } = await check(`FROM '${glob}' WHERE tag = 'rare'`);
  expect([scan.narrowed, scan.read.parts, scan.read.bytes]).toEqual(['materialized', 1, materialized.bytes]);
});
