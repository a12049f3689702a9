import fs from 'node:fs';
import { version } from '@duckdb/node-api';
import { codecFor } from '../../indexes/keys/codec.ts';
import { HASH_CODEC, hashKeys, hashSql, mixSql } from '../../indexes/keys/hashing.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

test("every scalar type's encoding round-trips, and sorts like its values", async () => {
  const connection = await (await createInstance()).connect();
  const ask = async (sql) => (await connection.runAndReadAll(sql)).getRows();
  const extra = {
    FLOAT: ["'nan'", "'-nan'", "'inf'", "'-inf'", "'-0.0'", '0'],
    DATE: ["'infinity'", "'-infinity'"],
    TIMESTAMP: ["'infinity'", "'-infinity'"],
    HUGEINT: ['-1', '0'],
    INTERVAL: ["'-1 month 3 days -5 us'"],
  };
  const refused = [];
  for (const [name, type] of await ask('DESCRIBE FROM test_all_types()')) {
    const codec = codecFor(type);
    if (!codec) refused.push(type);
    if (!codec) continue;
    const more = (extra[type === 'DOUBLE' ? 'FLOAT' : type] ?? [])
      .map((value) => ` UNION ALL SELECT CAST(${value} AS ${type})`)
      .join('');
    const encoded = `(SELECT x, ${codec.encode('x')} AS v FROM (SELECT "${name}" AS x FROM test_all_types()${more}))`;
    const rows = await ask(
      `SELECT x::VARCHAR, (${codec.decode('v')})::VARCHAR, typeof(${codec.decode('v')}), typeof(v), v::VARCHAR FROM ${encoded} ORDER BY x, v`,
    );
    for (const [text, decoded, decodedType, stored] of rows)
      expect([decoded, decodedType, stored]).toEqual([text, type, codec.stored]);
    const keys = rows.filter(([text]) => text !== null).map((row) => codec.keyOf(row[4]));
    if (codec.family !== 'opaque')
      expect([type, keys.every((key, index) => index === 0 || keys[index - 1] < key)]).toEqual([type, true]);
  }
  expect(
    refused.filter((type) => !/\[|^(STRUCT|MAP|UNION|TUPLE|GEOMETRY|VARIANT)/.test(type) && type.length < 10_000),
  ).toEqual([]);
});

test.each([
  ['rows', 'k BETWEEN 211 AND 219', 1],
  ['hash', 'k IN (215, 7)', 1],
  ['hash', 'k BETWEEN 0 AND 100', 8],
  ['files', 'k BETWEEN 211 AND 219', 1],
  ['ranges', 'k BETWEEN 211 AND 219', 1],
])('a %s index serves %s with %d files', async (kind, where, files) => {
  const { check, lake } = await indexedLake({ columns: [{ column: 'k', kind }] });
  expect((await check(`FROM ${lake} WHERE ${where}`)).opened).toHaveLength(files);
});

test('rows are intersected, not only files', async () => {
  const where = 'a = 3 AND b = 5';
  const shape = {
    rows: 4_096,
    select:
      '(i // 8) % 16 AS a, CASE WHEN i = 27 THEN 5 ELSE 6 + (i // 8) % 16 END - ((i // 8) % 16 = 9)::INT * 10 AS b',
  };
  for (const [kind, files] of [
    ['rows', 1],
    ['files', 8],
  ]) {
    const { check, lake } = await indexedLake({ ...shape, columns: ['a', 'b'].map((column) => ({ column, kind })) });
    expect((await check(`FROM ${lake} WHERE ${where}`)).opened).toHaveLength(files);
  }
});

test('a wide range gives the same answer from parts in memory', async () => {
  const { check, lake } = await indexedLake({
    rows: 300_000,
    select: 'i AS a, (i * 7919) % 300000 AS b',
    columns: ['a', 'b'],
  });
  for (let round = 0; round < 3; round++) {
    const { opened, rows } = await check(`FROM ${lake} WHERE a BETWEEN 120000 AND 140000 AND b < 30`);
    expect(opened).toHaveLength(new Set(rows.map((row) => JSON.parse(row)[0] % 8)).size);
  }
});

test('substrings, list elements and expressions', async () => {
  const { check, lake } = await indexedLake({
    select: `'Ünï' || md5(i::VARCHAR) AS text, [i, 1000] AS tags, {user: 'U' || i}::JSON AS doc`,
    columns: [{ column: 'text', kind: 'substring' }, 'tags', "lower(doc->>'$.user')"],
  });
  for (const where of [
    "text LIKE '%166fc8586%'",
    "text ILIKE '%üNÏ17E62%'",
    "contains(text, '66fc8586dfa4')",
    'list_contains(tags, 43)',
    'list_has_any(tags, [43, -1])',
    '43 = ANY(tags)',
    "lower(doc->>'$.user') = 'u43'",
  ]) {
    const { opened, rows } = await check(`FROM ${lake} WHERE ${where}`);
    expect([where, rows.length, opened]).toEqual([where, 1, ['f003.parquet']]);
  }
});

test('a phrase of common words is found by the few grams that are rare', async () => {
  const words = "['the checksum of the block is good', 'a mismatch of versions was seen'][1 + i // 8 % 2]";
  const { check, lake } = await indexedLake({
    select: `CASE i WHEN 43 THEN 'the checksum mismatch of versions' ELSE ${words} END AS text`,
    columns: [{ column: 'text', kind: 'substring' }],
  });
  const { opened, scan } = await check(`FROM ${lake} WHERE text LIKE '%the checksum mismatch of versions%'`);
  expect(opened).toEqual(['f003.parquet']);
  expect(scan.estimatedFiles).toBeLessThan(8);
  expect((await check(`FROM ${lake} WHERE text LIKE '%checksum of the%'`)).scan.estimatedFiles).toBe(8);
});

test('grams are told apart by their bytes, whatever the collation during the build', async () => {
  const { plain, db, both, check } = await pair();
  const glob = await writeLake(plain, scratchDir(), {
    select: "CASE i WHEN 5 THEN 'café crème' WHEN 13 THEN 'cafe creme' ELSE 'tea' END AS text",
  });
  await both("SET default_collation = 'noaccent'");
  await db.indexes.create(glob, { columns: [{ column: 'text', kind: 'substring' }] });
  await both('RESET default_collation');
  for (const needle of ['fé crè', 'fe cre']) {
    const { rows, opened } = await check(`FROM '${glob}' WHERE text LIKE '%${needle}%'`);
    expect([rows.length, opened]).toEqual([1, ['f005.parquet']]);
  }
});

test('what cannot be indexed gets a warning, and what is mistyped an error', async () => {
  const { db, status, glob } = await indexedLake({
    select: "i AS user_id, MAP {'a': i} AS m, 'x' AS s",
    columns: ['m', { column: 's', kind: 'ranges' }, 'user_id'],
  });
  expect(status.columns.map(({ column }) => column)).toEqual(['user_id']);
  expect(status.warnings).toEqual([
    expect.stringMatching(/^m is not indexed/),
    expect.stringMatching(/^s has no ranges index/),
  ]);
  await expect(db.indexes.create(glob, { columns: ['userid'] })).rejects.toThrow(
    'no column userid. Did you mean user_id?',
  );
  await expect(db.indexes.create(glob, { columns: ['user_id + random()'] })).rejects.toThrow('deterministic');
});

test('an index never changes what a glob matches', async () => {
  const { plain, db, check } = await pair();
  const dir = `${scratchDir()}/lake`;
  await writeLake(plain, dir, { select: 'i AS k' });
  const source = `read_parquet('${dir}/**')`;
  await db.indexes.create(source, { columns: ['k'] });
  expect(fs.readdirSync(dir)).toHaveLength(8);
  expect((await check(`FROM ${source} WHERE k = 43`)).opened).toEqual(['f003.parquet']);
});

test('discovery picks a kind for each column, within its budget', async () => {
  const { plain, db, check } = await pair();
  const dir = scratchDir();
  for (let file = 0; file < 24; file++) {
    const select =
      'i AS id, {key: md5(i::VARCHAR)} AS who, i % 2 = 0 AS flag, sha256(i::VARCHAR) AS a, MAP {1: sha256((-i)::VARCHAR)} AS m';
    await plain.run(
      `COPY (SELECT ${select} FROM range(${file * 2_000}, ${(file + 1) * 2_000}) t(i)) TO '${dir}/f${file}.parquet'`,
    );
  }
  const { choices, indexBytes, dataBytes } = await db.indexes.create(dir);
  expect(Object.fromEntries(choices.map(({ column, kind }) => [column, kind]))).toMatchObject({
    id: 'ranges',
    'who.key': 'files',
    flag: undefined,
    m: undefined,
  });
  expect(indexBytes).toBeLessThanOrEqual(0.1 * dataBytes);
  // Where a statement reads a struct, DuckDB 2.0 is given a second file.
  const files = version().startsWith('v1.') ? ['f3.parquet'] : ['f0.parquet', 'f3.parquet'];
  expect((await check(`FROM '${dir}/*.parquet' WHERE who.key = md5('7000')`)).opened).toEqual(files);
});

test('rare, scattered values are read from their copy, in order, with changed files in their places', async () => {
  const { plain, check, lake, dir, status } = await indexedLake({
    rows: 8_000,
    select: "i AS id, CASE WHEN i BETWEEN 80 AND 95 THEN 'rare' ELSE 'common' END AS tag",
    columns: [{ column: 'tag', kind: 'files' }],
    create: { materialize: true },
  });
  expect(status.materialized).toMatchObject({ values: 1, rows: 16 });
  const sql = `FROM ${lake} WHERE tag = 'rare'`;
  expect(await check(sql, undefined, true)).toMatchObject({
    opened: [],
    scan: { narrowed: 'materialized', copiedFiles: { length: 8 } },
  });
  await plain.run(`COPY (SELECT -1::BIGINT AS id, 'rare' AS tag) TO '${dir}/f004.parquet'`);
  fs.rmSync(`${dir}/f006.parquet`);
  expect((await check(sql, undefined, true)).opened).toEqual(['f000.parquet', 'f004.parquet']);
  expect((await check(`SELECT filename FROM ${lake} WHERE tag = 'rare'`)).opened).toHaveLength(7);
});

test('the hash is the first 32 bits of MD5', async () => {
  const connection = await (await createInstance()).connect();
  const differing = `SELECT count(*) FROM range(1000) WHERE ${hashSql('range')} <> ('0x' || left(md5(range::VARCHAR), 8))::BIGINT`;
  expect((await connection.runAndReadAll(differing)).getRows()).toEqual([[0n]]);
});

test.each([32, 36, 40])(
  'integers get the same hash of %i bits in SQL and in a lookup, and seldom share one',
  async (bits) => {
    const connection = await (await createInstance()).connect();
    const rowsOf = async (sql) => (await connection.runAndReadAll(sql)).getRows();
    const keys = [0n, 1n, -1n, 2n ** 21n, -(2n ** 42n), 1_700_000_000_123_456n, 2n ** 63n - 1n, -(2n ** 63n)];
    for (const key of keys) {
      const points = { intervals: [{ low: key, high: key }], nulls: false, exact: true };
      const [{ low }] = hashKeys(points, HASH_CODEC, { bits, mixed: 1 }).intervals;
      expect(await rowsOf(`SELECT ${mixSql(`'${key}'`, bits)}`)).toEqual([[low]]);
    }
    expect(await rowsOf(`SELECT ${mixSql('1', bits)}`)).toEqual([[455_432_628_211n >> BigInt(40 - bits)]]);
    for (const step of [1, 1000, 1e6, 2 ** 21, 2 ** 32, 2 ** 42]) {
      const [[distinct]] = await rowsOf(`SELECT count(DISTINCT ${mixSql(`range * ${step}`, bits)}) FROM range(100000)`);
      expect(distinct).toBeGreaterThan(99_900n);
    }
  },
);

test('choosing columns again reports the indexes that a lake has', async () => {
  const { db, glob } = await indexedLake({ columns: ['k'] });
  const { choices, warnings } = await db.indexes.create(glob);
  expect(choices).toContainEqual({ column: 'k', kind: 'rows', why: 'it has this index already' });
  expect(warnings).toEqual([]);
});
