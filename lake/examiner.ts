import { setTimeout as sleep } from 'node:timers/promises';
import { at } from '../base/errors.ts';
import type { Engine, Lease, Settings } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import type { ColumnText } from '../sql/data-type.ts';
import type { Reader } from '../sql/reader.ts';
import { type Listing, unsettledFor } from './listing/listing.ts';
import { digestOf, engineOf } from './reading/facts.ts';
import type { Examination, ReaderOptions } from './reading/reading.ts';
import { describe, ExaminationError, physicalScan } from './reading/scans.ts';
import { type Relist, readOnTheSide } from './side-read.ts';
import { checksum } from './stores/sealed.ts';

/** What was learned from data files, as JSON by a digest. It outlives a listing, since most of its files do. */
export interface Findings {
  get(digest: string): string | undefined;
  set(digest: string, json: string, weight: number): unknown;
}

export interface ExaminerContext {
  readonly engine: Engine;
  readonly lease: Lease;
  readonly settings: Settings;
  readonly relist: Relist;
  readonly findings: Findings;
  /** Whether this is upkeep, which may take its time, and which stores what it learns. */
  readonly mayReadAll: boolean;
}

/** The weight of a finding's digest and of its place in a cache, in characters. */
const ENTRY_WEIGHT = 150;

/** Opens the files of a listing to learn their columns, and no more often than they change. */
export class Examiner {
  /** False once a file was examined that is so new that it could change without changing its identity. */
  isSettled = true;
  readonly #listing: Listing;
  readonly #reader: Reader;
  readonly #context: ExaminerContext;

  constructor(listing: Listing, reader: Reader, context: ExaminerContext) {
    this.#listing = listing;
    this.#reader = reader;
    this.#context = context;
  }

  describe(positions: readonly number[], options: ReaderOptions = {}): Promise<ColumnText[]> {
    return this.learn(JSON.stringify(['columns', options]), positions, this.#describer(options));
  }

  async learn<T>(topic: string, positions: readonly number[], work: Examination<T>, settings?: Settings): Promise<T> {
    const files = positions.map((position) => at(this.#listing.files, position));
    const digest = this.#digestOf([topic, digestOf(files), files.map(({ key }) => key)]);
    const known = this.#context.findings.get(digest);
    if (known !== undefined) return JSON.parse(known);
    const isSettled = await this.#settle(positions);
    const found = await this.run('key', positions, work, settings);
    if (isSettled) this.#keep(digest, found);
    return found;
  }

  /** Other files may come to have the same digest, so what was read must be checked against the listing. */
  async describeAs(
    shared: string,
    positions: readonly number[],
    options: ReaderOptions,
  ): Promise<ColumnText[] | undefined> {
    const digest = this.#digestOf([shared, options]);
    const known = this.#context.findings.get(digest);
    if (known !== undefined) return JSON.parse(known);
    const isSettled = await this.#settle(positions);
    const files = positions.map((position) => at(this.#listing.files, position));
    const columns = await readOnTheSide(files, this.#context.relist, () =>
      this.run('key', positions, this.#describer(options)),
    );
    if (columns && isSettled) this.#keep(digest, columns);
    return columns;
  }

  /** Runs work on the files' paths, as they are written or as they resolve. Nothing is remembered. */
  async run<T>(
    name: 'path' | 'key',
    positions: readonly number[],
    work: Examination<T>,
    settings?: Settings,
  ): Promise<T> {
    const { engine, lease } = this.#context;
    const paths = positions.map((position) => at(this.#listing.files, position)[name]);
    const own = settings ? { ...lease, settings: { ...lease.settings, ...settings } } : lease;
    try {
      return await engine.borrow((connection) => work(connection, paths), own);
    } catch (cause) {
      lease.signal?.throwIfAborted();
      throw new ExaminationError(causeOf(cause), positions, cause);
    }
  }

  #describer(options: ReaderOptions): Examination<ColumnText[]> {
    return (connection, paths) => describe(connection, `FROM ${physicalScan(this.#reader, paths, options)}`);
  }

  /** Upkeep waits until a further write would show in the files' identities. A query only notes that it would not. */
  async #settle(positions: readonly number[]): Promise<boolean> {
    const now = Date.now();
    const wait = positions.reduce((most, file) => Math.max(most, unsettledFor(at(this.#listing.files, file), now)), 0);
    if (wait === 0) return true;
    if (this.#context.mayReadAll) return sleep(wait, true);
    this.isSettled = false;
    return false;
  }

  #digestOf(subject: readonly unknown[]): string {
    const { settings } = this.#context;
    const { layout, ...reader } = this.#reader;
    const how = [engineOf(settings), settings.binary_as_string, reader, layout.union_by_name];
    return checksum(JSON.stringify([how, subject]));
  }

  #keep(digest: string, found: unknown): void {
    const json = JSON.stringify(found);
    this.#context.findings.set(digest, json, json.length + ENTRY_WEIGHT);
  }
}
