import { LakeskipError } from '../../base/errors.ts';
import type { LakeInstance } from '../../connector/wrap.ts';
import { type LakeOptions, Lakes } from './lakes.ts';
import { OrmSession } from './session.ts';

const MAX_IDLE = 8;

/** Sessions on one wrapped instance. Connections are cheap and local, so nobody ever waits for one. */
export class Pool {
  readonly lakes: Lakes;
  readonly #db: LakeInstance;
  readonly #idle: OrmSession[] = [];
  #closed = false;

  constructor(db: LakeInstance, options: LakeOptions) {
    if (typeof db?.connect !== 'function' || !db.indexes) {
      throw new LakeskipError('bad-input', 'Expected a wrapped instance: `wrap(await DuckDBInstance.create())`.');
    }
    this.#db = db;
    this.lakes = new Lakes(options);
  }

  async acquire(): Promise<OrmSession> {
    if (this.#closed) throw new LakeskipError('bad-input', 'This database object has been closed.');
    return this.#idle.pop() ?? new OrmSession(await this.#db.connect(), this.lakes);
  }

  release(session: OrmSession): void {
    if (this.#closed || this.#idle.length >= MAX_IDLE) session.connection.closeSync();
    else this.#idle.push(session);
  }

  async use<T>(work: (session: OrmSession) => Promise<T>): Promise<T> {
    const session = await this.acquire();
    try {
      return await work(session);
    } finally {
      this.release(session);
    }
  }

  /** Sessions in use close when they are released. The instance stays open, for it is the user's. */
  close(): void {
    this.#closed = true;
    for (const session of this.#idle.splice(0)) session.connection.closeSync();
  }
}
