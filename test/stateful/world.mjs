import fs from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { wrap } from '../../dist/index.js';
import { LAKES, SPARE_KEYS } from './lakes.mjs';
import { contentOf, Difference, describe, outcomeOf } from './outcome.mjs';
import { Side } from './side.mjs';

const SCHEMA = `CREATE TABLE kept (k BIGINT); CREATE SEQUENCE counter;
  CREATE TABLE wanted AS SELECT unnest([7, 300, ${SPARE_KEYS}])::BIGINT AS k`;

/** A plain and a wrapped database over the same lakes, for one sequence of commands. */
export class World {
  /** The calls so far, in words. */
  transcript = [];
  /** Filters that a false lesson or a false index would answer wrongly. The audit puts them to both lakes. */
  lastFilters = new Set();
  isSandboxed = false;
  isLocked = false;
  /** A result that was not read to its end holds the database until it is collected, also in the plain driver. */
  hasLooseHandle = false;
  #haveFilesMoved = false;

  /** `observer` is told of each call before it is made, of each report, and of whatever else is counted. */
  constructor(lakes, observer) {
    this.lakes = lakes;
    this.observer = observer;
    this.dir = fs.mkdtempSync(`${lakes.dir}/databases-`);
    this.plain = new Side(`${this.dir}/plain`, (instance) => instance);
    this.wrapped = new Side(`${this.dir}/wrapped`, (instance) => wrap(instance, { onQuery: observer.report }));
    this.sides = [this.plain, this.wrapped];
  }

  async open() {
    this.lakes.reset();
    for (const side of this.sides) {
      await side.open();
      await side.runAside(SCHEMA);
    }
  }

  discard() {
    for (const side of this.sides) side.close();
    fs.rmSync(this.dir, { recursive: true, force: true });
  }

  note(text) {
    const line = text.replaceAll(`${this.lakes.dir}/`, './');
    this.transcript.push(line);
    this.observer.call(line);
  }

  /** Makes one call on both sides. The wrapped one goes last, so that its background work meets the next command. */
  async both(text, call) {
    await this.clearFileCaches();
    this.note(text);
    const expected = await outcomeOf(() => call(this.plain));
    return this.compare(expected, await outcomeOf(() => call(this.wrapped)));
  }

  compare(expected, actual) {
    if (!isDeepStrictEqual(expected, actual))
      throw new Difference(`plain:   ${describe(expected)}\nwrapped: ${describe(actual)}`);
    if (expected.error) this.observer.count('calls that failed alike');
    return expected;
  }

  run(sql) {
    return this.both(sql, async ({ connection }) => contentOf(await connection.run(sql)));
  }

  /** Changes what some path means. */
  move(text, change) {
    this.note(text);
    change();
    this.#haveFilesMoved = true;
  }

  /**
   * After a file has moved, DuckDB's file cache may serve its old bytes, depending on what each side happened to read.
   * No answer is then the right one, so the caches are emptied before the next comparison. A refresh does not empty them.
   */
  async clearFileCaches() {
    if (!this.#haveFilesMoved) return;
    this.#haveFilesMoved = false;
    for (const side of this.sides)
      await side.runAside('SET enable_external_file_cache = false; SET enable_external_file_cache = true');
  }

  async closeAppender() {
    if (!this.plain.appender) return;
    await this.both('appender.closeSync()', (side) => {
      const { appender } = side;
      side.appender = undefined;
      appender.closeSync();
    });
  }

  /** Closes both databases, opens them again, and compares what was stored. */
  async reopen({ mustRelease, background }) {
    await this.closeAppender();
    this.note('closeSync(), and open again');
    const isHeld = await this.#closeWrapped(background);
    this.plain.close();
    const mayBeHeld = this.hasLooseHandle || this.plain.isHeld();
    await background;
    if (mustRelease && isHeld && !mayBeHeld)
      throw new Difference('the database file was still open when closeSync() returned');
    if (mustRelease && !mayBeHeld) this.observer.count('closes that released the file');
    for (const side of this.sides) {
      if (isHeld || mayBeHeld) side.moveToCopy();
      await side.open();
    }
    this.isSandboxed = this.isLocked = this.hasLooseHandle = false;
    await this.run("SELECT 'kept', k FROM kept UNION ALL SELECT 'wanted', k FROM wanted");
    await this.run("SELECT nextval('counter')");
  }

  /**
   * Tells whether the file is still open afterwards. docs/guarantees.md allows one exception: early in a refresh,
   * `closeSync()` throws to say that the file stays open, and it must then be released when the refresh has ended.
   */
  async #closeWrapped(background) {
    try {
      this.wrapped.close();
    } catch (error) {
      if (!background || !/stays open until that call has ended/.test(error.message)) throw error;
      this.observer.count('closes that had to wait for a refresh');
      await background;
    }
    return this.wrapped.isHeld();
  }

  /** Ends a sequence by asking for whatever it could have spoiled: the cache, the indexes and the stored database. */
  async audit({ mustRelease }) {
    await this.closeAppender();
    await this.run('ROLLBACK');
    await this.wrapped.db.cache.settle();
    for (const lake of LAKES) {
      for (const filter of this.lastFilters) await this.run(`SELECT k FROM '${this.lakes.glob(lake)}' ${filter}`);
    }
    await this.reopen({ mustRelease });
  }
}
