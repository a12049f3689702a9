import { wrap } from '../../index.ts';
import { connectWithDefaults, follow } from './defaults.ts';
import { contentOf, createInstance, scratchDir, watchOpens, writeLake } from './lake.ts';

export const ORDERS = "i AS id, i * 5 AS k, 'c' || lpad(i::VARCHAR, 3, '0') AS code, (i * 7) % 96 AS v, i % 3 AS grp";

/**
 * A plain and a wrapped connection on separate instances, and a check of one against the other. The wrapped one skips
 * all that it can, but reads files unless `fromIndex` is set, so that tests can count them. A third instance has the shipped defaults, and its answer is checked too.
 */
export async function pair(options = {}) {
  const plain = await (await createInstance()).connect();
  const instance = await createInstance();
  const watch = await watchOpens(instance);
  const reports = [];
  const db = wrap(instance, {
    strategy: 'tightest',
    cache: false,
    fromIndex: false,
    onQuery: (report) => reports.push(report),
    ...options,
  });
  const connection = await db.connect();
  const byDefault = await connectWithDefaults(await createInstance(), options);
  const reference = follow(plain, byDefault);
  return {
    plain,
    instance,
    db,
    connection,
    reports,
    watch,
    async both(sql) {
      await plain.run(sql);
      await connection.run(sql);
    },
    /** Asserts that the answer is plain DuckDB's, and returns it with the names of the files opened. */
    async check(sql, values = undefined, ordered = false) {
      const expected = contentOf(await reference.runAndReadAll(sql, values), ordered);
      const { value, opened } = await watch(() => connection.runAndReadAll(sql, values));
      expect(contentOf(value, ordered)).toEqual(expected);
      const usual = contentOf(await byDefault.runAndReadAll(sql, values), ordered);
      expect({ withDefaultOptions: usual }).toEqual({ withDefaultOptions: expected });
      const report = reports.at(-1);
      return {
        rows: expected.rows,
        opened: opened.map((path) => path.split('/').at(-1)),
        report,
        scan: report.scans[0],
      };
    },
  };
}

/** `pair`, with an indexed lake. By default row `i` of 96 is in file `i % 8`. */
export async function indexedLake({ columns = ['k', 'code', 'v'], create = {}, options = {}, ...shape } = {}) {
  const both = await pair(options);
  const dir = scratchDir();
  const glob = await writeLake(both.plain, dir, { select: ORDERS, ...shape });
  const status = await both.db.indexes.create(glob, { columns, ...create });
  return { ...both, dir, glob, status, lake: `'${glob}'` };
}
