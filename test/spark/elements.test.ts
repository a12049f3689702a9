import { scratchDir, watchOpens, writeLake } from '../support/lake.ts';
import { answer, open, storedIn } from './support.ts';

jest.setTimeout(600_000);

const SELECT = `i AS id, CASE WHEN i % 7 > 0 OR i = 21 THEN [
  {actor: {name: 'u' || i}, parts: [{size: i}, NULL], codes: [i, NULL], other: uuid()},
  {actor: NULL, parts: NULL, codes: [], other: NULL}, NULL] END AS Records`;
const COLUMNS = ['Records[*].actor.name', { column: 'Records[*].parts[*].size', kind: 'files' }, 'Records[*].codes'];

test('Spark stores what DuckDB does for the fields of elements', async () => {
  const indexDirs = [scratchDir(), scratchDir()];
  const [duck, spark] = await Promise.all(indexDirs.map((indexDir) => open({ indexDir })));
  const glob = await writeLake(duck.plain, scratchDir(), { select: SELECT });
  await duck.db.indexes.create(glob, { columns: COLUMNS });
  await spark.db.indexes.create(glob, { columns: COLUMNS, engine: 'spark' });
  const stored = await storedIn(indexDirs[1], duck.plain);
  expect(Object.keys(stored)).toHaveLength(COLUMNS.length);
  expect(stored).toEqual(await storedIn(indexDirs[0], duck.plain));

  const sql = `SELECT id FROM '${glob}', unnest(Records) u(r), unnest(r.parts) v(p) WHERE p.size = 21`;
  const { value, opened } = await (await watchOpens(spark.instance))(() => answer(spark.connection, sql));
  expect([value, opened.length]).toEqual([await answer(duck.plain, sql), 1]);
});
