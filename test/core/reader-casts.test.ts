import { linesOf, splitLake } from '../support/splits.ts';

// `1.50` and `1e0` are not the texts of their values.
const csv = (from) =>
  `id,x,flag\n${linesOf(from, from + 200, (id) => `${id},${id === 301 ? '1e0' : `${id % 13}.50`},${id % 2 === 0}\n`)}`;

test.each([0, 256])(
  'casts that the CSV reader makes from the text come out the same, with splits of %i bytes',
  async (splitBytes) => {
    const t = await splitLake(
      { 'a.csv': csv(0), 'b.csv': csv(200) },
      { from: "'{dir}/*.csv'", columns: ['id', 'x'], limits: { splitBytes }, fromIndex: true },
    );
    for (const sql of [
      'SELECT x::VARCHAR FROM @ ORDER BY id DESC LIMIT 2',
      'SELECT DISTINCT x::VARCHAR FROM @ ORDER BY 1',
      "SELECT x || '' FROM @ LIMIT 3",
      "SELECT y FROM (SELECT x::VARCHAR AS y FROM @) WHERE y = '1.0'",
      'SELECT y FROM (SELECT x::VARCHAR AS y FROM @) ORDER BY y LIMIT 1 OFFSET 0',
    ])
      expect((await t.check(sql.replace('@', t.lake), undefined, true)).rows.length).toBeGreaterThan(0);
    expect((await t.check(`SELECT x::VARCHAR FROM ${t.lake} WHERE x = 1`)).scan.narrowed).toBe('index');
  },
);

test.each([
  ["read_csv('{dir}/*.csv', union_by_name = true)", {}],
  ["'{dir}/*.csv'", { segmentRows: 50 }],
])('an index on %s holds casts of the values, as a filter sees them', async (from, limits) => {
  for (const [column, filter] of [
    ['x::VARCHAR', "x::VARCHAR = '1.0'"],
    ['flag', 'flag AND id = 4'],
  ]) {
    const t = await splitLake({ 'a.csv': csv(0), 'b.csv': csv(200) }, { from, columns: [column], limits });
    expect((await t.ask(filter)).rows).toBeGreaterThan(0);
  }
});
