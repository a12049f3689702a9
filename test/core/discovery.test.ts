import fs from 'node:fs';
import fc from 'fast-check';
import { parseColumns } from '../../cli/arguments.ts';
import { fillBudget } from '../../indexes/build/budget.ts';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

let shared;
beforeAll(async () => {
  shared = await pair();
});

const draw = (stream, bound) => `(hash(i * 16 + ${stream}) % ${bound})::BIGINT`;
const NOTE = "concat_ws(' ', 'leave it with', md5(i::VARCHAR), 'at', md5((-i)::VARCHAR))";

/** `select(f)` is the list of columns for file `f`, whose rows have consecutive numbers `i`. */
async function lakeOf(files, rows, ending, select) {
  const dir = scratchDir();
  const file = (f) => `${dir}/f${String(f).padStart(3, '0')}.${ending}`;
  for (let f = 0; f < files; f++)
    await shared.plain.run(
      `COPY (SELECT ${select(f)} FROM range(${f * rows}, ${(f + 1) * rows}) t(i)) TO '${file(f)}'`,
    );
  return { glob: `${dir}/*.${ending}`, file };
}

const chosen = ({ choices }) => choices.filter(({ kind }) => kind).map(({ column }) => column);
const whyOf = ({ choices }, name) => choices.find(({ column }) => column === name).why;

test('the values tell keys from amounts and prose, and the advice adds the keys that did not fit', async () => {
  const { indexes } = shared.db;
  const columns = [
    `${NOTE} AS a, ${draw(1, 999_999)} / 7 AS b, md5('c' || i) AS "c, it's"`,
    `'p' || ${draw(2, 9000)} || '@example.org' AS d, ${draw(3, 9000)} * 7919 + 100000 AS e`,
  ];
  const { glob } = await lakeOf(20, 1500, 'parquet', () => columns.join());
  const status = await indexes.create(glob, { budget: 0.045 });
  expect(chosen(status)).toEqual(['d', 'e']);
  expect(whyOf(status, 'a')).toMatch(/free text/);
  expect(whyOf(status, 'b')).toMatch(/would take about \d+ kB, and the budget has \d+ kB left/);
  expect(status.indexBytes).toBeLessThanOrEqual(0.045 * status.dataBytes);
  expect(status.garbageBytes).toBe(0);
  expect(status.advice).toEqual([String.raw`lakeskip index '${glob}' --columns '"c, it'\''s":files'`]);
  expect(chosen(await indexes.create(glob, { budget: 0.045 }))).toEqual(['d', 'e']);

  const added = await indexes.create(glob, { columns: parseColumns(`"c, it's":files`) });
  expect(added.columns).toHaveLength(3);
  expect((await shared.check(`FROM '${glob}' WHERE "c, it's" = md5('c3001')`)).opened).toEqual(['f002.parquet']);
});

test('in logs, the address, the user and a late key come before the rest', async () => {
  const columns = (f) => [
    `md5(i::VARCHAR) AS span_id, concat_ws('.', 10, 0, ${draw(1, 60)}, ${draw(2, 60)}) AS remote`,
    `'u' || ${draw(3, 3000)} AS "user", ${draw(4, 90_000)} AS took_ms, ${NOTE} AS message`,
    ...(f === 59 ? ["'t' || i AS trace"] : []),
  ];
  const { glob } = await lakeOf(60, 300, 'json.gz', (f) => columns(f).join());
  const status = await shared.db.indexes.create(`read_json('${glob}', union_by_name = true)`);
  expect(chosen(status)).toEqual(expect.arrayContaining(['remote', 'user', 'trace']));
  expect(status.indexBytes).toBeLessThanOrEqual(0.1 * status.dataBytes);
  expect(status.advice).toEqual([expect.stringMatching(/--columns 'span_id:files'$/)]);
  expect(whyOf(await shared.db.indexes.create(glob), 'trace')).toMatch(/only later files have it.*union_by_name/);
});

test('a column that most files lack does not keep them out of the sample', async () => {
  const { glob } = await lakeOf(12, 2000, 'parquet', (f) => `i AS k, ${NOTE} AS note${f === 0 ? ', i AS old' : ''}`);
  const status = await shared.db.indexes.create(glob, { materialize: true });
  expect(status.choices[0]).toMatchObject({ kind: 'ranges', why: expect.stringContaining('1 of 12 files') });
  expect(status).toMatchObject({ staleFiles: 0, garbageBytes: 0 });
  expect((await shared.check(`SELECT k FROM '${glob}' WHERE k = 7777`)).opened).toContain('f003.parquet');
});

test('a file that cannot be read is left out of the sample, and the build reports it', async () => {
  const { glob, file } = await lakeOf(6, 2000, 'parquet', () => `i AS k, ${NOTE} AS note`);
  fs.truncateSync(file(5), 100);
  const phases = new Set();
  const building = shared.db.indexes.create(glob, { onProgress: ({ phase }) => phases.add(phase) });
  await expect(building).rejects.toMatchObject({ code: 'unreadable-data', message: expect.stringContaining('f005') });
  expect([...phases]).toContain('index');
});

test('no other set of indexes that fits the budget is worth more', () => {
  const item = fc.record({ bytes: fc.integer({ min: 1, max: 60 }), worth: fc.integer({ min: 1, max: 20 }) });
  const total = (items, name) => items.reduce((sum, one) => sum + one[name], 0);
  const holds = (items) => {
    const subsets = items.reduce((all, one) => all.flatMap((some) => [some, [...some, one]]), [[]]);
    const best = Math.max(...subsets.filter((some) => total(some, 'bytes') <= 100).map((some) => total(some, 'worth')));
    const filled = fillBudget(items, 100);
    expect([total(filled, 'bytes') <= 100, total(filled, 'worth')]).toEqual([true, best]);
  };
  fc.assert(fc.property(fc.array(item, { maxLength: 8 }), holds), { seed: 1, numRuns: 20 });
});

test('in one large text file, it chooses kinds that skip splits', async () => {
  const t = await pair({ limits: { splitBytes: 8_192 } });
  const file = `${scratchDir()}/requests.csv`;
  await t.plain.run(
    `COPY (SELECT md5(i::VARCHAR) AS request_id, i AS seq, i % 3 AS kind, repeat('word ', 30) AS text FROM range(8000) t(i)) TO '${file}'`,
  );
  const { columns } = await t.db.indexes.create(file);
  expect(columns).toMatchObject([
    { column: 'request_id', kind: 'hash' },
    { column: 'seq', kind: 'rows' },
  ]);
  const { opened, scan } = await t.check(`FROM '${file}' WHERE request_id = md5('77')`);
  expect([opened, scan.read.splits]).toEqual([[], 1]);
});
