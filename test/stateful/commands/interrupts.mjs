import fc from 'fast-check';
import { contentOf, outcomeOf } from '../outcome.mjs';
import { command, key, source } from './command.mjs';

const ENDLESS = 'SELECT count(*) FROM range(9e15::BIGINT) WHERE hash(range) = 1';

/** DuckDB forgets an interrupt that comes before a statement has begun, so it is repeated until the call ends. */
async function interrupted(connection, sql, everyMs) {
  const timer = setInterval(() => connection.interrupt(), everyMs);
  const outcome = await outcomeOf(async () => contentOf(await connection.run(sql)));
  clearInterval(timer);
  return outcome;
}

/**
 * The plain driver allows two outcomes: the statement runs as if left alone, or it fails as interrupted, has no effect
 * and aborts its transaction. The wrapped side goes first, and the plain side is then led to the same one of the two.
 */
export const interrupts = [
  command(
    'interrupt',
    { source, key, afterMs: fc.integer({ min: 1, max: 12 }), isWrite: fc.boolean(), begins: fc.boolean() },
    async (world, { source, key, afterMs, isWrite, begins }) => {
      const sql = `${isWrite ? 'INSERT INTO kept ' : ''}SELECT k FROM '${world.lakes.glob(source)}' WHERE k = ${key}`;
      if (begins) await world.run(`BEGIN; INSERT INTO kept VALUES (${key})`);
      await world.clearFileCaches();
      world.note(`interrupt after ${afterMs} ms: ${sql}`);
      const actual = await interrupted(world.wrapped.connection, sql, afterMs);
      const { connection } = world.plain;
      if (/^INTERRUPT Error|Interrupted!$/.test(actual.error ?? '')) {
        world.observer.count('statements interrupted');
        await interrupted(connection, ENDLESS, 2);
      } else {
        world.compare(await outcomeOf(async () => contentOf(await connection.run(sql))), actual);
      }
      await world.run('SELECT count(*) FROM kept');
      if (begins) await world.run('COMMIT');
    },
  ),
];
