import fc from 'fast-check';
import { codecFor } from '../../indexes/keys/codec.ts';
import { driftKeys } from '../../indexes/keys/drift.ts';
import { includes, keySet } from '../../indexes/keys/key-set.ts';
import { createInstance, scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

const NUMBERS = ['INTEGER', 'BIGINT', 'UBIGINT', 'HUGEINT', 'DECIMAL(9,2)', 'DECIMAL(30,5)', 'FLOAT', 'DOUBLE'];
const TIMES = ['TIMESTAMP', 'TIMESTAMP_NS', 'TIMESTAMP_MS', 'TIMESTAMP_S'];
const EDGES = [
  '0',
  '-0.0',
  '0.5',
  '-2.5',
  '1e-50',
  '16777217',
  '9007199254740993',
  '9223372036854775807',
  '1e38',
  '1e300',
  'inf',
  '-inf',
  'nan',
];

test.each([
  [
    'numbers',
    NUMBERS,
    [...NUMBERS, 'VARCHAR'],
    [...EDGES, ...fc.sample(fc.double({ min: -1e12, max: 1e12 }), { seed: 1, numRuns: 60 }), 12.345, 7],
  ],
  [
    'times',
    TIMES,
    TIMES,
    ['infinity', '-infinity', '1960-01-01 00:00:01.9999997', '2024-01-01 00:00:00.5000005', '2024-01-01'],
  ],
])('the keys of converted %s lead back to the stored ones', async (_, froms, tos, values) => {
  const connection = await (await createInstance()).connect();
  let checked = 0;
  for (const [from, to] of froms.flatMap((type) => tos.map((other) => [type, other]))) {
    const [stored, now] = [codecFor(from), codecFor(to)];
    const result = await connection.runAndReadAll(
      `SELECT (${stored.encode('a')})::VARCHAR, (${now.encode('b')})::VARCHAR FROM (
         SELECT TRY_CAST(t AS ${from}) AS a, TRY_CAST(a AS ${to}) AS b FROM unnest([${values.map((value) => `'${value}'`)}]) u(t))
       WHERE b IS NOT NULL`,
    );
    const point = (key) => keySet([{ low: key, high: key }], true);
    for (const [before, after] of result.getRows()) {
      const isFound = includes(driftKeys(point(now.keyOf(after)), now, stored), point(stored.keyOf(before)));
      expect({ from, to, before, isFound }).toEqual({ from, to, before, isFound: true });
      checked++;
    }
  }
  expect(checked).toBeGreaterThan(60);
});

const HOUR = "(TIMESTAMP '2030-01-01' + to_hours(i))";

test.each([
  ['integer to double', 'i::INTEGER', 'i + 0.5::DOUBLE', true, 'rows', 'v = 18', 'v > 79'],
  ['integer to double, by hashes', 'i::INTEGER', 'i + 0.5::DOUBLE', true, 'hash', 'v = 18', 'v = 79.5'],
  ['integer to text', 'i', "'x' || i", true, 'files', "v = '18'", "v = 'x79'"],
  ['all NULL to text', 'NULL', "'x' || i", true, 'hash', undefined, "v = 'x79'"],
  [
    'microseconds to nanoseconds',
    HOUR,
    `${HOUR}::TIMESTAMP_NS`,
    true,
    'rows',
    "v = '2030-01-01 18:00'",
    "v >= '2030-01-04 07:00'",
  ],
  [
    'the same, read as the first',
    HOUR,
    `${HOUR}::TIMESTAMP_NS`,
    false,
    'rows',
    "v = '2030-01-01 18:00'",
    "v >= '2030-01-04 07:00'",
  ],
])('a column that goes from %s still skips', async (_, before, after, isUnited, kind, inOld, inNew) => {
  const { plain, db, check, watch } = await pair();
  const dir = scratchDir();
  const write = (file) =>
    plain.run(
      `COPY (SELECT i AS id, ${file < 4 ? before : after} AS v FROM range(${file}, 80, 8) t(i)) TO '${dir}/f${file}.parquet'`,
    );
  const source = `read_parquet('${dir}/*.parquet', union_by_name = ${isUnited})`;
  const besideSchemas = async (filter) =>
    (await check(`FROM ${source} WHERE ${filter}`)).opened.filter((name) => !/f[04]/.test(name));
  for (let file = 0; file < (inOld ? 4 : 5); file++) await write(file);
  await db.indexes.create(source, { columns: [{ column: 'v', kind }] });
  for (let file = 4; file < 8; file++) await write(file);
  const { opened } = await watch(() => db.indexes.refresh(source));
  expect(opened.filter((path) => /f[123]\./.test(path))).toEqual([]);
  if (inOld) expect(await besideSchemas(inOld)).toEqual(['f2.parquet']);
  expect(await besideSchemas(inNew)).toEqual(['f7.parquet']);
});

test.each(['DOUBLE', 'DECIMAL(9, 2)'])(
  'a filter that DuckDB applies to %s before the cast loses no row',
  async (type) => {
    const { plain, db, check } = await pair();
    const dir = scratchDir();
    for (const [file, value] of ['1::INTEGER', 6.1, 6.5, 6.9, 7.2, -0.4, 0.4, 20].entries())
      await plain.run(`COPY (SELECT ${value}${file > 0 ? `::${type}` : ''} AS v) TO '${dir}/f${file}.parquet'`);
    await db.indexes.create(`${dir}/*.parquet`, { columns: ['v'] });
    for (const filter of [
      'v <> 7',
      'v > 6 AND v < 7',
      'v > 6 AND v < 8',
      'v NOT IN (6, 7)',
      'v < 0',
      'v > 0',
      'v = 0',
      'v = 1',
    ])
      await check(`FROM '${dir}/*.parquet' WHERE ${filter}`);
    expect((await check(`FROM '${dir}/*.parquet' WHERE v = 20`)).opened).toEqual(['f0.parquet', 'f7.parquet']);
  },
);
