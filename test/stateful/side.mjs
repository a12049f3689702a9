import fs from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { CONFIG } from './lakes.mjs';

/** One of the two databases, with every handle that a sequence has open on it. */
export class Side {
  #dress;
  #moves = 0;
  /** Which of the two connections gets the next call. */
  current = 0;

  /** `dress` turns the driver's instance into the one under test. */
  constructor(dir, dress) {
    this.dir = dir;
    this.#dress = dress;
  }

  get file() {
    return `${this.dir}/${this.#moves}/store.db`;
  }

  get connection() {
    return this.connections[this.current];
  }

  async open() {
    fs.mkdirSync(`${this.dir}/${this.#moves}`, { recursive: true });
    this.instance = await DuckDBInstance.create(this.file, CONFIG);
    this.db = this.#dress(this.instance);
    this.connections = [await this.db.connect(), await this.db.connect()];
    this.statements = [];
    this.appender = undefined;
  }

  close() {
    for (const statement of this.statements.splice(0)) statement.destroySync();
    for (const connection of this.connections) connection.closeSync();
    this.db.closeSync();
  }

  /** A database that is still open has its log beside it if it was written to. Linux also lists the open files. */
  isHeld() {
    if (fs.existsSync(`${this.file}.wal`)) return true;
    if (process.platform !== 'linux') return false;
    const { dev, ino } = fs.statSync(this.file);
    return fs.readdirSync('/proc/self/fd').some((descriptor) => {
      const open = fs.statSync(`/proc/self/fd/${descriptor}`, { throwIfNoEntry: false });
      return open?.dev === dev && open.ino === ino;
    });
  }

  /** Goes on with a copy of the files, which a handle that is collected later cannot write to. */
  moveToCopy() {
    fs.cpSync(`${this.dir}/${this.#moves}`, `${this.dir}/${++this.#moves}`, { recursive: true });
  }

  /** Runs SQL that lakeskip does not see, outside the transactions of the sequence. */
  async runAside(sql) {
    const connection = await this.instance.connect();
    try {
      await connection.run(sql);
    } finally {
      connection.closeSync();
    }
  }
}
