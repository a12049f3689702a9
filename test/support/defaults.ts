import { wrap } from '../../index.ts';
import { closeAfterAll } from './lake.ts';

/** Statements that leave the database as it was. Repeating a COPY would also change the files under test. */
const LEAVES_NO_STATE = /^[\s(]*(COPY\s*\(|COPY\s+\S+\s+TO\b|EXPORT\b|SELECT\b|FROM\b|WITH\b|DESCRIBE\b|EXPLAIN\b)/i;

/** A connection with the shipped defaults. Of a test's options it takes only those that say where things are stored. */
export async function connectWithDefaults(instance, { indexDir, viewDir } = {}) {
  const db = wrap(instance, { indexDir, viewDir });
  const connection = await db.connect();
  closeAfterAll(db);
  closeAfterAll(connection);
  return connection;
}

/**
 * Makes `follower` repeat each statement that changes the settings or the tables of `leader`, so that a query means the
 * same on both. It returns a way to query the leader alone.
 */
export function follow(leader, follower) {
  const run = leader.run.bind(leader);
  const alone = Object.create(leader, { run: { value: run } });
  leader.run = async (sql, ...rest) => {
    try {
      return await run(sql, ...rest);
    } finally {
      // A test may mean a statement to fail. If only the follower's does, the next comparison shows it.
      if (!LEAVES_NO_STATE.test(sql)) await follower.run(sql, ...rest).catch(() => undefined);
    }
  };
  return alone;
}
