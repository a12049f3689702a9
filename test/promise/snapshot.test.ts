import { wrap } from '../../index.ts';
import { createInstance, scratchDir, watchOpens, writeLake } from '../support/lake.ts';
import { ORDERS } from '../support/skipping.ts';

test.each(['runAndReadAll', 'streamAndReadAll', 'startThenReadAll'])(
  'a statement that skips files fixes the snapshot of a transaction as the plain one does: %s',
  async (method) => {
    const [plain, inner] = [await createInstance(), await createInstance()];
    const watch = await watchOpens(inner);
    const db = wrap(inner, { strategy: 'tightest' });
    const glob = await writeLake(await plain.connect(), scratchDir(), { select: ORDERS });
    await db.indexes.create(glob, { columns: ['k'] });
    const sql = `FROM '${glob}' WHERE k = 15`;

    const seen = [];
    for (const instance of [plain, db]) {
      const [reader, writer] = [await instance.connect(), await instance.connect()];
      await writer.run('CREATE TABLE t (a INT)');
      // After this, lakeskip has no reason of its own to read the catalog.
      await reader.run(sql);
      await reader.run('BEGIN');
      const { value: rows, opened } = await watch(async () => (await reader[method](sql)).getRows());
      await writer.run('INSERT INTO t VALUES (1)');
      seen.push([rows, (await reader.runAndReadAll('FROM t')).getRows()]);
      if (instance === db) expect(opened).toHaveLength(1);
    }
    expect(seen[1]).toEqual(seen[0]);
    expect([seen[0][0].length, seen[0][1]]).toEqual([1, []]);
  },
);
