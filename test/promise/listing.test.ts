import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { Refusal } from '../../base/reasons.ts';
import { Engine } from '../../duckdb/engine.ts';
import { Lister } from '../../lake/listing/lister.ts';
import { surveyFiles } from '../../lake/listing/listing.ts';
import { areUnchanged, isUnchanged } from '../../lake/listing/recheck.ts';
import { parsePatterns } from '../../lake/paths/pattern.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { ORDERS, pair } from '../support/skipping.ts';

/** Longer than a tick of the file clock, so that folder times are trusted. */
const settle = () => sleep(30);
const lakeAt = (plain, dir) => writeLake(plain, dir, { select: ORDERS });
const writeKey = (plain, file, key) =>
  plain.run(`COPY (SELECT ${ORDERS} FROM range(${key / 5}, ${key / 5 + 1}) t(i)) TO '${file}' (FORMAT parquet)`);

/** The files that a query would skip among: the listing, or a new one if it is not confirmed. */
async function confirmedFiles(lister, glob) {
  const { listing, confirm } = await lister.list(parsePatterns([glob]));
  return (!confirm || (await confirm()) ? listing : (await lister.list(parsePatterns([glob]), true)).listing).files;
}

describe('over random trees with links', () => {
  const FOLDERS = ['lake', 'lake/a', 'lake/b', 'lake/a/b', 'lake/_lakeskip', 'disk', 'disk/a', 'disk/a/b'];
  const place = fc
    .tuple(fc.constantFrom(...FOLDERS), fc.constantFrom('a', 'b', 'l', 'x.csv', 'y.csv', '[x].csv'))
    .map((parts) => parts.join('/'));
  const change = fc.record({
    kind: fc.constantFrom('file', 'file', 'file', 'link', 'link', 'folder', 'remove'),
    at: place,
    target: fc.oneof(place, fc.constantFrom(...FOLDERS)),
  });
  const glob = fc
    .tuple(
      fc.constantFrom('lake', 'lake', 'lake', 'lake/l', 'lake/l/..', 'lake/a/..', 'lake/.'),
      fc.array(fc.constantFrom('**', '**', '*', '*', 'a', 'b', 'l', '[al]', '..', '.'), { maxLength: 2 }),
      fc.constantFrom('*.csv', '*.csv', '*', '**', 'x.csv', '?.csv', '[x].csv'),
    )
    .map((parts) => parts.flat().join('/'))
    .filter((text) => text.split('**').length <= 2);

  let written = 0;
  /** Files are renamed into place, as `immutable` requires, and no two hold the same text. */
  function apply(dir, { kind, at, target }) {
    try {
      fs.rmSync(`${dir}/${at}`, { recursive: kind === 'remove', force: true });
      if (kind === 'folder') fs.mkdirSync(`${dir}/${at}`);
      if (kind === 'link') fs.symlinkSync(`${dir}/${target}`, `${dir}/${at}`);
      if (kind === 'file') {
        fs.writeFileSync(`${dir}/new`, String(written++));
        fs.renameSync(`${dir}/new`, `${dir}/${at}`);
      }
    } catch (error) {
      // An earlier change may have put anything, or nothing, where this one's folder was.
      if (!/ENOENT|ENOTDIR|ELOOP|EISDIR/.test(error.code)) throw error;
    }
  }

  async function compare(engine, lister, text) {
    const expected = (await engine.rows(`FROM glob('${text}')`)).flat();
    if (expected.some((file) => !fs.statSync(file).isFile())) {
      await expect(confirmedFiles(lister, text)).rejects.toThrow(Refusal);
      return 0;
    }
    const files = await confirmedFiles(lister, text);
    expect([text, files.map((file) => file.path)]).toEqual([text, expected]);
    for (const { path: file, key, inode, changed } of files) {
      const { ino, ctimeMs } = fs.statSync(file);
      expect([text, inode, changed, fs.statSync(key).ino]).toEqual([text, ino, ctimeMs, ino]);
      expect([path.resolve(key), path.basename(key)]).toEqual([key, path.basename(file)]);
    }
    return files.length;
  }

  test("each listing is DuckDB's, before and after every change", async () => {
    const engine = new Engine(await createInstance());
    let compared = 0;
    const holds = async (start, globs, changes) => {
      const dir = `${scratchDir()}/above/root`;
      for (const folder of FOLDERS) fs.mkdirSync(`${dir}/${folder}`, { recursive: true });
      apply(dir, { kind: 'link', at: 'lake/l', target: 'disk/a' });
      for (const step of start) apply(dir, step);
      const listers = [new Lister(engine, 'strict'), new Lister(engine, 'immutable')];
      for (const steps of [[], ...changes]) {
        for (const step of steps) apply(dir, step);
        await settle();
        for (const text of globs)
          for (const lister of listers) compared += await compare(engine, lister, `${dir}/${text}`);
      }
    };
    const exactly = (item, length) => fc.array(item, { minLength: length, maxLength: length });
    await fc.assert(fc.asyncProperty(exactly(change, 30), exactly(glob, 12), exactly(exactly(change, 2), 4), holds), {
      seed: Number(process.env.LISTING_SEED ?? 1),
      numRuns: Number(process.env.LISTING_RUNS ?? 5),
      endOnFailure: true,
    });
    expect(compared).toBeGreaterThan(200);
  }, 600_000);
});

describe.each(['strict', 'immutable'])('under %s', (freshness) => {
  /** An indexed lake whose listing is warm, and a check that gives the files opened for a key that it lacks. */
  async function warmLake(glob, arrange) {
    const { plain, db, check } = await pair({ freshness });
    const dir = scratchDir();
    await arrange(plain, dir);
    await db.indexes.create(`${dir}/${glob}`, { columns: ['k'] });
    await settle();
    const find = (key) => check(`FROM read_parquet('${dir}/${glob}', filename = true) WHERE k = ${key}`);
    // The first query also opens a file to learn its columns.
    await find(5);
    expect((await find(215)).opened).toEqual(['f003.parquet']);
    return { plain, dir, find };
  }

  test('a file that comes to a linked folder below ** is read', async () => {
    const { plain, dir, find } = await warmLake('lake/**/data/*.parquet', async (plain, dir) => {
      await lakeAt(plain, `${dir}/lake/a/data`);
      fs.writeFileSync(`${dir}/lake/a/data/_SUCCESS`, '');
      fs.mkdirSync(`${dir}/disk`);
      fs.mkdirSync(`${dir}/lake/b`);
      fs.symlinkSync(`${dir}/disk`, `${dir}/lake/b/data`);
    });
    await writeKey(plain, `${dir}/disk/new.parquet`, 9000);
    const { rows, opened } = await find(9000);
    expect([rows.length, opened]).toEqual([1, ['f000.parquet', 'new.parquet']]);
  });

  test("a link's target that is replaced, or that comes to be, is read", async () => {
    const { plain, dir, find } = await warmLake('lake/*.parquet', async (plain, dir) => {
      await lakeAt(plain, `${dir}/store`);
      fs.mkdirSync(`${dir}/lake`);
      for (const name of [...fs.readdirSync(`${dir}/store`), 'late.parquet'])
        fs.symlinkSync(`${dir}/store/${name}`, `${dir}/lake/${name}`);
    });
    await writeKey(plain, `${dir}/new`, 9000);
    fs.renameSync(`${dir}/new`, `${dir}/store/f005.parquet`);
    expect((await find(9000)).opened).toEqual(['f000.parquet', 'f005.parquet']);
    await writeKey(plain, `${dir}/store/late.parquet`, 9005);
    expect((await find(9005)).opened).toEqual(['f000.parquet', 'f005.parquet', 'late.parquet']);
  });

  test('.. after a link leads where it does for DuckDB', async () => {
    const { plain, dir, find } = await warmLake('lake/link/../*.parquet', async (plain, dir) => {
      await lakeAt(plain, `${dir}/lake`);
      await lakeAt(plain, `${dir}/disk`);
      fs.mkdirSync(`${dir}/disk/in`);
      fs.symlinkSync(`${dir}/disk/in`, `${dir}/lake/link`);
    });
    let found = 0;
    for (const [folder, key] of Object.entries({ lake: 9000, disk: 9005 })) {
      await writeKey(plain, `${dir}/${folder}/new.parquet`, key);
      found += (await find(key)).rows.length;
    }
    expect(found).toBe(1);
  });

  test('loops of links, pipes and sockets that a wildcard matches are passed over', async () => {
    const server = net.createServer().unref();
    await warmLake('*/*.parquet', async (plain, dir) => {
      await lakeAt(plain, `${dir}/a`);
      fs.symlinkSync('loop', `${dir}/loop`);
      fs.symlinkSync('loop.parquet', `${dir}/a/loop.parquet`);
      execFileSync('mkfifo', [`${dir}/a/pipe.parquet`]);
      await new Promise((resolve) => server.listen(`${dir}/a/socket.parquet`, resolve));
    }).finally(() => server.close());
  });
});

test('a folder or a pipe that DuckDB would read is never listed', async () => {
  const [engine, dir] = [new Engine(await createInstance()), scratchDir()];
  fs.mkdirSync(`${dir}/a/data`, { recursive: true });
  execFileSync('mkfifo', [`${dir}/a/in.csv`]);
  await expect(surveyFiles(engine, parsePatterns([`${dir}/*/data`]))).rejects.toThrow('is not a regular file');
  expect((await surveyFiles(engine, parsePatterns([`${dir}/a/in.csv`]))).listing.complete).toBe(false);
});

test('a name that is not UTF-8 leaves the scan as it is', async () => {
  const { plain, db, connection } = await pair();
  const dir = scratchDir();
  const glob = await lakeAt(plain, dir);
  await db.indexes.create(glob, { columns: ['k'] });
  fs.copyFileSync(`${dir}/f003.parquet`, Buffer.from(`${dir}/g\xff.parquet`, 'latin1'));
  const sql = `SELECT count(*) FROM '${glob}' WHERE k = 215`;
  const outcome = (on) => on.runAndReadAll(sql).then((reader) => reader.getRows(), String);
  expect(await outcome(connection)).toEqual(await outcome(plain));
  await expect(db.indexes.refresh(glob)).rejects.toThrow('is not UTF-8');
  fs.rmSync(Buffer.from(`${dir}/g\xff.parquet`, 'latin1'));
});

test('a folder that cannot be read is passed over until it can', () => {
  const dir = scratchDir();
  for (const folder of ['open', 'shut']) {
    fs.mkdirSync(`${dir}/${folder}`);
    fs.writeFileSync(`${dir}/${folder}/x.csv`, '');
  }
  // Root reads every folder, so a process of its own gives up that right once its modules are loaded.
  const script = `
    import fs from 'node:fs';
    import { DuckDBInstance } from '@duckdb/node-api';
    import { Engine } from './dist/duckdb/engine.js';
    import { Lister } from './dist/lake/listing/lister.js';
    import { parsePatterns } from './dist/lake/paths/pattern.js';
    const dir = process.argv[1];
    const engine = new Engine(await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' }));
    if (process.getuid() === 0) {
      for (const folder of [dir, dir + '/shut']) fs.chownSync(folder, 65534, 65534);
      process.setuid(65534);
    }
    const [lister, glob, seen] = [new Lister(engine, 'immutable'), dir + '/**/*.csv', []];
    for (const mode of [0o000, 0o700]) {
      fs.chmodSync(dir + '/shut', mode);
      await new Promise((resolve) => setTimeout(resolve, 30));
      const { listing } = await lister.list(parsePatterns([glob]));
      seen.push([listing.paths, (await engine.rows("FROM glob('" + glob + "')")).flat()]);
    }
    console.log(JSON.stringify(seen));`;
  const [shut, open] = JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', script, dir]));
  expect([shut[0], open[0]]).toEqual([shut[1], open[1]]);
  expect([shut[0].length, open[0].length]).toEqual([1, 2]);
});

const SFTP_SERVER = '/usr/lib/openssh/sftp-server';
const canMount =
  fs.existsSync(SFTP_SERVER) &&
  spawnSync('sh', ['-c', 'command -v sshfs && test -r /dev/fuse -a -w /dev/fuse']).status === 0;

// sshfs talks to the server through a pipe here, and caches as it does over a network.
(canMount ? describe : describe.skip)('on sshfs', () => {
  const MOUNTS = { mount: 'rw', 'read-only': 'ro' };
  let dir = '';
  beforeAll(() => {
    dir = scratchDir();
    fs.mkdirSync(`${dir}/server`);
    fs.writeFileSync(`${dir}/ssh`, `#!/bin/sh\nexec ${SFTP_SERVER}\n`, { mode: 0o700 });
    for (const [name, mode] of Object.entries(MOUNTS)) {
      fs.mkdirSync(`${dir}/${name}`);
      const options = `${mode},ssh_command=${dir}/ssh`;
      execFileSync('sshfs', [`127.0.0.1:${dir}/server`, `${dir}/${name}`, '-o', options], { stdio: 'ignore' });
    }
  });
  afterAll(() => {
    for (const name of Object.keys(MOUNTS)) execFileSync('fusermount3', ['-uz', `${dir}/${name}`]);
  });

  /** The server stamps whole seconds, so files that look new would make a build wait. */
  const age = (folder) => {
    for (const name of ['.', ...fs.readdirSync(folder)]) fs.utimesSync(`${folder}/${name}`, 1.7e9, 1.7e9);
  };

  test.each(['strict', 'immutable'])('under %s, a file replaced on the server is read', async (freshness) => {
    const { plain, db, connection, check } = await pair({ freshness, indexDir: scratchDir() });
    const [server, local] = [`${dir}/server/${freshness}`, scratchDir()];
    await lakeAt(plain, server);
    age(server);
    fs.symlinkSync(`${dir}/mount/${freshness}`, `${local}/mounted`);
    const glob = `${local}/*/*.parquet`;
    await db.indexes.create(glob, { columns: ['k'] });
    expect((await check(`FROM '${glob}' WHERE k = 215`)).opened).toEqual(['f003.parquet']);

    await writeKey(plain, `${server}/new`, 9000);
    fs.renameSync(`${server}/new`, `${server}/f005.parquet`);
    age(`${server}`);
    // The plain query comes second, because its reads would refresh the mount's cache.
    const sql = `SELECT k FROM '${glob}' WHERE k = 9000`;
    expect((await connection.runAndReadAll(sql)).getRows()).toEqual([[9000n]]);
    expect((await check(sql)).opened).toEqual(['f000.parquet', 'f005.parquet']);
  });

  test.each([
    ['strict', 8],
    ['immutable', 8],
    [{ maxAgeMs: 1000 }, 1],
  ])('links to a mount that hides changes: %j opens %i of 8 files', async (freshness, count) => {
    const { plain, db, check } = await pair({ freshness });
    const [server, local] = [`${dir}/server/hidden`, scratchDir()];
    if (!fs.existsSync(server)) await lakeAt(plain, server);
    age(server);
    for (const name of fs.readdirSync(server)) fs.symlinkSync(`${dir}/read-only/hidden/${name}`, `${local}/${name}`);
    await db.indexes.create(`${local}/*.parquet`, { columns: ['k'] });
    for (let run = 0; run < 2; run++) {
      const { opened, scan } = await check(`FROM '${local}/*.parquet' WHERE k = 215`);
      expect([opened.length, scan.reason?.code === 'opaque-mount']).toEqual([count, count === 8]);
    }
  });

  test.each([
    ['isUnchanged', (files) => files.every(isUnchanged)],
    ['areUnchanged', areUnchanged],
  ])('%s sees a write that stat does not', async (name, holds) => {
    fs.writeFileSync(`${dir}/server/${name}.csv`, 'a\n1\n');
    const patterns = parsePatterns([`${dir}/mount/${name}.csv`]);
    const { files } = (await surveyFiles(new Engine(await createInstance()), patterns)).listing;
    expect(await holds(files)).toBe(true);
    fs.appendFileSync(`${dir}/server/${name}.csv`, '2\n');
    expect(fs.statSync(`${dir}/mount/${name}.csv`).size).toBe(4);
    expect(await holds(files)).toBe(false);
  });
});
