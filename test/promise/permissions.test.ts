import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, watchOpens, writeLake } from '../support/lake.ts';

const [OTHER_USER, OTHER_GROUP] = [54321, 54322];
/** Only root can give files away, and act as someone else. */
const asRoot = process.getuid() === 0 ? test : test.skip;

let umask;
beforeAll(() => {
  umask = process.umask(0o022);
});
afterAll(() => process.umask(umask));

const filesIn = (folder) =>
  fs
    .readdirSync(folder, { recursive: true })
    .map((name) => `${folder}/${name}`)
    .filter((file) => fs.statSync(file).isFile());
const modesIn = (folder) => [...new Set(filesIn(folder).map((file) => (fs.statSync(file).mode & 0o777).toString(8)))];

async function setUp() {
  const dir = scratchDir();
  fs.chmodSync(dir, 0o755);
  const instance = await createInstance();
  const plain = await instance.connect();
  const glob = await writeLake(plain, `${dir}/outer/lake`, { select: 'i AS id, i % 7 AS j' });
  const [indexDir, viewDir] = [`${dir}/indexes`, `${dir}/views`];
  const db = wrap(instance, { indexDir, viewDir, strategy: 'tightest' });
  const connection = await db.connect();
  const data = filesIn(`${dir}/outer/lake`);
  const view = (name, source) =>
    connection.run(`CREATE ARRAY VIEW ${name} AS SELECT count(*) AS n FROM ${source} a SIMILARITY JOIN ${source} b
      ON a.id = b.id WITH SHAPE L1(1) GROUP BY a.id`);
  const build = async () => {
    await db.indexes.create(glob, { columns: ['id', 'j'], materialize: true });
    await view('v', `'${glob}'`);
    await view('child', 'v');
  };
  const refresh = async () => {
    await db.indexes.refresh(glob);
    await connection.run('REFRESH ARRAY VIEW child');
  };
  const modes = () => [modesIn(indexDir), modesIn(viewDir)];
  return { dir, instance, plain, glob, indexDir, viewDir, db, connection, data, build, refresh, modes };
}

function linkToClosedFolder({ dir, data: [file] }) {
  fs.mkdirSync(`${dir}/closed`, { mode: 0o700 });
  fs.renameSync(file, `${dir}/closed/file`);
  fs.symlinkSync(`${dir}/closed/file`, file);
}

test.each([
  ['a public lake', '644', () => undefined],
  ['a closed folder that guards both', '644', ({ dir }) => fs.chmodSync(dir, 0o700)],
  ['one private file', '600', ({ data }) => fs.chmodSync(data[5], 0o600)],
  ["one group's file", '640', ({ data }) => fs.chmodSync(data[5], 0o640)],
  ['a file that shuts a group out', '600', ({ data }) => fs.chmodSync(data[5], 0o604)],
  ['a closed folder above the data', '600', ({ dir }) => fs.chmodSync(`${dir}/outer`, 0o700)],
  ['a folder that hides its names', '600', ({ dir }) => fs.chmodSync(`${dir}/outer/lake`, 0o711)],
  ['a link into a closed folder', '600', linkToClosedFolder],
])('with %s, indexes and views have mode %s', async (_, mode, arrange) => {
  const t = await setUp();
  arrange(t);
  await t.build();
  expect(t.modes()).toEqual([[mode], [mode]]);
});

test.each(['a folder that hides the names of its partitions', 'a closed folder of links'])(
  'the names in %s stay private',
  async (which) => {
    const { dir, db, data, indexDir } = await setUp();
    const isLinked = which.includes('links');
    fs.mkdirSync(`${dir}/people/name=alice`, { recursive: true });
    (isLinked ? fs.symlinkSync : fs.copyFileSync)(data[0], `${dir}/people/name=alice/f.parquet`);
    fs.chmodSync(`${dir}/people`, isLinked ? 0o700 : 0o711);
    const index = isLinked ? db : wrap(db);
    await index.indexes.create(`${dir}/people/*/*.parquet`, { columns: ['id'] });
    expect(modesIn(isLinked ? indexDir : `${dir}/people/_lakeskip`)).toEqual(['600']);
  },
);

test('a refresh restricts what is stored, and never opens it up again', async () => {
  const t = await setUp();
  await t.build();
  fs.chmodSync(`${t.dir}/outer`, 0o750);
  await t.refresh();
  expect(t.modes()).toEqual([['640'], ['640']]);
  fs.chmodSync(t.data[0], 0o600);
  await t.refresh();
  expect(t.modes()).toEqual([['600'], ['600']]);
  fs.rmSync(t.data[0]);
  await t.refresh();
  expect(t.modes()).toEqual([['600'], ['600']]);
});

test("a private source leaves its neighbour's index open and in use", async () => {
  const t = await setUp();
  const secret = await writeLake(t.plain, `${t.dir}/outer/lake`, { select: 'i AS id', format: 'csv', count: 1 });
  fs.chmodSync(`${t.dir}/outer/lake/f000.csv`, 0o600);
  await t.db.indexes.create(t.glob, { columns: ['id'] });
  const before = filesIn(t.indexDir);
  await t.db.indexes.create(secret, { columns: ['id'] });
  await t.db.indexes.refresh(secret);
  for (const file of filesIn(t.indexDir))
    expect(fs.statSync(file).mode & 0o777).toBe(before.includes(file) ? 0o644 : 0o600);
  const sql = `FROM '${t.glob}' WHERE id = 8`;
  const watch = await watchOpens(t.instance);
  const expected = (await t.plain.runAndReadAll(sql)).getRows();
  const { opened } = await watch(async () =>
    expect((await t.connection.runAndReadAll(sql)).getRows()).toEqual(expected),
  );
  expect(opened).toEqual([t.data[0]]);
});

asRoot("files go to the data's group, and two groups leave only the owner", async () => {
  const t = await setUp();
  for (const file of t.data) {
    fs.chownSync(file, 0, OTHER_GROUP);
    fs.chmodSync(file, 0o640);
  }
  await t.build();
  expect(t.modes()).toEqual([['640'], ['640']]);
  expect(new Set([t.indexDir, t.viewDir].flatMap(filesIn).map((file) => fs.statSync(file).gid))).toEqual(
    new Set([OTHER_GROUP]),
  );
  fs.chownSync(t.data[0], 0, 0);
  await t.refresh();
  expect(t.modes()).toEqual([['600'], ['600']]);
});

asRoot.each([
  ['nothing', /^$/, 1],
  ['every file', /./, 8],
  ['the segment', /lsk-segment$/, 8],
  ['the parts', /lsk-(part|root)$/, 8],
])('a user who is denied %s of an index gets the answer, and deletes nothing', async (_, closed, keptFiles) => {
  const t = await setUp();
  await t.db.indexes.create(t.glob, { columns: ['id'] });
  const stored = filesIn(t.indexDir);
  for (const name of fs.readdirSync(t.indexDir, { recursive: true })) {
    const entry = `${t.indexDir}/${name}`;
    if (!stored.includes(entry)) fs.chmodSync(entry, 0o777);
    else if (closed.test(entry)) fs.chmodSync(entry, 0o600);
  }
  const script = `
    import { DuckDBInstance } from '@duckdb/node-api';
    import { wrap } from ${JSON.stringify(path.resolve('dist/index.js'))};
    const [glob, indexDir] = process.argv.slice(1);
    const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
    let keptFiles;
    const db = wrap(instance, { indexDir, strategy: 'tightest', onQuery: ({ scans: [scan] }) => (keptFiles = scan.keptFiles || 8) });
    const connection = await db.connect();
    process.setgid(${OTHER_GROUP});
    process.setuid(${OTHER_USER});
    const rows = (await connection.runAndReadAll("SELECT j::INT FROM '" + glob + "' WHERE id = 8")).getRows();
    console.log(JSON.stringify({ rows, keptFiles }));
    await db.indexes.refresh(glob).catch((error) => console.error(error.name));
    await db.indexes.vacuum(glob, { graceMs: 0 });`;
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ['--disable-warning=LAKESKIP_LOOKUP_FAILED', '--input-type=module', '-e', script, t.glob, t.indexDir],
    { encoding: 'utf8' },
  );
  expect([status, stderr]).toEqual([0, expect.stringMatching(/^(LakeskipError\n)?$/)]);
  expect(JSON.parse(stdout)).toEqual({ rows: [[1]], keptFiles });
  expect(filesIn(t.indexDir)).toEqual(expect.arrayContaining(stored));
});
