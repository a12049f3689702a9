import { inspect } from 'node:util';
import { reason } from '../../base/reasons.ts';
import { percent, size } from '../../display/format.ts';
import {
  presentReader,
  presentReport,
  presentStatus,
  reportHtml,
  reportPage,
  reportText,
  statusHtml,
  statusText,
} from '../../display/index.ts';
import { alignColumns } from '../../display/text.ts';
import { createInstance } from '../support/lake.ts';
import { reportFullOf, reportOn, STATUS, statusFullOf } from './reports.ts';

const JUPYTER = Symbol.for('Jupyter.display');
const range = (length, step = 1) => Array.from({ length }, (_, place) => place * step);
const marks = (html, kind) =>
  [...html.matchAll(new RegExp(`<rect class="${kind}" x="(\\d+)" y="(\\d+)"`, 'g'))].map(([, x, y]) => [
    x / 10,
    y / 10,
  ]);

test('a report as text', () => {
  expect(reportText(reportOn(2000, [0, 7, 1999], [1999]))).toBe(
    [
      "'lake/*.parquet': 3 of 2,000 files kept, 99.8% skipped (estimated 6 kept)",
      '  clause  index    estimated  files left  lookup',
      '  a = 1   rows(a)          6           3  1.3 ms',
      '  b > 2   -',
      '    no-index (b): No index covers this. Build one with `lakeskip index`.',
      '  1 stale file kept: new or changed since indexing.',
      'time: 40 ms (parse 0.5 ms, list 12 ms, lookup 1.3 ms, execute 26 ms)',
    ].join('\n'),
  );
});

test('a status as text', () => {
  expect(statusText(STATUS)).toBe(
    [
      'lake/*.parquet',
      '  data      1,000 files, 3,000,000 rows, 2.0 GB',
      '  index     31.4 MB (1.6% of the data) in 2 segments',
      '  location  lake/_lakeskip',
      '  stale     1 file',
      '  garbage   999 B',
      '',
      '  column   kind      size',
      '  user_id  rows   30.0 MB',
      '  tag      files   1.4 kB',
      '',
      "  advice: lakeskip refresh 'lake/*.parquet'",
    ].join('\n'),
  );
});

test('a status says which columns were chosen, and why', () => {
  const choices = [
    { column: 'id', kind: 'hash', why: 'long keys' },
    { column: 'flag', why: 'in every file' },
  ];
  expect(statusHtml({ ...STATUS, choices })).toMatch(/id: hash \(long keys\).*flag: not indexed \(in every file\)/s);
});

test('rounding never claims all, none or a thousand of a unit', () => {
  expect([percent(1, 1e5), percent(99_999, 1e5), percent(0, 0), percent(5, 5)]).toEqual([
    '<0.1%',
    '>99.9%',
    '0%',
    '100%',
  ]);
  expect([size(0), size(999_949), size(999_999)]).toEqual(['0 B', '999.9 kB', '1.0 MB']);
});

test('a statement with no scan, and a lake that was not listed, have no map and no made-up numbers', () => {
  const timings = { parse: 0, list: 0, lookup: 0, execute: 0, total: 0 };
  for (const report of [{ sql: 'SELECT 1', reason: reason('no-lake'), scans: [], timings }, reportOn(0, [])]) {
    expect(reportHtml(report) + reportText(report)).not.toMatch(/<svg|NaN|Infinity|undefined|false/);
  }
});

test('the map puts each file of a small lake in its own square', () => {
  const html = reportHtml(reportOn(100, [0, 41, 99], [99]));
  expect(marks(html, 'kept')).toEqual([
    [0, 0],
    [1, 1],
  ]);
  expect(marks(html, 'stale')).toEqual([[19, 2]]);
  expect(html).toContain('<title>kept lake/41.parquet</title>');
  expect(html.match(/h8v8/g)).toHaveLength(97);
});

test('one file of 100,000 shows on the map, and a square can be both kept and stale', () => {
  const html = reportHtml(reportOn(100_000, [49, 50, 99_998, 99_999], [99_999]));
  expect(marks(html, 'kept')).toEqual([
    [0, 0],
    [1, 0],
    [99, 19],
  ]);
  expect(marks(html, 'stale')).toEqual([[99, 19.4]]);
  expect(html).toContain('files 99,951 to 100,000: 2 kept, 1 stale\nlake/99998.parquet');
});

test('the HTML does not grow with the lake', () => {
  const report = { ...reportOn(1e6, range(500_000, 2), range(1000, 1000)), rewrittenSql: 'x'.repeat(1e7) };
  expect(reportHtml(report).length).toBeLessThan(300_000);
});

test('names and values stay text, in HTML and in a terminal', async () => {
  const hostile = `"'></title></pre><img src=x>&amp;\u001b[2J\u202e`;
  const connection = await (await createInstance()).connect();
  const name = `"${hostile.replaceAll('"', '""')}"`;
  const shown = presentReader(await connection.runAndReadAll(`SELECT $1 AS ${name}, {${name}: 1}`, [hostile]))[
    JUPYTER
  ]();
  const pages = [reportPage(reportFullOf(hostile)), statusHtml(statusFullOf(hostile)), shown['text/html']];
  for (const page of pages) {
    expect(page).toContain('&#60;img src=x&#62;&#38;amp;');
    expect(page).not.toContain('<img');
  }
  for (const text of [
    ...pages,
    reportText(reportFullOf(hostile)),
    statusText(statusFullOf(hostile)),
    shown['text/plain'],
  ]) {
    expect(text).toContain('\\u001b[2J\\u202e');
    expect(text).not.toContain('\u001b');
  }
});

test.each([
  ['report', () => reportOn(10, [3]), presentReport, reportText, reportHtml],
  ['status', () => ({ ...STATUS }), presentStatus, statusText, statusHtml],
])('a presented %s prints well and is still plain data', (_, make, present, text, html) => {
  const value = make();
  expect(present(present(value))).toBe(value);
  expect(value).toEqual(make());
  expect(Reflect.ownKeys({ ...value })).toEqual(Object.keys(make()));
  expect([String(value), inspect(value)]).toEqual([text(value), text(value)]);
  expect(value[JUPYTER]()).toEqual({ 'text/html': html(value), 'text/plain': text(value) });
});

test('a reader shows the first of the rows that it has read, and reads no more', async () => {
  const connection = await (await createInstance()).connect();
  const reader = await connection.streamAndReadUntil(
    "SELECT range AS n, if(range = 0, NULL, 'NULL') AS s FROM range(10000)",
    1,
  );
  const html = presentReader(reader)[JUPYTER]()['text/html'];
  expect(html).toContain('first 50 of 2,048 rows read so far');
  expect(html).toContain('<td class="number">0</td><td class="text"><i class="quiet">NULL</i></td>');
  expect(html).toContain('<td class="number">49</td><td class="text">NULL</td></tr></tbody>');
  expect(reader.currentRowCount).toBe(2048);
  expect(inspect(reader)).toMatch(/^DuckDBResultReader \{/);
});

test('columns line up by the room that their text takes in a terminal', () => {
  const rows = [
    ['名前', '1'],
    ['e\u0301', '22'],
    ['abcde', '3'],
  ];
  expect(alignColumns(rows, 1)).toEqual(['名前    1', 'e\u0301      22', 'abcde   3']);
});
