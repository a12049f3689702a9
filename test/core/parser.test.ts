import { Engine } from '../../duckdb/engine.ts';
import { Parser } from '../../sql/parser.ts';
import { createInstance } from '../support/lake.ts';

const withoutOffsets = (query) => JSON.stringify(query, (name, value) => (name === 'offset' ? undefined : value));

test.each([
  ["FROM 'a.csv' WHERE s = {s} AND n BETWEEN {n} AND {n} ORDER BY 1", 1],
  ["SELECT CASE s = {s} WHEN true THEN 1 END FROM read_csv('a', skip = {n}) WHERE (s LIKE {s})", 1],
  ['SELECT sum(n) OVER (ROWS BETWEEN {n} PRECEDING AND {n} FOLLOWING) FROM t WHERE n = -{n}', 3],
  ["FROM t WHERE n = {n}::DECIMAL(4, 1) AND s = {s}\n'x'", 3],
])('statements like %s parse as they would alone, with %d parses by DuckDB', async (shape, parses) => {
  const engine = new Engine(await createInstance());
  const asked = jest.spyOn(engine, 'rows');
  const shared = new Parser(engine);
  const texts = [
    ["'é'", 7],
    ["'it''s'", 2n ** 63n - 1n],
    ["''", 0],
  ].map(([s, n]) => shape.replaceAll('{s}', s).replaceAll('{n}', n));
  const parsed = [];
  for (const text of texts) parsed.push(await shared.parse(text));
  expect(asked).toHaveBeenCalledTimes(parses);
  for (const [index, text] of texts.entries()) {
    expect(withoutOffsets(parsed[index].query)).toBe(withoutOffsets((await new Parser(engine).parse(text)).query));
  }
});
