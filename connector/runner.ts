import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { LakeskipError } from '../base/errors.ts';
import { reason } from '../base/reasons.ts';
import type { QueryReport } from '../base/report.ts';
import type { Bound, Settings } from '../duckdb/engine.ts';
import { causeOf, interruption, isAbortedTransaction, isMissingFile, withoutExcerpt } from '../duckdb/failures.ts';
import { mayRunAgain } from '../query/effects.ts';
import { planStatement, type StatementPlan, unplanned } from '../query/plan-statement.ts';
import type { Request } from '../query/request.ts';
import { type Changes, changesOf, changesSharedView } from '../sql/changes.ts';
import { callsOnlyCommon } from '../sql/common-functions.ts';
import { MAY_SCAN } from '../sql/reader.ts';
import { sourcesIn } from '../sql/sources.ts';
import { splitStatements } from '../sql/statements.ts';
import type { Translation } from '../views/translator.ts';
import { StartedResult } from './pending.ts';
import { planWithinLimit, requireOriginalWithinLimit } from './read-limit.ts';
import { buildReport, publishReport } from './reports.ts';
import type { Runtime } from './runtime.ts';
import type { Session } from './session.ts';

/** One statement and the way to hand some text to DuckDB in its place. */
export interface Execution<T> {
  readonly sql: string;
  readonly parameters: ReadonlyMap<string, Bound>;
  readonly mode: 'run' | 'open';
  readonly preparedUnder?: Settings | undefined;
  /** Where the text does not tell. */
  readonly changes?: Changes | undefined;
  send(sql: string): Promise<T>;
}

const summaries = new WeakSet<object>();

/** Whether a result only sums up a change to an array view. */
export function isSummary(result: object): boolean {
  return summaries.has(result);
}

/** Plans and runs the statements of one connection, one call at a time and in the order of the calls. */
export class Runner {
  readonly runtime: Runtime;
  readonly session: Session;
  readonly #inTurn = pLimit(1);
  /** The calls that an interrupt reaches: the one whose turn it is, and those that the driver would have started. */
  readonly #active = new Set<AbortController>();
  /** Lets go of the fetched index files that the latest statement reads. A stream needs them until the next statement. */
  #releaseFiles: (() => void) | undefined;

  constructor(runtime: Runtime, session: Session) {
    this.runtime = runtime;
    this.session = session;
  }

  /** Runs work once all earlier calls have ended. Its signal fires on `interrupt`. */
  enqueue<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return this.#enqueue(work, new AbortController());
  }

  /** As `enqueue`, for a statement that the driver would have started at once. No later call may overtake it. */
  enqueueStart<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    this.#active.add(controller);
    const starting = this.#enqueue(async (signal) => {
      const started = await work(signal);
      // DuckDB forgets an interrupt that came while it was still preparing the statement.
      if (signal.aborted) this.session.interrupt();
      return started;
    }, controller);
    return this.runtime.deferred.holdBackCalls(starting);
  }

  #enqueue<T>(work: (signal: AbortSignal) => Promise<T>, controller: AbortController): Promise<T> {
    const { deferred, cache, engine, shared } = this.runtime;
    const earlier = deferred.startAll();
    setMaxListeners(0, controller.signal);
    return this.#inTurn(async () => {
      this.#active.add(controller);
      const done = cache?.learner.busy();
      try {
        if (earlier) await earlier;
        shared.noteRunning();
        return await engine.pool.during(() => work(controller.signal));
      } finally {
        done?.();
        this.#active.delete(controller);
      }
    });
  }

  /** The user has closed the connection, so a statement that is being planned has nowhere to run. */
  abandon(): void {
    this.#releaseFiles?.();
    this.session.endRunning();
    for (const call of this.#active) call.abort(new LakeskipError('bad-input', 'the connection is closed'));
  }

  interrupt(): void {
    // A pending result must have started for the interrupt to reach it.
    this.runtime.deferred.startAll();
    for (const call of this.#active) call.abort(interruption());
    this.session.interrupt();
  }

  /** Notes what a statement changes, both now that it has started and when it ends. */
  watch(result: StartedResult, changes: Changes): StartedResult {
    const noteEnd = this.session.noteStart(changes);
    result.onEnd = (hasSucceeded) => {
      noteEnd(hasSucceeded);
      return this.#checkSandbox(changes);
    };
    return result;
  }

  /** Work in the background must not go on reading what the user has just forbidden. */
  async #checkSandbox(changes: Changes): Promise<void> {
    const { pool, sandbox } = this.runtime.engine;
    // No failure of this check is the statement's. The next plan checks again, and skips nothing if it cannot.
    if (changes.sandbox) await pool.during(() => sandbox.check()).catch(() => undefined);
  }

  /** The settings under which DuckDB is about to parse this text, if they may matter later. Empty if not known. */
  async settingsFor(sql: string): Promise<Settings | undefined> {
    if (this.runtime.options.strategy === 'off' || !/\b(from|merge)\b/i.test(sql)) return undefined;
    // In an aborted transaction they cannot be read, and nothing can be prepared there either.
    return this.session.parsing().catch(() => ({}));
  }

  /** Whether lakeskip might change this text. */
  concerns(sql: string): boolean {
    const { views, options } = this.runtime;
    const mayScan = (): boolean =>
      MAY_SCAN.test(sql) || this.session.mightNameLakeView(sql) || sourcesIn(sql).calls.length > 0;
    const mayCallMacro = (): boolean => this.session.mayHaveMacros && !callsOnlyCommon(sql);
    if (options.readLimit) return views.concerns(sql) || mayScan() || mayCallMacro() || splitStatements(sql).length > 1;
    return views.concerns(sql) || (options.strategy !== 'off' && mayScan());
  }

  /** An interrupt aborts the user's transaction, also if it comes while the statement is still being planned. */
  async execute<T extends object>(execution: Execution<T>, signal: AbortSignal): Promise<T> {
    try {
      return await this.#execute(execution, signal);
    } catch (error) {
      if (signal.aborted && error === signal.reason) await this.session.abortTransaction();
      throw error;
    }
  }

  async #execute<T extends object>(
    { sql, send, changes: known, ...given }: Execution<T>,
    signal: AbortSignal,
  ): Promise<T> {
    const started = performance.now();
    const { runtime, session } = this;
    session.streaming = false;
    const { sql: plain, views, changesView } = await this.translate(sql, true, signal);
    const { mode } = given;
    const request = { ...given, runtime, session, signal, startedAt: performance.now() };
    let plan = await runtime.memory.hold(async () => {
      const made = await planWithinLimit(plain, request);
      this.#releaseFiles?.();
      this.#releaseFiles = made.rewritten ? runtime.blobs.keepFor(made.rewritten) : undefined;
      return made;
    });
    if (mode === 'open') await session.prepareForStream();
    if (plan.rewritten) await session.enterSearchPath();
    const planned = performance.now();
    const all = known ?? changesOf(plain);
    // Only views that read files are kept track of, and reading them all anew takes long where there are many.
    const leavesViews =
      all.views && plan.reason?.code === 'no-lake' && !session.mayBeInTransaction && changesSharedView(plain);
    const changes = leavesViews ? { ...all, views: false } : all;
    let result: T | undefined;
    try {
      [result, plan] = await this.#send(plain, plan, send, request);
    } finally {
      if (mode === 'run') this.#releaseFiles?.();
      if (result instanceof StartedResult) this.watch(result, changes);
      else session.note(changes, result !== undefined);
      await this.#checkSandbox(changes);
    }
    session.streaming = mode === 'open';
    if (changesView) summaries.add(result);
    const now = performance.now();
    publishReport(
      buildReport(sql, plan.rewritten ?? plain, plan, views, { execute: now - planned, total: now - started }),
      result,
      runtime,
    );
    return result;
  }

  async explain(
    sql: string,
    parameters: ReadonlyMap<string, Bound>,
    signal: AbortSignal,
  ): Promise<{ plan: StatementPlan; report: QueryReport }> {
    const started = performance.now();
    const { sql: plain, views } = await this.translate(sql, false, signal);
    const { runtime, session } = this;
    const request: Request = { runtime, session, parameters, mode: 'explain', signal, startedAt: started };
    const plan = await runtime.memory.hold(() => planStatement(plain, request));
    // Text that does not parse deserves DuckDB's own message, rather than a report.
    if (plan.rewritten === undefined)
      await this.runtime.engine.borrow((connection) => connection.extractStatements(plain));
    const timings = { execute: 0, total: performance.now() - started };
    return { plan, report: buildReport(sql, plan.rewritten ?? plain, plan, views, timings) };
  }

  /** Turns array views and similarity joins into plain SQL. */
  async translate(sql: string, execute: boolean, signal: AbortSignal): Promise<Translation> {
    const { runtime, session } = this;
    if (!runtime.views.concerns(sql)) return { sql, views: [] };
    // These fail in an aborted transaction, where the statement will fail too, and where the catalog may not be read.
    const settings = (await session.snapshot().catch(() => undefined))?.mirror ?? {};
    const functions = await session.functions().catch(() => undefined);
    return runtime.views.translate(sql, {
      isMacro: (name) => functions?.classOf(name) === 'macro',
      connection: session.connection,
      execute,
      settings,
      signal,
      streaming: session.streaming,
    });
  }

  /** If the rewritten statement fails, the original has the last word, so that errors are about the user's own text. */
  async #send<T>(
    sql: string,
    plan: StatementPlan,
    send: (sql: string) => Promise<T>,
    { signal }: Request,
  ): Promise<[T, StatementPlan]> {
    const { rewritten, isolation, effects = 'consuming' } = plan;
    if (rewritten === undefined) {
      signal.throwIfAborted();
      return [await send(sql), plan];
    }
    let failure: unknown;
    try {
      signal.throwIfAborted();
      const result = await send(rewritten);
      await isolation?.end('COMMIT');
      return [result, plan];
    } catch (error) {
      failure = error;
    }
    await isolation?.end('ROLLBACK');
    if (isMissingFile(failure)) this.runtime.lister.forget();
    if (signal.aborted || !mayRunAgain(effects, failure)) throw withoutExcerpt(failure);
    requireOriginalWithinLimit(plan, failure);
    try {
      return [await send(sql), { ...unplanned(reason('lookup-failed', causeOf(failure))), timings: plan.timings }];
    } catch (error) {
      throw isAbortedTransaction(error) ? withoutExcerpt(failure) : error;
    }
  }
}
