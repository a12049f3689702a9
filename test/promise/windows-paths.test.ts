import fs from 'node:fs';
import { posix, win32 } from 'node:path';
import { basesOf, homeAt, homeFor } from '../../indexes/storage/home.ts';
import { isPlainPattern } from '../../lake/listing/walk.ts';
import { ancestors, canStandInList, expandFolders, parsePatterns } from '../../lake/paths/pattern.ts';
import { absolutePath, withSlashes } from '../../lake/paths/system-paths.ts';
import { partitioningOf } from '../../lake/reading/hive.ts';
import { plainReader } from '../../sql/reader.ts';
import { createInstance, scratchDir } from '../support/lake.ts';

const globIn = (folder, ...rest) => ({ text: `${folder}/${rest.join('/')}`, prefix: `${folder}/`, folder, rest });

test.each([
  ['C:/lake', 'C:/lake'],
  ['C:\\lake\\2024\\', 'C:/lake/2024'],
  ['C:/lake/a/../b', 'C:/lake/b'],
  ['C:\\', 'C:/'],
  ['\\\\server\\share', '//server/share'],
  ['//server/share/lake/', '//server/share/lake'],
  ['s3://bucket/lake/', 's3://bucket/lake'],
])('on Windows, %s is %s', (written, absolute) => {
  expect(absolutePath(written, win32)).toBe(absolute);
});

test('a backslash is a separator only in a local path on Windows', () => {
  expect(withSlashes('lake\\*.csv', win32)).toBe('lake/*.csv');
  expect(withSlashes('lake\\*.csv', posix)).toBe('lake\\*.csv');
  expect(withSlashes('s3://bucket/a\\b', win32)).toBe('s3://bucket/a\\b');
});

test.each([
  [['C:/lake/a', 'C:/lake', 'C:/']],
  [['C:/']],
  [['//server/share/lake', '//server/share']],
  [['/lake/a', '/lake', '/']],
  [['/']],
  [['s3://bucket/lake', 's3://bucket']],
])('the folders above end at the root: %j', (folders) => {
  expect(ancestors(folders[0])).toEqual(folders);
});

test('indexDir may name a drive, with either slash', () => {
  const home = homeAt('C:/lake', 'D:\\indexes', win32);
  expect(home.folder).toMatch(/^D:\/indexes\/lake-[0-9a-f]{12}$/);
  expect(homeAt('C:/lake', 'D:/indexes/', win32)).toEqual(home);
});

test("an index's home stays on the drive of its lake", () => {
  expect(basesOf([globIn('C:/lake', '*.csv')])).toEqual(['C:/lake', 'C:/']);
  expect(homeFor([globIn('C:/lake', '**')], undefined)).toEqual({ base: 'C:/', folder: 'C:/_lakeskip' });
  expect(() => homeFor([globIn('C:/lake', '*.csv'), globIn('D:/lake', '*.csv')], undefined)).toThrow('no folder');
});

test('on Windows, only DuckDB spells the matches of a wildcard', () => {
  const [pattern] = parsePatterns(['C:/lake/*.parquet']);
  expect([isPlainPattern(pattern, posix), isPlainPattern(pattern, win32)]).toEqual([true, false]);
});

test('on Windows, a folder whose paths are shown is left to DuckDB', () => {
  const dir = scratchDir();
  expect(expandFolders([dir], 'csv', true, win32)).toEqual([dir]);
  expect(expandFolders([dir], 'csv', false, win32)).toEqual([`${dir}/**/*.csv`]);
});

test('a path with a backslash is handed back only on Windows, and only if it needs no escaping', () => {
  expect(canStandInList('C:/lake\\f.csv', win32)).toBe(true);
  expect(canStandInList('C:/lake\\[f].csv', win32)).toBe(false);
  expect(canStandInList('s3://bucket/a\\f.csv', win32)).toBe(false);
  expect(canStandInList('/lake/a\\f.csv', posix)).toBe(false);
});

test('partitions end at a backslash, as they do for DuckDB', async () => {
  const file = `${scratchDir()}/lake\\year=2024\\f.csv`;
  fs.writeFileSync(file, 'a\n1\n');
  const reader = await (await (await createInstance()).connect()).runAndReadAll(`FROM read_csv('${file}')`);
  expect(reader.getRowObjects()).toEqual([{ a: 1n, year: 2024n }]);
  expect(partitioningOf([file], plainReader('csv')).keys).toEqual(new Map([['year', new Map([['2024', [0]]])]]));
});
