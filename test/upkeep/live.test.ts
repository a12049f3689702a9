import fs from 'node:fs';
import { gzipSync } from 'node:zlib';
import { DuckDBConnection } from '@duckdb/node-api';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

const storedFiles = (dir) =>
  fs
    .readdirSync(`${dir}/_lakeskip`, { recursive: true })
    .map((name) => `${dir}/_lakeskip/${name}`)
    .filter((path) => fs.statSync(path).isFile());

describe('a file that cannot be read', () => {
  const rows = (file) => [0, 1, 2].map((row) => 10 * file + row);
  const LAKES = {
    'declared JSON': ['json.gz', ", columns = {id: 'BIGINT', n: 'BIGINT'}"],
    'united JSON': ['json.gz', ', union_by_name = true'],
    'detected JSON': ['json.gz', ''],
    CSV: ['csv', ", columns = {id: 'INTEGER'}, header = true, sample_size = 1"],
    Parquet: ['parquet', ''],
    'united Parquet': ['parquet', ', union_by_name = true'],
  };

  async function lakeOf(name, bad) {
    const both = await pair();
    const dir = scratchDir();
    const [ending, options] = LAKES[name];
    const pathOf = (file) => `${dir}/f${file}.${ending}`;
    const write = async (file, isBad) => {
      const lines = rows(file).map(
        (id) => `{"id": ${id}, "n": 1}
`,
      );
      // On two threads, DuckDB now and then passes over a torn last line that has no line break.
      const json = gzipSync(`${lines.join('')}${isBad ? '{"id": \n' : ''}`);
      if (ending === 'parquet')
        await both.plain.run(`COPY (SELECT unnest([${rows(file)}]) AS id) TO '${pathOf(file)}'`);
      else
        fs.writeFileSync(pathOf(file), ending === 'csv' ? `id\n${rows(file).join('\n')}\n${isBad ? 'x\n' : ''}` : json);
      if (isBad && ending === 'parquet') fs.truncateSync(pathOf(file), 30);
    };
    for (let file = 1; file < 7; file++) await write(file, bad.includes(file));
    return { ...both, dir, write, pathOf, source: `read_${ending.split('.')[0]}('${dir}/*.${ending}'${options})` };
  }

  test.each(Object.keys(LAKES))(
    'in %s stops neither the others nor status, and is indexed once mended',
    async (name) => {
      const { db, source, write, pathOf, check, dir } = await lakeOf(name, []);
      await db.indexes.create(source, { columns: ['id'] });
      for (const file of [0, 7, 8, 9]) await write(file, file === 0 || file === 8);
      await expect(db.indexes.refresh(source)).rejects.toMatchObject({
        code: 'unreadable-data',
        message: expect.stringContaining('1 more'),
      });
      const named = [0, 8].map((file) => expect.stringContaining(`cannot read ${pathOf(file)}`));
      const expected = { totalFiles: 10, staleFiles: 2, warnings: expect.arrayContaining(named) };
      expect(await wrap(await createInstance()).indexes.status(source)).toMatchObject(expected);
      expect(await db.indexes.refresh(source, { skipUnreadable: true })).toMatchObject(expected);

      for (const file of [0, 8]) await write(file, false);
      expect(await db.indexes.refresh(source)).toMatchObject({ staleFiles: 0, warnings: [] });
      expect(storedFiles(dir).filter((path) => path.includes('unreadable'))).toEqual([]);
      expect(
        (await check(`FROM ${source} WHERE id = 81`)).opened.filter((file) => !file.startsWith('f0')),
      ).toHaveLength(1);
    },
  );

  test('is blamed alone if it is the first of a CSV lake, even where DuckDB meets a later fault sooner', async () => {
    const { db, source, write, pathOf } = await lakeOf('CSV', []);
    await db.indexes.create(source, { columns: ['id'] });
    fs.writeFileSync(pathOf(0), `id\n${'1\n'.repeat(2_000_000)}x\n`);
    for (let file = 70; file < 90; file++) await write(file, file === 70);
    const { warnings, staleFiles } = await db.indexes.refresh(source, { skipUnreadable: true });
    const blamed = warnings.flatMap((warning) => /cannot read (\S+):/.exec(warning)?.[1] ?? []);
    expect([blamed.sort(), staleFiles]).toEqual([[pathOf(0), pathOf(70)], 2]);
  });

  test('is not looked for when the oldest file has merely gone, so that upkeep can outrun retention', async () => {
    const { db, source, write, pathOf, watch, check } = await lakeOf('united JSON', []);
    for (let file = 10; file < 50; file++) await write(file, false);
    await db.indexes.create(source, { columns: ['id'] });
    fs.writeFileSync(pathOf(9), gzipSync('{"id": 90, "late": true}\n'));
    const { run } = DuckDBConnection.prototype;
    const spy = jest.spyOn(DuckDBConnection.prototype, 'run').mockImplementation(function (sql, ...rest) {
      if (sql.includes(pathOf(1))) fs.rmSync(pathOf(1), { force: true });
      return run.call(this, sql, ...rest);
    });
    const { opened } = await watch(() => db.indexes.refresh(source)).finally(() => spy.mockRestore());
    expect([fs.existsSync(pathOf(1)), opened]).toEqual([false, [pathOf(10), pathOf(9)]]);
    expect((await check(`FROM ${source} WHERE id = 90`)).opened).toContain('f9.json.gz');
  });

  test('fails a new index unless it may be skipped, and every query still meets it', async () => {
    const { db, source, dir, connection } = await lakeOf('declared JSON', [4]);
    await expect(db.indexes.create(source, { columns: ['id'] })).rejects.toMatchObject({ code: 'unreadable-data' });
    expect(fs.existsSync(`${dir}/_lakeskip`)).toBe(false);
    expect(await db.indexes.create(source, { columns: ['id'], skipUnreadable: true })).toMatchObject({ staleFiles: 1 });
    await expect(connection.run(`FROM ${source} WHERE id = 11`)).rejects.toThrow();
    await db.indexes.drop(source);
    expect(fs.existsSync(`${dir}/_lakeskip`)).toBe(false);
  });
});

describe('adding a column', () => {
  test.each([
    ['parquet', undefined],
    ['parquet', { segmentRows: 30 }],
    ['csv', undefined],
    ['json', { segmentRows: 30 }],
  ])('to %s with the limits %j keeps the other indexes, and numbers the rows as they do', async (format, limits) => {
    const { db, dir, glob, lake, check } = await indexedLake({ format, columns: ['k'], options: { limits } });
    const parts = storedFiles(dir).filter((path) => path.endsWith('.lsk-part'));
    const away = `${dir}/f003.${format}`;
    if (limits) fs.rmSync(away);
    const status = await db.indexes.create(glob, { columns: ['v', { column: 'grp', kind: 'files' }] });
    await db.indexes.vacuum(glob);
    expect(status).toMatchObject({ staleFiles: 0, segments: 1 });
    expect(storedFiles(dir)).toEqual(expect.arrayContaining(parts));
    // Each of the two ranges is in every file, so only their rows' ids tell that one file has both.
    const { opened, rows } = await check(`FROM ${lake} WHERE k BETWEEN 25 AND 70 AND v BETWEEN 20 AND 40`);
    expect([opened.filter((name) => !name.startsWith('f000')), rows.length]).toEqual([[`f005.${format}`], 1]);
  });

  test('does not let a file that was away meanwhile pass for indexed', async () => {
    const { plain, db, check } = await pair();
    const dir = scratchDir();
    for (const folder of ['a', 'b'])
      await writeLake(plain, `${dir}/${folder}`, { count: folder === 'a' ? 6 : 1, select: `i AS k, '${folder}' AS v` });
    const glob = `${dir}/[ab]/*.parquet`;
    await db.indexes.create(glob, { columns: ['k'] });
    fs.renameSync(`${dir}/b`, `${dir}/c`);
    await db.indexes.create(glob, { columns: ['v'] });
    fs.renameSync(`${dir}/c`, `${dir}/b`);
    expect((await check(`FROM '${glob}' WHERE v = 'b'`)).rows).toHaveLength(12);
  });
});

describe('a purge', () => {
  const WHO = 'leaver@example.org';
  const select = `i AS id, if(i = 2 OR i = 10, '${WHO}', 'u' || i % 40 || '@example.org') AS email`;

  async function holders(connection, dir) {
    const found = [];
    for (const path of storedFiles(dir)) {
      const sql = `FROM read_parquet('${path}') t WHERE contains(t::VARCHAR, '${WHO}')`;
      const decoded = /lsk-(part|rows)$/.test(path) && (await connection.runAndReadAll(sql)).currentRowCount > 0;
      if (decoded || fs.readFileSync(path).includes(WHO)) found.push(path);
    }
    return found;
  }

  test('erases what a refresh leaves, also of another source, without opening a data file', async () => {
    const { db, dir, glob, plain, lake, check, watch } = await indexedLake({ select, columns: ['email', 'id'] });
    await db.indexes.create(`read_parquet('${glob}', union_by_name = true)`, {
      columns: [{ column: 'email', kind: 'files' }],
    });
    fs.rmSync(`${dir}/f002.parquet`);
    expect(await db.indexes.refresh(glob)).toMatchObject({ staleFiles: 0, unpurgedEntries: 24 });
    expect(await holders(plain, dir)).not.toEqual([]);
    const { value, opened } = await watch(() => db.indexes.refresh(glob, { purge: true }));
    expect([value.unpurgedEntries, value.garbageBytes, await holders(plain, dir)]).toEqual([undefined, 0, []]);
    // One file of each schema is described for the united source.
    expect(opened.filter((path) => !path.endsWith('f000.parquet'))).toEqual([]);
    expect((await check(`FROM ${lake} WHERE id = 21`)).opened).toEqual(['f005.parquet']);
  });

  test('counts what only superseded files hold, and leaves nothing of a lake that has no files', async () => {
    const { db, dir, glob, plain } = await indexedLake({ select, columns: ['email'], create: { materialize: 0.5 } });
    for (const file of [1, 2, 3, 4]) fs.rmSync(`${dir}/f00${file}.parquet`);
    expect((await db.indexes.refresh(glob)).unpurgedEntries).toBe(48);
    for (const file of [0, 5, 6, 7]) fs.rmSync(`${dir}/f00${file}.parquet`);
    expect(await db.indexes.refresh(glob, { purge: true })).toMatchObject({
      segments: 0,
      columns: [{ column: 'email' }],
    });
    expect(storedFiles(dir).map((path) => path.split('.').at(-1))).toEqual(['lsk-definition']);
    expect(await holders(plain, dir)).toEqual([]);
  });

  test('empties the persisted cache, which never holds a key that was looked up', async () => {
    const persist = `${scratchDir()}/lessons.lsk-cache`;
    const { db, glob, lake, check } = await indexedLake({ select, columns: ['id'], options: { cache: { persist } } });
    for (let use = 0; use < 3; use++) await check(`FROM ${lake} WHERE email = '${WHO}'`);
    await db.cache.settle();
    expect(fs.readFileSync(persist, 'utf8')).toContain('digest');
    expect(fs.readFileSync(persist, 'utf8')).not.toContain(WHO);
    await db.indexes.refresh(glob, { purge: true });
    expect(fs.readFileSync(persist, 'utf8')).not.toContain('digest');
  });
});
