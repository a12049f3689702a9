import { Refusal } from '../base/reasons.ts';
import type { Request } from './request.ts';

/**
 * A transaction of lakeskip's own on the user's connection, around the reading of a join's other side and the
 * statement itself, so that both see the same tables whatever other connections commit in between.
 */
export class Isolation {
  readonly #request: Request;
  #isOpen = false;

  constructor(request: Request) {
    this.#request = request;
  }

  /** Throws a `Refusal` where the transaction could not be ended in time, would be the user's own, or might take in their writes. */
  async begin(): Promise<void> {
    const { session, mode } = this.#request;
    if (this.#isOpen) return;
    if (mode === 'open' || session.streaming) throw new Refusal('join-not-isolated', 'the result is streamed');
    if (session.hasOpenAppender) throw new Refusal('join-not-isolated', 'an appender is open');
    if (await session.isInTransaction()) throw new Refusal('join-not-isolated', 'a transaction is open');
    await session.transact('BEGIN TRANSACTION');
    this.#isOpen = true;
  }

  /** Whether a failure of the other side has spoiled the transaction, and with it the keys that were read in it. */
  async isSpoiled(): Promise<boolean> {
    return (
      this.#isOpen &&
      this.#request.session.connection.run('SELECT 1').then(
        () => false,
        () => true,
      )
    );
  }

  /** Where the statement has not run. It commits, as a function that the user registered meanwhile is part of it. */
  async abandon(): Promise<void> {
    // The commit fails if the connection is closed or the transaction is spoiled, and then that has ended too.
    await this.end('COMMIT').catch(() => undefined);
  }

  async end(how: 'COMMIT' | 'ROLLBACK'): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    const ended = this.#request.session.transact(how);
    // A rollback follows a failure of the statement, and that is the error which the user must see.
    await (how === 'COMMIT' ? ended : ended.catch(() => undefined));
  }
}
