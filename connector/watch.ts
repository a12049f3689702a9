import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LakeskipError } from '../base/errors.ts';
import { presentStatus } from '../display/index.ts';
import { closedError } from '../duckdb/pool.ts';
import type { Services } from '../indexes/build/job.ts';
import type { Outcome } from '../indexes/each-source.ts';
import type { Rounds } from '../indexes/rounds.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { openSideEngine } from '../lake/side-engine.ts';
import { beginUpkeep } from './channels.ts';
import { notify } from './listeners.ts';
import { type Runtime, servicesOn } from './runtime.ts';
import { loadVerbs, pathsOfUpkeep, type Verbs } from './upkeep.ts';

export interface Watcher {
  /** Interrupts the round that is running, and resolves once it has ended. No callback is called after this call. */
  stop(): Promise<void>;
}

export interface Watching {
  readonly intervalMs: number;
  readonly signal?: AbortSignal | undefined;
  readonly onStatus?: ((status: IndexStatus) => void) | undefined;
  readonly onError?: ((error: LakeskipError) => void) | undefined;
}

/** Node fires a timer at once if it is longer than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** It polls, which also works on network disks and in buckets, where there are no change events. */
export function startWatcher(
  source: string,
  watching: Watching,
  roundsOf: (verbs: Verbs) => Rounds,
  runtime: Runtime,
): Watcher {
  const workplace = new Workplace(pathsOfUpkeep(source, runtime), runtime);
  const { closed } = runtime.engine.pool;
  if (closed.aborted) throw closedError();
  const ending = new AbortController();
  const { signal } = ending;
  setMaxListeners(0, signal);
  for (const cause of [closed, watching.signal]) {
    if (cause?.aborted) ending.abort();
    cause?.addEventListener('abort', () => ending.abort(), { signal });
  }
  const onError = watching.onError ?? warnOfEachNew();

  const run = async (): Promise<void> => {
    // The wait also lets a `stop` or a `closeSync` that follows in the same turn come before any connection is opened.
    const verbs = await loadVerbs();
    const rounds = roundsOf(verbs);
    while (!signal.aborted) {
      const publish = beginUpkeep('watch', source);
      const { status, error } = await workplace
        .use((services) => rounds.next(services, signal))
        .catch((cause: unknown): Outcome => ({ status: undefined, error: verbs.upkeepError(source, cause) }));
      // The rounds keep their own status, so listeners get a copy that they may change.
      const result = status && presentStatus(structuredClone(status));
      if (!signal.aborted) publish({ ...(result ? { result } : {}), ...(error ? { error } : {}) });
      if (result && !signal.aborted) notify('onStatus', watching.onStatus, result);
      if (error && !signal.aborted) notify('onError', onError, error);
      // Only an abort ends the pause early, and that ends the loop too.
      await sleep(Math.min(watching.intervalMs, LONGEST_TIMER_MS), undefined, { signal }).catch(() => undefined);
    }
    workplace.close();
  };
  const ended = run();
  return {
    stop() {
      ending.abort();
      return ended;
    },
  };
}

/** A failure that nobody listens for must not pass in silence, nor fill the log while it lasts. */
function warnOfEachNew(): (error: LakeskipError) => void {
  let last: string | undefined;
  return ({ message }) => {
    if (message !== last) process.emitWarning(`lakeskip: a watcher will try again: ${message}`);
    last = message;
  };
}

/**
 * The engine on which a watcher's rounds run. The user cannot know when a round runs, so none may have a connection to
 * a database file, not even to read its settings. Once a round needs an instance of its own, all later ones therefore
 * stay there, which also keeps their caches.
 */
class Workplace {
  readonly #paths: readonly string[];
  readonly #runtime: Runtime;
  #own: { readonly services: Services; readonly isSandboxed: boolean; close(): void } | undefined;

  constructor(paths: readonly string[], runtime: Runtime) {
    this.#paths = paths;
    this.#runtime = runtime;
  }

  async use(work: (services: Services) => Promise<Outcome>): Promise<Outcome> {
    const { engine: user, options } = this.#runtime;
    // A sandbox that began after the instance was opened must bind it too.
    if (this.#own?.isSandboxed !== user.sandbox.isOn) this.close();
    const services = this.#own?.services;
    if (services) return services.engine.pool.during(() => work(services));
    const outcome = await user.pool.during(async () => {
      const isSandboxed = await user.sandbox.check();
      const { engine, close } = await openSideEngine(user, { paths: this.#paths, mayOutlive: true });
      if (engine.pool === user.pool) return work({ ...this.#runtime, engine });
      this.#own = { services: servicesOn(engine, options), isSandboxed, close };
      return undefined;
    });
    return outcome ?? this.use(work);
  }

  close(): void {
    this.#own?.close();
    this.#own = undefined;
  }
}
