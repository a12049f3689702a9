import fs from 'node:fs';
import { IS_DUCKDB_1 } from '../../duckdb/version.ts';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

// DuckDB sniffs a later CSV file anew if it does not fit the lake's types. So a change in the type of one column, which
// the second file brings about here, can change what another column holds in the last file.

const CASES = {
  'a comment becomes a row beside text': {
    lines: ['k,1', 'k,2', 'k,x', 'k,1\n#gone,x'],
    filter: "id = '#gone'",
  },
  'a comment becomes a row beside a wider number': {
    lines: ['k,1', 'k,2', 'k,2.5', '#gone,1.5\n5,1\n6,2'],
    filter: "id = '#gone'",
    // DuckDB 1.5 still takes the line for a comment.
    matches: IS_DUCKDB_1 ? 0 : 1,
  },
  'quotes after a delimiter of the reader become text': {
    header: 'n~id~v',
    options: ", delim = '~'",
    lines: ['1~k~1', '2~k~2', '2~k~x', '3~"q"~"3"'],
    filter: `id = '"q"'`,
  },
};

test.each(Object.keys(CASES))('%s', async (name) => {
  const { header = 'id,v', options = '', lines, filter, matches = 1 } = CASES[name];
  const [first, second, changed, last] = lines;
  const { db, check } = await pair();
  const dir = scratchDir();
  const write = (file, text) => fs.writeFileSync(`${dir}/${file}.csv`, `${header}\n${text}\n`);
  for (const [file, text] of [first, second, first, last].entries()) write(file, text);
  const source = `read_csv('${dir}/*.csv', files_to_sniff = 2${options})`;
  await db.indexes.create(source, { columns: ['id'] });
  expect((await check(`FROM ${source} WHERE ${filter}`)).rows).toHaveLength(0);
  write(1, changed);
  expect((await check(`FROM ${source} WHERE ${filter}`)).rows).toHaveLength(matches);
  await db.indexes.refresh(source);
  const { rows, opened } = await check(`FROM ${source} WHERE ${filter}`);
  expect([rows.length, opened.includes('2.csv')]).toEqual([matches, false]);
});
