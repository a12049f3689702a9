// The spellings of a key of JSON or of a map find one index, and what only looks like the same key does not.
import { indexedLake } from '../support/skipping.ts';

const DOCUMENT = `json_object('k', 'v' || i, 'K', 'v' || (i + 1), 'a', {b: 'v' || i}, 'a.b', 'v' || (i + 2), 'n', i,
  'l', ['v' || i], 'o', {"0": 'v' || i}, 's', json_object('b', 'v' || (i + 3))::VARCHAR)`;
const SELECT = `i AS id, ${DOCUMENT} AS j, ${DOCUMENT}::VARCHAR AS t, MAP {'k': 'v' || i, 'K': 'v' || (i + 1)} AS m,
  MAP {'k': {f: 'v' || i}} AS deep`;
const COLUMNS = [
  ...["j->>'k'", "json_extract_string(t, '$.k')", "j->>'$.a.b'", "j->>'$.l[0]'", "j->>'$.o.0'", "j->'n'"],
  ...["CAST(t->>'n' AS INTEGER)", "lower(j->>'$.k')", "j->>'$.s.b'", 'm.k', "deep['k'].f"],
];

let check;
let lake;
beforeAll(async () => {
  ({ check, lake } = await indexedLake({ select: SELECT, columns: COLUMNS }));
});

test.each([
  "(j->>'$.k') = 'v21'",
  `(j->>'$."k"') = 'v21'`,
  "(j->>'/k') = 'v21'",
  "json_extract_string(j, 'k') = 'v21'",
  "json_extract_path_text(j, '$.k') = 'v21'",
  "(j.k->>'$') = 'v21'",
  "(t->>'k') = 'v21'",
  "(t::JSON->>'k') = 'v21'",
  "((j->'a')->>'b') = 'v21'",
  "(j->'a'->>'b') = 'v21'",
  "(j->'l'->0->>'$') = 'v21'",
  "(j.a->>'b') = 'v21'",
  "(j->>'/a/b') = 'v21'",
  "(j['l']->>0) = 'v21'",
  "((j->'o')->>'0') = 'v21'",
  "j.n = '21'",
  "json_extract(j, '$.n')::INTEGER = 21",
  "json_extract_string(t, '$.n')::INTEGER BETWEEN 21 AND 21",
  "(j->>'k') ILIKE 'V21'",
  "m['k'] = 'v21'",
  "map_extract_value(m, 'k') = 'v21'",
  "element_at(m, 'k')[1] = 'v21'",
  "deep.k['F'] = 'v21'",
])('%s finds its index', async (filter) => {
  const { rows, opened } = await check(`SELECT id FROM ${lake} WHERE ${filter}`);
  expect([rows, opened]).toEqual([['["21"]'], ['f005.parquet']]);
});

test('a key may be bound', async () => {
  const sql = `SELECT id FROM ${lake} WHERE (j->>$1) = $2 OR m[$3] = $2`;
  expect((await check(sql, ['$.k', 'v21', 'k'])).opened).toEqual(['f005.parquet']);
});

test.each([
  "(j->>'K') = 'v21'",
  "(j.K->>'$') = 'v21'",
  "(j->>'a.b') = 'v21'",
  `(j->>'$."a.b"') = 'v21'`,
  "((j->>'s')->>'b') = 'v21'",
  "((j->'l')->>'0') IS NULL",
  "((j->'o')->>0) IS NULL",
  "(j.o['0']->>'$') IS NULL",
  `(j->'k') = '"v21"'`,
  "m.K = 'v21'",
])('%s is another value', async (filter) => {
  const { rows, scan } = await check(`SELECT id FROM ${lake} WHERE ${filter}`);
  expect([rows.length > 0, scan.keptFiles]).toEqual([true, 8]);
});

test('a key after a dot is not looked up while names are parsed in lower case', async () => {
  const folding = await indexedLake({ select: SELECT, columns: ["m['K']"] });
  await folding.both('SET preserve_identifier_case = false');
  const { rows, report } = await folding.check(`SELECT id FROM ${folding.lake} WHERE m.K = 'v21'`);
  expect([rows, report.reason.code]).toEqual([['["21"]'], 'parser-setting']);
});
