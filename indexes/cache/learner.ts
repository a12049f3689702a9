import type { Engine } from '../../duckdb/engine.ts';
import { type Blueprint, type Detached, onSideEngine, openDetached, requireValidated } from '../../lake/side-engine.ts';

/** Work that is done a short step at a time. */
export interface Task {
  /** Tells whether there is more to do. */
  step(engine: Engine, signal: AbortSignal): Promise<boolean>;
  /** The files that it reads, or one of each store. */
  readonly paths: readonly string[];
  /** Without it, the task needs the user's own instance, and so waits until the user calls `settle`. */
  readonly blueprint: Blueprint | undefined;
}

const POLL_MS = 15;
/** Beside a steady stream of queries, learning takes at most one part in this many of the time. */
const DUTY = 25;
const MAX_WAITING = 32;

/**
 * Runs tasks in the gaps between the user's statements. Nobody awaits that work, so it runs on an instance of its own:
 * on the user's it would keep a database file open after `closeSync`. It never keeps the process alive.
 */
export class Learner {
  readonly #user: Engine;
  readonly #waiting = new Map<string, Task>();
  #statements = 0;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #stopping = new AbortController();
  /** The instance of the task that is under way. */
  #detached: (Detached & { readonly task: Task }) | undefined;
  #notBefore = 0;

  constructor(user: Engine) {
    this.#user = user;
  }

  /** Marks a statement as running, until the returned function is called. */
  busy(): () => void {
    this.#statements++;
    return () => void this.#statements--;
  }

  has(key: string): boolean {
    return this.#waiting.has(key);
  }

  add(key: string, task: Task): void {
    this.#waiting.set(key, task);
    for (const oldest of this.#waiting.keys()) if (this.#waiting.size > MAX_WAITING) this.#waiting.delete(oldest);
    this.#notBefore = Math.max(this.#notBefore, performance.now() + DUTY * POLL_MS);
    this.#schedule();
  }

  /** Finishes every task, as part of a call of the user's. */
  async settle(): Promise<void> {
    while (this.#waiting.size > 0 || this.#running) await (this.#running ?? this.#run([...this.#waiting][0]));
  }

  /** Forgets all tasks, and interrupts the one that is running. */
  stop(): void {
    this.#waiting.clear();
    this.#stopping.abort();
    this.#stopping = new AbortController();
    if (!this.#running) this.#closeDetached();
  }

  #nextInBackground(): [string, Task] | undefined {
    return [...this.#waiting].find(([, { blueprint }]) => blueprint);
  }

  #schedule(): void {
    if (this.#timer || !this.#nextInBackground()) return;
    this.#timer = setTimeout(async () => {
      const isDue = this.#statements === 0 || performance.now() >= this.#notBefore;
      if (!this.#running && isDue) await this.#run(this.#nextInBackground());
      this.#timer = undefined;
      this.#schedule();
    }, POLL_MS).unref();
  }

  async #run(next: [string, Task] | undefined): Promise<void> {
    if (!next) return;
    const [key, task] = next;
    const started = performance.now();
    // A task that fails has learned nothing, which costs only speed.
    this.#running = this.#advance(task, this.#stopping.signal)
      .catch(() => false)
      .then((hasMore) => {
        if (!hasMore && this.#waiting.get(key) === task) this.#waiting.delete(key);
        if (this.#waiting.get(key) !== task) this.#closeDetached();
        this.#notBefore = performance.now() + DUTY * (performance.now() - started);
        this.#running = undefined;
      });
    return this.#running;
  }

  async #advance(task: Task, signal: AbortSignal): Promise<boolean> {
    if (task.blueprint) {
      if (this.#detached?.task !== task) this.#closeDetached();
      this.#detached ??= { ...(await openDetached(task.blueprint)), task };
      return task.step(this.#detached.engine, signal);
    }
    return onSideEngine(this.#user, { paths: task.paths, mayOutlive: true }, async (engine) => {
      requireValidated(engine, task.paths);
      while (await task.step(engine, signal));
      return false;
    });
  }

  #closeDetached(): void {
    this.#detached?.close();
    this.#detached = undefined;
  }
}
