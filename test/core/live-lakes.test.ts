import fs from 'node:fs';
import { gzipSync } from 'node:zlib';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

const nameOf = (file, ending) => `f${String(file).padStart(3, '0')}.${ending}`;

/** A lake of text files with three rows each. The ids of file `f` are `10 * f` and the next two. */
async function textLake({ ending, options = '', files = 40, columns = ['id'], text, reader, folder = () => '' }) {
  const both = await pair();
  const dir = scratchDir();
  const pathOf = (file) => `${dir}/${folder(file)}${nameOf(file, ending)}`;
  const write = (
    file,
    content = text(
      [0, 1, 2].map((row) => 10 * file + row),
      file,
    ),
  ) => {
    fs.mkdirSync(`${dir}/${folder(file)}`, { recursive: true });
    fs.writeFileSync(pathOf(file), ending.endsWith('.gz') ? gzipSync(content) : content);
  };
  for (let file = 1; file <= files; file++) write(file);
  const call = (more = options, below = '**') =>
    `${reader ?? (ending === 'csv' ? 'read_csv' : 'read_json')}('${dir}/${below}/*.${ending}'${more})`;
  const source = call();
  const status = await both.db.indexes.create(source, { columns });
  const numbers = (names) => names.map((name) => Number(/f(\d+)\.[^/]*$/.exec(name)[1]));
  return {
    ...both,
    ...{ source, status, call, write },
    remove: (file) => fs.rmSync(pathOf(file)),
    /** The numbers of the files that a lookup opens, once the process has seen the lake as it is. */
    async lookUp(filter, from = source) {
      await both.check(`FROM ${from} WHERE ${filter}`);
      return numbers((await both.check(`FROM ${from} WHERE ${filter}`)).opened);
    },
    async filesReadByRefresh() {
      const { value, opened } = await both.watch(() => both.db.indexes.refresh(source));
      expect(value).toMatchObject({ staleFiles: 0, warnings: [] });
      return numbers(opened);
    },
  };
}

const lines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
const timeOf = (id) => new Date(1.7e12 + id * 1e6).toISOString();
const events =
  (more = () => ({})) =>
  (ids, file) =>
    lines(ids.map((id) => ({ id, at: timeOf(id), ...more(id, file) })));

describe.each([
  ['detected', ''],
  ['united', ', union_by_name = true'],
  ['declared', `, columns = {id: 'BIGINT', "at": 'TIMESTAMP'}`],
])('JSON whose columns are %s', (_, options) => {
  test('loses and gains files at both ends, and only new files are ever read besides the match', async () => {
    const lake = await textLake({
      ending: 'json.gz',
      options,
      columns: ['id', '"at"'],
      text: events(),
      folder: (file) => `d${file % 2}/`,
    });
    lake.remove(2);
    lake.remove(39);
    expect((await lake.check(`FROM ${lake.source} WHERE id = 351`)).opened).toEqual([nameOf(35, 'json.gz')]);
    lake.write(0);
    lake.write(41);
    expect(await lake.lookUp(`"at" = '${timeOf(351)}'`)).toEqual([0, 35, 41]);
    expect(await lake.filesReadByRefresh()).toEqual([0, 41]);
    expect(await lake.lookUp('id = 411')).toEqual([41]);
    expect(await lake.lookUp('id = 351', lake.call(options, 'd1'))).toEqual([35]);
  });
});

test('a new key, a wider type and a mix of types reach the result before any refresh', async () => {
  const text = events((id) => ({ size: id, note: 'a', nothing: null }));
  const lake = await textLake({
    ending: 'json',
    options: ', union_by_name = true',
    files: 8,
    columns: ['id', 'size'],
    text,
  });
  lake.write(9, lines([{ id: -90, size: 0.5, note: 7, nothing: [1], who: { name: 'n' } }]));
  expect(await lake.lookUp('id = 31')).toEqual([3, 9]);
  expect(await lake.lookUp('size = 31')).toEqual([3, 9]);
  expect((await lake.filesReadByRefresh()).filter((file) => file > 1)).toEqual([9]);
  expect(await lake.lookUp('size = 0.5 OR id = 51')).toEqual([5, 9]);
  lake.remove(9);
  expect(await lake.lookUp('size = 31')).toEqual([3]);
});

test('an object that the new files may turn into a MAP stops the skipping until a refresh', async () => {
  const text = events((id, file) => ({ labels: { [file > 8 ? `k${id}` : 'k']: id } }));
  const lake = await textLake({ ending: 'json', options: ', union_by_name = true', files: 8, text });
  for (let file = 9; file < 14; file++) lake.write(file);
  expect((await lake.check(`FROM ${lake.source} WHERE id = 31`)).scan.reason.code).toBe('stale-index');
  await lake.db.indexes.refresh(lake.source);
  expect(await lake.lookUp('id = 31')).toEqual([3]);
});

test('one index serves the readers that sample more files, or that declare one more column', async () => {
  const text = events((id, file) => (file > 35 ? { trace: `t${id}` } : {}));
  const detected = await textLake({ ending: 'json', text });
  expect(await detected.lookUp('id = 371', detected.call(', union_by_name = true'))).toEqual([37]);
  const declared = await textLake({ ending: 'json', options: ", columns = {id: 'BIGINT', x: 'INT'}", files: 8, text });
  expect(await declared.lookUp('id = 31', declared.call(", columns = {trace: 'VARCHAR', id: 'BIGINT'}"))).toEqual([3]);
  // The key `ID` is in no file.
  expect(await declared.lookUp('id IS NULL', declared.call(", columns = {ID: 'BIGINT', x: 'INT'}"))).toHaveLength(8);
});

test('a new file whose dates need detecting brings the sample back, and the report says so', async () => {
  const text = (ids) => lines(ids.map((id) => ({ id, day: '2024-03-01' })));
  const lake = await textLake({ ending: 'json', text });
  lake.write(41, lines([{ id: 351, day: '24-02-13' }]));
  const { rows, scan } = await lake.check(`FROM ${lake.source} WHERE id = 351`);
  expect(rows).toEqual(['["351","2024-02-13"]', '["351","2024-03-01"]']);
  expect(scan.keptForSchema).toMatchObject({
    files: 32,
    reason: { code: 'kept-for-schema', detail: expect.stringContaining('dateformat') },
  });
});

test('under ignore_errors, torn lines and bad values are NULLs, and an index holds only for its own type', async () => {
  const options = (type) => `, format = 'newline_delimited', ignore_errors = true, columns = {id: '${type}', n: 'INT'}`;
  const text = (ids, file) =>
    lines(ids.map((id) => ({ id, n: file === 2 ? 'x' : 1 }))) + (file === 5 ? '{"id": 5' : '');
  const lake = await textLake({ ending: 'json', options: options('TINYINT'), files: 14, text });
  expect(await lake.lookUp('id = 21')).toEqual([2]);
  expect(await lake.lookUp('id IS NULL')).toEqual([5, 13, 14]);
  expect(await lake.lookUp('id = 141', lake.call(options('BIGINT')))).toHaveLength(14);
});

test.each(['read_json_objects', 'read_ndjson_objects'])('%s skips by an index on an expression', async (reader) => {
  const lake = await textLake({ ending: 'json', reader, files: 8, columns: ["json ->> 'id'"], text: events() });
  lake.remove(1);
  lake.write(9);
  expect(await lake.lookUp("(json ->> 'id') = '31'")).toEqual([3, 9]);
  expect(await lake.filesReadByRefresh()).toEqual([9]);
});

const table = (header, cells) => (ids, file) => `${header}\n${ids.map((id) => `${id},${cells(id, file)}\n`).join('')}`;

test.each([
  ['declared', ", columns = {id: 'INTEGER', day: 'DATE'}"],
  ['detected', ''],
])('CSV whose columns are %s loses its oldest file and gains a new one', async (_, options) => {
  const text = table('id,day', (_, file) => `2024-03-${10 + file}`);
  const lake = await textLake({ ending: 'csv', options, files: 14, columns: ['id', 'day'], text });
  lake.remove(1);
  lake.write(15);
  expect(await lake.lookUp("day = '2024-03-23'")).toEqual([2, 13, 15]);
  await lake.filesReadByRefresh();
  lake.write(16);
  expect(await lake.filesReadByRefresh()).toEqual(expect.arrayContaining([16]));
  expect(await lake.lookUp('id = 161')).toEqual([2, 16]);
});

test('a CSV index outlives a change in the type of another column', async () => {
  const text = table('id,note', (id, file) => (file === 1 ? 'none' : id));
  const lake = await textLake({ ending: 'csv', files: 14, text });
  lake.remove(1);
  expect(await lake.lookUp('id = 131')).toEqual([2, 13]);
});

test('but not if that changes which quotes count', async () => {
  const text = (ids, file) =>
    `id,code,name\n${ids.map((id) => (file === 13 ? `${id},"7","a"\n` : `${id},${file === 1 ? 'x' : 7},b\n`)).join('')}`;
  const lake = await textLake({ ending: 'csv', files: 14, columns: ['name'], text });
  lake.remove(1);
  expect(await lake.lookUp("name = 'a'")).toContain(13);
});

test('files_to_sniff = -1 skips, with the types that the last file decides', async () => {
  const text = table('id,size', (id, file) => (file === 14 ? id + 0.5 : id));
  const lake = await textLake({ ending: 'csv', options: ', files_to_sniff = -1', files: 14, text });
  expect(await lake.lookUp('id = 51')).toEqual([1, 5]);
});

test('declared CSV columns go by position', async () => {
  const options = (columns) => `, auto_detect = false, header = true, null_padding = true, columns = {${columns}}`;
  const lake = await textLake({
    ending: 'csv',
    options: options("id: 'INT', n: 'INT'"),
    files: 8,
    text: table('id,n', (id) => id + 20),
  });
  expect(await lake.lookUp('id = 31', lake.call(options("id: 'INT', n: 'INT', late: 'INT'")))).toEqual([3]);
  expect(await lake.lookUp('id = 31', lake.call(options("n: 'INT', id: 'INT'")))).toHaveLength(8);
});

test('united CSV may give a type to a column that old files lack', async () => {
  const text = (ids, file) => (file < 4 ? `id\n${ids.join('\n')}\n` : table('id,zip', (id) => `0${id}`)(ids));
  const options = ", union_by_name = true, types = {'zip': 'VARCHAR'}";
  const lake = await textLake({
    ending: 'csv',
    options,
    files: 8,
    columns: ['id', 'zip'],
    text,
    folder: (file) => `p=${file}/`,
  });
  expect(await lake.lookUp("zip = '071'")).toEqual([1, 4, 7]);
});

test.each([
  ['names that end with the partition key', ", header = false, names = ['id', 'n', 'day']", ''],
  ['the same over a header', ", header = true, names = ['id', 'n', 'day']", 'a,b\n'],
  ['names of which one is the partition key', ", header = false, names = ['id', 'day']", ''],
])('CSV with %s skips', async (_, options, header) => {
  const text = (ids) => header + ids.map((id) => `${id},5\n`).join('');
  const lake = await textLake({ ending: 'csv', options, files: 8, text, folder: (file) => `day=${file}/` });
  expect(await lake.lookUp('id = 51')).toEqual([1, 5]);
});
