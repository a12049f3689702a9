// Regular expressions on a substring index, and ILIKE on an index of lower-case text.
import { caselessForms, foldsPlainly } from '../../indexes/keys/text.ts';
import { scratchDir } from '../support/lake.ts';
import { indexedLake, pair } from '../support/skipping.ts';

/** Each line has a file of its own. */
const LINES = [
  'request served',
  'disk quota exceeded after 17 tries',
  'Connection RESET by peer',
  'colour profile missing',
  'color profile missing',
  'GET /api/v1.2/users?id=7',
  'bad paſſword given',
  'ОШИБКА записи',
  'smile please',
  'a]zebra and wombat{01}',
  'ΟΔΟΣ οδος',
  'user=marigold logged in',
];

describe('a regular expression', () => {
  let check;
  let lake;
  beforeAll(async () => {
    const both = await pair();
    const dir = scratchDir();
    for (const [file, line] of LINES.entries())
      await both.plain.run(`COPY (SELECT $1 AS line UNION ALL SELECT NULL) TO '${dir}/${file + 10}.parquet'`, [line]);
    await both.db.indexes.create(`${dir}/*.parquet`, { columns: [{ column: 'line', kind: 'substring' }] });
    check = both.check;
    lake = `'${dir}/*.parquet'`;
  });

  test.each([
    ["regexp_matches(line, 'quota exceeded')", [1]],
    [String.raw`regexp_matches(line, '^disk .* after \d+ tries$')`, [1]],
    ["line ~ '.*quota.*'", [1]],
    ["line SIMILAR TO '.*(quota|RESET).*'", [1, 2]],
    ["regexp_full_match(line, 'colou?r profile.*')", [3, 4]],
    ["regexp_matches(line, '(colour )?profile')", [3, 4]],
    ["regexp_matches(line, '(quota){0,2}smile')", [8]],
    ["regexp_matches(line, 'ex(ce+)+ded')", [1]],
    ["regexp_matches(line, 'connection reset', 'i')", [2]],
    ["regexp_matches(line, '(?i)connection (?s:reset)')", [2]],
    ["regexp_matches(line, '[Cc]o[Nn]n')", [2]],
    ["regexp_matches(line, 'PASSWORD', 'i')", [6]],
    ["regexp_matches(line, 'ошибка', 'i')", [7]],
    ["regexp_matches(lower(line), 'reset +by')", [2]],
    ["regexp_matches(line, 'v1.2/users?id', 'l')", [5]],
    [String.raw`regexp_matches(line, 'v1\.2[/]users\?id=[[:digit:]]')`, [5]],
    [String.raw`regexp_matches(line, '\Auser=(?P<who>\p{Ll}+)\x20logged\b')`, [11]],
    ["regexp_matches(line, 'smile😀? please')", [8]],
    [String.raw`regexp_extract(line, 'user=(\w+)', 1) = 'marigold'`, [11]],
    ["regexp_extract(line, 'quota.*') <> ''", [1]],
    ["regexp_matches(line, 'quota') OR line LIKE '%smile%'", [1, 8]],
  ])('skips files for %s', async (filter, files) => {
    const { rows, opened } = await check(`FROM ${lake} WHERE ${filter}`);
    expect([rows.length, opened]).toEqual([files.length, files.map((file) => `${file + 10}.parquet`)]);
  });

  test('may be bound, and so may its options', async () => {
    const { opened } = await check(`FROM ${lake} WHERE regexp_matches(line, $1, $2)`, ['QUOTA.*TRIES', 'i']);
    expect(opened).toEqual(['11.parquet']);
  });

  test.each([
    "regexp_matches(line, 'quota|')",
    "regexp_matches(line, 'quota|by')",
    "regexp_matches(line, '(quota)*')",
    "NOT regexp_matches(line, 'quota')",
    "regexp_extract(line, 'quota') = ''",
    "regexp_matches(line, '[]quota]zebra')",
    "regexp_matches(line, '[^]quota]ombat')",
    "regexp_matches(line, 'wombat{01}')",
    "regexp_matches(line, 'smilex(?i)* please')",
    String.raw`regexp_matches(line, '\Qv1.2\E')`,
    String.raw`regexp_matches(line, 'quo\164a')`,
    String.raw`regexp_matches(line, 'quo\Ca')`,
    "regexp_matches(line, 'οδοσ οδοσ', 'i')",
  ])('keeps every file for %s', async (filter) => {
    const { rows, scan } = await check(`FROM ${lake} WHERE ${filter}`);
    expect([rows.length > 0, scan.keptFiles]).toEqual([true, LINES.length]);
  });
});

test('every character that RE2 takes for a plainly folded one has a known form in lower case', async () => {
  const { plain } = await pair();
  const rows = async (sql, values) => (await plain.runAndReadAll(sql, values)).getRows();
  const all = Array.from({ length: 0xd800 }, (_, code) => String.fromCharCode(code)).filter(foldsPlainly);
  const asClass = (some) => `[${some.map((one) => `\\x{${one.charCodeAt(0).toString(16)}}`).join('')}]`;
  const [cased, caseless] = [all.filter((one) => one < '\u3000'), all.filter((one) => one >= '\u3000')];
  await plain.run(
    'CREATE TABLE letters AS SELECT chr(CAST(if(i < 55296, i, i + 2048) AS INTEGER)) AS c FROM range(1, 200000) t(i)',
  );
  const matching = "FROM letters WHERE regexp_full_match(c, $1, 'i')";
  expect(await rows(`SELECT count(*), count_if(lower(c) <> c)::INT ${matching}`, [asClass(caseless)])).toEqual([
    [BigInt(caseless.length), 0],
  ]);
  const pairs = await rows(
    `SELECT lower(own), lower(other) FROM (
       SELECT own, unnest(regexp_extract_all(others, regexp_escape(own), 0, 'i')) AS other
       FROM (SELECT unnest(string_split($2, '')) AS own), (SELECT string_agg(c, '') AS others ${matching}))
     WHERE lower(own) <> lower(other)`,
    [asClass(cased), cased.join('')],
  );
  expect(pairs.length).toBeGreaterThan(10);
  expect(pairs.filter(([own, other]) => !caselessForms([own]).includes(other))).toEqual([]);
});

describe.each(['rows', 'hash', 'substring'])('ILIKE on a %s index of lower(x)', (kind) => {
  const select =
    "CASE i WHEN 5 THEN 'ÉMILE@Example.org' WHEN 6 THEN 'A_b\u212a' ELSE 'User' || i || '@Host' END AS email";
  let context;
  beforeAll(async () => {
    context = await indexedLake({ select, columns: [{ column: 'lower(email)', kind }] });
  });

  test.each([
    ["email ILIKE 'USER21@host'", 'f005', true],
    ["email ILIKE 'émile@EXAMPLE.org'", 'f005', true],
    ["email ILIKE 'uSER21' || '%'", 'f005', kind !== 'hash'],
    ["email ILIKE '%ÉMILE%'", 'f005', kind !== 'hash'],
    ["lower(email) LIKE lower('USER21%')", 'f005', kind !== 'hash'],
    ["email ILIKE 'a!_BK' ESCAPE '!'", 'f006', kind === 'rows'],
    ["email ILIKE 'aX_BK' ESCAPE 'X' OR email ILIKE 'a_bk'", 'f006', false],
  ])('%s', async (filter, file, skips) => {
    const { rows, opened, scan } = await context.check(`FROM ${context.lake} WHERE ${filter}`);
    expect([rows.length, skips ? opened : scan.keptFiles]).toEqual([1, skips ? [`${file}.parquet`] : 8]);
  });
});
