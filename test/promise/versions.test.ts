import { FURTHER_DEFAULTS } from '../../duckdb/settings.ts';
import { DUCKDB_MINOR, DUCKDB_VERSION, IS_DUCKDB_1 } from '../../duckdb/version.ts';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';
import { filesIn, rewrite } from './documents.ts';

const OTHER_PATCH = `${DUCKDB_MINOR}.99`;
const EVENTS = "i AS k, 'C' || i AS code, TIMESTAMPTZ '2026-12-01 12:00:00+00' + to_days(i::INT) AS ts";
const DAY = 'CAST(ts AS DATE)';

async function inZone(zone) {
  const both = await pair();
  await both.both(`SET GLOBAL TimeZone = '${zone}'`);
  return both;
}

async function eventsIn(zone, columns, format = 'parquet') {
  const lake = await inZone(zone);
  const dir = scratchDir();
  const glob = await writeLake(lake.plain, dir, { select: EVENTS, count: 4, format });
  await lake.db.indexes.create(glob, { columns });
  return { ...lake, dir, glob };
}

function asOtherPatch(segment) {
  Object.assign(segment, JSON.parse(JSON.stringify(segment).replaceAll(DUCKDB_VERSION, OTHER_PATCH)));
}

/** The first release recorded the minor version, and none of the further settings. */
const asFirstRelease = (minor) => (segment) => {
  segment.engine = minor;
  delete segment.copies?.engine;
  for (const { settings } of segment.indexes)
    for (const name of ['duckdb_version', ...Object.keys(FURTHER_DEFAULTS)]) delete settings[name];
};

test('a computed index of another patch release is outdated until a refresh, and a plain one serves on', async () => {
  const { dir, glob, db, check } = await eventsIn('UTC', ['k', DAY]);
  rewrite(dir, 'segment', asOtherPatch);
  const sql = `SELECT k FROM '${glob}' WHERE ${DAY} = DATE '2026-12-15'`;
  const before = await check(sql);
  expect([before.opened.length, before.scan.reason.code]).toEqual([4, 'stale-index']);
  expect((await check(`SELECT k FROM '${glob}' WHERE k = 14`)).opened).toEqual(['f000.parquet', 'f002.parquet']);
  expect(await db.indexes.status(glob)).toMatchObject({
    warnings: [expect.stringContaining(`${DAY} is outdated`)],
    advice: [expect.stringMatching(/^lakeskip refresh/)],
  });
  expect(await db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, warnings: [] });
  // The segment is kept, and with it the schemas that the other release found.
  expect((await check(sql)).opened).toEqual(['f000.parquet', 'f002.parquet']);
});

test('plain columns of another release are not built again', async () => {
  const { dir, glob, db } = await eventsIn('UTC', ['k', 'ts']);
  rewrite(dir, 'segment', asOtherPatch);
  const before = filesIn(dir);
  expect(await db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, warnings: [] });
  expect(filesIn(dir)).toEqual(before);
});

test('an index on zoned text is outdated by another release', async () => {
  const { dir, glob, check } = await eventsIn('UTC', ['ts'], 'csv');
  const sql = `SELECT k FROM '${glob}' WHERE ts = TIMESTAMPTZ '2026-12-15 12:00:00+00'`;
  expect((await check(sql)).opened).toEqual(['f000.csv', 'f002.csv']);
  rewrite(dir, 'segment', asOtherPatch);
  // A descriptor never changes, so the first instance has no cause to read it again.
  const later = await inZone('UTC');
  expect((await later.check(sql)).opened).toHaveLength(4);
});

test.each([
  ['lower(code)', "= 'c14'", 'America/Winnipeg', DUCKDB_MINOR, true],
  ['lower(code)', "= 'c14'", 'UTC', 'v1.4', false],
  [DAY, "= DATE '2026-12-15'", 'UTC', DUCKDB_MINOR, true],
  [DAY, "= DATE '2026-12-15'", 'America/Winnipeg', DUCKDB_MINOR, false],
  ["timezone('America/Winnipeg', ts)", "= TIMESTAMP '2000-01-01'", 'UTC', DUCKDB_MINOR, false],
])("the first release's index on %s %s, in %s, by %s, is trusted: %s", async (column, rest, zone, minor, trusted) => {
  const { dir, glob, db, check } = await eventsIn(zone, [column]);
  rewrite(dir, 'segment', asFirstRelease(minor));
  const { opened } = await check(`SELECT k FROM '${glob}' WHERE ${column} ${rest}`);
  expect(opened).toHaveLength(trusted ? 1 : 4);
  expect((await db.indexes.status(glob)).staleFiles).toBe(trusted ? 0 : 4);
});

(IS_DUCKDB_1 ? test.skip : test)('error_on_division_by_zero outdates a computed index', async () => {
  const { glob, both, check } = await eventsIn('UTC', ['k // 2']);
  const sql = `SELECT k FROM '${glob}' WHERE k // 2 = 7`;
  expect((await check(sql)).opened).toHaveLength(2);
  await both('SET error_on_division_by_zero = false');
  expect((await check(sql)).opened).toHaveLength(4);
});

test('a copy made without GeoParquet conversion is not read with it, and a refresh makes it again', async () => {
  const { plain, db, check } = await pair();
  const rows = "if(i < 12, 102, i % 2) AS k, ('POINT(' || i || ' 1)')::GEOMETRY AS g";
  const glob = await writeLake(plain, scratchDir(), { select: rows, count: 12, rows: 1200 });
  const without = await createInstance();
  await (await without.connect()).run('SET GLOBAL enable_geoparquet_conversion = false');
  const built = await wrap(without).indexes.create(glob, { columns: ['k'], materialize: 0.1 });
  expect(built.materialized.rows).toBeGreaterThan(0);

  const { rows: types, opened } = await check(`SELECT typeof(g) FROM '${glob}' WHERE k = 102`);
  expect([types[0], opened.length]).toEqual([expect.stringContaining('GEOMETRY'), 12]);
  expect((await db.indexes.status(glob)).warnings).toEqual([expect.stringContaining('copy is outdated')]);
  expect((await db.indexes.refresh(glob)).warnings).toEqual([]);
  const after = await check(`SELECT typeof(g) FROM '${glob}' WHERE k = 102`);
  expect(after.opened.length).toBeLessThan(3);
});

test('an array view of another release is computed again', async () => {
  const viewDir = scratchDir();
  const { lake, connection, reports } = await indexedLake({ count: 2, options: { viewDir } });
  await connection.run(
    `CREATE ARRAY VIEW near AS SELECT a.id, count(*) AS n FROM ${lake} a SIMILARITY JOIN ${lake} b ON a.id = b.id WITH SHAPE L1(1) GROUP BY a.id`,
  );
  const read = async () => [
    (await connection.runAndReadAll('FROM near ORDER BY id')).getRows(),
    reports.at(-1).views[0].stale,
  ];
  const [rows, stale] = await read();
  expect([rows.length, stale]).toEqual([24, false]);
  rewrite(viewDir, 'view', asOtherPatch);
  expect(await read()).toEqual([rows, true]);
  const [{ files_read }] = (await connection.runAndReadAll('REFRESH ARRAY VIEW near')).getRowObjectsJS();
  expect(Number(files_read)).toBe(2);
  expect(await read()).toEqual([rows, false]);
});
