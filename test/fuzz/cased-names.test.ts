import { scratchDir, writeLake } from '../support/lake.ts';
import { ORDERS, pair } from '../support/skipping.ts';

// DuckDB folds only the ASCII letters of a name, so `Ärzte` and `ärzte` are two names.
test.each(['Ärzte', 'Заказы', 'übrig', 'K'])(
  'a CTE, table or view called %s is the one that DuckDB means',
  async (name) => {
    const { plain, db, both, check } = await pair();
    const glob = await writeLake(plain, scratchDir(), { select: ORDERS });
    await db.indexes.create(glob, { columns: ['k'] });
    await both(`CREATE TABLE ${name} AS SELECT 10::BIGINT AS wanted; CREATE VIEW ${name}2 AS FROM '${glob}'`);
    const lookup = `SELECT id FROM '${glob}' WHERE k IN (SELECT wanted FROM ${name})`;
    const cases = [
      [lookup, 2],
      [`WITH ${name} AS (SELECT 15::BIGINT AS wanted) ${lookup}`, 3],
      [`SELECT id FROM ${name}2 WHERE k = 20`, 4],
    ];
    for (const [sql, id] of cases) {
      const { rows, opened } = await check(sql);
      expect([rows.map((row) => Number(JSON.parse(row)[0])), opened.length]).toEqual([[id], 1]);
    }
  },
);
