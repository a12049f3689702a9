import fs from 'node:fs';
import { DUCKDB_VERSION } from '../../duckdb/version.ts';
import { wrap } from '../../index.ts';
import { statEntry } from '../../lake/stores/local-store.ts';
import { checksum, seal, uniqueName } from '../../lake/stores/sealed.ts';
import { contentOf, createInstance, scratchDir, watchOpens } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

// If this fails, mend the reader: users have indexes like this one, so the fixture must stay as it is.
describe.each([1, 2])('an index in format %i', (version) => {
  const dir = scratchDir();
  const glob = `${dir}/*.parquet`;
  const stored = () => fs.readdirSync(`${dir}/_lakeskip/data`, { recursive: true }).sort();
  let before;
  let status;
  let run;

  beforeAll(async () => {
    fs.cpSync(`test/fixtures/format-${version}`, dir, { recursive: true });
    const instance = await createInstance({ enable_external_file_cache: 'false' });
    const reports = [];
    const db = wrap(instance, { strategy: 'tightest', cache: false, onQuery: (report) => reports.push(report) });
    const [plain, connection, opens] = [await instance.connect(), await db.connect(), await watchOpens(instance)];
    before = stored();
    // A checkout gives the files new identities, so the index must be adopted.
    status = await db.indexes.refresh(glob);
    run = async (filter) => {
      const sql = `FROM '${glob}' WHERE ${filter}`;
      const { value, opened } = await opens(() => connection.runAndReadAll(sql));
      expect(contentOf(value)).toEqual(contentOf(await plain.runAndReadAll(sql)));
      return { rows: value.currentRowCount, opened, scan: reports.at(-1).scans[0] };
    };
  });

  test('is adopted whole, and nothing is rebuilt', () => {
    expect(status).toMatchObject({ totalFiles: 6, staleFiles: 0, rows: 120, segments: 1, warnings: [] });
    expect(new Set(status.columns.map(({ kind }) => kind))).toEqual(
      new Set(['rows', 'hash', 'files', 'ranges', 'substring']),
    );
    expect(status.columns).toHaveLength(13);
    // Format 2 records which DuckDB copied the rows, so another one copies them again.
    const isKept = (name) => version === 1 || DUCKDB_VERSION === 'v2.0.0' || /\.lsk-(part|page|root)$/.test(name);
    expect(stored().filter(isKept)).toEqual(before.filter(isKept));
  });

  test.each([
    ['rows(id)', 'id = 39'],
    ['rows(score)', 'score = -5.25'],
    ['rows(price)', 'price BETWEEN -5.3 AND -5.2'],
    ['rows(wide)', 'wide = -21'],
    ['rows(day)', "day = DATE '2020-02-09'"],
    ['rows(time)', "time = TIMESTAMP '2020-01-01 00:39:00'"],
    ['rows(detail.code)', 'detail.code = 39'],
    ['rows(codes)', 'list_contains(codes, 639)'],
    ['hash(token)', "token = md5('39')"],
    ['files(city)', "city = 'city 3'"],
    ['ranges(reading)', 'reading BETWEEN 3030 AND 3040'],
    ['substring(message)', "message LIKE '%<39>%'"],
  ])('%s serves %s', async (index, filter) => {
    const { rows, opened, scan } = await run(filter);
    expect(rows).toBeGreaterThan(0);
    expect(scan.clauses[0].index.replaceAll('"', '')).toBe(index);
    // Under another DuckDB than the one that built the index, the first file is read for its columns.
    expect(opened.filter((path) => path !== `${dir}/f0.parquet`)).toEqual([`${dir}/f3.parquet`]);
  });

  test('its copy serves a rare value', async () => {
    const { rows, opened, scan } = await run("tag = 'rare'");
    expect([rows, scan.narrowed]).toEqual([6, 'materialized']);
    expect(opened.length).toBeLessThanOrEqual(1);
  });
});

describe('an index in format 1 whose files have not changed', () => {
  let lake;
  const dir = scratchDir();
  const glob = `${dir}/*.parquet`;
  const catalog = `${dir}/_lakeskip/catalog`;
  const stored = (ending) =>
    fs
      .readdirSync(dir, { recursive: true })
      .filter((name) => name.endsWith(ending))
      .map((name) => `${dir}/${name}`)
      .sort();
  const headers = () =>
    fs.readdirSync(catalog).map((name) => fs.readFileSync(`${catalog}/${name}`, 'utf8').split(' ', 3).join(' '));
  const lookUp = async (filter) =>
    (await lake.check(`FROM '${glob}' WHERE ${filter}`)).opened.filter((name) => name !== 'f0.parquet');

  beforeAll(async () => {
    fs.cpSync('test/fixtures/format-1', dir, { recursive: true });
    // The descriptor gets the identities that the checkout has given the files, as if it had been built here.
    const [path] = stored('.lsk-segment');
    const descriptor = JSON.parse(fs.readFileSync(path, 'utf8').split('\n')[1]);
    const stats = descriptor.files.path.map((name) => statEntry(`${dir}/${name}`));
    for (const field of ['modified', 'changed', 'inode']) descriptor.files[field] = stats.map((entry) => entry[field]);
    fs.writeFileSync(path, seal('segment', 1, descriptor));
    lake = await pair();
  });

  test('serves as it is', async () => {
    expect(await lookUp("token = md5('39')")).toEqual(['f3.parquet']);
    expect(headers().sort()).toEqual(['lakeskip definition 1', 'lakeskip segment 1']);
  });

  test('is upgraded by refresh, which keeps its parts and leaves no descriptor of format 1', async () => {
    const parts = () => stored('.lsk-part');
    const before = parts();
    expect(await lake.db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, garbageBytes: 0 });
    expect(headers().sort()).toEqual(['lakeskip definition 2', 'lakeskip segment 2']);
    expect(parts()).toEqual(before);
    expect(await lookUp("token = md5('39')")).toEqual(['f3.parquet']);
  });

  test('takes in a new file', async () => {
    await lake.plain.run(`COPY (SELECT * REPLACE (id + 500 AS id) FROM '${dir}/f1.parquet') TO '${dir}/f6.parquet'`);
    expect(await lake.db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, rows: 140 });
    expect(await lookUp('id IN (39, 507)')).toEqual(['f3.parquet', 'f6.parquet']);
  });
});

test('a segment of format 1 whose fences have lost a byte order mark is passed over, and built again', async () => {
  const { check, db, dir, glob, lake } = await indexedLake({
    select: "if(i = 95, chr(65279) || 'a', 'k' || i) AS code",
    columns: ['code'],
  });
  const change = (ending, edit) => {
    const name = fs.readdirSync(dir, { recursive: true }).find((path) => path.endsWith(ending));
    const document = JSON.parse(fs.readFileSync(`${dir}/${name}`, 'utf8').split('\n')[1]);
    edit(document);
    const bytes = seal(ending.slice('.lsk-'.length), 1, document);
    fs.writeFileSync(`${dir}/${name}`, bytes);
    return { size: bytes.length, checksum: checksum(bytes) };
  };
  const root = change('.lsk-root', ({ high }) => high.push(high.pop().slice(1)));
  change('.lsk-segment', ({ indexes }) => Object.assign(indexes[0].root, root));
  const sql = `FROM ${lake} WHERE code = '\ufeffa'`;
  const before = await check(sql);
  expect([before.rows.length, before.opened.length]).toEqual([1, 8]);
  expect((await db.indexes.status(glob)).warnings.join()).toContain('U+FEFF');
  expect(await db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, warnings: [] });
  expect((await check(sql)).opened).toEqual(['f007.parquet']);
});

describe('beside a program that knows only format 1', () => {
  const documents = (dir, kind) =>
    fs
      .readdirSync(`${dir}/_lakeskip/catalog`)
      .filter((name) => name.endsWith(kind))
      .map((name) => {
        const path = `${dir}/_lakeskip/catalog/${name}`;
        const [header, body] = fs.readFileSync(path, 'utf8').split('\n');
        return { path, version: Number(header.split(' ')[2]), document: JSON.parse(body) };
      });

  test('an upgrade that is stopped leaves no old descriptor whose parts a new one shares', async () => {
    const { db, dir, glob } = await indexedLake({
      create: { materialize: 0.1 },
      options: { limits: { segmentRows: 48 } },
    });
    for (const { path, document } of documents(dir, 'segment')) fs.writeFileSync(path, seal('segment', 1, document));
    const controller = new AbortController();
    const onProgress = ({ phase, done }) => phase === 'materialize' && done === 1 && controller.abort();
    await expect(db.indexes.refresh(glob, { onProgress, signal: controller.signal })).rejects.toThrow();
    expect(
      documents(dir, 'segment')
        .map(({ version }) => version)
        .sort(),
    ).toEqual([1, 2]);
  });

  test('the columns that it asks for are added to those that it could not see', async () => {
    const { check, db, dir, glob, lake } = await indexedLake({ columns: ['k'] });
    const [{ document }] = documents(dir, 'definition');
    const added = { ...document, id: uniqueName(document.id), columns: [{ column: 'v', kind: 'rows', tuning: {} }] };
    fs.writeFileSync(`${dir}/_lakeskip/catalog/${added.id}.lsk-definition`, seal('definition', 1, added));
    expect((await db.indexes.refresh(glob)).columns.map(({ column }) => column)).toEqual(['k', 'v']);
    for (const filter of ['k = 5', 'v = 7'])
      expect((await check(`FROM ${lake} WHERE ${filter}`)).opened).toEqual(['f001.parquet']);
  });
});

test('the indexes of text files in format 2 are adopted whole, and their note is understood', async () => {
  const dir = scratchDir();
  fs.cpSync('test/fixtures/format-2-text', dir, { recursive: true });
  const { db, check } = await pair();
  const united = `read_json('${dir}/*.jsonl', union_by_name = true)`;
  const note = `${dir}/_lakeskip/notes/${fs.readdirSync(`${dir}/_lakeskip/notes`)[0]}`;
  const [{ path, message }] = JSON.parse(fs.readFileSync(note, 'utf8').split('\n')[1]);
  expect([path, message]).toEqual(['torn.jsonl', expect.stringContaining('Malformed')]);
  fs.rmSync(`${dir}/torn.jsonl`);

  const stored = () => fs.readdirSync(`${dir}/_lakeskip/data`, { recursive: true }).sort();
  const before = stored();
  expect(await db.indexes.refresh(dir)).toMatchObject({ totalFiles: 12, staleFiles: 0, warnings: [] });
  // Another DuckDB than the one that built them computes the expression and the profiles again.
  expect(stored()).toEqual(DUCKDB_VERSION === 'v2.0.0' ? before : expect.arrayContaining(before.slice(0, 1)));
  expect(fs.existsSync(note)).toBe(false);
  expect((await check(`FROM '${dir}/*.csv' WHERE id = 5`)).opened).toEqual(['f0.csv', 'f1.csv']);
  expect((await check(`FROM ${united} WHERE id = 5`)).opened).toEqual(['f1.jsonl']);
  expect((await check(`FROM read_json_objects('${dir}/f*.jsonl') WHERE (json ->> 'id') = '5'`)).opened).toEqual([
    'f1.jsonl',
  ]);
});

test.each(['a.csv', 'a.jsonl'])('the splits of %s in format 2 are adopted, and serve', async (name) => {
  const dir = scratchDir();
  fs.cpSync('test/fixtures/format-2-splits', dir, { recursive: true });
  // Under the default limits so small a file gets no splits, so any that serve are the stored ones. Another DuckDB proves its own.
  const { db, check } = await pair(DUCKDB_VERSION === 'v2.0.0' ? {} : { limits: { splitBytes: 64 } });
  expect(await db.indexes.refresh(`${dir}/${name}`)).toMatchObject({ rows: 60, staleFiles: 0, warnings: [] });
  const { rows, opened, scan } = await check(`FROM '${dir}/${name}' WHERE id = 41`);
  expect([rows.length, opened, scan.read.splits]).toEqual([1, [], 1]);
});

test('a covering index in format 2 is adopted as it is, and answers for the files', async () => {
  const dir = scratchDir();
  fs.cpSync('test/fixtures/format-2-covering', dir, { recursive: true });
  const stored = () => fs.readdirSync(`${dir}/_lakeskip/data`, { recursive: true }).sort();
  const before = stored();
  const { db, check } = await pair({ fromIndex: true });
  expect(await db.indexes.refresh(`${dir}/*.parquet`)).toMatchObject({ rows: 30, staleFiles: 0, warnings: [] });
  const sql = `SELECT amount, note, day FROM '${dir}/*.parquet' WHERE k = 1`;
  // Under another version of DuckDB than the fixture's, the first query opens a file to learn the columns.
  await check(sql, undefined, true);
  const { rows, opened } = await check(sql, undefined, true);
  expect([rows.length, opened, stored()]).toEqual([8, [], before]);
});
