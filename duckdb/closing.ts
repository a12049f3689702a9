import { setMaxListeners } from 'node:events';
import { DuckDBConnection, type DuckDBInstance } from '@duckdb/node-api';

/**
 * Keeps a native handle from being freed under a call. The driver runs each call on another thread, and `closeSync`
 * frees the handle without waiting for it. So both `instance.connect(); instance.closeSync()` and
 * `connection.run('SELECT 1'); connection.closeSync()` now and then end the process with SIGSEGV.
 */
class Guard {
  readonly #free: () => void;
  readonly #calls = new Set<Promise<unknown>>();
  #isClosing = false;

  constructor(free: () => void) {
    this.#free = free;
  }

  /** A call that comes after `close` waits until the handle is freed, and so gets the driver's own error. */
  async use<T>(call: () => Promise<T>): Promise<T> {
    if (this.#isClosing) return Promise.allSettled(this.#calls).then(call);
    const pending = call().finally(() => {
      this.#calls.delete(pending);
      if (this.#isClosing) this.close();
    });
    this.#calls.add(pending);
    return pending;
  }

  /** Frees the handle at once, or else before the last pending call returns. */
  close(): void {
    this.#isClosing = true;
    if (this.#calls.size === 0) this.#free();
  }
}

const guardedInstances = new WeakMap<DuckDBInstance, AbortSignal>();

/**
 * Makes an instance safe to close while it connects. This changes the object itself, because the user may close the
 * instance that they gave to `wrap`, and cannot know when work in the background opens a connection. It returns a
 * signal that is aborted when the instance is closed.
 */
export function guardInstance(instance: DuckDBInstance): AbortSignal {
  const known = guardedInstances.get(instance);
  if (known) return known;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  guardedInstances.set(instance, closing.signal);
  const guard = new Guard(instance.closeSync.bind(instance));
  const connect = instance.connect.bind(instance);
  const closeSync = (): void => {
    closing.abort();
    guard.close();
  };
  const methods = { connect: () => guard.use(connect), closeSync };
  for (const [name, value] of Object.entries(methods))
    Reflect.defineProperty(instance, name, { value, writable: true, configurable: true });
  return closing.signal;
}

/** The driver's other asynchronous methods all go through these. */
const CALLS = ['run', 'stream', 'start', 'startStream', 'prepare', 'extractStatements', 'createAppender'] as const;

/** The same connection, but safe to close during a call. */
export function guardConnection(inner: DuckDBConnection): DuckDBConnection {
  const guard = new Guard(() => inner.disconnectSync());
  const calls = CALLS.map((name) => [
    name,
    (...given: unknown[]) => guard.use(() => Reflect.apply(inner[name], inner, given)),
  ]);
  return Object.assign(new DuckDBConnection(Reflect.get(inner, 'connection')), Object.fromEntries(calls), {
    disconnectSync: () => guard.close(),
  });
}
