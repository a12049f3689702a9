import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { LakeskipError } from '../base/errors.ts';
import { guardInstance } from './closing.ts';

const MAX_IDLE = 8;

/**
 * Decides how long lakeskip's private connections to an instance live. A database file stays open while any connection
 * to it does, and checkpoints when the last one goes, even over someone who has reopened the file meanwhile. So a
 * private connection exists only while one of the user's is open or a call is pending, and is busy only during a call.
 */
export class Pool {
  /** False once the instance is known to have no database file, which makes a late release harmless. */
  mayHoldFiles = true;
  /** Aborted when the instance is closed, through whichever handle. */
  readonly closed: AbortSignal;
  readonly #instance: DuckDBInstance;
  readonly #idle: { connection: DuckDBConnection; key: string }[] = [];
  readonly #busy = new Set<Promise<unknown>>();
  #holders = 0;
  #calls = 0;
  #isBetweenCalls = false;
  #isClosed = false;

  constructor(instance: DuckDBInstance) {
    this.closed = guardInstance(instance);
    this.#instance = instance;
  }

  /** Stands for an open connection of the user's, until the returned function is called. */
  hold(): () => void {
    this.#holders++;
    let isHeld = true;
    return () => {
      if (isHeld) this.#holders--;
      if (this.#holders === 0) this.#closeIdle();
      isHeld = false;
    };
  }

  /** Runs a call of the user's. The last one to end waits for any work that was left running, and no more can start. */
  async during<T>(call: () => Promise<T>): Promise<T> {
    this.#calls++;
    this.#isBetweenCalls = false;
    try {
      return await call();
    } finally {
      this.#isBetweenCalls = --this.#calls === 0;
      if (this.#isBetweenCalls && this.#busy.size > 0) await Promise.allSettled(this.#busy);
      if (this.#calls === 0 && this.#holders === 0) this.#closeIdle();
    }
  }

  /** To be called when the user closes the instance. */
  close(): void {
    this.#isClosed = true;
    this.#closeIdle();
  }

  /**
   * To be called after the user has closed something. A connection cannot be closed in the middle of a call, so if a
   * private one is now the last to hold a database file, all that can be done is to say so.
   */
  requireReleased(): void {
    if (!this.#isClosed || this.#holders > 0 || this.#busy.size === 0 || !this.mayHoldFiles) return;
    throw new LakeskipError(
      'bad-input',
      'closeSync was called while a call was pending, so the database file stays open until that call has ended; await it before you open the file again',
    );
  }

  /** Lends a connection that `setUp` has prepared. One with a `key` is kept for the next caller with the same key. */
  async lend<T>(
    key: string | undefined,
    setUp: (connection: DuckDBConnection) => Promise<void>,
    work: (connection: DuckDBConnection) => Promise<T>,
  ): Promise<T> {
    if (this.#isClosed) throw closedError();
    if (this.#isBetweenCalls) throw new Error('a private connection was asked for after the last call had ended');
    const lent = this.#use(key, setUp, work);
    this.#busy.add(lent);
    try {
      return await lent;
    } finally {
      this.#busy.delete(lent);
    }
  }

  async #use<T>(
    key: string | undefined,
    setUp: (connection: DuckDBConnection) => Promise<void>,
    work: (connection: DuckDBConnection) => Promise<T>,
  ): Promise<T> {
    const found = this.#idle.findLastIndex((idle) => idle.key === key);
    const reused = found < 0 ? undefined : this.#idle.splice(found, 1)[0]?.connection;
    const connection = reused ?? (await this.#instance.connect());
    let isSetUp = false;
    try {
      if (!reused) await setUp(connection);
      isSetUp = true;
      return await work(connection);
    } finally {
      const isWanted = (this.#holders > 0 || this.#calls > 0) && !this.#isClosed;
      if (key !== undefined && isSetUp && isWanted) this.#idle.push({ connection, key });
      else connection.closeSync();
      if (this.#idle.length > MAX_IDLE) this.#idle.shift()?.connection.closeSync();
    }
  }

  #closeIdle(): void {
    for (const { connection } of this.#idle.splice(0)) connection.closeSync();
  }
}

export function closedError(): LakeskipError {
  return new LakeskipError('bad-input', 'the DuckDB instance is closed');
}
